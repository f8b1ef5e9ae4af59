"""The k largest terms, from one sweep (Lawler, 1972; Nilsson, 1998).

A term is a rank for each step. Its successors raise one rank, at its last raised step or at one reached
later. So each term has one predecessor, which is no smaller, and a heap gives them in order.
"""

import heapq

import numpy as np

from diffbayes.contraction.assignments import Scored
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import fold_slices
from diffbayes.kernels.contraction.domains import Domains
from diffbayes.kernels.contraction.logspace import log_forward, log_results
from diffbayes.kernels.contraction.program import Program
from diffbayes.kernels.contraction.ranking import backtrack_ranked
from diffbayes.kernels.contraction.sweep import STOP


def largest_terms(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, over: np.ndarray | None, count: int
) -> list[Scored]:
    """As `maximise`, for the `count` largest terms, or all that are not zero. States are of `over` alone."""
    job = problem.job(weights, active, late=over, in_logs=True)
    maximised = np.ones(len(problem.graph.sizes), bool) if over is None else over
    starts = problem.graph.state_starts[:-1][maximised]

    def in_order(program: Program, domains: Domains, work: np.ndarray, control: np.ndarray) -> list[Scored]:
        found: list[Scored] = []
        log_best = log_results(program, work)[0]
        waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())] if log_best > -np.inf else []
        while waiting and len(found) < count and not control[STOP]:
            loss, raised = heapq.heappop(waiting)
            ranks = np.bincount(np.array(raised, np.int64), minlength=len(program.nodes))
            choice, gaps = backtrack_ranked(program, domains.counts, maximised, work, ranks)
            found.append((log_best - loss, domains.states[starts + choice[maximised]]))
            gaps, wanted = gaps[: raised[-1] + 1] if raised else gaps, count - len(found)
            steps = np.flatnonzero(gaps < np.inf)
            for step in steps[np.argsort(gaps[steps], kind="stable")[:wanted]].tolist():
                heapq.heappush(waiting, (loss + float(gaps[step]), (*raised, step)))
            if len(waiting) > 2 * wanted:
                waiting = heapq.nsmallest(wanted, waiting)
        return found

    def run(number: int, control: np.ndarray) -> list[Scored] | None:
        assert job is not None
        if not (laid_out := problem.program(job, number, problem.no_leaves)):
            return None
        with problem.workspaces.borrowed(laid_out[0].workspace) as work:
            log_forward(laid_out[0], problem.entries, weights, maximised, work, control)
            return None if control[STOP] else in_order(*laid_out, work, control) or None

    def merge(a: list[Scored], b: list[Scored]) -> list[Scored]:
        return sorted(a + b, key=lambda term: -term[0])[:count]

    return (job and fold_slices(job, run, merge, problem.progress)) or []
