"""Latent classes: clusters of each class's rows, which carry what many features have in common."""

import math

import numpy as np

from diffbayes.classifiers.training.binned import BinnedData
from diffbayes.kernels.classifiers.clustering import move_to_means, nearest
from diffbayes.kernels.classifiers.families import Groups

_MAX_A_CLASS = 60
_REFINEMENTS = 2
_ROWS_A_CENTRE = 50  # are enough to place it


def find_latent_classes(binned: BinnedData, density: float, rng: np.random.Generator) -> Groups:
    """About `density` times the root of its weight for each class, by a few steps of k-means."""
    data = binned.data
    of_rows = np.empty(len(data.labels), np.int32)
    classes = list[int]()
    for label in range(data.classes):
        rows = slice(*np.searchsorted(data.labels, [label, label + 1]))
        weights = data.weights[rows]
        count = min(int(density * math.sqrt(weights.sum()) + rng.random()), len(weights), _MAX_A_CLASS)
        clusters = (
            _cluster(binned.points[rows], weights, count, rng) if count > 1 else np.zeros(len(weights), int)
        )
        of_rows[rows] = len(classes) + clusters
        classes += [label] * (clusters.max() + 1)
    return Groups(of_rows, data.weights, np.array(classes))


def _cluster(points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's cluster, numbered from 0 without a hole.

    A missing value adds no distance. If it stood at the mean, a class with many would seem to favour that.
    """
    drawn = np.argsort(rng.exponential(size=len(points)) / weights)[: _ROWS_A_CENTRE * count]
    some = points[drawn]
    centres = points[drawn[:count]].T.copy()
    for axis in np.flatnonzero(np.isnan(centres).any(axis=1)):
        missing = np.isnan(centres[axis])
        values = some[::-1, axis]
        centres[axis, missing] = np.resize(values[~np.isnan(values)], missing.sum())
    for _ in range(_REFINEMENTS):
        move_to_means(centres, some, weights[drawn], nearest(some, centres))
    clusters = nearest(points, centres)
    return (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]
