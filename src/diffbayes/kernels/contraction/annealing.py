"""Local improvement of a contraction tree: simulated annealing over rotations."""

import math

import numpy as np

from diffbayes.kernels.arrays import Ints
from diffbayes.kernels.contraction.tree import MAX_AXES, Prices, Tree
from diffbayes.kernels.jit import deferred_kernel

_FEWEST_ROUNDS = 8
_ROUNDS = 50
_IN_MOVED = 1
_IN_PARENT = 2
_COUNTED = 4


@deferred_kernel(lambda tree, counts, moves, *_: 2e4 * moves + 1e5 * len(tree.pairs))
def anneal(
    tree: Tree, counts: Ints, moves: int, hottest: float, negligible: float, seed: int, prices: Prices
) -> None:
    """Try about `moves` rotations, ((kept, moved), sibling) -> ((kept, sibling), moved), in place.

    A rotation changes two steps only, and is judged by the ratio of their cost after and before, at a
    temperature that falls from `hottest` to zero. Steps below the `negligible` share of the cost are left
    alone. Afterwards the steps are out of order and `tree.cost` is stale: `priced_tree` mends both.
    """
    pairs, scopes, widths, entries, multiplies, _, _ = tree
    leaves = len(widths) - len(pairs)
    places = np.zeros(len(counts), np.uint8)
    scope = np.empty(2 * MAX_AXES, np.int32)
    costly = np.empty(len(pairs), np.int64)
    random = seed
    rounds = min(_ROUNDS, _FEWEST_ROUNDS + moves // len(pairs))  # each looks at every step
    for turn in range(rounds):
        temperature = hottest * (1 - (turn + 1) / rounds) ** 2
        total = 0.0
        candidates = 0
        for step in range(len(pairs)):
            total += prices.multiply * multiplies[step] + prices.entry * entries[leaves + step]
        for step in range(len(pairs)):
            touched = entries[leaves + step] + entries[pairs[step, 0]] + entries[pairs[step, 1]]
            if prices.multiply * multiplies[step] + prices.entry * touched >= negligible * total:
                costly[candidates] = step
                candidates += 1
        for move in range(moves // rounds if candidates else 0):
            # Knuth's linear congruential generator: plans must not depend on a library's version.
            random = random * 6364136223846793005 + 1442695040888963407
            step = costly[move % candidates]
            side = random >> 62 & 1
            inner_side = random >> 61 & 1
            if pairs[step, side] < leaves:
                side = 1 - side
            child = pairs[step, side]
            sibling = pairs[step, 1 - side]
            if child < leaves:
                continue
            inner = child - leaves
            parent = leaves + step
            moved = pairs[inner, inner_side]
            kept = pairs[inner, 1 - inner_side]

            for at in range(widths[moved]):
                places[scopes[moved, at]] = _IN_MOVED
            for at in range(widths[parent]):
                places[scopes[parent, at]] |= _IN_PARENT
            width = 0
            size = 1.0
            inner_multiplies = 1.0
            outer_multiplies = entries[moved]
            for node in (kept, sibling):
                for at in range(widths[node]):
                    v = scopes[node, at]
                    place = places[v]
                    if place & _COUNTED:
                        continue
                    places[v] = place | _COUNTED
                    inner_multiplies *= counts[v]
                    if place:
                        scope[width] = v
                        width += 1
                        size *= counts[v]
                        if not place & _IN_MOVED:
                            outer_multiplies *= counts[v]
            for node in (moved, kept, sibling):
                for at in range(widths[node]):
                    places[scopes[node, at]] = 0

            before = prices.multiply * (multiplies[inner] + multiplies[step]) + prices.entry * entries[child]
            after = prices.multiply * (inner_multiplies + outer_multiplies) + prices.entry * size
            if width > MAX_AXES:
                continue
            if after > before:
                chance = ((random >> 30 & 0x3FFFFFFF) + 1) / 2.0**30
                if math.log(after / before) >= -temperature * math.log(chance):
                    continue
            pairs[inner, inner_side] = sibling
            pairs[step, 1 - side] = moved
            multiplies[inner] = inner_multiplies
            multiplies[step] = outer_multiplies
            widths[child] = width
            entries[child] = size
            for at in range(width):
                scopes[child, at] = scope[at]
