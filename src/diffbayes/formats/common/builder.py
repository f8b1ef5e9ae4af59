"""A model in the course of being read: places for errors, limits, and rows to mend."""

import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

import numpy as np

from diffbayes.errors import FormatError, NetworkError, UnknownLabelError, brief
from diffbayes.formats.common.layout import without_made_up_layout
from diffbayes.formats.common.limits import EntryBudget
from diffbayes.formats.common.notes import restored, without_padding
from diffbayes.formats.common.rows import RowMender
from diffbayes.formats.common.states import restated
from diffbayes.formulas.meaning import Scope
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram, Intervals, Label, Labels
from diffbayes.network.annotations import BLANK
from diffbayes.network.assembly import assembled
from diffbayes.network.base import checked_states
from diffbayes.network.diagram import utility_as_parent
from diffbayes.network.nodes.formula import Formula
from diffbayes.network.nodes.node import Node
from diffbayes.network.utility import COLUMN
from diffbayes.network.variable import Kind, Variable

SAVED_POLICIES = "the policies of decisions"


class Reading:
    """In a `with` block, it turns each error into a FormatError that has its place.

    A reader says where it is with `at`. A place is a line number, or whatever `line_of` turns into one.
    """

    def __init__(self, line_of: Callable[[int], int] = int) -> None:
        self.rows = RowMender()
        self.budget = EntryBudget()
        self._line_of = line_of
        self._place: int | None = None
        self._variable: Label = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        line = None if error is None or self._place is None else self._line_of(self._place)
        if error is None:
            self.rows.warn()
        elif isinstance(error, FormatError):
            error.line = line if error.line is None else error.line
            error.variable = self._variable if error.variable is None else error.variable
        elif isinstance(error, NetworkError | UnknownLabelError):
            variable = getattr(error, "variable", None) if self._variable is None else self._variable
            raise FormatError(str(error), line=line, variable=variable) from None

    def at(self, place: int | None, variable: Label = None) -> None:
        self._place = place
        self._variable = variable


