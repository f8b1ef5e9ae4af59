"""PC-stable (Colombo and Maathuis, 2014): drop the edges that tests of independence speak against."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, count
from typing import TypeAlias

import numpy as np
from scipy.special import chdtrc

from diffbayes.data.information import dependence
from diffbayes.errors import TooLargeError
from diffbayes.graph.walks import reachable
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Knowledge, Parents
from diffbayes.learning.structure.scores import MAX_TABLE_ENTRIES, Scorer
from diffbayes.runtime.progress import Stage

Test: TypeAlias = Callable[[int, int, Sequence[int]], bool]
"""Whether two variables are independent given some others."""


def g_test(scorer: Scorer, alpha: float) -> Test:
    """Where the rows are too few for a test, the two count as dependent."""
    rows = scorer.rows
    sizes = scorer.rows.sizes.tolist()

    def independent(one: int, other: int, given: Sequence[int]) -> bool:
        if math.prod(sizes[v] for v in (one, other, *given)) > MAX_TABLE_ENTRIES:
            return False
        statistic, freedom = dependence(rows, one, other, given)
        return bool(chdtrc(freedom, statistic / scorer.copies) > alpha) if freedom else True

    return independent


def score_test(scorer: Scorer) -> Test:
    """Independent if an arc between the two would not raise the score."""
    return lambda one, other, given: (
        -math.inf < scorer.family(one, (*given, other)) <= scorer.family(one, given)
    )


def search_pc(independent: Test, knowledge: Knowledge, progress: Stage, deadline: Deadline) -> Parents:
    """A graph of the class that the tests point to. Where they contradict each other, the first wins."""
    allowed = knowledge.allowed
    required = knowledge.required
    adjacent = [set(np.flatnonzero(line).tolist()) for line in allowed | allowed.T]
    separators: dict[tuple[int, int], tuple[int, ...]] = {}

    def is_separated(a: int, b: int, others: Iterable[int], size: int) -> bool:
        for given in combinations(sorted(others), size):
            if deadline.is_past():  # until its tests are over, PC has no graph to give
                raise TooLargeError(
                    "PC's tests did not end within `time_limit`",
                    "Raise that, lower `max_parents`, or take another `method`.",
                )
            if independent(a, b, given):
                separators[a, b] = separators[b, a] = given
                return True
        return False

    def collide(a: int, b: int, middle: int) -> bool:
        """A pair that is forbidden both ways has never been tested, so its separator is sought here."""
        if b in adjacent[a] or not (allowed[a, middle] or allowed[b, middle]):
            return False
        sizes = range(min(max(len(adjacent[a]), len(adjacent[b])), knowledge.max_parents) + 1)
        searches = (is_separated(a, b, adjacent[end], size) for size in sizes for end in (a, b))
        return ((a, b) in separators or any(searches)) and middle not in separators[a, b]

    for size in count():
        if size > knowledge.max_parents or all(len(own) <= size for own in adjacent):
            break
        before = [set(own) for own in adjacent]  # fixed for each size, which is what makes it stable
        for a, own in enumerate(before):
            for b in sorted(own):
                is_open = b in adjacent[a] and a not in required[b] and b not in required[a]
                if is_open and (size or a < b) and is_separated(a, b, own - {b} if size else (), size):
                    adjacent[a].remove(b)
                    adjacent[b].remove(a)
            progress(1 - (1 - a / len(before) / 2) / 2**size)
    colliding = (
        (parent, v)
        for v, own in enumerate(adjacent)
        for pair in combinations(sorted(own), 2)
        if collide(*pair, v)
        for parent in pair
    )
    known = [(u, v) for v, own in enumerate(required) for u in own]
    known += [(u, v) for v, own in enumerate(adjacent) for u in sorted(own) if not allowed[u, v]]
    graph = extension(adjacent, [*known, *colliding])
    return [[u for u in own if allowed[v, u]] for v, own in enumerate(graph)]


def extension(adjacent: list[set[int]], arcs: Iterable[tuple[int, int]]) -> Parents:
    """The skeleton with these `arcs`, and no new collider if that can be (Dor and Tarsi, 1992).

    An arc that would close a cycle with earlier ones is passed over.
    """
    directed: Parents = [[] for _ in adjacent]
    for parent, v in arcs:
        if parent not in directed[v] and v not in reachable([parent], directed):
            directed[v].append(parent)
    left = {v: set(own) for v, own in enumerate(adjacent)}
    parents: Parents = [[] for _ in adjacent]
    while left:
        sinks = [v for v, own in left.items() if not any(v in directed[u] for u in own)]
        harmless = (
            v for v in sinks if all(left[v] - {u} <= left[u] for u in left[v].difference(directed[v]))
        )
        sink = next(harmless, sinks[0])
        parents[sink] = sorted(left.pop(sink))
        for u in parents[sink]:
            left[u].remove(sink)
    return parents
