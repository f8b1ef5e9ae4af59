"""The correlations from which a search scores regressions. One pass over the rows serves all families."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from diffbayes.data.bins import quantile_positions
from diffbayes.data.rows import Rows
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.learning.trends import CATEGORY, NUMBER, ORDERED, UNREAD, Trends
from diffbayes.learning.regression.readings import Reading, moments, spline_knots
from diffbayes.network.regression.predictors import Feature

_MOST_STATES = 32
_MOST_COLUMNS = 6000
_VALUES = 2**23  # in the columns of one block of rows, or of all rows if they have gaps
_BINS = 24  # in which a number is held against a normal distribution
_LEAST_SHORTFALL = 0.005
_ORDERED_CAP = 0.8  # of its entropy; a Gaussian overstates a closer tie between steps, which a table knows
_SWEEPS = (12, 100)


def find_trends(rows: Rows, readings: Sequence[Reading]) -> Trends | None:
    """None if no variable is a number or ordered. The `readings` may be of more rows than these."""
    if all(reading.column is None for reading in readings):
        return None
    total = rows.weights.sum()
    knots = int(np.clip(round(total**0.25), 3, 9))
    variables = [_Columns(rows, v, reading, knots) for v, reading in enumerate(readings)]
    if sum(each.width for each in variables) > _MOST_COLUMNS:
        variables = [_Columns(rows, v, reading, 2) for v, reading in enumerate(readings)]
    starts = np.cumsum([0, *(each.width for each in variables)])
    is_seen = rows.states >= 0
    scarcities = np.ones((len(variables),) * 2)
    if not is_seen.all():
        scarcities = total / ((is_seen * rows.weights) @ is_seen.T).clip(1e-6)
    shortfalls = np.array([each.shortfall for each in variables])
    layers = [_correlations(rows, variables, starts, scores) for scores in {False, bool(shortfalls.any())}]
    return Trends(
        np.array([each.kind for each in variables]),
        np.array([not reading.is_plain for reading in readings]),
        starts,
        np.round([layers[0], layers[-1]], 13),
        shortfalls,
        np.array([each.cap for each in variables]),
        scarcities,
        bends=True,
        tables=True,
    )


class _Columns:
    """Of one variable."""

    def __init__(self, rows: Rows, v: int, reading: Reading, knots: int) -> None:
        self._rows = rows
        self._v = v
        self.shortfall = 0.0
        if reading.column is None:
            masses = family_counts(rows, [v])
            self._states = np.flatnonzero(masses)[1:]
            is_read = 0 < len(self._states) < _MOST_STATES
            self.kind = CATEGORY if is_read else UNREAD
            self.width = len(self._states) * is_read
        else:
            self.kind = ORDERED if reading.scores else NUMBER
            self._scores = np.array(reading.scores)
            self._values, masses = reading.column.values, reading.column.masses
            self._by_layer = [(self._values - (own := moments(self._values, masses))[0]) / own[1]] * 2
            if shortfall := _shortfall(self._by_layer[0], masses):
                self.shortfall = shortfall
                self._by_layer[1] = ndtri((masses.cumsum() - masses / 2) / masses.sum()).clip(-8, 8)
            self._splines = [Feature(v, spline_knots(own, masses, knots)) for own in self._by_layer]
            self.width = min(each.width for each in self._splines)
        shares = masses / (masses.sum() or 1)
        self.cap = -xlogy(shares, shares).sum() * (_ORDERED_CAP if self.kind == ORDERED else 1)

    def of(self, block: slice, as_scores: bool) -> np.ndarray:
        """(width, rows). Those of a gap are anything."""
        states = self._rows.states[self._v, block]
        if self.kind in (UNREAD, CATEGORY):
            return states == self._states[: self.width, None]
        values = self._scores[states] if self.kind == ORDERED else self._rows.numbers[self._v][block]
        if as_scores and self.shortfall:
            values = self._by_layer[1][np.searchsorted(self._values[:-1], values)]
        else:
            first, last = self._values[[0, -1]] / 2
            low, high = self._by_layer[0][[0, -1]]
            values = np.nan_to_num(low + (values / 2 - first) / (last - first) * (high - low))
        return np.vstack([values, self._splines[as_scores].columns(values).T[: self.width - 1]])


def _shortfall(scores: np.ndarray, masses: np.ndarray) -> float:
    """The divergence of standardised values from the normal, in bins. 0 if slight, or perhaps chance."""
    starts = quantile_positions(masses, _BINS)
    borders = np.concatenate([[-np.inf], (scores[starts - 1] + scores[starts]) / 2, [np.inf]])
    shares = np.add.reduceat(masses, np.append(0, starts)) / masses.sum()
    nats = xlogy(shares, shares / np.diff(ndtr(borders)).clip(1e-12)).sum() - len(starts) / 2 / masses.sum()
    return float(nats) if nats > max(_LEAST_SHORTFALL, 2 * math.sqrt(len(starts)) / masses.sum()) else 0.0


def _correlations(rows: Rows, variables: list[_Columns], starts: np.ndarray, as_scores: bool) -> np.ndarray:
    step = max(_VALUES // (starts[-1] + 1), 1000)
    products = np.zeros((starts[-1] + 1,) * 2)
    has_gaps = rows.states.min() < 0
    for start in range(0, step if has_gaps else len(rows), step):
        block = slice(start, start + step)
        weights = rows.weights[block]
        values = np.vstack([*(each.of(block, as_scores) for each in variables), np.ones(len(weights))])
        if has_gaps:
            products = _products_with_gaps(values, rows.states[:, block] < 0, weights, starts)
        else:
            values *= np.sqrt(weights)
            products += values @ values.T
    means = products[-1, :-1] / products[-1, -1]
    covariances = products[:-1, :-1] / products[-1, -1] - np.outer(means, means)
    sds = np.sqrt(np.diag(covariances).clip(0))
    scales = np.divide(1, sds, out=np.zeros(len(sds)), where=sds > 1e-7)
    return covariances * np.outer(scales, scales)


def _products_with_gaps(
    values: np.ndarray, gaps: np.ndarray, weights: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """By stochastic EM for jointly Gaussian columns, whose products hold even if they are not Gaussian."""
    rng = np.random.default_rng(0)
    weights = weights / weights.sum()
    blocks = [(slice(*starts[v : v + 2]), np.flatnonzero(own)) for v, own in enumerate(gaps) if own.any()]
    blocks = [(span, at) for span, at in blocks if span.stop > span.start]
    for span, at in blocks:
        seen = np.delete(np.arange(len(weights)), at)
        values[span, at] = values[span, rng.choice(seen, len(at))] if len(seen) else 0
    fewest = max((~gaps).sum(axis=1).min(), 1)
    sweeps = int(np.clip(6 * len(weights) / fewest, *_SWEEPS))
    values = np.ascontiguousarray(values.T)
    total = np.zeros((values.shape[1],) * 2)
    noise = np.var(values, axis=0)
    for sweep in range(sweeps):
        products = values.T * weights @ values
        if sweep >= sweeps // 2:
            total += products
        # A prior of a row for each column keeps many columns from fitting few rows exactly.
        precision = np.linalg.inv(products + np.diag(noise * len(noise) / len(weights) / 4 + 1e-9))
        noise[:-1] = (1 / np.diag(precision))[:-1]
        for span, at in blocks:
            covariance = np.linalg.inv(precision[span, span])
            draws = rng.standard_normal((len(at), len(covariance))) @ np.linalg.cholesky(covariance).T
            values[at, span] += draws - values[at] @ (precision[:, span] @ covariance)
    return total
