"""Information measures of coded rows, in nats."""

from collections.abc import Sequence

import numpy as np

from diffbayes.kernels.information import X_LOG_X, information
from diffbayes.kernels.rows import CodedRows
from diffbayes.runtime.threads import thread_map

_DECIMALS = 11  # differences that are only rounding must be ties
_WORTH_THREADS = 1 << 23


def mutual_information(rows: CodedRows, variables: np.ndarray, target: int) -> np.ndarray:
    """I(X; target) for each of `variables`, counted on the rows that have both and scaled by their share."""
    found = information(rows.states, rows.sizes, rows.weights, target, variables, variables[:0], X_LOG_X)
    return np.round(found[0] / rows.weights.sum(), _DECIMALS)


def conditional_information(
    rows: CodedRows, variables: np.ndarray, given: int, threads: int | None, *, less_chance: bool = False
) -> np.ndarray:
    """I(Xi; Xj | given) for each pair of `variables`, counted and scaled as `mutual_information` is.

    `less_chance` subtracts what independent variables would show in a sample of this size.
    """
    nats = np.zeros((len(variables), len(variables)))
    condition = np.array([given])

    def fill(at: int) -> None:
        found = information(
            rows.states, rows.sizes, rows.weights, variables[at], variables[:at], condition, X_LOG_X
        )
        nats[at, :at] = nats[:at, at] = found[0] - found[1] / 2 if less_chance else found[0]

    thread_map(fill, range(len(variables)), threads if nats.size * len(rows) > _WORTH_THREADS else 1)
    return np.round(nats / rows.weights.sum(), _DECIMALS)


def dependence(rows: CodedRows, one: int, other: int, given: Sequence[int]) -> tuple[float, float]:
    """The G statistic of two variables given some others, and its degrees of freedom."""
    others = np.array([other])
    condition = np.array(given, np.int64)
    nats, freedom = information(rows.states, rows.sizes, rows.weights, one, others, condition, X_LOG_X)[:, 0]
    return 2 * nats, freedom
