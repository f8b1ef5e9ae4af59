"""Distinct rows with their numbers, in an order that is random and yet depends on their values alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from diffbayes.data.rows import Rows
from diffbayes.labels import Label
from diffbayes.runtime.partitions import Partitions

MOST_ROWS = 200_000
"""Choices are made on so many. More would change few of them."""


def search_order(names: Iterable[Label]) -> list[Label]:
    """An order that depends on the names alone, whatever their types."""
    return sorted(names, key=lambda name: (str(name), repr(name)))


def sample_of(parts: Partitions, order: Sequence[int]) -> tuple[Rows, bool]:
    """With the variables in this `order`; and whether it has all rows. Its first rows are a sample too."""
    found = parts.gather(_first_rows, order)
    keys = np.concatenate([keys for keys, _, _ in found])
    rows = [own for _, own, _ in found]
    is_whole = all(flag for _, _, flag in found)
    if len(rows) == 1:
        return rows[0], is_whole
    _, merged, has_all = _first_rows(Rows.joined(rows), range(len(order)), keys)
    return merged, is_whole and has_all


def _first_rows(
    rows: Rows, order: Sequence[int], keys: np.ndarray | None = None
) -> tuple[np.ndarray, Rows, bool]:
    keys, firsts, inverse = np.unique(_keys(rows, order) if keys is None else keys, True, True)
    weights = np.bincount(inverse, rows.weights)[:MOST_ROWS]
    first = replace(rows.take(firsts[:MOST_ROWS]).reordered(list(order)), weights=weights)
    return keys[:MOST_ROWS], first, len(keys) <= MOST_ROWS


def _keys(rows: Rows, order: Sequence[int]) -> np.ndarray:
    """Hashes of 64 bits, of which two agree by chance in one of 30 million tables of a million rows."""
    keys = np.zeros(len(rows), np.uint64)
    cells = (
        np.nan_to_num(rows.numbers[v], nan=np.inf) + 0.0 if v in rows.numbers else rows.states[v] + 2.0
        for v in order
    )
    flags = (rows.intervened[v] + 1.0 for v in order if v in rows.intervened)
    for values in chain(cells, flags):
        keys ^= values.view(np.uint64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
            keys ^= keys >> np.uint64(31)
            keys *= np.uint64(factor)
    return keys
