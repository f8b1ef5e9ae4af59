"""A whole tree as one flat list of terms: an arithmetic circuit.

Term `t` adds `coefficients[t] * values[left] * values[right]` to `values[out]`. Slot 0 holds a one, the next
slots hold the weights, and the last holds the sum. Zeros of the tables have no terms, and a step that only
scales has none either. Nothing is rescaled, so a circuit knows beforehand how far its numbers can range.
"""

from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Flags, Floats, Floats2, Ints
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.simd import WIDTH, divide, load, multiply, multiply_add, splat, store
from diffbayes.kernels.contraction.tree import Tree
from diffbayes.kernels.jit import deferred_kernel, in_place_kernel, inlined, kernel

OUT, LEFT, RIGHT = range(3)
_ONE = np.uint64(1)
_LEFT = np.uint64(LEFT)
_RIGHT = np.uint64(RIGHT)
FLOOR = 2.0**-1000
CEILING = 2.0**1000
Terms = Annotated[np.ndarray, np.uint32, 2]


class Circuit(NamedTuple):
    terms: Terms  # (terms, 3) slots, by rising `out`; `left` is the lower of the operands
    coefficients: Floats
    state_starts: Ints
    least: float  # bounds on every non-zero value and derivative, for weights of 0 and 1
    most: float


class CodedCases(NamedTuple):
    observed: Ints  # a variable for each line of `codes`
    codes: Codes2  # (observed, rows) states; negative if unobserved
    first: int  # the rows to run
    stop: int


@kernel
def unroll(graph: FactorGraph, tree: Tree, entries: Floats) -> Circuit:
    """The circuit of a tree over all leaves and states. Its `least` is 0 if float64 cannot hold it.

    Without `entries`, those are weights too, after the states'. Each table then gets its marginal.
    """
    nodes = len(tree.widths)
    factors = len(graph.entry_starts) - 1
    leaves = nodes - len(tree.pairs)
    starts = np.zeros(nodes + 1, np.int64)
    longest = 1
    total = 1
    for node in range(nodes):
        starts[node + 1] = starts[node] + int(tree.entries[node])
    for multiplies in tree.multiplies:
        longest = max(longest, int(multiplies))
        total = total + int(multiplies)
    # Each entry of each tensor is a multiple of one slot.
    scales = np.empty(starts[-1])
    slots = np.zeros(starts[-1], np.int64)
    groups = np.empty(len(graph.state_starts) + (0 if len(entries) else factors), np.int64)
    for group in range(len(groups)):
        table = max(0, group - len(graph.sizes))
        groups[group] = graph.state_starts[group - table] + graph.entry_starts[table]
    for leaf in range(leaves):
        is_constant = leaf < factors and len(entries) > 0
        group = leaf - factors if leaf >= factors else leaf + len(graph.sizes)
        for at in range(starts[leaf + 1] - starts[leaf]):
            scales[starts[leaf] + at] = entries[graph.entry_starts[leaf] + at] if is_constant else 1.0
            slots[starts[leaf] + at] = 0 if is_constant else 1 + groups[group] + at

    terms = np.empty((total, 3), np.uint32)
    coefficients = np.empty(total)
    pairs = np.empty((longest, 2), np.int64)
    strides = np.empty((len(graph.sizes), 3), np.int64)
    count = 0
    slot = 1 + groups[-1]
    in_range = True
    for node in range(leaves, nodes):
        pairs[0, 0] = starts[tree.pairs[node - leaves, 0]]
        pairs[0, 1] = starts[tree.pairs[node - leaves, 1]]
        summed = _pair_entries(graph.sizes, tree, node, strides, pairs)
        for out in range(starts[node + 1] - starts[node]):
            first = count
            for at in range(out * summed, (out + 1) * summed):
                a = pairs[at, 0]
                b = pairs[at, 1]
                if scales[a] != 0 and scales[b] != 0:
                    terms[count, OUT] = slot
                    coefficients[count] = scales[a] * scales[b]
                    terms[count, LEFT] = min(slots[a], slots[b])
                    terms[count, RIGHT] = max(slots[a], slots[b])
                    in_range &= FLOOR < coefficients[count] < CEILING
                    count += 1
            own = starts[node] + out
            if count == first:
                scales[own] = 0.0
            elif count == first + 1 and terms[first, LEFT] == 0:
                scales[own] = coefficients[first]
                slots[own] = terms[first, RIGHT]
                count = first
            else:
                scales[own] = 1.0
                slots[own] = slot
                slot += 1
    terms[count, OUT] = slot
    terms[count, LEFT] = 0
    terms[count, RIGHT] = slots[-1]
    coefficients[count] = scales[-1]

    count = _drop_unused(terms[: count + 1], coefficients, groups[-1], np.zeros(slot + 1, np.int64))
    least, most = _bounds(terms[:count], coefficients, np.empty(slot + 1), np.empty(slot + 1))
    return Circuit(terms[:count], coefficients[:count], groups, least if in_range else 0.0, most)


