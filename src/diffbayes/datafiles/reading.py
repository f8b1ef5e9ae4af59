"""Opening a table of any format, to read it whole or chunk by chunk."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.frames import is_hidden_index
from diffbayes.datafiles import parquet, workbook
from diffbayes.datafiles.arff import read_arff
from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.columns import typed_frame
from diffbayes.datafiles.delimited import read_delimited
from diffbayes.errors import FormatError, counted
from diffbayes.labels import Labels

Progress = Callable[[float, float | None], None]


class TableFile:
    """An open table. Its rows can be gone through once."""

    def __init__(self, path: str, chunks: Iterator[Chunk], has_layout: bool) -> None:
        first = next(chunks)  # a reader gives at least one, which may have no rows
        self.path = path
        self.options = first.options
        self.has_layout = has_layout
        self.names: list[str] = first.cells.column_names
        self._counts = first.counts
        self._chunks = chain([first], chunks)

    def column(self, name: str) -> str:
        """The column that `name` spells, in any letter case."""
        return self.names[Labels(self.names, "column", f"in {self.path}").index(name, loose=True)]

    def weighting(
        self, weights: str | None, frequency_weights: bool | None
    ) -> tuple[str | None, bool | None]:
        """The column of weights, and whether they are counts: as given, or else as the format says."""
        column = self._counts if weights is None else self.column(weights)
        is_declared = column is not None and column == self._counts and frequency_weights is None
        return column, True if is_declared else frequency_weights

    def chunks(self, progress: Progress | None = None, keep_empty: bool = False) -> Iterator[Chunk]:
        """At least one chunk, which may have no rows.

        In CSV and spreadsheets a row of empty cells is layout, and is passed over unless `keep_empty`.
        """
        empty_rows = 0
        for chunk in self._chunks:
            if self.has_layout and all(column.null_count for column in chunk.cells.columns):
                filled = np.logical_or.reduce([c.is_valid().to_numpy() for c in chunk.cells.columns])
                empty_rows += len(chunk) - int(filled.sum())
                chunk = chunk if keep_empty or filled.all() else chunk.take(np.flatnonzero(filled))
            yield chunk
            if progress:
                progress(chunk.progress or 0, None if chunk.progress is None else 1)
        if empty_rows:
            fate = "kept with every value unknown" if keep_empty else "passed over"
            warnings.warn(f"{self.path}: {counted(empty_rows, 'empty row')}, {fate}.", stacklevel=2)

    def whole(self, progress: Progress | None = None, keep_empty: bool = False) -> Chunk:
        """All rows as one chunk."""
        chunks = list(self.chunks(progress, keep_empty))
        cells = pa.concat_tables(chunk.cells for chunk in chunks)
        rows = np.arange(len(cells)) + 1 if os.path.isdir(self.path) else np.hstack([c.rows for c in chunks])
        return replace(chunks[0], cells=cells, rows=rows, path=self.path, progress=1)


@contextmanager
def open_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Iterator[TableFile]:
    """Open a table. The extension gives the format; a folder is Parquet and "-" is standard input."""
    path = os.fspath(path)
    options = options or ReadOptions()
    name = path.lower().removesuffix(".gz")
    reader = read_delimited
    if name.endswith(parquet.SUFFIXES) or os.path.isdir(path):
        reader = parquet.read_parquet
    elif name.endswith((".arff", *workbook.SUFFIXES)):
        reader = read_arff if name.endswith(".arff") else workbook.read_workbook
    elif name.endswith((".json", ".jsonl", ".bif", ".xmlbif", ".xdsl", ".net", ".uai", ".zip", ".feather")):
        raise FormatError("expected a table here: CSV, TSV, xlsx, Parquet or ARFF", path)
    with closing(reader(path, options)) as chunks:
        yield TableFile(path, chunks, has_layout=reader in (read_delimited, workbook.read_workbook))


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
) -> pd.DataFrame:
    """A whole table as float64, datetime64 and categorical columns, with NaN for missing values."""
    with open_table(path, options) as table:
        chosen = [[table.column(name) for name in names] for names in (categorical, numeric)]
        chunk = table.whole()
    shown = [name for name in table.names if not is_hidden_index(name)]
    return typed_frame(replace(chunk, cells=chunk.cells.select(shown)), *chosen)[0]
