"""Coded rows that keep the numbers behind their intervals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from diffbayes.kernels.rows import CodedRows


@dataclass(frozen=True)
class Rows(CodedRows):
    numbers: Mapping[int, np.ndarray]
    """By the position of each interval variable whose cells held numbers: those, with NaN if missing."""

    def reweighted(self, weights: np.ndarray) -> Self:
        numbers = {at: own[weights > 0] for at, own in self.numbers.items()}
        return replace(super().reweighted(weights), numbers=numbers)

    def take(self, rows: Any) -> Self:
        numbers = {at: own[rows] for at, own in self.numbers.items()}
        states = np.ascontiguousarray(self.states[:, rows])
        return replace(self, states=states, weights=self.weights[rows], numbers=numbers)

    def only(self, flags: np.ndarray) -> Self:
        """With no weight on the other rows."""
        return replace(self, weights=self.weights * flags)

    def reordered(self, order: Sequence[int]) -> Self:
        """With these variables."""
        numbers = {at: self.numbers[v] for at, v in enumerate(order) if v in self.numbers}
        return replace(self, states=self.states[order], sizes=self.sizes[order], numbers=numbers)

    def distinct(self, order: Iterable[int]) -> Self:
        """Without the numbers, in which rows of the same states differ."""
        return replace(super().distinct(order), numbers={})
