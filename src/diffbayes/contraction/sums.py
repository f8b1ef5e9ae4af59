"""The sum for one case, with its marginals or its derivatives."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from diffbayes.contraction import plain
from diffbayes.contraction.paths import PART_COST
from diffbayes.contraction.problem import Problem, Sweep
from diffbayes.contraction.running import new_control
from diffbayes.contraction.tensors import Arithmetic
from diffbayes.kernels.contraction.cases import sum_each
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.logspace import log_forward, log_results, log_reverse
from diffbayes.kernels.contraction.sweep import STOP, SweepInputs, SweepOutputs, sweep
from diffbayes.runtime import warmup

LOG_2 = math.log(2)
_ONE_SHARE = np.ones(1)
_NOTHING = np.zeros(0)
_UNCUT = Domains(_NOTHING, _NOTHING)
_UNWATCHED = new_control()


class ContractionResult(NamedTuple):
    """The logarithm of the sum, and one number for each weight and, if any is wanted, each table entry."""

    log_total: float
    states: np.ndarray
    entries: np.ndarray


def plain_marginals(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult | None:
    """As `marginals`, in NumPy. None once the kernels have taken over."""

    def work(sweep: plain.PlainSweep, arithmetic: Arithmetic) -> ContractionResult:
        if (log_total := sweep.forward(arithmetic)) == -math.inf:
            return _zero_sum(problem, weights)
        result = _filled(problem, log_total, wanted, 0.0)
        sweep.write_marginals(wanted, result.states, result.entries)
        return result

    return None if warmup.is_over else plain.attempt(problem, weights, active, work)


def _plain_log_derivatives(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult | None:
    def work(sweep: plain.PlainSweep, arithmetic: Arithmetic) -> ContractionResult:
        result = _filled(problem, sweep.forward(arithmetic), wanted, -math.inf)
        sweep.write_log_derivatives(wanted, result.states, result.entries)
        return result

    return plain.attempt(problem, weights, active, work, kept=kept_states(problem, weights, wanted))


def _filled(problem: Problem, log_total: float, wanted: np.ndarray, nothing: float) -> ContractionResult:
    entries = np.full(len(problem.entries) if wanted[: problem.factors].any() else 0, nothing)
    return ContractionResult(log_total, np.full(problem.graph.state_starts[-1], nothing), entries)


def _zero_sum(problem: Problem, weights: np.ndarray) -> ContractionResult:
    return ContractionResult(-math.inf, np.full(len(weights), np.nan), np.zeros(len(problem.entries)))


def cheap_marginals(
    problem: Problem, weights: np.ndarray, actives: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log sum and the variables' marginals for each row of `weights` and `actives`, in one kernel call.

    A sum is NaN where the whole plan, cut down, will not do. `actives` are overwritten.
    """
    planned, room = problem.cheap_cases
    with problem.workspaces.borrowed(room) as work:
        states = np.zeros(weights.shape)
        return sum_each(planned, weights, actives, wanted, work[:room], states), states


def whole_marginals(problem: Problem, weights: np.ndarray, wanted: np.ndarray) -> ContractionResult:
    """As `marginals`, from the whole plan, which must be quick: one kernel call."""
    assert problem.tree is not None
    program = problem.whole_program(problem.tree, wanted, problem.no_leaves, 1)
    with problem.workspaces.borrowed(program.workspace) as work:
        return _run(problem, weights, wanted, False, Sweep(program, _UNCUT, work, _UNWATCHED))


