"""A product that repeats one slice of factors, with a message from each slice to the next."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.kernels import recursion
from diffbayes.contraction.kernels.layout import lay_out
from diffbayes.contraction.kernels.recursion import Answers, Messages, Rows, Scratch, Stages
from diffbayes.contraction.kernels.sweep import SweepInputs, SweepOutputs
from diffbayes.contraction.kernels.transfer import (
    LEAST_ENTRY,
    Transfers,
    transfer_backward,
    transfer_forward,
)
from diffbayes.contraction.planning.planner import memory_of, search
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import new_control
from diffbayes.errors import TooLargeError, bytes_text

_BYTES_AN_ENTRY = 128  # of a message: the copies of it in the entries, their logarithms and derivatives
_PATIENCE, _EFFORT = 1e3, 1.5e8  # a slice's plan serves many rows
_BLOCK_COST = 5e8  # between looks at Ctrl-C
_KEPT_BYTES = 1 << 28  # of messages; beyond it they are computed a second time on the way back
_MATRIX_BYTES = 1 << 26
_MAX_KEYS = 1 << 20
_NO_TARGETS = np.empty(0, np.int64)


class Slice(NamedTuple):
    """`past` and `future` are the variables of the two messages, which pair off in order."""

    sizes: Sequence[int]
    scopes: Sequence[Sequence[int]]
    tables: Sequence[np.ndarray]
    stages: Sequence[Sequence[int]]  # the tables of steps 0, 1, ...; the last serves all later steps
    past: Sequence[int]
    future: Sequence[int]


class Chain:
    """Rows are sequences, end to end. At step 0 the past is in its first state."""

    def __init__(self, shape: Slice, limits: Limits) -> None:
        self.size, self.limits = math.prod(shape.sizes[v] for v in shape.past), limits
        self._refuse_over(_BYTES_AN_ENTRY * min(self.size, 2**64))
        messages = [np.ones(self.size)] * 2
        problem = Problem(
            shape.sizes, [*shape.scopes, shape.past, shape.future], [*shape.tables, *messages], limits
        )
        self._problem, self._past, self._tables = problem, np.array(shape.past, np.int64), len(shape.tables)
        self._start = int(problem.graph.entry_starts[self._tables])
        self._set_entries(problem.entries)
        self._trees, planned = [], {}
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
            self._refuse_over(math.inf if tree is None else memory_of(tree) + _BYTES_AN_ENTRY * self.size)
            assert tree is not None
            self._trees.append(tree)
        self.cost = float(max(tree.cost for tree in self._trees))
        """Rough nanoseconds for one row."""
        self._stages: dict[bytes, tuple[Stages, int]] = {}

    def _refuse_over(self, needed: float) -> None:
        if needed > self.limits.memory:
            raise TooLargeError(
                f"one step needs {bytes_text(needed)} of memory (memory_limit is "
                f"{bytes_text(self.limits.memory)})"
            )

    def _set_entries(self, entries: np.ndarray) -> None:
        with np.errstate(divide="ignore"):
            self._entries, self._log_entries = entries, np.log(entries)

    def with_entries(self, entries: np.ndarray) -> "Chain":
        """The same plan and programs on other numbers for the tables."""
        other = copy.copy(self)
        other._set_entries(np.concatenate([entries, self._entries[len(entries) :]]))
        return other

    def message(self, count: int = 1) -> Messages:
        return Messages(np.ones((count, self.size)), np.zeros(count, bool))

    def filter(self, rows: Rows, targets: np.ndarray, carried: Messages) -> Answers:
        """Each row's marginals given the rows up to it. `carried` enters the first and leaves the last."""
        out, transfers = self._answers(len(rows.steps), targets), self._transfers(rows, targets)
        for block in self._blocks(rows):
            self._forward(rows, block, carried, self.message(0), out, transfers)
        return out

    def smooth(self, rows: Rows, targets: np.ndarray, tables: bool = False) -> Answers:
        """Each row's marginals given its whole sequence and, with `tables`, those of the tables added up."""
        out = self._answers(len(rows.steps), targets, tables)
        totals = self._answers(len(rows.steps), _NO_TARGETS)._replace(log_totals=out.log_totals)
        transfers = self._transfers(rows, _NO_TARGETS)
        if transfers and not len(targets) and self._count_by_kind(rows, transfers, out):
            return out
        carried = self.message()
        for block, kept in self._backwards(rows, lambda *at: self._forward(rows, *at, totals, transfers)):
            self._run(recursion.backward, out, False, _part(rows, block), carried, kept, _some(out, block))
        return out

    def best(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Numbers that add up to the logarithm of each sequence's largest term, and that term's states."""
        out, states = self._answers(len(rows.steps), _NO_TARGETS), np.empty_like(rows.indices)

        def forward(block: slice, carried: Messages, kept: Messages) -> None:
            part = _part(rows, block)
            self._run(recursion.forward, out, True, part, carried, kept, _some(out, block), maximising=True)

        following, shape = -1, (self._problem.graph, self._problem.all_states(), self._past)
        for block, kept in self._backwards(rows, forward):
            arguments = shape, _part(rows, block), kept, following, states[block]
            following = self._run(recursion.trace_back, out, True, *arguments, maximising=True)
        return out.log_totals, states

    def _answers(self, count: int, targets: np.ndarray, tables: bool = False) -> Answers:
        states = int(self._problem.graph.sizes[targets].sum())
        if (needed := 8 * count * states) > self.limits.memory:
            raise TooLargeError(
                f"the posteriors of {count:,} steps need {bytes_text(needed)} of memory (memory_limit is "
                f"{bytes_text(self.limits.memory)}). Ask for fewer targets."
            )
        return Answers(
            targets, np.empty(count), np.empty((count, states)), np.zeros(self._start if tables else 0)
        )

    def _blocks(self, rows: Rows) -> list[slice]:
        count = len(rows.steps)
        if (seconds := 1e-9 * self.cost * count) > self.limits.seconds:
            raise TooLargeError(
                f"these {count:,} steps would take about {seconds:,.0f} s (time_limit is "
                f"{self.limits.seconds:g})"
            )
        length = max(1, int(min(_BLOCK_COST / self.cost, self._kept_rows)))
        return [slice(start, min(start + length, count)) for start in range(0, count, length)]

    @property
    def _kept_rows(self) -> float:
        return min(_KEPT_BYTES, self.limits.memory / 4) / (8 * self.size)

    def _backwards(
        self, rows: Rows, forward: Callable[[slice, Messages, Messages], None]
    ) -> Iterator[tuple[slice, Messages]]:
        """The blocks from last to first, each with the messages that enter its rows."""
        blocks, carried, saved = self._blocks(rows), self.message(), []
        keeps_all = len(rows.steps) <= self._kept_rows
        if (needed := 8 * self.size * len(blocks)) > self.limits.memory:
            raise TooLargeError(
                f"going back over {len(rows.steps):,} steps needs {bytes_text(needed)} of memory "
                f"(memory_limit is {bytes_text(self.limits.memory)})"
            )
        for block in blocks:
            kept = self.message(block.stop - block.start if keeps_all else 0)
            saved.append(kept if keeps_all else copy.deepcopy(carried))
            forward(block, carried, kept)
        for block in reversed(blocks):
            kept = saved.pop()
            if not keeps_all:
                forward(block, kept, kept := self.message(block.stop - block.start))
            yield block, kept

    def _forward(
        self,
        rows: Rows,
        block: slice,
        carried: Messages,
        kept: Messages,
        out: Answers,
        transfers: Transfers | None,
    ) -> None:
        done = 0
        if transfers and not carried.in_logs[0]:
            own = transfers._replace(kinds=transfers.kinds[block])
            done = transfer_forward(own, rows.steps[block], carried.values[0], kept.values, _some(out, block))
        if (rest := slice(block.start + done, block.stop)).start < block.stop:
            kept = Messages(kept.values[done:], kept.in_logs[done:])
            self._run(recursion.forward, out, True, _part(rows, rest), carried, kept, _some(out, rest))

    def _transfers(self, rows: Rows, targets: np.ndarray) -> Transfers | None:
        """A matrix for each kind of row, if making and using those is quicker than running each row."""
        size, count = self.size, len(rows.steps)
        width = 1 + size + int(self._problem.graph.sizes[targets].sum())
        if len(rows.likelihoods) or count < 4 * size or size * width > self.cost:
            return None
        if (found := self._kinds(rows)) is None:
            return None
        kinds, cases = found[0], size * len(found[1])
        if 2 * cases > count or 8 * cases * width > _MATRIX_BYTES or cases * self.cost > 10 * _BLOCK_COST:
            return None
        ends, out = self.message(cases), self._answers(cases, targets)
        self._run(recursion.from_states, out, True, _part(rows, found[1]), ends, out)
        logs = out.log_totals.reshape(-1, size)
        log_scales = np.nan_to_num(logs.max(axis=1), neginf=0.0)
        logs = (logs - log_scales[:, None]).reshape(-1, 1)
        least = np.where(ends.values > 0, ends.values, 1).min(axis=1, keepdims=True)
        if ends.in_logs.any() or ((logs > -np.inf) & (np.exp(logs) * least < LEAST_ENTRY)).any():
            return None
        matrices = np.exp(logs) * np.hstack([np.ones((cases, 1)), ends.values, np.nan_to_num(out.marginals)])
        return Transfers(kinds, matrices.reshape(-1, size, width), log_scales)

    def _kinds(self, rows: Rows) -> tuple[np.ndarray, np.ndarray] | None:
        """A number for each row that it shares with its like, and a row of each kind."""
        keys, span = np.minimum(rows.steps, len(self._trees) - 1), len(self._trees)
        for column, size in zip(rows.indices.T, self._problem.graph.sizes.tolist(), strict=False):
            if column.max() < 0:
                continue
            keys *= size + 1
            keys += column
            keys += 1
            if (span := span * (size + 1)) > _MAX_KEYS:
                distinct, keys = np.unique(keys, return_inverse=True)
                if 2 * self.size * (span := len(distinct)) > len(keys):
                    return None
        examples = np.full(span, -1)
        examples[keys] = np.arange(len(keys))
        return (np.cumsum(examples >= 0) - 1)[keys], examples[examples >= 0]

    def _count_by_kind(self, rows: Rows, transfers: Transfers, out: Answers) -> bool:
        """The tables' marginals from one run for each kind of row and state. False if out of range."""
        count, kinds = len(rows.steps), len(transfers.matrices)
        if count > self._kept_rows or transfers.log_scales.min() < math.log(LEAST_ENTRY):
            return False
        kept, derivatives = self.message(count).values, np.zeros((kinds, self.size, self.size))
        if transfer_forward(transfers, rows.steps, np.ones(self.size), kept, out) < count:
            return False
        if out.log_totals.min() == -np.inf:
            return False
        transfer_backward(transfers, rows.steps, kept, derivatives)
        with np.errstate(over="ignore"):
            derivatives *= np.exp(-transfers.log_scales)[:, None, None]
        if not np.isfinite(derivatives).all():
            return False
        examples = np.empty(kinds, np.int64)
        examples[transfers.kinds] = np.arange(count)
        ends = self.message(kinds * self.size)._replace(values=derivatives.reshape(-1, self.size))
        cases = self._answers(kinds * self.size, _NO_TARGETS)._replace(counts=out.counts)
        self._run(recursion.from_states, cases, True, _part(rows, examples), ends, cases)
        return True

    def _run(
        self,
        loop: Callable[..., int | None],
        out: Answers,
        is_forward: bool,
        *arguments: object,
        maximising: bool = False,
    ) -> int:
        """Call a kernel with the programs that give what `out` asks for, and with memory of its own."""
        problem, variables = self._problem, len(self._problem.graph.sizes)
        wanted = problem.leaves(np.full(self._tables, len(out.counts) > 0), False)
        wanted[problem.factors + out.targets] = wanted[self._tables + is_forward] = True
        stages, workspace = self._stages.get(wanted.tobytes()) or self._lay_out(wanted)
        weights = np.ones(problem.graph.state_starts[-1])
        inputs = SweepInputs(self._entries.copy(), weights, np.ones(1), 1)
        outputs = SweepOutputs(np.empty(1), np.zeros(1), np.zeros(len(weights)), np.zeros(len(self._entries)))
        with problem.workspaces.borrowed(workspace) as work:
            logs, starts, maximised = (
                self._log_entries.copy(),
                problem.graph.state_starts,
                np.full(variables, maximising),
            )
            scratch = Scratch(inputs, outputs, logs, starts, self._start, maximised, work, new_control())
            return loop(stages, scratch, *arguments) or 0

    def _lay_out(self, wanted: np.ndarray) -> tuple[Stages, int]:
        problem = self._problem
        programs = [
            lay_out(problem.graph, tree, problem.all_states(), wanted, problem.no_leaves, 1)
            for tree in self._trees
        ]
        lengths = [(0, 0, 0), *((len(each.nodes), len(each.offsets), len(each.widths)) for each in programs)]
        nodes, offsets, axes, widths, workspaces = zip(*programs, strict=True)
        arrays = (np.concatenate(parts) for parts in (nodes, offsets, axes, widths))
        laid_out = self._stages[wanted.tobytes()] = (
            Stages._make([*arrays, np.cumsum(lengths, axis=0)]),
            max(workspaces),
        )
        return laid_out


def _part(rows: Rows, which: slice | np.ndarray) -> Rows:
    return Rows(
        rows.steps[which],
        rows.indices[which],
        rows.likelihoods[which] if len(rows.likelihoods) else rows.likelihoods,
    )


def _some(out: Answers, block: slice) -> Answers:
    return out._replace(log_totals=out.log_totals[block], marginals=out.marginals[block])
