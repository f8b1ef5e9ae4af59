"""Filling the empty cells of a chunk."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.datafiles.chunks import TEXT
from diffbayes.inference import Engine
from diffbayes.network import Label
from diffbayes.streaming.reader import TableReader
from diffbayes.streaming.tasks import Answer, Task


class Imputer(Task):
    """Gives the same columns, filled.

    Numbers and dates are written anew, so that a column has one notation.
    """

    of_impossible = "left as they were"

    def __init__(self, engine: Engine, reader: TableReader) -> None:
        super().__init__(reader, ())
        self.engine = engine

    def __call__(self, chunk: Chunk) -> Answer:
        cells = self.engine._cells(self.reader.frame(chunk), None, unseen := Unseen())
        (guesses, impossible), columns = cells.guesses(), {name: chunk.cells[name] for name in self.kept}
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
