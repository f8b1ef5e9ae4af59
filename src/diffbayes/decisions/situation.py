"""A diagram together with what is known: which decisions are open, and what each of them will see."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from diffbayes.errors import listed
from diffbayes.graph.walks import reachable
from diffbayes.inference.evidence import Evidence, Findings, Interventions, Likelihoods
from diffbayes.inference.expectation import Expectation, Limits, expectation
from diffbayes.network import InfluenceDiagram, Label, Labels
from diffbayes.network.base import Factor


@dataclass(frozen=True)
class Number:
    """The variable of a situation whose states are the cells of a number's grid."""

    variable: Label


class Rule(NamedTuple):
    """One decision's policy: the position of its option for each joint state of the `parents`."""

    parents: tuple[Label, ...]
    choices: np.ndarray


@dataclass(frozen=True)
class Situation:
    """A decision that is open or was set has no factors. A likelihood is an observed child of its own."""

    sizes: Mapping[Label, int]
    parents: Mapping[Label, tuple[Label, ...]]
    """An open decision has none here; see `known`."""
    factors: Mapping[Label, Sequence[Factor]]
    utilities: Mapping[Label, Factor]
    """Times their weights."""
    observed: Mapping[Label, int]
    known: Mapping[Label, tuple[Label, ...]]
    """For each open decision, in their order: what it will see, beyond the evidence."""
    remembers: bool
    limits: Limits

    def expect(
        self, nodes: Iterable[Label], utilities: Iterable[Factor], scope: Iterable[Label]
    ) -> Expectation:
        """Under the factors of these `nodes` alone."""
        factors = [self.given(factor) for v in nodes for factor in self.factors.get(v, ())]
        sizes = {v: self.sizes[v] for v in scope}
        return expectation(factors, list(map(self.given, utilities)), sizes, self.limits)

    def expect_all(
        self, scope: Sequence[Label] = (), utilities: Iterable[Factor] | None = None
    ) -> Expectation:
        """Given the evidence; by default of all utilities. A decision that is open is made at random."""
        utilities = list(self.utilities.values() if utilities is None else utilities)
        needed = {*scope, *self.observed}.union(*(members for members, _ in utilities))
        needed |= reachable(needed, self.parents)
        return self.expect(filter(needed.__contains__, self.parents), utilities, scope)

    def live(self) -> set[Label]:
        """The nodes that a utility, a finding or an open decision depends on."""
        used = {*self.observed, *self.known}.union(
            *self.known.values(), *(members for members, _ in self.utilities.values())
        )
        return used | reachable(used, self.parents)

    def given(self, factor: Factor) -> Factor:
        """The factor without the axes of observed variables."""
        members, table = factor
        observed = self.observed
        if not observed or observed.keys().isdisjoint(members):
            return factor
        index = tuple([observed.get(v, slice(None)) for v in members])
        return tuple([v for v in members if v not in observed]), table[*index, ...]

    def following(self, rules: Mapping[Label, Rule]) -> "Situation":
        """With these decisions no longer open, but made by their rules."""
        return replace(
            self,
            parents={**self.parents, **{d: rule.parents for d, rule in rules.items()}},
            factors={**self.factors, **{d: [((d, *r.parents), self.table(d, r))] for d, r in rules.items()}},
            known={d: seen for d, seen in self.known.items() if d not in rules},
        )

    def table(self, decision: Label, rule: Rule) -> np.ndarray:
        return np.equal.outer(np.arange(self.sizes[decision]), rule.choices).astype(float)


