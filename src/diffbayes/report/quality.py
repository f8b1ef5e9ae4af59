"""How good a classifier's answers are, on the rows whose class is known."""

import numpy as np
import pandas as pd

from diffbayes.plot.quality import Reliability, plausible_range, reliability
from diffbayes.report.answers import Answers

_CLOSE_ENOUGH = 0.03  # between claimed and found shares
_TOO_VAGUE = 0.25  # the width of a share's interval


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
        self.verdict = _verdict(reliability(confidence, is_right))


def _verdict(bands: Reliability) -> str:
    """Whether what the model claims comes true as often, as far as these rows can tell."""
    beyond_chance = np.maximum(bands.claimed - bands.high, bands.low - bands.claimed).clip(0)
    if np.average(beyond_chance, weights=bands.rows) <= _CLOSE_ENOUGH:
        return "vague" if np.average(bands.high - bands.low, weights=bands.rows) > _TOO_VAGUE else "sound"
    excess = np.average(bands.claimed - bands.right, weights=bands.rows)
    return "uneven" if abs(excess) < _CLOSE_ENOUGH else "high" if excess > 0 else "low"
