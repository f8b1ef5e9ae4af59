"""What a regression must heed if its rows are steps, and its forecasts become its own parents.

A series that wanders will leave the range that it was learned on, so it acts by straight lines alone. Least
squares would also pull it back to its past mean (Dickey and Fuller, 1979), and would explain it by any other
series that wanders (Granger and Newbold, 1974). So such a level has a say only if later steps bear that out.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from diffbayes.learning.dynamic.windows import Steps
from diffbayes.learning.readings import Reading, moments
from diffbayes.learning.regression.estimation import Prior, estimated
from diffbayes.network import Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Law, Numeric
from diffbayes.network.regression.likelihood import Family
from diffbayes.network.regression.predictors import Feature, Log
from diffbayes.network.slices import Lagged

_RETURNS = -3.43  # Dickey and Fuller's t at the level of 1%
_TRENDS = 0.5  # as a correlation with the step
_CLEARLY = 3.0  # nats
_BIASED = 1.5  # standard errors between two estimates that have most of their error in common
_REACH = 1e6  # times the known values, as far as growth stays exponential
_FIRM = 1e3  # times the precision that the rows give
_FEWEST_ROWS = 12


@dataclass(frozen=True)
class SeriesReading(Reading):
    """A number on one scale, as a child and as a parent, and in no product with another number.

    A mixture of scales, or such a product, would make some forecasts explode.
    """

    scale: Log | None = None
    wanders: bool = False

    @cached_property
    def features(self) -> list[Feature]:
        own = [feature for feature in super().features if feature.log == self.scale]
        return [self.line(self.scale)] if self.wanders else own

    def features_for(self, law: Law) -> list[Feature]:
        return self.features

    @cached_property
    def factor(self) -> None:
        return None

    @cached_property
    def laws(self) -> list[Law]:
        if self.is_plain:
            return []
        law = super().laws[0]
        assert isinstance(law, Numeric)
        if self.wanders:
            law = replace(law, low=law.low if law.low == 0 else -math.inf, high=math.inf)
        return [replace(law, log=self.scale)]


def as_series(reading: Reading, steps: Steps, feeds_back: bool) -> Reading:
    """Of a number, which `feeds_back` if it depends on its own past."""
    assert reading.column is not None
    least = reading.column.values[0]
    reading = replace(reading, may_be_table=False)
    values, before, weights, _ = _pairs(steps, reading.name)
    log = reading.log
    if log and len(values) >= _FEWEST_ROWS:
        ratio = _noise(log.of(values), log.of(before), weights) / _noise(values, before, weights)
        log = log if weights @ (log.log_slope(values) - math.log(ratio)) > _CLEARLY else None
    is_wandering = wanders(steps, reading.name, log)
    if not (is_wandering or feeds_back):
        return reading
    if log and is_wandering:
        low = log.low / _REACH if least > 0 else log.low
        log = Log(low, min(log.high * _REACH, 1e300))
    parts = {name: getattr(reading, name) for name in Reading.__dataclass_fields__}
    return SeriesReading(**parts, scale=log, wanders=is_wandering)


def wanders(steps: Steps, v: Label, log: Log | None) -> bool:
    """Whether a number trends, or does not clearly return to a mean."""
    values, _, weights, times = _pairs(steps, v)
    if len(values) < _FEWEST_ROWS:
        return False
    trend = _correlation(log.of(values) if log else values, times, weights)
    return abs(trend) > _TRENDS or not returns(steps, v, log)


def returns(steps: Steps, v: Label, log: Log | None) -> bool:
    """Clearly, to a mean. A number may do so and seem to trend, if that mean once shifted."""
    values, before, weights, _ = _pairs(steps, v)
    values, before = (log.of(values), log.of(before)) if log else (values, before)
    changes = values - before
    last = np.where(np.roll(values, 1) == before, np.roll(changes, 1), 0)
    plain = _correlation(changes, before, weights)
    # A series that swings shows its pull only once the change before is allowed for (the augmented test).
    one, other = (_correlation(each, last, weights) for each in (changes, before))
    pull = min(plain, (plain - one * other) / math.sqrt(max((1 - one**2) * (1 - other**2), 1e-9)))
    return pull * math.sqrt(weights.sum()) < _RETURNS * math.sqrt(max(1 - pull**2, 0))


def _pairs(steps: Steps, v: Label) -> tuple[np.ndarray, ...]:
    """Each known number that is not its sequence's first, the one before it, its weight and its step."""
    numbers = steps.rows.numbers.get(steps.variables.positions[v], np.zeros(0))
    known = np.flatnonzero(~np.isnan(numbers) & (steps.rows.weights[: len(numbers)] > 0))
    times = steps.sequences.steps
    is_same = np.diff(times[known]) == np.diff(known)
    later = known[1:][is_same]
    earlier = known[:-1][is_same]
    return numbers[later], numbers[earlier], steps.rows.weights[later], times[later].astype(float)


