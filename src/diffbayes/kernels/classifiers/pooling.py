"""Pooling the members' answers."""

import math

import numpy as np

from diffbayes.kernels.arrays import Floats2
from diffbayes.kernels.jit import kernel


@kernel
def sum_known(values: Floats2, intercepts: Floats2) -> np.ndarray:
    """Each row's sum of the intercepts of the features that it has."""
    sums = np.zeros((len(values), intercepts.shape[1]))
    for row in range(len(values)):
        for feature in range(values.shape[1]):
            if values[row, feature] == values[row, feature]:
                for label in range(sums.shape[1]):
                    sums[row, label] += intercepts[feature, label]
    return sums


@kernel
def normalised(logs: Floats2) -> np.ndarray:
    """The log-softmax of each row, in place. SciPy's takes longer than the look-up itself."""
    for row in range(len(logs)):
        top = -np.inf
        total = 0.0
        for label in range(logs.shape[1]):
            top = max(top, logs[row, label])
        for label in range(logs.shape[1]):
            logs[row, label] -= top
            total += math.exp(logs[row, label]) if logs[row, label] > -50 else 0.0
        log_total = math.log(total)
        for label in range(logs.shape[1]):
            logs[row, label] -= log_total
    return logs
