"""From a formula's syntax to its expression. Only the forms that are listed here mean anything."""

import ast
import math
from collections.abc import Container, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from itertools import pairwise
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from diffbayes.errors import NetworkError, UnknownLabelError, brief, counted, listed
from diffbayes.formulas.distributions import DISTRIBUTIONS, SOFTMAX, Distribution
from diffbayes.formulas.expression import FUNCTIONS, Expression, Input, call, minus, operands
from diffbayes.formulas.syntax import Syntax, chain
from diffbayes.labels import Label, Labels, false_position, meaning

CONSTANTS = {"pi": math.pi, "inf": math.inf}
_CALLABLE = Labels(
    [*DISTRIBUTIONS, "bernoulli", "softmax", "min", "max", "ceil", "round", *FUNCTIONS], "function"
)


class Scope(NamedTuple):
    """What a formula's names may stand for. An interval variable has both states and numbers."""

    states: Mapping[Label, Sequence[Label]]
    numbers: Container[Label] = ()
    parameters: Mapping[Label, float] = MappingProxyType({})
    intervals: Mapping[Label, Any] = MappingProxyType({})
    """Of the numbers that have them."""


def checked_parameter(name: object, value: object, variables: Container[Label]) -> float:
    if not isinstance(name, str) or name in variables:
        raise NetworkError(f"the name of a parameter must be text that names no variable, not {brief(name)}")
    if not (isinstance(value, Real) and abs(cast(float, value)) < 1e308):
        raise NetworkError(f"the parameter {name!r} must be a finite number, not {brief(value)}")
    return float(value)


def is_condition(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare | ast.BoolOp) or (
        isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    )


