"""A variable's numbers, dates or durations as people read them, and round ones for an axis."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from diffbayes.inference import Evidence
from diffbayes.inference.numeric.answer import Estimate
from diffbayes.inference.numeric.histogram import Bars
from diffbayes.network import Intervals, Label
from diffbayes.network.numeric.spread import Between
from diffbayes.plot.wording import cell_text, significant

_TIME_UNITS = {"days": 86400, "h": 3600, "min": 60, "s": 1}
_DATE_UNITS = {"D": 86400, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}  # as NumPy names them
# The steps of an axis of dates: in seconds, as pandas names them, and the unit that their labels end with.
_DATE_STEPS = [
    *((count, f"{count}s", "s") for count in (1, 5, 15)),
    *((count * 60, f"{count}min", "m") for count in (1, 5, 15, 60, 180, 360, 720)),
    *((count * 86400, f"{count}D", "D") for count in (1, 2, 7, 14)),
    *((count * 2629746, f"{count}MS", "M") for count in (1, 3, 6)),
]
_YEAR = 31556952


@dataclass(frozen=True)
class Quantities:
    """Writes values with the digits that tell them apart within this `spread`."""

    intervals: Intervals
    spread: float
    least_digits: int = 3

    @classmethod
    def of(cls, intervals: Intervals, bars: Bars) -> "Quantities":
        spreads = (bars.high.value - bars.low.value, np.ptp([*bars.edges, *bars.points] or [0]))
        return cls(intervals, float(next((each for each in spreads if each > 0), 0)))

    @cached_property
    def _unit(self) -> tuple[str, float]:
        """What a difference is counted in."""
        if self.intervals.kind == "number":
            return "", 1
        size = self.spread or math.inf
        return next(((f" {n}", s) for n, s in _TIME_UNITS.items() if size >= 2 * s), (" s", 1))

    def _last_digit(self, value: float) -> float:
        """What the last digit that is written of this value is worth."""
        if self.intervals.kind == "date":
            return next((s for s in _DATE_UNITS.values() if (self.spread or math.inf) >= 10 * s), 1e-6)
        size = abs(value) / self._unit[1]
        spread = self.spread / self._unit[1] or size / 1e4 or 1
        return self._unit[1] * 10.0 ** math.floor(
            math.log10(min(size / 10 ** (self.least_digits - 1) or math.inf, spread / 10))
        )

    def text(self, value: float, error: float = 0.0) -> str:
        if math.isnan(value):
            return "?"
        if self.intervals.kind == "date":
            unit = next(name for name, s in _DATE_UNITS.items() if s == self._last_digit(value))
            return self._date(value, unit)
        if abs(value) <= max(error, 1e-9 * self.spread):
            return f"0{self._unit[0]}"
        digits = math.floor(math.log10(abs(value) / self._last_digit(value))) + 1
        return significant(value / self._unit[1], digits) + self._unit[0]

    def difference(self, value: float, digits: int = 2) -> str:
        if not math.isfinite(value):
            return "?"
        return significant(value / self._unit[1], digits) + self._unit[0]

    def shift(self, value: float) -> str:
        is_rounding = abs(value) <= 1e-9 * self.spread
        return "none" if is_rounding else f"{'+' if value > 0 else ''}{self.difference(value, 3)}"

    def estimate(self, found: Estimate) -> str:
        """With its error, if that reaches the last digit."""
        value, error = found
        if math.isnan(value) or error <= self._last_digit(value if abs(value) > error else 0) / 2:
            return self.text(value, error)
        return f"{self.text(value, error)} ± {self.difference(error)}"

    def ticks(self, low: float, high: float, most: int) -> dict[float, str]:
        """Up to about `most` round values from `low` to `high`, with their labels."""
        if self.intervals.kind == "date":
            return self._date_ticks(low, high, most)
        name, unit = self._unit
        is_whole = self.intervals.whole and unit == 1
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=1 if is_whole else 2)
        values = np.array(locator.tick_values(low / unit, high / unit))
        values[np.abs(values) < 1e-9 * (high - low) / unit] = 0
        return {x * unit: significant(x, 12) + name for x in values.tolist() if low <= x * unit <= high}

    def _date_ticks(self, low: float, high: float, most: int) -> dict[float, str]:
        for seconds, step, unit in _DATE_STEPS:
            if high - low <= most * seconds:
                start, stop = (pd.Timestamp(self.intervals.typed(np.array(x))[()]) for x in (low, high))
                first = start.replace(month=1, day=1).normalize() if unit == "M" else start.floor(step)
                values = pd.date_range(first, stop, freq=step).to_numpy("datetime64[s]").astype(float)
                # Within a day, the figures below the axis give the date.
                skipped = 11 if unit in ("s", "m") and high - low < 86400 else 0
                return {x: self._date(x, unit)[skipped:] for x in values.tolist() if x >= low}
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=True)
        years = np.array(locator.tick_values(1970 + low / _YEAR, 1970 + high / _YEAR), int)
        values = (years - 1970).astype("datetime64[Y]").astype("datetime64[s]").astype(float)
        return {x: self._date(x, "Y") for x in values.tolist() if low <= x <= high}

    def _date(self, value: float, unit: str) -> str:
        nearest = self.intervals.typed(np.array(value + _DATE_UNITS.get(unit, 0) / 2))
        return str(nearest.astype(f"datetime64[{unit}]")).replace("T", " ")


def given_text(case: Evidence, variable: Label) -> str | None:
    """The number or the range that the variable was given, as it was given. None if it was given neither."""
    if variable not in case.numbers and variable not in case.ranges:
        return None
    intervals = case.net.intervals[variable]

    def text(value: float) -> str:
        if intervals.kind == "number":
            return f"{value:.12g}"
        return cell_text(intervals.typed(np.array(value)).item()).removesuffix(", 0:00:00")

    if variable in case.numbers:
        return text(case.numbers[variable])
    low, high = (None if math.isinf(end) else text(end) for end in case.ranges[variable])
    return str(Between(low, high))


def shown_finding(case: Evidence, variable: Label, value: Label) -> tuple[Label, Label]:
    """A variable, and what `findings` or `interventions` has for it, as they are shown."""
    about = case.net.annotations
    return about.shown(variable), given_text(case, variable) or about.shown_state(variable, value)
