"""Noisy-OR and noisy-MAX nodes: each cause brings about a level on its own, and the highest level wins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from diffbayes.errors import NetworkError, TooLargeError, listed
from diffbayes.formulas.meaning import Scope
from diffbayes.labels import Label, Labels, false_position
from diffbayes.network.base import Factor, checked_table, frozen
from diffbayes.network.nodes.node import MAX_EXPANDED, Decomposition, Names, Node, States
from diffbayes.network.nodes.table import bequeathed, drawn, family_states, is_huge, normalised, taken_from


class Cause(NamedTuple):
    """One parent of a noisy node."""

    states: tuple[Label, ...]
    off: Label
    table: np.ndarray
    """(the child's states, the parent's): the distribution of the level that this parent alone causes."""


@dataclass(frozen=True, eq=False)
class NoisyNode(Node):
    """A noisy table in a network, as `net.noisy[variable]` has it. Any `BayesNet` takes it as a table."""

    variable: Label
    states: tuple[Label, ...]
    levels: tuple[Label, ...]
    """The states from the lowest, which is the off state, to the highest."""
    leak: np.ndarray
    causes: Mapping[Label, Cause]
    setting_text = "{} alone"
    no_setting_text = "leak"
    setting_phrase = "from {} alone"
    no_setting_phrase = "from other causes"

    def __post_init__(self) -> None:
        object.__setattr__(self, "causes", MappingProxyType(dict(self.causes)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.variable, self.states, self.levels, self.leak, dict(self.causes))

    @property
    def default_states(self) -> tuple[Label, ...]:
        return self.states

    @property
    def summary(self) -> str:
        return (
            f"A noisy-{'OR' if len(self.states) == 2 else 'MAX'} node: each row is what one cause does alone."
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.states), *(len(cause.states) for cause in self.causes.values())

    @property
    def rising(self) -> list[int]:
        """The positions of the states, from the lowest level to the highest."""
        return [self.states.index(level) for level in self.levels]

    @property
    def parameters(self) -> list[Factor]:
        """The leak and then each cause's table."""
        causes = (((self.variable, parent), cause.table) for parent, cause in self.causes.items())
        return [((self.variable,), self.leak), *causes]

    def with_parameters(self, tables: Sequence[np.ndarray]) -> Self:
        pairs = zip(self.causes.items(), tables[1:], strict=True)
        return replace(self, leak=tables[0], causes={p: c._replace(table=table) for (p, c), table in pairs})

    def adjustable(self) -> list[np.ndarray]:
        causes = (np.array([state != cause.off for state in cause.states]) for cause in self.causes.values())
        return [np.array(True), *causes]

    def expanded(self) -> np.ndarray:
        if is_huge(self.shape):
            raise TooLargeError(
                f"the noisy node {self.variable!r} has {len(self.causes):,} parents, too many to expand to a "
                f"table (the limit is {MAX_EXPANDED:,} entries); its parameters are in `net.noisy`"
            )
        rising = self.rising
        table = self.leak[rising][:, None]
        for cause in self.causes.values():
            # Sums of products only: differences of cumulative products would lose the small entries.
            own = cause.table[rising][:, None, :]
            below = np.zeros_like(table)
            np.cumsum(table[:-1], axis=0, out=below[1:])
            table = (table[..., None] * own.cumsum(axis=0) + below[..., None] * own).reshape(len(table), -1)
        return frozen(table[np.argsort(rising)].reshape(self.shape))

    def log_entries(self, index: Sequence[np.ndarray]) -> np.ndarray:
        rising = self.rising
        own, *parents = index
        with np.errstate(divide="ignore"):
            logs = np.log(self.leak[rising]).reshape(-1, *[1] * own.ndim)
            tables = [np.log(cause.table[rising]) for cause in self.causes.values()]
        for table, states in zip(tables, parents, strict=True):
            below = np.full_like(logs, -np.inf)
            np.logaddexp.accumulate(logs[:-1], out=below[1:])
            logs = np.logaddexp(logs + np.logaddexp.accumulate(table)[:, states], below + table[:, states])
        return np.take_along_axis(logs, np.argsort(rising)[own][None], 0)[0]

    def shares(self, index: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, entries of the `parameters`): the chance that each was used, given the family's states."""
        own, *parents = index
        ranks = np.argsort(self.rising)
        rank = ranks[own]
        tables = [table.reshape(len(ranks), -1) for _, table in self.parameters]
        columns = [np.zeros(len(own), np.intp), *parents]
        sums = [np.pad(table[self.rising].cumsum(axis=0), [(1, 0), (0, 0)]) for table in tables]
        below, up_to = (
            np.array([each[at, column] for each, column in zip(sums, columns, strict=True)])
            for at in (rank, rank + 1)
        )
        totals = (up_to.prod(axis=0) - below.prod(axis=0)).clip(1e-300)
        # The chances that all other causes stay below the level, or do not pass it.
        below, up_to = (each.prod(axis=0) / each.clip(1e-300) / totals for each in (below, up_to))
        parts = []
        for table, column, lower, upper in zip(tables, columns, below, up_to, strict=True):
            slopes = (ranks[:, None] <= rank) * upper - (ranks[:, None] < rank) * lower
            is_used = column[:, None, None] == np.arange(table.shape[1])
            parts.append((slopes.T[..., None] * table * is_used).reshape(len(own), -1))
        return np.hstack(parts)

    def decomposed(self, positions: Mapping[Label, int]) -> Decomposition:
        """Each cause has a variable for the level that it brings about, and a chain of gates keeps the
        highest so far (Heckerman, 1993). Nothing is negative, so nothing cancels, as it does with unlikely
        findings in decompositions that subtract. Chains take their parents in the order of `positions`, so
        those that share parents run side by side.
        """
        if len(self.causes) * len(self.states) ** 3 > MAX_EXPANDED:
            raise TooLargeError(
                f"the noisy node {self.variable!r} has too many states ({len(self.states):,}) for inference "
                "in that form; give it a plain table"
            )
        highest = object() if self.causes else self.variable
        levels = {parent: object() for parent in self.causes}
        chain = Decomposition([((highest,), self.leak)], [])
        chain.parameters.extend(((levels[p], p), cause.table) for p, cause in self.causes.items())
        gate = _gate(tuple(self.rising))
        for parent in sorted(levels, key=positions.__getitem__):
            before = highest
            highest = object() if len(chain.gates) < len(levels) - 1 else self.variable
            chain.gates.append(((highest, before, levels[parent]), gate))
        return chain

    def draw(self, parents: Sequence[np.ndarray], count: int, rng: "np.random.Generator") -> np.ndarray:
        rising = np.array(self.rising)
        levels = drawn(self.leak[rising], (), rng.random(count))
        for cause, states in zip(self.causes.values(), parents, strict=True):
            levels = np.maximum(levels, drawn(cause.table[rising], (states,), rng.random(count)))
        return rising[levels]

    def with_state(self, states: tuple[Label, ...], at: int, share: float, source: int | None) -> Self:
        if share:
            raise NetworkError(
                f"{self.variable!r} is a noisy node, so a new state starts at probability 0; "
                "`set_cause` or `set_table` can then give it more",
                self.variable,
            )
        return self.adjusted(list(self.causes), {self.variable: states})

    def without_state(self, states: tuple[Label, ...], at: int, heir: int | None) -> Self:
        node = self.with_parameters([bequeathed(table, at, heir) for _, table in self.parameters])
        return node.adjusted(list(self.causes), {self.variable: states})

    def following(self, parent: Label, states: tuple[Label, ...], sources: Sequence[int | None]) -> Self:
        node = self.adjusted(list(self.causes), {parent: states})
        cause = node.causes[parent]._replace(table=taken_from(self.causes[parent].table, sources, axis=1))
        return replace(node, causes={**node.causes, parent: cause})

    def with_parent(self, parent: Label, states: tuple[Label, ...]) -> Self:
        return self.adjusted([*self.causes, parent], {parent: states})

    def without_parent(self, parent: Label, weights: np.ndarray) -> Self:
        """The leak takes the parent's part."""
        used = np.flatnonzero(weights)
        leak = self.adjusted([parent], {}).expanded()[:, used] @ weights[used]
        return replace(self, leak=leak, causes={p: c for p, c in self.causes.items() if p != parent})

    def refuse_unset(self, row_name: Callable[[Sequence[int]], str]) -> None:
        for parent, cause in self.causes.items():
            for at in np.flatnonzero((cause.table != cause.table).any(axis=0)):
                raise NetworkError(
                    f"the effect of {parent}={cause.states[at]} on {self.variable!r} is missing; "
                    "give it with `set_cause`",
                    self.variable,
                )

    def renamed(self, variables: Names, states: Mapping[Label, Names]) -> Self:
        def spelled(variable: Label, labels: Sequence[Label]) -> tuple[Label, ...]:
            return tuple(states.get(variable, {}).get(label, label) for label in labels)

        causes = {
            variables.get(p, p): Cause(spelled(p, cause.states), spelled(p, [cause.off])[0], cause.table)
            for p, cause in self.causes.items()
        }
        v = self.variable
        return type(self)(
            variables.get(v, v), spelled(v, self.states), spelled(v, self.levels), self.leak, causes
        )

    def adjusted(self, parents: Sequence[Label], changed: States) -> Self:
        """For other parents, or `changed` states of some of the family, matched by name.

        A new parent, or a parent's new state, has no effect. A parent that is gone counts as off. A new state
        of the child has probability 0, and one that is gone leaves its share to the others in proportion.
        """
        v = self.variable
        states = {**self._family_states(), **changed}
        own = tuple(states[v])
        kept = {v: self.levels[0]} | {p: self.causes[p].off for p in parents if p in self.causes}
        for member, off in kept.items():
            if off not in states[member]:
                raise NetworkError(f"the noisy node {v!r} needs {off!r}, the off state of {member!r}", v)
        rows = np.array([[new == old for old in self.states] for new in own], float)
        nothing = np.array([state == self.levels[0] for state in own], float)

        def moved(column: np.ndarray) -> np.ndarray:
            if not ((column := rows @ column) != 0).any():
                raise NetworkError(f"a cause of the noisy node {v!r} would have no level left to cause", v)
            return column if rows.any(axis=0).all() else column / column.sum(keepdims=True)

        causes = {}
        for p in parents:
            old = self.causes.get(p, Cause((), states[p][false_position(states[p]) or 0], np.empty((0, 0))))
            columns = dict(zip(old.states, old.table.T, strict=True))
            table = np.stack([moved(columns[s]) if s in columns else nothing for s in states[p]], axis=1)
            causes[p] = Cause(tuple(states[p]), old.off, table)
        left = [level for level in self.levels if level in own]
        fitting = (o for o in (own, own[::-1]) if o[0] == left[0] and [s for s in o if s in left] == left)
        levels = next(fitting, (*left, *(state for state in own if state not in left)))
        return type(self)(v, own, levels, moved(self.leak), causes)

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> "NoisyNode":
        """The family's states must be those that it has."""
        states = family_states(variable, parents, scope)
        check_parents(variable, parents, self.causes)
        if not self.written and self.terms:
            in_order = replace(self, causes={p: self.causes[p] for p in parents})
            return in_order._bound_by_value(variable, parents, scope)
        family = {variable: self.states} | {p: cause.states for p, cause in self.causes.items()}
        for member, labels in family.items():
            if tuple(states[member]) != labels:
                raise NetworkError(
                    f"the noisy table of {variable!r} is for the states {listed(labels)} of {member!r}, "
                    f"not {listed(states[member])}",
                    variable,
                )
        if len(self.levels) != len(self.states) or set(self.levels) != set(self.states):
            raise NetworkError(f"the levels of {variable!r} must list each of its states once", variable)
        count = len(self.states)
        lowest = self.states.index(self.levels[0])
        causes = {}
        for p in parents:
            labels, off, table = self.causes[p]
            what = f"the effect of {p!r} on {variable!r}"
            table = _distributions(table, (count, len(labels)), what, variable)
            if off not in labels or np.flatnonzero(table[:, labels.index(off)]).tolist() != [lowest]:
                raise NetworkError(
                    f"{what} must be none in its off state, {off!r}; `off` can name another state", variable
                )
            causes[p] = Cause(labels, off, table)
        leak = _distributions(self.leak, (count,), f"the leak of {variable!r}", variable)
        return NoisyNode(variable, self.states, self.levels, leak, causes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoisyNode) and self._as_values() == other._as_values()

    def __hash__(self) -> int:
        return hash((self.variable, self.states))

    def _family_states(self) -> dict[Label, tuple[Label, ...]]:
        return {self.variable: self.states} | {p: cause.states for p, cause in self.causes.items()}

    def _as_values(self) -> tuple[object, ...]:
        causes = [(p, cause.states, cause.off, cause.table.tolist()) for p, cause in self.causes.items()]
        return self.variable, self.states, self.levels, self.leak.tolist(), causes, self.written

    def __repr__(self) -> str:
        kind = "OR" if len(self.states) == 2 else "MAX"
        return f"<noisy-{kind} node {self.variable!r} of {listed(list(self.causes))}>"


@lru_cache(maxsize=16)
def _gate(rising: tuple[int, ...]) -> np.ndarray:
    """1 where the first state is the higher of the other two."""
    ranks = np.argsort(rising)
    return frozen(np.equal.outer(ranks, np.maximum.outer(ranks, ranks)).astype(float))


def check_parents(variable: Label, parents: Sequence[Label], causes: Mapping[Label, object]) -> None:
    Labels(parents, "parent").refuse_others(causes, f"the noisy table of {variable!r} has an", variable)
    if absent := [p for p in parents if p not in causes]:
        raise NetworkError(f"the noisy table of {variable!r} lacks its parent {listed(absent)}", variable)


def _distributions(values: np.ndarray, shape: tuple[int, ...], what: str, variable: Label) -> np.ndarray:
    table = checked_table(values, what, variable)
    if table.shape != shape:
        raise NetworkError(f"{what} has shape {table.shape}, but needs shape {shape}", variable)
    return normalised(table, lambda _: f"{what} sums", variable)