class Question(NamedTuple):
    """The checked arguments that every call on a diagram has."""

    diagram: InfluenceDiagram
    case: Evidence
    order: tuple[Label, ...]
    """Of all decisions, made or not."""
    remember: bool
    limits: Limits

    @classmethod
    def of(
        cls,
        diagram: InfluenceDiagram,
        evidence: Findings,
        likelihoods: Likelihoods,
        do: Interventions,
        remember: bool,
        order: Iterable[Label] | None,
        limits: Limits,
    ) -> "Question":
        if not isinstance(diagram, InfluenceDiagram):
            raise TypeError(
                f"decisions need an InfluenceDiagram, not a {type(diagram).__name__}; a network's builder, "
                "from `edit`, has `add_decision` and `add_utility`"
            )
        if not diagram.utilities:
            raise ValueError("the diagram has no utility node, so no option is better than another")
        for named in (evidence, likelihoods, do):
            for u in filter(named.__contains__, diagram.utilities) if isinstance(named, Mapping) else ():
                raise ValueError(f"{u!r} is a utility node, which can be neither observed nor set")
        case = Evidence(diagram._at_random, evidence, likelihoods, do)
        ordered = _natural_order(diagram, remember) if order is None else _checked_order(diagram, order)
        question = cls(diagram, case, ordered, remember, limits)
        question._refuse_the_future()
        return question

    @property
    def open(self) -> list[Label]:
        return [d for d in self.order if d not in self.case.observed and d not in self.case.intervened]

    def situation(self, extra: Mapping[Label, Label] | None = None) -> Situation:
        """`extra` has, for some decisions, one more variable that they see.

        With formulas or regressions this is an outline: those have their arcs, but no factors or amounts.
        """
        net = self.diagram._at_random
        case = self.case
        parents = dict(net.parents)
        factors = {
            v: list(chain(*node.decomposed(net._variable_labels.positions)))
            for v, node in net._nodes.items()
            if self.diagram.kinds[v] == "chance" and node.expression is None
        }
        for v in case.intervened:
            parents[v] = ()
            factors[v] = [((v,), case.distributions[v])] if v in case.distributions else []
        observed = {v: net._state_labels(v).positions.get(state, 0) for v, state in case.observed.items()}
        vague = self.diagram._numbers.intersection(case.variables).difference(case.numbers)
        for v in case.variables if vague else ():
            if v in vague:  # of which only an interval is known
                observed.pop(v, None)
                child = object()
                parents[child] = (v,)
                observed[child] = 0
        for v, weights in case.likelihoods.items():
            child = object()
            parents[child] = (v,)
            factors[child] = [((v,), weights)]
            observed[child] = 0
        known = {}
        earlier = list[Label]()
        is_open = set(self.open)
        for d in self.order:
            own = [*self.diagram.parents[d], *([extra[d]] if extra and d in extra else [])]
            seen = [v for v in dict.fromkeys([*own, *earlier]) if v not in observed]
            if d in is_open:
                known[d] = tuple(seen)
            if self.remember:
                earlier = [*earlier, *own, d]
        diagram = self.diagram
        utilities = {
            u: (diagram.parents[u], np.zeros(()) if u in diagram.formulas else diagram.utilities[u] * weight)
            for u, weight in diagram.weights.items()
        }
        sizes = {v: len(states) for v, states in net.states.items()}
        return Situation(sizes, parents, factors, utilities, observed, known, self.remember, self.limits)

    def _refuse_the_future(self) -> None:
        """Conditioning on what a decision affects would let it choose the cases in which it is judged."""
        case = self.case
        kinds = self.diagram.kinds
        is_open = self.open
        for v in case.variables:
            if kinds[v] == "decision" and v in case.likelihoods:
                raise ValueError(f"{v!r} is a decision, so it takes one option, and no likelihood")
            if kinds[v] == "chance" and v not in case.intervened:
                above = self.diagram._decisions_above[v]
                if waiting := [d for d in is_open if d in above]:
                    raise ValueError(
                        f"{v!r} cannot be known yet: it comes after {listed(waiting)}, still to be decided. "
                        "Give the option that was chosen as evidence too"
                    )


def _natural_order(diagram: InfluenceDiagram, remember: bool) -> tuple[Label, ...]:
    """As the arcs demand, and otherwise as declared."""
    above = diagram._decisions_above
    waiting = list(diagram.decisions)
    placed = dict[Label, None]()
    while waiting:
        first = next(d for d in waiting if above[d] <= placed.keys())
        placed[first] = None
        waiting.remove(first)
    order = tuple(placed)
    if remember and any(len(above[d]) < at for at, d in enumerate(order)):
        # Among decisions that see the same, any order gives the same value.
        sees = {
            d: {v for e in (d, *above[d]) for v in diagram.parents[e] if diagram.kinds[v] == "chance"}
            for d in order
        }
        for one, other in combinations(order, 2):
            if one not in above[other] and sees[one] != sees[other]:
                warnings.warn(
                    f"no arcs say whether {one!r} or {other!r} is decided first, so {one!r} is, and "
                    f"{other!r} remembers what it saw; to settle that, add an arc or give `order`",
                    stacklevel=4,
                )
                break
    return order


def _checked_order(diagram: InfluenceDiagram, names: Iterable[Label]) -> tuple[Label, ...]:
    order = Labels(diagram.decisions, "decision").named(names)
    if len(order) != len(diagram.decisions) or len(set(order)) < len(order):
        raise ValueError(f"`order` must name each decision once: {listed(diagram.decisions)}")
    for at, d in enumerate(order):
        for later in filter(diagram._decisions_above[d].__contains__, order[at:]):
            raise ValueError(f"`order` puts {d!r} before {later!r}, but arcs lead from {later!r} to {d!r}")
    return tuple(order)
