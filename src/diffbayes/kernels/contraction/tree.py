"""Contraction trees: which two tensors each step multiplies, what comes out, and what that costs."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Flags, Floats, Ints, Ints2
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.jit import deferred_kernel

MAX_AXES = 64
"""Axes have two states or more (others are left out), so a wider tensor is beyond any memory."""


class Prices(NamedTuple):
    """What a sweep takes for each multiplication, each entry of a tensor, and each step."""

    multiply: float
    entry: float
    step: float


class Tree(NamedTuple):
    """Nodes are numbered: the graph's leaves, then the steps. The last step is the root."""

    pairs: Ints2  # (steps, 2) the nodes that each step multiplies
    scopes: Codes2  # (nodes, MAX_AXES)
    widths: Ints  # (nodes,) how much of each row of `scopes` is used
    entries: Floats  # (nodes,) 0 for a leaf that is left out
    multiplies: Floats  # (steps,)
    cost: float  # infinite if a tensor has too many axes; the other fields then mean nothing
    reducible: float  # the part of the cost that depends on the order


@deferred_kernel(lambda graph, pairs, *_: 2e4 * len(pairs))
def priced_tree(graph: FactorGraph, pairs: Ints2, counts: Ints, active: Flags, prices: Prices) -> Tree:
    """The tree that `pairs` gives for the `active` leaves, when variable `v` has `counts[v]` states.

    Each variable is summed out as early as possible. Tensors that are left with no axis are multiplied
    last, not into large tensors. Steps come out in an order in which they can be run.
    """
    leaves = len(active)
    steps = len(pairs)

    # Number the nodes depth first: a subtree is then a run of positions, starting at its own.
    visits = np.empty(2 * steps + 1, np.int64)
    stack = np.empty(steps + 2, np.int64)
    first_use = np.full(len(counts), -1, np.int64)
    last_use = np.empty(len(counts), np.int64)
    stack[0] = leaves + steps - 1
    depth = 1
    for position in range(len(visits)):
        depth -= 1
        node = visits[position] = stack[depth]
        if node >= leaves:
            stack[depth] = pairs[node - leaves, 0]
            stack[depth + 1] = pairs[node - leaves, 1]
            depth += 2
        elif active[node]:
            for at in range(graph.starts[node], graph.starts[node + 1]):
                v = graph.members[at]
                last_use[v] = position
                if first_use[v] < 0:
                    first_use[v] = position

    new_pairs = np.empty((steps, 2), np.int64)
    scopes = np.empty((leaves + steps, MAX_AXES), np.int32)
    widths = np.zeros(leaves + steps, np.int64)
    entries = np.zeros(leaves + steps)
    multiplies = np.ones(steps)
    becomes = np.full(leaves + steps, -1, np.int64)
    run_end = np.empty(leaves + steps, np.int64)
    seen_at = np.full(len(counts), -1, np.int64)
    scalars = stack
    made = 0
    scalar_count = 0
    fixed = 0.0
    reducible = 0.0
    for position in range(len(visits) - 1, -1, -1):
        node = new = visits[position]
        width = 0
        size = 1.0
        if node < leaves:
            run_end[node] = position
            if not active[node]:
                continue
            for at in range(graph.starts[node], graph.starts[node + 1]):
                v = graph.members[at]
                if counts[v] > 1:
                    scopes[new, width] = v
                    width += 1
                    size *= counts[v]
            fixed += prices.entry * size
        else:
            run_end[node] = run_end[pairs[node - leaves, 0]]
            left = becomes[pairs[node - leaves, 0]]
            right = becomes[pairs[node - leaves, 1]]
            if left < 0 or right < 0:
                becomes[node] = left if right < 0 else right
                continue
            new = leaves + made
            new_pairs[made, 0] = left
            new_pairs[made, 1] = right
            for child in (left, right):
                for at in range(widths[child]):
                    v = scopes[child, at]
                    if seen_at[v] == position:
                        continue
                    seen_at[v] = position
                    multiplies[made] *= counts[v]
                    if first_use[v] < position or last_use[v] > run_end[node]:
                        if width == MAX_AXES:
                            return Tree(new_pairs, scopes, widths, entries, multiplies, np.inf, np.inf)
                        scopes[new, width] = v
                        width += 1
                        size *= counts[v]
            reducible += prices.multiply * multiplies[made] + prices.entry * size
            made += 1
        widths[new] = width
        entries[new] = size
        if width:
            becomes[node] = new
        else:
            scalars[scalar_count] = new
            scalar_count += 1

    product = scalars[0]
    for at in range(1, scalar_count):
        new_pairs[made, 0] = product
        new_pairs[made, 1] = scalars[at]
        product = leaves + made
        entries[product] = 1
        made += 1
    nodes = leaves + made
    cost = fixed + reducible + prices.step * made
    return Tree(
        new_pairs[:made], scopes[:nodes], widths[:nodes], entries[:nodes], multiplies[:made], cost, reducible
    )
