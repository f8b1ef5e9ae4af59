"""A Bayesian network in the course of being read: places for errors, limits, and rows to mend."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from types import TracebackType
from typing import cast

import numpy as np

from diffbayes.errors import FormatError, NetworkError, brief
from diffbayes.formats.captions import restored
from diffbayes.formats.diagrams import PLACEHOLDER_STATES, Role, from_skeleton, shaped_utilities, uniform
from diffbayes.formats.layout import is_made_up
from diffbayes.formats.limits import EntryBudget
from diffbayes.formats.names import restore_names
from diffbayes.formats.rows import RowMender
from diffbayes.formats.state_order import reordered_tables
from diffbayes.network import (
    Annotation,
    Annotations,
    BayesNet,
    InfluenceDiagram,
    Intervals,
    Label,
    Labels,
    NetworkBuilder,
)
from diffbayes.network.annotations import BLANK
from diffbayes.network.diagram import utility_as_parent
from diffbayes.network.family import Table
from diffbayes.network.nodes.node import Node
from diffbayes.network.variable import Kind, Variable


class _Unedited(NetworkBuilder):
    """A file's tables are set once and never edited, so it is enough that the network checks them."""

    def _parent_names(self, variable: Label, parents: Iterable[Label]) -> tuple[Label, ...]:
        return tuple(parents)

    def _with_table(self, own: Variable, table: Table) -> Variable:
        return (
            own._replace(node=table) if isinstance(table, Node) else own.with_table(cast(np.ndarray, table))
        )

    def _complete(self, own: Variable) -> Node:
        if own.node is None:
            raise NetworkError("it has no table: is the file cut short?", own.name)
        return own.node

    def set_annotations(self, annotations: Annotations) -> None:
        self._about = annotations
        self._store(self._variables[v]._replace(annotation=annotations[v]) for v in annotations)


