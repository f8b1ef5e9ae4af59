"""States in which sequences end, as a log that is kept until a machine fails ends in "failed"."""

import warnings

import numpy as np

from diffbayes.learning.dynamic.tied import Parent, TiedTables
from diffbayes.temporal.sequences import Sequences

_CHANCE = 1e-4  # that one state is met only at the ends by luck; there may be hundreds to try
_FEWEST = 3  # ends; in a long sequence, whatever comes last and only there looks unlikely


def final_states(sequences: Sequences, cells: np.ndarray) -> np.ndarray:
    """The states of one variable that no step ever follows, and that end too many sequences for chance."""
    is_last = np.append(sequences.steps[1:] == 0, True)[cells >= 0]
    seen = cells[cells >= 0]
    states, counts = np.unique(seen[is_last], return_counts=True)
    share = is_last.sum() / max(len(seen), 1)
    return states[~np.isin(states, seen[~is_last]) & (counts >= _FEWEST) & (share**counts < _CHANCE)]


def stay_in_final_states(
    tables: TiedTables, prior: np.ndarray, sequences: Sequences, indices: np.ndarray
) -> None:
    """Make the `prior` of blank tables stay in such states. Backing off would mend failed machines."""
    net, variables = tables.training.net, tables.net.variables
    lasting: dict[str, None] = {}
    for ((own, *parents), _), counts in zip(net.parameters, net._by_factor(prior), strict=True):
        if own in tables.training.blank and (past := Parent(v := own.variable, 1)) in parents:
            for state in final_states(sequences, indices[:, variables.index(v)]):
                columns = np.moveaxis(counts, 1 + parents.index(past), 0)[state]
                columns[...] = 0
                columns[state] = 1
                lasting[f"{v}={net.states[own][state]}"] = None
    if lasting:
        warnings.warn(
            f"sequences end at {', '.join(lasting)} and never go on from there, so that is taken to last; "
            "to say otherwise, fit a network whose table does",
            stacklevel=5,
        )
