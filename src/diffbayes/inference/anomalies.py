"""One score for how strange a row is.

Surprise alone misses a row that is odd throughout, since its cells account for each other. So the score also
sets the row against rows that are drawn from the network: cell by cell, and as a whole.
"""

import math
from numbers import Real

import numpy as np
import pandas as pd

from diffbayes.inference.cells import Cells
from diffbayes.network import Intervals, Label, Network
from diffbayes.network.intervals import LEVELS

DRAWS = 8192

_POINTS = 512  # of the draws, from which distances are taken
_NEAREST = 50
_NATS_A_DEVIATION = 3  # of distance; from 3 to 6 did equally well
_ROWS_AT_ONCE = 1024
_FARTHEST = 1e6  # standard deviations
_NEAR_TAIL = 0.1
_FAR_TAIL = 0.02
_LEAST_SCALE = 0.05  # of the range between the far tails, for a tail that is heaped on one value


class Anomalies:
    def __init__(self, net: Network, states: np.ndarray, numbers: dict[Label, np.ndarray]) -> None:
        """From (draws, variables) states, and the numbers that were drawn with them."""
        self._priors = {}
        self._scales: dict[Label, tuple[float, float, np.ndarray]] = {}
        """Of the numbers: their mean, their standard deviation, and the value of each state."""
        self._points = {}
        rng = np.random.default_rng(0)
        for v, own in zip(net.variables, states.T, strict=True):
            size = len(net.states[v])
            counts = np.bincount(own, minlength=size)
            self._priors[v] = (counts + 1 / size) / (len(own) + 1)
            if (values := _drawn_numbers(net, v, own, numbers, rng)) is not None:
                with np.errstate(all="ignore"):
                    by_state = np.bincount(own, values, size) / counts
                    self._scales[v] = values.mean(), values.std() or 1.0, by_state
                if v not in net.intervals:
                    by_state[:] = net.states[v]
            first = slice(_POINTS)
            self._points[v] = self._coordinates(v, own[first], None if values is None else values[first])

    def scores(self, cells: Cells, surprise: pd.DataFrame) -> np.ndarray:
        """NaN for a row without a value."""
        net = cells.net
        positions = {v: net._variable_labels.positions[v] for v in cells.columns}
        states = {v: cells._states[at] for v, at in positions.items()}
        numbers = {v: cells._values[at] for v, at in positions.items() if at in cells._values}
        rarity = np.zeros(len(surprise))
        counts = np.zeros(len(surprise))
        with np.errstate(all="ignore"):
            for v, own in states.items():
                nats = -np.log(self._priors[v][own])
                if v in numbers:
                    outer = _outer_nats(net.intervals[v], self._priors[v], own, numbers[v])
                    nats = np.where(np.isnan(numbers[v]), nats, outer)
                rarity += np.where(own >= 0, nats, 0)
                counts += own >= 0
            distances = np.sqrt(self._squares(states, numbers, len(surprise)) / counts)
            return surprise.mean(axis=1).to_numpy() + rarity / counts + _NATS_A_DEVIATION * distances

    def _squares(
        self, states: dict[Label, np.ndarray], numbers: dict[Label, np.ndarray], count: int
    ) -> np.ndarray:
        """Each row's mean squared distance from the nearest points, over the cells that it has."""
        squares = np.zeros(count)
        if not states:
            return squares
        points = np.vstack([self._points[v] for v in states])
        points = np.vstack([-2 * points, *(np.sum(self._points[v] ** 2, axis=0) for v in states)])
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            own = np.vstack(
                [
                    self._coordinates(v, states[v][rows], numbers[v][rows] if v in numbers else None)
                    for v in states
                ]
            )
            rest = np.vstack([own, *(each[rows] >= 0 for each in states.values())]).T @ points
            squares[rows] = np.partition(rest, _NEAREST)[:, :_NEAREST].mean(axis=1) + np.sum(own**2, axis=0)
        return squares.clip(0)

    def _coordinates(self, v: Label, states: np.ndarray, numbers: np.ndarray | None) -> np.ndarray:
        """(axes, rows): a number in standard deviations, or a flag for each state. A gap has zeros."""
        if v not in self._scales:
            return (np.arange(len(self._priors[v]))[:, None] == states).astype(float)
        mean, deviation, by_state = self._scales[v]
        values = (
            by_state[states] if numbers is None else np.where(np.isnan(numbers), by_state[states], numbers)
        )
        with np.errstate(all="ignore"):
            scaled = np.nan_to_num((values - mean) / deviation).clip(-_FARTHEST, _FARTHEST)
        return (scaled * (states >= 0))[None]


def _drawn_numbers(
    net: Network, v: Label, states: np.ndarray, numbers: dict[Label, np.ndarray], rng: np.random.Generator
) -> np.ndarray | None:
    """None for a category."""
    if (intervals := net.intervals.get(v)) is None:
        is_scale = len(net.states[v]) > 2 and all(isinstance(state, Real) for state in net.states[v])
        return np.array(net.states[v], float)[states] if is_scale else None
    if v in numbers:
        return numbers[v].clip(*intervals.edges[[0, -1]])
    if not intervals._has_values:
        return None
    return intervals.value(states, rng.random(len(states)))


def _outer_nats(
    intervals: Intervals, prior: np.ndarray, states: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """-log of twice the probability of the smaller side of each value, which counts for both sides.

    The far tails are exponential, and fitted to the near ones. So a wild value that the network was learned
    with is as rare as a new one.
    """
    below, above = np.ones((2, len(values)))
    for at, quantiles in enumerate(() if intervals.quantiles is None else intervals.quantiles):
        own = states == at
        below[own] = np.interp(values[own], quantiles, LEVELS)
        above[own] = np.interp(-values[own], -quantiles[::-1], LEVELS)
    before = prior.cumsum() - prior
    after = prior[::-1].cumsum()[::-1] - prior
    shares = np.minimum(before[states] + prior[states] * below, after[states] + prior[states] * above)
    if intervals.quantiles is None:
        return -np.log(2 * shares.clip(max=0.5))
    nats = -np.log(2 * shares.clip(_FAR_TAIL, 0.5))
    tails = np.array([1 - _FAR_TAIL, _NEAR_TAIL, _FAR_TAIL, 0])
    for side, levels in ((-1, tails), (1, 1 - tails)):
        other, near, far, end = (float(intervals.quantile(prior, level)) for level in levels)
        scale = max(abs(far - near) / math.log(_NEAR_TAIL / _FAR_TAIL), _LEAST_SCALE * abs(far - other))
        nats += (side * (values - far)).clip(0) / (scale or abs(end - far) or 1)
    return nats
