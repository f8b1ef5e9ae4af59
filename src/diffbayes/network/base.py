"""What Bayesian and Markov networks share: labelled variables and non-negative factors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError
from diffbayes.labels import Immutable, Label, Labels, distinct_labels
from diffbayes.network.annotations import Annotations
from diffbayes.network.display import MAX_VARIABLES, html_cell, html_table, some, text_table
from diffbayes.network.findings import FindingIndex
from diffbayes.network.intervals import IntervalLabels, Intervals

if TYPE_CHECKING:
    from diffbayes.network.builder import NetworkBuilder

COLUMN_TOLERANCE = 1e-3
"""A column whose sum is this close to 1 is renormalised; any other is refused."""

Factor = tuple[tuple[Label, ...], np.ndarray]
"""A scope, and a table with one axis for each of its variables."""


class Editable:
    """A model that a `NetworkBuilder` can start from."""

    _builder: ClassVar[Callable[[Any], "NetworkBuilder"]]
    """The builder puts itself here, since it imports the models that it builds."""

    def edit(self) -> "NetworkBuilder":
        """A builder that starts from this model, which stays as it is."""
        return Editable._builder(self)


class Network(Immutable):
    """Variables with labelled states, and factors whose product weighs each joint state."""

    variables: tuple[Label, ...]
    states: Mapping[Label, tuple[Label, ...]]
    parameters: tuple[Factor, ...]
    """The numbers that define the network: its factors, but a noisy node's own in place of its table."""
    _owners: Mapping[int, Label] = MappingProxyType({})
    """By a factor's position: the variable of whose conditional distribution it is a part, if any."""
    intervals: Mapping[Label, Intervals] = MappingProxyType({})
    """Of the variables that stand for a number, a date or a duration."""
    _numeric: frozenset[Label] = frozenset()
    """Those of them that a formula or a regression gives a number. Their intervals only serve to show it."""
    _self_cut: frozenset[Label] = frozenset()
    """Those of the numbers that were given no cuts, and so chose their own."""
    formulas: Mapping[Label, str] = MappingProxyType({})
    """Of the variables that have one in place of a table."""
    _by_expression: frozenset[Label] = frozenset()
    """Those whose node gives only an expression, as a formula does. A regression gives its law too."""
    _has_intervals = False
    """Whether it says how many rows it was learned from, so that its answers have intervals."""
    _is_tabled = True
    """Whether tables define it exactly: no node has an `expression`."""
    annotations: Annotations = Annotations()
    """Titles, descriptions, positions and notes. Networks that differ only in these are equal."""
    _variable_labels: Labels
    _known_labels: dict[Label, Labels]

    def __init__(self, states: Mapping[Label, tuple[Label, ...]], factors: Iterable[Factor]) -> None:
        vars(self).update(
            variables=tuple(states),
            states=MappingProxyType(dict(states)),
            parameters=tuple(factors),
            _variable_labels=Labels(states, "variable"),
            _known_labels={},
        )

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Each scope with its table."""
        return self.parameters

    def variable(self, name: Label, *, loose: bool = False) -> Label:
        """The variable that `name` spells; see `Labels.find`."""
        return self._variable_labels.spelled(name, loose=loose)

    def _named(self, names: Iterable[Label] | Label) -> list[Label]:
        """The variables that `names` spells, each once. One name alone need not be in a list."""
        return list(dict.fromkeys(self._variable_labels.named(names)))

    @property
    def cuts(self) -> dict[Label, np.ndarray]:
        """The rising cut points of each interval variable: numbers, dates or durations."""
        return {v: intervals.typed(intervals.cuts) for v, intervals in self.intervals.items()}

    @cached_property
    def _spans(self) -> dict[Label, slice]:
        """Where each variable's states are in a flat array with one number for each state."""
        starts = list(accumulate(map(len, self.states.values()), initial=0))
        return dict(zip(self.variables, map(slice, starts, starts[1:]), strict=False))

    def _spans_of(self, variables: Iterable[Label]) -> dict[Label, slice]:
        return {v: self._spans[v] for v in variables}

    @cached_property
    def _state_count(self) -> int:
        """Of all variables together."""
        return sum(map(len, self.states.values()))

    @cached_property
    def _findings(self) -> FindingIndex:
        return FindingIndex(self.states, self._spans, self.intervals)

    def _by_factor(self, entries: np.ndarray) -> list[np.ndarray]:
        """Views of a flat array with one number for each table entry, shaped as the `parameters`."""
        ends = accumulate(table.size for _, table in self.parameters)
        return [
            entries[end - t.size : end].reshape(t.shape)
            for end, (_, t) in zip(ends, self.parameters, strict=True)
        ]

    def _state_labels(self, variable: Label) -> Labels:
        """The look-up for one variable's states."""
        if variable not in self._known_labels:
            states = self.states[variable]
            owner = f"of {variable!r}"
            intervals = self.intervals.get(variable)
            labels = (
                Labels(states, "state", owner)
                if intervals is None
                else IntervalLabels(states, owner, intervals)
            )
            self._known_labels[variable] = labels
        return self._known_labels[variable]

    def __str__(self) -> str:
        equations = "\n  ".join(self._equations())
        return text_table(*self._overview()) + (equations and f"\nEquations\n  {equations}")

    def _repr_html_(self) -> str:
        title, (header, *rows), left_out = self._overview()
        lines = [[html_cell(text, "th") for text in header], *(map(html_cell, row) for row in rows)]
        lines += ([html_cell(line, columns=len(header))] for line in self._equations())
        return html_table(title, list(map("".join, lines)), left_out)

    def _equations(self) -> list[str]:
        return []

    def _states_text(self, variable: Label) -> str:
        return "(a number)" if variable in self._numeric else some(self.states[variable])

    def _overview(self) -> tuple[str, list[list[str]], int]:
        """A title, a header and a row for each of the first variables, and how many have no row."""
        shown = self.variables[:MAX_VARIABLES]
        heading, linked = self._listed_links()
        rows = [[str(v), self._states_text(v), some(linked[v])] for v in shown]
        return (
            repr(self).strip("<>"),
            [["variable", "states", heading], *rows],
            len(self.variables) - len(shown),
        )

    @cached_property
    def links(self) -> tuple[tuple[Label, Label], ...]:
        """The lines of a drawing: each two variables that share a factor."""
        position = self._variable_labels.positions.__getitem__
        pairs = (pair for scope, _ in self.factors for pair in combinations(sorted(scope, key=position), 2))
        return tuple(dict.fromkeys(pairs))

    @cached_property
    def neighbours(self) -> dict[Label, list[Label]]:
        """The variables that `links` joins to each."""
        neighbours: dict[Label, list[Label]] = {v: [] for v in self.variables}
        for one, other in self.links:
            neighbours[one].append(other)
            neighbours[other].append(one)
        return neighbours

    def _listed_links(self) -> tuple[str, Mapping[Label, Sequence[Label]]]:
        return "neighbours", self.neighbours

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network) or type(other) is not type(self):
            return NotImplemented
        return (
            list(self.states.items()) == list(other.states.items())
            and len(self.parameters) == len(other.parameters)
            and all(
                scope == other_scope and np.array_equal(table, other_table)
                for (scope, table), (other_scope, other_table) in zip(
                    self.parameters, other.parameters, strict=True
                )
            )
        )

    def __hash__(self) -> int:
        return hash(self.variables)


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
    if table.dtype == object:
        table = table.copy()
        table.flags.writeable = False
        return table
    return np.frombuffer(table.tobytes(), dtype=np.float64).reshape(table.shape)
