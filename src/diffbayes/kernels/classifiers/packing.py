"""Rounding tables to 16-bit fractions."""

from typing import Annotated

import numpy as np

from diffbayes.kernels.arrays import Floats3
from diffbayes.kernels.jit import kernel

WHOLE = np.iinfo(np.uint16).max


@kernel
def round_running_sums(table: Floats3, parts: Annotated[np.ndarray, np.uint16, 3]) -> None:
    contexts, states, groups = table.shape
    sums = np.empty(groups)
    for context in range(contexts):
        for group in range(groups):
            sums[group] = 0.5
        for state in range(states):
            for group in range(groups):
                before = np.int32(sums[group])
                sums[group] += table[context, state, group] * (WHOLE - states)
                parts[context, state, group] = np.int32(sums[group]) - before + 1
