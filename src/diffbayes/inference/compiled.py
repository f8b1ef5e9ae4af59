"""A network in the integer terms of the contraction layer."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from diffbayes.contraction import sums
from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import Progress
from diffbayes.inference.evidence import Evidence
from diffbayes.network import Label, Network
from diffbayes.runtime.jit import kernel


class CompiledNetwork:
    """Variable `i` is `net.variables[i]`, and factor `i` is `net.factors[i]`.

    The factors that a variable owns, however many, sum to 1 over it together. So a query needs them only if
    it needs that variable, and an intervention replaces them. A factor without an owner always counts.

    `extra_scope` adds one such factor, of ones, whose marginal is the joint posterior of its variables.
    """

    def __init__(
        self,
        net: Network,
        limits: Limits,
        progress: Progress | None,
        extra_scope: Sequence[Label] | None = None,
    ) -> None:
        self.net, numbers = net, net.variable_labels.positions
        sizes = [len(states) for states in net.states.values()]
        scopes = [[numbers[v] for v in scope] for scope, _ in net.factors]
        tables = [table for _, table in net.factors]
        owners = [numbers[net.owners[at]] if at in net.owners else -1 for at in range(len(scopes))]
        added = [] if extra_scope is None else [[numbers[v] for v in extra_scope]]
        # A variable that owns nothing still needs a factor to be summed out in, when its children are left
        # out.
        added += [[v] for v in sorted(set(range(len(sizes))) - set(owners))] if net.owners else []
        ones = [np.ones([sizes[v] for v in scope]) for scope in added]
        self.problem = Problem(sizes, scopes + added, tables + ones, limits, progress)
        self.owners = np.array(owners + [-1] * (self.problem.factors - len(owners)), np.int64)
        self._by_owner = np.argsort(self.owners, kind="stable")
        self._owner_starts = np.searchsorted(self.owners[self._by_owner], np.arange(len(sizes) + 1))
        self._last_cut: tuple[list[Label], CompiledNetwork] | None = None

    @cached_property
    def is_quick(self) -> bool:
        return sums.is_quick(self.problem)

    def flags(self, variables: Iterable[Label]) -> np.ndarray:
        flags = np.zeros(len(self.net.variables), bool)
        flags[[self.net.variable_labels.positions[v] for v in variables]] = True
        return flags

    def with_problem(self, problem: Problem) -> "CompiledNetwork":
        other = copy.copy(self)
        other.problem, other._last_cut = problem, None
        return other

    def under(self, evidence: Evidence) -> "CompiledNetwork":
        """The network with the arcs cut that the evidence's interventions cut. The plan is kept."""
        if not evidence.intervened:
            return self
        last = self._last_cut
        if last is None or last[0] != evidence.intervened:
            replaced = {at: int(self.owners[at]) for at in self.factors_of(evidence.intervened)}
            last = self._last_cut = evidence.intervened, self.with_problem(self.problem.with_ones(replaced))
        return last[1]

    def factors_of(self, variables: Iterable[Label]) -> list[int]:
        return np.flatnonzero(np.append(self.flags(variables), False)[self.owners]).tolist()

    def active(self, evidence: Evidence, targets: Iterable[Label] | None) -> np.ndarray | None:
        """The leaves that the evidence and the targets (None is all) depend on; None for all of them."""
        return None if targets is None else self.relevant(self.flags([*targets, *evidence.variables]))

    def relevant(self, needed: np.ndarray) -> np.ndarray | None:
        """The leaves that the `needed` variables depend on, which are their ancestors'; None for all."""
        if not self.net.owners:
            return None
        return _relevant_leaves(self.problem.graph, self._by_owner, self._owner_starts, needed)


@kernel
def _relevant_leaves(
    graph: FactorGraph, by_owner: np.ndarray, owner_starts: np.ndarray, needed: np.ndarray
) -> np.ndarray:
    factors = len(by_owner)
    active, pending, count = (
        np.zeros(factors + len(needed), np.bool_),
        np.empty(factors + len(needed), np.int64),
        0,
    )
    for leaf in range(owner_starts[0]):  # the factors without an owner
        active[by_owner[leaf]], pending[count], count = True, by_owner[leaf], count + 1
    for v in range(len(needed)):
        if needed[v]:
            active[factors + v], pending[count], count = True, factors + v, count + 1
    while count:
        count -= 1
        leaf = pending[count]
        is_factor = leaf < factors
        starts, index = (graph.starts, leaf) if is_factor else (owner_starts, leaf - factors)
        for at in range(starts[index], starts[index + 1]):
            other = factors + graph.members[at] if is_factor else by_owner[at]
            if not active[other]:
                active[other], pending[count], count = True, other, count + 1
    return active
