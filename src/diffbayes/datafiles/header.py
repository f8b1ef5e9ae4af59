"""Finding the column names in a grid of cells that may have a title above them, or units below."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count, zip_longest

import pyarrow.compute as pc

from diffbayes.datafiles.cells import MISSING_AMONG_NUMBERS, MISSING_WORDS, unguarded
from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.dates import DATE
from diffbayes.errors import FormatError, brief, counted, listed

HEAD_ROWS = 200
"""How many rows at the top of a file are looked at for its layout."""

Row = tuple[int, Sequence[str]]
"""The number that an editor shows for a row, and its cells without padding."""

_FIGURE = re.compile(rf"{DATE}|[\W\d]*\d[\W\detz]*([ap]m)?")
_NO_EVIDENCE = MISSING_WORDS | MISSING_AMONG_NUMBERS | {""}


class Header:
    """The names of the columns, and `start`, the position in `head` of the first row of data."""

    def __init__(self, head: Sequence[Row], path: str, unit: str, options: ReadOptions) -> None:
        rows = [cells for _, cells in head]
        if options.header_row and not any(rows[0]):
            raise FormatError(f"`header_row`: {unit} {options.header_row} has no column names", path)
        if not any(map(any, rows)):
            raise FormatError("the table is empty: it has no header", path)
        at = 0 if options.header_row or options.no_header else _below_titles(rows)
        line = head[at][0]
        place = f"{path}, {unit} {head[at][0]}"
        if titles := [next(filter(None, cells)) for cells in rows[:at] if any(cells)]:
            above = f"passed over {counted(len(titles), unit)} above the header, starting {brief(titles[0])}"
            warnings.warn(f"{path}: {above}. The header is {unit} {line}; see `header_row`.", stacklevel=2)
        if options.no_header:
            names = [""] * len(next(filter(any, rows)))
            skipped = options.skip_rows or 0
        elif not options.header_row and _is_data(rows[at:]):
            advice = f"If the table has no names, add `no_header`; if these are they, `header_row={line}`."
            raise FormatError(f"{listed(rows[at], 4)} looks like data, not column names. {advice}", place)
        else:
            below = _header_rows_below(rows[at:], place) if options.skip_rows is None else options.skip_rows
            names = list(map(unguarded, rows[at]))
            skipped = 1 + below
        self.start = min(at + skipped, len(head) - 1)
        body = [cells for cells in rows[self.start :] if any(cells)]
        # R's write.table starts each row with its name, and gives that column no place in the header.
        longer = all(len(cells) == len(names) + 1 for cells in body) and any(cells[-1] for cells in body)
        if longer and len({cells[0] for cells in body}) == len(body):
            warnings.warn(f"{place}: the rows have one more cell, taken for a row name.", stacklevel=2)
            names = ["", *names]
        # A column with neither a name nor values is no column.
        used = {column for cells in (names, *body) for column, cell in enumerate(cells) if cell}
        self.width = len(names)
        self.columns = dict[str, int]()
        for column in sorted(used.intersection(range(self.width))):
            name = names[column] or f"column {column + 1}"
            copies = chain([name], (f"{name} ({copy})" for copy in count(2)))
            self.columns[unique := next(copy for copy in copies if copy not in self.columns)] = column
            if unique == f"{name} (2)":
                warnings.warn(f"{place}: a second column {name!r} was called {unique!r}.", stacklevel=2)

    def chunk(self, grid: Chunk) -> Chunk:
        """`grid`, which has a column for each position in the header, with the named columns alone."""
        named = list(self.columns.values())
        for at in set(range(self.width)).difference(named):
            if (row := pc.index(grid.cells[at].is_valid(), True).as_py()) >= 0:
                raise FormatError(f"column {at + 1} has a value but no name in the header", grid.place(row))
        return replace(grid, cells=grid.cells.select(named).rename_columns(list(self.columns)))


def _below_titles(rows: Sequence[Sequence[str]]) -> int:
    """The first row that fills more than half the table's width and is not set apart by an empty row."""
    filled = [sum(map(bool, cells)) for cells in rows]
    widest = max(filled)
    full = filled.index(widest)
    at = next(i for i in range(full + 1) if 2 * filled[i] > widest and 0 not in filled[i:full])
    # A header with few names differs from a title by reaching the last column.
    if at and any(rows[at - 1][len(rows[at]) - 1 :]):
        names_all_but_index = filled[at - 1] == widest - 1 and not rows[at - 1][0]
        if names_all_but_index or (rows[at - 1][0] and not rows[at][0]) or _is_data(rows[at:]):
            return at - 1
    return at


def _compared(rows: Sequence[Sequence[str]]) -> Counter[str]:
    """How many cells of the first row stand in each relation to the column below them."""
    relations: Counter[str] = Counter()
    for cell, *below in zip_longest(*rows, fillvalue=""):
        values = [value for value in below if value not in _NO_EVIDENCE]
        if cell in _NO_EVIDENCE or not values:
            continue
        lower = values[len(values) // 2 :][:15]  # in a short table, the upper ones may be more headings
        if 2 * sum(1 for value in lower if _FIGURE.fullmatch(value)) > len(lower):
            relations["figure" if _FIGURE.fullmatch(cell) else "word above figures"] += 1
        elif cell in values:
            relations["usual word" if len(set(values)) > 1 else "only word"] += 1
        else:
            relations["new word" if 4 * len(set(values)) <= len(values) else "free text"] += 1
    return relations


def _is_data(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is like those below it. Names such as 0, 1, 2 or 2023, 2024 are not."""
    cells = _compared(rows)
    whole = [int(cell) for cell in rows[0] if cell.isdecimal() and len(cell) < 9]
    counting = len(whole) == cells["figure"] > 1 and whole == list(range(whole[0], whole[0] + len(whole)))
    words = cells["usual word"] + cells["only word"]
    alike = words if counting and not words else words + cells["figure"]
    enough = alike > cells["new word"] and 3 * alike >= cells.total() and (cells["figure"] > 0 or words > 2)
    return enough and not cells["word above figures"]


def _header_rows_below(rows: Sequence[Sequence[str]], place: str) -> int:
    """Rows of units or questions are an error. One that names what the header leaves blank is part of it."""
    first = _compared(rows[1:])
    if first["new word"] and not (all(rows[0]) or any(rows[1][:1]) or first["figure"] or first["usual word"]):
        message = "passed over the next row, which goes on with the header; `skip_rows=0` reads it as data."
        warnings.warn(f"{place}: {message}", stacklevel=2)
        return 1
    if extra := next(at for at in range(len(rows)) if not _is_heading(rows[at + 1 :])):
        found = f"the header goes on for {counted(extra, 'row')}, with {listed([*filter(None, rows[1])], 3)}"
        advice = f"Add `skip_rows={extra}` to pass over that, or `skip_rows=0` if it is data"
        raise FormatError(f"{found}. {advice}; `header_row` takes the names from another row.", place)
    return 0


def _is_heading(rows: Sequence[Sequence[str]]) -> bool:
    cells = _compared(rows)
    alike = cells["figure"] + cells["usual word"] + cells["only word"]
    return not alike and 2 * cells["word above figures"] + cells["new word"] > 1 and len(rows[0]) > 1
