"""From a structure and coded rows to a network."""

import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from diffbayes.data.schema import Column
from diffbayes.errors import TooLargeError, bytes_text, listed
from diffbayes.learning.parameters.around import fit_around_formulas
from diffbayes.learning.parameters.em import EmOptions, Iteration, maximise
from diffbayes.learning.parameters.priors import Experience, Prior, experience_counts, pseudo_counts, worth_of
from diffbayes.learning.parameters.training import Training, parameter_counts
from diffbayes.network import DAG, BayesNet, Intervals, Label
from diffbayes.runtime.memory import machine_memory
from diffbayes.runtime.partitions import Partitions

_BYTES_AN_ENTRY = 160  # counts, priors and copies of the tables, all at once


def uniform_network(
    dag: DAG, columns: Mapping[Label, Column], nodes: Mapping[Label, Any] | None = None
) -> BayesNet:
    """The structure, with tables still to be learned for all but the `nodes`."""
    labels = {v: columns[v].categories for v in dag}
    shapes = {v: [len(labels[u]) for u in (v, *dag.parents[v])] for v in dag if v not in (nodes or ())}
    refuse_large_tables(shapes)
    tables = {v: np.full(shape, 1 / shape[0]) for v, shape in shapes.items()} | dict(nodes or {})
    return BayesNet(dag, tables, labels, _cuts(columns), learning=_with_codes(None, columns))


def restated(net: BayesNet, columns: Mapping[Label, Column]) -> BayesNet:
    """With the states of these columns. A table is uniform if its family has other states than before."""
    labels = {v: columns[v].categories for v in net.variables}
    families = {v: (v, *net.parents[v]) for v, node in net._nodes.items() if node.is_table}
    refuse_large_tables({v: [len(labels[u]) for u in family] for v, family in families.items()})
    learning = _with_codes(net.learning, columns)
    if (labels, _cuts(columns), learning) == (net.states, net.intervals, net.learning):
        return net
    tables: dict[Label, Any] = {}
    for v, node in net._nodes.items():
        if not node.is_table:
            tables[v] = node.adjusted(net.parents[v], labels)
        elif all(set(labels[u]) == set(net.states[u]) for u in families[v]):
            tables[v] = net.tables[v][
                np.ix_(*([net.states[u].index(s) for s in labels[u]] for u in families[v]))
            ]
        else:
            tables[v] = np.full([len(labels[u]) for u in families[v]], 1 / len(labels[v]))
    about = net.annotations.within(labels)
    return net.replace(
        tables=tables, states=labels, cuts=_cuts(columns), learning=learning, annotations=about
    )


def _with_codes(learning: Mapping[str, Any] | None, columns: Mapping[Label, Column]) -> dict[str, Any] | None:
    """The record, with the numbers that stand for a missing value, which `Schema.of_network` reads."""
    record = {key: value for key, value in (learning or {}).items() if key != "codes"}
    if codes := {str(v): list(column.missing) for v, column in columns.items() if column.missing}:
        record["codes"] = codes
    return record or None


def _cuts(columns: Mapping[Label, Column]) -> dict[Label, Intervals]:
    return {v: column.intervals for v, column in columns.items() if column.intervals is not None}


def refuse_large_tables(shapes: Mapping[Label, list[int]]) -> None:
    if (needed := _BYTES_AN_ENTRY * sum(map(math.prod, shapes.values()))) > machine_memory():
        largest = max(shapes, key=lambda v: math.prod(shapes[v]))
        raise TooLargeError(
            f"learning these tables needs {bytes_text(needed)} of memory; that of {largest!r} has shape "
            f"{tuple(shapes[largest])}"
        )


def fit_rows(
    net: BayesNet, rows: Partitions, prior: Prior, options: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    """`net` with tables learned from partitions of `CodedRows`."""
    if not net._is_tabled:
        return fit_around_formulas(net, rows, options, partial(fit_rows, prior=prior))
    training = Training.of(net, rows)
    counts = pseudo_counts(training, prior)
    result, history = fitted(training, counts, options)
    pseudo = net._definitions_from(counts)
    empty = {
        v: np.mean(worth - np.sum(pseudo[v], axis=0) < 0.5)
        for v, worth in result.experience.items()
        if v in training.blank and v not in options.fixed
    }
    thin = sorted((v for v in empty if empty[v] > 0.5), key=lambda v: -empty[v])
    if thin and not options.is_quiet:
        warnings.warn(
            f"most of the table of {listed(thin)} has no data and comes from the prior: for {thin[0]!r}, no "
            f"row has {empty[thin[0]]:.0%} of its parents' joint states. Fewer parents or states would need "
            "fewer rows",
            stacklevel=3,
        )
    return result, history


def update_rows(
    net: BayesNet, rows: Partitions, experience: Experience, options: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    """As `fit_rows`, with the network's tables as the prior."""
    if not net._is_tabled:
        return fit_around_formulas(net, rows, options, partial(update_rows, experience=experience))
    prior = experience_counts(net, experience, options.fixed)
    before = {**net.support, **worth_of(net, experience)}
    return fitted(Training.of(net, rows), prior, replace(options, restarts=1), before)


def fitted(
    training: Training, prior: np.ndarray, options: EmOptions, before: Mapping[Label, Any] | None = None
) -> tuple[BayesNet, list[Iteration]]:
    """With a pseudo-count for each entry. `before` is the support that those stand for."""
    net = training.net
    entries, counts, history = maximise(training, prior, options)
    experience = {v: own for v, own in net.experience.items() if v in options.fixed}
    for ((v, *_), _), worth in zip(net.parameters, net._by_factor(counts), strict=True):
        if net._nodes[v].is_table and v not in options.fixed:
            experience[v] = worth.sum(axis=0)
    support = {v: own for v, own in net.support.items() if v in options.fixed}
    for v, rows in _column_totals(net, training.seen).items():
        if v not in options.fixed:
            support[v] = rows + (before or {}).get(v, 0)
    return net.replace(tables=net._definitions_from(entries), experience=experience, support=support), history


def without_drawn_cells(
    net: BayesNet, filled: Partitions, rows: Partitions, fixed: Collection[Label]
) -> BayesNet:
    """For tables that were fitted to `filled`: with the support of the `rows`, which have gaps."""
    if not (learned := net.support.keys() - fixed):
        return net
    shared = rows.shared(net)
    claimed, shown = (
        _column_totals(net, sum(own.gather(parameter_counts, shared))) for own in (filled, rows)
    )
    support = {v: np.maximum(net.support[v] - claimed[v], 0) + shown[v] for v in learned}
    return net.replace(support={**net.support, **support})


def _column_totals(net: BayesNet, counts: Any) -> dict[Label, np.ndarray]:
    """Of flat counts. A noisy node has one total: the least that any of its parameters has."""
    totals: dict[Label, np.ndarray] = {}
    for ((v, *_), _), own in zip(net.parameters, net._by_factor(counts), strict=True):
        totals[v] = (
            own.sum(axis=0) if net._nodes[v].is_table else np.minimum(own.sum(), totals.get(v, np.inf))
        )
    return totals
