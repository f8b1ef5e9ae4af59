"""Numbers as text, with a decimal point or a decimal comma and perhaps with thousands set apart."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import TEXT, Chunk
from diffbayes.errors import brief

_SPACES = " \u00a0\u202f'\u2019"
_OTHER_MARK = {".": ",", ",": "."}
_EITHER_WAY = r"^[-+\x{2212}]?[1-9]\d{0,2}[.,]\d{3}$"
_SAMPLE = 200


def _pattern(decimal: str) -> str:
    mark = re.escape(decimal)
    groups = f"[{_OTHER_MARK[decimal]}{_SPACES}]"
    return rf"^[-+\x{{2212}}]?((\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+)({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"


NUMBER = f"{_pattern('.')}|{_pattern(',')}"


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


@lru_cache(1)  # each column of a wide table may ask
def marks_in(chunk: Chunk) -> set[str]:
    texts = (column[:_SAMPLE].cast(pa.string()) for column in chunk.cells.columns if column.type in TEXT)
    return set(filter(None, map(_shown_mark, texts)))


def decimal_mark(chunk: Chunk, name: str, text: pa.Array, remembered: str | None = None) -> str | None:
    """The decimal mark of a column, or None if it has whole numbers only.

    Cells such as 1,234 do not show it. Then the other columns decide, or the file that a model was fitted on.
    """
    if mark := chunk.options.decimal or _shown_mark(text[:_SAMPLE]):
        return mark
    marked = text.filter(pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ",")))
    if (mark := _shown_mark(marked)) or not len(marked):
        return mark
    if (row := pc.index(pc.match_substring_regex(text, _EITHER_WAY), True).as_py()) < 0:
        return "."
    marks = marks_in(chunk)
    cell = text[row].as_py()
    if "." in cell and chunk.options.separator != ";":
        # A point is a decimal point to nearly every program that does not separate cells by semicolons.
        if marks != {","} and remembered != ",":
            return "."
    elif len(marks) == 1:
        return next(iter(marks))
    if remembered and marks <= {remembered}:
        return remembered
    advice = "Say which with `decimal=point` or `decimal=comma`."
    raise chunk.error(row, name, f"{brief(cell)} could have a decimal mark or a thousands mark", advice)
