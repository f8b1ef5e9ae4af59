"""Each cell of a table given the rest of its row, chunk by chunk."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.cli.tables.reader import TableReader
from diffbayes.cli.tables.rowwise import Answer, Task
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.datafiles.chunks import TEXT
from diffbayes.inference import Engine
from diffbayes.inference.cells import Cells
from diffbayes.network import Label

_ROWS_AT_ONCE = 20_000  # a row with gaps may cost a query for each of its cells


def cells_of(engine: Engine, reader: TableReader, chunk: Chunk, unseen: Unseen) -> Cells:
    return Cells(engine, reader.frame(chunk), {v: v for v in reader.columns}, unseen)


class Imputer(Task):
    """Gives the same columns, filled.

    Numbers and dates are written anew, so that a column has one notation.
    """

    of_impossible = "left as they were"

    def __init__(self, engine: Engine, reader: TableReader, names: Sequence[str]) -> None:
        super().__init__(reader, (), names)
        self.engine = engine

    def __call__(self, chunk: Chunk) -> Answer:
        cells = cells_of(self.engine, self.reader, chunk, unseen := Unseen())
        (guesses, impossible), columns = cells.guesses(), {name: chunk.cells[name] for name in self.names}
        for v, name in self.reader.columns.items():
            read, (rows, values) = cells.frame[v], guesses.get(v, (np.empty(0, int), []))
            is_text = isinstance(read.dtype, pd.CategoricalDtype)
            if is_text and not len(rows):
                filled = columns[name]
            elif is_text:
                texts = np.array([None if c is None else str(c) for c in columns[name].to_pylist()], object)
                texts[rows] = list(map(str, values))
                filled = pa.array(texts, pa.string())
            else:
                numbers = np.array(read)
                numbers[rows] = values
                filled = _as_written(numbers, columns[name].type)
            columns[name] = self._typed(filled, v, chunk.cells[name].type, is_text)
        return Answer(
            pa.table(columns), len(chunk), unseen, [chunk.place(row) for row in impossible.tolist()]
        )

    def _typed(self, filled: pa.Array, variable: Label, source: pa.DataType, is_text: bool) -> pa.Array:
        """In the `source` type if that holds any value that could be filled in, so that all chunks agree."""
        column = self.reader.schema.by_name[variable]
        if is_text:
            possible = pa.array(list(map(str, column.categories)), pa.string())
        else:
            is_whole = column.intervals is not None and column.intervals.whole
            possible = pa.array([1.0 if is_whole else 0.5]) if column.kind == "number" else filled[:0]
        if (is_text or source not in TEXT) and not pa.types.is_null(source):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                possible.cast(source)
                return filled.cast(source, safe=not pa.types.is_temporal(source))
        return filled.cast(pa.string()) if is_text else filled


def _as_written(values: np.ndarray, source: pa.DataType) -> pa.Array:
    if values.dtype.kind == "M" and pa.types.is_string(source):
        return pa.array(np.datetime_as_string(values, unit="auto"), mask=np.isnat(values))
    return pa.array(values, from_pandas=True)


class Doubter(Task):
    """Answers with each cell's surprise, the strangest variable, and the mean."""

    def __init__(self, engine: Engine, reader: TableReader, kept: Sequence[str]) -> None:
        super().__init__(
            reader, kept, [*(f"surprise:{v}" for v in reader.columns), "strangest", "mean_surprise"]
        )
        self.engine, self.max_rows = engine, min(self.max_rows, _ROWS_AT_ONCE)

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        nats = cells_of(self.engine, self.reader, chunk, unseen).surprise()
        names = np.array(list(map(str, nats.columns)), object)[nats.fillna(-1).to_numpy().argmax(axis=1)]
        strangest = pa.array(names, pa.string(), mask=nats.isna().all(axis=1).to_numpy())
        return [
            *(pa.array(line, from_pandas=True) for line in nats.to_numpy().T),
            strangest,
            pa.array(nats.mean(axis=1)),
        ]
