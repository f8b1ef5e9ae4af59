"""A product of tables over a program's variables, for the usual contraction."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from diffbayes.contraction import sums
from diffbayes.contraction.assignments import draw
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.formulas.expression import Input
from diffbayes.labels import Label

_LOG_RANGE = 650  # what one table of float64 holds


Means = dict[Label, tuple[tuple[Input, ...], np.ndarray]]
"""For some numbers: a scope, and the mean in each joint state of it."""


class Shares(NamedTuple):
    log_total: float
    marginals: dict[Input, np.ndarray]
    families: dict[int, np.ndarray]
    """By their places: the posteriors over the scopes of the factors that were asked for."""


class Factors:
    def __init__(self, sizes: Mapping[Input, int], weights: Mapping[Input, np.ndarray]) -> None:
        self.sizes = sizes
        self._positions = {v: at for at, v in enumerate(sizes)}
        self._starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        self._weights = np.ones(sum(sizes.values()))
        for v, own in weights.items():  # a state for what is undefined may come after the weights
            self._weights[self._span(v)] = np.pad(own, (0, sizes[v] - len(own)))
        self._scopes: list[list[int]] = []
        self._tables: list[np.ndarray] = []
        self._log_scale = 0.0

    def __iter__(self) -> Iterator[tuple[tuple[Input, ...], np.ndarray]]:
        """Each scope with its table, in the order in which they were added."""
        variables = list(self.sizes)
        for scope, table in zip(self._scopes, self._tables, strict=True):
            yield tuple(variables[at] for at in scope), table

    def _span(self, v: Input) -> slice:
        return slice(self._starts[v], self._starts[v] + self.sizes[v])

    def add(self, scope: tuple[Input, ...], table: np.ndarray) -> int:
        """Returns its place among the families."""
        self._scopes.append([self._positions[v] for v in scope])
        self._tables.append(table)
        return len(self._tables) - 1

    def add_logs(self, scope: tuple[Input, ...], logs: np.ndarray, most_roots: int = 1) -> int:
        """If its range is too wide for one table, as the product of several roots of it."""
        finite = logs[logs > -np.inf]
        top = float(finite.max()) if len(finite) else 0.0
        self._log_scale += top
        roots = int(min(1 + (top - finite.min(initial=top)) // _LOG_RANGE, most_roots))
        table = np.exp((logs - top) / roots)
        for _ in range(roots - 1):
            self.add(scope, table)
        return self.add(scope, table)

    def _problem(self, limits: Limits) -> Problem:
        problem = Problem(list(self.sizes.values()), self._scopes, self._tables, limits)
        problem.tree = None  # one case is planned for itself alone
        return problem

    def shares(self, limits: Limits, families: Collection[int]) -> Shares | None:
        """None if the product is zero."""
        problem = self._problem(limits)
        wanted = problem.leaves(np.isin(np.arange(len(self._tables)), list(families)), True)
        found = sums.marginals(problem, self._weights, None, wanted)
        if found.log_total == -math.inf:
            return None
        starts = problem.graph.entry_starts
        return Shares(
            found.log_total + self._log_scale,
            {v: found.states[self._span(v)] for v in self.sizes},
            {
                at: found.entries[starts[at] : starts[at + 1]].reshape(self._tables[at].shape)
                for at in families
            },
        )

    def draws(self, limits: Limits, count: int, rng: np.random.Generator) -> dict[Input, np.ndarray] | None:
        found = draw(self._problem(limits), self._weights, None, count, rng)
        return None if found is None else dict(zip(self.sizes, found.T, strict=True))
