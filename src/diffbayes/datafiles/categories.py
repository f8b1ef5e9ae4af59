"""Finding the categories of a column, where nothing declares them."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.datafiles.cells import distinct_cells, missing_words, tidy
from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.errors import counted, listed

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0{1,2})?")


def read_categories(chunk: Chunk, name: str) -> pd.Categorical:
    """Spellings of one value become one category. A column of whole numbers gets integer labels."""
    values, codes = distinct_cells(chunk, name)
    if pa.types.is_dictionary(chunk.cells[name].type):
        labels = [None if str(value) in chunk.options.missing else value for value in values]
        categories = [label for label in dict.fromkeys(labels) if label is not None]
    else:
        counts = np.bincount(codes, minlength=len(values)).tolist()
        labels = _labels(chunk, name, values, counts)
        categories = sorted(set(labels) - {None})
    positions = {label: at for at, label in enumerate(categories)}
    recoded = np.array([positions.get(label, -1) for label in labels], dtype=np.int32)[codes]
    return pd.Categorical.from_codes(recoded, categories)


def _labels(chunk: Chunk, name: str, values: list[Any], counts: list[int]) -> list[Any]:
    """The label of each value, None for a missing value."""
    if pa.types.is_boolean(chunk.cells[name].type):
        return values
    missing = missing_words(chunk.options)
    texts = [_text(value, chunk.options) for value in values]
    totals: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        totals[text] += count
    if "NA" in missing and "NA" not in chunk.options.missing and totals["NA"] and _has_capital_codes(totals):
        warnings.warn(
            f"column {name!r}: read 'NA' as missing in {counted(totals['NA'], 'row')}; "
            "add `not_missing=NA` if it is a category.",
            stacklevel=2,
        )
    totals = Counter({text: count for text, count in totals.items() if text not in missing})
    spelling = {text: text for text in totals} if chunk.options.exact_case else _usual_spellings(name, totals)
    label = int if all(map(_WHOLE.fullmatch, totals)) else str
    return [label(spelling[text]) if text in spelling else None for text in texts]


def _text(value: Any, options: ReadOptions) -> str:
    if value is None or value != value:
        return ""
    text = tidy(str(value))
    decimal_comma = options.decimal == "," or options.separator == ";"
    whole = _WHOLE.fullmatch(text.replace(",", ".") if decimal_comma else text)
    return whole[1] if whole else text


def _has_capital_codes(texts: Iterable[str]) -> bool:
    """Whether NA looks like the other values, as it does among EU and SA."""
    return any(text != "NA" and len(text) <= 4 and text.isupper() for text in texts)


def _usual_spellings(name: str, totals: Counter[str]) -> dict[str, str]:
    """Each text's most frequent spelling in any letter case.

    Yes and yes are one word, but Aa and AA or a and A may be two codes: these merge only in a column where
    words do.
    """
    by_letters = defaultdict(list)
    for text in sorted(totals, key=lambda text: (-totals[text], text.swapcase())):
        by_letters[text.casefold()].append(text)
    groups = [group for group in by_letters.values() if len(group) > 1]
    spelling = {text: text for text in totals}
    if any(map(_is_one_word, groups)):
        spelling |= {text: group[0] for group in groups for text in group}
        message = f"read {listed(groups[0])} as one category, and so on; `exact_case` keeps them apart."
        warnings.warn(f"column {name!r}: {message}", stacklevel=2)
    _warn_of_lookalikes(name, dict.fromkeys(spelling.values()))
    return spelling


def _warn_of_lookalikes(name: str, categories: Iterable[str]) -> None:
    first_of: dict[str, str] = {}
    for text in categories:
        first = first_of.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip(".,;"), text)
        if first != text:
            message = f"{listed([first, text])} look alike, but were read as different categories."
            warnings.warn(f"column {name!r}: {message}", stacklevel=2)
            return


def _is_one_word(spellings: list[str]) -> bool:
    word = spellings[0].lower()
    usual = (word, word.upper(), word.capitalize(), word.title())
    return (len(word) > 2 or word == "no") and all(spelling in usual for spelling in spellings)
