"""A table file as the sequences that a dynamic network learns from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.data.schema import Schema
from diffbayes.datafiles import Chunk, TableFile
from diffbayes.datafiles.cells import read_numbers, read_weights
from diffbayes.datafiles.reading import Progress
from diffbayes.streaming.reader import TableReader, whole_cases
from diffbayes.temporal.sequences import Sequences, refuse_newest_first


def read_sequences(
    table: TableFile,
    schema: Schema,
    unread: Sequence[str],
    progress: Progress,
    id: str | None,
    time: str | None,
    weights: str | None,
) -> Sequences:
    """With the column of `weights`, if there is one. Says what is left over on either side."""
    id, time = (None if name is None else table.column(name) for name in (id, time))
    keys = [name for name in (id, time, weights) if name is not None]
    reader = TableReader(schema, table, "variable", [*unread, *keys])
    # As when filtering, a row of empty cells is a step, unless it lacks what every step would have.
    chunk = whole_cases(table, progress, keep_empty=not reader.others)
    if time is None:  # the dates are seldom a variable, and so not in the frame
        refuse_newest_first(chunk.cells.select(reader.others).to_pandas(), id)
    frame = reader.frame(chunk)
    reader.tell_of_leftovers(reader.columns, keys)
    frame = frame.assign(**key_columns(chunk, id, time))
    if weights is not None:
        frame[weights] = read_weights(chunk, weights)
    return Sequences.of(frame, id, time)


def key_columns(chunk: Chunk, id: str | None, time: str | None) -> dict[str, np.ndarray]:
    """Those of the two that are named."""
    columns = {}
    if id is not None:
        columns[id] = pc.utf8_trim_whitespace(id_texts(chunk, id)).to_numpy(zero_copy_only=False)
    if time is not None:
        columns[time] = read_times(chunk, time)
    return columns


def read_times(chunk: Chunk, name: str) -> np.ndarray:
    advice = " Dates cannot serve as `time`: sort by them, and give each step a row."
    return read_numbers(chunk, name, None, advice)[0]


def id_texts(chunk: Chunk, name: str) -> pa.Array:
    return chunk.cells[name].cast(pa.string()).fill_null("").combine_chunks()
