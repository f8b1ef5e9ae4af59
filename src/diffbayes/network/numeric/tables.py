"""A step's conditional table over grids. A box is one cell of each input, with its values spread evenly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, ndtr, ndtri

from diffbayes.formulas.distributions import SOFTMAX, Distribution, masses_between
from diffbayes.formulas.expression import (
    Call,
    Expression,
    Input,
    distribution_of,
    evaluate,
    is_random,
    numeric_inputs,
    operands,
)
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.steps import STEPPED, Step, Tabled
from diffbayes.runtime.cancelling import checkpoint

ENDS = (1e-9, 1 - 2e-9)
"""Places in a cell. These stay inside it, since an expression may jump or have a pole on an edge."""
_GAUSS = (0.5 - 0.5 / math.sqrt(3), 0.5 + 0.5 / math.sqrt(3))
_SIMPSON = {ENDS[0]: 1 / 6, 0.5: 4 / 6, ENDS[1]: 1 / 6}
LARGEST = 1e100  # of a value, so that its square is finite


class Case(NamedTuple):
    """One branch of a step, and the boxes in which it is taken."""

    step: Step
    grids: Mapping[Input, Grid]
    expression: Expression
    boxes: np.ndarray

    @property
    def distribution(self) -> Distribution | None:
        return distribution_of(self.expression)

    def values(self, expressions: Sequence[Expression], places: Sequence[float]) -> list[np.ndarray]:
        """Each is (points, boxes), for a lattice of these `places` in the cells of the numbers."""
        numbers = numeric_inputs(self.expression)
        points = np.array(list(product(places, repeat=len(numbers))))
        given = {}
        for axis, each in enumerate(self.step.inputs, 1):
            place = points[:, numbers.index(each)] if each in numbers else np.array([0.5])
            others = [other for other in range(1, len(self.step.inputs) + 1) if other != axis]
            given[each] = np.expand_dims(self.grids[each].points(place), others)
        shape = [len(points), *shape_of(self.step, self.grids)]
        found = (np.broadcast_to(evaluate(e, given), shape).reshape(len(points), -1) for e in expressions)
        return [each if each.shape[1] == len(self.boxes) else each.take(self.boxes, axis=1) for each in found]

    def arguments(self, places: Sequence[float]) -> list[np.ndarray]:
        assert isinstance(self.expression, Call)
        return self.values(self.expression.arguments, places)

    def knots(self, expression: Expression, places: Sequence[float] = ENDS) -> np.ndarray:
        """(4, boxes): its values at the corners, rising. If it is linear, its density is their trapezoid."""
        corners = self._corners(expression, places)
        knots = np.repeat(corners.clip(-LARGEST, LARGEST), 4 // len(corners), axis=0)
        for low, high in ((0, 1), (2, 3), (0, 2), (1, 3), (1, 2)):  # several times as fast as NumPy's sort
            knots[low], knots[high] = np.minimum(knots[low], knots[high]), np.maximum(knots[low], knots[high])
        return knots

    def _corners(self, expression: Expression, places: Sequence[float]) -> np.ndarray:
        (corners,) = self.values([expression], places)
        if not (isinstance(expression, Call) and expression.operation in STEPPED):
            return corners
        (inner,) = self.values(expression.arguments[:1], places)
        if expression.operation == "floor":  # a whole number's cell reaches half a unit to each side
            return np.where(np.ptp(inner, axis=0) > 0, inner - 0.5, corners)
        divisor = cast(float, expression.arguments[1])
        last = divisor - np.sign(divisor) * self.step.whole
        return np.where(
            np.ptp(inner // divisor, axis=0) > 0, np.sort(np.resize([0, last], len(inner)))[:, None], corners
        )

    def simpson_weights(self) -> np.ndarray:
        count = len(numeric_inputs(self.expression))
        return np.array(list(map(math.prod, product(_SIMPSON.values(), repeat=count))))[:, None]


def shape_of(step: Step, grids: Mapping[Input, Grid]) -> list[int]:
    return [len(grids[each]) for each in step.inputs]


def cases_of(step: Step, grids: Mapping[Input, Grid]) -> Iterator[Case]:
    checkpoint()
    boxes = np.arange(math.prod(shape_of(step, grids)))
    for condition, expression in step.cases:
        taken = boxes
        if condition != 1.0:
            (holds,) = Case(step, grids, condition, boxes).values([condition], [0.5])
            taken = np.flatnonzero(holds[0] == 1)
        if len(taken):
            yield Case(step, grids, expression, taken)


def matrix_of(step: Step | Tabled, grids: Mapping[Input, Grid]) -> tuple[Any, np.ndarray]:
    """Its (cells, boxes) table, which is sparse if it draws nothing; and the boxes in which it is undefined.

    Those go to an atom of NaN, or where there is none to the first cell.
    """
    if isinstance(step, Tabled):
        return step.table.reshape(len(step.table), -1), np.zeros(step.table[0].size, bool)
    grid = grids[step.output]
    shape = (len(grid), math.prod(shape_of(step, grids)))
    is_undefined = np.ones(shape[1], bool)
    entries = []
    blocks = []
    for case in cases_of(step, grids):
        if case.distribution is None and not _margin(case):
            is_undefined[case.boxes] = np.isnan((knots := case.knots(case.expression))[3])
            entries += _images(case, knots, grid)
        else:
            is_undefined[case.boxes] = np.isnan(block := _block(case, grid)).any(axis=0)
            blocks.append((case.boxes, np.where(is_undefined[case.boxes], 0, block)))
    lost = np.flatnonzero(is_undefined)
    entries.append(
        (np.ones(len(lost)), np.full(len(lost), (len(grid) - 1) * np.isnan(grid.atoms).any()), lost)
    )
    shares, cells, boxes = map(np.concatenate, zip(*entries, strict=True))
    matrix = sparse.coo_array((shares, (cells.astype(np.int32), boxes.astype(np.int32))), shape)
    if blocks:
        matrix = matrix.toarray()
        for boxes, block in blocks:
            matrix[: len(block), boxes] += block
    return matrix, is_undefined


def table_of(step: Step, grids: Mapping[Input, Grid]) -> tuple[np.ndarray, np.ndarray]:
    """As `matrix_of`, with an axis for the output and then for each input."""
    matrix, is_undefined = matrix_of(step, grids)
    table = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return table.reshape(len(table), *shape_of(step, grids)), is_undefined


def box_means(step: Step, grids: Mapping[Input, Grid]) -> np.ndarray:
    """Of its number, in each box; 0 where it is undefined. Only what jumps is rounded to its grid."""
    grid = grids[step.output]
    means = np.zeros(math.prod(shape_of(step, grids)))
    is_stepped = bool(operands(step.expression, "floor"))
    if is_random(step.expression) or is_stepped:
        means = np.nan_to_num(grid.middles) @ matrix_of(step, grids)[0]
    for case in cases_of(step, grids):
        if case.distribution is None and not is_stepped:
            means[case.boxes] = case.values([case.expression], _GAUSS)[0].mean(axis=0)
    return np.nan_to_num(means).clip(-LARGEST, LARGEST)


def _margin(case: Case) -> tuple[Expression, ...]:
    """Of a comparison that no edge can follow, since it has two numbers."""
    found = operands(case.expression, ">0") or operands(case.expression, ">=0")
    return found if case.step.output.is_state and len(numeric_inputs(*found)) > 1 else ()


def _block(case: Case, grid: Grid) -> np.ndarray:
    if margin := _margin(case):
        knots = case.knots(margin[0])
        is_point = knots[0] == knots[3]
        (at_point,) = case.values([case.expression], [0.5])
        sides = _share_below(knots, 0.0), _share_below(-knots[::-1], 0.0)
        return np.where(is_point, np.vstack([1 - at_point, at_point]), sides)
    if case.distribution is SOFTMAX:
        probabilities = np.exp(SOFTMAX.log_probabilities(*case.arguments(list(_SIMPSON))))
        return (probabilities * case.simpson_weights()).sum(axis=1)
    return _drawn(case, grid)


def _images(case: Case, knots: np.ndarray, grid: Grid) -> list[tuple[np.ndarray, ...]]:
    """Where an expression without a draw takes the boxes: some shares, their cells and their boxes."""
    boxes = case.boxes
    is_defined = ~np.isnan(knots[3])
    atoms = np.searchsorted(grid.atoms, knots[0])
    is_atom = (knots[0] == knots[3]) & (np.append(grid.atoms, np.nan)[atoms] == knots[0])
    if not grid.intervals:  # a state; only a guard of an input can lie on both sides of a break
        is_atom = is_defined & (atoms < len(grid))
    found = [(np.ones(is_atom.sum()), grid.intervals + atoms[is_atom], boxes[is_atom])]
    spread = np.flatnonzero(is_defined & ~is_atom)
    first, last = np.searchsorted(grid.inner, knots[::3].take(spread, axis=1))
    crossed = last - first  # edges
    starts = crossed.cumsum() - crossed
    rows = np.repeat(spread, crossed)
    cells = np.arange(len(rows)) + np.repeat(first - starts, crossed)
    below = _extreme_below(case, rows, grid.inner[cells])
    if below is None:
        below = _share_below(knots.take(rows, axis=1), grid.inner[cells])
    shares = np.diff(below, prepend=0)
    firsts = starts[crossed > 0]
    shares[firsts] = below[firsts]
    rests = np.ones(len(spread))
    rests[crossed > 0] -= below[firsts + crossed[crossed > 0] - 1]
    return [*found, (shares.clip(0), cells, boxes[rows]), (rests.clip(0), last, boxes[spread])]


def _extreme_below(case: Case, rows: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Of the least or the greatest of two numbers, which is far from linear where their cells differ."""
    least = operands(case.expression, "min")
    pair = least or operands(case.expression, "max")
    if not (len(pair) == len(numeric_inputs(*pair)) == 2):
        return None
    knots = (case.knots(each).take(rows, axis=1) for each in pair)
    one, other = (np.where(own[3] <= values, 1, np.nan_to_num(_share_below(own, values))) for own in knots)
    return one + other * (1 - one) if least else one * other


