"""A variable of a network that is being built, and how its table follows each change."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from diffbayes.formulas.terms import Values, names_in
from diffbayes.labels import Label, Labels
from diffbayes.network.annotations import BLANK, Annotation
from diffbayes.network.intervals import IntervalLabels, Intervals
from diffbayes.network.nodes.node import Node
from diffbayes.network.nodes.table import TableNode

Kind = Literal["chance", "decision", "utility"]


class Variable(NamedTuple):
    """Each change gives a new one."""

    name: Label
    states: tuple[Label, ...]
    """A number has none, unless it has intervals."""
    parents: tuple[Label, ...] = ()
    node: Node | None = None
    intervals: Intervals | None = None
    annotation: Annotation = BLANK
    kind: Kind = "chance"
    """A decision has no table. A utility has one state, so that its table follows changes as others do."""
    weight: Any = 1.0
    """A number or, as written, a term."""

    @property
    def labels(self) -> Labels:
        owner = f"of {self.name!r}"
        if self.intervals is None:
            return Labels(self.states, "state", owner)
        return IntervalLabels(self.states, owner, self.intervals)

    def uses(self, values: Values) -> set[Label]:
        """Those of these named parameters that its node or its weight is written with."""
        in_weight = names_in(self.weight, values) if isinstance(self.weight, str) else ()
        return {*in_weight, *(self.node.uses(values) if self.node else ())}

    def renamed(
        self, variables: Mapping[Label, Label], states: Mapping[Label, Mapping[Label, Label]]
    ) -> "Variable":
        """With new names for some variables and, by a variable's old name, for some of its states."""
        own = {state: states.get(self.name, {}).get(state, state) for state in self.states}
        return self._replace(
            name=variables.get(self.name, self.name),
            states=tuple(own.values()),
            parents=tuple(variables.get(parent, parent) for parent in self.parents),
            node=self.node and self.node.renamed(variables, states),
            annotation=self.annotation.for_states(own)._for_others(variables, states),
        )

    def with_state(self, at: int, state: Label, share: float, source: int | None = None) -> "Variable":
        states = (*self.states[:at], state, *self.states[at:])
        return self._replace(
            states=states, node=self.node and self.node.with_state(states, at, share, source)
        )

    def without_state(self, at: int, heir: int | None) -> "Variable":
        states = self.states[:at] + self.states[at + 1 :]
        return self._replace(
            states=states,
            node=self.node and self.node.without_state(states, at, heir),
            annotation=self.annotation.for_states({state: state for state in states}),
        )

    def following(self, parent: "Variable", sources: Sequence[int | None]) -> "Variable":
        return self._replace(node=self.node and self.node.following(parent.name, parent.states, sources))

    def with_parent(self, parent: "Variable") -> "Variable":
        node = self.node and self.node.with_parent(parent.name, parent.states)
        return self._replace(parents=(*self.parents, parent.name), node=node)

    def without_parent(self, parent: Label, weights: np.ndarray) -> "Variable":
        node = self.node and self.node.without_parent(parent, weights)
        return self._replace(parents=tuple(p for p in self.parents if p != parent), node=node)

    def with_table(self, table: np.ndarray) -> "Variable":
        return self._replace(node=TableNode(self.name, self.parents, table))
