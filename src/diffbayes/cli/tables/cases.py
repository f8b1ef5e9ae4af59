"""A table as coded rows to learn a network's tables from."""

from collections.abc import Sequence

import numpy as np

from diffbayes.cli.tables.reader import TableReader
from diffbayes.cli.tables.totals import without_totals
from diffbayes.cli.terminal import note
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk, TableFile
from diffbayes.datafiles.cells import read_numbers
from diffbayes.datafiles.reading import Progress
from diffbayes.errors import FormatError, listed
from diffbayes.kernels.rows import CodedRows


def read_cases(
    table: TableFile, schema: Schema, weights: str | None, unread: Sequence[str], progress: Progress
) -> list[CodedRows]:
    """One partition for each chunk.

    `weights` names a column. Says which columns and variables are left over.
    """
    weights, unseen = None if weights is None else table.column(weights), Unseen()
    reader = TableReader(schema, table, "variable", [*unread, weights] if weights else unread)
    columns = {v: v for v in reader.columns}
    cases = [
        schema.rows(reader.frame(chunk), columns, row_weights(chunk, weights), unseen)
        for chunk in without_totals(table, table.chunks(progress))
    ]
    if not any(map(len, cases)):
        raise FormatError("the table has a header but no rows", table.path)
    unseen.report()
    if others := [name for name in reader.others if name != weights]:
        note(f"Not variables, so not used: {listed(others, most=100)}.")
    if hidden := [v for v in schema.names if v not in unseen.recognised]:
        note(f"No values, so learned as hidden: {listed(hidden, most=100)}.")
    return cases


def row_weights(chunk: Chunk, column: str | None) -> np.ndarray | None:
    if column is None:
        return None
    weights = read_numbers(chunk, column, None)[0]
    if (wrong := ~(weights >= 0)).any():
        raise ValueError(f"{chunk.place(int(wrong.argmax()))}: the weight in {column!r} must be 0 or more")
    return weights
