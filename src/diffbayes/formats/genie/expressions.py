"""GeNIe's expressions as formulas. Their signs are respelled for the formulas' parser, and nothing is run."""

import ast
import math
import re
import warnings
from collections.abc import Mapping, Sequence

from diffbayes.errors import FormatError, NetworkError, brief, counted
from diffbayes.formats.common.formulas import (
    ATOM,
    CHOICE,
    COMPARISON,
    POWER,
    PRODUCT,
    SUM,
    Term,
    by_state,
    either,
)
from diffbayes.formulas.syntax import MAX_DEPTH, MAX_LENGTH, Syntax, chain, spelled
from diffbayes.network import Label

_TOKEN = re.compile(r'"[^"\\]*"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|<>|[<>=!]?=|\S')
# Python's `a if b else c` has the shape of `a ? b : c`, though not its meaning.
_SIGNS = {"^": "**", "<>": "!=", "=": "==", "?": "if (", ":": ") else"}
_OPERATORS: dict[type, tuple[str, int]] = {
    ast.Add: ("+", SUM),
    ast.Sub: ("-", SUM),
    ast.Mult: ("*", PRODUCT),
    ast.Div: ("/", PRODUCT),
}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_OF_ONE = ("abs", "exp", "sqrt", "log10", "sin", "cos", "tan", "tanh", "bernoulli", "poisson")
_OF_TWO = ("normal", "lognormal", "uniform", "beta", "gamma", "binomial")
_CALLS = {
    **{(name, 1): f"{name}({{0}})" for name in _OF_ONE},
    **{(name, 2): f"{name}({{0}}, {{1}})" for name in _OF_TWO},
    ("triangular", 3): "triangular({0}, {1}, {2})",
    ("truncnormal", 3): "truncated_normal({0}, {1}, {2})",
    ("truncnormal", 4): "truncated_normal({0}, {1}, {2}, {3})",
    ("weibull", 2): "weibull({1}, {0})",
    ("ln", 1): "log({0})",
    ("trim", 3): "min(max({0}, {1}), {2})",
}
_ARITHMETIC = {
    ("exponential", 1): "exponential(1 / {0})",
    ("pi", 0): repr(math.pi),
    ("pow", 2): "({0} ** {1})",
    ("pow10", 1): "(10 ** {0})",
    ("log", 2): "(log({0}) / log({1}))",
    ("log2", 1): "(log({0}) / log(2))",
}
"""As `_CALLS`, where an argument needs brackets."""

_UNCHECKED = {
    "exponential": "the argument of Exponential is taken for a rate",
    "weibull": "the arguments of Weibull are taken for its scale and then its shape",
}
"""Conventions that differ between tools, and that no file of GeNIe's has confirmed."""


def _warn_of_convention(variable: Label, convention: str) -> None:
    warnings.warn(f"for {variable!r}, {convention}; compare its values with what GeNIe shows", stacklevel=2)


def formula_of(text: str, variable: Label, parents: Mapping[Label, Sequence[Label]]) -> str:
    """`parents` has the states of each discrete parent, whose number is the position of its state."""
    try:
        syntax = Syntax(" ".join(map(_respelled, _TOKEN.findall(text[: MAX_LENGTH + 1]))), variable)
        if len(text) <= MAX_LENGTH:
            return _Translation(syntax, parents).term(syntax.tree).text
    except (NetworkError, SyntaxError):
        pass
    raise FormatError(
        f"the expression {brief(text)} is not supported: it is damaged, or past the limits of "
        f"{MAX_LENGTH:,} characters and {MAX_DEPTH} levels"
    )


def _respelled(token: str) -> str:
    if token == "`":
        raise SyntaxError
    return f"`{token}`" if token.isidentifier() else _SIGNS.get(token, token)


