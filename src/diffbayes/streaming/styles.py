"""Finding how a column writes its values, and writing others alike."""

import re
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.datafiles import Chunk, Column
from diffbayes.datafiles.cells import measurements, unit_of
from diffbayes.datafiles.chunks import TEXT
from diffbayes.datafiles.dates import MONTH_FIRST, YEAR_FIRST
from diffbayes.datafiles.numbers import marks_in
from diffbayes.datafiles.units import CLOCK, DOTTED_CLOCK
from diffbayes.formats.notation import MOST_DECIMALS, Notation, Style

_SAMPLE = 1000
_NUMBER = re.compile(r"[-+(\u2212]?(?P<before>[^\d.,-]*)-?(?P<digits>.*\d)[.,]?(?P<after>[^\d)]*)\)?")
_DAY_AND_CLOCK = re.compile(r"(.*?)(?:(T|,? +)(\d\d?[:.]\d\d.*))?$")
_CLOCK = re.compile(r"-?\d+(?P<mark>[:.])\d\d(?P<seconds>[:.]\d\d(?P<fraction>\.\d+)?)?(?P<rest>.*)")


def notation_of(chunk: Chunk, frame: pd.DataFrame, columns: list[Column], left_out: list[str]) -> Notation:
    """For a model that learns from `frame`, which holds some of the chunk's `columns`."""
    options = chunk.options
    measured = [c for c in columns if c.kind != "category" and c.name in frame]
    percent = {str(c.name): unit_of(chunk, str(c.name)) == "%" for c in measured if c.kind == "number"}
    return Notation(
        separator=options.separator,
        century=options.century,
        missing=list(options.missing),
        not_missing=list(options.not_missing),
        columns={str(c.name): [c.kind, c.spelling] for c in measured},
        fractions={name: is_it for name, is_it in percent.items() if is_it or frame[name].abs().max() <= 1},
        left_out=left_out,
        styles={str(c.name): asdict(style) for c in measured if (style := shown_style(chunk, c))},
    )


def usual_mark(chunk: Chunk) -> str:
    """The decimal mark for a column that shows none."""
    marks = marks_in(chunk) or {"," if chunk.options.separator == ";" else "."}
    return chunk.options.decimal or ("," if marks == {","} else ".")


def shown_style(chunk: Chunk, column: Column) -> Style | None:
    """That of the first cells of a column that was read without error. None if it has no text."""
    name = str(column.name)
    if chunk.cells[name].type not in TEXT:
        return None
    if not (cells := measurements(chunk, name).drop_null()[:_SAMPLE].to_pylist()):
        return None
    longest = max(cells, key=len)
    if column.kind == "date":
        days, leads, clocks = zip(
            *(_DAY_AND_CLOCK.findall(cell)[0] for cell in [longest, *cells]), strict=True
        )
        clock = clocks[0] and leads[0] + _clock_pattern(clocks)
        return Style(pattern=_day_pattern(days, column.spelling) + clock)
    if re.match(f"{CLOCK}|{DOTTED_CLOCK}", longest):
        return Style(pattern=_clock_pattern((longest, *cells)))
    mark = column.spelling or usual_mark(chunk)
    parts = [found for cell in [longest, *cells] if (found := _NUMBER.fullmatch(cell))]
    if not parts or any("e" in found["digits"].lower() for found in parts):
        return Style(mark=mark, after=unit_of(chunk, name))
    wholes, _, fractions = zip(*(found["digits"].partition(mark) for found in parts), strict=True)
    group = next(iter(re.findall(r"\D", "".join(wholes))), "")
    style = Style(parts[0]["before"], parts[0]["after"], mark, group)
    decimals = max(map(len, fractions))
    return replace(style, decimals=decimals) if decimals <= MOST_DECIMALS else style


def style_for_gaps(chunk: Chunk, column: Column, notation: Notation, variable: object) -> Style:
    """The column's own style or, where it shows none, the model's with this file's decimal mark."""
    learned = notation.style(variable)
    if (style := shown_style(chunk, column)) is None:
        is_alike = notation.separator == chunk.options.separator and marks_in(chunk) <= {learned.mark}
        mark = chunk.options.decimal or (learned.mark if is_alike else usual_mark(chunk))
        style = replace(learned, mark=mark, group=learned.group if mark == learned.mark else "")
    # A few cells may happen to be round, so only the training table tells how far to round.
    if style.decimals is None or learned.decimals is None or style.unit != learned.unit:
        return replace(style, decimals=None)
    return replace(style, decimals=max(style.decimals, learned.decimals))


def written(values: np.ndarray | pd.Series, style: Style) -> pa.Array:
    codes, distinct = pd.factorize(values)
    return pa.array(list(map(style.write, pd.Index(distinct).tolist())), pa.string()).take(codes)


def _clock_pattern(clocks: tuple[str, ...]) -> str:
    """After the first. Times are read as UTC, so any offset is written as none."""
    mark, seconds, fraction, rest = _CLOCK.findall(clocks[0])[0]
    half = "%p" if rest.isupper() else "%P"
    rest = re.sub(r"[-+].*", "+00:00", re.sub(r"(?i)[ap]m", half, rest))
    short = "-" if any(re.match(r"-?\d\D", clock) for clock in clocks) else ""
    fields = [f"%{short}{'I' if half in rest else 'H'}", "%M", *(["%S"] if seconds else [])]
    return mark.join(fields) + (".%f" if fraction else "") + rest


def _day_pattern(days: tuple[str, ...], order: str | None) -> str:
    """After the first."""
    parts = re.findall(r"\w+", days[0])
    is_named = any(map(str.isalpha, parts))
    if parts[0].isdigit() and (len(parts[0]) == 4 or (order == YEAR_FIRST and not is_named)):
        roles = iter("ymd")
    elif len(parts) == 2:
        roles = iter("my")
    else:
        roles = iter("mdy" if parts[0].isalpha() or (order == MONTH_FIRST and not is_named) else "dmy")
    short = "-" if any(re.search(r"\b\d\b", day) for day in days) else ""

    def field(part: re.Match[str]) -> str:
        if (role := next(roles)) == "y":
            return "%Y" if len(part[0]) == 4 else "%y"
        return f"%{short}{role}" if part[0].isdigit() else "%B" if len(part[0]) > 3 else "%b"

    return re.sub(r"\w+", field, days[0])
