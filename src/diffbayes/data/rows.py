"""Coded rows that keep the numbers behind their intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from diffbayes.kernels.rows import CodedRows


@dataclass(frozen=True)
class Rows(CodedRows):
    numbers: Mapping[int, np.ndarray]
    """By the position of each interval variable whose cells held numbers: those, with NaN if missing."""

    def reweighted(self, weights: np.ndarray) -> Self:
        numbers = {at: own[weights > 0] for at, own in self.numbers.items()}
        return replace(super().reweighted(weights), numbers=numbers)

    def distinct(self, order: Iterable[int]) -> Self:
        """Without the numbers, in which rows of the same states differ."""
        return replace(super().distinct(order), numbers={})
