"""Laying a tree out in memory: axis orders, tables of offsets, and places in one workspace."""

from typing import Any, NamedTuple

import numpy as np

from diffbayes.contraction.domains import Domains
from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.contraction.kernels.program import (
    ALONG_BOTH,
    ALONG_LEFT,
    ALONG_SUM,
    FACTOR,
    INDICATOR,
    NODE,
    SCALES,
    Program,
)
from diffbayes.contraction.kernels.simd import WIDTH
from diffbayes.contraction.planning.tree import MAX_AXES, Tree
from diffbayes.runtime.jit import inlined, kernel, subroutine

_LINE = 8  # float64s in a cache line
_SMALL = 16 * WIDTH
_BLOCK = 4096  # entries of one operand that an output row should draw on, to stay in the nearest cache


class _Scratch(NamedTuple):
    counts: np.ndarray  # by variable: the states that it keeps
    lanes: np.ndarray  # by tree node
    axes: np.ndarray  # by tree node, fastest first
    strides: np.ndarray  # by variable: in left, right and output; 0 if absent
    loop: np.ndarray  # the axes of the outer loop of the node under way


@kernel
def lay_out(
    graph: FactorGraph, tree: Tree, domains: Domains, wanted: np.ndarray, varying: np.ndarray, lanes: int
) -> Program:
    """The program that gives the sum and its derivatives by the `wanted` leaves.

    The `varying` indicators hold `lanes` cases side by side. What depends on none of them is computed once.
    """
    count = len(tree.widths)
    scratch = _Scratch(
        domains.counts,
        np.ones(count, np.int64),
        np.empty((count, MAX_AXES), np.int32),
        np.zeros((3, len(domains.counts)), np.int64),
        np.empty(MAX_AXES, np.int32),
    )
    nodes, tree_wanted = np.zeros(2 * len(tree.pairs) + 1, NODE), np.zeros(count, np.bool_)
    _inherit(tree, wanted, varying, lanes, tree_wanted, scratch.lanes)
    pending, room = np.zeros((len(nodes), 3), np.int64), _offsets_room(tree, domains.counts, lanes)
    offsets = np.empty(room, np.int64)
    used = _place_nodes(graph, tree, domains, (tree_wanted, lanes), scratch, pending, nodes, offsets)
    return Program(nodes, offsets[:used], scratch.axes, tree.widths, _allocate(nodes, lanes))


@subroutine
def _offsets_room(tree: Tree, counts: np.ndarray, lanes: int) -> int:
    """A bound on the length of all tables of offsets, from where `_split_loop` and `_choose_axes` stop."""
    room = 0.0
    for node in range(len(tree.widths)):
        size, longest = tree.entries[node] * lanes, 1
        if size > _SMALL:
            for axis in range(tree.widths[node]):
                longest = max(longest, counts[tree.scopes[node, axis]])
            run = max(size**0.5, _SMALL) * longest + lanes
            size = min(size, run)
        room += 7 * size + 3 if size else 0
    return int(room) + 1


