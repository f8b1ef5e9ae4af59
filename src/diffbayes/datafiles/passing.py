"""Text that is passed through to a spreadsheet, as the numbers, dates and booleans that it spells."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

from diffbayes.datafiles.chunks import ReadOptions

_CODE = re.compile(r"0\d+|\d{16,}")
_BOOLEANS = {"true": True, "false": False}
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d{1,6})?)?"


def sheet_values(cells: list[str | None], options: ReadOptions) -> list[Any]:
    """A column that has a code such as 007 stays text as a whole."""
    if any(cell and _CODE.fullmatch(cell) for cell in cells):
        return cells
    mark = re.escape(options.decimal or ("," if options.separator == ";" else "."))
    readers: dict[str, Callable[[str], Any]] = {
        rf"-?(0|[1-9]\d{{0,14}})({mark}\d+([eE][-+]\d\d)?)?": lambda cell: float(cell.replace(",", ".")),
        r"\d{4}-\d\d-\d\d": date.fromisoformat,
        rf"\d{{4}}-\d\d-\d\d[T ]{_CLOCK}": datetime.fromisoformat,
        r"\d\d:\d\d:\d\d": time.fromisoformat,
        r"(?i)true|false": lambda cell: _BOOLEANS[cell.lower()],
    }

    def value(cell: str) -> Any:
        for shape, read in readers.items():
            if re.fullmatch(shape, cell):
                with suppress(ValueError):  # 2024-13-45 is text
                    return read(cell)
        return cell

    values = {cell: value(cell) for cell in set(cells) if cell is not None}
    return [None if cell is None else values[cell] for cell in cells]
