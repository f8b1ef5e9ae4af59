"""Which features a classifier goes by, and how their values divide among the classes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from diffbayes import plot
from diffbayes.plot.quality import commonest
from diffbayes.report.answers import Answers

_MAX_SAMPLED = 2000
_MIN_SAMPLED = 30
_MAX_ALONE = 100  # rows; with all else blank they are slow
_MIN_ALONE = 20
_MAX_CELLS = 1e8  # looked up to weigh the features: for each, every network passes over the sample
_SHORTLIST = 50  # features; weighing all takes time as the square of their number
_SCREENING_BINS = 4
_IN_DETAIL = 6
_MAX_CATEGORIES = 150
_MAX_CLASS_COLUMNS = 3
_ROUNDING = 1e-6


class Features:
    """`importance` has a row for each feature not `empty` or `left_out`, weightiest first, by `sampled` rows.

    `alone` is the mean share of the probability that moves to other classes when the feature is the first
    to be known, and `last` when it is the last. Either by itself misleads where features repeat each
    other. `changed` is the share of rows that get another prediction without it.
    """

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._cases = answers.cases()
        names = answers.table.columns
        columns = answers.table.shape[1]
        affordable = _MAX_CELLS / columns / len(answers.model.ensemble_.members)  # rows to predict, in all
        size = int(np.clip(affordable / columns, _MIN_SAMPLED, _MAX_SAMPLED))
        shuffled = np.random.default_rng(0).permutation(self._cases)
        is_empty = answers.table.isna().all().to_numpy()
        self.sampled = min(size, len(shuffled))
        self.empty = names[is_empty].tolist()
        weighed = np.flatnonzero(~is_empty)
        self.left_out = 0
        if len(weighed) > max(affordable / _MIN_SAMPLED, _SHORTLIST):
            scores = [_association(answers, shuffled[:_MAX_SAMPLED], at) for at in weighed.tolist()]
            weighed = np.sort(weighed[np.argsort(scores, kind="stable")[-_SHORTLIST:]])
            self.left_out = len(scores) - _SHORTLIST
        effects = _effects(answers, shuffled[:size], weighed, np.clip(size // 20, _MIN_ALONE, _MAX_ALONE))
        frame = pd.DataFrame(effects, names[weighed], ["alone", "last", "changed"], dtype=float)
        self.importance = frame.iloc[np.argsort(-frame["alone"] - frame["last"], kind="stable")]
        self.used = self.importance[self.importance["alone"] + self.importance["last"] > _ROUNDING]
        self.strongest = self.used["alone"].nlargest(1)
        self.most_needed = self.used.sort_values(["changed", "last"])["changed"].tail(1)

    def details(self) -> Iterator[dict[str, object]]:
        """For the weightiest: a picture of its `cuts`, or how each of its categories divides into classes."""
        answers = self._answers
        table = self._answers.table.iloc[self._cases]
        for feature in self.used.index[:_IN_DETAIL]:
            column = table[feature]
            at = table.columns.get_loc(feature)
            is_true = (answers.known[self._cases] & column.notna().to_numpy()).any()
            classes = (answers.truth if is_true else answers.predicted)[self._cases]
            facts: dict[str, object]
            if answers.model.categories_[at] is None:
                facts = {"cuts": plot.cuts(answers.model, table, classes, at)}
            else:
                facts = _categories(column, classes, answers)
            yield {"feature": feature, "is_true": is_true, **facts}


def _association(answers: Answers, rows: np.ndarray, at: int) -> float:
    """How much of the variance of the model's probabilities a feature explains, less what chance would."""
    column = answers.values[rows, at]
    centred = answers.probabilities[rows]
    centred = centred - centred.mean(axis=0)
    if answers.model.categories_[at] is None:
        # From both sides, a value that fills a quantile gets a bin to itself.
        cuts = np.sort([*_evenly_spaced(column, _SCREENING_BINS), np.inf])
        column = cuts.searchsorted(column, "left") + cuts.searchsorted(column, "right")
    _, groups, sizes = np.unique(column, return_inverse=True, return_counts=True)
    between = sum((np.bincount(groups, each) ** 2 / sizes).sum() for each in centred.T)
    return between - (len(sizes) - 1) * centred.var(axis=0).sum()


def _evenly_spaced(values: np.ndarray, count: int) -> np.ndarray:
    """Evenly spaced in a column's sorted cells, a few stand well for all."""
    return np.sort(values, axis=0)[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _effects(answers: Answers, chosen: np.ndarray, features: np.ndarray, few: int) -> Iterator[list[float]]:
    sample = answers.values[chosen]
    whole = answers.log_probabilities[chosen]
    prior = answers.log_posteriors(np.full_like(sample[:1], np.nan))
    spaced = _evenly_spaced(sample, few)
    for at in features:
        is_it = np.arange(sample.shape[1]) == at
        alone = answers.log_posteriors(np.where(is_it, spaced, np.nan))
        without = answers.log_posteriors(np.where(is_it, np.nan, sample))
        changed = np.mean(without.argmax(axis=1) != whole.argmax(axis=1))
        yield [_moved(prior, alone), _moved(without, whole), changed]


def _moved(log_before: np.ndarray, log_after: np.ndarray) -> float:
    return float(np.abs(np.exp(log_after) - np.exp(log_before)).sum(axis=1).mean() / 2)


def _categories(column: pd.Series, classes: np.ndarray, answers: Answers) -> dict[str, object]:
    """The commonest categories, each with its rows and their classes' shares; the classes to show."""
    pairs = pd.DataFrame({"category": column.to_numpy(object), "class": classes}).dropna()
    groups = pairs.groupby("category", sort=False)["class"]
    sizes = pairs["category"].value_counts()
    shown = sizes.head(_MAX_CATEGORIES).items()
    scale = answers.counts.sum() / len(column)
    rows = [
        (label, round(size * scale), groups.get_group(label).value_counts(normalize=True))
        for label, size in shown
    ]
    is_few = pairs["class"].nunique() <= _MAX_CLASS_COLUMNS
    order = answers.model.ordered_classes_
    labels = commonest(pairs["class"].to_numpy(), _MAX_CLASS_COLUMNS, order)[0] if is_few else []
    if not is_few and answers.focus is not None:
        labels = [answers.classes[answers.focus]]
    return {"categories": rows, "classes": labels, "left_out": len(sizes) - len(rows)}
