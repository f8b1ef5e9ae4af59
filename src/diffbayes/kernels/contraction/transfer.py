"""The recursions where few kinds of row repeat, each with a small matrix from one message to the next.

Row `i` of a matrix is what the slice's program gives from state `i` of the past alone: the sum, the next
message and the marginals, each times that sum. The program is linear in the message, so that is all of it.
"""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Floats, Floats2, Floats3, Ints, Ints2
from diffbayes.kernels.contraction.recursion import Answers, Rows
from diffbayes.kernels.contraction.simd import WIDTH, lane_sum, load, multiply, multiply_add, splat, store
from diffbayes.kernels.jit import kernel

LEAST_ENTRY = 1e-100
"""Of a matrix, but for zeros. With `_LEAST_MESSAGE`, no product underflows."""
_LEAST_MESSAGE = 1e-100


class Transfers(NamedTuple):
    kinds: Ints  # of each row
    matrices: Floats3  # (kinds, entries of a message, 1 + those + the targets' states)
    log_scales: Floats  # by which each matrix was divided


@kernel
def transfer_forward(transfers: Transfers, rows: Rows, messages: Floats2, kept: Floats2, out: Answers) -> int:
    """As `recursion.forward`. Returns how many rows were done before a message grew too wide in range."""
    _, size, width = transfers.matrices.shape
    matrices = transfers.matrices.ravel()
    product = np.empty(width)
    steps = rows.steps
    owners = rows.owners
    for row in range(len(steps)):
        own = np.uint64(owners[row])
        for at in range(size if steps[row] == 0 else 0):
            messages[own, at] = at == 0
        is_wide = False
        for at in range(size):
            is_wide |= (messages[own, at] > 0) & (messages[own, at] < _LEAST_MESSAGE)
        if is_wide:
            return row
        for at in range(size if len(kept) else 0):
            kept[row, at] = messages[own, at]
        kind = transfers.kinds[row]
        for i in range(0, width, WIDTH):
            total = splat(0.0)
            for k in range(size):
                line = load(matrices, (kind * size + k) * width + i, width - i)
                total = multiply_add(line, splat(messages[own, k]), total)
            store(product, i, width - i, total)
        whole = product[0]
        out.log_totals[row] = np.log(whole) + transfers.log_scales[kind]
        scale = 1 / whole if whole > 0 else 0.0
        for at in range(size):
            messages[own, at] = product[1 + at] * scale
        for at in range(width - 1 - size):
            out.marginals[row, at] = product[1 + size + at] / whole
    return len(steps)


@kernel
def transfer_backward(transfers: Transfers, steps: Ints, kept: Floats2, out: Floats3) -> None:
    """Replace each message in `kept` by the marginal of the next one, given its whole sequence.

    `out`, unless empty, gains the derivatives of the logarithm of the whole sum by the entries between
    messages. Every sequence must be possible, and `transfer_forward` must have done all rows.
    """
    _, size, width = transfers.matrices.shape
    matrices = transfers.matrices.ravel()
    pairs = out.ravel()
    future = np.ones(size)
    earlier = np.empty(size)
    reached = np.empty(size)
    for row in range(len(steps) - 1, -1, -1):
        kind = transfers.kinds[row]
        total = 0.0
        for i in range(size):
            earlier[i] = 0.0
        for j in range(0, size, WIDTH):
            ahead = load(future, j, size - j)
            arriving = splat(0.0)
            for i in range(size):
                line = load(matrices, (kind * size + i) * width + 1 + j, size - j)
                arriving = multiply_add(line, splat(kept[row, i]), arriving)
                earlier[i] += lane_sum(multiply(line, ahead))
            store(reached, j, size - j, multiply(arriving, ahead))
            total += lane_sum(multiply(arriving, ahead))
        scale = 1 / total
        for i in range(size if len(out) else 0):
            for j in range(0, size, WIDTH):
                at = (kind * size + i) * size + j
                share = splat(kept[row, i] * scale)
                store(
                    pairs,
                    at,
                    size - j,
                    multiply_add(load(future, j, size - j), share, load(pairs, at, size - j)),
                )
        for i in range(size):
            # What the past rules out could only grow without bound.
            future[i] = (earlier[i] * scale if kept[row, i] > 0 else 0.0) if steps[row] else 1.0
            kept[row, i] = reached[i] * scale


@kernel
def transfer_best(kinds: Ints, logs: Floats3, steps: Ints, log_totals: Floats, moves: Ints2) -> None:
    """Viterbi's recursion on the `logs` of the largest terms from one message's entries to the next one's.

    `moves`, (2, rows), gets the entries by which the best path enters and leaves each row.
    """
    size = logs.shape[1]
    sources = np.zeros((len(steps), size), np.int32)
    ends = np.empty(len(steps), np.int64)
    message = np.empty(size)
    best = np.empty(size)
    for row in range(len(steps)):
        kind = kinds[row]
        top = 0
        for j in range(size):
            best[j] = -np.inf
            if steps[row] == 0:
                message[j] = 0.0 if j == 0 else -np.inf
        for j in range(size):
            largest = -np.inf
            source = 0
            for i in range(size):
                term = message[i] + logs[kind, i, j]
                source = i if term > largest else source
                largest = max(term, largest)
            best[j] = largest
            sources[row, j] = source
            top = j if largest > best[top] else top
        log_totals[row] = best[top]
        ends[row] = top
        for j in range(size):
            message[j] = best[j] - best[top] if best[top] > -np.inf else -np.inf
    for row in range(len(steps) - 1, -1, -1):
        is_last = row == len(steps) - 1 or steps[row + 1] == 0
        moves[1, row] = ends[row] if is_last else moves[0, row + 1]
        moves[0, row] = sources[row, moves[1, row]]
