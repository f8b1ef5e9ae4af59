"""The table of one feature given its group and its parents, and how it would judge a row left out of it.

A group is a class, or a hidden subtype of a class. Tables are estimated in levels: given the class, then the
group, then one parent more at a time. Each level is shrunk towards the one before,

    P(x | context) = (count + m P(x | shorter context)) / (total + m),

after the counts are smoothed over neighbouring bins. Leave-one-out likelihood chooses m and the bandwidth.
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.runtime.jit import kernel, subroutine

MIN_PROBABILITY = 1e-100
NO_KERNELS = np.empty((0, 0, 0))

_STRENGTHS = np.array([0.3, 1, 3, 10, 30, 100, 300, 1000, 10000])
_FIRST_STRENGTH = 3
_CELLS_TO_CHOOSE_BY = 400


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
        states, parent_states, *groups, 0.0 if smoothing == "backoff" else float(smoothing), kernels, *family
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
    logs, left_out = np.log(family.levels), np.log(family.left_out)
    _add_logs(
        scores, states, parent_states, own_groups, logs, left_out, family.parents, family.parent_sizes, sign
    )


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
    logs: np.ndarray,
    left_out: np.ndarray,
    parents: np.ndarray,
    parent_sizes: np.ndarray,
    sign: float,
) -> None:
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
    row_groups: np.ndarray,
    weights: np.ndarray,
    group_classes: np.ndarray,
    pseudo_count: float,
    kernels: np.ndarray,
    levels: np.ndarray,
    left_out: np.ndarray,
    parents: np.ndarray,
    parent_sizes: np.ndarray,
) -> None:
    contexts, size, groups = levels.shape
    classes = group_classes[-1] + 1
    # One line of counts for all rows, one for each class if it has subtypes, one for each context and group.
    first = 1 + classes if groups > classes else 1
    lines = first + contexts * groups
    counts, shorter = np.zeros((lines, size)), np.zeros(lines, np.int64)
    for row in range(len(states)):
        if states[row] >= 0:
            line = first + _context(row, parent_states, parents, parent_sizes) * groups + row_groups[row]
            counts[line, states[row]] += weights[row]
    if groups > classes:
        for group in range(groups):
            shorter[first + group] = 1 + group_classes[group]
    ends = np.ones(len(parents) + 3, np.int64)
    ends[1], ends[2] = first, first + groups
    for level in range(len(parents)):
        start, width = ends[level + 2], ends[level + 2] - ends[level + 1]
        ends[level + 3] = start + width * parent_sizes[level]
        for line in range(start, ends[level + 3]):
            shorter[line] = start - width + (line - start) % width
    for line in range(lines - 1, 0, -1):
        for state in range(size):
            counts[shorter[line], state] += counts[line, state]

    full, reduced = np.empty((lines, size)), np.empty((lines, size))  # the second with a row left out
    cells = np.empty((4, _CELLS_TO_CHOOSE_BY + 2 * size))
    total = 0.0
    for state in range(size):
        total += counts[0, state] + 1
    for state in range(size):
        full[0, state] = reduced[0, state] = 1 / size if pseudo_count else (counts[0, state] + 1) / total
    for level in range(len(ends) - 1):
        start, stop = ends[level], ends[level + 1]
        bandwidth, strength = -1, pseudo_count * size
        if start < stop and not pseudo_count:
            bandwidth, strength = _choose_smoothing(
                counts, start, stop, shorter, reduced, kernels, cells, full[start]
            )
        for line in range(start, stop):
            prior, total = (
                0 if pseudo_count else shorter[line],
                _smooth(counts[line], kernels, bandwidth, full[line]),
            )
            for state in range(size):
                if counts[line, state] > 0:
                    kept, one = _leave_out(counts[line, state], full[line, state], kernels, bandwidth, state)
                    reduced[line, state] = (kept + strength * reduced[prior, state]) / (
                        total - one + strength
                    )
            scale = 1 / (total + strength)
            for state in range(size):
                full[line, state] = (full[line, state] + strength * full[prior, state]) * scale

    for context in range(contexts):
        for group in range(groups):
            line = first + context * groups + group
            for state in range(size):
                levels[context, state, group] = max(full[line, state], MIN_PROBABILITY)
                left_out[context, state, group] = reduced[line, state] if counts[line, state] > 0 else 1.0


@subroutine
def _smooth(counts: np.ndarray, kernels: np.ndarray, bandwidth: int, smoothed: np.ndarray) -> float:
    """Spread one line of counts into `smoothed`, and give their total. `bandwidth` is -1 for none."""
    total = 0.0
    for state in range(len(counts)):
        smoothed[state] = counts[state] if bandwidth < 0 else 0.0
    for source in range(len(counts)):
        count = counts[source]
        if count > 0:
            total += count
            if bandwidth >= 0:
                for state in range(len(counts)):
                    smoothed[state] += count * kernels[bandwidth, source, state]
    return total


@subroutine
def _leave_out(
    count: float, smoothed: float, kernels: np.ndarray, bandwidth: int, state: int
) -> tuple[float, float]:
    """A cell's smoothed count without one of its rows, and that row's weight."""
    one = min(count, 1.0)
    return max(smoothed - (one if bandwidth < 0 else one * kernels[bandwidth, state, state]), 0.0), one


@subroutine
def _choose_smoothing(
    counts: np.ndarray,
    start: int,
    stop: int,
    shorter: np.ndarray,
    priors: np.ndarray,
    kernels: np.ndarray,
    cells: np.ndarray,
    smoothed: np.ndarray,
) -> tuple[int, float]:
    """The bandwidth and strength for the lines start..stop: each is changed while the likelihood rises."""
    size, lines = counts.shape[1], stop - start
    step = int(lines * 0.618) + 1  # visits the lines in a scattered order, so that the first few are a sample
    while math.gcd(step, lines) > 1:
        step += 1
    best, best_bandwidth, best_strength = -np.inf, -1, _FIRST_STRENGTH
    for bandwidth in range(-1, len(kernels)):
        used = 0
        for visit in range(lines):
            line = start + visit * step % lines
            total = _smooth(counts[line], kernels, bandwidth, smoothed)
            for state in range(size):
                if counts[line, state] > 0:
                    kept, one = _leave_out(counts[line, state], smoothed[state], kernels, bandwidth, state)
                    cells[0, used], cells[1, used] = counts[line, state], kept
                    cells[2, used], cells[3, used] = priors[shorter[line], state], total - one
                    used += 1
            if used + size > cells.shape[1]:
                break
        at, likelihood = best_strength, _likelihood(cells, used, _STRENGTHS[best_strength])
        for direction in (1, -1):
            while 0 <= at + direction < len(_STRENGTHS):
                trial = _likelihood(cells, used, _STRENGTHS[at + direction])
                if trial <= likelihood + 1e-9:
                    break
                at, likelihood = at + direction, trial
            if at != best_strength:
                break
        if likelihood <= best + 1e-9:
            break
        best, best_bandwidth, best_strength = likelihood, bandwidth, at
    return best_bandwidth, _STRENGTHS[best_strength]


@subroutine
def _likelihood(cells: np.ndarray, used: int, strength: float) -> float:
    result = 0.0
    for at in range(used):
        result += cells[0, at] * math.log(
            (cells[1, at] + strength * cells[2, at]) / (cells[3, at] + strength)
        )
    return result
