"""Where a number's grid needs an edge: where its density jumps, or a step that reads it jumps or turns."""

from collections.abc import Iterable, Mapping

import numpy as np

from diffbayes.formulas.expression import Expression, Input, evaluate, inputs, numeric_inputs
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step
from diffbayes.network.numeric.tables import ENDS, cases_of

_BISECTIONS = 120
_INSIDE = (0.001, 0.999)  # a turn is found less exactly than a zero, and must not be found again


class Breaks:
    def __init__(self, program: Program, given: Mapping[Input, Iterable[float]]) -> None:
        self._sizes = program.sizes
        self._given = given
        self._watched: dict[Input, dict[tuple[Expression, bool], None]] = {}
        """For each number, some expressions of it: for their turns, or else for their zeros."""
        for step in program.computed:
            watched = [
                *((each, False) for each in step.switches(program.whole)),
                *((each, True) for each in step.curves()),
            ]
            for expression, is_curve in watched:
                self._watched.setdefault(numeric_inputs(expression)[0], {})[expression, is_curve] = None

    def of(self, step: Step, grid: Grid, grids: Mapping[Input, Grid]) -> np.ndarray:
        """For its output, whose `grid` is not yet among the `grids`."""
        points = [np.fromiter(self._given.get(step.output, ()), float)]
        for case in cases_of(step, grids):
            if (distribution := case.distribution) and not numeric_inputs(case.expression):
                points += [
                    distribution.breaks,
                    *(case.arguments([0.5])[at].ravel() for at in distribution.bounds),
                ]
        points += [crossings(*each, grid, self._sizes) for each in self._watched.get(step.output, ())]
        return np.concatenate(points)


def crossings(expression: Expression, is_curve: bool, grid: Grid, sizes: Mapping[Input, int]) -> np.ndarray:
    """Its turns or zeros inside the cells of its one number, for every joint state of its other inputs."""
    (number,) = numeric_inputs(expression)
    others = [each for each in inputs(expression) if each != number]
    shape = [len(grid.inner) - 1, *(sizes[each] for each in others)]
    rows = np.indices(shape).reshape(len(shape), -1)
    widths = np.diff(grid.inner)

    def sign(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        states = dict(zip(others, rows[1:], strict=True))
        values = evaluate(expression, states | {number: points})
        if not is_curve:
            return np.sign(values)
        rise = evaluate(expression, states | {number: points + 1e-6 * widths[rows[0]]}) - values
        return np.sign(rise) * (np.abs(rise) > 1e-14 * (np.abs(values) + np.abs(points)))

    low, high = (grid.inner[rows[0]] + widths[rows[0]] * place for place in (_INSIDE if is_curve else ENDS))
    first = sign(low, rows)
    is_crossed = (first * sign(high, rows) < 0) & grid.can_split()[rows[0]]
    rows, low, high, first = (each[..., is_crossed] for each in (rows, low, high, first))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if not ((low < middle) & (middle < high)).any():
            break
        is_before = sign(middle, rows) == first
        low = np.where(is_before, middle, low)
        high = np.where(is_before, high, middle)
    return high
