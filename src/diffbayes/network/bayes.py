"""The Bayesian network."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError
from diffbayes.network.base import Network, checked_states, checked_table, frozen
from diffbayes.network.dag import DAG, Structure
from diffbayes.network.labels import Label, Labels

COLUMN_TOLERANCE = 1e-3
"""A column whose sum is this close to 1 is renormalised; any other is refused."""


class BayesNet(Network):
    """A discrete Bayesian network. Immutable.

    `parents` is a `DAG`, or maps every variable to its parents. `tables[v]` has `v` on axis 0 and then its
    parents in order, so each column `tables[v][:, i, j]` sums to 1. `states[v]` labels axis 0; by default
    the states are 0, 1, ...

    >>> net = BayesNet({"rain": [], "wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0], [0.1, 1]]})
    >>> net.states["wet"]
    (0, 1)
    """

    dag: DAG
    parents: Mapping[Label, tuple[Label, ...]]
    tables: Mapping[Label, np.ndarray]

    def __init__(
        self,
        parents: Structure,
        tables: Mapping[Label, ArrayLike],
        states: Mapping[Label, Iterable[Label]] | None = None,
    ) -> None:
        dag, states = DAG(parents), {} if states is None else states
        variables, graph, known = dag.variables, dag.parents, Labels(dag, "variable")
        known.refuse_others(tables, "a table is given for an")
        known.refuse_others(states, "states are given for an")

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
        vars(self).update(
            dag=dag, parents=graph, owners=dict(enumerate(variables)), tables=MappingProxyType(arrays)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self.parents), dict(self.tables), dict(self.states))

    @cached_property
    def links(self) -> tuple[tuple[Label, Label], ...]:
        """The lines of a drawing: each parent and its child."""
        return self.dag.arcs

    def _listed_links(self) -> tuple[str, Mapping[Label, Sequence[Label]]]:
        return "parents", self.parents

    def __repr__(self) -> str:
        arcs, entries = len(self.dag.arcs), sum(table.size for table in self.tables.values())
        return f"<BayesNet: {len(self.variables):,} variables, {arcs:,} arcs, {entries:,} table entries>"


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
