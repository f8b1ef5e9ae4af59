"""The tables of a dynamic network: those of its first slice, and those that repeat."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, brief
from diffbayes.formulas.meaning import Scope
from diffbayes.formulas.syntax import spelled as spelled_name
from diffbayes.graph.dag import DAG
from diffbayes.labels import Immutable, Label, Labels, distinct_labels
from diffbayes.network.base import checked_table, frozen
from diffbayes.network.bayes import BayesNet
from diffbayes.network.builder import NetworkBuilder
from diffbayes.network.nodes.formula import Formula
from diffbayes.network.nodes.node import Definition, Node
from diffbayes.network.nodes.table import TableNode, family_states

if TYPE_CHECKING:
    from diffbayes.network.nodes.regression import Regression

MAX_LAG = 1000

Transition: TypeAlias = "Mapping[Label, tuple[Sequence[Label], Any] | str] | BayesNet"
"""The formula, or the parents and the table, of each variable that has others than in the first slice."""
Lagged: TypeAlias = tuple[Label, int]
"""A variable, and how many steps ago."""


class Tied(NamedTuple):
    """A node that serves from step `start` until the variable's next one."""

    variable: Label
    start: int
    parents: tuple[Lagged, ...]
    node: Node
    """It names its parents as they are `spelled`."""

    @property
    def table(self) -> np.ndarray:
        return self.node.expanded()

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
        if first.noisy:
            first = first.replace(tables=first.definitions | {v: first.tables[v] for v in first.noisy})
        several: Sequence[Any] = transition if isinstance(transition, list | tuple) else [transition]
        for given in several:
            if isinstance(given, BayesNet):
                first = _with_parameters_of(given, first)
        kept = first._named(static)
        later = {(v, 1): _unchanging(first, v) for v in kept}
        for position, given in enumerate(several):
            for name, definition in _definitions(given, first).items():
                tied = _checked(first, first.variable(name), definition, position + 1)
                if tied.variable in kept:
                    raise NetworkError(f"{name!r} is static, so it cannot have a transition", name)
                if later.setdefault((tied.variable, tied.start), tied) is not tied:
                    raise NetworkError(f"{name!r} has two tables that start at step {tied.start}", name)
        positions = first._variable_labels.positions
        tables = [
            Tied(v, 0, tuple((u, 0) for u in first.parents[v]), first._nodes[v]) for v in first.variables
        ]
        tables += sorted(later.values(), key=lambda tied: (tied.start, positions[tied.variable]))
        vars(self).update(
            first=first, static=tuple(sorted(kept, key=positions.__getitem__)), _tied=tuple(tables)
        )
        worth = {
            key: frozen(checked_table(rows, "the experience")) for key, rows in (experience or {}).items()
        }
        shapes = {key: tied.table.shape[1:] for key, tied in later.items() if tied.node.is_table}
        for key in worth:
            if worth[key].shape != shapes.get(key):
                raise NetworkError(
                    f"the experience of {key!r} needs one number for each column of a transition"
                )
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

    @property
    def named_parameters(self) -> Mapping[str, float]:
        """The numbers that the formulas and tables of all steps use by name."""
        return self.first.named_parameters

    @property
    def formulas(self) -> Mapping[Label, str]:
        """Of the variables that have one, once all their earlier slices exist."""
        nodes = {tied.variable: tied.node for tied in self._tied}
        return {
            v: str(node.definition) for v, node in nodes.items() if not (node.is_tabled or node.regression)
        }

    @property
    def regressions(self) -> Mapping[Label, "Regression"]:
        """As `BayesNet.regressions`, once all earlier slices exist."""
        nodes = {tied.variable: tied.node for tied in self._tied}
        return {v: node.regression for v, node in nodes.items() if node.regression}

    @cached_property
    def _has_expressions(self) -> bool:
        """Whether some step has a formula or a regression, so that tables do not define it."""
        return any(tied.node.expression is not None for tied in self._tied)

    @cached_property
    def parents(self) -> Mapping[Label, tuple[Label, ...]]:
        """Of each variable, once all its earlier slices exist."""
        return {tied.variable: tuple(map(spelled, tied.parents)) for tied in self._tied}

    @property
    def order(self) -> int:
        """The step from which all slices are alike."""
        return self._tied[-1].start

    @property
    def transitions(self) -> list[dict[Label, tuple[tuple[Label, ...], Any]]]:
        """The parents and tables that take over at steps 1, 2 and so on, as the constructor takes them."""
        found: list[dict[Label, Any]] = [{} for _ in range(self.order)]
        for v, start, parents, node in self._tied:
            if start and v not in self.static:
                found[start - 1][v] = tuple(map(spelled, parents)), node.definition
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
        if not isinstance(other, Slices):
            return False
        return (self.first, self.static, self._tied) == (other.first, other.static, other._tied)

    def __hash__(self) -> int:
        return hash(self.first)


