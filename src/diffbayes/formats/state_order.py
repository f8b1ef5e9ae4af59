"""Tables for a format that prescribes the order of a variable's states."""

from collections.abc import Mapping, Sequence

import numpy as np

from diffbayes.network import BayesNet, Label
from diffbayes.network.nodes.noisy import NoisyNode


def reordered_tables(
    net: BayesNet, orders: Mapping[Label, Sequence[Label]]
) -> dict[Label, np.ndarray | NoisyNode]:
    """The `definitions` for another order of some variables' states."""
    states, tables = {**net.states, **orders}, net.definitions
    for v, table in tables.items():
        family = (v, *net.parents[v])
        if isinstance(table, np.ndarray):
            tables[v] = reordered(table, family, net.states, orders)
        elif not orders.keys().isdisjoint(family):
            tables[v] = table.adjusted(net.parents[v], states)
    return tables


def reordered(
    table: np.ndarray,
    axes: Sequence[Label],
    states: Mapping[Label, Sequence[Label]],
    orders: Mapping[Label, Sequence[Label]],
) -> np.ndarray:
    for axis, member in enumerate(axes):
        if member in orders:
            table = table.take([states[member].index(s) for s in orders[member]], axis)
    return table
