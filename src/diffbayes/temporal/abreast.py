"""Filtering many sequences of a small network abreast, in NumPy, which saves loading the compiled code."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from diffbayes.inference.chains import StepAnswers, Tape, interface
from diffbayes.labels import Label
from diffbayes.network.slices import Slices

_MOST_STATES = 32  # joint ones; up to here, a row costs less than reading it from a file
_FEWEST_ROWS = 256  # for each step, to pay for NumPy's calls
_SMALLEST = 1e-100  # a product of three such numbers still has its digits


def _members(net: Slices) -> list[tuple[int, int]]:
    """The variables of a step, and the earlier ones that it hands on."""
    handed_on = [(v, lag - 1) for v, lag in interface(net, ()) if lag > 1]
    return [*((v, 0) for v in range(len(net.variables))), *handed_on]


def is_small(net: Slices) -> bool:
    sizes = [len(net.states[net.variables[v]]) for v, _ in _members(net)]
    return max(math.prod(sizes), len(sizes)) <= _MOST_STATES


@lru_cache(maxsize=4)
def _matrices(net: Slices) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """From a belief to a step's joint states, by stage; from those to each variable and the next belief."""
    sizes = [len(own) for own in net.states.values()]
    positions = net.first._variable_labels.positions

    def joint(members: list[tuple[int, int]]) -> dict[tuple[int, int], np.ndarray]:
        shape = [sizes[v] for v, _ in members]
        strides = [math.prod(shape[at + 1 :]) for at in range(len(shape))]
        numbers = np.arange(math.prod(shape))
        return {own: numbers // stride % sizes[own[0]] for own, stride in zip(members, strides, strict=True)}

    past = joint(interface(net, ()))
    now = joint(_members(net))
    shape = math.prod(sizes[v] for v, _ in past), len(now[0, 0])
    agrees = np.ones(shape)
    onward = np.ones(shape)
    for (v, lag), states in past.items():
        agrees *= states[:, None] == now[v, lag] if (v, lag) in now else 1
        onward *= states[:, None] == now[v, lag - 1]
    given = now | {member: states[:, None] for member, states in past.items()}
    entries = [tied.table[tuple(given[positions[v], lag] for v, lag in tied.family)] for tied in net._tied]
    moves = [
        math.prod((entries[at] for at in net._serving(step).values()), start=agrees)
        for step in range(net.order + 1)
    ]
    return moves, [np.eye(size)[:, now[v, 0]] for v, size in enumerate(sizes)], onward


def advanced(net: Slices, tape: Tape, targets: Sequence[Label], beliefs: np.ndarray) -> StepAnswers | None:
    """As `ChainEngine.advance`. None leaves the beliefs to that: with few sequences, or extreme numbers."""
    firsts = np.flatnonzero(np.diff(tape.owners, prepend=-1))
    lengths = np.diff(firsts, append=len(tape.owners))
    if len(tape.likelihoods) or len(tape.owners) < _FEWEST_ROWS * lengths.max(initial=0):
        return None
    moves, marginals, onward = _matrices(net)
    if any(map(_is_extreme, moves)):
        return None
    positions = net.first._variable_labels.positions
    asked = np.vstack([np.empty((0, onward.shape[1])), *(marginals[positions[v]] for v in targets)])
    # The last column, which a gap's -1 takes, allows all.
    allowed = [np.vstack([own, np.ones(own.shape[1])]).T for own in marginals]
    observed = np.flatnonzero([column.max(initial=-1) >= 0 for column in tape.states.T])
    order = np.argsort(-lengths, kind="stable")
    firsts = firsts[order]
    lengths = lengths[order]
    values = beliefs[tape.owners[firsts]].T.copy()
    values[:, tape.steps[firsts] == 0] = np.eye(len(values), 1)
    out = np.empty((1 + len(asked), len(tape.owners)))
    for step in range(lengths.max(initial=0)):
        rows = firsts[lengths > step] + step
        before = values[:, : len(rows)]
        joint = moves[-1].T @ before
        for stage in range(net.order):
            if (is_early := tape.steps[rows] == stage).any():
                joint[:, is_early] = moves[stage].T @ before[:, is_early]
        for v in observed:
            joint *= allowed[v].take(tape.states[rows, v], axis=1)
        totals = joint.sum(axis=0)
        if _is_extreme(before) or not totals.all():
            return None
        joint /= totals
        out[0, rows] = np.log(totals)
        out[1:, rows] = asked @ joint
        values[:, : len(rows)] = onward @ joint
    beliefs[tape.owners[firsts]] = values.T
    return StepAnswers(out[0], out[1:].T, {})


def _is_extreme(values: np.ndarray) -> bool:
    return bool(((values < _SMALLEST) & (values > 0)).any())