def _share_below(knots: np.ndarray, value: float | np.ndarray) -> np.ndarray:
    """Under the trapezoid that rises from the first knot to the second, and falls from the third."""
    a, b, c, d = knots
    rising = np.clip(value, a, b) - a
    falling = np.clip(value, c, d) - c
    area = rising * (rising / (b - a + 1e-300)) + 2 * (np.clip(value, b, c) - b)
    area += falling * (2 - falling / (d - c + 1e-300))
    return area / ((d - a) + (c - b))


def _drawn(case: Case, grid: Grid) -> np.ndarray:
    distribution = case.distribution
    assert distribution is not None
    arguments = [each[:, None, :] for each in case.arguments(_GAUSS)]
    edges = grid.inner[:, None]
    below = distribution.below(edges, *arguments)
    above = 1 - below
    if (is_far := above < 1e-4).any():
        above[is_far] = distribution.above(
            *(np.broadcast_to(a, is_far.shape)[is_far] for a in (edges, *arguments))
        )
    below, above = _averaged(below, above)
    ones = np.ones((1, len(case.boxes)))
    below = np.vstack([0 * ones, below, ones])
    above = np.vstack([ones, above, 0 * ones])
    block = np.maximum(masses_between(below, above), 0)
    return block / block.sum(axis=0)


