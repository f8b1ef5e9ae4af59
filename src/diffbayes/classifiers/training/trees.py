"""Fitting tree members: a forest, whose trees are independent, and boosted trees, which mend each other."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.classifiers.training.fine import FineData
from diffbayes.kernels.classifiers.forests import (
    backed_off,
    draw_targets,
    leaf_masses,
    newton_factors,
    reweigh,
    route,
)
from diffbayes.kernels.classifiers.splitting import (
    CHILD,
    FEATURE,
    TARGETS,
    TreeRows,
    TreeSpec,
    grow_tree,
)

FOREST = TreeSpec(depth=24, leaves=2048, features=0, cuts=1, least_weight=0.9, ridge=0.0)
BOOSTED = TreeSpec(depth=7, leaves=128, features=0, cuts=24, least_weight=2.0, ridge=5.0)
_FOREST_FEATURES = 0.3  # the share that each node tries
_BOOSTED_FEATURES = 0.25
_FOREST_ROWS = 1.0
_BOOSTED_ROWS = 0.7
_MAX_FEATURES_TRIED = 16  # or the root of their number
_BACK_OFF = 0.3  # rows' worth of its parent's class shares that each node of the forest gets
_TOTAL_RATE = 24.0  # of learning, over all boosted trees
_MAX_RATE = 0.5  # for one tree
_MAX_LEAVES_TIMES_CLASSES = 1 << 16
_LEAF_RIDGE = 2.0


class Trees(NamedTuple):
    members: PackedTrees
    offsets: (
        np.ndarray
    )  # by class: the log-odds that they lose, together, by being networks with the common prior
    gains: np.ndarray  # by feature


def fit_forest(fine: FineData, count: int, rng: np.random.Generator) -> Trees:
    """Deep trees with cuts drawn at random. Each leaf's class shares are shrunk towards its ancestors'."""
    data = fine.data
    rows, spec, seed, gains = _start(fine, FOREST, _FOREST_FEATURES, rng)
    truth = np.eye(data.classes, dtype=np.float32)[data.labels]
    grown = []
    for _ in range(count):
        draw_targets(rows.targets, truth, data.weights, _projection(data.classes, rng), _FOREST_ROWS, seed)
        nodes = grow_tree(rows, spec, seed, gains)
        leaves = route(nodes, rows.states, truth, data.weights, seed)
        grown.append(
            (nodes, *leaf_masses(nodes, leaves, backed_off(nodes, leaves, fine.class_shares, _BACK_OFF)))
        )
    members, offsets, gains = _pack(fine, grown, gains)
    return Trees(members, offsets / count, gains)


def fit_boosted(fine: FineData, count: int, rng: np.random.Generator) -> Trees:
    """Shallow trees, each a Newton step on the conditional likelihood of the product of those before it."""
    data = fine.data
    rows, spec, seed, gains = _start(fine, BOOSTED, _BOOSTED_FEATURES, rng)
    chances = np.tile(fine.class_shares, (len(data), 1))
    grown = []
    slopes = np.empty((len(data), 2 * data.classes), np.float32)
    reweigh(chances, np.ones((1, data.classes)), np.zeros(len(data), np.uint32), data.labels, slopes)
    for _ in range(count):
        draw_targets(rows.targets, slopes, data.weights, _projection(data.classes, rng), _BOOSTED_ROWS, seed)
        nodes = grow_tree(rows, spec, seed, gains)
        leaves = route(nodes, rows.states, slopes, data.weights, seed)
        factors = newton_factors(nodes, leaves, min(_TOTAL_RATE / count, _MAX_RATE), _LEAF_RIDGE)
        reweigh(chances, factors, leaves.of_rows, data.labels, slopes)
        grown.append((nodes, *leaf_masses(nodes, leaves, factors * fine.class_shares)))
    return _pack(fine, grown, gains)


def _start(
    fine: FineData, spec: TreeSpec, share: float, rng: np.random.Generator
) -> tuple[TreeRows, TreeSpec, np.ndarray, np.ndarray]:
    data = fine.data
    count = len(fine.usable)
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
    nodes = np.vstack(all_nodes)
    by_feature = np.zeros(len(fine.nominal))
    is_split = nodes[:, CHILD] > 0
    nodes[is_split, FEATURE] = fine.usable[nodes[is_split, FEATURE]]
    by_feature[fine.usable] = gains
    starts = np.cumsum([0, *map(len, all_nodes)])
    members = PackedTrees(fine.bins, fine.frequencies, nodes, starts, np.vstack(masses))
    return Trees(members, np.log(np.array(totals) / fine.class_shares).sum(axis=0), by_feature)
