"""Deciding what each column holds: numbers, dates or categories."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.categories import read_categories
from diffbayes.datafiles.cells import is_moment, is_numeric, measurements, mostly, read_dates, read_numbers
from diffbayes.datafiles.chunks import TEXT, Chunk
from diffbayes.datafiles.dates import DATE
from diffbayes.datafiles.numbers import NUMBER, plain_numbers
from diffbayes.datafiles.units import CLOCK, are_dotted_times, without_unit
from diffbayes.errors import listed

Kind = Literal["number", "date", "category"]

_FEW_VALUES = 12
_RARE_SHARE = 0.05
_CODE = r"^(0\d+|\d{16,})$"  # leading zeros, or more digits than float64 keeps
_WITH_UNIT = r"^[-(]?(\p{Sc} ?-?[\d.,]*\d\)?|[\d.,]*\d( ?[%\p{Sc}]| [\pL°/]{1,5}|\)|-)|\d+[.,]\d+\pL{1,3})$"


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
    if is_numeric(stored) or pa.types.is_null(stored) or pa.types.is_time(stored):
        return "number"
    if stored not in TEXT:
        return "date" if is_moment(stored) else "category"
    text = measurements(chunk, name).drop_null()
    if are_dotted_times(text):
        return "number"
    if mostly(DATE, text):
        return "date"
    if not len(text):
        return "number" if read_categories(chunk, name).isna().all() else "category"
    if plain_numbers(text) is not None:
        return "category" if _are_codes(text) else "number"
    if pc.match_substring_regex(without_unit(text)[0], f"{NUMBER}|{CLOCK}").true_count == len(text):
        return "number"
    return _kind_of_mixture(name, text, pc.match_substring_regex(text, f"{NUMBER}|{_WITH_UNIT}|{CLOCK}"))


def _are_codes(text: pa.Array) -> bool:
    """Digits that a number would not keep. Among many numbers of any length, a rare 07 is a slip instead."""
    if not pc.all(pc.ascii_is_decimal(text)).as_py():
        return False
    share = pc.mean(pc.match_substring_regex(text, _CODE)).as_py()
    alike = share > 0 and (len(text.unique()) <= _FEW_VALUES or len(pc.binary_length(text).unique()) == 1)
    return alike or share >= _RARE_SHARE


def _kind_of_mixture(name: str, text: pa.Array, numeric: pa.Array) -> Kind:
    """Measurements with stray words are "number", so that reading them stops at the first such word.

    A short scale with a word in it (2, 3, 4, more) and codes of which some are digits are categories.
    """
    numbers = text.filter(numeric).unique()
    words = text.filter(pc.invert(numeric)).unique()
    word_share = 1 - pc.mean(numeric).as_py()
    many = len(numbers) > _FEW_VALUES
    wordy = len(words) > max(_FEW_VALUES, len(numbers) / 4) or (word_share > 0.5 and not many)
    if wordy or _are_codes(numbers):
        return "category"
    fractions = pc.any(pc.match_substring_regex(numbers, r"\d[.,]\d")).as_py()
    if many or (0 < word_share < _RARE_SHARE) or (fractions and len(numbers) > 2 * len(words)):
        return "number"
    if len(words):
        found = f"column {name!r} has numbers and also {listed(words.to_pylist(), 3)}"
        warnings.warn(f"{found}, so it was read as categories; see `missing`.", stacklevel=2)
    return "category"
