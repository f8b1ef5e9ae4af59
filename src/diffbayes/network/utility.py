"""A utility node's table, from the ways that people write one."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, cast

import numpy as np

from diffbayes.errors import NetworkError, brief
from diffbayes.formulas.meaning import Scope
from diffbayes.formulas.terms import Values, blamed, evaluated, terms_in, value_of, with_terms
from diffbayes.labels import Label
from diffbayes.network.base import frozen
from diffbayes.network.family import Family, Row, Rows, Table, is_keyed
from diffbayes.network.nodes.formula import Formula
from diffbayes.network.nodes.node import Node
from diffbayes.network.nodes.table import TableNode, needs_cuts

COLUMN = "utility"
MAX_UTILITY = 1e150
"""Of a utility and of a weight, so that their products and sums stay finite."""


class UtilityFamily(Family):
    """As a variable of one state, whose rows each hold any one number."""

    def table(self, given: Table) -> np.ndarray:
        if (pandas := sys.modules.get("pandas")) and isinstance(given, pandas.Series):
            given = given.to_frame(COLUMN)
        if is_keyed(given) or callable(given):
            return super().table(given)
        return _entries(given, self.variable, self.parents, self.shape[1:], self.values)[0]

    def _only_row(self, rows: Rows) -> Row:
        return rows[...] if isinstance(rows, Mapping) and ... in rows else super()._only_row(rows)

    def _row(self, given: Row, index: Sequence[int | None]) -> np.ndarray:
        if isinstance(given, Mapping) and len(given) == 1:  # the row of a frame
            (given,) = given.values()
        number = checked_amount(given, self.row_name(index), self.variable, self.values)
        return np.array([number]) if (terms := with_terms([given])) is None else terms


def utility_node(given: Any, variable: Label, parents: Sequence[Label], scope: Scope) -> Node:
    """Of a formula, or of an array with an axis for each parent."""
    if isinstance(given, str):
        numeric = {variable, *filter(scope.numbers.__contains__, parents)}
        states = {p: scope.states[p] for p in parents if p in scope.states}
        return Formula(given, variable).bound(variable, parents, Scope(states, numeric, scope.parameters))
    for parent in parents:
        if parent not in scope.states:
            raise needs_cuts(parent, variable)
    shape = tuple(len(scope.states[parent]) for parent in parents)
    written, numbers = _entries(given, variable, parents, shape, scope.parameters)
    node = TableNode(variable, tuple(parents), frozen(numbers))
    if written is not numbers:
        vars(node).update(written=node.with_parameters([frozen(written)]))
    return node


def utility_definition(node: Node) -> Any:
    """What to give an `InfluenceDiagram` to get this node."""
    return node.definition if node.expression is not None else node.definition[0, ...]


def _entries(
    given: Any, variable: Label, parents: Sequence[Label], shape: tuple[int, ...], values: Values
) -> tuple[np.ndarray, np.ndarray]:
    """As they are written, and as numbers, with a first axis for the one state."""
    if (written := with_terms(given)) is None or not terms_in(written):
        return (checked_utilities(given, variable, parents, shape)[None],) * 2
    numbers = evaluated(written, values, variable)
    try:
        return written[None], checked_utilities(numbers, variable, parents, shape)[None]
    except NetworkError as error:
        raise blamed(error, terms_in(written), values) from None


def checked_amount(given: object, what: str, variable: Label, values: Values) -> float:
    """The value of a number or of a term."""
    if not isinstance(given, str):
        return checked_number(given, what, variable)
    number = value_of(given, values, variable)
    try:
        return checked_number(number, what, variable)
    except NetworkError as error:
        raise blamed(error, [given], values) from None


def checked_number(value: object, what: str, variable: Label) -> float:
    if not (isinstance(value, float | Real) and -MAX_UTILITY <= cast(float, value) <= MAX_UTILITY):
        raise NetworkError(
            f"{what} must be one finite number of at most {MAX_UTILITY:g} in size, not {brief(value)}",
            variable,
        )
    return float(value)


def checked_utilities(
    values: object, variable: Label, parents: Sequence[Label], shape: tuple[int, ...]
) -> np.ndarray:
    """A float64 copy of `values`, which have an axis for each parent."""
    try:
        table = np.asarray(values)
    except ValueError:
        table = np.array(None)
    if table.dtype.kind not in "biuf":
        raise NetworkError(f"the utilities of {variable!r} are not an array of real numbers", variable)
    if table.shape != shape:
        raise NetworkError(
            f"the utilities of {variable!r} have shape {table.shape}, but its parents {tuple(parents)} need "
            f"shape {shape}",
            variable,
        )
    table = table.astype(np.float64)
    for at in np.argwhere(~(np.abs(table) <= MAX_UTILITY))[:1].tolist():
        checked_number(table[*at].item(), f"the utility of {variable!r} at index {tuple(at)}", variable)
    return table
