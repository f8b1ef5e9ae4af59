"""The discretizers as scikit-learn transformers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from diffbayes.data.frames import Frame
from diffbayes.data.schema import Column, Schema
from diffbayes.data.unseen import Unseen
from diffbayes.discretizers.estimator import TableEstimator
from diffbayes.discretizers.targets import checked_weights, encode_classes
from diffbayes.kernels.rows import effective_weights
from diffbayes.learning.discretization.column import SortedColumn
from diffbayes.learning.discretization.mdlp import mdlp_cuts
from diffbayes.learning.discretization.unsupervised import quantile_cuts, uniform_cuts
from diffbayes.network import Intervals


@dataclass(eq=False, repr=False, kw_only=True)
class _Discretizer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    frequency_weights: bool = False
    """Whether `sample_weight` counts repeats of a row. By default only its proportions matter."""

    def fit(self, X: Frame, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find `cuts_`, a rising array for each column. NaN is ignored, and weights are relative."""
        table = self._start_fit(X)
        schema = Schema(tuple(Column.of_numbers(name, cells) for name, cells in table.items()))
        values = schema.values(table, Unseen())
        weights = checked_weights(sample_weight, len(table))
        weights = weights if self.frequency_weights else effective_weights(weights)
        labels = encode_classes(y, weights)[1] if self.__sklearn_tags__().target_tags.required else weights
        self.cuts_ = [self._cut(SortedColumn.of(column, weights), labels) for column in values.T]
        self._finish_fit(X, schema)
        return self

    def transform(self, X: Frame) -> np.ndarray:
        """The number of each value's bin, from 0, as float64. A value on a cut goes up; NaN stays NaN."""
        X = self._encode(X)
        bins = np.empty(X.shape, order="F")
        for at, cuts in enumerate(self.cuts_):
            bins[:, at] = Intervals(cuts).positions(X[:, at])
        bins[np.isnan(X)] = np.nan
        return bins

    def _cut(self, column: SortedColumn, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class MDLPDiscretizer(_Discretizer):
    """Cuts each column against the class, by Fayyad and Irani's minimum description length rule.

    `max_cuts` caps the cuts of a column, as a count or a fraction of the rows, and keeps the most
    informative. Intervals with fewer than `min_length` rows, or `max_depth` splits deep, are not split.

    >>> MDLPDiscretizer().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).cuts_
    [array([5.])]
    """

    max_cuts: float | None = None
    min_length: int = 3
    max_depth: int | None = None

    def _cut(self, column: SortedColumn, labels: np.ndarray) -> np.ndarray:
        return mdlp_cuts(column, labels, self.max_cuts, self.min_length, self.max_depth)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@dataclass(eq=False, repr=False)
class _FixedBins(_Discretizer):
    n_bins: int = 5


class QuantileDiscretizer(_FixedBins):
    """Cuts each column into at most `n_bins` bins with about as many rows in each.

    A value frequent enough to fill a bin gets one to itself.

    >>> QuantileDiscretizer(3).fit([[0]] * 20 + [[1], [2], [3], [4]]).cuts_
    [array([0.5, 2.5])]
    """

    def _cut(self, column: SortedColumn, labels: np.ndarray) -> np.ndarray:
        return quantile_cuts(column, self.n_bins)


class UniformDiscretizer(_FixedBins):
    """Cuts the range of each column into `n_bins` bins of one width.

    >>> UniformDiscretizer(4).fit([[0], [1], [8]]).cuts_
    [array([2., 4., 6.])]
    """

    def _cut(self, column: SortedColumn, labels: np.ndarray) -> np.ndarray:
        return uniform_cuts(column, self.n_bins)
