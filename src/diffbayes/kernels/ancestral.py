"""Drawing sequences, each variable after its parents."""

from typing import NamedTuple

from diffbayes.kernels.arrays import Codes2, Floats, Floats2, Ints, Ints2
from diffbayes.kernels.jit import deferred_kernel


class Draws(NamedTuple):
    order: Ints2  # (stages, variables) the tables of steps 0, 1, ..., parents first
    starts: Ints  # (tables + 1,) in `members`
    members: Ints2  # (.., 2) a variable and its lag: each table's child, then its parents
    entry_starts: Ints
    cumulative: Floats  # with the child fastest; each column ends in exactly 1
    sizes: Ints


@deferred_kernel(lambda draws, steps, chances, out: 5e3 * out.size)
def draw_rows(draws: Draws, steps: Ints, chances: Floats2, out: Codes2) -> None:
    """Fill `out`, (rows, variables), from uniform numbers of the same shape."""
    for row in range(len(steps)):
        for table in draws.order[min(steps[row], len(draws.order) - 1)]:
            v = draws.members[draws.starts[table], 0]
            column = 0
            for at in range(draws.starts[table] + 1, draws.starts[table + 1]):
                parent = draws.members[at, 0]
                lag = draws.members[at, 1]
                column = column * draws.sizes[parent] + out[row - lag, parent]
            start = draws.entry_starts[table] + column * draws.sizes[v]
            state = 0
            while draws.cumulative[start + state] <= chances[row, v]:
                state += 1
            out[row, v] = state
