"""Weka's ARFF, dense and sparse.

SciPy's reader has no string attributes or sparse rows, and liac-arff refuses dates and declared ranges.
"""

import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import CHUNK_CELLS, Chunk, ReadOptions, text_table
from diffbayes.datafiles.numbers import parse_numbers
from diffbayes.datafiles.text import open_text, read_lines
from diffbayes.errors import FormatError, brief, counted, listed

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_BRACED = re.compile(rf"\{{((?:{_QUOTED}|[^}}])*+)\}}\s*(?:%.*)?")
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[^\s,%'"][^\s,%]*|['"]""")  # to Weka a comma is white space
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
# Java's date fields, and strptime's letters for them.
_LETTERS = dict(zip([*"yMdDEHhmsSaZXz", "yy", "MMM", "MMMM", "EEEE"], "YmdjaHIMSfpzzZybBA", strict=True))


class _Attribute(NamedTuple):
    kind: str
    details: list[str]
    """The labels of a nominal attribute, or the pattern of a date."""

    def zero(self) -> str | None:
        """What a sparse row leaves out: 0, which for a nominal attribute is its first label."""
        return next(iter(self.details), None) if self.kind == "nominal" else {"numeric": "0"}.get(self.kind)


def read_arff(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    with open_text(path, options.encoding) as (text, progress):
        every_line = chain.from_iterable(iter(lambda: read_lines(text, 1 << 20, path), []))
        lines = ((n, line) for n, line in enumerate(map(str.strip, every_line), 1) if line[:1] not in "%")
        attributes = _attributes(lines, path)
        zeros = [attribute.zero() for attribute in attributes.values()]
        size = max(CHUNK_CELLS // len(attributes) // 4, 256)
        for block in chain([list(islice(lines, size))], iter(lambda: list(islice(lines, size)), [])):
            rows = [_row(line, zeros, f"{path}, line {number}") for number, line in block]
            numbers = np.array([number for number, _ in block], dtype=np.int64)
            chunk = Chunk(text_table(rows, list(attributes)), numbers, path, "line", options, progress())
            yield replace(chunk, cells=pa.table({n: _typed(chunk, n, a) for n, a in attributes.items()}))


def _attributes(lines: Iterator[tuple[int, str]], path: str) -> dict[str, _Attribute]:
    attributes: dict[str, _Attribute] = {}
    for number, line in lines:
        place = f"{path}, line {number}"
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise FormatError(f"expected @attribute and a name and a type, not {brief(line)}", place)
        name = _unquoted(match[1]) or match[1]
        kind = match[2]
        known = re.fullmatch(r"(?:numeric|real|integer)\b.*|(string|date)\b(.*)", kind, re.IGNORECASE)
        if name in attributes:
            raise FormatError(f"two attributes are called {name!r}; give each its own name", place)
        if nominal := _BRACED.fullmatch(kind):
            kind = "nominal"
            details = nominal[1]
        elif known:
            kind = (known[1] or "numeric").lower()
            details = known[2] or ""
        else:
            raise FormatError(f"the attribute {name!r} has the unsupported type {brief(kind)}", place)
        values = dict.fromkeys(_values(details, place))
        attributes[name] = _Attribute(kind, [value for value in values if value is not None])
    raise FormatError("there is no @data line", path)


def _values(text: str, place: str) -> list[str | None]:
    tokens = _TOKEN.findall(text)
    if "'" in tokens or '"' in tokens:
        raise FormatError(f"the quotes do not pair up in {brief(text)}", place)
    return [_unquoted(token) if token[0] in "'\"?" else token for token in tokens if token[0] != "%"]


def _unquoted(value: str) -> str | None:
    if value[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return None if value == "?" else value


def _row(text: str, zeros: list[str | None], place: str) -> list[str | None]:
    if sparse := _BRACED.fullmatch(text):
        row = zeros.copy()
        values = _values(sparse[1], place)
        for index, value in zip_longest(values[::2], values[1::2]):
            if not (index and re.fullmatch(r"\d{1,9}", index) and int(index) < len(row)) or len(values) % 2:
                raise FormatError(f"expected an attribute's index and a value in {brief(text)}", place)
            row[int(index)] = value
    elif len(row := _values(text, place)) != len(zeros) or text.startswith("{"):
        advice = "row weights are not supported" if text.endswith("}") else "quote a value that has spaces"
        raise FormatError(f"{counted(len(row), 'value')} for {len(zeros)} attributes; {advice}", place)
    return row


def _typed(chunk: Chunk, name: str, attribute: _Attribute) -> pa.Array:
    text = chunk.cells[name].combine_chunks()
    if attribute.kind == "string":
        return text.dictionary_encode()
    if attribute.kind == "numeric":
        typed = parse_numbers(text, ".")
        what = "a number"
    elif attribute.kind == "date":
        typed = _dates(text, *attribute.details[:1])
        what = "a date in the declared pattern"
    else:
        labels = pa.array(attribute.details, pa.string())
        typed = pa.DictionaryArray.from_arrays(pc.index_in(text, labels), labels, ordered=True)
        what = f"among the declared values, {listed(attribute.details)}"
    if (row := pc.index(pc.and_(text.is_valid(), typed.is_null()), True).as_py()) >= 0:
        raise chunk.error(row, name, f"{brief(text[row].as_py())} is not {what}")
    return typed


def _dates(text: pa.Array, pattern: str = "") -> pa.Array:
    form = _DATE_FIELD.sub(lambda f: f[1] or f"%{_LETTERS.get(f[0]) or _LETTERS.get(f[2], '%')}", pattern)
    dates = pd.to_datetime(text.to_pandas(), format=form or "ISO8601", errors="coerce", utc=True)
    if "%y" in form:  # text again, so that the century is settled as in any other file
        return pa.array(dates.dt.strftime("%d %b %y %H:%M:%S.%f"), pa.string())
    return pa.array(dates.dt.tz_localize(None).dt.as_unit("us"))
