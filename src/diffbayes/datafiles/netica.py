"""Netica's case files: names and values between white space or commas, with comments."""

import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from diffbayes.datafiles.chunks import CHUNK_CELLS, Chunk, ReadOptions, text_table
from diffbayes.errors import FormatError, brief, counted

MARK = re.compile(r"~->\[CASE-1\]->~|^IDnum[ \t]+NumCases\s", re.MULTILINE)
"""Among the first three lines: Netica's own comment, or its two special columns."""
COUNT = "NumCases"
"""The column that says how many cases a row stands for."""

_TOKEN = re.compile(r""""[^"]*"|//.*|/\*|\*/|(?:(?!//|/\*|\*/)[^\s,])+""")
_UNCERTAIN = re.compile(r"[~{[<>#]|.*\+-")


def read_cases(lines: Iterable[str], path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    options = replace(options, missing=(*options.missing, "*"))
    rows = _rows(lines, path)
    number, names = next(rows, (1, []))
    if len(set(names)) < max(len(names), 1):
        raise FormatError("expected a line of names that all differ", path, number)
    size = max(CHUNK_CELLS // len(names) // 4, 256)
    for block in chain([list(islice(rows, size))], iter(lambda: list(islice(rows, size)), [])):
        for number, cells in block:
            if len(cells) != len(names):
                raise FormatError(f"{counted(len(cells), 'value')} for {len(names)} names", path, number)
        numbers = np.array([number for number, _ in block], np.int64)
        chunk = Chunk(text_table([cells for _, cells in block], names), numbers, path, "line", options)
        yield replace(chunk, counts=COUNT if COUNT in names else None)


def _rows(lines: Iterable[str], path: str) -> Iterator[tuple[int, list[str]]]:
    in_comment = False
    for number, line in enumerate(lines, 1):
        cells = []
        for token in _TOKEN.findall(line):
            if in_comment or token == "/*":
                in_comment = token != "*/"
            elif _UNCERTAIN.match(token):
                reason = f"{brief(token)} is not read: give each finding as one state's name or one number"
                raise FormatError(reason, path, number)
            elif not token.startswith("//"):
                cells.append(token.strip('"'))
        if cells:
            yield number, cells
