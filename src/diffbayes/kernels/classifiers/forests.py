"""Growing a forest and boosted trees."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Bytes2, Codes, Codes2, Floats, Floats2, Singles2, Words
from diffbayes.kernels.classifiers.splitting import (
    CHILD,
    FEATURE,
    HIGH,
    LOW,
    uniform,
)
from diffbayes.kernels.jit import kernel, subroutine

_MAX_ROWS_A_TREE = 30_000
_LONGEST_STEP = 4.0


class _Leaves(NamedTuple):
    """Where rows go in one tree, and what they add up to there."""

    of_rows: Annotated[np.ndarray, np.uint32, 1]
    weights: Floats  # by node
    sums: Floats2  # (nodes, columns)
    guessed: Floats2  # the part of `sums` from rows that lack the feature which the node's parent asks for


@kernel
def draw_targets(
    targets: Singles2,
    values: Singles2,
    weights: Floats,
    projection: Floats2,
    share: float,
    seed: Words,
) -> None:
    """Project the `values` of a random `share` of the rows. A heavy row is the more likely to be drawn."""
    share = min(share, _MAX_ROWS_A_TREE / len(weights))
    for row in range(len(weights)):
        chance = min(share * max(weights[row], 1.0), 1.0)
        a = 0.0
        b = 0.0
        c = 0.0
        weight = (uniform(seed) < chance) * weights[row] * share / chance
        for label in range(len(projection)):
            value = values[row, label] * weight / share
            a = a + value * projection[label, 0]
            b = b + value * projection[label, 1]
            c = c + value * projection[label, 2]
        targets[row, 0] = weight / share
        targets[row, 1] = a
        targets[row, 2] = b
        targets[row, 3] = c


@kernel
def route(nodes: Codes2, states: Bytes2, values: Singles2, weights: Floats, seed: Words) -> _Leaves:
    """Send every row to a leaf. One that lacks a feature follows a random row that has it."""
    count = len(weights)
    shape = (len(nodes), values.shape[1])
    leaves = _Leaves(np.empty(count, np.uint32), np.zeros(len(nodes)), np.zeros(shape), np.zeros(shape))
    rows = np.arange(count).astype(np.uint32)
    others = np.empty(count, np.uint32)
    spans = np.zeros((len(nodes), 2), np.int64)
    spans[0, 1] = count
    for node in range(len(nodes)):
        start = spans[node, 0]
        stop = spans[node, 1]
        child = nodes[node, CHILD]
        own = rows[start:stop]
        if not child:
            for row in own:
                leaves.of_rows[row] = node
                leaves.weights[node] += weights[row]
                _add_row(leaves.sums[node], values[row], weights[row])
            continue
        column = states[nodes[node, FEATURE]]
        low = nodes[node, LOW]
        high = nodes[node, HIGH]
        inside = np.uint64(0)
        outside = np.uint64(0)
        share = -1.0
        for row in own:
            is_in = (low <= column[row]) & (column[row] <= high)
            if column[row] < 0:
                if share < 0:
                    parts = (own[:inside], others[:outside], own[inside + outside :])
                    share = _share_inside(column, parts, weights, low, high)
                is_in = uniform(seed) < share
                _add_row(leaves.guessed[child + 1 - is_in], values[row], weights[row])
            own[inside] = others[outside] = row
            inside = inside + np.uint64(is_in)
            outside = outside + np.uint64(not is_in)
        for moved in range(outside):
            own[inside + moved] = others[moved]
        spans[child, 0] = start
        spans[child + 1, 1] = stop
        spans[child, 1] = spans[child + 1, 0] = start + np.int64(inside)
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        if child:
            for column_at in range(shape[1]):
                leaves.sums[node, column_at] = (
                    leaves.sums[child, column_at] + leaves.sums[child + 1, column_at]
                )
    return leaves


@subroutine
def _add_row(sums: np.ndarray, values: np.ndarray, weight: float) -> None:
    for at in range(len(sums)):
        sums[at] += weight * values[at]


@subroutine
def _share_inside(
    states: np.ndarray, parts: tuple[np.ndarray, ...], weights: np.ndarray, low: int, high: int
) -> float:
    inside = known = 1e-9
    for rows in parts:
        for row in rows:
            inside += weights[row] * (low <= states[row] <= high)
            known += weights[row] * (states[row] >= 0)
    return inside / known


@kernel
def backed_off(nodes: Codes2, leaves: _Leaves, shares: Floats, strength: float) -> np.ndarray:
    """P(class | node)."""
    chances = np.empty(leaves.sums.shape)
    for label in range(len(shares)):  # assigning an array would take seconds longer to compile
        chances[0, label] = shares[label]
    for node in range(len(nodes)):
        first = nodes[node, CHILD]
        if first:
            for child in range(first, first + 2):
                total = leaves.sums[child].sum() + strength
                for label in range(len(shares)):
                    above = 0.98 * chances[node, label] + 0.02 * shares[label]
                    chances[child, label] = (leaves.sums[child, label] + strength * above) / total
    return chances


@kernel
def newton_factors(nodes: Codes2, leaves: _Leaves, rate: float, ridge: float) -> np.ndarray:
    """What each node multiplies the classes' odds by.

    A child differs from its parent as the rows that have the feature show, whatever the others' classes are.
    """
    sums = leaves.sums
    guessed = leaves.guessed
    classes = leaves.sums.shape[1] // 2
    steps = np.empty((len(nodes), classes))
    for label in range(classes):
        curve = classes + label
        steps[0, label] = sums[0, label] / (sums[0, curve] + ridge)
        for node in range(len(nodes)):
            child = nodes[node, CHILD]
            if child:
                slope = sums[child, label] - guessed[child, label]
                other_slope = sums[child + 1, label] - guessed[child + 1, label]
                bend = sums[child, curve] - guessed[child, curve]
                other_bend = sums[child + 1, curve] - guessed[child + 1, curve]
                base = steps[node, label] - (slope + other_slope) / (bend + other_bend + ridge)
                steps[child, label] = base + slope / (bend + ridge)
                steps[child + 1, label] = base + other_slope / (other_bend + ridge)
    rate *= (
        classes - 1
    ) / classes  # the classes' steps are taken at once, and each counts against the others
    for node in range(len(nodes)):
        for label in range(classes):
            steps[node, label] = math.exp(min(max(rate * steps[node, label], -_LONGEST_STEP), _LONGEST_STEP))
    return steps


@kernel
def reweigh(
    chances: Floats2,
    factors: Floats2,
    leaves: Annotated[np.ndarray, np.uint32, 1],
    labels: Codes,
    slopes: Singles2,
) -> None:
    """Multiply a tree in, and write the log-likelihood's first and second derivatives by class."""
    classes = chances.shape[1]
    for row in range(len(chances)):
        total = 0.0
        for label in range(classes):
            chances[row, label] *= factors[leaves[row], label]
            total += chances[row, label]
        scale = 1 / total
        for label in range(classes):
            chance = chances[row, label] = max(chances[row, label] * scale, 1e-12)
            slopes[row, label] = (labels[row] == label) - chance
            slopes[row, classes + label] = chance * (1 - chance)


@kernel
def leaf_masses(nodes: Codes2, leaves: _Leaves, odds: Floats2) -> tuple[np.ndarray, np.ndarray]:
    """P(leaf, class), if the classes have these `odds` in each node; and P(class)."""
    masses = np.empty(((len(nodes) + 1) // 2, odds.shape[1]), np.float32)
    totals = np.zeros(odds.shape[1])
    whole = leaves.weights.sum()
    leaf = 0
    for node in range(len(nodes)):
        if not nodes[node, CHILD]:
            scale = leaves.weights[node] / whole / odds[node].sum()
            for label in range(len(totals)):
                masses[leaf, label] = max(odds[node, label] * scale, 1e-20)
                totals[label] += masses[leaf, label]
            leaf += 1
    return masses, totals
