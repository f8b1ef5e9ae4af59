"""How a variable is distributed, given the values of its predictors. All methods broadcast."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self, TypeAlias

import numpy as np

from diffbayes.formulas.distributions import DISTRIBUTIONS, NORMAL, SOFTMAX, Distribution
from diffbayes.formulas.expression import Expression, call, minus
from diffbayes.network.regression.predictors import Log

_LOG_ROOT = math.log(2 * math.pi) / 2
_STEP = 1e-5


@dataclass(frozen=True)
class Numeric:
    """A number, or its `log`, is a mean plus noise. Its predictors are that mean, and the noise's log SD.

    The noise is Johnson's SU: sinh(`tail` z + `skew`) for a standard normal z, scaled to mean 0 and SD 1.
    With no `tail` it is normal. A value beyond `low` or `high` is that bound, and a `whole` one is rounded.
    """

    tail: float = 0.0
    skew: float = 0.0
    log: Log | None = None
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False

    @property
    def shape(self) -> tuple[float, ...]:
        """Its own numbers that are learned."""
        return (self.tail, self.skew) if self.tail else ()

    def with_shape(self, shape: np.ndarray) -> Self:
        return replace(self, tail=float(shape[0]), skew=float(shape[1])) if self.tail else self

    @property
    def is_bounded(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    @cached_property
    def _of_sinh(self) -> tuple[float, float]:
        """Its mean and its standard deviation."""
        growth = math.exp(self.tail**2)
        variance = math.expm1(self.tail**2) * (growth * math.cosh(2 * self.skew) + 1) / 2
        return math.sqrt(growth) * math.sinh(self.skew), math.sqrt(variance)

    def residual(self, value: Any, mean: Any, log_sd: Any) -> np.ndarray:
        """In standard deviations."""
        return ((self.log.of(value) if self.log else value) - mean) * np.exp(-log_sd)

    def misfit(self, value: Any, mean: Any, log_sd: Any) -> np.ndarray:
        """A residual whose square goes roughly as the log density, on a bound too."""
        residual = self.residual(value, mean, log_sd)
        if not self.is_bounded:
            return residual
        beyond = np.where(value <= self.low, _softplus(-2 * residual), _softplus(2 * residual)) / 2
        return np.where((value <= self.low) | (value >= self.high), beyond, residual)

    def score(self, value: Any, mean: Any, log_sd: Any) -> np.ndarray:
        """The z that gives this value, whatever the bounds."""
        residual = self.residual(value, mean, log_sd)
        if not self.tail:
            return residual
        return (np.arcsinh(self._of_sinh[0] + self._of_sinh[1] * residual) - self.skew) / self.tail

    def quantile(self, score: Any, mean: Any, log_sd: Any) -> np.ndarray:
        if self.tail:
            score = (np.sinh(self.tail * score + self.skew) - self._of_sinh[0]) / self._of_sinh[1]
        value = mean + np.exp(log_sd) * score
        value = self.log.inverse(value) if self.log else value
        value = value.round() if self.whole else value
        return value.clip(self.low, self.high) if self.is_bounded else value

    def moments(self, mean: np.ndarray, log_sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of the number itself, for rows of predictors."""
        if not (self.log or self.is_bounded):
            return mean, np.exp(2 * log_sd)
        scores = np.linspace(-4.5, 5.5, 21)
        weights = np.exp(-(scores**2) / 2)
        weights /= weights.sum()
        values = self.quantile(scores[:, None], mean, log_sd)
        means = weights @ values
        return means, weights @ np.square(values - means)

    def borders_of(self, low: Any, high: Any) -> tuple[Any, Any]:
        """Of the unrounded values that give those from `low` to `high`, both included."""
        if self.whole:
            return np.ceil(low) - 0.5, np.floor(high) + 0.5
        return low, np.nextafter(high, np.inf)

    def masses(self, borders: np.ndarray, mean: Any, log_sd: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probability between each two `borders`, which rise along axis 0; and their normal scores."""
        with np.errstate(invalid="ignore"):
            scores = self.score(borders, mean, log_sd)
        scores = np.where(borders <= self.low, -np.inf, np.where(borders > self.high, np.inf, scores))
        scores = np.where(np.isinf(borders), borders, scores)
        tails = NORMAL.below(-np.abs(scores), 0.0, 1.0)  # the smaller sides, which have all their digits
        return np.diff(np.where(scores > 0, -tails, tails), axis=0) + np.diff(scores > 0, axis=0), scores

    def log_density(self, value: Any, mean: Any, log_sd: Any) -> np.ndarray:
        """On a bound, or beyond it, the logarithm of that bound's probability."""
        is_low = value <= self.low
        is_out = is_low | (value >= self.high)
        if has_bound := self.is_bounded and np.any(is_out):
            value = np.where(
                is_out, np.where(is_low, self.low + self.whole / 2, self.high - self.whole / 2), value
            )
        score = self.residual(value, mean, log_sd)
        constant = (self.log.log_slope(value) if self.log else 0.0) - _LOG_ROOT - log_sd
        if self.tail:
            sinh = self._of_sinh[0] + self._of_sinh[1] * score
            score = (np.arcsinh(sinh) - self.skew) / self.tail
            constant = constant + math.log(self._of_sinh[1] / self.tail) - np.log(1 + sinh * sinh) / 2
        found = constant - score * score / 2
        if has_bound:
            from scipy.special import log_ndtr

            is_out, is_low, score = np.broadcast_arrays(is_out, is_low, score)
            found[is_out] = log_ndtr(np.where(is_low[is_out], 1, -1) * score[is_out])
        return found

    def slopes(self, value: np.ndarray, mean: Any, log_sd: Any) -> list[np.ndarray]:
        """Of the log density, by each predictor."""
        # The mean may be so large beside the noise, as that of a timestamp is, that it rounds a step away.
        reach = np.maximum(_STEP / 2 * np.exp(log_sd), np.spacing(np.abs(mean)))
        lower = mean - reach
        higher = mean + reach
        here = self.log_density(value, lower, log_sd)
        wider = self.log_density(value, lower, log_sd + _STEP / 10)
        by_mean = (self.log_density(value, higher, log_sd) - here) / (higher - lower)
        return [by_mean, (wider - here) * 10 / _STEP]

    def expression(self, mean: Expression, log_sd: Expression) -> Expression:
        if self.tail or self.log or self.whole:
            drawn = call(_Noise(replace(self, low=-math.inf, high=math.inf)), mean, log_sd)
        else:
            drawn = call(NORMAL, mean, call("exp", log_sd))
        drawn = call("max", drawn, self.low) if self.low > -math.inf else drawn
        return call("min", drawn, self.high) if self.high < math.inf else drawn


class _Noise(Distribution):
    """A law without bounds, as formulas draw from it."""

    law: Numeric

    def __init__(self, law: Numeric) -> None:
        super().__init__("", ("mean", "log_sd"), whole=law.whole)
        vars(self).update(law=law)

    def below(self, value: Any, *arguments: Any) -> np.ndarray:
        return NORMAL.below(self.score(value, *arguments), 0.0, 1.0)

    def above(self, value: Any, *arguments: Any) -> np.ndarray:
        return NORMAL.above(self.score(value, *arguments), 0.0, 1.0)

    def score(self, value: Any, *arguments: Any) -> np.ndarray:
        return self.law.score(np.floor(value) + 0.5 if self.whole else value, *arguments)

    def log_density(self, value: Any, *arguments: Any) -> np.ndarray:
        return self.law.log_density(value, *arguments)

    def quantile(self, score: Any, *arguments: Any) -> np.ndarray:
        return self.law.quantile(score, *arguments)


@dataclass(frozen=True)
class Ordinal:
    """The predictor is the log odds of being past the first state; past each next, a `gap` less.

    With no gaps there are two states, and this is a logistic regression.
    """

    gaps: tuple[float, ...] = ()

    @property
    def shape(self) -> tuple[float, ...]:
        return tuple(map(math.log, self.gaps))

    def with_shape(self, shape: np.ndarray) -> Self:
        return replace(self, gaps=tuple(np.exp(shape).tolist()))

    @cached_property
    def thresholds(self) -> np.ndarray:
        return np.concatenate([[-np.inf, 0], np.cumsum(self.gaps), [np.inf]])

    def log_density(self, state: Any, odds: Any) -> np.ndarray:
        if not self.gaps:
            return -_softplus((1 - 2 * state) * odds)
        # A difference of two logistic functions is a product, which loses no digits in the tails.
        lower = self.thresholds[state]
        upper = self.thresholds[state + 1]
        return np.log(-np.expm1(lower - upper)) - _softplus(lower - odds) - _softplus(odds - upper)

    def probabilities(self, odds: Any) -> np.ndarray:
        """With the states on a new first axis."""
        return np.exp(self.log_density(np.arange(len(self.gaps) + 2).reshape(-1, *[1] * np.ndim(odds)), odds))

    def slopes(self, state: np.ndarray, odds: Any) -> list[np.ndarray]:
        below = np.tanh((self.thresholds[state] - odds) / 2)
        return [(below + np.tanh((self.thresholds[state + 1] - odds) / 2)) / 2]

    def expression(self, odds: Expression) -> Expression:
        if not self.gaps:
            return call(SOFTMAX, 0.0, odds)
        # Negated, or each comparison would be taken for a shifted draw of its own.
        drawn = call("-", call(DISTRIBUTIONS["logistic"], call("-", odds), 1.0))
        return call("+", *(call(">0", minus(drawn, each)) for each in self.thresholds[1:-1].tolist()))


@dataclass(frozen=True)
class Multinomial:
    """Each state has a predictor: the logarithm of its odds."""

    shape = ()

    def with_shape(self, shape: np.ndarray) -> Self:
        return self

    def log_density(self, state: Any, *odds: Any) -> np.ndarray:
        most = reduce(np.maximum, odds)
        chosen: Any = 0.0
        for at, own in enumerate(odds):
            chosen = np.where(state == at, own, chosen)
        return chosen - most - np.log(sum(np.exp(own - most) for own in odds))

    def probabilities(self, *odds: Any) -> np.ndarray:
        logs = np.stack(np.broadcast_arrays(*odds))
        shares = np.exp(logs - logs.max(axis=0))
        return shares / shares.sum(axis=0)

    def slopes(self, state: np.ndarray, *odds: Any) -> list[np.ndarray]:
        return [(state == at) - chance for at, chance in enumerate(self.probabilities(*odds))]

    def expression(self, *odds: Expression) -> Expression:
        return call(SOFTMAX, *odds)


Law: TypeAlias = Numeric | Ordinal | Multinomial


def _softplus(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
