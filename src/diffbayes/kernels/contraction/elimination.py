"""Greedy variable elimination, and the contraction tree that follows from its order."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Ints, Ints2, record
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.tree import MAX_AXES
from diffbayes.kernels.jit import deferred_kernel, subroutine

_DONE, _TOO_WIDE, _OUT_OF_ROOM = range(3)
_LARGEST_LOG_SIZE = MAX_AXES * math.log(2)
_ABOVE_ANY_SCORE = 1e3

_VERTEX = record(
    [
        ("weight", "f8"),
        ("log_size", "f8"),
        ("jitter", "f8"),
        ("late", "i8"),
        # Over the neighbours that remain: the sums of their weights, squared weights and log sizes, and
        # of the weight products of those pairs that are joined. The fill-in follows from these.
        ("sum", "f8"),
        ("squares", "f8"),
        ("log_message", "f8"),
        ("joined", "f8"),
        ("head", "i8"),
        ("degree", "i8"),
        ("position", "i8"),
        ("stale", "i8"),
    ]
)


class Heuristic(NamedTuple):
    """Next to go is the variable with the least log(1 + fill-in) + `size_share` * log(size) + noise."""

    edge_power: float  # a new edge counts as the product of its ends' sizes, to this power
    size_share: float
    noise: float


class _Edges(NamedTuple):
    links: Ints2  # (capacity, 2) neighbour and next link; row 0 holds the number of rows in use
    keys: Ints  # an open hash set of the pairs that are joined
    stale: Ints  # variables whose score has changed; slot 0 holds how many


def greedy_pairs(
    graph: FactorGraph,
    counts: np.ndarray,
    active: np.ndarray,
    heuristic: Heuristic,
    seed: int,
    late: np.ndarray | None,
    ranks: np.ndarray | None = None,
) -> np.ndarray | None:
    """The steps of a tree over the `active` leaves, or None if a tensor would be beyond any memory.

    Variables marked `late` are summed out after all others. With `ranks`, the heuristic only breaks ties.
    """
    vertices = np.zeros(len(counts), _VERTEX)
    vertices["weight"] = counts**heuristic.edge_power
    vertices["log_size"] = np.log(counts)
    vertices["late"] = 0 if late is None else late
    vertices["position"] = -1
    if heuristic.noise:
        vertices["jitter"] = heuristic.noise * np.random.default_rng(seed).random(len(counts))
    if ranks is not None:
        vertices["jitter"] = _ABOVE_ANY_SCORE * ranks
    # Items are the leaves, then one message a variable. Each goes to the bucket of its first variable.
    buckets = np.empty(len(active) + len(counts), np.int64)
    log_sizes = np.zeros(len(buckets))
    capacity = 1 << (4 * len(graph.members) + 64).bit_length()
    while True:
        state = vertices.copy()
        links = np.empty((capacity, 2), np.int64)
        keys = np.zeros(capacity, np.int64)
        edges = _Edges(links, keys, np.zeros(len(counts) + 1, np.int64))
        outcome = _eliminate(graph, active, state, edges, heuristic.size_share, buckets, log_sizes)
        if outcome != _OUT_OF_ROOM:
            break
        capacity *= 4
    return None if outcome == _TOO_WIDE else _chain_buckets(buckets, log_sizes, state["position"])


def _chain_buckets(buckets: np.ndarray, log_sizes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Multiply the items of each bucket one after another, smallest first. Bucket -1 is left out."""
    leaves = len(buckets) - len(positions)
    items = np.lexsort((log_sizes, buckets))[np.count_nonzero(buckets < 0) :]
    bucket = buckets[items]
    follows = np.concatenate([[False], bucket[1:] == bucket[:-1]])
    step = leaves - 1 + np.cumsum(follows)
    last_step = step[np.searchsorted(bucket, positions, side="right") - 1]
    node = np.concatenate([np.arange(leaves), last_step])[items]
    so_far = np.where(follows, step, node)
    return np.column_stack([so_far[:-1][follows[1:]], node[follows]])


