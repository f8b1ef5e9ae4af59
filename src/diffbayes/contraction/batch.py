"""Many cases of one problem: side by side in vector lanes, or one by one where slicing each pays better."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.contraction import circuit as circuits
from diffbayes.contraction.planning.planner import memory_of, worth_searching
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import new_control
from diffbayes.contraction.sums import LOG_2, marginals
from diffbayes.kernels.contraction.cases import Planned, sum_each
from diffbayes.kernels.contraction.layout import lay_out
from diffbayes.kernels.contraction.program import Program
from diffbayes.kernels.contraction.simd import WIDTH
from diffbayes.kernels.contraction.sweep import SweepInputs, SweepOutputs, sweep
from diffbayes.kernels.contraction.terms import Circuit, CodedCases, evaluate_rows, write_findings
from diffbayes.kernels.contraction.tree import STEP_COST, Tree, restrict
from diffbayes.runtime.threads import thread_count, thread_map

_CACHE_BYTES = 1 << 20
_MAX_LANE_BYTES = 1 << 28
_MAX_CASE_BYTES = 1 << 24  # a case that needs more takes far longer than Python's part in it
_FEWEST_COMPILED = 8  # rows that repay loading the kernel for them
_CHUNK_CELLS = 1 << 17  # weights made at once, so that they are still in cache when swept
_CHUNK_COST = 5e7  # between looks at Ctrl-C and at the progress
_ROW_COST = 2e4  # of a case of its own, apart from its steps
_CHOICE_COST = 1e5  # of comparing the methods
_FRESH_BYTE_COST = 0.25  # of memory that is touched for the first time
_THREAD_COST = 1e6
_CHUNKS_A_THREAD = 6
_MANY_ROWS = 100
_KEPT_PROGRAMS = 16


class BatchResult(NamedTuple):
    log_totals: np.ndarray  # (rows,)
    states: np.ndarray  # (states of the wanted variables, rows); NaN where the sum is zero
    entries: np.ndarray  # the factors' marginals, added up over the rows whose sum is not zero


class _Method(NamedTuple):
    runs: Circuit | Program | None  # None is one row at a time
    lanes: int
    row_cost: float
    memory: float  # of a thread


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
    circuit: Circuit | None = None  # the problem's, if it has one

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
        problem, count = self.problem, len(self.indices)
        result = BatchResult(np.empty(count), np.empty((len(self._wanted_states), count)), self._no_entries())
        if not count:
            return result
        runs, lanes, row_cost, memory = self._choose_method()
        if isinstance(runs, Circuit) and count * row_cost < _THREAD_COST:
            self._run_circuit(runs, slice(0, count), result)
            if problem.progress:
                problem.progress(count, count)
            return result
        threads = thread_count(problem.limits.threads)
        threads = max(1, int(min(threads, problem.limits.memory / memory, count * row_cost / _THREAD_COST)))
        most_rows = min(_CHUNK_CELLS / (1 + problem.graph.state_starts[-1]), _CHUNK_COST / row_cost)
        # Rows that go one by one differ in cost, so threads take them as they come. Sums of tables keep a
        # fixed order, and with that their last digits.
        is_queued = runs is None and threads > 1 and not self._tables_wanted
        share = count / threads / (_CHUNKS_A_THREAD if is_queued else 1)
        chunk = lanes * max(1, int(min(most_rows, share + lanes - 1) // lanes))
        starts, done, stopped = range(0, count, chunk), [0] * threads, threading.Event()
        queue = iter(starts)

        def run_share(thread: int) -> np.ndarray:
            entries = self._no_entries()
            for start in queue if is_queued else starts[thread::threads]:
                rows = slice(start, min(start + chunk, count))
                if stopped.is_set():
                    break
                if isinstance(runs, Circuit):
                    self._run_circuit(runs, rows, result)
                elif runs is None or not self._sweep_lanes(runs, lanes, rows, result, entries):
                    self._sweep_each(rows, result, entries)
                done[thread] += rows.stop - start
                if problem.progress and not thread:
                    problem.progress(sum(done), count)
            return entries

        return result._replace(
            entries=np.sum(thread_map(run_share, range(threads), threads, stopped), axis=0)
        )

    def _no_entries(self) -> np.ndarray:
        return np.zeros(len(self.problem.entries) if self._tables_wanted else 0)

    def _weights(self, rows: slice, lanes: int) -> np.ndarray:
        """(blocks, states, lanes). The lanes past the last row have nothing observed."""
        starts, firsts = self.problem.graph.state_starts, range(rows.start, rows.stop, lanes)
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

    def _choose_method(self) -> _Method:
        if self.circuit is None or self.likelihoods or self._tables_wanted:
            return self._choose_sweeps()
        memory, cost = 8 * circuits.lane_workspace(self.circuit), circuits.lane_cost(self.circuit)
        if memory > self.problem.limits.memory:
            return self._choose_sweeps()
        whole = _Method(self.circuit, WIDTH, cost, memory)
        # Sweeps can only win by leaving out what the targets do not need.
        if cost * len(self.indices) < _CHOICE_COST or self._wanted_variables.all():
            return whole
        return min(whole, self._choose_sweeps(), key=lambda method: method.row_cost)

    def _choose_sweeps(self) -> _Method:
        problem, graph, count = self.problem, self.problem.graph, len(self.indices)
        seen = self._weighted.copy()
        seen[self.observed] = True
        active = self.active_for(seen) if self.active_for else None
        leaves, lane_cost = problem.with_units(active), np.inf
        if problem.tree is None:
            tree = problem.plan(graph.sizes, leaves)
        elif active is None:
            tree = problem.tree
        else:
            tree = restrict(graph, problem.tree.pairs, graph.sizes, leaves)
        if tree is not None and memory_of(tree, WIDTH) <= min(problem.limits.memory, _MAX_LANE_BYTES):
            # A few rows pay for the empty lanes of the last block, and for the workspace.
            filled, fresh = count + -count % WIDTH, _FRESH_BYTE_COST * memory_of(tree, WIDTH)
            lane_cost = (_lane_cost(tree) * filled + fresh) / count
        if tree is None or lane_cost > _ROW_COST + STEP_COST * len(tree.pairs) / 2:
            probes = {0, count // 2, count - 1} if count > _MANY_ROWS else {0}
            cases = (self._case(row) for row in sorted(probes))
            found = (problem.job(*case, threaded=False, foldable=problem.all_leaves) for case in cases)
            jobs = [job for job in found if job]
            row_cost = _ROW_COST + sum(job.tree.cost * job.slices for job in jobs) / len(probes)
            if tree is None or row_cost < lane_cost:
                return _Method(None, 1, row_cost, max((memory_of(job.tree) for job in jobs), default=1))

        lanes = WIDTH
        while lanes < min(4 * WIDTH, len(self.indices)) and memory_of(tree, 2 * lanes) <= min(
            _CACHE_BYTES, problem.limits.memory
        ):
            lanes *= 2
        varying = problem.leaves(False, seen) | (self.wanted & problem.leaves(False, True))
        key = (lanes, varying.tobytes(), self.wanted.tobytes(), active is None or active.tobytes())
        if (program := problem.programs.get(key)) is None:
            if len(problem.programs) >= _KEPT_PROGRAMS:
                problem.programs.clear()
            program = lay_out(graph, tree, problem.all_states(), self.wanted, varying, lanes)
            problem.programs[key] = program
        return _Method(program, lanes, lane_cost, memory_of(tree, lanes))

    def _run_circuit(self, circuit: Circuit, rows: slice, result: BatchResult) -> None:
        cases = CodedCases(self.observed, self._codes, rows.start, rows.stop)
        work = self.problem.workspaces.take(circuits.lane_workspace(circuit))
        evaluate_rows(circuit, cases, self._wanted_variables, work, result.log_totals, result.states)
        self.problem.workspaces.give_back(work)

    def _sweep_lanes(
        self, program: Program, lanes: int, rows: slice, result: BatchResult, entries: np.ndarray
    ) -> bool:
        count, weights = rows.stop - rows.start, self._weights(rows, lanes)
        shares = np.zeros(len(weights) * lanes)
        shares[:count] = 1 if self.shares is None else self.shares[rows]
        states, added = np.empty_like(weights), self._no_entries()
        out = SweepOutputs(np.empty(len(shares)), np.zeros(len(shares)), states.ravel(), added)
        inputs = SweepInputs(self.problem.entries, weights.ravel(), shares, lanes)
        with self.problem.workspaces.borrowed(program.workspace) as work:
            in_range = sweep(program.nodes, program.offsets, inputs, False, work, out, new_control())
        if in_range:
            with np.errstate(divide="ignore"):
                result.log_totals[rows] = (np.log(out.mantissas) + out.exponents * LOG_2)[:count]
            by_state = states.transpose(1, 0, 2)[self._wanted_states]
            result.states[:, rows] = by_state.reshape(len(by_state), len(shares))[:, :count]
            entries += added
        return in_range

    def _sweep_cheap(self, rows: slice, result: BatchResult) -> Iterable[int]:
        """Answer the rows for which the whole plan serves, and give the others."""
        problem, count = self.problem, rows.stop - rows.start
        if problem.tree is None or self._tables_wanted or len(self.indices) < _FEWEST_COMPILED:
            return range(rows.start, rows.stop)
        most = min(worth_searching(problem.all_leaves), 1e9 * problem.limits.seconds)
        planned = Planned(problem.graph, problem.entries, problem.supports, problem.tree.pairs, most)
        weights = self._weights(rows, 1).reshape(count, -1)
        actives = np.array([problem.with_units(self._active(row)) for row in range(rows.start, rows.stop)])
        room = min(memory_of(problem.tree), problem.limits.memory, _MAX_CASE_BYTES)
        with problem.workspaces.borrowed(size := int(room // 8)) as work:
            states = np.zeros_like(weights)
            logs = result.log_totals[rows] = sum_each(
                planned, weights, actives, self.wanted, work[:size], states
            )
        states[logs == -np.inf] = np.nan
        result.states[:, rows] = states.T[self._wanted_states]
        return (rows.start + np.flatnonzero(np.isnan(logs))).tolist()

    def _sweep_each(self, rows: slice, result: BatchResult, entries: np.ndarray) -> None:
        for row in self._sweep_cheap(rows, result):
            sums = marginals(self.problem, *self._case(row), self.wanted)
            possible, result.log_totals[row] = sums.log_total > -np.inf, sums.log_total
            result.states[:, row] = sums.states[self._wanted_states] if possible else np.nan
            if possible and self._tables_wanted:
                entries += sums.entries * (1 if self.shares is None else self.shares[row])


def _lane_cost(tree: Tree) -> float:
    """A row's share of a sweep in lanes, where every vector is full and nothing is scattered."""
    entries = tree.entries.sum()
    each = 1.5 if 8 * WIDTH * entries < 4 * _CACHE_BYTES else 6.0
    return float(0.5 * tree.multiplies.sum() + each * entries + 10 * len(tree.pairs))
