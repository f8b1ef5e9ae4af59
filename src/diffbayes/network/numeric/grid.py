"""The cells into which a number is cut, and how they are cut anew."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

# How the cells are shared out.
_TEMPERED_SHARE = 0.55  # by mass^(1/3) width^(2/3), which minimises a histogram's squared error
_MASS_SHARE = 0.2  # so that a narrow mode far from the middle gets some
_WIDTH_SHARE = 0.25  # since a wide cell in a tail would smear its mass outwards
_STEEPNESS = 0.3  # the width that an interval counts for when a density changes e-fold across it
_NEGLIGIBLE = 1e-17
_MARGIN = 0.5  # in stretched width, around all that is not negligible
_SLACK = 2.5  # a grid is kept while no cell needs more than this many even shares
NARROWEST = 1e-11
"""A cell's width over its distance from zero. In a narrower one, rounding would show."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Intervals between `edges`, and then `atoms`: single values. States are atoms alone.

    The first and the last interval are guards. They take all that falls outside, to show that the grid is
    too short. The edges of `whole` numbers lie halfway between two.
    """

    edges: np.ndarray = field(default_factory=lambda: np.empty(0))
    atoms: np.ndarray = field(default_factory=lambda: np.empty(0))
    whole: bool = False
    breaks: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The edges that stay, since something jumps or bends there."""
    centre: float = 0.0
    scale: float = 1.0
    """Widths are measured in asinh((x - centre) / scale), so that a heavy tail gets geometric cells."""

    @property
    def intervals(self) -> int:
        return max(len(self.edges) - 1, 0)

    def __len__(self) -> int:
        return self.intervals + len(self.atoms)

    @cached_property
    def lows(self) -> np.ndarray:
        return np.concatenate([self.edges[:-1] + self.whole / 2, self.atoms])

    @cached_property
    def widths(self) -> np.ndarray:
        return np.concatenate([np.diff(self.edges) - self.whole, np.zeros(len(self.atoms))])

    @property
    def middles(self) -> np.ndarray:
        return self.lows + self.widths / 2

    def points(self, places: np.ndarray) -> np.ndarray:
        """(places, cells). At 0 and 1, neighbours get the very same number, unless a break parts them."""
        points = self.lows + self.widths * places[:, None]
        if self.intervals and not self.whole:
            apart = 2 * np.spacing(np.abs(self.edges))  # or rounding would put a point on an edge
            inner = points[:, : self.intervals]
            if places[0] == 0:
                apart *= np.isin(self.edges, self.breaks)
                inner[places == 1] = self.edges[1:]
            inner.clip((self.edges + apart)[:-1], (self.edges - apart)[1:], out=inner)
        return points

    def within(self, cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The value at each share, from 0 to below 1, of each cell."""
        steps = shares * (self.widths[cells] + self.whole)
        return self.lows[cells] + (np.floor(steps) if self.whole else steps)

    @cached_property
    def inner(self) -> np.ndarray:
        """The edges without the guards."""
        return self.edges[1:-1]

    def with_inner(self, inner: np.ndarray) -> Self:
        inner = np.unique(np.floor(inner) + 0.5 if self.whole else inner)
        guards = np.maximum(1e-6 * np.diff(inner)[[0, -1]], 4 * np.spacing(np.abs(inner[[0, -1]])))
        low, high = np.maximum(guards, float(self.whole))
        return replace(self, edges=np.concatenate([[inner[0] - low], inner, [inner[-1] + high]]))

    def with_breaks(self, points: np.ndarray) -> Self:
        """A whole number at a break gets a cell of its own."""
        if not (len(points) or len(self.breaks)):
            return self
        if self.whole:
            points = np.concatenate([np.floor(points.round(6)) + 0.5, np.ceil(points.round(6)) - 0.5])
        breaks = np.union1d(self.breaks, points[np.isfinite(points)])
        inside = breaks[(breaks > self.inner[0]) & (breaks < self.inner[-1])]
        if len(breaks) == len(self.breaks) and np.isin(inside, self.edges).all():
            return self
        return replace(self, breaks=breaks).with_inner(np.concatenate([self.inner, inside]))

    def stretched(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.centre) / self.scale)

    def can_split(self) -> np.ndarray:
        """For each inner interval."""
        return np.diff(self.inner) > np.maximum(NARROWEST * np.abs(self.inner[1:]), self.whole)

    def divided(self, pieces: int | np.ndarray) -> Self:
        """With each inner interval in this many pieces."""
        if not self.intervals:
            return self
        most = np.diff(self.inner) / (NARROWEST * np.abs(self.inner[1:]) + 1e-200)
        pieces = np.where(self.can_split(), np.minimum(pieces, np.ceil(most)), 1).astype(int)
        cells = np.repeat(np.arange(len(pieces)), pieces)
        shares = (np.arange(len(cells)) - (pieces.cumsum() - pieces)[cells]) / pieces[cells]
        ends = self.stretched(self.inner)
        start = ends[cells]
        length = np.diff(ends)[cells]
        # sinh(a + t) - sinh(a), as a product, which keeps its digits in a narrow interval
        with np.errstate(invalid="ignore"):
            bent = np.cosh(start + shares * length / 2) / np.cosh(start + length / 2)
            bent *= np.sinh(shares * length / 2) / np.sinh(length / 2)
        inner = self.inner[cells] + np.diff(self.inner)[cells] * np.where(length > 0, bent, shares)
        return self.with_inner(np.append(inner, self.inner[-1]))

    def moved(self, masses: np.ndarray, other: "Grid") -> np.ndarray:
        """The masses of the inner intervals, as those of `other`. Far in a tail they keep their digits."""
        points = np.union1d(self.inner, other.inner)
        sources = np.searchsorted(self.inner, points[:-1], "right") - 1
        places = np.searchsorted(other.inner, points[:-1], "right") - 1
        is_shared = (np.minimum(sources, places) >= 0) & (sources < len(self.inner) - 1)
        is_shared &= places < len(other.inner) - 1
        sources = sources[is_shared]
        lengths = np.diff(other.stretched(points))[is_shared] + 1e-300
        shares = lengths / np.bincount(sources, lengths)[sources]
        rows = np.atleast_2d(masses)[:, sources] * shares
        moved = [np.bincount(places[is_shared], row, len(other.inner) - 1) for row in rows]
        return np.reshape(moved, (*masses.shape[:-1], -1))

    def centred(self, masses: np.ndarray) -> Self:
        """With the centre and the scale of these masses of the inner intervals."""
        if not masses.any():
            return self
        below = np.append(0, masses.cumsum())
        low, centre, high = np.interp(np.array([0.05, 0.5, 0.95]) * below[-1], below, self.inner)
        return replace(self, centre=centre, scale=max((high - low) / 2, 1e-100))


class Need(NamedTuple):
    """Where a variable needs cells: some distributions over the inner intervals of a `grid`."""

    grid: Grid
    masses: list[np.ndarray]

    def regridded(self, count: int, present: Grid | None = None) -> Grid:
        """About `count` cells of equal need; or a `present` grid within this one, if it is nearly as good."""
        grid = self.grid
        if grid.whole and grid.inner[-1] - grid.inner[0] <= 2 * count:
            inner = np.arange(grid.inner[0], grid.inner[-1] + 1)
            return present if present and np.array_equal(present.inner, inner) else grid.with_inner(inner)
        masses = [_normalised(each) for each in self.masses if each.any()]
        if not masses:
            return present or grid.with_inner(grid.inner[[0, -1]]).with_breaks(grid.breaks)
        ends = grid.stretched(grid.inner)
        lengths = np.diff(ends) + _STEEPNESS * np.max([_changes(grid, each) for each in masses], axis=0)
        tempered = sum(each / (np.cbrt(each * lengths**2).sum() ** 3 + 1e-300) for each in masses)
        tempered *= (_TEMPERED_SHARE / (np.cbrt(tempered * lengths**2).sum() + 1e-100)) ** 3
        plain = sum(masses) * _MASS_SHARE / len(masses)
        if present and len(present.inner) > count // 2:
            firsts = np.searchsorted(grid.inner[:-2], present.inner[:-1])
            needs = _needs(*(np.add.reduceat(each, firsts) for each in (tempered, lengths, plain)))
            if needs[present.can_split()].max(initial=0) <= _SLACK / count:
                return present
        first, last = np.flatnonzero(sum(masses) > _NEGLIGIBLE)[[0, -1]]
        live = np.clip([ends[first] - _MARGIN, ends[last + 1] + _MARGIN], ends[0], ends[-1])

        def by_width(ends: np.ndarray) -> np.ndarray:
            return _WIDTH_SHARE * _normalised(np.diff(ends.clip(*live)))

        pieces = np.ceil(5 * count * _needs(tempered, lengths, plain + by_width(ends))).astype(int)
        limits = (grid.centre + grid.scale * np.sinh(live))[live != ends[[0, -1]]]
        limits = np.floor(limits) + 0.5 if grid.whole else limits
        fine = grid.with_inner(np.append(grid.divided(pieces.clip(1)).inner, limits))
        ends = grid.stretched(fine.inner)
        tempered, lengths, plain = grid.moved(np.array([tempered, lengths, plain]), fine)
        is_start = np.isin(fine.inner[:-1], np.append(grid.breaks, limits))
        starts = _merged((tempered, lengths, plain + by_width(ends)), is_start, count)
        return grid.with_inner(fine.inner[[*starts, -1]])


def _changes(grid: Grid, masses: np.ndarray) -> np.ndarray:
    """By how many powers of e the density changes across each inner interval, going by its neighbours."""
    logs = np.log(np.maximum(masses, _NEGLIGIBLE) / np.diff(grid.stretched(grid.inner)).clip(1e-300))
    steps = np.abs(np.diff(logs)).clip(max=4) * (np.maximum(masses[1:], masses[:-1]) > _NEGLIGIBLE)
    steps[np.isin(grid.inner[1:-1], grid.breaks)] = 0
    return (np.append(steps, 0) + np.append(0, steps)) / 2


def _needs(tempered: np.ndarray, lengths: np.ndarray, plain: np.ndarray) -> np.ndarray:
    return np.cbrt(tempered * lengths**2) + plain


def _merged(parts: tuple[np.ndarray, ...], is_break: np.ndarray, count: int) -> list[int]:
    """Where at most about `count` runs of intervals start.

    A run is judged as one cell. So a wide cell may hold only very little, and the grid comes out graded.
    """
    rows = list(zip(*(each.tolist() for each in (*parts, is_break)), strict=True))
    most = 1.15 / count
    while True:
        starts = [0]
        mass = length = plain = 0.0
        for at, (own_mass, own_length, own_plain, must_start) in enumerate(rows):
            mass += own_mass
            length += own_length
            plain += own_plain
            if at and (must_start or math.cbrt(mass * length * length) + plain > most):
                starts.append(at)
                mass = own_mass
                length = own_length
                plain = own_plain
        if len(starts) <= count + is_break.sum():
            return starts
        most *= max(len(starts) / (count + is_break.sum()), 1.05)


def _normalised(masses: np.ndarray) -> np.ndarray:
    return masses / (masses.sum() or 1.0)