@subroutine
def _place_nodes(
    graph: FactorGraph,
    tree: Tree,
    domains: Domains,
    needs: tuple[np.ndarray, int],
    scratch: _Scratch,
    pending: np.ndarray,
    nodes: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Fill the `nodes` and their `offsets` from the root down. Returns how many offsets there are.

    A row of `pending` has a tree node, its parent's position, and whether it is the left operand.
    """
    (wanted, lanes), used, depth = needs, 0, 1
    leaves, factors = len(graph.starts) - 1, len(graph.entry_starts) - 1
    pending[0, 0], pending[0, 1] = len(tree.widths) - 1, -1
    for position in range(len(nodes) - 1, -1, -1):
        depth -= 1
        node, at, parent = nodes[position], pending[depth, 0], pending[depth, 1]
        node.id, node.parent, node.lanes, node.wanted = at, parent, scratch.lanes[at], wanted[at]
        node.size = int(tree.entries[at]) * node.lanes
        if parent >= 0 and pending[depth, 2]:
            nodes[parent].left = position
        elif parent >= 0:
            nodes[parent].right = position

        if at < leaves:
            node.kind, outer_axes = FACTOR if at < factors else INDICATOR, tree.widths[at]
            for axis in range(outer_axes):
                scratch.loop[axis] = scratch.axes[at, axis]
        else:
            outer_axes = _choose_axes(node, tree, scratch)
        low_axes = _split_loop(node, scratch, outer_axes)
        node.offsets = used
        used += node.low + node.high if at < leaves else node.inner + 3 * (node.low + node.high)
        if used > len(offsets):
            raise AssertionError("the tables of offsets have outgrown their bound")

        if at < leaves:
            _leaf_offsets(node, graph, domains, lanes, scratch, (low_axes, outer_axes), offsets)
        else:
            _step_offsets(node, tree, scratch, (low_axes, outer_axes), offsets)
            for child in (node.left, node.right):  # tree nodes still, until each is given its position
                pending[depth, 0], pending[depth, 1], pending[depth, 2] = child, position, child == node.left
                depth += 1
    return used


@subroutine
def _inherit(
    tree: Tree,
    wanted: np.ndarray,
    varying: np.ndarray,
    lanes: int,
    all_wanted: np.ndarray,
    all_lanes: np.ndarray,
) -> None:
    """A step is wanted, or has lanes, if either operand is or has."""
    for leaf in range(len(wanted)):
        all_wanted[leaf], all_lanes[leaf] = wanted[leaf], lanes if varying[leaf] else 1
    for step in range(len(tree.pairs)):
        left, right = tree.pairs[step, 0], tree.pairs[step, 1]
        all_wanted[len(wanted) + step] = all_wanted[left] or all_wanted[right]
        all_lanes[len(wanted) + step] = max(all_lanes[left], all_lanes[right])


@inlined
def _split_loop(node: Any, scratch: _Scratch, outer_axes: int) -> int:
    """Split the outer loop into `high` runs of `low`; returns how many of its axes the runs cover."""
    is_leaf, low_axes = node.kind <= INDICATOR, 0
    node.low, outer = (node.lanes, node.size) if is_leaf else (1, node.size // node.inner)
    while low_axes < outer_axes and (not low_axes or node.low < 4 * WIDTH or node.low**2 < outer):
        node.low *= scratch.counts[scratch.loop[low_axes]]
        low_axes += 1
    node.high = 1 if low_axes == outer_axes else outer // node.low
    return low_axes


@subroutine
def _allocate(nodes: np.ndarray, lanes: int) -> int:
    """Give every value and derivative its place in the workspace, and return the size of that.

    Derivatives live on two stacks that grow towards each other: a step reads one and writes the other.
    """
    rising, falling, arena, row = _whole_lines(lanes), 0, _LINE * lanes, lanes
    for position in range(len(nodes) - 1, -1, -1):
        node = nodes[position]
        if node.kind > INDICATOR:
            for operand in (nodes[node.left], nodes[node.right]):
                room, operand.stack = _whole_lines(operand.size) * operand.wanted, 1 - node.stack
                operand.adjoint = falling + room if operand.stack else rising
                rising, falling = (rising, falling + room) if operand.stack else (rising + room, falling)
            arena, row = max(arena, rising + falling), max(row, node.inner)
        room = _whole_lines(node.size) * node.wanted
        rising, falling = (rising, falling - room) if node.stack else (rising - room, falling)
    start = _whole_lines(row)
    end = start + arena
    for node in nodes:
        node.adjoint = start + (arena - node.adjoint if node.stack else node.adjoint)
        node.notes, node.value = end, end + _whole_lines(SCALES + node.lanes)
        end = node.value + _whole_lines(node.size)
    return end


@subroutine
def _whole_lines(size: int) -> int:
    return (size + _LINE - 1) & -_LINE


@inlined
def _choose_axes(node: Any, tree: Tree, scratch: _Scratch) -> int:
    """Choose a step's kind, its operands' axis orders and its outer `loop`; returns the loop's length."""
    counts, tree_lanes, axes, strides, loop = scratch
    out, step = node.id, node.id - (len(tree.widths) - len(tree.pairs))
    left, right = tree.pairs[step, 0], tree.pairs[step, 1]
    if tree.entries[left] * tree_lanes[left] < tree.entries[right] * tree_lanes[right]:
        left, right = right, left
    for side, child in ((0, left), (1, right)):
        for axis in range(tree.widths[child]):
            strides[side, tree.scopes[child, axis]] = 1

    # The output's axes fall in three groups, numbered by who has them: left 1, right 2, both 3.
    stride, left_only, right_only, both, fastest_group = node.lanes, 1, 1, 1, 0
    for axis in range(tree.widths[out]):
        v = axes[out, axis]
        strides[2, v] = stride
        stride *= counts[v]
        group = strides[0, v] + 2 * strides[1, v]
        left_only *= counts[v] if group == 1 else 1
        right_only *= counts[v] if group == 2 else 1
        both *= counts[v] if group == 3 else 1
        fastest_group = fastest_group or group
    node.summed = int(tree.multiplies[step] / tree.entries[out] + 0.5)
    inner_group, best = 0, 0
    for group, size in ((1, left_only), (2, right_only), (3, both)):
        merit = size if size < 2 * WIDTH else 2 * WIDTH + (group == fastest_group)
        if merit > best:
            inner_group, best = group, merit
    if node.lanes > 1:
        inner_group = (tree_lanes[left] > 1) + 2 * (tree_lanes[right] > 1)
    elif best < node.summed and best < WIDTH // 2:
        inner_group = 0
    node.kind = ALONG_SUM if inner_group == 0 else ALONG_BOTH if inner_group == 3 else ALONG_LEFT

    node.inner = node.lanes
    for axis in range(tree.widths[out] if node.lanes == 1 else 0):
        v = axes[out, axis]
        short = node.inner < 2 * WIDTH or (node.inner < _SMALL and node.inner * node.summed < _BLOCK // 2)
        if short and strides[0, v] + 2 * strides[1, v] == inner_group:
            loop[MAX_AXES - 1 - node.inner_axes] = v
            node.inner, node.inner_axes = node.inner * counts[v], node.inner_axes + 1
            strides[2, v] = -strides[2, v]  # a mark, until `_step_offsets`
    left_side = 0
    if inner_group == 2:
        left, right, left_side = right, left, 1
    node.left, node.right = left, right

    # Run fastest along what shares the output's cache lines, then along what reuses the left operand.
    outer_axes = 0
    for rank in range(3):
        for axis in range(tree.widths[out]):
            v = axes[out, axis]
            if strides[2, v] > 0 and rank == (0 if strides[2, v] < _LINE else 1 + strides[left_side, v]):
                loop[outer_axes] = v
                outer_axes += 1

    for side, child in ((left_side, left), (1 - left_side, right)):
        width = 0
        for axis in range(node.inner_axes if child == left or node.kind == ALONG_BOTH else 0):
            axes[child, width] = loop[MAX_AXES - 1 - axis]
            width += 1
        node.summed_axes = 0
        for axis in range(tree.widths[left]):
            if strides[2, tree.scopes[left, axis]] == 0:
                axes[child, width] = tree.scopes[left, axis]
                width, node.summed_axes = width + 1, node.summed_axes + 1
        for axis in range(outer_axes):
            if strides[side, loop[axis]]:
                axes[child, width] = loop[axis]
                width += 1
        for axis in range(width):
            strides[side, axes[child, axis]] = 0
    return outer_axes


@inlined
def _step_offsets(
    node: Any, tree: Tree, scratch: _Scratch, ends: tuple[int, int], offsets: np.ndarray
) -> None:
    """Fill a step's offset tables, and leave `strides` clear for the next node."""
    (counts, _, axes, strides, loop), (low_axes, outer_axes) = scratch, ends
    for side, child in ((0, node.left), (1, node.right)):
        stride = node.lanes if side == 0 or node.kind == ALONG_BOTH else 1
        for axis in range(tree.widths[child]):
            strides[side, axes[child, axis]] = stride
            stride *= counts[axes[child, axis]]

    at, filled = node.offsets, node.lanes
    for lane in range(filled):
        offsets[at + lane] = lane
    node.contiguous = 1
    for axis in range(node.inner_axes):
        v = axes[node.left, axis]
        node.contiguous &= -strides[2, v] == filled
        filled = _add_axis(offsets, at, filled, counts[v], -strides[2, v])
    at += filled
    for first, end in ((0, low_axes), (low_axes, outer_axes)):
        for side in range(3):
            offsets[at], filled = 0, 1
            for axis in range(first, end):
                filled = _add_axis(offsets, at, filled, counts[loop[axis]], strides[side, loop[axis]])
            at += filled

    for side, tensor in ((0, node.left), (1, node.right), (2, node.id)):
        for axis in range(tree.widths[tensor]):
            strides[side, axes[tensor, axis]] = 0


@inlined
def _add_axis(offsets: np.ndarray, at: int, filled: int, count: int, stride: int) -> int:
    """Extend the table of `filled` offsets at `at` by a slower axis; returns its new length."""
    for slot in range(at + filled, at + filled * count):
        offsets[slot] = offsets[slot - filled] + stride
    return filled * count


@inlined
def _leaf_offsets(
    node: Any,
    graph: FactorGraph,
    domains: Domains,
    lanes: int,
    scratch: _Scratch,
    ends: tuple[int, int],
    offsets: np.ndarray,
) -> None:
    (_, _, _, strides, loop), (low_axes, outer_axes) = scratch, ends
    start, end = graph.starts[node.id], graph.starts[node.id + 1]
    if node.kind == FACTOR:
        node.source, stride = graph.entry_starts[node.id], 1
    else:
        node.source, stride = graph.state_starts[graph.members[start]] * lanes, lanes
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
            v = loop[axis]
            states = graph.state_starts[v]
            for kept in range(1, domains.counts[v]):
                shift = (domains.states[states + kept] - domains.states[states]) * strides[0, v]
                for slot in range(filled):
                    offsets[at + kept * filled + slot] = offsets[at + slot] + shift
            filled *= domains.counts[v]
        at += filled
    for member in range(start, end):
        strides[0, graph.members[member]] = 0
