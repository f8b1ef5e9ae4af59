"""A quick proof that no order will do, for large graphs on which greedy orders fail only after seconds."""

import heapq
from collections import defaultdict

import numpy as np

from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.tree import MAX_AXES


def is_too_wide(graph: FactorGraph, counts: np.ndarray, active: np.ndarray, merged: np.ndarray) -> bool:
    """Whether every tree needs over `MAX_AXES` axes: no minor of a graph has a least degree above its width.

    The variables of each factor that is `merged` become one with its first; such factors must form a forest.
    """
    lengths = np.diff(graph.starts)
    leaves = np.repeat(np.arange(len(lengths)), lengths)
    firsts = graph.members[graph.starts[leaves]]
    others = graph.members
    kept = active[leaves] & (counts[firsts] > 1) & (counts[others] > 1) & (firsts != others)
    leaves = leaves[kept]
    firsts = firsts[kept]
    others = others[kept]
    roots = np.arange(len(counts))
    roots[others[merged[leaves]]] = firsts[merged[leaves]]
    for _ in range(len(counts).bit_length()):
        roots = roots[roots]
    neighbours = defaultdict[int, set[int]](set)
    for u, v in zip(roots[firsts].tolist(), roots[others].tolist(), strict=True):
        if u != v:
            neighbours[u].add(v)
            neighbours[v].add(u)
    return _has_dense_minor(neighbours)


def _has_dense_minor(neighbours: dict[int, set[int]]) -> bool:
    """Merge the vertex of least degree into its neighbour of least degree, until all degrees are high."""
    waiting = sorted((len(around), v) for v, around in neighbours.items())
    while waiting:
        degree, v = heapq.heappop(waiting)
        if v not in neighbours or degree != len(neighbours[v]):
            continue
        if degree > MAX_AXES:
            return True
        around = neighbours.pop(v)
        heir = min(around, key=lambda u: len(neighbours[u]), default=v)
        for u in around - {heir}:
            neighbours[u].add(heir)
            neighbours[heir].add(u)
        for u in around:
            neighbours[u].remove(v)
            heapq.heappush(waiting, (len(neighbours[u]), u))
    return False
