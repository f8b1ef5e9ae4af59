"""What `score` and `predict` share: each row in gives one row out, chunk by chunk, in any process."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from diffbayes.cli.options import scheduler_client
from diffbayes.cli.tables.passing import sheet_values
from diffbayes.cli.tables.reader import TableReader
from diffbayes.cli.tables.totals import naming_totals
from diffbayes.cli.terminal import note, progress_bar
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk, TableFile, write_table
from diffbayes.datafiles.chunks import CHUNK_CELLS
from diffbayes.datafiles.parquet import Part, parquet_parts
from diffbayes.datafiles.reading import Progress
from diffbayes.errors import FormatError, counted, listed
from diffbayes.runtime.atomic import atomic_folder
from diffbayes.runtime.overwrite import refuse_overwrite
from diffbayes.runtime.partitions import map_in_order, workers_see

_MAX_SENT_CELLS = 16 * CHUNK_CELLS  # of the answers to one part, which come back whole


class Answer(NamedTuple):
    cells: pa.Table  # without rows, if a worker has written them
    rows: int
    unseen: Unseen
    impossible: list[str]  # the places of such rows


class Task:
    """Gives a chunk's `kept` columns, then the answers called `names`.

    It has no file or state, and pickles.
    """

    of_impossible = "answered with nan and -inf"

    def __init__(self, reader: TableReader, kept: Sequence[str], names: Sequence[str]) -> None:
        self.reader, self.kept, self.names = reader, kept, names
        self.max_rows = max(CHUNK_CELLS // len(names), 1)
        for name, count in Counter([*kept, *names]).items():
            if count > 1:
                raise ValueError(
                    f"the output would have two columns called {name!r}; rename that of the input"
                )

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        raise NotImplementedError

    def __call__(self, chunk: Chunk) -> Answer:
        added = self.answer(chunk, unseen := Unseen())
        cells = pa.table([*chunk.cells.select(self.kept).columns, *added], [*self.kept, *self.names])
        return Answer(
            cells,
            len(cells),
            unseen,
            [chunk.place(row) for row in np.flatnonzero(np.isneginf(np.asarray(added[-1]))).tolist()],
        )


def answer_rows(
    table: TableFile,
    task: Task,
    source: str,
    output: Path | None,
    keep_empty: bool | None,
    verbatim: bool,
    scheduler: str | None,
) -> None:
    """Stream `table` through `task`. `source` is the file of the network or model."""
    rows, impossible, first, unseen = 0, 0, list[str](), Unseen()
    retype = partial(sheet_values, options=table.options) if table.has_layout else None
    with ExitStack() as stack:
        client, folder, file = stack.enter_context(scheduler_client(scheduler)), None, output
        if output is not None and output.is_dir():
            refuse_overwrite(output, [table.path])
            folder = stack.enter_context(atomic_folder(output))
            file = folder / _part_name(0)
        parts, workers_write = _for_workers(client, table, task, folder)
        if not workers_write:
            write = stack.enter_context(write_table(file, [source, table.path], verbatim, retype))
        report = stack.enter_context(progress_bar(table.path))
        if task.reader.others:
            note(f"Passing through, unread: {listed(task.reader.others, most=100)}.")
        # Rows that scroll past on the terminal would tear the bar.
        progress = None if output is None and sys.stdout.isatty() else report
        if parts:
            answers = _from_workers(client, task, parts, folder if workers_write else None, progress)
        else:
            chunks = _pieces(table, task, keep_empty, progress)
            answers = map(task, chunks) if client is None else map_in_order(client, task, chunks)
        for answer in answers:
            if not workers_write:
                write(answer.cells)
            rows, unseen = rows + answer.rows, unseen + answer.unseen
            impossible, first = impossible + len(answer.impossible), first or answer.impossible[:1]
        unseen.report()
    if impossible:
        warn_of_rows(impossible, f"impossible evidence, {task.of_impossible}", first[0])
    if output is not None:
        note(f"Wrote {counted(rows, 'row')} to {output}.")


def _part_name(number: int) -> str:
    return f"part.{number:06}.parquet"


def _for_workers(client: Any, table: TableFile, task: Task, folder: Path | None) -> tuple[list[Part], bool]:
    """The parts that workers can read themselves, if any, and whether they can also write to the `folder`."""
    if client is None or not os.path.isdir(table.path):
        return [], False
    parts = parquet_parts(table.path, table.options)[1]
    if not (parts and workers_see(client, sorted({part.path for part in parts}))):
        return [], False
    if folder is not None and workers_see(client, [folder]):
        return parts, True
    cells = max(len(part.rows) for part in parts) * (len(task.kept) + len(task.names))
    return parts if cells <= _MAX_SENT_CELLS else [], False


def _from_workers(
    client: Any, task: Task, parts: list[Part], folder: Path | None, progress: Progress | None
) -> Iterator[Answer]:
    """Each part's answer, in order. With a `folder`, the workers write the rows there."""
    done, total, schema = 0, sum(len(part.rows) for part in parts), None
    for answer in map_in_order(client, partial(_answer_part, task, folder), enumerate(parts)):
        if folder is not None and (schema := schema or answer.cells.schema) != answer.cells.schema:
            raise FormatError(
                "its parts give answers of different types; write to one CSV file", parts[0].root
            )
        yield answer
        done += answer.rows
        if progress:
            progress(done / total, 1)


def _answer_part(task: Task, folder: Path | None, numbered: tuple[int, Part]) -> Answer:
    number, part = numbered
    tables, unseen, impossible = list[Any](), Unseen(), list[str]()
    with nullcontext(tables.append) if folder is None else write_table(folder / _part_name(number)) as write:
        for answer in (task(piece) for chunk in part.chunks() for piece in chunk.split(task.max_rows)):
            write(answer.cells)
            unseen, impossible = unseen + answer.unseen, impossible + answer.impossible
    return Answer(pa.concat_tables(tables or [answer.cells[:0]]), len(part.rows), unseen, impossible)


def _pieces(
    table: TableFile, task: Task, keep_empty: bool | None, progress: Progress | None
) -> Iterator[Chunk]:
    # By default a row of empty cells is a case of which nothing is known, unless the table has other
    # columns, such as an id, that a case would have filled.
    before, keep_empty = 0.0, not task.reader.others if keep_empty is None else keep_empty
    for chunk in _filled(naming_totals(table, table.chunks(keep_empty=keep_empty))):
        after = chunk.progress or 0
        for at, piece in enumerate(chunk.split(task.max_rows)):
            if progress:
                share = before + (after - before) * at * task.max_rows / max(len(chunk), 1)
                progress(share, None if chunk.progress is None else 1)
            yield piece
        before = after


def _filled(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Those that have rows, since the first sets the output's types; or else one without."""
    is_empty = True
    for chunk in chunks:
        if len(chunk):
            is_empty = False
            yield chunk
    if is_empty:
        yield chunk


def warn_of_rows(count: int, what: str, first_place: str) -> None:
    warnings.warn(f"{counted(count, 'row')} with {what}. The first is {first_place}.", stacklevel=2)
