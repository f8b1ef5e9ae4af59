"""`decide`, and its result."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import compress, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.decisions.policy import Policy
from diffbayes.decisions.situation import Question, Rule
from diffbayes.decisions.solver import ROUNDING, Solved, Version, solve
from diffbayes.inference import Engine, Posterior
from diffbayes.inference.engine import Targets
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.inference.expectation import checked_limits
from diffbayes.network import BayesNet, InfluenceDiagram, Label, Labels
from diffbayes.network.display import some, text_table
from diffbayes.network.family import Family

if TYPE_CHECKING:
    import pandas as pd


def decide(
    diagram: InfluenceDiagram,
    evidence: Findings = None,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    *,
    remember: bool = True,
    order: Iterable[Label] | None = None,
    memory_limit: float | None = None,
    time_limit: float = 600,
    threads: int | None = None,
) -> "Solution":
    """The policy with the highest expected utility, for every decision that the evidence has not made.

    The evidence is known to all of them. It may not hold what comes after a decision that is still open.
    Each decision remembers all earlier decisions and what they saw; without `remember`, it sees only its
    parents. `order` lists the decisions, where the arcs leave their order open. The limits are `Engine`'s,
    and hold for each sum.

    >>> from diffbayes.examples import oil_wildcatter
    >>> best = decide(oil_wildcatter())
    >>> round(best.expected_utility, 6), best.choices
    (22.5, {'test': 'yes'})
    """
    limits = checked_limits(memory_limit, time_limit, threads)
    best = Solution(Question.of(diagram, evidence, likelihoods, do, remember, order, limits))
    if not best.settled:
        advice = ", and may not exist" if best.error == math.inf else f": its error is {best.error:.2g}"
        warnings.warn(f"the expected utility did not settle{advice}", RuntimeWarning, stacklevel=2)
    return best


class Row(NamedTuple):
    """One row of a policy, without pandas."""

    given: dict[Label, Label]
    choice: Label
    probability: float
    options: dict[Label, float]


class CloseCall(NamedTuple):
    decision: Label
    given: dict[Label, Label]
    choice: Label
    rivals: list[Label]


class Solution:
    """The best policy for the open decisions of a diagram, given one case. Frames are made when read.

    A decision's frames have a row for each joint state of what it sees and needs, but for states that cannot
    occur. In a row that the best policy never reaches, earlier decisions count as made at random. A number
    that it sees is cut into intervals, where its choice changes.
    """

    def __init__(self, question: Question) -> None:
        self._question = question
        self._solved = found = solved(question)
        self._situation = found.finest.situation
        self._strategy = found.finest.strategy
        self._policies: dict[Label, Policy] = {}
        self.diagram = question.diagram
        self.evidence = question.case.observed
        """The states that were observed, and the options that were chosen already."""
        self.order = question.order
        """Of all decisions, made or not."""
        self.decisions = tuple(self._situation.known)
        """The open ones, in the order in which they are made."""
        self._open = Labels(self.decisions, "open decision")
        values = [version.strategy.value for version in found.versions]
        self.expected_utility = float(found.value(values))
        """Of the best policy, given the evidence."""
        self.proven = self._strategy.proven
        """Whether no policy is better. Only with `remember=False` can it be False."""
        self.exact = found.is_exact
        """False if formulas or regressions had no closed form, so that the expected utilities have errors."""
        self.error = float(found.error(values))
        """How far off `expected_utility` may be. Infinite if it may not exist."""
        self.settled = self.error <= found.tolerance + ROUNDING * float(self._strategy.outcome.magnitude)
        """Whether that is within 0.5% of the spread of the utilities."""

    @property
    def choices(self) -> dict[Label, Label]:
        """The best option of each decision that need not wait for anything."""
        rules = ((d, self._rule(d)) for d in self.decisions)
        return {d: self.diagram.states[d][int(rule.choices)] for d, rule in rules if not rule.parents}

    @property
    def too_close(self) -> list[CloseCall]:
        """The choices whose lead over some `rivals` is within its error, in cases that the policy meets."""
        found = []
        for d in () if self.exact else self.decisions:
            policy = self._of(d)
            doubts = policy.doubts.reshape(policy.choices.size, -1) & (policy.probability.reshape(-1, 1) > 0)
            options = self.diagram.states[d]
            for given, at, flags in zip(self._cases(d), policy.choices.flat, doubts, strict=True):
                if flags.any():
                    found.append(CloseCall(d, given, options[at], list(compress(options, flags))))
        return found

    @property
    def policy(self) -> Mapping[Label, "pd.DataFrame"]:
        """By decision: the best `choice`, its `expected_utility`, and the `probability` of each row."""
        return _Frames(self._open, self._policy)

    @property
    def options(self) -> Mapping[Label, "pd.DataFrame"]:
        """By decision: the expected total utility of each option, if the later decisions are made best."""
        return _Frames(self._open, self._options)

    def rows(self, decision: Label) -> Iterator[Row]:
        """A decision's policy as tuples of `given`, `choice`, `probability` and `options`."""
        d = self._open.spelled(decision)
        policy = self._of(d)
        states = self.diagram.states[d]
        columns = policy.choices.flat, policy.probability.flat, policy.values.reshape(-1, len(states))
        for given, at, p, row in zip(self._cases(d), *columns, strict=True):
            if not math.isnan(row[0]):
                yield Row(given, states[at], float(p), dict(zip(states, row.tolist(), strict=True)))

    def to_frame(self) -> "pd.DataFrame":
        """The rows of every decision's `policy` in one frame. `given` is the case, as text."""
        import pandas as pd

        lines = [
            (d, ", ".join(f"{v}={s}" for v, s in given.items()), choice, options[choice], probability)
            for d in self.decisions
            for given, choice, probability, options in self.rows(d)
        ]
        columns = ["decision", "given", "choice", "expected_utility", "probability"]
        return pd.DataFrame(lines, columns=columns, dtype=object).astype(dict.fromkeys(columns[3:], float))

    @cached_property
    def network(self) -> BayesNet:
        """The Bayesian network in which each decision follows its policy. It does not hold the evidence.

        For each number that a decision needs, it has one more variable, with the policy's intervals.
        """
        net = self.diagram._at_random
        situation = self._situation
        parts = net._parts()
        parents = dict(net.parents)
        tables = parts["tables"]
        rules = {d: self._rule(d) for d in self.decisions}
        for d in filter(situation.observed.__contains__, self.diagram.decisions):
            rules[d] = Rule((), np.array(situation.observed[d]))
        for d, rule in rules.items():
            names = {}
            partitions = {} if self.exact or d not in self._open.positions else self._of(d).partitions
            for v, partition in partitions.items():
                name = f"{v} as {d} sees it"
                while name in parents:
                    name += "'"
                names[v] = name
                parents[name] = (v,)
                tables[name] = partition.formula(v)
                parts["states"][name] = partition.labels
            parents[d] = tuple(names.get(v, v) for v in rule.parents)
            tables[d] = situation.table(d, rule)
        return net.replace(parents=parents, tables=tables, states=parts["states"])

    def posterior(self, targets: Targets = None) -> Posterior:
        """The distributions of the chance and decision nodes under the policy, given the evidence."""
        memory, seconds, threads = self._question.limits
        engine = Engine(self.network, memory, time_limit=seconds, threads=threads)
        if self.diagram._is_tabled:
            return engine.query(self._question.case, targets)
        asked = self.diagram._at_random.variables if targets is None else targets
        return engine.query(self._question.case.on(self.network), asked)

    @cached_property
    def utilities(self) -> dict[Label, float]:
        """Each utility node's part of the expected utility, with its weight."""
        parts = self._solved.value([list(version.outlooks.utilities()) for version in self._solved.versions])
        return dict(zip(self._situation.utilities, parts.tolist(), strict=True))

    def __repr__(self) -> str:
        choices = self.choices
        doubted = {call.decision for call in self.too_close}
        rows = []
        for d in self.decisions:
            advice = f"= {choices[d]}" if d in choices else f"depends on {some(self._rule(d).parents)}"
            rows.append([str(d), advice + (" (see `too_close`)" if d in doubted else "")])
        error = "" if self.exact else f" +/- {self.error:.2g}"
        doubt = "" if self.proven else ", not proven best"
        return text_table(f"Solution (expected utility {self.expected_utility:.7g}{error}{doubt})", rows, 0)

    def _of(self, d: Label) -> Policy:
        if d not in self._policies:
            self._policies[d] = Policy.of(self._solved, d)
        return self._policies[d]

    def _numbers_seen(self, d: Label) -> list[Label]:
        """Those of whose intervals its policy is a function."""
        return [] if self.exact else list(self._of(d).partitions)

    def _rule(self, d: Label) -> Rule:
        return self._strategy.rules[d] if self.exact else Rule(self._of(d).parents, self._of(d).choices)

    def _labels(self, d: Label) -> list[Labels]:
        """Of each of the policy's parents."""
        policy = self._of(d)
        of_states = self.diagram._at_random._state_labels
        partitions = policy.partitions
        return [
            Labels(partitions[v].labels, "interval") if v in partitions else of_states(v)
            for v in policy.parents
        ]

    def _cases(self, d: Label) -> Iterator[dict[Label, Label]]:
        keys = product(*(own.labels for own in self._labels(d)))
        return (dict(zip(self._of(d).parents, key, strict=True)) for key in keys)

    def _labelled(self, d: Label) -> "pd.DataFrame":
        policy = self._of(d)
        labels = [self.diagram._at_random._state_labels(d), *self._labels(d)]
        frame = Family(d, policy.parents, labels).frame(np.moveaxis(policy.values, -1, 0))
        return frame if policy.parents else frame.set_axis(["now"])

    def _options(self, d: Label) -> "pd.DataFrame":
        return self._labelled(d).dropna()

    def _policy(self, d: Label) -> "pd.DataFrame":
        import pandas as pd  # takes longer to load than most diagrams to solve

        policy = self._of(d)
        options = self._labelled(d)
        choices = policy.choices.ravel()
        best = options.to_numpy()[np.arange(len(options)), choices]
        columns = {
            "choice": options.columns[choices],
            "expected_utility": best,
            "probability": policy.probability.ravel(),
        }
        return pd.DataFrame(columns, options.index)[~np.isnan(best)]


def solved(question: Question, extra: Mapping[Label, Label] | None = None) -> Solved:
    """`extra` has, for some decisions, one more variable that they see."""
    if not question.diagram._is_tabled:
        from diffbayes.decisions.numeric import solved_with_numbers  # which loads SciPy

        found = solved_with_numbers(question, extra)
    else:
        situation = question.situation(extra)
        found = Solved([Version(situation, solve(situation))])
    if found.finest.strategy.outcome.log_total == -math.inf:
        raise question.case.impossible()
    return found


class _Frames(Mapping[Label, "pd.DataFrame"]):
    def __init__(self, decisions: Labels, make: Callable[[Label], "pd.DataFrame"]) -> None:
        self._decisions = decisions
        self._make = make

    def __getitem__(self, decision: Label) -> "pd.DataFrame":
        return self._make(self._decisions.spelled(decision))

    def __contains__(self, decision: object) -> bool:
        return decision in self._decisions.positions

    def __iter__(self) -> Iterator[Label]:
        return iter(self._decisions.labels)

    def __len__(self) -> int:
        return len(self._decisions.labels)

    def __repr__(self) -> str:
        return "\n\n".join(f"{d}:\n{frame}" for d, frame in self.items())
