"""What each option of each decision is worth beside the others' rules, in time that grows with their number.

Every table goes with its nearest decision. One pass forwards and one backwards sum out what lies behind them,
so a decision's own sum has only the tables near it, and a summary of each side.
"""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.decisions.situation import Rule, Situation
from diffbayes.graph.walks import reachable
from diffbayes.inference.expectation import Expectation, Limits, expectation
from diffbayes.network import Label

_STRIDE = 4  # decisions between two summaries: making one costs about as much as carrying so many along
_MAX_SUMMARY = 1 << 12  # entries, unless it stands for a larger table


class _Term(NamedTuple):
    members: tuple[Label, ...]
    table: np.ndarray
    is_utility: bool = False


class Outlook(NamedTuple):
    """The arrays have an axis for each thing that the decision sees, and then one for its options."""

    reach: np.ndarray
    """The probability of each row under the rules, in equal shares for the options."""
    found: Expectation
    """In a row that the rules never reach, the earlier decisions are made at random."""


class Outlooks:
    """Of the open decisions, each of which sees what `known` says. One without a rule is made at random."""

    def __init__(self, situation: Situation, rules: Mapping[Label, Rule]) -> None:
        self._situation = situation
        self._rules = rules
        self._places = {d: at for at, d in enumerate(situation.known)}
        self._families = [(*seen, d) for d, seen in situation.known.items()]
        live = filter(situation.live().__contains__, situation.parents)
        factors = [_Term(*situation.given(each)) for v in live for each in situation.factors.get(v, ())]
        self._utilities = [_Term(*situation.given(each), True) for each in situation.utilities.values()]
        terms = [*self._utilities, *factors]
        self._homes = _nearest(self._families, [term.members for term in terms])
        self._near: list[list[_Term]] = [[] for _ in range(max(len(self._families), 1))]
        for term, home in zip(terms, self._homes, strict=True):
            self._near[home].append(term)

    def of(self, decision: Label) -> Outlook:
        return self._outlook(self._places[decision], self._later[self._places[decision]])

    def backwards(self) -> Iterator[tuple[Label, Outlook]]:
        """From the last decision. The earlier ones take account of a rule that is changed in its turn."""
        later = self._summaries(range(len(self._near))[::-1], self._rules)
        for (d, at), terms in zip(reversed(self._places.items()), later, strict=True):
            yield d, self._outlook(at, terms)

    def utilities(self) -> Iterator[float]:
        """The expectation of each, in their order."""
        for utility, at in zip(self._utilities, self._homes, strict=False):
            around = [*self._earlier[at], *self._followed(at, self._rules), *self._later[at]]
            factors = [term for term in around if not term.is_utility]
            yield float(_expect([*factors, utility], {}, self._situation.limits).value)

    @cached_property
    def _earlier(self) -> list[list[_Term]]:
        return list(self._summaries(range(len(self._near)), self._rules))

    @cached_property
    def _earlier_at_random(self) -> list[list[_Term]]:
        return list(self._summaries(range(len(self._near)), {}))

    @cached_property
    def _later(self) -> list[list[_Term]]:
        return list(self._summaries(range(len(self._near))[::-1], self._rules))[::-1]

    def _outlook(self, at: int, later: list[_Term]) -> Outlook:
        scope = {v: self._situation.sizes[v] for v in self._families[at]}
        limits = self._situation.limits
        found = _expect([*self._earlier[at], *self._near[at], *later], scope, limits)
        if not at or found.probability.all():
            return Outlook(found.probability, found)
        blind = _expect([*self._earlier_at_random[at], *self._near[at], *later], scope, limits)
        merged = np.where(found.probability > 0, found[1:], blind[1:])
        return Outlook(found.probability, Expectation(found.log_total, *merged))

    def _followed(self, at: int, rules: Mapping[Label, Rule]) -> list[_Term]:
        """The terms near a decision, and its rule."""
        if not self._families or (d := self._families[at][-1]) not in rules:
            return self._near[at]
        return [*self._near[at], _Term((d, *rules[d].parents), self._situation.table(d, rules[d]))]

    def _summaries(self, places: range, rules: Mapping[Label, Rule]) -> Iterator[list[_Term]]:
        """For each of the `places`: terms that stand for all those of the places before it."""
        last = {}
        for step, at in enumerate(places):
            for members in (*self._families[at : at + 1], *(term.members for term in self._near[at])):
                last.update(dict.fromkeys(members, step))
        terms: list[_Term] = []
        for step, at in enumerate(places):
            if step and step % _STRIDE == 0:
                behind = {v for term in terms for v in term.members if last[v] < step}
                terms = list(_summed_out(terms, behind, self._situation.limits))
            yield terms
            terms = [*terms, *self._followed(at, rules)]


def _expect(terms: Sequence[_Term], scope: Mapping[Label, int], limits: Limits) -> Expectation:
    factors = [(term.members, term.table) for term in terms if not term.is_utility]
    utilities = [(term.members, term.table) for term in terms if term.is_utility]
    return expectation(factors, utilities, scope, limits)


def _summed_out(terms: Sequence[_Term], variables: set[Label], limits: Limits) -> Iterator[_Term]:
    """The terms that these variables join give way to one factor and one utility, if those are small."""
    links: list[list[int]] = [[at] for at in range(len(terms))]
    first_holders: dict[Label, int] = {}
    sizes: dict[Label, int] = {}
    for at, (members, table, _) in enumerate(terms):
        sizes.update(zip(members, table.shape, strict=True))
        for v in variables.intersection(members):
            links[at].append(first_holders.setdefault(v, at))
            links[first_holders[v]].append(at)
    groups: dict[frozenset[Label], list[_Term]] = {}  # by the variables that stay
    placed: set[int] = set()
    for at in range(len(terms)):
        if at not in placed:
            joined = sorted(reachable([at], links))
            placed.update(joined)
            staying = frozenset(v for other in joined for v in terms[other].members) - variables
            groups.setdefault(staying, []).extend(terms[other] for other in joined)
    for staying, group in groups.items():
        scope = {v: sizes[v] for term in group for v in term.members if v in staying}
        most = max(_MAX_SUMMARY, *(term.table.size for term in group))
        if len(group) <= 2 or math.prod(scope.values()) > most:
            yield from group
        else:
            found = _expect(group, scope, limits)
            yield _Term(tuple(scope), found.probability)
            yield _Term(tuple(scope), found.value, True)


def _nearest(families: Sequence[Sequence[Label]], scopes: Sequence[Sequence[Label]]) -> list[int]:
    """For each scope, the nearest family's place. A variable in many scopes counts as a long way."""
    holders: dict[Label, list[int]] = {}
    for number, members in enumerate(scopes):
        for v in members:
            holders.setdefault(v, []).append(number)
    pending: list[tuple[int, int, list[int]]] = []  # a distance, a family's place, and the scopes reached

    def go_on(distance: int, at: int, members: Sequence[Label]) -> None:
        for v in filter(holders.__contains__, members):
            heapq.heappush(pending, (distance + len(holders[v]), at, holders.pop(v)))

    for at, members in enumerate(families):
        go_on(0, at, members)
    homes: dict[int, int] = {}
    while pending:
        distance, at, reached = heapq.heappop(pending)
        for number in reached:
            if number not in homes:
                homes[number] = at
                go_on(distance, at, scopes[number])
    return [homes.get(number, 0) for number in range(len(scopes))]
