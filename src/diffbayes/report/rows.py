"""A classifier's answers for a table, and what can be measured from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

_MAX_SAMPLED, _MIN_SAMPLED = 2000, 30
_MAX_ALONE, _MIN_ALONE = 100, 20  # rows; with all else blank they are slow
_MAX_CELLS = 1e8  # looked up to weigh the features: for each, every network passes over the sample


@dataclass(frozen=True)
class Answers:
    """`truth` has each row's class as an object, or None where it is not known."""

    model: Any
    features: pd.DataFrame
    names: list[str]
    truth: np.ndarray

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        return self.model.predict_log_proba(self.features)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Short of 0 and 1, which a classifier reaches only by rounding."""
        least = np.finfo(float).eps
        return np.exp(self.log_probabilities).clip(least, 1 - least * (len(self.classes) > 1))

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.model.classes_.tolist(), dtype=object)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.classes[self.log_probabilities.argmax(axis=1)]

    @cached_property
    def known(self) -> np.ndarray:
        return pd.notna(self.truth)

    @cached_property
    def is_right(self) -> np.ndarray:
        return self.truth == self.predicted

    def importance(self) -> pd.DataFrame:
        """One row for each feature, weightiest first, from a sample whose size is `attrs["rows"]`.

        `alone` is the mean share of the probability that moves to other classes when the feature is the first
        to be known, and `last` when it is the last. Either by itself misleads where features repeat each
        other. `changed` is the share of rows that get another prediction without it.
        """
        rows, columns = self.features.shape
        size = int(
            np.clip(_MAX_CELLS / columns**2 / len(self.model.member_cuts_), _MIN_SAMPLED, _MAX_SAMPLED)
        )
        chosen = np.random.default_rng(0).permutation(rows)[:size]
        sample, whole = self.features.iloc[chosen], self.log_probabilities[chosen]
        blank = pd.DataFrame(np.nan, range(np.clip(size // 20, _MIN_ALONE, _MAX_ALONE)), sample.columns)
        prior = self.model.predict_log_proba(blank[:1])
        # Evenly spaced in a column's sorted cells, a few stand well for all.
        spaced = ((np.arange(len(blank)) + 0.5) * len(sample) / len(blank)).astype(int)
        effects = []
        for at in range(columns):
            column = sample.iloc[:, at]
            order = np.argsort(pd.factorize(column, sort=True)[0], kind="stable")
            alone = self._predict_with(blank, at, column.array.take(order[spaced]))
            without = self._predict_with(sample, at, np.full(len(sample), np.nan))
            changed = np.mean(without.argmax(axis=1) != whole.argmax(axis=1))
            effects.append((_moved(prior, alone), _moved(without, whole), changed))
        frame = pd.DataFrame(effects, self.names, ["alone", "last", "changed"])
        frame = frame.iloc[np.argsort(-frame["alone"] - frame["last"], kind="stable")]
        frame.attrs["rows"] = len(sample)
        return frame

    def _predict_with(self, rows: pd.DataFrame, at: int, cells: Any) -> np.ndarray:
        altered = rows.copy(deep=False)
        altered.isetitem(at, cells)
        return self.model.predict_log_proba(altered)

    def telling_rows(self) -> dict[int, str]:
        """A few rows worth explaining, by position, and what makes each so."""
        ordered = np.sort(self.log_probabilities, axis=1)
        margins = ordered[:, -1] - ordered[:, -min(2, len(self.classes))]
        is_wrong, picks = self.known & ~self.is_right, dict[int, str]()
        for label in pd.Series(self.predicted[~is_wrong]).value_counts().index[:2]:
            rows = np.flatnonzero((self.predicted == label) & ~is_wrong)
            median = int(rows[np.argsort(margins[rows], kind="stable")[len(rows) // 2]])
            picks[median] = "A typical right answer" if self.known[median] else "A typical prediction"
        picks.setdefault(int(margins.argmin()), "The closest call")
        if is_wrong.any():
            picks[int(np.where(is_wrong, margins, -1).argmax())] = "The most confident mistake"
        return picks


def _moved(log_before: np.ndarray, log_after: np.ndarray) -> float:
    return float(np.abs(np.exp(log_after) - np.exp(log_before)).sum(axis=1).mean() / 2)
