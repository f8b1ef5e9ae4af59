"""A table as the rows that a classifier is fitted on: which columns are features, and which rows count."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.cli.tables.columns import chosen_columns, learned_columns, words_in
from diffbayes.cli.tables.rowwise import warn_of_rows
from diffbayes.cli.tables.totals import without_totals
from diffbayes.datafiles import Chunk, TableFile, typed_frame
from diffbayes.errors import FormatError, listed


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
    ignore, categorical, numeric = chosen_columns(table, ignore, categorical, numeric)
    if f"{target} (2)" in {*table.names} - ignore:
        reason = f"several columns are called {target!r}; rename one, or add --ignore '{target} (2)'"
        raise FormatError(reason, table.path)
    (whole,) = without_totals(table, [table.whole(progress)])
    chunk, classes = _labelled_rows(whole, target, target in categorical)
    names = [name for name in table.names if name != target and name not in ignore]
    frame, notation, words = learned_columns(chunk, names, categorical, numeric, [target])
    if frame.columns.empty:
        raise FormatError(f"there is no column to predict {target!r} from", table.path)
    of_target = words_in(whole, target, ~np.isin(whole.rows, chunk.rows))
    return Examples(frame, classes, notation, {target: of_target} | words if of_target else words)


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
