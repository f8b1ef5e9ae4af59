"""Fitting and updating the tables of a dynamic network."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins, quantile_positions
from diffbayes.data.schema import Schema
from diffbayes.data.table import Table
from diffbayes.labels import distinct_labels
from diffbayes.learning.coding import States, uncut_table
from diffbayes.learning.dynamic.endings import stay_in_final_states
from diffbayes.learning.dynamic.escapes import without_escapes
from diffbayes.learning.dynamic.regressions import (
    Arc,
    Nodes,
    chosen_regressions,
    refitted_regressions,
    updated_regressions,
)
from diffbayes.learning.dynamic.tied import Child, TiedTables
from diffbayes.learning.dynamic.windows import Parents, Steps, blank_network, tied_starts, weighed_steps
from diffbayes.learning.parameters.em import EmOptions, Iteration
from diffbayes.learning.parameters.priors import Experience, Prior, experience_counts, pseudo_counts, worth_of
from diffbayes.learning.record import with_weights
from diffbayes.network import Label, Labels
from diffbayes.network.slices import is_earlier, lagged
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences

Fitted = tuple[DynamicNet, list[Iteration]]

_EVEN_BINS = 5


def is_dynamic(structure: object) -> bool:
    """Whether it is a `DynamicNet`, or a mapping in which some parent is in an earlier slice."""
    if not isinstance(structure, Mapping):
        return isinstance(structure, DynamicNet)
    lists = (own for own in structure.values() if isinstance(own, list | tuple))
    return any(is_earlier(parent) and parent not in structure for own in lists for parent in own)


def fit_dynamic(
    structure: Any,
    sequences: Sequences,
    states: States | None,
    bins: Bins,
    prior: Prior,
    fixed: Iterable[Label] | Label,
    options: EmOptions,
    as_is: Iterable[Label] | Label = (),
    **weighting: Any,
) -> Fitted:
    """`fit_tables` for a structure that `is_dynamic`."""
    if not len(sequences.steps):
        raise ValueError("the table has no rows")
    sequences, weights = weighed_steps(sequences, **weighting)
    if isinstance(structure, DynamicNet):
        if states is not None or bins is not None:
            raise ValueError(
                "a DynamicNet keeps its states and cuts; to change them, fit its `parents` instead"
            )
        net, history = _refit(
            structure, Steps.of(sequences, Schema.of_network(structure.first), weights), prior, options, fixed
        )
    else:
        variables = Labels(structure, "variable")
        parents = {
            v: [lagged(name, variables, v) for name in distinct_labels(own, f"parents of {v!r}", v)]
            for v, own in structure.items()
        }
        counted: dict[str, Any] = {"as_is": as_is, "weights": weights, "frequency_weights": True}
        table = uncut_table(dict.fromkeys(parents, ()), sequences.frame, states, bins, **counted)
        net, history = fit_parents(parents, table, sequences, weights, prior, options)
    first = with_weights(net.first, weighting["weights"], weighting["frequency_weights"])
    return net._with_first(first), history


def fit_parents(
    parents: Parents,
    table: Table,
    sequences: Sequences,
    weights: np.ndarray,
    prior: Prior,
    options: EmOptions,
    optional: Callable[[Arc], bool] | None = None,
    by_em: bool = True,
) -> Fitted:
    """Each family in its best form. With a `prior` of the user's, or a hidden variable, all are tables.

    Without EM, a table is counted from the steps that have its whole family.
    """
    atoms = Steps.of(sequences, Schema(tuple(table.columns.values())), weights)
    is_hidden = atoms.rows.states.max(axis=1).min() < 0
    chooses = isinstance(prior, str) and bool(table.numbers or table.ordered) and not is_hidden
    starts = tied_starts(parents, table, atoms, chooses)
    if chooses:  # a number that no table reads has intervals only to be shown by
        read = {u for v, own in parents.items() if v not in table.numbers for u, _ in own}
        for v in (v for v in starts if v not in read):
            masses = np.bincount(atoms.states(v) + 1, atoms.rows.weights)[1:]
            starts[v] = quantile_positions(masses, _EVEN_BINS)
    table = replace(table, columns=table.finished(starts), free=[])
    codes = {
        at: np.searchsorted(starts[v], np.arange(atoms.rows.sizes[at]), "right")
        for at, v in enumerate(table.columns)
        if v in starts
    }
    steps = replace(atoms, rows=atoms.rows.recoded(codes))
    nodes: Nodes = {}
    if chooses:
        parents, nodes = chosen_regressions(parents, table, steps, options, optional or (lambda _: False))
    tables = TiedTables(blank_network(parents, table.columns, nodes), steps, by_em)
    net, history = _with_tables(tables, nodes, steps, prior, replace(options, fixed=tables.fixed(())))
    return without_escapes(net, steps), history


def _refit(
    net: DynamicNet, steps: Steps, prior: Prior, options: EmOptions, fixed: Iterable[Label] | Label
) -> Fitted:
    tables = TiedTables(net, steps)
    kept = tables.fixed(fixed)
    nodes = refitted_regressions(net, steps, tables.regressions(kept), options)
    return _with_tables(tables, nodes, steps, prior, replace(options, fixed=kept))


def _with_tables(tables: TiedTables, nodes: Nodes, steps: Steps, prior: Prior, options: EmOptions) -> Fitted:
    counts = pseudo_counts(tables.training, tables.spread(prior) if isinstance(prior, Mapping) else prior)
    if isinstance(prior, str):
        nodes = stay_in_final_states(tables, counts, nodes, steps)
    return tables.fitted(counts, options, nodes)


def update_dynamic(
    net: DynamicNet,
    sequences: Sequences,
    experience: Experience,
    fixed: Iterable[Label] | Label,
    options: EmOptions,
    weights: ArrayLike | None,
    frequency_weights: bool | None,
) -> Fitted:
    """`update_tables` for a dynamic network."""
    if not len(sequences.steps):
        raise ValueError("the table has no rows")
    sequences, shares = weighed_steps(sequences, weights, frequency_weights)
    steps = Steps.of(sequences, Schema.of_network(net.first), shares)
    tables = TiedTables(net, steps)
    plain = tables.training.net
    kept = tables.fixed(fixed)
    worth = worth_of(plain, tables.spread(experience) if isinstance(experience, Mapping) else experience)
    counts = experience_counts(plain, worth, set(plain.variables) - (tables.counted - kept))
    known = {child.key: rows for child, rows in worth.items() if isinstance(child, Child)}
    nodes = updated_regressions(net, steps, tables.regressions(kept), known, options)
    return tables.fitted(counts, replace(options, restarts=1, fixed=kept), nodes)
