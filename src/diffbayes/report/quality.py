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
        known = answers.known
        pairs = pd.DataFrame({"true": answers.truth, "predicted": answers.predicted}, dtype=object)[known]
        confidence, is_right = answers.confidence[known], answers.is_right[known]
        self.rows, self.accuracy, self.confidence = len(pairs), is_right.mean(), confidence.mean()
        self.expected_accuracy = plausible_range(self.accuracy, self.rows)
        self.mistakes = pairs[~is_right].value_counts()
        self.classes = pairs["true"].value_counts().to_frame("rows")
        for column, labels in (("hits", pairs["true"][is_right]), ("called", pairs["predicted"])):
            self.classes[column] = labels.value_counts().reindex(self.classes.index, fill_value=0)
        self.classes["recall"] = self.classes["hits"] / self.classes["rows"]
        self.unseen = self.classes["rows"][~self.classes.index.isin(answers.classes)]
        self.never_predicted = self.classes["rows"][self.classes["called"] == 0].drop(self.unseen.index)
        self.verdict = overall_verdict(reliability(confidence, is_right))
        codes = pd.Index(answers.classes, dtype=object).get_indexer(pairs["true"])
        self.calibration = [
            judge_class(label, answers.probabilities[known, at], codes == at, len(answers.classes))
            for at, label in enumerate(answers.classes)
        ]
        self.balanced_accuracy = self.classes["recall"].mean()
        self.focus = default_focus(codes, len(answers.classes)) if answers.focus is None else answers.focus
        self._codes, self._probabilities = codes, np.exp(answers.log_probabilities[known])
        self.ranking = ranking(codes, self._probabilities, self.focus)

    def thresholds(self) -> Iterator[tuple[float, int, float, float]]:
        """Each threshold that picks further rows for the `focus`, their number, recall and precision."""
        is_it, before = self._codes == self.focus, 0
        for threshold in _THRESHOLDS:
            picked = is_it[self._probabilities[:, self.focus] >= threshold]
            if len(picked) > before:
                yield threshold, (before := len(picked)), picked.sum() / is_it.sum(), picked.mean()
