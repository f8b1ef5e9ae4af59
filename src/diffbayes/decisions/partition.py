"""The intervals of a number that a decision sees: as few as its choices need."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from diffbayes.formulas.syntax import spelled
from diffbayes.inference.expectation import Expectation
from diffbayes.network import Label
from diffbayes.network.numeric.grid import Grid

_NEGLIGIBLE = 1e-12  # a cell's share of its case; the grids end not far beyond, so its choice is not trusted
_MOST_THRESHOLDS = 64
_ROUNDED = 0.2  # a threshold's last digit is worth at most this share of a cell


class Partition(NamedTuple):
    """Each cut belongs to the interval above it. One just above a single value is the next float."""

    cuts: np.ndarray
    atoms: np.ndarray
    whole: bool

    @classmethod
    def of(cls, grid: Grid, choices: np.ndarray, probability: np.ndarray, axis: int) -> Self:
        """Neighbouring cells are joined where they have the same choice in every case that can occur."""
        atoms = grid.atoms[~np.isnan(grid.atoms)]
        masses = _by_cell(probability, axis)
        chosen = np.where(_matters(masses), _by_cell(choices, axis), -1)
        # A zero that bisection found is never quite reached.
        edges = np.where(np.abs(grid.edges) < 1e-20 * grid.scale, 0.0, grid.edges)
        starts = np.unique(np.concatenate([edges[:-1], atoms, np.nextafter(atoms, np.inf)]))
        cells = (np.searchsorted(edges, starts, "right") - 1).clip(0, grid.intervals - 1)
        cells[np.searchsorted(starts, atoms)] = grid.intervals + np.arange(len(atoms))
        cuts = []
        run = np.full(chosen.shape[1], -1)
        for start, own in zip(starts, chosen[cells], strict=True):
            if ((own != run) & (own >= 0) & (run >= 0)).any():
                cuts.append(start)
                run = own
            run = np.maximum(run, own)
        return cls(np.array(cuts), atoms, grid.whole)

    def shares(self, grid: Grid) -> np.ndarray:
        """(intervals, cells): how each cell of a grid is shared out."""
        cuts = np.array([-np.inf, *self.cuts, np.inf])[:, None]
        below = ((cuts - grid.edges[:-1]) / np.diff(grid.edges)).clip(0, 1)
        return np.diff(np.hstack([below, grid.atoms < cuts]), axis=0)

    @property
    def labels(self) -> list[str]:
        ends = [(-math.inf, True), *self._ends(), (math.inf, False)]
        digits = next(
            n
            for n in range(17 if self.whole else 6, 18)
            if len({(f"{x:.{n}g}", past) for x, past in ends}) == len(set(ends))
        )
        labels = []
        for (low, is_past), (high, has_high) in pairwise(ends):
            first, last = (str(float(f"{x + 0.0:.{digits}g}")).removesuffix(".0") for x in (low, high))
            is_single = low == high or (self.whole and high == low + 1)
            labels.append(first if is_single else f"{'[('[is_past]}{first}, {last}{')]'[has_high]}")
        return labels

    def formula(self, variable: Label) -> str:
        """That gives the label of the variable's interval."""
        labels = self.labels
        ends = self._ends()

        def among(first: int, last: int) -> str:
            if first == last:
                return repr(labels[first])
            middle = (first + last) // 2
            cut, is_past = ends[middle]
            test = f"{spelled(variable)} {'<=' if is_past else '<'} {cut!r}"
            return f"({among(first, middle)} if {test} else {among(middle + 1, last)})"

        return among(0, len(ends))

    def _ends(self) -> list[tuple[float, bool]]:
        """Each cut as a value, and whether it lies just past that."""
        if self.whole:
            return [(cut, False) for cut in np.ceil(self.cuts).tolist()]
        before = np.nextafter(self.cuts, -np.inf)
        is_past = np.isin(before, self.atoms)
        return list(zip(np.where(is_past, before, self.cuts).tolist(), is_past.tolist(), strict=True))


def thresholds(grid: Grid, found: Expectation, axis: int) -> np.ndarray:
    """Where the best options of two neighbouring cells draw level, if they are linear between the middles."""
    count = grid.intervals
    masses = _by_cell(found.probability.sum(axis=-1), axis)
    values = _by_cell(found.value, axis).reshape(*masses.shape, -1)
    matters = _matters(masses)[:count]
    best = values[:count].argmax(axis=-1)
    cells, cases = np.nonzero((best[1:] != best[:-1]) & matters[1:] & matters[:-1])
    likeliest = np.argsort(-masses[cells, cases])[:_MOST_THRESHOLDS]
    cells = cells[likeliest]
    cases = cases[likeliest]
    old = best[cells, cases]
    new = best[cells + 1, cases]
    before, after = (values[at, cases, old] - values[at, cases, new] for at in (cells, cells + 1))
    middles = grid.middles
    steps = middles[cells + 1] - middles[cells]
    points = middles[cells] + steps * before / (before - after)
    places = -np.floor(np.log10(_ROUNDED * steps))
    return np.array([round(x, int(n)) for x, n in zip(points.tolist(), places, strict=True)])


def _by_cell(table: np.ndarray, axis: int) -> np.ndarray:
    return np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1)


def _matters(masses: np.ndarray) -> np.ndarray:
    return masses > _NEGLIGIBLE * masses.sum(axis=0)
