"""Running a program: a forward sweep for the sum, and a reverse sweep for its derivatives.

Each tensor carries bounds on its non-zero entries. They cost two multiplications a step; only when they
drift far from 1 is the tensor measured and rescaled, by a power of two, so without rounding. If a product
could still underflow, the sweep gives up and the caller turns to `logspace`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Floats, Ints
from diffbayes.kernels.contraction import simd
from diffbayes.kernels.contraction.program import FACTOR, INDICATOR, LOWER, RESCALED, SCALES, UPPER, Nodes
from diffbayes.kernels.contraction.simd import WIDTH, load, splat, store
from diffbayes.kernels.contraction.steps import multiply_and_sum, pass_back
from diffbayes.kernels.jit import in_place_kernel, inlined, short_loops, subroutine

STOP, PROGRESS = range(2)
"""Slots of the `control` array, through which another thread stops a sweep and counts its multiply-adds."""

_FLOOR = 2.0**-1000
_LOW_DRIFT = 2.0**-300
_HIGH_DRIFT = 2.0**60


class SweepInputs(NamedTuple):
    entries: Floats
    weights: Floats  # flat (blocks, states, lanes)
    shares: Floats  # how many times each case counts towards the factors' marginals
    lanes: int


class SweepOutputs(NamedTuple):
    """Case `r` sums to `mantissas[r] * 2**exponents[r]`."""

    mantissas: Floats
    exponents: Floats
    states: Floats  # shaped as the weights
    entries: Floats  # added up over the cases


@in_place_kernel
def sweep(
    nodes: Nodes,
    offsets: Ints,
    inputs: SweepInputs,
    derivatives: bool,
    work: Floats,
    out: SweepOutputs,
    control: Ints,
) -> bool:
    """Run the program on each block of `lanes` cases. Returns False if stopped, or if float64 is too narrow.

    The wanted leaves get their marginals: each entry times the derivative of the sum's logarithm. With
    `derivatives` they get those themselves or, if the sum is zero, those of the sum over `2**exponents[r]`.
    """
    entries, weights, shares, lanes = inputs
    mantissas, exponents, state_out, entry_out = out
    root = nodes[len(nodes) - 1]
    blocks = len(shares) // lanes
    for block in range(blocks):
        first = block * lanes
        start = block * (len(weights) // blocks)
        for position in range(len(nodes)):
            node = nodes[position]
            if node.kind == FACTOR:
                least, most = _copy_leaf(node, offsets, entries, node.source, work)
            elif node.kind == INDICATOR:
                least, most = _copy_leaf(node, offsets, weights, start + node.source, work)
            else:
                left = nodes[node.left]
                right = nodes[node.right]
                least = work[left.notes + LOWER] * work[right.notes + LOWER]
                most = work[left.notes + UPPER] * work[right.notes + UPPER] * node.summed
                if least < _FLOOR or control[STOP]:
                    return False
                multiply_and_sum(node, left, right, offsets, work)
                control[PROGRESS] += node.size * node.summed
            work[node.notes + RESCALED] = drifted = least < _LOW_DRIFT or most > _HIGH_DRIFT
            if drifted:
                least, most = _rescale(node, work, lanes, exponents, first)
                if least < _FLOOR:
                    return False
            work[node.notes + LOWER] = least
            work[node.notes + UPPER] = most

        for lane in range(lanes):
            own = lane if root.lanes > 1 else 0
            total = mantissas[first + lane] = work[root.value + own]
            work[root.adjoint + lane] = 0.0
            work[root.adjoint + own] += shares[first + lane] / total if total > 0 else 1.0 * derivatives

        for position in range(len(nodes) - 1, -1, -1):
            node = nodes[position]
            if not node.wanted:
                continue
            if not _read_marginals(node, offsets, work, state_out):
                return False
            if node.kind > INDICATOR and derivatives:
                least = _bounds(work, node.adjoint, node.size)[0]
                least *= work[node.notes + SCALES] if work[node.notes + RESCALED] else 1.0
                for operand in (node.left, node.right):
                    if least < _FLOOR or least * work[nodes[operand].notes + LOWER] < _FLOOR:
                        return False
            if work[node.notes + RESCALED] and (derivatives or node.kind > INDICATOR):
                _apply_scales(node, work, node.adjoint)
            if node.kind > INDICATOR:
                if control[STOP]:
                    return False
                pass_back(node, nodes[node.left], nodes[node.right], offsets, work)
                control[PROGRESS] += 2 * node.size * node.summed
            elif node.kind == INDICATOR and not derivatives:
                if not _write_marginals(node, offsets, work, state_out, start + node.source):
                    return False
            elif node.readings == node.offsets and not _add_leaf(
                node, offsets, work, entry_out if node.kind == FACTOR else state_out[start:], derivatives
            ):
                return False
    return True


@subroutine
def _copy_leaf(
    node: Any, offsets: np.ndarray, source: np.ndarray, start: int, work: np.ndarray
) -> tuple[float, float]:
    length = node.low
    for high in range(node.high):
        base = start + offsets[node.offsets + length + high]
        to = node.value + high * length
        for i in range(length):
            work[np.uint64(to + i)] = source[np.uint64(base + offsets[np.uint64(node.offsets + i)])]
    return _bounds(work, node.value, node.size)


@subroutine
def _bounds(work: np.ndarray, at: int, size: int) -> tuple[float, float]:
    """The least and the greatest non-zero entry; 1 and 1 if there is none."""
    least = splat(np.inf)
    most = splat(0.0)
    for i in range(0, size, WIDTH):
        values = load(work, at + i, size - i)
        least = simd.smaller_unless_zero(values, least)
        most = simd.larger(values, most)
    return (simd.lane_min(least), simd.lane_max(most)) if simd.lane_max(most) > 0 else (1.0, 1.0)


@subroutine
def _rescale(
    node: Any, work: np.ndarray, lanes: int, exponents: np.ndarray, first: int
) -> tuple[float, float]:
    """Bring each lane's largest entry near 1. Returns the new bounds; the lower is 0 if an entry was lost."""
    scales = node.notes + SCALES
    least, work[scales] = _bounds(work, node.value, node.size)
    for lane in range(0, node.lanes if node.lanes > 1 else 0, WIDTH):
        most = splat(0.0)
        for at in range(node.value + lane, node.value + node.size, node.lanes):
            most = simd.larger(load(work, at, WIDTH), most)
        store(work, scales + lane, WIDTH, most)
    lost = False
    for lane in range(node.lanes):
        exponent = math.frexp(work[scales + lane])[1]
        exponent = exponent if exponent > -1000 else -1000
        work[scales + lane] = math.ldexp(1.0, -exponent)
        lost |= exponent > 0 and least * work[scales + lane] < _FLOOR
        for case in range(lane, lanes, node.lanes):
            exponents[first + case] += exponent
    _apply_scales(node, work, node.value)
    return (0.0, 0.0) if lost else _bounds(work, node.value, node.size)


