"""A classifier's answers for a table, and what can be measured from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

_MOST_SAMPLED, _LEAST_SAMPLED = 2000, 30
_MOST_CELLS = 2e7  # looked up to weigh the features: each feature takes one pass over the sample


@dataclass(frozen=True)
class Answers:
    """`truth` has each row's class as an object, or None where it is not known."""

    model: Any
    features: pd.DataFrame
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

    @cached_property
    def names(self) -> list[str]:
        return list(getattr(self.model, "feature_names_in_", [f"x{at}" for at in self.features.columns]))

    def importance(self) -> pd.DataFrame:
        """For each feature, what blanking it does to a sample of rows, weightiest first.

        `shift` is the mean share of the probability that goes to other classes, and `changed` the share of
        rows that get another prediction. `attrs["rows"]` is the size of the sample.
        """
        rows, columns = self.features.shape
        size = int(np.clip(_MOST_CELLS / columns**2, _LEAST_SAMPLED, _MOST_SAMPLED))
        chosen = np.random.default_rng(0).permutation(rows)[:size]
        sample, before = self.features.iloc[chosen], self.log_probabilities[chosen]
        effects = []
        for at in range(columns):
            blanked = sample.copy(deep=False)
            blanked.isetitem(at, np.full(len(sample), np.nan))
            after = self.model.predict_log_proba(blanked)
            shift = np.abs(np.exp(after) - np.exp(before)).sum(axis=1).mean() / 2
            effects.append((shift, np.mean(after.argmax(axis=1) != before.argmax(axis=1))))
        frame = pd.DataFrame(effects, self.names, ["shift", "changed"])
        frame = frame.sort_values("shift", ascending=False, kind="stable")
        frame.attrs["rows"] = len(chosen)
        return frame

    def telling_rows(self) -> dict[int, str]:
        """A few rows worth explaining, by position, and what makes each so."""
        ordered = np.sort(self.log_probabilities, axis=1)
        margins = ordered[:, -1] - ordered[:, -min(2, len(self.classes))]
        is_wrong, picks = self.known & ~self.is_right, dict[int, str]()
        for label in pd.Series(self.predicted[~is_wrong]).value_counts().index[:2]:
            rows = np.flatnonzero((self.predicted == label) & ~is_wrong)
            picks[int(rows[np.argsort(margins[rows], kind="stable")[len(rows) // 2]])] = (
                "A typical prediction"
            )
        picks.setdefault(int(margins.argmin()), "The closest call")
        if is_wrong.any():
            picks[int(np.where(is_wrong, margins, -1).argmax())] = "The most confident mistake"
        return picks