def _with_parameters_of(given: BayesNet, first: BayesNet) -> BayesNet:
    named = {**given.named_parameters, **first.named_parameters}
    for name in (name for name, value in given.named_parameters.items() if value != named[name]):
        raise NetworkError(
            f"the parameter {name!r} has another value in the transition than in the first slice"
        )
    return first if named == first.named_parameters else first.replace(named_parameters=named)


def _definitions(given: Transition, first: BayesNet) -> Mapping[Label, Any]:
    if isinstance(given, BayesNet):
        for name, states in given.states.items():
            v = lagged(name, first._variable_labels, "the transition")[0]
            if states != first.states[v] and not (name in given._self_cut and v in first._numeric):
                raise NetworkError(
                    f"{name!r} has other states in the transition than {v!r} in the first slice", v
                )
            if name not in first.states and given.parents[name]:
                raise NetworkError(f"{name!r} is in an earlier slice, so it can have no parents here", v)
        return {v: (given.parents[v], own) for v, own in given.definitions.items() if v in first.states}
    if not isinstance(given, Mapping):
        raise TypeError(
            "a transition maps variables to formulas or to (parents, table), or is a BayesNet; "
            f"it cannot be {brief(given)}"
        )
    return given


def _checked(first: BayesNet, v: Label, definition: Any, earliest: int) -> Tied:
    if isinstance(definition, str):
        definition = _named_parents(first, Formula(definition, v)), definition
    if not (isinstance(definition, tuple) and len(definition) == 2):
        raise NetworkError(
            f"the transition of {v!r} must be a formula or a tuple (parents, table), not {brief(definition)}",
            v,
        )
    if is_earlier(definition[0]):
        raise NetworkError(f"the parents of {v!r} must be a list, such as [{definition[0]!r}]", v)
    names = distinct_labels(definition[0], f"parents of {v!r}", v)
    parents = tuple(lagged(name, first._variable_labels, v) for name in names)
    if (v, 0) in parents:
        raise NetworkError(f"{v!r} is its own parent; in the slice before, it is {(v, -1)!r}", v)
    given = Formula(definition[1], v) if isinstance(definition[1], str) else definition[1]
    names = tuple(map(spelled, parents))
    scope = family_scope(first, [(v, 0), *parents])
    if isinstance(given, Definition):
        node = given.bound(v, names, scope)
    else:
        family_states(v, names, scope)
        node = _table_node(first, v, parents, given)
    gives_number = node.gives_number if node.regression else node.expression is not None
    if not gives_number and v in first._numeric:
        raise NetworkError(f"{v!r} has a formula in the first slice, so it needs one at every step", v)
    if gives_number and v in first.intervals and v not in first._numeric:
        raise NetworkError(
            f"{v!r} has a table over intervals in the first slice, so it needs one later too", v
        )
    if node.expression is None and not node.is_table:
        node = TableNode(v, names, node.expanded())
    return Tied(v, max([earliest, *(lag for _, lag in parents)]), parents, node)


def family_scope(first: BayesNet, family: Iterable[Lagged]) -> Scope:
    """What the names of these variables stand for in a transition."""
    names = {spelled(member): member[0] for member in family}
    return Scope(
        {name: first.states[v] for name, v in names.items() if v not in first._self_cut},
        {name for name, v in names.items() if v in first.intervals},
        first.named_parameters,
        {name: first.intervals[v] for name, v in names.items() if v in first.intervals},
    )


def _named_parents(first: BayesNet, formula: Formula) -> tuple[Label, ...]:
    variables: dict[Label, object] = dict(first.states)
    for name, node in formula.syntax.names():
        if is_earlier(name) and name[0] in first.states:
            variables[name] = None
        elif name == formula.syntax.variable:
            raise formula.syntax.error(
                f"it names itself; the step before is {spelled_name((name, -1))}", node
            )
    return formula.parents(variables, first.named_parameters)


def _table_node(first: BayesNet, v: Label, parents: Sequence[Lagged], table: Any) -> Node:
    """From any form that the builder takes."""
    family = NetworkBuilder()
    for name, value in first.named_parameters.items():
        family.add_parameter(name, value)
    for u, lag in parents:
        count = len(first.states[u])
        uniform = np.full(count, 1 / count)
        family.add(spelled((u, lag)), first.states[u], table=uniform, cuts=first.intervals.get(u))
    family.add(v, first.states[v], list(map(spelled, parents)), table, cuts=first.intervals.get(v))
    return family.build_network()._nodes[v]


def _unchanging(first: BayesNet, v: Label) -> Tied:
    if v in first._numeric:
        return _checked(first, v, spelled_name((v, -1)), 1)
    return Tied(v, 1, ((v, 1),), TableNode(v, ((v, -1),), frozen(np.eye(len(first.states[v])))))
