"""Columns of numbers, dates and durations as floats. Times are seconds, and dates count them from 1970."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffbayes.data.frames import Kind, factorize, kind_of, place_of
from diffbayes.labels import meaning
from diffbayes.network.intervals import Intervals, Scale

_NO_NUMBER = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
_DIGITS_OF_A_CODE = re.compile(r"0\d+|\d{16,}")  # leading zeros, or more digits than float64 keeps
_NAME_OF_A_CODE = re.compile(r"(?i:.*code|(.*[\W_])?(zip|plz|fips|id|no|nr))")
_MOST_WORDS = 3
_FORMATTED = re.compile(r"([-+]?)[$£¥]? ?((?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?) ?(%?)")
_EITHER_WAY = re.compile(r"[-+]?\d+,\d{3} ?%?")
_OTHER_NOTATION = re.compile(r"[-+]?(\d[\d. ]*,\d+ ?[%€]?|€ ?[\d.,]+|[\d.,]+ ?€)")


class Spelled(NamedTuple):
    numbers: dict[str, float]  # by their distinct spellings
    words: set[str]  # the few cells that are no numbers
    formatted: set[str]  # the spellings that have a sign such as %, or a comma

    @property
    def unclear(self) -> list[str]:
        """The spellings that have a decimal comma, or may have. Their `numbers` are NaN or a guess."""
        foreign = [text for text in self.formatted if not _FORMATTED.fullmatch(text)]
        is_shown = any("." in text or not _EITHER_WAY.fullmatch(text) for text in self.numbers if "," in text)
        return sorted(foreign or ([] if is_shown else filter(_EITHER_WAY.fullmatch, self.formatted)))


def spelled_numbers(cells: pd.Series) -> Spelled | None:
    """Of a column of text that is nearly all numbers. Codes, such as 007 or a postcode, are none."""
    is_text = not isinstance(cells.dtype, pd.CategoricalDtype) and kind_of(cells) == "category"
    if not is_text or _NAME_OF_A_CODE.fullmatch(str(cells.name)):
        return None
    found = Spelled({}, set(), set())
    for text in (str(value).strip() for value in factorize(cells)[1]):
        if text.lower() in _NO_NUMBER:
            continue
        if isinstance(number := meaning(text), Decimal):
            found.numbers[text] = float(number)
        elif _FORMATTED.fullmatch(text) or _OTHER_NOTATION.fullmatch(text):
            found.numbers[text] = _number(text) if _FORMATTED.fullmatch(text) else np.nan
            found.formatted.add(text)
        else:
            found.words.add(text)
        if len(found.words) > _MOST_WORDS or _DIGITS_OF_A_CODE.fullmatch(text):
            return None
    return found


def _number(cell: Any) -> float:
    """Text may be written like $1,250 or 12.5%."""
    if not (parts := isinstance(cell, str) and _FORMATTED.fullmatch(cell.strip())):
        return float(cell)
    sign, digits, percent = parts.groups()
    return float(sign + digits.replace(",", "") + ("e-2" if percent else ""))


def as_numbers(cells: pd.Series, name: object, kind: Kind) -> np.ndarray:
    """float64 with NaN where missing. Text is read as `kind`; a column of any other kind is refused."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    found = kind_of(cells)
    if found not in (kind, "category") or (kind != "number" and cells.dtype.kind == "b"):
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        raise ValueError(f"column {name!r} holds {found}s, but the model was fitted on {kind}s; convert it")
    numbers = _plain_numbers(cells, name) if kind == "number" else _seconds(cells, name, kind, found)
    if np.isinf(numbers).any():
        place = place_of(cells, int(np.isinf(numbers).argmax()))
        raise ValueError(
            f"column {name!r} holds infinity in {place}; make it a number, or NaN if it is missing"
        )
    return numbers


def _plain_numbers(cells: pd.Series, name: object) -> np.ndarray:
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}")
    with suppress(TypeError, ValueError):
        return cells.to_numpy(np.float64, na_value=np.nan)
    numbers = np.full(len(cells), np.nan)
    for row, (cell, is_missing) in enumerate(zip(cells.tolist(), cells.isna().tolist(), strict=True)):
        if not is_missing and str(cell).strip().lower() not in _NO_NUMBER:
            try:
                numbers[row] = _number(cell)
            except (TypeError, ValueError) as error:
                reason = f"column {name!r} is numeric, but holds {cell!r} in {place_of(cells, row)}"
                raise type(error)(f"{reason} ({error})") from None
    return numbers


def _seconds(cells: pd.Series, name: object, kind: Kind, found: Kind) -> np.ndarray:
    try:
        if found == "category" and pd.to_numeric(cells, errors="coerce").notna().any():
            # pandas would take it for a year or for nanoseconds.
            raise ValueError("a bare number has no unit")
        if kind == "duration":
            times = pd.to_timedelta(cells)
        else:
            epoch = pd.Timestamp(0, unit="s", tz="UTC").as_unit("s")
            times = pd.to_datetime(cells, utc=True, format="ISO8601") - epoch
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} must hold {kind}s: {str(error).splitlines()[0]}") from None
    return times.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def observed_range(numbers: np.ndarray, kind: Scale) -> Intervals:
    """One interval, from the least of the numbers to the greatest."""
    if not len(known := numbers[numbers == numbers]):
        return Intervals((), kind=kind)
    whole = bool((known[:100] % 1 == 0).all() and (known == np.floor(known)).all())
    return Intervals((), float(known.min()), float(known.max()), kind, whole, open_ends="both")
