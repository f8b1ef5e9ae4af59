"""Exact draws from the posterior of a network of tables, and any draws as a frame."""

from typing import TYPE_CHECKING

import numpy as np

from diffbayes.contraction.assignments import draw
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import BayesNet, Label
from diffbayes.network.numeric.spread import Spread

if TYPE_CHECKING:
    import pandas as pd

_CELLS_AT_ONCE = 1 << 26


def sample_indices(
    compiled: CompiledNetwork, case: Evidence, count: int, rng: "np.random.Generator"
) -> np.ndarray:
    """(count, variables) state positions.

    Only the findings' ancestors need a contraction. The rest follow from their parents, at any width.
    """
    net = compiled.net
    active = compiled.active(case, [])
    if compiled.has_auxiliaries:
        draws = _draw_without_auxiliaries(compiled, case, active, count, rng)
    else:
        draws = draw(compiled.problem, case.weights, active, count, rng)
    if draws is None:
        raise case.impossible()
    if isinstance(net, BayesNet) and active is not None:
        draws = np.asfortranarray(draws)
        numbers = net._variable_labels.positions
        for v in net.dag.order:
            if not active[compiled.problem.factors + numbers[v]]:
                parents = tuple(draws[:, numbers[parent]] for parent in net.parents[v])
                draws[:, numbers[v]] = net._nodes[v].draw(parents, count, rng)
    return draws


def _draw_without_auxiliaries(
    compiled: CompiledNetwork,
    case: Evidence,
    active: np.ndarray | None,
    count: int,
    rng: "np.random.Generator",
) -> np.ndarray | None:
    """A few rows at a time, since auxiliary variables can outnumber the others many times."""
    part = compiled.problem.part(active)
    weights = compiled.weights(case)[part.states]
    variables = len(compiled.net.variables)
    columns = np.flatnonzero(part.leaves[compiled.problem.factors :][:variables])
    draws = np.zeros((count, variables), np.int32)
    rows = 1 + _CELLS_AT_ONCE // (1 + len(weights))
    for start in range(0, max(count, 1), rows):
        if (some := draw(part.problem, weights, None, min(rows, count - start), rng)) is None:
            return None
        draws[start : start + rows, columns] = some[:, : len(columns)]
    return draws


def frame_of_draws(
    case: Evidence,
    states: np.ndarray,
    numbers: dict[Label, np.ndarray],
    rng: "np.random.Generator",
    all_as_numbers: bool,
) -> "pd.DataFrame":
    """From (count, variables) `states`. A number that was not drawn is taken from within its interval."""
    from diffbayes.data.frames import as_column, state_frame

    net = case.net
    frame = state_frame(net.states, states)
    for v, intervals in net.intervals.items():
        if not (all_as_numbers or v in net._by_expression):
            continue
        at = net._variable_labels.positions[v]
        if v in case.numbers:
            values = np.full(len(states), case.numbers[v])
        elif v in numbers:
            values = numbers[v]
        else:
            values = Spread(intervals, case.ranges.get(v)).value(states[:, at], rng.random(len(states)))
        frame.isetitem(at, as_column(values, intervals))
    return frame
