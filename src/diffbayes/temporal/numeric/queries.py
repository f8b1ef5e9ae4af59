"""Frames and online filters, for a network with formulas or regressions."""

import copy
import warnings
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, as_pandas
from diffbayes.errors import counted
from diffbayes.inference import BatchPosterior, Posterior
from diffbayes.inference.chains import NO_LIKELIHOODS, Tape, step_limits
from diffbayes.inference.evidence import Findings, Likelihoods, Targets
from diffbayes.labels import Label
from diffbayes.network.numeric.spread import Between, Spread
from diffbayes.network.slices import Slices
from diffbayes.temporal.beliefs import impossible_at
from diffbayes.temporal.filtering import Filter, checked_steps
from diffbayes.temporal.numeric.beliefs import NumericBeliefs
from diffbayes.temporal.numeric.discretizing import discretized
from diffbayes.temporal.numeric.results import Answers, OneStep, Steps
from diffbayes.temporal.numeric.sheet import findings
from diffbayes.temporal.queries import Query, asked


def warn_if_poor(count: int | np.integer) -> None:
    """Of the steps that are not reliable."""
    if count:
        warnings.warn(
            f"too few simulated histories fit the findings, so in {counted(int(count), 'step')} estimates "
            "may be off by more than their errors; `reliable` tells which. A vague prior or a stray finding "
            "can cause this",
            RuntimeWarning,
            stacklevel=4,
        )


class NumericQuery(Query):
    """Its `indices` are rows of `findings`."""

    def __init__(self, net: Slices, frame: Frame, *, seed: int = 0, **options: Any) -> None:
        first = net.first
        frame, ranges = _without_ranges(as_pandas(frame), net)
        super().__init__(net, frame, **options)
        self.seed = seed
        size = len(net.variables)
        places = self.sequences.places
        self.indices = findings(self.indices)
        positions = first._variable_labels.positions
        for v, numbers in self.numbers.items():
            self.indices[places, size + positions[v]] = numbers
        for v, ends in ranges.items():
            self.indices[places, 2 * size + positions[v] :: size] = ends

    def filter(self, targets: Targets) -> BatchPosterior:
        beliefs, tape = self._begun()
        return self._steps(beliefs._answer(tape, asked(self.net.first, targets)))

    def smooth(self, targets: Targets) -> BatchPosterior:
        beliefs, tape = self._begun()
        with np.errstate(all="ignore"):
            answers = beliefs.pass_over(tape, asked(self.net.first, targets)).smooth()
        return self._steps(answers)

    def predict(self, targets: Targets) -> BatchPosterior:
        beliefs, tape = self._begun()
        with np.errstate(all="ignore"):
            behind = beliefs.pass_over(tape, [])  # first, since it fills the tape's gaps where it can
            answers = behind.filter({}, beliefs.pass_over(tape, asked(self.net.first, targets), True))
        return self._steps(answers)

    def path(self) -> pd.DataFrame:
        """On intervals that suit the numbers as these sequences have them."""
        net = self.net
        size = len(self.net.variables)
        numbers = [v for v in net.variables if v in net.first._numeric]
        beliefs, tape = self._begun()
        answers = beliefs._answer(tape, numbers)
        if (impossible := answers.log_evidence == -np.inf).any():
            raise impossible_at(self.sequences.place(impossible))
        values = {v: self._likely_values(answers, v) for v in numbers}
        plain = copy.copy(self)
        plain.net = discretized(net, values)
        first = plain.net.first
        plain.indices = np.nan_to_num(self.indices[:, :size], nan=-1).astype(np.int32)
        plain.weights = np.ones((len(plain.indices), first._state_count))
        for at, v in enumerate(net.variables):
            if len(self.weights) and v not in net.first._self_cut:
                plain.weights[:, first._spans[v]] = self.weights[:, net.first._spans[v]]
            if v in numbers:
                number, lows, highs = self.indices[:, size + at :: size].T
                is_lost = (plain.indices[:, at] >= 0) & np.isnan(number)
                is_weighed = len(self.weights) and (self.weights[:, net.first._spans[v]] != 1).any()
                if v in net.first._self_cut and (is_lost.any() or is_weighed):
                    raise ValueError(f"a path needs the findings of {v!r} as numbers or ranges")
                plain.indices[~is_lost, at] = first.intervals[v].positions(number[~is_lost])
                for row in np.flatnonzero(~np.isnan(lows)).tolist():
                    shares = Spread(first.intervals[v], (lows[row], highs[row])).shares
                    plain.weights[row, first._spans[v]] *= shares
        warnings.warn(
            "a path needs states, so this one is of the discretized network, in which numbers are intervals",
            stacklevel=3,
        )
        return Query.path(plain)

    def _likely_values(self, answers: Answers, v: Label) -> np.ndarray:
        """Not those of the vaguest steps, whose range would leave no intervals for the others."""
        channel = answers.channels[v]
        means = answers.means[:, channel]
        stds = answers.stds[:, channel]
        if not len(means):
            return np.zeros(1)
        is_kept = stds <= 4 * np.median(stds)
        return (means[is_kept, None] + stds[is_kept, None] * np.arange(-3, 4)).ravel()

    def _begun(self) -> tuple[NumericBeliefs, Tape]:
        beliefs = NumericBeliefs(self.net, frozenset(), self.limits, self.seed)
        is_first = self.sequences.steps == 0
        beliefs.add(int(is_first.sum()))
        return beliefs, beliefs.tape(np.cumsum(is_first) - 1, self.indices, self.weights)

    def _steps(self, answers: Answers) -> BatchPosterior:
        self._warn_if_impossible(answers.log_evidence)
        warn_if_poor(np.count_nonzero(~answers.is_reliable))
        return Steps(answers, self.sequences.places, self.sequences.frame.index)


