"""From a structure and a frame to a network."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypedDict, Unpack, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.categories import Tally, before_dask, merged, tally
from diffbayes.data.frames import Frame, as_pandas, variable_columns
from diffbayes.data.rows import CodedRows
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.errors import NetworkError, TooLargeError, bytes_text, listed
from diffbayes.learning.parameters.em import EmOptions, Iteration, learn_entries
from diffbayes.learning.parameters.priors import Prior, pseudo_counts
from diffbayes.network import DAG, BayesNet, Label, Labels, Structure
from diffbayes.network.base import checked_states
from diffbayes.network.noisy import NoisyNode
from diffbayes.runtime.memory import machine_memory
from diffbayes.runtime.partitions import Partitions, is_partitioned

States = Mapping[Label, Iterable[Label]]

_BYTES_AN_ENTRY = 160  # counts, priors and copies of the tables, all at once
_MAX_FRACTIONS = 32


class _Options(TypedDict, total=False):
    prior: Prior
    weights: ArrayLike | None
    restarts: int | None
    max_iterations: int
    tolerance: float
    seed: int | None
    progress: Callable[[float, float], None] | None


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
    parents: Structure,
    frame: Frame,
    states: States | None = None,
    *,
    prior: Prior = "backoff",
    weights: ArrayLike | None = None,
    restarts: int | None = None,
    max_iterations: int = 500,
    tolerance: float = 1e-7,
    seed: int | None = 0,
    progress: Callable[[float, float], None] | None = None,
    return_history: bool = False,
) -> BayesNet | tuple[BayesNet, pd.DataFrame]:
    """The `BayesNet` with this structure whose tables fit a pandas, polars, Arrow or Dask frame.

    Complete rows are counted. With empty cells, or a variable with `states` but no column, EM uses all rows.
    Variables without `states` keep those of `parents` if that is a BayesNet, or else get their column's
    categories or its values in order. The noisy nodes of such a network stay noisy, and EM fits their own
    parameters.

    By default each table is shrunk towards the same table with fewer parents. Any other `prior` is the
    Dirichlet pseudo-count of each entry: a number, or for some variables a number or a table. `weights` are
    one for each row, or the name of a column. EM stops when its objective gains less than `tolerance` of
    itself, and keeps the best of `restarts` runs (default: 5 with hidden variables, else 1). With
    `return_history`, the result is the network and a frame of the objective at each iteration.

    >>> rows = pd.DataFrame({"rain": ["no", "no", "yes"], "wet": ["no", "yes", "yes"]})
    >>> fit_tables({"rain": [], "wet": ["rain"]}, rows).tables["rain"]
    array([0.6, 0.4])
    """
    dag, options = DAG(parents), EmOptions(restarts, max_iterations, tolerance, seed, progress)
    frame = frame if is_partitioned(frame) else as_pandas(frame)
    variables, parts, names = Labels(dag, "variable"), Partitions.of(frame), list(frame.columns)
    if isinstance(weights, str):
        weights = names.pop(Labels(names, "column").index(weights))
    elif weights is not None and is_partitioned(frame):
        raise ValueError("for a Dask frame, `weights` must be the name of a column")
    columns = variable_columns(variables, names)

    known: dict[Label, Iterable[Label]] = dict(parents.states) if isinstance(parents, BayesNet) else {}
    known |= {variables.spelled(name): labels for name, labels in (states or {}).items()}
    undeclared = {v: name for v, name in columns.items() if v not in known}
    found = (
        parts.gather(lambda part: [tally(part[name]) for name in undeclared.values()]) if undeclared else []
    )
    for (v, name), *tallies in zip(undeclared.items(), *found, strict=True):
        known[v] = _states_of(
            v, [before_dask(frame, name, t) for t in tallies] if is_partitioned(frame) else tallies
        )
    blank = uniform_network(dag, known, parents.noisy if isinstance(parents, BayesNet) else None)

    encoded = parts.map(_encoded, parts.shared(Schema.of_network(blank)), columns, weights)
    sum(encoded.gather(lambda part: part[1]), Unseen()).report()
    net, history = fit_rows(blank, encoded.map(lambda part: part[0]), prior, options)
    return (net, pd.DataFrame(history)) if return_history else net


def uniform_network(dag: DAG, states: States, noisy: Mapping[Label, NoisyNode] | None = None) -> BayesNet:
    """The structure, checked, with tables still to be learned. The `noisy` nodes keep their form."""
    graph = dag.parents
    for v in graph:
        if v not in states:
            raise NetworkError(f"{v!r} has no column; if it is hidden, give its states", v)
    labels = {v: checked_states(states[v], v) for v in graph}
    nodes = {v: node.adjusted(graph[v], labels) for v, node in (noisy or {}).items()}
    shapes = {v: [len(labels[member]) for member in (v, *graph[v])] for v in graph if v not in nodes}
    if (needed := _BYTES_AN_ENTRY * sum(map(math.prod, shapes.values()))) > machine_memory():
        largest = max(shapes, key=lambda v: math.prod(shapes[v]))
        raise TooLargeError(
            f"learning these tables needs {bytes_text(needed)} of memory; that of {largest!r} has shape "
            f"{tuple(shapes[largest])}"
        )
    return BayesNet(dag, {v: np.full(shape, 1 / shape[0]) for v, shape in shapes.items()} | nodes, labels)


def fit_rows(
    blank: BayesNet, rows: Partitions, prior: Prior, options: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    """`blank` with tables learned from partitions of `CodedRows`."""
    entries, counts, history = learn_entries(blank, rows, pseudo_counts(blank, rows, prior), options)
    empty = {
        v: np.mean(table.sum(axis=0) < 0.5)
        for v, table in blank.definitions_from(counts).items()
        if isinstance(table, np.ndarray)
    }
    if thin := sorted((v for v in empty if empty[v] > 0.5), key=lambda v: -empty[v]):
        warnings.warn(
            f"most of the table of {listed(thin)} has no data and comes from the prior: for {thin[0]!r}, no "
            "row has "
            f"{empty[thin[0]]:.0%} of its parents' joint states. Fewer parents or states would need fewer "
            "rows",
            stacklevel=3,
        )
    return blank.replace(tables=blank.definitions_from(entries)), history


def _encoded(
    frame: pd.DataFrame, schema: Schema, columns: Mapping[Label, Label], weights: ArrayLike | None
) -> tuple[CodedRows, Unseen]:
    unseen = Unseen()
    return schema.rows(
        frame, columns, frame[weights] if isinstance(weights, str) else weights, unseen
    ), unseen


def _states_of(variable: Label, tallies: list[Tally]) -> list[Label]:
    values = list(merged(tallies))
    if not values:
        raise NetworkError(f"the column of {variable!r} is empty; if it is hidden, give its states", variable)
    if not tallies[0].declared and len(values) > _MAX_FRACTIONS and all(isinstance(v, float) for v in values):
        raise ValueError(f"{variable!r} looks continuous: cut it into intervals first, or give its states")
    return values
