"""Shortcuts for a chain with short messages and few kinds of row, such as a hidden Markov model.

The slice's program runs once for each kind of row and each entry of a message, in place of once for each row.
"""

import math

import numpy as np

from diffbayes.contraction.paths import UNWATCHED_COST
from diffbayes.contraction.planned_slice import NO_TARGETS, PlannedSlice, part_of
from diffbayes.kernels.contraction import recursion
from diffbayes.kernels.contraction.recursion import Answers, Messages, Rows
from diffbayes.kernels.contraction.transfer import (
    LEAST_ENTRY,
    Transfers,
    transfer_backward,
    transfer_best,
    transfer_forward,
)

_MATRIX_BYTES = 1 << 26
_MAX_KEYS = 1 << 20
_MAX_COST = 25 * UNWATCHED_COST  # of one kernel call, which Ctrl-C cannot stop


def transfers_of(planned: PlannedSlice, rows: Rows, targets: np.ndarray) -> Transfers | None:
    """A matrix for each kind of row, if making and using those is quicker than running each row."""
    size = planned.size
    width = 1 + size + int(planned.graph.sizes[targets].sum())
    if (found := _kinds(planned, rows, width)) is None:
        return None
    kinds = found[0]
    cases = size * len(found[1])
    ends = planned.message(cases)
    out = planned.answers(cases, targets)
    planned.run(recursion.from_states, out, True, part_of(rows, found[1]), ends, out)
    logs = out.log_totals.reshape(-1, size)
    log_scales = np.nan_to_num(logs.max(axis=1), neginf=0.0)
    logs = (logs - log_scales[:, None]).reshape(-1, 1)
    least = np.where(ends.values > 0, ends.values, 1).min(axis=1, keepdims=True)
    if ends.in_logs.any() or ((logs > -np.inf) & (np.exp(logs) * least < LEAST_ENTRY)).any():
        return None
    matrices = np.exp(logs) * np.hstack([np.ones((cases, 1)), ends.values, np.nan_to_num(out.marginals)])
    return Transfers(kinds, matrices.reshape(-1, size, width), log_scales)


def smooth_by_kind(planned: PlannedSlice, rows: Rows, transfers: Transfers, out: Answers) -> bool:
    """Fill `out`, if each target is in the message or in every row, and if all stays in range."""
    count = len(rows.steps)
    size = planned.size
    sizes = planned.graph.sizes
    if any(v not in planned.future and rows.indices[:, v].min() < 0 for v in out.targets):
        return False
    if not _fits_one_call(planned, count) or transfers.log_scales.min() < math.log(LEAST_ENTRY):
        return False
    kept = np.empty((count, size))
    totals = out._replace(marginals=np.empty((count, 0)))
    if transfer_forward(transfers, rows, np.ones((1, size)), kept, totals) < count:
        return False
    if out.log_totals.min() == -np.inf:
        return False
    derivatives = np.zeros((len(transfers.matrices) if len(out.counts) else 0, size, size))
    transfer_backward(transfers, rows.steps, kept, derivatives)

    joint = kept.reshape(count, *(n for n in sizes[planned.future] if n > 1))
    start = 0
    axes = [v for v in planned.future if sizes[v] > 1]
    for v in out.targets:
        own = out.marginals[:, start : start + sizes[v]]
        start = start + sizes[v]
        if v in axes:
            others = tuple(1 + at for at, u in enumerate(axes) if u != v)
            parts = joint.sum(axis=others) if others else joint
            np.divide(parts, np.einsum("rs->r", parts)[:, None], out=own)
        else:
            own[:] = rows.indices[:, v, None].clip(0) == np.arange(sizes[v])
    if len(out.counts):
        # With its derivatives as the message from the future, a case's sum is how often it is expected.
        derivatives *= np.exp(-transfers.log_scales)[:, None, None]
        examples = np.empty(len(derivatives), np.int64)
        examples[transfers.kinds] = np.arange(count)
        ends = Messages(derivatives.reshape(-1, size), np.zeros(len(derivatives) * size, bool))
        cases = planned.answers(len(ends.in_logs), NO_TARGETS)._replace(counts=out.counts)
        planned.run(recursion.from_states, cases, True, part_of(rows, examples), ends, cases)
    return True


def best_by_kind(planned: PlannedSlice, rows: Rows, log_totals: np.ndarray, states: np.ndarray) -> bool:
    """Fill in what `Chain.best` gives, if that is quicker this way."""
    count = len(rows.steps)
    size = planned.size
    if not _fits_one_call(planned, count) or (found := _kinds(planned, rows, size)) is None:
        return False
    kinds, examples = found
    moves = np.empty((2, count), np.int64)
    ends = planned.message(len(examples) * size)
    out = planned.answers(len(examples) * size, NO_TARGETS)
    planned.run(recursion.from_states, out, True, part_of(rows, examples), ends, out, maximising=True)
    logs = (out.log_totals[:, None] + ends.values).reshape(-1, size, size)
    transfer_best(kinds, logs, rows.steps, log_totals, moves)
    # The rest of a row's states depend only on its kind and its move.
    numbers, traced = _numbered((kinds * size + moves[0]) * size + moves[1], logs.size)
    entering = Messages(
        (moves[0, traced, None] == np.arange(size)).astype(float), np.zeros(len(traced), bool)
    )
    few = np.empty((len(traced), states.shape[1]), np.int32)
    planned.trace_back(part_of(rows, traced), entering, moves[1, traced], few)
    few.take(numbers, axis=0, out=states)
    return True


def _fits_one_call(planned: PlannedSlice, count: int) -> bool:
    return count <= planned.kept_rows and count * planned.size**2 <= _MAX_COST


def _kinds(planned: PlannedSlice, rows: Rows, width: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's kind, and a row of each kind; None if matrices this wide would not pay."""
    size = planned.size
    count = len(rows.steps)
    if len(rows.likelihoods) or count < 4 * size or size * width > planned.cost:
        return None
    most = min(count / 2, _MATRIX_BYTES / (8 * width), _MAX_COST / planned.cost) / size
    keys = np.minimum(rows.steps, len(planned.trees) - 1)
    span = len(planned.trees)
    for column, states in zip(rows.indices.T, planned.graph.sizes.tolist(), strict=False):
        if column.max() < 0:
            continue
        keys *= states + 1
        keys += column
        keys += 1
        if (span := span * (states + 1)) > _MAX_KEYS:
            distinct, keys = np.unique(keys, return_inverse=True)
            if (span := len(distinct)) > most:
                return None
    kinds, examples = _numbered(keys, span)
    return (kinds, examples) if len(examples) <= most else None


def _numbered(keys: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """The rank of each key among those that occur, and a position of each of those. Needs no sorting."""
    positions = np.full(span, -1)
    positions[keys] = np.arange(len(keys))
    return (np.cumsum(positions >= 0) - 1)[keys], positions[positions >= 0]
