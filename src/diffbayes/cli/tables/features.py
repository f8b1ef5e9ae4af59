"""Finding a fitted classifier's features in a table."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.cli.tables.rowwise import RowWarnings, row_warning
from diffbayes.datafiles import (
    Chunk,
    Column,
    ReadOptions,
    TableFile,
    match_columns,
)
from diffbayes.datafiles.cells import UNKNOWN, label_positions, read_dates, read_numbers
from diffbayes.datafiles.dates import DAY_FIRST, MONTH_FIRST
from diffbayes.errors import FormatError, counted, listed
from diffbayes.network.labels import Labels

_SPELLINGS = {"number": (None, ".", ","), "date": (None, DAY_FIRST, MONTH_FIRST)}


class FeatureReader:
    """Finds a fitted classifier's features in a table by name, and reads them as they were read when fitting.

    An absent column gets a warning and counts as a missing value in each row. It pickles.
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

    def _with_missing_words(self, chunk: Chunk) -> Chunk:
        """The chunk, to be read with the --missing and --not-missing that the model was fitted with."""
        given = chunk.options
        missing = (*given.missing, *(word for word in self.missing if word not in given.not_missing))
        options = replace(given, missing=missing, not_missing=given.not_missing + self.not_missing)
        return replace(chunk, options=options)

    def _positions(self, chunk: Chunk, column: Column) -> tuple[np.ndarray, RowWarnings]:
        if (name := self.match.columns.get(column.name)) is None:
            return np.full(len(chunk), -1), {}
        positions = label_positions(chunk, name, self._labels[column.name], strict=False)
        unseen = f"a category of {name!r} that the model has never seen, taken as unknown"
        return positions, row_warning(chunk, positions == UNKNOWN, unseen)

    def unseen(self, chunk: Chunk) -> RowWarnings:
        """The second part of `read` alone."""
        chunk, nominal = self._with_missing_words(chunk), [c for c in self.columns if c.kind == "category"]
        return dict(item for column in nominal for item in self._positions(chunk, column)[1].items())

    def read(self, chunk: Chunk) -> tuple[pd.DataFrame, RowWarnings]:
        """The frame to give to the model, and the categories in it that the model has never seen."""
        chunk = self._with_missing_words(chunk)
        arrays: dict[Any, Any] = {}
        row_warnings: RowWarnings = {}
        for column in self.columns:
            name = self.match.columns.get(column.name)
            if column.kind == "category":
                positions, unseen = self._positions(chunk, column)
                row_warnings |= unseen
                categories = pd.Index(column.categories, tupleize_cols=False)
                arrays[column.name] = pd.Categorical.from_codes(positions.clip(min=-1), categories)
            elif name is None:
                gap = np.datetime64("NaT", "us") if column.kind == "date" else np.nan
                arrays[column.name] = np.full(len(chunk), gap)
            else:
                read = read_dates if column.kind == "date" else read_numbers
                arrays[column.name] = read(chunk, name, column.spelling)[0]
        return pd.DataFrame(arrays, copy=False), row_warnings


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
