"""Laying a tree out in memory: the plain data that the kernels run.

A step computes `out[o, i] = sum over k of left[o, k, i] * right[o, k, i]`, where an operand may lack some
of the outer axes `o`. Every tensor is read by one step only, so that step chooses its axis order, with `i`
contiguous; the step that writes it follows a table of offsets.
"""

from typing import Any, NamedTuple

import numpy as np

from diffbayes.contraction.domains import Domains
from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.contraction.kernels.simd import WIDTH
from diffbayes.contraction.planning.tree import MAX_AXES, Tree
from diffbayes.runtime.jit import kernel, subroutine

# Kinds of node. Leaves copy the entries that the domains keep. Steps differ in what the vectors run along.
FACTOR, INDICATOR = 0, 1
ALONG_LEFT = 2  # inner axes that only the left operand has
ALONG_BOTH = 3  # inner axes that both have
ALONG_SUM = 4  # no inner axis: each output is a dot product

# What a sweep notes for each node: bounds on its non-zero entries, and what each lane was scaled by.
LOWER, UPPER, RESCALED, SCALES = range(4)

_LINE = 8  # float64s in a cache line
_BLOCK = 4096  # entries of one operand that an output row should draw on, to stay in the nearest cache

NODE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "kind",
            "id",  # in the tree
            "left",  # positions in the program
            "right",
            "size",
            "lanes",  # cases side by side, as the fastest axis
            "wanted",  # whether its derivative is needed
            "value",  # offsets in the workspace
            "adjoint",
            "notes",
            "source",  # a leaf's offset in the entries or the weights
            "inner",
            "inner_axes",
            "summed",
            "summed_axes",
            "contiguous",  # whether the inner axes are also the output's fastest
            "low",  # the outer loop is `high` runs of `low`, so that its offset tables stay short
            "high",
            "offsets",  # where the node's tables start in `Program.offsets`
        )
    ]
)


class Program(NamedTuple):
    nodes: np.ndarray  # children before parents, the root last
    # A leaf has `low`, then `high` offsets into its source. A step has `inner` offsets into its output,
    # then `low` offsets for each of left, right and output, then `high` offsets for each.
    offsets: np.ndarray
    axes: np.ndarray  # by tree node, fastest first
    widths: np.ndarray
    workspace: int  # float64s; it starts with room for one row of any step