class Reading:
    """One formula, read in a scope."""

    def __init__(self, syntax: Syntax, scope: Scope) -> None:
        self._syntax = syntax
        self._scope = scope
        self.literals: dict[ast.AST, tuple[Label, Label]] = {}
        """The variable and the state that each literal has named."""

    def number(self, node: ast.expr) -> Expression:
        if (name := self._syntax.name(node)) is not None:
            return self._named(name, node)
        if is_condition(node):
            return self._condition(node)
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e308:
                return float(value)
            case ast.Constant(str()):
                raise self._syntax.error("text can only be compared with a variable, or name a state", node)
            case ast.UnaryOp(ast.USub(), operand):
                return call("-", self.number(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.number(operand)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() as operator):
                terms = [(isinstance(sign, ast.Sub), self.number(term)) for sign, term in chain(node)]
                signed = (call("-", term) if is_negative else term for is_negative, term in terms)
                return call("*" if isinstance(operator, ast.Mult) else "+", *signed)
            case ast.BinOp(left, ast.Div() | ast.Pow() as operator, right):
                return call(
                    "/" if isinstance(operator, ast.Div) else "**", self.number(left), self.number(right)
                )
            case ast.BinOp(left, ast.FloorDiv(), right):
                return call("floor", call("/", self.number(left), self.number(right)))
            case ast.BinOp(left, ast.Mod(), right):
                return call("%", self.number(left), self._constant(right, "what follows %"))
            case ast.BinOp(op=ast.BitXor()):
                raise self._syntax.error("a power is written with **", node)
            case ast.IfExp(test, body, otherwise):
                return call("if", self._condition(test), self.number(body), self.number(otherwise))
            case ast.Call(ast.Name(function)):
                return self._called(function, node)
        raise self._syntax.error("a formula cannot hold this", node)

    def position(self, node: ast.expr, variable: Label) -> Expression:
        """Of the state that the formula gives to `variable`."""
        states = self._scope.states[variable]
        match node:
            case ast.IfExp(test, body, otherwise):
                return call(
                    "if", self._condition(test), *(self.position(b, variable) for b in (body, otherwise))
                )
            case ast.Constant(bool(value)) if len(states) == 2:
                return float(value != _true_is_first(states))
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return float(self._state(variable, node))
            case ast.Call(ast.Name("softmax")):
                return call(SOFTMAX, *self._arguments(node, len(states)), place=node.col_offset)
            case ast.Call(ast.Name("bernoulli")) if len(states) == 2:
                return self._bernoulli(node, -1 if _true_is_first(states) else 1)
            case _ if len(states) == 2 and is_condition(node):
                condition = self._condition(node)
                return _negated(condition) if _true_is_first(states) else condition
        if (parent := self._categorical(node)) is not None:
            own = Labels(states, "state")
            if None not in (positions := [own.find(state) for state in self._scope.states[parent]]):
                return _picked(parent, positions)
        forms = "a condition, `bernoulli`, " if len(states) == 2 else ""
        raise self._syntax.error(
            f"a variable with states needs {forms}`softmax` or a state here; for a number, give it no states",
            node,
        )

    def _named(self, name: Label, node: ast.AST) -> Expression:
        scope = self._scope
        if name in scope.numbers:
            return Input(name)
        if name in scope.states:
            words = [meaning(state) for state in scope.states[name]]
            if all(isinstance(word, Decimal) for word in words):
                return _picked(name, words)
            if (false := false_position(scope.states[name])) is not None:
                return _picked(name, [false, 1 - false])
            first = scope.states[name][0]
            raise self._syntax.error(
                f"{name!r} is no number; compare it with a state, such as {first!r}", node
            )
        if name in scope.parameters or name in CONSTANTS:
            return float(scope.parameters[name] if name in scope.parameters else CONSTANTS[name])
        raise self._syntax.error(f"{name!r} is neither a parent nor a parameter", node)

    def _condition(self, node: ast.expr) -> Expression:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return _negated(self._condition(operand))
            case ast.BoolOp(operator, operands):
                return _joined(isinstance(operator, ast.And), [self._condition(each) for each in operands])
            case ast.Compare(left, operators, others):
                pairs = zip(operators, pairwise([left, *others]), strict=True)
                return _joined(True, [self._compared(operator, *pair) for operator, pair in pairs])
            case ast.Call(ast.Name("bernoulli")):
                return self.number(node)
        return _negated(call("==0", self.number(node)))

    def _compared(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Expression:
        match operator:
            case ast.Eq():
                return self._equal(left, right)
            case ast.NotEq() | ast.NotIn():
                return _negated(
                    self._compared(ast.Eq() if isinstance(operator, ast.NotEq) else ast.In(), left, right)
                )
            case ast.In() if isinstance(right, ast.Tuple | ast.List | ast.Set) and right.elts:
                return _joined(False, [self._equal(left, each) for each in right.elts])
            case ast.Gt() | ast.GtE():
                margin = minus(self.number(left), self.number(right))
                return call(">0" if isinstance(operator, ast.Gt) else ">=0", margin)
            case ast.Lt() | ast.LtE():
                return self._compared(ast.Gt() if isinstance(operator, ast.Lt) else ast.GtE(), right, left)
        raise self._syntax.error("use ==, !=, <, <=, >, >=, or `in` before a list in brackets", right)

    def _equal(self, left: ast.expr, right: ast.expr) -> Expression:
        states = self._scope.states
        for one, other in ((left, right), (right, left)):
            name = self._syntax.name(one)
            is_text = isinstance(other, ast.Constant) and isinstance(other.value, str)
            if name in states and is_text:
                position = self._state(name, other)
                return _picked(name, [at == position for at in range(len(states[name]))])
        first = self._categorical(left)
        second = self._categorical(right)
        if first is not None and second is not None:
            found = map(Labels(states[first], "state").find, states[second])
            positions = [-1 if at is None else at for at in found]
            if max(positions) >= 0:
                return call("==0", minus(Input(first, True), _picked(second, positions)))
        return call("==0", minus(self.number(left), self.number(right)))

    def _categorical(self, node: ast.AST) -> Label | None:
        name = self._syntax.name(node)
        return name if name in self._scope.states and name not in self._scope.numbers else None

    def _state(self, variable: Label, literal: ast.expr) -> int:
        labels = Labels(self._scope.states[variable], "state", f"of {variable!r}")
        try:
            position = labels.index(ast.literal_eval(literal))
        except (UnknownLabelError, ValueError) as error:
            raise self._syntax.error(str(error).rstrip("."), literal) from None
        self.literals[literal] = (variable, labels.labels[position])
        return position

    def _called(self, function: str, node: ast.Call) -> Expression:
        if function in DISTRIBUTIONS:
            distribution = DISTRIBUTIONS[function]
            return call(distribution, *self._bound(node, distribution), place=node.col_offset)
        if function == "bernoulli":
            return self._bernoulli(node, 1)
        if function in FUNCTIONS:
            return call(function, *self._arguments(node, 1))
        if function == "ceil":
            return call("-", call("floor", call("-", *self._arguments(node, 1))))
        if function == "round":
            return self._rounded(node)
        if function in ("min", "max"):
            return call(function, *self._arguments(node, max(len(node.args), 2)))
        if function == "softmax":
            raise self._syntax.error("`softmax` chooses a state, so the variable needs states", node)
        hint = _CALLABLE.hint(function) or f" There are {listed(_CALLABLE.labels, 50)}"
        raise self._syntax.error(f"unknown function {function!r}.{hint}", node.func)

    def _rounded(self, node: ast.Call) -> Expression:
        """A half goes up."""
        value, *digits = self._arguments(node, min(max(len(node.args), 1), 2))
        if not digits:
            return call("floor", call("+", value, 0.5))
        places = self._constant(node.args[1], "the number of digits")
        unit = call("**", 10.0, abs(places))  # which is exact, as its inverse is not
        scaled, back = ("*", "/") if places > 0 else ("/", "*")
        return call(back, call("floor", call("+", call(scaled, value, unit), 0.5)), unit)

    def _constant(self, node: ast.expr, role: str) -> float:
        if not isinstance(value := self.number(node), float):
            raise self._syntax.error(f"{role} must be a fixed number", node)
        return value

    def _bernoulli(self, node: ast.Call, order: int) -> Expression:
        (p,) = self._bound(node, Distribution("", ("p",)))
        scores = [call("log1p", call("-", p)), call("log", p)]
        return call(SOFTMAX, *scores[::order], place=node.col_offset)

    def _arguments(self, node: ast.Call, count: int) -> list[Expression]:
        if len(node.args) != count or node.keywords:
            raise self._syntax.error(f"this takes {counted(count, 'argument')}, without names", node)
        return [self.number(argument) for argument in node.args]

    def _bound(self, node: ast.Call, distribution: Distribution) -> list[Expression]:
        names = distribution.arguments
        given = dict(zip(names, node.args, strict=False))
        given |= {str(each.arg): each.value for each in node.keywords}
        is_complete = given.keys() <= set(names) <= {*given, *distribution.defaults}
        if not is_complete or len(given) != len(node.args) + len(node.keywords):
            raise self._syntax.error(f"the arguments are ({', '.join(names)})", node)
        return [self.number(given[name]) if name in given else distribution.defaults[name] for name in names]


def _true_is_first(states: Sequence[Label]) -> bool:
    return false_position(states) == 1 or [meaning(state) for state in states] == [1, 0]


def _picked(variable: Label, values: Sequence) -> Expression:
    return call("pick", Input(variable, True), *map(float, values))


def _negated(condition: Expression) -> Expression:
    for test, opposite in ((">0", ">=0"), (">=0", ">0")):
        if margin := operands(condition, test):
            return call(opposite, call("-", *margin))
    return call("if", condition, 0.0, 1.0)


def _joined(needs_all: bool, conditions: list[Expression]) -> Expression:
    """In halves, so that a long list is not deep. As in Python, what follows a decisive one is not read."""
    if len(conditions) > 2:
        middle = len(conditions) // 2
        conditions = [_joined(needs_all, half) for half in (conditions[:middle], conditions[middle:])]
    return reduce(lambda a, b: call("if", a, b, 0.0) if needs_all else call("if", a, 1.0, b), conditions)
