"""Many cases of one problem: side by side in vector lanes, or one by one where slicing each pays better."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.kernels.layout import lay_out
from diffbayes.contraction.kernels.program import Program
from diffbayes.contraction.kernels.simd import WIDTH
from diffbayes.contraction.kernels.sweep import SweepInputs, SweepOutputs, sweep
from diffbayes.contraction.planning.planner import memory_of
from diffbayes.contraction.planning.tree import STEP_COST, Tree, restrict
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import new_control
from diffbayes.contraction.sums import LOG_2, marginals
from diffbayes.runtime.threads import thread_count, thread_map

_CACHE_BYTES = 1 << 20
_MAX_LANE_BYTES = 1 << 28
_CHUNK_CELLS = 1 << 17  # weights made at once, so that they are still in cache when swept
_CHUNK_COST = 5e7  # between looks at Ctrl-C and at the progress
_ROW_COST = 6e4  # Python's part in a case of its own
_KEPT_PROGRAMS = 16


class BatchResult(NamedTuple):
    log_totals: np.ndarray  # (rows,)
    states: np.ndarray  # (states of the wanted variables, rows); NaN where the sum is zero
    entries: np.ndarray  # the factors' marginals, added up over the rows whose sum is not zero


@dataclass
class Batch:
    """Cases in which row `r` fixes variable `observed[j]` at state `indices[r, j]`, unless that is negative.

    `active_for` gives the leaves that matter when the variables flagged are observed.
    """

    problem: Problem
    observed: np.ndarray
    indices: np.ndarray
    wanted: np.ndarray
    active_for: Callable[[np.ndarray], np.ndarray | None]
    shares: np.ndarray | None = None  # how many times each row counts towards the factors' marginals
    likelihoods: Sequence[tuple[int, np.ndarray]] = ()  # a variable, and (rows, states) weights for it

    def __post_init__(self) -> None:
        graph, wanted_variables = self.problem.graph, self.wanted[self.problem.factors :]
        self._wanted_states = np.flatnonzero(np.repeat(wanted_variables, graph.sizes))
        self._tables_wanted = bool(self.wanted[: self.problem.factors].any())
        sizes = graph.sizes[self.observed]
        # For each state of an observed variable: its column, its number and its place among the weights.
        self._columns = np.repeat(np.arange(len(sizes)), sizes)
        self._numbers = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self._places = graph.state_starts[self.observed][self._columns] + self._numbers
        self._numbers = self._numbers.astype(np.int32)
        self._weighted = np.zeros(len(graph.sizes), bool)
        self._weighted[[v for v, _ in self.likelihoods]] = True

    def sums(self) -> BatchResult:
        problem, count = self.problem, len(self.indices)
        result = BatchResult(np.empty(count), np.empty((len(self._wanted_states), count)), self._no_entries())
        if not count:
            return result
        threads = thread_count(problem.limits.threads)
        program, lanes, row_cost, memory = self._choose_method()
        threads = max(1, int(min(threads, problem.limits.memory / memory, count * row_cost / 1e6)))
        most_rows = min(_CHUNK_CELLS / (1 + problem.graph.state_starts[-1]), _CHUNK_COST / row_cost)
        chunk = lanes * max(1, int(min(most_rows, count / threads + lanes - 1) // lanes))
        starts, done, stopped = range(0, count, chunk), [0] * threads, threading.Event()

        def run_share(thread: int) -> np.ndarray:
            entries = self._no_entries()
            for start in starts[thread::threads]:
                rows = slice(start, min(start + chunk, count))
                if stopped.is_set():
                    break
                if program is None or not self._sweep_lanes(program, lanes, rows, result, entries):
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
        starts, padding = self.problem.graph.state_starts, -(rows.stop - rows.start) % lanes
        blocks = (rows.stop - rows.start + padding) // lanes

        def in_lanes(values: np.ndarray, filler: int) -> np.ndarray:
            padded = np.concatenate([values[rows], np.full((padding, values.shape[1]), filler, np.int8)])
            return padded.reshape(blocks, lanes, values.shape[1]).transpose(0, 2, 1)

        weights = np.ones((blocks, starts[-1], lanes))
        cells = np.ascontiguousarray(in_lanes(self.indices, -1), np.int32)[:, self._columns]
        weights[:, self._places] = (cells == self._numbers[:, None]) | (cells < 0)
        for v, likelihoods in self.likelihoods:
            weights[:, starts[v] : starts[v + 1]] *= in_lanes(likelihoods, 1)
        return weights

    def known(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The row's weights, and flags for the variables of which it says anything."""
        seen = self._weighted.copy()
        seen[self.observed] |= self.indices[row] >= 0
        return self._weights(slice(row, row + 1), 1).ravel(), seen

    def _case(self, row: int) -> tuple[np.ndarray, np.ndarray | None]:
        weights, seen = self.known(row)
        return weights, self.active_for(seen)

    def _choose_method(self) -> tuple[Program | None, int, float, float]:
        """The program for lanes, if they win, and their number; a row's cost; a thread's memory."""
        problem, graph = self.problem, self.problem.graph
        seen = self._weighted.copy()
        seen[self.observed] = True
        active = self.active_for(seen)
        leaves, lane_cost = problem.with_units(active), np.inf
        if problem.tree is None:
            tree = problem.plan(graph.sizes, leaves)
        else:
            tree = restrict(graph, problem.tree.pairs, graph.sizes, leaves)
        if tree is not None and memory_of(tree, WIDTH) <= min(problem.limits.memory, _MAX_LANE_BYTES):
            lane_cost = _lane_cost(tree) * max(1, WIDTH / len(self.indices))
        if tree is None or lane_cost > _ROW_COST + STEP_COST * len(tree.pairs):
            probes = np.unique(np.linspace(0, len(self.indices) - 1, 3).astype(int))
            jobs = [job for row in probes if (job := problem.job(*self._case(row), threaded=False))]
            row_cost = _ROW_COST + sum(job.tree.cost * job.slices for job in jobs) / len(probes)
            if tree is None or row_cost < lane_cost:
                return None, 1, row_cost, max((memory_of(job.tree) for job in jobs), default=1)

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
        return program, lanes, lane_cost, memory_of(tree, lanes)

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

    def _sweep_each(self, rows: slice, result: BatchResult, entries: np.ndarray) -> None:
        for row in range(rows.start, rows.stop):
            sums = marginals(self.problem, *self._case(row), self.wanted)
            possible, result.log_totals[row] = sums.log_total > -np.inf, sums.log_total
            result.states[:, row] = sums.states[self._wanted_states] if possible else np.nan
            if possible and self._tables_wanted:
                entries += sums.entries * (1 if self.shares is None else self.shares[row])


def _lane_cost(tree: Tree) -> float:
    """A row's share of a sweep in lanes, where every vector is full and nothing is scattered."""
    return float(0.5 * tree.multiplies.sum() + 1.5 * tree.entries.sum() + 10 * len(tree.pairs))
