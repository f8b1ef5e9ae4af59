"""Fayyad and Irani's cuts: split where the labels' entropy falls most, while that shortens a description."""

import numpy as np

from diffbayes.kernels.information import X_LOG_X
from diffbayes.kernels.learning.mdlp import split_best_first
from diffbayes.learning.discretization.column import SortedColumn


def mdlp_cuts(
    column: SortedColumn,
    labels: np.ndarray,
    max_cuts: float | None = None,
    min_length: int = 3,
    max_depth: int | None = None,
) -> np.ndarray:
    """The cuts of `column` against `labels`, which are small integers from 0, one for each row of the table.

    `max_cuts` is a count, or below 1 a fraction of the rows; the most informative splits are made first.
    An interval with fewer than `min_length` rows is not split. Of equally good cuts the lowest is taken.
    """
    distinct = len(column.values)
    if distinct < 2:
        return np.empty(0)
    if max_cuts and max_cuts < 1:
        max_cuts = max(1, round(max_cuts * column.weights.sum()))
    limits = int(min(max_cuts or distinct, distinct)), float(min_length), min(max_depth or distinct, distinct)
    labels = labels[column.rows].astype(np.int32, copy=False)
    counts = np.zeros((4, labels.max() + 1))
    positions = split_best_first(labels, column.weights, column.starts, counts, X_LOG_X, *limits)
    return column.cuts_before(np.sort(positions))
