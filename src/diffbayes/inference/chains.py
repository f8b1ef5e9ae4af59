"""A dynamic network in the integer terms of a chain of contractions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.chain import Chain
from diffbayes.contraction.planned_slice import NO_TARGETS, Slice
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.errors import TooLargeError, listed
from diffbayes.inference.expectation import checked_limits
from diffbayes.kernels.contraction.recursion import Messages, Rows
from diffbayes.network import Label
from diffbayes.network.slices import Slices

_NO_LIKELIHOODS = np.empty((0, 0))


class Belief(NamedTuple):
    """All that later steps need to know of a sequence's past."""

    steps: int
    values: np.ndarray  # the joint posterior of the interface, flat
    in_logs: bool
    recent: np.ndarray  # (lags, variables) the last rows' states, latest last


class StepAnswers(NamedTuple):
    log_evidence: np.ndarray  # of each row, given the earlier ones of its sequence
    marginals: np.ndarray  # (rows, the targets' states)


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
        self.net, self._positions = net, net.first._variable_labels.positions
        used = sorted({(self._positions[v], lag) for tied in net._tied for v, lag in tied.parents if lag})
        self._known = [(v, lag) for v, lag in used if net.variables[v] in complete]
        self._longest = dict(used)
        self._interface = [
            (v, lag + 1)
            for v, most in self._longest.items()
            if net.variables[v] not in complete
            for lag in range(most)
        ]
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
            reason = f". It carries the joint state of {listed(carried)}, which are not known at every step"
            raise TooLargeError(f"{error}{reason if carried else ''}") from None

    def start(self) -> Belief:
        lags = max((lag for _, lag in self._known), default=0)
        return Belief(0, np.ones(self._chain.size), False, np.zeros((lags, len(self._sizes)), np.int32))

    def advance(
        self,
        belief: Belief,
        indices: np.ndarray,
        targets: Sequence[Label],
        likelihoods: np.ndarray = _NO_LIKELIHOODS,
    ) -> tuple[StepAnswers, Belief]:
        """Filter the next rows of one sequence."""
        carried = Messages(belief.values[None].copy(), np.array([belief.in_logs]))
        rows = self._rows(np.arange(belief.steps, belief.steps + len(indices)), indices, belief.recent)
        out = self._chain.filter(rows._replace(likelihoods=likelihoods), self._numbers(targets), carried)
        lags = len(belief.recent)
        recent = np.concatenate([belief.recent, indices[-lags:]])[-lags:].clip(0) if lags else belief.recent
        after = Belief(belief.steps + len(indices), carried.values[0], bool(carried.in_logs[0]), recent)
        return StepAnswers(out.log_totals, out.marginals), after

    def widened(self, belief: Belief, other: "ChainEngine") -> Belief:
        """The same belief for an engine that takes no variable as complete."""
        if not self._known:
            return belief
        values = np.full([self._sizes[v] for v, _ in other._interface], -np.inf if belief.in_logs else 0.0)
        where = [
            slice(None) if (v, lag) in self._interface else belief.recent[-lag, v]
            for v, lag in other._interface
        ]
        values[tuple(where)] = belief.values.reshape([self._sizes[v] for v, _ in self._interface])
        return Belief(belief.steps, values.ravel(), belief.in_logs, other.start().recent)

    def filter(self, steps: np.ndarray, indices: np.ndarray, targets: Sequence[Label]) -> StepAnswers:
        out = self._chain.filter(self._rows(steps, indices), self._numbers(targets), self._chain.message())
        return StepAnswers(out.log_totals, out.marginals)

    def smooth(self, steps: np.ndarray, indices: np.ndarray, targets: Sequence[Label]) -> StepAnswers:
        out = self._chain.smooth(self._rows(steps, indices), self._numbers(targets))
        return StepAnswers(out.log_totals, out.marginals)

    def path(self, steps: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flags for the rows from which a sequence is impossible, and the most probable states."""
        logs, states = self._chain.best(self._rows(steps, indices))
        return logs == -np.inf, states[:, : len(self._sizes)]

    def expected_counts(
        self, steps: np.ndarray, indices: np.ndarray, entries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of these `entries` of the tied tables, flat; and each row's log evidence."""
        out = self._chain.with_entries(entries).smooth(self._rows(steps, indices), NO_TARGETS, tables=True)
        return out.counts, out.log_totals

    def _numbers(self, targets: Sequence[Label]) -> np.ndarray:
        return np.array([self._positions[v] for v in targets], np.int64)

    def _rows(self, steps: np.ndarray, indices: np.ndarray, recent: np.ndarray | None = None) -> Rows:
        """With a column for each earlier state that is looked up. Before step 0 any one state will do."""
        if self._known:
            recent = self.start().recent if recent is None else recent
            longer = np.concatenate([recent, indices])
            earlier = [longer[len(recent) - lag : len(longer) - lag, v] for v, lag in self._known]
            indices = np.column_stack([indices, *earlier])
        return Rows(
            steps, np.ascontiguousarray(indices, np.int32), _NO_LIKELIHOODS, np.zeros(len(steps), np.int64)
        )
