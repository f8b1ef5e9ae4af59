"""Noisy-OR and noisy-MAX nodes: each cause brings about a level on its own, and the highest level wins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from diffbayes.errors import NetworkError, TooLargeError, UnknownLabelError, brief, listed
from diffbayes.network.base import COLUMN_TOLERANCE, Factor, checked_table, frozen
from diffbayes.network.labels import Label, Labels

MAX_EXPANDED = 50_000_000
"""The most entries that a noisy node is expanded to."""

States: TypeAlias = Mapping[Label, Sequence[Label]]


def noisy_or(
    causes: Mapping[Label, float | Mapping[Label, float]],
    leak: float = 0.0,
    *,
    off: Mapping[Label, Label] | None = None,
) -> "NoisyTable":
    """A table for a variable with two states, which each parent can turn on regardless of the others.

    `causes` has, for each parent, the probability that it alone would do so: one number, or one for each of
    its states but the off state. `leak` is the probability that something else does. Each variable's first
    state is its off state, unless `off` maps the variable (a parent, or the child itself) to another.

    >>> from diffbayes import BayesNet
    >>> tables = {"pump": [0.9, 0.1], "drip": noisy_or({"pump": 0.5}, leak=0.2)}
    >>> BayesNet({"pump": [], "drip": ["pump"]}, tables).tables["drip"].round(3).tolist()
    [[0.8, 0.4], [0.2, 0.6]]
    """
    return NoisyTable(_copied(causes, "causes"), leak, _copied(off or {}, "off"), binary=True)


def noisy_max(
    causes: Mapping[Label, Any], leak: Any = None, *, off: Mapping[Label, Label] | None = None
) -> "NoisyTable":
    """A table for a graded variable, which takes the highest of the levels that its parents bring about.

    `causes` has, for each parent, the distribution of the level that it alone would bring about, or a mapping
    from each of its states but the off state to one. `leak` is that of all other causes. A distribution lists
    the child's states in order, or names some and leaves the rest to the off state. `off` is as in
    `noisy_or`. The child's levels rise from its off state, which must be its first or its last.
    """
    return NoisyTable(_copied(causes, "causes"), leak, _copied(off or {}, "off"), binary=False)


def _copied(given: Mapping[Label, Any], what: str) -> dict[Label, Any]:
    if not isinstance(given, Mapping):
        raise TypeError(f"`{what}` must be a mapping with variables as keys, not {type(given).__name__}")
    return dict(given)


class Cause(NamedTuple):
    """One parent of a noisy node."""

    states: tuple[Label, ...]
    off: Label
    table: np.ndarray
    """(the child's states, the parent's): the distribution of the level that this parent alone causes."""


@dataclass(frozen=True, eq=False)
class NoisyNode:
    """A noisy table in a network, as `net.noisy[variable]` has it. Any `BayesNet` takes it as a table."""

    variable: Label
    states: tuple[Label, ...]
    levels: tuple[Label, ...]
    """The states from the lowest, which is the off state, to the highest."""
    leak: np.ndarray
    causes: Mapping[Label, Cause]

    def __post_init__(self) -> None:
        object.__setattr__(self, "causes", MappingProxyType(dict(self.causes)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.variable, self.states, self.levels, self.leak, dict(self.causes))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the expanded table."""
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

    def with_parameters(self, tables: Sequence[np.ndarray]) -> "NoisyNode":
        """The same node with other numbers, in the order of `parameters`."""
        pairs = zip(self.causes.items(), tables[1:], strict=True)
        return replace(self, leak=tables[0], causes={p: c._replace(table=table) for (p, c), table in pairs})

    def expanded(self) -> np.ndarray:
        """The plain table. Raises `TooLargeError` if it would have over `MAX_EXPANDED` entries."""
        if math.prod(self.shape) > MAX_EXPANDED or len(self.shape) > 64:
            raise TooLargeError(
                f"the noisy node {self.variable!r} has {len(self.causes):,} parents, too many to expand to a "
                f"table (the limit is {MAX_EXPANDED:,} entries); its parameters are in `net.noisy`"
            )
        rising = self.rising
        table = self.leak[rising][:, None]
        for cause in self.causes.values():
            # Sums of products only: differences of cumulative products would lose the small entries.
            own, below = cause.table[rising][:, None, :], np.zeros_like(table)
            np.cumsum(table[:-1], axis=0, out=below[1:])
            table = (table[..., None] * own.cumsum(axis=0) + below[..., None] * own).reshape(len(table), -1)
        return frozen(table[np.argsort(rising)].reshape(self.shape))

    def log_entries(self, index: Sequence[np.ndarray]) -> np.ndarray:
        """The logarithms of `expanded()[index]`, for arrays with as many axes each, without expanding."""
        rising, (own, *parents) = self.rising, index
        with np.errstate(divide="ignore"):
            logs = np.log(self.leak[rising]).reshape(-1, *[1] * own.ndim)
            tables = [np.log(cause.table[rising]) for cause in self.causes.values()]
        for table, states in zip(tables, parents, strict=True):
            below = np.full_like(logs, -np.inf)
            np.logaddexp.accumulate(logs[:-1], out=below[1:])
            logs = np.logaddexp(logs + np.logaddexp.accumulate(table)[:, states], below + table[:, states])
        return np.take_along_axis(logs, np.argsort(rising)[own][None], 0)[0]

    def renamed(
        self,
        variables: Mapping[Label, Label] | None = None,
        states: Mapping[Label, Mapping[Label, Label]] | None = None,
    ) -> "NoisyNode":
        """With new names for some variables and, by a variable's old name, for some of its states."""
        names, changes = variables or {}, states or {}

        def spelled(variable: Label, labels: Sequence[Label]) -> tuple[Label, ...]:
            return tuple(changes.get(variable, {}).get(label, label) for label in labels)

        causes = {
            names.get(p, p): Cause(spelled(p, cause.states), spelled(p, [cause.off])[0], cause.table)
            for p, cause in self.causes.items()
        }
        v = self.variable
        return NoisyNode(names.get(v, v), spelled(v, self.states), spelled(v, self.levels), self.leak, causes)

    def adjusted(self, parents: Sequence[Label], states: States) -> "NoisyNode":
        """For other parents, or other states of the family, matched by name.

        A new parent, or a parent's new state, has no effect. A parent that is gone counts as off. A new state
        of the child has probability 0, and one that is gone leaves its share to the others in proportion.
        """
        v, own = self.variable, tuple(states[self.variable])
        kept = {v: self.levels[0]} | {p: self.causes[p].off for p in parents if p in self.causes}
        for member, off in kept.items():
            if off not in states[member]:
                raise NetworkError(f"the noisy node {v!r} needs {off!r}, the off state of {member!r}", v)
        rows = np.array([[new == old for old in self.states] for new in own], float)
        nothing = np.array([state == self.levels[0] for state in own], float)

        def moved(column: np.ndarray) -> np.ndarray:
            if not (column := rows @ column).any():
                raise NetworkError(f"a cause of the noisy node {v!r} would have no level left to cause", v)
            return column if rows.any(axis=0).all() else column / column.sum()

        causes = {}
        for p in parents:
            old = self.causes.get(p, Cause((), states[p][0], np.empty((0, 0))))
            columns = dict(zip(old.states, old.table.T, strict=True))
            table = np.stack([moved(columns[s]) if s in columns else nothing for s in states[p]], axis=1)
            causes[p] = Cause(tuple(states[p]), old.off, table)
        left = [level for level in self.levels if level in own]
        fitting = (o for o in (own, own[::-1]) if o[0] == left[0] and [s for s in o if s in left] == left)
        levels = next(fitting, (*left, *(state for state in own if state not in left)))
        return NoisyNode(v, own, levels, moved(self.leak), causes)

    def bound(self, variable: Label, parents: Sequence[Label], states: States) -> "NoisyNode":
        """Checked and frozen as the table of `variable`. The family's states must be those that it has."""
        _check_parents(variable, parents, self.causes)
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
        count, lowest, causes = len(self.states), self.states.index(self.levels[0]), {}
        for p in parents:
            (labels, off, table), what = self.causes[p], f"the effect of {p!r} on {variable!r}"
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

    def _as_values(self) -> tuple[object, ...]:
        causes = [(p, cause.states, cause.off, cause.table.tolist()) for p, cause in self.causes.items()]
        return self.variable, self.states, self.levels, self.leak.tolist(), causes

    def __repr__(self) -> str:
        kind = "OR" if len(self.states) == 2 else "MAX"
        return f"<noisy-{kind} node {self.variable!r} of {listed(list(self.causes))}>"


