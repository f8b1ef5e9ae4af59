"""Finding each value's bin."""

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Floats2, Ints
from diffbayes.kernels.jit import kernel


@kernel
def find_states(values: Floats2, limits: Floats, starts: Ints, states: Codes2) -> None:
    for row in range(values.shape[0]):
        for feature in range(values.shape[1]):
            value = values[row, feature]
            low = starts[feature]
            span = starts[feature + 1] - starts[feature]
            while span > 1:  # a binary search without a branch that depends on the value
                half = span >> 1
                low += half * (limits[np.uint64(low + half - 1)] <= value)
                span -= half
            states[row, feature] = low - starts[feature] if value == value else -1
