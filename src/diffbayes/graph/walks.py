"""Walks along the links of any graph, given as a look-up from each node to its parents or its children."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from diffbayes.labels import Label

Links = Mapping[Label, Iterable[Label]] | Sequence[Iterable[Label]]


def reachable(sources: Iterable[Label], links: Links, barred: Collection[Label] = ()) -> set[Label]:
    """By one link or more, without entering a `barred` variable."""
    found: set[Label] = set()
    pending = list(sources)
    while pending:
        fresh = [v for v in links[pending.pop()] if v not in found and v not in barred]
        found.update(fresh)
        pending += fresh
    return found


class Requisite(NamedTuple):
    visited: set[Label]
    """The nodes that are not separated from the targets, and the given ones that tell of them."""
    tables: list[Label]
    """The nodes on whose distributions the targets' posterior depends."""


def bayes_ball(parents: Links, children: Links, targets: Iterable[Label], given: set[Label]) -> Requisite:
    """What matters to the posterior of the `targets` (Shachter, 1998)."""
    rising = list(targets)
    falling: list[Label] = []
    found = Requisite(set(), [])
    sent_up: set[Label] = set()
    sent_down: set[Label] = set()
    while rising or falling:
        from_child = bool(rising)
        v = rising.pop() if from_child else falling.pop()
        found.visited.add(v)
        if from_child != (v in given) and v not in sent_up:
            sent_up.add(v)
            found.tables.append(v)
            rising += parents[v]
        if v not in given and v not in sent_down:
            sent_down.add(v)
            falling += children[v]
    return found
