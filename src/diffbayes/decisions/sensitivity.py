"""How far one probability or utility can move before another policy is better.

Times P(evidence), every policy's expected utility is a straight line in the entry, so the best policy stays
best on one interval. To find an end of it, solve far out, and go back to where the winner's line crosses
ours. Repeat from there, until nothing beats ours.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from diffbayes.decisions.situation import Question, Situation
from diffbayes.decisions.solution import Solution
from diffbayes.decisions.solver import Strategy, gain, solve
from diffbayes.decisions.turning import End, Turns
from diffbayes.errors import TooLargeError, brief
from diffbayes.formulas.terms import terms_in
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, entries_of
from diffbayes.inference.expectation import Expectation, checked_limits
from diffbayes.network import InfluenceDiagram, Label, Labels
from diffbayes.network.assembly import variables_of

if TYPE_CHECKING:
    import pandas as pd

MAX_ENTRIES = 5000
"""That are studied without being named. Each takes several solutions of the diagram."""


class _Entry(NamedTuple):
    variable: Label
    state: Label
    given: str
    value: float
    low: End
    high: End

    def row(self, unit: float) -> tuple[Any, ...]:
        """With its margin: `unit` times the distance to the nearest change."""
        *entry, value, low, high = self
        calls = [end.value for end in (low, high) if end.change and not end.opens_a_case]
        margin = min((abs(end - value) * unit for end in calls), default=math.inf)
        return *entry, value, low.value, high.value, low.change, high.change, margin


def decision_sensitivity(
    diagram: InfluenceDiagram,
    evidence: Findings = None,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    *,
    variables: Iterable[Label] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    remember: bool = True,
    order: Iterable[Label] | None = None,
    memory_limit: float | None = None,
    time_limit: float = 600,
    threads: int | None = None,
) -> "pd.DataFrame":
    """For each probability and utility alone, the range from `low` to `high` in which the policy stays best.

    A row has the entry's `variable`, `state` (None for a utility), `given` and `value`. `below` and `above`
    name the first choice that changes beyond each end, and are empty if none does. As a probability moves,
    the rest of its distribution keeps its proportions. The rows rise in `margin`: the distance to the nearest
    change, which for a utility is a share of the widest range that any utility node has. A change in a case
    that only a 0 or a 1 rules out ends the range, but is no close call and does not count in the margin.

    A named parameter moves as one number, in place of the entries that use it, and is its row's `variable`.
    In a diagram with formulas, only those move. `ranges` gives some a lowest and a highest value to search.
    The default is ten times the value to each side, and at least up to 1, as far as the diagram stays valid.
    An end without a change is that of the search, and `attrs["searched"]` has each range.

    `variables` limits the rows to some nodes and parameters. The other arguments are `decide`'s.
    """
    import pandas as pd

    limits = checked_limits(memory_limit, time_limit, threads)
    best = Solution(Question.of(diagram, evidence, likelihoods, do, remember, order, limits))
    study = _Study(best)
    nodes, parameters = study.subjects(variables)
    given = _checked_ranges(ranges or {}, diagram.named_parameters)
    rows = list(study.rows(nodes))
    searched = {}
    for name in parameters:
        value = diagram.named_parameters[name]
        bounds = study.turns.searched(name, given.get(name))
        low, high = (study.turns.end(name, limit) for limit in bounds)
        searched[name] = tuple(
            x if end.change else end.value for end, x in zip((low, high), bounds, strict=True)
        )
        is_probability = study.is_in_probabilities(name) and 0 <= bounds[0] <= bounds[1] <= 1
        entry = _Entry(name, None, "", value, low, high)
        rows.append(entry.row(1.0 if is_probability else 1 / (abs(value) or 1)))
    columns = ["variable", "state", "given", "value", "low", "high", "below", "above", "margin"]
    frame = pd.DataFrame(rows, columns=columns, dtype=object)
    frame = frame.astype(dict.fromkeys(["value", "low", "high", "margin"], float))
    frame = frame.sort_values(
        "margin", key=lambda margins: margins.round(12), kind="stable", ignore_index=True
    )
    frame.attrs.update(expected_utility=best.expected_utility, searched=searched)
    return frame


def _checked_ranges(ranges: Mapping[str, Any], values: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    checked = {}
    for key, given in entries_of(ranges, "ranges"):
        name = Labels(values, "parameter").spelled(key)
        ends = list(given) if isinstance(given, tuple | list) else []
        is_pair = len(ends) == 2 and all(isinstance(end, Real) and math.isfinite(end) for end in ends)
        if not (is_pair and ends[0] <= values[name] <= ends[1]):
            raise ValueError(
                f"the range of {name!r} must be two finite numbers around its value, {values[name]:g}, "
                f"not {brief(given)}"
            )
        checked[name] = float(ends[0]), float(ends[1])
    return checked


class _Study:
    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self.diagram = solution.diagram
        self.case = solution._question.case
        self.situation = solution._question.situation()
        self.best = _proven(solution._strategy)
        self._written = variables_of(self.diagram, written=True)

    @cached_property
    def turns(self) -> Turns:
        return Turns(self._solution)

    def subjects(self, names: Iterable[Label] | None) -> tuple[list[Label], list[str]]:
        """The nodes whose entries move, and the parameters. By default, all that take part in the utility."""
        diagram = self.diagram
        values = self.diagram.named_parameters
        if names is None:
            used = self.situation.live() - {*diagram.decisions, *self.case.intervened}
            named = [v for v in diagram.variables if v in used or v in diagram.utilities]
        else:
            named = list(dict.fromkeys(Labels([*diagram.variables, *values], "variable").named(names)))
        nodes = [v for v in named if v not in values]
        for v in nodes:
            if diagram.kinds[v] == "decision" or v in self.case.intervened:
                raise ValueError(f"{v!r} is decided or set, so it has no table to vary")
        wanted = set(named).union(*(self._written[v].uses(values) for v in nodes))
        parameters = [name for name in values if name in wanted]
        if not (diagram._is_tabled or parameters):
            kind = "formulas" if diagram.formulas else "regressions"
            raise ValueError(f"in a diagram with {kind} only named parameters can move; see `add_parameter`")
        if not diagram._is_tabled:
            return [], parameters
        own = filter(None, (self._written[v].node for v in nodes))
        count = sum(table.size for node in own for _, table in node.parameters)
        if names is None and count > MAX_ENTRIES:
            raise TooLargeError(
                f"the decisions depend on {count:,} probabilities and utilities, past the limit of "
                f"{MAX_ENTRIES:,}",
                "Name those to study with `variables`.",
            )
        return nodes, parameters

    def is_in_probabilities(self, name: str) -> bool:
        chance = (own for own in self._written.values() if own.kind == "chance")
        return any(name in own.uses(self.diagram.named_parameters) for own in chance)

    def rows(self, nodes: Iterable[Label]) -> Iterator[tuple[Any, ...]]:
        spread = max(np.ptp(table) for _, table in self.situation.utilities.values()) or 1.0
        for v in nodes:
            if v in self.diagram.utilities:
                yield from (entry.row(abs(self.diagram.weights[v]) / spread) for entry in self.utilities(v))
            else:
                yield from (entry.row(1.0) for entry in self.probabilities(v))

    def _has_terms(self, v: Label, number: int, column: Iterable[int]) -> bool:
        node = self._written[v].node
        index: tuple[slice | int, ...] = (slice(None), *column)
        return node is not None and bool(terms_in(node.parameters[number][1][index]))

    def probabilities(self, v: Label) -> Iterator[_Entry]:
        node = self.diagram._at_random._nodes[v]
        states = self.diagram.states
        parameters = zip(node.parameters, node.columns(states), node.adjustable(), strict=True)
        for number, ((_, table), texts, adjustable) in enumerate(parameters):
            for column, given in zip(np.ndindex(table.shape[1:]), texts, strict=True):
                moves = len(table) > 1 and adjustable[column] and not self._has_terms(v, number, column)
                for state in range(len(table)) if moves else ():
                    value = float(table[state, *column])
                    moved = self._mover(v, number, state, column)
                    ends = (self._probability_end(moved, value, limit) for limit in (0.0, 1.0))
                    yield _Entry(v, states[v][state], given, value, *ends)

    def utilities(self, u: Label) -> Iterator[_Entry]:
        for index, value in np.ndenumerate(self.diagram.utilities[u]):
            if self._has_terms(u, 0, index):
                continue
            ends = (self._utility_end(u, index, sign) for sign in (-1.0, 1.0))
            yield _Entry(u, None, self._given(self.diagram.parents[u], index), float(value), *ends)

    def _given(self, parents: Iterable[Label], index: Iterable[int]) -> str:
        return ", ".join(f"{p}={self.diagram.states[p][at]}" for p, at in zip(parents, index, strict=True))

    def _mover(
        self, v: Label, number: int, state: int, column: Iterable[int]
    ) -> Callable[[float], Situation]:
        """The situation as a function of one entry of the variable's factor at `number`."""
        factors = self.situation.factors
        scope, table = factors[v][number]
        others = np.arange(len(table)) != state
        own_column: tuple[slice | int, ...] = (slice(None), *column)
        rest = table[own_column] * others
        rest = rest / rest.sum() if rest.any() else others / others.sum()

        def moved(entry: float) -> Situation:
            own = list(factors[v])
            changed = table.copy()
            changed[own_column] = np.where(others, rest * (1 - entry), entry)
            own[number] = scope, changed
            return replace(self.situation, factors={**factors, v: own})

        return moved

    def _probability_end(self, moved: Callable[[float], Situation], value: float, limit: float) -> End:
        return End(limit) if value == limit else self._crossing(moved, value, limit, None)

    def _utility_end(self, u: Label, index: tuple[int, ...], sign: float) -> End:
        situation = self.situation
        value = float(self.diagram.utilities[u][index])
        parents, table = situation.utilities[u]
        unit = np.zeros(table.shape)
        unit[index] = self.diagram.weights[u]
        # Infinitely far out this entry is all that counts, so the winner there has the steepest line.
        alone = replace(situation, utilities={u: (parents, sign * unit)})
        rival = _proven(solve(alone, in_every_row=False))
        if (slope := gain(rival.outcome, _worth(self.best, alone))) <= 0:
            return End(sign * math.inf)

        def moved(entry: float) -> Situation:
            changed = parents, table + unit * (entry - value)
            return replace(situation, utilities={**situation.utilities, u: changed})

        entry = value + sign * self._lead_over(rival) / slope
        return self._crossing(moved, value, entry, rival)

    def _crossing(
        self, moved: Callable[[float], Situation], value: float, end: float, rival: Strategy | None
    ) -> End:
        """The end of the range, which is no further than `end`. A `rival` is known to draw level there."""
        while True:
            there = moved(end)
            winner = _proven(solve(there, in_every_row=False))
            if (ahead := gain(winner.outcome, _worth(self.best, there))) <= 0:
                break
            rival = winner
            ahead *= math.exp(min(rival.outcome.log_total - self.best.outcome.log_total, 700))
            behind = self._lead_over(rival)
            entry = value + (end - value) * behind / (behind + ahead)
            is_last = entry in (value, end)  # a tie, or a step too small for a float
            end = entry
            if is_last:
                break
        if rival is None:
            return End(end)
        if change := self._change(rival, self.situation):
            return End(end, change)
        return End(end, self._change(rival, there), opens_a_case=True)

    def _lead_over(self, rival: Strategy) -> float:
        return max(gain(self.best.outcome, _worth(rival, self.situation)), 0.0)

    def _change(self, rival: Strategy, situation: Situation) -> str:
        """The first decision at which the rival departs from our policy, in its likeliest such row."""
        followed = situation.following(rival.rules)
        for d in situation.known:
            rules = self.best.rules[d], rival.rules[d]
            if rules[0].parents == rules[1].parents and np.array_equal(rules[0].choices, rules[1].choices):
                continue
            scope = tuple(dict.fromkeys([*rules[0].parents, *rules[1].parents]))
            reach = followed.expect_all(scope, []).probability
            grid: dict[Label, np.ndarray] = dict(
                zip(scope, np.indices(reach.shape, sparse=True), strict=True)
            )
            old, new = (rule.choices[tuple(grid[p] for p in rule.parents)] for rule in rules)
            if (departures := np.asarray(reach * (old != new))).any():
                row = np.unravel_index(departures.argmax(), reach.shape)
                option = self.diagram.states[d][np.broadcast_to(new, reach.shape)[row]]
                return f"{d}={option}" + (f" if {self._given(scope, map(int, row))}" if scope else "")
        return ""


def _worth(strategy: Strategy, situation: Situation) -> Expectation:
    return situation.following(strategy.rules).expect_all()


def _proven(strategy: Strategy) -> Strategy:
    if not strategy.proven:
        raise ValueError(
            "without memory no policy of this diagram can be proven best, so neither can the range in which "
            "it stays best"
        )
    return strategy
