"""Frames of cases to state positions, and back. Not imported for single queries: pandas is slow to load."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from diffbayes.errors import UnknownLabelError
from diffbayes.network import Label, Labels, Network


def _narwhals(frame: Any) -> nw.DataFrame[Any]:
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise TypeError(f"the cases must be a pandas, polars or Arrow table, not {type(frame).__name__}")
    return table


def column_names(frame: Any) -> list[Label]:
    """Of a pandas, polars or Arrow table."""
    return list((frame if isinstance(frame, pd.DataFrame) else _narwhals(frame)).columns)


def column_at(frame: Any, at: int) -> pd.Series:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, at]
    return _narwhals(frame)[:, at].to_arrow().to_pandas(integer_object_nulls=True)


def factorize(frame: Any, at: int) -> tuple[np.ndarray, list[Label]]:
    """A code for each cell of a column, -1 if it is null or NaN, and the value that each code stands for."""
    column = column_at(frame, at)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories.tolist()
    codes, values = pd.factorize(column)
    return codes, values.tolist()


def match_columns(variables: Labels, names: Sequence[Label]) -> dict[Label, int]:
    """The column of each variable that has one. Others are passed over, unless they look misspelled."""
    columns = variables.columns_among(names)
    others = [names[at] for at in sorted(set(range(len(names))) - set(columns.values()))]
    if slip := Labels((v for v in variables.labels if v not in columns), "variable").misspelled(others):
        raise UnknownLabelError(
            f"unknown variable {slip[0]!r} among the columns. Did you mean {slip[1]!r}? "
            "If not, drop the column."
        )
    if others and not columns:
        variables.index(others[0])
    if others:
        warnings.warn(
            f"passed over columns that are not variables: {', '.join(map(repr, others))}", stacklevel=3
        )
    return columns


def state_indices(frame: Any, net: Network, columns: Mapping[Label, int]) -> np.ndarray:
    """(rows, variables) state positions from the column of each variable; -1 for an empty cell."""
    indices = np.empty((len(columns), len(frame)), np.int32)
    for out, (variable, at) in zip(indices, columns.items(), strict=True):
        codes, values = factorize(frame, at)
        labels, positions = net.state_labels(variable), np.full(len(values) + 1, -1, np.int32)
        for code, value in enumerate(values):
            try:
                blank = isinstance(value, str) and not value.strip() and value not in labels.positions
                positions[code] = -1 if blank else labels.index(value, loose=True)
            except UnknownLabelError as error:
                if len(rows := np.flatnonzero(codes == code)):  # a category need not occur
                    row = frame.index[rows[0]] if isinstance(frame, pd.DataFrame) else rows[0]
                    raise UnknownLabelError(f"row {row}: {error}") from None
        positions.take(codes, out=out, mode="wrap")
    return indices.T


def labelled(codes: np.ndarray, labels: Collection[Label]) -> Any:
    """The column in which each code stands for a label. Text is categorical; other labels keep their type."""
    kinds = set(map(type, labels))
    values = pd.Index(list(labels), dtype=None if len(kinds) == 1 else object, tupleize_cols=False)
    return pd.Categorical.from_codes(codes, values) if kinds == {str} else values.to_numpy()[codes]


def state_frame(states: Mapping[Label, Collection[Label]], indices: np.ndarray) -> pd.DataFrame:
    """A frame of labels from (rows, variables) state positions."""
    columns = {at: labelled(indices[:, at], labels) for at, labels in enumerate(states.values())}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(indices)))
    return frame.set_axis(pd.Index(list(states), tupleize_cols=False), axis=1)
