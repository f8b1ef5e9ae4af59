"""Frames of cases to state positions, and back. Not imported for single queries: pandas is slow to load."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from diffbayes.errors import UnknownLabelError
from diffbayes.network import Label, Labels, Network

_TYPO_LIKENESS = 0.8


def frame_columns(frame: Any) -> list[tuple[Label, Any]]:
    """The named columns of a pandas, polars or Arrow table."""
    if isinstance(frame, pd.DataFrame):
        return list(frame.items())
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise TypeError(f"the cases must be a pandas, polars or Arrow table, not {type(frame).__name__}")
    return [(name, table[name].to_arrow()) for name in table.columns]


def factorize(column: Any) -> tuple[np.ndarray, list[Label]]:
    """A code for each cell, -1 if it is null or NaN, and the value that each code stands for."""
    if not isinstance(column, pd.Series):
        column = column.to_pandas(integer_object_nulls=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories.tolist()
    codes, values = pd.factorize(column)
    return codes, values.tolist()


def match_columns(net: Network, names: Sequence[Label]) -> dict[Label, int]:
    """The column of each variable that has one. Others are passed over, unless they look misspelled."""
    columns: dict[Label, int] = {}
    others = []
    exact = {name for name in names if name in net.states}
    for at, name in enumerate(names):
        position = net.variable_labels.find(name, loose=True)
        if position is None or (net.variables[position] in exact and name not in exact):
            others.append(name)
        elif (first := columns.setdefault(net.variables[position], at)) != at:
            raise ValueError(f"the columns {names[first]!r} and {name!r} are the same variable")
    absent = Labels((v for v in net.variables if v not in columns), "variable")
    for name in others:
        if (nearest := absent.nearest(name, _TYPO_LIKENESS)) is not None:
            raise UnknownLabelError(
                f"unknown variable {name!r} among the columns. Did you mean {absent.labels[nearest]!r}? "
                "If not, drop the column."
            )
    if others and not columns:
        net.variable(others[0])
    if others:
        warnings.warn(
            f"passed over columns that are not variables: {', '.join(map(repr, others))}", stacklevel=4
        )
    return columns


def state_indices(net: Network, frame: Any) -> tuple[list[Label], np.ndarray]:
    """The variables that have a column, and (rows, variables) state positions, -1 for an empty cell."""
    named = frame_columns(frame)
    columns = match_columns(net, [name for name, _ in named])
    indices = np.empty((len(columns), len(frame)), np.int32)
    for out, (variable, at) in zip(indices, columns.items(), strict=True):
        codes, values = factorize(named[at][1])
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
    return list(columns), indices.T


def state_frame(states: Mapping[Label, Collection[Label]], indices: np.ndarray) -> pd.DataFrame:
    """A frame of labels from (rows, variables) state positions. Text becomes categorical columns."""
    columns = {}
    for at, labels in enumerate(states.values()):
        values = pd.Index(list(labels), tupleize_cols=False)
        if all(isinstance(label, str) for label in labels):
            columns[at] = pd.Categorical.from_codes(indices[:, at], values)
        else:
            same_type = len(set(map(type, labels))) == 1
            kept = values if same_type else pd.Index(list(labels), dtype=object, tupleize_cols=False)
            columns[at] = kept.to_numpy()[indices[:, at]]
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(indices)))
    return frame.set_axis(pd.Index(list(states), tupleize_cols=False), axis=1)
