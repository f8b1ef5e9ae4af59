"""Variable elimination in which a bucket that is too large is split (Dechter and Rish, 2003): the shapes.

The order is chosen along with the splits. Its graph therefore stays sparse, however wide the problem is.
"""

import heapq
import math
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

_CROWDED = 48  # neighbours, beyond which counting the fill-in takes longer than it is worth
_MOST_ATTEMPTS = 6
_SIZE_SHARE = 0.3
_NOISE = 0.7
_AFTER_ALL_THAT_FIT = 1e3


class MiniBucket(NamedTuple):
    scope: frozenset[int]
    items: list[int]  # the tables are numbered first, and then each mini-bucket's message
    entries: int


Buckets = dict[int, list[MiniBucket]]
"""The mini-buckets of each variable, in the order of elimination."""


def total_entries(buckets: Buckets) -> int:
    return sum(mini.entries for minis in buckets.values() for mini in minis)


def better_buckets(
    sizes: Mapping[int, int], scopes: Sequence[Collection[int]], entries: float, variant: int = 0
) -> Iterator[Buckets]:
    """After each attempt, the fewest splits so far for about so many `entries`. A table is never split."""
    # Few buckets reach the limit, so the first one tried leaves room to raise it.
    limit = max(entries / max(len(sizes), 1), 4.0)
    best = latest = partition(sizes, scopes, limit, variant)
    yield best
    for _ in range(_MOST_ATTEMPTS):
        if not _splits(best):
            break
        room = entries / total_entries(latest)
        limit *= max(room, 2) if room > 1 else 0.9 * room
        latest = partition(sizes, scopes, limit, variant)
        if total_entries(latest) <= max(entries, total_entries(best)) and _splits(latest) < _splits(best):
            best = latest
        yield best


def _splits(buckets: Buckets) -> int:
    return sum(map(len, buckets.values())) - len(buckets)


def partition(
    sizes: Mapping[int, int], scopes: Sequence[Collection[int]], limit: float, variant: int = 0
) -> Buckets:
    """Eliminate by min-fill, with at most `limit` entries in a mini-bucket unless one table has more.

    Each `variant` above 0 perturbs the order in its own way.
    """
    rng = random.Random(variant)
    jitter = {v: _NOISE * rng.random() if variant else 0.0 for v in sizes}
    items = [frozenset(scope) for scope in scopes]
    holders = {v: set[int]() for v in sizes}
    neighbours = {v: {v} for v in sizes}
    logs = {v: math.log(size) for v, size in sizes.items()}
    log_limit = math.log(limit)

    def enter(item: int) -> None:
        for v in items[item]:
            holders[v].add(item)
            neighbours[v] |= items[item]

    def score(v: int) -> float:
        around = neighbours[v]
        if len(around) > _CROWDED:
            return 2 * _AFTER_ALL_THAT_FIT + len(around)
        fill_in = (len(around) ** 2 - sum([len(around & neighbours[u]) for u in around])) / 2
        log_size = sum(map(logs.__getitem__, around))
        late = _AFTER_ALL_THAT_FIT if log_size > log_limit and fill_in else 0.0
        return late + math.log1p(fill_in) + _SIZE_SHARE * log_size + jitter[v]

    for item in range(len(items)):
        enter(item)
    scores = {v: score(v) for v in sizes}
    waiting = sorted((value, v) for v, value in scores.items())
    buckets = Buckets()
    while waiting:
        value, v = heapq.heappop(waiting)
        if v in buckets or value != scores[v]:
            continue
        buckets[v] = _split(v, {item: items[item] for item in sorted(holders[v])}, sizes, limit)
        for mini in buckets[v]:
            for u in mini.scope:
                holders[u].difference_update(mini.items)
            items.append(mini.scope - {v})
            enter(len(items) - 1)
        around = neighbours.pop(v) - {v}
        for u in around:
            neighbours[u].remove(v)
        for u in around:
            scores[u] = score(u)
            heapq.heappush(waiting, (scores[u], u))
    return buckets


def _split(
    variable: int, scopes: dict[int, frozenset[int]], sizes: Mapping[int, int], limit: float
) -> list[MiniBucket]:
    """Each item, largest first, joins the mini-bucket that it enlarges least."""

    def entries(scope: frozenset[int]) -> int:
        return math.prod(map(sizes.__getitem__, scope))

    minis: list[MiniBucket] = []
    for item in sorted(scopes, key=lambda item: -entries(scopes[item])):
        scope = scopes[item]
        growths = [(entries(scope - mini.scope), at) for at, mini in enumerate(minis)]
        fitting = [(by, at) for by, at in growths if by == 1 or by * minis[at].entries <= limit]
        if fitting:
            by, at = min(fitting)
            minis[at].items.append(item)
            minis[at] = MiniBucket(minis[at].scope | scope, minis[at].items, by * minis[at].entries)
        else:
            minis.append(MiniBucket(scope, [item], entries(scope)))
    return minis or [MiniBucket(frozenset([variable]), [], sizes[variable])]