class _Translation:
    def __init__(self, syntax: Syntax, parents: Mapping[Label, Sequence[Label]]) -> None:
        self._syntax = syntax
        self._parents = parents

    def term(self, node: ast.expr) -> Term:
        if len((found := self._term(node)).text) > MAX_LENGTH:
            raise SyntaxError
        return found

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as number):
                return Term(repr(number))
            case ast.Name():
                if (name := self._syntax.name(node)) not in self._parents:
                    raise FormatError(f"its expression has {brief(name)}, which is not one of its parents")
                if states := self._parents[name]:
                    return by_state(name, states, [Term(str(at)) for at in range(len(states))])
                return Term(spelled(name))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.term(operand)
            case ast.UnaryOp(ast.USub(), operand):
                self._note_unbracketed_power(node, operand, "-a^b is taken for -(a^b)")
                return Term(f"-{self.term(operand).within(POWER)}", PRODUCT)
            case ast.BinOp(left, ast.Pow(), right):
                self._note_unbracketed_power(node, right, "a^b^c is taken for a^(b^c)")
                return Term(f"{self.term(left).within(ATOM)} ** {self.term(right).within(ATOM)}", POWER)
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                _, binding = _OPERATORS[type(operator)]
                (_, first), *others = chain(node)
                rest = (
                    f"{_OPERATORS[type(s)][0]} {self.term(each).within(binding + 1)}" for s, each in others
                )
                return Term(" ".join([self.term(first).within(binding), *rest]), binding)
            case ast.Compare(left, [operator], [right]):
                return self._compared(left, _COMPARISONS[type(operator)], right)
            case ast.IfExp(if_true, condition, if_false):
                return either(*map(self.term, (condition, if_true, if_false)))
            case ast.Call(ast.Name() as function, arguments, []):
                return self._called(str(self._syntax.name(function)), arguments)
        raise SyntaxError

    def _note_unbracketed_power(self, outer: ast.expr, last: ast.expr, convention: str) -> None:
        is_power = isinstance(last, ast.BinOp) and isinstance(last.op, ast.Pow)
        if is_power and last.end_col_offset == outer.end_col_offset:
            _warn_of_convention(self._syntax.variable, convention)

    def _compared(self, left: ast.expr, sign: str, right: ast.expr) -> Term:
        for one, other in ((left, right), (right, left)):
            if isinstance(other, ast.Constant) and isinstance(other.value, str) and sign in ("==", "!="):
                if other.value not in self._parents.get(name := self._syntax.name(one), ()):
                    raise FormatError(f"{brief(other.value)} is no state of a discrete parent beside it")
                return Term(f"{spelled(name)} {sign} {other.value!r}", COMPARISON)
        return Term(f"{self.term(left).within(SUM)} {sign} {self.term(right).within(SUM)}", COMPARISON)

    def _called(self, function: str, arguments: list[ast.expr]) -> Term:
        name = function.lower()
        count = len(arguments)
        if name == "choose" and count > 1:
            return self._switched(arguments[0], list(map(ast.Constant, range(count - 1))), arguments[1:])
        if name == "switch" and count > 2:
            default = arguments[-1:] if count % 2 == 0 else []
            return self._switched(arguments[0], arguments[1:-1:2], [*arguments[2::2], *default])
        terms = list(map(self.term, arguments))
        if name in _UNCHECKED:
            _warn_of_convention(self._syntax.variable, _UNCHECKED[name])
        if (name, count) in _CALLS:
            return Term(_CALLS[name, count].format(*(term.text for term in terms)))
        if (name, count) in _ARITHMETIC:
            return Term(_ARITHMETIC[name, count].format(*(term.within(ATOM) for term in terms)))
        if (name, count) == ("if", 3):
            return either(*terms)
        if name in ("min", "max", "sum") and count == 1:
            return terms[0]
        if name in ("min", "max") and terms:
            return Term(f"{name}({', '.join(term.text for term in terms)})")
        if name == "sum" and terms:
            return Term(" + ".join(term.within(PRODUCT) for term in terms), SUM)
        if name in ("and", "or") and count > 1:
            return Term(f" {name} ".join(term.within(COMPARISON) for term in terms), CHOICE)
        raise FormatError(f"the function {brief(function)} of {counted(count, 'argument')} is not supported")

    def _switched(self, selector: ast.expr, keys: Sequence[ast.expr], values: Sequence[ast.expr]) -> Term:
        """The value of the first key that the selector equals, and otherwise the last value."""
        terms = list(map(self.term, values))
        states = self._parents.get(name := self._syntax.name(selector), ())
        constants = [key.value for key in keys if isinstance(key, ast.Constant)]
        if states and len(constants) == len(keys):
            chosen = []
            for at, state in enumerate(states):
                matches = [term for key, term in zip(constants, terms, strict=False) if key in (at, state)]
                if not matches and len(terms) == len(keys):
                    raise FormatError(f"it has no value for the state {brief(state)} of {brief(name)}")
                chosen.append([*matches, terms[-1]][0])
            return by_state(name, states, chosen)
        if len(terms) > 2 and any(isinstance(each, ast.Call) for each in ast.walk(selector)):
            raise FormatError("a function in the first argument of Choose or Switch is not supported")
        if len(terms) > MAX_DEPTH:
            raise SyntaxError
        result = terms[-1]
        for key, term in reversed(list(zip(keys, terms[:-1], strict=False))):
            result = either(self._compared(selector, "==", key), term, result)
        return result
