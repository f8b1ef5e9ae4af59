"""Scoring a family of numbers by its trend: a regression of normal scores, which is a Gaussian copula.

Fine bins make a table too costly for a third parent, and coarse ones leave a dependence that only a false arc
can take up. Where numbers simply rise or fall together, a trend has neither fault.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.jit import subroutine
from diffbayes.kernels.rows import CodedRows

MAX_MEMBERS = 8

_MAX_TIED = 0.15  # a column with more of its weight on one value is too far from normal
_MAX_BEND = 0.01  # the share of what a line leaves that a cubic may explain
_ROWS_AT_ONCE = 1 << 14
_LEAST_RESIDUAL = 1e-3  # of a variance; ranks in atoms are no more exact


class Trends(NamedTuple):
    places: np.ndarray  # of each variable among the correlations, or -1
    correlations: np.ndarray
    rows: float  # the fewest that any correlation is from

    @classmethod
    def of(cls, atoms: CodedRows, variables: Sequence[int], *, are_straight: bool = False) -> "Trends":
        """Among the `variables`, which are numbers in fine bins, that have few ties and no bent relation.

        In a resample, whose repeated rows would look like bends, those that `are_straight` are taken on
        trust.
        """
        terms, total = {}, atoms.weights.sum()
        for v in variables:
            counts = family_counts(atoms, [v])
            if counts.sum() >= total / 2 and counts.max() <= _MAX_TIED * counts.sum():
                terms[v] = _polynomials(counts / counts.sum())
        products, (squares, shared) = (
            np.zeros((3, len(terms), len(terms))),
            np.zeros((2, len(terms), len(terms))),
        )
        for start in range(0, len(atoms) if terms else 0, _ROWS_AT_ONCE):
            states, weights = (
                each[..., start : start + _ROWS_AT_ONCE] for each in (atoms.states, atoms.weights)
            )
            values = np.stack([own[:, states[v]] for v, own in terms.items()], axis=1)
            known = states[list(terms)] >= 0
            products += values @ (values[0] * weights).T
            squares += (values[0] ** 2 * weights) @ known.T
            shared += (known * weights) @ known.T
        straight, *bent = np.round(products / np.sqrt(squares * squares.T).clip(1e-300), 10)
        by_chance = 2 * math.log(1 + 20 * straight.size) / shared.clip(1)  # exceeded once in 20 tables
        is_bent = np.square(bent).sum(axis=0) > (_MAX_BEND + by_chance) * (1 - straight**2).clip(
            _LEAST_RESIDUAL
        )
        kept = np.flatnonzero(are_straight | ~(is_bent | is_bent.T).any(axis=0))
        places = np.full(len(atoms.sizes), -1)
        places[np.array(list(terms), int)[kept]] = range(len(kept))
        pairs = np.ix_(kept, kept)
        return cls(places, straight[pairs], float(shared[pairs].min(initial=total)))


def _polynomials(shares: np.ndarray) -> np.ndarray:
    """(3, atoms + 1): orthonormal ones of the normal scores, of degree 1 to 3. The last is 0, for missing."""
    powers = np.vander(ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9)), 4, increasing=True)
    triangle = np.linalg.cholesky(powers.T * shares @ powers)
    return np.pad(np.linalg.solve(triangle, powers.T)[1:], [(0, 0), (0, 1)])


@subroutine
def trend_gain(trends: Trends, family: np.ndarray, factor: np.ndarray) -> float:
    """BIC's gain when a variable is regressed on the others of its `family`.

    `factor` is scratch for Cholesky's.
    """
    residual = 1.0
    for member in family:
        if trends.places[member] < 0 or len(family) > MAX_MEMBERS:
            return -np.inf
    for i in range(len(family)):  # the variable itself last
        for j in range(i + 1):
            one, other = (
                trends.places[family[len(family) - 1 - i]],
                trends.places[family[len(family) - 1 - j]],
            )
            residual = trends.correlations[one, other]
            for k in range(j):
                residual -= factor[i, k] * factor[j, k]
            factor[i, j] = residual / factor[j, j] if j < i else math.sqrt(max(residual, _LEAST_RESIDUAL))
    log_rows = math.log(max(trends.rows, 1.0))
    return -trends.rows / 2 * math.log(max(residual, _LEAST_RESIDUAL)) - (len(family) - 1) / 2 * log_rows
