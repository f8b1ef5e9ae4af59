"""Markov equivalence classes, as partly directed graphs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from diffbayes.labels import Label

Arc = tuple[Label, Label]


@dataclass(frozen=True)
class CPDAG:
    """A class of graphs that imply the same independences. Equivalent graphs give equal classes."""

    variables: frozenset[Label]
    arcs: frozenset[Arc]
    """The (parent, child) pairs that point the same way in every graph of the class."""
    edges: frozenset[frozenset[Label]]
    """The pairs that are joined in all of them, but in either direction."""


def equivalence_class(parents: Mapping[Label, Sequence[Label]], known: Iterable[Arc] = ()) -> CPDAG:
    """The class of a DAG, narrowed to the graphs that share its `known` arcs."""
    adjacent = {v: set(its_parents) for v, its_parents in parents.items()}
    for v, its_parents in parents.items():
        for parent in its_parents:
            adjacent[parent].add(v)
    colliding = (
        (parent, v)
        for v in parents
        for pair in combinations(parents[v], 2)
        if pair[0] not in adjacent[pair[1]]
        for parent in pair
    )
    return completed(adjacent, [*colliding, *known])


def completed(adjacent: Mapping[Label, set[Label]], arcs: Iterable[Arc]) -> CPDAG:
    """The skeleton `adjacent` with these `arcs` directed, and all that follows by Meek's four rules."""
    parents: dict[Label, set[Label]] = {v: set() for v in adjacent}
    undirected = {v: set(others) for v, others in adjacent.items()}

    def direct(tail: Label, head: Label) -> None:
        parents[head].add(tail)
        undirected[tail].discard(head)
        undirected[head].discard(tail)

    def is_forced(a: Label, b: Label) -> bool:
        beside = undirected[a] & parents[b]
        return (
            not parents[a] <= adjacent[b]
            or any(a in parents[middle] for middle in parents[b])
            or any(c not in adjacent[d] for c, d in combinations(beside, 2))
            or any((parents[d] & undirected[a]) - adjacent[b] - {b} for d in parents[b] & adjacent[a])
        )

    for arc in arcs:
        direct(*arc)
    position = {v: at for at, v in enumerate(adjacent)}
    pending = list(adjacent)
    while pending:
        a = pending.pop()
        for b in sorted(undirected[a], key=position.__getitem__):
            if is_forced(a, b):
                direct(a, b)
                pending += sorted(filter(undirected.get, adjacent[a] | adjacent[b]), key=position.__getitem__)
    return CPDAG(
        frozenset(adjacent),
        frozenset((parent, v) for v in adjacent for parent in parents[v]),
        frozenset(frozenset((a, b)) for a in adjacent for b in undirected[a]),
    )
