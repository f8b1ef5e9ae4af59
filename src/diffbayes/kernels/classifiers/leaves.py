"""Walking fitted trees, and summing over their leaves."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Floats2, Ints
from diffbayes.kernels.classifiers.splitting import CHILD, FEATURE, HIGH, LOW
from diffbayes.kernels.jit import kernel, subroutine

_ROWS_AT_ONCE = 256


class Walk(NamedTuple):
    """The trees as the kernels read them."""

    nodes: Codes2
    starts: Ints
    depths: Ints  # of each tree
    leaf_numbers: Ints  # of each node that is a leaf
    shares: Floats  # of each node: the frequency of its states among those that its parent allows
    volumes: Floats  # the product of those from the root down
    likelihoods: Floats2
    logs: Floats2  # of those


@kernel
def allowed_states(nodes: Codes2, feature: int, size: int) -> np.ndarray:
    allowed = np.ones((len(nodes), size), np.bool_)
    for node in range(len(nodes)):
        child = nodes[node, CHILD]
        is_other = nodes[node, FEATURE] != feature
        for state in range(size if child else 0):
            is_in = nodes[node, LOW] <= state <= nodes[node, HIGH]
            allowed[child, state] = allowed[node, state] and (is_other or is_in)
            allowed[child + 1, state] = allowed[node, state] and (is_other or not is_in)
    return allowed


@kernel
def measure(
    nodes: Codes2, starts: Ints, frequencies: Floats, state_starts: Ints
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `shares`, `volumes` and `depths` of a `Walk`."""
    shares = np.ones(len(nodes))
    volumes = np.ones(len(nodes))
    parents = np.zeros(len(nodes), np.int64)
    depths = np.zeros(len(starts) - 1, np.int64)
    left = np.empty(len(frequencies))
    for tree in range(len(depths)):
        root = starts[tree]
        for node in range(root, starts[tree + 1]):
            if not nodes[node, CHILD]:
                continue
            feature = nodes[node, FEATURE]
            child = root + nodes[node, CHILD]
            first = state_starts[feature]
            size = state_starts[feature + 1] - state_starts[feature]
            for state in range(size):
                left[state] = frequencies[first + state]
            parents[child] = parents[child + 1] = below = node
            depth = 1
            while below != root:
                above = parents[below]
                if nodes[above, FEATURE] == feature:
                    low = nodes[above, LOW]
                    high = nodes[above, HIGH]
                    went_in = below == root + nodes[above, CHILD]
                    for state in range(size):
                        left[state] *= ((low <= state) & (state <= high)) == went_in
                below = above
                depth += 1
            inside = outside = 0.0
            for state in range(size):
                if nodes[node, LOW] <= state <= nodes[node, HIGH]:
                    inside += left[state]
                else:
                    outside += left[state]
            shares[child] = inside / (inside + outside)
            shares[child + 1] = outside / (inside + outside)
            volumes[child] = volumes[node] * shares[child]
            volumes[child + 1] = volumes[node] * shares[child + 1]
            depths[tree] = max(depths[tree], depth)
    return shares, volumes, depths


@kernel
def add_scores(states: Codes2, walk: Walk, exponents: Floats, scores: Floats2) -> None:
    reached = np.empty(_ROWS_AT_ONCE, np.uint32)
    moving = np.empty(_ROWS_AT_ONCE, np.uint32)
    pending = np.empty(walk.depths.max() + 2, np.int64)
    weights = np.empty(walk.depths.max() + 2)
    sums = np.empty(scores.shape[1])
    for first in range(0, len(states), _ROWS_AT_ONCE):
        block = states[first : first + _ROWS_AT_ONCE]
        its_scores = scores[first : first + _ROWS_AT_ONCE]
        for tree in range(len(exponents)):
            root = walk.starts[tree]
            exponent = exponents[tree]
            nodes = walk.nodes[root:]
            _descend(block, nodes, reached, moving)
            for row in range(len(block)):
                if nodes[reached[row], CHILD]:
                    pending[0] = reached[row]
                    weights[0] = 1.0
                    _sum_leaves(block[row], walk, root, pending, weights, sums)
                    for label in range(1, len(sums)):
                        its_scores[row, label] += exponent * math.log(sums[label] / sums[0])
                else:
                    leaf = np.uint64(walk.leaf_numbers[np.uint64(root + reached[row])])
                    for label in range(len(sums)):
                        its_scores[row, label] += exponent * walk.logs[leaf, label]


@subroutine
def _descend(states: np.ndarray, nodes: np.ndarray, reached: np.ndarray, moving: np.ndarray) -> None:
    """Take each row to its leaf, or to the first node that asks for a value that it lacks.

    The rows go side by side, and by arithmetic: a branch would be mispredicted at every other step.
    """
    count = np.uint64(len(states))
    for row in range(count):
        moving[row] = row
        reached[row] = 0
    while count:
        kept = np.uint64(0)
        for at in range(count):
            row = moving[at]
            node = reached[row]
            state = states[row, np.uint32(nodes[node, FEATURE])]
            child = nodes[node, CHILD]
            is_out = ((state - nodes[node, LOW]) | (nodes[node, HIGH] - state)) >> 63
            stays = ((child - 1) | state) >> 63  # all ones or all zeros, like `is_out`
            reached[row] = (node & stays) | ((child - is_out) & ~stays)
            moving[kept] = row
            kept += np.uint64(1 + stays)
        count = kept


@subroutine
def _sum_leaves(
    states: np.ndarray, walk: Walk, root: int, pending: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Over the leaves that a row may be in. Cutting a known feature's table down raises what is left."""
    nodes = walk.nodes
    count = 1
    for label in range(len(sums)):
        sums[label] = 0.0
    while count:
        count -= 1
        node = np.uint64(root + pending[count])
        weight = weights[count]
        while nodes[node, CHILD]:
            state = states[np.uint32(nodes[node, FEATURE])]
            child = nodes[node, CHILD]
            if state < 0:
                pending[count] = child + 1
                weights[count] = weight
                node = np.uint64(root + child)
                count += 1
            else:
                node = np.uint64(root + child + ((state < nodes[node, LOW]) | (state > nodes[node, HIGH])))
                weight /= walk.shares[node]
        leaf = np.uint64(walk.leaf_numbers[node])
        for label in range(len(sums)):
            sums[label] += weight * walk.likelihoods[leaf, label]