def _averaged(below: np.ndarray, above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over each box, from the Gauss points on axis 0.

    Where the distribution is narrow beside the box, the points would make lumps. There its normal score is
    taken to be linear, which is exact for a normal distribution whose mean moves.
    """
    means = below.mean(axis=0), above.mean(axis=0)
    smaller = np.minimum(below, above)
    is_steep = (smaller.max(axis=0) > 2 * smaller.min(axis=0)) | (np.ptp(below, axis=0) > 0.2)
    is_steep &= (smaller > 0).all(axis=0)
    if is_steep.any():
        scores = ndtri(smaller[:, is_steep]) * np.sign(above[:, is_steep] - below[:, is_steep])
        centre = scores.mean(axis=0)
        reach = np.maximum(math.sqrt(3) * scores.std(axis=0), 1e-3)
        tail = (_integral(reach - abs(centre)) - _integral(-reach - abs(centre))) / (2 * reach)
        means[0][is_steep] = np.where(centre < 0, tail, 1 - tail)
        means[1][is_steep] = np.where(centre < 0, 1 - tail, tail)
    return means


def _integral(score: np.ndarray) -> np.ndarray:
    """Of the standard normal distribution function."""
    return score * ndtr(score) + np.exp(-0.5 * score**2) / math.sqrt(2 * math.pi)


def log_likelihood(step: Step, grids: Mapping[Input, Grid], *, as_density: bool = False) -> np.ndarray:
    """Of an observed step, in each box; NaN where it is undefined.

    A value that has a probability somewhere outweighs every density, unless `as_density`.
    """
    shape = shape_of(step, grids)
    points, densities = np.full((2, math.prod(shape)), np.nan)
    for case in cases_of(step, grids):
        points[case.boxes], densities[case.boxes] = _observed(case)
    has_point = (points > -np.inf).any() and not as_density
    return (points if has_point or step.whole else densities).reshape(shape)


def _observed(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of its probability and of its density."""
    value = case.step.observed
    assert value is not None
    if distribution := case.distribution:
        logs = _log_density(case, distribution, value)
        never = np.where(np.isnan(logs), np.nan, -np.inf)
        return (logs, never) if distribution.whole else (never, logs)
    a, b, c, d = knots = case.knots(case.expression, (0.0, 1.0))
    points = np.where(np.isnan(d), np.nan, (a == d) & np.isclose(a, value, 1e-12, 0))
    if case.step.whole and value.is_integer():
        points = np.where(a < d, _share_below(knots, value + 0.5) - _share_below(knots, value - 0.5), points)
    is_inside = (a <= value) & (value < d)  # so that an edge belongs to one box
    if not is_inside.any():  # it may lie on a break, or at the very end
        is_inside = np.abs(value - (a + d) / 2) <= (d - a) * (0.5 + 1e-6)
    rising = np.where(a < b, (value - a) / (b - a), 1)
    height = np.minimum(rising, np.where(c < d, (d - value) / (d - c), 1)).clip(0, 1) * is_inside
    return np.log(points), np.log(np.where(a == d, 0, 2 * height / ((d - a) + (c - b))))


def _log_density(case: Case, distribution: Distribution, value: float) -> np.ndarray:
    """By Simpson's rule, whose points on the edges see a peak that spills over from the next box."""
    arguments = case.arguments(list(_SIMPSON))
    logs = distribution.log_density(value, *arguments)
    is_undefined = np.isnan(logs).all(axis=0)
    logs = logsumexp(
        np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf) + np.log(case.simpson_weights()), axis=0
    )
    if len(arguments[0]) > 1:
        passed = np.ptp(distribution.below(value, *arguments), axis=0)
        if (has_peak := passed > 0.9).any():  # the points may have missed it, or have hit its very top
            moved = np.ptp(distribution.quantile(0.0, *(each[:, has_peak] for each in arguments)), axis=0)
            logs[has_peak] = np.where(moved > 0, np.log(passed[has_peak] / moved), logs[has_peak])
    return np.where(is_undefined, np.nan, logs)
