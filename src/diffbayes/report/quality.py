"""How good a classifier's answers are, on the rows whose class is known."""

import pandas as pd

from diffbayes.plot.quality import plausible_range, reliability
from diffbayes.report.answers import Answers
from diffbayes.report.calibration import judge_class, overall_verdict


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
