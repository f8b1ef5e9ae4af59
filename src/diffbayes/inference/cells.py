"""Each cell of a table given the rest of its row: filling the empty ones, and doubting the others."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, as_column, as_pandas, factorize, is_blank, variable_columns
from diffbayes.data.schema import Column, Schema
from diffbayes.data.strays import looks_like_code
from diffbayes.data.unseen import Unseen
from diffbayes.errors import counted
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.batches import query_rows
from diffbayes.inference.blanket import given_blanket
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.imputation import reconciled
from diffbayes.inference.retraction import retracted
from diffbayes.inference.wide import Fallback
from diffbayes.network import BayesNet, Intervals, Label, Network
from diffbayes.network.nodes.node import Node
from diffbayes.network.nodes.table import TableNode

_FARTHEST = 1e100  # standard deviations, so that the square is finite
_TINY = 1e-60  # far below what any table means, while float64 holds a product of several


class _Predicted(NamedTuple):
    flags: np.ndarray  # (variables, rows)
    probabilities: dict[int, np.ndarray]  # by variable: (its flagged rows, states)


class Cells(ABC):
    """A frame, and the states of a network's variables in it. `columns` gives each variable's column."""

    def __init__(
        self,
        net: Network,
        schema: Schema,
        frame: Frame,
        columns: dict[Label, Label] | None,
        unseen: Unseen | None,
    ) -> None:
        self.net = net
        self._positions = net._variable_labels.positions
        self.schema = schema
        self.frame = as_pandas(frame)
        self.columns = (
            variable_columns(net._variable_labels, list(self.frame)) if columns is None else columns
        )
        noted = Unseen() if unseen is None else unseen
        coded = schema.rows(self.frame, self.columns, None, noted)
        self._states = coded.states
        self._values = coded.numbers
        if unseen is None:
            noted.report()

    @abstractmethod
    def some(self, rows: np.ndarray) -> "Cells": ...

    @abstractmethod
    def priors(self) -> dict[Label, np.ndarray]:
        """The distribution of each variable that has a column, without evidence."""

    @abstractmethod
    def predictions(self, variable: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that have the variable; its states there; and its distribution given the rest of each."""

    @abstractmethod
    def surprise(self) -> pd.DataFrame: ...

    @abstractmethod
    def guesses(self) -> tuple[dict[Label, tuple[np.ndarray, Any]], np.ndarray]:
        """For each variable, the rows whose cell is empty and values for them; and the impossible rows."""

    def surprise_with_strays(self) -> pd.DataFrame:
        """A number beyond the few that are a variable's states is unknown, yet may be the strangest cell.

        It gets the surprise of a normal distribution whose middle four standard deviations span those states.
        """
        nats = self.surprise()
        is_filled = self.frame.notna().to_numpy()
        for v, name in self.columns.items():
            states = self.net.states[v]
            column = nats.columns.get_loc(name)
            rows = np.flatnonzero((self._states[self._positions[v]] < 0) & is_filled[:, column])
            if len(rows) and len(states) > 1 and all(type(state) is int for state in states):
                values = pd.to_numeric(self.frame[name].iloc[rows].astype(object), errors="coerce")
                codes = [each for each in self.schema.by_name[v].missing if looks_like_code(each)]
                values = values.mask(values.isin(codes))
                scores = (4 * (values - min(states)) / (max(states) - min(states)) - 2).to_numpy(float)
                own = np.log(len(states)) + np.square(scores.clip(-_FARTHEST, _FARTHEST)) / 2
                nats.iloc[rows, column] = np.where(np.abs(scores) > 2, own, np.nan)
        return nats

    def imputed(self) -> pd.DataFrame:
        guesses, impossible = self.guesses()
        result = self.frame.copy()
        for v, (rows, values) in guesses.items():
            result[self.columns[v]] = _filled(self.frame[self.columns[v]], rows, values).array
        if len(impossible):
            warnings.warn(
                f"{counted(len(impossible), 'row')} with impossible evidence kept the empty cells; the "
                f"first is at position {impossible[0]}",
                RuntimeWarning,
                stacklevel=3,
            )
        return result


