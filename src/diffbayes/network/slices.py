"""The tables of a dynamic network: those of its first slice, and those that repeat."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, brief
from diffbayes.graph.dag import DAG
from diffbayes.labels import Immutable, Label, Labels, distinct_labels
from diffbayes.network.base import checked_table, frozen
from diffbayes.network.bayes import BayesNet
from diffbayes.network.builder import NetworkBuilder

MAX_LAG = 1000

Transition: TypeAlias = "Mapping[Label, tuple[Sequence[Label], Any]] | BayesNet"
"""The parents and the table of each variable that has others than in the first slice."""
Lagged: TypeAlias = tuple[Label, int]
"""A variable, and how many steps ago."""


class Tied(NamedTuple):
    """A table that serves from step `start` until the variable's next one."""

    variable: Label
    start: int
    parents: tuple[Lagged, ...]
    table: np.ndarray

    @property
    def family(self) -> tuple[Lagged, ...]:
        return (self.variable, 0), *self.parents


def spelled(parent: Lagged) -> Label:
    """As users write it: the name, or the name and a negative offset."""
    return (parent[0], -parent[1]) if parent[1] else parent[0]


def is_earlier(name: Label) -> bool:
    """Whether it has the form of a variable in an earlier slice."""
    return isinstance(name, tuple) and len(name) == 2 and isinstance(name[1], Integral) and int(name[1]) < 0


def lagged(name: Label, variables: Labels, child: Label) -> Lagged:
    parent, lag = (
        (name[0], -int(name[1])) if is_earlier(name) and name not in variables.positions else (name, 0)
    )
    if parent not in variables.positions:
        raise NetworkError(
            f"{child!r} has the unknown parent {brief(name)}.{variables.hint(parent)} A parent in an earlier "
            "slice is written as (name, -1), (name, -2) and so on",
            child,
        )
    if lag > MAX_LAG:
        raise NetworkError(f"{child!r} has a parent {lag:,} steps back; the limit is {MAX_LAG:,}", child)
    return parent, lag


