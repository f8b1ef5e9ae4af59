"""What a regression has missed, by how much alike the residuals of neighbouring rows are."""

from collections.abc import Sequence

import numpy as np

from diffbayes.causal.basis import Block
from diffbayes.causal.regression import Regression

_MOST_ROWS = 2000
_BY_CHANCE = 3.0  # standard errors of the correlation
_ATTENUATION = 2.0  # since even the nearest row is some way off, and shares only part of a pattern
_JITTER = 1e-4  # which breaks ties, or else the rows' order by their outcome would


def missed_share(fit: Regression, blocks: Sequence[Block]) -> float:
    """The share of the residuals' variance that is a pattern in the `blocks`; 0 unless that is clear."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(_distinct_rows(fit, blocks))[:_MOST_ROWS]
    lines = np.vstack([block.columns[block.bends == 0][:, rows] for block in blocks])
    ranks = np.array([np.searchsorted(np.sort(line), line) for line in lines])
    places = ranks / len(rows) + rng.normal(0, _JITTER, lines.shape)
    distances = (places**2).sum(axis=0) - 2 * places.T @ places
    clusters = fit.units.clusters[rows]
    distances[clusters[:, None] == clusters] = np.inf
    residuals = (fit.target - fit.mean(fit.design))[rows]
    products = residuals * residuals[distances.argmin(axis=1)]
    # Many pairs come twice, once from each of their rows.
    error = np.sqrt(2 * (np.bincount(clusters, products - products.mean()) ** 2).sum())
    shown = (products.sum() - _BY_CHANCE * error) / (residuals @ residuals or 1)
    return float(np.clip(_ATTENUATION * shown, 0, 1))


def _distinct_rows(fit: Regression, blocks: Sequence[Block]) -> np.ndarray:
    """Of those that were fitted. A row is no neighbour of its own copy, however their gaps were filled."""
    lines = [
        fit.target,
        *(line * block.known for block in blocks for line in block.columns[block.bends == 0]),
    ]
    keys = np.sum([np.sin(1 + at) * line for at, line in enumerate(lines)], axis=0)
    rows = np.flatnonzero(fit.weights)
    return rows[np.unique(keys[rows], return_index=True)[1]]
