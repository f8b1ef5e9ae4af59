"""What matters to one decision, from the graph alone (Shachter, 1998; Lauritzen and Nilsson, 2001)."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from diffbayes.decisions.situation import Situation
from diffbayes.network import Label
from diffbayes.network.base import Factor
from diffbayes.network.causal import reachable


class Stage(NamedTuple):
    decision: Label
    utilities: list[Label]
    """Those that the decision can affect."""
    parents: tuple[Label, ...]
    """Of all that it sees, what tells of those utilities."""
    nodes: list[Label]
    """Those whose tables, or policies, their expectation depends on."""
    affected: set[Label]


class Relevance:
    """The graph of a situation, without what lies above no utility, no evidence and no decision."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        # With memory, whoever sees a decision has seen its parents, so the arcs between them add nothing.
        self._parents = situation.parents if situation.remembers else {**situation.parents, **situation.known}
        live = {*situation.observed, *situation.known}.union(
            *situation.known.values(), *(members for members, _ in situation.utilities.values())
        )
        live |= reachable(live, self._parents)
        self._children: dict[Label, list[Label]] = {v: [] for v in self._parents if v in live}
        for v in self._children:
            for parent in self._parents[v]:
                self._children[parent].append(v)

    def stage(self, decision: Label, utilities: Mapping[Label, Factor]) -> Stage:
        affected = reachable([decision], self._children) | {decision}
        own = [u for u, (members, _) in utilities.items() if not affected.isdisjoint(members)]
        known = self._situation.known[decision]
        given = {decision, *known, *self._situation.observed}
        visited, nodes = self._bayes_ball([v for u in own for v in utilities[u][0]], given)
        return Stage(decision, own, tuple([v for v in known if v in visited]), nodes, affected)

    def discard(self, nodes: set[Label]) -> None:
        """Leave out nodes that no longer lie above any utility."""
        for parent in {parent for v in nodes for parent in self._parents[v]} - nodes:
            self._children[parent] = [child for child in self._children[parent] if child not in nodes]

    def _bayes_ball(self, targets: Iterable[Label], given: set[Label]) -> tuple[set[Label], list[Label]]:
        """The nodes that the ball visits, and those from which it goes on to the parents."""
        rising, falling = list(targets), list[Label]()
        visited, tops, bottoms = set[Label](), dict[Label, None](), set[Label]()
        while rising or falling:
            from_child = bool(rising)
            visited.add(v := rising.pop() if from_child else falling.pop())
            if from_child != (v in given) and v not in tops:
                tops[v] = None
                rising += self._parents[v]
            if v not in given and v not in bottoms:
                bottoms.add(v)
                falling += self._children[v]
        return visited, list(tops)
