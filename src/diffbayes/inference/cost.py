"""What queries on a network would cost, from its shapes alone."""

from collections.abc import Sequence

import numpy as np

from diffbayes.contraction.planning.planner import Plan, search
from diffbayes.kernels.contraction.factor_graph import make_graph


def multiply_adds(sizes: Sequence[int], scopes: Sequence[Sequence[int]]) -> float:
    """Of one sweep over factors with these scopes, by a quick plan. An engine's plan is usually cheaper."""
    graph = make_graph(sizes, scopes)
    return Plan.of(search(graph, graph.sizes, np.ones(len(graph.starts) - 1, bool), 0, 0)).multiply_adds
