"""States in which sequences end, as a log that is kept until a machine fails ends in "failed"."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from diffbayes.learning.dynamic.tied import Parent, TiedTables
from diffbayes.learning.dynamic.windows import Key, Steps
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Multinomial, Ordinal
from diffbayes.network.regression.predictors import Feature, Term
from diffbayes.temporal.sequences import Sequences

_CHANCE = 1e-4  # that one state is met only at the ends by luck; there may be hundreds to try
_FEWEST = 3  # ends; in a long sequence, whatever comes last and only there looks unlikely
_CERTAIN = 1000.0  # as log odds, which no other parent outweighs


def final_states(sequences: Sequences, cells: np.ndarray) -> np.ndarray:
    """The states of one variable that no step ever follows, and that end too many sequences for chance."""
    is_last = np.append(sequences.steps[1:] == 0, True)[cells >= 0]
    seen = cells[cells >= 0]
    states, counts = np.unique(seen[is_last], return_counts=True)
    share = is_last.sum() / max(len(seen), 1)
    return states[~np.isin(states, seen[~is_last]) & (counts >= _FEWEST) & (share**counts < _CHANCE)]


def stay_in_final_states(
    tables: TiedTables, prior: np.ndarray, nodes: Mapping[Key, Regression], steps: Steps
) -> dict[Key, Regression]:
    """Make the `prior` of blank tables stay in such states. Backing off would mend failed machines.

    Returns the `nodes`, made to stay too.
    """
    net = tables.training.net
    nodes = dict(nodes)
    lasting: dict[str, None] = {}
    for ((own, *parents), _), counts in zip(net.parameters, net._by_factor(prior), strict=True):
        if (
            own in tables.counted
            and own in tables.training.blank
            and (past := Parent(own.variable, 1)) in parents
        ):
            for state in final_states(steps.sequences, steps.states(own.variable)):
                columns = np.moveaxis(counts, 1 + parents.index(past), 0)[state]
                columns[...] = 0
                columns[state] = 1
                lasting[f"{own.variable}={net.states[own][state]}"] = None
    for (v, start), node in nodes.items():
        if (v, -1) in node.parents and (isinstance(node.law, Multinomial) or node.law == Ordinal()):
            for state in final_states(steps.sequences, steps.states(v)).tolist():
                nodes[v, start] = _staying(nodes[v, start], state)
                lasting[f"{v}={tables.net.states[v][state]}"] = None
    if lasting:
        warnings.warn(
            f"sequences end at {', '.join(lasting)} and never go on from there, so that is taken to last; "
            "to say otherwise, fit a network whose table does",
            stacklevel=6,
        )
    return nodes


def _staying(node: Regression, state: int) -> Regression:
    is_state = [float(at == state) for at in range(len(node.default_states))]
    before = Feature((node.variable, -1), (0.0, 1.0), tuple(is_state))
    heights = is_state if isinstance(node.law, Multinomial) else [1.0 if state else -1.0]
    predictors = tuple(
        own._replace(
            terms=(
                *(t for t in own.terms if t.feature != before or t.times),
                Term(before, (_CERTAIN * height,)),
            )
        )
        for own, height in zip(node.predictors, heights, strict=True)
    )
    return replace(node, predictors=predictors)
