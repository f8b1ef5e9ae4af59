"""Spreadsheets: xlsx, and the others that calamine reads."""

import datetime
import warnings
from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.header import HEAD_ROWS, Header
from diffbayes.errors import FormatError, listed
from diffbayes.network.labels import Labels

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_CELLS = 100_000_000


def read_workbook(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    try:
        with open(path, "rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            rows = _sheet_rows(book, path, options.sheet)
    except CalamineError as error:
        raise FormatError(f"cannot be read as a spreadsheet: {error}", path) from None
    first = (options.header_row or 1) - 1
    top = islice(enumerate(rows, 1), first, first + HEAD_ROWS)
    head = [(number, [_text(cell) for cell in row]) for number, row in top]
    header = Header(head, path, "row", options)
    done = head[header.position][0]
    columns = {str(at): _column([row[at] for row in rows[done:]]) for at in range(header.width)}
    yield header.chunk(Chunk(pa.table(columns), np.arange(done, len(rows)) + 1, path, "row", options, 1))


def _sheet_rows(book: CalamineWorkbook, path: str, wanted: str | None) -> list[list[Any]]:
    """The sheet asked for, else the first visible one that has cells."""
    if wanted is not None:
        names = [book.sheet_names[Labels(book.sheet_names, "sheet", f"in {path}").index(wanted, loose=True)]]
    else:
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    for at, name in enumerate(names):
        if rows := _cells(book, name, path):
            if others := names[at + 1 :]:
                message = f"{path}: read the sheet {name!r}; `sheet` picks {listed(others)}."
                warnings.warn(message, stacklevel=2)
            return rows
    return []


def _cells(book: CalamineWorkbook, name: str, path: str) -> list[list[Any]]:
    """From A1 on. A cell that is merged down a column stands in each of its rows."""
    knows_merges = not path.lower().endswith(".ods")
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > _MAX_CELLS:
        raise FormatError(f"the sheet {name!r} spans more than the limit of {_MAX_CELLS:,} cells", path)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if knows_merges else ():
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell).strip()


def _column(cells: Sequence[Any]) -> pa.Array:
    """Numbers if every cell is one, else text as a CSV export would have it."""
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        numbers = pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
        try:
            return numbers.cast(pa.int64())
        except pa.ArrowInvalid:
            return numbers
    return pa.array([_text(cell) or None for cell in cells], pa.string())
