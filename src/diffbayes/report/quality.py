"""How good a classifier's answers are, on the rows whose class is known."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from diffbayes.classifiers.metrics import default_focus, ranking
from diffbayes.plot.quality import plausible_range, reliability
from diffbayes.report.answers import Answers
from diffbayes.report.calibration import judge_class, overall_verdict

_THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)


class Quality:
    """`classes` has a row for each true class, commonest first; `mistakes` counts (true, predicted) pairs."""

    def __init__(self, answers: Answers) -> None:
        known = answers.known & (answers.counts > 0)
        pairs = pd.DataFrame({"true": answers.truth, "predicted": answers.predicted}, dtype=object)[known]
        confidence = answers.confidence[known]
        is_right = answers.is_right[known]
        counts = answers.counts[known]
        pairs = pairs.assign(rows=counts, hits=counts * is_right)
        self.rows = round(counts.sum())
        self.accuracy = np.average(is_right, weights=counts)
        self.confidence = np.average(confidence, weights=counts)
        self.expected_accuracy = plausible_range(self.accuracy, counts.sum())
        mistakes = pairs[~is_right].groupby(["true", "predicted"], sort=False)["rows"].sum()
        self.mistakes = mistakes.sort_values(ascending=False, kind="stable").round().astype(int)
        classes = pairs.groupby("true", sort=False)[["rows", "hits"]].sum()
        classes["called"] = (
            pairs.groupby("predicted", sort=False)["rows"].sum().reindex(classes.index, fill_value=0)
        )
        classes["recall"] = classes["hits"] / classes["rows"]
        classes["share"] = classes["rows"] / counts.sum()
        classes["rows"] = classes["rows"].round().astype(int)
        self.classes = classes.sort_values("share", ascending=False, kind="stable")
        self.unseen = self.classes["rows"][~self.classes.index.isin(answers.classes)]
        self.never_predicted = self.classes["rows"][self.classes["called"] == 0].drop(self.unseen.index)
        self.verdict = overall_verdict(reliability(confidence, is_right, counts))
        codes = pd.Index(answers.classes, dtype=object).get_indexer(pairs["true"])
        self.calibration = [
            judge_class(label, answers.probabilities[known, at], codes == at, len(answers.classes), counts)
            for at, label in enumerate(answers.classes)
        ]
        self.balanced_accuracy = self.classes["recall"].mean()
        self.focus = (
            default_focus(codes, len(answers.classes), counts) if answers.focus is None else answers.focus
        )
        self._codes = codes
        self._counts = counts
        self._probabilities = np.exp(answers.log_probabilities[known])
        self.ranking = ranking(codes, self._probabilities, self.focus, counts)

    def thresholds(self) -> Iterator[tuple[float, int, float, float]]:
        """Each threshold that picks further rows for the `focus`, their number, recall and precision."""
        of_class = self._counts * (self._codes == self.focus)
        before = 0
        for threshold in _THRESHOLDS:
            is_picked = self._probabilities[:, self.focus] >= threshold
            picked = self._counts[is_picked].sum()
            found = of_class[is_picked].sum()
            if picked > before:
                yield threshold, round(picked), found / of_class.sum(), found / picked
            before = picked
