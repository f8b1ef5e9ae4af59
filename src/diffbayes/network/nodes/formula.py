"""A node that a formula defines: a number, or a state that numbers decide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

from diffbayes.errors import NetworkError, brief
from diffbayes.formulas.expression import Call, Expression, Input, inputs, substituted
from diffbayes.formulas.meaning import CONSTANTS, Reading, Scope, is_condition
from diffbayes.formulas.syntax import Syntax, spelled
from diffbayes.formulas.terms import Values
from diffbayes.labels import Label, Labels
from diffbayes.network.base import Factor
from diffbayes.network.nodes.node import Definition, Names, Node


class Formula(Definition):
    """Its text, read but not yet understood."""

    def __init__(self, text: str, variable: Label) -> None:
        if not isinstance(text, str):
            raise NetworkError(f"the formula of {variable!r} must be text, not {brief(text)}", variable)
        self.syntax = Syntax(text, variable)

    def is_numeric(self, has_states: bool, has_cuts: bool) -> bool:
        return has_cuts or not (has_states or self.default_states)

    @property
    def default_states(self) -> tuple[Label, ...]:
        return ("no", "yes") if is_condition(self.syntax.tree) else ()

    def parents(
        self, variables: Mapping[Label, object], parameters: Mapping[Label, float]
    ) -> tuple[Label, ...]:
        """Those of the `variables` that it names."""
        for name, node in self.syntax.names():
            if name not in variables and name not in parameters and name not in CONSTANTS:
                hint = Labels([*variables, *parameters], "name").hint(name) or " Add it first"
                raise self.syntax.error(f"{name!r} is neither a variable nor a parameter.{hint}", node)
        return tuple(dict.fromkeys(name for name, _ in self.syntax.names() if name in variables))

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> "FormulaNode":
        family = (variable, *parents)
        named = {name for name, _ in self.syntax.names()}
        if variable in named:
            raise self.syntax.error("it names its own variable")
        own = Scope(
            {v: scope.states[v] for v in family if v in scope.states},
            {v for v in family if v in scope.numbers},
            {name: scope.parameters[name] for name in named if name in scope.parameters},
        )
        expression, _ = _read(self.syntax, own)
        return FormulaNode(variable, tuple(parents), self.syntax.text, own, expression)


def _read(syntax: Syntax, scope: Scope) -> tuple[Expression, Reading]:
    reading = Reading(syntax, scope)
    if syntax.variable in scope.numbers:
        return reading.number(syntax.tree), reading
    return reading.position(syntax.tree, syntax.variable), reading


@dataclass(frozen=True)
class FormulaNode(Node):
    variable: Label
    parents: tuple[Label, ...]
    text: str
    scope: Scope = field(hash=False)
    expression: Expression = field(compare=False, repr=False)
    is_tabled = False

    @property
    def definition(self) -> str:
        return self.text

    @property
    def default_states(self) -> tuple[Label, ...]:
        return tuple(self.scope.states.get(self.variable, ()))

    @property
    def inputs(self) -> tuple[Input, ...]:
        return inputs(self.expression)

    @property
    def parameters(self) -> list[Factor]:
        return []

    def uses(self, values: Values) -> set[Label]:
        return {name for name in self.scope.parameters if name in values}

    def with_parameters(self, tables: object) -> Self:
        return self

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> "FormulaNode":
        return Formula(self.text, variable).bound(variable, parents, scope)

    def _refuse_table(self, *_: Any, **__: Any) -> NoReturn:
        raise NetworkError(
            f"{self.variable!r} has a formula, and this needs tables; `net.discretized()` has those",
            self.variable,
        )

    expanded = decomposed = log_entries = draw = _refuse_table
    shape = property(_refuse_table)

    def _refuse_change(self, *_: Any, **__: Any) -> NoReturn:
        raise NetworkError(
            f"the formula of {self.variable!r} decides that; change it with `set_formula`", self.variable
        )

    with_parent = without_parent = depends_on = _refuse_change

    def renamed(self, variables: Names, states: Mapping[Label, Names]) -> "FormulaNode":
        syntax = Syntax(self.text, self.variable)
        changes = {node: spelled(variables[name]) for name, node in syntax.names() if name in variables}
        for node, (v, state) in _read(syntax, self.scope)[1].literals.items():
            if state in states.get(v, ()):
                name = states[v][state]  # a parent's stays text: a bare number is compared with its value
                changes[node] = repr(name if v == self.variable else str(name))
        scope = self.scope._replace(
            states={
                variables.get(v, v): tuple(states.get(v, {}).get(state, state) for state in own)
                for v, own in self.scope.states.items()
            },
            numbers={variables.get(v, v) for v in (self.variable, *self.parents) if v in self.scope.numbers},
        )
        variable, *parents = (variables.get(v, v) for v in (self.variable, *self.parents))
        renamed = Formula(syntax.rewritten(changes), variable).bound(variable, parents, scope)
        moved: dict[Input, Expression] = {
            each: each._replace(variable=variables.get(each.variable, each.variable)) for each in self.inputs
        }
        if not _alike(substituted(self.expression, moved), renamed.expression):
            raise NetworkError(f"that name would change what the formula of {variable!r} means", variable)
        return renamed

    def with_state(self, states: tuple[Label, ...], at: int, share: float, source: int | None) -> Self:
        if share and self.variable not in self.scope.numbers:
            self._refuse_change()
        return self._with_states(self.variable, states)

    def without_state(self, states: tuple[Label, ...], at: int, heir: int | None) -> Self:
        return self._with_states(self.variable, states)

    def following(self, parent: Label, states: tuple[Label, ...], sources: Sequence[int | None]) -> Self:
        node = self._with_states(parent, states)
        state = Input(parent, True)
        for at, source in enumerate(sources):
            before = substituted(self.expression, {state: float(source or 0)})
            if source is not None and not _alike(before, substituted(node.expression, {state: float(at)})):
                self._refuse_change()
        return node

    def _with_states(self, variable: Label, states: tuple[Label, ...]) -> Self:
        scope = self.scope._replace(states={**self.scope.states, variable: states})
        return replace(self, scope=scope, expression=_read(Syntax(self.text, self.variable), scope)[0])

    def refuse_unset(self, row_name: Callable[[Sequence[int]], str]) -> None:
        """A formula is always complete."""


def _alike(one: Expression, other: Expression) -> bool:
    """But for the places of their draws."""
    if not (isinstance(one, Call) and isinstance(other, Call)):
        return one == other
    is_same_kind = one.operation == other.operation and len(one.arguments) == len(other.arguments)
    return is_same_kind and all(map(_alike, one.arguments, other.arguments))
