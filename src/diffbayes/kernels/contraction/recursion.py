"""One slice's program, run row after row: the forward and backward recursions along a chain.

A slice has two extra factors: the message from the past and the message from the future. The derivative by
either is what the neighbouring slice needs. A message goes over to logarithms while its entries lie further
apart than float64 reaches.
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Flags, Floats, Floats2, Ints, Ints2
from diffbayes.kernels.contraction.backtrack import backtrack
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.logspace import log_pass_back, log_steps, source_of
from diffbayes.kernels.contraction.program import FACTOR, INDICATOR, SCALES, Nodes, Program
from diffbayes.kernels.contraction.sweep import SweepInputs, SweepOutputs, sweep
from diffbayes.kernels.jit import kernel, subroutine

_LOG_2 = math.log(2)
_LOG_RANGE = 400.0  # a message within this of 1 goes back to plain numbers


class Stages(NamedTuple):
    """The programs for steps 0, 1, ..., end to end. The last serves all later steps."""

    nodes: Nodes
    offsets: Ints
    axes: Codes2
    widths: Ints
    starts: Ints2  # (programs + 1, 3) in `nodes`, in `offsets`, and in `axes` and `widths`


class Scratch(NamedTuple):
    inputs: SweepInputs
    out: SweepOutputs
    log_entries: Floats
    state_starts: Ints
    past: int  # where the message from the past starts in the entries; that from the future follows it
    maximised: Flags  # all or none of the variables
    work: Floats
    control: Ints


class Rows(NamedTuple):
    steps: Ints  # each row's place in its sequence
    indices: Codes2  # (rows, the first variables) a state, or -1
    likelihoods: Floats2  # (rows or 0, the first states)
    owners: Ints  # which of the carried messages each row moves on


class Messages(NamedTuple):
    values: Floats2  # (messages, entries)
    in_logs: Flags


class Answers(NamedTuple):
    targets: Ints
    log_totals: Floats
    marginals: Floats2  # (rows, the targets' states)
    counts: Floats  # the tables' marginals, added up; empty if not wanted


@kernel
def forward(stages: Stages, s: Scratch, rows: Rows, carried: Messages, kept: Messages, out: Answers) -> None:
    """Move the `carried` messages over their rows. `kept`, unless empty, gets that which enters each row."""
    size = carried.values.shape[1]
    for row in range(len(rows.steps)):
        own = rows.owners[row]
        message = carried.values[own]
        if rows.steps[row] == 0:
            _one_state(message, 0)
            carried.in_logs[own] = False
        if len(kept.in_logs):
            kept.in_logs[row] = carried.in_logs[own]
            for at in range(size):
                kept.values[row, at] = message[at]
        for at in range(size):
            s.inputs.entries[s.past + size + at] = 1.0
        log_total, in_logs = _contract(stages, s, rows, row, message, carried.in_logs[own], False)
        out.log_totals[row] = log_total
        _read_answers(s, log_total, in_logs, out, row, 0.0)
        carried.in_logs[own] = _read_message(s, s.past + size, log_total, in_logs, message)


@kernel
def backward(stages: Stages, s: Scratch, rows: Rows, carried: Messages, kept: Messages, out: Answers) -> None:
    """Move the message from the future back over rows for which `forward` has `kept` those from the past."""
    message = carried.values[0]
    size = carried.values.shape[1]
    for row in range(len(rows.steps) - 1, -1, -1):
        for at in range(size):
            s.inputs.entries[s.past + size + at] = message[at]
        past = kept.values[row]
        past_in_logs = kept.in_logs[row]
        log_total, in_logs = _contract(stages, s, rows, row, past, past_in_logs, carried.in_logs[0])
        _read_answers(s, log_total, in_logs, out, row, 1.0)
        for at in range(size):  # what the past rules out could only grow without bound
            if past[at] == (-np.inf if past_in_logs else 0.0):
                s.out.entries[s.past + at] = -np.inf if in_logs else 0.0
        carried.in_logs[0] = _read_message(s, s.past, log_total, in_logs, message)
        if rows.steps[row] == 0:
            carried.in_logs[0] = False
            for at in range(size):
                message[at] = 1.0


@kernel
def from_states(stages: Stages, s: Scratch, rows: Rows, ends: Messages, out: Answers) -> None:
    """Each row from each single state of the past in turn, with its own message from the future in `ends`.

    That is replaced by the derivative by it, and each case counts with its sum.
    """
    size = ends.values.shape[1]
    past = np.empty(size)
    for case in range(len(ends.in_logs)):
        _one_state(past, case % size)
        for at in range(size):
            s.inputs.entries[s.past + size + at] = ends.values[case, at]
        log_total, in_logs = _contract(stages, s, rows, case // size, past, False, False)
        out.log_totals[case] = log_total
        _read_answers(s, log_total, in_logs, out, case, math.exp(log_total))
        ends.in_logs[case] = _read_message(s, s.past + size, log_total, in_logs, ends.values[case])


@kernel
def trace_back(
    stages: Stages,
    s: Scratch,
    shape: tuple[FactorGraph, Domains, Ints],
    rows: Rows,
    kept: Messages,
    following: Ints,
    out: Codes2,
) -> None:
    """After a maximising `forward`, write each row's best states. `shape` ends with the past's variables.

    `following` has the entry that each row must pass on, or -1 for any. If it has one number, that is the
    last row's, and each row's choice then takes its place.
    """
    graph, domains, past = shape
    size = kept.values.shape[1]
    best = np.empty((1, len(graph.sizes)), np.int32)
    no_chances = np.empty((0, 0))
    for row in range(len(rows.steps) - 1, -1, -1):
        own = min(row, len(following) - 1)
        for at in range(size):
            s.inputs.entries[s.past + size + at] = following[own] < 0 or at == following[own]
        _load(s, rows, row, kept.values[row])
        first, end = _bounds(stages, rows.steps[row])
        program = Program(
            stages.nodes[first[0] : end[0]],
            stages.offsets[first[1] : end[1]],
            stages.axes[first[2] : end[2]],
            stages.widths[first[2] : end[2]],
            0,
        )
        _log_total(program, s, size, kept.in_logs[row], False)
        backtrack(graph, domains, program, s.work, True, no_chances, best)
        chosen = 0
        for v in past:
            chosen = chosen * graph.sizes[v] + best[0, v]
        following[own] = chosen if rows.steps[row] else -1
        for v in range(out.shape[1]):
            out[row, v] = best[0, v]


@subroutine
def _one_state(message: np.ndarray, state: int) -> None:
    for at in range(len(message)):
        message[at] = at == state


@subroutine
def _bounds(stages: Stages, step: int) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    starts = stages.starts
    at = min(step, len(stages.starts) - 2)
    return (starts[at, 0], starts[at, 1], starts[at, 2]), (
        starts[at + 1, 0],
        starts[at + 1, 1],
        starts[at + 1, 2],
    )


@subroutine
def _load(s: Scratch, rows: Rows, row: int, past: np.ndarray) -> None:
    weights = s.inputs.weights
    for at in range(len(past)):
        s.inputs.entries[s.past + at] = past[at]
    for v in range(rows.indices.shape[1]):
        state = rows.indices[row, v]
        start = s.state_starts[v]
        for at in range(start, s.state_starts[v + 1]):
            weights[at] = state < 0 or at == start + state
    for at in range(rows.likelihoods.shape[1] if len(rows.likelihoods) else 0):
        weights[at] *= rows.likelihoods[row, at]


@subroutine
def _contract(
    stages: Stages,
    s: Scratch,
    rows: Rows,
    row: int,
    past: np.ndarray,
    past_in_logs: bool,
    future_in_logs: bool,
) -> tuple[float, bool]:
    """The logarithm of the row's sum, and whether the derivatives of that, in `s.out`, are logarithms."""
    _load(s, rows, row, past)
    first, end = _bounds(stages, rows.steps[row])
    nodes = stages.nodes[first[0] : end[0]]
    offsets = stages.offsets[first[1] : end[1]]
    out = s.out
    if not (past_in_logs or future_in_logs or s.maximised[0]):
        for at in range(len(out.entries)):
            out.entries[at] = 0.0
        for at in range(len(out.states)):
            out.states[at] = 0.0
        out.exponents[0] = 0.0
        if sweep(nodes, offsets, s.inputs, True, s.work, out, s.control):
            return np.log(out.mantissas[0]) + out.exponents[0] * _LOG_2, False
    program = Program(nodes, offsets, stages.axes[first[2] : end[2]], stages.widths[first[2] : end[2]], 0)
    log_total = _log_total(program, s, len(past), past_in_logs, future_in_logs)
    for at in range(s.past):  # the tables of other steps
        out.entries[at] = -np.inf
    log_pass_back(program, s.work, out.states, out.entries, not s.maximised[0], s.control)
    return log_total, True


