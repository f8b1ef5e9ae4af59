"""Fitting and updating the tables of a dynamic network."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins
from diffbayes.data.frames import variable_columns
from diffbayes.data.schema import Schema
from diffbayes.labels import distinct_labels
from diffbayes.learning.coding import States
from diffbayes.learning.dynamic.endings import stay_in_final_states
from diffbayes.learning.dynamic.tied import TiedTables
from diffbayes.learning.dynamic.windows import blank_network, slice_columns, weighed_steps
from diffbayes.learning.parameters.em import EmOptions, Iteration
from diffbayes.learning.parameters.priors import Experience, Prior, experience_counts, pseudo_counts
from diffbayes.learning.record import with_weights
from diffbayes.network import Label, Labels
from diffbayes.network.slices import is_earlier, lagged
from diffbayes.temporal import DynamicNet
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
    fixed: Iterable[Label] | Label,
    options: EmOptions,
    as_is: Iterable[Label] | Label = (),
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
        net, columns = structure, None
    else:
        variables = Labels(structure, "variable")
        parents = {
            v: [lagged(name, variables, v) for name in distinct_labels(own, f"parents of {v!r}", v)]
            for v, own in structure.items()
        }
        columns = variable_columns(variables, list(sequences.frame.columns))
        net = blank_network(parents, slice_columns(parents, sequences, columns, states, bins, weights, as_is))
    indices = sequences.encoded(Schema.of_network(net.first), columns)
    first = with_weights(net.first, weighting["weights"], weighting["frequency_weights"])
    return fit_tied(net._with_first(first), sequences, indices, weights, prior, options, fixed)


def fit_tied(
    net: DynamicNet,
    sequences: Sequences,
    indices: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    options: EmOptions | None,
    fixed: Iterable[Label] | Label = (),
) -> tuple[DynamicNet, list[Iteration]]:
    """Without `options`, each table is counted from the steps that have its whole family, with no EM."""
    tables = TiedTables(net, sequences, indices, weights, by_em=options is not None)
    counts = pseudo_counts(tables.training, tables.spread(prior) if isinstance(prior, Mapping) else prior)
    if isinstance(prior, str):
        stay_in_final_states(tables, counts, sequences, indices)
    return tables.fitted(counts, replace(options or EmOptions(), fixed=tables.fixed(fixed)))


def update_dynamic(
    net: DynamicNet,
    sequences: Sequences,
    experience: Experience,
    fixed: Iterable[Label] | Label,
    options: EmOptions,
    weights: ArrayLike | None,
    frequency_weights: bool | None,
) -> tuple[DynamicNet, list[Iteration]]:
    """`update_tables` for a dynamic network."""
    if not len(sequences.steps):
        raise ValueError("the table has no rows")
    sequences, shares = weighed_steps(sequences, weights, frequency_weights)
    tables = TiedTables(net, sequences, sequences.encoded(Schema.of_network(net.first)), shares)
    options = replace(options, restarts=1, fixed=tables.fixed(fixed))
    worth = tables.spread(experience) if isinstance(experience, Mapping) else experience
    return tables.fitted(experience_counts(tables.training.net, worth, options.fixed), options)
