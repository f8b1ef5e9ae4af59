"""A variable of a network that is being built, and how its table follows each change."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.network.annotations import BLANK, Annotation
from diffbayes.network.family import refuse_huge
from diffbayes.network.intervals import IntervalLabels, Intervals
from diffbayes.network.labels import Label, Labels
from diffbayes.network.noisy import NoisyNode

Kind = Literal["chance", "decision", "utility"]


class Variable(NamedTuple):
    """Each change gives a new one. A row of NaN, or such a column of a noisy cause, is still to be given."""

    name: Label
    states: tuple[Label, ...]
    parents: tuple[Label, ...] = ()
    table: np.ndarray | NoisyNode | None = None
    intervals: Intervals | None = None
    annotation: Annotation = BLANK
    kind: Kind = "chance"
    """A decision has no table. A utility has one state, so that its table follows changes as others do."""
    weight: float = 1.0

    @property
    def labels(self) -> Labels:
        owner = f"of {self.name!r}"
        if self.intervals is None:
            return Labels(self.states, "state", owner)
        return IntervalLabels(self.states, owner, self.intervals)

    def renamed(
        self, variables: Mapping[Label, Label], states: Mapping[Label, Mapping[Label, Label]]
    ) -> "Variable":
        """With new names for some variables and, by a variable's old name, for some of its states."""
        own = {state: states.get(self.name, {}).get(state, state) for state in self.states}
        return self._replace(
            name=variables.get(self.name, self.name),
            states=tuple(own.values()),
            parents=tuple(variables.get(parent, parent) for parent in self.parents),
            table=self.table.renamed(variables, states) if isinstance(self.table, NoisyNode) else self.table,
            annotation=self.annotation.for_states(own),
        )

    def with_state(self, at: int, state: Label, share: float, source: int | None = None) -> "Variable":
        """The new state takes its `share` from the state at `source`, or else from all of them."""
        states, table = (*self.states[:at], state, *self.states[at:]), self.table
        if isinstance(table, NoisyNode):
            if share:
                raise NetworkError(
                    f"{self.name!r} is a noisy node, so a new state starts at probability 0; "
                    "`set_cause` or `set_table` can then give it more",
                    self.name,
                )
            table = _adjusted(table, self.parents, {self.name: states})
        elif table is not None:
            taken = np.zeros_like(table)
            givers = slice(None) if source is None else source
            taken[givers] = share * table[givers]
            table = np.insert(table - taken, at, taken.sum(axis=0), axis=0)
        return self._replace(states=states, table=table)

    def without_state(self, at: int, heir: int | None) -> "Variable":
        """Its probability goes to the state at `heir`, or else to the others in proportion."""
        states, table = self.states[:at] + self.states[at + 1 :], self.table
        if isinstance(table, NoisyNode):
            table = table.with_parameters([_bequeathed(part, at, heir) for _, part in table.parameters])
            table = _adjusted(table, self.parents, {self.name: states})
        elif table is not None:
            table = np.delete(_bequeathed(table, at, heir), at, axis=0)
            with np.errstate(invalid="ignore"):  # a row with nothing left is to be given anew
                table = table / table.sum(axis=0)
        annotation = self.annotation.for_states({state: state for state in states})
        return self._replace(states=states, table=table, annotation=annotation)

    def following(self, parent: "Variable", sources: Sequence[int | None]) -> "Variable":
        """For the parent's new states. Each has the rows of the old state at its source, if it has one."""
        table = self.table
        if isinstance(table, NoisyNode):
            columns = _taken(table.causes[parent.name].table, sources, axis=1)
            table = _adjusted(table, self.parents, {parent.name: parent.states})
            numbers = [columns if scope[1:] == (parent.name,) else part for scope, part in table.parameters]
            table = table.with_parameters(numbers)
        elif table is not None:
            table = _taken(table, sources, axis=1 + self.parents.index(parent.name))
        return self._replace(table=table)

    def with_parent(self, parent: "Variable") -> "Variable":
        """With a last parent that has no effect."""
        parents, table = (*self.parents, parent.name), self.table
        if isinstance(table, NoisyNode):
            table = _adjusted(table, parents, {parent.name: parent.states})
        elif table is not None:
            refuse_huge(self.name, (*table.shape, len(parent.states)))
            table = np.repeat(table[..., None], len(parent.states), axis=-1)
        return self._replace(parents=parents, table=table)

    def depends_on(self, parent: Label) -> bool:
        if self.table is None:
            return False
        if isinstance(self.table, NoisyNode):
            slices = self.table.causes[parent].table.T
        else:
            slices = np.moveaxis(self.table, 1 + self.parents.index(parent), 0)
        return not all(np.array_equal(each, slices[0], equal_nan=True) for each in slices[1:])

    def without_parent(self, parent: Label, weights: np.ndarray) -> "Variable":
        """With the rows averaged over the parent's states. A noisy node takes that into its leak."""
        parents, table = tuple(p for p in self.parents if p != parent), self.table
        used = np.flatnonzero(weights)
        if isinstance(table, NoisyNode):
            leak = _adjusted(table, [parent], {}).expanded()[:, used] @ weights[used]
            table = _adjusted(table, parents, {})
            table = table.with_parameters([leak, *(cause.table for cause in table.causes.values())])
        elif table is not None:
            table = np.moveaxis(table, 1 + self.parents.index(parent), -1)[..., used] @ weights[used]
        return self._replace(parents=parents, table=table)


def _adjusted(
    node: NoisyNode, parents: Sequence[Label], changed: Mapping[Label, tuple[Label, ...]]
) -> NoisyNode:
    states = {node.variable: node.states} | {parent: cause.states for parent, cause in node.causes.items()}
    return node.adjusted(parents, states | dict(changed))


def _bequeathed(table: np.ndarray, at: int, heir: int | None) -> np.ndarray:
    if heir is not None:
        table = table.copy()
        table[heir] += table[at]
        table[at] = 0
    return table


def _taken(table: np.ndarray, sources: Sequence[int | None], axis: int) -> np.ndarray:
    taken = np.take(table, [source or 0 for source in sources], axis)
    np.moveaxis(taken, axis, 0)[[source is None for source in sources]] = np.nan
    return taken
