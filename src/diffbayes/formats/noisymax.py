"""The full table of a noisy-MAX node."""

from collections.abc import Sequence

import numpy as np

from diffbayes.errors import FormatError

_ROUNDING = 1e-6


def expand_noisy_max(leak: np.ndarray, causes: Sequence[np.ndarray]) -> np.ndarray:
    """P(C | P1, ..., Pk), where C is the highest of the levels that the leak and each parent bring about.

    The arguments are cumulative, lowest level first: `leak[y]` is P(the leak's level <= y), and
    `causes[i][y, x]` is P(parent i's level <= y) when that parent is in state x.
    """
    at_most = leak
    for cause in causes:
        at_most = at_most[..., None] * cause.reshape(len(leak), *[1] * (at_most.ndim - 1), -1)
    table = np.diff(at_most, axis=0, prepend=0)
    if not table.min() >= -_ROUNDING:
        raise FormatError("its noisy-MAX parameters give a negative or undefined probability")
    return np.maximum(table, 0, out=table)
