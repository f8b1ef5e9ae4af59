"""The sum for one case, with its marginals or its derivatives."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.planning.planner import memory_of
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import fold_slices, new_control
from diffbayes.kernels.contraction.layout import lay_out
from diffbayes.kernels.contraction.logspace import log_forward, log_results, log_reverse
from diffbayes.kernels.contraction.program import Program
from diffbayes.kernels.contraction.sweep import STOP, SweepInputs, SweepOutputs, sweep
from diffbayes.kernels.contraction.tree import STEP_COST

LOG_2 = math.log(2)
_ONE_SHARE, _NOTHING, _UNWATCHED = np.ones(1), np.zeros(0), new_control()
# What cutting a plan down to one case takes, apart from its steps.
JOB_COST = 4e4
_PART_COST = 3e5  # of one more job for derivatives, with the logarithms of its results


class ContractionResult(NamedTuple):
    """The logarithm of the sum, and one number for each weight and, if any is wanted, each table entry."""

    log_total: float
    states: np.ndarray
    entries: np.ndarray


def is_quick(problem: Problem) -> bool:
    """Whether running the whole plan as it stands is quicker than cutting it down for a case."""
    tree = problem.tree
    if tree is None or memory_of(tree) > problem.limits.memory:
        return False
    fixed = STEP_COST * len(tree.pairs)
    return bool(tree.cost - fixed < JOB_COST + fixed < 1e8)


def whole_marginals(problem: Problem, weights: np.ndarray) -> ContractionResult:
    """Every variable's marginal from the whole plan, which must be quick: one kernel call."""
    program = problem.programs.get(None)
    if program is None:
        assert problem.tree is not None
        wanted, domains = problem.leaves(False, True), problem.all_states()
        program = lay_out(problem.graph, problem.tree, domains, wanted, problem.no_leaves, 1)
        problem.programs[None] = program
    return _run(problem, program, weights, False, False, _UNWATCHED)


def whole_shares(problem: Problem, weights: np.ndarray, factor: int) -> ContractionResult:
    """As `whole_marginals`, but for the entries of one factor."""
    program = problem.programs.get(key := ("factor", factor))
    if program is None:
        assert problem.tree is not None
        wanted = problem.no_leaves.copy()
        wanted[factor] = True
        program = lay_out(problem.graph, problem.tree, problem.all_states(), wanted, problem.no_leaves, 1)
        problem.programs[key] = program
    return _run(problem, program, weights, True, False, _UNWATCHED)


