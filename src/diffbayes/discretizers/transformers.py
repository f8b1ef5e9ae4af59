"""The discretizers as scikit-learn transformers."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from diffbayes.discretizers.targets import checked_weights, encode_classes
from diffbayes.learning.discretization.column import SortedColumn
from diffbayes.learning.discretization.mdlp import mdlp_cuts
from diffbayes.learning.discretization.unsupervised import quantile_cuts, uniform_cuts

POSITIVE_COUNT = Interval(Integral, 1, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="neither")


class _Discretizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    cuts_: list[np.ndarray]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find `cuts_`, a rising array for each column. NaN is ignored; weights act as repeated rows."""
        self._validate_params()
        X = self._numbers(X, reset=True)
        weights = checked_weights(sample_weight, len(X))
        labels = encode_classes(y, weights)[1] if self.__sklearn_tags__().target_tags.required else weights
        self.cuts_ = [self._cut(SortedColumn.of(column, weights), labels) for column in X.T]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The number of each value's bin, from 0, as float64. A value on a cut goes up; NaN stays NaN."""
        check_is_fitted(self, "cuts_")
        X = self._numbers(X, reset=False)
        bins = np.empty(X.shape, order="F")
        for at, cuts in enumerate(self.cuts_):
            bins[:, at] = np.searchsorted(cuts, X[:, at], side="right")
        bins[np.isnan(X)] = np.nan
        return bins

    def _cut(self, column: SortedColumn, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _numbers(self, X: Any, reset: bool) -> np.ndarray:
        if isinstance(X, pd.DataFrame) and any(dtype.kind in "mM" for dtype in X.dtypes):
            X = X.apply(lambda column: seconds(column) if column.dtype.kind in "mM" else column)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def seconds(times: pd.Series) -> pd.Series:
    """Durations as seconds, and dates as seconds since 1970, whatever their unit."""
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, unit="s", tz="UTC").as_unit("s")
    return times.dt.total_seconds()


class MDLPDiscretizer(_Discretizer):
    """Cuts each column against the class, by Fayyad and Irani's minimum description length rule.

    `max_cuts` caps the cuts of a column, as a count or a fraction of the rows, and keeps the most
    informative. Intervals with fewer than `min_length` rows, or `max_depth` splits deep, are not split.

    >>> MDLPDiscretizer().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).cuts_
    [array([5.])]
    """

    _parameter_constraints: ClassVar = {
        "max_cuts": [POSITIVE_COUNT, FRACTION, None],
        "min_length": [POSITIVE_COUNT],
        "max_depth": [POSITIVE_COUNT, None],
    }

    def __init__(self, max_cuts: float | None = None, min_length: int = 3, max_depth: int | None = None):
        self.max_cuts, self.min_length, self.max_depth = max_cuts, min_length, max_depth

    def _cut(self, column: SortedColumn, labels: np.ndarray) -> np.ndarray:
        return mdlp_cuts(column, labels, self.max_cuts, self.min_length, self.max_depth)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _FixedBins(_Discretizer):
    _parameter_constraints: ClassVar = {"n_bins": [POSITIVE_COUNT]}

    def __init__(self, n_bins: int = 5):
        self.n_bins = n_bins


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
