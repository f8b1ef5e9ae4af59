"""From the state that a variable has, to the one that the same noise gives it under other probabilities.

Probabilities have their states on axis 0, and all arrays broadcast.
"""

from collections.abc import Sequence

import numpy as np


def coupled(
    actual: np.ndarray, other: np.ndarray, state: np.ndarray, order: Sequence[int] | None
) -> np.ndarray:
    """The chances of each state in the other world. `order` lists the states as they rise, if they do."""
    actual, other, states = np.broadcast_arrays(actual, other, np.asarray(state)[None])
    state = states[:1]
    with np.errstate(all="ignore"):
        if order is None or len(order) == 2:  # for two states both rules agree, and a race loses no digits
            chances = _by_race(actual, other, state)
        else:
            ranks = np.argsort(order)
            chances = _by_rank(actual[list(order)], other[list(order)], ranks[state])[ranks]
        chances = chances / chances.sum(axis=0)
    is_impossible = ~(np.take_along_axis(actual, state, 0) > 0) | np.isnan(chances).any(axis=0)
    chances = np.where(is_impossible, other, chances)
    return np.where((actual == other).all(axis=0), _positions(actual) == state, chances)


def _positions(probabilities: np.ndarray) -> np.ndarray:
    return np.arange(len(probabilities)).reshape(-1, *[1] * (probabilities.ndim - 1))


def _by_rank(actual: np.ndarray, other: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The case keeps its place among all cases. Places are counted from the nearer end, for their digits."""
    from_below, start = _overlaps(actual, other, state)
    from_above, _ = _overlaps(actual[::-1], other[::-1], len(actual) - 1 - state)
    return np.where(start <= 0.5, from_below, from_above[::-1])


def _overlaps(actual: np.ndarray, other: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    start = np.where(_positions(actual) < state, actual, 0).sum(axis=0)
    below = ((other.cumsum(axis=0) - start) / np.take_along_axis(actual, state, 0)).clip(0, 1)
    return np.diff(below, axis=0, prepend=0), start


def _by_race(actual: np.ndarray, other: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Each state has an exponential time, and the least time over probability wins (the Gumbel-max model).

    Let w = p / (p + q) for each state, and M(w) be the sum of max(p (1 - w), q w). A case moves from i to j
    with the probability p[i] q[j] times the integral of M ** -2 from w[j] up to w[i]. M is linear in between.
    """
    totals = np.where(actual + other > 0, actual + other, 1)
    order = np.argsort(actual / other, axis=0)
    p, q, totals = (np.take_along_axis(each, order, 0) for each in (actual, other, totals))
    shares = p / totals
    rests = q / totals
    heights = rests * (p[::-1].cumsum(axis=0)[::-1]) + shares * (q.cumsum(axis=0) - q)
    pieces = (shares[1:] * rests[:-1] - shares[:-1] * rests[1:]) / (heights[1:] * heights[:-1])
    ranks = np.argsort(order, axis=0)
    own = np.take_along_axis(ranks, state, 0)
    pieces = np.where(_positions(pieces) < own, pieces.clip(0), 0)
    integrals = np.concatenate([pieces[::-1].cumsum(axis=0)[::-1], np.zeros_like(p[:1])])
    return np.take_along_axis(np.where(_positions(p) == own, rests / heights, q * integrals), ranks, 0)
