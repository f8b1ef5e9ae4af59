"""What independent runs of a sampler say together: estimates, their errors, and whether to trust them."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.approximate.sampler import Run

_FEWEST_RUNS = 10  # effective ones, for their spread to say anything
DISAGREEMENT = math.log(2)
UNSEEN = 3.0  # what none of n draws showed has a probability below 3 / n, at 95%
_RISK = 1e-3  # that the lower bound fails
_STAKES = np.array([1.0, 0.9, 0.5, 0.1])
_WIDEST_GAP = 60.0
_POWERS = np.array([[1.0], [0.5], [0.25], [0.1], [0.0]])
_FEWEST_TEMPERED = 3


class Estimate(NamedTuple):
    log_total: float  # NaN if no term above zero was found
    bounds: tuple[float, float]
    marginals: np.ndarray
    errors: np.ndarray  # half the width of a 95% interval
    reliable: bool


class Tally:
    """Each run counts in proportion to its estimate of the sum."""

    def __init__(self, uncertain: np.ndarray) -> None:
        self.log_totals: list[float] = []
        self._proposal_starts: list[int] = []
        self._uncertain = uncertain
        self._log_unit = -math.inf
        self._survivors = 0
        self._weight = 0.0
        self._squares = 0.0
        self._founder_squares = 0.0
        # The marginals: times the weight, times its square, and their squares times that.
        self._weighted, self._first, self._second = np.zeros((3, len(uncertain)))
        self._tempered = np.zeros((len(_POWERS), len(uncertain)))  # times each power of the weight

    def start_proposal(self) -> None:
        """The runs from here on have another proposal."""
        self._proposal_starts.append(len(self.log_totals))

    def add(self, run: Run) -> None:
        self.log_totals.append(run.log_total)
        if run.log_total == -math.inf:
            return
        if run.log_total > self._log_unit:
            self._rescale(self._log_unit - run.log_total)
            self._log_unit = run.log_total
        weight = math.exp(run.log_total - self._log_unit)
        self._survivors += 1
        self._weight += weight
        self._squares += weight**2
        self._founder_squares += weight**2 * run.squares
        self._tempered += np.exp(_POWERS * (run.log_total - self._log_unit)) * run.marginals
        self._weighted += weight * run.marginals
        self._first += weight**2 * run.marginals
        self._second += (weight * run.marginals) ** 2

    def _rescale(self, log_by: float) -> None:
        by = math.exp(log_by)
        self._tempered *= np.exp(_POWERS * log_by) if self._survivors else 0.0
        self._weight *= by
        self._weighted *= by
        self._squares *= by**2
        self._founder_squares *= by**2
        self._first *= by**2
        self._second *= by**2

    @property
    def effective_runs(self) -> float:
        return self._weight**2 / self._squares if self._survivors else 0.0

    @property
    def log_mean(self) -> float:
        return (
            self._log_unit + math.log(self._weight / len(self.log_totals)) if self._survivors else -math.inf
        )

    def _proposals_agree(self) -> bool:
        """Whether at least two are near the highest estimate. A proposal that misses a region falls short."""
        parts = [part for part in np.split(np.array(self.log_totals), self._proposal_starts) if len(part)]
        means = sorted(np.logaddexp.reduce(part) - math.log(len(part)) for part in parts)
        return len(means) < 2 or bool(means[-1] - means[-2] < DISAGREEMENT)

    @property
    def reliable(self) -> bool:
        """Where a few of very many runs hold the weight, the next may well outweigh them all."""
        return (
            self.effective_runs >= max(_FEWEST_RUNS, len(self.log_totals) ** 0.5) and self._proposals_agree()
        )

    def marginals(self, is_doubted: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """With their errors. If those cannot be estimated, each interval holds every probability."""
        if not self._survivors:
            return np.full(len(self._uncertain), np.nan), np.ones(len(self._uncertain))
        if is_doubted or not self.reliable:
            means = self._tempered_means()
            return means, np.maximum(means, 1 - means) * self._uncertain
        means = np.minimum(self._weighted / self._weight, 1.0)
        freedom = self.effective_runs - 1
        spread = np.maximum(self._second - 2 * means * self._first + means**2 * self._squares, 0.0)
        deviation = np.sqrt(spread * (freedom + 1) / freedom) / self._weight
        errors = t_quantile(freedom) * deviation + UNSEEN * self._founder_squares / self._weight**2
        return means, np.minimum(errors, np.maximum(means, 1 - means)) * self._uncertain

    def _tempered_means(self) -> np.ndarray:
        """By the highest power of the weights that does not rest on one or two runs. Lower is more biased."""
        logs = np.array(self.log_totals)
        weights = np.exp(_POWERS * (logs[logs > -np.inf] - self._log_unit))
        is_spread = weights.sum(axis=1) ** 2 >= _FEWEST_TEMPERED * (weights**2).sum(axis=1)
        at = is_spread.argmax() if is_spread.any() else -1
        return np.minimum(self._tempered[at] / weights[at].sum(), 1.0)

    def estimate(self, upper: float, is_doubted: bool = False) -> Estimate:
        """`upper` is a bound on the logarithm of the sum.

        What `is_doubted` is not reliable, however it looks.
        """
        if not self._survivors:
            return Estimate(math.nan, (-math.inf, upper), *self.marginals(), False)
        log_mean = min(self.log_mean, upper)
        lower = lower_bound(np.array(self.log_totals), log_mean)
        return Estimate(
            log_mean, (lower, upper), *self.marginals(is_doubted), self.reliable and not is_doubted
        )


def t_quantile(freedom: float) -> float:
    """Of Student's t for a 95% interval, by its series."""
    return 1.96 + 2.37 / freedom + 2.82 / freedom**2


def lower_bound(logs: np.ndarray, most: float) -> float:
    """On the logarithm of the mean of what has these `logs`, whatever its distribution. At most `most`.

    A gambler who stakes a share of their wealth on each value, at a price that is no less than the mean,
    multiplies it by 1 / risk with no more than that chance (Ville's inequality). This is the highest price
    at which such gamblers did so.
    """

    def is_refuted(price: float) -> bool:
        with np.errstate(divide="ignore"):
            kept = np.log(1 - _STAKES[:, None])
            staked = np.log(_STAKES[:, None])
        wealth = np.logaddexp(kept, staked + logs - price).sum(axis=1)
        return bool(np.logaddexp.reduce(wealth) >= math.log(len(_STAKES) / _RISK))

    low = most - _WIDEST_GAP
    high = most
    if not is_refuted(low):
        low = logs[logs > -np.inf].min() - _WIDEST_GAP
        if not is_refuted(low):
            return -math.inf
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if is_refuted(middle) else (low, middle)
    return float(low)
