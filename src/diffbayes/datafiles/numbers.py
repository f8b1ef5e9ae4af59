"""Numbers as text, with a decimal point or a decimal comma and perhaps with thousands set apart."""

import re
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import Chunk
from diffbayes.errors import brief

_SPACES = " \u00a0\u202f'\u2019"
_OTHER_MARK = {".": ",", ",": "."}
_EITHER_WAY = r"^[-+\x{2212}]?[1-9]\d{0,2}[.,]\d{3}$"
_SAMPLE = 200
_MARKS: WeakKeyDictionary[Chunk, set[str]] = WeakKeyDictionary()


def _pattern(decimal: str) -> str:
    mark, groups = re.escape(decimal), f"[{_OTHER_MARK[decimal]}{_SPACES}]"
    return rf"^[-+\x{{2212}}]?((\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+)({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"


def is_number(text: pa.Array) -> pa.Array:
    """Which cells are numbers with one decimal mark or the other."""
    return pc.match_substring_regex(text, f"{_pattern('.')}|{_pattern(',')}")


def plain_numbers(text: pa.Array) -> pa.Array | None:
    """The cells as float64, if all are written as programs write numbers."""
    try:
        text[:_SAMPLE].cast(pa.float64())  # a cast that fails on many cells is slow to say so
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pa.Array, decimal: str) -> pa.Array:
    """float64, with null for a cell that is no number."""
    if decimal == "." and (numbers := plain_numbers(text)) is not None:
        return numbers
    text = pc.if_else(pc.match_substring_regex(text, _pattern(decimal)), text, None)
    text = pc.replace_substring_regex(text, f"[{_OTHER_MARK[decimal]}{_SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(text, decimal, "."), "\u2212", "-").cast(pa.float64())


def _shown_mark(text: pa.Array) -> str | None:
    """The decimal mark under which more of the cells are numbers, if there is one."""
    points, commas = (pc.sum(pc.match_substring_regex(text, _pattern(m)), min_count=0).as_py() for m in ".,")
    return None if points == commas else "." if points > commas else ","


def _marks_in(chunk: Chunk) -> set[str]:
    """The decimal marks that the columns show. Kept with the chunk, since each of its columns may ask."""
    if chunk not in _MARKS:
        texts = (column[:_SAMPLE] for column in chunk.cells.columns if pa.types.is_string(column.type))
        _MARKS[chunk] = set(filter(None, map(_shown_mark, texts)))
    return _MARKS[chunk]


def decimal_mark(chunk: Chunk, name: str, text: pa.Array, remembered: str | None = None) -> str | None:
    """The decimal mark of a column, or None if it has whole numbers only.

    Cells such as 1,234 do not show it. Then the other columns decide, or the file that a model was fitted on.
    """
    if mark := chunk.options.decimal or _shown_mark(text[:_SAMPLE]):
        return mark
    marked = pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ","))
    if mark := _shown_mark(text.filter(marked)):
        return mark
    if not pc.any(marked).as_py():
        return None
    row = pc.index(pc.match_substring_regex(text, _EITHER_WAY), True).as_py()
    if row < 0:
        return "."
    marks = _marks_in(chunk)
    cell = text[row].as_py()
    if "." in cell and chunk.options.separator != ";":
        # A point is a decimal point to nearly every program that does not separate cells by semicolons.
        if marks != {","} and remembered != ",":
            return "."
    elif len(marks) == 1:
        return next(iter(marks))
    if remembered and marks <= {remembered}:
        return remembered
    raise chunk.error(
        row,
        name,
        f"{brief(cell)} could have a decimal mark or a thousands mark; "
        "say which with `decimal=point` or `decimal=comma`",
    )
