"""Each cell of a table given the rest of its row, under a network with formulas."""

from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, as_column
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.inference.batch_evidence import frame_numbers
from diffbayes.inference.cells import Cells, is_empty, spelled
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.figures import Figure
from diffbayes.inference.numeric.case import posterior_of
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.inference.numeric.solver import Solver
from diffbayes.network import Label

Row = dict[Label, Any]


class NumericCells(Cells):
    def __init__(
        self,
        solver: Solver,
        schema: Schema,
        frame: Frame,
        columns: dict[Label, Label] | None,
        unseen: Unseen | None,
    ) -> None:
        super().__init__(solver.net, schema, frame, columns, unseen)
        self._solver = solver
        net = self.net
        numbers = frame_numbers(
            schema, self.frame, {v: name for v, name in self.columns.items() if v in net.intervals}
        )
        self._rows: list[Row] = [{} for _ in range(len(self.frame))]
        for v in self.columns:
            states = self._states[self._positions[v]]
            for row in np.flatnonzero(states >= 0).tolist():
                has_number = v in numbers and not np.isnan(numbers[v][row])
                self._rows[row][v] = (
                    net.intervals[v]._plain(numbers[v][row]) if has_number else net.states[v][states[row]]
                )

    def _query(self, row: Row, targets: list[Label]) -> NumericPosterior | None:
        return posterior_of(self._solver, Evidence(self.net, row), targets)

    def _given_rest(self, variable: Label) -> tuple[np.ndarray, list[NumericPosterior | None]]:
        rows = np.flatnonzero(self._states[self._positions[variable]] >= 0)
        return rows, [self._query(self._rows[row] | {variable: None}, [variable]) for row in rows]

    def some(self, rows: np.ndarray) -> "NumericCells":
        return NumericCells(self._solver, self.schema, self.frame.iloc[rows], self.columns, Unseen())

    def priors(self) -> dict[Label, np.ndarray]:
        posterior = self._query({}, list(self.columns))
        assert posterior is not None
        return {v: posterior.array(v) for v in self.columns}

    def predictions(self, variable: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, posteriors = self._given_rest(variable)
        probabilities = np.full((len(rows), len(self.net.states[variable])), np.nan)
        for at, posterior in enumerate(posteriors):
            if posterior is not None:
                probabilities[at] = posterior.array(variable)
        return rows, self._states[self._positions[variable], rows], probabilities

    def surprise(self) -> pd.DataFrame:
        chances = np.full(self.frame.shape, np.nan)
        for v, name in self.columns.items():
            column = list(self.frame.columns).index(name)
            for row, posterior in zip(*self._given_rest(v), strict=True):
                chances[row, column] = 0 if posterior is None else chance_of(posterior, v, self._rows[row][v])
        with np.errstate(divide="ignore"):
            return pd.DataFrame(0.0 - np.log(chances), self.frame.index, self.frame.columns)

    def guesses(self) -> tuple[dict[Label, tuple[np.ndarray, Any]], np.ndarray]:
        order = [v for v in self._solver.net.dag.order if v in self.columns]
        is_blank = {v: is_empty(self.frame[self.columns[v]]) for v in order}
        found: dict[Label, dict[int, Any]] = {}
        impossible = []
        for at, row in enumerate(self._rows):
            gaps = [v for v in order if is_blank[v][at] and v not in row]
            if not gaps:
                continue
            if (filled := self._filled_row(row, gaps)) is None:
                impossible.append(at)
                continue
            for v in gaps:
                found.setdefault(v, {})[at] = filled[v]
        guesses = {v: (np.array(list(own)), self._column(v, list(own.values()))) for v, own in found.items()}
        return guesses, np.array(impossible, int)

    def _filled_row(self, row: Row, gaps: list[Label]) -> Row | None:
        """Each gap's own guess; or, if those cannot occur together, each given the guesses before it."""
        if (posterior := self._query(row, gaps)) is None:
            return None
        filled = row | {v: self._guesses(posterior, v)[0] for v in gaps}
        if self._query(filled, []) is not None:
            return filled
        filled = dict(row)
        for at, v in enumerate(gaps):
            for guess in self._guesses(posterior, v):
                if (after := self._query(filled | {v: guess}, gaps[at + 1 : at + 2])) is not None:
                    posterior = after
                    break
            else:
                return None
            filled[v] = guess
        return filled

    def _guesses(self, posterior: NumericPosterior, v: Label) -> list[Any]:
        """The best first. A mean may fall where no value can, and a median on the edge of such a place."""
        if v not in self.net.intervals:
            return [self.net.states[v][posterior.array(v).argmax()]]
        figures = [Figure("mean"), *(Figure("quantile", level) for level in (0.5, 0.4, 0.6))]
        estimates = (posterior._estimate(v, figure, is_quiet=True, is_refined=False) for figure in figures)
        values = np.array([value for value, error in estimates if error < np.inf or not posterior.reliable])
        intervals = self.net.intervals[v]
        return [intervals._plain(value) for value in intervals.rounded(values)]

    def _column(self, v: Label, values: list[Any]) -> Any:
        if intervals := self.net.intervals.get(v):
            return as_column(np.array(list(map(intervals.number, values))), intervals)
        positions = list(map(self.net._state_labels(v).index, values))
        return spelled(self.schema.by_name[v], self.frame[self.columns[v]])[positions]


def chance_of(posterior: NumericPosterior, v: Label, value: Any) -> float:
    """For a number, of an interval of the usual width around it: its own may reach to infinity."""
    if v not in posterior.net._numeric or isinstance(value, str):
        return posterior.array(v)[posterior.net._state_labels(v).index(value)]
    intervals = posterior.net.intervals[v]
    reach = np.median(np.diff(intervals.cuts)) / 2 if len(intervals) > 2 else 0.5
    marginal = posterior._marginal(v)
    around = np.array([-reach, reach]) + intervals.number(value)
    return max(marginal.binned(around, right_closed=False).value[1], marginal.floor)
