"""Passes over the rows of a sheet. Each row gets the cheapest method that is sound for it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from diffbayes.inference.chains import Limits, Tape
from diffbayes.labels import Label
from diffbayes.temporal.beliefs import stretches
from diffbayes.temporal.numeric import particles
from diffbayes.temporal.numeric.kalman import Gaussian, Kalman
from diffbayes.temporal.numeric.particles import FILTERS, PARTICLES, SHARED, Belief, Moved
from diffbayes.temporal.numeric.results import BYTES_A_NUMBER, Answers
from diffbayes.temporal.numeric.rules import Model
from diffbayes.temporal.numeric.sheet import Sheet
from diffbayes.temporal.numeric.summing import Joint, Sums

_CERTAIN = Gaussian()


class Pass:
    """NumPy's warnings are the caller's to silence."""

    def __init__(
        self,
        model: Model,
        tape: Tape,
        targets: Sequence[Label],
        limits: Limits,
        seed: int,
        is_ahead: bool = False,
    ) -> None:
        self.sheet = sheet = Sheet(model, tape, targets, is_ahead)
        self.answers = Answers(sheet, targets)
        self._kalman = Kalman(sheet)
        self._limits = limits
        self._seed = seed
        self._bytes = 0
        self._is_unknown = ~sheet.is_known
        self._is_not_linear = sheet.is_active & ~self._kalman.is_linear
        self._is_alone = sheet.has_past & ~sheet.is_core.any(axis=1)
        """Whether a row needs no belief and leaves none, so that all such can be simulated at once."""
        drawn = np.flatnonzero(self._is_alone & self._is_not_linear.any(axis=1))
        self._keep(np.count_nonzero(self._is_not_linear[drawn][:, sheet.asked]) * FILTERS * SHARED * 4)
        for rows, values in particles.side_by_side(sheet, drawn, seed):
            self.answers.record(rows, values, self._is_not_linear)
        self.is_pending = ~self._is_alone | self._kalman.is_linear.any(axis=1)

    def _keep(self, size: int | np.integer) -> None:
        self._bytes += int(size)
        advice = "Ask for fewer targets, or for fewer rows at a time."
        self._limits.check_memory("keeping the draws of these steps", self._bytes, advice)

    def filter(self, beliefs: dict[int, Belief], ahead: "Pass | None" = None) -> Answers:
        """`beliefs` has those of the sequences whose past is not all known, before and after.

        The rows of `ahead` are answered from the belief that each row finds.
        """
        owners = self.sheet.tape.owners
        has_past = self.sheet.has_past
        is_first = np.diff(owners, prepend=-1) != 0
        is_last = np.diff(owners, append=-1) != 0
        earlier = {owner: beliefs.pop(owner) for owner in owners[is_first].tolist() if owner in beliefs}
        rows = np.flatnonzero(self.is_pending | (ahead.is_pending if ahead else False))
        belief: Belief | None = _CERTAIN
        for row, owner in zip(rows.tolist(), owners[rows].tolist(), strict=True):
            if has_past[row] or is_first[row]:
                belief = _CERTAIN if has_past[row] else earlier[owner]
            if belief is not None and ahead and ahead.is_pending[row]:
                ahead._step(row, belief)
            if belief is not None and self.is_pending[row]:
                belief = self._step(row, belief)
                if is_last[row] and belief is not None and belief[0]:
                    beliefs[owner] = belief
        is_spoiled = self.sheet.tape.spoiled(self.answers.log_evidence)
        self.answers.spoil(is_spoiled)
        if ahead is None:
            return self.answers
        ahead.answers.log_evidence = self.answers.log_evidence
        ahead.answers.log_errors = self.answers.log_errors
        ahead.answers.is_exact &= self.answers.is_exact
        ahead.answers.is_reliable &= self.answers.is_reliable
        ahead.answers.spoil(is_spoiled)
        return ahead.answers

    def _step(self, row: int, belief: Belief) -> Belief | None:
        """None if the row is impossible."""
        after: Belief | None
        if isinstance(belief, Gaussian) and self._kalman.is_gaussian[row]:
            update, means, log_density = self._kalman.advanced(row, belief)
            self._record_normal(row, update.channels, update.own(means), update.stds)
            after = update.belief(means)
            is_rest = self._is_not_linear
        elif (isinstance(belief, Joint) or self.sheet.has_past[row]) and self._sums.is_finite[row]:
            step, log_density = self._sums.advanced(row, belief if isinstance(belief, Joint) else Joint())
            self.answers.record_joint(row, step)
            after = self._sums.belief(step)
            is_rest = self._is_not_summed
        elif moved := self._moved(row, belief, is_weighed=True):
            self._record(row, moved.values, self._is_unknown)
            return moved.belief
        else:
            return None
        if not self._is_possible(row, log_density):
            return None
        if is_rest[row].any() and not self._is_alone[row] and (moved := self._moved(row, belief, False)):
            self._record(row, moved.values, is_rest)
        return after

    def _is_possible(self, row: int, log_density: float) -> bool:
        self.answers.log_evidence[row] += log_density if log_density == log_density else -np.inf
        return log_density > -np.inf

    @cached_property
    def _sums(self) -> Sums:
        return Sums(self.sheet)

    @cached_property
    def _is_not_summed(self) -> np.ndarray:
        return self.sheet.is_active & ~self._sums.is_summed

    def _moved(self, row: int, belief: Belief, is_weighed: bool) -> Moved | None:
        """Its likelihood counts if it `is_weighed`, and otherwise that of an exact method."""
        answers = self.answers
        moved = particles.moved(self.sheet, row, belief, self._seed)
        answers.is_exact[row] = False
        answers.is_reliable[row] &= moved is not None and moved.belief.is_reliable
        if moved is None:
            answers.log_evidence[row] = -np.inf
        elif is_weighed:
            answers.log_evidence[row] += moved.log_evidence.value
            answers.log_errors[row] = moved.log_evidence.error
        return moved

    def _record(self, row: int, values: particles.Values, is_wanted: np.ndarray) -> None:
        self._keep(np.count_nonzero(is_wanted[row, self.sheet.asked]) * BYTES_A_NUMBER)
        self.answers.record(np.array([row]), values, is_wanted)

    def _record_normal(self, row: int, channels: np.ndarray, means: np.ndarray, stds: np.ndarray) -> None:
        is_unknown = self._is_unknown[row][channels]
        own = channels[is_unknown]
        self.answers.means[row][own] = means[is_unknown]
        self.answers.stds[row][own] = stds[is_unknown]

    def smooth(self) -> Answers:
        """Of whole sequences. Rows before a past that is all known learn nothing from those after it."""
        sheet = self.sheet
        for start, end in stretches(sheet.has_past, self.is_pending):
            if self._kalman.is_gaussian[start:end].all():
                is_rest = self._is_not_linear if self._smooth_normals(start, end) else None
            elif self._sums.is_finite[start:end].all():
                is_rest = self._is_not_summed if self._smooth_sums(start, end) else None
            else:
                self._smooth_draws(start, end, self._is_unknown, is_weighed=True)
                continue
            if is_rest is not None and is_rest[start:end].any() and not self._is_alone[start]:
                self._smooth_draws(start, end, is_rest, is_weighed=False)
        owners = sheet.tape.owners
        self.answers.spoil(np.isin(owners, owners[self.answers.log_evidence == -np.inf]))
        return self.answers

    def _smooth_normals(self, start: int, end: int) -> bool:
        """Returns whether the rows are possible."""
        belief = _CERTAIN
        steps = []
        for row in range(start, end):
            update, means, log_density = self._kalman.advanced(row, belief)
            if not self._is_possible(row, log_density):
                return False
            belief = update.belief(means)
            steps.append((row, update, means))
        later = update.untold()
        for row, update, means in reversed(steps):
            own, stds, later = update.smoothed(means, later)
            self._record_normal(row, update.channels, own, stds)
        return True

    def _smooth_sums(self, start: int, end: int) -> bool:
        """Returns whether the rows are possible."""
        self._refuse_long(end - start, 8 * np.exp(self._sums.log_sizes[start:end]).sum())
        steps: list[Joint] = []
        for row in range(start, end):
            step, log_density = self._sums.advanced(row, self._sums.belief(steps[-1]) if steps else Joint())
            if not self._is_possible(row, log_density):
                return False
            steps.append(step)
        for row in reversed(range(start, end)):
            step = steps.pop() if row == end - 1 else self._sums.smoothed(steps.pop(), step)
            self.answers.record_joint(row, step)
        return True

    def _refuse_long(self, steps: int, size: float) -> None:
        self._limits.check_memory(f"smoothing {steps:,} steps", size, "Smooth shorter sequences, or filter.")

    def _smooth_draws(self, start: int, end: int, is_wanted: np.ndarray, is_weighed: bool) -> None:
        cells = int(np.sum(self.sheet.is_active[start:end] & self._is_unknown[start:end]))
        self._refuse_long(end - start, 8 * PARTICLES * (cells * (1 + self.sheet.model.lags) + end - start))
        belief: Belief = _CERTAIN
        steps = []
        for row in range(start, end):
            if (moved := self._moved(row, belief, is_weighed)) is None:
                return
            belief = moved.belief
            steps.append(moved)
        self.answers.is_reliable[start:end] &= steps[-1].belief.is_reliable
        for row, values in particles.smoothed(self.sheet, start, steps, self._seed):
            self._record(row, values, is_wanted)
