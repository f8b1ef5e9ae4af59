"""A numeric column in sorted order, which is all that any way of cutting looks at."""

from typing import NamedTuple

import numpy as np


class SortedColumn(NamedTuple):
    """The distinct values of a column, rising, and the rows that hold each. Missing values are left out."""

    values: np.ndarray
    rows: np.ndarray
    weights: np.ndarray  # of `rows`
    starts: np.ndarray  # values[i] is in rows[starts[i] : starts[i + 1]]

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> "SortedColumn":
        column = np.ascontiguousarray(column)
        known = ~np.isnan(column) & (weights > 0)
        rows = np.argsort(column) if known.all() else np.flatnonzero(known)[np.argsort(column[known])]
        values = column[rows]
        is_first = np.ones(len(values) + 1, dtype=bool)
        is_first[1:-1] = values[1:] != values[:-1]
        starts = np.flatnonzero(is_first)
        return cls(values[starts[:-1]], rows, weights[rows], starts)

    def masses(self) -> np.ndarray:
        """The weight of each distinct value."""
        return np.add.reduceat(self.weights, self.starts[:-1])

    def states(self, cuts: np.ndarray, length: int) -> np.ndarray:
        """The bin of each of the table's `length` rows, without a search for each; -1 if missing."""
        ends = [0, *self.starts[np.searchsorted(self.values, cuts)].tolist(), len(self.rows)]
        states = np.full(length, -1, np.int32)
        states[self.rows] = np.arange(len(cuts) + 1, dtype=np.int32).repeat(np.diff(ends))
        return states

    def cuts_before(self, positions: np.ndarray) -> np.ndarray:
        """The cuts midway between the distinct values at `positions` and those just below."""
        below = self.values[positions - 1]
        above = self.values[positions]
        middle = below / 2 + above / 2
        return np.where(middle > below, middle, above)  # adjacent floats have nothing between them
