"""The recursions where few kinds of row repeat, each with a small matrix from one message to the next.

Row `i` of a matrix is what the slice's program gives from state `i` of the past alone: the sum, the next
message and the marginals, each times that sum. The program is linear in the message, so that is all of it.
"""

from typing import NamedTuple

import numpy as np

from diffbayes.contraction.kernels.recursion import Answers
from diffbayes.contraction.kernels.simd import WIDTH, load, multiply_add, splat, store
from diffbayes.runtime.jit import kernel

LEAST_ENTRY = 1e-100
"""Of a matrix, but for zeros. With `_LEAST_MESSAGE`, no product underflows."""
_LEAST_MESSAGE = 1e-100


class Transfers(NamedTuple):
    kinds: np.ndarray  # of each row
    matrices: np.ndarray  # (kinds, entries of a message, 1 + those + the targets' states)
    log_scales: np.ndarray  # by which each matrix was divided


@kernel
def transfer_forward(
    transfers: Transfers, steps: np.ndarray, message: np.ndarray, kept: np.ndarray, out: Answers
) -> int:
    """As `recursion.forward`. Returns how many rows were done before the message grew too wide in range."""
    _, size, width = transfers.matrices.shape
    matrices, product = transfers.matrices.ravel(), np.empty(width)
    for row in range(len(steps)):
        for at in range(size if steps[row] == 0 else 0):
            message[at] = at == 0
        is_wide = False
        for at in range(size):
            is_wide |= (message[at] > 0) & (message[at] < _LEAST_MESSAGE)
        if is_wide:
            return row
        for at in range(size if len(kept) else 0):
            kept[row, at] = message[at]
        kind = transfers.kinds[row]
        for i in range(0, width, WIDTH):
            total = splat(0.0)
            for k in range(size):
                line = load(matrices, (kind * size + k) * width + i, width - i)
                total = multiply_add(line, splat(message[k]), total)
            store(product, i, width - i, total)
        whole = product[0]
        out.log_totals[row] = np.log(whole) + transfers.log_scales[kind]
        scale = 1 / whole if whole > 0 else 0.0
        for at in range(size):
            message[at] = product[1 + at] * scale
        for at in range(width - 1 - size):
            out.marginals[row, at] = product[1 + size + at] / whole
    return len(steps)


@kernel
def transfer_backward(transfers: Transfers, steps: np.ndarray, kept: np.ndarray, out: np.ndarray) -> None:
    """Add up the derivatives of the logarithm of the whole sum by the matrices' entries between messages.

    Every sequence must be possible, and `transfer_forward` must have done all rows.
    """
    size = kept.shape[1]
    future, earlier = np.ones(size), np.empty(size)
    for row in range(len(steps) - 1, -1, -1):
        kind, total = transfers.kinds[row], 0.0
        for i in range(size):
            part = 0.0
            for j in range(size if kept[row, i] > 0 else 0):
                part += transfers.matrices[kind, i, 1 + j] * future[j]
            earlier[i], total = part, total + part * kept[row, i]
        for i in range(size):
            share = kept[row, i] / total
            for j in range(size):
                out[kind, i, j] += share * future[j]
        for i in range(size):
            future[i] = earlier[i] / total if steps[row] else 1.0
