"""Answering a table row by row: a function for one chunk, and the loop that writes what it gives."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from diffbayes.datafiles import Chunk, Match, TableFile
from diffbayes.errors import counted

RowWarnings = dict[str, tuple[int, str]]
"""For each thing worth a warning, how many rows have it and where the first is."""


@dataclass(frozen=True)
class Answer:
    cells: pa.Table
    row_warnings: RowWarnings


class Task(Protocol):
    """Answers one chunk, with no file or state of its own, so that it can run in any process."""

    match: Match
    most_rows: int
    """In one call, so that it neither takes long nor gives a large answer."""

    def __call__(self, chunk: Chunk) -> Answer: ...


def chunks_to_answer(
    table: TableFile,
    task: Task,
    keep_empty: bool | None = None,
    progress: Callable[[float, float | None], None] | None = None,
) -> Iterator[Chunk]:
    """The rows, in pieces of the size that `task` takes.

    By default a row of empty cells is a case of which nothing is known, unless the table has other columns,
    such as an id, that a case would have filled.
    """
    keep_empty = not task.match.others if keep_empty is None else keep_empty
    before = 0.0
    for chunk in table.chunks(keep_empty=keep_empty):
        after, done = chunk.progress or 0, 0
        for piece in chunk.split(task.most_rows):
            if progress:
                share = before + (after - before) * done / max(len(chunk), 1)
                progress(share, None if chunk.progress is None else 1)
            yield piece
            done += len(piece)
        before = after


def refuse_clashes(kept: Iterable[str], added: Iterable[str]) -> None:
    for name, count in Counter([*kept, *added]).items():
        if count > 1:
            raise ValueError(f"the output would have two columns called {name!r}; rename that of the input")


def answer_table(
    chunk: Chunk, kept: Sequence[str], names: Sequence[str], added: Iterable[object]
) -> pa.Table:
    """The columns passed through, then the answers."""
    return pa.table([*chunk.cells.select(kept).columns, *added], [*kept, *names])


def row_warning(chunk: Chunk, rows: np.ndarray, what: str) -> RowWarnings:
    """`what`, if the mask `rows` has any."""
    return {what: (int(rows.sum()), chunk.place(int(rows.argmax())))} if rows.any() else {}


def write_answers(answers: Iterable[Answer], write: Callable[[pa.Table], None]) -> int:
    """Write the answers in order, warn once of each row_warning, and give the number of rows."""
    rows = 0
    row_warnings: RowWarnings = {}
    for answer in answers:
        write(answer.cells)
        rows += len(answer.cells)
        for what, (count, place) in answer.row_warnings.items():
            before, first = row_warnings.get(what, (0, place))
            row_warnings[what] = before + count, first
    warn_of(row_warnings)
    return rows


def warn_of(row_warnings: RowWarnings) -> None:
    for what, (count, place) in row_warnings.items():
        warnings.warn(f"{counted(count, 'row')} with {what}. The first is {place}.", stacklevel=2)
