"""What matters to one decision, from the graph alone (Shachter, 1998; Lauritzen and Nilsson, 2001)."""

from collections.abc import Mapping
from typing import NamedTuple

from diffbayes.decisions.situation import Situation
from diffbayes.graph.walks import bayes_ball, reachable
from diffbayes.network import Label
from diffbayes.network.base import Factor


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
        live = situation.live()
        self._children: dict[Label, list[Label]] = {v: [] for v in self._parents if v in live}
        for v in self._children:
            for parent in self._parents[v]:
                self._children[parent].append(v)

    def stage(self, decision: Label, utilities: Mapping[Label, Factor]) -> Stage:
        affected = reachable([decision], self._children) | {decision}
        own = [u for u, (members, _) in utilities.items() if not affected.isdisjoint(members)]
        known = self._situation.known[decision]
        given = {decision, *known, *self._situation.observed}
        targets = [v for u in own for v in utilities[u][0]]
        visited, nodes = bayes_ball(self._parents, self._children, targets, given)
        return Stage(decision, own, tuple([v for v in known if v in visited]), nodes, affected)

    def discard(self, nodes: set[Label]) -> None:
        """Leave out nodes that no longer lie above any utility."""
        for parent in {parent for v in nodes for parent in self._parents[v]} - nodes:
            self._children[parent] = [child for child in self._children[parent] if child not in nodes]
