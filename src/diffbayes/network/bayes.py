"""The Bayesian network."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError
from diffbayes.network.annotations import Annotations
from diffbayes.network.base import COLUMN_TOLERANCE, Factor, Network, checked_states, checked_table, frozen
from diffbayes.network.dag import DAG, Structure
from diffbayes.network.equivalence import Arc
from diffbayes.network.family import Family
from diffbayes.network.intervals import Intervals
from diffbayes.network.labels import Label, Labels
from diffbayes.network.noisy import Noisy, NoisyNode
from diffbayes.network.on_demand import TablesOnDemand

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.network.builder import NetworkBuilder


class BayesNet(Network):
    """A discrete Bayesian network. Immutable.

    `parents` is a `DAG`, or maps every variable to its parents. `tables[v]` has `v` on axis 0 and then its
    parents in order, so each column `tables[v][:, i, j]` sums to 1. `states[v]` labels axis 0; by default
    the states are 0, 1, ... `cuts[v]`, a list of cut points or `Intervals`, makes `v` take plain numbers.
    A table may also be a `noisy_or` or a `noisy_max`.

    >>> net = BayesNet({"rain": [], "wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0], [0.1, 1]]})
    >>> net.states["wet"]
    (0, 1)
    """

    dag: DAG
    parents: Mapping[Label, tuple[Label, ...]]
    tables: Mapping[Label, np.ndarray]
    """That of a noisy node is expanded when it is read, and raises `TooLargeError` if it does not fit."""
    noisy: Mapping[Label, NoisyNode]
    """The noisy-OR and noisy-MAX nodes, with their own parameters."""
    undecided: frozenset[Arc]
    """Of a learned network: the arcs whose direction the data could not tell."""
    experience: Mapping[Label, np.ndarray]
    """Of learned tables: for each joint state of the parents, how many rows its column is worth."""
    notation: Mapping[str, Any] | None
    """Of a network learned from a file: how that spelled its values, for reading others alike."""

    def __init__(
        self,
        parents: Structure,
        tables: Mapping[Label, ArrayLike | Noisy],
        states: Mapping[Label, Iterable[Label]] | None = None,
        cuts: Mapping[Label, ArrayLike | Intervals] | None = None,
        *,
        undecided: Iterable[Arc] = (),
        experience: Mapping[Label, ArrayLike] | None = None,
        notation: Mapping[str, Any] | None = None,
        annotations: Annotations | None = None,
    ) -> None:
        dag, intervals = DAG(parents), {v: checked_intervals(given, v) for v, given in (cuts or {}).items()}
        states = {v: each.labels for v, each in intervals.items() if v not in (states or ())} | dict(
            states or {}
        )
        if (undecided := frozenset(undecided)) and not undecided <= set(dag.arcs):
            raise NetworkError("an undecided arc is not among the network's arcs")
        variables, graph, known = dag.variables, dag.parents, Labels(dag, "variable")
        known.refuse_others(tables, "a table is given for an")
        known.refuse_others(states, "states are given for an")

        arrays, labels, noisy = {}, {}, {}
        for v in variables:
            if v not in tables:
                raise NetworkError(f"{v!r} has no table", v)
            if isinstance(table := tables[v], Noisy):
                labels[v], noisy[v] = checked_states(states.get(v, table.states), v), table
                continue
            arrays[v] = checked_table(table, f"the table of {v!r}", v)
            count = len(arrays[v]) if arrays[v].ndim else 1
            labels[v] = checked_states(states[v] if v in states else range(count), v)
        for v, each in intervals.items():
            each.check_states(labels[v], v)
        if annotations is not None:
            annotations.check(labels)
            vars(self).update(annotations=annotations)
        nodes = {v: table.bound(v, graph[v], labels) for v, table in noisy.items()}
        for v in arrays:
            shape = tuple(len(labels[member]) for member in (v, *graph[v]))
            if arrays[v].shape != shape:
                raise NetworkError(
                    f"the table of {v!r} has shape {arrays[v].shape}, but the axes {(v, *graph[v])} "
                    f"need shape {shape}",
                    v,
                )
            arrays[v] = frozen(_normalised(arrays[v], v, graph[v], labels))

        worth = {
            v: frozen(checked_table(n, f"the experience of {v!r}", v)) for v, n in (experience or {}).items()
        }
        for v in (v for v in worth if v not in arrays or worth[v].shape != arrays[v].shape[1:]):
            raise NetworkError(f"the experience of {v!r} needs one number for each column of its table", v)

        own = (nodes[v].parameters if v in nodes else [((v, *graph[v]), arrays[v])] for v in variables)
        super().__init__(labels, chain.from_iterable(own))
        readable = TablesOnDemand(variables, arrays, lambda v: nodes[v].expanded()) if nodes else arrays
        vars(self).update(noisy=MappingProxyType(nodes), experience=MappingProxyType(worth))
        vars(self).update(
            dag=dag, parents=graph, owners=dict(enumerate(variables)), tables=MappingProxyType(readable)
        )
        vars(self).update(intervals=MappingProxyType(intervals), undecided=undecided, notation=notation)

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Each family with its table. Noisy nodes are expanded for this."""
        return tuple(((v, *self.parents[v]), table) for v, table in self.tables.items())

    @property
    def definitions(self) -> dict[Label, np.ndarray | NoisyNode]:
        """As `tables`, but with the noisy nodes in their own form: what to build a changed network from."""
        return {v: self.noisy[v] if v in self.noisy else self.tables[v] for v in self.variables}

    def adjustable(self) -> np.ndarray:
        """Flat, for each entry of the `parameters`: False for a noisy node's cause in its off state."""
        flags = np.ones(sum(table.size for _, table in self.parameters), bool)
        for (scope, _), own in zip(self.parameters, self.by_factor(flags), strict=True):
            if scope[0] in self.noisy and len(scope) > 1:
                cause = self.noisy[scope[0]].causes[scope[1]]
                own[:, cause.states.index(cause.off)] = False
        return flags

    def definitions_from(self, entries: np.ndarray) -> dict[Label, np.ndarray | NoisyNode]:
        """As `definitions`, with other numbers: one for each entry of the `parameters`, flat."""
        own: dict[Label, list[np.ndarray]] = {v: [] for v in self.variables}
        for (scope, _), table in zip(self.parameters, self.by_factor(entries), strict=True):
            own[scope[0]].append(table)
        return {v: self.noisy[v].with_parameters(t) if v in self.noisy else t[0] for v, t in own.items()}

    def __eq__(self, other: object) -> bool:
        return self.noisy == other.noisy and super().__eq__(other) if isinstance(other, BayesNet) else False

    __hash__ = Network.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._parts()), ()

    def replace(self, **parts: Any) -> "BayesNet":
        """A network like this one, with other values for some of the constructor's arguments."""
        if "tables" in parts:
            parts.setdefault("experience", None)
        return BayesNet(**self._parts() | parts)

    def edit(self) -> "NetworkBuilder":
        """A builder that starts from this network, which stays as it is."""
        from diffbayes.network.builder import NetworkBuilder  # which imports this module

        return NetworkBuilder(self)

    def table(self, variable: Label) -> "pd.DataFrame":
        """A variable's table, with a row for each joint state of its parents and a column for each state."""
        v = self.variable(variable)
        labels = [self.state_labels(member) for member in (v, *self.parents[v])]
        return Family(v, self.parents[v], labels).frame(self.tables[v])

    def _parts(self) -> dict[str, Any]:
        mappings = {
            "tables": self.definitions,
            "states": self.states,
            "cuts": self.intervals,
            "experience": self.experience,
        }
        parts = {name: dict(mapping) for name, mapping in mappings.items()}
        extras = {"undecided": self.undecided, "notation": self.notation, "annotations": self.annotations}
        return {**parts, **extras, "parents": self.dag}

    @cached_property
    def links(self) -> tuple[tuple[Label, Label], ...]:
        """The lines of a drawing: each parent and its child."""
        return self.dag.arcs

    def _listed_links(self) -> tuple[str, Mapping[Label, Sequence[Label]]]:
        return "parents", self.parents

    def __repr__(self) -> str:
        arcs, entries = len(self.dag.arcs), sum(table.size for _, table in self.parameters)
        return f"<BayesNet: {len(self.variables):,} variables, {arcs:,} arcs, {entries:,} table entries>"


def checked_intervals(given: ArrayLike | Intervals, variable: Label) -> Intervals:
    try:
        return given if isinstance(given, Intervals) else Intervals(given)
    except NetworkError as error:
        raise NetworkError(f"of {variable!r}, {error}", variable) from None


def _normalised(
    table: np.ndarray, variable: Label, parents: Sequence[Label], states: Mapping[Label, Sequence[Label]]
) -> np.ndarray:
    with np.errstate(over="ignore"):
        sums = table.sum(axis=0)
    excess = np.abs(sums - 1)
    # Columns that are right to rounding stay as they are, so saving and loading changes no bit.
    rounding = 2 * len(table) * sys.float_info.epsilon
    if (worst := excess.max()) <= rounding:
        return table
    if worst > COLUMN_TOLERANCE + rounding:
        column = np.unravel_index(np.argmax(excess), excess.shape)
        given = ", ".join(f"{p}={states[p][int(at)]}" for p, at in zip(parents, column, strict=True))
        raise NetworkError(
            f"the probabilities of {variable!r}{given and ' given ' + given} sum to {sums[column]:.6g}, "
            f"not 1 (tolerance {COLUMN_TOLERANCE})",
            variable,
        )
    return table / np.where(excess > rounding, sums, 1.0)
