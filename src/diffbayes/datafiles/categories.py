"""Finding the categories of a column, where nothing declares them."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.datafiles.cells import SHEET_ERRORS, distinct_cells, missing_words, narrow, tidy
from diffbayes.datafiles.chunks import DECLARED, Chunk, ReadOptions
from diffbayes.errors import listed

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0{1,2})?")


def read_categories(chunk: Chunk, name: str) -> pd.Categorical:
    """Spellings of one value become one category. A column of whole numbers gets integer labels."""
    labels, codes = distinct_cells(chunk, name)
    field = chunk.cells.schema.field(name)
    declared = False
    if pa.types.is_dictionary(field.type):
        declared = field.type.ordered or field.metadata == DECLARED
        labels = [None if str(label) in chunk.options.missing else label for label in labels]
    elif field.type != pa.bool_():
        labels = _labels(name, [_text(label, chunk.options) for label in labels], codes, chunk.options)
    recoded, categories = pd.factorize(np.array(labels, dtype=object), sort=not declared)
    return pd.Categorical.from_codes(recoded[codes], categories.tolist())


def _labels(name: str, texts: list[str], codes: np.ndarray, options: ReadOptions) -> list[Any]:
    """The label of each text, None for a missing value."""
    missing = missing_words(options) | SHEET_ERRORS.difference(options.not_missing)
    totals: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        if text not in missing:
            totals[text] += count
    spelling = {text: text for text in totals} if options.exact_case else _usual_spellings(name, totals)
    label = int if all(map(_WHOLE.fullmatch, totals)) else str
    return [label(spelling[text]) if text in spelling else None for text in texts]


def _text(value: Any, options: ReadOptions) -> str:
    text = "" if pd.isna(value) else tidy(str(value))
    decimal_comma = options.decimal == "," or options.separator == ";"
    whole = _WHOLE.fullmatch(text.replace(",", ".") if decimal_comma else text)
    return whole[1] if whole else text


def _usual_spellings(name: str, totals: Counter[str]) -> dict[str, str]:
    """Each text's most frequent spelling in any letter case.

    Yes and yes are one word, but Aa and AA or a and A may be two codes: these merge only in a column where
    words do.
    """
    by_letters = defaultdict(list)
    for text in sorted(totals, key=lambda text: (-totals[text], text.swapcase())):
        by_letters[narrow(text).casefold()].append(text)
    groups = [group for group in by_letters.values() if len(group) > 1]
    spelling = {text: text for text in totals}
    if any(map(_is_one_word, groups)):
        spelling |= {text: group[0] for group in groups for text in group}
        message = f"read {listed(groups[0])} as one category, and so on; `exact_case` keeps them apart."
        warnings.warn(f"column {name!r}: {message}", stacklevel=2)
    first_of: dict[str, str] = {}
    for text in spelling.values():
        first = first_of.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip(".,;"), text)
        if first != text:
            message = f"{listed([first, text])} look alike, but were read as different categories."
            warnings.warn(f"column {name!r}: {message}", stacklevel=2)
            break
    return spelling


def _is_one_word(spellings: list[str]) -> bool:
    spellings = list(map(narrow, spellings))
    word = spellings[0].lower()
    usual = (word, word.upper(), word.capitalize(), word.title())
    return (len(word) > 2 or word == "no") and all(spelling in usual for spelling in spellings)