@kernel
def lay_out(
    graph: FactorGraph, tree: Tree, domains: Domains, wanted: np.ndarray, varying: np.ndarray, lanes: int
) -> Program:
    """The program that gives the sum and its derivatives by the `wanted` leaves.

    The `varying` indicators hold `lanes` cases side by side. What depends on none of them is computed once.
    """
    leaves, factors, counts = len(wanted), len(graph.entry_starts) - 1, domains.counts
    tree_wanted = np.zeros(len(tree.widths), np.bool_)
    tree_lanes = np.ones(len(tree.widths), np.int64)
    for at in range(len(tree.widths)):
        if at < leaves:
            tree_wanted[at], tree_lanes[at] = wanted[at], lanes if varying[at] else 1
        else:
            left, right = tree.pairs[at - leaves, 0], tree.pairs[at - leaves, 1]
            tree_wanted[at] = tree_wanted[left] or tree_wanted[right]
            tree_lanes[at] = tree_lanes[left] if tree_lanes[left] > 1 else tree_lanes[right]

    nodes = np.zeros(2 * len(tree.pairs) + 1, NODE)
    axes = np.empty((len(tree.widths), MAX_AXES), np.int32)
    offsets = np.empty(32 * len(nodes), np.int64)
    strides = np.zeros((3, len(counts)), np.int64)  # by variable: in left, right and output; 0 if absent
    loop = np.empty(MAX_AXES, np.int32)
    # Derivatives live on two stacks that grow towards each other: a step reads one and writes the other.
    tops, arena = np.zeros(2, np.int64), _LINE * lanes
    pending = np.zeros((len(nodes), 4), np.int64)  # tree node, parent's position, stack, place on the stack
    pending[0, 0], pending[0, 1], tops[0] = len(tree.widths) - 1, -1, _whole_lines(lanes)
    depth, used, scratch = 1, 0, lanes
    for position in range(len(nodes) - 1, -1, -1):
        depth -= 1
        node = nodes[position]
        at, parent, stack = pending[depth, 0], pending[depth, 1], pending[depth, 2]
        node.id, node.lanes, node.wanted, node.adjoint = (
            at,
            tree_lanes[at],
            tree_wanted[at],
            pending[depth, 3],
        )
        node.size = int(tree.entries[at]) * node.lanes
        if parent >= 0 and nodes[parent].left == -at - 1:
            nodes[parent].left = position
        elif parent >= 0:
            nodes[parent].right = position

        if at < leaves:
            node.kind = FACTOR if at < factors else INDICATOR
            outer_axes = tree.widths[at]
            for axis in range(outer_axes):
                loop[axis] = axes[at, axis]
        else:
            outer_axes = _choose_axes(node, tree, tree_lanes, counts, axes, strides, loop)
            scratch = node.inner if node.inner > scratch else scratch
        node.low, node.high, low_axes = node.lanes if at < leaves else 1, 1, 0
        outer = node.size if at < leaves else node.size // node.inner
        while low_axes < outer_axes and (not low_axes or node.low < 4 * WIDTH or node.low**2 < outer):
            node.low *= counts[loop[low_axes]]
            low_axes += 1
        node.high, node.offsets = outer // node.low, used
        used += node.low + node.high if at < leaves else node.inner + 3 * (node.low + node.high)
        if used > len(offsets):
            grown = np.empty(2 * used, np.int64)
            for slot in range(node.offsets):
                grown[slot] = offsets[slot]
            offsets = grown

        if at < leaves:
            _leaf_offsets(node, graph, domains, lanes, loop, low_axes, outer_axes, strides, offsets)
        else:
            _step_offsets(node, tree, counts, axes, loop, low_axes, outer_axes, strides, offsets)
            for child in (node.left, node.right):
                pending[depth, 0], pending[depth, 1], pending[depth, 2] = child, position, 1 - stack
                room = _whole_lines(int(tree.entries[child]) * tree_lanes[child]) * tree_wanted[child]
                pending[depth, 3] = tops[0] if stack else -tops[1] - room
                tops[1 - stack] += room
                depth += 1
            node.left = -node.left - 1  # a tree node still, until the child is given its position
            arena = tops[0] + tops[1] if tops[0] + tops[1] > arena else arena
        tops[stack] -= _whole_lines(node.size) * node.wanted

    scratch = _whole_lines(scratch)
    end = scratch + arena
    for position in range(len(nodes)):
        node = nodes[position]
        node.adjoint += scratch + arena if node.adjoint < 0 else scratch
        node.notes = end
        node.value = end + _whole_lines(SCALES + node.lanes)
        end = node.value + _whole_lines(node.size)
    return Program(nodes, offsets, axes, tree.widths, end)


@subroutine
def _whole_lines(size: int) -> int:
    return (size + _LINE - 1) & -_LINE


@subroutine
def _choose_axes(
    node: Any,
    tree: Tree,
    tree_lanes: np.ndarray,
    counts: np.ndarray,
    axes: np.ndarray,
    strides: np.ndarray,
    loop: np.ndarray,
) -> int:
    """Choose a step's kind, its operands' axis orders and its outer `loop`; returns the loop's length."""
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
        short = node.inner < 2 * WIDTH or (node.inner < 16 * WIDTH and node.inner * node.summed < _BLOCK // 2)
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


@subroutine
def _step_offsets(
    node: Any,
    tree: Tree,
    counts: np.ndarray,
    axes: np.ndarray,
    loop: np.ndarray,
    low_axes: int,
    outer_axes: int,
    strides: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Fill a step's offset tables, and leave `strides` clear for the next node."""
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


@subroutine
def _add_axis(offsets: np.ndarray, at: int, filled: int, count: int, stride: int) -> int:
    """Extend the table of `filled` offsets at `at` by a slower axis; returns its new length."""
    for slot in range(at + filled, at + filled * count):
        offsets[slot] = offsets[slot - filled] + stride
    return filled * count


@subroutine
def _leaf_offsets(
    node: Any,
    graph: FactorGraph,
    domains: Domains,
    lanes: int,
    loop: np.ndarray,
    low_axes: int,
    outer_axes: int,
    strides: np.ndarray,
    offsets: np.ndarray,
) -> None:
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
