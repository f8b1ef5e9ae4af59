"""Hidden subtypes: clusters of each class's rows, which carry what many features have in common."""

import math

import numpy as np

from diffbayes.classifiers.family import Groups
from diffbayes.classifiers.grid import Grid
from diffbayes.runtime.jit import kernel

_MOST_A_CLASS = 60
_REFINEMENTS = 2


def find_subtypes(grid: Grid, density: float, rng: np.random.Generator) -> Groups:
    """About `density` times the root of its weight for each class, by a few steps of k-means."""
    data = grid.data
    of_rows, classes = np.empty(len(data.labels), np.int32), list[int]()
    for label in range(data.classes):
        rows = slice(*np.searchsorted(data.labels, [label, label + 1]))
        weights = data.weights[rows]
        count = min(int(density * math.sqrt(weights.sum()) + rng.random()), len(weights), _MOST_A_CLASS)
        clusters = (
            _cluster(grid.points[rows], weights, count, rng) if count > 1 else np.zeros(len(weights), int)
        )
        of_rows[rows] = len(classes) + clusters
        classes += [label] * (clusters.max() + 1)
    return Groups(of_rows, data.weights, np.array(classes))


def _cluster(points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's cluster, numbered from 0 without a hole."""
    centres = points[np.argpartition(rng.exponential(size=len(points)) / weights, count - 1)[:count]]
    return _k_means(points, weights, centres)


@kernel
def _k_means(points: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Plain loops and not BLAS, whose rounding changes with its number of threads."""
    count, axes = starts.shape
    centres, masses = np.empty((axes, count), np.float32), np.ones(count)
    sums, distances = np.empty((count, axes)), np.empty(count, np.float32)
    for cluster in range(count):
        for axis in range(axes):
            sums[cluster, axis] = starts[cluster, axis]
    clusters = np.empty(len(points), np.int64)
    for _ in range(_REFINEMENTS + 1):
        for cluster in range(count):
            for axis in range(axes):
                centres[axis, cluster] = sums[cluster, axis] / masses[cluster] if masses[cluster] else np.inf
                sums[cluster, axis] = 0.0
            masses[cluster] = 0.0
        for row in range(len(points)):
            for cluster in range(count):
                distances[cluster] = 0.0
            for axis in range(axes):
                value = points[row, axis]
                for cluster in range(count):
                    gap = centres[axis, cluster] - value
                    distances[cluster] += gap * gap
            nearest = 0
            for cluster in range(count):
                if distances[cluster] < distances[nearest]:
                    nearest = cluster
            clusters[row] = nearest
            masses[nearest] += weights[row]
            for axis in range(axes):
                sums[nearest, axis] += weights[row] * points[row, axis]
    numbers, used = np.empty(count, np.int64), 0
    for cluster in range(count):
        numbers[cluster] = used
        used += masses[cluster] > 0
    for row in range(len(points)):
        clusters[row] = numbers[clusters[row]]
    return clusters
