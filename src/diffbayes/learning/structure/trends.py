"""Which numbers rise or fall together, and how closely: the correlations of their normal scores.

Fine bins make a table too costly for a third parent, and coarse ones leave a dependence that only a false arc
can take up. A regression of normal scores, which is a Gaussian copula, has neither fault.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.learning.trends import LEAST_RESIDUAL, Trends
from diffbayes.kernels.rows import CodedRows

_MAX_TIED = 0.15  # a column with more of its weight on one value is too far from normal
_MAX_BEND = 0.01  # the share of what a line leaves that a cubic may explain
_ENOUGH_ROWS = 0.9  # of the emptiest column's
_PATCHY = 0.25  # of a column's cells
_ROWS_AT_ONCE = 1 << 14


def find_trends(atoms: CodedRows, variables: Sequence[int], *, are_straight: bool = False) -> Trends:
    """Among the `variables`, which are numbers in fine bins, that have few ties and no bent relation.

    In a resample, whose repeated rows would look like bends, those that `are_straight` are taken on trust.
    """
    counts = {v: family_counts(atoms, [v]) for v in variables}
    # All trends count as few rows as the emptiest pair has, so an unusually empty column stays out.
    least = np.median([own.sum() for own in counts.values()] or 0) / 2
    terms = {
        v: _polynomials(own / own.sum())
        for v, own in counts.items()
        if own.sum() > least and own.max() <= _MAX_TIED * own.sum()
    }
    total = float(atoms.weights.sum())
    # Correlations from different rows contradict each other, so all take the same if little is lost.
    whole = atoms.weights * (atoms.states[list(terms)] >= 0).all(axis=0)
    if total > whole.sum() >= _ENOUGH_ROWS * min((counts[v].sum() for v in terms), default=0):
        return _scaled(find_trends(atoms.reweighted(whole), list(terms), are_straight=are_straight), atoms)
    products = np.zeros((3, len(terms), len(terms)))
    squares, shared = np.zeros((2, len(terms), len(terms)))
    for start in range(0, len(atoms) if terms else 0, _ROWS_AT_ONCE):
        states = atoms.states[:, start : start + _ROWS_AT_ONCE]
        weights = atoms.weights[start : start + _ROWS_AT_ONCE]
        values = np.stack([own[:, states[v]] for v, own in terms.items()], axis=1)
        known = states[list(terms)] >= 0
        products += values @ (values[0] * weights).T
        squares += (values[0] ** 2 * weights) @ known.T
        shared += (known * weights) @ known.T
    straight, *bent = np.round(products / np.sqrt(squares * squares.T).clip(1e-300), 10)
    by_chance = 2 * math.log(1 + 20 * straight.size) / shared.clip(1)  # exceeded once in 20 tables
    residual = (1 - straight**2).clip(LEAST_RESIDUAL)
    is_bent = np.square(bent).sum(axis=0) > (_MAX_BEND + by_chance) * residual
    kept = np.flatnonzero(are_straight | ~(is_bent | is_bent.T).any(axis=0))
    places = np.full(len(atoms.sizes), -1)
    places[np.array(list(terms), int)[kept]] = range(len(kept))
    pairs = np.ix_(kept, kept)
    fewest = max(float(shared[pairs].min(initial=total)), 1.0)
    return _scaled(Trends(places, straight[pairs], places < 0, fewest, math.log(fewest) / 2), atoms)


def _scaled(trends: Trends, atoms: CodedRows) -> Trends:
    """A table is scored on all rows, with its gaps filled. To compare with that, BIC's gain is scaled up to
    them too, together with the cost of naming a parent.
    """
    rows = float(atoms.weights.sum())
    factor = rows / trends.rows
    cost = factor * trends.parent_cost + (factor - 1) * math.log(len(trends.places))
    gaps = np.array([atoms.weights[line < 0].sum() for line in atoms.states])
    return trends._replace(are_patchy=gaps > _PATCHY * rows, rows=rows, parent_cost=cost)


def _polynomials(shares: np.ndarray) -> np.ndarray:
    """(3, atoms + 1): orthonormal ones of the normal scores, of degree 1 to 3. The last is 0, for missing."""
    powers = np.vander(ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9)), 4, increasing=True)
    triangle = np.linalg.cholesky(powers.T * shares @ powers)
    return np.pad(np.linalg.solve(triangle, powers.T)[1:], [(0, 0), (0, 1)])
