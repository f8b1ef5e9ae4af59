"""A utility node's table, from the ways that people write one."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import cast

import numpy as np

from diffbayes.errors import NetworkError, brief
from diffbayes.labels import Label
from diffbayes.network.family import Family, Row, Rows, Table, is_keyed

COLUMN = "utility"
MAX_UTILITY = 1e150
"""Of a utility and of a weight, so that their products and sums stay finite."""


class UtilityFamily(Family):
    """As a variable of one state, whose rows each hold any one number."""

    def table(self, given: Table) -> np.ndarray:
        if (pandas := sys.modules.get("pandas")) and isinstance(given, pandas.Series):
            given = given.to_frame(COLUMN)
        if is_keyed(given) or callable(given):
            return super().table(given)
        return checked_utilities(given, self.variable, self.parents, self.shape[1:])[None]

    def _only_row(self, rows: Rows) -> Row:
        return rows[...] if isinstance(rows, Mapping) and ... in rows else super()._only_row(rows)

    def _row(self, given: Row, index: Sequence[int | None]) -> np.ndarray:
        if isinstance(given, Mapping) and len(given) == 1:  # the row of a frame
            (given,) = given.values()
        return np.array([checked_number(given, self.row_name(index), self.variable)])


def checked_number(value: object, what: str, variable: Label) -> float:
    if not (isinstance(value, float | Real) and -MAX_UTILITY <= cast(float, value) <= MAX_UTILITY):
        raise NetworkError(
            f"{what} must be one finite number of at most {MAX_UTILITY:g} in size, not {brief(value)}",
            variable,
        )
    return float(value)


def checked_utilities(
    values: object, variable: Label, parents: Sequence[Label], shape: tuple[int, ...]
) -> np.ndarray:
    """A float64 copy of `values`, which have an axis for each parent."""
    try:
        table = np.asarray(values)
    except ValueError:
        table = np.array(None)
    if table.dtype.kind not in "biuf":
        raise NetworkError(f"the utilities of {variable!r} are not an array of real numbers", variable)
    if table.shape != shape:
        raise NetworkError(
            f"the utilities of {variable!r} have shape {table.shape}, but its parents {tuple(parents)} need "
            f"shape {shape}",
            variable,
        )
    table = table.astype(np.float64)
    for at in np.argwhere(~(np.abs(table) <= MAX_UTILITY))[:1].tolist():
        checked_number(table[*at].item(), f"the utility of {variable!r} at index {tuple(at)}", variable)
    return table
