"""From the user's table to a matrix of floats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from diffbayes.discretizers.transformers import seconds
from diffbayes.network.labels import Label, Labels, plain

Table: TypeAlias = pd.DataFrame | np.ndarray
"""A frame, or a matrix that is already float64."""

_MANY_CATEGORIES = 1024  # with more, those seen once are identifiers and are not kept
_MAX_CATEGORY_ENTRIES = 1 << 19  # categories times classes
_NOMINAL_KINDS = ("string", "boolean", "categorical", "bytes")


def as_table(X: Any) -> Table:
    """Any two-dimensional input as a `Table`, copied only where it must be."""
    if not isinstance(X, pd.DataFrame) and nw.dependencies.is_into_dataframe(X):
        X = nw.from_native(X, eager_only=True).to_pandas()
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise ValueError(f"the table is empty: it has {len(X)} rows and {X.shape[1]} feature columns")
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # or numbers beside text would become text
    matrix = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if isinstance(X, np.ma.MaskedArray):
        matrix = np.where(np.ma.getmaskarray(X), np.nan, matrix)
    if matrix.dtype.kind in "biuf":
        return matrix.astype(np.float64, copy=False)
    return pd.DataFrame(matrix, columns=_default_names(matrix.shape[1]))


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on. A numeric column has None for its categories."""

    names: tuple[str, ...]
    categories: tuple[tuple[Label, ...] | None, ...]
    dated: tuple[bool, ...]  # whose numbers are seconds since 1970

    @classmethod
    def of(cls, table: Table, categorical: Any, weights: np.ndarray, classes: int) -> "Schema":
        """`categorical` is None to go by the columns' types, "all", or the nominal columns."""
        is_frame = isinstance(table, pd.DataFrame)
        names = tuple(map(str, table.columns)) if isinstance(table, pd.DataFrame) else None
        names = names or _default_names(table.shape[1])
        if len(set(names)) < len(names):
            raise ValueError(f"two columns are named {pd.Series(names).value_counts().index[0]!r}")
        chosen = _chosen_columns(categorical, names)
        categories = []
        for at in range(len(names)):
            if chosen is None:
                nominal = is_frame and _is_nominal(_column(table, at))
            else:
                nominal = at in chosen or (is_frame and _holds_words(_column(table, at)))
            categories.append(_categories(_column(table, at), weights, classes) if nominal else None)
        dated = (is_frame and _is_dated(_column(table, at)) for at in range(len(names)))
        return cls(names, tuple(categories), tuple(dated))

    def encode(self, table: Table) -> np.ndarray:
        """(rows, columns) float64. A category that the schema lacks is a missing value."""
        if not self._lookups:
            if isinstance(table, np.ndarray):
                return table
            if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes):
                return table.to_numpy(np.float64)
        values = np.empty(table.shape, order="F")
        for at, name in enumerate(self.names):
            if at in self._lookups:
                codes, found = _factorize(_column(table, at), name)
                positions = [self._lookups[at].find(label, loose=True) for label in found]
                values[:, at] = np.array([*positions, None], dtype=np.float64)[codes]
            else:
                values[:, at] = _numbers(_column(table, at), name, self.dated[at])
        return values

    @cached_property
    def _lookups(self) -> dict[int, Labels]:
        return {
            at: Labels(labels, "category", f"of column {self.names[at]!r}")
            for at, labels in enumerate(self.categories)
            if labels is not None
        }


def column_position(column: str | int, names: Sequence[str], option: str) -> int:
    """The position of a column that `option` gives by name or by position."""
    if not isinstance(column, Integral):
        return Labels(names, "column", f"in {option}").index(column)
    if not -len(names) <= int(column) < len(names):
        raise ValueError(f"{option} asks for column {column}, but the table has n_features={len(names)}")
    return int(column) % len(names)


def _default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{at}" for at in range(count))


def _column(table: Table, at: int) -> pd.Series:
    return table.iloc[:, at] if isinstance(table, pd.DataFrame) else pd.Series(table[:, at], name=f"x{at}")


def _chosen_columns(categorical: Any, names: Sequence[str]) -> set[int] | None:
    if categorical is None:
        return None
    if isinstance(categorical, str):
        if categorical == "all":
            return set(range(len(names)))
        categorical = [categorical]
    columns = list(map(plain, categorical))
    if columns and all(isinstance(column, bool) for column in columns):
        if len(columns) != len(names):
            raise ValueError(f"categorical_features has {len(columns)} flags for {len(names)} columns")
        return set(np.flatnonzero(columns).tolist())
    return {column_position(column, names, "categorical_features") for column in columns}


def _is_nominal(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("mixed", "mixed-integer"):
        return any(isinstance(value, str | tuple) for value in column)
    return kind in _NOMINAL_KINDS


def _is_dated(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64")


def _holds_words(column: pd.Series) -> bool:
    """Whether the column is nominal and cannot be read as numbers either."""
    if not _is_nominal(column):
        return False
    labels = pd.Series([label for label in _factorize(column, column.name)[1] if not _is_blank(label)])
    return bool(pd.to_numeric(labels.astype(object), errors="coerce").isna().any())


def _is_blank(label: Label) -> bool:
    return isinstance(label, str) and not label.strip()


def _factorize(column: pd.Series, name: object) -> tuple[np.ndarray, list[Label]]:
    """Each cell's position among the distinct labels, -1 if missing. Labels are of types that JSON keeps."""
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"column {name!r} holds a value that cannot be a category: {error}") from None
    labels = [
        label if isinstance(label, str | int | float) else str(label) for label in map(plain, found.tolist())
    ]
    return codes, labels


def _categories(column: pd.Series, weights: np.ndarray, classes: int) -> tuple[Label, ...]:
    codes, found = _factorize(column, column.name)
    seen: dict[Label, float] = {}
    for label, weight in zip(
        found, np.bincount(codes + 1, weights, len(found) + 1)[1:].tolist(), strict=True
    ):
        if weight > 0 and not _is_blank(label):
            seen[label] = seen.get(label, 0) + weight
    labels = list(seen)
    if len(labels) > _MANY_CATEGORIES:
        once = min(1.0, weights[weights > 0].max())
        labels = sorted((label for label in labels if seen[label] > once), key=lambda x: (-seen[x], str(x)))
        del labels[max(_MANY_CATEGORIES, _MAX_CATEGORY_ENTRIES // classes) :]
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))


def _numbers(column: pd.Series, name: str, dated: bool) -> np.ndarray:
    if dated and column.dtype.kind == "O":
        try:
            column = pd.to_datetime(column, utc=True, format="ISO8601")
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {name!r} must hold dates: {str(error).splitlines()[0]}") from None
    if column.dtype.kind in "mM":
        column = seconds(column)
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}")
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    numbers = np.full(len(column), np.nan)
    for row, (cell, is_missing) in enumerate(zip(column.tolist(), column.isna().tolist(), strict=True)):
        if not is_missing and not _is_blank(cell):
            try:
                numbers[row] = float(cell)
            except (TypeError, ValueError) as error:
                reason = f"column {name!r} is numeric, but holds {cell!r} at position {row}"
                raise type(error)(f"{reason} ({error})") from None
    return numbers
