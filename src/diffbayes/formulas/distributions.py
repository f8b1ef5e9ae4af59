"""The distributions that a formula may draw from, with NumPy's names and order of arguments."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_FARTHEST = 7.9  # standard deviations; SciPy's quantiles of counts fail beyond
SMALLEST = 1e-300

# SciPy says this of some quantiles far in a tail, which only tell how far a grid must reach.
warnings.filterwarnings("ignore", "Error in function boost::math", RuntimeWarning)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Its methods take arrays that broadcast, and give NaN where an argument is out of range."""

    family: str
    """Its name in `scipy.stats`."""
    arguments: tuple[str, ...]
    for_scipy: Callable[..., tuple[Any, ...]] = lambda *arguments: arguments
    defaults: Mapping[str, float] = field(default_factory=dict)
    whole: bool = False
    bounds: tuple[int, ...] = ()
    """The positions of the arguments at which its density ends."""
    within: tuple[float, float] = (-math.inf, math.inf)
    """Of its draws, which rounding must not put on an end that they never reach."""

    @property
    def breaks(self) -> np.ndarray:
        """The values at which its density jumps, whatever its arguments."""
        return np.empty(0)

    def _scipy(self, method: str, at: Any, arguments: tuple[Any, ...]) -> np.ndarray:
        from scipy import stats  # takes longer to load than most queries to answer

        return getattr(getattr(stats, self.family), method)(at, *self.for_scipy(*arguments))

    def below(self, value: Any, *arguments: Any) -> np.ndarray:
        """P(draw <= value)."""
        return self._scipy("cdf", value, arguments)

    def above(self, value: Any, *arguments: Any) -> np.ndarray:
        """P(draw > value), with all its digits where it is small."""
        return self._scipy("sf", value, arguments)

    def log_density(self, value: Any, *arguments: Any) -> np.ndarray:
        return self._scipy("logpmf" if self.whole else "logpdf", value, arguments)

    def score(self, value: Any, *arguments: Any) -> np.ndarray:
        """The highest score whose `quantile` is at most the value."""
        from scipy.special import ndtri

        below = self.below(value, *arguments)
        return np.where(below < 0.5, ndtri(below), -ndtri(self.above(value, *arguments)))

    def quantile(self, score: Any, *arguments: Any) -> np.ndarray:
        """The value that lies as far out as `score` does in a standard normal distribution."""
        from scipy.special import ndtr

        shape = np.broadcast_shapes(np.shape(score), *map(np.shape, arguments))
        score = np.broadcast_to(score, shape)

        def of(rows: np.ndarray) -> tuple[Any, ...]:
            return tuple(np.broadcast_to(each, shape)[rows] if np.ndim(each) else each for each in arguments)

        near = score.clip(-_FARTHEST, _FARTHEST) if self.whole else score
        values = np.empty(shape)
        is_low = score < 0
        values[is_low] = self._scipy("ppf", ndtr(near[is_low]), of(is_low))
        values[~is_low] = self._scipy("isf", ndtr(-near[~is_low]), of(~is_low))
        if (is_far := near != score).any():  # further out than it can be, for a tail that falls geometrically
            below, middle, most = (self._scipy("ppf", level, of(is_far)) for level in (0, 0.5, 1))
            reach = (values[is_far] + np.sign(score[is_far]) - middle) * (score[is_far] / _FARTHEST) ** 2
            values[is_far] = np.round(middle + reach).clip(below + 1, most)
        return values.clip(*self.within)


def masses_between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """From the probabilities on both sides of rising edges, on axis 0. Both tails keep their digits."""
    return np.where(below[1:] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0))


class _Normal(Distribution):
    """Without `scipy.stats`, for speed, and so that its scale may be zero."""

    def below(self, value: Any, *arguments: Any) -> np.ndarray:
        from scipy.special import ndtr

        return ndtr((value - arguments[0]) / _checked_scale(arguments[1]))

    def above(self, value: Any, *arguments: Any) -> np.ndarray:
        return self.below(-value, -arguments[0], arguments[1])

    def log_density(self, value: Any, *arguments: Any) -> np.ndarray:
        loc, scale = arguments
        return -0.5 * np.square(np.divide(value - loc, scale)) - np.log(scale * math.sqrt(2 * math.pi))

    def score(self, value: Any, *arguments: Any) -> np.ndarray:
        return np.divide(value - arguments[0], _checked_scale(arguments[1]))

    def quantile(self, score: Any, *arguments: Any) -> np.ndarray:
        return arguments[0] + _checked_scale(arguments[1]) * score


