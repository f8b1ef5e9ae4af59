"""`decide`, and its result."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.decisions.outlooks import Outlooks
from diffbayes.decisions.situation import Question, Rule, Situation
from diffbayes.decisions.solver import Strategy, solve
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
    return Solution(Question.of(diagram, evidence, likelihoods, do, remember, order, limits))


class Row(NamedTuple):
    """One row of a policy, without pandas."""

    given: dict[Label, Label]
    choice: Label
    probability: float
    options: dict[Label, float]


class Solution:
    """The best policy for the open decisions of a diagram, given one case. Frames are made when read.

    A decision's frames have a row for each joint state of what it sees and needs, but for states that cannot
    occur. In a row that the best policy never reaches, earlier decisions count as made at random.
    """

    def __init__(self, question: Question) -> None:
        self._question, self._situation = question, question.situation()
        self._strategy = solved(question, self._situation)
        self._found: dict[Label, tuple[np.ndarray, np.ndarray]] = {}
        self.diagram = question.diagram
        self.evidence = question.case.observed
        """The states that were observed, and the options that were chosen already."""
        self.order = question.order
        """Of all decisions, made or not."""
        self.decisions = tuple(self._situation.known)
        """The open ones, in the order in which they are made."""
        self._open = Labels(self.decisions, "open decision")
        self.expected_utility = self._strategy.value
        """Of the best policy, given the evidence."""
        self.proven = self._strategy.proven
        """Whether no policy is better. Only with `remember=False` can it be False."""

    @property
    def choices(self) -> dict[Label, Label]:
        """The best option of each decision that need not wait for anything."""
        states, rules = self.diagram.states, self._strategy.rules
        return {d: states[d][int(rules[d].choices)] for d in self.decisions if not rules[d].parents}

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
        d, states = self._open.spelled(decision), self.diagram.states
        rule, (probabilities, values) = self._strategy.rules[d], self._values(d)
        keys = product(*(states[parent] for parent in rule.parents))
        for key, at, p, row in zip(keys, rule.choices.flat, probabilities, values, strict=True):
            if not math.isnan(row[0]):
                options = dict(zip(states[d], row.tolist(), strict=True))
                yield Row(dict(zip(rule.parents, key, strict=True)), states[d][at], float(p), options)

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
        """The Bayesian network in which each decision follows its policy. It does not hold the evidence."""
        net, situation, rules = self.diagram._at_random, self._situation, dict(self._strategy.rules)
        for d in filter(situation.observed.__contains__, self.diagram.decisions):
            rules[d] = Rule((), np.array(situation.observed[d]))
        return net.replace(
            parents={**net.parents, **{d: rule.parents for d, rule in rules.items()}},
            tables=net.definitions | {d: situation.table(d, rule) for d, rule in rules.items()},
        )

    def posterior(self, targets: Targets = None) -> Posterior:
        """The distributions of the chance and decision nodes under the policy, given the evidence."""
        memory, seconds, threads = self._question.limits
        engine = Engine(self.network, memory, time_limit=seconds, threads=threads)
        return engine.query(self._question.case, targets)

    @cached_property
    def utilities(self) -> dict[Label, float]:
        """Each utility node's part of the expected utility, with its weight."""
        return dict(zip(self._situation.utilities, self._outlooks.utilities(), strict=True))

    def __repr__(self) -> str:
        rules, choices = self._strategy.rules, self.choices
        rows = [
            [str(d), f"= {choices[d]}" if d in choices else f"depends on {some(rules[d].parents)}"]
            for d in self.decisions
        ]
        doubt = "" if self.proven else ", not proven best"
        return text_table(f"Solution (expected utility {self.expected_utility:.7g}{doubt})", rows, 0)

    @cached_property
    def _outlooks(self) -> Outlooks:
        rules = self._strategy.rules
        needed = {d: rules[d].parents for d in self.decisions}
        return Outlooks(replace(self._situation, known=needed), rules)

    def _values(self, d: Label) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probability, and (rows, options) expected utilities: NaN in a row that cannot occur."""
        if d not in self._found:
            reach, found = self._outlooks.of(d)
            values = np.where(found.probability > 0, found.value, np.nan)
            self._found[d] = reach.sum(axis=-1).ravel(), values.reshape(-1, values.shape[-1])
        return self._found[d]

    def _labelled(self, d: Label) -> "pd.DataFrame":
        parents = self._strategy.rules[d].parents
        labels = list(map(self.diagram._at_random._state_labels, (d, *parents)))
        frame = Family(d, parents, labels).frame(self._values(d)[1].T)
        return frame if parents else frame.set_axis(["now"])

    def _options(self, d: Label) -> "pd.DataFrame":
        return self._labelled(d).dropna()

    def _policy(self, d: Label) -> "pd.DataFrame":
        import pandas as pd  # takes longer to load than most diagrams to solve

        (probabilities, values), choices = self._values(d), self._strategy.rules[d].choices.ravel()
        options, best = self._labelled(d), values[np.arange(len(values)), choices]
        columns = {"choice": options.columns[choices], "expected_utility": best, "probability": probabilities}
        return pd.DataFrame(columns, options.index)[~np.isnan(best)]


def solved(question: Question, situation: Situation) -> Strategy:
    strategy = solve(situation)
    if strategy.outcome.log_total == -math.inf:
        raise question.case.impossible()
    return strategy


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