def _correlation(one: np.ndarray, other: np.ndarray, weights: np.ndarray) -> float:
    scores = [(x - mean) / (sd or 1) for x in (one, other) for mean, sd in [moments(x, weights)]]
    return float(np.average(scores[0] * scores[1], weights=weights))


def _noise(values: np.ndarray, before: np.ndarray, weights: np.ndarray) -> float:
    """The SD that a line through the values before leaves."""
    left = max(1 - _correlation(values, before, weights) ** 2, 1e-12)
    return (moments(values, weights)[1] or 1) * math.sqrt(left)


def in_changes(
    node: Regression,
    family: Family,
    wandering: Mapping[Label, Lagged],
    idle: Collection[Label],
    does_return: bool,
) -> tuple[Regression, list[Label]]:
    """A wandering number's regression, as one of changes unless the last third of the rows speaks for levels.

    The slopes of its own past then add up to 1, and those of any other `wandering` parent's steps to 0. That
    leaves a parent at a single step no effect, so it is done only to `idle` ones, which are returned. If the
    number `does_return` to a mean, those rows must speak for changes instead.
    """
    node = _unbiased(node, family)
    assert isinstance(node.law, Numeric)
    own = wandering[node.variable][0]
    sums: dict[Label, list[tuple[int, Feature]]] = {}
    at = 1
    for term in node.predictors[0].terms:
        feature = term.feature
        if feature.parent in wandering and feature.is_line and term.times is None:
            sums.setdefault(wandering[feature.parent][0], []).append((at, feature))
        at += feature.width
    if own not in sums or sums[own][0][1].log != node.law.log or len(family) < 3 * _FEWEST_ROWS:
        return node, []
    sums = {v: each for v, each in sums.items() if v == own or each[1:] or each[0][1].parent in idle}
    split = 2 * len(family) // 3
    early = family.take(slice(split))
    late = family.take(slice(split, None))
    offers = [list(sums), [own], []][len(sums) == 1 :]
    fits = [late.log_likelihood(_restricted(node, early, sums, own, offer)) for offer in offers]
    fits[-1] += 2 * _CLEARLY * does_return
    chosen = next((offer for offer, fit in zip(offers, fits, strict=True) if fit >= max(fits) - _CLEARLY), [])
    lost = [sums[v][0][1].parent for v in chosen if v != own and len(sums[v]) == 1]
    return (_restricted(node, family, sums, own, chosen) if chosen else node), lost


def _unbiased(node: Regression, family: Family) -> Regression:
    """With normal noise, if a shape that does not suit the rows moved the mean: that adds up over time."""
    law = node.law
    assert isinstance(law, Numeric)
    if not (law.tail and len(family)):
        return node
    likeliest = family.predicted(estimated(node, family))  # as a fit in changes would be
    mean, sd = moments(law.residual(family.child, *likeliest), family.weights)
    if abs(mean) * math.sqrt(family.weights.sum()) <= _BIASED * sd:
        return node
    return estimated(replace(node, law=replace(law, tail=0.0, skew=0.0)), family)


def _restricted(
    node: Regression,
    family: Family,
    sums: Mapping[Label, list[tuple[int, Feature]]],
    own: Label,
    chosen: list[Label],
) -> Regression:
    """By a firm prior on these sums of slopes (Doan, Litterman and Sims, 1984)."""
    mean, precision = Prior.weak(node, family)
    at, line = sums[own][0]
    mean[at] = line.knots[1] - line.knots[0]
    firmness = _FIRM * family.weights @ np.exp(-2 * family.predicted(node)[1])
    for v in chosen:
        places = [at for at, _ in sums[v]]
        precision[np.ix_(places, places)] += firmness
    return estimated(node, family, Prior(mean, precision))
