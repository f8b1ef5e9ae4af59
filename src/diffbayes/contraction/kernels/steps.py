"""One step of a program, forwards and backwards. Nearly all the time of a large query is spent here."""

from typing import Any

import numpy as np

from diffbayes.contraction.kernels.program import ALONG_BOTH, ALONG_LEFT, ALONG_SUM
from diffbayes.contraction.kernels.simd import (
    WIDTH,
    gather,
    lane_sum,
    load,
    multiply_add,
    scatter,
    splat,
    store,
)
from diffbayes.runtime.jit import subroutine


@subroutine
def row_starts(node: Any, offsets: np.ndarray, high: int, low: int) -> tuple[int, int, int]:
    """Where one turn of a step's outer loop starts in the left operand, the right one and the output."""
    lows, highs = node.low, node.high
    at_low = node.offsets + node.inner + low
    at_high = node.offsets + node.inner + 3 * lows + high
    return (
        offsets[at_high] + offsets[at_low],
        offsets[at_high + highs] + offsets[at_low + lows],
        offsets[at_high + 2 * highs] + offsets[at_low + 2 * lows],
    )


@subroutine
def multiply_and_sum(node: Any, left: Any, right: Any, offsets: np.ndarray, work: np.ndarray) -> None:
    kind, inner, summed, contiguous = node.kind, node.inner, node.summed, node.contiguous
    for high in range(node.high):
        for low in range(node.low):
            a, b, c = row_starts(node, offsets, high, low)
            a, b, c = a + left.value, b + right.value, c + node.value
            if kind == ALONG_SUM:
                total = splat(0.0)
                for k in range(0, summed, WIDTH):
                    total = multiply_add(load(work, a + k, summed - k), load(work, b + k, summed - k), total)
                work[c] = lane_sum(total)
                continue
            for i in range(0, inner, WIDTH):
                count, total = inner - i, splat(0.0)
                if kind == ALONG_LEFT:
                    for k in range(summed):
                        total = multiply_add(load(work, a + k * inner + i, count), splat(work[b + k]), total)
                else:
                    for k in range(summed):
                        at = k * inner + i
                        total = multiply_add(load(work, a + at, count), load(work, b + at, count), total)
                if contiguous:
                    store(work, c + i, count, total)
                else:
                    scatter(work, c, offsets, node.offsets + i, count, total)


@subroutine
def pass_back(
    node: Any, left: Any, right: Any, offsets: np.ndarray, work: np.ndarray, derivatives: bool
) -> None:
    """The wanted operands' derivatives, from the output's. Never divides: tables hold zeros.

    Unless `derivatives`, a derivative is left out where the value is zero: no marginal depends on it.
    """
    kind, inner, summed, contiguous = node.kind, node.inner, node.summed, node.contiguous
    to_left, to_right = left.adjoint - left.value, right.adjoint - right.value
    left_block, right_block = summed * inner, summed * inner if kind == ALONG_BOTH else summed
    # The loop meets each operand's blocks in order, so they are cleared just before use, while in cache.
    left_cleared = left.value if left.wanted else left.value + left.size
    right_cleared = right.value if right.wanted else right.value + right.size
    left_wanted, right_wanted = left.wanted, right.wanted
    for high in range(node.high):
        for low in range(node.low):
            a, b, c = row_starts(node, offsets, high, low)
            a, b, c = a + left.value, b + right.value, c + node.adjoint
            if a >= left_cleared:
                _clear(work, a + to_left, left_block)
                left_cleared = a + left_block
            if b >= right_cleared:
                _clear(work, b + to_right, right_block)
                right_cleared = b + right_block

            if kind == ALONG_SUM:
                if work[c] != 0:
                    if left_wanted:
                        _add_multiple(work, a + to_left, b, work[c], summed)
                    if right_wanted:
                        _add_multiple(work, b + to_right, a, work[c], summed)
                continue
            if not contiguous:
                for i in range(0, inner, WIDTH):
                    store(work, i, inner - i, gather(work, c, offsets, node.offsets + i, inner - i))
                c = 0
            for k in range(summed):
                row = a + k * inner
                if kind == ALONG_BOTH:
                    if left_wanted:
                        _add_product(work, row + to_left, b + k * inner, c, inner)
                    if right_wanted:
                        _add_product(work, b + k * inner + to_right, row, c, inner)
                elif derivatives or work[b + k] != 0:
                    if left_wanted:
                        _add_multiple(work, row + to_left, c, work[b + k], inner)
                    if right_wanted:
                        work[b + k + to_right] += _dot(work, row, c, inner)


@subroutine
def _clear(work: np.ndarray, at: int, length: int) -> None:
    for i in range(0, length, WIDTH):
        store(work, at + i, length - i, splat(0.0))


@subroutine
def _add_multiple(work: np.ndarray, to: int, x: int, factor: float, length: int) -> None:
    for i in range(0, length, WIDTH):
        count = length - i
        store(
            work,
            to + i,
            count,
            multiply_add(load(work, x + i, count), splat(factor), load(work, to + i, count)),
        )


@subroutine
def _add_product(work: np.ndarray, to: int, x: int, y: int, length: int) -> None:
    for i in range(0, length, WIDTH):
        count = length - i
        total = multiply_add(load(work, x + i, count), load(work, y + i, count), load(work, to + i, count))
        store(work, to + i, count, total)


@subroutine
def _dot(work: np.ndarray, x: int, y: int, length: int) -> float:
    total = splat(0.0)
    for i in range(0, length, WIDTH):
        total = multiply_add(load(work, x + i, length - i), load(work, y + i, length - i), total)
    return lane_sum(total)
