"""The distribution of one number, as each method of inference leaves it."""

import math
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from diffbayes.network.numeric.grid import Grid

_PIECES = 8  # of an interval, for the curve within it
_BISECTIONS = 200
_FAR = 1e-11  # a moment that depends on tails of this probability may well be infinite


class FarTails(NamedTuple):
    """The mean distance from the median, and what the farthest tails give of that and of the variance."""

    distance: float = math.inf
    share_of_distance: float = 0.0
    share_of_variance: float = 0.0


class Smears(NamedTuple):
    """Cells that keep their mass when they are divided, so that it may all be at one value in them."""

    lows: np.ndarray
    highs: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, coarse: Grid, coarse_masses: np.ndarray, fine: Grid, masses: np.ndarray) -> Self:
        homes = np.searchsorted(coarse.inner, fine.edges[:-1], "right")
        masses = masses[: fine.intervals]
        at = np.flatnonzero(masses > 0.75 * coarse_masses[homes])
        return cls(fine.edges[at], fine.edges[at + 1], masses[at])

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """What may be on either side of each point."""
        points = np.asarray(points)[..., None]
        return ((self.lows <= points) & (points < self.highs)) @ self.masses


class Histogram:
    """Masses that are spread evenly over rising pieces, which do not overlap. An atom is a piece too.

    Each `whole` number is spread over a unit, so that its quantiles move smoothly.
    """

    def __init__(self, lows: np.ndarray, highs: np.ndarray, masses: np.ndarray, whole: bool = False) -> None:
        kept = masses > 0
        self._lows = lows[kept]
        self._highs = self._lows if highs is lows else highs[kept]
        self._masses = masses[kept] / masses.sum()
        self.whole = whole

    @classmethod
    def of_values(cls, values: np.ndarray, weights: np.ndarray, whole: bool) -> Self:
        atoms, places = np.unique(values, return_inverse=True)
        lows, highs = (atoms - 0.5, atoms + 0.5) if whole else (atoms, atoms)
        return cls(lows, highs, np.bincount(places, weights), whole)

    @classmethod
    def of_grid(cls, grid: Grid, masses: np.ndarray) -> Self:
        """With the slope that its neighbours suggest in each interval."""
        inner = masses[1 : grid.intervals - 1].copy()
        np.add.at(inner, [0, -1], masses[[0, grid.intervals - 1]])
        edges, spread = _curved(grid, inner)
        is_known = ~np.isnan(grid.atoms)
        atoms = grid.atoms[is_known]
        points = masses[grid.intervals :][is_known]
        if not len(atoms):
            return cls(edges[:-1], edges[1:], spread, grid.whole)
        finer = np.union1d(edges, np.append(atoms - grid.whole / 2, atoms + grid.whole / 2))
        densities = np.concatenate([[0], spread / np.diff(edges), [0]])
        spread = densities[np.searchsorted(edges, finer[:-1], "right")] * np.diff(finer)
        if grid.whole:
            spread[np.searchsorted(finer, atoms - 0.5).clip(max=len(spread) - 1)] += points
            return cls(finer[:-1], finer[1:], spread, True)
        places = np.searchsorted(finer, atoms)
        parts = ((finer[:-1], atoms), (finer[1:], atoms), (spread, points))
        lows, highs, masses = (np.insert(pieces, places, own) for pieces, own in parts)
        return cls(lows, highs, masses)

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the pieces before each, and of it and those after."""
        return np.append(0, self._masses.cumsum()), np.append(self._masses[::-1].cumsum()[::-1], 0)

    def mean(self) -> float:
        return float(self._masses @ (self._lows + self._highs)) / 2

    def std(self) -> float:
        return math.sqrt(max(self._squares.sum(), 0))

    @property
    def _squares(self) -> np.ndarray:
        offsets = (self._lows + self._highs) / 2 - self.mean()
        return self._masses * (offsets**2 + ((self._highs - self._lows) ** 2 - self.whole) / 12)

    def atoms(self) -> np.ndarray:
        """The values that have a probability of their own, unless it is `whole`."""
        return self._lows[self._lows == self._highs]

    def far_tails(self) -> FarTails:
        before, after = self._sums
        is_far = np.minimum(before[1:], after[:-1]) < _FAR
        distances = self._masses * np.abs((self._lows + self._highs) / 2 - self.quantile(0.5))
        first, second = (each[is_far].sum() / (each.sum() or 1) for each in (distances, self._squares))
        return FarTails(distances.sum(), first, second)

    def grouped(self, width: float) -> "Mixture":
        """The pieces in each stretch of this width, as one normal distribution with their moments."""
        middles = (self._lows + self._highs) / 2
        _, groups = np.unique(middles // width, return_inverse=True)
        weights = np.bincount(groups, self._masses)
        shares = self._masses / weights[groups]
        means = np.bincount(groups, shares * middles)
        squares = (middles - means[groups]) ** 2 + (self._highs - self._lows) ** 2 / 12
        return Mixture(weights, means, np.sqrt(np.bincount(groups, shares * squares)))

    def quantile(self, level: Any) -> Any:
        """Each tail is summed from its own end."""
        before, after = self._sums
        from_below = np.searchsorted(before[1:-1], level * (1 - 1e-12))
        at = np.where(level <= 0.5, from_below, np.searchsorted(-after[1:-1], (level - 1) * (1 + 1e-12)))
        share = np.where(level <= 0.5, level - before[at], after[at] - (1 - level)) / self._masses[at]
        return self._lows[at] + (self._highs[at] - self._lows[at]) * share.clip(0, 1)

    def sides(self, points: np.ndarray, is_strict: bool = False) -> np.ndarray:
        """The probability up to each point, and that of the rest. If `is_strict` the point is of the rest."""
        if self.whole:
            points = np.ceil(points) - 0.5 if is_strict else np.floor(points) + 0.5
        before, after = self._sums
        at = np.searchsorted(self._highs, points, "left" if is_strict else "right")
        at_most = at.clip(max=len(self._masses) - 1)
        widths = self._highs[at_most] - self._lows[at_most]
        is_inside = (at == at_most) & (points > self._lows[at_most])
        part = np.where(is_inside, points - self._lows[at_most], 0) / np.where(widths > 0, widths, 1)
        part *= self._masses[at_most]
        return np.array([before[at] + part, after[at] - part]).clip(0, 1)


def _curved(grid: Grid, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finer edges and their masses, by a monotone cubic through the distribution function.

    It is SciPy's PCHIP, but on masses, whose sums would lose a far tail, and it may bend at the breaks.
    """
    widths = np.diff(grid.inner)
    densities = masses / widths
    left = 2 * widths[1:] + widths[:-1]
    right = widths[1:] + 2 * widths[:-1]
    with np.errstate(all="ignore"):
        joins = (left + right) / (left / densities[:-1] + right / densities[1:])
        joins[np.isin(grid.inner[1:-1], grid.breaks) | ~(joins > 0)] = np.nan
        slopes = np.array([np.append(np.nan, joins), np.append(joins, np.nan)]) / densities
    first, last = np.nan_to_num(np.where(np.isnan(slopes), 2 - slopes[::-1], slopes), nan=1).clip(0, 3)
    edges = grid.divided(_PIECES).inner
    cells = np.searchsorted(grid.inner, edges[:-1], "right") - 1

    def share(points: np.ndarray) -> np.ndarray:
        t = (points - grid.inner[cells]) / widths[cells]
        return t * t * (3 - 2 * t) + t * (1 - t) * (first[cells] * (1 - t) - last[cells] * t)

    return edges, masses[cells] * np.maximum(share(edges[1:]) - share(edges[:-1]), 0)


