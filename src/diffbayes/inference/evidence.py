"""Findings, likelihoods and interventions, checked against a network and turned into one weight a state."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, TypeAlias

import numpy as np

from diffbayes.errors import ImpossibleEvidenceError, brief, listed
from diffbayes.graph.causal import deciding_arcs, warn_of_undecided
from diffbayes.graph.walks import reachable
from diffbayes.inference.figures import shares_between
from diffbayes.labels import is_missing, plain
from diffbayes.network import COLUMN_TOLERANCE, BayesNet, Label, Network
from diffbayes.network.findings import PlacedState
from diffbayes.network.numeric.spread import Between

Findings: TypeAlias = "Mapping[Label, Label] | Evidence | None"
"""A state, a plain value or a range for each observed variable. None and NaN are unobserved."""
Likelihoods: TypeAlias = Mapping[Label, Any] | None
"""For each variable: a weight for each state, by position or by name, or the set of states it may have."""
Interventions: TypeAlias = Mapping[Label, Any] | None
"""For each variable: the state that it is set to, or a probability for each state, by position or by name."""
Targets: TypeAlias = Iterable[Label] | Label | None
"""The variables to answer; None is all."""

_MAX_QUOTED = 8
_OTHER_WORLD = (
    ". Findings are of the world after `do`; for what would have been in a case that was seen otherwise, "
    "use `counterfactual`"
)


class Evidence:
    """All that is known of one case. Every query takes one in place of its `evidence`."""

    __slots__ = (
        "_cells",
        "distributions",
        "do",
        "likelihoods",
        "net",
        "numbers",
        "observed",
        "ranges",
        "weights",
    )

    def __init__(
        self,
        net: Network,
        findings: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> None:
        self.net = net
        self.observed: dict[Label, Label] = {}
        """The states that were found or set, as the network spells them. A numeric node has its value."""
        self.numbers: dict[Label, float] = {}
        """Of the interval variables that were given as plain values."""
        self.ranges: dict[Label, tuple[float, float]] = {}
        """Of those that were given with `between`. One that has a table gets a likelihood from it too."""
        self.likelihoods: dict[Label, np.ndarray] = {}
        self.do: dict[Label, Any] = {}
        """The interventions: a state or a plain value as it was given, or a distribution."""
        self.distributions: dict[Label, np.ndarray] = {}
        """Of the interventions that do not set one state."""
        # The weights again: writing to these takes a fifth of NumPy's time.
        self._cells = net._findings.ones[:]
        self.weights = np.frombuffer(self._cells)
        """The product of all these, laid out as `net._spans` says."""
        if isinstance(findings, Evidence):
            if findings.net is not net and findings.net.states != net.states:
                raise ValueError("this evidence is about another network")
            for name in ("observed", "numbers", "ranges", "likelihoods", "do", "distributions"):
                setattr(self, name, getattr(findings, name).copy())
            self.weights[:] = findings.weights
            findings = None
        if do is not None:
            for name, value in entries_of(do, "do"):
                self._intervene(net.variable(name), value)
        if findings is not None:
            self._observe(entries_of(findings, "evidence"))
        if likelihoods is not None:
            for name, likelihood in entries_of(likelihoods, "likelihoods"):
                if not is_missing(likelihood):
                    self._weigh(net.variable(name), likelihood)

    @property
    def variables(self) -> list[Label]:
        """Those of which anything is known."""
        return list({**self.observed, **self.ranges, **self.likelihoods, **self.distributions})

    @property
    def intervened(self) -> list[Label]:
        return list(self.do)

    def findings(self) -> dict[Label, Label]:
        """What was observed and could be retracted: a state, or a likelihood in words. Not interventions."""
        found = {v: self._in_words(v, weights) for v, weights in self.likelihoods.items()}
        found |= {v: str(self.range_of(v)) for v in self.ranges} | self.observed
        return {v: value for v, value in found.items() if v not in self.do or v in self.distributions}

    def range_of(self, variable: Label) -> Between:
        intervals = self.net.intervals[variable]
        return Between(*(None if math.isinf(end) else intervals._plain(end) for end in self.ranges[variable]))

    def on(self, net: Network) -> "Evidence":
        """The same on a network with the same states, and perhaps more variables or more tables."""
        numbers = {v: self.net.intervals[v]._plain(x) for v, x in self.numbers.items()}
        ranges = {v: self.range_of(v) for v in self.ranges if v in self.net._numeric}
        other = Evidence(net, self.observed | numbers | ranges, do=self.do)
        for v, likelihood in self.likelihoods.items():
            other.likelihoods[v] = other.likelihoods.get(v, 1.0) * likelihood
            other.weights[net._spans[v]] *= likelihood
        other.ranges |= self.ranges
        return other

    def largest_likelihood(self, variable: Label) -> float:
        """Of the states that its finding allows; 1 without a likelihood."""
        if variable not in self.likelihoods:
            return 1.0
        return float(self.likelihoods[variable][self.weights[self.net._spans[variable]] > 0].max())

    def interventions(self) -> dict[Label, Label]:
        """What was set: a state, or a distribution in words."""
        words = {v: self._in_words(v, weights) for v, weights in self.distributions.items()}
        return {v: words[v] if v in words else self.observed[v] for v in self.do}

    def _in_words(self, variable: Label, weights: np.ndarray) -> str:
        pairs = [(str(state), w) for state, w in zip(self.net.states[variable], weights, strict=True) if w]
        if all(weight == 1 for _, weight in pairs):
            return " or ".join(state for state, _ in pairs)
        return ", ".join(f"{state} {weight:.3g}" for state, weight in pairs)

    def within(self, variable: Label, states: np.ndarray) -> "Evidence":
        """The same, with the variable held to the flagged `states` as well."""
        held = Evidence(self.net, self)
        held.weights[self.net._spans[variable]] *= states
        held.likelihoods[variable] = self.likelihoods.get(variable, 1.0) * states
        return held

    def without(self, variable: Label) -> "Evidence":
        """The same, with the findings on one variable retracted. An intervention on it stays."""
        rest = Evidence(self.net, self)
        rest.likelihoods.pop(variable, None)
        rest.ranges.pop(variable, None)
        if variable not in self.do or variable in self.distributions:
            rest.observed.pop(variable, None)
            rest.numbers.pop(variable, None)
            rest.weights[self.net._spans[variable]] = self.distributions.get(variable, 1.0)
        return rest

    def warn_if_undecided(self, targets: Iterable[Label] | None) -> None:
        """If the interventions' effect on the targets (None is all) rests on an undecided arc."""
        if isinstance(net := self.net, BayesNet) and net.undecided:
            effects = None if targets is None else {*targets, *self.variables}
            if arcs := deciding_arcs(net.dag.arcs, net.undecided, self.intervened, effects):
                warn_of_undecided(arcs, "the effect of this intervention", stacklevel=4)

    def warn_if_no_path(self, targets: Iterable[Label] | None) -> None:
        """If a search chose the arcs, and none lead from the interventions to a target; for None, to any."""
        net = self.net
        if not (isinstance(net, BayesNet) and "forbid" in (net.learning or ())):
            return
        reached = reachable(self.do, net.dag.children)
        missed = [
            v
            for v in (net.variables if targets is None else targets)
            if v not in reached and v not in self.observed and v not in self.do
        ]
        if (targets is None and reached) or not missed:
            return
        # Where an undecided arc could open a path, another warning says so.
        if not deciding_arcs(net.dag.arcs, net.undecided, self.intervened, missed):
            warnings.warn(
                f"the search found no path from {listed(self.intervened)} to {listed(missed)}, so no effect "
                "shows. That is not proof that there is none; `effect` estimates one from the rows",
                stacklevel=3,
            )

    def impossible(self) -> ImpossibleEvidenceError:
        parts = [f"{v}={state}" for v, state in self.observed.items()]
        parts += [f"{v} {self.range_of(v)}" for v in self.ranges]
        parts += [f"the likelihood of {v}" for v in self.likelihoods if v not in self.ranges]
        parts += [f"the intervention on {v}" for v in self.distributions]
        if not parts:
            return ImpossibleEvidenceError("every joint state of this network has weight zero")
        more = f" and {len(parts) - _MAX_QUOTED} more" if len(parts) > _MAX_QUOTED else ""
        return ImpossibleEvidenceError(
            f"the evidence is impossible (it has probability zero): {', '.join(parts[:_MAX_QUOTED])}{more}"
        )

    def _clash(self, variable: Label, values: str) -> ImpossibleEvidenceError:
        advice = _OTHER_WORLD if variable in self.do else ""
        return ImpossibleEvidenceError(f"the evidence is impossible: {variable} is given {values}{advice}")

    def _observe(self, findings: Iterable[tuple[Label, Label]]) -> None:
        exact = self.net._findings.exact
        observed = self.observed
        weights = self._cells
        for finding in self._without_numbers(findings) if self.net._numeric else findings:
            try:
                found = exact.get(finding)
            except TypeError:
                found = None
            if found is None and (found := self._interpreted(*finding)) is None:
                continue
            variable, state, span, zeros, place = found
            if observed.setdefault(variable, state) is not state:
                raise self._clash(variable, f"as {observed[variable]} and as {state}")
            kept = weights[place]
            weights[span] = zeros
            weights[place] = kept

    def _without_numbers(self, findings: Iterable[tuple[Label, Label]]) -> Iterator[tuple[Label, Label]]:
        """Takes plain floats at once, since `_interpreted` would take longer than a Gaussian query."""
        unbounded = self.net._self_cut
        for name, value in findings:
            if (
                type(value) is float
                and name in unbounded
                and name not in self.observed
                and math.isfinite(value)
            ):
                self.observed[name] = self.numbers[name] = value
            else:
                yield name, value

    def _interpreted(self, name: Label, value: Label) -> PlacedState | None:
        """For a finding that is not spelled as the network has it. None if it is missing, or no state."""
        net = self.net
        variable = self.net.variable(name)
        labels = net._state_labels(variable)
        if is_missing(value) and value not in labels.positions:
            return None
        if isinstance(value, Between):
            self._confine(variable, value)
            return None
        position = labels.index(value)
        number = net.intervals[variable].number(value) if variable in net.intervals else None
        if number is not None and self.numbers.setdefault(variable, number) != number:
            raise self._clash(variable, "two values")
        if number is not None and variable in net._numeric:
            self.observed[variable] = plain(value) if net.intervals[variable].kind != "number" else number
            return None
        return net._findings.by_place[net._spans[variable].start + position]

    def _confine(self, variable: Label, given: Between) -> None:
        if variable in self.net.intervals:
            low, high = given.ends(self.net.intervals[variable])
            if low == high:
                self._observe([(variable, given.low)])
                return
            self.ranges[variable] = (low, high)
            if variable in self.net._numeric:
                return
        shares = shares_between(self.net, variable, given)
        if not shares.any():
            raise ImpossibleEvidenceError(f"the evidence is impossible: no value of {variable} is {given}")
        self._weigh(variable, shares)

    def _weigh(self, variable: Label, likelihood: Any) -> None:
        if variable in self.likelihoods:
            raise ValueError(f"{variable!r} has two likelihoods")
        vector = self.likelihoods[variable] = likelihood_weights(self.net, variable, likelihood)
        self.weights[self.net._spans[variable]] *= vector

    def _intervene(self, variable: Label, value: Any) -> None:
        labels = self.net._state_labels(variable)
        if is_missing(value) and value not in labels.positions:
            return
        if not self.net._owners:
            raise ValueError("`do` needs a Bayesian network: a Markov network has no arcs to cut")
        if isinstance(value, Between):
            raise ValueError(f"an intervention sets {variable!r} to one value, not to a range")
        if variable in self.do:
            raise ValueError(f"{variable!r} has two interventions")
        if isinstance(value, str) or not isinstance(value, Iterable) or labels.find(value) is not None:
            self.do[variable] = value
            self._observe([(variable, value)])
            return
        what = f"the intervention on {variable!r}"
        vector = _state_weights(self.net, variable, value, what, (), unnamed=0.0)
        if abs(vector.sum() - 1) > COLUMN_TOLERANCE:
            raise ValueError(
                f"{what} must be a state, or probabilities that sum to 1, not to {vector.sum():g}"
            )
        self.do[variable] = self.distributions[variable] = vector / vector.sum()
        self.weights[self.net._spans[variable]] *= self.distributions[variable]


