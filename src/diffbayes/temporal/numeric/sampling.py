"""Simulated sequences of a network with formulas or regressions."""

from functools import cache

import numpy as np

from diffbayes.network.slices import Slices
from diffbayes.temporal.numeric.rules import model_of


def simulated(net: Slices, steps: int, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(rows, variables) states and numbers, one sequence after another. NaN is one that nothing needed."""
    model = model_of(net)
    values = np.full((steps, 2 * model.size, count), np.nan)
    stages = np.searchsorted(model.starts, np.arange(steps), "right") - 1
    needed = {channel for rules in model.stages for rule in rules for channel, _ in rule.cells}
    stage_rules = [
        [r for r in rules if not r.is_implied or r.cell.channel in needed] for rules in model.stages
    ]
    with np.errstate(all="ignore"):
        for step, stage in enumerate(stages.tolist() if count else ()):
            for rule in stage_rules[stage]:
                given = {cell: values[step - cell.lag, cell.channel] for cell in rule.cells}
                noise = cache(lambda _: rng.standard_normal(count))  # an expression may read a draw twice
                drawn = rule.values(rule.sampled, given, noise)
                values[step, rule.cell.channel] = rule.checked(drawn)
    rows = values.transpose(2, 0, 1).reshape(steps * count, 2 * model.size)
    return rows[:, : model.size], rows[:, model.size :]
