"""Weka's ARFF, dense and sparse.

SciPy's reader has no string attributes or sparse rows, and liac-arff refuses dates and declared ranges.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import CHUNK_CELLS, Chunk, ReadOptions, refuse_repeated
from diffbayes.datafiles.numbers import parse_numbers
from diffbayes.datafiles.text import open_text, read_lines
from diffbayes.errors import FormatError, brief, counted, listed

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{((?:{_QUOTED}|[^}}])*+)\}}\s*(?:%.*)?")
_VALUE = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,%'"][^,%]*+|)\s*+(,|%.*|$)""")
_NOT_PLAIN = re.compile(r"""['"%\s]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Line = tuple[int, str]


@dataclass(frozen=True)
class _Attribute:
    name: str
    numeric: bool
    labels: list[str] | None = None


def read_arff(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    with open_text(path, options.encoding) as (text, progress):
        every_line = chain.from_iterable(iter(lambda: read_lines(text, 1 << 20, path), []))
        lines = ((n, line) for n, line in enumerate(map(str.strip, every_line), 1) if line[:1] not in "%")
        attributes = _attributes(lines, path)
        names = [attribute.name for attribute in attributes]
        refuse_repeated(names, path)
        size = max(CHUNK_CELLS // len(attributes) // 4, 256)
        block = list(islice(lines, size))
        while True:
            rows = [_row(line, attributes, path) for line in block]
            columns = zip(*rows, strict=True) if rows else [()] * len(names)
            cells = pa.table([pa.array(column, pa.string()) for column in columns], names)
            numbers = np.array([number for number, _ in block], dtype=np.int64)
            chunk = Chunk(cells, numbers, path, "line", options, progress())
            yield replace(chunk, cells=pa.table([_typed(chunk, a) for a in attributes], names))
            if not (block := list(islice(lines, size))):
                return


def _attributes(lines: Iterator[Line], path: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise FormatError(f"expected @attribute and a name and a type, not {brief(line)}", path, number)
        name, kind = _unquoted(match[1]) or match[1], match[2]
        if nominal := _NOMINAL.fullmatch(kind):
            labels = map(_unquoted, _split((number, nominal[1]), path))
            attributes.append(_Attribute(name, False, [x for x in dict.fromkeys(labels) if x is not None]))
        elif known := re.match(r"(numeric|real|integer)\b|(string|date)\b", kind, re.IGNORECASE):
            attributes.append(_Attribute(name, bool(known[1])))
        else:
            raise FormatError(f"the attribute {name!r} has the unsupported type {brief(kind)}", path, number)
    raise FormatError("there is no @data line", path)


def _split(line: Line, path: str) -> list[str]:
    """The values between commas, still in their quotes."""
    number, text = line
    values, at = [], 0
    while match := _VALUE.match(text, at):
        values.append(match[1].strip())
        if match[2] != ",":
            return values
        at = match.end()
    raise FormatError(f"the quotes do not pair up in {brief(text[at:])}", path, number)


def _unquoted(value: str) -> str | None:
    if value[:1] in ("'", '"'):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return None if value in ("?", "") else value


def _row(line: Line, attributes: Sequence[_Attribute], path: str) -> list[str | None]:
    number, text = line
    if text.startswith("{"):
        return _sparse_row(line, attributes, path)
    if _NOT_PLAIN.search(text):
        row = list(map(_unquoted, _split(line, path)))
    else:
        row = [None if value in ("?", "") else value for value in text.split(",")]
    if len(row) != len(attributes):
        weighted = "; row weights are not supported" if text.endswith("}") else ""
        reason = f"{counted(len(row), 'value')} for {counted(len(attributes), 'attribute')}{weighted}"
        raise FormatError(reason, path, number)
    return row


def _sparse_row(line: Line, attributes: Sequence[_Attribute], path: str) -> list[str | None]:
    """A value left out is 0, which for a nominal attribute is its first label."""
    number, text = line
    if not (inside := _NOMINAL.fullmatch(text)):
        raise FormatError("a sparse row must end with its }; row weights are not supported", path, number)
    row = ["0" if a.numeric else a.labels[0] if a.labels else None for a in attributes]
    for entry in filter(None, _split((number, inside[1]), path)):
        match = re.fullmatch(r"(\d{1,9})\s+(.+)", entry)
        if not match or int(match[1]) >= len(row):
            raise FormatError(f"expected an attribute's index and a value, not {brief(entry)}", path, number)
        row[int(match[1])] = _unquoted(match[2])
    return row


def _typed(chunk: Chunk, attribute: _Attribute) -> pa.Array:
    text = chunk.cells[attribute.name].combine_chunks()
    if attribute.numeric:
        typed, fault = parse_numbers(text, "."), "is not a number"
    elif attribute.labels is not None:
        labels = pa.array(attribute.labels, pa.string())
        typed = pa.DictionaryArray.from_arrays(pc.index_in(text, labels), labels)
        fault = f"is not among the declared values, {listed(attribute.labels)}"
    else:
        return text
    if typed.null_count > text.null_count:
        row = pc.index(pc.and_(text.is_valid(), typed.is_null()), True).as_py()
        raise chunk.error(row, attribute.name, f"{brief(text[row].as_py())} {fault}")
    return typed
