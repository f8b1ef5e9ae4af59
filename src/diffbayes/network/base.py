"""What Bayesian and Markov networks share: labelled variables and non-negative factors."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError
from diffbayes.network.display import MAX_VARIABLES, html_cell, html_table, some, text_table
from diffbayes.network.labels import Label, Labels, plain

Factor = tuple[tuple[Label, ...], np.ndarray]
"""A scope, and a table with one axis for each of its variables."""


class Network:
    """Variables with labelled states, and factors whose product weighs each joint state."""

    variables: tuple[Label, ...]
    states: Mapping[Label, tuple[Label, ...]]
    factors: tuple[Factor, ...]
    variable_labels: Labels
    _state_labels: dict[Label, Labels]

    def __init__(self, states: Mapping[Label, tuple[Label, ...]], factors: Iterable[Factor]) -> None:
        vars(self).update(
            variables=tuple(states),
            states=MappingProxyType(dict(states)),
            factors=tuple(factors),
            variable_labels=Labels(states, "variable"),
            _state_labels={},
        )

    def variable(self, name: Label, *, loose: bool = False) -> Label:
        """The variable that `name` spells; see `Labels.find`."""
        return self.variables[self.variable_labels.index(name, loose=loose)]

    def named(self, names: Iterable[Label] | Label) -> list[Label]:
        """The variable that each of `names` spells. One name alone need not be in a list."""
        single = isinstance(names, str) or not isinstance(names, Iterable)
        if single or (isinstance(names, tuple) and names in self.states):
            names = [names]
        return [self.variable(name) for name in names]

    def state_labels(self, variable: Label) -> Labels:
        """The look-up for one variable's states."""
        if variable not in self._state_labels:
            self._state_labels[variable] = Labels(self.states[variable], "state", f"of {variable!r}")
        return self._state_labels[variable]

    def __str__(self) -> str:
        return text_table(*self._overview())

    def _repr_html_(self) -> str:
        title, (header, *rows), left_out = self._overview()
        lines = [[html_cell(text, "th") for text in header], *(map(html_cell, row) for row in rows)]
        return html_table(title, list(map("".join, lines)), left_out)

    def _overview(self) -> tuple[str, list[list[str]], int]:
        """A title, a header and a row for each of the first variables, and how many have no row."""
        shown = self.variables[:MAX_VARIABLES]
        heading, linked = self._links(shown)
        rows = [[str(v), some(self.states[v]), some(linked[v])] for v in shown]
        return (
            repr(self).strip("<>"),
            [["variable", "states", heading], *rows],
            len(self.variables) - len(shown),
        )

    def _links(self, variables: Sequence[Label]) -> tuple[str, Mapping[Label, Sequence[Label]]]:
        linked = {
            v: {u: None for scope, _ in self.factors if v in scope for u in scope if u != v}
            for v in variables
        }
        return "neighbours", {v: list(others) for v, others in linked.items()}

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; build a new one")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network) or type(other) is not type(self):
            return NotImplemented
        return (
            list(self.states.items()) == list(other.states.items())
            and len(self.factors) == len(other.factors)
            and all(
                scope == other_scope and np.array_equal(table, other_table)
                for (scope, table), (other_scope, other_table) in zip(
                    self.factors, other.factors, strict=True
                )
            )
        )

    def __hash__(self) -> int:
        return hash(self.variables)


def distinct_labels(labels: Iterable[Label], what: str, variable: Label = None) -> tuple[Label, ...]:
    """`labels` as a tuple, refused if they have no order or one comes twice."""
    unordered = isinstance(labels, Set) and not isinstance(labels, type({}.keys())) and len(labels) > 1
    if unordered or isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise NetworkError(f"the {what} must be a list, not {labels!r}", variable)
    result = tuple(map(plain, labels))
    if len(set(result)) < len(result):
        repeated = Counter(result).most_common(1)[0][0]
        raise NetworkError(f"the {what} have a duplicate: {repeated!r}", variable)
    return result


def checked_states(labels: Iterable[Label], variable: Label) -> tuple[Label, ...]:
    states = distinct_labels(labels, f"states of {variable!r}", variable)
    if not states:
        raise NetworkError(f"{variable!r} has no states", variable)
    return states


def checked_table(values: ArrayLike, what: str, variable: Label = None) -> np.ndarray:
    """A float64 copy of `values`, refused unless every entry is finite and not negative."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex entries")
        table = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise NetworkError(f"{what} is not an array of real numbers: {error}", variable) from None
    if table.size and not (table.min() >= 0 and table.max() < np.inf):
        at = tuple(np.argwhere(~(np.isfinite(table) & (table >= 0)))[0].tolist())
        fault = "negative" if table[at] < 0 else "non-finite"
        raise NetworkError(f"{what} has a {fault} entry, {table[at]}, at index {at}", variable)
    return table


def frozen(table: np.ndarray) -> np.ndarray:
    """A copy backed by bytes, so that not even `setflags` makes it writable."""
    return np.frombuffer(table.tobytes(), dtype=np.float64).reshape(table.shape)
