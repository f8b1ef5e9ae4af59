"""What every reader takes and gives: options in, chunks of rows out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from diffbayes.errors import FormatError

CHUNK_CELLS = 1 << 20
"""About how many cells a chunk holds, where the reader is free to choose."""
TEXT = (pa.string(), pa.large_string(), pa.string_view())
DECLARED = {b"order": b"declared"}
"""The metadata of a field whose categories are listed in an order that someone chose."""


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about a table. None means: as the file shows it."""

    encoding: str = "utf-8"
    separator: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    exact_case: bool = False
    no_header: bool = False
    skip_rows: int | None = None
    century: int | None = None

    def __post_init__(self) -> None:
        marks: dict[str | None, str] = {"point": ".", "comma": ","}
        object.__setattr__(self, "decimal", marks.get(self.decimal, self.decimal))
        for name in ("missing", "not_missing"):  # one word or number may stand alone
            words = np.array(getattr(self, name), dtype=object, ndmin=1)
            object.__setattr__(self, name, tuple(str(word).strip() for word in words))


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows of a table, and where they stand in the file. It pickles.

    Columns of a CSV file are text, with null for an empty cell. Other formats keep their types.
    """

    cells: pa.Table
    rows: np.ndarray
    path: str
    unit: str
    """What `rows` counts: "line" or "row"."""
    options: ReadOptions
    progress: float | None = None
    """The share of the file read so far, if its size is known."""
    counts: str | None = None
    """The column that says how many cases each row stands for, if the format has one."""

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int) -> str:
        """The file, and the line or row in it, of the row at this position."""
        return f"{self.path}, {self.unit} {self.rows[row]}"

    def error(self, row: int, column: str, reason: str, advice: str = "") -> FormatError:
        """An error that says where the cell is."""
        error = FormatError(reason, f"{self.place(row)}, column {column!r}")
        error.advice = advice
        return error

    def take(self, positions: np.ndarray) -> Self:
        """The rows at these positions."""
        return replace(self, cells=self.cells.take(positions), rows=self.rows[positions])

    def split(self, most_rows: int) -> Iterator[Self]:
        """Pieces of at most `most_rows` rows; an empty chunk gives itself."""
        for start in range(0, max(len(self), 1), most_rows):
            stop = start + most_rows
            yield replace(self, cells=self.cells[start:stop], rows=self.rows[start:stop])


def text_table(rows: Sequence[Sequence[str | None]], names: list[str]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names)
