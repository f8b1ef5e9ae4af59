"""Counting: how much weight the rows give each joint state of some variables.

A context is the joint state of several variables as one number. It is -1 in a row that lacks any of them.
"""

from collections.abc import Sequence

import numpy as np

from diffbayes.kernels.arrays import Codes2, Floats, Ints
from diffbayes.kernels.jit import deferred_kernel, subroutine
from diffbayes.kernels.rows import CodedRows


def family_counts(rows: CodedRows, family: Sequence[int]) -> np.ndarray:
    """A table with one axis for each variable of `family`, from the rows that have them all."""
    members = np.array(family, np.int64)
    counts = np.zeros(rows.sizes[members])
    _count_family(rows.states, rows.sizes, rows.weights, members, counts.ravel())
    return counts


@deferred_kernel(lambda states, sizes, weights, family, _: 2e3 * len(weights) * len(family))
def _count_family(states: Codes2, sizes: Ints, weights: Floats, family: Ints, counts: Floats) -> None:
    contexts = np.zeros(len(weights), np.int64)
    for member in family[:-1]:
        extend_contexts(contexts, states[member], sizes[member])
    add_counts(counts, contexts, states[family[-1]], sizes[family[-1]], weights)


@subroutine
def extend_contexts(contexts: np.ndarray, states: np.ndarray, size: int) -> None:
    """Add one more variable to each row's context, as the one that changes fastest."""
    for row in range(len(contexts)):
        contexts[row] = contexts[row] * size + states[row] if (contexts[row] | states[row]) >= 0 else -1


@subroutine
def add_counts(
    counts: np.ndarray, contexts: np.ndarray, states: np.ndarray, size: int, weights: np.ndarray
) -> None:
    """Add each row that has a context and a state to the flat (contexts, size) `counts`."""
    for row in range(len(states)):
        if (contexts[row] | states[row]) >= 0:
            counts[np.uint64(contexts[row] * size + states[row])] += weights[row]
