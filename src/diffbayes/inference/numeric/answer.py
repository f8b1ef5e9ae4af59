"""What a method of inference finds, with its errors, and whether those are small enough."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from diffbayes.formulas.distributions import masses_between
from diffbayes.inference.numeric.lattices import Gaps
from diffbayes.inference.numeric.shapes import FarTails, Shape, Smears, point
from diffbayes.labels import Label
from diffbayes.network.numeric.grid import NARROWEST

MEAN_TOLERANCE = 0.005  # in standard deviations
SPREAD_TOLERANCE = 0.01  # of a standard deviation, or of a quantile's distance from the median
PROBABILITY_TOLERANCE = 0.02  # of a probability or its complement
LEAST_PROBABILITY = 1e-10  # a smaller one is held to the error of this
# Mean distances from the median. A rare loss has a standard deviation that would excuse any mean.
_DISTANCES = 4
_JUDGED_LEVELS = np.array([0.05, 0.5, 0.95])
_LEVEL_TOLERANCE = 0.001
_HEAVY = 0.002  # the share of a moment in the farthest tails, above which it may not exist


class Estimate(NamedTuple):
    value: Any
    error: Any


Rule = Callable[[np.ndarray], Estimate]
"""From what each version of an answer gives for one figure, on axis 0."""


def exact(versions: np.ndarray) -> Estimate:
    return Estimate(versions[0], np.zeros_like(versions[0]))


def extrapolated(versions: np.ndarray) -> Estimate:
    """From three grids, each with the cells of the last halved (Richardson).

    Their errors go with the square of the cells' width, which two grids can cancel. The error that is stated
    would still hold if they went with the width itself. If both halvings change it alike, as at a pole of a
    density, many more would.
    """
    coarse, middle, fine = versions
    before = middle + (middle - coarse) / 3
    value = fine + (fine - middle) / 3
    is_creeping = abs(fine - 2 * middle + coarse) < 0.15 * abs(fine - middle)
    rest = np.where(is_creeping, 30, 0.15) * abs(fine - middle)
    return Estimate(value, abs(value - before) + rest + 1e-13 * abs(value))


def replicated(versions: np.ndarray) -> Estimate:
    """From a whole sample, and then its independent parts: three and a half standard errors."""
    return Estimate(versions[0], 3.5 * versions[1:].std(axis=0, ddof=1) / math.sqrt(len(versions) - 1))


def averaged(parts: np.ndarray) -> Estimate:
    """As `replicated`, of a figure that is the mean of the parts' figures."""
    return replicated(np.concatenate([parts.mean(axis=0)[None], parts]))


def unknown(versions: np.ndarray) -> Estimate:
    return Estimate(versions[0], np.full_like(versions[0], np.inf))


def probabilities(found: Estimate, floor: float, doubt: float = 0.0) -> Estimate:
    """Made a distribution again, after an extrapolation."""
    value = found.value.clip(0)
    return Estimate(value / value.sum(), np.minimum(found.error + floor + doubt * value * abs(1 - value), 1))


def miss_of_probabilities(found: Estimate) -> float:
    """The largest error, in units of what is tolerated."""
    sizes = np.maximum(np.minimum(found.value, 1 - found.value), LEAST_PROBABILITY)
    is_small = found.value <= 0.5  # the others' errors are the sum of theirs
    return float((found.error / sizes)[is_small].max(initial=0)) / PROBABILITY_TOLERANCE


