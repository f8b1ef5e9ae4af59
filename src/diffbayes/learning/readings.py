"""The ways in which a regression may read each variable: as a parent, and as its child."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from diffbayes.data.bins import NumericColumn
from diffbayes.data.rows import Rows
from diffbayes.data.table import Table
from diffbayes.labels import Label
from diffbayes.network.regression.laws import Law, Multinomial, Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Log

_KNOTS = (3, 4, 6, 9, 13)
_ROWS_A_KNOT = 12
_COARSE = 20  # units in a standard deviation, below which a whole number's rounding shows
_SIZES = (1e-100, 1e100)  # of a column in a regression, which squares it; others are only cut
_HEAPED = 0.02  # of the rows on the least or the greatest value, which is then a bound


@dataclass(frozen=True)
class Reading:
    """One variable of some rows. It is a number, an ordered category, or a plain category."""

    name: Label
    size: int
    column: NumericColumn | None
    """The distinct values of a number, or the scores of ordered states."""
    scores: tuple[float, ...]
    is_plain: bool
    """Whether it was given its states, and so gets a table."""
    may_be_table: bool = True

    @classmethod
    def all_of(cls, table: Table, names: Sequence[Label], rows: Rows) -> list[Self]:
        """For `rows` that have the variables of `table` in the order of `names`."""
        found = []
        for at, name in enumerate(names):
            scores = table.ordered.get(name, ())
            reading = cls(name, int(rows.sizes[at]), None, scores, name in table.plain)
            if scores or name in table.numbers:
                values = np.append(scores, np.nan)[rows.states[at]] if scores else rows.numbers[at]
                is_known = ~np.isnan(values)
                distinct, places = np.unique(values[is_known], return_inverse=True)
                column = NumericColumn(distinct, np.bincount(places, rows.weights[is_known]), "number")
                if len(distinct) > 1 and not _SIZES[0] <= np.abs(distinct).max() <= _SIZES[1]:
                    reading = replace(reading, scores=(), is_plain=True)
                elif len(distinct) > 1:
                    reading = replace(reading, column=column)
                else:
                    reading = replace(reading, scores=())
            found.append(reading)
        return found

    @property
    def is_number(self) -> bool:
        return self.column is not None and not self.scores

    @cached_property
    def log(self) -> Log | None:
        """Of a number that is never negative, and whose long side is the upper one."""
        if not self.is_number or self.column is None or self.column.values[0] < 0:
            return None
        values = self.column.values
        masses = self.column.masses
        is_positive = values > 0
        least, low, middle, high = _quantiles(
            values[is_positive], masses[is_positive], [0.002, 0.05, 0.5, 0.95]
        )
        if is_positive.all() and (high < 1.5 * low or high - middle < 0.8 * (middle - low)):
            return None
        return Log(least if is_positive.all() else math.sqrt(low * middle), 2 * float(values[-1]))

    def line(self, log: Log | None = None) -> Feature:
        """From the mean to a standard deviation above it."""
        assert self.column is not None
        mean, sd = moments(log.of(self.column.values) if log else self.column.values, self.column.masses)
        return Feature(self.name, (mean, mean + sd), self.scores, log)

    @cached_property
    def features(self) -> list[Feature]:
        """The simplest first."""
        if self.column is None:
            positions = tuple(map(float, range(self.size)))
            return [Feature(self.name, positions, positions)] if self.size > 1 else []
        values = self.column.values
        masses = self.column.masses
        logs = [None, self.log] if self.log else [None]
        found = [self.line(log) for log in logs]
        for log in logs:
            for count in (count for count in _KNOTS if count <= most_knots(masses)):
                knots = spline_knots(log.of(values) if log else values, masses, count)
                found.append(Feature(self.name, knots, self.scores, log))
        return list(dict.fromkeys(found))

    def features_for(self, law: Law) -> list[Feature]:
        """A long tail that acted linearly on a logarithm would make the variable grow without measure."""
        is_tamed = isinstance(law, Numeric) and law.log and self._is_log_nearer_normal
        return [each for each in self.features if each.log] if is_tamed else self.features

    @cached_property
    def factor(self) -> Feature | None:
        """What may multiply the effect of another parent."""
        if self.column is None:
            return self.features[0] if self.size == 2 else None
        return self.line(self.log if self._is_log_nearer_normal else None)

    @cached_property
    def for_spread(self) -> list[Feature]:
        """As `features`, for the logarithm of the noise's SD, which must not grow without end."""
        if self.column is None:
            return self.features
        log = self.log if self._is_log_nearer_normal else None
        values = log.of(self.column.values) if log else self.column.values
        knots = (spline_knots(values, self.column.masses, count, outer=0.02) for count in (2, 4))
        return [Feature(self.name, own, self.scores, log, is_flat=True) for own in dict.fromkeys(knots)]

    @cached_property
    def _is_log_nearer_normal(self) -> bool:
        if self.log is None or self.column is None:
            return False
        values = self.column.values
        masses = self.column.masses
        slope = np.average(self.log.log_slope(values), weights=masses)
        return bool(math.log(moments(self.log.of(values), masses)[1] / moments(values, masses)[1]) < slope)

    @cached_property
    def laws(self) -> list[Law]:
        """To start from."""
        if self.is_plain or (self.size < 2 and not self.is_number):
            return []
        if self.column is None or self.scores:
            ordinal: list[Law] = [Ordinal((1.0,) * (self.size - 2))] if self.scores or self.size == 2 else []
            return ordinal + [Multinomial()] * (self.size > 2)
        values = self.column.values
        masses = self.column.masses
        is_whole = not (values % 1).any() and moments(values, masses)[1] < _COARSE
        # A heap on an end has several times the rows of the values next to it.
        has_low, has_high = (
            own[0] >= max(_HEAPED * own.sum(), 5, 0 if is_whole else 3 * np.median(own[1:6]))
            for own in (masses, masses[::-1])
        )
        low = float(values[0]) if has_low else -math.inf
        law = Numeric(low=low, high=float(values[-1]) if has_high else math.inf, whole=is_whole)
        return [law, replace(law, log=self.log)] if self.log else [law]


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation, of values whose squares may overflow."""
    scale = float(np.abs(values).max()) or 1.0
    mean = np.average(values / scale, weights=weights)
    return scale * float(mean), scale * math.sqrt(np.average((values / scale - mean) ** 2, weights=weights))


def most_knots(masses: np.ndarray) -> int:
    """Rows on the commonest value show nothing of a curve."""
    return int((masses.sum() - masses.max(initial=0)) / _ROWS_A_KNOT)


def spline_knots(values: np.ndarray, masses: np.ndarray, count: int, outer: float | None = None) -> tuple:
    """For rising values: near their quantiles, but a little more evenly, so that a long tail has some."""
    if len(values) <= count:
        return tuple(values.tolist())
    outer = 0.25 / count if outer is None else outer
    knots = np.array(
        _quantiles(values, masses.clip(max=masses.sum() / count), np.linspace(outer, 1 - outer, count))
    )
    if knots[0] == knots[-1]:
        knots[[0, -1]] = values[[0, -1]]
    return tuple(np.unique(0.75 * np.sort(knots) + 0.25 * np.linspace(knots[0], knots[-1], count)).tolist())


def _quantiles(values: np.ndarray, masses: np.ndarray, levels: Sequence[float] | np.ndarray) -> list[float]:
    return values[np.searchsorted(masses.cumsum()[:-1], np.multiply(levels, masses.sum()))].tolist()
