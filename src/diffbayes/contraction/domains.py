"""Which states of each variable can still contribute. Tables are cut down to those before any arithmetic."""

from typing import NamedTuple

import numpy as np

from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.runtime.jit import kernel, subroutine

# Stopping early only leaves some zeros in; the first passes find nearly all.
_MAX_PASSES = 6


class Domains(NamedTuple):
    """Variable `v` keeps the `counts[v]` states listed in `states` from `graph.state_starts[v]` on."""

    counts: np.ndarray
    states: np.ndarray


@kernel
def weighted_states(graph: FactorGraph, weights: np.ndarray) -> Domains:
    """The states whose weight is not zero."""
    counts = np.zeros(len(graph.sizes), np.int64)
    states = np.zeros(len(weights), np.int64)
    for v in range(len(counts)):
        start = graph.state_starts[v]
        for state in range(graph.sizes[v]):
            if weights[start + state] != 0:
                states[start + counts[v]] = state
                counts[v] += 1
    return Domains(counts, states)


@kernel
def drop_unsupported(graph: FactorGraph, entries: np.ndarray, checked: np.ndarray, domains: Domains) -> bool:
    """Remove, in place, each state for which one of the `checked` factors has only zeros left.

    This is arc consistency. Returns False if a variable loses every state: the whole sum is then zero.
    """
    factors = len(graph.entry_starts) - 1
    changed_at = np.zeros(len(graph.sizes), np.int64)
    revised_at = np.zeros(factors, np.int64)
    supported = np.zeros(len(domains.states), np.int64)
    counters = np.empty((2, len(graph.members)), np.int64)
    clock = 0
    for turn in range(_MAX_PASSES):
        for position in range(factors):
            factor = factors - 1 - position if turn % 2 else position
            if not checked[factor]:
                continue
            start, end = graph.starts[factor], graph.starts[factor + 1]
            stale = turn == 0 and end > start
            for at in range(start, end):
                stale |= changed_at[graph.members[at]] > revised_at[factor]
            if not stale:
                continue
            clock += 1
            revised_at[factor] = clock
            _mark_supported(graph, entries, factor, domains, counters, supported, clock)
            for at in range(start, end):
                v = graph.members[at]
                first, kept = graph.state_starts[v], 0
                for slot in range(first, first + domains.counts[v]):
                    if supported[slot] == clock:
                        domains.states[first + kept] = domains.states[slot]
                        kept += 1
                if kept == 0:
                    return False
                if kept < domains.counts[v]:
                    domains.counts[v], changed_at[v] = kept, clock
    return True


@subroutine
def _mark_supported(
    graph: FactorGraph,
    entries: np.ndarray,
    factor: int,
    domains: Domains,
    counters: np.ndarray,
    supported: np.ndarray,
    mark: int,
) -> None:
    """Mark the slots of `domains.states` that appear in some non-zero entry of the factor."""
    start, last = graph.starts[factor], graph.starts[factor + 1] - 1
    digits, unmarked = counters[0], counters[1]
    for at in range(start, last + 1):
        digits[at], unmarked[at] = 0, domains.counts[graph.members[at]]
    row_variable, deepest = graph.members[last], last
    row_start = graph.state_starts[row_variable]
    while True:
        row = 0
        for at in range(start, last):
            v = graph.members[at]
            row = row * graph.sizes[v] + domains.states[graph.state_starts[v] + digits[at]]
        row = graph.entry_starts[factor] + row * graph.sizes[row_variable]
        found = False
        for slot in range(row_start, row_start + domains.counts[row_variable]):
            if entries[row + domains.states[slot]] != 0:
                unmarked[last] -= supported[slot] != mark
                supported[slot], found = mark, True
        at = last - 1
        if found:
            for axis in range(start, last):
                slot = graph.state_starts[graph.members[axis]] + digits[axis]
                unmarked[axis] -= supported[slot] != mark
                supported[slot] = mark
            # Moving along axes that have nothing left to mark cannot mark anything.
            while deepest >= start and not unmarked[deepest]:
                deepest -= 1
            while at > deepest:
                digits[at] = 0
                at -= 1
        while at >= start and digits[at] == domains.counts[graph.members[at]] - 1:
            digits[at] = 0
            at -= 1
        if at < start:
            return
        digits[at] += 1
