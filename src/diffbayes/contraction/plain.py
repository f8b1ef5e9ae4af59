"""The whole algorithm in plain NumPy. It gives a process its first answers, and is an oracle for the kernels.

The leaves are the tables, and one vector of weights for each variable. Each step multiplies two tensors, and
sums out a variable that no other has. That forward sweep ends in the sum. A reverse sweep over the same steps
gives the sum's derivative by every leaf, and a leaf times its derivative is a marginal.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from diffbayes.contraction import paths
from diffbayes.contraction.planning.buckets import HEURISTICS, Step, bucket_steps, greedy_order
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.tensors import LOGS, MAXIMA, NUMBERS, Arithmetic, OutOfRangeError, Tensor
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.runtime.cancelling import checkpoint

_LOG_2 = math.log(2)
_ORDER_GAIN = 10  # another order is tried while the steps take this many times as long as finding one
_REPORTED_MULTIPLIES = 1 << 22

Result = TypeVar("Result")
Pick = Callable[[int, int, np.ndarray], Any]
"""From a step, its variable and its (rows, states) terms, to the state that each row takes."""


class PlainSweep:
    """One case of a problem: its `active` leaves, cut down to the states that `kept` does not give zero."""

    def __init__(self, problem: Problem, weights: np.ndarray, active: np.ndarray, kept: np.ndarray) -> None:
        self.problem = problem
        self._weights = weights
        self._leaves = np.flatnonzero(active).tolist()
        self._graph = FactorGraph._make(each.tolist() for each in problem.graph)
        flags = kept.tolist()
        self.states = [
            [state for state, flag in enumerate(flags[start:end]) if flag] or [0]
            for start, end in pairwise(self._graph.state_starts)
        ]
        self._counts = [len(own) for own in self.states]
        # A variable that is down to one state has no axis.
        self._scopes = [tuple(v for v in self._members(leaf) if self._counts[v] > 1) for leaf in self._leaves]
        self.steps: list[Step] = []
        self._arithmetic = NUMBERS
        self._tensors = list[Tensor]()

    def plan(self, late: np.ndarray | None) -> None:
        """Choose the steps, with the `late` variables last. There are none if every order is too wide."""
        flags = [False] * len(self._counts) if late is None else late.tolist()
        best = math.inf
        for heuristic in HEURISTICS:
            order = greedy_order(self._scopes, self._counts, flags, heuristic)
            steps = [] if order is None else bucket_steps(self._scopes, self._counts, order)
            if steps and (cost := paths.plain_cost(steps, False)) < best:
                best = cost
                self.steps = steps
            if best < _ORDER_GAIN * paths.PLAIN_ORDER_COST * len(self._leaves):
                break

    def cost(self, in_logs: bool) -> float:
        """Infinite beyond the problem's limits."""
        limits = self.problem.limits
        cost = paths.plain_cost(self.steps, in_logs)
        leaf_entries = sum(math.prod([self._counts[v] for v in scope]) for scope in self._scopes)
        memory = paths.plain_memory(self.steps, leaf_entries, in_logs)
        return cost if self.steps and limits.holds(memory) and cost <= 1e9 * limits.seconds else math.inf

    def forward(self, arithmetic: Arithmetic, maximised: np.ndarray | None = None) -> float:
        """The logarithm of the sum, in which the `maximised` variables are maximised out instead."""
        self._arithmetic = arithmetic
        self._tensors = []
        tensors = self._tensors
        for leaf, scope in zip(self._leaves, self._scopes, strict=True):
            table, cut = self._table(leaf, self._weights, self.problem.entries)
            tensors.append(arithmetic.tensor(scope, table[cut]))
        for step in self._reported(self.steps, 0, 1):
            is_maximum = maximised is not None and step.summed is not None and maximised[step.summed]
            contract = (MAXIMA if is_maximum else arithmetic).contract
            tensors.append(contract(tensors[step.left], tensors[step.right], step.kept))
        return float(self._logs(tensors[-1]))

    def reverse(self, wanted: np.ndarray) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each `wanted` leaf with its tensor, and the sum's derivative by that. It never divides."""
        needed = wanted[self._leaves].tolist()
        for step in self.steps:
            needed.append(needed[step.left] or needed[step.right])
        tensors = self._tensors
        contract = self._arithmetic.contract
        derivatives = {len(tensors) - 1: self._arithmetic.tensor((), np.ones(()))}
        for step in self._reported(self.steps[::-1], 1, 2):
            tensors.pop()
            derivative = derivatives.pop(len(tensors), None)
            for own, other in ((step.left, step.right), (step.right, step.left)):
                if derivative and needed[own]:
                    derivatives[own] = contract(derivative, tensors[other], tensors[own].axes)
        return ((self._leaves[at], tensors[at], derivative) for at, derivative in derivatives.items())

    def write_marginals(self, wanted: np.ndarray, states: np.ndarray, entries: np.ndarray) -> None:
        for leaf, tensor, derivative in self.reverse(wanted):
            terms = self._arithmetic.contract(tensor, derivative, tensor.axes).ordered(tensor.axes)
            shares = self._arithmetic.to_numbers(terms)
            table, cut = self._table(leaf, states, entries)
            table[cut] = shares / shares.sum()

    def write_log_derivatives(self, wanted: np.ndarray, states: np.ndarray, entries: np.ndarray) -> None:
        for leaf, tensor, derivative in self.reverse(wanted):
            table, cut = self._table(leaf, states, entries)
            table[cut] = self._logs(derivative._replace(values=derivative.ordered(tensor.axes)))

    def backtrack(self, rows: int, variables: np.ndarray, pick: Pick) -> np.ndarray:
        """(rows, all variables) states, chosen from the root down for the flagged `variables`.

        When a step is reached, all its variables are settled but the one that it sums out.
        """
        choice = np.zeros((len(self._counts), rows, 1), np.int32)
        for at, step in reversed(list(enumerate(self.steps))):
            if (v := step.summed) is not None and variables[v]:
                left, right = (
                    tensor.values[
                        tuple(np.arange(self._counts[v]) if u == v else choice[u] for u in tensor.axes)
                    ]
                    for tensor in (self._tensors[step.left], self._tensors[step.right])
                )
                choice[v, :, 0] = pick(at, v, np.atleast_2d(self._arithmetic.times(left, right)))
        for v, own in enumerate(self.states):
            if own[-1] >= len(own):
                choice[v] = np.array(own)[choice[v]]
        return choice[:, :, 0].T

    def _members(self, leaf: int) -> list[int]:
        graph = self._graph
        return [v for v in graph.members[graph.starts[leaf] : graph.starts[leaf + 1]] if graph.sizes[v] > 1]

    def _table(self, leaf: int, states: np.ndarray, entries: np.ndarray) -> tuple[np.ndarray, Any]:
        """The leaf's part of one of two flat arrays, and the index that cuts that down to the kept states."""
        graph = self._graph
        members = self._members(leaf)
        v = leaf - self.problem.factors
        flat, starts, at = (entries, graph.entry_starts, leaf) if v < 0 else (states, graph.state_starts, v)
        shape = [graph.sizes[u] for u in members]
        table = flat[starts[at] : starts[at] + math.prod(shape)].reshape(shape)
        table = table[*(self.states[u][0] if self._counts[u] == 1 else slice(None) for u in members), ...]
        axes = [self.states[u] for u in members if self._counts[u] > 1]
        return table, ... if table.shape == tuple(map(len, axes)) else np.ix_(*axes)

    def _logs(self, tensor: Tensor) -> np.ndarray:
        return (self._arithmetic.to_logs(tensor.values) + tensor.exponent) * _LOG_2

    def _reported(self, steps: list[Step], before: int, share: int) -> Iterator[Step]:
        """The steps of a sweep that takes so many thirds of the work, with progress after each large one."""
        total = sum(step.multiplies for step in steps)
        done = 0
        for step in steps:
            checkpoint()
            yield step
            done += step.multiplies
            if self.problem.progress and step.multiplies > _REPORTED_MULTIPLIES:
                self.problem.progress(before * total + share * done, 3 * total)


def attempt(
    problem: Problem,
    weights: np.ndarray,
    active: np.ndarray | None,
    work: Callable[[PlainSweep, Arithmetic], Result],
    *,
    kept: np.ndarray | None = None,
    late: np.ndarray | None = None,
    in_logs: bool = False,
    takes: Callable[[float], bool] = paths.runs_plainly,
) -> Result | None:
    """What `work` gives, in logarithms if it must. None if `takes` declines the cost."""
    active = problem.with_units(active)
    if not takes(paths.PLAIN_CASE_COST + paths.PLAIN_ORDER_COST * np.count_nonzero(active)):
        return None
    sweep = PlainSweep(problem, weights, active, weights if kept is None else kept)
    sweep.plan(late)
    if not in_logs:
        with suppress(OutOfRangeError):
            return work(sweep, NUMBERS) if takes(sweep.cost(False)) else None
    return work(sweep, LOGS) if takes(sweep.cost(True)) else None