def marginals(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult:
    """The share of the sum that each entry of the `wanted` leaves has. Meaningless if the sum is zero."""
    if found := plain_marginals(problem, weights, active, wanted):
        return found
    if problem.tree is not None and not np.count_nonzero(wanted[: problem.factors]):
        (log_total,), (states,) = cheap_marginals(
            problem, weights[None], problem.with_units(active)[None].copy(), wanted
        )
        if not math.isnan(log_total):
            return (
                ContractionResult(float(log_total), states, _NOTHING)
                if log_total > -math.inf
                else _zero_sum(problem, weights)
            )
    return job_marginals(problem, weights, active, wanted)


def job_marginals(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult:
    """As `marginals`, for a case that may need a plan of its own, slices or logarithms."""

    def merge(a: ContractionResult, b: ContractionResult) -> ContractionResult:
        if min(a.log_total, b.log_total) == -math.inf:
            return a if a.log_total > b.log_total else b
        log_total = float(np.logaddexp(a.log_total, b.log_total))
        x = math.exp(a.log_total - log_total)
        y = math.exp(b.log_total - log_total)
        x, y = x / (x + y), y / (x + y)
        return ContractionResult(
            log_total, np.minimum(x * a.states + y * b.states, 1), x * a.entries + y * b.entries
        )

    foldable = ~wanted
    foldable[problem.factors :] = True  # a variable's only state has the whole share
    job = problem.job(weights, active, foldable=foldable)
    result = problem.fold(job, wanted, partial(_run, problem, weights, wanted, False), merge)
    if job is None or result is None:
        return _zero_sum(problem, weights)
    result.states[job.settled] = 1.0
    return ContractionResult(result.log_total + job.log_scale, result.states, result.entries)


def log_derivatives(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult:
    """The logarithm of the sum's derivative by each entry of the `wanted` leaves, zero entries included."""
    if not warmup.is_over and (found := _plain_log_derivatives(problem, weights, active, wanted)):
        return found
    first, *others = (
        _log_derivatives(problem, weights, active, part) for part in _parts(problem, weights, active, wanted)
    )
    for other in others:
        np.maximum(first.states, other.states, out=first.states)
    return first


def _parts(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> list[np.ndarray]:
    """The `wanted` leaves, in as many parts as cost least.

    A finding is sliced out of all parts but its own.
    """
    tree = problem.tree
    best = [wanted]
    if tree is None or tree.reducible < tree.cost / 2 or wanted[: problem.factors].any():
        return best
    has_zeros = np.minimum.reduceat(weights, problem.graph.state_starts[:-1]) == 0
    findings = problem.factors + np.flatnonzero(has_zeros & wanted[problem.factors :])
    least = math.inf
    if len(findings) < 2:
        return best
    for count in (1, 2, 3, 5, 8):
        if count > len(findings):
            break
        parts = [problem.no_leaves.copy() for _ in range(count)]
        parts[0] |= wanted
        parts[0][findings] = False
        for at, part in enumerate(parts):
            part[findings[at::count]] = True
        cost, reducible = problem.cut_cost(kept_states(problem, weights, parts[0]), active)
        if (cost := count * (cost + PART_COST)) >= least:
            break
        best = parts
        least = cost
        if count * reducible < least / 2:  # the steps, which each part repeats, now take most of the time
            break
    return best


def _log_derivatives(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult:
    def merge(a: ContractionResult, b: ContractionResult) -> ContractionResult:
        log_total = float(np.logaddexp(a.log_total, b.log_total))
        return ContractionResult(
            log_total, np.logaddexp(a.states, b.states), np.logaddexp(a.entries, b.entries)
        )

    kept = kept_states(problem, weights, wanted)
    tables_wanted = bool(wanted[: problem.factors].any())
    # A state that zeros rule out, whatever the wanted weights are, has no derivative by those either.
    job = problem.job(kept, active, keep_zeros=tables_wanted, foldable=~wanted)
    result = problem.fold(job, wanted, partial(_run, problem, weights, wanted, True), merge)
    if job is None or result is None:
        return ContractionResult(
            -math.inf, np.full(len(weights), -np.inf), np.full(len(problem.entries), -np.inf)
        )
    return ContractionResult(
        result.log_total + job.log_scale, result.states + job.log_scale, result.entries + job.log_scale
    )


def kept_states(problem: Problem, weights: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Not zero for the states that derivatives need: a wanted variable has one by each of its weights."""
    return np.where(np.repeat(wanted[problem.factors :], problem.graph.sizes), 1.0, weights)


def linear_sweep(
    problem: Problem, weights: np.ndarray, laid_out: Sweep, *, tables: bool, derivatives: bool
) -> tuple[float, float, SweepOutputs] | None:
    """The logarithms of the sum and of the derivatives' unit, and the outputs. None if out of range."""
    program, _, work, control = laid_out
    inputs = SweepInputs(problem.entries, weights, _ONE_SHARE, 1)
    entries = np.zeros(len(problem.entries)) if tables else _NOTHING
    out = SweepOutputs(np.empty(1), np.zeros(1), np.zeros(len(weights)), entries)
    if not sweep(program.nodes, program.offsets, inputs, derivatives, work, out, control):
        return None
    fraction, power = math.frexp(out.mantissas[0])
    exponent = out.exponents.item()
    if fraction == 0:
        return -math.inf, exponent * LOG_2, out
    log_total = math.log(2 * fraction) + (exponent + power - 1) * LOG_2
    return log_total, log_total, out


def _log(values: np.ndarray) -> np.ndarray:
    """Most derivatives are zero, whose logarithm takes the processor far longer than any other."""
    logs = np.full(len(values), -np.inf)
    places = np.flatnonzero(values != 0)
    logs[places] = np.log(values[places])
    return logs


def _run(
    problem: Problem, weights: np.ndarray, wanted: np.ndarray, derivatives: bool, laid_out: Sweep
) -> ContractionResult:
    """Marginals, or with `derivatives` their logarithms; in log space if float64 is too narrow."""
    tables = bool(np.count_nonzero(wanted[: problem.factors]))
    if linear := linear_sweep(problem, weights, laid_out, tables=tables, derivatives=derivatives):
        log_total, log_unit, out = linear
        if derivatives:
            return ContractionResult(log_total, _log(out.states) + log_unit, _log(out.entries) + log_unit)
        return ContractionResult(log_total, out.states, out.entries)
    program, _, work, control = laid_out
    states = np.full(len(weights), -np.inf)
    entries = np.full(len(problem.entries) if tables else 0, -np.inf)
    log_forward(program, problem.entries, weights, problem.no_leaves, work, control)
    log_total, log_unit = (-math.inf, 0.0) if control[STOP] else log_results(program, work)
    log_reverse(program, work, states, entries, control)
    if derivatives:
        return ContractionResult(log_total, states + log_unit, entries + log_unit)
    with np.errstate(divide="ignore", invalid="ignore"):
        states = np.exp(states + np.log(weights))
        entries = np.exp(entries + np.log(problem.entries[: len(entries)]))
        totals = np.repeat(np.add.reduceat(states, problem.graph.state_starts[:-1]), problem.graph.sizes)
    return ContractionResult(log_total, states / np.where(totals > 0, totals, 1), entries)
