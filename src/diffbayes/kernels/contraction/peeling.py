"""The parts of one case that need no step. Laying a small step out takes far longer than its arithmetic.

A table with one open variable is multiplied into that variable's weights. So is one with two, after summing
out the one that is in no other table. That repeats, until every branch that hangs by one variable is gone.
"""

from typing import Any, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import record
from diffbayes.kernels.contraction.domains import SAFE, Domains
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.jit import inlined, short_loops, subroutine

_ROUNDING = 3e-16  # of a column's sum. If that is 1, the weights stay ones and need no indicator

# A table as a matrix, from its `inner` variable to its `outer` one, which is -1 if it has none.
BRANCH = record([(name, np.int64) for name in ("start", "inner", "inner_stride", "outer", "outer_stride")])


class Case(NamedTuple):
    """Peeling overwrites its `weights`, and which leaves are `active` and `wanted`."""

    entries: np.ndarray
    weights: np.ndarray
    domains: Domains
    active: np.ndarray
    wanted: np.ndarray


@subroutine
def peel(graph: FactorGraph, case: Case, uses: np.ndarray, branches: np.ndarray, trial: np.ndarray) -> int:
    """Returns how many `branches` there are. `uses` are (variables, 2) zeros; `trial` is as the weights."""
    short_loops()
    factors = len(case.active) - len(uses)
    count = 0
    for factor in range(factors):
        for at in range(graph.starts[factor], graph.starts[factor + 1] if case.active[factor] else 0):
            uses[graph.members[at], 0] += 1  # a variable's tables,
            uses[graph.members[at], 1] += factor  # and the sum of their numbers, which tells the last
    for first in range(factors):
        factor = first
        while case.active[factor] and _is_branch(graph, case.domains, factor, uses, branches[count]):
            branch = branches[count]
            if not _absorb(graph, case, branch, trial):
                break
            case.active[factor] = False
            uses[branch.inner, 0] -= 1
            uses[branch.inner, 1] -= factor
            if branch.outer >= 0:
                case.active[factors + branch.outer] = False
                case.wanted[factors + branch.inner] |= case.wanted[factors + branch.outer]
                count += case.wanted[factors + branch.outer]
            factor = uses[branch.inner, 1] if uses[branch.inner, 0] == 1 else factor
    return count


@inlined
def _is_branch(graph: FactorGraph, domains: Domains, factor: int, uses: np.ndarray, branch: Any) -> bool:
    short_loops()
    branch.start = graph.entry_starts[factor]
    branch.inner = -1
    branch.outer = -1
    stride = 1
    for at in range(graph.starts[factor + 1] - 1, graph.starts[factor] - 1, -1):
        v = graph.members[at]
        if domains.counts[v] == 1:
            branch.start += stride * domains.states[graph.state_starts[v]]
        elif branch.outer < 0 and uses[v, 0] == 1:
            branch.outer = v
            branch.outer_stride = stride
        elif branch.inner < 0:
            branch.inner = v
            branch.inner_stride = stride
        else:
            return False
        stride *= graph.sizes[v]
    if branch.inner < 0:
        branch.inner = branch.outer
        branch.inner_stride = branch.outer_stride
        branch.outer = -1
    return bool(branch.inner >= 0)


@inlined
def _kept(graph: FactorGraph, domains: Domains, v: int) -> tuple[int, np.ndarray]:
    """Where a variable's weights start, and the states that it keeps."""
    start = graph.state_starts[v]
    return start, domains.states[start : start + domains.counts[v]]


@inlined
def _is_safe(a: float, b: float) -> bool:
    return (a == 0) | (b == 0) | ((a * b > 1 / SAFE) & (a * b < SAFE))


@inlined
def _message(graph: FactorGraph, case: Case, branch: Any, state: int) -> float:
    """The branch's sum for a state of its inner variable. NaN if a term is out of range."""
    short_loops()
    row = branch.start + state * branch.inner_stride
    if branch.outer < 0:
        return float(case.entries[row])
    start, states = _kept(graph, case.domains, branch.outer)
    total = 0.0
    is_safe = True
    for own in states:
        entry = case.entries[row + own * branch.outer_stride]
        weight = case.weights[start + own]
        total = total + entry * weight
        is_safe = is_safe & _is_safe(entry, weight)
    return np.nan if not is_safe else 1.0 if abs(total - 1) < _ROUNDING else total


@inlined
def _absorb(graph: FactorGraph, case: Case, branch: Any, trial: np.ndarray) -> bool:
    """False, with nothing changed, if the numbers need a sweep's rescaling."""
    short_loops()
    start, states = _kept(graph, case.domains, branch.inner)
    for state in states:
        message = trial[state] = _message(graph, case, branch, state)
        if np.isnan(message) or not _is_safe(message, case.weights[start + state]):
            return False
    for state in states:
        case.weights[start + state] *= trial[state]
    return True


@subroutine
def drop_indicators(graph: FactorGraph, case: Case, uses: np.ndarray, marginals: np.ndarray) -> float:
    """Drop those of ones, where two tables remain to sum the variable out, and those that have no table left.

    The latter get their `marginals`. Returns the logarithm of the product of their sums.
    """
    short_loops()
    factors = len(case.active) - len(uses)
    log_product = 0.0
    for v in range(len(uses)):
        if not case.active[factors + v]:
            continue
        start, states = _kept(graph, case.domains, v)
        is_needed = uses[v, 0] == 1
        for state in states:
            is_needed |= case.weights[start + state] != 1
        if not uses[v, 0]:
            for state in states:
                marginals[start + state] = case.weights[start + state]
            is_needed = False
            log_product = log_product + np.log(_normalise(marginals, start, states))
        case.active[factors + v] = is_needed
    return log_product


@subroutine
def unpeel(graph: FactorGraph, case: Case, branches: np.ndarray, marginals: np.ndarray) -> None:
    """Give each outer variable its marginal, from the inner one's."""
    short_loops()
    for branch in branches[::-1]:
        inner, inner_states = _kept(graph, case.domains, branch.inner)
        start, states = _kept(graph, case.domains, branch.outer)
        for state in inner_states:
            row = branch.start + state * branch.inner_stride
            share = marginals[inner + state]
            share = share / _message(graph, case, branch, state) if share else 0.0
            for own in states:
                term = case.entries[row + own * branch.outer_stride] * case.weights[start + own]
                marginals[start + own] += term * share
        _normalise(marginals, start, states)


@inlined
def _normalise(marginals: np.ndarray, start: int, states: np.ndarray) -> float:
    short_loops()
    total = 0.0
    for state in states:
        total += marginals[start + state]
    for state in states:
        marginals[start + state] /= total
    return total
