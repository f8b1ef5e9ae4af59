"""A quick simulation of a new network. It finds undefined formulas, and names intervals for each number."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.formulas.expression import (
    COMPARISONS,
    Expression,
    Input,
    calls,
    evaluate,
    inputs,
    is_random,
    is_whole,
    minus,
    numeric_inputs,
)
from diffbayes.graph.dag import DAG
from diffbayes.graph.walks import reachable
from diffbayes.labels import Label
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.node import Node
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.steps import undefined

if TYPE_CHECKING:
    from diffbayes.network.bayes import BayesNet

_DRAWS = 2000
_FEW = 50  # draws, which show too little of a distribution
_INTERVALS = 24  # at most, beside thresholds
_SKEWED = 8  # the range over the range between the quartiles; a normal distribution's is 4
_REACH = np.sinh(np.linspace(-12.1, 12.2, 100))  # where thresholds are sought, in ranges of the draws
_MOST_STATES = 64  # on which one threshold depends


class Preview:
    """Of the numeric variables that have no intervals. The same network always gets the same."""

    def __init__(
        self,
        dag: DAG,
        nodes: Mapping[Label, Node],
        given: Mapping[Label, Intervals],
        numeric: Container[Label],
    ) -> None:
        needed = {v for v, node in nodes.items() if node.expression is not None}
        needed |= reachable(needed, dag.parents)
        read = {each for v in needed for each in nodes[v].inputs}
        self._whole = {Input(v) for v, own in given.items() if own.whole and v not in numeric}
        self._draws: dict[Label, np.ndarray] = {}
        self._nearly_fixed: dict[Label, float] = {}
        self._tests: dict[Label, dict[tuple[Expression, str], None]] = defaultdict(dict)
        rng = np.random.default_rng(0)
        values: dict[Input, np.ndarray] = {}
        for v in (v for v in dag.order if v in needed):
            node = nodes[v]
            if node.expression is None:
                parents = [values[each].astype(np.intp) for each in node.inputs]
                values[Input(v, True)] = node.draw(parents, _DRAWS, rng)
                if Input(v) in read:
                    values[Input(v)] = _within(given[v], values[Input(v, True)], rng, v)
                continue
            noise: dict[int, np.ndarray] = defaultdict(lambda: rng.permutation(_scores()))
            with np.errstate(all="ignore"):
                drawn = evaluate(node.expression, values, noise.__getitem__)
            values[Input(v, v not in numeric)] = drawn = np.broadcast_to(drawn, _DRAWS)
            if share := (~np.isfinite(drawn)).mean():
                raise undefined(v, share)
            for margin, test in _tests(node.expression):
                self._tests[numeric_inputs(margin)[0].variable][margin, test] = None
            if v in numeric and is_whole(node.expression, self._whole):
                self._whole.add(Input(v))
            if v in numeric and v in given:
                values[Input(v, True)] = given[v].positions(drawn)
            elif v in numeric:
                self._draws[v] = drawn = np.sort(drawn)
                if drawn[_FEW] == drawn[-_FEW] and (is_random(node.expression) or node.inputs):
                    self._nearly_fixed[v] = drawn[_FEW]

    def intervals(self, states: Mapping[Label, Sequence[Label]]) -> dict[Label, Intervals]:
        return {v: self._intervals(v, draws, states) for v, draws in self._draws.items()}

    def rare_intervals(self, net: "BayesNet") -> dict[Label, Intervals]:
        """Of the numbers that nearly always have one value. Grids show the rest, which the draws miss."""
        if not self._nearly_fixed:
            return {}
        from diffbayes.network.numeric.discretizing import other_values  # which loads SciPy

        return {
            v: self._intervals(v, np.append(others, [self._nearly_fixed[v]] * _DRAWS), net.states)
            for v, others in other_values(net, self._nearly_fixed, _DRAWS // 4).items()
        }

    def _intervals(self, v: Label, draws: np.ndarray, states: Mapping[Label, Sequence[Label]]) -> Intervals:
        whole = Input(v) in self._whole
        thresholds = [_thresholds(*test, draws, whole, states) for test in self._tests.get(v, ())]
        return round_intervals(draws, whole, np.concatenate([[], *thresholds]))


def _tests(expression: Expression) -> Iterator[tuple[Expression, str]]:
    """Each comparison of one number with a threshold, as a margin and what is asked of it."""
    for each in calls(expression):
        found = []
        if each.operation in COMPARISONS:
            found = [(each.arguments[0], str(each.operation))]
        elif each.operation in ("min", "max") and len(each.arguments) <= 3:
            found = [(minus(*pair), ">0") for pair in combinations(each.arguments, 2)]
        yield from (own for own in found if len(numeric_inputs(own[0])) == 1 and not is_random(own[0]))


def _thresholds(
    margin: Expression, test: str, draws: np.ndarray, whole: bool, states: Mapping[Label, Sequence[Label]]
) -> np.ndarray:
    """The cuts that part the values which pass the test from those which fail it."""
    from diffbayes.network.numeric.breaks import crossings  # which loads SciPy

    sizes = {each: len(states[each.variable]) for each in inputs(margin) if each.is_state}
    if math.prod(sizes.values()) > _MOST_STATES:
        return np.empty(0)
    grid = Grid().with_inner(np.median(draws) + (np.ptp(draws) or 1) * np.append(_REACH, _REACH / 16))
    with np.errstate(all="ignore"):
        zeros = np.array([float(f"{zero:.12g}") for zero in crossings(margin, False, grid, sizes)])
        zeros[np.abs(zeros) < 1e-14 * np.ptp(draws)] = 0
        if not whole:
            return zeros
        cuts = np.union1d(np.ceil(zeros), np.floor(zeros) + 1)
        given = dict(zip(sizes, np.indices(list(sizes.values()))[..., None], strict=True))
        number = numeric_inputs(margin)[0]
        before, after = (COMPARISONS[test](evaluate(margin, given | {number: at})) for at in (cuts - 1, cuts))
    return cuts[(before != after).any(axis=tuple(range(len(sizes))))]


def _within(
    intervals: Intervals, positions: np.ndarray, rng: "np.random.Generator", variable: Label
) -> np.ndarray:
    try:
        return intervals.value(positions, rng.random(_DRAWS))
    except ValueError as error:
        raise NetworkError(f"a formula needs the values of {variable!r}, but {error}", variable) from None


@cache
def _scores() -> np.ndarray:
    from statistics import NormalDist

    return np.array([NormalDist().inv_cdf((at + 0.5) / _DRAWS) for at in range(_DRAWS)])


def round_intervals(
    draws: np.ndarray, whole: bool, thresholds: Sequence[float] | np.ndarray = ()
) -> Intervals:
    """Round cuts and the `thresholds`. A very common value gets an interval of its own."""
    draws = np.sort(draws)
    values, counts = np.unique(draws, return_counts=True)
    usual = values[counts.argmax()]
    if counts.max() > (len(draws) / 2 if whole else max(len(draws) / 20, 1)):
        rest = draws[draws != usual]
        gap = rest[rest > usual].min(initial=math.inf) - usual
        after = [usual + 1] if whole else [usual + _power_below(gap)] if gap < math.inf else []
        cuts = np.array([*_round_cuts(rest, whole), usual, *after])
    else:
        cuts = _round_cuts(draws, whole)
    cuts = np.unique([float(f"{cut:.14g}") + 0.0 for cut in (*cuts[cuts > draws[0]], *thresholds)])
    cuts = cuts[cuts != float(f"{draws[0]:.14g}")]
    low = min(draws[0], *cuts[:1], draws[-1])
    high = max(draws[-1], *cuts[-1:], draws[0])
    return Intervals(cuts, float(low), float(high), whole=whole, open_ends="both")


def _power_below(value: float) -> float:
    return 10.0 ** math.floor(math.log10(value))


def _round_cuts(draws: np.ndarray, whole: bool) -> np.ndarray:
    """For rising draws: evenly spaced, or for a skewed number ever wider."""
    if not len(draws):
        return draws
    low, first, third, high = (draws[int(level * len(draws))] for level in (0.002, 0.25, 0.75, 0.998))
    if low == high:
        low = draws[0]
        high = draws[-1]
    if low == high:
        return draws[:1]
    if high - low > _SKEWED * (third - first) and not (whole and high - low <= _INTERVALS):
        middle = (first + third) / 2
        scale = (third - first) / 2 or np.abs(draws[draws != middle] - middle).min()
        ends = np.arcsinh((np.array([low, high]) - middle) / scale)
        points = middle + scale * np.sinh(np.linspace(ends[0], ends[1], _INTERVALS))
        units = 10.0 ** np.floor(np.log10(np.maximum(np.gradient(points), whole or 1e-300)))
        return np.round(points / units) * units
    power = _power_below((high - low) / _INTERVALS)
    step = max(next(m * power for m in (1, 2, 5, 10) if m * power * _INTERVALS >= high - low), whole)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
