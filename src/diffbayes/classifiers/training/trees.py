"""Fitting tree members: a forest, whose trees are independent, and boosted trees, which mend each other."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.splitting import (
    CHILD,
    FEATURE,
    HIGH,
    LOW,
    TARGETS,
    TreeRows,
    TreeSpec,
    grow_tree,
    uniform,
)
from diffbayes.runtime.jit import kernel, subroutine

FOREST = TreeSpec(depth=24, leaves=2048, features=0, cuts=1, least_weight=0.9, ridge=0.0)
BOOSTED = TreeSpec(depth=7, leaves=128, features=0, cuts=24, least_weight=2.0, ridge=5.0)
_FOREST_FEATURES, _BOOSTED_FEATURES = 0.3, 0.25  # the share that each node tries
_FOREST_ROWS, _BOOSTED_ROWS = 1.0, 0.7
_MAX_FEATURES_TRIED = 16  # or the root of their number
_MAX_ROWS_A_TREE = 30_000
_BACK_OFF = 0.3  # rows' worth of its parent's class shares that each node of the forest gets
_TOTAL_RATE, _MAX_RATE = 24.0, 0.5  # of learning: over all boosted trees, and for one
_MAX_LEAVES_TIMES_CLASSES = 1 << 16
_LEAF_RIDGE = 2.0
_LONGEST_STEP = 4.0


class Trees(NamedTuple):
    members: PackedTrees
    offsets: (
        np.ndarray
    )  # by class: the log-odds that they lose, together, by being networks with the common prior
    gains: np.ndarray  # by feature


class _Leaves(NamedTuple):
    """Where rows go in one tree, and what they add up to there."""

    of_rows: np.ndarray
    weights: np.ndarray  # by node
    sums: np.ndarray  # (nodes, columns)
    guessed: np.ndarray  # the part of `sums` from rows that lack the feature which the node's parent asks for


def fit_forest(fine: FineData, count: int, rng: np.random.Generator) -> Trees:
    """Deep trees with cuts drawn at random. Each leaf's class shares are shrunk towards its ancestors'."""
    data, (rows, spec, seed, gains) = fine.data, _start(fine, FOREST, _FOREST_FEATURES, rng)
    truth, grown = np.eye(data.classes, dtype=np.float32)[data.labels], []
    for _ in range(count):
        _draw_targets(rows.targets, truth, data.weights, _projection(data.classes, rng), _FOREST_ROWS, seed)
        nodes = grow_tree(rows, spec, seed, gains)
        leaves = _route(nodes, rows.states, truth, data.weights, seed)
        grown.append(
            (nodes, *_masses(nodes, leaves, _backed_off(nodes, leaves, fine.class_shares, _BACK_OFF)))
        )
    members, offsets, gains = _pack(fine, grown, gains)
    return Trees(members, offsets / count, gains)


def fit_boosted(fine: FineData, count: int, rng: np.random.Generator) -> Trees:
    """Shallow trees, each a Newton step on the conditional likelihood of the product of those before it."""
    data, (rows, spec, seed, gains) = fine.data, _start(fine, BOOSTED, _BOOSTED_FEATURES, rng)
    chances, grown = np.tile(fine.class_shares, (len(data), 1)), []
    slopes = np.empty((len(data), 2 * data.classes), np.float32)
    _reweigh(chances, np.ones((1, data.classes)), np.zeros(len(data), np.uint32), data.labels, slopes)
    for _ in range(count):
        _draw_targets(rows.targets, slopes, data.weights, _projection(data.classes, rng), _BOOSTED_ROWS, seed)
        nodes = grow_tree(rows, spec, seed, gains)
        leaves = _route(nodes, rows.states, slopes, data.weights, seed)
        factors = _newton_factors(nodes, leaves, min(_TOTAL_RATE / count, _MAX_RATE), _LEAF_RIDGE)
        _reweigh(chances, factors, leaves.of_rows, data.labels, slopes)
        grown.append((nodes, *_masses(nodes, leaves, factors * fine.class_shares)))
    return _pack(fine, grown, gains)


def _start(
    fine: FineData, spec: TreeSpec, share: float, rng: np.random.Generator
) -> tuple[TreeRows, TreeSpec, np.ndarray, np.ndarray]:
    data, count = fine.data, len(fine.usable)
    targets = np.zeros((len(data), 1 + TARGETS), np.float32)
    rows = TreeRows(fine.states, fine.nominal[fine.usable], targets, min(data.classes - 1, TARGETS))
    tried = min(max(math.ceil(share * count), 2), max(_MAX_FEATURES_TRIED, math.isqrt(count)))
    leaves = min(spec.leaves, max(_MAX_LEAVES_TIMES_CLASSES // data.classes, 2 * data.classes))
    return (
        rows,
        spec._replace(features=tried, leaves=leaves),
        rng.integers(2**63, size=1, dtype=np.uint64),
        np.zeros(count),
    )


def _projection(classes: int, rng: np.random.Generator) -> np.ndarray:
    """(classes, TARGETS): contrasts that keep every distance if there are few classes, else random ones."""
    if classes == 2:
        return np.array([[1.0, 0, 0], [-1.0, 0, 0]])
    if classes <= 1 + TARGETS:
        return np.array([[1.0, 1, 1], [-1, -1, 1], [1, -1, -1], [-1, 1, -1]])[:classes]
    return rng.normal(size=(classes, TARGETS))


def _pack(fine: FineData, grown: list[tuple[np.ndarray, np.ndarray, np.ndarray]], gains: np.ndarray) -> Trees:
    all_nodes, masses, totals = zip(*grown, strict=True)
    nodes, by_feature = np.vstack(all_nodes), np.zeros(len(fine.nominal))
    is_split = nodes[:, CHILD] > 0
    nodes[is_split, FEATURE], by_feature[fine.usable] = fine.usable[nodes[is_split, FEATURE]], gains
    starts = np.cumsum([0, *map(len, all_nodes)])
    members = PackedTrees(fine.bins, fine.frequencies, nodes, starts, np.vstack(masses))
    return Trees(members, np.log(np.array(totals) / fine.class_shares).sum(axis=0), by_feature)


@kernel
def _draw_targets(
    targets: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    projection: np.ndarray,
    share: float,
    seed: np.ndarray,
) -> None:
    """Project the `values` of a random `share` of the rows. A heavy row is the more likely to be drawn."""
    share = min(share, _MAX_ROWS_A_TREE / len(weights))
    for row in range(len(weights)):
        chance, a, b, c = min(share * max(weights[row], 1.0), 1.0), 0.0, 0.0, 0.0
        weight = (uniform(seed) < chance) * weights[row] * share / chance
        for label in range(len(projection)):
            value = values[row, label] * weight / share
            a, b, c = (
                a + value * projection[label, 0],
                b + value * projection[label, 1],
                c + value * projection[label, 2],
            )
        targets[row, 0], targets[row, 1], targets[row, 2], targets[row, 3] = weight / share, a, b, c


@kernel
def _route(
    nodes: np.ndarray, states: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: np.ndarray
) -> _Leaves:
    """Send every row to a leaf. One that lacks a feature follows a random row that has it."""
    count, shape = len(weights), (len(nodes), values.shape[1])
    leaves = _Leaves(np.empty(count, np.uint32), np.zeros(len(nodes)), np.zeros(shape), np.zeros(shape))
    rows, others = np.arange(count).astype(np.uint32), np.empty(count, np.uint32)
    spans = np.zeros((len(nodes), 2), np.int64)
    spans[0, 1] = count
    for node in range(len(nodes)):
        start, stop, child = spans[node, 0], spans[node, 1], nodes[node, CHILD]
        own = rows[start:stop]
        if not child:
            for row in own:
                leaves.of_rows[row] = node
                leaves.weights[node] += weights[row]
                _add_row(leaves.sums[node], values[row], weights[row])
            continue
        column, low, high = states[nodes[node, FEATURE]], nodes[node, LOW], nodes[node, HIGH]
        inside, outside, share = np.uint64(0), np.uint64(0), -1.0
        for row in own:
            is_in = (low <= column[row]) & (column[row] <= high)
            if column[row] < 0:
                if share < 0:
                    parts = (own[:inside], others[:outside], own[inside + outside :])
                    share = _share_inside(column, parts, weights, low, high)
                is_in = uniform(seed) < share
                _add_row(leaves.guessed[child + 1 - is_in], values[row], weights[row])
            own[inside] = others[outside] = row
            inside, outside = inside + np.uint64(is_in), outside + np.uint64(not is_in)
        for moved in range(outside):
            own[inside + moved] = others[moved]
        spans[child, 0], spans[child + 1, 1] = start, stop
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
def _backed_off(nodes: np.ndarray, leaves: _Leaves, shares: np.ndarray, strength: float) -> np.ndarray:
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
def _newton_factors(nodes: np.ndarray, leaves: _Leaves, rate: float, ridge: float) -> np.ndarray:
    """What each node multiplies the classes' odds by.

    A child differs from its parent as the rows that have the feature show, whatever the others' classes are.
    """
    sums, guessed, classes = leaves.sums, leaves.guessed, leaves.sums.shape[1] // 2
    steps = np.empty((len(nodes), classes))
    for label in range(classes):
        curve = classes + label
        steps[0, label] = sums[0, label] / (sums[0, curve] + ridge)
        for node in range(len(nodes)):
            child = nodes[node, CHILD]
            if child:
                slope, other_slope = (
                    sums[child, label] - guessed[child, label],
                    sums[child + 1, label] - guessed[child + 1, label],
                )
                bend, other_bend = (
                    sums[child, curve] - guessed[child, curve],
                    sums[child + 1, curve] - guessed[child + 1, curve],
                )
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
def _reweigh(
    chances: np.ndarray, factors: np.ndarray, leaves: np.ndarray, labels: np.ndarray, slopes: np.ndarray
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
def _masses(nodes: np.ndarray, leaves: _Leaves, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """P(leaf, class), if the classes have these `odds` in each node; and P(class)."""
    masses, totals = np.empty(((len(nodes) + 1) // 2, odds.shape[1]), np.float32), np.zeros(odds.shape[1])
    whole, leaf = leaves.weights.sum(), 0
    for node in range(len(nodes)):
        if not nodes[node, CHILD]:
            scale = leaves.weights[node] / whole / odds[node].sum()
            for label in range(len(totals)):
                masses[leaf, label] = max(odds[node, label] * scale, 1e-20)
                totals[label] += masses[leaf, label]
            leaf += 1
    return masses, totals
