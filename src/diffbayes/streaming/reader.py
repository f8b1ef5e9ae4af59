"""Finding a model's columns in a table, and reading them as the model knows them."""

import logging
import math
import warnings
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.frames import match_columns
from diffbayes.data.identifiers import has_id_name
from diffbayes.data.schema import Column, Schema
from diffbayes.datafiles import Chunk, ReadOptions, TableFile
from diffbayes.datafiles.cells import read_dates, read_labels, read_numbers, unit_of
from diffbayes.datafiles.reading import Progress
from diffbayes.datafiles.totals import without_totals
from diffbayes.errors import FormatError, UnknownLabelError, counted, listed
from diffbayes.formats.notation import Notation
from diffbayes.network import Label, Labels, Network

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier

_FAR_TOO_LARGE = 32  # halfway to 1,000 times, which is what the wrong decimal mark makes of a number
_log = logging.getLogger(__name__)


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
        self.schema = schema
        self.notation = Notation.of(schema.notation)
        kept = set(map(table.column, keep))
        harmless = {*expected, *self.notation.left_out}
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
        self.columns = match.columns
        self.absent = match.absent
        used = set(match.columns.values())
        self.others = [name for name in table.names if name not in used]
        unexpected = {*self.others} - kept - harmless
        if twins := [name for name in self.columns.values() if f"{name} (2)" in unexpected]:
            raise FormatError(f"several columns are called {twins[0]!r}; give each its own name", table.path)

    def tell_of_leftovers(self, seen: Container[Label], keys: Container[str | None]) -> None:
        """When learning: of the columns that are no variables or `keys`, and of the variables not `seen`."""
        if others := [name for name in self.others if name not in keys]:
            _log.info(f"Not variables, so not used: {listed(others, most=100)}.")
        if hidden := [v for v in self.schema.names if v not in seen]:
            _log.info(f"No values, so learned as hidden: {listed(hidden, most=100)}.")

    def frame(self, chunk: Chunk) -> pd.DataFrame:
        """The columns that the table has, under the schema's names."""
        chunk = self.as_fitted(chunk)
        arrays = [self.read(chunk, variable)[0] for variable in self.columns]
        frame = pd.DataFrame(dict(enumerate(arrays)), row_index(chunk), copy=False)
        return frame.set_axis(pd.Index(list(self.columns), tupleize_cols=False), axis=1)

    def features(self, chunk: Chunk) -> pd.DataFrame:
        """As `frame`, with all of the schema's columns in order."""
        return self.schema.completed(self.frame(chunk))

    def as_fitted(self, chunk: Chunk) -> Chunk:
        """The chunk, to be read with the words for missing values that the model was fitted with."""
        given = chunk.options
        fitted = self.notation
        missing = (*given.missing, *(word for word in fitted.missing if word not in given.not_missing))
        options = replace(given, missing=missing, not_missing=(*given.not_missing, *fitted.not_missing))
        return replace(chunk, options=replace(options, century=given.century or fitted.century))

    def read(self, chunk: Chunk, variable: Label) -> tuple[Any, str | None]:
        """One column of a chunk that is `as_fitted`, and its decimal mark or its order of day and month."""
        column = self.schema.by_name[variable]
        spelling = self.notation.spelling(variable)
        # A file with another separator comes from another program or country, and may have another mark.
        if spelling in (".", ",") and self.notation.separator != chunk.options.separator:
            spelling = None
        return _read(chunk, self.columns[variable], column, self.notation, spelling)


def read_value(net: Network, variable: Label, text: str) -> Any:
    """What someone has typed, read as a cell of the network's own table would be."""
    schema = Schema.of_network(net)
    column = schema.by_name[variable]
    notation = Notation.of(schema.notation)
    options = ReadOptions(separator=notation.separator, century=notation.century)
    chunk = Chunk(pa.table({"value": [text]}), np.zeros(1, int), "", "", options)
    spelling = notation.spelling(variable) or (
        None if column.kind == "date" else notation.style(variable).mark
    )
    values = _read(chunk, "value", column, notation, spelling)[0]
    return pd.to_timedelta(text) if column.kind == "duration" else pd.Index(values).tolist()[0]