@inlined
def _pair_entries(sizes: np.ndarray, tree: Tree, node: int, strides: np.ndarray, pairs: np.ndarray) -> int:
    """Extend `pairs[0]` to all entries that a step multiplies. Returns how many make one of its own."""
    step = node - (len(tree.widths) - len(tree.pairs))
    tensors = (tree.pairs[step, 0], tree.pairs[step, 1], node)
    for tensor in tensors:
        for axis in range(tree.widths[tensor]):
            for side in range(3):
                strides[tree.scopes[tensor, axis], side] = 0
    for side in range(3):
        stride = 1
        for axis in range(tree.widths[tensors[side]] - 1, -1, -1):
            v = tree.scopes[tensors[side], axis]
            strides[v, side] = stride
            stride *= sizes[v]
    filled = 1
    for tensor in (tensors[0], node):  # the summed axes run fastest
        for axis in range(tree.widths[tensor] - 1, -1, -1):
            v = tree.scopes[tensor, axis]
            if tensor == node or strides[v, 2] == 0:
                for at in range(filled, filled * sizes[v]):
                    pairs[at, 0] = pairs[at - filled, 0] + strides[v, 0]
                    pairs[at, 1] = pairs[at - filled, 1] + strides[v, 1]
                filled *= sizes[v]
    return filled // int(tree.entries[node])


@inlined
def _drop_unused(terms: np.ndarray, coefficients: np.ndarray, states: int, numbers: np.ndarray) -> int:
    """Move the terms that reach the sum to the front, with their slots numbered anew. Returns how many."""
    numbers[-1] = 1
    for at in range(len(terms) - 1, -1, -1):
        if numbers[terms[at, OUT]]:
            numbers[terms[at, LEFT]] = numbers[terms[at, RIGHT]] = 1
    used = count = 0
    for slot in range(len(numbers)):
        is_used = slot <= states or numbers[slot] != 0
        numbers[slot] = used if is_used else -1
        used += is_used
    for at in range(len(terms)):
        if numbers[terms[at, OUT]] >= 0:
            for side in range(3):
                terms[count, side] = numbers[terms[at, side]]
            coefficients[count] = coefficients[at]
            count += 1
    return count


@inlined
def _bounds(
    terms: np.ndarray, coefficients: np.ndarray, least: np.ndarray, most: np.ndarray
) -> tuple[float, float]:
    """Every value and derivative is a sum of parts of the sum's own products, so these bound them all."""
    for slot in range(len(least)):
        least[slot] = 1.0
        most[slot] = 1.0 if slot < terms[0, OUT] else 0.0
    for at in range(len(terms)):
        out = terms[at, OUT]
        left = terms[at, LEFT]
        right = terms[at, RIGHT]
        least[out] = min(least[out], min(coefficients[at], 1.0) * least[left] * least[right])
        most[out] += max(coefficients[at], 1.0) * most[left] * most[right]
    return least[terms[-1, OUT]], most[terms[-1, OUT]]


@kernel
def evaluate(
    terms: Terms,
    coefficients: Floats,
    state_starts: Ints,
    least: float,
    most: float,
    weights: Floats,
) -> float:
    """Turn the `weights` into marginals, and give the sum's logarithm; or NaN if they could leave the range.

    The circuit comes as its fields, since passing a tuple would take as long as a small circuit runs.
    """
    slots = terms[-1, OUT] + 1
    work = np.zeros(2 * slots)
    values = work[:slots]
    adjoints = work[slots:]
    values[0] = adjoints[-1] = 1.0
    for v in range(len(state_starts) - 1):
        low = high = 1.0
        for state in range(np.uint64(state_starts[v]), np.uint64(state_starts[v + 1])):
            weight = values[_ONE + state] = weights[state]
            low = min(low, weight if weight != 0 else 1.0)
            high = max(high, weight)
        least *= low
        most *= high
    if not (least > FLOOR and most < CEILING):
        return np.nan
    flat = terms.ravel()  # a fixed stride, and unsigned indices, save instructions
    out = flat[OUT]
    total = 0.0
    for term in range(len(terms)):
        at = np.uint64(3 * term)
        if flat[at] != out:
            values[out] = total
            out = flat[at]
            total = 0.0
        total += coefficients[term] * values[flat[at + _LEFT]] * values[flat[at + _RIGHT]]
    values[out] = total
    for term in range(len(terms) - 1, -1, -1):
        at = np.uint64(3 * term)
        left = flat[at + _LEFT]
        right = flat[at + _RIGHT]
        adjoint = coefficients[np.uint64(term)] * adjoints[flat[at]]
        adjoints[right] += adjoint * values[left]
        if left:
            adjoints[left] += adjoint * values[right]
    for v in range(len(state_starts) - 1):
        total = 0.0  # each variable's own, so that a certain state gets exactly 1
        for state in range(np.uint64(state_starts[v]), np.uint64(state_starts[v + 1])):
            total += weights[state] * adjoints[_ONE + state]
        for state in range(np.uint64(state_starts[v]), np.uint64(state_starts[v + 1])):
            weights[state] = weights[state] * adjoints[_ONE + state] / total
    return float(np.log(values[-1]))


