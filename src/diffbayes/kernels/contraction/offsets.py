"""The tables of offsets by which a node finds its entries."""

from typing import Any

import numpy as np

from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.program import (
    ALONG_BOTH,
    FACTOR,
)
from diffbayes.kernels.contraction.tiles import Scratch
from diffbayes.kernels.contraction.tree import Tree
from diffbayes.kernels.jit import inlined, short_loops


@inlined
def step_offsets(node: Any, tree: Tree, scratch: Scratch, ends: tuple[int, int], offsets: np.ndarray) -> None:
    """Fill a step's offset tables, and leave `strides` clear for the next node."""
    short_loops()
    counts, _, _, axes, strides, loop, _ = scratch
    low_axes, outer_axes = ends
    at = node.offsets
    filled = node.lanes
    in_order = True
    node.run = filled
    for lane in range(filled):
        offsets[at + lane] = lane
    for axis in range(node.inner_axes):
        v = axes[node.left, axis]
        in_order &= strides[2, v] == filled
        filled = _add_axis(offsets, at, filled, counts[v], strides[2, v])
        node.run = filled if in_order else node.run
    at += filled
    offsets[at] = 0
    filled = 1
    for axis in range(low_axes):
        in_order &= strides[2, loop[axis]] == filled * node.inner
        filled = _add_axis(offsets, at, filled, counts[loop[axis]], strides[2, loop[axis]])
    node.in_place = in_order
    at = at + filled

    offsets[at] = offsets[at + node.high] = offsets[at + 2 * node.high] = 0
    for side in range(3 if node.high > 1 else 0):
        tensor = (node.left, node.right, node.id)[side]
        stride = node.lanes if side != 1 or node.kind == ALONG_BOTH else 1
        for axis in range(tree.widths[tensor]):
            strides[0, axes[tensor, axis]] = stride
            stride *= counts[axes[tensor, axis]]
        filled = 1
        for axis in range(low_axes, outer_axes):
            filled = _add_axis(
                offsets, at + side * node.high, filled, counts[loop[axis]], strides[0, loop[axis]]
            )
        for axis in range(tree.widths[tensor]):
            strides[0, axes[tensor, axis]] = 0
    for axis in range(tree.widths[node.id]):
        strides[2, axes[node.id, axis]] = 0


@inlined
def _add_axis(offsets: np.ndarray, at: int, filled: int, count: int, stride: int) -> int:
    """Extend the table of `filled` offsets at `at` by a slower axis; returns its new length."""
    short_loops()
    for slot in range(at + filled, at + filled * count):
        offsets[slot] = offsets[slot - filled] + stride
    return filled * count


@inlined
def leaf_offsets(
    node: Any,
    graph: FactorGraph,
    domains: Domains,
    lanes: int,
    scratch: Scratch,
    ends: tuple[int, int],
    offsets: np.ndarray,
) -> None:
    short_loops()
    strides = scratch.strides
    low_axes, outer_axes = ends
    start = graph.starts[node.id]
    end = graph.starts[node.id + 1]
    if node.kind == FACTOR:
        node.source = graph.entry_starts[node.id]
        stride = 1
    else:
        node.source = graph.state_starts[graph.members[start]] * lanes
        stride = lanes
    for member in range(end - 1, start - 1, -1):
        v = graph.members[member]
        strides[0, v] = stride
        node.source += stride * domains.states[graph.state_starts[v]]
        stride *= graph.sizes[v]

    at = node.offsets
    for first, last, filled in ((0, low_axes, node.lanes), (low_axes, outer_axes, 1)):
        for lane in range(filled):
            offsets[at + lane] = lane
        for axis in range(first, last):
            v = scratch.axes[node.id, axis]
            states = graph.state_starts[v]
            for kept in range(1, domains.counts[v]):
                shift = (domains.states[states + kept] - domains.states[states]) * strides[0, v]
                for slot in range(filled):
                    offsets[at + kept * filled + slot] = offsets[at + slot] + shift
            filled *= domains.counts[v]
        at += filled
    for member in range(start, end):
        strides[0, graph.members[member]] = 0
