"""From a structure and a frame to a network."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Literal, TypedDict, Unpack, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.frames import Frame
from diffbayes.data.schema import Column
from diffbayes.errors import TooLargeError, bytes_text, listed
from diffbayes.learning.coding import States, coded_rows
from diffbayes.learning.discretization.numeric import Bins
from diffbayes.learning.dynamic.fitting import fit_dynamic, is_dynamic
from diffbayes.learning.parameters.em import EmOptions, Iteration, learn_entries
from diffbayes.learning.parameters.priors import Prior, pseudo_counts
from diffbayes.network import DAG, BayesNet, Label, Structure
from diffbayes.runtime.memory import machine_memory
from diffbayes.runtime.partitions import Partitions
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences

_BYTES_AN_ENTRY = 160  # counts, priors and copies of the tables, all at once


class _Options(TypedDict, total=False):
    bins: Bins
    prior: Prior
    weights: ArrayLike | None
    restarts: int | None
    max_iterations: int
    tolerance: float
    seed: int | None
    progress: Callable[[float, float], None] | None
    id: Label
    time: Label


@overload
def fit_tables(
    parents: DynamicNet, frame: Frame, states: None = None, **options: Unpack[_Options]
) -> DynamicNet: ...
@overload
def fit_tables(
    parents: Structure, frame: Frame, states: States | None = None, **options: Unpack[_Options]
) -> BayesNet: ...
@overload
def fit_tables(
    parents: Structure,
    frame: Frame,
    states: States | None = None,
    *,
    return_history: Literal[True],
    **options: Unpack[_Options],
) -> tuple[BayesNet, pd.DataFrame]: ...
def fit_tables(
    parents: "Structure | DynamicNet",
    frame: Frame,
    states: States | None = None,
    *,
    bins: Bins = None,
    prior: Prior = "backoff",
    weights: ArrayLike | None = None,
    restarts: int | None = None,
    max_iterations: int = 500,
    tolerance: float = 1e-7,
    seed: int | None = 0,
    progress: Callable[[float, float], None] | None = None,
    return_history: bool = False,
    id: Label = None,
    time: Label = None,
) -> BayesNet | DynamicNet | tuple[BayesNet | DynamicNet, pd.DataFrame]:
    """The `BayesNet` with this structure whose tables fit a pandas, polars, Arrow or Dask frame.

    Complete rows are counted. With empty cells, or a variable with `states` but no column, EM uses all rows.
    Variables without `states` keep those of `parents` if that is a BayesNet, or else get their column's
    categories or its values in order. The noisy nodes of such a network stay noisy, and EM fits their own
    parameters.

    A column of more than 32 different numbers or dates becomes an interval variable, with cuts that are
    learned against its neighbours, unless they are codes that run from 0 or 1. `bins` is a number of quantile
    bins for each numeric column instead, or for some columns a number or a list of cuts. The results of
    `pd.cut` and `pd.qcut` keep their intervals.

    By default each table is shrunk towards the same table with fewer parents. Any other `prior` is the
    Dirichlet pseudo-count of each entry: a number, or for some variables a number or a table. `weights` are
    one for each row, or the name of a column. EM stops when its objective gains less than `tolerance` of
    itself, and keeps the best of `restarts` runs (default: 5 with hidden variables, else 1). With
    `return_history`, the result is the network and a frame of the objective at each iteration.

    For a `DynamicNet`, or parents such as `(name, -1)`, the result is a `DynamicNet` with tables that are
    tied across time. The rows are then steps, with `id` and `time` as that class describes them.

    >>> rows = pd.DataFrame({"rain": ["no", "no", "yes"], "wet": ["no", "yes", "yes"]})
    >>> fit_tables({"rain": [], "wet": ["rain"]}, rows).tables["rain"]
    array([0.6, 0.4])
    """
    options = EmOptions(restarts, max_iterations, tolerance, seed, progress)
    if is_dynamic(parents):
        if weights is not None:
            raise ValueError("`weights` are for independent rows, not for sequences")
        dynamic, history = fit_dynamic(parents, Sequences.of(frame, id, time), states, bins, prior, options)
        return (dynamic, pd.DataFrame(history)) if return_history else dynamic
    if id is not None or time is not None:
        raise ValueError(
            "`id` and `time` are for a structure with parents in earlier slices, such as (name, -1)"
        )
    assert not isinstance(parents, DynamicNet)
    variables, rows = coded_rows(parents, frame, states, bins, weights)
    blank = uniform_network(DAG(parents), variables, parents if isinstance(parents, BayesNet) else None)
    net, history = fit_rows(blank, rows, prior, options)
    return (net, pd.DataFrame(history)) if return_history else net


def uniform_network(dag: DAG, columns: Mapping[Label, Column], like: BayesNet | None = None) -> BayesNet:
    """The structure, with tables still to be learned. It keeps what else `like` knows."""
    labels = {v: columns[v].categories for v in dag}
    nodes = {v: node.adjusted(dag.parents[v], labels) for v, node in like.noisy.items()} if like else {}
    shapes = {v: [len(labels[member]) for member in (v, *dag.parents[v])] for v in dag if v not in nodes}
    refuse_large_tables(shapes)
    cuts = {v: intervals for v in dag if (intervals := columns[v].intervals) is not None}
    tables = {v: np.full(shape, 1 / shape[0]) for v, shape in shapes.items()} | nodes
    if like is None:
        return BayesNet(dag, tables, labels, cuts)
    return BayesNet(
        dag, tables, labels, cuts, undecided=like.undecided, annotations=like.annotations.within(labels)
    )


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
