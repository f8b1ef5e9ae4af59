"""What a picture shows of one number: its bars, its mean and its middle 90%."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.inference.figures import Figure
from diffbayes.inference.numeric.answer import Estimate, Marginal, replicated
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.inference.numeric.shapes import Histogram, Shape
from diffbayes.inference.results import Posterior
from diffbayes.network import Intervals, Label
from diffbayes.network.numeric.spread import Spread

_FIGURES = (Figure("mean"), Figure("quantile", 0.05), Figure("quantile", 0.5), Figure("quantile", 0.95))
_WITHIN = (np.arange(2048) + 0.5) / 2048  # the levels of the values that stand for an interval
# The least probability of a value that is shown by itself. Learned values tie merely by being rounded.
_POINT = 0.01
_LEARNED_POINT = 0.2


class Bars(NamedTuple):
    """All values are on the scale of the cuts. `masses`, `points`, `below` and `above` add up to 1."""

    edges: np.ndarray
    """Finite and rising, perhaps unevenly: a bar's height is its mass over its width. Empty without bars."""
    masses: np.ndarray
    points: dict[float, float]
    """The values that have much probability of their own, such as no loss at all."""
    below: float
    above: float
    """The probability beyond the bars, in a long tail or in an interval without an end."""
    mean: Estimate
    low: Estimate
    median: Estimate
    high: Estimate
    """`low` and `high` bound the middle 90%. A figure that is not known, or may not exist, is NaN."""
    settled: bool


def histogram(posterior: Posterior, variable: Label, most: int = 30) -> Bars:
    """Of a variable in `net.intervals`, in up to `most` even bars, or in its own bare intervals."""
    intervals = posterior.net.intervals[variable]
    outside = np.zeros(2)
    is_formula = variable in posterior.net._numeric
    marginal: Marginal | None
    if variable in posterior._numbers:
        marginal = Marginal.known(posterior._numbers[variable])
        figures = [Estimate(posterior._numbers[variable], 0.0)] * len(_FIGURES)
    elif isinstance(posterior, NumericPosterior) and is_formula:
        marginal = posterior._marginal(variable)
        figures = [marginal.quantile(each.at) if each.at else marginal.mean for each in _FIGURES]
    else:
        marginal, outside = _of_intervals(posterior, variable)
        figures = [_if_known(posterior, variable, figure) for figure in _FIGURES]
    mean, low, median, high = (Estimate(float(x) if e < math.inf else math.nan, float(e)) for x, e in figures)
    edges = np.empty(0)
    masses = np.zeros(2)
    points: dict[float, float] = {}
    if marginal is not None:
        edges, masses, points = _binned(marginal, intervals, most, is_formula)
    share = 1 - float(outside.sum())
    below, above = (outside + share * masses[[0, -1]]).tolist()
    points = {value: share * mass for value, mass in points.items()}
    settled = posterior.reliable and (marginal is None or marginal.miss() <= 1)
    return Bars(edges, share * masses[1:-1], points, below, above, mean, low, median, high, settled)


def _binned(
    marginal: Marginal, intervals: Intervals, most: int, is_formula: bool
) -> tuple[np.ndarray, np.ndarray, dict[float, float]]:
    """Edges; the masses before, between and after them; and the points, which those leave out."""
    shape = marginal.versions[0 if marginal.rule is replicated else -1]
    atoms = np.unique(shape.atoms())
    before, own = _at_points(shape, atoms)
    is_shown = own >= (_POINT if is_formula else _LEARNED_POINT)
    for version in marginal.versions:  # one heavy draw of a sample is no such value
        is_shown[is_shown] = _at_points(version, atoms[is_shown])[1] > 0
    atoms = atoms[is_shown]
    before = before[is_shown]
    own = own[is_shown]
    if own.sum() > 1 - 1e-12:
        edges = np.empty(0)
    elif is_formula or intervals.quantiles is not None:
        unit = shape.whole if is_formula else intervals._unit
        edges = _even_edges(*_window(shape, before, own), most, unit)
    else:
        edges = _bounded_edges(intervals)

    def parts(version: Shape) -> np.ndarray:
        points = _at_points(version, atoms)[1]
        between = np.diff(version.sides(np.array([-np.inf, *edges, np.inf]))[0])
        return np.append(points, between - np.bincount(np.searchsorted(edges, atoms), points, len(between)))

    masses = marginal._of(parts).value
    masses = np.where(masses > 1e-15, masses, 0)
    points, between = np.split(masses / masses.sum(), [len(atoms)])
    return edges, between, dict(zip(atoms.tolist(), points.tolist(), strict=True))


def _at_points(shape: Shape, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability below each value, and its own."""
    before = shape.sides(values, is_strict=True)[0]
    return before, shape.sides(values)[0] - before


def _if_known(posterior: Posterior, variable: Label, figure: Figure) -> Estimate:
    try:
        return Estimate(*posterior._estimate(variable, figure, is_quiet=True))
    except ValueError:  # it lies in an interval without an end
        return Estimate(math.nan, math.inf)


def _of_intervals(posterior: Posterior, variable: Label) -> tuple[Marginal | None, np.ndarray]:
    """The values in the intervals that have two ends, and the probabilities of the outer ones that do not."""
    intervals = posterior.net.intervals[variable]
    masses = posterior.array(variable).copy()
    outside = np.zeros(2)
    for end in (0, -1):
        if intervals.quantiles is None and math.isinf(intervals.edges[end]):
            outside[end] = masses[end]
            masses[end] = 0
    if not len(used := np.flatnonzero(masses)):
        return None, outside
    values = Spread(intervals, (posterior._ranges or {}).get(variable)).value(used[:, None], _WITHIN)
    shape = Histogram.of_values(values.ravel(), masses[used].repeat(len(_WITHIN)), intervals.whole)
    return Marginal([shape]), outside


def _bounded_edges(intervals: Intervals) -> np.ndarray:
    edges = intervals.edges[np.isfinite(intervals.edges)]
    if intervals.whole:
        is_above = np.full(len(edges), intervals.right_closed)  # the edge of a bar, of a number on it
        is_above[edges == intervals.low] = False
        is_above[-1] |= edges[-1] == intervals.high and intervals.high not in intervals.cuts
        edges = np.where(is_above, np.floor(edges) + 0.5, np.ceil(edges) - 0.5)
    return np.unique(edges)


def _window(shape: Shape, before: np.ndarray, own: np.ndarray) -> tuple[float, float]:
    """Nearly all of what the points leave, but not so much of a long tail that the rest gets no room."""
    levels = np.array([0.001, 0.05, 0.95, 0.999]) * (1 - own.sum())
    for start, mass in zip(before, own, strict=True):
        levels[levels > start] += mass
    least, low, high, most = (float(shape.quantile(level)) for level in levels)
    reach = 0.75 * (high - low) if high - low > shape.whole else math.inf
    return max(least, low - reach), min(most, high + reach)


def _even_edges(low: float, high: float, most: int, unit: float) -> np.ndarray:
    """Each bar of a number that comes in units holds equally many of them."""
    if not unit:
        margin = max(1e-9 * (high - low), most * math.ulp(max(abs(low), abs(high), 1e-290)))
        return np.linspace(low - margin, high + margin, most + 1)
    first = round(low / unit)
    last = round(high / unit)
    step = math.ceil((last - first + 1) / most)
    return (first - 0.5 + step * np.arange((last - first) // step + 2.0)) * unit