@dataclass(frozen=True)
class NoisyTable:
    """What `noisy_or` and `noisy_max` were given. It becomes a `NoisyNode` once the states are known."""

    causes: Mapping[Label, Any]
    leak: Any
    off: Mapping[Label, Label]
    binary: bool

    @property
    def states(self) -> range:
        """Of a child that is given none."""
        given = [self.leak, *self.causes.values()]
        given += [each for cause in given if isinstance(cause, Mapping) for each in cause.values()]
        lengths = (len(each) for each in given if isinstance(each, list | tuple | np.ndarray))
        return range(2 if self.binary else next(lengths, 2))

    def bound(self, variable: Label, parents: Sequence[Label], states: States) -> NoisyNode:
        """Checked and frozen as the table of `variable`."""
        _check_parents(variable, parents, self.causes)
        family = Labels([variable, *parents], "variable")
        family.refuse_others(self.off, f"the noisy table of {variable!r} has an off state for an", variable)
        try:
            return self._node(variable, parents, states).bound(variable, parents, states)
        except UnknownLabelError as error:
            raise NetworkError(f"the noisy table of {variable!r} has an {error}", variable) from None

    def _node(self, variable: Label, parents: Sequence[Label], states: States) -> NoisyNode:
        child = Labels(states[variable], "state", f"of {variable!r}")
        own, lowest = child.labels, self._off_position(variable, child)
        if self.binary and len(own) != 2:
            raise NetworkError(f"a noisy-OR needs 2 states, but {variable!r} has {len(own)}", variable)
        if 0 < lowest < len(own) - 1:
            raise NetworkError(f"the off state of {variable!r} must be its first or its last", variable)

        def column(given: Any, what: str) -> list[float]:
            if self.binary:
                if not (isinstance(given, Real) and 0 <= float(given) <= 1):
                    raise NetworkError(f"{what} must be a probability, not {brief(given)}", variable)
                return [1 - float(given), float(given)][:: -1 if lowest else 1]
            return _listed_distribution(given, child, lowest, what, variable)

        nothing, causes = [float(at == lowest) for at in range(len(own))], {}
        for p in parents:
            labels, given = Labels(states[p], "state", f"of {p!r}"), self.causes[p]
            off, what = self._off_position(p, labels), f"the effect of {p!r} on {variable!r}"
            if isinstance(given, Mapping) and (
                self.binary or not all(isinstance(each, Real) for each in given.values())
            ):
                named = {labels.index(s): column(each, f"{what} in {s!r}") for s, each in given.items()}
                if absent := [s for at, s in enumerate(labels.labels) if at not in named and at != off]:
                    raise NetworkError(
                        f"{what} is not given for {listed(absent)}; its off state is {labels.labels[off]!r}",
                        variable,
                    )
            else:
                named = dict.fromkeys(set(range(len(labels.labels))) - {off}, column(given, what))
            table = np.array([named.get(at, nothing) for at in range(len(labels.labels))]).T
            causes[p] = Cause(labels.labels, labels.labels[off], table)
        leak = nothing if self.leak is None else column(self.leak, f"the leak of {variable!r}")
        return NoisyNode(variable, own, own[::-1] if lowest else own, np.array(leak), causes)

    def _off_position(self, variable: Label, states: Labels) -> int:
        return states.index(self.off[variable]) if variable in self.off else 0


