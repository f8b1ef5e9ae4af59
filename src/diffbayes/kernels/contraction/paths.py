"""Sweeping only the paths that a change reaches."""

import numpy as np

from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.program import INDICATOR
from diffbayes.kernels.jit import in_place_kernel, inlined


@in_place_kernel
def mark_paths(
    nodes: np.ndarray, positions: np.ndarray, is_swept: bool, changed: np.ndarray, targets: np.ndarray
) -> None:
    """Have the next sweep go up from the `changed` variables alone, and come down to the `targets`."""
    for at in range(len(nodes)):
        nodes[at].kept, nodes[at].wanted = is_swept, False
    for v in changed:
        _mark_changed(nodes, positions[v])
    for v in targets:
        at = positions[v]
        while at >= 0 and not nodes[at].wanted:
            nodes[at].wanted, at = True, nodes[at].parent


@in_place_kernel
def settle(places: np.ndarray, weights: np.ndarray, marginals: np.ndarray) -> float:
    """For the variables that the job leaves out: their marginals, and the logarithm of their weights."""
    total = 0.0
    for place in places:
        marginals[place] = 1.0
        total += np.log(weights[place]) if weights[place] != 1 else 0.0
    return total


@in_place_kernel
def are_single(state_starts: np.ndarray, slices: np.ndarray, weights: np.ndarray) -> bool:
    """Whether each sliced variable still has one state at most."""
    for v in range(len(slices)):
        count = 0
        for place in range(state_starts[v], state_starts[v + 1] if slices[v] >= 0 else 0):
            count += weights[place] != 0
        if count > 1:
            return False
    return True


@in_place_kernel
def move_slices(graph: FactorGraph, nodes: np.ndarray, weights: np.ndarray, slices: np.ndarray) -> None:
    """Have the leaves read each sliced variable's present state, and the next sweep go up from those."""
    for v in range(len(slices)):
        start = graph.state_starts[v]
        if slices[v] < 0 or weights[start + slices[v]] != 0:
            continue
        for state in range(graph.sizes[v]):
            if weights[start + state] != 0:
                _shift_leaves(graph, nodes, v, state - slices[v])
                slices[v] = state


@inlined
def _shift_leaves(graph: FactorGraph, nodes: np.ndarray, v: int, by: int) -> None:
    for position in range(len(nodes)):
        leaf, stride = nodes[position], 1
        if leaf.kind > INDICATOR:
            continue
        for member in range(graph.starts[leaf.id + 1] - 1, graph.starts[leaf.id] - 1, -1):
            if graph.members[member] == v:
                leaf.source += by * stride
                _mark_changed(nodes, position)
            stride *= graph.sizes[graph.members[member]]


@inlined
def _mark_changed(nodes: np.ndarray, at: int) -> None:
    while at >= 0 and nodes[at].kept:
        nodes[at].kept, at = False, nodes[at].parent
