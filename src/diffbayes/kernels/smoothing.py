"""Back-off smoothing: each level of a table has one parent more, and is shrunk towards the one before.

    P(x | context) = (count + m P(x | shorter context)) / (total + m)

Counts may first be spread over neighbouring bins by a kernel. Leave-one-out likelihood chooses m and the
kernel.
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Floats2, Floats3, Ints
from diffbayes.kernels.jit import deferred_kernel, subroutine

NO_KERNELS = np.empty((0, 0, 0))

_STRENGTHS = np.array([0.3, 1, 3, 10, 30, 100, 300, 1000, 10000])
_FIRST_STRENGTH = 3
_CELLS_TO_CHOOSE_BY = 400


class Levels(NamedTuple):
    """A line of counts for each context of each level. Line 0 is for all rows."""

    counts: Floats2  # (lines, states)
    shorter: Ints  # the line that each backs off to
    ends: Ints  # level i has the lines from ends[i] to ends[i + 1]


@deferred_kernel(lambda size, groups, parent_sizes: 1e3 * len(groups) * parent_sizes.prod(dtype=float))
def empty_levels(size: int, group_classes: Ints, parent_sizes: Ints) -> Levels:
    """Levels by class (empty if each has one group), by group, then with each parent added as the slowest."""
    groups = len(group_classes)
    classes = group_classes[-1] + 1
    ends = np.ones(len(parent_sizes) + 3, np.int64)
    ends[1] = 1 + classes if groups > classes else 1
    ends[2] = ends[1] + groups
    for level in range(len(parent_sizes)):
        ends[level + 3] = ends[level + 2] + (ends[level + 2] - ends[level + 1]) * parent_sizes[level]
    shorter = np.zeros(ends[-1], np.int64)
    for group in range(groups if groups > classes else 0):
        shorter[ends[1] + group] = 1 + group_classes[group]
    for level in range(2, len(ends) - 1):
        for line in range(ends[level], ends[level + 1]):
            shorter[line] = ends[level - 1] + (line - ends[level]) % (ends[level] - ends[level - 1])
    return Levels(np.zeros((ends[-1], size)), shorter, ends)


@deferred_kernel(lambda levels, pseudo_count, kernels: 2e4 * levels.counts.size * (1 + kernels.size))
def back_off(levels: Levels, pseudo_count: float, kernels: Floats3) -> tuple[np.ndarray, np.ndarray, float]:
    """Each line's probabilities; the same with one row of each cell left out; and the last level's m.

    `kernels` (bandwidths, from, to) are tried narrowest first. A `pseudo_count` replaces all backing off.
    """
    counts, shorter, ends = levels
    size = counts.shape[1]
    total = 0.0
    strength = 0.0
    full = np.empty(counts.shape)
    reduced = np.empty(counts.shape)
    cells = np.empty((4, _CELLS_TO_CHOOSE_BY + 2 * size))
    for state in range(size):
        total += counts[0, state] + 1
    for state in range(size):
        full[0, state] = reduced[0, state] = 1 / size if pseudo_count else (counts[0, state] + 1) / total
    for level in range(len(ends) - 1):
        bandwidth = -1
        strength = pseudo_count * size
        if ends[level] < ends[level + 1] and not pseudo_count:
            bandwidth, strength = _choose_smoothing(levels, level, reduced, kernels, cells, full[ends[level]])
        for line in range(ends[level], ends[level + 1]):
            prior = 0 if pseudo_count else shorter[line]
            total = _smooth(counts[line], kernels, bandwidth, full[line])
            for state in range(size):
                if counts[line, state] > 0:
                    kept, one = _leave_out(counts[line, state], full[line, state], kernels, bandwidth, state)
                    reduced[line, state] = (kept + strength * reduced[prior, state]) / (
                        total - one + strength
                    )
            scale = 1 / (total + strength)
            for state in range(size):
                full[line, state] = (full[line, state] + strength * full[prior, state]) * scale
    return full, reduced, strength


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
    levels: Levels,
    level: int,
    priors: np.ndarray,
    kernels: np.ndarray,
    cells: np.ndarray,
    smoothed: np.ndarray,
) -> tuple[int, float]:
    """The bandwidth and strength for one level: each is changed while the likelihood rises."""
    counts = levels.counts
    shorter = levels.shorter
    start = levels.ends[level]
    stop = levels.ends[level + 1]
    size = counts.shape[1]
    lines = stop - start
    step = int(lines * 0.618) + 1  # visits the lines in a scattered order, so that the first few are a sample
    while math.gcd(step, lines) > 1:
        step += 1
    best = -np.inf
    best_bandwidth = -1
    best_strength = _FIRST_STRENGTH
    for bandwidth in range(-1, len(kernels)):
        used = 0
        for visit in range(lines):
            line = start + visit * step % lines
            total = _smooth(counts[line], kernels, bandwidth, smoothed)
            for state in range(size):
                if counts[line, state] > 0:
                    kept, one = _leave_out(counts[line, state], smoothed[state], kernels, bandwidth, state)
                    cells[0, used] = counts[line, state]
                    cells[1, used] = kept
                    cells[2, used] = priors[shorter[line], state]
                    cells[3, used] = total - one
                    used += 1
            if used + size > cells.shape[1]:
                break
        at = best_strength
        likelihood = _likelihood(cells, used, _STRENGTHS[best_strength])
        for direction in (1, -1):
            while 0 <= at + direction < len(_STRENGTHS):
                trial = _likelihood(cells, used, _STRENGTHS[at + direction])
                if trial <= likelihood + 1e-9:
                    break
                at += direction
                likelihood = trial
            if at != best_strength:
                break
        if likelihood <= best + 1e-9:
            break
        best = likelihood
        best_bandwidth = bandwidth
        best_strength = at
    return best_bandwidth, _STRENGTHS[best_strength]


@subroutine
def _likelihood(cells: np.ndarray, used: int, strength: float) -> float:
    result = 0.0
    for at in range(used):
        result += cells[0, at] * math.log(
            (cells[1, at] + strength * cells[2, at]) / (cells[3, at] + strength)
        )
    return result
