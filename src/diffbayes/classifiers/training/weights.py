"""Row weights, split into what they say of the rows within a class and of the classes' shares.

Tables are conditional on the class, so making a class heavier must not make its rows seem more numerous.
"""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from diffbayes.kernels.rows import effective_weights
from diffbayes.network import Label, Labels


def split_weights(weights: np.ndarray, labels: np.ndarray, are_counts: bool) -> tuple[np.ndarray, np.ndarray]:
    """How many rows each row counts as, and for each class what one such row weighs."""
    if are_counts or weights.min() == weights.max():
        return weights if are_counts else np.ones(len(weights)), np.ones(labels.max() + 1)
    counts = np.empty(len(weights))
    for rows in np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1]):
        counts[rows] = effective_weights(weights[rows])
    return counts, np.bincount(labels, effective_weights(weights)) / np.bincount(labels, counts)


def class_factors(
    class_weight: Mapping[Label, float] | str | None, classes: list[Label], totals: np.ndarray
) -> np.ndarray:
    """What `class_weight` multiplies each class by. `totals` are the classes' weights without it."""
    if isinstance(class_weight, str):
        return 1 / totals
    factors = np.ones(len(classes))
    known = Labels(classes, "class", "in class_weight")
    unknown = [label for label in class_weight or () if known.find(label) is None]
    if unknown and len(class_weight or ()) - len(unknown) < len(classes):  # else a fold merely lacks a class
        known.index(unknown[0])
    for label, factor in (class_weight or {}).items():
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise ValueError(f"the class_weight of {label!r} must be a number from 0 up, not {factor!r}")
        if label not in unknown:
            factors[known.index(label)] = factor
    if not factors.any():
        raise ValueError("every class_weight is zero")
    return factors