class FileBuilder(Reading):
    """Takes the variables of another tool's file, and then their tables, under the file's names."""

    def __init__(self, line_of: Callable[[int], int] = int) -> None:
        super().__init__(line_of)
        self.variables: dict[Label, Variable] = {}
        self.state_orders: dict[Label, tuple[Label, ...]] = {}
        """Where the network's order of a variable's states is not the file's."""
        self.unread: list[str] = []
        """What the file holds and the model will not, in words that its author knows."""
        self._experience: dict[Label, np.ndarray] = {}
        self._notes: dict[Label, str] = {}
        self._places: dict[Label, int] = {}
        self._opened: set[Label] = set()

    def declare(
        self,
        name: str,
        states: Sequence[Label] | None,
        place: int,
        note: str | None = None,
        annotation: Annotation = BLANK,
        intervals: Intervals | None = None,
        kind: Kind = "chance",
    ) -> None:
        """Add a variable; a number's `states` are None. `note` is what `names.spell` wrote beside it."""
        self.at(place, name)
        if name in self.variables:
            raise FormatError(f"it was already declared on line {self._line_of(self._places[name])}")
        if kind == "utility":
            own = Variable(name, (COLUMN,), annotation=annotation.for_states({}), kind=kind)
        else:
            labels = () if states is None else checked_states(states, name)
            own = Variable(name, labels, (), None, intervals, annotation, kind)
        self.variables[name] = own
        self._places[name] = place
        if note:
            self._notes[name] = note

    def annotate(self, name: str, **parts: Any) -> None:
        own = self.variables[name]
        self.variables[name] = own._replace(annotation=replace(own.annotation, **parts))

    def set_parents(self, child: str, parents: Sequence[str], place: int) -> list[Variable]:
        """Gives the parents."""
        self.at(place, child)
        try:
            own, *given = (self.variables[name] for name in (child, *parents))
        except KeyError as error:
            name = error.args[0]
            hint = Labels(self.variables, "variable").hint(name)
            role = "it has a table but" if name == child else f"its parent {brief(name)}"
            raise FormatError(f"{role} is not declared{hint and '.'}{hint}") from None
        # pyAgrum's files may list a decision's parents twice over.
        if child in self._opened and (own.kind != "decision" or own.parents != tuple(parents)):
            raise FormatError(f"it already has a table, on line {self._line_of(self._places[child])}")
        for parent in given:
            if parent.kind == "utility":
                raise utility_as_parent(parent.name, child)
        self.variables[child] = own._replace(parents=tuple(parents))
        self._places[child] = place
        self._opened.add(child)
        return given

    def open_table(self, child: str, parents: Sequence[str], place: int, dense: bool = True) -> list[int]:
        """Start a variable's table, and give its shape: the child, then the parents. A utility has one state.

        Unless it is `dense`, the reader itself spends the budget for it.
        """
        given = self.set_parents(child, parents, place)
        own = self.variables[child]
        shape = [len(member.states) for member in (own, *given)]
        if own.kind != "decision":
            if numbers := [parent.name for parent in given if not parent.states]:
                raise FormatError(f"it has a table, but its parent {brief(numbers[0])} has no intervals")
            if dense:
                self.budget.spend(shape)
        return shape

    def set_formula(self, child: str, text: str) -> None:
        """Of a number whose parents are set."""
        family = [self.variables[member] for member in (child, *self.variables[child].parents)]
        states = {own.name: own.states for own in family if own.states}
        numbers = {own.name for own in family if own.intervals or not own.states}
        self.set_node(Formula(text, child).bound(child, family[0].parents, Scope(states, numbers)))

    def set_numbers(
        self, child: str, numbers: "array[float] | np.ndarray", text: str = "", weights: bool = False
    ) -> None:
        """Probabilities or utilities as a flat list: the child runs fastest, and then the last parent."""
        own = self.variables[child]
        shape = [len(self.variables[member].states) for member in (child, *own.parents)]
        if own.kind == "utility" and len(numbers) != math.prod(shape):
            raise FormatError(f"it has {len(numbers):,} utilities, but needs {math.prod(shape):,}")
        self.set_table(child, shaped(numbers, shape, child_fastest=True), text, weights)

    def set_table(self, child: str, table: np.ndarray, text: str = "", weights: bool = False) -> None:
        """`text` and `weights` say how to mend its rows; see `RowMender.mended`."""
        own = self.variables[child]
        table = table if own.kind == "utility" else self.rows.mended(child, table, text, weights)
        self.variables[child] = own.with_table(table)

    def set_experience(self, child: str, counts: Sequence[float]) -> None:
        """How many rows each column of its table is worth: one number, or a flat list as for utilities."""
        shape = [len(self.variables[parent].states) for parent in self.variables[child].parents]
        if len(counts) not in (1, size := math.prod(shape)):
            raise FormatError(f"it has {len(counts):,} counts of experience, but needs {size:,}")
        self._experience[child] = np.broadcast_to(np.maximum(counts, 0), size).reshape(shape)

    def set_node(self, node: Node) -> None:
        self.variables[node.variable] = self.variables[node.variable]._replace(node=node)

    def model(self, about: Annotations | None = None) -> BayesNet | InfluenceDiagram:
        """With the true names. `about` has what the file says of the whole network."""
        self.at(None)
        if not self.variables:
            raise FormatError("the file declares no variables")
        for name, own in self.variables.items():
            if own.node is None and own.kind != "decision":
                self.at(self._places[name], name)
                lacking = "utilities" if own.kind == "utility" else "table"
                raise FormatError(f"it has no {lacking}: is the file cut short?")
        states = self.state_orders | without_padding(self.variables, self._notes)
        shown = restated(without_made_up_layout(self.variables), states)
        variables = restored(shown, self._notes)
        experience = {
            own.name: self._experience_within(shown, name)
            for name, own in zip(shown, variables, strict=True)
            if name in self._experience
        }
        if experience and any(own.kind != "chance" for own in variables):
            self.unread.append("the experience of its tables")
        about = replace(about or Annotations(), unread=tuple(dict.fromkeys(self.unread)))
        try:
            return assembled(variables, about, experience=experience)
        except NetworkError as error:
            for name, own in zip(self.variables, variables, strict=True):
                if own.name == error.variable:
                    self.at(self._places[name], name)
            raise

    def _experience_within(self, shown: Mapping[Label, Variable], child: Label) -> np.ndarray:
        counts = self._experience[child]
        for axis, parent in enumerate(shown[child].parents):
            if shown[parent].states != (listed := self.variables[parent].states):
                counts = counts.take([listed.index(state) for state in shown[parent].states], axis)
        return counts


def shaped(numbers: "array[float] | np.ndarray", shape: Sequence[int], *, child_fastest: bool) -> np.ndarray:
    """A flat list as a table of `shape` (C, P1, ..., Pk). Among the parents the last runs fastest."""
    if len(numbers) != math.prod(shape):
        sizes = f" ({' x '.join(map(str, shape))} states)" if len(shape) > 1 else ""
        raise FormatError(f"the table has {len(numbers):,} numbers, but needs {math.prod(shape):,}{sizes}")
    table = np.asarray(numbers)
    return (table.reshape(-1, shape[0]).T if child_fastest else table).reshape(shape)


def certain(results: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """The table of a deterministic node, from the position of each row's state. A row of -1 is all zeros."""
    return (np.arange(shape[0])[:, None] == np.array(results)).astype(float).reshape(shape)
