"""A variable given all of its Markov blanket, which takes no contraction."""

from collections.abc import Iterable, Sequence

import numpy as np

from diffbayes.network.nodes.node import Node


def given_blanket(
    variable: int,
    factors: Iterable[tuple[Sequence[int], Node]],
    states: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """(rows, its states) probabilities from the factors that hold the variable; NaN where all are zero.

    `states` is (variables, all rows). In `rows` it must have the other members of those factors.
    """
    logs = np.zeros((len(rows), 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        for scope, node in factors:
            own = np.arange(node.shape[scope.index(variable)])[None]
            logs = logs + node.log_entries([own if u == variable else states[u][rows, None] for u in scope])
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
