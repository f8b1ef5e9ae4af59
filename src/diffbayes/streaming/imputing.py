"""Filling the empty cells of a chunk. No other cell changes."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk, Column
from diffbayes.datafiles.chunks import TEXT
from diffbayes.inference import Engine
from diffbayes.network import Label
from diffbayes.streaming.reader import TableReader
from diffbayes.streaming.styles import style_for_gaps, written
from diffbayes.streaming.tasks import Answer, Task

_MICROSECONDS_AN_HOUR = 3.6e9


class Imputer(Task):
    """Gives the same columns, filled. With `typed`, text that spells numbers or dates becomes those."""

    of_impossible = "left as they were"

    def __init__(self, engine: Engine, reader: TableReader, typed: bool) -> None:
        super().__init__(reader, ())
        self.engine = engine
        self.typed = typed

    def __call__(self, chunk: Chunk) -> Answer:
        cells = self.engine._cells(self.reader.frame(chunk), None, unseen := Unseen())
        guesses, impossible = cells.guesses()
        columns = {name: chunk.cells[name] for name in self.kept}
        for v, name in self.reader.columns.items():
            read = cells.frame[v]
            rows, values = guesses.get(v, (np.empty(0, int), read.to_numpy()[:0]))
            if isinstance(read.dtype, pd.CategoricalDtype):
                old = columns[name]
                new, possible = self._labels(old, read, values)
            else:
                old, new, possible = self._measurements(self.reader.as_fitted(chunk), read, values)
            columns[name] = _merged(old, rows, new, _type_for(possible, old.type))
        return Answer(pa.table(columns), len(chunk), unseen, list(map(chunk.place, impossible.tolist())))

    def _labels(self, old: pa.ChunkedArray, read: pd.Series, values: np.ndarray) -> tuple[pa.Array, pa.Array]:
        """The new cells, spelled as the column spells their states; and any that there could be."""
        firsts = np.unique(read.cat.codes, return_index=True)[1]
        spellings = dict(zip(read.iloc[firsts], old.take(firsts).to_pylist(), strict=True))
        states = self.reader.schema.by_name[read.name].categories
        new = [str(spellings.get(value, value)) for value in values]
        return pa.array(new, pa.string()), pa.array(list(map(str, states)), pa.string())

    def _measurements(
        self, chunk: Chunk, read: pd.Series, values: np.ndarray
    ) -> tuple[pa.ChunkedArray, pa.Array, pa.Array]:
        """The old cells, the new ones, and some that need as wide a type as any could."""
        v: Label = read.name
        name = self.reader.columns[v]
        intervals = self.reader.schema.by_name[v].intervals
        old = chunk.cells[name]
        if getattr(old.type, "value_type", old.type) in TEXT:
            if not self.typed or read.dtype.kind not in "fM":
                if not len(values):
                    return old, pa.array([], pa.string()), pa.array([], pa.string())
                spelling = self.reader.read(chunk, v)[1]
                column = Column(name, "date" if read.dtype.kind == "M" else "number", spelling=spelling)
                new = written(values, style_for_gaps(chunk, column, self.reader.notation, v))
                return old, new, new[:0]
            old = pa.chunked_array([pa.array(read, from_pandas=True)])
        if pa.types.is_time(old.type):
            new = pa.array(np.round(values * _MICROSECONDS_AN_HOUR).astype(np.int64), pa.time64("us"))
        else:
            new = pa.array(values.astype(read.dtype))
        if not pa.types.is_floating(new.type):
            return old, new, new[:0]
        return old, new, pa.array([1.0 if intervals is not None and intervals.whole else 0.5])


def _type_for(possible: pa.Array, source: pa.DataType) -> pa.DataType:
    """The `source` type if that holds any value that could be filled in, so that all chunks agree."""
    if not pa.types.is_null(source) and (
        pa.types.is_temporal(source) or not pa.types.is_temporal(possible.type)
    ):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return possible.cast(source).type
    return possible.type


def _merged(old: pa.ChunkedArray, rows: np.ndarray, new: pa.Array, kind: pa.DataType) -> pa.ChunkedArray:
    """`old` with the `new` cells in these `rows`."""
    kept = [pa.nulls(len(old), kind)] if old.null_count == len(old) else old.cast(kind, safe=False).chunks
    positions = np.arange(len(old))
    positions[rows] = len(old) + np.arange(len(rows))
    return pa.chunked_array([*kept, new.cast(kind, safe=not pa.types.is_temporal(kind))]).take(positions)
