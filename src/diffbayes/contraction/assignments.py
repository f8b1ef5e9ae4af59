"""Joint states for one case: the best ones, or draws in proportion to their terms."""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

import numpy as np

from diffbayes.contraction import plain
from diffbayes.contraction.paths import MAX_PLAIN_DRAW_COST, PLAIN_DRAW_COST, PLAIN_PICK_COST, runs_plainly
from diffbayes.contraction.problem import Problem, Sweep
from diffbayes.contraction.running import new_control
from diffbayes.contraction.sums import LOG_2, linear_sweep
from diffbayes.contraction.tensors import LOGS, Arithmetic
from diffbayes.kernels.contraction.backtrack import backtrack
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.logspace import log_forward, log_results
from diffbayes.kernels.contraction.ranking import backtrack_ranked
from diffbayes.kernels.contraction.sweep import STOP

_CELLS_AT_ONCE = 1 << 20
_TIE = 2.0**-34  # far above a sweep's rounding, and far below the digits that any table is known to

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
    true_weights = weights
    weights = weights * _tie_breakers(problem.graph, maximised)

    def in_numpy(sweep: plain.PlainSweep, logs: Arithmetic) -> list[Scored]:
        def ranked(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            def pick(step: int, _: int, terms: np.ndarray) -> int:
                own, *rest = np.argsort(-terms[0], kind="stable")[ranks[step] :]
                gaps[step] = (terms[0, own] - terms[0, rest[0]]) * LOG_2 if rest else np.inf
                return own

            gaps = np.full(len(ranks), np.inf)
            return sweep.backtrack(1, maximised, pick)[0, maximised], gaps

        return _in_order(sweep.forward(logs, maximised), len(sweep.steps), ranked, count, new_control())

    def by_kernels(sweep: Sweep) -> list[Scored]:
        def ranked(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            choice, gaps = backtrack_ranked(program, domains.counts, maximised, work, ranks)
            return domains.states[starts + choice[maximised]], gaps

        program, domains, work, control = sweep
        log_forward(program, problem.entries, weights, maximised, work, control)
        log_best = -np.inf if control[STOP] else log_results(program, work)[0]
        return _in_order(log_best, len(program.nodes), ranked, count, control)

    def merge(a: list[Scored], b: list[Scored]) -> list[Scored]:
        return sorted(a + b, key=lambda term: -term[0])[:count]

    found = None
    if runs_plainly(PLAIN_PICK_COST * count * len(starts)):
        found = plain.attempt(problem, weights, active, in_numpy, late=over, in_logs=True)
    if found is None:
        job = problem.job(weights, active, late=over, in_logs=True)
        found = problem.fold(job, problem.no_leaves, by_kernels, merge) or []
    terms = [(log + _log_ratio(true_weights, weights, starts + states), states) for log, states in found]
    # Terms that tie keep the order that they came in, so a later one must not seem larger by its rounding.
    logs = accumulate((log for log, _ in terms), min)
    return [(log, states) for log, (_, states) in zip(logs, terms, strict=True)]


def _tie_breakers(graph: FactorGraph, maximised: np.ndarray) -> np.ndarray:
    """Factors just below 1 that favour first states. Rounding, and so the path, then decides no tie."""
    places = np.arange(graph.state_starts[-1])
    ranks = places - graph.state_starts[:-1].repeat(graph.sizes)
    scattered = np.sqrt(places + 0.5) * 1e3 % 1  # so that no two joint states get the same product
    return 1 - _TIE * (ranks + scattered) * (maximised / graph.sizes).repeat(graph.sizes)


def _log_ratio(true_weights: np.ndarray, weights: np.ndarray, places: np.ndarray) -> float:
    return float(np.log(true_weights[places] / weights[places]).sum())


def _in_order(
    log_best: float,
    steps: int,
    ranked: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    count: int,
    control: np.ndarray,
) -> list[Scored]:
    """`ranked` gives the states for a rank at each step, and how much less each step's next term is."""
    found: list[Scored] = []
    waiting: list[tuple[float, tuple[int, ...]]] = [(0.0, ())] if log_best > -np.inf else []
    while waiting and not control[STOP]:
        loss, raised = heapq.heappop(waiting)
        states, gaps = ranked(np.bincount(np.array(raised, np.int64), minlength=steps))
        found.append((log_best - loss, states))
        if not (wanted := count - len(found)):
            break
        open_steps = np.flatnonzero((gaps[: raised[-1] + 1] if raised else gaps) < np.inf)
        for step in open_steps[np.argsort(gaps[open_steps], kind="stable")[:wanted]].tolist():
            heapq.heappush(waiting, (loss + float(gaps[step]), (*raised, step)))
        if len(waiting) > 2 * wanted:
            waiting = heapq.nsmallest(wanted, waiting)
    return found


def draw(
    problem: Problem, weights: np.ndarray, active: np.ndarray | None, count: int, rng: "np.random.Generator"
) -> np.ndarray | None:
    """(count, variables) independent joint states, or None if every term is zero.

    The draws depend on the order of the steps. So that a seed always gives the same ones, the path is chosen
    by the case alone: not by the threads, nor by whether the kernels are loaded.
    """
    sizes = problem.graph.sizes
    draws = np.zeros((count, len(sizes)), np.int32)
    log_so_far = -math.inf

    def parts(share: float, cells: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """About this share of the rows, some at a time, with a uniform number for each variable."""
        rows = np.flatnonzero(rng.random(count) < share)
        for part in np.array_split(rows, 1 + len(rows) * cells // _CELLS_AT_ONCE):
            yield part, rng.random((len(part), len(sizes)))

    def in_numpy(sweep: plain.PlainSweep, arithmetic: Arithmetic) -> bool:
        def pick(chances: np.ndarray, _: int, v: int, terms: np.ndarray) -> np.ndarray:
            if arithmetic is LOGS:
                terms = np.exp2(terms - terms.max(axis=1, keepdims=True))
            totals = terms.cumsum(axis=1)
            return (totals < totals[:, -1:] * (1 - chances[:, v, None])).sum(axis=1)

        if sweep.forward(arithmetic) == -math.inf:
            return False
        for part, chances in parts(1.0, max(len(sizes), sizes.max(initial=0))):
            draws[part] = sweep.backtrack(len(part), np.ones(len(sizes), bool), partial(pick, chances))
        return True

    def by_kernels(sweep: Sweep) -> bool:
        nonlocal log_so_far
        program, domains, work, control = sweep
        linear = linear_sweep(problem, weights, sweep, tables=False, derivatives=False)
        if linear is None:
            log_forward(program, problem.entries, weights, problem.no_leaves, work, control)
        if control[STOP] or (log_total := (linear or log_results(program, work))[0]) == -math.inf:
            return False
        # Reservoir sampling: a slice takes over each draw with its share of the sum so far.
        log_so_far = float(np.logaddexp(log_so_far, log_total))
        for part, chances in parts(math.exp(log_total - log_so_far), len(sizes)):
            fresh = np.empty(chances.shape, np.int32)
            backtrack(problem.graph, domains, program, work, linear is None, chances, fresh)
            draws[part] = fresh
        return True

    drawing = PLAIN_DRAW_COST * count * sizes[problem.with_units(active)[problem.factors :]].sum()
    is_possible = plain.attempt(
        problem, weights, active, in_numpy, takes=lambda cost: cost + drawing < MAX_PLAIN_DRAW_COST
    )
    if is_possible is None:
        job = problem.job(weights, active, threaded=False)
        is_possible = problem.fold(job, problem.no_leaves, by_kernels, max)
    return draws if is_possible else None