@dataclass(frozen=True)
class Marginal:
    """One number's posterior, in several versions from which the `rule` gets each figure and its error."""

    versions: Sequence[Shape]
    rule: Rule = exact
    floor: float = 0.0
    """Of the error of any probability."""
    doubt: float = 0.0
    """An error of every figure, in proportion to its spread or to a probability."""
    resolution: float = 0.0
    """An error in its value that no grid can remove."""
    is_rough: bool = False
    """Of a learned network, whose rows leave more doubt than its errors do, so that those are tolerated."""
    gaps: Gaps | None = None
    smears: Smears | None = None
    source: "Marginal | None" = None
    """Of a number that is a line of another with noise: that other, with which it settles."""

    @classmethod
    def known(cls, value: float) -> "Marginal":
        return cls([point(value)])

    def _of(self, figure: Callable[[Shape], Any]) -> Estimate:
        return self.rule(np.array([figure(shape) for shape in self.versions]))

    def _quantile(self, level: Any) -> Estimate:
        value, error = self._of(lambda shape: shape.quantile(level))
        if self.doubt:
            finest = self.versions[-1]
            margin = PROBABILITY_TOLERANCE * np.minimum(level, 1 - level)
            is_in_atom = (margin > 0) & (finest.quantile(level - margin) == finest.quantile(level + margin))
            error = error + np.where(is_in_atom, 0, self.resolution + self.doubt * self._usual[1])
        if self.gaps:
            error = error + self.gaps.values(self.versions[-1].quantile(level))
        return Estimate(value, np.where(self._is_beyond_reach(level), np.inf, error)[()])

    @cached_property
    def _far(self) -> FarTails:
        if self.rule is replicated and not (self.is_rough or self.versions[0].std()):
            return FarTails(0.0, 1.0, 1.0)  # a sample of one value may have missed a rare loss of any size
        return self.versions[-1].far_tails()

    @cached_property
    def mean(self) -> Estimate:
        value, error = self._of(lambda shape: shape.mean())
        distance, share, _ = self._far
        if self.doubt:
            error += self.resolution + self.doubt * min(self._usual[1], _DISTANCES * distance)
        if self.gaps:
            error += self.gaps.of_mean()
        return Estimate(value, math.inf if share > _HEAVY else error + (share and share * distance))

    @cached_property
    def std(self) -> Estimate:
        value, error = self._of(lambda shape: shape.std())
        if self.doubt:
            error += self.resolution + self.doubt * self._usual[1]
        far = self._far.share_of_variance
        return Estimate(max(value, 0.0), math.inf if far > 10 * _HEAVY else error + far / 4 * abs(value))

    def quantile(self, level: float) -> Estimate:
        value, error = self._quantile(level)
        if not self.versions[0].whole:
            return Estimate(value, error)
        low, value, high = np.ceil(np.array([value - error, value, value + error]) - 0.5 - 1e-9)
        return Estimate(value + 0.0, max(high - value, value - low))

    def sides(self, points: np.ndarray) -> Estimate:
        """As `Histogram.sides`."""
        points = self._beside(points, 1)
        value, error = self._of(lambda shape: shape.sides(points))
        is_lower = value[0] < value[1]  # the smaller side has more digits
        error = np.where(is_lower, *error) + self.floor + self.doubt * abs(value.prod(axis=0))
        return Estimate(value.clip(0, 1), np.minimum(error + self._unplaced(points), 1))

    def _beside(self, points: np.ndarray, side: int) -> np.ndarray:
        """Clear of the narrowest cells around a single value that is right on a point."""
        return points * (1 + side * 8 * NARROWEST * np.sign(points)) if self.smears else points

    def _unplaced(self, points: np.ndarray) -> np.ndarray:
        """The probability of single values near each point, whose side of it the cells cannot tell."""
        return sum(
            (own.probabilities(points) for own in (self.gaps, self.smears) if own), np.zeros(np.shape(points))
        )

    def binned(self, cuts: np.ndarray, right_closed: bool) -> Estimate:
        cuts = self._beside(cuts, 1 if right_closed else -1)

        def masses(shape: Shape) -> np.ndarray:
            below, above = shape.sides(np.array([-np.inf, *cuts, np.inf]), not right_closed)
            return masses_between(below, above)

        value, error = self._of(masses)
        moved = np.pad(self._unplaced(cuts), 1)
        return probabilities(Estimate(value, error + moved[:-1] + moved[1:]), self.floor, self.doubt)

    # Each miss is an error in units of what is tolerated.

    def miss_of_mean(self) -> float:
        spread = self.std.value if self.std.error < math.inf else self._usual[1]
        return self._miss(self.mean.error, MEAN_TOLERANCE * min(spread, _DISTANCES * self._far.distance))

    def miss_of_std(self) -> float:
        return self._miss(self.std.error, SPREAD_TOLERANCE * self.std.value)

    def miss_of_quantile(self, level: Any) -> Any:
        value, error = self._quantile(level)
        return self._miss(error, SPREAD_TOLERANCE * np.maximum(abs(value - self._usual[0]), self._usual[1]))

    def miss_of_levels(self) -> np.ndarray:
        """Of the probabilities below its usual quantiles."""
        return self.sides(self.versions[-1].quantile(_JUDGED_LEVELS)).error / _LEVEL_TOLERANCE  # type: ignore[arg-type]

    def miss(self) -> float:
        """Of its usual figures, but for moments that may not exist."""
        if self.rule is exact or self.is_rough:
            return 0.0
        return (self.source or self)._own_miss

    @cached_property
    def _own_miss(self) -> float:
        moments = (each for each in (self.miss_of_mean(), self.miss_of_std()) if each < math.inf)
        misses = self.miss_of_quantile(_JUDGED_LEVELS)
        if misses.max() > 0.1:  # a quantile between two modes is vague, however well the rest is known
            misses = np.minimum(misses, self.miss_of_levels())
        return float(max([*misses, *moments]))

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """The median; and the standard deviation or, with a heavy tail, the range of the middle 98%."""
        shape = self.versions[-1]
        low, median, high = (float(shape.quantile(level)) for level in (0.01, 0.5, 0.99))
        return median, min(shape.std(), high - low) or shape.std()

    def _is_beyond_reach(self, level: Any) -> Any:
        tail = np.minimum(level, 1 - level)
        return (tail > 0) & (tail < self.floor)

    def _miss(self, error: Any, tolerated: Any) -> Any:
        return np.where(error <= 4 * self.resolution, 0, error) / np.maximum(tolerated, 1e-150)


class Answer(NamedTuple):
    log_evidence: Estimate
    states: Mapping[Label, Estimate]
    numbers: Mapping[Label, Marginal]
    is_exact: bool = False
    is_reliable: bool = True
    is_rough: bool = False
    """As `Marginal.is_rough`."""

    def misses(self) -> dict[Label, float]:
        if self.is_rough:
            return {}
        misses = {v: miss_of_probabilities(found) for v, found in self.states.items()}
        return misses | {v: max(marginal.miss(), misses.get(v, 0)) for v, marginal in self.numbers.items()}
