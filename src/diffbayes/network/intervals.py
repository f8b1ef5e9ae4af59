"""Variables whose states are intervals of numbers, dates or durations."""

import datetime
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from numbers import Number
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from diffbayes.errors import NetworkError, UnknownLabelError, listed
from diffbayes.labels import Label, Labels, meaning, plain

Scale: TypeAlias = Literal["number", "date", "duration"]
Ends: TypeAlias = Literal["neither", "low", "high", "both"]

LEVELS = (1 - np.cos(np.linspace(0, math.pi, 33))) / 2
"""The probabilities at which an interval's quantiles are kept. They crowd at the ends, where tails lie."""

_MIN_DIGITS = 6
_DAY = 86400
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@dataclass(frozen=True, eq=False)
class Intervals:
    """Rising `cuts` that make one interval more than there are of them. Times are seconds, dates since 1970.

    A value on a cut goes up, unless `right_closed`. `low` and `high` declare the range, and a value beyond
    them is an error. At its `open_ends`, such a value counts for the first or the last interval instead: a
    learned variable has both open. Values are spread evenly in each interval, unless its `quantiles` at
    `LEVELS` and its `means` are known. With `whole` they are integers.

    >>> Intervals([18, 65]).labels
    ('<18', '[18, 65)', '>=65')
    """

    cuts: Any
    low: float | None = None
    high: float | None = None
    kind: Scale = "number"
    whole: bool = False
    right_closed: bool = False
    quantiles: Any = None
    means: Any = None
    open_ends: Ends = "neither"

    def __post_init__(self) -> None:
        try:
            arrays = {
                name: np.array(vars(self)[name], float)
                for name in ("cuts", "quantiles", "means")
                if vars(self)[name] is not None
            }
            cuts = arrays["cuts"]
            edges = np.array([edge for edge in (self.low, *cuts, self.high) if edge is not None], float)
        except (TypeError, ValueError, KeyError, OverflowError):
            raise NetworkError("cuts and their bounds must be numbers") from None
        if cuts.ndim != 1 or not (
            np.isfinite(edges).all() and (np.diff(cuts) > 0).all() and (np.diff(edges) >= 0).all()
        ):
            raise NetworkError("cuts must be finite and rise, between their bounds")
        shapes = {"cuts": cuts.shape, "quantiles": (len(cuts) + 1, len(LEVELS)), "means": (len(cuts) + 1,)}
        for name, array in arrays.items():
            if array.shape != shapes[name] or not np.isfinite(array).all():
                raise NetworkError(f"the intervals' {name} must be finite numbers of shape {shapes[name]}")
            array.flags.writeable = False
        if self.kind not in get_args(Scale):
            raise NetworkError(f"intervals are of a number, a date or a duration, not of {self.kind!r}")
        if self.open_ends not in get_args(Ends):
            raise NetworkError(f"open_ends must be one of {listed(get_args(Ends))}, not {self.open_ends!r}")
        vars(self).update(arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Intervals) and all(
            np.array_equal(vars(self)[f.name], vars(other)[f.name]) for f in fields(self)
        )

    def __hash__(self) -> int:
        return hash(self.cuts.tobytes())

    def __len__(self) -> int:
        return len(self.cuts) + 1

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Names for the states, such as "<2.45", "[2.45, 4.75)" and ">=4.75"."""
        return self.named(self.cut_texts)

    def named(self, texts: Sequence[str]) -> tuple[str, ...]:
        """`labels`, with these texts for the cuts."""
        first, inner, last = ("<={}", "({}, {}]", ">{}") if self.right_closed else ("<{}", "[{}, {})", ">={}")
        if not texts:
            return ("any",)
        return (
            first.format(texts[0]),
            *(inner.format(*pair) for pair in pairwise(texts)),
            last.format(texts[-1]),
        )

    @cached_property
    def cut_texts(self) -> list[str]:
        """As few digits as keep whole numbers whole and put each cut within a thousandth of an interval."""
        if self.kind == "date" and np.diff(self.cuts).min(initial=np.inf) > 1e-5:
            return [
                str(text).replace("T", " ")
                for text in np.datetime_as_string(self.typed(self.cuts), unit="auto")
            ]
        allowed = min(np.diff(self.cuts / 1000).min(initial=np.inf), 0.05)
        for digits in range(_MIN_DIGITS, 18):
            texts = [f"{cut:.{digits}g}" for cut in self.cuts.tolist()]
            if np.abs(np.array(texts, float) - self.cuts).max(initial=0) <= allowed:
                break
        return texts

    def check_states(self, states: Sequence[Label], variable: Label) -> None:
        """Raise unless `states` can be the names of these intervals."""
        if len(states) != len(self) or not all(isinstance(state, str) for state in states):
            raise NetworkError(
                f"{variable!r} has {len(self)} intervals, and needs a name in text for each", variable
            )

    @cached_property
    def edges(self) -> np.ndarray:
        """`low`, the cuts and `high`. An end that is not given is infinite."""
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return np.array([low, *self.cuts, high], float)

    @cached_property
    def borders(self) -> np.ndarray:
        """Where the intervals meet on an unbroken scale, on which a rounded value stands for all near it."""
        if not (unit := self._unit):
            cuts = np.nextafter(self.cuts, np.inf) if self.right_closed else self.cuts
        elif self.right_closed:
            cuts = (np.floor((self.cuts / unit).round(6)) + 0.5) * unit
        else:
            cuts = (np.ceil((self.cuts / unit).round(6)) - 0.5) * unit
        return np.array([-math.inf, *cuts, math.inf])

    def positions(self, numbers: np.ndarray) -> np.ndarray:
        """The interval of each number; -1 for NaN."""
        found = np.searchsorted(self.cuts, self._met(numbers), "left" if self.right_closed else "right")
        return np.where(np.isnan(numbers), -1, found)

    def refuse_outside(self, numbers: np.ndarray, subject: Callable[[int], str]) -> None:
        """Raise if a number is beyond a declared end. `subject` starts the message, given its position."""
        for end, limit, is_beyond in (("low", self.low, np.less), ("high", self.high, np.greater)):
            if limit is None or self.open_ends in (end, "both"):
                continue
            suspects = np.flatnonzero(is_beyond(numbers, limit))
            for at in suspects[is_beyond(self._met(numbers[suspects]), limit)][:1]:
                value, start, stop = map(self._text, (numbers[at], *self.edges[[0, -1]]))
                raise ValueError(f"{subject(at)} is {value}, outside its declared range of {start} to {stop}")

    def _text(self, number: float) -> str:
        if self.kind == "number" or math.isinf(number):
            return f"{number:.15g}"
        return str(self._plain(number))

    def _met(self, numbers: np.ndarray) -> np.ndarray:
        """With each edge in the place of its float32 form: 0.7 for 0.699999988079071.

        The value tells, and not the type, since pandas widens float32 whenever it takes a row out of a frame.
        """
        with np.errstate(over="ignore"):
            if not (np.any(np.asarray(numbers, np.float32) == numbers) and len(self._twins[0])):
                return numbers
        twins, edges = self._twins
        at = np.searchsorted(twins[:-1], numbers)
        return np.where(twins[at] == numbers, edges[at], numbers)

    @cached_property
    def _twins(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges that float32 cannot hold: as it has them, and as they are."""
        edges = self.edges[np.abs(self.edges) < 2**23]  # beyond that it has only whole numbers
        narrow = edges.astype(np.float32)
        twins = narrow.astype(float)
        # Not a number that stands for itself: a short one such as 0.5, or one that an edge just passes.
        is_twin = (narrow.astype(str).astype(float) != twins) & ~np.isclose(twins, edges, rtol=1e-15, atol=0)
        if self.quantiles is not None:  # nor the last value that an interval was learned with
            is_twin &= ~np.isin(twins, self.quantiles[:-1, -1]) | self.right_closed
        return twins[is_twin], edges[is_twin]

    def number(self, value: object) -> float | None:
        """A value of this kind, or text that spells one, on the scale of the cuts. None for anything else."""
        if isinstance(value, np.datetime64 | np.timedelta64):
            value = value.astype(f"{value.dtype.kind}8[us]").item()
        elif isinstance(value, str) or (
            isinstance(value, datetime.date) and not isinstance(value, datetime.datetime)
        ):
            value = meaning(value)
        if self.kind == "date" and isinstance(value, datetime.datetime):
            return ((value if value.tzinfo else value.replace(tzinfo=datetime.UTC)) - _EPOCH).total_seconds()
        if self.kind == "duration" and isinstance(value, datetime.timedelta):
            return value.total_seconds()
        with suppress(TypeError, OverflowError):
            if self.kind == "number" and isinstance(value, Number) and math.isfinite(number := float(value)):  # type: ignore[arg-type]
                return number
        return None

    def typed(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers on the scale of the cuts as NumPy's dates or durations, if that is what they stand for."""
        if self.kind == "number":
            return numbers
        return np.round(numbers * 1e6).astype("datetime64[us]" if self.kind == "date" else "timedelta64[us]")

    def _plain(self, number: float) -> Any:
        """One number on the scale of the cuts, as Python's own float, date or duration."""
        return self.typed(np.array(number)).item()

    @cached_property
    def _has_values(self) -> bool:
        """Whether it is known how the numbers lie within each interval, which needs ends or quantiles."""
        return self.quantiles is not None or bool(np.isfinite(self.edges).all())

    def mean(self, probabilities: np.ndarray) -> np.ndarray:
        """Under (..., intervals) probabilities."""
        if self.means is not None:
            return probabilities @ self.means
        used = np.flatnonzero((probabilities > 0).reshape(-1, len(self)).any(axis=0))
        return probabilities[..., used] @ self.value(used[:, None], (np.arange(64) + 0.5) / 64).mean(axis=1)

    def quantile(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        """Under (..., intervals) probabilities."""
        below = np.cumsum(probabilities, axis=-1)
        reached = (below >= level * below[..., -1:] * (1 - 1e-12)) & (probabilities > 0)
        at = reached.argmax(axis=-1)[..., None]
        own = np.take_along_axis(probabilities, at, -1)
        return self.value(at, 1 - (np.take_along_axis(below, at, -1) - level) / own)[..., 0]

    def value(self, positions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The value that lies at each level, from 0 to 1, within the interval at each position."""
        least = self.edges[:-1].copy()
        most = self.edges[1:].copy()
        for at in np.flatnonzero(np.isinf(least) | np.isinf(most)) if self.quantiles is None else ():
            if np.any(positions == at):
                raise ValueError(
                    f"this depends on the values in the interval {self.labels[at]!r}, which has no end; ask "
                    "for a quantile that lies elsewhere, or give the intervals a low and a high"
                )
        if self.right_closed:
            least[1:] = np.nextafter(least[1:], np.inf)
        else:
            most[:-1] = np.nextafter(most[:-1], -np.inf)
        if unit := self._unit:
            inner = self.rounded(least), self.rounded(most)
            inner = (
                self.rounded(inner[0] + unit * (inner[0] < least)),
                self.rounded(inner[1] - unit * (inner[1] > most)),
            )
            least, most = inner if (inner[0] <= inner[1]).all() else (least, most)
        levels = levels.clip(0, 1)
        margin = 0.5 if self.whole else 0.0
        if self.quantiles is None:
            values = (least[positions] - margin) * (1 - levels) + (most[positions] + margin) * levels
        else:  # the intervals' levels laid end to end, with room between them
            values = np.interp(
                2 * positions + levels,
                (2 * np.arange(len(self))[:, None] + LEVELS).ravel(),
                self.quantiles.ravel(),
            )
        return self.rounded(values).clip(least[positions], most[positions])

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """To whole numbers, to whole days, or to as few decimals as the variable's known values have."""
        if not (unit := self._unit):
            return values
        return (
            np.round(values / unit) * unit if unit >= 1 else np.round(values, -round(math.log10(unit)))
        ) + 0.0

    @cached_property
    def _unit(self) -> float:
        if self.quantiles is not None and self.kind != "number" and not (self.quantiles % _DAY).any():
            return _DAY
        if self.whole or self.quantiles is None or np.abs(self.quantiles).max() > 1e9:
            return int(self.whole)
        short = (d for d in range(1, _MIN_DIGITS) if np.array_equal(self.quantiles.round(d), self.quantiles))
        return 10.0 ** -next(short, math.inf)


class IntervalLabels(Labels):
    """The states of an interval variable, which a plain number or date also finds."""

    def __init__(self, labels: Iterable[Label], owner: str, intervals: Intervals) -> None:
        super().__init__(labels, "state", owner)
        self.intervals = intervals

    def find(self, value: Label, *, loose: bool = False) -> int | None:
        if (
            not (isinstance(value, str) and value in self.positions)
            and (number := self.intervals.number(value)) is not None
        ):
            self.intervals.refuse_outside(np.array([number]), lambda _: f"the value{self.owner}")
            return int(self.intervals.positions(np.array(number)))
        return super().find(value, loose=loose)

    def index(self, value: Label, *, loose: bool = False) -> int:
        if (position := self.find(value, loose=loose)) is None:
            raise UnknownLabelError(
                f"{plain(value)!r} is neither a finite {self.intervals.kind} nor a state{self.owner}, such "
                f"as {self.labels[0]!r}."
            )
        return position
