"""CSV and TSV.

Arrow parses each block of lines that is a plain grid. A block with anything else (an empty line, a cell of
several lines, a wrong count of cells) goes to the `csv` module, which is slower but knows its line numbers.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.header import HEAD_ROWS, Header, Row
from diffbayes.datafiles.text import ENCODING_ADVICE, open_text, read_lines
from diffbayes.errors import FormatError, counted

# In order of preference: commas also occur inside cells, the others hardly ever in every row.
_SEPARATORS = "\t;,|"
_BLOCK_CHARACTERS = 1 << 21
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)
_NO_TEXT = pa.scalar(None, pa.string())


def read_delimited(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    with open_text(path, options.encoding) as (text, progress):
        lines = read_lines(text, _BLOCK_CHARACTERS, path)
        if lines and "\0" in lines[0]:
            raise FormatError(
                f"this is not {options.encoding.upper()} text; if it is text, {ENCODING_ADVICE}", path
            )
        hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
        if hint:
            lines[0] = "\n"
        separator = options.separator or (hint[1] if hint else _separator(lines, options.header_row or 1))
        options = replace(options, separator=separator)
        head = _head(lines, separator, options.header_row or 1)
        header = Header(head, path, "line", options)
        done = head[header.position + 1][0] - 1
        lines = lines[done:]
        while True:
            grid, rows, used = _parse(lines, text, separator, header.width, path, done)
            yield header.chunk(Chunk(grid, rows, path, "line", options, progress()))
            done += used
            # Work is done column by column, so a wide table needs larger blocks.
            if not (lines := read_lines(text, _BLOCK_CHARACTERS * min(1 + header.width // 128, 16), path)):
                return


def _head(lines: Sequence[str], separator: str, first_line: int) -> list[Row]:
    """The first rows, and an empty one that marks where they end."""
    reader = csv.reader(islice(lines, first_line - 1, None), delimiter=separator, skipinitialspace=True)
    head: list[Row] = []
    number = first_line
    with suppress(csv.Error):  # the parse proper says what is wrong with that line
        for cells in islice(reader, HEAD_ROWS):
            head.append((number, [cell.strip() for cell in cells]))
            number = first_line + reader.line_num
    return [*head, (number, [])]


def _separator(lines: Sequence[str], first_line: int) -> str:
    """The one that splits most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in _head(lines, separator, first_line) if any(cells))
        best = max((count for width, count in widths.items() if width > 1), default=0)
        return best if 3 * best > widths[1] else 0

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _parse(
    lines: list[str], rest: IO[str], separator: str, width: int, path: str, done: int
) -> tuple[pa.Table, np.ndarray, int]:
    """The cells, their line numbers and the count of lines used: more than given if a cell runs on."""
    names = [str(at) for at in range(width)]
    grid = _parse_grid(lines, separator, names)
    rows, used = np.arange(done + 1, done + 1 + len(lines)), len(lines)
    if grid is None:
        records, numbers, used = _parse_records(chain(lines, rest), len(lines), separator, width, path, done)
        columns = zip(*records, strict=True) if records else [()] * width
        grid = _trimmed(pa.table([pa.array(column, pa.string()) for column in columns], names))
        rows = np.array(numbers, dtype=np.int64)
    return grid, rows, used


def _trimmed(grid: pa.Table) -> pa.Table:
    trimmed = map(pc.utf8_trim_whitespace, grid.columns)
    return pa.table([pc.if_else(pc.equal(c, ""), _NO_TEXT, c) for c in trimmed], grid.column_names)


def _parse_grid(lines: list[str], separator: str, names: list[str]) -> pa.Table | None:
    """One row for each line, or None if the lines are not as plain as that."""
    block = "".join(lines).encode()
    padded_quote = b' "' in block and re.search(b"(^|[\r\n" + re.escape(separator.encode()) + b']) +"', block)
    if not lines or padded_quote or lines[-1].count('"') % 2:
        return None
    try:
        grid = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(grid) != len(lines):
        return None
    may_be_padded = not block.isascii() or b" " in block or (separator != "\t" and b"\t" in block)
    return _trimmed(grid) if may_be_padded else grid


def _parse_records(
    lines: Iterator[str], count: int, separator: str, width: int, path: str, done: int
) -> tuple[list[list[str]], list[int], int]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    records, numbers = [], []
    while reader.line_num < count:
        number = done + reader.line_num + 1
        try:
            cells = next(reader)
        except csv.Error as error:
            raise FormatError(
                f"a cell is too long, or its quotes do not pair up ({error})", path, number
            ) from None
        if width == 1:  # an empty line is the only way that some programs have to write an empty cell
            cells = cells or [""]
        if len(cells) != width:
            if not "".join(cells).strip():
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                reason = f"{counted(len(cells), 'cell')} where the header has {width}, split at {separator!r}"
                raise FormatError(reason, path, number)
        records.append(cells[:width])
        numbers.append(number)
    return records, numbers, reader.line_num
