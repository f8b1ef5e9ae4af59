"""Joint states for one case: the best one, or draws in proportion to their terms."""

import math

import numpy as np

from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import fold_slices
from diffbayes.contraction.sums import linear_sweep, one_case
from diffbayes.kernels.contraction.backtrack import backtrack
from diffbayes.kernels.contraction.logspace import log_forward, log_results
from diffbayes.kernels.contraction.sweep import STOP

_CELLS_AT_ONCE = 1 << 20

Scored = tuple[float, np.ndarray]


def maximise(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, over: np.ndarray | None = None
) -> Scored | None:
    """The logarithm of the largest term and its states, or None if every term is zero.

    With `over`, the other variables are summed out first, and their states in the result mean nothing.
    """
    job = problem.job(weights, active, late=over, in_logs=True)
    maximised = problem.all_leaves if over is None else over

    def run(number: int, control: np.ndarray) -> Scored | None:
        assert job is not None
        if not (laid_out := problem.program(job, number, problem.no_leaves)):
            return None
        program, domains = laid_out
        best = np.empty((1, len(domains.counts)), np.int32)
        with problem.workspaces.borrowed(program.workspace) as work:
            log_forward(program, problem.entries, weights, maximised, work, control)
            if control[STOP]:
                return None
            backtrack(problem.graph, domains, program, work, True, np.empty((0, 0)), best)
            log_best = log_results(program, work)[0]
        return (log_best, best[0]) if log_best > -math.inf else None

    return job and fold_slices(job, run, lambda a, b: b if b[0] > a[0] else a, problem.progress)


def draw(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray | None:
    """(count, variables) independent joint states, or None if every term is zero."""
    job = problem.job(weights, active, threaded=False)  # so that a seed gives the same draws on any machine
    draws = np.zeros((count, len(problem.graph.sizes)), np.int32)
    log_so_far = -math.inf

    def run(number: int, control: np.ndarray) -> bool | None:
        nonlocal log_so_far
        assert job is not None
        if not (laid_out := problem.program(job, number, problem.no_leaves)):
            return None
        program, domains = laid_out
        with problem.workspaces.borrowed(program.workspace) as work:
            inputs, out = one_case(problem, weights, False)
            logs = linear_sweep(program, inputs, False, work, out, control)
            if logs is None:
                log_forward(program, problem.entries, weights, problem.no_leaves, work, control)
            if control[STOP] or (log_total := (logs or log_results(program, work))[0]) == -math.inf:
                return None
            # Reservoir sampling: a slice takes over each draw with its share of the sum so far.
            log_so_far = float(np.logaddexp(log_so_far, log_total))
            rows = np.flatnonzero(rng.random(count) < math.exp(log_total - log_so_far))
            for part in np.array_split(rows, 1 + len(rows) * draws.shape[1] // _CELLS_AT_ONCE):
                fresh = np.empty((len(part), draws.shape[1]), np.int32)
                backtrack(problem.graph, domains, program, work, logs is None, rng.random(fresh.shape), fresh)
                draws[part] = fresh
        return True

    return draws if job and fold_slices(job, run, max, problem.progress) else None
