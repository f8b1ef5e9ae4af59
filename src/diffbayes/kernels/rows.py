"""Rows as state positions, with weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class CodedRows:
    states: np.ndarray  # (variables, rows) int32; -1 if missing
    sizes: np.ndarray  # how many states each variable has
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def reweighted(self, weights: np.ndarray) -> Self:
        """With these weights, and without the rows that have none."""
        kept = weights > 0
        return replace(self, states=self.states.compress(kept, 1), weights=weights[kept])

    def distinct(self, order: Iterable[int]) -> Self:
        """Equal rows merged, and sorted by all variables in this `order`: their own then changes nothing."""
        keys = np.empty(self.states.shape[::-1], ">u1" if self.sizes.max() < 256 else ">u4")
        for at, variable in enumerate(order):
            keys[:, at] = self.states[variable] + 1
        rows = keys.view(f"V{keys.itemsize * len(self.sizes)}").ravel()
        _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
        return replace(self, states=self.states.take(first, 1), weights=np.bincount(inverse, self.weights))

    def recoded(self, codes: Mapping[int, np.ndarray]) -> Self:
        """With state `s` of each variable `v` of `codes` made `codes[v][s]`."""
        if not codes:
            return self
        states = self.states.copy()
        sizes = self.sizes.copy()
        for v, own in codes.items():
            states[v] = np.append(own, -1)[states[v]]
            sizes[v] = max(own.max() + 1, 1)
        return replace(self, states=states, sizes=sizes)


def effective_weights(weights: np.ndarray) -> np.ndarray:
    """Relative weights, scaled to add up to Kish's effective sample size. Equal ones become exactly 1."""
    # Single precision rounds away what a change of scale does to the last digits.
    shares = (weights / weights.max()).astype(np.float32).astype(np.float64).clip(1e-30 * (weights > 0))
    return shares * (shares.sum() / (shares @ shares))
