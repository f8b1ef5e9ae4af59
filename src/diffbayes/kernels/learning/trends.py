"""Scoring a family by a regression, from the correlations of some columns for each variable.

A number has a column for its line and some for its bends, and a category one for each state but the first.
The gain is the mutual information of Gaussians. Without bends it is the same in both directions, so that
equivalent graphs score alike (Andrews, Ramsey and Cooper, 2018).
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Bytes2, Flags, Floats, Floats2, Floats3, Ints
from diffbayes.kernels.jit import subroutine
from diffbayes.kernels.learning.switches import Switches

UNREAD, CATEGORY, ORDERED, NUMBER = range(4)
MAX_COLUMNS = 96  # of a family
_MAX_COEFFICIENTS = 200
_ROWS_A_COLUMN = 5  # with fewer, some columns always fit
_LEAST_EFFECT = 1e-4  # nats a row, which is a partial correlation of 0.014
_COLLINEAR = 1e-12  # of a column's variance, left by the columns before it


class Trends(NamedTuple):
    kinds: Ints
    is_child: Flags  # whether the variable may have a regression
    starts: Ints  # of each variable's columns
    correlations: Floats3  # of the columns, in each view of the rows; those of one variable are uncorrelated
    views: Ints  # for each variable: the one that it is scored on
    entropies: Floats  # in nats a row; infinite for a number
    scarcities: Floats2  # (variables, variables): all rows, over those that have both
    bends: Bytes2  # (children, parents): whether bends are worth a try
    tables: Bytes2  # the same for a table, where either is a number
    discount: float  # nats off the cost of each parent
    switches: Switches


@subroutine
def trend_gain(
    trends: Trends,
    family: np.ndarray,
    rows: float,
    arc_cost: float,
    gained: float,
    factors: np.ndarray,
    columns: np.ndarray,
) -> float:
    """Of a variable followed by its parents, less the cost of its coefficients.

    A category's is beyond what a table on its categorical parents has `gained`. The last two arguments keep
    the work of the last call, so this is quickest when only the last parent changes.
    """
    v = family[0]
    correlations = trends.correlations[trends.views[v]]
    is_category = trends.kinds[v] == CATEGORY
    own = trends.starts[v + 1] - trends.starts[v] if is_category else 1
    price = own * coefficient_cost(rows)
    size = 0
    for at in range(own):
        _append(correlations, factors, columns, own, at, trends.starts[v] + at)
        size += 1
    left = 1.0  # of the variable's variance
    cost = 0.0
    for stage in range(2):  # categories, and then lines
        for at in range(1, len(family)):
            u = family[at]
            if trends.kinds[u] == UNREAD or trends.kinds[v] == UNREAD:
                return -np.inf
            if (trends.kinds[u] == CATEGORY) == stage:
                continue
            width = 1 if stage else trends.starts[u + 1] - trends.starts[u]
            if not _has_room(size + width, own, rows):
                return -np.inf
            share = 1.0
            for column in range(trends.starts[u], trends.starts[u] + width):
                share *= _append(correlations, factors, columns, own, size, column)
                size += 1
            if stage or not is_category:
                left *= share
                # Gaps were filled, so that chance gains as much more as the rows with both are fewer.
                cost += trends.scarcities[v, u] * (price * width + arc_cost - trends.discount) - arc_cost
    cost += 2 * own * (size - own) * (size - own - 1) / rows  # as in AICc; the same for equivalent graphs
    half = max(rows - 3, 0.0) / 2  # with Bartlett's correction
    most = max(rows * trends.entropies[v] - gained, 1e-9)
    gain = -half * math.log(max(left, _COLLINEAR))
    u = _next_bent(trends, family, -1)  # by number, so that their order in the family changes nothing
    while u < len(trends.kinds) and left > _COLLINEAR:
        width = trends.starts[u + 1] - trends.starts[u] - 1
        if _has_room(size + width, own, rows):
            share = 1.0
            for at in range(width):
                share *= _append(correlations, factors, columns, own, size + at, trends.starts[u] + 1 + at)
            more = -half * math.log(max(share, _COLLINEAR))
            if is_category:  # a Gaussian overstates a step, which is better left to a table
                more *= math.exp(-(2 * gain + more) / rows / own) / 2
            charge = trends.scarcities[v, u] * price * width
            if _saturated(gain + more, most) - _saturated(gain, most) > charge:
                gain += more
                cost += charge
                size += width
        u = _next_bent(trends, family, u)
    return _saturated(gain, most) - cost


@subroutine
def coefficient_cost(rows: float) -> float:
    """BIC's, but among very many rows an effect must still be large enough to matter."""
    return max(math.log(max(rows, 8.0)) / 2, _LEAST_EFFECT * rows)


@subroutine
def _has_room(columns: int, own: int, rows: float) -> bool:
    return columns <= min(MAX_COLUMNS, rows / _ROWS_A_COLUMN) and own * (columns - own) <= _MAX_COEFFICIENTS


@subroutine
def _saturated(gain: float, entropy: float) -> float:
    """A variable can gain no more than its entropy. For two Gaussian classes this is right within 2%."""
    share = max(gain, 0.0) / entropy
    return gain / math.sqrt(math.sqrt(1 + share * share * share * share))


@subroutine
def _next_bent(trends: Trends, family: np.ndarray, after: int) -> int:
    least = len(trends.kinds)
    for at in range(1, len(family)):
        if after < family[at] < least and trends.bends[family[0], family[at]]:
            least = family[at]
    return least


@subroutine
def _append(
    correlations: np.ndarray, factors: np.ndarray, columns: np.ndarray, own: int, row: int, column: int
) -> float:
    """The share of the variable's variance that is left after one more column.

    That is also the share of the column's variance that the variable's `own` leave. So there are two
    factors, with and without those. `columns` ends with the number of their rows that still hold.
    """
    if row >= columns[-1] or columns[row] != column:
        columns[row] = column
        columns[-1] = row + 1
        alone = _pivot(correlations, factors[1], columns, min(own, row), row)
        with_own = _pivot(correlations, factors[0], columns, 0, row)
        factors[0, row, -1] = min(with_own / alone, 1.0) if alone > _COLLINEAR else 1.0
    return factors[0, row, -1]


@subroutine
def _pivot(correlations: np.ndarray, factor: np.ndarray, columns: np.ndarray, first: int, row: int) -> float:
    """Add a row to Cholesky's factor. Gives the variance that the columns from `first` leave of its own."""
    left = correlations[columns[row], columns[row]]
    for j in range(first, row):
        value = correlations[columns[row], columns[j]]
        for k in range(first, j):
            value -= factor[row, k] * factor[j, k]
        factor[row, j] = value = value * factor[j, j]
        left -= value * value
    factor[row, row] = 1 / math.sqrt(left) if left > _COLLINEAR else 0.0  # kept as its inverse
    return max(left, 0.0)