def _read(
    chunk: Chunk, name: str, column: Column, notation: Notation, spelling: str | None
) -> tuple[Any, str | None]:
    kind = column.kind
    if kind == "category" and not notation.style(column.name).is_plain:  # a few numbers are states
        kind = notation.columns.get(column.name, [kind])[0]
    elif (
        kind != "category" and column.categories and column.names_states(chunk.cells[name][:1000].to_pandas())
    ):
        kind = "category"
    if kind == "category":
        return read_labels(chunk, name, column), None
    if kind == "duration" or pa.types.is_duration(chunk.cells[name].type):
        return chunk.cells[name].to_numpy(), None
    if kind == "date":
        return read_dates(chunk, name, spelling)
    numbers, mark = read_numbers(chunk, name, spelling)
    sizes = np.abs(numbers[~np.isnan(numbers)])
    largest = _largest(column)
    if mark and mark == spelling and len(sizes) and np.median(sizes) > _FAR_TOO_LARGE * largest:
        # If the cells do not show their mark, as 2.001 does not, the model's makes thousands of them.
        numbers, mark = read_numbers(chunk, name, "." if mark == "," else ",")
    if len(sizes):
        _check_unit(chunk, name, column, notation, np.nanmax(np.abs(numbers)))
    return numbers, mark


def _largest(column: Column) -> float:
    """The size of the numbers that the model knows; infinite if it does not say."""
    intervals = column.intervals
    ends = column.categories if intervals is None else (intervals.low, intervals.high)
    return max((abs(end) for end in ends if isinstance(end, int | float)), default=0) or math.inf


def _check_unit(chunk: Chunk, name: str, column: Column, notation: Notation, size: float) -> None:
    """5.3% is read as 0.053, which is right only beside other percentages or fractions."""
    unit = unit_of(chunk, name)
    learned = notation.style(column.name).unit
    if unit == "%" and column.name not in notation.fractions:
        raise FormatError(
            f"{column.name!r} has % signs, but had plain numbers in training; drop them", chunk.path
        )
    if unit and learned and not (unit.endswith(learned) or learned.endswith(unit)):  # US$ is $
        raise FormatError(f"{column.name!r} is in {unit}, but was in {learned} in training", chunk.path)
    # A fraction is below 1, unless the model knows larger ones; a percentage is 100 times what it knows.
    largest = _largest(column)
    limit = min(10 * largest, 2 * largest if 1 < largest < math.inf else 1)
    if learned == "%" and not unit and size > limit:
        raise FormatError(f"{column.name!r} had percentages in training; add the % signs", chunk.path)


def row_index(chunk: Chunk) -> pd.Index:
    """With which the encoder's messages name the file and the line."""
    return pd.Index(chunk.rows, name=f"{chunk.path}, {chunk.unit}")


def whole_cases(table: TableFile, progress: Progress | None, keep_empty: bool = False) -> Chunk:
    """All rows, to learn from or to judge a model by."""
    (chunk,) = without_totals(table, [table.whole(progress, keep_empty)])
    if not len(chunk):
        raise FormatError("the table has a header but no rows", table.path)
    return chunk


def feature_reader(model: "Classifier", table: TableFile, keep: Iterable[str] = ()) -> TableReader:
    """For a fitted classifier. An absent feature gets a warning, and is missing in each row."""
    reader = TableReader(model.schema_, table, "feature", keep, [model.target_name_])
    if reader.absent:
        share = f"{len(reader.absent):,} of the model's {counted(model.n_features_in_, 'feature')}"
        message = f"{table.path} lacks {share}, taken as unknown in each row: {listed(reader.absent)}."
        warnings.warn(message, stacklevel=2)
    return reader
