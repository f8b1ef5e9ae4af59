"""Filtering the sequences of a table, for a network with formulas."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.unseen import Unseen
from diffbayes.inference.batch_evidence import frame_numbers
from diffbayes.inference.scores import score_columns
from diffbayes.streaming.following import Follower
from diffbayes.temporal.numeric.queries import warn_if_poor
from diffbayes.temporal.numeric.results import BYTES_A_NUMBER, Answers, Steps
from diffbayes.temporal.numeric.sheet import findings

_BYTES_OF_DRAWS = 1 << 27  # of one piece of a table


class NumericFollower(Follower):
    """Its columns are those of `score`."""

    def __init__(self, *arguments: Any) -> None:
        self._unreliable = 0
        super().__init__(*arguments)
        self.max_rows = min(self.max_rows, 1 + _BYTES_OF_DRAWS // (BYTES_A_NUMBER * (1 + len(self._targets))))

    def _findings(self, frame: pd.DataFrame, unseen: Unseen) -> np.ndarray:
        first = self._beliefs.net.first
        states = super()._findings(frame, unseen)
        numbers = frame_numbers(
            self.reader.schema, frame, {v: v for v in first.intervals if v in self.reader.columns}
        )
        return findings(states, {first._variable_labels.positions[v]: own for v, own in numbers.items()})

    def _columns(self, answers: Answers, rows: np.ndarray | slice) -> Iterable[tuple[str, np.ndarray]]:
        steps = Steps(answers, rows, None)
        self._unreliable += int(np.sum(~steps.reliable))
        return score_columns(steps, True, self._levels)

    def _traced_values(self, answers: Answers, rows: np.ndarray) -> np.ndarray:
        from diffbayes.plot.over_time import traced  # which loads Matplotlib

        return traced(Steps(answers, rows, None)).to_numpy()

    def warn_of_estimates(self) -> None:
        warn_if_poor(self._unreliable)
