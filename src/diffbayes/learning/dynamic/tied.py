"""Tables that are tied across time, as a plain network with a row for each step.

With that, counting, priors and EM are those of any network.
"""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.errors import ImpossibleEvidenceError, TooLargeError
from diffbayes.inference.chains import ChainEngine, step_limits
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.dynamic.windows import Key, Steps
from diffbayes.learning.parameters.em import EmOptions, Iteration
from diffbayes.learning.parameters.fitting import fitted
from diffbayes.learning.parameters.training import Expect, Training, parameter_counts
from diffbayes.network import BayesNet, Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.runtime.partitions import Partitions
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.queries import complete_variables


@dataclass(frozen=True)
class Child:
    """A variable at the steps that one of its tables serves."""

    variable: Label
    start: int
    is_early: bool  # whether a later table takes over

    @property
    def key(self) -> Key:
        return self.variable, self.start

    def __str__(self) -> str:
        return f"{self.variable}[{self.start}]" if self.is_early else str(self.variable)

    def __repr__(self) -> str:
        return f"{self.variable!r} at step {self.start}" if self.is_early else repr(self.variable)


@dataclass(frozen=True)
class Parent:
    """A variable some steps back. It is a root, whose table means nothing."""

    variable: Label
    lag: int

    def __str__(self) -> str:
        return f"{self.variable}[t-{self.lag}]" if self.lag else str(self.variable)


class TiedTables:
    """A regression has a place among them, so that it can be named, but is not learned here."""

    def __init__(self, net: DynamicNet, steps: Steps, by_em: bool = True) -> None:
        if net.formulas:
            raise ValueError("formulas over time cannot be fitted; fit the tables of `net.discretized()`")
        self.net = net
        latest = net._serving(net.order)
        self._children = [
            Child(t.variable, t.start, at != latest[t.variable]) for at, t in enumerate(net._tied)
        ]
        pairs = zip(self._children, net._tied, strict=True)
        self.counted = {child for child, tied in pairs if not tied.node.regression}
        plain = self._plain_network()
        sizes = np.array([len(states) for states in plain.states.values()])
        cells = np.array([self._cells(v, steps) for v in plain.variables], np.int32)
        rows = CodedRows(cells, sizes, steps.rows.weights)
        seen = parameter_counts(rows, plain)
        seen[sum(plain.tables[child].size for child in self._children) :] = 0
        for child, counts in zip(self._children, plain._by_factor(seen), strict=False):
            if child.start and child.variable in net.static and counts[plain.tables[child] == 0].any():
                raise ImpossibleEvidenceError(f"{child.variable!r} is static, but changes within a sequence")
        by_em = by_em and steps.rows.states.min() < 0 and not net._has_expressions
        expect = _expecting(net, steps) if by_em else None
        complete, partial = (seen, 0 * seen) if expect is None else (0 * seen, seen)
        self.training = Training(plain, Partitions([rows]), complete, partial, expect, attrgetter("variable"))

    def fixed(self, names: Iterable[Label] | Label) -> set[Label]:
        """The tables that are named, and those that are never learned."""
        is_one = isinstance(names, str) or not isinstance(names, Iterable)
        is_one = is_one or (isinstance(names, tuple) and (names in self.net.states or self._is_step(names)))
        named = [child for name in ([names] if is_one else names) for child in self._named(name)]
        static = [child for child in self._children if child.start and child.variable in self.net.static]
        return {*named, *static, *self.training.net.variables[len(self._children) :]}

    def regressions(self, fixed: Collection[Label]) -> list[Key]:
        """Those that are not `fixed`."""
        return [child.key for child in self._children if child not in self.counted and child not in fixed]

    def spread(self, given: Mapping[Label, Any]) -> dict[Label, Any]:
        """A number is for all tables of its variable, and an array for those of its shape."""
        spread: dict[Label, Any] = {}
        for name, value in sorted(given.items(), key=lambda item: self._is_step(item[0])):
            own = self._named(name)
            shape = np.shape(value)
            fitting = [child for child in own if shape in ((), self.training.net.tables[child].shape)]
            spread |= dict.fromkeys(fitting or own[-1:], value)
        return spread

    def fitted(
        self, prior: np.ndarray, options: EmOptions, nodes: Mapping[Key, Regression]
    ) -> tuple[DynamicNet, list[Iteration]]:
        """With these `nodes` in place of its regressions."""
        kept = {*options.fixed, *(child for child in self._children if child not in self.counted)}
        plain, history = fitted(self.training, prior, replace(options, fixed=kept))
        tables: dict[Key, Any] = {
            tied[:2]: nodes.get(tied[:2], tied.node.regression) for tied in self.net._tied
        }
        tables |= {child.key: plain.tables[child] for child in self.counted}
        worth = {child.key: rows for child, rows in plain.experience.items() if child in self.counted}
        first = self.net.first.replace(
            tables={v: tables[v, 0] for v in self.net.variables},
            experience={v: rows for (v, start), rows in worth.items() if not start},
        )
        transitions = [
            {v: (parents, tables[v, start]) for v, (parents, _) in own.items()}
            for start, own in enumerate(self.net.transitions, 1)
        ]
        later = {key: rows for key, rows in worth.items() if key[1]}
        return DynamicNet(first, transitions, static=list(self.net.static), experience=later), history

    def _is_step(self, name: Label) -> bool:
        is_pair = isinstance(name, tuple) and len(name) == 2 and name not in self.net.states
        return is_pair and isinstance(name[1], Integral) and int(name[1]) >= 0

    def _named(self, name: Label) -> list[Child]:
        if self._is_step(name):
            return [self._children[self.net._serving(name[1])[self.net.first.variable(name[0])]]]
        v = self.net.first.variable(name)
        return [child for child in self._children if child.variable == v]

    def _plain_network(self) -> BayesNet:
        """Each tied table once, and then their parents."""
        net = self.net
        known = {**{(v, 0): rows for v, rows in net.first.experience.items()}, **net.experience}
        parents: dict[Label, list[Parent]] = {}
        tables: dict[Label, np.ndarray] = {}
        experience = {}
        for child, tied in zip(self._children, net._tied, strict=True):
            parents[child] = [Parent(*member) for member in tied.parents if tied.node.is_tabled]
            size = len(net.states[tied.variable])
            tables[child] = tied.table if tied.node.is_tabled else np.full(size, 1 / size)
            if tied[:2] in known:
                experience[child] = known[tied[:2]]
        for root in [parent for own in parents.values() for parent in own]:
            parents[root] = []
            tables[root] = np.full(len(net.states[root.variable]), 1 / len(net.states[root.variable]))
        return BayesNet(parents, tables, {v: net.states[v.variable] for v in parents}, experience=experience)

    def _cells(self, v: Child | Parent, steps: Steps) -> np.ndarray:
        sequences = steps.sequences
        column = steps.states(v.variable)
        if isinstance(v, Parent):
            return sequences.earlier(column, v.lag)
        if v not in self.counted:
            return np.full(len(column), -1)
        later = (
            child.start for child in self._children if child.variable == v.variable and child.start > v.start
        )
        return np.where(
            (v.start <= sequences.steps) & (sequences.steps < min(later, default=np.inf)), column, -1
        )


