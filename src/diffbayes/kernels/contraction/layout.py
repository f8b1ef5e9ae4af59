"""Laying a tree out in memory: axis orders, tables of offsets, and places in one workspace."""

from typing import Any, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.program import (
    ALONG_BOTH,
    ALONG_LEFT,
    ALONG_SUM,
    FACTOR,
    INDICATOR,
    MAX_TILE,
    NODE,
    SCALES,
    Program,
)
from diffbayes.kernels.contraction.simd import WIDTH
from diffbayes.kernels.contraction.tree import MAX_AXES, Tree
from diffbayes.kernels.jit import inlined, kernel, short_loops, subroutine

_LINE = 8  # float64s in a cache line
_SMALL = 16 * WIDTH
_TILE = 1024  # entries that a tile should have at least
_STRETCH = 16 * _LINE  # entries on end that a tile should cover of its output, so that they stream
_REUSE = 8  # rows that should share each load of an operand
_LEFT = 1  # who has an axis of a step's output
_RIGHT = 2
_BOTH = 3
_IN_TILE = 4


class _Scratch(NamedTuple):
    counts: np.ndarray  # by variable: the states that it keeps
    readers: np.ndarray  # by variable: the tree node off which its marginal is read, or -1
    lanes: np.ndarray  # by tree node
    axes: np.ndarray  # by tree node, fastest first
    strides: np.ndarray  # by variable: in left, right and output; 0 if absent
    loop: np.ndarray  # the axes of the outer loop of the node under way
    roles: np.ndarray  # by axis of its output: who has it, or 0 if it is inner; and whether it is in the tile


@kernel
def lay_out(
    graph: FactorGraph, tree: Tree, domains: Domains, wanted: Flags, varying: Flags, lanes: int
) -> Program:
    """The program that gives the sum and its derivatives by the `wanted` leaves.

    The `varying` indicators hold `lanes` cases side by side. What depends on none of them is computed once.
    A wanted indicator that the tree leaves out gets its marginal read off a tensor that has its variable.
    Only `sweep` does that, for one case, and where no table is wanted.
    """
    short_loops()
    count = len(tree.widths)
    scratch = _Scratch(
        domains.counts,
        np.full(len(domains.counts), -1),
        np.ones(count, np.int64),
        np.empty((count, MAX_AXES), np.int32),
        np.zeros((3, len(domains.counts)), np.int64),
        np.empty(MAX_AXES, np.int32),
        np.empty(MAX_AXES, np.int64),
    )
    nodes = np.zeros(2 * len(tree.pairs) + 1, NODE)
    tree_wanted = np.zeros(count, np.bool_)
    _choose_readers(tree, wanted, scratch.readers, tree_wanted)
    _inherit(tree, wanted, varying, lanes, tree_wanted, scratch.lanes)
    pending = np.zeros((len(nodes), 3), np.int64)
    room = _offsets_room(tree, domains.counts, lanes)
    offsets = np.empty(room + 2 * len(domains.states), np.int64)
    used = _place_nodes(graph, tree, domains, (tree_wanted, lanes), scratch, pending, nodes, offsets)
    return Program(nodes, offsets[:used], scratch.axes, tree.widths, _allocate(nodes, lanes))


