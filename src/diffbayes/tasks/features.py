"""A table's columns as the features of a classifier: chosen when fitting, and found again afterwards."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.datafiles import (
    Chunk,
    Column,
    ReadOptions,
    TableFile,
    is_identifier,
    match_columns,
    typed_frame,
)
from diffbayes.datafiles.cells import UNKNOWN, label_positions, read_dates, read_numbers
from diffbayes.datafiles.chunks import counted, listed
from diffbayes.datafiles.columns import counts_rows
from diffbayes.datafiles.dates import DAY_FIRST, MONTH_FIRST
from diffbayes.errors import FormatError
from diffbayes.network.labels import Labels
from diffbayes.tasks.rowwise import Oddities, oddity, warn_of

_MANY_CATEGORIES = 50
_SPELLINGS = {"number": (None, ".", ","), "date": (None, DAY_FIRST, MONTH_FIRST)}


@dataclass(frozen=True)
class Examples:
    """What a classifier is fitted on. `notation` says how the file was read, for the model to keep."""

    features: pd.DataFrame
    classes: pd.Series
    notation: dict[str, Any]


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
    chunk, classes = _labelled_rows(table.whole(progress), target, target in categorical)
    names = [name for name in table.names if name != target and name not in ignore]
    frame, columns = typed_frame(replace(chunk, cells=chunk.cells.select(names)), categorical, numeric)
    columns = [
        c for c in columns if c.name in categorical | numeric or _is_feature(frame[c.name], len(names) == 1)
    ]
    if not columns:
        raise FormatError(f"there is no column to predict {target!r} from", table.path)
    notation = {
        "separator": chunk.options.separator,
        "missing": list(chunk.options.missing),
        "not_missing": list(chunk.options.not_missing),
        "columns": {c.name: [c.kind, c.spelling] for c in columns if c.kind != "category"},
        "left_out": sorted(set(table.names) - {target} - {c.name for c in columns}),
    }
    return Examples(frame[[c.name for c in columns]], classes, notation)


def _labelled_rows(chunk: Chunk, target: str, forced: bool) -> tuple[Chunk, pd.Series]:
    if not len(chunk):
        raise FormatError("the table has a header but no rows", chunk.path)
    classes = typed_frame(replace(chunk, cells=chunk.cells.select([target])), [target])[0][target]
    unlabelled = classes.isna().to_numpy()
    if unlabelled.all():
        raise FormatError(f"the target column {target!r} has no values", chunk.path)
    if unlabelled.any():
        warn_of(oddity(chunk, unlabelled, f"no class in {target!r}, left out"))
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
    numbers_rows = counts_rows(column)
    if is_identifier(column) or (numbers_rows and column.iloc[0] in (0, 1) and not alone):
        option = "--numeric" if column.dtype == np.float64 else "--categorical"
        message = f"left out the column {name!r}, which looks like an id; {option} {name!r} keeps it."
        warnings.warn(message, stacklevel=2)
        return False
    if isinstance(column.dtype, pd.CategoricalDtype) and column.nunique() > _MANY_CATEGORIES:
        some = listed(column.cat.categories[:3].tolist())
        message = f"the column {name!r} has {column.nunique():,} categories, such as {some}"
        warnings.warn(f"{message}; --ignore leaves it out and --numeric reads numbers.", stacklevel=2)
    if numbers_rows:
        message = f"the column {name!r} goes up by one in each row; if it is an id, add --ignore {name!r}."
        warnings.warn(message, stacklevel=2)
    return True


class FeatureReader:
    """Finds a fitted classifier's features in a table by name, and reads them as they were read when fitting.

    An absent column gets a warning and counts as a gap in each row. It pickles.
    """

    def __init__(self, model: Any, table: TableFile, keep: Iterable[str] = ()) -> None:
        notation = _checked(getattr(model, "notation_", None))
        self.columns = _columns_of(model, notation, table.options)
        self.missing, self.not_missing = tuple(notation["missing"]), tuple(notation["not_missing"])
        expected = [model.target_name_, *notation["left_out"]]
        self.match = match_columns(table, [c.name for c in self.columns], "feature", keep, expected)
        if absent := self.match.absent:
            warnings.warn(
                f"{table.path} lacks {len(absent):,} of the model's {counted(len(self.columns), 'feature')}, "
                f"taken as unknown in each row: {listed(absent)}.",
                stacklevel=2,
            )
        self._labels = {c.name: Labels(c.categories, "category", f"of {c.name!r}") for c in self.columns}

    def _with_gap_words(self, chunk: Chunk) -> Chunk:
        """The chunk, to be read with the --missing and --not-missing that the model was fitted with."""
        given = chunk.options
        missing = (*given.missing, *(word for word in self.missing if word not in given.not_missing))
        options = replace(given, missing=missing, not_missing=given.not_missing + self.not_missing)
        return replace(chunk, options=options)

    def _positions(self, chunk: Chunk, column: Column) -> tuple[np.ndarray, Oddities]:
        if (name := self.match.columns.get(column.name)) is None:
            return np.full(len(chunk), -1), {}
        positions = label_positions(chunk, name, self._labels[column.name], strict=False)
        unseen = f"a category of {name!r} that the model has never seen, taken as unknown"
        return positions, oddity(chunk, positions == UNKNOWN, unseen)

    def unseen(self, chunk: Chunk) -> Oddities:
        """The second part of `read` alone."""
        chunk, nominal = self._with_gap_words(chunk), [c for c in self.columns if c.kind == "category"]
        return dict(item for column in nominal for item in self._positions(chunk, column)[1].items())

    def read(self, chunk: Chunk) -> tuple[pd.DataFrame, Oddities]:
        """The frame to give to the model, and the categories in it that the model has never seen."""
        chunk = self._with_gap_words(chunk)
        arrays: dict[Any, Any] = {}
        oddities: Oddities = {}
        for column in self.columns:
            name = self.match.columns.get(column.name)
            if column.kind == "category":
                positions, unseen = self._positions(chunk, column)
                oddities |= unseen
                categories = pd.Index(column.categories, tupleize_cols=False)
                arrays[column.name] = pd.Categorical.from_codes(positions.clip(min=-1), categories)
            elif name is None:
                gap = np.datetime64("NaT", "us") if column.kind == "date" else np.nan
                arrays[column.name] = np.full(len(chunk), gap)
            else:
                read = read_dates if column.kind == "date" else read_numbers
                arrays[column.name] = read(chunk, name, column.spelling)[0]
        return pd.DataFrame(arrays, copy=False), oddities


def _checked(notation: Any) -> dict[str, Any]:
    """A model fitted in Python has no notation; one from a file may have anything."""
    if notation is None:
        return {"separator": None, "missing": [], "not_missing": [], "columns": {}, "left_out": []}
    try:
        words = notation["missing"] + notation["not_missing"] + notation["left_out"]
        if all(isinstance(word, str) for word in [*words, notation["separator"] or ""]) and all(
            spelling in _SPELLINGS[kind] for kind, spelling in notation["columns"].values()
        ):
            return notation
    except (TypeError, KeyError, ValueError, AttributeError):
        pass
    raise FormatError("the model's record of how its table was read is damaged")


def _columns_of(model: Any, notation: dict[str, Any], options: ReadOptions) -> list[Column]:
    names: Sequence[Any] = getattr(model, "feature_names_in_", [f"x{i}" for i in range(model.n_features_in_)])
    columns = []
    for name, categories, dated in zip(names, model.categories_, model.dated_, strict=True):
        if categories is not None:
            columns.append(Column(name, "category", tuple(categories)))
            continue
        kind, spelling = notation["columns"].get(name, ("date" if dated else "number", None))
        # A file with another separator comes from another program or country, and may have another mark.
        stale = kind == "number" and notation["separator"] != options.separator
        columns.append(Column(name, kind, spelling=None if stale else spelling))
    return columns
