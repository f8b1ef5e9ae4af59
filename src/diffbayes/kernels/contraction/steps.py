"""One step of a program, forwards and backwards, a tile at a time."""

from typing import Any

import numpy as np

from diffbayes.kernels.contraction.panels import Shape, Strided, combine, dot_products
from diffbayes.kernels.contraction.program import ALONG_BOTH, ALONG_SUM
from diffbayes.kernels.contraction.simd import WIDTH, load, store
from diffbayes.kernels.jit import inlined, subroutine

_LONG_LOOP = 8
_SHORTEST_RUN = 4  # that is worth a vector


@inlined
def _tile_starts(node: Any, offsets: np.ndarray, high: int) -> tuple[int, int, int]:
    at = node.offsets + node.inner + node.low + high
    return offsets[at], offsets[at + node.high], offsets[at + 2 * node.high]


@subroutine
def row_starts(node: Any, offsets: np.ndarray, high: int, low: int) -> tuple[int, int, int]:
    """Where one turn of a step's outer loop starts in the left operand, the right one and the output."""
    a, b, c = _tile_starts(node, offsets, high)
    left_row, right_row = divmod(np.uint32(low), np.uint32(node.rights))
    right_row += np.uint32(left_row) // np.uint32(node.lefts) * node.rights
    return (
        a + int(left_row) * node.summed * node.inner,
        b + int(right_row) * node.summed * (node.inner if node.kind == ALONG_BOTH else 1),
        c + offsets[node.offsets + node.inner + low],
    )


@subroutine
def multiply_and_sum(node: Any, left: Any, right: Any, offsets: np.ndarray, work: np.ndarray) -> None:
    inner = node.inner
    summed = node.summed
    lefts = node.lefts
    rights = node.rights
    varies = node.kind == ALONG_BOTH
    right_step = inner if varies else 1
    for high in range(node.high):
        a, b, c = _tile_starts(node, offsets, high)
        a += left.value
        b += right.value
        c += node.value
        tile = c if node.in_place else 0
        for _ in range(node.panels):
            if node.kind == ALONG_SUM:
                dot_products(work, Shape(1, lefts, rights, summed), tile, a, b, False)
            else:
                out = Strided(tile, rights * inner, inner, 0)
                x = Strided(a, summed * inner, 0, inner)
                y = Strided(b, 0, summed * right_step, right_step)
                combine(work, Shape(lefts, rights, summed, inner), out, x, y, varies, False)
            a = a + lefts * summed * inner
            b = b + rights * summed * right_step
            tile += lefts * rights * inner
        if not node.in_place:
            _copy_tile(node, offsets, work, c, True)


@subroutine
def pass_back(node: Any, left: Any, right: Any, offsets: np.ndarray, work: np.ndarray) -> None:
    """The wanted operands' derivatives, from the output's. Never divides: tables hold zeros."""
    inner = node.inner
    summed = node.summed
    lefts = node.lefts
    rights = node.rights
    varies = node.kind == ALONG_BOTH
    right_step = inner if varies else 1
    block = summed * inner
    to_left = left.adjoint - left.value
    to_right = right.adjoint - right.value
    # The loop meets each operand's panels in order, so the first visit sets them and later ones add.
    left_reached = right_reached = 0
    for high in range(node.high):
        a, b, c = _tile_starts(node, offsets, high)
        a += left.value
        b += right.value
        tile = c + node.adjoint
        if not node.in_place:
            _copy_tile(node, offsets, work, tile, False)
            tile = 0
        for _ in range(node.panels):
            for side in range(0 if left.wanted else 1, 2 if right.wanted else 1):
                adding = b < right_reached if side else a < left_reached
                if node.kind == ALONG_SUM:
                    own, other = (rights, lefts) if side else (lefts, rights)
                    shape = Shape(1, own, other, summed)
                    out = Strided(b + to_right if side else a + to_left, 0, summed, 0)
                    x = Strided(a if side else b, 0, 0, summed)
                    y = Strided(tile, 0, 1, rights) if side else Strided(tile, 0, rights, 1)
                elif not side:
                    shape = Shape(lefts, summed, rights, inner)
                    out = Strided(a + to_left, block, inner, 0)
                    x = Strided(tile, rights * inner, 0, inner)
                    y = Strided(b, 0, right_step, summed * right_step)
                elif varies:
                    shape = Shape(rights, summed, lefts, inner)
                    out = Strided(b + to_right, block, inner, 0)
                    x = Strided(tile, inner, 0, rights * inner)
                    y = Strided(a, 0, inner, block)
                else:
                    dot_products(work, Shape(lefts, rights, summed, inner), b + to_right, tile, a, adding)
                    continue
                combine(work, shape, out, x, y, varies, adding)
            a = a + lefts * block
            b = b + rights * summed * right_step
            tile += lefts * rights * inner
        left_reached = max(left_reached, a)
        right_reached = max(right_reached, b)


@inlined
def _copy_tile(node: Any, offsets: np.ndarray, work: np.ndarray, start: int, is_out: bool) -> None:
    """Between the buffer and the tile at `start`."""
    inner = node.inner
    rows = node.low
    row_offsets = node.offsets + node.inner
    if node.run >= _SHORTEST_RUN:
        run = node.run
        near = 0
        for row in range(rows):
            base = start + offsets[np.uint64(row_offsets + row)]
            for at in range(node.offsets, row_offsets, run):
                far = base + offsets[np.uint64(at)]
                source, to = (near, far) if is_out else (far, near)
                for i in range(0, run, WIDTH):
                    store(work, to + i, run - i, load(work, source + i, run - i))
                near += run
        return
    # The rows have what else shares the output's cache lines, so they go fastest unless they are few.
    slow = (inner, node.offsets, 1)
    fast = (rows, row_offsets, inner)
    if rows < min(inner, _LONG_LOOP):
        slow, fast = fast, slow
    for turn in range(slow[0]):
        near = turn * slow[2]
        base = start + offsets[np.uint64(slow[1] + turn)]
        for at in range(fast[1], fast[1] + fast[0]):
            far = np.uint64(base + offsets[np.uint64(at)])
            if is_out:
                work[far] = work[np.uint64(near)]
            else:
                work[np.uint64(near)] = work[far]
            near += fast[2]
