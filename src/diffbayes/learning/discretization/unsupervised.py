"""Cuts that ignore the class: equal weight and equal width."""

import numpy as np

from diffbayes.data.bins import quantile_positions
from diffbayes.learning.discretization.column import SortedColumn


def quantile_cuts(column: SortedColumn, bins: int) -> np.ndarray:
    """At most `bins - 1` cuts that leave about the same weight in each bin."""
    return column.cuts_before(quantile_positions(column.masses(), bins))


def uniform_cuts(column: SortedColumn, bins: int) -> np.ndarray:
    """`bins - 1` evenly spaced cuts between the least and the greatest value."""
    values = column.values
    if len(values) < 2:
        return np.empty(0)
    low = values[0]
    high = values[-1]
    parts = np.arange(1, bins) / bins
    cuts = low * (1 - parts) + high * parts
    # A value that only rounding puts below a cut is on it, or a change of units would change its bin.
    slack = 4 * np.spacing(max(abs(low), abs(high)))
    nearest = values[np.searchsorted(values, cuts - slack).clip(1, len(values) - 1)]
    return np.unique(np.where(nearest <= cuts + slack, nearest, cuts).clip(np.nextafter(low, high), high))
