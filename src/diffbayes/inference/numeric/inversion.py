"""A finding on a number that has no noise of its own, as a finding on one of the draws behind it.

A sample would never hit an observed sum. But if all of its terms but one are drawn, the last is known.
"""

import operator
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from diffbayes.errors import TooLargeError
from diffbayes.formulas.expression import (
    Call,
    Expression,
    Input,
    call,
    distribution_of,
    inputs,
    minus,
    numeric_inputs,
    operands,
)
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled


class Solved(NamedTuple):
    """What a draw must be, and by how much it moves when the finding does."""

    value: Expression
    slope: Expression = 1.0


def inverted(program: Program) -> tuple[list[Step | Tabled], dict[Input, Solved]]:
    """The steps in a new order, without such findings, and the draws that those fix."""
    steps = {step.output: step for step in program.steps}
    solved: dict[Input, Solved] = {}
    order = list(steps)
    for finding in filter(is_exact_finding, program.findings):
        assert finding.observed is not None
        del steps[finding.output]
        for draw, solution in _solutions(finding.expression, Solved(finding.observed), steps):
            if draw is None:  # which some draws do hit
                steps[finding.output] = finding
                order = _order(steps, solved) or order
                break
            if draw not in solved and (found := _order(steps, solved | {draw: solution})):
                solved[draw] = solution
                order = found
                break
        else:
            raise TooLargeError(
                f"{finding.owner!r} is observed and has no noise of its own, but this must be sampled; "
                "give the finding as a range, with `between`, or add an error of measurement to the formula"
            )
    return [steps[v] for v in order if v in steps], solved


def is_exact_finding(step: Step) -> bool:
    fixed = (leaf for _, leaf in step.cases if not distribution_of(leaf))
    return not step.whole and bool(numeric_inputs(*fixed))


def has_density(leaf: Expression) -> bool:
    distribution = distribution_of(leaf)
    return distribution is not None and not distribution.whole


def _order(steps: dict[Input, Step | Tabled], solved: dict[Input, Solved]) -> list[Input] | None:
    needs = {
        v: [*step.inputs, *(each for part in solved.get(v, ()) for each in inputs(part))]
        for v, step in steps.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        return None


def _solutions(
    expression: Expression, wanted: Solved, steps: dict[Input, Step | Tabled]
) -> Iterator[tuple[Input | None, Solved]]:
    """None in place of a draw, if the value is that of a limit such as the 0 of `max(x, 0)`."""
    for extreme, is_within in (("min", operator.lt), ("max", operator.gt)):
        terms = operands(expression, extreme)
        varying = [each for each in terms if not isinstance(each, float)]
        if len(varying) == 1 and isinstance(wanted.value, float):
            if all(is_within(wanted.value, each) for each in terms if isinstance(each, float)):
                yield from _solutions(varying[0], wanted, steps)
            else:
                yield None, wanted
    if (choice := operands(expression, "if")) and isinstance(wanted.value, float):
        condition, one, other = choice
        for branch, rest, is_taken in ((one, other, condition), (other, one, minus(1.0, condition))):
            if rest == wanted.value:
                yield None, wanted
            elif isinstance(rest, float):  # a row that takes the other branch gets no weight
                yield from _solutions(branch, Solved(wanted.value, call("*", wanted.slope, is_taken)), steps)
    if isinstance(expression, Input) and isinstance(step := steps.get(expression), Step) and not step.whole:
        fixed = [leaf for _, leaf in step.cases if not has_density(leaf)]
        if not fixed:
            yield expression, wanted
        elif all(isinstance(each, float) for each in (wanted.value, *fixed)):
            yield None if wanted.value in fixed else expression, wanted
        elif len(step.cases) == 1:
            yield from _solutions(step.expression, wanted, steps)
    for at, argument in enumerate(expression.arguments if isinstance(expression, Call) else ()):
        assert isinstance(expression, Call)
        others = expression.arguments[:at] + expression.arguments[at + 1 :]
        if inputs(argument) and (inner := undone(expression, at, others, wanted.value)):
            yield from _solutions(argument, Solved(inner.value, call("*", wanted.slope, inner.slope)), steps)


def undone(expression: Call, at: int, others: tuple[Expression, ...], value: Expression) -> Solved | None:
    match expression.operation:
        case "+":
            return Solved(minus(value, call("+", *others)))
        case "-":
            return Solved(call("-", value))
        case "*":
            return Solved(call("/", value, call("*", *others)), call("/", 1.0, call("*", *others)))
        case "/" if at == 0:
            return Solved(call("*", value, others[0]), others[0])
        case "/":
            return Solved(call("/", others[0], value), call("/", others[0], call("*", value, value)))
        case "exp":
            return Solved(call("log", value), call("/", 1.0, value))
        case "log":
            return Solved(call("exp", value), call("exp", value))
    return None
