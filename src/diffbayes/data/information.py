"""What features tell of the class and of each other, in nats."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.runtime.jit import kernel, subroutine
from diffbayes.runtime.threads import thread_map

X_LOG_X = np.arange(1 << 16) * np.log(np.arange(1 << 16).clip(1))
_DECIMALS = 11  # differences that are only rounding must be ties
_WORTH_THREADS = 1 << 23


class States(NamedTuple):
    """A sample after binning."""

    states: np.ndarray  # (features, rows); -1 if missing
    sizes: np.ndarray
    labels: np.ndarray
    classes: int
    weights: np.ndarray


def mutual_information(data: States) -> np.ndarray:
    """I(X; C) for each feature, counted on the rows that have it and scaled by their share."""
    nothing = np.zeros_like(data.labels)
    found = np.empty((len(data.sizes), 2))
    others = np.arange(len(data.sizes))
    _information(
        data.labels, data.classes, nothing, 1, data.states, data.sizes, others, data.weights, X_LOG_X, found
    )
    return np.round(found[:, 0] / data.weights.sum(), _DECIMALS)


def conditional_information(
    data: States, features: np.ndarray, threads: int | None, *, less_chance: bool = False
) -> np.ndarray:
    """I(Xi; Xj | C) for each pair of `features`, counted on the rows that have both, scaled by their share.

    `less_chance` subtracts what independent features would show in a sample of this size.
    """
    nats = np.zeros((len(features), len(features)))

    def fill(at: int) -> None:
        feature, found = features[at], np.empty((at, 2))
        own = data.states[feature], data.sizes[feature], data.labels, data.classes
        _information(*own, data.states, data.sizes, features[:at], data.weights, X_LOG_X, found)
        nats[at, :at] = nats[:at, at] = found[:, 0] - less_chance * found[:, 1] / 2

    thread_map(fill, range(len(features)), threads if nats.size * len(data.labels) > _WORTH_THREADS else 1)
    return np.round(nats / data.weights.sum(), _DECIMALS)


@kernel
def _information(
    first: np.ndarray,
    first_size: int,
    given: np.ndarray,
    given_size: int,
    states: np.ndarray,
    sizes: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    found: np.ndarray,
) -> None:
    """For each of `others`: weight times I(first; other | given), and its degrees of freedom."""
    lines = np.empty(
        len(first), np.int32
    )  # missing values are counted in a line and a column that are then ignored
    for row in range(len(first)):
        lines[row] = given[row] * (first_size + 1) + first[row] + 1
    for at in range(len(others)):
        second, width = states[others[at]], sizes[others[at]] + 1
        counts, column_sums = np.zeros(given_size * (first_size + 1) * width), np.zeros(width)
        for row in range(len(first)):
            counts[np.uint64(lines[row] * width + second[row] + 1)] += weights[row]
        nats, freedom = 0.0, 0
        for block in range(given_size):
            total, lines_used, columns_used = 0.0, 0, 0
            for line in range(block * (first_size + 1) + 1, (block + 1) * (first_size + 1)):
                line_sum = 0.0
                for column in range(1, width):
                    count = counts[line * width + column]
                    nats += x_log_x(count, table)
                    line_sum += count
                    column_sums[column] += count
                nats -= x_log_x(line_sum, table)
                total += line_sum
                lines_used += line_sum > 0
            for column in range(1, width):
                nats -= x_log_x(column_sums[column], table)
                columns_used += column_sums[column] > 0
                column_sums[column] = 0.0
            nats += x_log_x(total, table)
            freedom += max(lines_used - 1, 0) * max(columns_used - 1, 0)
        found[at, 0], found[at, 1] = max(nats, 0.0), freedom


@subroutine
def x_log_x(x: float, table: np.ndarray) -> float:
    if x < len(table) and x == int(x):
        return table[int(x)]
    return x * math.log(x) if x > 0 else 0.0