class StateCells(Cells):
    """Under a network of tables."""

    def __init__(
        self,
        compiled: CompiledNetwork,
        schema: Schema,
        frame: Frame,
        columns: dict[Label, Label] | None,
        unseen: Unseen | None,
    ) -> None:
        super().__init__(compiled.net, schema, frame, columns, unseen)
        self._compiled = compiled

    @cached_property
    def _factors(self) -> list[tuple[list[int], Node]]:
        net = self.net
        if isinstance(net, BayesNet):
            nodes = [((v, *net.parents[v]), node) for v, node in net._nodes.items()]
        else:
            nodes = [(scope, TableNode(None, scope, table)) for scope, table in net.factors if scope]
            nodes += [((v,), TableNode(v, (), np.ones(len(own)))) for v, own in net.states.items()]
        return [([self._positions[v] for v in scope], node) for scope, node in nodes]

    @cached_property
    def _holders(self) -> list[list[tuple[list[int], Node]]]:
        holders: list[list[tuple[list[int], Node]]] = [[] for _ in self._states]
        for factor in self._factors:
            for v in factor[0]:
                holders[v].append(factor)
        return holders

    def some(self, rows: np.ndarray) -> "Cells":
        return StateCells(self._compiled, self.schema, self.frame.iloc[rows], self.columns, Unseen())

    def priors(self) -> dict[Label, np.ndarray]:
        batch = query_rows(
            self._compiled, BatchEvidence(self.net, [], np.empty((1, 0))), self.columns, Fallback()
        )
        return {v: batch.array(v)[0] for v in self.columns}

    def predictions(self, variable: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own = self._positions[variable]
        rows = np.flatnonzero(self._states[own] >= 0)
        probabilities = np.empty((len(rows), len(self.net.states[variable])))
        is_left = np.ones(len(rows), bool)
        for flags, found in (self._beside_gaps, self._in_impossible_rows):
            if own in found:
                probabilities[flags[own, rows]] = found[own]
                is_left &= ~flags[own, rows]
        probabilities[is_left] = given_blanket(own, self._holders[own], self._states, rows[is_left])
        return rows, self._states[own, rows], probabilities

    @cached_property
    def _beside_gaps(self) -> _Predicted:
        """The cells whose Markov blanket has a gap."""
        is_seen = self._states >= 0
        flags = np.zeros_like(is_seen)
        for scope, _ in self._factors:
            flags[scope] |= is_seen[scope] & ~is_seen[scope].all(axis=0)
        return _Predicted(flags, retracted(self._compiled, self._states, flags))

    @cached_property
    def _in_impossible_rows(self) -> _Predicted:
        """With every zero of the tables taken as tiny, so that a conflict spoils no cell outside it.

        A cell is to blame, and gets 0, if another state would meet fewer zeros. If none is, all get NaN.
        """
        is_impossible = self._has_impossible_cell(self._beside_gaps)
        for scope, node in self._factors:
            if not all(table.all() for _, table in node.parameters):
                rows = np.flatnonzero(self._states[scope].min(axis=0) >= 0)
                with np.errstate(divide="ignore"):
                    is_impossible[rows] |= node.log_entries([self._states[v, rows] for v in scope]) == -np.inf
        flags = (self._states >= 0) & is_impossible
        if not flags.any():
            return _Predicted(flags, {})
        problem = self._compiled.problem
        entries = problem.entries[: problem.graph.entry_starts[len(self.net.parameters)]]
        softened = self._compiled.with_problem(problem.with_entries(np.where(entries > 0, entries, _TINY)))
        predicted = _Predicted(flags, retracted(softened, self._states, flags))
        for own in predicted.probabilities.values():
            own[own < _TINY**0.5] = 0.0
        has_culprit = self._has_impossible_cell(predicted)
        for v, own in predicted.probabilities.items():
            own[~has_culprit[flags[v]]] = np.nan
        return predicted

    def _has_impossible_cell(self, predicted: _Predicted) -> np.ndarray:
        found = np.zeros(len(self.frame), bool)
        for v, probabilities in predicted.probabilities.items():
            rows = np.flatnonzero(predicted.flags[v])
            found[rows] |= ~(_of_states(probabilities, self._states[v, rows]) > 0)
        return found

    def surprise(self) -> pd.DataFrame:
        nats = np.full(self.frame.shape, np.nan)
        places = {name: at for at, name in enumerate(self.frame.columns)}
        for v, name in self.columns.items():
            rows, states, probabilities = self.predictions(v)
            with np.errstate(divide="ignore"):
                nats[rows, places[name]] = 0.0 - np.log(np.nan_to_num(_of_states(probabilities, states)))
            if (values := self._values.get(self._positions[v])) is not None:
                nats[:, places[name]] += tail_nats(self.net.intervals[v], values)
        return pd.DataFrame(nats, self.frame.index, self.frame.columns)

    def guesses(self) -> tuple[dict[Label, tuple[np.ndarray, Any]], np.ndarray]:
        gaps = np.zeros(self._states.shape, bool)
        for v, name in self.columns.items():
            gaps[self._positions[v]] = is_empty(self.frame[name]) & (self._states[self._positions[v]] < 0)
        rows = np.flatnonzero(gaps.any(axis=0))
        states = self._states[:, rows]
        gaps = gaps[:, rows]
        variables = [v for v in self.columns if gaps[self._positions[v]].any()]
        batch = query_rows(self._compiled, BatchEvidence.of_states(self.net, states), variables, Fallback())
        is_possible = batch.log_evidence > -np.inf
        gaps &= is_possible
        filled = states.copy()
        chances = np.ones(states.shape)
        means = {}
        for v in variables:
            at = self._positions[v]
            probabilities = batch.array(v)[gaps[at]]
            if at in self._values:
                means[v] = possible_means(self.net.intervals[v], probabilities)
            best = self.net.intervals[v].positions(means[v]) if v in means else probabilities.argmax(axis=1)
            filled[at, gaps[at]] = best
            chances[at, gaps[at]] = _of_states(probabilities, best)
        revised = reconciled(self._compiled, states, filled, chances)
        guesses = {}
        for v in variables:
            at = self._positions[v]
            best = revised[at, gaps[at]]
            if v in means:
                values = _within(self.net.intervals[v], best, means[v])
            else:
                values = spelled(self.schema.by_name[v], self.frame[self.columns[v]])[best]
            guesses[v] = rows[gaps[at]], values
        return guesses, rows[~is_possible]


def _of_states(probabilities: np.ndarray, states: np.ndarray) -> np.ndarray:
    return probabilities[np.arange(len(states)), states]


def tail_nats(intervals: Intervals, values: np.ndarray) -> np.ndarray:
    """For values beyond the range that was learned: Cauchy's tail, in units of an average interval."""
    if intervals.quantiles is None or intervals.low is None or intervals.high is None:
        return np.zeros(len(values))
    beyond = np.maximum(intervals.low - values, values - intervals.high).clip(0)
    width = (intervals.high - intervals.low) / len(intervals) or 1.0
    return 2 * np.log(np.hypot(beyond, width) / width)


def is_empty(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind != "O" and cells.dtype.kind != "U":
        return (cells.isna() | (cells != cells).fillna(False)).to_numpy(bool)
    codes, values = factorize(cells)
    return np.array([*map(is_blank, values), True])[codes]


def possible_means(intervals: Intervals, probabilities: np.ndarray) -> np.ndarray:
    """A mean that falls between two modes, in an interval that cannot occur, gives way to the median."""
    means = intervals.rounded(intervals.mean(probabilities))
    is_impossible = _of_states(probabilities, intervals.positions(means)) == 0
    means[is_impossible] = intervals.quantile(probabilities[is_impossible], 0.5)
    return means


def _within(intervals: Intervals, positions: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each mean or, where another interval was chosen, the middle value of that."""
    middles = intervals.value(positions, np.full(len(positions), 0.5))
    return as_column(np.where(intervals.positions(means) == positions, means, middles), intervals)


def spelled(column: Column, cells: pd.Series) -> np.ndarray:
    """The states, as the cells spell them."""
    spellings = {column.position(value): value for value in factorize(cells)[1]}
    return np.fromiter((spellings.get(*pair) for pair in enumerate(column.categories)), object)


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
