"""A number such as a price times a count has separate values, which a grid spreads evenly over its cells.

Three grids can agree on that even spread, so the gaps are measured apart from them, and added to the errors.
"""

from collections.abc import Collection

import numpy as np

from diffbayes.formulas.expression import Input, is_random
from diffbayes.inference.numeric.simulation import Simulation
from diffbayes.labels import Label
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled

_DRAWS = 2048  # whose two million pairs show values that have a probability of 1e-5


def lattice_draws(program: Program, targets: Collection[Label]) -> dict[Input, np.ndarray]:
    """From the prior, of the targets that may have separate values. A draw's own values suit its grid."""
    steps = [step for step in program.steps if isinstance(step, Tabled) or step.observed is None]
    has_points = {*program.whole, *program.sizes}
    found = []
    for step in (step for step in steps if isinstance(step, Step) and not step.output.is_state):
        leaves = [leaf for _, leaf in step.cases if not is_random(leaf)]
        if leaves and not has_points.isdisjoint(step.inputs):
            has_points.add(step.output)
            found += [step.output] if step.output.variable in targets else []
    if not found:
        return {}
    rng = np.random.default_rng(0)
    run = Simulation(Program(steps, program.sizes)).run(_DRAWS, lambda _: rng.standard_normal(_DRAWS))
    return {v: run.values[v] for v in found}


def gap(draws: np.ndarray, grid: Grid) -> float:
    """Between the values in its intervals: how often two draws tie, over how often they lie close."""
    cells = np.searchsorted(grid.edges, draws) - 1
    is_spread = (cells > 0) & (cells < grid.intervals - 1) & ~np.isin(draws, grid.atoms)
    _, ties = np.unique(draws[is_spread], return_counts=True)
    counts = np.bincount(cells[is_spread], minlength=grid.intervals)
    closeness = (counts * (counts - 1) / np.diff(grid.edges)).sum()
    found = float((ties * (ties - 1)).sum() / closeness) if closeness else 0.0
    return 0.0 if grid.whole and found < 1.5 else found  # whole numbers in a row are spread as they are