@subroutine
def _apply_scales(node: Any, work: np.ndarray, at: int) -> None:
    scales = node.notes + SCALES
    size = node.size
    for i in range(0, size, WIDTH):
        scale = splat(work[scales]) if node.lanes == 1 else load(work, scales + i % node.lanes, WIDTH)
        store(work, at + i, size - i, simd.multiply(load(work, at + i, size - i), scale))


@subroutine
def _write_marginals(node: Any, offsets: np.ndarray, work: np.ndarray, out: np.ndarray, start: int) -> bool:
    """Normalised, so that a certain state gets exactly 1; NaN where the sum is zero."""
    lanes = node.lanes
    size = node.size
    for lane in range(lanes):
        total = 0.0
        for i in range(lane, size, lanes):
            total += work[node.value + i] * work[node.adjoint + i]
        if not total < np.inf:
            return False
        for i in range(lane, size, lanes):
            out[start + offsets[node.offsets + i]] = work[node.value + i] * work[node.adjoint + i] / total
    return True


@inlined
def _read_marginals(node: Any, offsets: np.ndarray, work: np.ndarray, out: np.ndarray) -> bool:
    """A tensor times its derivative is the joint marginal of its variables. `out` starts as zeros."""
    short_loops()
    at = node.readings
    while at < node.offsets:
        stride = offsets[np.uint64(at)]
        count = offsets[np.uint64(at + 1)]
        total = 0.0
        at += 2
        state = turn = 0
        for i in range(node.size):
            share = work[np.uint64(node.value + i)] * work[np.uint64(node.adjoint + i)]
            out[np.uint64(offsets[np.uint64(at + state)])] += share
            turn = turn + 1 if turn + 1 < stride else 0
            state += turn == 0
            state = state if state < count else 0
        for place in offsets[at : at + count]:
            total += out[np.uint64(place)]
        if not total < np.inf:
            return False
        for place in offsets[at : at + count]:
            out[np.uint64(place)] /= total
        at += count
    return True


@subroutine
def _add_leaf(node: Any, offsets: np.ndarray, work: np.ndarray, out: np.ndarray, derivatives: bool) -> bool:
    finite = True
    for high in range(node.high):
        base = node.source + offsets[node.offsets + node.low + high]
        for low in range(node.low):
            at = high * node.low + low
            result = work[node.adjoint + at] * (1.0 if derivatives else work[node.value + at])
            out[base + offsets[node.offsets + low]] += result
            finite &= result < np.inf
    return finite
