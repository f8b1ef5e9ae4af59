"""Scoring a family of numbers by its trend: a regression of normal scores."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats2, Ints
from diffbayes.kernels.jit import subroutine

MAX_MEMBERS = 8
LEAST_RESIDUAL = 1e-3  # of a variance; ranks in atoms are no more exact


class Trends(NamedTuple):
    places: Ints  # of each variable among the correlations, or -1
    correlations: Floats2
    are_patchy: Flags  # by variable: so often empty that its tables would mostly echo the draws
    rows: float
    parent_cost: float  # in nats


@subroutine
def trend_gain(trends: Trends, family: np.ndarray, factor: np.ndarray) -> float:
    """The gain when a variable is regressed on the others of its `family`.

    `factor` is scratch for Cholesky's.
    """
    residual = 1.0
    for member in family:
        if trends.places[member] < 0 or len(family) > MAX_MEMBERS:
            return -np.inf
    for i in range(len(family)):  # the variable itself last
        for j in range(i + 1):
            one = trends.places[family[len(family) - 1 - i]]
            other = trends.places[family[len(family) - 1 - j]]
            residual = trends.correlations[one, other]
            for k in range(j):
                residual -= factor[i, k] * factor[j, k]
            factor[i, j] = residual / factor[j, j] if j < i else math.sqrt(max(residual, LEAST_RESIDUAL))
    return -trends.rows / 2 * math.log(max(residual, LEAST_RESIDUAL)) - (len(family) - 1) * trends.parent_cost
