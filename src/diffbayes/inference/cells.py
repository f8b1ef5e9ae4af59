"""Each cell of a table given the rest of its row: filling the empty ones, and doubting the others."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, as_column, as_pandas, factorize, is_blank, variable_columns
from diffbayes.data.schema import Column, Schema
from diffbayes.data.unseen import Unseen
from diffbayes.errors import counted
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.batches import query_rows
from diffbayes.inference.blanket import given_blanket
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.wide import Fallback
from diffbayes.network import BayesNet, Label
from diffbayes.network.nodes.node import Node
from diffbayes.network.nodes.table import TableNode


class Cells:
    """A frame, and the states of a network's variables in it. `columns` gives each variable's column."""

    def __init__(
        self,
        compiled: CompiledNetwork,
        schema: Schema,
        frame: Frame,
        columns: dict[Label, Label] | None,
        unseen: Unseen | None,
    ) -> None:
        net = self.net = compiled.net
        self._compiled = compiled
        self._numbers = net._variable_labels.positions
        self.schema = schema
        self.frame = as_pandas(frame)
        self.columns = (
            variable_columns(net._variable_labels, list(self.frame)) if columns is None else columns
        )
        noted = Unseen() if unseen is None else unseen
        self._states = schema.rows(self.frame, self.columns, None, noted).states
        if unseen is None:
            noted.report()
        self._holders: dict[Label, list[tuple[list[int], Node]]] = {v: [] for v in net.variables}
        for scope, node in (
            [((v, *net.parents[v]), node) for v, node in net._nodes.items()]
            if isinstance(net, BayesNet)
            else [(scope, TableNode(None, scope, table)) for scope, table in net.factors]
        ):
            members = [self._numbers[u] for u in scope]
            for v in scope:
                self._holders[v].append((members, node))

    def some(self, rows: np.ndarray) -> "Cells":
        return Cells(self._compiled, self.schema, self.frame.iloc[rows], self.columns, Unseen())

    def priors(self) -> dict[Label, np.ndarray]:
        """The distribution of each variable that has a column, without evidence."""
        batch = query_rows(
            self._compiled, BatchEvidence(self.net, [], np.empty((1, 0))), self.columns, Fallback()
        )
        return {v: batch.array(v)[0] for v in self.columns}

    def predictions(self, variable: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that have the variable; its states there; and its distribution given the rest of each."""
        own, factors = self._numbers[variable], self._holders[variable]
        rows = np.flatnonzero(self._states[own] >= 0)
        is_shielded = np.ones(len(rows), bool)
        for other in {u for scope, _ in factors for u in scope}:
            is_shielded &= self._states[other, rows] >= 0
        probabilities = np.empty((len(rows), len(self.net.states[variable])))
        factors = factors or [([own], TableNode(variable, (), np.ones(probabilities.shape[1])))]
        probabilities[is_shielded] = given_blanket(own, factors, self._states, rows[is_shielded])
        if not is_shielded.all():
            others = [v for v in self.columns if v != variable]
            probabilities[~is_shielded] = self._query(others, rows[~is_shielded], [variable]).array(variable)
        return rows, self._states[own, rows], probabilities

    def surprise(self) -> pd.DataFrame:
        nats, places = (
            np.full(self.frame.shape, np.nan),
            {name: at for at, name in enumerate(self.frame.columns)},
        )
        for v, name in self.columns.items():
            rows, states, probabilities = self.predictions(v)
            with np.errstate(divide="ignore"):
                nats[rows, places[name]] = 0.0 - np.log(probabilities[np.arange(len(rows)), states])
        return pd.DataFrame(nats, self.frame.index, self.frame.columns)

    def guesses(self) -> tuple[dict[Label, tuple[np.ndarray, Any]], np.ndarray]:
        """For each variable, the rows whose cell is empty and values for them; and the impossible rows."""
        empty = {v: _is_empty(self.frame[name]) for v, name in self.columns.items()}
        empty = {v: flags for v, flags in empty.items() if flags.any()}
        rows = np.flatnonzero(np.any(list(empty.values()), axis=0)) if empty else np.empty(0, int)
        batch, guesses = self._query(list(self.columns), rows, list(empty)), {}
        is_possible = batch.log_evidence > -np.inf
        for v, flags in empty.items():
            wanted, cells = flags[rows] & is_possible, self.frame[self.columns[v]]
            guesses[v] = rows[wanted], _guesses(self.schema.by_name[v], cells, batch.array(v)[wanted])
        return guesses, rows[~is_possible]

    def imputed(self) -> pd.DataFrame:
        (guesses, impossible), result = self.guesses(), self.frame.copy()
        for v, (rows, values) in guesses.items():
            result[self.columns[v]] = _filled(self.frame[self.columns[v]], rows, values).array
        if len(impossible):
            warnings.warn(
                f"{counted(len(impossible), 'row')} with impossible evidence kept the empty cells; the "
                "first is "
                f"at position {impossible[0]}",
                RuntimeWarning,
                stacklevel=3,
            )
        return result

    def _query(self, given: list[Label], rows: np.ndarray, targets: list[Label]) -> Any:
        states = self._states[np.ix_(np.array([self._numbers[v] for v in given], int), rows)]
        return query_rows(self._compiled, BatchEvidence(self.net, given, states.T), targets, Fallback())


def _is_empty(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind != "O" and cells.dtype.kind != "U":
        return (cells.isna() | (cells != cells).fillna(False)).to_numpy(bool)
    codes, values = factorize(cells)
    return np.array([*map(is_blank, values), True])[codes]


def _guesses(column: Column, cells: pd.Series, probabilities: np.ndarray) -> np.ndarray:
    """The mean of a number, or else the likeliest state, spelled as the other cells spell it."""
    if column.intervals is not None and not column.names_states(cells):
        return as_column(column.intervals.rounded(column.intervals.mean(probabilities)), column.intervals)
    spellings = {column.position(value): value for value in factorize(cells)[1]}
    labels = np.fromiter((spellings.get(*pair) for pair in enumerate(column.categories)), object)
    return labels[probabilities.argmax(axis=1)]


def _filled(cells: pd.Series, rows: np.ndarray, values: np.ndarray) -> pd.Series:
    """In the column's own type, where that can hold the values."""
    new = pd.Series(values).infer_objects()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(
            [value for value in new.unique() if value not in cells.cat.categories]
        )
    elif new.dtype.kind == "M" and cells.dtype.kind == "M" and getattr(cells.dtype, "tz", None):
        new = new.dt.tz_localize("UTC")
    try:
        if cells.dtype.kind in "iuf" and new.dtype.kind not in "iuf":
            raise TypeError("an empty column is of floats, whatever belongs in it")
        if cells.dtype.kind in "iu" and (new % 1).any():
            cells = cells.astype("Float64")
        result = cells.copy()
        result.iloc[rows] = new.astype(cells.dtype).array
    except (TypeError, ValueError):
        result = cells.astype(object)
        result.iloc[rows] = new.astype(object).array
    return result
