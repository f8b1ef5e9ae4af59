"""The factors of a contraction, as flat arrays that kernels can read."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Ints

UNIT_FACTORS = 2
"""Every graph ends its factors with this many constant ones, so that even an empty product has a step."""


class FactorGraph(NamedTuple):
    """The shapes of the leaves to be multiplied: the factors, then one indicator for each variable.

    Factors keep their entries, in C order, in one flat array. Indicators keep theirs in another, the weights.
    """

    sizes: Ints  # (variables,) number of states
    starts: Ints  # (leaves + 1,) where each leaf's scope starts in `members`
    members: Ints
    entry_starts: Ints  # (factors + 1,)
    state_starts: Ints  # (variables + 1,)


def make_graph(sizes: Sequence[int], scopes: Sequence[Sequence[int]]) -> FactorGraph:
    """The graph of factors with these scopes, over variables 0, 1, ... with these sizes."""
    # A variable is summed out where two tensors that hold it meet, so its indicator needs a partner.
    unused = sorted(set(range(len(sizes))).difference(*scopes))
    factors = [*scopes, *([v] for v in unused), *[()] * UNIT_FACTORS]
    leaves = [*factors, *([v] for v in range(len(sizes)))]
    return FactorGraph(
        sizes=np.array(sizes, dtype=np.int64),
        starts=_starts([len(scope) for scope in leaves]),
        members=np.fromiter(chain.from_iterable(leaves), dtype=np.int64),
        entry_starts=_starts([math.prod(sizes[v] for v in scope) for scope in factors]),
        state_starts=_starts(sizes),
    )


def subgraph(graph: FactorGraph, active: np.ndarray) -> FactorGraph:
    """The `active` leaves, numbered anew. They must include the indicator of each variable in them."""
    factors = len(graph.entry_starts) - 1
    lengths = np.diff(graph.starts)
    variables = np.flatnonzero(active[factors:])
    return FactorGraph(
        sizes=graph.sizes[variables],
        starts=_starts(lengths[active]),
        members=np.searchsorted(variables, graph.members[np.repeat(active, lengths)]),
        entry_starts=_starts(np.diff(graph.entry_starts)[active[:factors]]),
        state_starts=_starts(graph.sizes[variables]),
    )


def flat_entries(graph: FactorGraph, tables: Sequence[np.ndarray]) -> np.ndarray:
    """The entries of the tables, and ones for the factors that `make_graph` added."""
    added = np.ones(graph.entry_starts[-1] - graph.entry_starts[len(tables)])
    return np.concatenate([*(table.ravel() for table in tables), added])


def _starts(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    if isinstance(lengths, np.ndarray):
        return np.append(0, np.cumsum(lengths, dtype=np.int64))
    return np.fromiter(accumulate(lengths, initial=0), np.int64, len(lengths) + 1)
