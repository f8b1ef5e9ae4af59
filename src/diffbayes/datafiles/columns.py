"""Deciding what each column holds: numbers, dates or categories."""

import re
import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.categories import read_categories
from diffbayes.datafiles.cells import is_moment, is_numeric, is_text, measurements, read_dates, read_numbers
from diffbayes.datafiles.chunks import Chunk
from diffbayes.datafiles.dates import is_date
from diffbayes.datafiles.numbers import is_number, plain_numbers
from diffbayes.errors import listed

Kind = Literal["number", "date", "category"]

_FEW_VALUES = 12
_RARE_SHARE = 0.05
_DATE_SAMPLE = 1000
# Leading zeros, or more digits than float64 keeps.
_CODE = r"^(0\d+|\d{16,})$"
_WITH_UNIT = r"^[-(]?(\p{Sc} ?-?[\d.,]*\d\)?|[\d.,]*\d( ?[%\p{Sc}]| [\pL°/]{1,5}|\)|-)|\d+[.,]\d+\pL{1,3})$"
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key|nr|no\.?)|id[\W_].*|index|row(.?(id|n\w*))?|#|column \d+|unnamed: \d+"
    r"|__index_level_\d+__|__null_dask_index__)|.*[a-z](Id|ID)"
)


@dataclass(frozen=True)
class Column:
    """How a column was read, so that another file's can be read alike."""

    name: Hashable
    kind: Kind
    categories: tuple[Any, ...] = ()
    spelling: str | None = None
    """The decimal mark of numbers, or the order of day and month of dates, if the file showed one."""


def typed_frame(
    chunk: Chunk, categorical: Collection[str] = (), numeric: Collection[str] = ()
) -> tuple[pd.DataFrame, list[Column]]:
    """The chunk as float64, datetime64 and categorical columns, and how each was read."""
    arrays: dict[str, Any] = {}
    columns = []
    for name in chunk.cells.column_names:
        kind = "category" if name in categorical else "number" if name in numeric else _kind(chunk, name)
        if kind == "category":
            arrays[name] = read_categories(chunk, name)
            columns.append(Column(name, kind, tuple(arrays[name].categories.tolist())))
        else:
            advice = " If the column holds categories, name it with `categorical`."
            read = read_dates if kind == "date" else read_numbers
            arrays[name], spelling = read(chunk, name, None, advice)
            columns.append(Column(name, kind, spelling=spelling))
    return pd.DataFrame(arrays, copy=False), columns


def _kind(chunk: Chunk, name: str) -> Kind:
    stored = chunk.cells[name].type
    if is_numeric(stored) or pa.types.is_null(stored):
        return "number"
    if _holds_dates(chunk, name):
        return "date"
    if not is_text(stored):
        return "category"
    text = measurements(chunk, name).drop_null()
    if not len(text):
        return "number" if read_categories(chunk, name).isna().all() else "category"
    if plain_numbers(text) is not None:
        return "category" if _are_codes(text) else "number"
    numbers = is_number(text)
    if pc.all(numbers).as_py():
        return "number"
    return _kind_of_mixture(name, text, pc.or_(numbers, pc.match_substring_regex(text, _WITH_UNIT)))


def _holds_dates(chunk: Chunk, name: str) -> bool:
    """Whether the column is stored as dates, or most of its first values look like one."""
    stored = chunk.cells[name].type
    if not is_text(stored):
        return is_moment(stored)
    first = measurements(chunk, name).drop_null()[:_DATE_SAMPLE]
    return 2 * is_date(first).true_count > len(first)


def _are_codes(text: pa.Array) -> bool:
    """Digits that a number would not keep. Among many numbers of any length, a rare 07 is a slip instead."""
    if not pc.all(pc.ascii_is_decimal(text)).as_py():
        return False
    share = pc.mean(pc.match_substring_regex(text, _CODE)).as_py()
    return share > 0 and (
        share >= _RARE_SHARE or len(text.unique()) <= _FEW_VALUES or len(pc.binary_length(text).unique()) == 1
    )


def _kind_of_mixture(name: str, text: pa.Array, numeric: pa.Array) -> Kind:
    """Measurements with stray words are "number", so that reading them stops at the first such word.

    A short scale with a word in it (2, 3, 4, more) and codes of which some are digits are categories.
    """
    numbers, words = text.filter(numeric).unique(), text.filter(pc.invert(numeric)).unique()
    word_share = 1 - pc.mean(numeric).as_py()
    many = len(numbers) > _FEW_VALUES
    if len(words) > max(_FEW_VALUES, len(numbers) / 4) or (word_share > 0.5 and not many):
        return "category"
    if _are_codes(numbers):
        return "category"
    fractions = pc.any(pc.match_substring_regex(numbers, r"\d[.,]\d")).as_py()
    if many or (0 < word_share < _RARE_SHARE) or (fractions and len(numbers) > 2 * len(words)):
        return "number"
    if len(words):
        warnings.warn(
            f"column {name!r} has numbers and also {listed(words.to_pylist(), 3)}, so it was read as "
            "categories; name a word with `missing` if it marks a missing value.",
            stacklevel=2,
        )
    return "category"


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def is_identifier(column: pd.Series) -> bool:
    """Whether a typed column tells rows apart rather than describes them.

    Text must be nearly all different. Whole numbers may be measurements even so, and need a name like id too.
    """
    values = column.dropna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        plausible = has_id_name(str(column.name)) or len(values) > _FEW_VALUES
    else:
        plausible = column.dtype == np.float64 and has_id_name(str(column.name)) and (values % 1 == 0).all()
    return bool(plausible and values.nunique() > 0.9 * len(values) > 0)


def counts_rows(column: pd.Series) -> bool:
    """Whether a typed column goes up by one from each row to the next, but for some rows taken out."""
    if column.dtype != np.float64 or len(column) <= _FEW_VALUES:
        return False
    steps = np.diff(column)
    return bool((steps >= 1).all() and np.mean(steps == 1) > 0.9)
