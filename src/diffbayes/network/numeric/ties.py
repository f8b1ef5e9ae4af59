"""Numbers that are equal with some probability, as `max(a, b)` and `a` are.

Cells cannot show a tie, and rounding may break one. So `max(a, b) - a` is rewritten as `max(0, b - a)`.
"""

import math
from collections import Counter
from collections.abc import Container
from itertools import islice
from typing import TypeAlias

from diffbayes.formulas.expression import (
    COMPARISONS,
    Call,
    Expression,
    Input,
    call,
    calls,
    is_random,
    is_whole,
    minus,
    numeric_inputs,
    operands,
    substituted,
)

Sum: TypeAlias = dict[Expression, float]
"""Terms with their factors. The constant is the factor of 1.0."""
_Reach: TypeAlias = set[tuple[Expression, bool]]
"""What a number is a sum of in any of its branches, and whether that is added or taken away."""

_MOST_TERMS = 100  # of a sum that is spelled out
_MOST_BRANCHES = 30  # that are tried for one sum
_MOST_CALLS = 100  # in what is rewritten, which would otherwise double from one formula to the next


class Ties:
    """Takes a program's formulas in order."""

    def __init__(self, whole: Container[Input]) -> None:
        self._whole = whole
        self._definitions: dict[Expression, Sum] = {}
        self._places: dict[Expression, int] = {}
        self._spelled: dict[Expression, Sum] = {}
        self._reaches: dict[Expression, _Reach] = {}
        self._of_counts: dict[Input, Expression] = {}
        self._zeros: list[Sum] = []
        """Each observed sum, less its value."""
        self._branches = 0
        self._is_count = False

    def rewritten(self, output: Input, expression: Expression, observed: float | None = None) -> Expression:
        expression = self._rewritten(expression)
        if not (output.is_state or is_random(expression)):
            self._places[output] = len(self._places)
            own = self._definitions[output] = _sum(expression)
            if len(spelled := self._in_full(own)) <= _MOST_TERMS:
                self._spelled[output] = spelled
                if observed is not None and len(spelled.keys() - {1.0}) > 1:
                    self._zeros.append(_added(spelled, {1.0: observed}, -1))
                reach = self._reach(own, self._reaches)
                self._reaches[output] = reach if len(reach) <= _MOST_TERMS else self._reach(own, {})
            numbers = numeric_inputs(expression)
            if len(numbers) == 1 and numbers[0] in self._whole and len(own) <= 2:
                self._of_counts[output] = expression
        return expression

    def _rewritten(self, expression: Expression) -> Expression:
        if not isinstance(expression, Call) or not expression.inputs:
            return expression
        operation = expression.operation
        arguments = [self._rewritten(each) for each in expression.arguments]
        if operation in COMPARISONS:  # only the count's own grid has a cell for each value
            arguments = [substituted(arguments[0], self._of_counts)]
        if any(new is not old for new, old in zip(arguments, expression.arguments, strict=True)):
            expression = call(operation, *arguments, place=expression.place)
        if operation not in ("+", "/") or is_random(expression) or len(numeric_inputs(expression)) < 2:
            return expression
        self._branches = 0
        self._is_count = is_whole(expression, self._whole)
        terms = _sum(expression if operation == "+" else minus(*arguments))
        found = self._cancelled(terms)
        if found is None or any(islice(calls(found), _MOST_CALLS, None)):
            return self._shortened(terms, expression) if operation == "+" else expression
        return found if operation == "+" else call("if", call("==0", found), 1.0, expression)

    def _shortened(self, terms: Sum, expression: Expression) -> Expression:
        """Spelled out if much of it then cancels, as in the time from a start to an end."""
        spelled = self._in_full(terms)
        is_plain = not any(isinstance(each, Call) and any(islice(calls(each), 10, None)) for each in spelled)
        parts = {each for term in terms for each in self._spelled.get(term, [term])}
        if is_plain and parts - {1.0, *spelled} and len(spelled.keys() - {1.0}) <= len(terms.keys() - {1.0}):
            return _expression(spelled)
        return expression

    def _cancelled(self, terms: Sum) -> Expression | None:
        """The same value, with a constant for each branch in which its terms cancel. None if none does."""
        if (spelled := self._in_full(terms)).keys() <= {1.0}:
            return spelled.get(1.0, 0.0)
        for zero in self._zeros:
            term = next(each for each in zero if each != 1.0)
            if (rest := _added(spelled, zero, -spelled.get(term, 0) / zero[term])).keys() <= {1.0}:
                return rest.get(1.0, 0.0)
        if (
            self._branches and not self._is_count and all(is_whole(each, self._whole) for each in spelled)
        ):  # which may well be 0
            return _expression(spelled)
        self._branches += 1
        if self._branches > _MOST_BRANCHES or len(terms) > _MOST_TERMS:
            return None
        reaches = {term: self._reach({term: factor}, self._reaches) for term, factor in terms.items()}
        uses = Counter(each for own in reaches.values() for each in own)
        for term in sorted(terms, key=lambda each: -self._places.get(each, math.inf)):  # the latest first
            factor = terms[term]
            reach = reaches[term]
            is_opposed = any(uses[each, not sign] > ((each, not sign) in reach) for each, sign in reach)
            if not (is_opposed and any(_options(each) for each, _ in reach)):
                continue
            rest = {each: own for each, own in terms.items() if each != term}
            if not isinstance(term, Call):
                return self._cancelled(_added(rest, self._definitions[term], factor))
            sums = [_added(rest, _sum(option), factor) for option in _options(term)]
            found = [self._cancelled(each) for each in sums]
            if found.count(None) == len(found):
                return None
            options = (_expression(old) if new is None else new for old, new in zip(sums, found, strict=True))
            if term.operation == "if":
                return call("if", term.arguments[0], *options)
            return call("min" if (term.operation == "min") == (factor > 0) else "max", *options)
        return None

    def _in_full(self, terms: Sum) -> Sum:
        found: Sum = {}
        for term, factor in terms.items():
            _add(found, self._spelled.get(term, {term: 1.0}), factor)
        return found

    def _reach(self, terms: Sum, known: dict[Expression, _Reach]) -> _Reach:
        found: _Reach = set()
        for term, factor in terms.items():
            if not isinstance(term, float):
                own = {(term, True), *known.get(term, ())}
                own = own.union(*(self._reach(_sum(option), known) for option in _options(term)))
                found |= own if factor > 0 else {(each, not sign) for each, sign in own}
        return found


