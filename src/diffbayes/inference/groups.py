"""Answers for many variables of a wide network, a group at a time.

In a diagnostic network, the findings that are unobserved, or retracted, join all causes together, though any
few of them cost next to nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.contraction import sums
from diffbayes.contraction.paths import GROUP_COST
from diffbayes.contraction.problem import Part, Problem
from diffbayes.contraction.sums import ContractionResult
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import BayesNet, Label

_FIRST_GROUP = 1024
_GROWTH = 1.1

Sum = Callable[[Problem, np.ndarray, None, np.ndarray], ContractionResult]


class Case(NamedTuple):
    weights: np.ndarray
    given: np.ndarray  # flags the variables of which anything is known

    @classmethod
    def of(cls, compiled: CompiledNetwork, evidence: Evidence) -> "Case":
        return cls(compiled.weights(evidence), compiled.flags(evidence.variables))


def marginals(compiled: CompiledNetwork, case: Case, targets: Sequence[Label]) -> ContractionResult:
    """As `sums.marginals`, for the states of the `targets`."""
    return _Groups(compiled, case, compiled.problem.no_leaves, False).answer(targets, sums.marginals, 0.0)


def marginals_together(compiled: CompiledNetwork, case: Case, targets: Sequence[Label]) -> ContractionResult:
    """As `marginals`, but only a network with noisy nodes is split."""
    if compiled.is_grouped:
        return marginals(compiled, case, targets)
    problem = compiled.problem
    flags = compiled.flags(targets)
    active = compiled.relevant(flags | case.given)
    return sums.marginals(problem, case.weights, active, problem.leaves(False, flags))


def marginals_apart(
    compiled: CompiledNetwork, case: Case, targets: Sequence[Label]
) -> ContractionResult | None:
    """As `marginals`, for targets that were refused together. None if groups would not do either."""
    if not isinstance(net := compiled.net, BayesNet) or len(targets) < 2 or compiled.is_grouped:
        return None
    depths: dict[Label, int] = {}
    for v in net.dag.order:
        depths[v] = max((depths[u] + 1 for u in net.parents[v]), default=0)
    # The deepest are the likeliest to be out of reach, and they bring their ancestors along.
    ordered = sorted(targets, key=depths.__getitem__, reverse=True)
    grouping = _Groups(compiled, case, compiled.problem.no_leaves, False)
    found = grouping.cover(ordered)
    return grouping.answer_each(found, sums.marginals, 0.0) if len(found) > 1 else None


def needs_several(compiled: CompiledNetwork, case: Case, targets: Sequence[Label]) -> bool:
    """Whether `marginals` would take more than one group."""
    return len(_Groups(compiled, case, compiled.problem.no_leaves, False).split(list(targets))) > 1


def log_derivatives(
    compiled: CompiledNetwork, case: Case, variables: Sequence[Label], wanted: np.ndarray
) -> ContractionResult:
    """As `sums.log_derivatives`."""
    factors = wanted & compiled.problem.leaves(True, False)
    return _Groups(compiled, case, factors, True).answer(variables, sums.log_derivatives, -math.inf)


class _Groups:
    def __init__(self, compiled: CompiledNetwork, case: Case, factors: np.ndarray, derivatives: bool):
        self.compiled = compiled
        self.factors = factors
        self.derivatives = derivatives
        self.weights, self.given = case

    def answer(self, variables: Sequence[Label], run: Sum, nothing: float) -> ContractionResult:
        return self.answer_each(self.split(list(variables)), run, nothing)

    def answer_each(self, groups: list[list[Label]], run: Sum, nothing: float) -> ContractionResult:
        problem = self.compiled.problem
        log_total = -math.inf
        states = np.full(len(self.weights), nothing)
        entries = np.full(len(problem.entries) if self.factors.any() else 0, nothing)
        for group in groups:
            part, wanted = self._part(group)
            log_total, own_states, own_entries = run(part.problem, self.weights[part.states], None, wanted)
            asked = np.repeat(wanted[part.problem.factors :], part.problem.graph.sizes)
            states[part.states[asked]] = own_states[asked]
            if wanted[: part.problem.factors].any():
                entries[part.entries] = own_entries
            if log_total == -math.inf and not self.derivatives:
                break
        return ContractionResult(log_total, states, entries)

    def _part(self, group: list[Label]) -> tuple[Part, np.ndarray]:
        """What the group and the evidence depend on, and the leaves of that which are wanted."""
        problem = self.compiled.problem
        flags = self.compiled.flags(group)
        part = problem.part(self.compiled.relevant(flags | self.given))
        return part, (self.factors | problem.leaves(False, flags))[part.leaves]

    def _cost(self, group: list[Label]) -> float:
        part, wanted = self._part(group)
        weights = self.weights[part.states]
        if self.derivatives:
            weights = sums.kept_states(part.problem, weights, wanted)
        return part.problem.rough_cost(weights, keep_zeros=self.derivatives)

    def split(self, variables: list[Label]) -> list[list[Label]]:
        """Groups that cost little more than the evidence alone; one, if that is no slower."""
        if len(variables) < 2 or (alone := self._cost([])) == math.inf:
            return [variables]
        groups = list[list[Label]]()
        start = 0
        size = _FIRST_GROUP
        total = 0.0
        while start < len(variables):
            group = variables[start : start + size]
            if (cost := self._cost(group)) > 2 * alone + GROUP_COST and len(group) > 1:
                size = len(group) // 2
                continue
            groups.append(group)
            start = start + size
            size = math.ceil(size * _GROWTH)
            total = total + cost + GROUP_COST
            if total > 1e9 * self.compiled.problem.limits.seconds:
                return [variables]  # which is refused, unless a better plan is found
        is_split = len(groups) > 1 and (len(variables) > _FIRST_GROUP or total < self._cost(variables))
        return groups if is_split else [variables]

    def cover(self, variables: list[Label]) -> list[list[Label]]:
        """Groups that each cost little more than their first variable; none, if they would take too long."""
        groups = list[list[Label]]()
        size = 2
        left = 1e9 * self.compiled.problem.limits.seconds
        positions = self.compiled.net._variable_labels.positions
        while variables:
            cost = first = self._cost(variables[:1])
            if first > left:
                return []
            while size > 1 and (cost := self._cost(variables[:size])) > 2 * first + GROUP_COST:
                cost = first
                size = size // 2
            if (left := left - cost - GROUP_COST) < 0:
                return []
            needed = self.compiled.flags(variables[:size]) | self.given
            leaves = self.compiled.problem.with_units(self.compiled.relevant(needed))
            reached = leaves[self.compiled.problem.factors :].tolist()
            groups.append([v for v in variables if reached[positions[v]]])
            variables = [v for v in variables if not reached[positions[v]]]
            size = 2 * size
        return groups
