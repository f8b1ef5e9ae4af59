"""The posteriors of many rows."""

from collections.abc import Sequence

import numpy as np

from diffbayes.contraction.running import Progress
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.figures import Figure
from diffbayes.inference.numeric.learned.cases import Cases
from diffbayes.inference.numeric.learned.integration import MANY_CASES, integrated
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.inference.numeric.learned.summaries import Numbers, summary_of
from diffbayes.inference.results import ComputedBatch
from diffbayes.labels import Label

_LEAST_EFFECTIVE = 8  # points, for errors that can be trusted


class LearnedBatch(ComputedBatch):
    _is_numeric = True

    def __init__(
        self,
        members: Members,
        batch: BatchEvidence,
        targets: Sequence[Label],
        seed: int,
        progress: Progress | None,
    ) -> None:
        cases = Cases.of_batch(members, batch)
        count = len(cases)
        super().__init__(members.net, targets, np.zeros(count), batch.index, batch.numbers)
        self._asked = {members.positions[v]: v for v in targets}
        self._summaries = {
            v: summary_of(members.each[at], cases.states[at], cases.numbers[at])
            for at, v in self._asked.items()
        }
        self._binned: dict[Label, tuple[np.ndarray, np.ndarray]] = {}
        self._variances = np.zeros(count)
        self._is_exact = np.ones(count, bool)
        with np.errstate(all="ignore"):
            for start, block in cases.blocks():
                self._answer(block, start, seed)
                if progress:
                    progress(start + len(block), count)
        self._is_impossible = ~(self.log_evidence > -np.inf)
        self.log_evidence[self._is_impossible] = -np.inf

    def _answer(self, cases: Cases, start: int, seed: int) -> None:
        wanted = np.zeros(cases.states.shape, bool)
        wanted[list(self._asked)] = True
        split = cases.split(wanted)
        parts = split.parts()
        logs = np.zeros(len(parts.rows))
        variances = np.zeros(len(parts.rows))
        for found in integrated(cases, parts, MANY_CASES, self._asked, seed):
            logs[found.places] = found.log_totals
            is_sound = found.effective >= _LEAST_EFFECTIVE
            variances[found.places] = np.where(is_sound, found.log_errors**2, np.inf)
            self._is_exact[start + found.rows] &= found.is_exact
            for at, v in self._asked.items():
                if len(having := found.having(at)):
                    self._summaries[v].add(found, at, start + found.rows[having])
        rows = slice(start, start + len(cases))
        self.log_evidence[rows] = split.known_factors().sum(axis=0) + np.bincount(
            parts.rows, logs, len(cases)
        )
        self._variances[rows] = np.bincount(parts.rows, variances, len(cases))

    def _probabilities(self, name: Label) -> tuple[np.ndarray, np.ndarray]:
        if (v := self._target(name)) not in self._binned:
            values, errors = self._summaries[v].binned()
            values[self._is_impossible] = np.nan
            errors[~self.reliable] = 1
            errors[self._is_impossible] = 0
            self._binned[v] = values, errors
        return self._binned[v]

    def array(self, variable: Label) -> np.ndarray:
        return self._probabilities(variable)[0]

    def error(self, variable: Label) -> np.ndarray:
        return self._probabilities(variable)[1]

    @property
    def exact(self) -> np.ndarray:
        return self._is_exact

    @property
    def reliable(self) -> np.ndarray:
        return self._variances < np.inf

    @property
    def log_evidence_bounds(self) -> np.ndarray:
        errors = np.sqrt(np.where(self._is_impossible, 0, self._variances))
        return self.log_evidence[:, None] + np.outer(errors, [-1, 1])

    def _estimates(self, variable: Label, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(summary := self._summaries[variable], Numbers):
            values, errors = summary.estimates(figure.checked(self.net.intervals[variable]))
        else:
            values, errors = super()._estimates(variable, figure)
        return np.where(self._is_impossible, np.nan, values), np.where(self.reliable, errors, np.inf)
