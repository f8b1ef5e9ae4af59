"""Checking what comes with the rows of a table: their classes and their weights."""

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, column_or_1d

from diffbayes.data.frames import as_pandas


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """One float64 weight for each row; all 1 by default."""
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", copy=True, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at position {weights.argmin()}")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


def encode_classes(y: ArrayLike | None, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes of the rows that have weight, and each row's position among them (int32)."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    name = getattr(y, "name", None)
    target = f"the target {name!r}" if name else "the target y"
    labels = np.asarray(y, object) if _holds_intervals(y) else column_or_1d(y, warn=True)
    if len(labels) != len(weights):
        raise ValueError(f"{target} has {len(labels)} values, but there are {len(weights)} rows")
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise ValueError(
            f"{target} is missing (NaN) in {len(missing)} of {len(labels)} rows, first at position "
            f"{missing[0]}; drop those rows or fill them in"
        )
    codes, found = pd.factorize(labels[weights > 0])
    kind = pd.api.types.infer_dtype(found)
    if found.dtype == object and kind in ("integer", "boolean", "floating", "mixed-integer-float"):
        found = np.array(found.tolist())
    elif kind not in ("string", "integer", "boolean", "floating", "interval"):
        raise ValueError(
            f"Unknown label type: {target} must be all text or all whole numbers, or intervals, not {kind}"
        )
    if found.dtype.kind == "f" and (odd := found[~np.isfinite(found) | (found != np.round(found))]).size:
        raise ValueError(
            f"Unknown label type: {target} is continuous (it holds {odd[0]}), and a classifier needs "
            "classes; cut it into ranges first, or pass the labels as text"
        )
    classes, positions = np.unique(found, return_inverse=True)
    encoded = np.zeros(len(labels), np.int32)
    encoded[weights > 0] = positions[codes]
    return classes, encoded


def class_order(y: ArrayLike, classes: np.ndarray) -> tuple[int, ...] | None:
    """The positions in `classes` from the lowest up, if `y` is an ordered categorical or holds intervals."""
    if nw.dependencies.is_into_series(y) and not isinstance(y, pd.Series):
        y = as_pandas(nw.from_native(y, series_only=True).to_frame()).iloc[:, 0]  # an Enum is ordered
    if isinstance(dtype := getattr(y, "dtype", None), pd.CategoricalDtype) and dtype.ordered:
        ranks = {label: rank for rank, label in enumerate(dtype.categories)}
        return tuple(np.argsort([ranks[label] for label in classes]).tolist())
    return tuple(range(len(classes))) if isinstance(classes[0], pd.Interval) else None


def _holds_intervals(y: ArrayLike) -> bool:
    dtype = getattr(y, "dtype", None)
    return isinstance(
        dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype, pd.IntervalDtype
    )
