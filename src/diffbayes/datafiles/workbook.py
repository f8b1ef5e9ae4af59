"""Spreadsheets: xlsx, and the others that calamine reads."""

import datetime
import warnings
import zlib
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.header import HEAD_ROWS, Header
from diffbayes.datafiles.xlsx import check_sheet, ods_merges
from diffbayes.errors import FormatError, counted, listed
from diffbayes.labels import Labels

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_CELLS = 100_000_000


def read_workbook(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    try:
        with open(path, "rb") as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            rows = _cells(_sheet(book, _sheet_name(book, path, options.sheet), path), path)
    except calamine.CalamineError as error:
        raise FormatError(f"cannot be read as a spreadsheet: {error}", path) from None
    first = (options.header_row or 1) - 1
    top = enumerate([*rows[first : first + HEAD_ROWS + (options.skip_rows or 0)], []], first + 1)
    head = [(number, [_text(cell) for cell in row]) for number, row in top]
    header = Header(head, path, "row", options)
    done = head[header.start][0] - 1
    columns = {str(at): _column([row[at] for row in rows[done:]]) for at in range(header.width)}
    yield header.chunk(Chunk(pa.table(columns), np.arange(done, len(rows)) + 1, path, "row", options, 1))


def _sheet_name(book: calamine.CalamineWorkbook, path: str, wanted: str | None) -> str:
    """The sheet asked for, else the first visible one with a table, unless a later one is far larger."""
    if wanted is not None:
        return book.sheet_names[Labels(book.sheet_names, "sheet", f"in {path}").index(wanted, loose=True)]
    kinds = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == kinds]
    if len(names) < 2:
        return (names or book.sheet_names)[0]
    shapes = {name: ((sheet := _sheet(book, name, path)).height, sheet.width) for name in names}
    sizes = {name: height * width for name, (height, width) in shapes.items() if width}
    first = next((name for name in sizes if shapes[name][1] > 1), next(iter(sizes), names[0]))
    if 2 * sizes.get(first, 0) < max(sizes.values(), default=0):
        sheets = ", ".join(f"{name!r} has {counted(shapes[name][0], 'row')}" for name in sizes)
        raise FormatError(f"say with `sheet` which sheet holds the data: {sheets}", path)
    if others := [name for name in sizes if name != first]:
        warnings.warn(f"{path}: read the sheet {first!r}; `sheet` picks {listed(others)}.", stacklevel=2)
    return first


def _sheet(book: calamine.CalamineWorkbook, name: str, path: str) -> calamine.CalamineSheet:
    with suppress(BadZipFile, KeyError, SyntaxError, zlib.error):  # no sound xlsx: calamine says what it is
        check_sheet(path, name)
    return book.get_sheet_by_name(name, load_merged_cells=not path.lower().endswith(".ods"))


def _cells(sheet: calamine.CalamineSheet, path: str) -> list[list[Any]]:
    """From A1 on. A cell that is merged down a column stands in each of its rows."""
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > _MAX_CELLS:
        raise FormatError(f"the sheet {sheet.name!r} spans more than the limit of {_MAX_CELLS:,} cells", path)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    merged = ods_merges(path, sheet.name) if path.lower().endswith(".ods") else sheet.merged_cell_ranges
    for (top, left), (bottom, right) in merged:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):  # 26:30:00, not "1 day, 2:30:00"
        hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
        return f"{'-' if cell.days < 0 else ''}{hours}{str(rest).removeprefix('0')}"
    return str(cell).strip()


def _column(cells: Sequence[Any]) -> pa.Array:
    """Numbers if every cell is one, else text as in a CSV export: `large_string` if each cell was text."""
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        is_whole = all(cell == "" or (cell % 1 == 0 and abs(cell) < 2**53) for cell in cells)
        numbers = pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
        return numbers.cast(pa.int64()) if is_whole else numbers
    kind = pa.large_string() if all(type(cell) is str for cell in cells) else pa.string()
    return pa.array([_text(cell) or None for cell in cells], kind)
