"""Fitting the tables of a network that also has formulas, which stay as they are."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from diffbayes.data.rows import Rows, natural
from diffbayes.errors import counted
from diffbayes.graph.walks import reachable
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.parameters.em import EmOptions, Iteration
from diffbayes.network import BayesNet
from diffbayes.runtime.partitions import Partitions

Fit = Callable[..., tuple[BayesNet, list[Iteration]]]
"""Takes a network of tables and its rows, and `options` by name."""


def fit_around_formulas(
    net: BayesNet, rows: Partitions, options: EmOptions, fit: Fit
) -> tuple[BayesNet, list[Iteration]]:
    """The log-likelihoods are those of the tables' variables, given the formulas' that are their parents."""
    others = {v for v, node in net._nodes.items() if not node.is_tabled}
    tabled = [v for v in net.variables if v not in others]
    if not tabled:
        raise ValueError("every variable of this network has a formula, so there is no table to fit")
    _refuse_gaps(net, rows)
    read = {parent for v in tabled for parent in net.parents[v] if parent in others}
    kept = [v for v in net.variables if v in read or v not in others]
    tables = net.definitions | {v: np.full(len(net.states[v]), 1 / len(net.states[v])) for v in read}
    plain = BayesNet(
        {v: () if v in read else net.parents[v] for v in kept},
        {v: tables[v] for v in kept},
        {v: net.states[v] for v in kept},
        {v: net.intervals[v] for v in kept if v in net.intervals},
        experience=net.experience,
        support=net.support,
        named_parameters=net.named_parameters,
    )
    rows = rows.map(Rows.reordered, [net._variable_labels.positions[v] for v in kept])
    fixed = [v for v in kept if v in read or v in options.fixed]
    fitted, history = fit(plain, rows, options=replace(options, fixed=fixed))
    offset = sum(rows.gather(_log_uniform, [kept.index(v) for v in read]))
    history = [
        each._replace(objective=each.objective - offset, log_likelihood=each.log_likelihood - offset)
        for each in history
    ]
    tables = net.definitions | {v: own for v, own in fitted.definitions.items() if v not in read}
    return net.replace(tables=tables, experience=fitted.experience, support=fitted.support), history


def _refuse_gaps(net: BayesNet, rows: Partitions) -> None:
    """Where a table meets a formula, an unknown parent would let one side's cells speak of the other's."""
    positions = net._variable_labels.positions
    for parent, child in net.dag.arcs:
        if net._nodes[parent].is_tabled == net._nodes[child].is_tabled:
            continue
        below = [positions[v] for v in {child} | reachable([child], net.dag.children)]
        if count := sum(rows.gather(_count_gaps, positions[parent], below)):
            raise ValueError(
                "tables can be fitted beside formulas only if the rows show what passes between the two, "
                f"but {parent!r} is unknown in {counted(count, 'row')} with a value for its child {child!r} "
                "or a descendant of that. Fill those cells, or fit the tables of `net.discretized()`"
            )


def _count_gaps(rows: CodedRows, parent: int, below: list[int]) -> int:
    return int(np.sum((rows.states[parent] < 0) & (rows.states[below] >= 0).any(axis=0) & (rows.weights > 0)))


def _log_uniform(rows: CodedRows, variables: list[int]) -> float:
    """What the stand-ins for formulas add to the log-likelihood."""
    return -sum(math.log(rows.sizes[v]) * natural(rows, v).weights @ (rows.states[v] >= 0) for v in variables)
