"""The Bayesian network."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, UnknownLabelError
from diffbayes.network.base import Network, checked_states, checked_table, distinct_labels, frozen
from diffbayes.network.labels import Label, Labels

COLUMN_TOLERANCE = 1e-3
"""A column whose sum is this close to 1 is renormalised; any other is refused."""


class BayesNet(Network):
    """A discrete Bayesian network. Immutable.

    `parents` maps every variable to its parents, in order. `tables[v]` has `v` on axis 0 and then its
    parents, so each column `tables[v][:, i, j]` sums to 1. `states[v]` labels axis 0 (default 0, 1, ...).

    >>> net = BayesNet({"rain": [], "wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0], [0.1, 1]]})
    >>> net.states["wet"]
    (0, 1)
    """

    parents: Mapping[Label, tuple[Label, ...]]
    tables: Mapping[Label, np.ndarray]

    def __init__(
        self,
        parents: Mapping[Label, Iterable[Label]],
        tables: Mapping[Label, ArrayLike],
        states: Mapping[Label, Iterable[Label]] | None = None,
    ) -> None:
        variables = distinct_labels(parents, "variables")
        graph = {v: distinct_labels(parents[v], f"parents of {v!r}", v) for v in variables}
        topological_order(graph)
        states = {} if states is None else states
        _refuse_strangers(tables, graph, "a table is given for an")
        _refuse_strangers(states, graph, "states are given for an")

        arrays, labels = {}, {}
        for v in variables:
            if v not in tables:
                raise NetworkError(f"{v!r} has no table", v)
            arrays[v] = checked_table(tables[v], f"the table of {v!r}", v)
            count = len(arrays[v]) if arrays[v].ndim else 1
            labels[v] = checked_states(states[v] if v in states else range(count), v)
        for v in variables:
            shape = tuple(len(labels[member]) for member in (v, *graph[v]))
            if arrays[v].shape != shape:
                raise NetworkError(
                    f"the table of {v!r} has shape {arrays[v].shape}, but the axes {(v, *graph[v])} "
                    f"need shape {shape}",
                    v,
                )
            arrays[v] = frozen(_normalised(arrays[v], v, graph[v], labels))

        super().__init__(labels, (((v, *graph[v]), arrays[v]) for v in variables))
        vars(self).update(parents=MappingProxyType(graph), tables=MappingProxyType(arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self.parents), dict(self.tables), dict(self.states))

    def _links(self, variables: Sequence[Label]) -> tuple[str, Mapping[Label, Sequence[Label]]]:
        return "parents", self.parents

    def __repr__(self) -> str:
        arcs = sum(map(len, self.parents.values()))
        entries = sum(table.size for table in self.tables.values())
        return f"<BayesNet: {len(self.variables):,} variables, {arcs:,} arcs, {entries:,} table entries>"


def topological_order(parents: Mapping[Label, Sequence[Label]]) -> list[Label]:
    """The variables, each after its parents. Refuses cycles and unknown parents."""
    for variable, its_parents in parents.items():
        _refuse_strangers(its_parents, parents, f"{variable!r} has as a parent an", variable)
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        shown = list(map(repr, cycle)) if len(cycle) <= 20 else [*map(repr, cycle[:20]), "..."]
        raise NetworkError(f"the arcs form a cycle: {' -> '.join(shown)}", cycle[0]) from None


def _refuse_strangers(
    names: Iterable[Label], known: Mapping[Label, Any], lead: str, variable: Label = None
) -> None:
    for name in names:
        if name not in known:
            try:
                Labels(known, "variable").index(name)
            except UnknownLabelError as error:
                raise NetworkError(f"{lead} {error}", variable) from None
            raise NetworkError(f"{lead} unknown variable {name!r}: its type differs", variable)


def _normalised(
    table: np.ndarray, variable: Label, parents: Sequence[Label], states: Mapping[Label, Sequence[Label]]
) -> np.ndarray:
    with np.errstate(over="ignore"):
        sums = table.sum(axis=0)
    excess = np.abs(sums - 1)
    # Columns that are right to rounding stay as they are, so saving and loading changes no bit.
    rounding = 2 * len(table) * np.finfo(np.float64).eps
    if excess.max() > COLUMN_TOLERANCE + rounding:
        column = np.unravel_index(np.argmax(excess), excess.shape)
        given = ", ".join(f"{p}={states[p][int(at)]}" for p, at in zip(parents, column, strict=True))
        raise NetworkError(
            f"the probabilities of {variable!r}{given and ' given ' + given} sum to {sums[column]:.6g}, "
            f"not 1 (tolerance {COLUMN_TOLERANCE})",
            variable,
        )
    return table / np.where(excess > rounding, sums, 1.0)
