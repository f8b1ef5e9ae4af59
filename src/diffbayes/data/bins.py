"""A column of numbers, dates or durations on its way to becoming an interval variable."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.frames import kind_of
from diffbayes.data.numbers import as_numbers, observed_range
from diffbayes.data.schema import Column
from diffbayes.errors import NetworkError
from diffbayes.network import Intervals, Label, Labels
from diffbayes.network.intervals import LEVELS, Ends, Scale

Bins: TypeAlias = int | Mapping[Label, int | ArrayLike | Intervals] | None
"""How many bins of like weight each numeric column gets; or for some columns that number, or their cuts."""

FEW_VALUES = 12
"""As many as there are months."""

_HUGE = 1e308  # beyond this, rounding up could overflow
_EXACT_POWERS = 22  # of ten, in a float
_ROUNDING = 1e-9
_MAX_ATOMS = 128
_TIME_UNITS = (86400, 3600, 60)


class NumericColumn(NamedTuple):
    """The distinct values, rising, and the weight of each."""

    values: np.ndarray
    masses: np.ndarray
    kind: Scale
    codes: tuple[float, ...] = ()  # that stood for missing values, and have been taken out

    @classmethod
    def of(cls, cells: pd.Series, weights: np.ndarray, kind: Scale) -> "NumericColumn":
        if cells.dtype.kind == "f" and (is_far := np.isinf(cells.to_numpy(float, na_value=np.nan))).any():
            cells = cells.mask(is_far)  # the encoder refuses infinity, if the column is cut
        numbers = as_numbers(cells, cells.name, kind)
        known = numbers == numbers
        if (weights == 1).all():  # sorting alone is several times as fast
            values, counts = np.unique(numbers[known], return_counts=True)
            return cls(values, counts.astype(np.float64), kind)
        return cls.merged([cls(numbers[known], weights[known], kind)])

    @classmethod
    def merged(cls, parts: Sequence["NumericColumn"]) -> "NumericColumn":
        """Of a column from those of its partitions."""
        positions, values = pd.factorize(np.concatenate([part.values for part in parts]), sort=True)
        masses = np.bincount(positions, np.concatenate([part.masses for part in parts]))
        return cls(values, masses, parts[0].kind)

    def taken(self, flags: np.ndarray) -> "NumericColumn":
        return self._replace(values=self.values[flags], masses=self.masses[flags])

    def are_states(self, bins: int | None) -> bool:
        """Whether the values stay as they are: a few whole numbers, or no more than the `bins` asked for."""
        if bins:
            return len(self.values) <= bins
        return len(self.values) <= FEW_VALUES and self.kind == "number" and not (self.values % 1).any()

    @property
    def are_levels(self) -> bool:
        """Whether a few values keep coming back, as doses do. Each then has an interval to itself."""
        return len(self.values) <= min(FEW_VALUES, math.sqrt(self.masses.sum()))

    def atoms(self, name: Label, bins: int | ArrayLike | Intervals | None) -> Column:
        """With the cuts that `bins` asks for; without any, with fine ones for a search to choose from."""
        if bins is None:
            bins = int(np.clip(2 * math.sqrt(self.masses.sum()), 2, _MAX_ATOMS))
        intervals = observed_range(self.values, self.kind)
        if isinstance(bins, Integral):
            above = quantile_positions(self.masses, int(bins))
            cuts = self._between(self.values[above - 1], self.values[above])
            return _interval_column(name, replace(intervals, cuts=cuts))
        try:
            if not isinstance(bins, Intervals):
                bins = Intervals([intervals.number(cut) for cut in bins], kind=self.kind)  # type: ignore[union-attr]
        except (NetworkError, TypeError):
            raise ValueError(
                f"the bins of {name!r} must be a count, or rising {self.kind}s to cut at"
            ) from None
        ends = [end for end in (intervals.low, intervals.high, *bins.edges) if end is not None]
        ends = [float(end) for end in ends if math.isfinite(end)] or [0.0]
        is_low_open = bins.low is None or bins.open_ends in ("low", "both")
        is_high_open = bins.high is None or bins.open_ends in ("high", "both")
        bins = replace(
            bins,
            low=min(ends) if is_low_open else bins.low,
            high=max(ends) if is_high_open else bins.high,
            whole=intervals.whole,
            open_ends=get_args(Ends)[is_low_open + 2 * is_high_open],
        )
        return _interval_column(name, bins)

    def described(self, atoms: Column, starts: np.ndarray | None) -> Column:
        """With bins that start at these atoms, or all, and with how the values are spread in each."""
        assert atoms.intervals is not None
        cuts = atoms.intervals.cuts if starts is None else atoms.intervals.cuts[starts - 1]
        even = replace(atoms.intervals, cuts=cuts, quantiles=None, means=None)
        quantiles = even.value(np.arange(len(even))[:, None], LEVELS)
        means = even.mean(np.eye(len(even)))
        ends = np.searchsorted(even.positions(self.values), range(len(even) + 1))
        for at in np.flatnonzero(np.diff(ends)):
            values = self.values[ends[at] : ends[at + 1]]
            masses = self.masses[ends[at] : ends[at + 1]]
            shares = masses / masses.sum()
            quantiles[at] = values[np.searchsorted(shares.cumsum()[:-1], LEVELS - 1e-12)]
            means[at] = values @ shares
        return _interval_column(atoms.name, replace(even, quantiles=quantiles, means=means))

    def _between(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """For each pair, the roundest number that is over `below` and at most `above`."""
        middles = below / 2 + above / 2
        with np.errstate(all="ignore"):
            digits = np.arange(17)[:, None] - np.floor(np.log10(np.maximum(abs(below), abs(above))))
            scales = 10.0 ** np.abs(digits)
            near = np.where(
                digits < 0, np.rint(middles / scales) * scales, np.rint(middles * scales) / scales
            )
            for at in np.flatnonzero((np.abs(digits) > _EXACT_POWERS).any(axis=0) & (abs(middles) < _HUGE)):
                near[:, at] = [round(float(middles[at]), int(each)) for each in digits[:, at]]
            units = np.array(_TIME_UNITS if self.kind != "number" else ())[:, None]
            near = np.vstack([np.rint(middles / units) * units, near, above])
            # A value that is a cut's float32 form would count as on it.
            is_good = (
                (below < near) & (near <= above) & ((abs(near) >= 2**23) | (near.astype(np.float32) != below))
            )
            is_good[:-1] &= (above - below != 1) | (above % 1 != 0)
        is_good[-1] = True
        return near[is_good.argmax(axis=0), np.arange(len(above))] + 0.0


def _interval_column(name: Label, intervals: Intervals) -> Column:
    return Column(name, intervals.kind, intervals.labels, 0.0, intervals)


def of_pandas_cut(name: Label, categories: Sequence[Label]) -> Column | None:
    """The interval variable that the categories of `pd.cut` or `pd.qcut` stand for, if they are such."""
    if not (categories and all(isinstance(each, pd.Interval) for each in categories)):
        return None
    index = pd.Index(sorted(categories))
    if (
        not isinstance(index, pd.IntervalIndex)
        or index.closed not in ("left", "right")
        or index.is_overlapping
    ):
        return None
    if (index.left[1:] != index.right[:-1]).any():
        return None
    edges = pd.Series([index.left[0], *index.right])
    kind = kind_of(edges)
    is_finite = ~edges.isin([np.inf, -np.inf])
    assert kind != "category"
    low, *cuts, high = (
        x if x == x else None for x in as_numbers(edges.where(is_finite), name, kind).tolist()
    )
    intervals = Intervals(cuts, low, high, kind, right_closed=index.closed == "right", open_ends="both")
    return Column(name, kind, tuple(map(str, sorted(categories))), 0.0, intervals)


def bins_by_name(bins: Bins, names: Labels) -> tuple[int | None, dict[Label, int | ArrayLike | Intervals]]:
    """The count for all numeric columns, and what is said of single ones."""
    named = {names.spelled(name): own for name, own in bins.items()} if isinstance(bins, Mapping) else {}
    count = None if isinstance(bins, Mapping) else bins
    for each in (count, *(own for own in named.values() if isinstance(own, Integral))):
        if each is not None and not (isinstance(each, Integral) and int(each) >= 1):
            raise ValueError(f"`bins` must be a whole number from 1, or a mapping from columns, not {each!r}")
    return count, named


def quantile_positions(masses: np.ndarray, bins: int, shift: float = 0.0) -> np.ndarray:
    """Where each bin but the first starts, when `masses` are split into `bins` runs of like weight.

    A mass that could fill a bin gets one to itself, and the others share the remaining bins.
    `shift` moves the quantiles by that part of a bin.
    """
    if len(masses) <= bins:
        return np.arange(1, len(masses))
    share = masses.sum() / bins
    heavy = np.flatnonzero(masses >= share * (1 - _ROUNDING))
    while 0 < len(heavy) < bins:
        share = np.delete(masses, heavy).sum() / (bins - len(heavy))
        before = heavy
        heavy = np.flatnonzero(masses >= share * (1 - _ROUNDING))
        if len(heavy) <= len(before):
            break
    capped = np.minimum(masses, share)
    below = np.concatenate([[0], np.cumsum(capped)])
    quantiles = (np.arange(1, bins) + shift - _ROUNDING) * below[-1] / bins
    positions = np.searchsorted(below[:-1] + capped / 2, quantiles)
    chosen = sorted({0, len(masses), *positions.tolist(), *heavy.tolist(), *(heavy + 1).tolist()})

    # Cuts around heavy masses may be too many. Those after one go last, the heaviest's last of all.
    while len(chosen) > bins + 1:
        protection = np.zeros(len(masses) + 1)
        protection[heavy] = share / 2
        protection[heavy + 1] = masses[heavy]
        merged = below[chosen[2:]] - below[chosen[:-2]]
        del chosen[1 + np.lexsort([merged, protection[chosen[1:-1]]])[0]]
    return np.array(chosen[1:-1], dtype=np.int64)
