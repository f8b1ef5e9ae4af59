"""Sequences as plain rows, in which each step has its earlier steps beside it as more columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.frames import variable_columns
from diffbayes.data.rows import Rows
from diffbayes.data.schema import Column, Schema
from diffbayes.data.table import Table
from diffbayes.data.unseen import Unseen
from diffbayes.data.weights import WEIGHT, in_rows, row_weights, weighed
from diffbayes.learning.coding import learned_starts
from diffbayes.learning.parameters.fitting import refuse_large_tables, uniform_network
from diffbayes.network import DAG, Label, Labels
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.slices import Lagged, spelled
from diffbayes.runtime.partitions import Partitions
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences

Parents = Mapping[Label, Sequence[Lagged]]
Key = tuple[Label, int]
"""A variable's node, by the step from which it serves."""


@dataclass(frozen=True)
class Steps:
    """With a row for each step. One that the frame skips is empty, and weighs as the one before."""

    sequences: Sequences
    variables: Labels
    rows: Rows

    @classmethod
    def of(cls, sequences: Sequences, schema: Schema, weights: np.ndarray) -> Self:
        """`weights` has one for each row of the frame."""
        variables = Labels(schema.names, "variable")
        unseen = Unseen()
        frame = sequences.frame
        columns = variable_columns(variables, list(frame.columns))
        rows = schema.rows(frame, columns, weights, unseen)
        unseen.report()
        sources = np.full(len(sequences.steps), -1)
        sources[sequences.places] = np.arange(len(frame))
        latest = np.maximum.accumulate(np.where(sources < 0, 0, np.arange(len(sources))))
        every = _taken(rows, [(v, sources) for v in range(len(schema.names))], weights[sources[latest]])
        return cls(sequences, variables, every)

    def states(self, v: Label) -> np.ndarray:
        return self.rows.states[self.variables.positions[v]]

    def window(self, members: Sequence[Lagged], last: np.ndarray) -> Rows:
        """A column for each of the `members`, and a row for each of the steps at the positions `last`."""
        every = np.arange(len(self.rows))
        sources = {lag: self.sequences.earlier(every, lag)[last] for lag in {lag for _, lag in members}}
        columns = [(self.variables.positions[v], sources[lag]) for v, lag in members]
        return _taken(self.rows, columns, self.rows.weights[last])

    def after(self, step: int) -> np.ndarray:
        """The positions of the steps from this one on that have a weight and a value."""
        is_told = (self.rows.weights > 0) & (self.rows.states.max(axis=0) >= 0)
        return np.flatnonzero((self.sequences.steps >= step) & is_told)


def _taken(rows: Rows, columns: Sequence[tuple[int, np.ndarray]], weights: np.ndarray) -> Rows:
    """Each column is a variable at some of the rows. Row -1 is empty."""
    states = np.array([np.where(at < 0, -1, rows.states[v, at]) for v, at in columns], np.int32)
    numbers = {
        place: np.where(at < 0, np.nan, rows.numbers[v][at])
        for place, (v, at) in enumerate(columns)
        if v in rows.numbers
    }
    return Rows(states, rows.sizes[[v for v, _ in columns]], weights, numbers)


def weighed_steps(
    sequences: Sequences,
    weights: ArrayLike | None,
    frequency_weights: bool | None,
    scale_matters: bool = True,
) -> tuple[Sequences, np.ndarray]:
    """The sequences without their column of weights, and how many rows' evidence each row is."""
    shares = row_weights(sequences.frame, weights)
    frame = weighed(sequences.frame, weights)
    names = [name for name in frame.columns if name != WEIGHT]
    counts = np.zeros(len(shares))
    counts[shares > 0] = in_rows(frame, names, frequency_weights, scale_matters)[0][WEIGHT]
    return replace(sequences, frame=sequences.frame[names]), counts


def window_table(table: Table, members: Mapping[Label, Lagged], rows: Rows) -> Table:
    """With each of the `members`, by its name, as `table` has its variable."""

    def each(known: Mapping[Label, Any]) -> dict[Label, Any]:
        return {name: known[v] for name, (v, _) in members.items() if v in known}

    return replace(
        table,
        columns={name: replace(column, name=name) for name, column in each(table.columns).items()},
        numeric=each(table.numeric),
        ordered=each(table.ordered),
        free=list(each(dict.fromkeys(table.free))),
        plain=set(each(dict.fromkeys(table.plain))),
        rows=Partitions([rows]),
    )


def tied_starts(parents: Parents, table: Table, atoms: Steps, regressions: bool) -> dict[Label, np.ndarray]:
    """As `learned_starts`, for all steps. Numbers are cut against their neighbours, earlier and later."""
    if not table.free:
        return {}
    children = [*((v, 0) for v in parents), *((v, -lag) for v in parents for _, lag in parents[v])]
    families = {(v, at): [(u, at + lag) for u, lag in parents[v]] for v, at in children}
    members = list(dict.fromkeys([*families, *(member for own in families.values() for member in own)]))
    window = window_table(table, {each: each for each in members}, atoms.window(members, atoms.after(0)))
    starts = learned_starts(DAG({each: families.get(each, ()) for each in members}), window, regressions)
    return {v: starts[v, 0] for v in table.free}


def node_parents(parents: Parents) -> dict[Key, list[Lagged]]:
    """Until a variable's farthest parent exists, it has those that do."""
    return {
        (v, start): [parent for parent in own if parent[1] <= start]
        for v, own in parents.items()
        for start in sorted({0, *(lag for _, lag in own)})
    }


def blank_network(
    parents: Parents, columns: Mapping[Label, Column], nodes: Mapping[Key, Regression]
) -> DynamicNet:
    """With uniform tables for all but the `nodes`."""
    families = node_parents(parents)
    sizes = {v: len(column.categories) for v, column in columns.items()}
    shapes = {key: [sizes[key[0]], *(sizes[u] for u, _ in own)] for key, own in families.items()}
    refuse_large_tables({v: shape for (v, start), shape in shapes.items() if (v, start) not in nodes})
    dag = DAG({v: [u for u, _ in families[v, 0]] for v in parents})
    first = uniform_network(dag, columns, {v: node for (v, start), node in nodes.items() if not start})
    transitions: list[dict[Label, Any]] = [{} for _ in range(max(start for _, start in families))]
    for (v, start), own in families.items():
        if start:
            node = nodes.get((v, start)) or np.full(shapes[v, start], 1 / sizes[v])
            transitions[start - 1][v] = list(map(spelled, own)), node
    return DynamicNet(first, transitions)
