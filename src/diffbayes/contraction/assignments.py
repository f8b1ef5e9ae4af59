"""Joint states for one case: the best ones, or draws in proportion to their terms."""

import heapq
import math

import numpy as np

from diffbayes.contraction.problem import Problem, Sweep
from diffbayes.contraction.sums import linear_sweep
from diffbayes.kernels.contraction.backtrack import backtrack
from diffbayes.kernels.contraction.logspace import log_forward, log_results
from diffbayes.kernels.contraction.ranking import backtrack_ranked
from diffbayes.kernels.contraction.sweep import STOP

_CELLS_AT_ONCE = 1 << 20

Scored = tuple[float, np.ndarray]


def largest_terms(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, over: np.ndarray | None, count: int
) -> list[Scored]:
    """The logarithms and the states of the `count` largest terms, or of all that are not zero, best first.

    With `over`, the other variables are summed out first, and have no state in the result.

    One sweep serves all (Lawler, 1972; Nilsson, 1998). A term is a rank for each step. Its successors raise
    one rank, at its last raised step or at one reached later. So each term has one predecessor, which is no
    smaller, and a heap gives them in order.
    """
    maximised = np.ones(len(problem.graph.sizes), bool) if over is None else over
    starts = problem.graph.state_starts[:-1][maximised]

    def in_order(sweep: Sweep) -> list[Scored]:
        program, domains, work, control = sweep
        log_forward(program, problem.entries, weights, maximised, work, control)
        found: list[Scored] = []
        log_best = -np.inf if control[STOP] else log_results(program, work)[0]
        waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())] if log_best > -np.inf else []
        while waiting and not control[STOP]:
            loss, raised = heapq.heappop(waiting)
            ranks = np.bincount(np.array(raised, np.int64), minlength=len(program.nodes))
            choice, gaps = backtrack_ranked(program, domains.counts, maximised, work, ranks)
            found.append((log_best - loss, domains.states[starts + choice[maximised]]))
            if not (wanted := count - len(found)):
                break
            steps = np.flatnonzero((gaps[: raised[-1] + 1] if raised else gaps) < np.inf)
            for step in steps[np.argsort(gaps[steps], kind="stable")[:wanted]].tolist():
                heapq.heappush(waiting, (loss + float(gaps[step]), (*raised, step)))
            if len(waiting) > 2 * wanted:
                waiting = heapq.nsmallest(wanted, waiting)
        return found

    def merge(a: list[Scored], b: list[Scored]) -> list[Scored]:
        return sorted(a + b, key=lambda term: -term[0])[:count]

    job = problem.job(weights, active, late=over, in_logs=True)
    return problem.fold(job, problem.no_leaves, in_order, merge) or []


def draw(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray | None:
    """(count, variables) independent joint states, or None if every term is zero."""
    job = problem.job(weights, active, threaded=False)  # so that a seed gives the same draws on any machine
    draws = np.zeros((count, len(problem.graph.sizes)), np.int32)
    log_so_far = -math.inf

    def run(sweep: Sweep) -> bool:
        nonlocal log_so_far
        program, domains, work, control = sweep
        linear = linear_sweep(problem, weights, sweep, tables=False, derivatives=False)
        if linear is None:
            log_forward(program, problem.entries, weights, problem.no_leaves, work, control)
        if control[STOP] or (log_total := (linear or log_results(program, work))[0]) == -math.inf:
            return False
        # Reservoir sampling: a slice takes over each draw with its share of the sum so far.
        log_so_far = float(np.logaddexp(log_so_far, log_total))
        rows = np.flatnonzero(rng.random(count) < math.exp(log_total - log_so_far))
        for part in np.array_split(rows, 1 + len(rows) * draws.shape[1] // _CELLS_AT_ONCE):
            fresh = np.empty((len(part), draws.shape[1]), np.int32)
            backtrack(problem.graph, domains, program, work, linear is None, rng.random(fresh.shape), fresh)
            draws[part] = fresh
        return True

    return draws if problem.fold(job, problem.no_leaves, run, max) else None
