"""Any frame as a pandas one, what its columns hold, and which column is which."""

import re
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Number
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.errors import UnknownLabelError, listed
from diffbayes.labels import is_missing, meaning
from diffbayes.network import Intervals, Label, Labels

Frame: TypeAlias = Any
"""A pandas, polars or Arrow table."""
Kind: TypeAlias = Literal["category", "number", "date", "duration"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("string", "boolean", "categorical", "bytes", "interval", "time", "period"), "category"),
    **dict.fromkeys(("date", "datetime", "datetime64"), "date"),
    **dict.fromkeys(("timedelta", "timedelta64"), "duration"),
}
_MISSPELLING_LIKENESS = 0.75
_HIDDEN_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def as_pandas(frame: Frame) -> pd.DataFrame:
    """Integers stay integers beside a null. An index that pandas stored is a column if it has a name."""
    if isinstance(frame, pd.DataFrame):
        return frame
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        kind = type(frame).__name__
        if hasattr(frame, "compute") or hasattr(frame, "collect"):
            kind = f"a lazy {kind}; compute or collect it first"
        raise TypeError(f"the cases must be a pandas, polars or Arrow table, not {kind}")
    cells = with_named_ranges(table.to_arrow())
    for at, field in enumerate(cells.schema):
        if pa.types.is_dictionary(field.type):  # polars' indices are unsigned, which older pyarrow refuses
            signed = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            cells = cells.set_column(at, field.name, cells.column(at).cast(signed))
    result = cells.drop_columns(list(filter(is_hidden_index, cells.column_names))).to_pandas(
        ignore_metadata=True, types_mapper=lambda t: pd.ArrowDtype(t) if pa.types.is_integer(t) else None
    )
    for at, dtype in enumerate(result.dtypes if cells.schema.pandas_metadata is None else ()):
        # A dictionary lists its values as the rows brought them, unless it is ordered, as an Enum is.
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            result.isetitem(at, result.iloc[:, at].cat.reorder_categories(in_order(dtype.categories)))
    return result


def is_hidden_index(name: Label) -> bool:
    """Whether the column is where pandas or Dask stored an index that had no name."""
    return bool(_HIDDEN_INDEX.fullmatch(str(name)))


def with_named_ranges(cells: pa.Table, skipped: int | None = None) -> pa.Table:
    """With a column for a named index such as the years 2001, 2002, ..., which pandas stores as a range.

    The rows are the whole table, or else come after `skipped` others.
    """
    for index in (cells.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") not in (None, *cells.column_names):
            values = range(index["start"], index["stop"], index["step"])
            own = values if skipped is None else values[skipped : skipped + len(cells)]
            if len(own) == len(cells):  # else rows were taken out since, and the range no longer tells
                cells = cells.append_column(
                    str(index["name"]), pa.array(np.arange(own.start, own.stop, own.step))
                )
    return cells


def kind_of(cells: pd.Series) -> Kind:
    """By the column's type or, if that is `object`, its values'."""
    inferred = pd.api.types.infer_dtype(cells)
    if inferred in ("mixed", "mixed-integer") and any(map(_is_label, cells.dropna())):
        return "category"
    return _KINDS.get(inferred, "number")


def _is_label(cell: object) -> bool:
    return isinstance(cell, Hashable) and not isinstance(cell, Number | np.bool_)


def is_blank(value: Label) -> bool:
    return isinstance(value, str) and not value.strip()


def is_empty(cells: pd.Series) -> bool:
    """Whether every cell is null or blank."""
    parts = (cells.array[:1], cells.array)  # going through categories begins by making a list of them all
    return all(is_missing(cell) or is_blank(cell) for part in parts for cell in part)


def factorize(cells: pd.Series) -> tuple[np.ndarray, list[Label]]:
    """A code for each cell, -1 if it is null or NaN, and the value that each code stands for."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.array.codes, cells.array.categories.tolist()
    try:
        codes, values = pd.factorize(cells)
    except TypeError as error:
        rule = "each cell of the argument must be a string or a number"  # the words of scikit-learn's checks
        raise TypeError(f"column {cells.name!r} cannot be read ({error}): {rule}") from None
    return codes, values.tolist()


def as_list(values: Any) -> list[Label]:
    """An index or an array as Python values. Arrow's text skips pandas, which converts it cell by cell."""
    if isinstance(values.dtype, pd.StringDtype) and values.dtype.storage != "python":
        return (values.array if isinstance(values, pd.Index) else values).__arrow_array__().to_pylist()
    return values.tolist()


def column_arrays(frame: pd.DataFrame) -> Iterable[Any]:
    """Each column's array. The public way builds a Series for each, which outlasts a short batch."""
    arrays = getattr(frame, "_iter_column_arrays", None)
    return (cells.array for _, cells in frame.items()) if arrays is None else arrays()


def place_of(cells: pd.Series, position: int) -> str:
    """A row as its owner knows it: by its label in the index."""
    return f"{cells.index.name or 'row'} {cells.index[position]}"


class Match(NamedTuple):
    """Which column holds what."""

    columns: dict[Label, Label]  # the column of each wanted name that has one
    others: list[Label]  # the columns that hold none of them
    absent: list[Label]


def match_columns(
    wanted: Labels, names: Sequence[Label], is_harmless: Callable[[Label], bool] = lambda name: False
) -> Match:
    """Find `wanted` among the columns' `names`, in any letter case and of any type.

    A column that is spelled nearly like an absent name is an error, unless it `is_harmless`.
    """
    columns = dict[Label, Label]()
    others = []
    for name in names:
        if (position := wanted.find(name, loose=True)) is None:
            others.append(name)
        elif (label := wanted.labels[position]) in columns:
            raise UnknownLabelError(
                f"the columns {columns[label]!r} and {name!r} are both the {wanted.kind} {label!r}."
            )
        else:
            columns[label] = name
    absent = Labels((label for label in wanted.labels if label not in columns), wanted.kind)
    for name in others:
        if not is_harmless(name) and absent.nearest(name, _MISSPELLING_LIKENESS) is not None:
            raise UnknownLabelError(
                f"the column {name!r} is not a {wanted.kind}.{absent.hint(name)} Rename it, or leave it out."
            )
    if others and not columns:
        raise UnknownLabelError(
            f"no column is a {wanted.kind}. The columns are {listed(names)}; "
            f"the {wanted.kind}s are {listed(wanted.labels)}."
        )
    return Match(columns, others, list(absent.labels))


def variable_columns(variables: Labels, names: Sequence[Label]) -> dict[Label, Label]:
    """The column of each variable that has one. Other columns are passed over with a warning."""
    match = match_columns(variables, names)
    if match.others:
        warnings.warn(f"passed over columns that are not variables: {listed(match.others)}", stacklevel=3)
    return match.columns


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


def as_column(numbers: np.ndarray, intervals: Intervals) -> np.ndarray:
    """Values on the scale of the cuts, in the type of the column that those were learned from."""
    is_integer = (
        intervals.kind == "number"
        and intervals.whole
        and (numbers % 1 == 0).all()
        and (abs(numbers) < 2**62).all()
    )
    return numbers.astype(np.int64) if is_integer else intervals.typed(numbers)


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Numbers by size, also where they are text, and then the rest as text."""
    labels = list(labels)
    if all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = list(map(int, labels))  # pandas turns integers into floats to make room for NaN
    sizes = [meaning(label) if isinstance(label, str) else label for label in labels]
    keys = [(0, size) if isinstance(size, int | float | Decimal) else (1, 0) for size in sizes]
    return [labels[at] for at in sorted(range(len(labels)), key=lambda at: (keys[at], str(labels[at])))]