Noisy = NoisyTable | NoisyNode
"""Either stands in for a table."""


def _check_parents(variable: Label, parents: Sequence[Label], causes: Mapping[Label, object]) -> None:
    Labels(parents, "parent").refuse_others(causes, f"the noisy table of {variable!r} has an", variable)
    if absent := [p for p in parents if p not in causes]:
        raise NetworkError(f"the noisy table of {variable!r} lacks its parent {listed(absent)}", variable)


def _listed_distribution(given: Any, states: Labels, lowest: int, what: str, variable: Label) -> list[float]:
    named = {states.index(state): p for state, p in given.items()} if isinstance(given, Mapping) else None
    count = len(states.labels)
    column = checked_table(
        given if named is None else [named.get(s, 0) for s in range(count)], what, variable
    )
    if column.shape != (count,):
        raise NetworkError(f"{what} must be {count} probabilities, not {brief(given)}", variable)
    if named is not None and lowest not in named:
        column[lowest] = max(0.0, 1 - column.sum())
    return column.tolist()


def _distributions(values: np.ndarray, shape: tuple[int, ...], what: str, variable: Label) -> np.ndarray:
    table = checked_table(values, what, variable)
    if table.shape != shape:
        raise NetworkError(f"{what} has shape {table.shape}, but needs shape {shape}", variable)
    sums = table.sum(axis=0)
    excess, rounding = abs(sums - 1), 2 * len(table) * math.ulp(1)
    if (worst := excess.max()) > COLUMN_TOLERANCE + rounding:
        raise NetworkError(f"{what} sums to {sums.flat[excess.argmax()]:.6g}, not 1", variable)
    return frozen(table / np.where(excess > rounding, sums, 1.0) if worst > rounding else table)
