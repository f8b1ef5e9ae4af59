"""What a formula stands for: a tree over numbers, with a few operations. True is 1, and undefined is NaN."""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from diffbayes.formulas.distributions import Distribution
from diffbayes.labels import Label


class Input(NamedTuple):
    """A variable's number, or the position of its state."""

    variable: Label
    is_state: bool = False


@dataclass(frozen=True)
class Call:
    operation: str | Distribution
    """A key of `OPERATIONS`, or what to draw from."""
    arguments: tuple["Expression", ...]
    place: int = 0
    """Of a draw in its formula. Draws in different places are independent, however alike."""

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(dict.fromkeys(each for argument in self.arguments for each in inputs(argument)))

    @cached_property
    def is_random(self) -> bool:
        return isinstance(self.operation, Distribution) or any(map(is_random, self.arguments))


Expression: TypeAlias = float | Input | Call


def _tested(holds: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda margin: np.where(np.isnan(margin), np.nan, holds(margin, 0))


def _chosen(condition: Any, if_true: Any, if_false: Any) -> np.ndarray:
    return np.where(np.isnan(condition), np.nan, np.where(condition, if_true, if_false))


def _picked(position: Any, *values: float) -> np.ndarray:
    return np.array([*values, np.nan])[np.nan_to_num(position, nan=-1).astype(np.intp)]


def log_between(value: Any, low: float, high: float) -> np.ndarray:
    """The logarithm from `low` to `high`, and its tangents beyond."""
    if np.size(value) > 1000 and low <= np.min(value) and np.max(value) <= high:  # twice as fast
        return np.log(value)
    inner = np.clip(value, low, high)
    return np.log(inner) + (value / inner - 1)


def _interpolated(value: Any, *table: float) -> np.ndarray:
    return np.interp(value, table[: len(table) // 2], table[len(table) // 2 :])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "floor": np.floor,
}
"""Of one number, as formulas spell them."""
COMPARISONS = {">0": _tested(np.greater), ">=0": _tested(np.greater_equal), "==0": _tested(np.equal)}
ASSOCIATIVE = {"+": np.add, "*": np.multiply, "min": np.minimum, "max": np.maximum}
OPERATIONS: dict[Any, Callable[..., Any]] = {
    **FUNCTIONS,
    **COMPARISONS,
    **{name: lambda *terms, of=of: reduce(of, terms) for name, of in ASSOCIATIVE.items()},
    "-": np.negative,
    "/": np.divide,
    "**": np.power,
    "%": np.mod,
    "if": _chosen,
    "pick": _picked,  # by a position, one of the constants after it
    "interp": _interpolated,  # among rising points, which their heights follow
    "log_between": log_between,
}
_PLAIN: dict[str, Callable[..., float]] = {"+": sum, "*": math.prod}  # ten times as quick on constants
_KEEPS_WHOLE = {*ASSOCIATIVE, "-", "%", "abs", "if", "pick"}


def call(operation: str | Distribution, *arguments: Expression, place: int = 0) -> Expression:
    """With what is constant worked out, and sums of sums made one sum."""
    if isinstance(operation, Distribution):
        if operation.family == "norm" and arguments[1] == 0.0:
            return arguments[0]
        return Call(operation, arguments, place)
    if operation == "if" and isinstance(condition := arguments[0], float):
        return math.nan if math.isnan(condition) else arguments[1 if condition else 2]
    if all(isinstance(argument, float) for argument in arguments):
        if operation in _PLAIN:
            return _PLAIN[operation](arguments)
        with np.errstate(all="ignore"):
            return float(OPERATIONS[operation](*arguments))
    if operation in ASSOCIATIVE:
        terms = [term for each in arguments for term in (operands(each, operation) or [each])]
        return terms[0] if len(terms) == 1 else Call(operation, tuple(terms))
    return Call(operation, arguments)


def minus(one: Expression, other: Expression) -> Expression:
    return one if other == 0.0 else call("+", one, call("-", other))


def operands(expression: Expression, operation: str | Distribution) -> tuple[Expression, ...]:
    """Its arguments if it is that operation, and otherwise none."""
    return expression.arguments if isinstance(expression, Call) and expression.operation == operation else ()


def inputs(expression: Expression) -> tuple[Input, ...]:
    if isinstance(expression, Call):
        return expression.inputs
    return (expression,) if isinstance(expression, Input) else ()


def numeric_inputs(*expressions: Expression) -> list[Input]:
    return list(dict.fromkeys(each for e in expressions for each in inputs(e) if not each.is_state))


def is_random(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.is_random


def distribution_of(expression: Expression) -> Distribution | None:
    """Of an expression that is one draw."""
    if isinstance(expression, Call) and isinstance(expression.operation, Distribution):
        return expression.operation
    return None


def is_whole(expression: Expression, whole: Container[Input]) -> bool:
    """Whether its values are integers, given that those of the `whole` inputs are."""
    if isinstance(expression, Input):
        return expression.is_state or expression in whole
    if not isinstance(expression, Call):
        return expression.is_integer()
    if isinstance(operation := expression.operation, Distribution):
        return operation.whole
    arguments = expression.arguments[operation == "if" :]
    return operation in (*COMPARISONS, "floor") or (
        operation in _KEEPS_WHOLE and all(is_whole(a, whole) for a in arguments)
    )


def calls(expression: Expression) -> Iterator[Call]:
    if isinstance(expression, Call):
        yield expression
        for argument in expression.arguments:
            yield from calls(argument)


def substituted(expression: Expression, known: Mapping[Input, Expression]) -> Expression:
    if isinstance(expression, Input):
        return known.get(expression, expression)
    if not isinstance(expression, Call) or not any(map(known.__contains__, expression.inputs)):
        return expression
    arguments = (substituted(argument, known) for argument in expression.arguments)
    return call(expression.operation, *arguments, place=expression.place)


def shifted(draw: Call, shift: Expression) -> Call | None:
    """The draw plus `shift` as one draw, if its distribution has a location and no bounds."""
    distribution = distribution_of(draw)
    if distribution is None or "loc" not in distribution.arguments or distribution.bounds:
        return None
    arguments = list(draw.arguments)
    at = distribution.arguments.index("loc")
    arguments[at] = shift if arguments[at] == 0.0 else call("+", shift, arguments[at])
    return replace(draw, arguments=tuple(arguments))


def evaluate(
    expression: Expression, values: Mapping[Input, Any], score: Callable[[int], Any] | None = None
) -> Any:
    """On arrays that broadcast. `score(place)` gives each draw's standard normal noise.

    NumPy's warnings are the caller's to silence: a branch that is not taken may well be undefined.
    """
    if not isinstance(expression, Call):
        return values[expression] if isinstance(expression, Input) else expression
    arguments = [evaluate(argument, values, score) for argument in expression.arguments]
    if not isinstance(operation := expression.operation, Distribution):
        return OPERATIONS[operation](*arguments)
    assert score is not None
    return operation.quantile(score(expression.place), *arguments)
