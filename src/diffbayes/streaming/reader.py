"""Finding a model's columns in a table, and reading them as the model knows them."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.frames import match_columns
from diffbayes.data.identifiers import has_id_name
from diffbayes.data.schema import Column, Schema
from diffbayes.datafiles import Chunk, TableFile
from diffbayes.datafiles import Column as FileColumn
from diffbayes.datafiles.cells import is_percent, read_dates, read_labels, read_numbers
from diffbayes.datafiles.reading import Progress
from diffbayes.datafiles.totals import without_totals
from diffbayes.errors import FormatError, UnknownLabelError, counted, listed
from diffbayes.formats.notation import Notation
from diffbayes.network import Labels

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier


class TableReader:
    """Turns chunks into frames for a schema's encoder. It pickles.

    `what` is what the schema's columns are to the user. Columns in `keep` are not read, whatever their names,
    and `expected` ones are never taken for misspellings.
    """

    def __init__(
        self,
        schema: Schema,
        table: TableFile,
        what: str,
        keep: Iterable[str] = (),
        expected: Iterable[str] = (),
    ) -> None:
        self.schema, self._notation = schema, Notation.of(schema.notation)
        kept, harmless = set(map(table.column, keep)), {*expected, *self._notation.left_out}
        names = [name for name in table.names if name not in kept]
        try:
            match = match_columns(
                Labels(schema.names, what), names, lambda n: n in harmless or has_id_name(n)
            )
        except UnknownLabelError as error:
            advice = "`keep` passes a column through unread; see also `header_row` and `separator`."
            raise FormatError(f"{error} {advice}", table.path) from None
        if not match.columns:
            raise FormatError(f"every column that is a {what} is left unread", table.path)
        self.columns, self.absent, used = match.columns, match.absent, set(match.columns.values())
        self.others = [name for name in table.names if name not in used]
        for name in (name for name in used if f"{name} (2)" in {*self.others} - kept - harmless):
            raise FormatError(f"several columns are called {name!r}; give each its own name", table.path)

    def frame(self, chunk: Chunk) -> pd.DataFrame:
        """The columns that the table has, under the schema's names."""
        chunk = self.as_fitted(chunk)
        arrays = [self._read(chunk, name, self.schema.by_name[own]) for own, name in self.columns.items()]
        frame = pd.DataFrame(dict(enumerate(arrays)), row_index(chunk), copy=False)
        return frame.set_axis(pd.Index(list(self.columns), tupleize_cols=False), axis=1)

    def features(self, chunk: Chunk) -> pd.DataFrame:
        """As `frame`, with all of the schema's columns in order."""
        return self.frame(chunk).reindex(columns=list(self.schema.names))

    def as_fitted(self, chunk: Chunk) -> Chunk:
        """The chunk, to be read with the words for missing values that the model was fitted with."""
        given, fitted = chunk.options, self._notation
        missing = (*given.missing, *(word for word in fitted.missing if word not in given.not_missing))
        options = replace(given, missing=missing, not_missing=(*given.not_missing, *fitted.not_missing))
        return replace(chunk, options=replace(options, century=given.century or fitted.century))

    def _read(self, chunk: Chunk, name: str, column: Column) -> pd.Categorical | np.ndarray:
        if column.kind == "category" or (
            column.categories and column.names_states(chunk.cells[name][:1000].to_pandas())
        ):
            return read_labels(chunk, name, column)
        if column.kind == "duration" or pa.types.is_duration(chunk.cells[name].type):
            return chunk.cells[name].to_numpy()
        spelling = self._notation.spelling(column.name)
        if column.kind == "date":
            return read_dates(chunk, name, spelling)[0]
        # A file with another separator comes from another program or country, and may have another mark.
        spelling = spelling if self._notation.separator == chunk.options.separator else None
        numbers, fractions = read_numbers(chunk, name, spelling)[0], self._notation.fractions
        # 5.3% is read as 0.053, which is right only beside other percentages or fractions.
        if is_percent(chunk, name) and column.name not in fractions:
            raise FormatError(
                f"column {name!r} has % signs, but had plain numbers in training; drop them", chunk.path
            )
        if fractions.get(column.name) and (np.abs(numbers) > 1).any() and not is_percent(chunk, name):
            raise FormatError(f"column {name!r} had percentages in training; add the % signs", chunk.path)
        return numbers


def row_index(chunk: Chunk) -> pd.Index:
    """With which the encoder's messages name the file and the line."""
    return pd.Index(chunk.rows, name=f"{chunk.path}, {chunk.unit}")


def whole_cases(table: TableFile, progress: Progress | None) -> Chunk:
    """All rows, to learn from or to judge a model by."""
    (chunk,) = without_totals(table, [table.whole(progress)])
    if not len(chunk):
        raise FormatError("the table has a header but no rows", table.path)
    return chunk


def notation_of(
    chunk: Chunk, frame: pd.DataFrame, columns: list[FileColumn], left_out: list[str]
) -> Notation:
    """For a model that learns from `frame`, which holds some of the chunk's `columns`."""
    options = chunk.options
    spellings = {
        str(c.name): [c.kind, c.spelling] for c in columns if c.kind != "category" and c.name in frame
    }
    percent = {name: is_percent(chunk, name) for name, (kind, _) in spellings.items() if kind == "number"}
    fractions = {name: is_it for name, is_it in percent.items() if is_it or frame[name].abs().max() <= 1}
    words = list(options.missing), list(options.not_missing)
    return Notation(options.separator, options.century, *words, spellings, fractions, left_out)


def feature_reader(model: "Classifier", table: TableFile, keep: Iterable[str] = ()) -> TableReader:
    """For a fitted classifier. An absent feature gets a warning, and is missing in each row."""
    reader = TableReader(model.schema_, table, "feature", keep, [model.target_name_])
    if reader.absent:
        warnings.warn(
            f"{table.path} lacks {len(reader.absent):,} of the model's "
            f"{counted(model.n_features_in_, 'feature')}, "
            f"taken as unknown in each row: {listed(reader.absent)}.",
            stacklevel=2,
        )
    return reader