def _options(term: Expression) -> tuple[Expression, ...]:
    if inner := operands(term, "abs"):
        return inner[0], call("-", inner[0])
    return operands(term, "min") or operands(term, "max") or operands(term, "if")[1:]


def _sum(expression: Expression, factor: float = 1.0) -> Sum:
    if isinstance(expression, float):
        return {1.0: factor * expression}
    if terms := operands(expression, "+") or operands(expression, "-"):
        found: Sum = {}
        for term in terms:
            _add(found, _sum(term), factor if len(terms) > 1 else -factor)
        return found
    factors = operands(expression, "*")
    if len(varying := [each for each in factors if not isinstance(each, float)]) == 1:
        constant = call("*", factor, *(each for each in factors if isinstance(each, float)))
        assert isinstance(constant, float)
        return _sum(varying[0], constant)
    return {expression: factor}


def _add(total: Sum, terms: Sum, factor: float) -> None:
    for term, own in terms.items():
        total[term] = total.get(term, 0.0) + factor * own
        if abs(total[term]) < 1e-14 * abs(factor * own) or not total[term]:
            del total[term]


def _added(one: Sum, other: Sum, factor: float) -> Sum:
    _add(total := dict(one), other, factor)
    return total


def _expression(terms: Sum) -> Expression:
    return call("+", *(term if factor == 1 else call("*", factor, term) for term, factor in terms.items()))
