"""Rows of a table that are not quite distributions: rounded, a hair below zero, or all zero."""

import re
import warnings
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from diffbayes.network import COLUMN_TOLERANCE, Label

_NEGLIGIBLE = 1e-5
"""A negative entry this small beside its row's largest is left over from `1 - sum(others)`."""

_SUSPECT = 0.02
"""A sum this far from 1 may be a slip of the hand, even if rounding can explain it."""

_NUMBER = re.compile(r"(?<![\w.])(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d{1,3})?+(?![\w.])")


def without_tiny_negatives(table: np.ndarray, axis: int | None) -> np.ndarray:
    return np.where((table < 0) & (table >= -_NEGLIGIBLE * table.max(axis=axis)), 0.0, table)


class RowMender:
    """Mends the tables of one file, which have the child on axis 0, and then says what it had to assume."""

    def __init__(self) -> None:
        self._doubts: dict[str, list[Label]] = {}

    def mended(self, variable: Label, table: np.ndarray, text: str = "", weights: bool = False) -> np.ndarray:
        """`table` with every row that can be mended summing to 1. The network refuses any other by name.

        `text` shows the digits that were written. If the rows are `weights`, their sums may be anything.
        """
        if not table.size:
            return table
        if table.min() < 0:
            table = without_tiny_negatives(table, axis=0)
            if table.min() < 0:
                return table
        with np.errstate(all="ignore"):
            misses = np.abs(table.sum(axis=0) - 1)
        tolerance = 1e-9 if weights else COLUMN_TOLERANCE  # rows that are right keep every bit
        if not tolerance < misses.max() < np.inf:
            return table
        rows = table.reshape(len(table), -1).copy()
        misses = misses.ravel()
        empty = ~rows.any(axis=0)
        scaled = (misses > tolerance) & ~empty
        if scaled.any() and not weights:
            scaled[scaled] = _within_rounding(rows[:, scaled], text)
            if (misses[scaled] > _SUSPECT + 1e-9).any():
                self._doubt(f"rows that miss 1 by more than {_SUSPECT} are taken as rounded", variable)
        rows[:, scaled] /= rows[:, scaled].sum(axis=0)
        if empty.any():
            rows[:, empty] = 1 / len(rows)
            self._doubt("rows of zeros are taken as uniform", variable)
        return rows.reshape(table.shape)

    def uniform(self, variable: Label, shape: Sequence[int]) -> np.ndarray:
        self._doubt("tables without data are taken as uniform", variable)
        return np.broadcast_to(1 / shape[0], shape)

    def warn(self) -> None:
        for doubt, variables in self._doubts.items():
            others = f" and {len(variables) - 1:,} more" if len(variables) > 1 else ""
            warnings.warn(f"{doubt}, for {variables[0]!r}{others}", stacklevel=2)
        self._doubts.clear()

    def _doubt(self, doubt: str, variable: Label) -> None:
        self._doubts.setdefault(doubt, []).append(variable)


def _within_rounding(rows: np.ndarray, text: str) -> np.ndarray:
    """For each column of `rows`, whether rounding some distribution could have given it.

    Writers drop trailing zeros, so a row's longest number tells its decimals, or its significant digits.
    """
    written = {float(word): word for word in sorted(set(_NUMBER.findall(text)), key=len, reverse=True)}
    values, at = np.unique(rows, return_inverse=True)
    numbers = [Decimal(written.get(value, repr(value))) for value in values.tolist()]
    first = np.array([number.adjusted() for number in numbers])[at].reshape(rows.shape)
    digits = np.array([len(number.as_tuple().digits) for number in numbers])[at].reshape(rows.shape)
    last = np.minimum((first - digits + 1).min(axis=0), -1)
    significant = first - np.maximum(digits.max(axis=0), 2) + 1
    places = np.maximum(last, np.minimum(significant, -2))
    excess = rows.sum(axis=0) - 1
    fine = last < -1
    # A zero cannot have been rounded up. With one decimal, zeros and ties would excuse any slip, as 0.4 0.5.
    units = np.where(rows > 0, 10.0**places, np.where(fine & (excess < 0), 10.0**last, 0))
    return np.abs(excess) < units.sum(axis=0) / 2 + np.where(fine, 1e-9, -1e-9)
