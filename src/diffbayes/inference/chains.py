"""A dynamic network in the integer terms of a chain of contractions."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.chain import Chain
from diffbayes.contraction.planned_slice import NO_TARGETS, Slice
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.errors import TooLargeError, listed
from diffbayes.inference.expectation import checked_limits
from diffbayes.inference.results import Accuracy
from diffbayes.kernels.contraction.recursion import Answers, Messages, Rows
from diffbayes.network import Label
from diffbayes.network.slices import Slices

NO_LIKELIHOODS = np.empty((0, 0))


class Tape(NamedTuple):
    """Rows to answer, each after the rows that came before it in its sequence."""

    states: np.ndarray  # (rows and earlier rows, variables)
    places: np.ndarray  # of the rows among those
    steps: np.ndarray
    likelihoods: np.ndarray  # (rows or 0, states)
    owners: np.ndarray  # the number of each row's belief

    def part(self, rows: slice | np.ndarray) -> "Tape":
        likelihoods = self.likelihoods[rows] if len(self.likelihoods) else self.likelihoods
        return Tape(self.states, self.places[rows], self.steps[rows], likelihoods, self.owners[rows])

    def spoiled(self, log_evidence: np.ndarray) -> np.ndarray:
        """Flags each impossible row, and all that follow it in its sequence."""
        rows = np.arange(len(self.owners))
        last_failure = np.maximum.accumulate(np.where(log_evidence == -np.inf, rows, -1))
        first_row = np.maximum.accumulate(rows * (np.diff(self.owners, prepend=-1) != 0))
        return last_failure >= first_row


class StepAnswers(NamedTuple):
    log_evidence: np.ndarray  # of each row, given the earlier ones of its sequence
    marginals: np.ndarray  # (rows, the targets' states)
    estimates: dict[int, Accuracy]  # of the rows that are not exact

    def part(self, rows: slice | np.ndarray) -> "StepAnswers":
        kept = np.arange(len(self.log_evidence))[rows].tolist() if self.estimates else []
        estimates = {at: self.estimates[row] for at, row in enumerate(kept) if row in self.estimates}
        return StepAnswers(self.log_evidence[rows], self.marginals[rows], estimates)


def interface(net: Slices, complete: Collection[Label]) -> list[tuple[int, int]]:
    """The position and the lag of all that the steps from now on need of the past, unless it is complete."""
    positions = net.first._variable_labels.positions
    used = {(positions[v], lag) for tied in net._tied for v, lag in tied.parents if v not in complete}
    return [(v, lag + 1) for v, longest in dict(sorted(used)).items() for lag in range(longest)]


def step_limits(memory_limit: float | None = None, time_limit: float = 600, **others: float) -> Limits:
    if others:
        raise TypeError(f"there is no option {min(others)!r} here")
    return checked_limits(memory_limit, time_limit, 1)


class ChainEngine:
    """Murphy's interface algorithm. Rows are (rows, variables) state positions, with -1 for unobserved.

    Sequences lie end to end, and `steps` counts from 0 in each. The interface holds what later slices have as
    parents. Variables that are `complete`, or observed in every row, are looked up instead.
    """

    def __init__(self, net: Slices, complete: Collection[Label], limits: Limits) -> None:
        self.net = net
        self._positions = net.first._variable_labels.positions
        used = sorted({(self._positions[v], lag) for tied in net._tied for v, lag in tied.parents if lag})
        self._known = [(v, lag) for v, lag in used if net.variables[v] in complete]
        self._interface = interface(net, complete)
        self.lags = max((lag for _, lag in self._known), default=0)
        """How many earlier rows it looks states up in."""
        members = [*((v, 0) for v in range(len(net.variables))), *self._known, *self._interface]
        numbers = {member: at for at, member in enumerate(members)}
        self._sizes = [len(states) for states in net.states.values()]
        shape = Slice(
            sizes=[self._sizes[v] for v, _ in members],
            scopes=[[numbers[self._positions[v], lag] for v, lag in tied.family] for tied in net._tied],
            tables=[tied.table for tied in net._tied],
            stages=[list(net._serving(step).values()) for step in range(net.order + 1)],
            past=[numbers[member] for member in self._interface],
            future=[numbers[v, lag - 1] for v, lag in self._interface],
        )
        try:
            self._chain = Chain(shape, limits)
        except TooLargeError as error:
            carried = [net.variables[v] for v in dict(self._interface)]
            why = f"It carries the joint state of {listed(carried)}, which are not known at every step."
            raise TooLargeError(error.reason, why if carried else error.advice) from None
        self.size = self._chain.size
        """The number of the interface's joint states."""
        self.cost = self._chain.cost
        """Rough nanoseconds for one row."""

    def advance(
        self, tape: Tape, targets: Sequence[Label], values: np.ndarray, in_logs: np.ndarray
    ) -> StepAnswers:
        """Filter rows that go on from beliefs, and move those on. `values` is (beliefs, joint states)."""
        carried = Messages(values, in_logs)
        return _answers(self._chain.filter(self._rows_of(tape), self._numbers(targets), carried))

    def filter(
        self, steps: np.ndarray, indices: np.ndarray, targets: Sequence[Label], likelihoods: np.ndarray
    ) -> StepAnswers:
        rows = self._rows(steps, indices, likelihoods)
        return _answers(self._chain.filter(rows, self._numbers(targets), self._chain.message()))

    def smooth(
        self, steps: np.ndarray, indices: np.ndarray, targets: Sequence[Label], likelihoods: np.ndarray
    ) -> StepAnswers:
        return _answers(self._chain.smooth(self._rows(steps, indices, likelihoods), self._numbers(targets)))

    def path(
        self, steps: np.ndarray, indices: np.ndarray, likelihoods: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Flags for the rows from which a sequence is impossible, and the most probable states."""
        logs, states = self._chain.best(self._rows(steps, indices, likelihoods))
        return logs == -np.inf, states[:, : len(self._sizes)]

    def expected_counts(
        self, steps: np.ndarray, indices: np.ndarray, entries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of these `entries` of the tied tables, flat; and each row's log evidence."""
        rows = self._rows(steps, indices, NO_LIKELIHOODS)
        out = self._chain.with_entries(entries).smooth(rows, NO_TARGETS, tables=True)
        return out.counts, out.log_totals

    def _numbers(self, targets: Sequence[Label]) -> np.ndarray:
        return np.array([self._positions[v] for v in targets], np.int64)

    def _rows(self, steps: np.ndarray, indices: np.ndarray, likelihoods: np.ndarray) -> Rows:
        owners = np.zeros(len(steps), np.int64)
        return self._rows_of(Tape(indices, np.arange(len(steps)), steps, likelihoods, owners))

    def _rows_of(self, tape: Tape) -> Rows:
        """With a column for each earlier state that is looked up. Before step 0 any one state will do."""
        states = tape.states
        places = tape.places
        indices = states if len(places) == len(states) else states[places]
        if self._known:
            earlier = [states[(places - lag) % max(len(states), 1), v] for v, lag in self._known]
            indices = np.column_stack([indices, *earlier])
        return Rows(tape.steps, np.ascontiguousarray(indices, np.int32), tape.likelihoods, tape.owners)


engine_for = lru_cache(maxsize=4)(ChainEngine)
"""Planning takes longer than a short sequence does, so the last few plans are kept."""


def _answers(out: Answers) -> StepAnswers:
    return StepAnswers(out.log_totals, out.marginals, {})