class FileBuilder:
    """Hands variables, then tables, to a `NetworkBuilder`. In a `with` block, it gives errors their place.

    A reader says where it is with `at`. A place is a line number, or whatever `line_of` turns into one.
    """

    def __init__(self, line_of: Callable[[int], int] = int) -> None:
        self.states: dict[str, tuple[Label, ...]] = {}
        self.rows = RowMender()
        self.state_orders: dict[str, Sequence[str]] = {}
        """Where the network's order of a variable's states is not the file's."""
        self.roles: dict[str, Role] = {}
        """Of the decisions and utilities."""
        self._builder = _Unedited()
        self._parents: dict[str, Sequence[str]] = {}
        self._annotations: dict[str, Annotation] = {}
        self._notes: dict[str, str] = {}
        self._places: dict[str, int] = {}
        self.budget = EntryBudget()
        self._line_of = line_of
        self._place: int | None = None
        self._variable: str | None = None

    def __enter__(self) -> "FileBuilder":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        line = None if error is None or self._place is None else self._line_of(self._place)
        if isinstance(error, NetworkError):
            raise FormatError(str(error), line=line, variable=self._variable) from None
        if isinstance(error, FormatError):
            error.line = line if error.line is None else error.line
            error.variable = self._variable if error.variable is None else error.variable

    def at(self, place: int | None, variable: str | None = None) -> None:
        self._place, self._variable = place, variable

    def declare(
        self,
        name: str,
        states: Sequence[Label],
        place: int,
        note: str | None = None,
        annotation: Annotation = BLANK,
        intervals: Intervals | None = None,
        kind: Kind = "chance",
    ) -> None:
        """Add a variable. `note` is what `names.spell` wrote beside it, if anything."""
        self.at(place, name)
        if name in self.states:
            raise FormatError(f"it was already declared on line {self._line_of(self._places[name])}")
        if kind == "utility":
            states, intervals, annotation = PLACEHOLDER_STATES, None, annotation.for_states({})
        self._builder.add(name, states, cuts=intervals)
        if kind != "chance":
            self.roles[name] = Role(kind)
            self._builder.set_table(name, uniform(states))
        self.states[name], self._places[name] = tuple(states), place
        if note:
            self._notes[name] = note
        elif annotation.state_titles:
            annotation = restored(annotation, {}, name, dict(zip(states, states, strict=True)))
        elif annotation.title == name:
            annotation = replace(annotation, title="")
        if annotation is not BLANK:
            self._annotations[name] = annotation

    def open_table(
        self, child: str, parents: Sequence[str], place: int, noisy: bool = False
    ) -> tuple[int, ...]:
        """Start a variable's table, and give its shape: the child, then the parents.

        A utility's has only those.
        """
        self.at(place, child)
        # pyAgrum's files may list a decision's parents twice over.
        if child in self._parents and (self.kind(child) != "decision" or self._parents[child] != parents):
            raise FormatError(f"it already has a table, on line {self._line_of(self._places[child])}")
        try:
            shape = tuple([len(self.states[name]) for name in (child, *parents)])
        except KeyError as error:
            name = error.args[0]
            nearest = Labels(self.states, "variable").nearest(name)
            hint = "" if nearest is None else f". Did you mean {list(self.states)[nearest]!r}?"
            role = "it has a table but" if name == child else f"its parent {brief(name)}"
            raise FormatError(f"{role} is not declared{hint}") from None
        for parent in filter(self.roles.__contains__, parents) if self.roles else ():
            if self.roles[parent].kind == "utility":
                raise utility_as_parent(parent, child)
        if child in self.roles:
            self.roles[child] = self.roles[child]._replace(parents=parents)
            shape = shape[1:] if self.kind(child) == "utility" else ()
        self.budget.spend((shape[0], 1 + sum(shape[1:])) if noisy else shape)
        self._parents[child], self._places[child] = parents, place
        return shape

    def set_table(self, child: str, table: np.ndarray, text: str = "", weights: bool = False) -> None:
        """`text` and `weights` say how to mend its rows; see `RowMender.mended`."""
        table = self.rows.mended(child, table, text, weights)
        self._builder.set_table(child, table, parents=self._parents[child])

    def set_node(self, node: Node) -> None:
        self._builder.set_table(node.variable, node, parents=self._parents[node.variable])

    def kind(self, name: str) -> Kind:
        return self.roles[name].kind if name in self.roles else "chance"

    def set_utilities(self, name: str, numbers: Sequence[float], orders: tuple[slice, ...] = ()) -> None:
        """`orders` take each parent's states from the file's order to that in which they were declared."""
        shape = [len(self.states[parent]) for parent in self._parents[name]]
        utilities = np.asarray(shaped_utilities(numbers, shape)[orders])
        self.roles[name] = self.roles[name]._replace(utilities=utilities)

    def model(self, about: Annotations | None = None) -> BayesNet | InfluenceDiagram:
        """As `network`, for a format that may also hold decisions and utilities."""
        for name, role in self.roles.items():
            if role.kind == "utility" and role.utilities is None:
                self.at(self._places[name], name)
                raise FormatError("it has no utilities: is the file cut short?")
            self._parents.setdefault(name, ())
        net = self.network(about)
        if not self.roles:
            return net
        names, roles = dict(zip(self.states, net.variables, strict=True)), {}
        for name, (kind, parents, utilities, weight) in self.roles.items():
            for axis, parent in enumerate(parents) if utilities is not None else ():
                # In the network's order, and without a state that was only padding.
                kept = self.state_orders.get(parent, self.states[parent])[: len(net.states[names[parent]])]
                places = Labels(self.states[parent], "state").positions
                utilities = np.take(cast(np.ndarray, utilities), [places[state] for state in kept], axis)
            roles[names[name]] = Role(kind, [names[parent] for parent in parents], utilities, weight)
        try:
            return from_skeleton(net, roles)
        except NetworkError as error:
            name = list(names)[net.variables.index(error.variable)]
            self.at(self._places[name], name)
            raise

    def network(self, about: Annotations | None = None) -> BayesNet:
        """`about` has what the file says of the whole network."""
        self.at(None)
        if not self.states:
            raise FormatError("the file declares no variables")
        annotations = self._annotations
        positions = {name: each.position for name, each in annotations.items() if each.position}
        if len(self._parents) == len(self.states) and is_made_up(positions, self._parents):
            said = {name: each for name, each in annotations.items() if each.has_captions}
            annotations = {name: replace(each, position=None) for name, each in said.items()}
        self._builder.set_annotations(replace(about or Annotations(), variables=annotations))
        try:
            net = self._builder.build_network()
        except NetworkError as error:
            self.at(self._places[str(error.variable)], str(error.variable))
            raise
        self.rows.warn()
        if orders := self.state_orders:
            net = net.replace(states={**net.states, **orders}, tables=reordered_tables(net, orders))
        return restore_names(net, self._notes) if self._notes else net


def shaped(numbers: "array[float] | np.ndarray", shape: Sequence[int], *, child_fastest: bool) -> np.ndarray:
    """A flat list as a table of `shape` (C, P1, ..., Pk). Among the parents the last runs fastest."""
    if len(numbers) != math.prod(shape):
        sizes = f" ({' x '.join(map(str, shape))} states)" if len(shape) > 1 else ""
        raise FormatError(f"the table has {len(numbers):,} numbers, but needs {math.prod(shape):,}{sizes}")
    table = np.asarray(numbers)
    return (table.reshape(-1, shape[0]).T if child_fastest else table).reshape(shape)
