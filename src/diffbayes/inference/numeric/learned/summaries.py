"""What is kept of one variable's posterior in each of many rows."""

import numpy as np
from scipy.special import ndtr, ndtri

from diffbayes.inference.figures import Figure
from diffbayes.inference.numeric.answer import averaged
from diffbayes.inference.numeric.learned.integration import Weighed
from diffbayes.inference.numeric.learned.members import Member
from diffbayes.inference.numeric.learned.proposal import BLOCKS

_SCORES = np.linspace(-2.6, 2.6, 27)  # of the quantiles that are kept
_OUTER = 3  # steps between those, whose slope goes on beyond them


def state_estimates(found: Weighed, v: int) -> tuple[np.ndarray, np.ndarray]:
    """(parts `having` it, states) probabilities, and their errors."""
    masses = found.masses(v)
    whole = masses.sum(axis=1)
    if found.is_exact:
        return whole, np.zeros(whole.shape)
    errors = _error(masses.transpose(1, 0, 2) - masses.sum(axis=2).T[..., None] * whole)
    return whole, (errors + 1 / found.effective[found.having(v), None]).clip(max=1)


def _error(deviations: np.ndarray) -> np.ndarray:
    """From each block's share of a weighted sum, less what the whole would give it."""
    return averaged(BLOCKS * deviations).error


class States:
    def __init__(self, member: Member, states: np.ndarray) -> None:
        """`states` are the known ones, and -1 for the rows that are still to be added."""
        self.probabilities = (states[:, None] == np.arange(member.size)).astype(float)
        self.errors = np.zeros(self.probabilities.shape)

    def add(self, found: Weighed, v: int, rows: np.ndarray) -> None:
        self.probabilities[rows], self.errors[rows] = state_estimates(found, v)

    def binned(self) -> tuple[np.ndarray, np.ndarray]:
        return self.probabilities, self.errors


class Numbers:
    """Between the quantiles that are kept, and beyond them, the distribution is taken for a normal one's."""

    def __init__(self, member: Member, numbers: np.ndarray) -> None:
        """`numbers` are the known ones, and NaN for the rows that are still to be added."""
        assert member.intervals is not None
        self._intervals = member.intervals
        self._bounds = member.bounds
        self._is_known = ~np.isnan(numbers)
        self._means = numbers.copy()
        self._stds = np.zeros(len(numbers))
        self._doubts = np.zeros(len(numbers))
        """The error of the mean, in standard deviations."""
        self._quantiles = np.zeros((len(numbers), len(_SCORES)))

    def add(self, found: Weighed, v: int, rows: np.ndarray) -> None:
        at = found.having(v)
        weights = found.weights[at]
        values = found.numbers(v)
        self._means[rows] = means = np.einsum("pn,pn->p", weights, values)
        offsets = values - means[:, None]
        self._stds[rows] = stds = np.sqrt(np.einsum("pn,pn,pn->p", weights, offsets, offsets))
        errors = _error(((weights * offsets) @ found.by_block).T)
        self._doubts[rows] = errors / np.where(stds > 0, stds, 1) + 1 / found.effective[at]
        order = values.argsort(axis=1)
        values = np.take_along_axis(values, order, 1)
        weights = np.take_along_axis(weights, order, 1)
        levels = np.pad(weights.cumsum(axis=1) - weights / 2, [(0, 0), (1, 1)], constant_values=(-0.5, 1.5))
        starts = 4 * np.arange(len(at))[:, None]  # the rows laid end to end, for one interpolation
        values = np.pad(values, [(0, 0), (1, 1)], "edge")
        self._quantiles[rows] = np.interp(starts + ndtr(_SCORES), (starts + levels).ravel(), values.ravel())

    def estimates(self, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
        if figure.kind in ("mean", "std"):
            return self._means if figure.kind == "mean" else self._stds, self._doubts * self._stds
        if figure.kind == "cdf":
            value = np.floor(figure.at) + 0.5 if self._intervals.whole else np.nextafter(figure.at, np.inf)
            below, errors = self._below(value)
            return np.where(self._is_known, self._means <= figure.at, below), errors
        score = float(ndtri(figure.at).clip(-40, 40))
        reach = self._doubts * (1 + score**2) + max(abs(score) - _SCORES[-1], 0)
        value, low, high = (self._at(score + side * reach) for side in (0, -1, 1))
        return np.where(self._is_known, value, self._intervals.rounded(value)), np.maximum(
            high - value, value - low
        )

    def binned(self) -> tuple[np.ndarray, np.ndarray]:
        below, errors = np.transpose([self._below(each) for each in self._intervals.borders], (1, 2, 0))
        masses = np.diff(below).clip(0)
        positions = self._intervals.positions(self._means[self._is_known])
        masses[self._is_known] = positions[:, None] == np.arange(len(self._intervals))
        return masses, (errors[:, 1:] + errors[:, :-1]).clip(max=1)

    def _segment(self, steps: np.ndarray) -> tuple[np.ndarray, ...]:
        """The scores and the values at the two ends of each row's step, or of the outer steps beyond."""
        last = len(_SCORES) - 1
        starts = np.where(steps >= last, last - _OUTER, steps.clip(0))
        ends = np.where(steps < 0, _OUTER, (steps + 1).clip(max=last))
        rows = np.arange(len(steps))
        return _SCORES[starts], _SCORES[ends], self._quantiles[rows, starts], self._quantiles[rows, ends]

    def _at(self, scores: np.ndarray) -> np.ndarray:
        start, end, low, high = self._segment(np.searchsorted(_SCORES, scores) - 1)
        values = low + (high - low) * (scores - start) / (end - start)
        return np.where(self._is_known, self._means, values.clip(*self._bounds))

    def _below(self, value: float) -> tuple[np.ndarray, np.ndarray]:
        """The probability of being under the value, and its error."""
        if not self._bounds[0] < value <= self._bounds[1] or value == np.inf:
            return np.full(len(self._means), float(value > self._bounds[0])), np.zeros(len(self._means))
        start, end, low, high = self._segment((self._quantiles < value).sum(axis=1) - 1)
        with np.errstate(all="ignore"):
            scores = np.nan_to_num(start + (end - start) * (value - low) / (high - low), nan=-40).clip(
                -40, 40
            )
        near = np.abs(scores).clip(max=_SCORES[-1])
        reach = self._doubts * (1 + near**2) + (np.abs(scores) - near) * ~self._is_known
        return ndtr(scores), ndtr(reach - np.abs(scores)) - ndtr(-np.abs(scores))


def summary_of(member: Member, states: np.ndarray, numbers: np.ndarray) -> States | Numbers:
    return States(member, states) if member.intervals is None else Numbers(member, numbers)
