"""Numbers that are no measurements: codes for a missing value, such as -999, and slips."""

import re
import warnings

import numpy as np
import pandas as pd

from diffbayes.data.bins import FEW_VALUES, NumericColumn
from diffbayes.data.frames import place_of
from diffbayes.data.numbers import as_numbers, observed_range
from diffbayes.errors import counted
from diffbayes.labels import Label

_CODE = re.compile(r"-9|-?9+[7-9](\.(9+|25))?|-?(777|888)[78]*|32767|65535|2147483647|4294967295")
_FILL_VALUE = 1e20  # instruments and grids write such numbers where they have none
_LONG_CODE = 9997  # a tail does not come back to such a number
_FAR_FROM_A_SCALE = np.log(20)  # for a slip among a few values that keep coming
_ROWS_OF_A_SCALE = 30
_MOST_VALUES = 3  # more than that are a kind of case, such as faults
_MOST_SHARE = 0.001
_FAR = np.log(4)  # times as far from the middle as the next value
_FAR_FOR_A_CODE = np.log(1.5)
_TAIL_GAPS = 8  # a tail leaves a gap so many times its usual one in e^-8 of all columns
_STEPS_BELOW = 5  # that a lone negative value must lie below the others


def without_strays(
    name: Label, column: NumericColumn, cells: pd.Series | None
) -> tuple[NumericColumn, tuple[float, ...]]:
    """The column without such values, and those, which a warning names. One that repeats is a code.

    The `cells`, if they are at hand, let the warning say where the first is.
    """
    if not (flags := _stray_values(column)).any():
        return column, ()
    values = column.values[flags]
    masses = column.masses[flags]
    shown = observed_range(values, column.kind).typed(values).tolist()
    places = [
        f"{value:{'.12g' if isinstance(value, float) else ''}} in {counted(max(round(mass), 1), 'row')}"
        for value, mass in zip(shown[:_MOST_VALUES], masses.tolist(), strict=False)
    ]
    more = " and more" if len(values) > len(places) else ""
    first = ""
    if cells is not None:
        first = (
            f"; see {place_of(cells, int(np.isin(as_numbers(cells, name, column.kind), values).argmax()))}"
        )
    warnings.warn(
        f"column {name!r} has {', '.join(places)}{more}, far from its other values{first}. Such cells count "
        "as missing; `as_is` takes a column's numbers as they are",
        stacklevel=5,
    )
    codes = tuple(values[masses >= 2].tolist())
    rest = NumericColumn(column.values[~flags], column.masses[~flags], column.kind, codes)
    return rest, tuple(values.tolist())


def _stray_values(column: NumericColumn) -> np.ndarray:
    """Flags for the distinct values that are far from the rest, and are rare or look like codes.

    What is far depends on how long the tail of the rest is (Hill, 1975), so incomes and sizes are safe.
    """
    values = column.values
    masses = column.masses
    flags = np.zeros(len(values), bool)
    if len(values) < 3:
        return flags
    middle = values[(len(values) - 1) // 2] / 4 + values[len(values) // 2] / 4
    distances = np.abs(values / 2 - middle)  # halves, which cannot overflow
    most = min(_MOST_VALUES + int(_MOST_SHARE * len(values)), len(values) - 2)
    order = np.argsort(-distances, kind="stable")[: most + FEW_VALUES]
    logs = np.log(distances[order].clip(np.finfo(float).tiny))
    for count in np.flatnonzero(-np.diff(logs[: most + 1]) > _FAR_FOR_A_CODE) + 1:
        far = order[:count]
        gap = logs[count - 1] - logs[count]
        rest = logs[count : count + FEW_VALUES][distances[order[count : count + FEW_VALUES]] > 0]
        is_code = np.array([looks_like_code(value) for value in values[far]]) & (column.kind == "number")
        if is_code.any() and _are_prices(values[order[count:]]):
            is_code &= values[far] < 0
        is_rare = masses[far[~is_code]].sum() <= _MOST_VALUES + _MOST_SHARE * masses.sum()
        flags[far] |= (
            is_code & (np.abs(values[far]) >= _LONG_CODE) & (masses[far] > 2) & (gap > _FAR) & (len(rest) > 0)
        )
        if len(rest) < FEW_VALUES:  # too few to show a tail
            is_scale = masses[order[count:]].sum() - masses.max() >= _ROWS_OF_A_SCALE
            is_slip = is_rare and is_scale and gap > _FAR_FROM_A_SCALE
            flags[far] |= (is_code | is_slip) & (gap > _FAR) & (len(rest) > 0)
        elif gap > _TAIL_GAPS * np.mean(rest[:-1] - rest[-1]):
            is_code |= (values[far] < 0) & (values[far] % 1 == 0) & (gap > _FAR) & (column.kind == "number")
            is_rare = masses[far[~is_code]].sum() <= _MOST_VALUES + _MOST_SHARE * masses.sum()
            flags[far] |= is_code | (is_rare and gap > _FAR)
    if column.kind == "number":
        flags[:_MOST_VALUES] |= _negative_codes(values, masses)
    return flags


def _negative_codes(values: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """For the least values: whether they are whole and keep coming, in a column that is never negative."""
    count = int(np.searchsorted(values, 0))
    least = values[:_MOST_VALUES]
    rest = values[count : count + FEW_VALUES]
    if not 0 < count <= _MOST_VALUES or len(rest) < FEW_VALUES:
        return np.zeros(len(least), bool)
    is_apart = rest[0] - least > _STEPS_BELOW * np.median(np.diff(rest))
    repeats = masses[:_MOST_VALUES] > 2
    return (least < 0) & repeats & (np.array([*map(looks_like_code, least)]) | (is_apart & (least % 1 == 0)))


def looks_like_code(value: float) -> bool:
    return abs(value) >= _FILL_VALUE or bool(_CODE.fullmatch(f"{value:.12g}"))


def _are_prices(values: np.ndarray) -> bool:
    """Where most values end in 9, one more that does is no code."""
    return bool(np.mean([f"{value:.12g}".endswith("9") for value in values[:FEW_VALUES]]) > 0.5)
