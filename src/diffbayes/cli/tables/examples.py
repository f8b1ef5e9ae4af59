"""A table as the rows that a classifier is fitted on: which columns are features, and which rows count."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.cli.tables.rowwise import warn_of_rows
from diffbayes.cli.tables.totals import without_totals
from diffbayes.data.identifiers import counts_rows, is_identifier, is_row_index
from diffbayes.datafiles import Chunk, TableFile, typed_frame
from diffbayes.datafiles.cells import is_percent
from diffbayes.errors import FormatError, listed

_MANY_CATEGORIES = 50


@dataclass(frozen=True)
class Examples:
    """What a classifier is fitted on. `notation` says how the file was read, for the model to keep."""

    features: pd.DataFrame
    classes: pd.Series
    notation: dict[str, Any]
    missing_words: dict[str, dict[str, int]]
    """For each column that has any, how often each word was taken for a missing value."""


def read_examples(
    table: TableFile,
    target: str,
    ignore: Iterable[str] = (),
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    progress: Callable[[float, float | None], None] | None = None,
) -> Examples:
    """The rows that have a class, without the columns that are empty or ids unless they are given a kind."""
    target = table.column(target)
    ignore, categorical, numeric = ({*map(table.column, names)} for names in (ignore, categorical, numeric))
    if both := sorted(categorical & numeric):
        raise ValueError(f"{listed(both)} cannot be both --categorical and --numeric")
    if f"{target} (2)" in {*table.names} - ignore:
        reason = f"several columns are called {target!r}; rename one, or add --ignore '{target} (2)'"
        raise FormatError(reason, table.path)
    (whole,) = without_totals(table, [table.whole(progress)])
    chunk, classes = _labelled_rows(whole, target, target in categorical)
    names = [name for name in table.names if name != target and name not in ignore]
    frame, columns = typed_frame(replace(chunk, cells=chunk.cells.select(names)), categorical, numeric)
    columns = [
        c for c in columns if c.name in categorical | numeric or _is_feature(frame[c.name], len(names) == 1)
    ]
    if not columns:
        raise FormatError(f"there is no column to predict {target!r} from", table.path)
    notation = {
        "separator": chunk.options.separator,
        "century": chunk.options.century,
        "missing": list(chunk.options.missing),
        "not_missing": list(chunk.options.not_missing),
        "columns": {c.name: [c.kind, c.spelling] for c in columns if c.kind != "category"},
        # Whether each was in percent, for the columns that were or whose numbers are fractions.
        "fractions": {
            c.name: percent
            for c in columns
            if c.kind == "number"
            and ((percent := is_percent(chunk, str(c.name))) or frame[c.name].abs().max() <= 1)
        },
        "left_out": sorted(set(table.names) - {target} - {c.name for c in columns}),
    }
    words = {target: _words_in(whole, target, ~np.isin(whole.rows, chunk.rows))}
    words |= {name: _words_in(chunk, name, frame[name].isna().to_numpy()) for name in names}
    return Examples(
        frame[[c.name for c in columns]], classes, notation, {n: w for n, w in words.items() if w}
    )


def _words_in(chunk: Chunk, name: str, rows: np.ndarray) -> dict[str, int]:
    """How often the column has each word in the rows of a mask. An empty cell or a stored NaN is no word."""
    if not rows.any():
        return {}
    cells = Counter(chunk.cells[name].filter(rows).drop_null().to_pylist())
    return {str(cell): count for cell, count in cells.most_common() if cell == cell and str(cell).strip()}


def _labelled_rows(chunk: Chunk, target: str, forced: bool) -> tuple[Chunk, pd.Series]:
    if not len(chunk):
        raise FormatError("the table has a header but no rows", chunk.path)
    classes = typed_frame(replace(chunk, cells=chunk.cells.select([target])), [target])[0][target]
    unlabelled = classes.isna().to_numpy()
    if unlabelled.all():
        raise FormatError(f"the target column {target!r} has no values", chunk.path)
    if unlabelled.any():
        warn_of_rows(
            unlabelled.sum(), f"no class in {target!r}, left out", chunk.place(int(unlabelled.argmax()))
        )
        chunk, classes = chunk.take(np.flatnonzero(~unlabelled)), classes.dropna().reset_index(drop=True)
    labels = classes.unique().tolist()
    if len(labels) < 2:
        raise FormatError(f"the target {target!r} has one class only, {listed(labels)}", chunk.path)
    fractions = pd.Series(labels).astype(str).str.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
    if not forced and (fractions.mean() > 0.5 or len(labels) > max(20, len(classes) / 2)):
        raise FormatError(
            f"the target {target!r} looks continuous, with {len(labels):,} different values in "
            f"{len(classes):,} rows, but must hold classes. If it does, add --categorical {target!r}.",
            chunk.path,
        )
    return chunk, classes.cat.remove_unused_categories()


def _is_feature(column: pd.Series, alone: bool) -> bool:
    name = column.name
    if column.isna().all():
        warnings.warn(f"left out the column {name!r}, which is empty.", stacklevel=2)
        return False
    if is_identifier(column) or (is_row_index(column) and not alone):
        option = "--numeric" if column.dtype == np.float64 else "--categorical"
        message = f"left out the column {name!r}, which looks like an id; {option} {name!r} keeps it."
        warnings.warn(message, stacklevel=2)
        return False
    if isinstance(column.dtype, pd.CategoricalDtype) and column.nunique() > _MANY_CATEGORIES:
        some = listed(column.cat.categories[:3].tolist())
        message = f"the column {name!r} has {column.nunique():,} categories, such as {some}"
        warnings.warn(f"{message}; --ignore leaves it out and --numeric reads numbers.", stacklevel=2)
    if counts_rows(column):
        message = f"the column {name!r} goes up by one in each row; if it is an id, add --ignore {name!r}."
        warnings.warn(message, stacklevel=2)
    return True
