"""A network in the integer terms of the contraction layer."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from diffbayes.contraction import paths, sums
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import Progress
from diffbayes.inference.evidence import Evidence
from diffbayes.kernels.contraction.relevance import relevant_leaves
from diffbayes.kernels.contraction.terms import Circuit
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.base import Factor


class CompiledNetwork:
    """Variable `i` is `net.variables[i]`, and factor `i` holds `net.parameters[i]`.

    The factors that a variable owns, however many, sum to 1 over it together. So a query needs them only if
    it needs that variable, and an intervention replaces them. A factor without an owner always counts.

    `extra_scope` adds one such factor, of ones, whose marginal is the joint posterior of its variables.
    The auxiliary variables of noisy nodes come after the network's, and their gates after the other factors.
    """

    def __init__(
        self,
        net: Network,
        limits: Limits,
        progress: Progress | None,
        extra_scope: Sequence[Label] | None = None,
    ) -> None:
        self.net = net
        numbers = dict(net._variable_labels.positions)
        sizes = [len(states) for states in net.states.values()]
        factors, owners = _owned_factors(net)
        for scope, table in factors:
            if scope and scope[0] not in numbers:
                numbers[scope[0]] = len(sizes)
                sizes.append(len(table))
        self._auxiliary_weights = np.ones(sum(sizes[len(net.variables) :]))
        self.has_auxiliaries = len(sizes) > len(net.variables)
        self.own_variables = np.arange(len(sizes)) < len(net.variables)
        """Flags for all but the auxiliary ones."""
        scopes = [[numbers[v] for v in scope] for scope, _ in factors]
        tables = [table for _, table in factors]
        self.extra_factor = len(factors)
        added = [] if extra_scope is None else [[numbers[v] for v in extra_scope]]
        ones = [np.ones([sizes[v] for v in scope]) for scope in added]
        self.problem = Problem(sizes, scopes + added, tables + ones, limits, progress)
        self.problem.constants[len(net.parameters) : len(factors)] = True
        if self.has_auxiliaries:
            self.problem.ranks = _cause_by_cause(scopes, len(net.variables), len(net.parameters), len(sizes))
        self.owners = np.array(owners + [-1] * (self.problem.factors - len(owners)), np.int64)
        self._by_owner = np.argsort(self.owners, kind="stable")
        self._owner_starts = np.searchsorted(self.owners[self._by_owner], np.arange(len(sizes) + 1))
        self._last_cut: tuple[list[Label], CompiledNetwork] | None = None
        self.prior: sums.ContractionResult | None = None
        """The marginals without evidence: the costliest query, and always the same."""

    @cached_property
    def is_quick(self) -> bool:
        return paths.is_quick(self.problem.tree, self.problem.limits.memory)

    @cached_property
    def circuit(self) -> Circuit | None:
        problem = self.problem
        return paths.circuit_of(problem.graph, problem.tree, problem.entries, problem.limits.memory)

    @cached_property
    def is_grouped(self) -> bool:
        """Whether noisy nodes may be what makes it costly, so that `groups` should answer."""
        return self.has_auxiliaries and paths.is_wide(self.problem.tree)

    def weights(self, evidence: Evidence) -> np.ndarray:
        if self.has_auxiliaries:
            return np.concatenate([evidence.weights, self._auxiliary_weights])
        return evidence.weights

    def flags(self, variables: Iterable[Label]) -> np.ndarray:
        flags = np.zeros(len(self.problem.graph.sizes), bool)
        flags[[self.net._variable_labels.positions[v] for v in variables]] = True
        return flags

    def with_problem(self, problem: Problem) -> "CompiledNetwork":
        other = copy.copy(self)
        # A circuit has the tables' numbers in it, and these may be used too briefly to repay a new one.
        other.problem = problem
        other._last_cut = None
        other.circuit = None
        other.prior = None
        return other

    def under(self, evidence: Evidence, targets: Iterable[Label] | None = None) -> "CompiledNetwork":
        """The network with the arcs cut that the evidence's interventions cut. The plan is kept."""
        if not evidence.do:
            return self
        evidence.warn_if_undecided(targets)
        last = self._last_cut
        if last is None or last[0] != evidence.intervened:
            last = self._last_cut = evidence.intervened, self.with_problem(self._cut(evidence.intervened))
        return last[1]

    def _cut(self, variables: list[Label]) -> Problem:
        graph = self.problem.graph
        factors = self.factors_of(variables)
        firsts = {at: int(graph.members[graph.starts[at]]) for at in factors}
        auxiliary = {at: v for at, v in firsts.items() if v >= len(self.net.variables)}
        problem = self.problem.with_ones({at: int(self.owners[at]) for at in factors} | auxiliary)
        for at, v in auxiliary.items():  # each is now alone, and must sum to 1
            problem.entries[graph.entry_starts[at] : graph.entry_starts[at + 1]] = 1 / graph.sizes[v]
        return problem

    def factors_of(self, variables: Iterable[Label]) -> list[int]:
        return np.flatnonzero(np.append(self.flags(variables), False)[self.owners]).tolist()

    def active(self, evidence: Evidence, targets: Iterable[Label] | None) -> np.ndarray | None:
        """The leaves that the evidence and the targets (None is all) depend on; None for all of them."""
        return None if targets is None else self.relevant(self.flags([*targets, *evidence.variables]))

    def relevant(self, needed: np.ndarray) -> np.ndarray | None:
        """The leaves that the `needed` variables depend on, which are their ancestors'; None for all."""
        if not self.net._owners:
            return None
        return relevant_leaves(self.problem.graph, self._by_owner, self._owner_starts, needed)


def _owned_factors(net: Network) -> tuple[list[Factor], list[int]]:
    """The parameters and then the gates, and the number of each one's owner, or -1."""
    numbers = net._variable_labels.positions
    if not isinstance(net, BayesNet):
        return list(net.factors), [-1] * len(net.factors)
    chains = {v: node.decomposed(numbers) for v, node in net._nodes.items()}
    owned = [(factor, numbers[v]) for v, chain in chains.items() for factor in chain.parameters]
    owned += [(gate, numbers[v]) for v, chain in chains.items() for gate in chain.gates]
    return [factor for factor, _ in owned], [owner for _, owner in owned]


def _cause_by_cause(scopes: list[list[int]], real: int, first_gate: int, variables: int) -> np.ndarray:
    """Ranks that take all chains one cause further at a time. The width is then about the number of chains.

    Greedy orders miss this, and need far more where many findings share many causes.
    """
    ranks = list(range(0, 2 * variables, 2))
    for scope in scopes[:first_gate]:
        if scope[0] >= real and len(scope) == 2:
            ranks[scope[0]] = ranks[scope[1]] - 1
    for _, before, level in scopes[first_gate:]:
        ranks[before] = ranks[level]
    return np.array(ranks)
