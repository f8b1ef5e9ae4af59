"""What a classifier says of rows with each of their cells blanked in turn."""

import numpy as np

from diffbayes.classifiers.fitted.ensemble import CELLS_AT_ONCE, FittedEnsemble
from diffbayes.runtime.threads import thread_map


def retract(fitted: FittedEnsemble, values: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The class log-probabilities and log P(known features): of each row, then without each known cell."""
    rows, columns = np.nonzero(~np.isnan(values))
    rows = np.r_[np.arange(len(values)), rows]
    columns = np.r_[np.full(len(values), -1), columns]
    step = max(1, CELLS_AT_ONCE // max(values.shape[1], len(fitted.members) * len(fitted.classes)))

    def answer(start: int) -> tuple[np.ndarray, np.ndarray]:
        is_blanked = columns[start : start + step, None] == np.arange(values.shape[1])
        return fitted.log_posteriors_and_evidence(
            np.where(is_blanked, np.nan, values[rows[start : start + step]])
        )

    posteriors, evidence = zip(*thread_map(answer, range(0, len(rows) or 1, step), threads), strict=True)
    return np.concatenate(posteriors), np.concatenate(evidence)
