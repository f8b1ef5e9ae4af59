"""Reading joint states off a finished forward sweep, from the root down."""

import math

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Floats2
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.program import ALONG_BOTH, INDICATOR, Program
from diffbayes.kernels.jit import kernel, subroutine


@kernel
def backtrack(
    graph: FactorGraph,
    domains: Domains,
    program: Program,
    work: Floats,
    in_logs: bool,
    chances: Floats2,
    out: Codes2,
) -> None:
    """Fill each row of `out` with a state for every variable.

    A step's output axes are settled before it is reached, and it settles its summed axes together, so the
    result is consistent even under ties. With `chances`, uniform numbers shaped like `out`, they are drawn
    in proportion to their terms; with an empty `chances`, the first largest term is taken.
    """
    nodes = program.nodes
    counts = domains.counts
    choice = np.zeros(len(counts), np.int64)
    for row in range(len(out)):
        for v in range(len(counts)):
            choice[v] = 0
        for position in range(len(nodes) - 1, -1, -1):
            node = nodes[position]
            if node.kind <= INDICATOR or node.summed == 1:
                continue
            left = nodes[node.left]
            right = nodes[node.right]
            a = left.value + offset_of(program, left.id, counts, choice)
            b = right.value + offset_of(program, right.id, counts, choice)
            a_stride = node.inner
            b_stride = node.inner if node.kind == ALONG_BOTH else 1
            picked = 0
            best = -np.inf
            for k in range(node.summed if in_logs else 0):
                if work[a + k * a_stride] + work[b + k * b_stride] > best:
                    picked = k
                    best = work[a + k * a_stride] + work[b + k * b_stride]
            goal = np.inf  # the first turn finds the total, the second where a share of it is reached
            for _ in range(2 if len(chances) else 0):
                total = 0.0
                for k in range(node.summed):
                    x = work[a + k * a_stride]
                    y = work[b + k * b_stride]
                    term = math.exp(x + y - best) if in_logs else x * y
                    if term > 0:
                        picked = k
                        total += term
                        if total > goal:
                            break
                goal = total * chances[row, program.axes[left.id, node.inner_axes]]
            for axis in range(node.inner_axes, node.inner_axes + node.summed_axes):
                v = program.axes[left.id, axis]
                picked, choice[v] = picked // counts[v], picked % counts[v]
        for v in range(len(counts)):
            out[row, v] = domains.states[graph.state_starts[v] + choice[v]]


@subroutine
def offset_of(program: Program, tensor: int, counts: np.ndarray, choice: np.ndarray) -> int:
    offset = 0
    for axis in range(program.widths[tensor] - 1, -1, -1):
        v = program.axes[tensor, axis]
        offset = offset * counts[v] + choice[v]
    return offset
