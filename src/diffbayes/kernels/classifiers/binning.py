"""Finding each value's bin."""

import numpy as np

from diffbayes.kernels.jit import kernel


@kernel
def find_states(values: np.ndarray, limits: np.ndarray, starts: np.ndarray, states: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for feature in range(values.shape[1]):
            value = values[row, feature]
            low, span = starts[feature], starts[feature + 1] - starts[feature]
            while span > 1:  # a binary search without a branch that depends on the value
                half = span >> 1
                low += half * (limits[np.uint64(low + half - 1)] <= value)
                span -= half
            states[row, feature] = low - starts[feature] if value == value else -1
