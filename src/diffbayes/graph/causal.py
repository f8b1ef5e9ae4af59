"""What a graph says of interventions: what to adjust for, and where an undecided arc matters."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

from diffbayes.graph.equivalence import Arc
from diffbayes.graph.walks import reachable
from diffbayes.labels import Label

_MAX_QUOTED = 8


def back_door_sets(
    parents: Mapping[Label, Sequence[Label]], cause: Label, effect: Label, unusable: set[Label], most: int
) -> list[set[Label]]:
    """The minimal separators of the two in their ancestors' moral graph, without the cause's own arcs."""
    parents = {v: [u for u in own if u != cause] for v, own in parents.items()}
    ancestral = reachable([cause, effect], parents) | {cause, effect}
    joined: dict[Label, set[Label]] = {v: set() for v in parents if v in ancestral}

    def join(clique: Iterable[Label]) -> None:
        for one, other in combinations(clique, 2):
            joined[one].add(other)
            joined[other].add(one)

    for v in joined:
        join((v, *parents[v]))
    for v in (unusable & ancestral) - {cause, effect}:  # a path through it cannot be blocked there
        neighbours = joined.pop(v)
        for u in neighbours:
            joined[u].remove(v)
        join(neighbours)

    def nearest(barred: set[Label]) -> set[Label]:
        side = reachable([effect], joined, barred) | {effect}
        return {v for v in barred if joined[v] & side}

    # Kloks and Kratsch (1998): push each separator past one of its members, towards the effect.
    found = [] if effect in joined[cause] else [nearest(joined[cause])]
    for separator in found:
        for v in (v for v in joined if v in separator and effect not in joined[v]):
            if len(found) < most and (pushed := nearest(separator | joined[v])) not in found:
                found.append(pushed)
    return sorted(found, key=len)


def deciding_arcs(
    arcs: Sequence[Arc],
    undecided: Collection[Arc],
    causes: Collection[Label],
    effects: Collection[Label] | None,
) -> list[Arc]:
    """The undecided arcs at the `causes` that could start a causal path to the `effects` (None is all).

    Without any, all equivalent graphs agree on what the intervention does (Perković, 2020).
    """
    onward: dict[Label, list[Label]] = {}
    decided_parents: dict[Label, list[Label]] = {}
    for parent, child in arcs:
        for links in (onward, decided_parents):
            links.setdefault(parent, [])
            links.setdefault(child, [])
        onward[parent].append(child)
        (onward if (parent, child) in undecided else decided_parents)[child].append(parent)
    found = []
    for arc in (arc for arc in arcs if arc in undecided and (arc[0] in causes) != (arc[1] in causes)):
        cause, first = arc if arc[0] in causes else arc[::-1]
        reached = reachable([first], onward, {*causes, *reachable([cause], decided_parents)}) | {first}
        if effects is None or not reached.isdisjoint(effects):
            found.append(arc)
    return found


def warn_of_undecided(arcs: Sequence[Arc], lead: str, stacklevel: int) -> None:
    named = ", ".join(f"{parent!r} -> {child!r}" for parent, child in arcs[:_MAX_QUOTED])
    warnings.warn(
        f"{lead} depends on the direction of {named}, which the data could not tell; "
        "if you know it, learn the network with tiers or a required arc",
        stacklevel=stacklevel + 1,
    )
