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
from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.dates import parse_dates
from diffbayes.datafiles.numbers import decimal_mark, parse_numbers
from diffbayes.errors import FormatError, brief

MISSING_WORDS = frozenset({"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
# Among labels these may well be one: no symptom, sodium.
_MISSING_AMONG_NUMBERS = frozenset({"None", "none", "NONE", "na", "Na", "N/a", "NAN", "Null", "NaT"})
_GUARDED_FORMULA = re.compile(r"^'(?=[-=+@])")


def missing_words(options: ReadOptions) -> frozenset[str]:
    return MISSING_WORDS.difference(options.not_missing).union(options.missing, [""])


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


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
    missing = missing_words(chunk.options) | _MISSING_AMONG_NUMBERS.difference(chunk.options.not_missing)
    return pc.if_else(pc.is_in(text, pa.array(sorted(missing))), None, text)


def _refuse_unread(
    chunk: Chunk, name: str, text: pa.Array, unread: np.ndarray, what: str, advice: str
) -> None:
    rows = np.flatnonzero(unread & text.is_valid().to_numpy(zero_copy_only=False))
    if len(rows):
        others = f", nor are {len(rows) - 1:,} more cells" if len(rows) > 1 else ""
        raise chunk.error(
            rows[0],
            name,
            f"{brief(text[rows[0]].as_py())} is not {what}{others}. "
            f"Correct it, or name it with `missing` if it marks a missing value.{advice}",
        )


def read_numbers(
    chunk: Chunk, name: str, remembered: str | None = None, advice: str = ""
) -> tuple[np.ndarray, str | None]:
    """float64 with NaN for a missing value, and the column's decimal mark if it shows one."""
    column, mark = chunk.cells[name], None
    if is_numeric(column.type) or pa.types.is_boolean(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
    else:
        text = measurements(chunk, name)
        mark = decimal_mark(chunk, name, text, remembered)
        numbers = parse_numbers(text, mark or ".").to_numpy(zero_copy_only=False)
        what = "a number with a decimal comma" if mark == "," else "a number"
        _refuse_unread(chunk, name, text, np.isnan(numbers), what, advice)
    for word in chunk.options.missing:
        with suppress(ValueError):  # -999 is missing also where it is -999.0
            numbers = np.where(numbers == float(word), np.nan, numbers)
    if np.isinf(numbers).any():
        row = int(np.isinf(numbers).argmax())
        reason = f"the number is infinite. Correct it, or add `missing={numbers[row]}` if it is no value."
        raise chunk.error(row, name, reason)
    return numbers, mark


def read_dates(
    chunk: Chunk, name: str, remembered: str | None = None, advice: str = ""
) -> tuple[np.ndarray, str | None]:
    """datetime64[us] with NaT for a missing value, and the order of day and month if the column has one."""
    column = chunk.cells[name]
    if is_moment(column.type):
        return column.cast(pa.timestamp("us"), safe=False).to_numpy(), None
    text, order = measurements(chunk, name), chunk.options.dates or remembered
    dates, found = parse_dates(chunk, name, text, order)
    what = f"a {found} date (see `dates`)" if found else "a date"
    _refuse_unread(chunk, name, text, np.isnat(dates), what, advice)
    return dates, found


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
            values, codes = coded.dictionary, coded.indices
        if values.type == pa.float32():  # 0.1, not 0.10000000149
            values = values.cast(pa.string()).cast(pa.float64())
        elif not (pa.types.is_integer(values.type) or values.type in (pa.float64(), pa.bool_())):
            values = values.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise _unreadable(chunk, name) from None
    return values.to_pylist(), codes.to_numpy()


def tidy(cell: str) -> str:
    """With plain single spaces, composed accents, and no apostrophe guarding against formulas."""
    return " ".join(unicodedata.normalize("NFC", _GUARDED_FORMULA.sub("", cell)).split())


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
    spellings = [cell, tidy(text)]
    if re.fullmatch(r"-?\d+,\d+", text) and (options.decimal == "," or not re.search(r",\d{3}$", text)):
        spellings.append(text.replace(",", "."))
    unknown = None if text in missing_words(options) else spellings[1]
    return next((spelling for spelling in spellings if known.position(spelling) is not None), unknown)
