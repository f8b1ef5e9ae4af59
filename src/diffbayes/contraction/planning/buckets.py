"""Variable elimination in plain Python: a greedy order, and the steps that follow from it."""

import heapq
import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

# Beyond these, no memory holds a tensor and its fill-in is not worth counting.
_MOST_NEIGHBOURS = 32
_MOST_ENTRIES = 2**32

Scope = tuple[int, ...]
Neighbours = dict[int, set[int]]
Heuristic = Callable[[set[int], Neighbours, Sequence[int]], float]


class Step(NamedTuple):
    """Nodes are numbered: the leaves, then the steps. The last step is the root."""

    left: int
    right: int
    kept: frozenset[int]
    summed: int | None  # the variable that this step eliminates
    entries: int
    multiplies: int


def _new_edges(around: set[int], neighbours: Neighbours, counts: Sequence[int]) -> float:
    return sum(len(around - neighbours[u]) - 1 for u in around)


def _new_entries(around: set[int], neighbours: Neighbours, counts: Sequence[int]) -> float:
    return sum(counts[u] * counts[w] for u, w in combinations(around, 2) if w not in neighbours[u])


HEURISTICS: tuple[Heuristic, ...] = (_new_entries, _new_edges, lambda *_: 0)
"""Weighted min-fill, min-fill and min-size. Each breaks its ties by the size of the product."""


def greedy_order(
    scopes: Sequence[Scope], counts: Sequence[int], late: Sequence[bool], heuristic: Heuristic
) -> list[int] | None:
    """The `late` variables come last. None if a tensor would be beyond any memory."""
    neighbours: Neighbours = {}
    for scope in scopes:
        for v in scope:
            neighbours.setdefault(v, set()).update(u for u in scope if u != v)

    def score(v: int) -> tuple[bool, float, float, int]:
        around = neighbours[v]
        if len(around) > _MOST_NEIGHBOURS or (size := math.prod([counts[u] for u in around])) > _MOST_ENTRIES:
            return late[v], math.inf, math.inf, v
        return late[v], heuristic(around, neighbours, counts), size * counts[v], v

    scores = {v: score(v) for v in neighbours}
    waiting = sorted(scores.values())
    order = []
    while waiting:
        best = heapq.heappop(waiting)
        if scores.get(v := best[-1]) is not best:  # it has a newer score
            continue
        if best[1] == math.inf:
            return None
        order.append(v)
        around = neighbours.pop(v)
        changed = set(around)
        for u in around:
            neighbours[u].remove(v)
            for w in around - neighbours[u] - {u}:
                changed |= neighbours[u] & neighbours[w]
                neighbours[u].add(w)
        del scores[v]
        for u in changed - {v}:
            scores[u] = score(u)
            heapq.heappush(waiting, scores[u])
    return order


def bucket_steps(scopes: Sequence[Scope], counts: Sequence[int], order: Sequence[int]) -> list[Step]:
    """For each variable in turn, multiply the tensors that have it, smallest first, and sum it out.

    Each variable must be in two leaves at least, and two leaves at least must be plain numbers.
    """
    position = {v: at for at, v in enumerate(order)}
    buckets: list[list[tuple[int, int, frozenset[int]]]] = [[] for _ in range(len(order) + 1)]

    def file(node: int, axes: frozenset[int]) -> None:
        first = min([position[v] for v in axes], default=len(order))
        buckets[first].append((math.prod([counts[v] for v in axes]), node, axes))

    for leaf, scope in enumerate(scopes):
        file(leaf, frozenset(scope))
    steps: list[Step] = []
    for v, bucket in zip([*order, None], buckets, strict=True):
        (_, node, axes), *others = sorted(bucket)
        for _, other, own in others:
            axes = axes | own
            summed = v if other == others[-1][1] else None
            entries = multiplies = math.prod([counts[u] for u in axes])
            if summed is not None:
                axes = axes - {summed}
                entries = multiplies // counts[summed]
            steps.append(Step(node, other, axes, summed, entries, multiplies))
            node = len(scopes) + len(steps) - 1
        if v is not None:
            file(node, axes)
    return steps
