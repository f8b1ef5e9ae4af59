"""The same programs on logarithms: for tensors too wide in range for float64, and for maximising.

One case at a time, and several times slower than `sweep`.
"""

import math
from typing import Any

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Ints
from diffbayes.kernels.contraction.program import ALONG_BOTH, FACTOR, INDICATOR, SCALES, Program
from diffbayes.kernels.contraction.steps import row_starts
from diffbayes.kernels.contraction.sweep import PROGRESS, STOP
from diffbayes.kernels.jit import kernel, subroutine


@kernel
def log_forward(
    program: Program,
    entries: Floats,
    weights: Floats,
    maximised: Flags,
    work: Floats,
    control: Ints,
) -> None:
    """A forward sweep in which the `maximised` variables are maximised out, and the others summed out.

    Each tensor is shifted so that its largest entry is 0: the entries that matter then keep their digits.
    """
    for node in program.nodes:
        source = entries if node.kind == FACTOR else weights
        for at in range(node.size if node.kind <= INDICATOR else 0):
            work[node.value + at] = np.log(source[source_of(node, program.offsets, at)])
    log_steps(program, maximised, work, control)


@subroutine
def log_steps(program: Program, maximised: np.ndarray, work: np.ndarray, control: np.ndarray) -> None:
    """The rest of `log_forward`, once the leaves' logarithms are in place."""
    nodes = program.nodes
    offsets = program.offsets
    for position in range(len(nodes)):
        node = nodes[position]
        if control[STOP]:
            return
        if node.kind > INDICATOR:
            left = nodes[node.left]
            right = nodes[node.right]
            summing = node.summed > 1 and not maximised[program.axes[left.id, node.inner_axes]]
            _log_step(node, left, right, offsets, work, summing)
            control[PROGRESS] += 3 * node.size * node.summed
        shift = -np.inf
        for at in range(node.value, node.value + node.size):
            shift = work[at] if work[at] > shift else shift
        shift = work[node.notes + SCALES] = shift if shift > -np.inf else 0.0
        for at in range(node.value, node.value + node.size):
            work[at] -= shift


def log_results(program: Program, work: np.ndarray) -> tuple[float, float]:
    """After `log_forward`: the logarithm of the result, and the total shift."""
    shift = math.fsum(work[program.nodes["notes"] + SCALES].tolist())
    return shift + work[program.nodes["value"][-1]].item(), shift


@subroutine
def _log_step(node: Any, left: Any, right: Any, offsets: np.ndarray, work: np.ndarray, summing: bool) -> None:
    inner = node.inner
    summed = node.summed
    right_stride, right_step = (inner, 1) if node.kind == ALONG_BOTH else (1, 0)
    for high in range(node.high):
        for low in range(node.low):
            a, b, c = row_starts(node, offsets, high, low)
            for i in range(inner):
                x = left.value + a + i
                y = right.value + b + i * right_step
                best = -np.inf
                for k in range(summed):
                    term = work[x + k * inner] + work[y + k * right_stride]
                    best = term if term > best else best
                if summing and best > -np.inf:
                    total = 0.0
                    for k in range(summed):
                        term = work[x + k * inner] + work[y + k * right_stride]
                        if term > -np.inf:
                            total += math.exp(term - best)
                    best += math.log(total)
                work[node.value + c + offsets[node.offsets + i]] = best


@kernel
def log_reverse(program: Program, work: Floats, state_out: Floats, entry_out: Floats, control: Ints) -> None:
    """After `log_forward`, write the logarithms of the wanted derivatives, less the total shift."""
    log_pass_back(program, work, state_out, entry_out, True, control)


@subroutine
def log_pass_back(
    program: Program,
    work: np.ndarray,
    state_out: np.ndarray,
    entry_out: np.ndarray,
    summing: bool,
    control: np.ndarray,
) -> None:
    """Unless `summing`, an entry gets the largest of the terms that it is in, divided by itself."""
    nodes = program.nodes
    offsets = program.offsets
    work[nodes[len(nodes) - 1].adjoint] = 0.0
    for position in range(len(nodes) - 1, -1, -1):
        node = nodes[position]
        shift = work[node.notes + SCALES]
        if not node.wanted or control[STOP]:
            continue
        if node.kind <= INDICATOR:
            out = entry_out if node.kind == FACTOR else state_out
            for at in range(node.size):
                out[source_of(node, offsets, at)] = work[node.adjoint + at] - shift
            continue
        left = nodes[node.left]
        right = nodes[node.right]
        for operand in (left, right):
            for at in range(operand.size if operand.wanted else 0):
                work[operand.adjoint + at] = -np.inf
        right_stride, right_step = (node.inner, 1) if node.kind == ALONG_BOTH else (1, 0)
        for high in range(node.high):
            for low in range(node.low):
                a, b, c = row_starts(node, offsets, high, low)
                for i in range(node.inner):
                    adjoint = work[node.adjoint + c + offsets[node.offsets + i]] - shift
                    for k in range(node.summed):
                        x = a + i + k * node.inner
                        y = b + i * right_step + k * right_stride
                        if left.wanted:
                            _log_add(work, left.adjoint + x, adjoint + work[right.value + y], summing)
                        if right.wanted:
                            _log_add(work, right.adjoint + y, adjoint + work[left.value + x], summing)


@subroutine
def _log_add(work: np.ndarray, at: int, term: float, summing: bool) -> None:
    larger, smaller = (term, work[at]) if term > work[at] else (work[at], term)
    work[at] = larger + math.log1p(math.exp(smaller - larger)) if summing and smaller > -np.inf else larger


@subroutine
def source_of(leaf: Any, offsets: np.ndarray, at: int) -> int:
    low = offsets[leaf.offsets + at % leaf.low]
    high = offsets[leaf.offsets + leaf.low + at // leaf.low]
    return int(leaf.source + low + high)
