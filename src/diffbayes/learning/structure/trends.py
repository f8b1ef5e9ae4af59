"""The correlations from which a search scores regressions. One pass over the rows serves all families."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from diffbayes.data.bins import quantile_positions
from diffbayes.data.rows import Rows, natural, views
from diffbayes.errors import TooLargeError
from diffbayes.graph.dag import DAG
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.learning.switches import MAX_STATES, Switches
from diffbayes.kernels.learning.trends import CATEGORY, NUMBER, ORDERED, UNREAD, Trends
from diffbayes.learning.readings import Reading, moments, most_knots, spline_knots
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.learning.structure.scores import Scorer, switches_of
from diffbayes.runtime.memory import machine_memory

_MOST_STATES = 32
_MOST_COLUMNS = 6000
_VALUES = 2**23  # in the columns of one block of rows, or of all rows if they have gaps
_BINS = 24  # in which a number is held against a normal distribution
_LEAST_DIVERGENCE = 0.005
_ROWS_FOR_A_PRIOR = 100  # of fewer, the arcs that were found may well be chance
_ROWS_FOR_SCALES = 10_000
_PROMISING = 0.7  # of their cost, which bends must gain at a glance to be tried
_ORDERED_CAP = 0.9  # of its entropy; a Gaussian overstates a closer tie between steps, which a table knows
_WORK = 2e10  # multiply-adds, for all sweeps
_HEAP = 0.25  # of a number's rows on one value, from which its entropy bounds its gain
_ENOUGH_COMPLETE = 200  # rows, for switches to be judged on those alone
_FULL = 0.97  # of a number's cells
_SWEEPS = (12, 100)


def find_trends(rows: Rows, readings: Sequence[Reading]) -> Trends | None:
    """None if no variable is a number or ordered. The `readings` may be of more rows than these."""
    if all(reading.column is None for reading in readings):
        return None
    total = rows.weights.sum()
    variables = [_Columns(rows, v, reading) for v, reading in enumerate(readings)]
    _choose_scales(rows, variables)
    knots = int(np.clip(round(total**0.22), 3, 9))
    weights = [rows.weights, *(natural(rows, v).weights for v in sorted(rows.intervened))]
    for each in variables if len(variables) * knots * math.sqrt(len(weights)) <= _MOST_COLUMNS else ():
        each.bend(knots)
    starts = np.cumsum([0, *(each.width for each in variables)])
    if len(weights) > 1 and 16 * len(weights) * int(starts[-1]) ** 2 > machine_memory():
        raise TooLargeError(
            f"experiments on {len(weights) - 1:,} of {len(variables):,} columns need too much memory",
            "Take fewer columns, or give `bins`.",
        )
    scarcities = np.ones((len(variables),) * 2)
    if not (is_seen := rows.states >= 0).all():
        # Gaps are filled, so that chance gains as much more as the rows with both are fewer.
        scarcities = total / ((is_seen * rows.weights) @ is_seen.T).clip(1e-6)
    # Two variables with rare, far values meet by chance more often than Gaussians do (Bernstein's bound).
    kurtoses = np.array([each.kurtosis for each in variables])
    rarities = np.outer(kurtoses, kurtoses) / total
    scarcities *= 1 + np.sqrt(rarities) + rarities / 4
    return Trends(
        np.array([each.kind for each in variables]),
        np.array([not reading.is_plain for reading in readings]),
        starts,
        np.array(
            [
                _correlations(rows, own if own.any() else weights[0], variables, starts).round(14)
                for own in weights
            ]
        ),
        views(rows),
        np.array([each.entropy for each in variables]),
        scarcities,
        bends=np.zeros(scarcities.shape, np.int8),
        discount=0.0,
        tables=np.zeros(scarcities.shape, np.int8),
        switches=_switches(rows, variables, weights),
    )


def _switches(rows: Rows, variables: list["_Columns"], weights: list[np.ndarray]) -> Switches:
    """Without any rows, if no variable has few enough states."""
    has_switch = any(
        each.kind != NUMBER and size <= MAX_STATES for each, size in zip(variables, rows.sizes, strict=True)
    )
    complete = np.flatnonzero(rows.states.min(axis=0) >= 0)
    block = (complete if len(complete) >= _ENOUGH_COMPLETE else np.arange(len(rows)))[
        : _ROWS_FOR_SCALES * has_switch
    ]
    states = np.ascontiguousarray(rows.states[:, block])
    lines = np.ones((len(variables) + 1, states.shape[1]))
    doubts = np.full(len(variables), np.inf)
    in_views = np.array([own[block] for own in weights])
    for v, each in enumerate(variables if has_switch else ()):
        if each.kind > CATEGORY and (is_seen := states[v] >= 0).any():
            values = each.of(block, each.as_scores)[0]
            own = in_views[views(rows)[v], is_seen]  # its gain is from a variance of 1 in these rows
            mean, sd = moments(values[is_seen], own if own.any() else in_views[0, is_seen])
            lines[v] = np.where(is_seen, values - mean, 0) / (sd or 1)
            # A heap of equal values, or of filled gaps, would pass for a state without noise.
            is_plain = each.entropy == math.inf and is_seen.mean() > _FULL
            doubts[v] = 1 + each.kurtosis / 2 if is_plain else np.inf
    return switches_of(lines, states, rows.sizes, in_views if has_switch else in_views[:0], doubts)


def adapted(trends: Trends, parents: Parents, rows: float) -> Trends:
    """With what a graph shows: the bends that may explain its residuals, and how common and weak arcs are.

    A linear relation between skewed numbers is bent when read backwards, and a graph could score on that
    twice. So bends and tables are tried only between variables that show a misfit in this graph's order.
    """
    count = len(parents)
    starts = trends.starts
    owners = np.repeat(np.arange(count), np.diff(starts))
    is_bend = (trends.kinds[owners] > CATEGORY) & (np.arange(len(owners)) != starts[owners])
    plain = [np.flatnonzero((owners == v) & ~is_bend) for v in range(count)]
    squares = np.zeros((count, len(owners)))
    effects: list[float] = []
    for v, own in enumerate(plain):
        correlations = trends.correlations[trends.views[v]]
        given = np.concatenate([own[:0], *(plain[u] for u in parents[v])])
        of_own = correlations[own]
        of_given = correlations[given]
        inverse = np.linalg.inv(of_given[:, given] + 1e-10 * np.eye(len(given)))
        slopes = of_own[:, given] @ inverse
        left = of_own - slopes @ of_given
        variances = left[np.arange(len(own)), own, None].clip(1e-10)
        squares[v] = (left**2 / variances).sum(axis=0) * is_bend
        ratios = slopes**2 / np.diag(inverse) / variances
        effects += (ratios / (1 + ratios)).ravel().tolist() if trends.kinds[v] > CATEGORY else []
    gains = rows / 2 * np.diff(np.pad(squares.cumsum(axis=1), [(0, 0), (1, 0)])[:, starts])
    costs = np.outer([*map(len, plain)], np.bincount(owners, is_bend, count)) * math.log(max(rows, 8)) / 2
    is_bent = gains > _PROMISING * costs * trends.scarcities + 1e-6
    is_bent &= _may_be_parents(parents)
    discount = 0.0
    if effects and rows >= _ROWS_FOR_A_PRIOR:
        # Empirical Bayes: the odds of an arc, and the size of an effect, in place of 1 / count and of 1.
        arcs = sum(map(len, parents))
        discount = max(math.log(2 * arcs / count), 0) - math.log(min(2 * np.mean(effects), 1)) / 2 * min(
            arcs / count, 1
        )
    bends = trends.bends | ((is_bent | is_bent.T) & (costs > 0))
    return trends._replace(bends=bends.astype(np.int8), discount=min(discount, math.log(count)))


def with_tables(scorer: Scorer, parents: Parents, allowed: np.ndarray, threads: int | None) -> Trends:
    """With tables where one betters a family as it is, or with one more parent.

    They are also tried where there are bends, unless nothing shows those to be more than chance.
    """
    trends = scorer.scoring.trends
    tried = scorer.with_trends(trends._replace(tables=np.ones_like(trends.tables)))
    is_number = trends.kinds == NUMBER
    offered = allowed & _may_be_parents(parents) & (is_number | is_number[:, None])
    gains = tried.scan(parents, offered, threads)
    tables = trends.tables.copy()
    for v, own in enumerate(parents):
        wider = [[*own, u] for u in np.flatnonzero(gains[v] > 0).tolist()]
        for family in (each for each in (own, *wider) if tried.family(v, each) > scorer.family(v, each)):
            tables[v, family] = tables[family, v] = True
    is_curved = tables.any() or (gains > 0).any() or is_bent(scorer, parents)
    return trends._replace(tables=tables | trends.bends * is_curved)


def is_bent(scorer: Scorer, parents: Parents) -> bool:
    """Whether the graph gains by a bend, or by a table with a number."""
    trends = scorer.scoring.trends
    lines = scorer.with_trends(trends._replace(bends=0 * trends.bends, tables=0 * trends.tables))
    tried = np.flatnonzero((trends.bends | trends.tables).any(axis=1)).tolist()
    return any(scorer.family(v, parents[v]) > lines.family(v, parents[v]) + 1e-3 for v in tried)


def _may_be_parents(parents: Parents) -> np.ndarray:
    """(children, parents): whether the arc would close no cycle."""
    ancestors = np.eye(len(parents), dtype=bool)
    for v in DAG(dict(enumerate(parents))).order:
        ancestors[v] |= ancestors[parents[v]].any(axis=0)
    return ~ancestors.T


class _Columns:
    """Of one variable. A number is taken as it is, or by its normal scores."""

    def __init__(self, rows: Rows, v: int, reading: Reading) -> None:
        self._rows = rows
        self._v = v
        self.as_scores = self.is_skewed = False
        self._knots = np.zeros((0, 1))
        if reading.column is None:
            masses = family_counts(rows, [v])
            self._states = np.flatnonzero(masses)[1:]
            is_read = 0 < len(self._states) < _MOST_STATES
            self.kind = CATEGORY if is_read else UNREAD
            self.width = len(self._states) * is_read
        else:
            self.kind = ORDERED if reading.scores else NUMBER
            self.width = 1
            self._numbers = np.array(reading.scores)
            self._values = reading.column.values
            masses = reading.column.masses
            self._mean, self._sd = moments(self._values, masses)
            self.is_skewed = _is_far_from_normal(self._standard(self._values), masses)
        self._masses = masses
        if v in rows.intervened:  # the values that it was set to are nothing to explain
            is_seen = rows.states[v] >= 0
            places = np.unique(rows.numbers.get(v, rows.states[v])[is_seen], return_inverse=True)[1]
            masses = np.bincount(places, natural(rows, v).weights[is_seen], 1)
        shares = masses / (masses.sum() or 1)
        is_spread = self.kind == NUMBER and shares.max() < _HEAP
        self.entropy = math.inf if is_spread else -xlogy(shares, shares).sum()
        self.entropy *= _ORDERED_CAP if self.kind == ORDERED else 1

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (
            values / self._sd - self._mean / self._sd
            if abs(self._mean) > 1e300
            else (values - self._mean) / self._sd
        )

    @cached_property
    def _scores(self) -> np.ndarray:
        return ndtri((self._masses.cumsum() - self._masses / 2) / self._masses.sum()).clip(-8, 8)

    @cached_property
    def _on_its_scale(self) -> np.ndarray:
        return self._scores if self.as_scores else self._standard(self._values)

    @property
    def kurtosis(self) -> float:
        """Beyond a normal distribution's, and at least 0. A category's is the mean over its states."""
        if self.kind == UNREAD:
            return 0.0
        if self.kind == CATEGORY:
            shares = self._masses[self._masses > 0] / self._masses.sum()
            return max(np.mean(1 / shares / (1 - shares)) - 6, 0)
        shares = self._masses / self._masses.sum()
        squares = np.square(self._on_its_scale - shares @ self._on_its_scale)
        return max(shares @ np.square(squares) / (shares @ squares) ** 2 - 3, 0)

    def bend(self, knots: int) -> None:
        knots = min(knots, most_knots(self._masses))
        if self.kind > CATEGORY and knots > 2:
            self._knots = np.array(spline_knots(self._on_its_scale, self._masses, knots))[:, None]
            self.width = len(self._knots) - 1

    def of(self, block: slice | np.ndarray, as_scores: bool) -> np.ndarray:
        """(columns, rows), without the bends. Those of a gap are anything."""
        states = self._rows.states[self._v, block]
        if self.kind <= CATEGORY:
            return states == self._states[: self.width, None]
        values = self._numbers[states] if self.kind == ORDERED else self._rows.numbers[self._v][block]
        if as_scores:
            values = self._scores[np.searchsorted(self._values[:-1], values)]
        else:
            values = self._standard(np.where(states < 0, self._mean, values))
        return values[None]

    def with_bends(self, block: slice) -> np.ndarray:
        """(width, rows). They span the natural cubic splines, which are straight beyond their knots."""
        line = self.of(block, self.as_scores)
        if not len(knots := self._knots):
            return line
        beyond = np.maximum(line - knots, 0)
        cubes = beyond * beyond * beyond
        cubes = (cubes[:-1] - cubes[-1]) / ((knots[-1] - knots[:-1]) * (knots[-1] - knots[0]) ** 2)
        return np.vstack([line, cubes[:-1] - cubes[-1]])


def _choose_scales(rows: Rows, variables: list[_Columns]) -> None:
    """A skewed number gets its normal scores, unless the others explain clearly more of its values."""
    if not (skewed := [v for v, each in enumerate(variables) if each.is_skewed]):
        return
    block = slice(_ROWS_FOR_SCALES)
    weights = rows.weights[block]
    parts = [*(each.of(block, False) for each in variables), *(variables[v].of(block, True) for v in skewed)]
    owners = np.repeat([*range(len(variables)), *skewed], [len(part) for part in parts])
    seen = (rows.states[owners, block] >= 0) * weights
    values = np.vstack(parts).astype(float)
    values -= ((values * seen).sum(axis=1) / seen.sum(axis=1).clip(1e-300))[:, None]
    values *= np.sqrt(seen)
    products = _as_correlations(values @ values.T) + np.eye(len(owners)) * len(owners) / len(weights) / 20
    of_values = np.searchsorted(owners[: -len(skewed)], skewed)
    of_scores = np.arange(len(owners) - len(skewed), len(owners))
    margin = 4 / weights.sum()  # two nats

    def chosen(as_scores: np.ndarray) -> np.ndarray:
        columns = np.arange(len(owners) - len(skewed))
        columns[of_values[as_scores]] = of_scores[as_scores]
        return columns

    def size(as_scores: np.ndarray) -> float:
        return (
            np.linalg.slogdet(products[np.ix_(chosen(as_scores), chosen(as_scores))])[1]
            - margin * as_scores.sum()
        )

    best = min(np.ones(len(skewed), bool), np.zeros(len(skewed), bool), key=size)
    for _ in range(3):
        columns = chosen(best)
        precision = np.linalg.inv(products[np.ix_(columns, columns)])
        others = np.where(best, of_values, of_scores)
        slopes = products[np.ix_(others, columns)] @ precision
        left = products[others, others] - (slopes * products[np.ix_(others, columns)]).sum(axis=1)
        # The variance that the rest leave of each other column, over what they leave of the present one.
        ratios = left * precision[of_values, of_values] + slopes[np.arange(len(skewed)), of_values] ** 2
        trial = best ^ (np.log(ratios.clip(1e-300)) < np.where(best, -margin, margin))
        if np.array_equal(trial, best) or not size(trial) < size(best):
            break
        best = trial
    for v, as_scores in zip(skewed, best.tolist(), strict=True):
        variables[v].as_scores = as_scores


def _is_far_from_normal(scores: np.ndarray, masses: np.ndarray) -> bool:
    """By the divergence of standardised values in bins, which must be neither slight nor chance."""
    starts = quantile_positions(masses, _BINS)
    borders = np.concatenate([[-np.inf], (scores[starts - 1] + scores[starts]) / 2, [np.inf]])
    shares = np.add.reduceat(masses, np.append(0, starts)) / masses.sum()
    nats = xlogy(shares, shares / np.diff(ndtr(borders)).clip(1e-12)).sum() - len(starts) / 2 / masses.sum()
    return bool(nats > max(_LEAST_DIVERGENCE, 2 * math.sqrt(len(starts)) / masses.sum()))


def _correlations(
    rows: Rows, all_weights: np.ndarray, variables: list[_Columns], starts: np.ndarray
) -> np.ndarray:
    step = max(_VALUES // (starts[-1] + 1), 1000)
    products = np.zeros((starts[-1] + 1,) * 2)
    has_gaps = rows.states.min() < 0
    for start in range(0, step if has_gaps else len(rows), step):
        block = slice(start, start + step)
        weights = all_weights[block]
        values = np.vstack([*(each.with_bends(block) for each in variables), np.ones(len(weights))])
        if has_gaps:
            products = _products_with_gaps(values, rows.states[:, block] < 0, weights, starts)
        else:
            values *= np.sqrt(weights)
            products += values @ values.T
    means = products[-1, :-1] / products[-1, -1]
    correlations = _as_correlations(products[:-1, :-1] / products[-1, -1] - np.outer(means, means))
    for span in (slice(*ends) for ends in pairwise(starts) if ends[1] - ends[0] > 1):
        own = correlations[span, span]
        whitening = np.linalg.inv(
            np.linalg.cholesky(own + np.diag(np.append(0.0, [1e-9] * (len(own) - 1)) + (own.diagonal() == 0)))
        )
        correlations[span] = whitening @ correlations[span]
        correlations[:, span] = correlations[:, span] @ whitening.T
    return correlations


def _as_correlations(covariances: np.ndarray) -> np.ndarray:
    """Those of a constant are all 0."""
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
    sweeps = int(
        max(
            min(6 * len(weights) / fewest, _SWEEPS[1], _WORK / len(values) ** 2 / sum(values.shape)),
            _SWEEPS[0],
        )
    )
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