class Slices(Immutable):
    """What defines a `DynamicNet`, checked. Formats and engines need no more than this."""

    first: BayesNet
    """The network of step 0. It has the states, cuts and annotations of all steps."""
    static: tuple[Label, ...]
    """The variables that keep their state of step 0."""
    experience: Mapping[tuple[Label, int], np.ndarray]
    """As `BayesNet.experience` for the learned transitions, by their variable and their first step."""
    _tied: tuple[Tied, ...]
    """Every table once, with the step from which it serves."""

    def __init__(
        self,
        first: BayesNet,
        transition: "Transition | Sequence[Transition]",
        *,
        static: Iterable[Label] = (),
        experience: Mapping[tuple[Label, int], ArrayLike] | None = None,
    ) -> None:
        if not isinstance(first, BayesNet):
            raise TypeError(f"the first slice must be a BayesNet, not {type(first).__name__}")
        if not first.variables:
            raise NetworkError("the first slice has no variables")
        if not first._is_plain:
            first = first.replace(tables=dict(first.tables))
        kept = first._named(static)
        later = {(v, 1): Tied(v, 1, ((v, 1),), frozen(np.eye(len(first.states[v])))) for v in kept}
        several: Sequence[Any] = transition if isinstance(transition, list | tuple) else [transition]
        for position, given in enumerate(several):
            for name, definition in _definitions(given, first).items():
                tied = _checked(first, first.variable(name), definition, position + 1)
                if tied.variable in kept:
                    raise NetworkError(f"{name!r} is static, so it cannot have a transition", name)
                if later.setdefault((tied.variable, tied.start), tied) is not tied:
                    raise NetworkError(f"{name!r} has two tables that start at step {tied.start}", name)
        positions = first._variable_labels.positions
        tables = [
            Tied(v, 0, tuple((u, 0) for u in first.parents[v]), first.tables[v]) for v in first.variables
        ]
        tables += sorted(later.values(), key=lambda tied: (tied.start, positions[tied.variable]))
        vars(self).update(
            first=first, static=tuple(sorted(kept, key=positions.__getitem__)), _tied=tuple(tables)
        )
        worth = {
            key: frozen(checked_table(rows, "the experience")) for key, rows in (experience or {}).items()
        }
        for key in (
            key for key in worth if key not in later or worth[key].shape != later[key].table.shape[1:]
        ):
            raise NetworkError(f"the experience of {key!r} needs one number for each column of a transition")
        vars(self).update(experience=MappingProxyType(worth))
        for step in sorted({tied.start for tied in later.values()}):
            try:
                self._within(step)
            except NetworkError as error:
                raise NetworkError(f"within step {step}, {error}", error.variable) from None

    @property
    def variables(self) -> tuple[Label, ...]:
        """Those of one slice."""
        return self.first.variables

    @property
    def states(self) -> Mapping[Label, tuple[Label, ...]]:
        """Of each variable."""
        return self.first.states

    @cached_property
    def parents(self) -> Mapping[Label, tuple[Label, ...]]:
        """Of each variable, once all its earlier slices exist."""
        return {tied.variable: tuple(map(spelled, tied.parents)) for tied in self._tied}

    @property
    def order(self) -> int:
        """The step from which all slices are alike."""
        return self._tied[-1].start

    @property
    def transitions(self) -> list[dict[Label, tuple[tuple[Label, ...], np.ndarray]]]:
        """The parents and tables that take over at steps 1, 2 and so on, as the constructor takes them."""
        found: list[dict[Label, Any]] = [{} for _ in range(self.order)]
        for v, start, parents, table in self._tied:
            if start and v not in self.static:
                found[start - 1][v] = tuple(map(spelled, parents)), table
        return found

    def _with_first(self, first: BayesNet) -> Self:
        return type(self)(first, self.transitions, static=list(self.static), experience=self.experience)

    def _serving(self, step: int) -> dict[Label, int]:
        """The position in `_tied` of each variable's table at this step."""
        return {tied.variable: at for at, tied in enumerate(self._tied) if tied.start <= step}

    def _within(self, step: int) -> DAG:
        """The arcs inside one slice."""
        return DAG(
            {v: [u for u, lag in self._tied[at].parents if not lag] for v, at in self._serving(step).items()}
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Slices) or (self.first, self.static) != (other.first, other.static):
            return False
        return len(self._tied) == len(other._tied) and all(
            a[:3] == b[:3] and np.array_equal(a.table, b.table)
            for a, b in zip(self._tied, other._tied, strict=True)
        )

    def __hash__(self) -> int:
        return hash(self.first)


def _definitions(given: Transition, first: BayesNet) -> Mapping[Label, Any]:
    if isinstance(given, BayesNet):
        for name, states in given.states.items():
            if states != first.states[v := lagged(name, first._variable_labels, "the transition")[0]]:
                raise NetworkError(
                    f"{name!r} has other states in the transition than {v!r} in the first slice", v
                )
            if name not in first.states and given.parents[name]:
                raise NetworkError(f"{name!r} is in an earlier slice, so it can have no parents here", v)
        return {v: (given.parents[v], given.tables[v]) for v in given.variables if v in first.states}
    if not isinstance(given, Mapping):
        raise TypeError(
            f"a transition maps variables to (parents, table), or is a BayesNet; it cannot be {brief(given)}"
        )
    return given


def _checked(first: BayesNet, v: Label, definition: Any, earliest: int) -> Tied:
    if not (isinstance(definition, tuple) and len(definition) == 2):
        raise NetworkError(
            f"the transition of {v!r} must be a tuple (parents, table), not {brief(definition)}", v
        )
    if is_earlier(definition[0]):
        raise NetworkError(f"the parents of {v!r} must be a list, such as [{definition[0]!r}]", v)
    names = distinct_labels(definition[0], f"parents of {v!r}", v)
    parents = tuple(lagged(name, first._variable_labels, v) for name in names)
    if (v, 0) in parents:
        raise NetworkError(f"{v!r} is its own parent; in the slice before, it is {(v, -1)!r}", v)
    family = NetworkBuilder()
    for name, (u, _) in zip(names, parents, strict=True):
        count = len(first.states[u])
        family.add(name, first.states[u], table=np.full(count, 1 / count), cuts=first.intervals.get(u))
    family.add(v, first.states[v], cuts=first.intervals.get(v), parents=names, table=definition[1])
    built = family.build()
    assert isinstance(built, BayesNet)
    return Tied(v, max([earliest, *(lag for _, lag in parents)]), parents, built.tables[v])
