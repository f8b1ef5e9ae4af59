"""Dates as text: year first, day or month first, or with the month's English name."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import Chunk
from diffbayes.errors import brief

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_NAMED = rf"\d\d?[- ]{_MONTH}[- ](?:\d\d|\d{{4}})|{_MONTH} \d\d?,? \d{{4}}"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")
_BY_ORDER = {DAY_FIRST: ("%d %m %Y", "%d %m %y"), MONTH_FIRST: ("%m %d %Y", "%m %d %y")}


def is_date(text: pa.Array) -> pa.Array:
    """Which cells have the shape of a date."""
    return pc.match_substring_regex(text, f"(?i)^(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_TIME}$")


def parse_dates(chunk: Chunk, name: str, text: pa.Array, order: str | None) -> tuple[np.ndarray, str | None]:
    """datetime64[us] with NaT for a cell that is no date, and the order of day and month if it mattered.

    Times with a zone become UTC.
    """
    coded = pc.if_else(is_date(text), text, None).dictionary_encode()
    values = pd.Series(coded.dictionary.to_pylist(), dtype=object)
    codes = coded.indices.fill_null(-1).to_numpy()
    year_last = values.str.match(_YEAR_LAST).to_numpy(dtype=bool)
    dates = np.full(len(values) + 1, np.datetime64("NaT", "us"))
    dates[:-1][~year_last] = _parse(values[~year_last], ("ISO8601",), _UNAMBIGUOUS)
    if not year_last.any():
        return dates[codes], None
    readings = {
        way: _parse(values[year_last], (), _BY_ORDER[way]) for way in ([order] if order else _BY_ORDER)
    }
    failures = {way: np.isnat(reading).sum() for way, reading in readings.items()}
    best = min(failures, key=failures.__getitem__)
    dates[:-1][year_last] = readings[best]
    if not order and failures[DAY_FIRST] == failures[MONTH_FIRST]:
        differs = (readings[DAY_FIRST] != readings[MONTH_FIRST]) & ~np.isnat(readings[best])
        if not differs.any():
            return dates[codes], None
        cell = values[year_last][differs].iloc[0]
        raise chunk.error(
            pc.index(text, cell).as_py(),
            name,
            f"the date {brief(cell)} could have the day or the month first; "
            f"say which with `dates={DAY_FIRST}` or `dates={MONTH_FIRST}`",
        )
    return dates[codes], best


def _parse(values: pd.Series, as_written: tuple[str, ...], spaced: tuple[str, ...]) -> np.ndarray:
    """Each value by the first format that fits it; in `spaced` ones a space stands for punctuation."""
    dates = np.full(len(values), np.datetime64("NaT", "us"))
    for form in (*as_written, *(day + clock for clock in _CLOCKS for day in spaced)):
        if not (left := np.isnat(dates)).any():
            break
        if form == spaced[0]:
            values = values.str.replace(
                r"^(\w+)\W+(\w+)\W+(\d+)[T,]?\s*", r"\1 \2 \3 ", regex=True
            ).str.strip()
        parsed = pd.to_datetime(values[left], format=form, errors="coerce", utc=True)
        dates[left] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
    return dates
