"""Many cases of one problem: side by side in vector lanes, or one by one where slicing each pays better."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.contraction import paths
from diffbayes.contraction.paths import RowPath, memory_of
from diffbayes.contraction.planning.planner import restrict
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import new_control
from diffbayes.contraction.sums import LOG_2, cheap_marginals, job_marginals, log_derivatives, marginals
from diffbayes.kernels.contraction.program import Program
from diffbayes.kernels.contraction.sweep import SweepInputs, SweepOutputs, sweep
from diffbayes.kernels.contraction.terms import Circuit, CodedCases, evaluate_rows, write_findings
from diffbayes.kernels.contraction.tree import Tree
from diffbayes.runtime import warmup
from diffbayes.runtime.threads import thread_count, thread_map


class BatchResult(NamedTuple):
    log_totals: np.ndarray  # (rows,)
    states: np.ndarray  # (states of the wanted variables, rows); NaN where the sum is zero
    entries: np.ndarray  # the factors' marginals, added up over the rows whose sum is not zero


@dataclass
class Batch:
    """Cases in which row `r` fixes variable `observed[j]` at state `indices[r, j]`, unless that is negative.

    `active_for` gives the leaves that matter when the variables flagged are observed; without it, all do.
    """

    problem: Problem
    observed: np.ndarray
    indices: np.ndarray
    wanted: np.ndarray
    active_for: Callable[[np.ndarray], np.ndarray | None] | None
    shares: np.ndarray | None = None  # how many times each row counts towards the factors' marginals
    likelihoods: Sequence[tuple[int, np.ndarray]] = ()  # a variable, and (rows, states) weights for it
    circuit: Callable[[], Circuit | None] = lambda: None  # the problem's, if it has one
    retracts: bool = False  # whether a variable gets odds with its own finding retracted, not its marginal

    def __post_init__(self) -> None:
        self._wanted_variables = self.wanted[self.problem.factors :]
        self._wanted_states = self._wanted_variables.repeat(self.problem.graph.sizes).nonzero()[0]
        self._tables_wanted = bool(np.count_nonzero(self.wanted[: self.problem.factors]))
        codes = np.ascontiguousarray(self.indices.T, np.int32)
        self._codes = codes if codes.flags.writeable else codes.copy()  # or the kernels compile once more

    @cached_property
    def _weighted(self) -> np.ndarray:
        flags = np.zeros(len(self.problem.graph.sizes), bool)
        flags[[v for v, _ in self.likelihoods]] = True
        return flags

    def sums(self) -> BatchResult:
        problem = self.problem
        count = len(self.indices)
        result = BatchResult(np.empty(count), np.empty((len(self._wanted_states), count)), self._no_entries())
        if not count:
            return result
        path = self._path()
        if isinstance(path.runs, Circuit) and count * path.row_cost < paths.THREAD_COST:
            self._run_circuit(path.runs, path.memory, slice(0, count), result)
            if problem.progress:
                problem.progress(count, count)
            return result
        program = self._lay_out(path.runs, path.lanes) if isinstance(path.runs, Tree) else None
        threads = path.threads(count, thread_count(problem.limits.threads), problem.limits.memory)
        # Rows that go one by one differ in cost, so threads take them as they come. Sums of tables keep a
        # fixed order, and with that their last digits.
        is_queued = path.runs is None and threads > 1 and not self._tables_wanted
        chunk = path.chunk(count / threads, problem.graph.state_starts[-1], is_queued)
        starts = range(0, count, chunk)
        done = [0] * threads
        stopped = threading.Event()
        queue = iter(starts)

        def run_share(thread: int) -> np.ndarray:
            entries = self._no_entries()
            for start in queue if is_queued else starts[thread::threads]:
                rows = slice(start, min(start + chunk, count))
                if stopped.is_set():
                    break
                if isinstance(path.runs, Circuit):
                    self._run_circuit(path.runs, path.memory, rows, result)
                elif program is None or not self._sweep_lanes(program, path.lanes, rows, result, entries):
                    if self.retracts:
                        self._retract_each(rows, result)
                    else:
                        self._sweep_each(rows, result, entries)
                done[thread] += rows.stop - start
                if problem.progress and not thread:
                    problem.progress(sum(done), count)
            return entries

        return result._replace(
            entries=np.sum(thread_map(run_share, range(threads), threads, stopped), axis=0)
        )

    def _path(self) -> RowPath:
        count = len(self.indices)
        memory = self.problem.limits.memory
        if not warmup.is_over and (
            plain := paths.plain_rows(count, self.problem.with_units(self._active(0)))
        ):
            return plain
        if self.retracts and (tree := self._shared_tree()):
            return paths.in_lanes(tree, count, memory) or RowPath(None, 1, tree.cost, memory_of(tree))
        circuit = None if self.likelihoods or self._tables_wanted else self.circuit()
        needs_all = bool(self._wanted_variables.all())
        return paths.for_rows(count, memory, circuit, needs_all, self._shared_tree, self._own_path)

    def _no_entries(self) -> np.ndarray:
        return np.zeros(len(self.problem.entries) if self._tables_wanted else 0)

    def _weights(self, rows: slice, lanes: int) -> np.ndarray:
        """(blocks, states, lanes). The lanes past the last row have nothing observed."""
        starts = self.problem.graph.state_starts
        firsts = range(rows.start, rows.stop, lanes)
        cases = CodedCases(self.observed, self._codes, rows.start, rows.stop)
        weights = np.ones((len(firsts), starts[-1], lanes))
        write_findings(starts, cases, lanes, weights.ravel())
        for v, likelihoods in self.likelihoods:
            padded = np.ones((len(firsts) * lanes, likelihoods.shape[1]))
            padded[: rows.stop - rows.start] = likelihoods[rows]
            weights[:, starts[v] : starts[v + 1]] *= padded.reshape(len(firsts), lanes, -1).transpose(0, 2, 1)
        return weights

    def known(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The row's weights, and flags for the variables of which it says anything."""
        return self._weights(slice(row, row + 1), 1).ravel(), self._seen(row)

    def _seen(self, row: int) -> np.ndarray:
        seen = self._weighted.copy()
        seen[self.observed] |= self.indices[row] >= 0
        return seen

    def _active(self, row: int) -> np.ndarray | None:
        return self.active_for(self._seen(row)) if self.active_for else None

    def _case(self, row: int) -> tuple[np.ndarray, np.ndarray | None]:
        return self._weights(slice(row, row + 1), 1).ravel(), self._active(row)

    @cached_property
    def _ever_seen(self) -> np.ndarray:
        seen = self._weighted.copy()
        seen[self.observed] = True
        return seen

    def _shared_tree(self) -> Tree | None:
        problem = self.problem
        graph = self.problem.graph
        active = self.active_for(self._ever_seen) if self.active_for else None
        if problem.tree is None:
            return problem.plan(graph.sizes, problem.with_units(active))
        if active is None:
            return problem.tree
        return restrict(graph, problem.tree.pairs, graph.sizes, problem.with_units(active))

    def _own_path(self, row: int) -> RowPath:
        if job := self.problem.job(*self._case(row), threaded=False, foldable=self.problem.all_leaves):
            return RowPath(None, 1, job.tree.cost * job.slices, memory_of(job.tree))
        return RowPath(None, 1, 0.0, 1)

    def _lay_out(self, tree: Tree, lanes: int) -> Program:
        varying = self.problem.leaves(False, self._ever_seen | self._wanted_variables)
        return self.problem.whole_program(tree, self.wanted, varying, lanes)

    def _run_circuit(self, circuit: Circuit, memory: float, rows: slice, result: BatchResult) -> None:
        cases = CodedCases(self.observed, self._codes, rows.start, rows.stop)
        with self.problem.workspaces.borrowed(int(memory) // 8) as work:
            evaluate_rows(circuit, cases, self._wanted_variables, work, result.log_totals, result.states)

    def _sweep_lanes(
        self, program: Program, lanes: int, rows: slice, result: BatchResult, entries: np.ndarray
    ) -> bool:
        count = rows.stop - rows.start
        weights = self._weights(rows, lanes)
        shares = np.zeros(len(weights) * lanes)
        shares[:count] = 1 if self.shares is None else self.shares[rows]
        states = np.zeros_like(weights)
        added = self._no_entries()
        out = SweepOutputs(np.empty(len(shares)), np.zeros(len(shares)), states.ravel(), added)
        inputs = SweepInputs(self.problem.entries, weights.ravel(), shares, lanes)
        with self.problem.workspaces.borrowed(program.workspace) as work:
            in_range = sweep(program.nodes, program.offsets, inputs, self.retracts, work, out, new_control())
        if in_range:
            with np.errstate(divide="ignore"):
                result.log_totals[rows] = (np.log(out.mantissas) + out.exponents * LOG_2)[:count]
            by_state = states.transpose(1, 0, 2)[self._wanted_states]
            result.states[:, rows] = by_state.reshape(len(by_state), len(shares))[:, :count]
            entries += added
        return in_range

    def _sweep_cheap(self, rows: slice, result: BatchResult) -> Iterable[int]:
        """Answer the rows for which the whole plan serves, and give the others."""
        problem = self.problem
        count = rows.stop - rows.start
        if not warmup.is_over or self._tables_wanted or problem.tree is None:
            return range(rows.start, rows.stop)
        weights = self._weights(rows, 1).reshape(count, -1)
        actives = np.array([problem.with_units(self._active(row)) for row in range(rows.start, rows.stop)])
        logs, states = cheap_marginals(problem, weights, actives, self.wanted)
        result.log_totals[rows] = logs
        states[logs == -np.inf] = np.nan
        result.states[:, rows] = states.T[self._wanted_states]
        return (rows.start + np.flatnonzero(np.isnan(logs))).tolist()

    def _sweep_each(self, rows: slice, result: BatchResult, entries: np.ndarray) -> None:
        for row in self._sweep_cheap(rows, result):
            sums = (job_marginals if warmup.is_over else marginals)(
                self.problem, *self._case(row), self.wanted
            )
            possible = sums.log_total > -np.inf
            result.log_totals[row] = sums.log_total
            result.states[:, row] = sums.states[self._wanted_states] if possible else np.nan
            if possible and self._tables_wanted:
                entries += sums.entries * (1 if self.shares is None else self.shares[row])

    def _retract_each(self, rows: slice, result: BatchResult) -> None:
        graph = self.problem.graph
        for row in range(rows.start, rows.stop):
            result.log_totals[row], logs, _ = log_derivatives(self.problem, *self._case(row), self.wanted)
            tops = np.maximum.reduceat(logs, graph.state_starts[:-1]).repeat(graph.sizes)
            with np.errstate(invalid="ignore"):
                result.states[:, row] = np.exp(logs - tops)[self._wanted_states]
