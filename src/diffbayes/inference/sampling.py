"""Exact draws from the posterior."""

import numpy as np

from diffbayes.contraction.assignments import draw
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import BayesNet
from diffbayes.network.noisy import NoisyNode

_CELLS_AT_ONCE = 1 << 26


def sample_indices(
    compiled: CompiledNetwork, case: Evidence, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, variables) state positions.

    Only the findings' ancestors need a contraction. The rest follow from their parents, at any width.
    """
    net, active = compiled.net, compiled.active(case, [])
    if compiled.has_auxiliaries:
        draws = _draw_without_auxiliaries(compiled, case, active, count, rng)
    else:
        draws = draw(compiled.problem, case.weights, active, count, rng)
    if draws is None:
        raise case.impossible()
    if isinstance(net, BayesNet) and active is not None:
        draws, numbers = np.asfortranarray(draws), net.variable_labels.positions
        for v in net.dag.order:
            if not active[compiled.problem.factors + numbers[v]]:
                parents = tuple(draws[:, numbers[parent]] for parent in net.parents[v])
                draws[:, numbers[v]] = (
                    _draw_noisy(net.noisy[v], parents, count, rng)
                    if v in net.noisy
                    else _draw_children(net.tables[v], parents, rng.random(count))
                )
    return draws


def _draw_without_auxiliaries(
    compiled: CompiledNetwork, case: Evidence, active: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray | None:
    """A few rows at a time, since auxiliary variables can outnumber the others many times."""
    part = compiled.problem.part(active)
    weights, variables = compiled.weights(case)[part.states], len(compiled.net.variables)
    columns = np.flatnonzero(part.leaves[compiled.problem.factors :][:variables])
    draws, rows = np.zeros((count, variables), np.int32), 1 + _CELLS_AT_ONCE // (1 + len(weights))
    for start in range(0, max(count, 1), rows):
        if (some := draw(part.problem, weights, None, min(rows, count - start), rng)) is None:
            return None
        draws[start : start + rows, columns] = some[:, : len(columns)]
    return draws


def _draw_noisy(
    node: NoisyNode, parents: tuple[np.ndarray, ...], count: int, rng: np.random.Generator
) -> np.ndarray:
    rising = np.array(node.rising)
    levels = _draw_children(node.leak[rising], (), rng.random(count))
    for cause, states in zip(node.causes.values(), parents, strict=True):
        levels = np.maximum(levels, _draw_children(cause.table[rising], (states,), rng.random(count)))
    return rising[levels]


def _draw_children(table: np.ndarray, parents: tuple[np.ndarray, ...], chances: np.ndarray) -> np.ndarray:
    """Binary search down each row's column of the cumulative table; a state of probability 0 is never hit."""
    cumulative = np.cumsum(table.reshape(len(table), -1), axis=0)
    cumulative /= cumulative[-1]
    columns = np.ravel_multi_index(parents, table.shape[1:]) if parents else 0
    low, high = np.zeros(len(chances), np.intp), np.full(len(chances), len(table) - 1)
    for _ in range((len(table) - 1).bit_length()):
        middle = (low + high) // 2
        above = cumulative[middle, columns] <= chances
        low, high = np.where(above, middle + 1, low), np.where(above, high, middle)
    return low
