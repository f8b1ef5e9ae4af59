"""One column of a chunk, read as numbers, dates or labels."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.data.schema import Column
from diffbayes.datafiles.chunks import TEXT, Chunk, ReadOptions
from diffbayes.datafiles.dates import in_century, parse_dates
from diffbayes.datafiles.numbers import decimal_mark, parse_numbers
from diffbayes.datafiles.units import CLOCK, DOTTED_CLOCK, mark_of_money, parse_hours, without_unit
from diffbayes.errors import FormatError, brief

MISSING_WORDS = frozenset({"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
SHEET_ERRORS = frozenset({"#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"})
# Among labels these may well be one: no symptom, sodium.
MISSING_AMONG_NUMBERS = SHEET_ERRORS | {"None", "none", "NONE", "na", "Na", "N/a", "NAN", "Null", "NaT"}
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # ASCII as East Asian keyboards type it
_PERCENT_DIGITS = 13  # 151.2% is the float 1.512, which a division misses by its last bit


def missing_words(options: ReadOptions) -> frozenset[str]:
    return MISSING_WORDS.difference(options.not_missing).union(options.missing, [""])


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_moment(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _unreadable(chunk: Chunk, name: str) -> FormatError:
    reason = f"column {name!r} holds {chunk.cells[name].type}, which is neither numbers, dates nor labels"
    return FormatError(reason, chunk.path)


def measurements(chunk: Chunk, name: str) -> pa.Array:
    """The text of a column that may hold numbers or dates, with null for each missing value."""
    try:
        text = pc.utf8_trim_whitespace(chunk.cells[name].cast(pa.string()).combine_chunks())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise _unreadable(chunk, name) from None
    if (
        pc.string_is_ascii(text).false_count
        and pc.any(pc.match_substring_regex(text, r"[\x{FF10}-\x{FF19}]")).as_py()
    ):
        text = pa.array([cell and narrow(cell) for cell in text.to_pylist()], pa.string())
    missing = missing_words(chunk.options) | MISSING_AMONG_NUMBERS.difference(chunk.options.not_missing)
    return pc.if_else(pc.is_in(text, pa.array(sorted(missing))), None, text)


def mostly(pattern: str, text: pa.Array) -> bool:
    """Whether most of the first values match."""
    first = text.drop_null()[:1000]
    return 2 * pc.match_substring_regex(first, pattern).true_count > len(first)


def _refuse_nan(chunk: Chunk, name: str, text: pa.Array, values: np.ndarray, what: str, advice: str) -> None:
    if len(rows := np.flatnonzero(np.isnan(values) & np.asarray(text.is_valid()))):
        others = f", nor are {len(rows) - 1:,} more cells" if len(rows) > 1 else ""
        reason = f"{brief(text[rows[0]].as_py())} is not {what}{others}"
        remedy = "Correct it, or name it with `missing` if it marks a missing value."
        raise chunk.error(rows[0], name, reason, remedy + advice)


def read_numbers(
    chunk: Chunk, name: str, remembered: str | None = None, advice: str = ""
) -> tuple[np.ndarray, str | None]:
    """float64 with NaN for a missing value, and the column's decimal mark if it shows one."""
    column = chunk.cells[name]
    mark = None
    if is_numeric(column.type) or pa.types.is_boolean(column.type):
        column = column.cast(pa.string()) if column.type == pa.float32() else column  # 0.1, not 0.10000000149
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
    elif mostly(f"{CLOCK}|{DOTTED_CLOCK}", text := measurements(chunk, name)):
        numbers = parse_hours(text)
        _refuse_nan(chunk, name, text, numbers, "a time in hours and minutes", advice)
    else:
        bare, unit = without_unit(text)
        mark = decimal_mark(chunk, name, bare, remembered or mark_of_money(text, unit))
        numbers = np.asarray(parse_numbers(bare, mark or "."))
        if unit == "%":
            numbers = np.round(numbers / 100, _PERCENT_DIGITS)
        feature = unit or ("a decimal comma" if mark == "," else "")
        _refuse_nan(chunk, name, text, numbers, f"a number with {feature}" if feature else "a number", advice)
    for word in chunk.options.missing:
        with suppress(ValueError):  # -999 is missing also where it is -999.0
            numbers = np.where(numbers == float(word), np.nan, numbers)
    if len(rows := np.flatnonzero(np.isinf(numbers))):
        advice = f"Correct it, or add `missing={numbers[rows[0]]}` if it is no value."
        raise chunk.error(rows[0], name, "the number is infinite", advice)
    return numbers, mark


