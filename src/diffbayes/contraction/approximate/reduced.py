"""One case of a problem as plain tables of logarithms, over the states that can still contribute."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.problem import Problem


class Reduced(NamedTuple):
    """The logarithm of a term is `constant` plus one entry of each table."""

    states: dict[int, np.ndarray]  # those that each variable keeps
    tables: dict[tuple[int, ...], np.ndarray]  # by scope, without the variables that keep one state
    constant: float

    @property
    def sizes(self) -> dict[int, int]:
        """Of the variables that keep several states."""
        return {v: len(kept) for v, kept in self.states.items() if len(kept) > 1}

    def log_term(self, choice: dict[int, int]) -> float:
        """For a position among the kept states of each variable in `sizes`."""
        entries = (table[tuple(choice[v] for v in scope)] for scope, table in self.tables.items())
        return self.constant + math.fsum(entries)

    def summed_over(self, variables: list[int], most_entries: float) -> "Reduced | None":
        """Without these variables, smallest product first. None if the new tables outgrow `most_entries`."""
        tables = dict(self.tables)
        sizes = self.sizes
        constant = self.constant
        holders = {v: set[tuple[int, ...]]() for v in variables}

        def hold(scope: tuple[int, ...]) -> None:
            for v in holders.keys() & scope:
                holders[v].add(scope)

        def entries(v: int) -> int:
            return math.prod(sizes[u] for u in {v}.union(*holders[v]))

        for scope in tables:
            hold(scope)
        waiting = sorted((entries(v), v) for v in variables)
        while waiting:
            before, v = heapq.heappop(waiting)
            if (size := entries(v)) > before:
                heapq.heappush(waiting, (size, v))
                continue
            if size > most_entries:
                return None
            scopes = sorted(holders.pop(v))
            rest = tuple(sorted(set().union(*scopes) - {v}))
            logs = np.zeros([sizes[u] for u in (v, *rest)])
            for scope in scopes:
                table = tables.pop(scope)
                axes = [scope.index(u) for u in (v, *rest) if u in scope]
                logs += table.transpose(axes).reshape([sizes[u] if u in scope else 1 for u in (v, *rest)])
                most_entries += table.size
                for u in holders.keys() & scope:
                    holders[u].discard(scope)
            logs = np.logaddexp.reduce(logs)
            most_entries = most_entries - size / sizes[v]
            if rest:
                tables[rest] = tables.get(rest, 0.0) + logs
                hold(rest)
            else:
                constant += float(logs)
        gone = set(variables)
        return Reduced({v: kept for v, kept in self.states.items() if v not in gone}, tables, constant)


def reduce_case(problem: Problem, weights: np.ndarray, active: np.ndarray) -> Reduced | None:
    """The product of the `active` leaves, or None if it is plainly zero everywhere."""
    graph = problem.graph
    domains = problem.domains(weights, active, keep_zeros=False)
    factors = active[: problem.factors]
    if domains is None:
        return None
    sizes = graph.sizes.tolist()
    starts = graph.starts.tolist()
    members = graph.members.tolist()
    counts = domains.counts.tolist()
    state_starts = graph.state_starts.tolist()
    variables = np.flatnonzero(active[problem.factors :]).tolist()
    states = {v: domains.states[state_starts[v] : state_starts[v] + counts[v]] for v in variables}
    firsts = {v: int(kept[0]) if len(kept) == 1 else slice(None) for v, kept in states.items()}
    tables = dict[tuple[int, ...], np.ndarray]()
    constants = list[float]()

    def add(scope: list[int], flat: np.ndarray) -> None:
        shape = [sizes[v] for v in scope]
        table = flat[: math.prod(shape)].reshape(shape)[tuple(firsts[v] for v in scope)]
        free = tuple(v for v in scope if counts[v] > 1)
        for axis, v in enumerate(free):
            if counts[v] < sizes[v]:
                table = table.take(states[v], axis)
        if not free or table.min() == table.max():
            constants.append(table.flat[0])
        else:
            tables[free] = tables.get(free, 0.0) + np.log(table)

    with np.errstate(divide="ignore"):
        for at in np.flatnonzero(factors).tolist():
            add(members[starts[at] : starts[at + 1]], problem.entries[graph.entry_starts[at] :])
        is_weighted = np.logical_or.reduceat((weights != 0) & (weights != 1), graph.state_starts[:-1])
        for v in np.flatnonzero(is_weighted & active[problem.factors :]).tolist():
            add([v], weights[state_starts[v] :])
        constant = float(np.log(constants).sum())
    return Reduced(states, tables, constant) if constant > -math.inf else None
