"""A variable with its parents: its conditional table from the ways that people write one, and as a frame."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, UnknownLabelError, brief
from diffbayes.formulas.terms import Values, blamed, probabilities, terms_in, with_terms
from diffbayes.labels import Label, Labels
from diffbayes.network.base import COLUMN_TOLERANCE, checked_table
from diffbayes.network.nodes.node import Definition
from diffbayes.network.nodes.table import refuse_huge
from diffbayes.network.table_function import arguments, in_order

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = "ArrayLike | Mapping[Label, float] | Label"
"""A probability for each state in order, or those of some states by name, or the state that is certain."""

Rows: TypeAlias = "Mapping[Label, Row] | pd.DataFrame"
Table: TypeAlias = "ArrayLike | Rows | Callable[..., Row] | Definition"


class Family(NamedTuple):
    """Tables have the variable on axis 0, as a network's do. A row that is not yet given holds NaN."""

    variable: Label
    parents: Sequence[Label]
    labels: Sequence[Labels]
    """The states of the variable, and then of each parent."""
    values: Values = MappingProxyType({})
    """Of the named parameters. A table with terms of those is an array of objects."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(states.labels) for states in self.labels)

    def unset(self) -> np.ndarray:
        refuse_huge(self.variable, self.shape)
        return np.full(self.shape, np.nan)

    def table(self, given: Table) -> np.ndarray:
        if is_keyed(given):
            return self.with_rows(self.unset(), given)
        if callable(given):
            return self._tabulated(in_order(given, self.parents, self.variable))
        if not self.parents:
            return self._row(given, ())
        table, numbers = _entries(given, self.values, f"the table of {self.variable!r}", self.variable)
        if table.shape != self.shape:
            raise NetworkError(
                f"the table of {self.variable!r} has shape {table.shape}, but the axes "
                f"{(self.variable, *self.parents)} need shape {self.shape}. To give it row by row, use a "
                "mapping from the parents' states to rows",
                self.variable,
            )
        misses = np.abs(numbers.sum(axis=0) - 1)
        worst = np.unravel_index(misses.argmax(), misses.shape)
        self._row(table[:, *worst], worst)
        return table

    def with_rows(self, table: np.ndarray, rows: Rows) -> np.ndarray:
        """A copy with these rows. A key with `...` in it gives those that no plain or earlier key gives."""
        if not self.parents:
            return self._row(self._only_row(rows), ())
        table = table.copy()
        given = np.zeros(self.shape[1:], bool)
        pairs = rows.items() if isinstance(rows, Mapping) else self._frame_rows(rows)
        indexed = [(self._index(key), row) for key, row in pairs]
        for index, row in sorted(indexed, key=lambda pair: None in pair[0]):
            block = tuple(slice(None) if at is None else slice(at, at + 1) for at in index)
            if None not in index and given[block].all():
                raise NetworkError(f"{self.row_name(index)} is given twice", self.variable)
            entries = self._row(row, index)
            table = table.astype(np.result_type(table, entries), copy=False)
            np.moveaxis(table, 0, -1)[block][~given[block]] = entries
            given[block] = True
        return table

    def row_name(self, index: Sequence[int | None]) -> str:
        members = zip(self.parents, self.labels[1:], index, strict=True)
        given = ", ".join(f"{p}={states.labels[at]}" for p, states, at in members if at is not None)
        return f"the row of {self.variable!r}" + (f" for {given}" if given else "")

    def frame(self, table: np.ndarray) -> "pd.DataFrame":
        import pandas as pd  # takes longer to load than most queries to answer

        # As objects, labels keep their types, and a tuple stays one label.
        own, *others = (pd.Index(s.labels, dtype=object, tupleize_cols=False) for s in self.labels)
        if len(others) > 1:
            index = pd.MultiIndex.from_product(others, names=list(self.parents))
        else:
            index = others[0].rename(self.parents[0]) if others else pd.Index(["probability"])
        return pd.DataFrame(table.reshape(len(table), -1).T.copy(), index, own.rename(self.variable))

    def _only_row(self, rows: Rows) -> Row:
        if isinstance(rows, Mapping):
            return rows[()] if list(rows) == [()] else rows
        if len(rows) != 1:
            raise NetworkError(f"{self.variable!r} has no parents, so its frame needs one row", self.variable)
        return rows.iloc[0].to_dict()

    def _frame_rows(self, frame: "pd.DataFrame") -> Iterator[tuple[Label, Row]]:
        """Parents are found by name, among the index levels or the columns."""
        for parent in self.parents:
            if parent not in frame.index.names and parent not in list(frame.columns):
                raise NetworkError(
                    f"the frame for {self.variable!r} has no index level or column named {parent!r}",
                    self.variable,
                )
        levels = list(frame.index.names)
        columns = list(frame.columns)
        keys = [
            frame.index.get_level_values(p) if p in levels else frame.iloc[:, columns.index(p)]
            for p in self.parents
        ]
        own = [at for at, name in enumerate(columns) if name in levels or name not in self.parents]
        for key, row in zip(zip(*keys, strict=True), frame.iloc[:, own].to_numpy(), strict=True):
            yield key, dict(zip([columns[at] for at in own], row, strict=True))

    def _index(self, key: Label) -> tuple[int | None, ...]:
        if key is ...:
            return (None,) * len(self.parents)
        if not isinstance(key, tuple) or (len(self.parents) == 1 and key in self.labels[1].positions):
            key = (key,)
        place = f"the row {brief(key)} of {self.variable!r}"
        if len(key) != len(self.parents):
            raise NetworkError(f"{place} must name a state of each of {tuple(self.parents)}", self.variable)
        try:
            pairs = zip(self.labels[1:], key, strict=True)
            return tuple(None if state is ... else states.index(state) for states, state in pairs)
        except UnknownLabelError as error:
            raise NetworkError(f"{place}: {error}", self.variable) from None

    def _tabulated(self, function: Callable[..., Row]) -> np.ndarray:
        table = self.unset()
        joint_states = product(*map(arguments, self.labels[1:]))
        for index, states in zip(np.ndindex(self.shape[1:]), joint_states, strict=True):
            try:
                row = function(*states)
            except Exception as error:
                raise NetworkError(
                    f"the function failed on {self.row_name(index)}: {error!r}", self.variable
                ) from error
            entries = self._row(row, index)
            table = table.astype(np.result_type(table, entries), copy=False)
            table[:, *index] = entries
        return table

    def _row(self, given: Row, index: Sequence[int | None]) -> np.ndarray:
        return distribution(given, self.labels[0], self.row_name(index), self.variable, self.values)


def distribution(
    given: Row, states: Labels, what: str, variable: Label, values: Values = MappingProxyType({})
) -> np.ndarray:
    """The probabilities that a `Row` stands for. `what` names it in errors."""
    count = len(states.labels)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.Series):
        given = given.to_dict()
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    if not isinstance(given, Mapping) and (not is_list or _is_tuple_state(given, states)):
        given = {given: 1}
    if isinstance(given, Mapping):
        try:
            named = {states.index(state): p for state, p in given.items()}
        except UnknownLabelError as error:
            raise NetworkError(f"{what}: {error}", variable) from None
        if len(named) < len(given):
            raise NetworkError(f"{what} names a state twice", variable)
        given = [named.get(at, 0) for at in range(count)]
    row, numbers = _entries(given, values, what, variable)
    if row.shape != (count,):
        raise NetworkError(f"{what} needs a list of {count} numbers, not {brief(row.tolist())}", variable)
    if abs(numbers.sum() - 1) > COLUMN_TOLERANCE + 1e-12:
        fault = NetworkError(f"{what} sums to {numbers.sum():.6g}, not 1", variable)
        raise blamed(fault, terms_in(row), values)
    return row


def _entries(given: Any, values: Values, what: str, variable: Label) -> tuple[np.ndarray, np.ndarray]:
    """As they are written, and as numbers."""
    if (written := with_terms(given)) is None or not terms_in(written):
        return (checked_table(given, what, variable),) * 2
    numbers = probabilities(written, values, variable)
    try:
        return written, checked_table(numbers, what, variable)
    except NetworkError as error:
        raise blamed(error, terms_in(written), values) from None


def _is_tuple_state(given: Row, states: Labels) -> bool:
    return isinstance(given, tuple) and given in states.labels


def is_keyed(given: Table) -> bool:
    pandas = sys.modules.get("pandas")  # there can be no frame unless it is loaded
    return isinstance(given, Mapping) or (pandas is not None and isinstance(given, pandas.DataFrame))
