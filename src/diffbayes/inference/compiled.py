"""A network in the integer terms of the contraction layer."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import Progress
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.base import distinct_labels
from diffbayes.runtime.jit import kernel


class CompiledNetwork:
    """Variable `i` is `net.variables[i]`; in a Bayesian network, factor `i` is its table.

    `extra_scope` adds a factor of ones, whose marginal is the joint posterior of its variables.
    """

    def __init__(
        self,
        net: Network,
        limits: Limits,
        progress: Progress | None,
        extra_scope: Sequence[int] | None = None,
    ) -> None:
        self.net, self.directed = net, isinstance(net, BayesNet)
        numbers = net.variable_labels.positions
        sizes = [len(states) for states in net.states.values()]
        scopes = [[numbers[v] for v in scope] for scope, _ in net.factors]
        tables = [table for _, table in net.factors]
        if extra_scope is not None:
            scopes.append(list(extra_scope))
            tables.append(np.ones([sizes[v] for v in extra_scope]))
        self.problem = Problem(sizes, scopes, tables, limits, progress)
        starts = self.problem.graph.state_starts.tolist()
        self.spans = dict(zip(net.variables, map(slice, starts, starts[1:]), strict=False))
        """Where each variable's states are among the weights."""
        self.free_weights = np.ones(starts[-1])
        """The weights when nothing is observed. Copy before writing."""

    def variables(self, names: Iterable[Label] | Label) -> list[Label]:
        """The variables that `names` spells, each once. One name alone need not be in a list."""
        return list(dict.fromkeys(self.net.named(names)))

    def distinct(self, names: Iterable[Label] | Label) -> list[Label]:
        """As `variables`, where each stands for an axis, so that a repeat is an error."""
        return list(distinct_labels(self.net.named(names), "variables"))

    def checked_rows(self, names: Sequence[Label], indices: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The variables' numbers, and their (rows, variables) state positions, which must be in range."""
        variables, indices = self.distinct(names), np.asarray(indices)
        numbers = np.array([self.net.variable_labels.positions[v] for v in variables], np.int64)
        if indices.shape[1:] != numbers.shape or (indices.size and indices.dtype.kind not in "iu"):
            raise ValueError(
                f"need integers of shape (rows, {len(numbers)}), not {indices.dtype} {indices.shape}"
            )
        if indices.size:
            wrong = (indices.min(axis=0) < -1) | (indices.max(axis=0) >= self.problem.graph.sizes[numbers])
            if wrong.any():
                raise ValueError(
                    f"the column of {variables[wrong.argmax()]!r} has a position that is no state"
                )
        return numbers, indices

    def flags(self, variables: Iterable[Label]) -> np.ndarray:
        flags = np.zeros(len(self.spans), bool)
        flags[[self.net.variable_labels.positions[v] for v in variables]] = True
        return flags

    def by_factor(self, entries: np.ndarray) -> list[np.ndarray]:
        """Views of one number an entry, shaped as the network's factors."""
        starts = self.problem.graph.entry_starts.tolist()
        spans = zip(starts, starts[1:], self.net.factors, strict=False)
        return [entries[start:end].reshape(table.shape) for start, end, (_, table) in spans]

    def relevant(self, needed: np.ndarray, cut: np.ndarray | None = None) -> np.ndarray | None:
        """The leaves that the `needed` variables depend on, or None for all.

        In a Bayesian network those are their ancestors': every other table sums to 1. The `cut` variables
        have lost their tables, and so their parents.
        """
        if not self.directed:
            return None
        cut = np.zeros(len(needed), bool) if cut is None else cut
        kept = _with_ancestors(self.problem.graph, needed, cut)
        return self.problem.leaves(kept & ~cut, kept)


@kernel
def _with_ancestors(graph: FactorGraph, needed: np.ndarray, cut: np.ndarray) -> np.ndarray:
    kept, pending, count = np.zeros(len(needed), np.bool_), np.empty(len(needed), np.int64), 0
    for v in range(len(needed)):
        if needed[v]:
            kept[v], pending[count], count = True, v, count + 1
    while count:
        count -= 1
        v = pending[count]
        for at in range(graph.starts[v] + 1, 0 if cut[v] else graph.starts[v + 1]):
            if not kept[graph.members[at]]:
                kept[graph.members[at]], pending[count], count = True, graph.members[at], count + 1
    return kept