@subroutine
def _offsets_room(tree: Tree, counts: np.ndarray, lanes: int) -> int:
    """A bound on the length of all tables of offsets, from where `_split_leaf` and `_choose_tile` stop."""
    short_loops()
    room = 0.0
    for node in range(len(tree.widths)):
        size = tree.entries[node] * lanes
        longest = 1
        if size > _TILE:
            for axis in range(tree.widths[node]):
                longest = max(longest, counts[tree.scopes[node, axis]])
            run = max(size**0.5, _SMALL) * longest + lanes
            tiles = size / min(_TILE, max(MAX_TILE // longest, 1))
            size = min(size, run + MAX_TILE) + 3 * tiles
        room += size + 5 if size else 0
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
    short_loops()
    wanted, lanes = needs
    used = 0
    depth = 1
    leaves = len(graph.starts) - 1
    factors = len(graph.entry_starts) - 1
    pending[0, 0] = len(tree.widths) - 1
    pending[0, 1] = -1
    for position in range(len(nodes) - 1, -1, -1):
        depth -= 1
        node = nodes[position]
        at = pending[depth, 0]
        parent = pending[depth, 1]
        node.id = at
        node.lanes = scratch.lanes[at]
        node.wanted = wanted[at]
        node.size = int(tree.entries[at]) * node.lanes
        if parent >= 0 and pending[depth, 2]:
            nodes[parent].left = position
        elif parent >= 0:
            nodes[parent].right = position

        if at < leaves:
            node.kind = FACTOR if at < factors else INDICATOR
            ends = _split_leaf(node, scratch, tree.widths[at]), tree.widths[at]
        else:
            ends = _choose_axes(node, tree, scratch)
        node.readings = used
        node.offsets = used = _note_readings(node, graph, tree, domains, scratch, offsets)
        used += node.low + node.high if at < leaves else node.inner + node.low + 3 * node.high
        if used > len(offsets):
            raise AssertionError("the tables of offsets have outgrown their bound")

        if at < leaves:
            _leaf_offsets(node, graph, domains, lanes, scratch, ends, offsets)
        else:
            _step_offsets(node, tree, scratch, ends, offsets)
            for child in (node.left, node.right):  # tree nodes still, until each is given its position
                pending[depth, 0] = child
                pending[depth, 1] = position
                pending[depth, 2] = child == node.left
                depth += 1
    return used


@subroutine
def _choose_readers(tree: Tree, wanted: np.ndarray, readers: np.ndarray, all_wanted: np.ndarray) -> None:
    """For each wanted variable without an indicator, the smallest tensor that has it."""
    short_loops()
    first = len(wanted) - len(readers)
    for node in range(len(tree.widths)):
        for axis in range(tree.widths[node]):
            v = tree.scopes[node, axis]
            is_read = wanted[first + v] & (tree.entries[first + v] == 0)
            is_smallest = (readers[v] < 0) | (tree.entries[node] <= tree.entries[readers[v]])
            readers[v] = node if is_read & is_smallest else readers[v]
    for reader in readers:
        all_wanted[reader] |= reader >= 0


@inlined
def _note_readings(
    node: Any, graph: FactorGraph, tree: Tree, domains: Domains, scratch: _Scratch, offsets: np.ndarray
) -> int:
    """Returns where they end."""
    short_loops()
    at = node.readings
    stride = 1
    for axis in range(tree.widths[node.id]):
        v = scratch.axes[node.id, axis]
        start = graph.state_starts[v]
        count = domains.counts[v]
        if scratch.readers[v] == node.id:
            offsets[at] = stride
            offsets[at + 1] = count
            for kept in range(count):
                offsets[at + 2 + kept] = start + domains.states[start + kept]
            at += 2 + count
        stride *= count
    return at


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
    short_loops()
    for leaf in range(len(wanted)):
        all_wanted[leaf] |= wanted[leaf]
        all_lanes[leaf] = lanes if varying[leaf] else 1
    for step in range(len(tree.pairs)):
        left = tree.pairs[step, 0]
        right = tree.pairs[step, 1]
        all_wanted[len(wanted) + step] |= all_wanted[left] or all_wanted[right]
        all_lanes[len(wanted) + step] = max(all_lanes[left], all_lanes[right])


@inlined
def _split_leaf(node: Any, scratch: _Scratch, width: int) -> int:
    """Split a leaf into `high` runs of `low`, for short tables. Returns how many axes the runs cover."""
    short_loops()
    node.low = node.lanes
    low_axes = 0
    while low_axes < width and (not low_axes or node.low < 4 * WIDTH or node.low**2 < node.size):
        longer = node.low * scratch.counts[scratch.axes[node.id, low_axes]]
        if low_axes and longer > max(_TILE, node.size // node.low):
            break
        node.low = longer
        low_axes = low_axes + 1
    node.high = 1 if low_axes == width else node.size // node.low
    return low_axes


@subroutine
def _allocate(nodes: np.ndarray, lanes: int) -> int:
    """Give every value and derivative its place in the workspace, and return the size of that.

    Derivatives live on two stacks that grow towards each other: a step reads one and writes the other.
    """
    short_loops()
    rising = _whole_lines(lanes)
    falling = 0
    arena = _LINE * lanes
    row = lanes
    for position in range(len(nodes) - 1, -1, -1):
        node = nodes[position]
        if node.kind > INDICATOR:
            for operand in (nodes[node.left], nodes[node.right]):
                room = _whole_lines(operand.size) * operand.wanted
                operand.stack = 1 - node.stack
                operand.adjoint = falling + room if operand.stack else rising
                rising, falling = (rising, falling + room) if operand.stack else (rising + room, falling)
            arena = max(arena, rising + falling)
            row = max(row, node.inner * node.low)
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
def _choose_axes(node: Any, tree: Tree, scratch: _Scratch) -> tuple[int, int]:
    """Choose a step's kind, its operands' axis orders and its outer `loop`.

    Returns how many axes of that loop are in the tile, and how many it has.
    """
    short_loops()
    counts, _, tree_lanes, axes, strides, loop, roles = scratch
    out = node.id
    step = node.id - (len(tree.widths) - len(tree.pairs))
    left = tree.pairs[step, 0]
    right = tree.pairs[step, 1]
    width = tree.widths[out]
    if tree.entries[left] * tree_lanes[left] < tree.entries[right] * tree_lanes[right]:
        left, right = right, left
    for side, child in ((0, left), (1, right)):
        for axis in range(tree.widths[child]):
            strides[side, tree.scopes[child, axis]] = 1

    stride = node.lanes
    left_only = 1
    right_only = 1
    both = 1
    for axis in range(width):
        v = axes[out, axis]
        strides[2, v] = stride
        stride *= counts[v]
        role = roles[axis] = strides[0, v] + 2 * strides[1, v]
        left_only *= counts[v] if role == _LEFT else 1
        right_only *= counts[v] if role == _RIGHT else 1
        both *= counts[v] if role == _BOTH else 1
    node.summed = int(tree.multiplies[step] / tree.entries[out] + 0.5)
    inner_role = 0
    best = 0
    for role, size in ((_LEFT, left_only), (_RIGHT, right_only), (_BOTH, both)):
        merit = size if size < 2 * WIDTH else 2 * WIDTH + (role == roles[0])
        if merit > best:
            inner_role = role
            best = merit
    if node.lanes > 1:
        inner_role = (tree_lanes[left] > 1) + 2 * (tree_lanes[right] > 1)
    elif best < node.summed and best < WIDTH // 2:
        inner_role = 0
    node.kind = ALONG_SUM if inner_role == 0 else ALONG_BOTH if inner_role == _BOTH else ALONG_LEFT

    node.inner = node.lanes
    for axis in range(width if node.lanes == 1 else 0):
        v = axes[out, axis]
        if roles[axis] == inner_role and (node.inner < 2 * WIDTH or node.inner * counts[v] <= _SMALL):
            loop[MAX_AXES - 1 - node.inner_axes] = v
            roles[axis] = 0
            node.inner, node.inner_axes = node.inner * counts[v], node.inner_axes + 1
    left_side = 0
    if inner_role == _RIGHT:
        left, right, left_side = right, left, 1
    node.left = left
    node.right = right
    low_axes, outer_axes = _order_loop(node, scratch, width, _RIGHT if left_side else _LEFT)

    for side, child in ((left_side, left), (1 - left_side, right)):
        filled = 0
        for axis in range(node.inner_axes if child == left or node.kind == ALONG_BOTH else 0):
            axes[child, filled] = loop[MAX_AXES - 1 - axis]
            filled += 1
        node.summed_axes = 0
        for axis in range(tree.widths[left]):
            if strides[2, tree.scopes[left, axis]] == 0:
                axes[child, filled] = tree.scopes[left, axis]
                filled = filled + 1
                node.summed_axes = node.summed_axes + 1
        for axis in range(outer_axes):
            if strides[side, loop[axis]]:
                axes[child, filled] = loop[axis]
                filled += 1
        for axis in range(filled):
            strides[side, axes[child, axis]] = 0
    return low_axes, outer_axes


@inlined
def _order_loop(node: Any, scratch: _Scratch, width: int, left_role: int) -> tuple[int, int]:
    """The tile's axes come first, as its panels want them; then those that reuse the larger operand."""
    short_loops()
    counts = scratch.counts
    own = scratch.axes[node.id]
    roles = scratch.roles
    in_tile = 0
    low_axes = 0
    if node.size > _TILE:
        in_tile = _IN_TILE
        _choose_tile(node, scratch, width, left_role)
    rights = lefts = panels = 1
    for role in (_BOTH - left_role, left_role, _BOTH):
        size = 1
        for axis in range(width):
            if roles[axis] == role + in_tile:
                scratch.loop[low_axes], low_axes, size = own[axis], low_axes + 1, size * counts[own[axis]]
        rights = lefts
        lefts = panels
        panels = size
    node.rights = rights
    node.lefts = lefts
    node.panels = panels
    node.low = rights * lefts * panels
    node.high = 1
    outer_axes = low_axes
    for role in (_RIGHT, _LEFT, _BOTH):
        for axis in range(width if in_tile else 0):
            if roles[axis] == role:
                scratch.loop[outer_axes] = own[axis]
                outer_axes = outer_axes + 1
                node.high *= counts[own[axis]]
    return low_axes, outer_axes


@inlined
def _choose_tile(node: Any, scratch: _Scratch, width: int, left_role: int) -> None:
    """Take what lies together in the output, then enough to reuse each operand, then any to fill up."""
    short_loops()
    counts = scratch.counts
    own = scratch.axes[node.id]
    roles = scratch.roles
    tile = node.inner
    for turn in range(4):
        role = _BOTH - left_role if turn == 1 else left_role
        taken = 1
        for axis in range(width):
            taken *= counts[own[axis]] if roles[axis] == role + _IN_TILE else 1
        for axis in range(width):
            count = counts[own[axis]]
            if turn == 0:
                is_due = scratch.strides[2, own[axis]] < _STRETCH
            else:
                is_due = tile < _TILE if turn == 3 else roles[axis] == role and taken * turn < _REUSE
            if is_due and 0 < roles[axis] < _IN_TILE and tile * count <= MAX_TILE:
                roles[axis] = roles[axis] + _IN_TILE
                tile = tile * count
                taken = taken * count


@inlined
def _step_offsets(
    node: Any, tree: Tree, scratch: _Scratch, ends: tuple[int, int], offsets: np.ndarray
) -> None:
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
def _leaf_offsets(
    node: Any,
    graph: FactorGraph,
    domains: Domains,
    lanes: int,
    scratch: _Scratch,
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
