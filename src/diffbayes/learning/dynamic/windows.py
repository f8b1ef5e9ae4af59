"""Sequences as plain rows, in which each step has its earlier steps beside it as more columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins
from diffbayes.data.schema import Column
from diffbayes.data.weights import WEIGHT, in_rows, row_weights, weighed
from diffbayes.learning.coding import States, coded_table
from diffbayes.learning.parameters.fitting import refuse_large_tables, uniform_network
from diffbayes.network import DAG, Label, Labels
from diffbayes.network.slices import Lagged, spelled
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences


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


def window_frame(
    sequences: Sequences, columns: Mapping[Label, Label], members: Iterable[Lagged]
) -> pd.DataFrame:
    """A column for each of `members` whose variable has one in `columns`, named as a parent is spelled."""
    rows = np.full(len(sequences.steps), -1)
    rows[sequences.places] = np.arange(len(sequences.frame))
    members, cells = [(v, lag) for v, lag in members if v in columns], sequences.frame.reset_index(drop=True)
    arrays = [_taken(cells[columns[v]], sequences.earlier(rows, lag)[sequences.places]) for v, lag in members]
    frame = pd.DataFrame(dict(enumerate(arrays)), sequences.frame.index)
    return frame.set_axis(pd.Index([spelled(member) for member in members], tupleize_cols=False), axis=1)


def _taken(cells: pd.Series, rows: np.ndarray) -> Any:
    """Row -1 is empty. Whole numbers and booleans stay what they are beside it."""
    keeps_type = cells.dtype.kind in "iub" and rows.min(initial=0) < 0
    return (cells.convert_dtypes() if keeps_type else cells).array.take(rows, allow_fill=True)


def at_all_lags(given: Any, variables: Labels, members: Iterable[Lagged]) -> Any:
    """An option that maps variables to something, extended to their earlier steps."""
    if not isinstance(given, Mapping):
        return given
    named = {variables.spelled(name): value for name, value in given.items()}
    return {spelled((v, lag)): named[v] for v, lag in members if v in named}


def slice_columns(
    parents: Mapping[Label, Sequence[Lagged]],
    sequences: Sequences,
    columns: Mapping[Label, Label],
    states: States | None,
    bins: Bins,
    weights: np.ndarray,
    as_is: Iterable[Label] | Label = (),
) -> dict[Label, Column]:
    """Each variable's states at all steps. Numbers are cut against their neighbours, earlier and later."""
    children = dict.fromkeys(
        [*((v, 0) for v in parents), *((v, -lag) for v in parents for _, lag in parents[v])]
    )
    families = {(v, at): [(u, at + lag) for u, lag in parents[v]] for v, at in children}
    members = list(dict.fromkeys([*families, *(member for own in families.values() for member in own)]))
    window = {spelled(member): list(map(spelled, families.get(member, ()))) for member in members}
    states, bins = (at_all_lags(given, Labels(parents, "variable"), members) for given in (states, bins))
    frame = window_frame(sequences, columns, members)
    as_is = [*Labels(parents, "variable").named(as_is), *(spelled(member) for member in members if member[1])]
    found = coded_table(
        window, frame, states, bins, as_is=as_is, weights=weights, frequency_weights=True
    ).columns
    return {v: found[v] for v in parents}


def blank_network(parents: Mapping[Label, Sequence[Lagged]], columns: Mapping[Label, Column]) -> DynamicNet:
    """With uniform tables. Until a variable's farthest parent exists, it has those that do."""
    sizes = {v: len(column.categories) for v, column in columns.items()}
    refuse_large_tables({v: [sizes[v], *(sizes[u] for u, _ in own)] for v, own in parents.items()})
    first = uniform_network(DAG({v: [u for u, lag in own if not lag] for v, own in parents.items()}), columns)
    order = max((lag for own in parents.values() for _, lag in own), default=0)
    transitions: list[dict[Label, Any]] = [{} for _ in range(order)]
    for v, own in parents.items():
        for step in {lag for _, lag in own if lag}:
            present = [parent for parent in own if parent[1] <= step]
            table = np.full([sizes[v], *(sizes[u] for u, _ in present)], 1 / sizes[v])
            transitions[step - 1][v] = [spelled(parent) for parent in present], table
    return DynamicNet(first, transitions)
