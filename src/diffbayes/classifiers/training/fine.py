"""What the members that are trained for the class share: the rows in bins fine enough to find a threshold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.training.copies import observations, per_observation, unmerged
from diffbayes.classifiers.training.cross_validation import thinned
from diffbayes.classifiers.training.sample import LabelledRows, Sample
from diffbayes.data.bins import quantile_positions
from diffbayes.kernels.counts import family_counts
from diffbayes.learning.discretization.column import SortedColumn

QUANTILE_BINS = (8, 24)
_EVEN_BINS = 32
_TAILS = ndtr(np.r_[-3.3:-1.5:0.2, 1.7:3.4:0.2])  # further cuts, ever closer to each end
_LEAST_IN_TAIL = 3
_MAX_ROWS = 200_000
_MAX_ROWS_TIMES_CLASSES = 10_000_000
_MAX_COPIES = 32
_FURTHEST = 4.0  # standard deviations


@dataclass(frozen=True)
class FineData:
    """The sample in the finest bins that any member has. They include the `quantiles`."""

    bins: Bins
    quantiles: Bins
    data: LabelledRows  # the distinct rows, sorted by class first
    observations: np.ndarray  # how many each of those stands for
    prior: np.ndarray
    nominal: np.ndarray
    isolated: np.ndarray
    frequencies: np.ndarray  # of each state of each feature
    places: np.ndarray  # the same states' mean values, standardised

    @classmethod
    def of(cls, sample: Sample, keep_repeats: bool = False) -> Self:
        count = int(np.clip(np.sqrt(sample.total), *QUANTILE_BINS))
        cuts, quantiles, places = zip(*(_cut(sample, at, count) for at in sample.features), strict=True)
        data = sample.coded(cuts).distinct([-1, *sample.features])
        counts = observations(data, keep_repeats)
        data = per_observation(data, counts)
        masses = [family_counts(data, [at]) / data.weights.sum() + 1e-9 for at in sample.features]
        return cls(
            Bins.of(cuts),
            Bins.of(quantiles),
            data,
            counts,
            sample.prior(),
            np.array([count is not None for count in sample.categories]),
            sample.isolated,
            np.concatenate([each / each.sum() for each in masses]),
            np.concatenate(places),
        )

    def with_rows(self, data: LabelledRows) -> Self:
        """To train on these rows, or on enough of them. Incomplete rows are guessed at one by one."""
        limit = min(_MAX_ROWS, _MAX_ROWS_TIMES_CLASSES // data.classes)
        if len(data) > limit:
            return replace(self, data=thinned(data, limit))
        most = min(_MAX_COPIES, 2 * limit // len(data))
        return replace(self, data=unmerged(data, np.where((data.states < 0).any(axis=0), most, 1)))

    def span(self, feature: int) -> slice:
        """Of a feature's states in `frequencies` and `places`."""
        return slice(*self.bins.starts[feature : feature + 2])

    @cached_property
    def usable(self) -> np.ndarray:
        """The features that these members may go by."""
        return np.flatnonzero(~self.isolated & (self.bins.sizes > 1))

    @cached_property
    def states(self) -> np.ndarray:
        """Of the `usable` features, as bytes."""
        return self.data.states[self.usable].astype(np.int8)

    @cached_property
    def class_shares(self) -> np.ndarray:
        """As in the rows: weights on the classes move the `prior` alone."""
        counts = np.bincount(self.data.labels, self.data.weights, self.data.classes) + 1
        return counts / counts.sum()


def _cut(sample: Sample, feature: int, quantile_bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A feature's fine cuts, the quantiles among them, and the place of each fine bin."""
    if (categories := sample.categories[feature]) is not None:
        cuts = np.arange(1, categories) - 0.5
        return cuts, cuts, np.zeros(len(cuts) + 1)
    column = sample.column(feature)
    if len(column.values) < 2:
        return np.empty(0), np.empty(0), np.zeros(1)
    masses = column.masses()
    below = np.cumsum(masses)
    quantiles = quantile_positions(masses, quantile_bins)
    tails = _TAILS[np.minimum(_TAILS, 1 - _TAILS) * below[-1] >= _LEAST_IN_TAIL]
    scaled = _standardised(column, masses)
    further = (
        quantile_positions(masses, 2 * quantile_bins),
        np.searchsorted(below, tails * below[-1]) + (tails < 0.5),
        np.searchsorted(scaled, np.linspace(scaled[0], scaled[-1], _EVEN_BINS + 1)[1:-1]),
    )
    positions = np.unique(np.concatenate([quantiles, *further]).clip(1, len(masses) - 1))
    starts = np.r_[0, positions]
    places = np.add.reduceat(scaled * masses, starts) / np.add.reduceat(masses, starts)
    return column.cuts_before(positions), column.cuts_before(quantiles), places


def _standardised(column: SortedColumn, masses: np.ndarray) -> np.ndarray:
    """The distinct values with mean 0 and variance 1, after outliers have been drawn in."""
    shares = masses / masses.sum()
    values = column.values / np.abs(column.values).max()
    for remaining in range(3, -1, -1):
        values = values - (values * shares).sum()
        values /= np.sqrt((values**2 * shares).sum()) or 1
        if not remaining or max(-values[0], values[-1]) <= _FURTHEST:
            break
        values = values.clip(-_FURTHEST, _FURTHEST)
    return values
