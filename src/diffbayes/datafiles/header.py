"""Finding the column names in a grid of cells that may have a title above them."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.chunks import Chunk, ReadOptions, refuse_repeated
from diffbayes.errors import FormatError, brief, counted

HEAD_ROWS = 200
"""How many rows at the top of a file are looked at for its layout."""

Row = tuple[int, Sequence[str]]
"""The number that an editor shows for a row, and its cells without padding."""


class Header:
    """The row that names the columns. A column with neither a name nor values is no column."""

    def __init__(self, head: Sequence[Row], path: str, unit: str, options: ReadOptions) -> None:
        if options.header_row is None:
            if not any(any(cells) for _, cells in head):
                raise FormatError("the table is empty: it has no header", path)
            self.position = _below_titles([cells for _, cells in head])
            if titles := [cells for _, cells in head[: self.position] if any(cells)]:
                warnings.warn(
                    f"{path}: passed over {counted(len(titles), unit)} above the header, starting "
                    f"{brief(next(filter(None, titles[0])))}. The header is {unit} {head[self.position][0]}; "
                    "`header_row` names another.",
                    stacklevel=2,
                )
        else:
            at = [i for i, (number, cells) in enumerate(head) if number == options.header_row and any(cells)]
            if not at:
                raise FormatError(f"`header_row`: {unit} {options.header_row} has no column names", path)
            self.position = at[0]
        names = head[self.position][1]
        used = {at for _, cells in head[self.position :] for at, cell in enumerate(cells) if cell}
        self.width = len(names)
        self.names = {at: name or f"column {at + 1}" for at, name in enumerate(names) if at in used}
        refuse_repeated(list(self.names.values()), path)

    def chunk(self, grid: Chunk) -> Chunk:
        """`grid`, which has a column for each position in the header, with the named columns alone."""
        for at, column in enumerate(grid.cells.columns):
            if at not in self.names and column.null_count < len(column):
                row = pc.index(column.is_valid(), True).as_py()
                raise FormatError(f"column {at + 1} has a value but no name in the header", grid.place(row))
        cells = pa.table({name: grid.cells.column(at) for at, name in self.names.items()})
        return replace(grid, cells=cells)


def _below_titles(rows: Sequence[Sequence[str]]) -> int:
    """The first row that fills more than half the table's width and is not set apart by an empty row."""
    filled = [sum(map(bool, cells)) for cells in rows]
    widest = max(filled)
    first_full = filled.index(widest)
    for at, cells in enumerate(rows[:first_full]):
        # pandas and R leave the name of their index column empty.
        names_all_but_index = 0 < filled[at] == widest - 1 and not cells[0] and all(cells[1:widest])
        set_apart = 0 in filled[at:first_full]
        if names_all_but_index or (2 * filled[at] > widest and not set_apart):
            return at
    return first_full
