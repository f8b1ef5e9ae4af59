"""The answers for the steps of a network with formulas or regressions: normal distributions, or draws."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from diffbayes.inference.evidence import Evidence
from diffbayes.inference.figures import Figure, figure_with_error, usual_figures
from diffbayes.inference.numeric.answer import Estimate, averaged
from diffbayes.inference.results import Accuracy, ComputedBatch, Posterior
from diffbayes.labels import Label
from diffbayes.temporal.numeric.particles import FILTERS, Values, is_diverse
from diffbayes.temporal.numeric.rules import Cell
from diffbayes.temporal.numeric.sheet import Sheet
from diffbayes.temporal.numeric.summing import Joint

KEPT = 256  # of each filter's draws, evenly by rank
BYTES_A_NUMBER = 4 * FILTERS * KEPT
_UNSEEN = 0.003  # the probability that a thousand effective draws may miss altogether


def _between_filters(own: np.ndarray) -> Estimate:
    """From each filter's figure, on axis 1."""
    return averaged(own.swapaxes(0, 1))


class Draws(NamedTuple):
    """Of one number in some rows."""

    rows: np.ndarray
    centres: np.ndarray
    offsets: np.ndarray  # (rows, filters, draws), in single precision

    def below(self, offsets: np.ndarray, is_strict: bool = False) -> Estimate:
        compare = np.less if is_strict else np.less_equal
        value, error = _between_filters(compare(self.offsets, offsets[:, None, None]).mean(axis=2))
        return Estimate(value, error + _UNSEEN)

    def cdf(self, value: float, is_strict: bool = False) -> Estimate:
        return self.below((value - self.centres).astype(np.float32), is_strict)

    def quantile(self, level: float) -> Estimate:
        ranked = np.sort(self.offsets.reshape(len(self.rows), -1))

        def at(levels: Any) -> np.ndarray:
            ranks = np.ceil(levels * ranked.shape[1] - 1).clip(0, ranked.shape[1] - 1)
            return ranked[np.arange(len(ranked)), ranks.astype(np.intp)]

        found = at(np.float64(level))
        reach = np.maximum(self.below(found).error, self.below(found, is_strict=True).error)
        error = np.maximum(at(level + reach) - found, found - at(level - reach))
        return Estimate(self.centres + found, np.where(reach < min(level, 1 - level), error, np.inf))


