"""A formula as a few steps, each of so few inputs that it fits in a table."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.formulas.distributions import SOFTMAX
from diffbayes.formulas.expression import (
    ASSOCIATIVE,
    COMPARISONS,
    Call,
    Expression,
    Input,
    call,
    calls,
    distribution_of,
    inputs,
    is_random,
    is_whole,
    minus,
    numeric_inputs,
    operands,
    shifted,
)
from diffbayes.labels import Label

_CELLS = 32  # what a number counts for, beside a variable's states
_MOST_COLUMNS = 2 * _CELLS**2
_TURNING = {"**", "sin", "cos", "interp"}
STEPPED = {"floor", "%"}
"""Operations with more jumps than a grid has edges. Each is the last act of a step."""
_KINKED_AT_ZERO = {*COMPARISONS, "abs", "log", "log10", "sqrt"}


@dataclass(frozen=True)
class Part:
    """The name of a number or a condition inside a variable's formula."""

    owner: Label
    serial: int


class Tabled(NamedTuple):
    """A state that has a conditional table."""

    output: Input
    inputs: tuple[Input, ...]
    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Step:
    """Once split, its expression draws only as its last act, and has at most two numbers in each branch."""

    output: Input
    expression: Expression
    owner: Label
    whole: bool
    observed: float | None = None
    """An observed number is no variable: its step is a likelihood of its inputs."""

    @property
    def inputs(self) -> tuple[Input, ...]:
        return inputs(self.expression)

    @cached_property
    def cases(self) -> list[tuple[Expression, Expression]]:
        """Conditions that exclude each other, each with a draw or with an expression that has none."""
        return list(_cases(1.0, self.expression))

    @property
    def has_atoms(self) -> bool:
        """Whether it has a density in some cases, and a fixed value in others."""
        return not self.whole and len({is_random(leaf) for _, leaf in self.cases}) > 1

    def switches(self, whole: Container[Input]) -> Iterator[Expression]:
        """Expressions of one number, at whose zeros the step jumps or bends."""
        for each in calls(self.expression):
            found: Sequence[Expression] = []
            if each.operation in _KINKED_AT_ZERO or each.operation == "/":
                found = each.arguments[-1:]
            elif each.operation in ("min", "max"):
                found = [minus(a, b) for at, a in enumerate(each.arguments) for b in each.arguments[:at]]
                # One may be exactly zero, or what was observed. A density is better read inside a cell.
                numbers = numeric_inputs(each)
                if len(numbers) > 1 and (self.observed is None or any(own in whole for own in numbers)):
                    found = [*found, *(minus(own, self.observed or 0.0) for own in each.arguments)]
            elif each.operation == "floor" and self.observed is not None:
                found = [minus(each.arguments[0], self.observed + end) for end in (0, 1)]
            elif (distribution := distribution_of(each)) and self.observed is not None:
                found = [minus(each.arguments[at], self.observed) for at in distribution.bounds]
            yield from (switch for switch in found if len(numeric_inputs(switch)) == 1)

    def curves(self) -> Iterator[Expression]:
        """The largest expressions of one number that may rise and fall."""
        pending = [leaf for _, leaf in self.cases]
        while pending:
            if not isinstance(expression := pending.pop(), Call):
                continue
            if is_random(expression) or len(numbers := numeric_inputs(expression)) != 1:
                pending += expression.arguments
            elif not self.output.is_state or len(numeric_inputs(self.expression)) > 1:
                uses = sum(each.arguments.count(*numbers) for each in calls(expression))
                if uses > 1 or any(each.operation in _TURNING for each in calls(expression)):
                    yield expression


def undefined(variable: Label, share: float) -> NetworkError:
    how_often = "" if share > 0.999 else f" in {100 * share:.2g}% of cases"
    return NetworkError(
        f"the formula of {variable!r} has no value{how_often}: it divides by zero, takes a root or a "
        "logarithm of a negative number, or gives a distribution an argument out of its range",
        variable,
    )


def _cases(condition: Expression, expression: Expression) -> Iterator[tuple[Expression, Expression]]:
    if is_random(expression) and (choice := operands(expression, "if")):
        yield from _cases(call("if", condition, choice[0], 0.0), choice[1])
        yield from _cases(call("if", condition, call("if", choice[0], 0.0, 1.0), 0.0), choice[2])
    else:
        yield condition, expression


