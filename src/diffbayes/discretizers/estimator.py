"""What classifiers and discretizers share: reading their input by scikit-learn's conventions."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.discretizers.options import check_options
from diffbayes.errors import listed
from diffbayes.network import Labels


class TableEstimator(BaseEstimator):
    schema_: Schema

    def _start_fit(self, X: Frame) -> pd.DataFrame:
        """Check the options, and give the table with its names as text."""
        check_options(type(self).__name__, self.get_params(deep=False))
        table = as_table(X)
        names = list(map(str, table.columns))
        if len(set(names)) < len(names):
            raise ValueError(f"two columns are named {Counter(names).most_common(1)[0][0]!r}")
        return table.set_axis(names, axis=1)

    def _finish_fit(self, X: Frame, schema: Schema) -> None:
        """Only once nothing can fail, so that a failed fit leaves the earlier one whole."""
        validate_data(self, as_pandas(X[:0]) if has_names(X) else X, skip_check_array=True)
        self.schema_ = schema

    def _encode(self, X: Frame) -> np.ndarray:
        """(rows, columns) float64, as `Schema.values` gives them."""
        table = self._aligned(X)
        unseen = Unseen()
        values = self.schema_.values(table, unseen)
        unseen.report()
        return values

    def _aligned(self, X: Frame) -> pd.DataFrame:
        """The table with the fitted columns in their order. scikit-learn compares only text names."""
        check_is_fitted(self)
        table = as_table(X)
        names = self.schema_.names
        are_text = hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in table.columns)
        if has_names(X) and not are_text and self._was_named:
            given = list(map(str, table.columns))
            if sorted(given) != sorted(names):
                raise ValueError(
                    f"the columns are {listed(given)}, but the model was fitted on {listed(names)}"
                )
            return table.set_axis(given, axis=1)[list(names)]
        validate_data(self, table if has_names(X) else X, reset=False, skip_check_array=True)
        return table

    @property
    def _was_named(self) -> bool:
        return hasattr(self, "feature_names_in_") or self.schema_.names != _default_names(self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def has_names(X: Frame) -> bool:
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def _default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{at}" for at in range(count))


def as_table(X: Any) -> pd.DataFrame:
    """Any two-dimensional input as a frame, copied only where it must be."""
    if has_names(X):
        if (table := as_pandas(X)).empty:
            raise ValueError(
                f"the table is empty: it has {len(table)} rows and {table.shape[1]} feature columns"
            )
        return table
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # or numbers beside text would become text
    matrix = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if isinstance(X, np.ma.MaskedArray):
        matrix = np.where(np.ma.getmaskarray(X), np.nan, matrix)
    if matrix.dtype.kind in "biuf":
        matrix = matrix.astype(np.float64, copy=False)
    return pd.DataFrame(matrix, columns=_default_names(matrix.shape[1]), copy=False)


def column_position(column: str | int, names: Sequence[str], option: str) -> int:
    """The position of a column that `option` gives by name or by position."""
    if not isinstance(column, Integral):
        return Labels(names, "column", f"in {option}").index(column)
    if not -len(names) <= int(column) < len(names):
        raise ValueError(f"{option} asks for column {column}, but the table has n_features={len(names)}")
    return int(column) % len(names)
