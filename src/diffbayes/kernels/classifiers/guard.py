"""The score that guards local discretization."""

import math

import numpy as np

from diffbayes.kernels.arrays import Codes, Floats2
from diffbayes.kernels.jit import kernel

_SOFTENING = 0.5


@kernel
def squared_errors(scores: Floats2, labels: Codes) -> np.ndarray:
    errors = np.empty(len(labels))
    for row in range(len(labels)):
        top = -np.inf
        total = 0.0
        squares = 0.0
        own = 0.0
        for label in range(scores.shape[1]):
            top = max(top, scores[row, label])
        for label in range(scores.shape[1]):
            logit = _SOFTENING * (scores[row, label] - top)
            if logit > -25:
                odds = math.exp(logit)
                total += odds
                squares = squares + odds * odds
                own += odds * (label == labels[row])
        errors[row] = squares / (total * total) - 2 * own / total + 1
    return errors