def entries_of(mapping: Any, what: str) -> Iterable[tuple[Label, Any]]:
    try:
        return mapping.items()  # a pandas Series has them too
    except AttributeError:
        kind = type(mapping).__name__
        raise TypeError(f"`{what}` must be a mapping with variables as keys, not {kind}") from None


def likelihood_weights(net: Network, variable: Label, likelihood: Any, rows: int | None = None) -> np.ndarray:
    """One checked weight for each state. With `rows`, they may also be (rows, states)."""
    what = f"the likelihood of {variable!r}"
    weights = _state_weights(net, variable, likelihood, what, () if rows is None else (rows,), unnamed=None)
    if weights.ndim == 1 and not weights.any():
        raise ValueError(f"{what} is zero for every state")
    return weights


def _state_weights(
    net: Network, variable: Label, given: Any, what: str, rows: tuple[int, ...], unnamed: float | None
) -> np.ndarray:
    """A state that a mapping leaves out gets `unnamed`. For a likelihood no default is safe."""
    labels = net._state_labels(variable)
    count = len(labels.labels)
    if isinstance(given, Set):
        given = np.isin(np.arange(count), [labels.index(state) for state in given])
    elif names := _names_in(given):
        named = {labels.index(name): np.asarray(given[name]) for name in names}
        if len(named) < len(names):
            raise ValueError(f"{what} names a state twice")
        if unnamed is None and (absent := [s for at, s in enumerate(labels.labels) if at not in named]):
            raise ValueError(f"{what} has no weight for {listed(absent)}; give 0 to rule a state out")
        given = np.stack(
            np.broadcast_arrays(*(named.get(at, unnamed or 0.0) for at in range(count))), axis=-1
        )
    weights = np.asarray(given)
    if weights.dtype.kind not in "biuf" or weights.shape not in ((count,), (*rows, count)):
        by_row = f", or an array of shape {(*rows, count)}" if rows else ""
        raise ValueError(
            f"{what} must be {count} numbers, a mapping from states to numbers, or a set of states{by_row}, "
            f"not {brief(given)}"
        )
    weights = weights.astype(np.float64)
    if weights.ndim > 1:
        weights[np.isnan(weights).all(axis=1)] = 1.0  # a row of which nothing is known
    if not (sound := (weights >= 0) & (weights < math.inf)).all():
        row = f" in row {sound.all(axis=1).argmin()}" if weights.ndim > 1 else ""
        raise ValueError(f"{what} must be finite and not negative, but has {weights[~sound][0]}{row}")
    return weights


def _names_in(given: Any) -> list[Label]:
    """The columns of an Arrow table or a frame, or the keys of a mapping. A plain sequence has none."""
    for attribute in ("column_names", "columns"):
        if hasattr(given, attribute):
            return list(getattr(given, attribute))
    return list(given.keys()) if hasattr(given, "keys") else []
