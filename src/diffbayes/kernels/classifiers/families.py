"""Counting and smoothing one feature's table, and its leave-one-out probabilities."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes, Codes2, Floats, Floats2, Floats3, Ints
from diffbayes.kernels.counts import add_counts
from diffbayes.kernels.jit import kernel, subroutine
from diffbayes.kernels.smoothing import back_off, empty_levels

MIN_PROBABILITY = 1e-100


class Groups(NamedTuple):
    """The group and weight of each training row, and the class of each group (rising)."""

    of_rows: Codes
    weights: Floats
    classes: Ints


class Family(NamedTuple):
    """Both arrays are (contexts, states, groups), with every level: no parent, the first, the first two..."""

    levels: Floats3
    left_out: Floats3  # as `levels`, had one row of that very cell not been counted
    parents: Ints
    parent_sizes: Ints

    @property
    def table(self) -> np.ndarray:
        """The level with all parents. The first parent changes fastest along axis 0."""
        return self.levels[-math.prod(self.parent_sizes.tolist()) :]


@subroutine
def _context(row: int, parent_states: np.ndarray, parents: np.ndarray, parent_sizes: np.ndarray) -> int:
    """The longest context that the row has. A level starts where the ones before it end."""
    context = 0
    stride = 1
    for level in range(len(parents)):
        state = parent_states[parents[level], row]
        if state < 0:
            break
        context += (state + 1) * stride
        stride *= parent_sizes[level]
    return context


@kernel
def add_logs(
    scores: Floats2,
    states: Codes,
    parent_states: Codes2,
    own_groups: Codes,
    in_logs: Family,
    sign: float,
) -> None:
    logs, left_out, parents, parent_sizes = in_logs
    for row in range(len(states)):
        state = states[row]
        own = own_groups[row]
        if state >= 0:
            context = _context(row, parent_states, parents, parent_sizes)
            own_score = scores[row, own] + sign * left_out[context, state, own]
            for group in range(scores.shape[1]):
                scores[row, group] += sign * logs[context, state, group]
            scores[row, own] = own_score


@kernel
def estimate(
    states: Codes,
    parent_states: Codes2,
    groups: Groups,
    pseudo_count: float,
    kernels: Floats3,
    family: Family,
) -> None:
    contexts, size, count = family.levels.shape
    parents = family.parents
    levels = empty_levels(size, groups.classes, family.parent_sizes)
    counts = levels.counts
    first = levels.ends[1]
    lines = np.empty(len(states), np.int64)
    for row in range(len(states)):
        lines[row] = (
            first + _context(row, parent_states, parents, family.parent_sizes) * count + groups.of_rows[row]
        )
    add_counts(counts.ravel(), lines, states, size, groups.weights)
    for line in range(len(counts) - 1, 0, -1):
        for state in range(size):
            counts[levels.shorter[line], state] += counts[line, state]

    full, reduced, _ = back_off(levels, pseudo_count, kernels)
    for context in range(contexts):
        for group in range(count):
            line = first + context * count + group
            for state in range(size):
                family.levels[context, state, group] = max(full[line, state], MIN_PROBABILITY)
                family.left_out[context, state, group] = (
                    reduced[line, state] if counts[line, state] > 0 else 1.0
                )
