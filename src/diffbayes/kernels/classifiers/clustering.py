"""Clustering the rows of one class."""

import numpy as np

from diffbayes.kernels.arrays import Floats, Ints, Singles2
from diffbayes.kernels.jit import kernel


@kernel
def nearest(points: Singles2, centres: Singles2) -> np.ndarray:
    """Of the (axes, count) `centres`. Plain loops and not BLAS, whose rounding changes with its threads."""
    axes, count = centres.shape
    distances = np.empty(count, np.float32)
    clusters = np.empty(len(points), np.int64)
    for row in range(len(points)):
        for cluster in range(count):
            distances[cluster] = 0.0
        for axis in range(axes):
            value = points[row, axis]
            if value == value:
                for cluster in range(count):
                    offset = centres[axis, cluster] - value
                    distances[cluster] += offset * offset
        nearest = row % count  # rows with nothing but missing values spread evenly
        for cluster in range(count):
            if distances[cluster] < distances[nearest]:
                nearest = cluster
        clusters[row] = nearest
    return clusters


@kernel
def move_to_means(centres: Singles2, points: Singles2, weights: Floats, clusters: Ints) -> None:
    axes, count = centres.shape
    sums = np.zeros((count, axes))
    masses = np.zeros((count, axes))
    for row in range(len(points)):
        for axis in range(axes):
            if points[row, axis] == points[row, axis]:
                sums[clusters[row], axis] += weights[row] * points[row, axis]
                masses[clusters[row], axis] += weights[row]
    for cluster in range(count):
        for axis in range(axes):
            if masses[cluster, axis]:
                centres[axis, cluster] = sums[cluster, axis] / masses[cluster, axis]
