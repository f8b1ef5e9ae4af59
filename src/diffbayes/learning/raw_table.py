"""A raw table as the rows of a search, in an order that does not depend on that of its columns or rows."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.categories import tally
from diffbayes.data.frames import is_blank
from diffbayes.data.identifiers import is_identifier, is_row_index
from diffbayes.data.schema import Schema, row_weights
from diffbayes.data.unseen import Unseen
from diffbayes.errors import listed
from diffbayes.kernels.rows import CodedRows, effective_weights
from diffbayes.labels import distinct_labels, is_missing
from diffbayes.learning.columns import Variables
from diffbayes.learning.discretization.numeric import Bins, NumericColumn
from diffbayes.network import Label, Labels

_MAX_WHOLE_STATES = 12  # as many as there are months


@dataclass(frozen=True)
class RawTable:
    variables: Variables  # in the frame's order
    names: list[Label]  # in the order of `rows`
    rows: CodedRows
    unused: list[Label]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        bins: Bins,
        weights: ArrayLike | None,
        frequency_weights: bool | None,
        keep: Iterable[Label] | Label,
    ) -> "RawTable":
        """Columns that are empty or look like ids are left out with a warning, unless they are to be kept."""
        labels = Labels(distinct_labels(frame.columns, "columns"), "column")
        weights = labels.spelled(weights) if isinstance(weights, str) else weights
        names = [name for name in labels.labels if not (isinstance(weights, str) and name == weights)]
        shares = _as_counts(row_weights(frame, weights), frequency_weights)
        if not shares.all():
            frame, shares = frame[shares > 0], shares[shares > 0]
        kept = {*labels.named(keep), *labels.named(bins if isinstance(bins, Mapping) else ())}
        cells = dict(frame.items())
        if empty := [name for name in names if _is_empty(cells[name])]:
            warnings.warn(f"left out the empty columns {listed(empty, most=100)}", stacklevel=4)
        ids = _ids({name: cells[name] for name in names if name not in kept and name not in empty})
        if isinstance(bins, Mapping):
            bins = {name: own for name, own in bins.items() if labels.spelled(name) not in empty}
        used = {name: name for name in names if name not in ids and name not in empty}
        variables = Variables.of(frame, used, shares, bins, _is_continuous)
        if not variables.columns:
            raise ValueError("the table has no column to learn from")

        order = search_order(variables.columns)
        schema = Schema(tuple(variables.columns[v] for v in order))
        rows = schema.rows(frame, {v: v for v in order}, shares, Unseen()).distinct(range(len(order)))
        # Counting is slower when neighbouring rows are alike.
        shuffled = np.random.default_rng(0).permutation(len(rows))
        for line in rows.states:
            line[:] = line[shuffled]
        return cls(variables, order, replace(rows, weights=rows.weights[shuffled]), [*ids, *empty])

    @property
    def free(self) -> list[int]:
        """The variables whose cuts are to be learned."""
        free = set(self.variables.free)
        return [at for at, name in enumerate(self.names) if name in free]


def search_order(names: Iterable[Label]) -> list[Label]:
    """An order that depends on the names alone, whatever their types."""
    return sorted(names, key=lambda name: (str(name), repr(name)))


def _is_empty(cells: pd.Series) -> bool:
    first = cells.array[0]
    return (is_missing(first) or is_blank(first)) and not any(tally(cells).counts.values())


def _is_continuous(column: NumericColumn) -> bool:
    is_whole = column.kind == "number" and not (column.values % 1).any()
    return len(column.values) > (_MAX_WHOLE_STATES if is_whole else 0)


def _as_counts(weights: np.ndarray, are_counts: bool | None) -> np.ndarray:
    if not weights.any():
        raise ValueError("the table has no rows" + (" with a weight above zero" if len(weights) else ""))
    if are_counts is None:
        are_counts = not (weights % 1).any()
        if are_counts and weights[weights > 0].min() > 1:
            warnings.warn(
                "the weights are whole, so each row counts that many times; if they only say how rows "
                "compare, "
                "as survey weights do, give `frequency_weights=False`",
                stacklevel=5,
            )
    return weights if are_counts else effective_weights(weights)


def _ids(columns: Mapping[Label, pd.Series]) -> list[Label]:
    def is_id(cells: pd.Series) -> bool:
        is_numbering = cells.dtype.kind in "iuf" and cells.is_unique and is_row_index(cells.sort_values())
        return is_numbering or is_identifier(cells)

    if ids := [name for name, cells in columns.items() if is_id(cells)]:
        warnings.warn(
            f"left out {listed(ids, most=100)}, which look like ids; `keep` keeps one", stacklevel=5
        )
    return ids
