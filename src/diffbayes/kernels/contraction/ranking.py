"""Reading the runners-up off a finished max-product sweep."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Ints
from diffbayes.kernels.contraction.backtrack import offset_of
from diffbayes.kernels.contraction.program import ALONG_BOTH, INDICATOR, Program
from diffbayes.kernels.jit import kernel


class Ranked(NamedTuple):
    choice: np.ndarray  # (variables,) each one's place in its domain
    gaps: np.ndarray  # (nodes,) how much less the step's next term is; infinite if it has none


@kernel
def backtrack_ranked(program: Program, counts: Ints, maximised: Flags, work: Floats, ranks: Ints) -> Ranked:
    """As `backtrack`, but each maximising step takes the term of its rank: 0 is the largest."""
    nodes = program.nodes
    choice = np.zeros(len(counts), np.int64)
    gaps = np.full(len(nodes), np.inf)
    for position in range(len(nodes) - 1, -1, -1):
        node = nodes[position]
        if node.kind <= INDICATOR or node.summed == 1:
            continue
        left = nodes[node.left]
        right = nodes[node.right]
        if not maximised[program.axes[left.id, node.inner_axes]]:
            continue
        a = left.value + offset_of(program, left.id, counts, choice)
        b = right.value + offset_of(program, right.id, counts, choice)
        b_stride = node.inner if node.kind == ALONG_BOTH else 1
        picked = -1
        taken = np.inf
        for rank in range(ranks[position] + 2):
            following = -1
            best = -np.inf
            for k in range(node.summed):
                term = work[a + k * node.inner] + work[b + k * b_stride]
                if term > best and (term < taken or (term == taken and k > picked)):
                    following = k
                    best = term
            if rank <= ranks[position]:
                picked = following
                taken = best
            else:
                gaps[position] = taken - best
        for axis in range(node.inner_axes, node.inner_axes + node.summed_axes):
            v = program.axes[left.id, axis]
            picked, choice[v] = picked // counts[v], picked % counts[v]
    return Ranked(choice, gaps)
