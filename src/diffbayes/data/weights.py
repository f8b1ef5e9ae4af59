"""What the weights of rows mean. They are counts, or they only say how rows compare, as a survey's do.

Learning needs to know how much evidence there is, so relative weights are scaled to their effective number
of rows.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.frames import factorize
from diffbayes.kernels.rows import effective_weights
from diffbayes.network import BayesNet, Label, Labels, Network
from diffbayes.network.base import checked_table
from diffbayes.runtime.partitions import Partitions, is_partitioned

WEIGHT = "<weight>"
"""The column in which a `weighed` frame has its weights."""

_SMALL_COUNT = 3  # nobody rounds a survey's weights to 1, 2 and 3
_FEW_ROWS = 32  # too few for a survey
_SINGLE_SHARE = 0.25  # a sparse table of counts has many rows that were seen once
_SURE_TIES = 7  # where so many are expected, there are none once in a thousand tables
_ROWS_TO_JUDGE = 100_000


def row_weights(frame: pd.DataFrame, weights: ArrayLike | None) -> np.ndarray:
    """One checked weight for each row, from a sequence or from the name of a column."""
    if weights is None:
        return np.ones(len(frame))
    if isinstance(weights, str):
        weights = frame[Labels(frame.columns, "column").spelled(weights)]
    shares = checked_table(weights, "the column of row weights")
    if shares.shape != (len(frame),):
        raise ValueError(f"need one weight for each of the {len(frame)} rows, not shape {shares.shape}")
    if len(shares) and not shares.any():
        raise ValueError("the table has no rows with a weight above zero")
    return shares


def weighed(frame: Any, weights: ArrayLike | None) -> Any:
    """The rows of a pandas or Dask frame that have weight, with that as the column `WEIGHT`."""
    if weights is None:
        return frame.assign(**{WEIGHT: 1.0})
    name = Labels(frame.columns, "column").spelled(weights) if isinstance(weights, str) else None
    if not is_partitioned(frame):
        shares = row_weights(frame, weights)
    elif name is None:
        raise ValueError("for a Dask frame, `weights` must be the name of a column")
    else:
        row_weights(frame[[name]].compute(), weights)
        shares = frame[name].astype(float)
    frame = (frame if name is None else frame.drop(columns=[name])).assign(**{WEIGHT: shares})
    return frame[frame[WEIGHT] > 0]


def in_rows(
    frame: Any, names: list[Label], frequency_weights: bool | None, scale_matters: bool = True
) -> tuple[Any, bool]:
    """A `weighed` frame in which a weight of 1 is one row's evidence; and whether its weights were counts.

    `names` are the columns that are learned from. Unless the `scale_matters`, doubt is no error.
    """
    parts = Partitions.of(frame)
    shares = np.concatenate(parts.gather(lambda part: part[WEIGHT].to_numpy()))
    if frequency_weights or not len(shares) or (frequency_weights is None and (shares == 1).all()):
        return frame, True
    if frequency_weights is None:
        some = pd.concat(parts.gather(pd.DataFrame.head, _ROWS_TO_JUDGE // getattr(frame, "npartitions", 1)))
        with suppress(*() if scale_matters else [ValueError]):
            if are_counts(some.drop(columns=WEIGHT), names, some[WEIGHT].to_numpy()):
                return frame, True
    scaled = effective_weights(shares)
    if is_partitioned(frame):
        scaled = frame[WEIGHT] * (scaled.sum() / shares.sum())
    return frame.assign(**{WEIGHT: scaled}), False


def are_counts(frame: pd.DataFrame, names: list[Label], weights: np.ndarray) -> bool:
    """Whether the weights are plainly counts, or plainly not; otherwise it raises.

    `frame` has the columns `names`, which are learned from, and any others but that of the weights.
    """
    frame = frame[weights > 0]
    weights = weights[weights > 0]
    is_whole = not (weights % 1).any()
    if is_whole and weights.max(initial=0) <= _SMALL_COUNT:
        return True
    # A table of counts may be broken down by more columns than are learned from.
    cells = frame if frame[names].duplicated().any() else frame[names]
    if lists_combinations(cells, weights):
        if is_whole:
            return True
        raise ValueError(
            "each combination of values has one row, but the weights are not whole, so they do not tell how "
            "many cases there were. Scale them to that number and set `frequency_weights`; or, if each row "
            "is one case, give `frequency_weights=False`"
        )
    if not is_whole:
        return False
    is_sparse_table = len(cells) <= _FEW_ROWS or np.mean(weights == 1) >= _SINGLE_SHARE
    if is_sparse_table and not cells.duplicated().any():
        return True
    raise ValueError(
        f"the weights are whole, so these {len(cells):,} rows could stand for {weights.sum():,.0f} cases or "
        "be a survey. Set `frequency_weights` if each row was seen that many times, or give "
        "`frequency_weights=False` if the weights only say how rows compare"
    )


def lists_combinations(cells: pd.DataFrame, weights: np.ndarray) -> bool:
    """Whether no two rows are alike, though some would be if each were one case."""
    count = len(cells)
    shares = weights / weights.sum()
    if count < 2 or cells.duplicated().any():
        return False
    combinations = 1
    expected_ties = count * (count - 1) / 2
    of_one_row = shares @ shares
    for _, column in cells.items():
        by_value = np.bincount(factorize(column)[0].astype(np.intp) + 1, shares)
        combinations *= int(np.count_nonzero(by_value))
        expected_ties *= (by_value @ by_value - of_one_row) / (1 - of_one_row or 1)
    return bool(combinations < 2 * count or expected_ties >= _SURE_TIES)


def as_learned(
    net: Network, names: Iterable[Label], weights: Any, frequency_weights: bool | None = None
) -> tuple[Any, bool | None]:
    """The two options. By default they are those that `net` was learned with, if `names` has that column."""
    learned = (net.learning if isinstance(net, BayesNet) else None) or {}
    column = learned.get("weights")
    if weights is None and isinstance(column, str) and column in names:
        weights = column
    if frequency_weights is None and isinstance(weights, str) and weights == column:
        frequency_weights = learned.get("frequency_weights")
    return weights, frequency_weights