class Mixture:
    """Of normal distributions, some of which may be single points."""

    whole = False

    def __init__(self, weights: np.ndarray, means: np.ndarray, stds: np.ndarray) -> None:
        self._weights = weights
        self._means = means
        self._stds = stds

    def mean(self) -> float:
        return float(self._weights @ self._means)

    def std(self) -> float:
        return math.sqrt(self._weights @ (self._stds**2 + (self._means - self.mean()) ** 2))

    def atoms(self) -> np.ndarray:
        return self._means[self._stds == 0]

    def far_tails(self) -> FarTails:
        return FarTails()

    def blurred(self, intercept: float, slope: float, std: float) -> "Mixture":
        """Of a line of this number, with normal noise."""
        return Mixture(self._weights, intercept + slope * self._means, np.hypot(slope * self._stds, std))

    def quantile(self, level: float) -> float:
        with np.errstate(invalid="ignore"):
            own = self._means + np.where(self._stds > 0, self._stds * ndtri(level), 0)
        low = float(own.min())
        high = float(own.max())
        if level in (0, 1) or self._is_reached(low, level):
            return high if level == 1 else low
        for _ in range(_BISECTIONS):
            if not low < (middle := (low + high) / 2) < high:
                break
            low, high = (low, middle) if self._is_reached(middle, level) else (middle, high)
        return high

    def _is_reached(self, point: float, level: float) -> bool:
        below, above = self.sides(np.array(point))
        return below >= level * (1 - 1e-14) if level <= 0.5 else above <= (1 - level) * (1 + 1e-14)

    def sides(self, points: np.ndarray, is_strict: bool = False) -> np.ndarray:
        """As `Histogram.sides`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = (points[..., None] - self._means) / self._stds
        scores[np.isnan(scores)] = -np.inf if is_strict else np.inf
        return np.array([ndtr(scores) @ self._weights, ndtr(-scores) @ self._weights])


Shape = Histogram | Mixture


def point(value: float) -> Mixture:
    return Mixture(np.ones(1), np.array([value]), np.zeros(1))
