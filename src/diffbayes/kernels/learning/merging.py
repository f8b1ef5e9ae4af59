"""Counting a variable's fine bins against its Markov blanket."""

import numpy as np

from diffbayes.kernels.arrays import Codes, Codes2, Floats, Floats2, Ints
from diffbayes.kernels.counts import add_counts, extend_contexts
from diffbayes.kernels.information import x_log_x
from diffbayes.kernels.jit import kernel


@kernel
def blanket_contexts(states: Codes2, sizes: Ints, members: Ints, needed: Ints) -> np.ndarray:
    """The joint state of `members` in each row that has the `needed` variables too."""
    contexts = np.zeros(states.shape[1], np.int64)
    for member in members:
        extend_contexts(contexts, states[member], sizes[member])
    for member in needed:
        for row in range(len(contexts)):
            contexts[row] = contexts[row] if states[member, row] >= 0 else -1
    return contexts


@kernel
def entropy_changes(
    counts: Floats2, atoms: Codes, contexts: Ints, weights: Floats, table: Floats
) -> np.ndarray:
    """The sums as differences along both axes: a context changes them only at the atoms that it fills."""
    count = counts.shape[1]
    add_counts(counts.ravel(), contexts, atoms, count, weights)
    changes = np.zeros((2, count + 1, count + 1))
    filled = np.empty(count + 1, np.int64)
    for line in counts:
        size = 0
        low = 0
        for atom in range(count):
            filled[size] = atom
            size = size + (line[atom] > 0)
        for start in range(size):
            high = filled[start] + 1
            total = 0.0
            before = 0.0
            changes[1, low, high] += 1
            changes[1, high, high] -= 1
            for atom in filled[start:size]:
                total += line[atom]
                term = x_log_x(total, table)
                changes[0, low, atom + 1] += term - before
                changes[0, high, atom + 1] -= term - before
                before = term
            low = high
    return changes
