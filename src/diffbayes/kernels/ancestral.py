"""Drawing sequences, each variable after its parents."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.jit import kernel


class Draws(NamedTuple):
    order: np.ndarray  # (stages, variables) the tables of steps 0, 1, ..., parents first
    starts: np.ndarray  # (tables + 1,) in `members`
    members: np.ndarray  # (.., 2) a variable and its lag: each table's child, then its parents
    entry_starts: np.ndarray
    cumulative: np.ndarray  # with the child fastest; each column ends in exactly 1
    sizes: np.ndarray


@kernel
def draw_rows(draws: Draws, steps: np.ndarray, chances: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, (rows, variables), from uniform numbers of the same shape."""
    for row in range(len(steps)):
        for table in draws.order[min(steps[row], len(draws.order) - 1)]:
            v, column = draws.members[draws.starts[table], 0], 0
            for at in range(draws.starts[table] + 1, draws.starts[table + 1]):
                parent, lag = draws.members[at, 0], draws.members[at, 1]
                column = column * draws.sizes[parent] + out[row - lag, parent]
            start, state = draws.entry_starts[table] + column * draws.sizes[v], 0
            while draws.cumulative[start + state] <= chances[row, v]:
                state += 1
            out[row, v] = state
