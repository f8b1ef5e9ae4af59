"""The order of each step's axes, and the tiles in which it goes through them."""

from typing import Any, NamedTuple

import numpy as np

from diffbayes.kernels.contraction.program import (
    ALONG_BOTH,
    ALONG_LEFT,
    ALONG_SUM,
    MAX_TILE,
)
from diffbayes.kernels.contraction.simd import WIDTH
from diffbayes.kernels.contraction.tree import MAX_AXES, Tree
from diffbayes.kernels.jit import inlined, short_loops, subroutine

LINE = 8  # float64s in a cache line
_SMALL = 16 * WIDTH
_TILE = 1024  # entries that a tile should have at least
_STRETCH = 16 * LINE  # entries on end that a tile should cover of its output, so that they stream
_REUSE = 8  # rows that should share each load of an operand
_LEFT = 1  # who has an axis of a step's output
_RIGHT = 2
_BOTH = 3
_IN_TILE = 4


class Scratch(NamedTuple):
    counts: np.ndarray  # by variable: the states that it keeps
    readers: np.ndarray  # by variable: the tree node off which its marginal is read, or -1
    lanes: np.ndarray  # by tree node
    axes: np.ndarray  # by tree node, fastest first
    strides: np.ndarray  # by variable: in left, right and output; 0 if absent
    loop: np.ndarray  # the axes of the outer loop of the node under way
    roles: np.ndarray  # by axis of its output: who has it, or 0 if it is inner; and whether it is in the tile


@subroutine
def offsets_room(tree: Tree, counts: np.ndarray, lanes: int) -> int:
    """A bound on the length of all tables of offsets, from where `split_leaf` and `_choose_tile` stop."""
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


@inlined
def split_leaf(node: Any, scratch: Scratch, width: int) -> int:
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


@inlined
def choose_axes(node: Any, tree: Tree, scratch: Scratch) -> tuple[int, int]:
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
            node.inner *= counts[v]
            node.inner_axes += 1
    left_side = 0
    if inner_role == _RIGHT:
        left, right = right, left
        left_side = 1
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
def _order_loop(node: Any, scratch: Scratch, width: int, left_role: int) -> tuple[int, int]:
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
                scratch.loop[low_axes] = own[axis]
                low_axes += 1
                size *= counts[own[axis]]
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
def _choose_tile(node: Any, scratch: Scratch, width: int, left_role: int) -> None:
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
