"""Moving one table entry while the rest of its column keeps its proportions.

P(state, evidence) and P(other states, evidence) are then both linear in the entry. All is in logarithms, and
no sum is taken apart again, since the two may differ by hundreds of orders of magnitude.
"""

import math
import sys

import numpy as np

from diffbayes.kernels.arrays import Floats, Ints2
from diffbayes.kernels.jit import deferred_kernel, subroutine

_LOG_LARGEST = math.log(sys.float_info.max) - 1e-9
_ROUNDING = 1e-14  # for each unit of a logarithm's size
_LOST_CHANGE = 1e-4  # of a new value's distance from 1


@deferred_kernel(lambda shapes, values, *_: 2e4 * len(values))
def covariation(
    shapes: Ints2,
    values: Floats,
    partials: tuple[Floats, Floats],
    totals: tuple[float, float],
    goal: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The answer's derivative by each entry, and the entry that would make it `goal`, or NaN.

    `shapes` has each table's states and columns. `totals` are the logarithms of the answer and of its
    complement, and `partials` those of their derivatives by each entry alone, all over P(evidence).
    """
    derivatives = np.zeros(len(values))
    new_values = np.full(len(values), np.nan)
    start = 0
    for table in range(len(shapes)):
        states = shapes[table, 0]
        columns = shapes[table, 1]
        logs = np.empty(states)
        rest = np.empty(states)
        rivals = np.empty((2, states))
        of_columns = np.full((2, columns), -np.inf)
        elsewhere = np.empty((2, columns))
        for half in range(2 if goal == goal else 0):
            for at in range(states * columns):
                if partials[half][start + at] > -np.inf:
                    term = partials[half][start + at] + np.log(values[start + at])
                    of_columns[half, at % columns] = _add(of_columns[half, at % columns], term)
            _sum_others(of_columns[half], elsewhere[half])
        for column in range(columns if states > 1 else 0):
            own = slice(start + column, start + states * columns, columns)
            entries = values[own]
            yes = partials[0][own]
            no = partials[1][own]
            if not _rivals(entries, yes, no, logs, rest, rivals):
                continue
            for state in range(states):
                a = yes[state]
                b = rivals[0, state]
                c = no[state]
                d = rivals[1, state]
                sign, size = _difference(
                    _add(a + totals[1], d + totals[0]), _add(b + totals[1], c + totals[0])
                )
                derivatives[own][state] = sign * math.exp(min(size, _LOG_LARGEST))
                if goal == goal:
                    y = elsewhere[0, column]
                    n = elsewhere[1, column]
                    new_values[own][state] = _solve(goal, _add(y, b), _add(n, d), _add(y, a), _add(n, c))
        start += states * columns
    return derivatives, new_values


@subroutine
def _rivals(
    entries: np.ndarray,
    yes: np.ndarray,
    no: np.ndarray,
    logs: np.ndarray,
    rest: np.ndarray,
    rivals: np.ndarray,
) -> bool:
    """For each entry of a column, the mean partial of the others, in proportion.

    False if all partials are 0.
    """
    largest = -np.inf
    for state in range(len(entries)):
        largest = max(largest, yes[state], no[state])
    if largest == -np.inf:
        return False
    for state in range(len(entries)):
        logs[state] = np.log(entries[state])
    _sum_others(logs, rest)
    for half, partials in ((0, yes), (1, no)):
        for state in range(len(entries)):
            logs[state] = np.log(entries[state]) + partials[state]
        _sum_others(logs, rivals[half])
        for state in range(len(entries)):
            if rest[state] > -np.inf:
                rivals[half, state] -= rest[state]
                continue
            for other in range(len(entries)):  # beside an entry of 1, the others move in equal parts
                if other != state:
                    rivals[half, state] = _add(
                        rivals[half, state], partials[other] - math.log(len(entries) - 1)
                    )
    return True


@subroutine
def _solve(goal: float, yes_0: float, no_0: float, yes_1: float, no_1: float) -> float:
    """The entry at which the answer is `goal`, from both halves with the entry at 0 and at 1."""
    low_sign, low = _difference(yes_0 + np.log(1 - goal), no_0 + np.log(goal))
    high_sign, high = _difference(yes_1 + np.log(1 - goal), no_1 + np.log(goal))
    if low_sign == 0 and max(yes_0, no_0) > -np.inf:  # at an end, the evidence must still be possible
        return 0.0
    if high_sign == 0 and max(yes_1, no_1) > -np.inf:
        return 1.0
    if low_sign * high_sign >= 0:
        return np.nan
    value = math.exp(low - _add(low, high))
    rest = math.exp(high - _add(low, high))
    # So near 0 or 1 that no float is close enough, there is no value to give.
    return value if value > 0 and rest > 0 and abs(1 - value - rest) <= _LOST_CHANGE * rest else np.nan


@subroutine
def _add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if min(a, b) > -np.inf else max(a, b)


@subroutine
def _difference(a: float, b: float) -> tuple[float, float]:
    """The sign and the logarithm of e^a - e^b. What rounding could have made is zero."""
    if a == b or (min(a, b) > -np.inf and abs(a - b) <= _ROUNDING * (4 + abs(a))):
        return 0.0, -np.inf
    return 1.0 if a > b else -1.0, max(a, b) + math.log(-math.expm1(-abs(a - b)))


@subroutine
def _sum_others(logs: np.ndarray, sums: np.ndarray) -> None:
    before = after = -np.inf
    for at in range(len(logs)):
        sums[at] = before
        before = _add(before, logs[at])
    for at in range(len(logs) - 1, -1, -1):
        sums[at] = _add(sums[at], after)
        after = _add(after, logs[at])
