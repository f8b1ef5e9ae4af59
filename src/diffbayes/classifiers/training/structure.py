"""Which features are each feature's parents. The class is a parent of all, and is not listed."""

import math
from collections.abc import Callable

import numpy as np

from diffbayes.classifiers.training.sample import LabelledRows
from diffbayes.data.information import conditional_information, mutual_information
from diffbayes.errors import TooLargeError, bytes_text, counted
from diffbayes.network import DAG
from diffbayes.runtime.memory import machine_memory

Parents = dict[int, tuple[int, ...]]
"""A `DAG` in the making: every feature after its parents, with the most telling of those first."""

Learner = Callable[[LabelledRows, np.ndarray], Parents]
"""From the binned sample and the features that may be linked, to the parents of those features."""

MAX_TABLE_ENTRIES = 1 << 21
_WORKING_COPIES = 3  # of a network's tables while it is fitted


def learn(learner: Learner, data: LabelledRows, isolated: np.ndarray, networks: int = 1) -> DAG:
    """The learner's structure with the isolated features added, less parents that overfill a table.

    Refused if so many `networks` of its size would not fit in memory.
    """
    linkable = np.flatnonzero(~isolated)
    structure = learner(data, linkable) if len(linkable) else {}
    sizes = data.sizes.tolist()
    for feature, parents in structure.items():
        while parents and table_entries(sizes, feature, parents) > MAX_TABLE_ENTRIES:
            structure[feature] = parents = parents[:-1]
    entries = sum(table_entries(sizes, *family) for family in structure.items())
    if (needed := 8 * entries * (networks + _WORKING_COPIES)) > machine_memory() // 2:
        largest = max(structure, key=sizes.__getitem__)
        raise TooLargeError(
            f"the tables of {counted(networks, 'network')} for {sizes[-1]:,} classes need "
            f"{bytes_text(needed)}, over "
            f"half of this machine's memory; the column at position {largest} has {sizes[largest]:,} "
            "states. Merge "
            "rare categories or classes, or use BayesNetClassifier, whose tables are far smaller"
        )
    return DAG(structure | dict.fromkeys(np.flatnonzero(isolated).tolist(), ()))


def table_entries(sizes: list[int], feature: int, parents: tuple[int, ...]) -> int:
    """`sizes` ends with the class's."""
    return sizes[-1] * sizes[feature] * math.prod(sizes[parent] for parent in parents)


def naive(data: LabelledRows, features: np.ndarray) -> Parents:
    return dict.fromkeys(features.tolist(), ())


def star(data: LabelledRows, features: np.ndarray, root: int | None) -> Parents:
    """`root` as the parent of every other feature."""
    root = _most_relevant(data, features) if root is None else root
    return {root: ()} | {feature: (root,) for feature in features.tolist() if feature != root}


def spanning_tree(data: LabelledRows, features: np.ndarray, root: int | None, threads: int | None) -> Parents:
    """The maximum spanning tree on I(Xi; Xj | C). Of equal edges, the first in column order wins."""
    weights = conditional_information(data, features, data.class_at, threads)
    count = len(features)
    latest = int(np.searchsorted(features, _most_relevant(data, features) if root is None else root))
    structure: Parents = {int(features[latest]): ()}
    # Prim's method. The rule for ties orders all edges, so the tree is the one that Kruskal's would give.
    others = np.arange(count)
    best = np.full(count, -np.inf)
    best_pair = np.zeros(count, int)
    link = np.zeros(count, int)
    outside = np.ones(count, bool)
    for _ in range(count - 1):
        outside[latest] = False
        pair = np.minimum(others, latest) * count + np.maximum(others, latest)
        better = (weights[latest] > best) | ((weights[latest] == best) & (pair < best_pair))
        best[better] = weights[latest, better]
        best_pair[better] = pair[better]
        link[better] = latest
        tied = np.flatnonzero(outside & (best == best[outside].max()))
        latest = tied[best_pair[tied].argmin()]
        structure[int(features[latest])] = (int(features[link[latest]]),)
    return structure


def k_dependence(
    data: LabelledRows, features: np.ndarray, k: int, theta: float, threads: int | None
) -> Parents:
    """Features by falling I(X; C), each with up to `k` earlier ones. Ties go to the earlier column."""
    weights = conditional_information(data, features, data.class_at, threads)
    structure: Parents = {}
    earlier = np.zeros(len(features), bool)
    for at in np.argsort(-mutual_information(data, features, data.class_at), kind="stable"):
        candidates = np.flatnonzero(earlier & (weights[at] > theta))
        chosen = candidates[np.argsort(-weights[at, candidates], kind="stable")[:k]]
        structure[int(features[at])] = tuple(features[chosen].tolist())
        earlier[at] = True
    return structure


def k_tree(order: np.ndarray, weights: np.ndarray, k: int) -> Parents:
    """Each feature of `order` takes up to `k` parents from one earlier family, by `weights` above zero.

    Summing features out of such a network never builds a table larger than a family's.
    `weights` is indexed by position in `order`.
    """
    count = len(order)
    gains = np.column_stack([weights.clip(0), np.zeros(count)])
    families = np.full((count, k + 1), count)  # padded with the column of zeros
    families[:, 0] = np.arange(count)
    worth = 0.6 ** np.arange(k)[::-1]  # a further parent partly repeats the ones before it
    structure: Parents = {int(order[0]): ()}
    for at in range(1, count):
        offers = gains[at][families[:at]]
        family = (np.sort(offers)[:, 1:] @ worth).argmax()
        chosen = np.argsort(-offers[family], kind="stable")[:k]
        parents = families[family, chosen[offers[family, chosen] > 0]]
        families[at, 1 : 1 + len(parents)] = parents
        structure[int(order[at])] = tuple(order[parents].tolist())
    return structure


def _most_relevant(data: LabelledRows, features: np.ndarray) -> int:
    return int(features[mutual_information(data, features, data.class_at).argmax()])
