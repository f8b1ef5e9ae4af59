"""Each cell of a table given the rest of its row, under a network of regressions and tables."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, as_column
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.inference.cells import Cells, is_empty, possible_means, spelled, tail_nats
from diffbayes.inference.numeric.learned.cases import Cases, Parts
from diffbayes.inference.numeric.learned.draws import simulated
from diffbayes.inference.numeric.learned.integration import (
    EACH_CELL,
    EACH_GAP,
    EACH_ROW,
    MANY_CASES,
    Weighed,
    integrated,
)
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.inference.numeric.learned.summaries import summary_of
from diffbayes.network import Intervals, Label
from diffbayes.network.intervals import LEVELS
from diffbayes.network.regression.laws import Numeric

_LEAST_CHANCE = 1e-6  # of an interval, which is not impossible because no point fell into it
_CELLS_TOGETHER = 2**22
_LARGEST = 1e120  # beyond it a square would overflow, and the number would seem impossible
_WINDOW = 0.1  # of the range of a number's middle 80%
_LEAST_SHARE = 1e-3  # of its interval, for a window in which no value was seen


class LearnedCells(Cells):
    def __init__(
        self,
        members: Members,
        schema: Schema,
        frame: Frame,
        columns: dict[Label, Label] | None,
        unseen: Unseen | None,
    ) -> None:
        super().__init__(members.net, schema, frame, columns, unseen)
        self._members = members
        self._cases = Cases.of(members, self._states, self._values)

    def some(self, rows: np.ndarray) -> "LearnedCells":
        return LearnedCells(self._members, self.schema, self.frame.iloc[rows], self.columns, Unseen())

    @cached_property
    def _prior(self) -> Cases:
        return simulated(self._members)

    def priors(self) -> dict[Label, np.ndarray]:
        sizes = {v: len(self.net.states[v]) for v in self.columns}
        counts = {v: np.bincount(self._prior.states[self._positions[v]], minlength=sizes[v]) for v in sizes}
        return {v: (own + 1 / len(own)) / (len(self._prior) + 1) for v, own in counts.items()}

    def predictions(self, variable: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        v = self._positions[variable]
        rows = np.flatnonzero(self._states[v] >= 0)
        summary = summary_of(self._members.each[v], np.full(len(rows), -1), np.full(len(rows), np.nan))
        is_possible = np.ones(len(rows), bool)
        with np.errstate(all="ignore"):
            for start, block in self._cases.take(rows).without_likelihood(v).blocks():
                parts = block.split().around(v, np.arange(len(block)))
                for found in integrated(block, parts, MANY_CASES, [v], 0):
                    summary.add(found, v, start + found.rows)
                    is_possible[start + found.rows] = found.log_totals > -np.inf
        chances = summary.binned()[0].clip(_LEAST_CHANCE if self._members.has_number[v] else 0)
        return rows, self._states[v, rows], np.where(is_possible[:, None], chances, np.nan)

    def surprise(self) -> pd.DataFrame:
        nats = np.full(self._states.shape, np.nan)
        with np.errstate(all="ignore"):
            for start, block in self._cases.blocks():
                block = replace(block, numbers=block.numbers.clip(-_LARGEST, _LARGEST))
                nats[:, start : start + len(block)] = -_log_conditionals(block)
            table = np.full(self.frame.shape, np.nan)
            places = {name: at for at, name in enumerate(self.frame.columns)}
            for v, name in self.columns.items():
                at = self._positions[v]
                own = np.where(np.isnan(nats[at]) & (self._states[at] >= 0), np.inf, nats[at])
                table[:, places[name]] = self._of_windows(at, own).clip(0)
        return pd.DataFrame(table, self.frame.index, self.frame.columns)

    def _of_windows(self, v: int, nats: np.ndarray) -> np.ndarray:
        """For a number, of a value near it, so that the unit does not matter."""
        member = self._members.each[v]
        if v not in self._values:
            return nats
        values = self._values[v]
        intervals = self.net.intervals[member.name]
        if member.intervals is None:
            return nats + tail_nats(intervals, values)
        low, high = np.quantile(self._prior.numbers[v], [0.1, 0.9])
        width = max(_WINDOW * (high - low or 2.5 * self._prior.numbers[v].std()), intervals._unit)
        if not isinstance(member.law, Numeric):
            return nats - np.log(_shares(intervals, values, width)) + tail_nats(intervals, values)
        beyond = np.maximum(member.law.low - values, values - member.law.high)
        logs = np.log(width) - nats  # a density times the width, which is then kept below 1
        inside = np.where(logs < -30, -logs, -np.log(-np.expm1(-np.exp(logs))))
        return np.where(beyond >= 0, nats + 2 * np.log(np.hypot(1, beyond / width)), inside)

    def guesses(self) -> tuple[dict[Label, tuple[np.ndarray, Any]], np.ndarray]:
        gaps = np.zeros(self._states.shape, bool)
        for v, name in self.columns.items():
            gaps[self._positions[v]] = is_empty(self.frame[name]) & (self._states[self._positions[v]] < 0)
        rows = np.flatnonzero(gaps.any(axis=0))
        gaps = gaps[:, rows]
        filled = np.zeros(gaps.shape)
        is_possible = np.ones(len(rows), bool)
        with np.errstate(all="ignore"):
            for start, block in self._cases.take(rows).blocks():
                own = slice(start, start + len(block))
                split = block.split(gaps[:, own])
                parts = split.parts(gaps[:, own])
                logs = np.zeros(len(parts.rows))
                for found in integrated(block, parts, EACH_GAP, range(len(gaps)), 0):
                    logs[found.places] = found.log_totals
                    self._guess(found, filled[:, own])
                logs = split.known_factors().sum(axis=0) + np.bincount(parts.rows, logs, len(block))
                is_possible[own] = logs > -np.inf
        gaps &= is_possible
        columns = {v: self._positions[v] for v in self.columns if gaps[self._positions[v]].any()}
        guesses = {v: (rows[gaps[at]], self._column(v, filled[at, gaps[at]])) for v, at in columns.items()}
        return guesses, rows[~is_possible]

    def _guess(self, found: Weighed, filled: np.ndarray) -> None:
        """Means, and likeliest states. One of those gives way if the earlier ones make it half as likely."""
        agreeing = found.weights.copy()
        for v in found.variables:
            member = self._members.each[v]
            at = found.having(v)
            if v in self._values and member.intervals is not None:
                guesses = np.einsum("pn,pn->p", found.weights[at], found.numbers(v))
            elif v in self._values:
                guesses = possible_means(self.net.intervals[member.name], found.masses(v).sum(axis=1))
            else:
                states = found.states(v)
                cells = (np.arange(len(at))[:, None] * member.size + states).ravel()
                given = np.bincount(cells, agreeing[at].ravel(), len(at) * member.size).reshape(len(at), -1)
                guesses = found.masses(v).sum(axis=1).argmax(axis=1)
                clashes = 2 * given[np.arange(len(at)), guesses] < given.max(axis=1)
                guesses[clashes] = given[clashes].argmax(axis=1)
                agreeing[at] *= states == guesses[:, None]
            filled[v, found.rows[at]] = guesses

    def _column(self, v: Label, guesses: np.ndarray) -> Any:
        if self._positions[v] not in self._values:
            return spelled(self.schema.by_name[v], self.frame[self.columns[v]])[guesses.astype(np.intp)]
        intervals = self.net.intervals[v]
        return as_column(intervals.rounded(guesses).clip(*intervals.edges[[0, -1]]), intervals)


def _log_conditionals(cases: Cases) -> np.ndarray:
    """(variables, rows): the log probability, or density, of each cell given the rest of its row."""
    split = cases.split()
    parts = split.parts()
    shares = split.known_factors()  # of each row's log evidence; a part's is put on one of its variables
    owners = parts.unknown.argmax(axis=0)
    for found in integrated(cases, parts, EACH_ROW, (), 0):
        shares[owners[found.places], found.rows] = found.log_totals
    logs = np.full(shares.shape, np.nan)
    for variables in _together(cases):
        own, rows = np.nonzero(cases.states[variables] >= 0)
        each = [split.around(v, rows[own == at]) for at, v in enumerate(variables)]
        around = Parts(*(np.concatenate(field, axis=-1) for field in zip(*each, strict=True)))
        totals = np.zeros(len(rows))
        for found in integrated(cases.without_likelihood(variables[0]), around, EACH_CELL, (), 0):
            totals[found.places] = found.log_totals
        logs[np.take(variables, own), rows] = np.where(around.active, shares[:, rows], 0).sum(axis=0) - totals
    return logs


def _together(cases: Cases) -> list[list[int]]:
    """The variables that have cells, in groups that share Python's overhead."""
    seen = [v for v in cases.members.order if (cases.states[v] >= 0).any()]
    plain = [v for v in seen if v not in cases.likelihoods]
    size = max(_CELLS_TOGETHER // (len(cases) * len(seen) + 1), 1)
    return [[v] for v in seen if v in cases.likelihoods] + [
        plain[at : at + size] for at in range(0, len(plain), size)
    ]


def _shares(intervals: Intervals, values: np.ndarray, width: float) -> np.ndarray:
    """How much of its interval lies in a window around each value, which is kept within that."""
    shares = np.ones(len(values))
    if intervals.quantiles is None:
        return shares
    positions = intervals.positions(values)
    for at, quantiles in enumerate(intervals.quantiles):
        own = values[positions == at]
        starts = np.maximum(np.minimum(own - width / 2, quantiles[-1] - width), quantiles[0]) - 1e-9 * width
        within = np.interp(starts + (1 + 2e-9) * width, quantiles, LEVELS) - np.interp(
            starts, quantiles, LEVELS
        )
        shares[positions == at] = within.clip(_LEAST_SHARE)
    return shares
