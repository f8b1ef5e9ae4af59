"""The interface of a node: the distribution of one variable, given its parents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.formulas.expression import Expression, Input
from diffbayes.formulas.meaning import Scope
from diffbayes.formulas.terms import Values, blamed, names_in, probabilities, terms_in
from diffbayes.labels import Label
from diffbayes.network.base import Factor, frozen

if TYPE_CHECKING:
    from diffbayes.network.nodes.regression import Regression

MAX_EXPANDED = 50_000_000
"""The most entries that a table may have."""

States: TypeAlias = Mapping[Label, Sequence[Label]]
Names: TypeAlias = Mapping[Label, Label]


class Decomposition(NamedTuple):
    """Conditional tables, each of the first variable in its scope, whose product is the node's table once
    their auxiliary variables are summed out.
    """

    parameters: list[Factor]  # the tables of `node.parameters`, in their order
    gates: list[Factor]  # constants


class Definition(ABC):
    """What may stand in the place of a table."""

    @property
    def gives_number(self) -> bool:
        """Whether its variable is a number, whatever states that has."""
        return False

    @property
    @abstractmethod
    def default_states(self) -> Sequence[Label]:
        """Of a variable that is given none."""

    @abstractmethod
    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> "Node":
        """Checked and frozen as the distribution of `variable`."""


class Node(Definition):
    """Immutable. In a builder, a column of NaN is still to be given, and an entry may be a `Term`."""

    variable: Label
    expression: Expression | None = None
    """Of a node that has no table: its number, or the position of its state."""
    written: "Node | None" = None
    """Of a node whose entries were worked out from named parameters: the same with those terms in it."""
    is_table: ClassVar[bool] = False
    """Whether its one parameter is its table, so that rows can simply be counted into it."""
    is_tabled: ClassVar[bool] = True
    """Whether it has no `expression`, so that tables define it exactly."""
    setting_text: ClassVar[str] = "{}"
    """How a column of a parameter is described, around a parent's state."""
    no_setting_text: ClassVar[str] = ""
    """How a parameter without parents is described."""
    setting_phrase: ClassVar[str] = "when {}"
    no_setting_phrase: ClassVar[str] = ""
    """The same two within a sentence."""

    @property
    def definition(self) -> Any:
        """What to give a `BayesNet` to get this node."""
        return self.written or self

    @property
    def regression(self) -> "Regression | None":
        """The one that defines it, if any."""
        return None

    @property
    def fixed(self) -> Self:
        """With its present numbers, and no tie to the named parameters that gave them."""
        return self.with_parameters([table for _, table in self.parameters]) if self.written else self

    @property
    def terms(self) -> list[str]:
        """The entries that are arithmetic of named parameters."""
        return terms_in(*(table for _, table in (self.written or self).parameters))

    def uses(self, values: Values) -> set[Label]:
        """Those of these named parameters that it depends on."""
        return {name for term in self.terms for name in names_in(term, values)}

    def _checked(self) -> Self:
        """Refused unless its entries are finite and not negative, if `bound` does not see to that."""
        return self

    def _bound_by_value(self, variable: Label, parents: Sequence[Label], scope: Scope) -> Any:
        """`bound`, for a node with terms in its tables."""
        tables = [probabilities(table, scope.parameters, variable) for _, table in self.parameters]
        try:
            node = self.with_parameters(tables)._checked().bound(variable, parents, scope)
        except NetworkError as error:
            raise blamed(error, self.terms, scope.parameters) from None
        if self.terms:
            vars(node).update(written=node.with_parameters([frozen(table) for _, table in self.parameters]))
        return node

    @property
    def inputs(self) -> tuple[Input, ...]:
        """What it reads of its parents."""
        parents = (parent for scope, _ in self.parameters for parent in scope[1:])
        return tuple(Input(parent, is_state=True) for parent in dict.fromkeys(parents))

    @property
    def summary(self) -> str:
        """A sentence that says how to read the parameters, if they need one."""
        return ""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of the expanded table."""

    @property
    @abstractmethod
    def parameters(self) -> list[Factor]:
        """The numbers that define it, as tables of the variable whose columns are distributions."""

    @abstractmethod
    def with_parameters(self, tables: Sequence[np.ndarray]) -> Self:
        """The same node with other numbers, in the order of `parameters`. They are not checked."""

    def columns(self, states: States) -> Iterator[Iterator[str]]:
        """For each of the `parameters`: how its columns are described, with the last parent fastest."""
        for (_, *parents), _ in self.parameters:
            settings = product(*([f"{p}={state}" for state in states[p]] for p in parents))
            text = self.setting_text if parents else self.no_setting_text
            yield map(text.format, map(", ".join, settings))

    def adjustable(self) -> list[np.ndarray]:
        """For each column of each of the `parameters`: whether it may be changed."""
        return [np.ones(table.shape[1:], bool) for _, table in self.parameters]

    @abstractmethod
    def expanded(self) -> np.ndarray:
        """The plain table. Raises `TooLargeError` if it would have over `MAX_EXPANDED` entries."""

    def decomposed(self, positions: Mapping[Label, int]) -> Decomposition:
        """What an engine contracts. `positions` is the network's order of variables."""
        return Decomposition(self.parameters, [])

    @abstractmethod
    def log_entries(self, index: Sequence[np.ndarray]) -> np.ndarray:
        """The logarithms of `expanded()[index]`, for arrays with as many axes each, without expanding."""

    @abstractmethod
    def draw(self, parents: Sequence[np.ndarray], count: int, rng: "np.random.Generator") -> np.ndarray:
        """The position of a random state for each of `count` rows of the parents' positions."""

    def adjusted(self, parents: Sequence[Label], changed: States) -> Self:
        """For these parents, and `changed` states of some of the family, matched by name."""
        raise NetworkError(
            f"the states of {self.variable!r} and its parents cannot be changed", self.variable
        )

    # How it follows the changes of a builder.

    @abstractmethod
    def renamed(self, variables: Names, states: Mapping[Label, Names]) -> Self:
        """With new names for some variables and, by a variable's old name, for some of its states."""

    @abstractmethod
    def with_state(self, states: tuple[Label, ...], at: int, share: float, source: int | None) -> Self:
        """The new state, `states[at]`, takes its `share` from the state at `source`, or else from all."""

    @abstractmethod
    def without_state(self, states: tuple[Label, ...], at: int, heir: int | None) -> Self:
        """With only `states` left. The lost probability goes to `heir`, or else to all in proportion."""

    @abstractmethod
    def following(self, parent: Label, states: tuple[Label, ...], sources: Sequence[int | None]) -> Self:
        """For a parent's new `states`. Each has the rows of the old state at its source, if it has one."""

    @abstractmethod
    def with_parent(self, parent: Label, states: tuple[Label, ...]) -> Self:
        """With a last parent that has no effect."""

    @abstractmethod
    def without_parent(self, parent: Label, weights: np.ndarray) -> Self:
        """Averaged over the parent's states."""

    @abstractmethod
    def refuse_unset(self, row_name: Callable[[Sequence[int]], str]) -> None:
        """Raise if a column is still to be given. `row_name` words a joint state of the parents."""

    def depends_on(self, parent: Label) -> bool:
        """Whether its numbers differ between the parent's states."""
        for scope, table in self.parameters:
            if parent in scope:
                first, *others = np.moveaxis(table, scope.index(parent), 0)
                if not all(np.all((each == first) | (each != each) & (first != first)) for each in others):
                    return True
        return False
