"""One slice of a chain: its plans and programs, and the memory that its kernels work in."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from diffbayes.contraction.paths import memory_of
from diffbayes.contraction.planning.planner import search
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import new_control
from diffbayes.kernels.contraction import recursion
from diffbayes.kernels.contraction.layout import lay_out
from diffbayes.kernels.contraction.recursion import Answers, Messages, Rows, Scratch, Stages
from diffbayes.kernels.contraction.sweep import SweepInputs, SweepOutputs
from diffbayes.kernels.contraction.tree import Tree

_BYTES_AN_ENTRY = 128  # of a message: the copies of it in the entries, their logarithms and derivatives
_PATIENCE = 1e3  # a slice's plan serves many rows
_EFFORT = 1.5e8
_KEPT_BYTES = 1 << 28  # of messages; beyond it they are computed a second time on the way back
NO_TARGETS = np.empty(0, np.int64)


class Slice(NamedTuple):
    """`past` and `future` are the variables of the two messages, which pair off in order."""

    sizes: Sequence[int]
    scopes: Sequence[Sequence[int]]
    tables: Sequence[np.ndarray]
    stages: Sequence[Sequence[int]]  # the tables of steps 0, 1, ...; the last serves all later steps
    past: Sequence[int]
    future: Sequence[int]


class PlannedSlice:
    """Rows are sequences, end to end. At step 0 the past is in its first state."""

    def __init__(self, shape: Slice, limits: Limits) -> None:
        self.size = math.prod(shape.sizes[v] for v in shape.past)
        self.limits = limits
        limits.check_memory("one step", _BYTES_AN_ENTRY * min(self.size, 2**64))
        messages = [np.ones(self.size)] * 2
        problem = Problem(
            shape.sizes, [*shape.scopes, shape.past, shape.future], [*shape.tables, *messages], limits
        )
        self._problem = problem
        self._past = np.array(shape.past, np.int64)
        self._tables = len(shape.tables)
        self.graph = problem.graph
        self.future = list(shape.future)
        self._start = int(problem.graph.entry_starts[self._tables])
        self._set_entries(problem.entries)
        self.trees: list[Tree] = []
        planned = {}
        for tables in map(tuple, shape.stages):
            if tables not in planned:
                # An indicator needs a factor to be summed out in.
                used = [*shape.past, *(v for table in tables for v in shape.scopes[table])]
                active = problem.leaves(
                    np.isin(np.arange(self._tables), tables), np.isin(np.arange(len(shape.sizes)), used)
                )
                active[self._tables : problem.factors] = True
                planned[tables] = search(problem.graph, problem.graph.sizes, active, _PATIENCE, _EFFORT)
            tree = planned[tables]
            if tree is None:
                raise limits.too_large("one step", math.inf)
            limits.check_memory("one step", memory_of(tree) + _BYTES_AN_ENTRY * self.size)
            self.trees.append(tree)
        self.cost = float(max(tree.cost for tree in self.trees))
        """Rough nanoseconds for one row."""
        self._stages: dict[bytes, tuple[Stages, int]] = {}

    def _set_entries(self, entries: np.ndarray) -> None:
        with np.errstate(divide="ignore"):
            self._entries = entries
            self._log_entries = np.log(entries)

    def with_entries(self, entries: np.ndarray) -> Self:
        """The same plan and programs on other numbers for the tables."""
        other = copy.copy(self)
        other._set_entries(np.concatenate([entries, self._entries[len(entries) :]]))
        return other

    def message(self, count: int = 1) -> Messages:
        return Messages(np.ones((count, self.size)), np.zeros(count, bool))

    def answers(self, count: int, targets: np.ndarray, tables: bool = False) -> Answers:
        states = int(self.graph.sizes[targets].sum())
        what = f"keeping the posteriors of {count:,} steps"
        self.limits.check_memory(what, 8 * count * states, "Ask for fewer targets.")
        return Answers(
            targets, np.empty(count), np.empty((count, states)), np.zeros(self._start if tables else 0)
        )

    @property
    def kept_rows(self) -> float:
        return min(_KEPT_BYTES, self.limits.memory / 4) / (8 * self.size)

    def trace_back(self, rows: Rows, kept: Messages, following: np.ndarray, states: np.ndarray) -> None:
        arguments = (self.graph, self._problem.all_states(), self._past), rows, kept, following, states
        self.run(recursion.trace_back, self.answers(0, NO_TARGETS), True, *arguments, maximising=True)

    def run(
        self,
        loop: Callable[..., None],
        out: Answers,
        is_forward: bool,
        *arguments: object,
        maximising: bool = False,
    ) -> None:
        """Call a kernel with the programs that give what `out` asks for, and with memory of its own."""
        problem = self._problem
        variables = len(self.graph.sizes)
        wanted = problem.leaves(np.full(self._tables, len(out.counts) > 0), False)
        wanted[problem.factors + out.targets] = wanted[self._tables + is_forward] = True
        stages, workspace = self._stages.get(wanted.tobytes()) or self._lay_out(wanted)
        weights = np.ones(problem.graph.state_starts[-1])
        inputs = SweepInputs(self._entries.copy(), weights, np.ones(1), 1)
        outputs = SweepOutputs(np.empty(1), np.zeros(1), np.zeros(len(weights)), np.zeros(len(self._entries)))
        with problem.workspaces.borrowed(workspace) as work:
            logs = self._log_entries.copy()
            starts = self.graph.state_starts
            maximised = np.full(variables, maximising)
            scratch = Scratch(inputs, outputs, logs, starts, self._start, maximised, work, new_control())
            loop(stages, scratch, *arguments)

    def _lay_out(self, wanted: np.ndarray) -> tuple[Stages, int]:
        problem = self._problem
        programs = [
            lay_out(problem.graph, tree, problem.all_states(), wanted, problem.no_leaves, 1)
            for tree in self.trees
        ]
        lengths = [(0, 0, 0), *((len(each.nodes), len(each.offsets), len(each.widths)) for each in programs)]
        nodes, offsets, axes, widths, workspaces = zip(*programs, strict=True)
        arrays = (np.concatenate(parts) for parts in (nodes, offsets, axes, widths))
        laid_out = self._stages[wanted.tobytes()] = (
            Stages._make([*arrays, np.cumsum(lengths, axis=0)]),
            max(workspaces),
        )
        return laid_out


def part_of(rows: Rows, which: slice | np.ndarray) -> Rows:
    likelihoods = rows.likelihoods[which] if len(rows.likelihoods) else rows.likelihoods
    return Rows(rows.steps[which], rows.indices[which], likelihoods, rows.owners[which])
