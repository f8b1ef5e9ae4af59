"""The table of one feature given its group and its parents, and how it would judge a row left out of it.

A group is a class, or a latent class within one. Tables back off from the last parent to the first, then to
the group, then to the class.
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.data.counts import add_counts
from diffbayes.learning.parameters.smoothing import NO_KERNELS, back_off, empty_levels
from diffbayes.runtime.jit import kernel, subroutine

MIN_PROBABILITY = 1e-100


class Groups(NamedTuple):
    """The group and weight of each training row, and the class of each group (rising)."""

    of_rows: np.ndarray
    weights: np.ndarray
    classes: np.ndarray


class Family(NamedTuple):
    """Both arrays are (contexts, states, groups), with every level: no parent, the first, the first two..."""

    levels: np.ndarray
    left_out: np.ndarray  # as `levels`, had one row of that very cell not been counted
    parents: np.ndarray
    parent_sizes: np.ndarray

    @property
    def table(self) -> np.ndarray:
        """The level with all parents. The first parent changes fastest along axis 0."""
        return self.levels[-math.prod(self.parent_sizes.tolist()) :]


def fit_family(
    states: np.ndarray,
    size: int,
    parents: tuple[int, ...],
    parent_states: np.ndarray,
    sizes: list[int],
    groups: Groups,
    smoothing: float | str = "backoff",
    kernels: np.ndarray = NO_KERNELS,
) -> Family:
    """Fit a feature with `size` states. `parent_states` (features, rows) and `sizes` cover all features.

    `smoothing` is "backoff" or a pseudo-count. `kernels` (widths, from, to) are the kernels to try, narrowest
    first. A row with a missing value counts in the levels before its first missing parent.
    """
    parent_sizes = [sizes[parent] for parent in parents]
    shape = (
        sum(math.prod(parent_sizes[:level]) for level in range(len(parents) + 1)),
        size,
        len(groups.classes),
    )
    family = Family(
        np.empty(shape), np.empty(shape), np.array(parents, np.int64), np.array(parent_sizes, np.int64)
    )
    _estimate(
        states, parent_states, groups, 0.0 if smoothing == "backoff" else float(smoothing), kernels, family
    )
    return family


def add_left_out(
    scores: np.ndarray,
    family: Family,
    states: np.ndarray,
    parent_states: np.ndarray,
    own_groups: np.ndarray,
    sign: float = 1.0,
) -> None:
    """Add to `scores` (rows, groups) the log-probability of each training row's state, that row left out.

    A row with a missing parent is judged by the last level in which it counted.
    """
    logs = family._replace(levels=np.log(family.levels), left_out=np.log(family.left_out))
    _add_logs(scores, states, parent_states, own_groups, logs, sign)


@subroutine
def _context(row: int, parent_states: np.ndarray, parents: np.ndarray, parent_sizes: np.ndarray) -> int:
    """The longest context that the row has. A level starts where the ones before it end."""
    context, stride = 0, 1
    for level in range(len(parents)):
        state = parent_states[parents[level], row]
        if state < 0:
            break
        context += (state + 1) * stride
        stride *= parent_sizes[level]
    return context


@kernel
def _add_logs(
    scores: np.ndarray,
    states: np.ndarray,
    parent_states: np.ndarray,
    own_groups: np.ndarray,
    in_logs: Family,
    sign: float,
) -> None:
    logs, left_out, parents, parent_sizes = in_logs
    for row in range(len(states)):
        state, own = states[row], own_groups[row]
        if state >= 0:
            context = _context(row, parent_states, parents, parent_sizes)
            own_score = scores[row, own] + sign * left_out[context, state, own]
            for group in range(scores.shape[1]):
                scores[row, group] += sign * logs[context, state, group]
            scores[row, own] = own_score


@kernel
def _estimate(
    states: np.ndarray,
    parent_states: np.ndarray,
    groups: Groups,
    pseudo_count: float,
    kernels: np.ndarray,
    family: Family,
) -> None:
    (contexts, size, count), parents = family.levels.shape, family.parents
    levels = empty_levels(size, groups.classes, family.parent_sizes)
    counts, first, lines = levels.counts, levels.ends[1], np.empty(len(states), np.int64)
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