@in_place_kernel
def evaluate_rows(
    circuit: Circuit,
    cases: CodedCases,
    wanted: Flags,
    work: Floats,
    log_totals: Floats,
    marginals: Floats2,
) -> None:
    """`evaluate` for rows side by side. `marginals` is (states of the `wanted` variables, rows)."""
    terms = circuit.terms
    coefficients = circuit.coefficients
    starts = circuit.state_starts
    root = WIDTH * int(terms[-1, OUT])
    adjoints = root + WIDTH
    for first in range(cases.first, cases.stop, WIDTH):
        count = min(WIDTH, cases.stop - first)
        for at in range(0, WIDTH * (1 + starts[-1]), WIDTH):
            store(work, at, WIDTH, splat(1.0))
            store(work, adjoints + at, WIDTH, splat(0.0))
        write_findings(
            starts,
            CodedCases(cases.observed, cases.codes, first, first + count),
            WIDTH,
            work[WIDTH:],
        )

        total = splat(0.0)
        previous = 0
        for at in range(len(terms)):
            out, left, right = _places(terms, at)
            if out != previous:
                total = splat(0.0)
                previous = out
                store(work, adjoints + out, WIDTH, total)
            scaled = multiply(splat(coefficients[at]), load(work, left, WIDTH))
            total = multiply_add(scaled, load(work, right, WIDTH), total)
            store(work, out, WIDTH, total)
        for lane in range(count):
            log_totals[first + lane] = np.log(work[root + lane])

        store(work, adjoints + root, WIDTH, splat(1.0))
        for at in range(len(terms) - 1 if len(marginals) else -1, -1, -1):
            out, left, right = _places(terms, at)
            adjoint = multiply(splat(coefficients[at]), load(work, adjoints + out, WIDTH))
            before = load(work, adjoints + right, WIDTH)
            store(work, adjoints + right, WIDTH, multiply_add(adjoint, load(work, left, WIDTH), before))
            if left:
                before = load(work, adjoints + left, WIDTH)
                store(work, adjoints + left, WIDTH, multiply_add(adjoint, load(work, right, WIDTH), before))

        line = 0
        for v in range(len(wanted)):
            if wanted[v]:
                own = range(WIDTH * (1 + starts[v]), WIDTH * (1 + starts[v + 1]), WIDTH)
                total = splat(0.0)
                for at in own:
                    total = multiply_add(load(work, at, WIDTH), load(work, adjoints + at, WIDTH), total)
                for at in own:
                    share = multiply(load(work, at, WIDTH), load(work, adjoints + at, WIDTH))
                    store(marginals[line], first, count, divide(share, total))
                    line += 1


@inlined
def _places(terms: np.ndarray, at: int) -> tuple[int, int, int]:
    return WIDTH * int(terms[at, OUT]), WIDTH * int(terms[at, LEFT]), WIDTH * int(terms[at, RIGHT])


@deferred_kernel(
    lambda starts, cases, lanes, weights: 2e3 * len(cases.observed) * (cases.stop - cases.first),
    allocates=False,
)
def write_findings(state_starts: Ints, cases: CodedCases, lanes: int, weights: Floats) -> None:
    """Set the observed variables' part of the `weights`, which are flat (blocks, states, lanes)."""
    for first in range(cases.first, cases.stop, lanes):
        block = (first - cases.first) * state_starts[-1]
        count = min(lanes, cases.stop - first)
        for column in range(len(cases.observed)):
            v = cases.observed[column]
            codes = cases.codes[column][first : first + count]
            for state in range(state_starts[v + 1] - state_starts[v]):
                own = weights[block + (state_starts[v] + state) * lanes :]
                for lane in range(count):
                    own[lane] = (codes[lane] < 0) | (codes[lane] == state)
