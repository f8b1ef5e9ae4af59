"""Scoring a family by a regression, from the correlations of some columns for each variable.

A number has a column for its line and some for its bends, and a category one for each state but the first.
The gain is the mutual information of Gaussians. Without bends it is the same in both directions, so that
equivalent graphs score alike (Andrews, Ramsey and Cooper, 2018).
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Floats2, Floats3, Ints
from diffbayes.kernels.jit import subroutine

UNREAD, CATEGORY, ORDERED, NUMBER = range(4)
MAX_COLUMNS = 96  # of a family
_MAX_COEFFICIENTS = 200
_COLLINEAR = 1e-10  # of a column's variance, left by the columns before it


class Trends(NamedTuple):
    kinds: Ints
    is_child: Flags  # whether the variable may have a regression
    starts: Ints  # of each variable's columns
    correlations: Floats3  # (2, columns, columns): of the values, and of normal scores where those differ
    shortfalls: Floats  # in nats a row: by how much a normal distribution misses the values; 0 if alike
    caps: Floats  # the most nats a row that the variable can gain
    scarcities: Floats2  # (variables, variables): all rows, over those that have both
    bends: bool
    tables: bool  # whether a family with a number may be a table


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

    A category's is beyond what a table on its categorical parents has `gained`. The last two are scratch.
    """
    v = family[0]
    has_scores = False
    for member in family:
        if trends.kinds[member] == UNREAD:
            return -np.inf
        has_scores |= trends.shortfalls[member] > 0
    best = _gain(trends, 1, family, rows, arc_cost, rows * trends.caps[v] - gained, factors, columns)
    if has_scores and trends.kinds[v] != CATEGORY:
        shortfall = rows * trends.shortfalls[v]
        plain = _gain(trends, 0, family, rows, arc_cost, rows * trends.caps[v] + shortfall, factors, columns)
        best = max(best, plain - shortfall)
    return best


@subroutine
def _gain(
    trends: Trends,
    layer: int,
    family: np.ndarray,
    rows: float,
    arc_cost: float,
    most: float,
    factors: np.ndarray,
    columns: np.ndarray,
) -> float:
    """Categories come first, then lines, and then each parent's bends if they pay."""
    v = family[0]
    correlations = trends.correlations[layer]
    is_category = trends.kinds[v] == CATEGORY
    own = trends.starts[v + 1] - trends.starts[v] if is_category else 1
    price = own * math.log(max(rows, 8.0)) / 2
    for at in range(own):
        columns[at] = trends.starts[v] + at
        _pivot(correlations, factors[0], columns, 0, at)
    size = own
    gain = 0.0
    cost = 0.0
    for stage in range(3 if trends.bends else 2):
        u = -1
        for _ in range(len(family) - 1):
            u = _next_parent(family, u)  # by number, so that their order in the family changes nothing
            if (trends.kinds[u] == CATEGORY) != (stage == 0):
                continue
            first = trends.starts[u] + (stage == 2)
            stop = trends.starts[u] + 1 if stage == 1 else trends.starts[u + 1]
            if size + stop - first > MAX_COLUMNS or own * (size - own + stop - first) > _MAX_COEFFICIENTS:
                if stage < 2:
                    return -np.inf
                continue
            before = size
            ratio = 1.0
            for column in range(first, stop):
                columns[size] = column
                alone = _pivot(correlations, factors[1], columns, own, size)
                if alone > _COLLINEAR:
                    ratio *= _pivot(correlations, factors[0], columns, 0, size) / alone
                    size += 1
            if stage == 0 and is_category:
                continue
            more = min(-rows / 2 * math.log(ratio + 1e-300), most - gain)
            # Gaps were filled, so that chance gains as much more as the rows with both are fewer.
            charge = trends.scarcities[v, u] * price * (stop - first)
            if stage < 2:
                charge += (trends.scarcities[v, u] - 1) * arc_cost
            if stage < 2 or more > charge:
                gain += more
                cost += charge
            else:
                size = before
    return gain - cost


@subroutine
def _next_parent(family: np.ndarray, after: int) -> int:
    least = 1 << 62
    for at in range(1, len(family)):
        if after < family[at] < least:
            least = family[at]
    return least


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
    left = max(left, _COLLINEAR**2)
    factor[row, row] = 1 / math.sqrt(left) if left > _COLLINEAR / 100 else 0.0  # kept as its inverse
    return left
