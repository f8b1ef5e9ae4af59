"""When a problem is small or sparse enough to run as a flat circuit, with nothing laid out for each case."""

import math

import numpy as np

from diffbayes.contraction.planning.planner import memory_of
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.sums import JOB_COST, ContractionResult
from diffbayes.kernels.contraction.simd import WIDTH
from diffbayes.kernels.contraction.terms import CEILING, FLOOR, OUT, Circuit, evaluate, unroll
from diffbayes.kernels.contraction.tree import STEP_COST

_MAX_MULTIPLIES = 1 << 19  # unrolling this many takes a few milliseconds
_UNROLL_BYTES = 36  # for each multiplication, at most
# In the planner's nanoseconds: for one case, and for one row among others.
_TERM_COST, _LANE_TERM_COST = 4.0, 0.5
_NOTHING = np.zeros(0)


def circuit_of(problem: Problem) -> Circuit | None:
    """The problem's circuit, if float64 holds it and it beats the sweeps."""
    tree = problem.tree
    if tree is None or (multiplies := tree.multiplies.sum()) > _MAX_MULTIPLIES:
        return None
    if memory_of(tree) + _UNROLL_BYTES * multiplies > problem.limits.memory:
        return None
    circuit, fixed = unroll(problem.graph, tree, problem.entries), STEP_COST * len(tree.pairs)
    # Cutting the plan down to a case takes time for each step, and leaves a part of the arithmetic.
    rival = min(tree.cost, JOB_COST + 2 * fixed + (tree.cost - fixed) / 4)
    if circuit.least <= FLOOR or circuit.most >= CEILING or _TERM_COST * len(circuit.terms) > rival:
        return None
    return circuit._replace(terms=circuit.terms.copy(), coefficients=circuit.coefficients.copy())


def marginals(circuit: Circuit, weights: np.ndarray) -> ContractionResult | None:
    """Every variable's marginal, or None if the weights are too extreme for the circuit."""
    states = np.empty(len(weights))
    log_total = evaluate(*circuit, weights, states)
    return None if math.isnan(log_total) else ContractionResult(log_total, states, _NOTHING)


def lane_workspace(circuit: Circuit) -> int:
    """The float64s that `evaluate_rows` works in."""
    return 2 * WIDTH * (int(circuit.terms[-1, OUT]) + 1)


def lane_cost(circuit: Circuit) -> float:
    """A row's share of `evaluate_rows`."""
    return _LANE_TERM_COST * len(circuit.terms) + int(circuit.state_starts[-1])
