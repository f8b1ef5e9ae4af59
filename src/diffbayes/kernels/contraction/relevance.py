"""The leaves on which some variables depend."""

import numpy as np

from diffbayes.kernels.arrays import Flags, Ints
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.jit import deferred_kernel


@deferred_kernel(lambda graph, *_: 1e3 * len(graph.members))
def relevant_leaves(graph: FactorGraph, by_owner: Ints, owner_starts: Ints, needed: Flags) -> np.ndarray:
    factors = len(by_owner)
    active = np.zeros(factors + len(needed), np.bool_)
    pending = np.empty(factors + len(needed), np.int64)
    count = 0
    for leaf in range(owner_starts[0]):  # the factors without an owner
        active[by_owner[leaf]] = True
        pending[count] = by_owner[leaf]
        count += 1
    for v in range(len(needed)):
        if needed[v]:
            active[factors + v] = True
            pending[count] = factors + v
            count += 1
    while count:
        count -= 1
        leaf = pending[count]
        is_factor = leaf < factors
        starts, index = (graph.starts, leaf) if is_factor else (owner_starts, leaf - factors)
        for at in range(starts[index], starts[index + 1]):
            other = factors + graph.members[at] if is_factor else by_owner[at]
            if not active[other]:
                active[other] = True
                pending[count] = other
                count += 1
    return active
