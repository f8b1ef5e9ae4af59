"""A few draws as a second opinion. Three grids can agree and be wrong, if all are too coarse for something.

That happens where a number goes with another more closely than a cell is wide, or waves within a cell.
"""

from collections import Counter

import numpy as np
from scipy.special import rel_entr

from diffbayes.errors import TooLargeError
from diffbayes.formulas.expression import Input, calls, numeric_inputs
from diffbayes.inference.numeric.answer import Answer, Estimate
from diffbayes.inference.numeric.simulation import Simulation
from diffbayes.inference.weights import effective_size
from diffbayes.network.numeric.program import Program

_DRAWS = 4096
_LEAST_EFFECTIVE = 200
_SURPRISE = 20  # by Chernoff's bound, chance exceeds this once in e^20 times
_LEVELS = [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]
_HARD = {"sin", "cos", "tan", "==0"}


def is_contradicted(program: Program, answer: Answer) -> bool:
    """NumPy's warnings are the caller's to silence."""
    steps = [step for step in program.computed if step.observed is None]
    reads = Counter(each for step in steps for each in numeric_inputs(step.expression))
    operations = {each.operation for step in steps for each in calls(step.expression)}
    if max(reads.values(), default=0) < 2 and _HARD.isdisjoint(operations):
        return False
    rng = np.random.default_rng(0)
    try:
        run = Simulation(program).run(_DRAWS, lambda _: rng.standard_normal(_DRAWS))
    except TooLargeError:
        return False
    weights = np.exp(run.log_weights - answer.log_evidence.value) / _DRAWS
    if program.findings and not 0.8 < weights.sum() < 1.2:
        return False
    weights /= weights.sum()
    if not (count := effective_size(weights)) >= _LEAST_EFFECTIVE:
        return False

    def is_surprising(hits: np.ndarray, low: Estimate, high: Estimate) -> bool:
        share = (hits @ weights).clip(0, 1)
        nearest = share.clip(low.value - low.error - 1e-6, high.value + high.error + 1e-6)
        return bool((count * (rel_entr(share, nearest) + rel_entr(1 - share, 1 - nearest)) > _SURPRISE).any())

    for v, found in answer.states.items():
        if is_surprising(np.arange(len(found.value))[:, None] == run.values[Input(v, True)], found, found):
            return True
    for v, marginal in answer.numbers.items():
        values = run.values[Input(v)]
        points = np.nanquantile(values[weights > 0], _LEVELS, method="lower")
        blur = 1e-9 * np.abs(points) + marginal.resolution
        ends = (marginal.sides(points + side * blur) for side in (-1, 1))
        if is_surprising(values <= points[:, None], *(Estimate(own[0], error) for own, error in ends)):
            return True
    return False
