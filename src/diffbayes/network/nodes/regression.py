"""A node that a regression defines, as they are learned from rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.formulas.expression import Expression, Input
from diffbayes.formulas.meaning import Scope
from diffbayes.labels import Label
from diffbayes.network.base import Factor, frozen
from diffbayes.network.nodes.node import Names, Node
from diffbayes.network.nodes.table import TableNode, family_states, refuse_huge
from diffbayes.network.regression.equation import equation
from diffbayes.network.regression.laws import Law, Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Predictor, Term

_POINTS = (4, 256)  # in each joint state of the parents, over which its column of a table is averaged
_EFFORT = 4_000_000


@dataclass(frozen=True)
class Regression(Node):
    """A variable's distribution as an equation of its parents. `print` shows that equation."""

    variable: Label
    parents: tuple[Label, ...]
    law: Law
    predictors: tuple[Predictor, ...]
    rows: float
    """How many rows it is worth."""
    scope: Scope = field(default=Scope({}), compare=False, repr=False)
    is_tabled = False

    @property
    def gives_number(self) -> bool:
        return isinstance(self.law, Numeric)

    @property
    def regression(self) -> "Regression":
        return self

    @property
    def default_states(self) -> Sequence[Label]:
        return self.scope.states.get(self.variable, ())

    @cached_property
    def expression(self) -> Expression:  # type: ignore[override]
        return self.law.expression(*(each.expression for each in self.predictors))

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(dict.fromkeys(feature.input for feature in self.features()))

    def features(self) -> Iterator[Feature]:
        for term in (term for predictor in self.predictors for term in predictor.terms):
            yield from (term.feature, term.times) if term.times else (term.feature,)

    @property
    def coefficients(self) -> np.ndarray:
        """All that is learned of it: those of each predictor, and then its law's shape."""
        return np.concatenate([*(each.coefficients for each in self.predictors), self.law.shape])

    def with_coefficients(self, coefficients: np.ndarray) -> Self:
        *parts, shape = np.split(
            coefficients, np.cumsum([len(each.coefficients) for each in self.predictors])
        )
        predictors = tuple(map(Predictor.with_coefficients, self.predictors, parts))
        return replace(self, law=self.law.with_shape(shape), predictors=predictors)

    def __reduce__(self) -> tuple[Any, ...]:
        scope = self.scope._replace(parameters={}, intervals=dict(self.scope.intervals))
        return Regression, (self.variable, self.parents, self.law, self.predictors, self.rows, scope)

    def __str__(self) -> str:
        family = (self.variable, *self.parents)
        steps = {
            v: f"{v[0]}[{v[1]}]" for v in family if isinstance(v, tuple) and [*map(type, v[1:])] == [int]
        }
        own = self.renamed(steps, {}) if steps else self
        return equation(own.variable, own.law, own.predictors, own.scope)

    def __repr__(self) -> str:
        return f"<Regression: {'; '.join(map(str.strip, str(self).splitlines()))}>"

    @property
    def outline(self) -> list[str]:
        """Its first equations, without what their curves and their noise are."""
        lines = [line for line in str(self).splitlines() if not line.startswith("  ")]
        return lines if len(lines) <= 4 else [*lines[:3], f"... and so on for {len(lines) - 3:,} more states"]

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> Node:
        family = (variable, *parents)
        states = family_states(variable, parents, scope)
        for feature in self.features():
            if feature.parent not in parents:
                self._refuse(variable, f"reads {feature.parent!r}, which is no parent")
            if len(feature.scores) != len(states[feature.parent]) * bool(feature.scores):
                self._refuse(variable, f"was made for other states of {feature.parent!r}")
            if not feature.scores and feature.parent not in scope.numbers:
                self._refuse(variable, f"needs {feature.parent!r} to be a number")
        size = len(self.law.gaps) + 2 if isinstance(self.law, Ordinal) else len(self.predictors)
        if variable not in scope.numbers if self.gives_number else size != len(states[variable]):
            self._refuse(variable, "was made for a variable with other states")
        own = Scope(
            {v: states[v] for v in family},
            {v for v in family if v in scope.numbers},
            intervals={v: scope.intervals[v] for v in family if v in scope.intervals},
        )
        node = replace(self, variable=variable, parents=tuple(parents), scope=own)
        if node.gives_number or not all(each.is_state for each in node.inputs):
            return node
        return _Tabulated(variable, node.parents, node.expanded(), node)

    def _refuse(self, variable: Label, fault: str) -> NoReturn:
        raise NetworkError(f"the regression of {variable!r} {fault}", variable)

    @property
    def parameters(self) -> list[Factor]:
        return []

    def with_parameters(self, tables: object) -> Self:
        return self

    # As a table over intervals.

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.scope.states[v]) for v in (self.variable, *self.parents))

    def expanded(self) -> np.ndarray:
        return self._table.table

    @cached_property
    def _table(self) -> TableNode:
        """Each column is an average over the parents' values within their intervals, by a Latin hypercube."""
        shape = self.shape
        refuse_huge(self.variable, shape)
        is_exact = all(each.is_state for each in self.inputs)
        count = 1 if is_exact else int(np.clip(_EFFORT / math.prod(shape), *_POINTS))
        rng = np.random.default_rng(0)
        values = {}
        for each in self.inputs:
            axis = self.parents.index(each.variable)
            own = np.arange(shape[1 + axis])[None]
            if not each.is_state:
                levels = (rng.permutation(count)[:, None] + 0.5) / count
                own = self.scope.intervals[each.variable].value(own, levels)
            values[each] = np.expand_dims(own, [1 + at for at in range(len(self.parents)) if at != axis])
        given = [np.broadcast_to(each(values), (count, *shape[1:])) for each in self.predictors]
        table = sum(self._probabilities(*arguments) for arguments in zip(*given, strict=True))
        return TableNode(self.variable, self.parents, frozen(table / np.sum(table, axis=0)))

    def _probabilities(self, *arguments: np.ndarray) -> np.ndarray:
        if not isinstance(law := self.law, Numeric):
            return law.probabilities(*arguments)
        intervals = self.scope.intervals[self.variable]
        return law.masses(intervals.borders.reshape(-1, *[1] * len(self.parents)), *arguments)[0]

    def log_entries(self, index: Sequence[np.ndarray]) -> np.ndarray:
        return self._table.log_entries(index)

    def draw(self, parents: Sequence[np.ndarray], count: int, rng: "np.random.Generator") -> np.ndarray:
        return self._table.draw(parents, count, rng)

    def decomposed(self, positions: object) -> NoReturn:
        self._refuse(self.variable, "is no table, and this needs tables; `net.discretized()` has those")

    def depends_on(self, parent: Label) -> bool:
        return any(each.variable == parent for each in self.inputs)

    # A change that its equation cannot follow makes it a table.

    def renamed(self, variables: Names, states: Mapping[Label, Names]) -> Self:
        def name(v: Label) -> Label:
            return variables.get(v, v)

        moved = self._with_features(lambda feature: replace(feature, parent=name(feature.parent)))
        scope = Scope(
            {name(v): [states.get(v, {}).get(s, s) for s in own] for v, own in self.scope.states.items()},
            {name(v) for v in self.scope.states if v in self.scope.numbers},
            intervals={name(v): own for v, own in self.scope.intervals.items()},
        )
        parents = tuple(map(name, self.parents))
        return replace(moved, variable=name(self.variable), parents=parents, scope=scope)

    def _with_features(self, changed: Callable[[Feature], Feature]) -> Self:
        def term(old: Term) -> Term:
            return Term(changed(old.feature), old.heights, old.times and changed(old.times))

        predictors = (own._replace(terms=tuple(map(term, own.terms))) for own in self.predictors)
        return replace(self, predictors=tuple(predictors))

    def with_parent(self, parent: Label, states: tuple[Label, ...]) -> Self:
        return replace(self._with_states(parent, states), parents=(*self.parents, parent))

    def _with_states(self, v: Label, states: tuple[Label, ...]) -> Self:
        return replace(self, scope=self.scope._replace(states={**self.scope.states, v: states}))

    def with_state(self, states: tuple[Label, ...], *arguments: Any) -> Any:
        if self.gives_number:  # whose intervals only show it
            return self._with_states(self.variable, states)
        return self._table.with_state(states, *arguments)

    def without_state(self, states: tuple[Label, ...], *arguments: Any) -> Any:
        if self.gives_number:
            return self._with_states(self.variable, states)
        return self._table.without_state(states, *arguments)

    def following(self, parent: Label, states: tuple[Label, ...], sources: Sequence[int | None]) -> Any:
        if None in sources:
            return self._table.following(parent, states, sources)

        def followed(feature: Feature) -> Feature:
            if feature.parent != parent or not feature.scores:
                return feature
            return replace(feature, scores=tuple(feature.scores[at or 0] for at in sources))

        return self._with_features(followed)._with_states(parent, states)

    def without_parent(self, parent: Label, weights: np.ndarray) -> Any:
        if self.depends_on(parent):
            return self._table.without_parent(parent, weights)
        return replace(self, parents=tuple(each for each in self.parents if each != parent))

    def refuse_unset(self, row_name: Callable[[Sequence[int]], str]) -> None:
        """A regression is always complete."""


@dataclass(frozen=True, eq=False)
class _Tabulated(TableNode):
    """A regression among states alone is a table, which remembers it until its numbers are changed."""

    source: Regression

    @property
    def regression(self) -> Regression | None:
        is_same = self.table is self.source.expanded() and self.parents == self.source.parents
        return self.source if is_same else None

    @property
    def definition(self) -> Any:
        return self.regression or self.table

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> Any:
        return (self.regression or TableNode(variable, self.parents, self.table)).bound(
            variable, parents, scope
        )

    def renamed(self, variables: Names, states: Mapping[Label, Names]) -> Any:
        if self.regression is None:
            return super().renamed(variables, states)
        source = self.source.renamed(variables, states)
        return source.bound(source.variable, source.parents, source.scope)
