"""A number such as a price times a count has separate values, which a grid spreads evenly over its cells.

Three grids can agree on that even spread, so the gaps are measured apart from them, and added to the errors.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from diffbayes.formulas.expression import Input, is_random
from diffbayes.inference.numeric.simulation import Simulation
from diffbayes.labels import Label
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step

_DRAWS = 4096
_GAPS = 1.5  # a value may move by a whole gap, and the gap is only an estimate
_FEW = 0.1  # of the draws


class Gaps(NamedTuple):
    """What it costs that a `grid`, with these `masses`, spreads values which lie so far `apart`."""

    grid: Grid
    masses: np.ndarray
    apart: float

    def values(self, points: Any) -> Any:
        """How far a value at each point may have been moved."""
        grid = self.grid
        cells = (np.searchsorted(grid.edges, points) - 1).clip(0, grid.intervals - 1)
        is_atom = np.isin(np.round(points) if grid.whole else points, grid.atoms)
        return np.where(is_atom, 0, np.minimum(_GAPS * self.apart, grid.widths[cells]))

    def of_mean(self) -> float:
        """Each cell's values lie up to half a gap off its middle, whatever the other cells' do."""
        return float(self.apart / 12**0.5 * np.linalg.norm(self.masses[: self.grid.intervals]))

    def probabilities(self, points: Any) -> Any:
        """How much may lie on the wrong side of each point."""
        below = np.append(0, self.masses[: self.grid.intervals].cumsum())
        reach = self.values(points)
        low, own, high = (np.interp(points + side * reach, self.grid.edges, below) for side in (-1, 0, 1))
        return np.maximum(own - low, high - own)


class Lattice(NamedTuple):
    draws: np.ndarray
    """From the prior."""
    has_density: bool
    """In some cases."""

    def gaps(self, grid: Grid, masses: np.ndarray) -> Gaps | None:
        """Between the values in the intervals: a cell's width, times the share of its pairs that tie."""
        cells = np.searchsorted(grid.edges, self.draws) - 1
        is_spread = (cells > 0) & (cells < grid.intervals - 1) & ~np.isin(self.draws, grid.atoms)
        if is_spread.mean() < _FEW and not self.has_density:  # the atoms show what the tails are like
            gaps = np.diff(np.unique(self.draws))
            found = float(np.median(gaps)) if len(gaps) else 0.0
        else:
            _, values, repeats = np.unique(self.draws[is_spread], return_inverse=True, return_counts=True)
            ties = np.bincount(cells[is_spread], repeats[values] - 1, grid.intervals)
            counts = np.bincount(cells[is_spread], minlength=grid.intervals)
            gaps = (np.diff(grid.edges) * ties / np.maximum(counts * (counts - 1), 1))[counts > 1]
            found = float(np.median(gaps.repeat(counts[counts > 1]))) if len(gaps) else 0.0
        return Gaps(grid, masses, found) if found > 1.5 * grid.whole else None  # a count is spread as it is


def lattices(program: Program, targets: Collection[Label]) -> dict[Input, Lattice]:
    """Of the targets that may have separate values. A draw's own values suit its grid."""
    steps = program.variables
    has_points = {*program.whole, *program.sizes}
    has_density: set[Input] = set()
    found = []
    for step in (step for step in steps if isinstance(step, Step) and not step.output.is_state):
        leaves = [leaf for _, leaf in step.cases if not is_random(leaf)]
        if not step.whole and (is_random(step.expression) or not has_density.isdisjoint(step.inputs)):
            has_density.add(step.output)
        if leaves and not has_points.isdisjoint(step.inputs):
            has_points.add(step.output)
            found += [step.output] if step.output.variable in targets else []
    if not found:
        return {}
    rng = np.random.default_rng(0)
    run = Simulation(Program(steps, program.sizes)).run(_DRAWS, lambda _: rng.standard_normal(_DRAWS))
    return {v: Lattice(run.values[v], v in has_density) for v in found}
