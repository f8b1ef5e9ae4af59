"""CSV and TSV.

Arrow parses each block of lines that is a plain grid. A block with anything else (an empty line, a cell of
several lines, a wrong count of cells) goes to the `csv` module, which is slower but knows its line numbers.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from diffbayes.datafiles import netica
from diffbayes.datafiles.chunks import Chunk, ReadOptions, text_table
from diffbayes.datafiles.header import HEAD_ROWS, Header, Row
from diffbayes.datafiles.text import open_text, read_lines
from diffbayes.errors import FormatError, counted

# In order of preference: commas also occur inside cells, the others hardly ever in every row.
_SEPARATORS = "\t;,|"
_BLOCK_CHARACTERS = 1 << 21
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)
_reader = partial(csv.reader, skipinitialspace=True)


def read_delimited(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    with open_text(path, options.encoding) as (text, progress):
        lines = read_lines(text, _BLOCK_CHARACTERS, path)
        if lines and "\0" in lines[0]:
            raise UnicodeError  # UTF-16 without its mark, or no text at all
        if path.lower().removesuffix(".gz").endswith(".cas") or netica.MARK.search("".join(lines[:3])):
            yield from netica.read_cases(chain(lines, text), path, options)
            return
        if hint := _EXCEL_HINT.fullmatch(lines[0]) if lines else None:
            lines[0] = "\n"
        separator = options.separator or (hint[1] if hint else _separator(lines, options.header_row or 1))
        options = replace(options, separator=separator)
        head = _head(lines, separator, options.header_row or 1, options.skip_rows or 0)
        header = Header(head, path, "line", options)
        done = head[header.start][0] - 1
        lines = lines[done:]
        names = [str(at) for at in range(header.width)]
        while True:
            rows = np.arange(len(lines)) + done + 1
            used = len(lines)
            if (grid := _parse_grid(lines, separator, names)) is None:
                reader = _reader(chain(lines, text), delimiter=separator, strict=True)
                records = _parse_records(reader, len(lines), header.width, path, done)
                grid = text_table([*records.values()], names)
                rows = np.fromiter(records, np.int64)
                used = reader.line_num
            yield header.chunk(Chunk(grid, rows, path, "line", options, progress()))
            done += used
            # Work is done column by column, so a wide table needs larger blocks.
            if not (lines := read_lines(text, _BLOCK_CHARACTERS * min(1 + header.width // 128, 16), path)):
                return


def _head(lines: Sequence[str], separator: str, first_line: int, skipped: int = 0) -> list[Row]:
    """The first rows, and an empty one that marks where they end."""
    reader = _reader(islice(lines, first_line - 1, None), delimiter=separator)
    head: list[Row] = []
    number = first_line
    with suppress(csv.Error):  # the parse proper says what is wrong with that line
        for cells in islice(reader, HEAD_ROWS + skipped):
            head.append((number, [cell.strip() for cell in cells]))
            number = first_line + reader.line_num
    return [*head, (number, [])]


def _separator(lines: Sequence[str], first_line: int) -> str:
    """The one that splits most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in _head(lines, separator, first_line) if any(cells))
        best = max((count for width, count in widths.items() if width > 1), default=0)
        return best if 3 * best > widths[1] else 0

    if agreement(best := max(_SEPARATORS, key=agreement)):
        return best
    # Spaces also part words, so the names must be in quotes, as R has them, or all lines split alike.
    names, *widths = [len(cells) for _, cells in _head(lines, " ", first_line) if any(cells)] or [0]
    alike = len(set(widths)) == 1 and widths[0] > 2 and widths[0] - names in (0, 1)
    return " " if alike or (names > 1 and lines[first_line - 1].startswith('"')) else ","


def _parse_grid(lines: list[str], separator: str, names: list[str]) -> pa.Table | None:
    """One row for each line, or None if the lines are not as plain as that."""
    block = "".join(lines).encode()
    padded_quote = b' "' in block and re.search(b"(^|[\r\n" + re.escape(separator.encode()) + b']) +"', block)
    if not lines or padded_quote or lines[-1].count('"') % 2:
        return None
    reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
    types = dict.fromkeys(names, pa.string())
    parsing = arrow_csv.ParseOptions(delimiter=separator)
    as_text = arrow_csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    try:
        grid = arrow_csv.read_csv(pa.py_buffer(block), reading, parsing, as_text)
    except pa.ArrowInvalid:
        return None
    if not block.isascii() or b" " in block or (separator != "\t" and b"\t" in block):
        trimmed = map(pc.utf8_trim_whitespace, grid.columns)
        grid = pa.table([pc.if_else(pc.equal(column, ""), None, column) for column in trimmed], names)
    return grid if len(grid) == len(lines) else None


def _parse_records(reader: Any, count: int, width: int, path: str, done: int) -> dict[int, list[str | None]]:
    """The cells by line number. More than `count` lines are read if a cell runs on."""
    records = {}
    while reader.line_num < count:
        number = done + reader.line_num + 1
        try:
            cells = [cell.strip() or None for cell in next(reader)]
        except csv.Error as error:
            reason = f"a cell is too long, or its quotes do not pair up ({error})"
            raise FormatError(reason, path, number) from None
        if any(cells) and (len(cells) < width or any(cells[width:])):
            found = f"{counted(len(cells), 'cell')} where the header has {width}"
            raise FormatError(f"{found}, split at {reader.dialect.delimiter!r}", path, number)
        # In a table of one column, some programs can write an empty cell only as an empty line.
        if any(cells) or (len(cells) or 1) == width:
            records[number] = cells[:width] or [None]
    return records
