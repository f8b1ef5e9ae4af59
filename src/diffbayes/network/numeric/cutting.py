"""The grids of a program's variables: a first guess from the prior, and each better one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.special import ndtr, ndtri

from diffbayes.formulas.distributions import SMALLEST
from diffbayes.formulas.expression import Input, distribution_of
from diffbayes.network.numeric.breaks import Breaks
from diffbayes.network.numeric.grid import Grid, Need
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled
from diffbayes.network.numeric.tables import ENDS, LARGEST, cases_of, matrix_of

TAIL = 1e-16
"""The probability that a first grid leaves outside. It is squared each time that this proves too much."""
LEAST_TAIL = 1e-256
OVERFLOW = 1e-12
"""Of the posterior in a guard."""
_SCORES = np.linspace(-7, 7, 29)


class Cutting:
    """The grid of each variable, and the `masses` that its cells roughly have.

    NumPy's warnings are the caller's to silence.
    """

    def __init__(
        self,
        program: Program,
        count: int,
        tail: float = TAIL,
        breaks: Mapping[Input, Iterable[float]] | None = None,
    ) -> None:
        """Goes through the steps once, as if the inputs of each were independent."""
        self.program = program
        self.grids: dict[Input, Grid] = {}
        self.masses: dict[Input, np.ndarray] = {}
        self.tails: dict[Input, float] = {}
        self._breaks = Breaks(program, breaks or {})
        for step in program.variables:
            self.tails[step.output] = tail
            self._begin(step, count)

    def _begin(self, step: Step | Tabled, count: int) -> None:
        output = step.output
        if output.is_state:
            self.grids[output] = Grid(atoms=np.arange(self.program.sizes[output], dtype=float))
            if (
                isinstance(step, Step)
                and output.variable != step.owner
                and matrix_of(step, self.grids)[1].any()
            ):
                self.grids[output] = Grid(atoms=np.append(self.grids[output].atoms, np.nan))
            self.masses[output] = self.forward(step)
            return
        assert isinstance(step, Step)
        self.grids[output] = self._rough(step, count)
        masses = self.forward(step)
        rough = self.grids[output]
        inner = masses[1 : rough.intervals - 1]
        grid = self._with_breaks(step, Need(rough.centred(inner), [inner]).regridded(count))
        self.grids[output] = grid
        self.masses[output] = np.concatenate([[0], rough.moved(inner, grid), [0], masses[rough.intervals :]])

    def _rough(self, step: Step, count: int) -> Grid:
        """Quantiles of the values that the step gives at some points of each box."""
        weights = self._box_weights(step)
        values = [np.zeros(1)]
        shares = [np.zeros(1)]
        for case in cases_of(step, self.grids):
            if case.distribution is None:
                found = case.knots(case.expression)
                found = np.where(found[0] < found[3], found, np.nan)
                odds = np.ones((4, 1))
            else:
                found = case.distribution.quantile(_SCORES[:, None], *case.arguments([0.5]))
                odds = np.exp(-0.5 * _SCORES[:, None] ** 2)
            values.append(found[np.isfinite(found)])
            shares.append((odds / odds.sum() * weights[case.boxes])[np.isfinite(found)])
        order = np.argsort(points := np.concatenate(values))
        below = np.concatenate(shares)[order].cumsum()
        quantiles = points[order][np.searchsorted(below, ndtr(_SCORES) * below[-1])]
        low, high = self.reach(step)
        inner = np.concatenate([[low, high], quantiles.clip(low, high)])
        grid = Grid(atoms=self.atoms(step, count)[0], whole=step.whole).with_inner(inner)
        return self._with_breaks(step, grid)

    def _box_weights(self, step: Step | Tabled) -> np.ndarray:
        return reduce(np.multiply.outer, (self.masses[each] for each in step.inputs), np.ones(())).ravel()

    def forward(self, step: Step | Tabled) -> np.ndarray:
        """The masses of its output, if its inputs were independent."""
        masses = matrix_of(step, self.grids)[0] @ self._box_weights(step)
        return masses / masses.sum()

    def reach(self, step: Step) -> tuple[float, float]:
        """Beyond these, no box puts more than the variable's tail."""
        weights = self._box_weights(step)
        tail = self.tails[step.output]
        found = [np.empty(0)]
        for case in cases_of(step, self.grids):
            case = case._replace(boxes=case.boxes[weights[case.boxes] >= tail])
            if case.distribution is None:
                found.append(case.knots(case.expression).ravel())
            else:
                score = ndtri(np.minimum(tail / weights[case.boxes], 0.01))
                arguments = case.arguments(ENDS)
                found += [case.distribution.quantile(side * score, *arguments).ravel() for side in (1, -1)]
        values = np.concatenate(found).clip(-LARGEST, LARGEST)
        values = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
        if step.whole:
            return values.min() - 0.5, values.max() + 0.5
        low = -SMALLEST if 0 <= values.min() <= SMALLEST else np.nextafter(values.min(), -np.inf)
        return low, max(values.max(), low + 1e-9 * abs(low) + 1e-100)

    def atoms(self, step: Step, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest values that the step keeps over a whole box, and their masses. NaN is undefined."""
        if not step.inputs and step.output in self.grids:  # a draw alone, whose atoms stay
            return self.grids[step.output].atoms, np.ones(len(self.grids[step.output].atoms))
        weights = self._box_weights(step)
        values = np.full(len(weights), np.nan)
        for case in cases_of(step, self.grids):
            if case.distribution is None:
                knots = case.knots(case.expression)
                values[case.boxes] = np.where(knots[0] < knots[3], np.inf, knots[3])
            else:
                middle = case.distribution.quantile(0.0, *case.arguments([0.5]))[0]
                values[case.boxes] = np.where(np.isnan(middle), np.nan, np.inf)
        atoms, places = np.unique(values, return_inverse=True)
        masses = np.bincount(places, weights)
        if np.isinf(atoms).any() or len(atoms) > 4 * count:
            ranks = np.where(np.isnan(atoms), np.inf, np.where(np.isinf(atoms), 0, masses))
            kept = np.sort(np.argsort(-ranks, kind="stable")[: count // 2])
            kept = kept[(ranks[kept] > self.tails[step.output]) & (masses[kept] > 0)]
            return atoms[kept], masses[kept]
        return atoms, masses

    def _with_breaks(self, step: Step, grid: Grid) -> Grid:
        return grid.with_breaks(self._breaks.of(step, grid, self.grids))

    def recut(
        self, step: Step, fine: Grid, needs: list[np.ndarray], count: int, *, extend: bool, is_forced: bool
    ) -> bool:
        """By some distributions over the cells of `fine`, the posterior first. Returns whether it changed."""
        present = self.grids[step.output]
        inner = [each[1 : fine.intervals - 1] for each in needs]
        if extend:
            low, high = self.reach(step)
            if not any(distribution_of(leaf) for _, leaf in step.cases):  # a peak may lie between the corners
                spills = needs[0][[0, fine.intervals - 1]] > OVERFLOW
                beyond = fine.inner[[0, -1]] + spills * (fine.inner[[0, -1]] - fine.inner[[1, -2]])
                low = min(low, beyond[0])
                high = max(high, beyond[1])
            wider = fine.with_inner(
                np.append(fine.inner, [min(low, fine.inner[0]), max(high, fine.inner[-1])])
            )
            inner = [fine.moved(each, wider) for each in inner]
            for masses, need in zip(inner, needs, strict=True):
                masses[0] += need[0]
                masses[-1] += need[fine.intervals - 1]
            fine = wider
        fine = fine.centred(inner[0])
        grid = Need(fine, inner).regridded(count, None if extend or is_forced else present)
        atoms, masses = self.atoms(step, count)
        if not np.array_equal(atoms, grid.atoms, equal_nan=True):
            grid = replace(grid, atoms=atoms)
        self.grids[step.output] = grid = grid if grid is present else self._with_breaks(step, grid)
        self.masses[step.output] = np.concatenate(
            [[0], fine.moved(np.mean(inner, axis=0), grid), [0], masses]
        )
        return not np.array_equal(grid.edges, present.edges)

    def deepen(self, variable: Input) -> bool:
        """Let it reach further next time, if it can."""
        before = self.tails[variable]
        self.tails[variable] = max(before**2, LEAST_TAIL)
        return not math.isclose(before, LEAST_TAIL)
