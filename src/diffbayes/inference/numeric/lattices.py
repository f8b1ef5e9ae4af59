"""A number such as a price times a count has separate values, which a grid spreads evenly over its cells.

Three grids can agree on that even spread, so the gaps are measured apart from them, and added to the errors.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from diffbayes.formulas.expression import Input, is_random
from diffbayes.inference.numeric.simulation import Simulation
from diffbayes.labels import Label
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled

_DRAWS = 2048  # whose two million pairs show values that have a probability of 1e-5
_FEW = 0.1  # of the draws


class Lattice(NamedTuple):
    draws: np.ndarray
    """From the prior."""
    has_density: bool
    """In some cases."""

    def gap(self, grid: Grid) -> float:
        """Between the values in its intervals: how often two draws tie, over how often they lie close."""
        cells = np.searchsorted(grid.edges, self.draws) - 1
        is_spread = (cells > 0) & (cells < grid.intervals - 1) & ~np.isin(self.draws, grid.atoms)
        if is_spread.mean() < _FEW and not self.has_density:  # the atoms show what the tails are like
            gaps = np.diff(np.unique(self.draws))
            found = float(np.median(gaps)) if len(gaps) else 0.0
        else:
            _, ties = np.unique(self.draws[is_spread], return_counts=True)
            counts = np.bincount(cells[is_spread], minlength=grid.intervals)
            closeness = (counts * (counts - 1) / np.diff(grid.edges)).sum()
            found = float((ties * (ties - 1)).sum() / closeness) if closeness else 0.0
        return 0.0 if grid.whole and found < 1.5 else found  # whole numbers in a row are spread as they are


def lattices(program: Program, targets: Collection[Label]) -> dict[Input, Lattice]:
    """Of the targets that may have separate values. A draw's own values suit its grid."""
    steps = [step for step in program.steps if isinstance(step, Tabled) or step.observed is None]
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
