"""The columns of a table that a model is learned from, and how they were read."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.cli.terminal import note
from diffbayes.data.identifiers import counts_rows, is_identifier, is_row_index
from diffbayes.datafiles import Chunk, TableFile, typed_frame
from diffbayes.datafiles.cells import is_percent
from diffbayes.errors import counted, listed

_MANY_CATEGORIES = 50


def chosen_columns(
    table: TableFile, ignore: Iterable[str], categorical: Iterable[str], numeric: Iterable[str]
) -> tuple[set[str], set[str], set[str]]:
    """The three options, as the table spells their columns."""
    ignore, categorical, numeric = ({*map(table.column, names)} for names in (ignore, categorical, numeric))
    if both := sorted(categorical & numeric):
        raise ValueError(f"{listed(both)} cannot be both --categorical and --numeric")
    return ignore, categorical, numeric


def learned_columns(
    chunk: Chunk, names: list[str], categorical: set[str], numeric: set[str], spoken_for: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, Any], dict[str, dict[str, int]]]:
    """The typed columns, their notation, and how often each word was taken for a missing value.

    Empty columns and ids are left out, unless they are given a kind.
    """
    frame, columns = typed_frame(replace(chunk, cells=chunk.cells.select(names)), categorical, numeric)
    columns = [
        c for c in columns if c.name in categorical | numeric or _is_feature(frame[c.name], len(names) == 1)
    ]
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
        "left_out": sorted(set(chunk.cells.column_names) - {*spoken_for} - {c.name for c in columns}),
    }
    words = {name: words_in(chunk, name, frame[name].isna().to_numpy()) for name in names}
    return frame[[c.name for c in columns]], notation, {name: own for name, own in words.items() if own}


def describe_columns(frame: pd.DataFrame, missing_words: Mapping[str, Mapping[str, int]]) -> None:
    """Say what each column was taken for."""
    for title, kind in {"Numbers": "number", "Dates": "datetime", "Categories": "category"}.items():
        if names := frame.iloc[:0].select_dtypes(kind).columns.tolist():
            note(f"{title}: {listed(names)}.")
    if missing_words:
        note("Taken as missing, unless named with --not-missing WORD:")
    for name, words in missing_words.items():
        note(f"  {name!r}: " + ", ".join(f"{word!r} in {counted(n, 'row')}" for word, n in words.items()))


def words_in(chunk: Chunk, name: str, rows: np.ndarray) -> dict[str, int]:
    """How often the column has each word in the rows of a mask. An empty cell or a stored NaN is no word."""
    if not rows.any():
        return {}
    cells = Counter(chunk.cells[name].filter(rows).drop_null().to_pylist())
    return {str(cell): count for cell, count in cells.most_common() if cell == cell and str(cell).strip()}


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
