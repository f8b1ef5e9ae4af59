"""A variable given all of its Markov blanket, which takes no contraction."""

from collections.abc import Iterable, Sequence

import numpy as np

from diffbayes.network.noisy import NoisyNode


def given_blanket(
    variable: int,
    factors: Iterable[tuple[Sequence[int], np.ndarray | NoisyNode]],
    states: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """(rows, its states) probabilities from the factors that hold the variable; NaN where all are zero.

    `states` is (variables, all rows). In `rows` it must have the other members of those factors.
    """
    logs = np.zeros((len(rows), 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        for scope, table in factors:
            if isinstance(table, NoisyNode):
                own = np.arange(table.shape[scope.index(variable)])[None]
                logs = logs + table.log_entries(
                    [own if u == variable else states[u][rows, None] for u in scope]
                )
                continue
            others = tuple(states[u][rows] for u in scope if u != variable)
            logs = logs + np.log(np.moveaxis(table, scope.index(variable), -1)[others])
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