class Answers:
    """For the rows of a sheet. A number has a normal distribution in the rows that have no `draws` of it."""

    def __init__(self, sheet: Sheet, targets: Sequence[Label]) -> None:
        self.net = sheet.model.net.first
        count = len(sheet.now)
        size = sheet.model.size
        self.channels = dict(zip(targets, sheet.asked, strict=True))
        self.log_evidence = sheet.log_evidence.copy()
        self.log_errors = np.zeros(count)
        self.is_exact = np.ones(count, bool)
        self.is_reliable = np.ones(count, bool)
        self.means = sheet.now[:, : 2 * size].copy()
        """By channel, as are the next three."""
        self.stds, self.mean_errors, self.std_errors = np.zeros((3, count, 2 * size))
        self.draws: dict[Label, list[Draws]] = {v: [] for v in targets if v in self.net._numeric}
        self.states: dict[Label, Estimate] = {}
        for v in targets:
            if v not in self.draws:
                found = sheet.now[:, self.channels[v], None] == np.arange(len(self.net.states[v]))
                self.states[v] = Estimate(found.astype(float), np.zeros(found.shape))

    def record(self, rows: np.ndarray, values: Values, is_wanted: np.ndarray) -> None:
        """From (rows, draws) `values`, of the channels that are wanted in each row."""
        for v, channel in self.channels.items():
            if not (flags := is_wanted[rows, channel]).any():
                continue
            own = rows[flags]
            draws = values[Cell(channel)].reshape(len(rows), FILTERS, -1)[flags]
            self.is_exact[own] = False
            self.is_reliable[own] &= is_diverse(draws)
            if v in self.draws:
                self._record_number(v, own, draws)
                continue
            shares = [(draws == state).mean(axis=2) for state in range(len(self.net.states[v]))]
            found = _between_filters(np.stack(shares, axis=2))
            self.states[v].value[own] = found.value
            self.states[v].error[own] = found.error + _UNSEEN

    def record_joint(self, row: int, joint: Joint) -> None:
        for v, channel in self.channels.items():
            if Cell(channel) in joint.cells:
                self.states[v].value[row] = np.exp(joint.of([Cell(channel)]))

    def _record_number(self, v: Label, rows: np.ndarray, draws: np.ndarray) -> None:
        at = rows, self.channels[v]
        self.means[at], self.mean_errors[at] = _between_filters(draws.mean(axis=2))
        variance, error = _between_filters(np.square(draws - self.means[at][:, None, None]).mean(axis=2))
        self.stds[at] = np.sqrt(variance)
        self.std_errors[at] = np.sqrt(variance + error) - self.stds[at]
        if (every := draws.shape[2] // KEPT) > 1:
            ranks = every * np.arange(KEPT) + np.arange(FILTERS)[:, None] % every
            draws = np.take_along_axis(np.sort(draws), ranks[None], 2)
        centres = draws[:, 0, draws.shape[2] // 2].copy()
        self.draws[v].append(Draws(rows, centres, (draws - centres[:, None, None]).astype(np.float32)))

    def spoil(self, flags: np.ndarray) -> None:
        """These rows are impossible."""
        self.log_evidence[flags] = -np.inf
        self.means[flags] = self.stds[flags] = np.nan
        for probabilities, _ in self.states.values():
            probabilities[flags] = np.nan

    def figure(self, v: Label, figure: Figure, is_strict: bool = False) -> Estimate:
        """Of a number, on the scale of its cuts."""
        channel = self.channels[v]
        means = self.means[:, channel]
        stds = self.stds[:, channel]
        if figure.kind == "mean":
            return Estimate(means, self.mean_errors[:, channel])
        if figure.kind == "std":
            return Estimate(stds, self.std_errors[:, channel])
        with np.errstate(all="ignore"):
            if figure.kind == "quantile":
                values = means + np.where(stds > 0, stds * ndtri(figure.at), 0)
            else:
                is_below = means < figure.at if is_strict else means <= figure.at
                values = np.where(stds == 0, is_below, ndtr((figure.at - means) / stds))
            errors = np.zeros(len(values))
            for own in self.draws[v]:
                found = own.cdf(figure.at, is_strict) if figure.kind == "cdf" else own.quantile(figure.at)
                values[own.rows], errors[own.rows] = found
        return Estimate(np.where(np.isnan(means), np.nan, values), errors)

    def probabilities(self, v: Label) -> Estimate:
        if v not in self.states:
            intervals = self.net.intervals[v]
            ends = (-math.inf, *intervals.cuts.tolist(), math.inf)
            below = np.array([self.figure(v, Figure("cdf", end), not intervals.right_closed) for end in ends])
            errors = np.minimum(below[1:, 1] + below[:-1, 1], 1)
            self.states[v] = Estimate(np.diff(below[:, 0], axis=0).T, errors.T)
        return self.states[v]


class Steps(ComputedBatch):
    """Some of the rows of the answers."""

    def __init__(self, answers: Answers, rows: np.ndarray | slice, index: pd.Index | None) -> None:
        super().__init__(answers.net, answers.channels, answers.log_evidence[rows], index)
        self._answers = answers
        self._rows = rows

    def array(self, variable: Label) -> np.ndarray:
        return self._answers.probabilities(self._target(variable)).value[self._rows]

    def error(self, variable: Label) -> np.ndarray:
        return self._answers.probabilities(self._target(variable)).error[self._rows]

    @property
    def exact(self) -> np.ndarray:
        return self._answers.is_exact[self._rows]

    @property
    def reliable(self) -> np.ndarray:
        return self._answers.is_reliable[self._rows]

    @property
    def settled(self) -> np.ndarray:
        return self.exact

    @property
    def log_evidence_bounds(self) -> np.ndarray:
        return self.log_evidence[:, None] + self._answers.log_errors[self._rows, None] * [-1, 1]

    def _estimates(self, variable: Label, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
        """Each row's figure, and its error."""
        if variable in self._answers.draws:
            values, errors = self._answers.figure(variable, figure.checked(self.net.intervals[variable]))
            return values[self._rows].copy(), errors[self._rows].copy()
        known = self._answers.means[self._rows, self._answers.channels[variable] + len(self.net.variables)]
        return figure_with_error(
            self.net, variable, figure, self.array(variable), self.error(variable), known
        )


class OneStep(Posterior):
    """The only row of the answers."""

    def __init__(self, answers: Answers, case: Evidence) -> None:
        steps = self._steps = Steps(answers, slice(None), None)
        low, high = steps.log_evidence_bounds[0].tolist()
        accuracy = None if steps.exact[0] else Accuracy(np.empty(0), (low, high), bool(steps.reliable[0]))
        log_evidence = float(steps.log_evidence[0])
        spans: Mapping[Label, slice] = steps._spans
        super().__init__(case.net, spans, np.empty(0), log_evidence, case.observed, case.numbers, accuracy)
        self._ranges = case.ranges

    def array(self, variable: Label) -> np.ndarray:
        return self._steps.array(variable)[0]

    def _errors(self, variable: Label) -> np.ndarray:
        return self._steps.error(variable)[0]

    @property
    def settled(self) -> bool:
        return self.exact

    def _estimate(self, variable: Label, figure: Figure, *, is_quiet: bool = False) -> tuple[float, float]:
        if variable not in self.net._numeric:
            return super()._estimate(variable, figure)
        values, errors = self._steps._estimates(variable, figure)
        return float(values[0]), float(errors[0])

    def _shown(self, variable: Label) -> list[tuple[Label, float]] | None:
        if variable not in self.net._numeric or variable in self._numbers:
            return None
        figures = usual_figures((0.05, 0.95))
        return [(name, self._estimate(variable, figure)[0]) for name, figure in figures.items()]