@deferred_kernel(lambda graph, *_: 1e5 * len(graph.members))
def _eliminate(
    graph: FactorGraph,
    active: Flags,
    vertices: Annotated[np.ndarray, _VERTEX, 1],
    edges: _Edges,
    size_share: float,
    buckets: Ints,
    log_sizes: Floats,
) -> int:
    count = len(vertices)
    leaves = len(active)
    clique = np.empty(count, np.int64)
    edges.links[0, 0] = 1
    for leaf in range(leaves):
        if active[leaf]:
            size = 0
            for at in range(graph.starts[leaf], graph.starts[leaf + 1]):
                if vertices[graph.members[at]].log_size > 0:
                    clique[size] = graph.members[at]
                    size += 1
            if not _join_all(vertices, edges, clique, size):
                return _OUT_OF_ROOM

    # A tournament: slot `count + v` holds variable v, and every other slot the better of its two children.
    scores = np.full(count + 1, np.inf)
    winners = np.full(2 * count + 2, count, np.int64)
    position = 0
    for phase in range(2):
        for v in range(count):
            if vertices[v].late == phase and vertices[v].log_size > 0 and active[leaves - count + v]:
                _enter(scores, winners, v, _score(vertices[v], size_share))
        while scores[winners[1]] < np.inf:
            v = winners[1]
            gone = vertices[v]
            if gone.log_message > _LARGEST_LOG_SIZE:
                return _TOO_WIDE
            _enter(scores, winners, v, np.inf)
            size = 0
            link = gone.head
            while link:
                if vertices[edges.links[link, 0]].position < 0:
                    clique[size] = edges.links[link, 0]
                    size += 1
                link = edges.links[link, 1]
            if not _join_all(vertices, edges, clique, size):
                return _OUT_OF_ROOM
            gone.position = position
            position += 1
            for at in range(size):
                other = vertices[clique[at]]
                other.sum -= gone.weight
                other.squares -= gone.weight**2
                other.log_message -= gone.log_size
                other.joined -= gone.weight * (gone.sum - other.weight)
                _mark_stale(vertices, edges, clique[at])
            for at in range(1, edges.stale[0] + 1):
                u = edges.stale[at]
                vertices[u].stale = 0
                if scores[u] < np.inf:
                    _enter(scores, winners, u, _score(vertices[u], size_share))
            edges.stale[0] = 0

    for item in range(leaves + count):
        buckets[item] = -1
        if item < leaves and active[item]:
            buckets[item] = count
            for at in range(graph.starts[item], graph.starts[item + 1]):
                member = vertices[graph.members[at]]
                log_sizes[item] += member.log_size
                if 0 <= member.position < buckets[item]:
                    buckets[item] = member.position
        elif item >= leaves and vertices[item - leaves].position >= 0:
            sender = vertices[item - leaves]
            buckets[item] = count
            log_sizes[item] = sender.log_message
            link = sender.head
            while link:
                if sender.position < vertices[edges.links[link, 0]].position < buckets[item]:
                    buckets[item] = vertices[edges.links[link, 0]].position
                link = edges.links[link, 1]
    return _DONE


@subroutine
def _score(vertex: Any, size_share: float) -> float:
    fill_in = abs((vertex.sum**2 - vertex.squares) / 2 - vertex.joined)
    return math.log(1 + fill_in) + size_share * (vertex.log_message + vertex.log_size) + vertex.jitter


@subroutine
def _enter(scores: np.ndarray, winners: np.ndarray, v: int, score: float) -> None:
    slot = len(scores) - 1 + v
    scores[v] = score
    winners[slot] = v
    while slot > 1:
        slot >>= 1
        left = winners[2 * slot]
        right = winners[2 * slot + 1]
        winners[slot] = left if scores[left] <= scores[right] else right


@subroutine
def _mark_stale(vertices: np.ndarray, edges: _Edges, v: int) -> None:
    if not vertices[v].stale:
        vertices[v].stale = 1
        edges.stale[0] += 1
        edges.stale[edges.stale[0]] = v


@subroutine
def _slot(keys: np.ndarray, u: int, v: int) -> tuple[int, int]:
    """Where the pair is in the hash set, or else where it would go; and its key, which is never 0."""
    key = (u << 32 | v) if u > v else (v << 32 | u)
    slot = (key * 0x2545F4914F6CDD1D >> 33) & (len(keys) - 1)
    while keys[slot] and keys[slot] != key:
        slot = (slot + 1) & (len(keys) - 1)
    return slot, key


@subroutine
def _join_all(vertices: np.ndarray, edges: _Edges, clique: np.ndarray, size: int) -> bool:
    """Join every two of the first `size` variables of `clique`. Returns False if `edges` is full."""
    for i in range(size):
        for j in range(i):
            u = clique[i]
            v = clique[j]
            slot, key = _slot(edges.keys, u, v)
            if edges.keys[slot]:
                continue
            if edges.links[0, 0] + 2 > len(edges.links):
                return False
            if vertices[u].degree > vertices[v].degree:  # never walk the neighbours of a hub
                u, v = v, u
            link = vertices[u].head
            while link:
                w = edges.links[link, 0]
                if vertices[w].position < 0 and edges.keys[_slot(edges.keys, w, v)[0]]:
                    vertices[w].joined += vertices[u].weight * vertices[v].weight
                    vertices[u].joined += vertices[v].weight * vertices[w].weight
                    vertices[v].joined += vertices[u].weight * vertices[w].weight
                    _mark_stale(vertices, edges, w)
                link = edges.links[link, 1]
            edges.keys[slot] = key
            for end, other in ((u, v), (v, u)):
                vertex = vertices[end]
                link = edges.links[0, 0]
                edges.links[0, 0] += 1
                edges.links[link, 0] = other
                edges.links[link, 1] = vertex.head
                vertex.head = link
                vertex.degree += 1
                vertex.sum += vertices[other].weight
                vertex.squares += vertices[other].weight ** 2
                vertex.log_message += vertices[other].log_size
    return True
