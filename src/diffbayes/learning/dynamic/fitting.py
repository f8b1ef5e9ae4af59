"""Tables that are tied across time: counted, or by EM where cells are empty or states hidden."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.bins import Bins
from diffbayes.data.frames import variable_columns
from diffbayes.data.schema import Schema
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference.chains import ChainEngine, step_limits
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.rows import CodedRows
from diffbayes.labels import distinct_labels
from diffbayes.learning.coding import States
from diffbayes.learning.dynamic.windows import blank_network, slice_columns, weighed_steps
from diffbayes.learning.parameters.em import EmOptions, Iteration, maximise
from diffbayes.learning.parameters.priors import Prior, pseudo_counts
from diffbayes.network import BayesNet, Label, Labels
from diffbayes.network.slices import Lagged, is_earlier, lagged
from diffbayes.runtime.partitions import Partitions
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.queries import complete_variables, impossible_at
from diffbayes.temporal.sequences import Sequences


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
    options: EmOptions,
    as_is: Any,
    **weighting: Any,
) -> tuple[DynamicNet, list[Iteration]]:
    """`fit_tables` for a structure that `is_dynamic`."""
    if not len(sequences.steps):
        raise ValueError("the table has no rows")
    sequences, weights = weighed_steps(sequences, **weighting)
    if isinstance(structure, DynamicNet):
        if states is not None or bins is not None:
            raise ValueError(
                "a DynamicNet keeps its states and cuts; to change them, fit its `parents` instead"
            )
        indices = sequences.encoded(Schema.of_network(structure.first))
        return fit_tied(structure, sequences, indices, weights, prior, options)

    variables = Labels(structure, "variable")
    parents = {
        v: [lagged(name, variables, v) for name in distinct_labels(own, f"parents of {v!r}", v)]
        for v, own in structure.items()
    }
    columns = variable_columns(variables, list(sequences.frame.columns))
    blank = blank_network(parents, slice_columns(parents, sequences, columns, states, bins, weights, as_is))
    indices = sequences.encoded(Schema.of_network(blank.first), columns)
    return fit_tied(blank, sequences, indices, weights, prior, options)


def fit_tied(
    net: DynamicNet,
    sequences: Sequences,
    indices: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    options: EmOptions | None,
) -> tuple[DynamicNet, list[Iteration]]:
    """Without `options`, each table is counted from the steps that have its whole family, with no EM."""
    latest = np.zeros(len(indices), np.int64)  # a step without a row weighs as the last one with a row
    latest[sequences.places] = np.arange(len(indices))[sequences.places]
    of_steps = np.zeros(len(indices))
    of_steps[sequences.places] = weights
    of_steps = of_steps[np.maximum.accumulate(latest)]
    families, rows = _families(net, sequences, indices, of_steps)
    owners = [tied.variable for tied in net._tied]
    if isinstance(prior, Mapping):
        named = {net.first.variable(name): counts for name, counts in prior.items()}
        prior = {(v, tied.start): named[v] for v, tied in zip(owners, net._tied, strict=True) if v in named}
    size, positions = sum(tied.table.size for tied in net._tied), families._variable_labels.positions
    scopes = ([positions[v] for v in scope] for scope, _ in families.parameters)
    seen = np.concatenate([family_counts(rows, scope).ravel() for scope in scopes])
    adjustable = np.arange(len(seen)) < size
    for tied, flags, counts in zip(
        net._tied, families._by_factor(adjustable), families._by_factor(seen), strict=False
    ):
        if tied.start and tied.variable in net.static:
            flags[...] = False
            if counts[tied.table == 0].any():
                raise ImpossibleEvidenceError(f"{tied.variable!r} is static, but changes within a sequence")
    pseudo = pseudo_counts(families, Partitions([rows]), prior) * adjustable

    if options is None or indices.min() >= 0:
        counts = seen * adjustable
        entries, _, history = maximise(families, adjustable, (counts, 0 * counts), None, pseudo, EmOptions())
    else:
        engine = ChainEngine(net, complete_variables(net, indices), step_limits())
        if (changes := (np.diff(of_steps, prepend=0) != 0) & (sequences.steps > 0)).any():
            raise ValueError(
                "with empty cells or hidden variables a sequence has one weight, but that of "
                f"{sequences.place(changes)} differs from the one before"
            )
        groups = pd.Series(of_steps).groupby(of_steps).indices

        def expected(entries: np.ndarray) -> tuple[np.ndarray, float]:
            counts, logs = np.zeros(len(entries)), np.zeros(len(indices))
            for weight, own in groups.items():
                if weight:
                    found, logs[own] = engine.expected_counts(
                        sequences.steps[own], indices[own], entries[:size]
                    )
                    counts[:size] += weight * found
            if logs.min() == -np.inf:
                raise impossible_at(sequences.place(logs == -np.inf))
            return counts, float(logs @ of_steps)

        entries, _, history = maximise(families, adjustable, (0 * seen, seen), expected, pseudo, options)

    tables = {tied[:2]: table for tied, table in zip(net._tied, families._by_factor(entries), strict=False)}
    first = net.first.replace(tables={v: tables[v, 0] for v in net.variables}, experience=None)
    transitions = [
        {v: (parents, tables[v, at + 1]) for v, (parents, _) in own.items()}
        for at, own in enumerate(net.transitions)
    ]
    return DynamicNet(first, transitions, static=list(net.static)), history


def _families(
    net: DynamicNet, sequences: Sequences, indices: np.ndarray, weights: np.ndarray
) -> tuple[BayesNet, CodedRows]:
    """A network of each tied table once, and then their parents as roots; and a row for each step.

    With it, counting, priors and EM are those of a plain network.
    """

    def root(member: Lagged) -> Label:
        return *member, "steps back"

    positions, steps = net.first._variable_labels.positions, sequences.steps
    parents, tables, columns = {}, {}, []
    for v, start, own, table in net._tied:
        end = min(
            (other.start for other in net._tied if other.variable == v and other.start > start),
            default=len(steps),
        )
        parents[v, start], tables[v, start] = list(map(root, own)), table
        columns.append(np.where((start <= steps) & (steps < end), indices[:, positions[v]], -1))
    for v, lag in dict.fromkeys(member for tied in net._tied for member in tied.parents):
        parents[root((v, lag))], tables[root((v, lag))] = (
            [],
            np.full(len(net.states[v]), 1 / len(net.states[v])),
        )
        columns.append(sequences.earlier(indices[:, positions[v]], lag))
    sizes = np.array([len(table) for table in tables.values()])
    return BayesNet(parents, tables), CodedRows(np.array(columns, np.int32), sizes, weights)
