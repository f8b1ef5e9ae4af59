"""From a structure and coded rows to a network."""

import math
import warnings
from collections.abc import Mapping

import numpy as np

from diffbayes.data.schema import Column
from diffbayes.errors import TooLargeError, bytes_text, listed
from diffbayes.learning.parameters.em import EmOptions, Iteration, learn_entries
from diffbayes.learning.parameters.priors import Prior, pseudo_counts
from diffbayes.network import DAG, BayesNet, Label
from diffbayes.runtime.memory import machine_memory
from diffbayes.runtime.partitions import Partitions

_BYTES_AN_ENTRY = 160  # counts, priors and copies of the tables, all at once


def uniform_network(dag: DAG, columns: Mapping[Label, Column], like: BayesNet | None = None) -> BayesNet:
    """The structure, with tables still to be learned. It keeps what else `like` knows."""
    labels = {v: columns[v].categories for v in dag}
    nodes = {v: node.adjusted(dag.parents[v], labels) for v, node in like.noisy.items()} if like else {}
    shapes = {v: [len(labels[member]) for member in (v, *dag.parents[v])] for v in dag if v not in nodes}
    refuse_large_tables(shapes)
    cuts = {v: intervals for v in dag if (intervals := columns[v].intervals) is not None}
    tables = {v: np.full(shape, 1 / shape[0]) for v, shape in shapes.items()} | nodes
    learning = {key: value for key, value in ((like and like.learning) or {}).items() if key != "codes"}
    if codes := {str(v): list(columns[v].missing) for v in dag if columns[v].missing}:
        learning["codes"] = codes  # which `Schema.of_network` reads
    annotations = like.annotations.within(labels) if like else None
    return BayesNet(dag, tables, labels, cuts, learning=learning or None, annotations=annotations)


def refuse_large_tables(shapes: Mapping[Label, list[int]]) -> None:
    if (needed := _BYTES_AN_ENTRY * sum(map(math.prod, shapes.values()))) > machine_memory():
        largest = max(shapes, key=lambda v: math.prod(shapes[v]))
        raise TooLargeError(
            f"learning these tables needs {bytes_text(needed)} of memory; that of {largest!r} has shape "
            f"{tuple(shapes[largest])}"
        )


def fit_rows(
    blank: BayesNet, rows: Partitions, prior: Prior, options: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    """`blank` with tables learned from partitions of `CodedRows`."""
    return fitted(blank, rows, pseudo_counts(blank, rows, prior), options)


def fitted(
    blank: BayesNet, rows: Partitions, prior: np.ndarray, options: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    """As `fit_rows`, with a pseudo-count for each entry."""
    entries, counts, history = learn_entries(blank, rows, prior, options)
    empty = {
        v: np.mean(table.sum(axis=0) < 0.5)
        for v, table in blank._definitions_from(counts).items()
        if isinstance(table, np.ndarray)
    }
    thin = sorted((v for v in empty if empty[v] > 0.5), key=lambda v: -empty[v])
    if thin and not options.is_quiet and options.fixed is None:
        warnings.warn(
            f"most of the table of {listed(thin)} has no data and comes from the prior: for {thin[0]!r}, no "
            f"row has {empty[thin[0]]:.0%} of its parents' joint states. Fewer parents or states would need "
            "fewer rows",
            stacklevel=4,
        )
    worth, fixed = blank._definitions_from(counts + prior), options.fixed or ()
    experience = {
        v: own.sum(axis=0) for v, own in worth.items() if isinstance(own, np.ndarray) and v not in fixed
    }
    experience |= {v: blank.experience[v] for v in fixed if v in blank.experience}
    return blank.replace(tables=blank._definitions_from(entries), experience=experience), history
