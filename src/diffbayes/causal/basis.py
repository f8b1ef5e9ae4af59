"""Variables as the columns of a regression: a line with bends for a number, and indicators for a category."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

_TAIL = 0.02  # the share of the rows beyond the outermost knots
_MOST_BENDS = 20
_ROUNDING = 1e-9
_CONSTANT = 1e-14  # of a number's size: a range that its last digits could make


class Block(NamedTuple):
    """One variable's centred columns."""

    columns: np.ndarray  # (columns, rows); 0 in a gap
    bends: np.ndarray  # of each column: 0 for a line or an indicator, and then 1, 2, ... ever less smooth
    known: np.ndarray  # the rows without a gap
    at: Callable[[np.ndarray], np.ndarray]  # the columns of other values


def category_block(codes: np.ndarray, weights: np.ndarray) -> Block:
    """`codes` are NaN in a gap. Indicators are not standardized, so a rare state is smoothed the most."""
    known = ~np.isnan(codes)
    states = np.unique(codes[known])
    states, scale = (states[1:], 2.0) if len(states) <= 2 else (states, 2**0.5)
    shares = (codes == states[:, None]) @ weights / (weights @ known)

    def at(values: np.ndarray) -> np.ndarray:
        return scale * ((values == states[:, None]) - shares[:, None]) * ~np.isnan(values)

    return Block(at(codes), np.zeros(len(states), int), known, at)


def most_bends(weights: np.ndarray) -> int:
    """The cube root of the rows, at which the bias from a step shrinks faster than the error."""
    return min(round(weights.sum() ** (1 / 3)), _MOST_BENDS)


def number_block(numbers: np.ndarray, weights: np.ndarray) -> Block:
    """The line, and the principal components of hinges at quantiles. All are uncorrelated, of variance 1."""
    known = ~np.isnan(numbers)
    seen = numbers[known]
    weights = weights[known]
    if np.ptp(seen) <= _CONSTANT * np.abs(seen).max():
        return category_block(np.where(known, 0.0, np.nan), np.ones(len(numbers)))
    shares = weights / weights.sum()
    centre = shares @ seen
    spread = np.ptp(seen) * np.sqrt(shares @ ((seen - centre) / np.ptp(seen)) ** 2)
    count = most_bends(weights)
    levels = np.linspace(_TAIL, 1 - _TAIL, 2 * count + 1) + _ROUNDING
    knots = np.unique(np.quantile(seen, levels, weights=weights, method="inverted_cdf"))
    knots = knots[(knots > seen.min()) & (knots < seen.max())]

    def raw(values: np.ndarray) -> np.ndarray:
        sloped = np.vstack([values - centre, (values - knots[:, None]).clip(0)])
        return np.vstack([np.ones(len(values)), sloped / spread])

    own = raw(seen) * np.sqrt(shares)
    curved = np.hstack([-own[2:] @ own[:2].T, np.eye(len(knots))])  # each hinge, less its best line
    bent = curved @ own
    lengths = np.linalg.norm(bent, axis=1, keepdims=True)
    lengths[lengths < _ROUNDING] = np.inf
    sizes, directions = np.linalg.eigh((bent / lengths) @ (bent / lengths).T)
    kept = np.flatnonzero(sizes > 1e-6)[::-1][:count]
    components = (directions[:, kept] / np.sqrt(sizes[kept])).T @ (curved / lengths)
    mixture = np.vstack([np.eye(1, len(own), 1), components])

    def at(values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), 0.0, mixture @ raw(values))

    return Block(at(numbers), np.arange(len(mixture)), known, at)


@dataclass(frozen=True)
class Basis:
    """The columns of several variables, after one of ones. A term is the product of three of them."""

    columns: np.ndarray
    owners: np.ndarray  # the number of each column's block; -1 for the ones
    bends: np.ndarray

    @classmethod
    def of(cls, blocks: Sequence[Block], rows: int) -> Self:
        owners = np.repeat(np.arange(-1, len(blocks)), [1, *(len(block.bends) for block in blocks)])
        bends = np.concatenate([[0], *(block.bends for block in blocks)])
        return cls(np.vstack([np.ones(rows), *(block.columns for block in blocks)]), owners, bends)

    def with_first(self, columns: np.ndarray) -> Self:
        """With other columns for the first block."""
        changed = self.columns.copy()
        changed[self.owners == 0] = columns
        return replace(self, columns=changed)

    def without_first(self) -> Self:
        """With the first block's columns in their places, but of no variable, so that no term takes them."""
        return replace(self, owners=np.where(self.owners == 0, -1, self.owners))

    def design(self, terms: np.ndarray) -> np.ndarray:
        """(terms, rows), from (terms, 3) numbers of columns."""
        design = self.columns[terms[:, 0]]
        for line, factors in zip(design, terms[:, 1:].tolist(), strict=True):
            for factor in filter(None, factors):
                line *= self.columns[factor]
        return design
