"""Arrays with a variable on each axis, and the one operation on them: multiply two, and sum some axes out.

Probabilities of many findings leave the range of float64. So a tensor stands for its values times a power of
two, and carries bounds that show when that power has to move.
"""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

# The product of two entries within these bounds neither underflows nor, in any sum, overflows.
_LEAST = 2.0**-500
_MOST = 2.0**400


class OutOfRangeError(ArithmeticError):
    """The entries of one tensor are too far apart for plain numbers. Logarithms hold them."""


class Tensor(NamedTuple):
    axes: tuple[int, ...]
    values: np.ndarray
    exponent: int = 0
    least: float = 0.0  # bounds on the plain numbers that are not zero
    most: float = math.inf

    def ordered(self, axes: Collection[int]) -> np.ndarray:
        return self.values.transpose([self.axes.index(v) for v in axes])


class Arithmetic(NamedTuple):
    """How values stand for numbers: as they are, or as logarithms to base 2."""

    of_numbers: Callable[[np.ndarray], np.ndarray]
    to_numbers: Callable[[np.ndarray], np.ndarray]
    to_logs: Callable[[np.ndarray], np.ndarray]
    times: Callable[[np.ndarray, np.ndarray], np.ndarray]
    matmul: Callable[[np.ndarray, np.ndarray], np.ndarray]
    rescaled: Callable[[Tensor], Tensor]

    def tensor(self, axes: tuple[int, ...], numbers: np.ndarray) -> Tensor:
        return self.rescaled(Tensor(axes, self.of_numbers(numbers)))

    def contract(self, a: Tensor, b: Tensor, kept: Collection[int]) -> Tensor:
        """The product, summed over the axes that both have and that are not `kept`: a stack of matrices."""
        stack = list[int]()
        summed = list[int]()
        rows = list[int]()
        for v in a.axes:
            (rows if v not in b.axes else stack if v in kept else summed).append(v)
        columns = [v for v in b.axes if v not in a.axes]
        x = a.ordered(stack + rows + summed)
        y = b.ordered(stack + summed + columns)
        shape = x.shape[: len(stack) + len(rows)] + y.shape[len(stack) + len(summed) :]
        height = math.prod(shape[: len(stack)])
        terms = math.prod(x.shape[len(stack) + len(rows) :])
        x = x.reshape(height, -1, terms)
        y = y.reshape(height, terms, -1)
        values = (self.matmul(x, y) if summed else self.times(x, y)).reshape(shape)
        least = a.least * b.least
        most = a.most * b.most * terms
        product = Tensor((*stack, *rows, *columns), values, a.exponent + b.exponent, least, most)
        return product if least > _LEAST and most < _MOST else self.rescaled(product)


def _scaled(tensor: Tensor) -> Tensor:
    """With its true bounds, and if those have drifted, times a power of two: that rounds nothing."""
    axes, values, exponent, _, _ = tensor
    if (most := float(values.max())) == 0:
        return Tensor(axes, values, exponent, 1.0, 1.0)
    least = float(values.min() or values[values > 0].min())
    if least * least > _LEAST and most * most < _MOST:
        return Tensor(axes, values, exponent, least, most)
    most, shift = math.frexp(most)
    if (least := math.ldexp(least, -shift)) <= _LEAST:
        raise OutOfRangeError
    return Tensor(axes, np.ldexp(values, -shift), exponent + shift, least, most)


def _shifted(tensor: Tensor) -> Tensor:
    """With its largest logarithm near 0, so that those that matter keep their digits."""
    top = float(tensor.values.max())
    shift = math.ceil(top) if top > -math.inf else 0
    return Tensor(tensor.axes, tensor.values - shift, tensor.exponent + shift)


def _log2(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log2(numbers)


def _largest_products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x[..., None] + y[:, None]).max(axis=2)


def _log_matmul(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    terms = x[..., None] + y[:, None]
    top = np.nan_to_num(terms.max(axis=2), neginf=0.0)
    terms -= top[:, :, None]
    return top + _log2(np.exp2(terms, out=terms).sum(axis=2))


NUMBERS = Arithmetic(np.asarray, np.asarray, _log2, np.multiply, np.matmul, _scaled)
LOGS = Arithmetic(_log2, np.exp2, np.asarray, np.add, _log_matmul, _shifted)
MAXIMA = LOGS._replace(matmul=_largest_products)
