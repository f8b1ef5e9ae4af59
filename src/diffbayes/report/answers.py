"""A classifier's answers for the rows of a table."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.analysis import explain
from diffbayes.data.weights import WEIGHT, in_rows, row_weights, weighed
from diffbayes.network import Label, Labels
from diffbayes.plot.quality import class_labels
from diffbayes.report.reasons import Reasons

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier

_MAX_BARS = 8
_MAX_CASES = 100_000  # of a table of counts; more would not change a picture


class Answers:
    """`values` is the `table` as the model encodes it. `truth` has None where a row's class is not known.

    `focus` is the position of the class that the reader has asked about, if any. `counts` says how
    many rows each is worth.
    """

    def __init__(
        self,
        model: "Classifier",
        X: Any,
        y: Any = None,
        focus: Label = None,
        weights: ArrayLike | None = None,
        frequency_weights: bool | None = None,
    ) -> None:
        self.model = model
        self.values = model._encode(X)
        self.table = model._aligned(X).set_axis(model.ensemble_.schema.names, axis=1)
        self.classes = class_labels(model.classes_.tolist())
        names = Labels(model.ensemble_.class_labels, "class")
        self.focus = (
            None
            if focus is None
            else names.index(str(focus) if isinstance(focus, pd.Interval) else focus, loose=True)
        )
        self.log_probabilities = self.log_posteriors(self.values)
        least = np.finfo(float).eps  # a classifier reaches 0 and 1 only by rounding
        most = 1 - least if len(self.classes) > 1 else 1
        self.probabilities = np.exp(self.log_probabilities).clip(least, most)
        self.predicted = self.classes[self.log_probabilities.argmax(axis=1)]
        self.confidence = self.probabilities.max(axis=1)

        self.truth = class_labels([None] * len(self.table) if y is None else y, len(self.table))
        spelled = {c: self.classes[at] for c in set(self.truth) - {None} if (at := names.find(c)) is not None}
        self.truth[:] = [spelled.get(label, label) for label in self.truth]
        self.known = pd.notna(self.truth)
        self.is_right = self.truth == self.predicted
        self.counts = row_weights(self.table, weights)
        if weights is not None:
            cells = pd.DataFrame(self.values).assign(truth=self.truth)
            counted = in_rows(weighed(cells, self.counts), list(cells), frequency_weights)[0][WEIGHT]
            self.counts = counted.reindex(cells.index, fill_value=0).to_numpy()
        self.is_weighted = bool((self.counts != 1).any())

    def cases(self) -> np.ndarray:
        """Positions of rows, each as often as it counts, to be read as an unweighted table."""
        ends = np.cumsum(self.counts)
        size = round(min(ends[-1], max(len(ends), _MAX_CASES))) or 1
        return ends.searchsorted((np.arange(size) + 0.5) * ends[-1] / size)

    def log_posteriors(self, values: np.ndarray) -> np.ndarray:
        return self.model.ensemble_.log_posteriors(values, self.model._threads)

    def predictions(self) -> list[tuple[object, int, float]]:
        """Each class that is predicted, commonest first, with its rows and their mean probability."""
        rows = pd.DataFrame({"size": self.counts, "mean": self.counts * self.confidence})
        groups = rows.groupby(self.predicted, sort=False).sum().query("size > 0")
        groups["mean"] /= groups["size"]
        return list(groups.sort_values("size", ascending=False, kind="stable").itertuples())

    def telling_rows(self) -> dict[int, str]:
        """A few rows worth explaining, by position, and what makes each so."""
        ordered = np.sort(self.log_probabilities, axis=1)
        margins = ordered[:, -1] - ordered[:, -min(2, len(self.classes))]
        is_wrong = self.known & ~self.is_right
        picks = dict[int, str]()
        for label in pd.Series(self.predicted[~is_wrong]).value_counts().index[:2]:
            rows = np.flatnonzero((self.predicted == label) & ~is_wrong)
            median = int(rows[np.argsort(margins[rows], kind="stable")[len(rows) // 2]])
            picks[median] = "right" if self.known[median] else "typical"
        picks.setdefault(int(margins.argmin()), "closest")
        if is_wrong.any():
            picks[int(np.where(is_wrong, margins, -1).argmax())] = "mistake"
        if self.focus is not None:
            chances = self.log_probabilities[:, self.focus]
            picks.setdefault(int(chances.argmax()), "likeliest")
            if (is_missed := is_wrong & (self.truth == self.classes[self.focus])).any():
                picks[int(np.where(is_missed, chances, np.inf).argmin())] = "missed"
        return picks

    def reasons(self, at: int) -> Reasons:
        cells = self.table.iloc[[at], ~np.isnan(self.values[at])].astype(object).iloc[0]
        why = explain(
            self.model, cells, state=self.predicted[at] if self.focus is None else self.classes[self.focus]
        )
        why["value"] = cells[why.index]  # a reader knows the cell, not the range that it is in
        return Reasons(why, _MAX_BARS)
