"""Exact draws from the posterior."""

import numpy as np

from diffbayes.contraction.assignments import draw
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import BayesNet


def sample_indices(
    compiled: CompiledNetwork, case: Evidence, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, variables) state positions.

    Only the findings' ancestors need a contraction. The rest follow from their parents, at any width.
    """
    net, active = compiled.net, compiled.active(case, [])
    draws = draw(compiled.problem, case.weights, active, count, rng)
    if draws is None:
        raise case.impossible()
    if isinstance(net, BayesNet) and active is not None:
        draws, numbers = np.asfortranarray(draws), net.variable_labels.positions
        for v in net.dag.order:
            if not active[compiled.problem.factors + numbers[v]]:
                parents = tuple(draws[:, numbers[parent]] for parent in net.parents[v])
                draws[:, numbers[v]] = _draw_children(net.tables[v], parents, rng.random(count))
    return draws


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
