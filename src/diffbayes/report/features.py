"""Which features a classifier goes by, and how their values divide among the classes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from diffbayes import plot
from diffbayes.plot.quality import commonest
from diffbayes.report.answers import Answers

_MAX_SAMPLED, _MIN_SAMPLED = 2000, 30
_MAX_ALONE, _MIN_ALONE = 100, 20  # rows; with all else blank they are slow
_MAX_CELLS = 1e8  # looked up to weigh the features: for each, every network passes over the sample
_IN_DETAIL = 6
_MAX_CATEGORIES = 150
_MAX_CLASS_COLUMNS = 3
_ROUNDING = 1e-6


class Features:
    """`importance` has a row for each feature that is not `empty`, weightiest first, from `sampled` rows.

    `alone` is the mean share of the probability that moves to other classes when the feature is the first
    to be known, and `last` when it is the last. Either by itself misleads where features repeat each
    other. `changed` is the share of rows that get another prediction without it.
    """

    def __init__(self, answers: Answers) -> None:
        self._answers, names, (rows, columns) = answers, answers.table.columns, answers.table.shape
        affordable = _MAX_CELLS / columns**2 / len(answers.model.ensemble_.members)
        size = int(np.clip(affordable, _MIN_SAMPLED, _MAX_SAMPLED))
        chosen = np.random.default_rng(0).permutation(rows)[:size]
        self.sampled, self.empty = len(chosen), names[answers.table.isna().all()].tolist()
        effects = pd.DataFrame(_effects(answers, chosen, size), names, ["alone", "last", "changed"])
        order = np.argsort(-effects["alone"] - effects["last"], kind="stable")
        self.importance = effects.iloc[order].drop(self.empty)
        self.used = self.importance[self.importance["alone"] + self.importance["last"] > _ROUNDING]
        self.strongest = self.used["alone"].nlargest(1)
        self.most_needed = self.used.sort_values(["changed", "last"])["changed"].tail(1)

    def details(self) -> Iterator[dict[str, object]]:
        """For the weightiest: a picture of its `cuts`, or how each of its categories divides into classes."""
        answers = self._answers
        for feature in self.used.index[:_IN_DETAIL]:
            column, at = answers.table[feature], answers.table.columns.get_loc(feature)
            is_true = (answers.known & column.notna().to_numpy()).any()
            classes = answers.truth if is_true else answers.predicted
            facts: dict[str, object]
            if answers.model.categories_[at] is None:
                facts = {"cuts": plot.cuts(answers.model, answers.table, classes, at)}
            else:
                facts = _categories(column, classes)
            yield {"feature": feature, "is_true": is_true, **facts}


def _effects(answers: Answers, chosen: np.ndarray, size: int) -> Iterator[tuple[float, float, float]]:
    sample, whole = answers.values[chosen], answers.log_probabilities[chosen]
    prior = answers.log_posteriors(np.full_like(sample[:1], np.nan))
    # Evenly spaced in a column's sorted cells, a few stand well for all.
    few = np.clip(size // 20, _MIN_ALONE, _MAX_ALONE)
    spaced = np.sort(sample, axis=0)[((np.arange(few) + 0.5) * len(sample) / few).astype(int)]
    for at in range(sample.shape[1]):
        is_it = np.arange(sample.shape[1]) == at
        alone = answers.log_posteriors(np.where(is_it, spaced, np.nan))
        without = answers.log_posteriors(np.where(is_it, np.nan, sample))
        changed = np.mean(without.argmax(axis=1) != whole.argmax(axis=1))
        yield _moved(prior, alone), _moved(without, whole), changed


def _moved(log_before: np.ndarray, log_after: np.ndarray) -> float:
    return float(np.abs(np.exp(log_after) - np.exp(log_before)).sum(axis=1).mean() / 2)


def _categories(column: pd.Series, classes: np.ndarray) -> dict[str, object]:
    """The commonest categories, each with its rows and their classes' shares; the classes, if few."""
    pairs = pd.DataFrame({"category": column.to_numpy(object), "class": classes}).dropna()
    groups, sizes = pairs.groupby("category", sort=False)["class"], pairs["category"].value_counts()
    shown = sizes.head(_MAX_CATEGORIES).items()
    rows = [(label, size, groups.get_group(label).value_counts(normalize=True)) for label, size in shown]
    is_few = pairs["class"].nunique() <= _MAX_CLASS_COLUMNS
    labels = commonest(pairs["class"].to_numpy(), _MAX_CLASS_COLUMNS)[0] if is_few else []
    return {"categories": rows, "classes": labels, "left_out": len(sizes) - len(rows)}
