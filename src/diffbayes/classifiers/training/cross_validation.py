"""Cross-validation inside a fit: what members make of rows that they have never seen.

Leaving a row out of the counts would be cheaper, but the row has by then helped to choose the structure, the
latent classes and the smoothing. On a wide table of pure noise, such scores are nearly always right.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.fitted.lookup import look_up
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.sample import LabelledRows

_FOLDS = 5
_ENOUGH_ROWS = 150  # outside the largest class; further folds are not run
_MAX_ROWS, _MIN_OF_A_CLASS = 3000, 30  # judged in one fold


class HeldOut(NamedTuple):
    scores: np.ndarray  # (members, rows, classes): log P(features | class)
    labels: np.ndarray
    weights: np.ndarray
    known: np.ndarray  # how many features each row has


class CrossValidation:
    """Deals the rows, which are sorted by class, to folds in turn. Each observation is dealt by itself."""

    def __init__(self, data: LabelledRows, observations: np.ndarray) -> None:
        self._data, self._copies = data, observations
        sizes = np.bincount(data.labels, self._copies)
        self._can_spare = (sizes > 1)[data.labels]
        self.folds = int(min(_FOLDS, np.ceil(_FOLDS * _ENOUGH_ROWS / max(sizes.sum() - sizes.max(), 1))))

    def run(self, fit: Callable[[LabelledRows], Sequence[PackedNetwork]]) -> HeldOut:
        """For each fold, `fit` members on the other rows and judge them on its own."""
        data, ends, parts = self._data, np.cumsum(self._copies), []
        for fold in range(self.folds):
            shares = np.diff((ends + fold) // _FOLDS, prepend=0) / self._copies * self._can_spare
            members = fit(data.reweighted(data.weights * (1 - shares)))
            judged = data.reweighted(_thinned(data.labels, data.weights * shares, data.classes))
            states = np.ascontiguousarray(judged.states[:-1].T)
            scores = [look_up(member, states) - np.log(member.class_prior) for member in members]
            parts.append((np.array(scores), judged.labels, judged.weights, (states >= 0).sum(axis=1)))
        all_scores, *by_row = zip(*parts, strict=True)
        return HeldOut(np.concatenate(all_scores, axis=1), *map(np.concatenate, by_row))


def _thinned(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Of a large class, evenly spaced rows stand for the rest. A rare class keeps all of its rows."""
    most, thinned = max(_MAX_ROWS // classes, _MIN_OF_A_CLASS), np.zeros(len(weights))
    present = np.flatnonzero(weights)
    for rows in np.split(present, np.flatnonzero(np.diff(labels[present])) + 1):
        if len(rows) <= most:
            thinned[rows] = weights[rows]
        else:
            running = np.cumsum(weights[rows])
            picks = np.searchsorted(running, (np.arange(most) + 0.5) * running[-1] / most)
            np.add.at(thinned, rows[picks], running[-1] / most)
    return thinned
