"""Growing one decision tree on binned rows, by least squares."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Bytes2, Flags, Floats, Singles2, Words
from diffbayes.kernels.jit import inlined, kernel, subroutine

MAX_STATES = 127  # states are held as single bytes
TARGETS = 3  # more are projected onto so many, which makes the search as quick for any number of classes
FEATURE, LOW, HIGH, CHILD = range(4)
"""A node's columns. States from LOW to HIGH go to CHILD, others to the node after it. A leaf has none."""


class TreeSpec(NamedTuple):
    depth: int
    leaves: int
    features: int  # that each node tries
    cuts: int  # that it tries for each of them
    least_weight: float  # of a leaf
    ridge: float  # weight at zero, added to each side of a split


class TreeRows(NamedTuple):
    states: Bytes2  # (features, rows) int8; -1 if missing
    nominal: Flags
    targets: Singles2  # (rows, 1 + TARGETS): the row's weight in this tree, and its targets times that
    width: int  # how many of the targets are in use


class _Histogram(NamedTuple):
    sums: np.ndarray  # of the targets by state, with the missing in the last line
    found: np.ndarray  # room to list the states that have any


class _Split(NamedTuple):
    gain: float
    low: int
    high: int
    share: float  # of the known weight, from low to high


@kernel
def grow_tree(data: TreeRows, spec: TreeSpec, seed: Words, gains: Floats) -> np.ndarray:
    """The nodes, breadth first; each split adds its gain to its feature's `gains`. `seed` is moved on.

    A split is judged on the rows that have its feature. The others then take a side at random, so that being
    missing says nothing about a row's leaf.
    """
    rows = np.flatnonzero(data.targets[:, 0]).astype(np.uint32)
    most = 2 * min(spec.leaves, max(len(rows), 1)) - 1
    nodes = np.zeros((most, 4), np.int32)
    spans = np.zeros((most, 3), np.int64)
    features = np.arange(len(data.states))
    others = np.empty_like(rows)
    histogram = _Histogram(
        np.zeros((MAX_STATES + 1, 1 + TARGETS), np.float32), np.empty(MAX_STATES, np.uint8)
    )
    spans[0, 1] = len(rows)
    count = 1
    for node in range(most):
        if node == count or count == most:
            break
        start = spans[node, 0]
        stop = spans[node, 1]
        depth = spans[node, 2]
        own = rows[start:stop]
        if depth == spec.depth or _is_settled(data, own, spec):
            continue
        best = _Split(0.0, 0, 0, 0.0)
        chosen = 0
        tried = 0
        for at in range(min(len(features), 4 * spec.features)):
            drawn = at + int(uniform(seed) * (len(features) - at))
            feature = features[drawn]
            features[drawn] = features[at]
            features[at] = feature
            split = _best_split(data, feature, own, spec, histogram, seed)
            if split.gain > best.gain:
                best = split
                chosen = feature
            tried += split.gain > 0
            if tried == spec.features:
                break
        if best.gain > 0:
            middle = start + _partition(data.states[chosen], own, others, best, seed)
            nodes[node, FEATURE] = chosen
            nodes[node, CHILD] = count
            nodes[node, LOW] = best.low
            nodes[node, HIGH] = best.high
            spans[count, 0] = start
            spans[count, 1] = middle
            spans[count, 2] = depth + 1
            spans[count + 1, 0] = middle
            spans[count + 1, 1] = stop
            spans[count + 1, 2] = depth + 1
            gains[chosen] += best.gain
            count += 2
    return nodes[:count]


