"""The variables on which no evidence depends. Each is drawn from its own table, after its parents."""

from graphlib import TopologicalSorter

import numpy as np

from diffbayes.contraction.problem import Problem
from diffbayes.kernels.contraction.particles import Steps


class Barren:
    """Each of the flagged factors is a distribution of the first variable in its scope."""

    def __init__(self, problem: Problem, flags: np.ndarray) -> None:
        self._problem = problem
        graph = problem.graph
        starts = graph.starts.tolist()
        members = graph.members.tolist()
        factors = {members[starts[at]]: at for at in np.flatnonzero(flags).tolist()}
        order = TopologicalSorter({v: members[starts[at] + 1 : starts[at + 1]] for v, at in factors.items()})
        self._factors = np.array([factors[v] for v in order.static_order() if v in factors], np.int64)
        self.variables = graph.members[graph.starts[self._factors]]
        self._counts = np.diff(graph.starts)[self._factors] - 1
        self._parents = graph.members[ranges(graph.starts[self._factors] + 1, self._counts)]
        self.given = np.setdiff1d(self._parents, self.variables)
        """Their parents that are not barren."""

    def steps(self, rows: np.ndarray) -> Steps:
        """`rows` has each variable's row among the particles."""
        graph = self._problem.graph
        ends = self._counts.cumsum()
        strides = np.empty(len(self._parents), np.int64)
        running = np.ones(len(ends), np.int64)
        for back in range(1, self._counts.max(initial=0) + 1):
            has = self._counts >= back
            strides[ends[has] - back] = running[has]
            running[has] *= graph.sizes[self._parents[ends[has] - back]]
        return Steps(
            rows=rows[self.variables],
            sizes=graph.sizes[self.variables],
            table_starts=np.arange(len(ends) + 1),
            tables=np.column_stack([graph.entry_starts[self._factors], running]),
            axis_starts=np.append(0, ends),
            axes=np.column_stack([rows[self._parents], strides]),
            values=self._problem.entries,
        )


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """So many numbers from each start on, end to end."""
    return np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