def _checked_scale(scale: Any) -> np.ndarray:
    return np.where(scale >= 0, scale, np.nan)


class Softmax(Distribution):
    """The position of one of its arguments, which are the logarithms of their odds."""

    def log_probabilities(self, *scores: Any) -> np.ndarray:
        """With the positions on a new first axis."""
        from scipy.special import log_softmax

        return log_softmax(np.stack(np.broadcast_arrays(*scores)), axis=0)

    def log_density(self, value: Any, *arguments: Any) -> np.ndarray:
        value, *scores = np.broadcast_arrays(value, *arguments)
        return np.take_along_axis(self.log_probabilities(*scores), value.astype(np.intp)[None], 0)[0]

    def quantile(self, score: Any, *arguments: Any) -> np.ndarray:
        from scipy.special import ndtr

        score, *scores = np.broadcast_arrays(score, *arguments)
        below = np.exp(self.log_probabilities(*scores)).cumsum(axis=0)
        return np.where(np.isnan(below[-1]), np.nan, (below[:-1] / below[-1] < ndtr(score)).sum(axis=0))


def _truncated(loc: Any, scale: Any, low: Any, high: Any) -> tuple[Any, ...]:
    return np.divide(low - loc, scale), np.divide(high - loc, scale), loc, scale


def _triangular(left: Any, mode: Any, right: Any) -> tuple[Any, ...]:
    return np.divide(mode - left, right - left), left, right - left


def _pert(left: Any, mode: Any, right: Any) -> tuple[Any, ...]:
    share, _, width = _triangular(left, mode, right)
    share = np.where((share >= 0) & (share <= 1), share, np.nan)
    return 1 + 4 * share, 5 - 4 * share, left, width


_STANDARD = {"loc": 0.0, "scale": 1.0}
NORMAL = _Normal("norm", ("loc", "scale"), defaults=_STANDARD)
SOFTMAX = Softmax("", (), whole=True)
DISTRIBUTIONS: dict[str, Distribution] = {
    "normal": NORMAL,
    "truncated_normal": Distribution(
        "truncnorm",
        ("loc", "scale", "low", "high"),
        _truncated,
        {"low": -math.inf, "high": math.inf},
        bounds=(2, 3),
    ),
    "lognormal": Distribution(
        "lognorm",
        ("mean", "sigma"),
        lambda mean, sigma: (sigma, 0, np.exp(mean)),
        {"mean": 0.0, "sigma": 1.0},
    ),
    "uniform": Distribution(
        "uniform",
        ("low", "high"),
        lambda low, high: (low, high - low),
        {"low": 0.0, "high": 1.0},
        bounds=(0, 1),
    ),
    "triangular": Distribution("triang", ("left", "mode", "right"), _triangular, bounds=(0, 2)),
    "pert": Distribution("beta", ("left", "mode", "right"), _pert, bounds=(0, 2)),
    "beta": Distribution("beta", ("a", "b"), within=(SMALLEST, 1 - 2**-53)),
    "gamma": Distribution(
        "gamma",
        ("shape", "scale"),
        lambda shape, scale: (shape, 0, scale),
        _STANDARD,
        within=(SMALLEST, math.inf),
    ),
    "exponential": Distribution("expon", ("scale",), lambda scale: (0, scale), _STANDARD),
    "weibull": Distribution("weibull_min", ("a", "scale"), lambda a, scale: (a, 0, scale), _STANDARD),
    "pareto": Distribution("lomax", ("a", "scale"), lambda a, scale: (a, 0, scale), _STANDARD),
    "chisquare": Distribution("chi2", ("df",)),
    "gumbel": Distribution("gumbel_r", ("loc", "scale"), defaults=_STANDARD),
    "laplace": Distribution("laplace", ("loc", "scale"), defaults=_STANDARD),
    "logistic": Distribution("logistic", ("loc", "scale"), defaults=_STANDARD),
    "standard_t": Distribution("t", ("df", "loc", "scale"), defaults=_STANDARD),
    "binomial": Distribution("binom", ("n", "p"), lambda n, p: (np.round(n), p), whole=True),
    "poisson": Distribution("poisson", ("lam",), defaults={"lam": 1.0}, whole=True),
    "negative_binomial": Distribution("nbinom", ("n", "p"), whole=True),
    "geometric": Distribution("geom", ("p",), whole=True),
}
DISTRIBUTIONS["student"] = DISTRIBUTIONS["standard_t"]