@subroutine
def uniform(seed: np.ndarray) -> float:
    """The next number of a linear congruential generator, whose state is `seed[0]`."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(seed[0] >> np.uint64(11)) * 2.0**-53


@subroutine
def _is_settled(data: TreeRows, rows: np.ndarray, spec: TreeSpec) -> bool:
    """Whether the rows are too light to split, or all have the same target."""
    targets = data.targets
    weight = 0.0
    differ = False
    for row in rows:
        weight += targets[row, 0]
        for at in range(1, 3):
            across = targets[row, at] * targets[rows[0], 0] - targets[rows[0], at] * targets[row, 0]
            differ |= abs(across) > 1e-5 * targets[row, 0] * targets[rows[0], 0]
        if differ and weight >= 2 * spec.least_weight:
            return False
    return True


@inlined
def _fill(histogram: _Histogram, data: TreeRows, feature: int, rows: np.ndarray) -> int:
    """Add up the targets by state, and count the states found. Deep in a tree those are few."""
    states = data.states[feature]
    targets = data.targets
    first = np.uint8(MAX_STATES)
    last = np.int8(-1)
    sums, found = histogram
    count = np.uint64(0)
    for row in rows:
        state = states[row]
        line = np.uint8(state & MAX_STATES)
        first = min(first, line)
        last = max(last, state)
        sums[line, 0] += targets[row, 0]
        sums[line, 1] += targets[row, 1]
        if data.width > 1:
            sums[line, 2] += targets[row, 2]
            sums[line, 3] += targets[row, 3]
    for state in range(np.uint64(first), np.uint64(last + 1)):
        found[count] = state
        count += np.uint64(sums[state, 0] > 0)
    return int(count)


@inlined
def _best_split(
    data: TreeRows, feature: int, rows: np.ndarray, spec: TreeSpec, histogram: _Histogram, seed: np.ndarray
) -> _Split:
    """One category against the rest, or the best of some evenly spaced cuts. Leaves `histogram` empty."""
    states = histogram.found[: _fill(histogram, data, feature, rows)]
    sums = histogram.sums
    best = _Split(0.0, 0, 0, 0.0)
    nominal = data.nominal[feature]
    chance = uniform(seed)
    if not len(states):
        return best
    whole = whole_a = whole_b = whole_c = 0.0
    for state in states:
        whole = whole + sums[state, 0]
        whole_a = whole_a + sums[state, 1]
        whole_b = whole_b + sums[state, 2]
        whole_c = whole_c + sums[state, 3]
    unsplit = (whole_a**2 + whole_b**2 + whole_c**2) / (whole + spec.ridge)
    stride = 1.0 if nominal else max(1.0, (states[-1] - states[0]) / spec.cuts)
    due = states[0] + stride * chance
    weight = 0.0
    a = 0.0
    b = 0.0
    c = 0.0
    for at in range(len(states)):
        state = states[at]
        following = states[min(at + 1, len(states) - 1)]
        if nominal:
            weight = a = b = c = 0.0
        weight = weight + sums[state, 0]
        a = a + sums[state, 1]
        b = b + sums[state, 2]
        c = c + sums[state, 3]
        sums[state, 0] = sums[state, 1] = sums[state, 2] = sums[state, 3] = 0.0
        if not nominal and (following <= due or following == state):
            continue
        low, high = (int(state), int(state)) if nominal else (0, int(due))
        while due < following:
            due += stride
        if min(weight, whole - weight) >= spec.least_weight:
            rest = (whole_a - a) ** 2 + (whole_b - b) ** 2 + (whole_c - c) ** 2
            gain = (a * a + b * b + c * c) / (weight + spec.ridge) + rest / (whole - weight + spec.ridge)
            if gain - unsplit > best.gain + 1e-9:
                best = _Split(gain - unsplit, low, high, weight / whole)
    return best


@subroutine
def _partition(
    states: np.ndarray, rows: np.ndarray, others: np.ndarray, split: _Split, seed: np.ndarray
) -> int:
    """Move the rows of the first child to the front, in their order, and give their number."""
    inside = outside = np.uint64(0)
    for row in rows:
        state = states[row]
        is_in = (split.low <= state) & (state <= split.high) if state >= 0 else uniform(seed) < split.share
        rows[inside] = others[outside] = row
        inside = inside + np.uint64(is_in)
        outside = outside + np.uint64(not is_in)
    for at in range(outside):
        rows[inside + np.uint64(at)] = others[at]
    return int(inside)