def _expecting(net: DynamicNet, steps: Steps) -> Expect | None:
    """None if EM is out of reach, and counting can take its place."""
    sequences = steps.sequences
    weights = steps.rows.weights
    indices = np.ascontiguousarray(steps.rows.states.T)
    try:
        engine = ChainEngine(net, complete_variables(net, indices), step_limits())
    except TooLargeError:
        if indices.max(axis=0).min() < 0:
            raise
        warnings.warn(
            "too many variables have gaps for EM, so each table is counted from the steps that have "
            "its whole family",
            stacklevel=6,
        )
        return None
    if (changes := (np.diff(weights, prepend=0) != 0) & (sequences.steps > 0)).any():
        raise ValueError(
            "with empty cells or hidden variables a sequence has one weight, but that of "
            f"{sequences.place(changes)} differs from the one before"
        )
    groups = pd.Series(weights).groupby(weights).indices
    size = sum(tied.table.size for tied in net._tied)

    def expect(entries: np.ndarray) -> tuple[np.ndarray, float]:
        counts = np.zeros(len(entries))
        logs = np.zeros(len(indices))
        for weight, own in groups.items():
            if weight:
                found, logs[own] = engine.expected_counts(sequences.steps[own], indices[own], entries[:size])
                counts[:size] += weight * found
        if logs.min() == -np.inf:
            place = sequences.place(logs == -np.inf)
            raise ImpossibleEvidenceError(f"{place} is impossible under the tables that are fixed or static")
        return counts, float(logs @ weights)

    return expect