def read_weights(chunk: Chunk, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    weights = read_numbers(chunk, name)[0]
    if (wrong := ~(weights >= 0)).any():
        raise ValueError(f"{chunk.place(int(wrong.argmax()))}: the weight in {name!r} must be 0 or more")
    return weights


def unit_of(chunk: Chunk, name: str) -> str:
    """The percent or currency sign of a column's numbers, if they have one."""
    return (
        without_unit(measurements(chunk, name).drop_null()[:1000])[1]
        if chunk.cells[name].type in TEXT
        else ""
    )


def read_dates(
    chunk: Chunk, name: str, remembered: str | None = None, advice: str = ""
) -> tuple[np.ndarray, str | None]:
    """datetime64[us] with NaT for a missing value, and the order of day and month if the column has one."""
    if is_moment(chunk.cells[name].type):
        return chunk.cells[name].cast(pa.timestamp("us"), safe=False).to_numpy(), None
    text = measurements(chunk, name)
    dates, order = parse_dates(chunk, name, text, chunk.options.dates or remembered)
    advice = f" `dates` gives another order.{advice}" if order else advice
    _refuse_nan(chunk, name, text, dates, f"a {order} date" if order else "a date", advice)
    return in_century(chunk, name, text, dates), order


def distinct_cells(chunk: Chunk, name: str) -> tuple[list[Any], np.ndarray]:
    """The column's different values, with None for null, and each row's position among them."""
    stored = chunk.cells[name]
    column = stored.chunk(0) if stored.num_chunks == 1 else stored.combine_chunks()
    try:
        if pa.types.is_dictionary(column.type):
            codes = column.indices.cast(pa.int32()).fill_null(len(column.dictionary))
            values = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
        else:
            coded = column.dictionary_encode(null_encoding="encode")
            values = coded.dictionary
            codes = coded.indices
        if values.type == pa.float32():  # 0.1, not 0.10000000149
            values = values.cast(pa.string()).cast(pa.float64())
        elif not (pa.types.is_integer(values.type) or values.type in (pa.float64(), pa.bool_())):
            values = values.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise _unreadable(chunk, name) from None
    return values.to_pylist(), codes.to_numpy()


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def tidy(cell: str) -> str:
    """With plain single spaces, composed accents, and no padding of NUL or guard against formulas."""
    return " ".join(unicodedata.normalize("NFC", unguarded(cell.rstrip("\0"))).split())


def narrow(text: str) -> str:
    return text.translate(_NARROW)


def read_labels(chunk: Chunk, name: str, known: Column) -> pd.Categorical:
    """The cells without what only files add to a label. A word such as NA is missing unless it is `known`."""
    values, codes = distinct_cells(chunk, name)
    recoded, labels = pd.factorize(
        np.array([_label(value, known, chunk.options) for value in values], object)
    )
    return pd.Categorical.from_codes(recoded[codes], pd.Index(labels, object), validate=False)


def _label(cell: Any, known: Column, options: ReadOptions) -> Any:
    text = "" if cell is None or cell != cell else str(cell).strip()
    if not text or text in options.missing:
        return None
    spellings = [cell, tidy(text), narrow(tidy(text))]
    if re.fullmatch(r"-?\d+,\d+", text) and (options.decimal == "," or not re.search(r",\d{3}$", text)):
        spellings.append(text.replace(",", "."))
    unknown = None if text in missing_words(options) else spellings[1]
    return next((spelling for spelling in spellings if known.position(spelling) is not None), unknown)
