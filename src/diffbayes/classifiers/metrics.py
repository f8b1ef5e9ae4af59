"""Measures of a classifier that a rare class cannot hide from, and a test of the difference between two."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

_RANKINGS = roc_auc_score, average_precision_score


class Ranking(NamedTuple):
    """How well probabilities tell a class from the rest."""

    roc_auc: float
    average_precision: float


class Difference(NamedTuple):
    """A mean difference over folds, its 95% confidence interval, and the two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float


def default_focus(truth: np.ndarray, classes: int, weights: np.ndarray | float = 1.0) -> int | None:
    """The rarer of two classes. Of more, none stands out."""
    return int(np.sum(weights * (truth == 1)) <= np.sum(weights * (truth == 0))) if classes == 2 else None


def ranking(
    truth: np.ndarray, probabilities: np.ndarray, focus: int | None, weights: np.ndarray | None = None
) -> Ranking | None:
    """For the class at `focus`, or the mean over the classes. None if no class can be judged."""
    found = [
        [measure(is_it, probabilities[:, at], sample_weight=weights) for measure in _RANKINGS]
        for at in (range(probabilities.shape[1]) if focus is None else [focus])
        if 0 < (is_it := truth == at).sum() < len(truth)
    ]
    return Ranking(*np.mean(found, axis=0).tolist()) if found else None


def paired_difference(differences: np.ndarray, folds: int) -> Difference:
    """Student's t on the folds' differences, with Nadeau and Bengio's correction for their shared rows."""
    count = len(differences)
    mean = float(differences.mean())
    error = float(np.sqrt(differences.var(ddof=1) * (1 / count + 1 / (folds - 1))))
    if not error:
        return Difference(mean, mean, mean, float(mean == 0))
    reach = error * float(stats.t.ppf(0.975, count - 1))
    return Difference(mean, mean - reach, mean + reach, float(2 * stats.t.sf(abs(mean) / error, count - 1)))
