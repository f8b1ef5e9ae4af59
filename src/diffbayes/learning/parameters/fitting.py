"""From a structure and a frame to a network."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.contraction.factor_graph import flat_entries
from diffbayes.contraction.planning.planner import bytes_text
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.errors import NetworkError, TooLargeError
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.frames import column_at, column_names, factorize, match_columns, state_indices
from diffbayes.learning.parameters.counts import Cases
from diffbayes.learning.parameters.em import EmOptions, Iteration, learn_entries
from diffbayes.network import BayesNet, Label, Labels, topological_order
from diffbayes.network.base import checked_states, checked_table, distinct_labels
from diffbayes.runtime.memory import machine_memory
from diffbayes.runtime.partitions import Partitions, is_partitioned

Prior = float | Mapping[Label, ArrayLike]

_BYTES_AN_ENTRY = 160  # counts, priors and copies of the tables, all at once
_MAX_FRACTIONS = 32


def fit_tables(
    parents: Mapping[Label, Iterable[Label]],
    frame: Any,
    states: Mapping[Label, Iterable[Label]] | None = None,
    *,
    prior: Prior = 1.0,
    weights: ArrayLike | Label = None,
    restarts: int | None = None,
    max_iterations: int = 500,
    tolerance: float = 1e-7,
    seed: int | None = 0,
    progress: Callable[[float, float], None] | None = None,
    return_history: bool = False,
) -> Any:
    """The `BayesNet` with these parents whose tables fit a pandas, polars, Arrow or Dask frame.

    Complete rows are counted. With empty cells, or a variable with `states` but no column, EM uses all rows.
    Variables without `states` get those of their column: its categories, or its values in order.

    `prior` is the Dirichlet pseudo-count of each entry: a number, or for each variable a number or a table.
    `weights` are one for each row, or the name of a column. EM stops when its objective gains less than
    `tolerance` of itself, and keeps the best of `restarts` runs (default: 5 with hidden variables, else 1).
    With `return_history`, the result is the network and a frame of the objective at each iteration.

    >>> rows = pd.DataFrame({"rain": ["no", "no", "yes"], "wet": ["no", "yes", "yes"]})
    >>> fit_tables({"rain": [], "wet": ["rain"]}, rows).tables["rain"]
    array([0.6, 0.4])
    """
    search = EmOptions(restarts, max_iterations, tolerance, seed, progress)
    variables, parts = Labels(parents, "variable"), Partitions.of(frame)
    names = list(frame.columns) if is_partitioned(frame) else column_names(frame)
    weight_column = Labels(names, "column").index(weights) if isinstance(weights, str) else None
    if weight_column is None and weights is not None and is_partitioned(frame):
        raise ValueError("for a Dask frame, `weights` must be the name of a column")
    places = [at for at in range(len(names)) if at != weight_column]
    columns = {v: places[at] for v, at in match_columns(variables, [names[at] for at in places]).items()}

    known = {variables.labels[variables.index(name)]: labels for name, labels in (states or {}).items()}
    undeclared = {v: at for v, at in columns.items() if v not in known}
    found = parts.gather(_values, list(undeclared.values())) if undeclared else []
    known |= {v: _states_of(v, [part[i] for part in found]) for i, v in enumerate(undeclared)}
    blank = uniform_network(parents, known)
    cases = parts.map(_cases, parts.shared(blank), columns, weights, weight_column)
    net, history = fit_cases(blank, cases, prior, search)
    return (net, pd.DataFrame(history)) if return_history else net


def uniform_network(
    parents: Mapping[Label, Iterable[Label]], states: Mapping[Label, Iterable[Label]]
) -> BayesNet:
    """The structure, checked, with tables still to be learned."""
    graph = {v: distinct_labels(parents[v], f"parents of {v!r}", v) for v in parents}
    topological_order(graph)
    for v in graph:
        if v not in states:
            raise NetworkError(f"{v!r} has no column; if it is hidden, give its states", v)
    labels = {v: checked_states(states[v], v) for v in graph}
    shapes = {v: [len(labels[member]) for member in (v, *graph[v])] for v in graph}
    if (needed := _BYTES_AN_ENTRY * sum(map(math.prod, shapes.values()))) > machine_memory():
        largest = max(shapes, key=lambda v: math.prod(shapes[v]))
        raise TooLargeError(
            f"learning these tables needs {bytes_text(needed)} of memory; that of {largest!r} has shape "
            f"{tuple(shapes[largest])}"
        )
    return BayesNet(graph, {v: np.full(shape, 1 / shape[0]) for v, shape in shapes.items()}, labels)


def fit_cases(
    blank: BayesNet, cases: Partitions, prior: Prior, search: EmOptions
) -> tuple[BayesNet, list[Iteration]]:
    """`blank` with tables learned from partitions of `Cases`."""
    model = CompiledNetwork(blank, Limits(machine_memory() // 2, 600, 0), None)
    pseudo_counts = flat_entries(model.problem.graph, _pseudo_counts(blank, prior))
    entries, history = learn_entries(model.problem, cases, pseudo_counts, search)
    tables = dict(zip(blank.variables, model.by_factor(entries), strict=True))
    return BayesNet(blank.parents, tables, blank.states), history


def make_cases(
    net: BayesNet, variables: Iterable[Label], indices: np.ndarray, weights: ArrayLike | None
) -> Cases:
    shares = np.ones(len(indices)) if weights is None else checked_table(weights, "the column of row weights")
    if shares.shape != (len(indices),):
        raise ValueError(f"need one weight for each of the {len(indices)} rows, not shape {shares.shape}")
    return Cases(np.array([net.variable_labels.positions[v] for v in variables], np.int64), indices, shares)


def _cases(
    frame: Any, net: BayesNet, columns: Mapping[Label, int], weights: Any, weight_column: int | None
) -> Cases:
    weights = weights if weight_column is None else column_at(frame, weight_column)
    return make_cases(net, columns, state_indices(frame, net, columns), weights)


def _values(frame: Any, columns: Sequence[int]) -> list[tuple[list[Label], bool]]:
    """For each column: its distinct values, and whether their order is declared."""
    return [
        (factorize(frame, at)[1], isinstance(column_at(frame, at).dtype, pd.CategoricalDtype))
        for at in columns
    ]


def _states_of(variable: Label, found: list[tuple[list[Label], bool]]) -> list[Label]:
    values = list(dict.fromkeys(value for part, _ in found for value in part))
    values = [value for value in values if not isinstance(value, str) or value.strip()]
    if not values:
        raise NetworkError(f"the column of {variable!r} is empty; if it is hidden, give its states", variable)
    if all(declared and part == found[0][0] for part, declared in found):
        return values
    if all(isinstance(value, float) for value in values):
        if all(value.is_integer() for value in values):
            values = list(map(int, values))  # pandas turns integers into floats to make room for NaN
        elif len(values) > _MAX_FRACTIONS:
            raise ValueError(
                f"{variable!r} looks continuous: cut it into intervals first, or give its states"
            )
    return sorted(values, key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))


def _pseudo_counts(net: BayesNet, prior: Prior) -> list[np.ndarray]:
    given = (
        {net.variable(name): counts for name, counts in prior.items()} if isinstance(prior, Mapping) else {}
    )
    tables = []
    for v, table in net.tables.items():
        counts = checked_table(
            given.get(v, 1.0) if isinstance(prior, Mapping) else prior, f"the prior of {v!r}", v
        )
        if counts.shape not in ((), table.shape):
            raise ValueError(
                f"the prior of {v!r} must be a number or have shape {table.shape}, not {counts.shape}"
            )
        tables.append(np.broadcast_to(counts, table.shape))
    return tables
