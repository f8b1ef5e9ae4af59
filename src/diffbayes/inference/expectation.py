"""Expected utilities under a product of factors, for each joint state of some variables, in one sweep.

A sum of utilities is no product. So one more variable, the selector, gets a state for each utility's gains,
one for its losses, and one for the probability alone. Each utility is a factor that is 1 but in its own
states. Gains and losses are apart because the engine takes nothing negative, and because a shift would cost
the small utilities their digits beside a very large one.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from diffbayes.contraction import sums
from diffbayes.contraction.paths import MAX_KEPT_COST, SEARCH_COST, memory_of
from diffbayes.contraction.planning.planner import plan_in_order, search
from diffbayes.contraction.planning.slicing import Limits, checked_limits
from diffbayes.contraction.problem import Problem
from diffbayes.kernels.contraction.tree import Tree
from diffbayes.network import Label
from diffbayes.network.base import Factor
from diffbayes.runtime import warmup

__all__ = ["Expectation", "Limits", "checked_limits", "expectation"]

_SIGNS = np.array([[1.0], [-1.0]])
_MAX_AXES = 62  # NumPy's 64, less the selector and a spare
_MAX_KEPT_ENTRIES = 50_000  # of a problem whose plan is kept, so that the kept ones stay small


class Expectation(NamedTuple):
    """The arrays have the scope's axes. Where the probability is zero, so are the others."""

    log_total: float
    """Of the product of the factors, summed over all states."""
    probability: np.ndarray
    value: np.ndarray
    """The expected sum of the utilities, given the scope's state."""
    magnitude: np.ndarray
    """The same for their absolute values, to which the rounding in `value` is proportional."""


def expectation(
    factors: Sequence[Factor], utilities: Sequence[Factor], scope: Mapping[Label, int], limits: Limits
) -> Expectation:
    """`scope` has the number of states of each of its variables, which need not be in any factor."""
    shape = tuple(scope.values())
    count = 1 + 2 * len(utilities)
    if (needed := 40 * count * math.prod(shape)) > limits.memory or len(shape) > _MAX_AXES:
        raise limits.too_large(f"a table over {len(shape):,} variables", min(needed, 1e300))
    if not (factors or scope or any(members for members, _ in utilities)):  # all is known
        amounts = [float(table) for _, table in utilities]
        return Expectation(0.0, np.array(1.0), np.array(sum(amounts)), np.array(sum(map(abs, amounts))))
    numbers = {v: at for at, v in enumerate(scope, 1)}
    sizes = [count, *shape]
    for members, table in (*factors, *utilities):
        for v, size in zip(members, table.shape, strict=True):
            if v not in numbers:
                numbers[v] = len(sizes)
                sizes.append(size)
    number = numbers.__getitem__
    scopes = [tuple(range(1 + len(shape))), *[tuple(map(number, members)) for members, _ in factors[::-1]]]
    tables = [np.ones(count * math.prod(shape)), *[table.ravel() for _, table in factors[::-1]]]
    units = np.zeros((2, count))  # what each state of the selector adds to the value and to the magnitude
    for at, (members, table) in enumerate(utilities):
        gains = 1 + 2 * at
        flat = table.ravel()
        unit = math.ldexp(1.0, math.frexp(np.abs(flat).max())[1])  # a power of two divides exactly
        selected = np.ones((count, len(flat)))
        np.maximum(flat * _SIGNS / unit, 0, out=selected[gains : gains + 2])
        units[:, gains : gains + 2] = (unit, -unit), (unit, unit)
        scopes.append((0, *map(number, members)))
        tables.append(selected.ravel())

    result = _shares(tuple(sizes), tuple(scopes), np.concatenate(tables), limits)
    shares = result.entries[: len(tables[0])].reshape(count, -1)
    if result.log_total == -math.inf:
        return Expectation(-math.inf, *np.zeros((3, 1, *shape))[:, 0])
    value, magnitude = units @ (shares / np.where(shares[0] > 0, shares[0], 1))
    total = shares[0].sum()
    probability = (shares[0] / total).reshape(shape)
    return Expectation(
        result.log_total + math.log(total), probability, value.reshape(shape), magnitude.reshape(shape)
    )


def _shares(
    sizes: tuple[int, ...], scopes: tuple[tuple[int, ...], ...], entries: np.ndarray, limits: Limits
) -> sums.ContractionResult:
    """The share of the sum that each entry of the first factor has."""
    weights = np.ones(sum(sizes))
    if warmup.is_over and len(entries) <= _MAX_KEPT_ENTRIES and (quick := quick_plan(sizes, scopes, limits)):
        return sums.whole_marginals(
            quick.with_entries(entries), weights, quick.leaves(np.ones(1, bool), False)
        )
    problem = _blank(sizes, scopes, limits)
    problem.tree = None  # one case is planned for itself alone
    problem = problem.with_entries(entries)
    return sums.marginals(problem, weights, None, problem.leaves(np.ones(1, bool), False))


@lru_cache(maxsize=64)
def quick_plan(sizes: tuple[int, ...], scopes: tuple[tuple[int, ...], ...], limits: Limits) -> Problem | None:
    """Planning is most of a small sum's time, and the same shapes return at each stage and in each case."""
    problem = _blank(sizes, scopes, limits)
    tree: Tree | None = plan_in_order(problem.graph)
    if tree and tree.cost > 2 * SEARCH_COST:
        tree = search(problem.graph, problem.graph.sizes, problem.all_leaves, 0, 0)
    problem.tree = tree
    return problem if tree and tree.cost < MAX_KEPT_COST and memory_of(tree) < limits.memory else None


def _blank(sizes: tuple[int, ...], scopes: tuple[tuple[int, ...], ...], limits: Limits) -> Problem:
    return Problem(sizes, scopes, [], limits)  # the tables that are not given are ones