@subroutine
def _log_total(program: Program, s: Scratch, size: int, past_in_logs: bool, future_in_logs: bool) -> float:
    for at in range(s.past, s.past + 2 * size):
        in_logs = past_in_logs if at < s.past + size else future_in_logs
        s.log_entries[at] = s.inputs.entries[at] if in_logs else np.log(s.inputs.entries[at])
    for node in program.nodes:
        for at in range(node.size if node.kind <= INDICATOR else 0):
            source = source_of(node, program.offsets, at)
            s.work[node.value + at] = (
                s.log_entries[source] if node.kind == FACTOR else np.log(s.inputs.weights[source])
            )
    log_steps(program, s.maximised, s.work, s.control)
    total = s.work[program.nodes[len(program.nodes) - 1].value]
    for node in program.nodes:
        total += s.work[node.notes + SCALES]
    return total


@subroutine
def _read_answers(s: Scratch, log_total: float, in_logs: bool, out: Answers, row: int, share: float) -> None:
    column = 0
    weights = s.inputs.weights
    derivatives = s.out.states
    for v in out.targets:
        first = column
        total = 0.0
        for at in range(s.state_starts[v], s.state_starts[v + 1]):
            part = (
                math.exp(derivatives[at] + np.log(weights[at])) if in_logs else derivatives[at] * weights[at]
            )
            out.marginals[row, column] = part
            column += 1
            total += part
        for at in range(first, column):  # so that a certain state gets exactly 1
            out.marginals[row, at] = out.marginals[row, at] / total if log_total > -np.inf else np.nan
    for at in range(len(out.counts) if log_total > -np.inf else 0):
        derivative = s.out.entries[at]
        part = math.exp(derivative + s.log_entries[at]) if in_logs else derivative * s.inputs.entries[at]
        out.counts[at] += share * part


@subroutine
def _read_message(s: Scratch, start: int, log_total: float, in_logs: bool, message: np.ndarray) -> bool:
    """Copy the derivatives from `start` on. Returns whether they are left as logarithms."""
    is_wide = False
    for at in range(len(message)):
        message[at] = s.out.entries[start + at] if log_total > -np.inf else 0.0
        is_wide |= in_logs and _LOG_RANGE < abs(message[at]) < np.inf
    if in_logs and log_total > -np.inf:
        if is_wide or s.maximised[0]:
            return True
        for at in range(len(message)):
            message[at] = math.exp(message[at])
    return False