def marginals(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult:
    """The share of the sum that each entry of the `wanted` leaves has. Meaningless if the sum is zero."""

    def merge(a: ContractionResult, b: ContractionResult) -> ContractionResult:
        if min(a.log_total, b.log_total) == -math.inf:
            return a if a.log_total > b.log_total else b
        log_total = float(np.logaddexp(a.log_total, b.log_total))
        x, y = math.exp(a.log_total - log_total), math.exp(b.log_total - log_total)
        x, y = x / (x + y), y / (x + y)
        return ContractionResult(
            log_total, np.minimum(x * a.states + y * b.states, 1), x * a.entries + y * b.entries
        )

    foldable = ~wanted
    foldable[problem.factors :] = True  # a variable's only state has the whole share
    job = problem.job(weights, active, foldable=foldable)
    tables_wanted = bool(wanted[: problem.factors].any())

    def run(number: int, control: np.ndarray) -> ContractionResult | None:
        assert job is not None
        laid_out = problem.program(job, number, wanted)
        return laid_out and _run(problem, laid_out[0], weights, tables_wanted, False, control)

    if job is None or (result := fold_slices(job, run, merge, problem.progress)) is None:
        return ContractionResult(-math.inf, np.full(len(weights), np.nan), np.zeros(len(problem.entries)))
    result.states[job.settled] = 1.0
    return ContractionResult(result.log_total + job.log_scale, result.states, result.entries)


def log_derivatives(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, wanted: np.ndarray
) -> ContractionResult:
    """The logarithm of the sum's derivative by each entry of the `wanted` leaves, zero entries included."""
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
    tree, best = problem.tree, [wanted]
    if tree is None or tree.reducible < tree.cost / 2 or wanted[: problem.factors].any():
        return best
    has_zeros = np.minimum.reduceat(weights, problem.graph.state_starts[:-1]) == 0
    findings, least = problem.factors + np.flatnonzero(has_zeros & wanted[problem.factors :]), math.inf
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
        if (cost := count * (cost + _PART_COST)) >= least:
            break
        best, least = parts, cost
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
    if (job := problem.job(kept, active, keep_zeros=tables_wanted, foldable=~wanted)) is None:
        return ContractionResult(
            -math.inf, np.full(len(weights), -np.inf), np.full(len(problem.entries), -np.inf)
        )

    def run(number: int, control: np.ndarray) -> ContractionResult | None:
        laid_out = problem.program(job, number, wanted)
        return laid_out and _run(problem, laid_out[0], weights, tables_wanted, True, control)

    result = fold_slices(job, run, merge, problem.progress)
    assert result is not None
    return ContractionResult(
        result.log_total + job.log_scale, result.states + job.log_scale, result.entries + job.log_scale
    )


def kept_states(problem: Problem, weights: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Not zero for the states that derivatives need: a wanted variable has one by each of its weights."""
    return np.where(np.repeat(wanted[problem.factors :], problem.graph.sizes), 1.0, weights)


def linear_sweep(
    program: Program,
    inputs: SweepInputs,
    derivatives: bool,
    work: np.ndarray,
    out: SweepOutputs,
    control: np.ndarray,
) -> tuple[float, float] | None:
    """Sweep one case. Gives the logarithms of the sum and of the derivatives' unit; None if out of range."""
    if not sweep(program.nodes, program.offsets, inputs, derivatives, work, out, control):
        return None
    (fraction, power), exponent = math.frexp(out.mantissas[0]), out.exponents.item()
    if fraction == 0:
        return -math.inf, exponent * LOG_2
    log_total = math.log(2 * fraction) + (exponent + power - 1) * LOG_2
    return log_total, log_total


def one_case(problem: Problem, weights: np.ndarray, tables_wanted: bool) -> tuple[SweepInputs, SweepOutputs]:
    entries = np.zeros(len(problem.entries)) if tables_wanted else _NOTHING
    out = SweepOutputs(np.empty(1), np.zeros(1), np.zeros(len(weights)), entries)
    return SweepInputs(problem.entries, weights, _ONE_SHARE, 1), out


def _log(values: np.ndarray) -> np.ndarray:
    """Most derivatives are zero, whose logarithm takes the processor far longer than any other."""
    logs, places = np.full(len(values), -np.inf), np.flatnonzero(values != 0)
    logs[places] = np.log(values[places])
    return logs


def _run(
    problem: Problem,
    program: Program,
    weights: np.ndarray,
    tables: bool,
    derivatives: bool,
    control: np.ndarray,
) -> ContractionResult:
    """Marginals, or with `derivatives` their logarithms; in log space if float64 is too narrow."""
    inputs, out = one_case(problem, weights, tables)
    work, states, entries = problem.workspaces.take(program.workspace), out.states, out.entries
    logs = linear_sweep(program, inputs, derivatives, work, out, control)
    if in_logs := logs is None:
        states[:], entries[:] = -np.inf, -np.inf
        log_forward(program, problem.entries, weights, problem.no_leaves, work, control)
        logs = (-math.inf, 0.0) if control[STOP] else log_results(program, work)
        log_reverse(program, work, states, entries, control)
    problem.workspaces.give_back(work)
    assert logs is not None
    if not (in_logs or derivatives):
        return ContractionResult(logs[0], states, entries)
    with np.errstate(divide="ignore", invalid="ignore"):
        if derivatives:
            return ContractionResult(
                logs[0], *((x if in_logs else _log(x)) + logs[1] for x in (states, entries))
            )
        states, entries = (
            np.exp(states + np.log(weights)),
            np.exp(entries + np.log(problem.entries[: len(entries)])),
        )
        totals = np.repeat(np.add.reduceat(states, problem.graph.state_starts[:-1]), problem.graph.sizes)
    return ContractionResult(logs[0], states / np.where(totals > 0, totals, 1), entries)
