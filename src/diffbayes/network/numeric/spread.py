"""The number behind an interval variable, given its state, and ranges of numbers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from diffbayes.errors import brief
from diffbayes.formulas.distributions import Distribution
from diffbayes.network.intervals import LEVELS, Intervals

_BISECTIONS = 50


@dataclass(frozen=True)
class Between:
    low: Any
    high: Any

    def ends(self, intervals: Intervals) -> tuple[float, float]:
        """On the scale of the cuts."""
        ends = []
        for end, beyond in ((self.low, -math.inf), (self.high, math.inf)):
            number = beyond if end is None or end == beyond else intervals.number(end)
            if number is None:
                raise ValueError(f"the end {brief(end)} of a range is no {intervals.kind}")
            ends.append(number)
        if ends[0] > ends[1]:
            raise ValueError(f"the range from {self.low} to {self.high} is empty")
        return ends[0], ends[1]

    def __str__(self) -> str:
        low, high = (str(end).removesuffix(".0") for end in (self.low, self.high))
        if self.low is None or self.high is None:
            return f"at most {high}" if self.low is None else f"at least {low}"
        return f"from {low} to {high}"


def between(low: Any, high: Any) -> Between:
    """The finding that a number or a date lies from `low` to `high`, both included. None is no limit."""
    if low is None and high is None:
        raise ValueError("a range needs at least one end")
    return Between(low, high)


class Spread(Distribution):
    """Its one argument is an interval's position. Only the values within `ends` count."""

    intervals: Intervals
    starts: np.ndarray
    shares: np.ndarray
    """Of each interval, the share that is within the ends, from the level at `starts` on."""

    def __init__(self, intervals: Intervals, ends: tuple[float, float] | None = None) -> None:
        ends = ends or (-math.inf, math.inf)
        super().__init__("", ("position",), whole=intervals.whole)
        positions = np.arange(len(intervals))
        starts = _level(intervals, np.array(ends[0]), positions, is_strict=True)
        shares = _level(intervals, np.array(ends[1]), positions, is_strict=False) - starts
        vars(self).update(intervals=intervals, starts=starts, shares=shares)

    @property
    def breaks(self) -> np.ndarray:
        return self.intervals.cuts

    def below(self, value: Any, *arguments: Any) -> np.ndarray:
        at = np.asarray(arguments[0], np.intp)
        level = _level(self.intervals, np.asarray(value), at, is_strict=False) - self.starts[at]
        return (level / np.where(self.shares[at] > 0, self.shares[at], 1)).clip(0, 1)

    def above(self, value: Any, *arguments: Any) -> np.ndarray:
        return 1 - self.below(value, *arguments)

    def quantile(self, score: Any, *arguments: Any) -> np.ndarray:
        from scipy.special import ndtr

        return self.value(np.asarray(arguments[0], np.intp), ndtr(score))

    def as_intervals(self) -> Intervals:
        """The same cuts, with the values that are within the ends."""
        used = np.flatnonzero(self.shares)
        quantiles = np.zeros((len(self.intervals), len(LEVELS)))
        quantiles[used] = self.value(used[:, None], LEVELS)
        means = np.zeros(len(self.intervals))
        means[used] = self.value(used[:, None], (np.arange(256) + 0.5) / 256).mean(axis=1)
        return replace(self.intervals, quantiles=quantiles, means=means)

    def value(self, positions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """As `Intervals.value`."""
        return self.intervals.value(positions, self.starts[positions] + self.shares[positions] * levels)


def _level(intervals: Intervals, values: np.ndarray, positions: np.ndarray, is_strict: bool) -> np.ndarray:
    """The share of the interval at each position that is below the value, or not above it."""
    homes = intervals.positions(values)
    levels = np.where(np.isinf(values), values > 0, float(intervals.right_closed))
    is_inside = np.isfinite(values)
    if is_strict != intervals.right_closed or not (intervals.whole or intervals.quantiles is not None):
        is_inside &= ~np.isin(values, intervals.cuts)  # so that an interval without an end will do
    if is_inside.any():
        inside = values[is_inside]
        low = np.zeros(len(inside))
        for step in 0.5 ** np.arange(1, _BISECTIONS):
            found = intervals.value(homes[is_inside], low + step)
            low += step * (found < inside if is_strict else found <= inside)
        levels[is_inside] = low.round(13)
    return np.where(positions == homes, levels, positions < homes)
