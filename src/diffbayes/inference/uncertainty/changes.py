"""Figures of one variable's posterior, and the change in them that each error of the parameters makes."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.contraction import paths, sums
from diffbayes.formulas.expression import Input
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.derivatives import log_derivatives
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.sampling import sample_indices
from diffbayes.inference.uncertainty.parameters import Parameters, Values
from diffbayes.kernels.contraction.terms import Circuit, evaluate
from diffbayes.network import BayesNet, Label
from diffbayes.runtime import warmup

if TYPE_CHECKING:
    from diffbayes.inference.engine import Engine
    from diffbayes.inference.numeric.learned.members import Members

_SIMULATED_ROWS = 8192
_ROUNDING = 1e-9  # of the largest change
_Uses = tuple[Sequence[float], np.ndarray]
"""What `_used` gives, with the target held in each of some ways."""


class Linearised(NamedTuple):
    centres: np.ndarray
    """Of each figure, under the softened tables."""
    changes: dict[Hashable, np.ndarray]
    """(figures, errors), for each group of errors."""
    unlearned: list[Label]
    """The variables that matter to the figures, but have a table that no row stands behind."""


class Linearisation:
    """What all intervals on one engine's answers share."""

    def __init__(self, engine: "Engine") -> None:
        net = engine.net
        if net._by_expression:
            raise ValueError("a network with formulas has no intervals, since no rows say how sure those are")
        if not (isinstance(net, BayesNet) and net._has_intervals):
            raise ValueError(
                "this network has no intervals, since it does not say how many rows it was learned from. "
                "Networks from `fit_tables` and `learn_network` do, and JSON files keep that"
            )
        self.net = net
        self._engine = engine
        self.parameters = Parameters(net, self._simulated)
        self._tabulated = [v for v in net.regressions if net._nodes[v].is_tabled]
        self._noisy = [v for v in net.noisy if v in net.support]
        is_learned = [v in net.regressions or np.any(net.support.get(v, 0)) for v in net.variables]
        self._unlearned = np.flatnonzero(~np.array(is_learned)[self.parameters.owners])
        is_counted = [v in net.support and net._nodes[v].is_table for v in net.variables]
        self._is_counted = np.array(is_counted, float)[self.parameters.owners]

    def by_tables(self, case: Evidence, target: Label, values: np.ndarray) -> Linearised:
        """For a network of tables. Each figure is the mean of its row of `values`, one for each state."""
        if len(values) == 1:  # a mean is a probability in other units, which takes two sweeps
            low = values.min()
            high = values.max()
            shares = (values[0] - low) / (high - low or 1)
            holds = np.array([shares, 1 - shares])
            values = np.array([[high, low]])
        else:
            holds = np.eye(values.shape[1])
        logs, used = self._by_circuit(case, target, holds) or self._by_sweeps(case, target, holds)
        chances = np.exp(np.subtract(logs, max(logs)))
        chances /= chances.sum()
        centres = values @ chances
        return self.gathered(centres, (values - centres[:, None]) * chances @ used, {})

    def _by_circuit(self, case: Evidence, target: Label, holds: np.ndarray) -> _Uses | None:
        if case.do or not (warmup.is_over and self._circuit):
            return None
        weights = self._compiled.weights(case)
        rows = np.concatenate([weights, self._compiled.problem.entries])[None].repeat(len(holds), axis=0)
        rows[:, self.net._spans[target]] *= holds
        logs = [evaluate(*self._circuit, row) for row in rows]
        used = rows[:, len(weights) : len(weights) + len(self.parameters.entries)]
        return (logs, used) if math.isfinite(sum(logs)) else None

    def _by_sweeps(self, case: Evidence, target: Label, holds: np.ndarray) -> _Uses:
        case = Evidence(self.parameters.softened, case) if case.do else case
        logs, used = zip(*(self._used(case.within(target, own)) for own in holds), strict=True)
        return logs, np.array(used)

    def _used(self, case: Evidence) -> tuple[float, np.ndarray]:
        """The log of P(evidence), and the posterior probability that each entry is the one used."""
        entries = self.parameters.entries
        compiled = self._compiled.under(case, [])
        problem = compiled.problem
        if compiled.is_grouped:
            log_total, _, logs = log_derivatives(self._compiled, case, [], tables=True)
            used = entries * np.exp(logs[: len(entries)] - log_total)
        elif compiled.is_quick and not case.do:
            log_total, _, used = sums.whole_marginals(problem, compiled.weights(case), self._wanted)
        else:
            wanted = self._wanted.copy()
            wanted[compiled.factors_of(case.intervened)] = False
            log_total, _, used = sums.marginals(
                problem, compiled.weights(case), compiled.active(case, []), wanted
            )
        return log_total, used[: len(entries)] if log_total > -np.inf and len(used) else 0 * entries

    def gathered(
        self, centres: np.ndarray, covariances: np.ndarray, changes: dict[Hashable, np.ndarray]
    ) -> Linearised:
        """With the figures' `covariances` with the use of each entry added to the other `changes`."""
        net = self.net
        parameters = self.parameters
        positions = net._variable_labels.positions
        flat = parameters.of_entries(covariances)
        changes["tables"] = flat * self._is_counted
        for v in self._noisy:
            if (own := flat[:, parameters.owners == positions[v]]).any():
                changes["noisy", v] = parameters.of_noisy(v, own)
        for v in self._tabulated:
            if (own := covariances[:, parameters.owners == positions[v]]).any():
                cells = np.indices(net._nodes[v].shape).reshape(1 + len(net.parents[v]), -1)
                values = {Input(u, True): each for u, each in zip((v, *net.parents[v]), cells, strict=True)}
                changes["regression", v] = parameters.of_regression(v, values, own)
        unlearned = []
        if len(self._unlearned):
            least = _ROUNDING * max(np.abs(flat).max(), np.abs(centres).max())
            matters = self._unlearned[(np.abs(flat[:, self._unlearned]) > least).any(axis=0)]
            unlearned = [net.variables[at] for at in np.unique(parameters.owners[matters])]
        return Linearised(centres, changes, unlearned)

    @cached_property
    def _compiled(self) -> CompiledNetwork:
        compiled = self._engine._compiled
        return compiled.with_problem(compiled.problem.with_entries(self.parameters.entries))

    @cached_property
    def _circuit(self) -> Circuit | None:
        """Its weights are the states' and then the entries."""
        problem = self._compiled.problem
        return paths.circuit_of(problem.graph, problem.tree, np.empty(0), problem.limits.memory)

    @cached_property
    def _wanted(self) -> np.ndarray:
        return self._compiled.problem.leaves(np.ones(len(self.net.parameters), bool), False)

    @cached_property
    def members(self) -> "Members | None":
        from diffbayes.inference.numeric.learned.members import Members

        return Members.of(self.parameters.softened)

    def _simulated(self) -> Values:
        engine = self._engine
        arguments = (Evidence(self.net), _SIMULATED_ROWS, np.random.default_rng(0))
        if engine._numeric:
            states, numbers = engine._numeric.sample(*arguments)
        else:
            states = sample_indices(engine._compiled, *arguments)
            numbers = {}
        values = {Input(v, True): own for v, own in zip(self.net.variables, states.T, strict=True)}
        return values | {Input(v): own for v, own in numbers.items()}
