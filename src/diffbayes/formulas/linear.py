"""Telling whether an expression is linear in its numbers, with normal noise."""

from typing import NamedTuple

from diffbayes.formulas.distributions import NORMAL
from diffbayes.formulas.expression import Call, Expression, Input, call


class Linear(NamedTuple):
    """Each part depends on states alone."""

    intercept: Expression
    slopes: dict[Input, Expression]
    variance: Expression

    def times(self, factor: Expression) -> "Linear":
        slopes = {each: call("*", slope, factor) for each, slope in self.slopes.items()}
        return Linear(call("*", self.intercept, factor), slopes, call("*", self.variance, factor, factor))


def linear(expression: Expression) -> Linear | None:
    if _is_fixed(expression):
        return Linear(expression, {}, 0.0)
    if not isinstance(expression, Call):
        assert isinstance(expression, Input)
        return Linear(0.0, {expression: 1.0}, 0.0)
    operation = expression.operation
    match expression.arguments:
        case (float(slope), Input(is_state=False) as number) if operation == "*":  # most terms, in one step
            return Linear(0.0, {number: slope}, 0.0)
    fixed = [each for each in expression.arguments if _is_fixed(each)]
    terms = [linear(each) for each in expression.arguments if operation in ("+", "if") or not _is_fixed(each)]
    parts = [term for term in terms if term is not None]
    if len(parts) < len(terms):
        return None
    if operation == "+":
        return _sum(parts)
    if operation == "if" and _is_fixed(condition := expression.arguments[0]):
        _, one, other = parts
        slopes = {
            each: call("if", condition, one.slopes.get(each, 0.0), other.slopes.get(each, 0.0))
            for each in one.slopes | other.slopes
        }
        intercept = call("if", condition, one.intercept, other.intercept)
        return Linear(intercept, slopes, call("if", condition, one.variance, other.variance))
    if operation == "-" or (operation == "*" and len(parts) == 1):
        return parts[0].times(call("*", *fixed) if fixed else -1.0)
    if operation == "/" and _is_fixed(divisor := expression.arguments[1]):
        return parts[0].times(call("/", 1.0, divisor))
    if operation is NORMAL and _is_fixed(scale := expression.arguments[1]):
        variance = call("if", call(">=0", scale), call("*", scale, scale), float("nan"))
        return _sum([*parts, Linear(0.0 if parts else expression.arguments[0], {}, variance)])
    return None


def _is_fixed(expression: Expression) -> bool:
    if isinstance(expression, Call):
        return not expression.is_random and all(each.is_state for each in expression.inputs)
    return not isinstance(expression, Input) or expression.is_state


def _sum(parts: list[Linear]) -> Linear:
    slopes: dict[Input, Expression] = {}
    for part in parts:
        for each, slope in part.slopes.items():
            slopes[each] = call("+", slopes[each], slope) if each in slopes else slope
    intercept = call("+", *(part.intercept for part in parts))
    return Linear(intercept, slopes, call("+", *(part.variance for part in parts)))
