"""Laying a tree out in memory: axis orders, tables of offsets, and places in one workspace."""

from typing import Any

import numpy as np

from diffbayes.kernels.arrays import Flags
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.offsets import leaf_offsets, step_offsets
from diffbayes.kernels.contraction.program import (
    FACTOR,
    INDICATOR,
    NODE,
    SCALES,
    Program,
)
from diffbayes.kernels.contraction.tiles import LINE, Scratch, choose_axes, offsets_room, split_leaf
from diffbayes.kernels.contraction.tree import MAX_AXES, Tree
from diffbayes.kernels.jit import inlined, kernel, short_loops, subroutine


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
    scratch = Scratch(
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
    room = offsets_room(tree, domains.counts, lanes)
    offsets = np.empty(room + 2 * len(domains.states), np.int64)
    used = _place_nodes(graph, tree, domains, (tree_wanted, lanes), scratch, pending, nodes, offsets)
    return Program(nodes, offsets[:used], scratch.axes, tree.widths, _allocate(nodes, lanes))


@subroutine
def _place_nodes(
    graph: FactorGraph,
    tree: Tree,
    domains: Domains,
    needs: tuple[np.ndarray, int],
    scratch: Scratch,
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
            ends = split_leaf(node, scratch, tree.widths[at]), tree.widths[at]
        else:
            ends = choose_axes(node, tree, scratch)
        node.readings = used
        node.offsets = used = _note_readings(node, graph, tree, domains, scratch, offsets)
        used += node.low + node.high if at < leaves else node.inner + node.low + 3 * node.high
        if used > len(offsets):
            raise AssertionError("the tables of offsets have outgrown their bound")

        if at < leaves:
            leaf_offsets(node, graph, domains, lanes, scratch, ends, offsets)
        else:
            step_offsets(node, tree, scratch, ends, offsets)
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
    node: Any, graph: FactorGraph, tree: Tree, domains: Domains, scratch: Scratch, offsets: np.ndarray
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


@subroutine
def _allocate(nodes: np.ndarray, lanes: int) -> int:
    """Give every value and derivative its place in the workspace, and return the size of that.

    Derivatives live on two stacks that grow towards each other: a step reads one and writes the other.
    """
    short_loops()
    rising = _whole_lines(lanes)
    falling = 0
    arena = LINE * lanes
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
        node.notes = end
        node.value = end + _whole_lines(SCALES + node.lanes)
        end = node.value + _whole_lines(node.size)
    return end


@subroutine
def _whole_lines(size: int) -> int:
    return (size + LINE - 1) & -LINE