def _without_ranges(frame: pd.DataFrame, net: Slices) -> tuple[pd.DataFrame, dict[Label, np.ndarray]]:
    """The frame with empty cells in place of the ranges of its numbers, and the (rows, 2) ends of those."""
    ranges = {}
    for at, (name, cells) in enumerate(frame.items()):
        if name in net.first._numeric and cells.dtype == object:
            is_range = np.array([isinstance(cell, Between) for cell in cells], bool)
            if is_range.any():
                ranges[name] = np.full((len(cells), 2), np.nan)
                ranges[name][is_range] = [cell.ends(net.first.intervals[name]) for cell in cells[is_range]]
                frame = frame.copy(deep=False)
                frame.isetitem(at, cells.mask(is_range).infer_objects().array)
    return frame, ranges


class NumericFilter(Filter):
    def _new_beliefs(self, complete: frozenset[Label], seed: int = 0, **limits: Any) -> NumericBeliefs:
        return NumericBeliefs(self.net, complete, step_limits(**limits), seed)

    def update(
        self, evidence: Findings = None, targets: Targets = None, likelihoods: Likelihoods = None
    ) -> Posterior:
        first = self.net.first
        case, index = self._case(evidence, likelihoods)
        size = len(first.variables)
        positions = first._variable_labels.positions
        states = np.full((1, size), -1)
        for v, found in case.observed.items():
            is_number = v in first._numeric and v in case.numbers
            states[0, positions[v]] = (
                first.intervals[v].positions(np.array(case.numbers[v]))
                if is_number
                else first.states[v].index(found)
            )
        row = findings(states, {positions[v]: number for v, number in case.numbers.items()})
        for v in case.ranges:
            if v in first.intervals:
                row[0, 2 * size + positions[v] :: size] = case.ranges[v]
        weights = case.weights[None] if case.likelihoods else NO_LIKELIHOODS
        answers = self._advance(row, asked(first, targets), index, weights)
        warn_if_poor(np.count_nonzero(~answers.is_reliable))
        return OneStep(answers, case)

    def extend(
        self, frame: Frame, targets: Targets = None, likelihoods: Likelihoods = None
    ) -> BatchPosterior:
        rows = NumericQuery(self.net, frame, likelihoods=likelihoods)
        index = rows.sequences.frame.index
        return _all_steps(
            self._advance(rows.indices, asked(self.net.first, targets), index, rows.weights), index
        )

    def predict(self, steps: int = 1, targets: Targets = None) -> BatchPosterior:
        nothing = self._beliefs.blank(checked_steps(steps))
        variables = asked(self.net.first, targets)
        answers = self._beliefs.copy().advance(np.zeros(steps, np.int64), nothing, variables)
        return _all_steps(answers, pd.RangeIndex(self.steps, self.steps + steps, name="step"))


def _all_steps(answers: Answers, index: pd.Index) -> Steps:
    warn_if_poor(np.count_nonzero(~answers.is_reliable))
    return Steps(answers, slice(None), index)
