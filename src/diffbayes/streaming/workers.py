"""A Parquet folder whose parts Dask's workers read, and perhaps write, by themselves."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import TableFile, write_table
from diffbayes.datafiles.chunks import CHUNK_CELLS
from diffbayes.datafiles.parquet import Part, parquet_parts
from diffbayes.datafiles.reading import Progress
from diffbayes.errors import FormatError
from diffbayes.runtime.partitions import map_in_order, workers_see
from diffbayes.streaming.tasks import Answer, Task

_MAX_SENT_CELLS = 16 * CHUNK_CELLS  # of the answers to one part, which come back whole


def part_name(number: int) -> str:
    return f"part.{number:06}.parquet"


def parts_for_workers(
    client: Any, table: TableFile, task: Task, folder: Path | None
) -> tuple[list[Part], bool]:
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


def from_workers(
    client: Any, task: Task, parts: list[Part], folder: Path | None, progress: Progress | None
) -> Iterator[Answer]:
    """Each part's answer, in order. With a `folder`, the workers write the rows there."""
    done = 0
    total = sum(len(part.rows) for part in parts)
    schema = None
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
    tables = list[Any]()
    unseen = Unseen()
    impossible = list[str]()
    with nullcontext(tables.append) if folder is None else write_table(folder / part_name(number)) as write:
        for answer in (task(piece) for chunk in part.chunks() for piece in chunk.split(task.max_rows)):
            write(answer.cells)
            unseen = unseen + answer.unseen
            impossible = impossible + answer.impossible
    return Answer(pa.concat_tables(tables or [answer.cells[:0]]), len(part.rows), unseen, impossible)
