"""Explicit vectors of float64 for kernels: what each operation means. `simd_code` has how it is compiled.

Loops that LLVM vectorises by itself fall back to scalar code on the short rows that most steps have. These
operations take a `count` and touch only that many lanes; other lanes read as zero.
"""

import numpy as np

from diffbayes.kernels.jit import intrinsic

WIDTH = 16

Vector = np.ndarray
_operation = intrinsic("diffbayes.kernels.contraction.simd_code")


@_operation
def splat(value: float) -> Vector:
    return np.full(WIDTH, value, np.float64)


@_operation
def spread(data: np.ndarray, at: int) -> Vector:
    return splat(data[at])


@_operation
def load(data: np.ndarray, at: int, count: int) -> Vector:
    vector = np.zeros(WIDTH)
    count = max(0, min(count, WIDTH))
    vector[:count] = data[at : at + count]
    return vector


@_operation
def store(data: np.ndarray, at: int, count: int, vector: Vector) -> None:
    count = max(0, min(count, WIDTH))
    data[at : at + count] = vector[:count]


@_operation
def multiply(a: Vector, b: Vector) -> Vector:
    return a * b


@_operation
def divide(a: Vector, b: Vector) -> Vector:
    return a / b


@_operation
def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    return a * b + c


@_operation
def larger(a: Vector, b: Vector) -> Vector:
    return np.where(a > b, a, b)


@_operation
def smaller_unless_zero(a: Vector, b: Vector) -> Vector:
    """The smaller of `a` and `b`, but `b` where `a` is zero."""
    return np.where((a > 0) & (a < b), a, b)


@_operation
def lane_sum(a: Vector) -> float:
    return a.sum()


@_operation
def lane_max(a: Vector) -> float:
    return a.max()


@_operation
def lane_min(a: Vector) -> float:
    return a.min()
