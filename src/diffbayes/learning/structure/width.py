"""Keeping a learned graph narrow enough to be queried."""

import math
from collections.abc import Callable, Sequence

from diffbayes.inference.cost import multiply_adds
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.learning.structure.scores import MAX_TABLE_ENTRIES

Losses = Callable[[int, Sequence[int]], Sequence[float]]
"""What each of these parents is worth to a variable."""

_MAX_TRIALS = 256  # each plans the whole network, so beyond this many arcs they are tried in groups


def within_cost(
    parents: Parents, required: Parents, sizes: list[int], losses: Losses, max_cost: float, deadline: Deadline
) -> Parents:
    """The graph without the weakest arcs that take a sweep over `max_cost` multiply-adds.

    Required arcs stay whatever they cost.
    """

    def cost(graph: Parents) -> float:
        for v, own in enumerate(graph):
            if len(own) > len(required[v]) and math.prod(sizes[u] for u in (v, *own)) > MAX_TABLE_ENTRIES:
                return math.inf
        return multiply_adds(sizes, [[v, *own] for v, own in enumerate(graph)]) if max_cost < math.inf else 0

    if not any(parents) or cost(parents) < max_cost:
        return parents
    arcs = sorted(
        (-loss, parent, v)
        for v, own in enumerate(parents)
        for parent, loss in zip(own, losses(v, own), strict=True)
        if parent not in required[v]
    )
    kept = required
    pending = [arcs]
    limit = max(max_cost, cost(required))
    while pending:
        group = pending.pop()
        trial = [list(own) for own in kept]
        for _, parent, v in group:
            trial[v].append(parent)
        if cost(trial) < limit:
            kept = trial
        elif deadline.is_past():  # only bisect for the strongest arcs that fit
            pending = [group[len(group) // 2 :], group[: len(group) // 2]] if len(group) > 1 else []
        elif len(group) > max(1, len(arcs) // _MAX_TRIALS):
            pending += [group[len(group) // 2 :], group[: len(group) // 2]]
    return [sorted(own) for own in kept]