class Splitter:
    """Splits one step. It adds the states of its parts to `sizes`, and the integers among them to `whole`."""

    def __init__(self, step: Step, sizes: dict[Input, int], whole: set[Input]) -> None:
        self._owner = step.owner
        self._name = step.output
        self._sizes = sizes
        self._whole = whole
        self._parts: dict[Expression, Input] = {}
        self.steps: list[Step] = []
        self._formula = step.expression
        last = self._narrowed(step.expression, is_last=True)
        self.steps.append(Step(step.output, last, step.owner, step.whole, step.observed))

    def _narrowed(self, expression: Expression, is_last: bool = False) -> Expression:
        """The same value from few inputs. Nothing is done with it afterwards if it `is_last`."""
        if not isinstance(expression, Call):
            return expression
        operation = expression.operation
        if operation == "+" and (draw := _as_one_draw(expression.arguments)):
            return self._narrowed(draw, is_last)
        if operation == "if":
            condition, *branches = expression.arguments
            branches = [self._narrowed(each, is_last) for each in branches]
            branches = [each if is_random(each) else self._of_one_number(each) for each in branches]
            return call("if", *self._fitted([self._narrowed(condition), *branches]))
        arguments = [self._narrowed(each) for each in expression.arguments]
        if distribution_of(expression):
            if sum(len(numeric_inputs(each)) for each in arguments) == len(numeric_inputs(*arguments)):
                arguments = [self._of_one_number(each) for each in arguments]  # cheaper, if none is shared
            arguments = self._fitted(arguments)
            drawn = call(operation, *arguments, place=expression.place)
            is_position = operation is SOFTMAX and not self._name.is_state  # which a grid cannot hold
            return drawn if is_last and not is_position else self._part(drawn)
        if operation in COMPARISONS and len(numeric_inputs(margin := arguments[0])) > 1:
            if operation == "==0" or margin in self._parts or is_whole(margin, self._whole):
                return call(operation, self._part(margin))
            test = call(operation, margin)  # whose table is far smaller than one for the margin
            return test if expression is self._formula and self._name.is_state else self._part(test)
        if operation in STEPPED:
            stepped = call(operation, *arguments)
            return stepped if expression is self._formula else self._part(stepped)
        if operation in ("min", "max", "abs"):
            arguments = [self._of_one_number(each) for each in arguments]
        if operation in ASSOCIATIVE:
            paired = self._paired(str(operation), arguments)
            return paired if is_last or operation in ("+", "*") else self._of_one_number(paired)
        return call(operation, *self._fitted(arguments))

    def _paired(self, operation: str, terms: list[Expression]) -> Expression:
        """A balanced tree, so that each term is rounded to a grid as seldom as can be."""
        alike: dict[frozenset[Input], list[Expression]] = {}
        for term in terms:
            alike.setdefault(frozenset(inputs(term)), []).append(term)
        constants = alike.pop(frozenset(), [])

        def joined(groups: list[list[Expression]]) -> Expression:
            if len(groups) == 1:
                return call(operation, *groups[0])
            halves = [joined(groups[: len(groups) // 2]), joined(groups[len(groups) // 2 :])]
            if operation in ("min", "max"):
                halves = [self._of_one_number(half) for half in halves]
            return call(operation, *self._fitted(halves))

        varying = joined(list(alike.values()))
        if constants and operation in ("min", "max"):
            varying = self._of_one_number(varying)
        return call(operation, varying, *constants)

    def _of_one_number(self, expression: Expression) -> Expression:
        return self._part(expression) if len(numeric_inputs(expression)) > 1 else expression

    def _fitted(self, arguments: list[Expression]) -> list[Expression]:
        """With the widest made parts, until they fit in one table together."""
        for at in sorted(range(len(arguments)), key=lambda at: -self._columns(arguments[at])):
            if len(numeric_inputs(*arguments)) <= 2 and self._columns(*arguments) <= _MOST_COLUMNS:
                break
            own = arguments[at]
            if len(inputs(own)) > 1 or (inputs(own) and (is_random(own) or _is_condition(own))):
                arguments[at] = self._part(own)
        return arguments

    def _columns(self, *expressions: Expression) -> int:
        return math.prod(self._sizes.get(each, _CELLS) for each in set().union(*map(inputs, expressions)))

    def _part(self, expression: Expression) -> Input:
        if expression not in self._parts:
            has_states = _is_condition(expression) or distribution_of(expression) is SOFTMAX
            output = Input(Part(self._name, len(self._parts)), has_states)
            if has_states:
                self._sizes[output] = len(operands(expression, SOFTMAX)) or 2
            if whole := is_whole(expression, self._whole):
                self._whole.add(output)
            self._parts[expression] = output
            self.steps.append(Step(output, expression, self._owner, whole))
        return self._parts[expression]


def _as_one_draw(terms: Sequence[Expression]) -> Call | None:
    """A sum such as `x + normal(0, 1)`, whose noise then needs no grid of its own."""
    draws = [at for at, term in enumerate(terms) if is_random(term)]
    if len(draws) == 1 and isinstance(draw := terms[draws[0]], Call):
        return shifted(draw, call("+", *terms[: draws[0]], *terms[draws[0] + 1 :]))
    return None


def _is_condition(expression: Expression) -> bool:
    if choice := operands(expression, "if"):
        return all(branch in (0.0, 1.0) or _is_condition(branch) for branch in choice[1:])
    return isinstance(expression, Call) and expression.operation in COMPARISONS
