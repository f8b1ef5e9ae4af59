"""Cuts that ignore the class: equal weight and equal width."""

import numpy as np

from diffbayes.learning.discretization.column import SortedColumn

_ROUNDING = 1e-9


def quantile_cuts(column: SortedColumn, bins: int) -> np.ndarray:
    """At most `bins - 1` cuts that leave about the same weight in each bin."""
    return column.cuts_before(quantile_positions(column.masses(), bins))


def quantile_positions(masses: np.ndarray, bins: int, shift: float = 0.0) -> np.ndarray:
    """Where each bin but the first starts, when `masses` are split into `bins` runs of like weight.

    A mass that could fill a bin gets one to itself, and the others share the remaining bins.
    `shift` moves the quantiles by that part of a bin.
    """
    if len(masses) <= bins:
        return np.arange(1, len(masses))
    share = masses.sum() / bins
    heavy = np.flatnonzero(masses >= share * (1 - _ROUNDING))
    while 0 < len(heavy) < bins:
        share = np.delete(masses, heavy).sum() / (bins - len(heavy))
        before, heavy = heavy, np.flatnonzero(masses >= share * (1 - _ROUNDING))
        if len(heavy) <= len(before):
            break
    capped = np.minimum(masses, share)
    below = np.concatenate([[0], np.cumsum(capped)])
    quantiles = (np.arange(1, bins) + shift - _ROUNDING) * below[-1] / bins
    positions = np.searchsorted(below[:-1] + capped / 2, quantiles)
    chosen = sorted({0, len(masses), *positions.tolist(), *heavy.tolist(), *(heavy + 1).tolist()})

    # Cuts around heavy masses may be too many. Those after one go last, the heaviest's last of all.
    while len(chosen) > bins + 1:
        protection = np.zeros(len(masses) + 1)
        protection[heavy] = share / 2
        protection[heavy + 1] = masses[heavy]
        merged = below[chosen[2:]] - below[chosen[:-2]]
        del chosen[1 + np.lexsort([merged, protection[chosen[1:-1]]])[0]]
    return np.array(chosen[1:-1], dtype=np.int64)


def uniform_cuts(column: SortedColumn, bins: int) -> np.ndarray:
    """`bins - 1` evenly spaced cuts between the least and the greatest value."""
    values = column.values
    if len(values) < 2:
        return np.empty(0)
    low, high, parts = values[0], values[-1], np.arange(1, bins) / bins
    cuts = low * (1 - parts) + high * parts
    # A value that only rounding puts below a cut is on it, or a change of units would change its bin.
    slack = 4 * np.spacing(max(abs(low), abs(high)))
    nearest = values[np.searchsorted(values, cuts - slack).clip(1, len(values) - 1)]
    return np.unique(np.where(nearest <= cuts + slack, nearest, cuts).clip(np.nextafter(low, high), high))
