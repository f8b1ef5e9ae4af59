"""Cross-validation inside a fit: what members make of rows that they have never seen.

Leaving a row out of the counts would be cheaper, but the row has by then helped to choose the structure, the
latent classes and the smoothing. On a wide table of pure noise, such scores are nearly always right.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.training.copies import unmerged
from diffbayes.classifiers.training.sample import LabelledRows

_FOLDS = 5
_ENOUGH_ROWS = 300  # outside the largest class; further folds are not run
_ENOUGH_OF_A_RARE_CLASS = 60  # to set its intercept by, if it has so many
_MAX_ROWS = 3000  # judged in one fold
_MIN_OF_A_CLASS = 30
_BLANKED_WEIGHT = 0.25
_MOST_BLANKED = 0.6
_MAX_BLANKED_ROWS = 600


class HeldOut(NamedTuple):
    scores: np.ndarray  # (kinds, rows, classes): log P(features | class)
    labels: np.ndarray
    weights: np.ndarray
    known: np.ndarray  # how much each row has of the features, where a typical row has 1
    is_blanked: np.ndarray  # whether it is a copy of another row, with values taken out at random
    lost: np.ndarray | float = 0.0  # what that took from `known`


Judge = Callable[[LabelledRows, np.ndarray, np.ndarray], np.ndarray]
"""Fits members on some rows, and scores other rows, given their states (features, rows) and `known`."""


class CrossValidation:
    """Deals the rows, which are sorted by class, to folds in turn. Each observation is dealt by itself."""

    def __init__(self, data: LabelledRows, observations: np.ndarray) -> None:
        self._data = data
        self._copies = observations
        sizes = np.bincount(data.labels, self._copies)
        self._can_spare = (sizes > 1)[data.labels]
        rare = sizes[(sizes >= _ENOUGH_OF_A_RARE_CLASS) & (sizes < sizes.mean() / 2)]
        share = max(_ENOUGH_ROWS / max(sizes.sum() - sizes.max(), 1), *_ENOUGH_OF_A_RARE_CLASS / rare, 0)
        self.folds = int(min(_FOLDS, np.ceil(_FOLDS * share)))

    def run(self, judge: Judge, shares: np.ndarray, with_blanks: bool) -> HeldOut:
        """Judge each fold by the others. `shares` says how much each feature adds to `known`.

        Members that are trained for the class lose more than others when values go missing. `with_blanks`
        shows the pool that, even if the table is complete.
        """
        data = self._data
        ends = np.cumsum(self._copies)
        parts = []
        rng = np.random.default_rng(0)
        for fold in range(self.folds):
            own = np.diff((ends + fold) // _FOLDS, prepend=0) / self._copies * self._can_spare
            judged = thinned(data.reweighted(data.weights * own), _MAX_ROWS)
            states = judged.states
            weights = judged.weights
            complete = len(judged)
            lost = np.zeros(complete)
            if with_blanks:
                some = thinned(
                    unmerged(judged, max(_MAX_BLANKED_ROWS // (complete or 1), 1)), _MAX_BLANKED_ROWS
                )
                is_gone = rng.random(some.states.shape) < rng.uniform(0, _MOST_BLANKED, len(some))
                is_gone[-1] = False
                lost = np.r_[lost, np.einsum("f,fr->r", shares, (is_gone & (some.states >= 0))[:-1])]
                states = np.hstack([states, np.where(is_gone, -1, some.states)])
                weights = np.r_[weights, some.weights * _BLANKED_WEIGHT]
            known = np.einsum("f,fr->r", shares, states[:-1] >= 0)
            scores = judge(data.reweighted(data.weights * (1 - own)), states[:-1], known)
            parts.append((scores, states[-1], weights, known, np.arange(len(known)) >= complete, lost))
        all_scores, *by_row = zip(*parts, strict=True)
        return HeldOut(np.concatenate(all_scores, axis=1), *map(np.concatenate, by_row))


def thinned(data: LabelledRows, limit: int) -> LabelledRows:
    """About `limit` rows at most. Of a large class, evenly spaced ones stand for the rest."""
    weights = data.weights
    kept = np.zeros(len(data))
    most = max(limit // data.classes, _MIN_OF_A_CLASS)
    for rows in np.split(np.arange(len(data)), np.flatnonzero(np.diff(data.labels)) + 1):
        if len(rows) <= most:
            kept[rows] = weights[rows]
        else:
            running = np.cumsum(weights[rows])
            picks = np.searchsorted(running, (np.arange(most) + 0.5) * running[-1] / most)
            np.add.at(kept, rows[picks], running[-1] / most)
    return data.reweighted(kept)
