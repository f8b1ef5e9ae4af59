"""Entropies of counts."""

import math

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Ints
from diffbayes.kernels.counts import add_counts, extend_contexts
from diffbayes.kernels.jit import deferred_kernel, subroutine

X_LOG_X = np.arange(1 << 16) * np.log(np.arange(1 << 16).clip(1))


@deferred_kernel(lambda states, sizes, weights, first, others, *_: 4e3 * len(weights) * len(others))
def information(
    states: Codes2,
    sizes: Ints,
    weights: Floats,
    first: int,
    others: Ints,
    given: Ints,
    table: Floats,
) -> np.ndarray:
    """(2, others): `g_statistic` of `first` and each of `others`, given some variables."""
    contexts = np.zeros(len(weights), np.int64)
    found = np.empty((2, len(others)))
    strata = 1
    for variable in given:
        extend_contexts(contexts, states[variable], sizes[variable])
        strata *= sizes[variable]
    extend_contexts(contexts, states[first], sizes[first])
    for at in range(len(others)):
        width = sizes[others[at]]
        counts = np.zeros(strata * sizes[first] * width)
        add_counts(counts, contexts, states[others[at]], width, weights)
        found[0, at], found[1, at] = g_statistic(counts, sizes[first], np.zeros(width), table)
    return found


@deferred_kernel(lambda counts, *_: 2e3 * len(counts))
def g_statistic(counts: Floats, height: int, column_sums: Floats, table: Floats) -> tuple[float, int]:
    """Of flat (strata, height, width) counts: their weight times I(line; column | stratum), which is half the
    G statistic, and its degrees of freedom. `column_sums` is scratch of that width, zero before and after."""
    nats = 0.0
    freedom = 0
    width = len(column_sums)
    for stratum in range(len(counts) // (height * width)):
        total = 0.0
        lines_used = 0
        columns_used = 0
        for line in range(stratum * height, (stratum + 1) * height):
            line_sum = 0.0
            for column in range(width):
                count = counts[line * width + column]
                nats += x_log_x(count, table)
                line_sum += count
                column_sums[column] += count
            nats -= x_log_x(line_sum, table)
            total += line_sum
            lines_used += line_sum > 0
        for column in range(width):
            nats -= x_log_x(column_sums[column], table)
            columns_used += column_sums[column] > 0
            column_sums[column] = 0.0
        nats += x_log_x(total, table)
        freedom += max(lines_used - 1, 0) * max(columns_used - 1, 0)
    return max(nats, 0.0), freedom


@subroutine
def x_log_x(x: float, table: np.ndarray) -> float:
    if x < len(table) and x == int(x):
        return table[int(x)]
    return x * math.log(x) if x > 0 else 0.0
