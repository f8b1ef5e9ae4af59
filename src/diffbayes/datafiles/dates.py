"""Dates as text: whole days or months, in figures or with the month's English name."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import Chunk
from diffbayes.errors import brief

DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
YEAR_FIRST = "year-first"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:(?:T|,? +)\d\d?[:.]\d\d(?:[:.]\d\d(?:\.\d+)?)? ?(?:[ap]m|Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_NAMED = rf"\d\d?[- ]{_MONTH}[- ](?:\d\d|\d{{4}})|{_MONTH} \d\d?,? \d{{4}}"
_MONTHS = rf"\d{{4}}[-/](?:0[1-9]|1[0-2])|\d\d?/(?:19|20)\d\d|{_MONTH}(?:[- ]\d{{4}}|-\d\d)"
DATE = f"(?i)^(?:(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_TIME}|{_MONTHS})$"
_AS_WRITTEN = ("ISO8601", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y", "%B-%Y", "%b-%y", "%B-%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_BY_ORDER = {DAY_FIRST: "%d %m %Y", MONTH_FIRST: "%m %d %Y", YEAR_FIRST: "%Y %m %d"}


def parse_dates(chunk: Chunk, name: str, text: pa.Array, order: str | None) -> tuple[np.ndarray, str | None]:
    """datetime64[us] in UTC, NaT for a cell that is no date, and the order of the parts if it mattered."""
    codes, values = pd.factorize(pc.if_else(pc.match_substring_regex(text, DATE), text, None).to_pandas())
    written = values
    values = values.str.replace(r"([T ]\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3", regex=True)
    values = values.str.replace(r"([T ]\d\d?)\.(\d\d)", r"\1:\2", regex=True)
    unordered = np.asarray(values.str.match(_YEAR_LAST), dtype=bool)
    dates = np.full(len(values) + 1, np.datetime64("NaT", "us"))
    dates[:-1][~unordered] = _parse(values[~unordered], _AS_WRITTEN, _UNAMBIGUOUS)
    if not len(values := values[unordered]):
        return dates[codes], None
    ways = list(_BY_ORDER) if values.str.match(r"\d\d-").all() else [DAY_FIRST, MONTH_FIRST]
    readings = {way: _parse(values, (), (_BY_ORDER[way],)) for way in ([order] if order else ways)}
    failures = {way: np.isnat(reading).sum() for way, reading in readings.items()}
    best, *rivals = (way for way in readings if failures[way] == min(failures.values()))
    dates[:-1][unordered] = readings[best]
    for rival in rivals:
        for cell in written[unordered][(readings[best] != readings[rival]) & ~np.isnat(readings[best])]:
            choices = " or ".join(f"`dates={way}`" for way in (best, *rivals))
            reason = f"the date {brief(cell)} can be read in several orders"
            raise chunk.error(pc.index(text, cell).as_py(), name, reason, f"Say which with {choices}.")
    return dates[codes], None if rivals else best


def in_century(chunk: Chunk, name: str, text: pa.Array, dates: np.ndarray) -> np.ndarray:
    """Moves years of two digits into the hundred years from `century` on. Programs disagree on 30 to 68."""
    short = ~pc.match_substring_regex(text, r"^[^:]*\d{4}").fill_null(True).to_numpy(zero_copy_only=False)
    months = dates.astype("datetime64[M]")
    years = months.astype(np.int64) // 12 + 1970
    if (first := chunk.options.century) is not None:
        shifts = np.where(short, first + (years - first) % 100 - years, 0)
        return months + (12 * shifts).astype("timedelta64[M]") + (dates - months)
    for row in np.flatnonzero(short & (years >= 2030))[:1]:
        reason = f"{brief(text[row].as_py())} could be in {years[row] - 100} or {years[row]}"
        advice = "Give the earliest year that two digits stand for, such as `century=1900` or `century=2000`."
        raise chunk.error(row, name, reason, advice)
    return dates


def _parse(values: pd.Index, as_written: tuple[str, ...], spaced: tuple[str, ...]) -> np.ndarray:
    """Each value by the first format that fits it; in `spaced` ones a space stands for punctuation."""
    dates = np.full(len(values), np.datetime64("NaT", "us"))
    days = (*spaced, *(day.replace("%Y", "%y") for day in spaced))
    for form in (*as_written, *(day + clock for clock in _CLOCKS for day in days)):
        if not (left := np.isnat(dates)).any():
            break
        if form == spaced[0]:
            values = values.str.replace(r"^(\w+)\W+(\w+)\W+(\d+)[T,]?\s*", r"\1 \2 \3 ", regex=True)
        parsed = pd.to_datetime(values[left].str.strip(), format=form, errors="coerce", utc=True)
        dates[left] = parsed.tz_localize(None).to_numpy("datetime64[us]")
    return dates
