"""A finding on a number that has no noise of its own may fix a draw: `min(a, b)` is 2 if `a` is, or `b`.

Cells would smear such a value. So a new state says which draw it is, and that draw has exactly that value.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diffbayes.formulas.distributions import NORMAL
from diffbayes.formulas.expression import (
    COMPARISONS,
    Call,
    Expression,
    Input,
    call,
    is_random,
    is_whole,
    minus,
    numeric_inputs,
    operands,
    substituted,
)
from diffbayes.inference.numeric.inversion import has_density, is_exact_finding, undone
from diffbayes.network.numeric.grid import NARROWEST
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Part, Step

_MOST_BRANCHES = 500  # that are followed for one finding
_ROUNDING = 1e-13
_UNIT_SCALE = 1 / math.sqrt(2 * math.pi)  # of a normal distribution whose density at its mean is 1


class _Way(NamedTuple):
    """The finding holds if the `expression` has this `value`, and the `conditions` hold."""

    expression: Expression
    value: float
    slope: float = 1.0
    conditions: tuple[Expression, ...] = ()


def pinned(program: Program) -> Program:
    """Of a program that is split."""
    for finding in program.findings:
        if not is_random(finding.expression):
            pinning = _Pinning(program, finding)
            program = pinning.program() if pinning.applies() else program
    if not any(map(is_exact_finding, program.findings)):
        return program
    steps = list(program.steps)
    for at, step in enumerate(steps):
        if isinstance(step, Step):
            steps[at] = replace(step, expression=_lenient(step.expression, program.whole))
    return replace(program, steps=steps)


def _lenient(expression: Expression, whole: set[Input]) -> Expression:
    """With each threshold a little off, so that the cell of a value right on it is on the proper side."""
    if not isinstance(expression, Call):
        return expression
    operation = expression.operation
    arguments = [_lenient(each, whole) for each in expression.arguments]
    margin = arguments[0]
    if operation in COMPARISONS and len(numeric_inputs(margin)) == 1 and not is_whole(margin, whole):
        slack = NARROWEST * sum(abs(each) for each in operands(margin, "+") if isinstance(each, float))
        if slack and operation == "==0":
            return call("if", call(">=0", minus(margin, -slack)), call(">=0", minus(slack, margin)), 0.0)
        arguments = [minus(margin, slack if operation == ">0" else -slack)]
    return call(operation, *arguments, place=expression.place)


class _Pinning:
    def __init__(self, program: Program, finding: Step) -> None:
        self._program = program
        self._finding = finding
        self._steps = {step.output: step for step in program.computed}
        self._choice = Input(Part(finding.output, -1), True)
        self._ways = self._all_ways()

    def applies(self) -> bool:
        return any(map(self._is_draw, self._ways))

    def _is_draw(self, way: _Way) -> bool:
        if not (isinstance(way.expression, Input) and (step := self._steps.get(way.expression))):
            return False
        others = [leaf for _, leaf in step.cases if not has_density(leaf)]
        return all(isinstance(leaf, float) and not math.isclose(leaf, way.value) for leaf in others)

    def _all_ways(self) -> list[_Way]:
        """No way, if the value may have a probability of its own, which outweighs any density."""
        assert self._finding.observed is not None
        pending = [_Way(self._finding.expression, self._finding.observed)]
        found: list[_Way] = []
        for _ in range(_MOST_BRANCHES):
            if not pending:
                return found
            way = pending.pop()
            if isinstance(way.expression, float):
                if math.isclose(way.expression, way.value):
                    return []
            elif is_whole(way.expression, self._program.whole):
                return []
            elif (branches := self._branches(way)) is None:
                found.append(way)
            else:
                pending += (own for own in branches if math.isfinite(own.value * own.slope))
        return []

    def _branches(self, way: _Way) -> list[_Way] | None:
        """None if it cannot be undone further."""
        expression, value, slope, conditions = way
        if not isinstance(expression, Call):
            step = self._steps.get(expression)  # type: ignore[arg-type]
            return (
                [way._replace(expression=step.expression)]
                if step and not is_random(step.expression)
                else None
            )
        arguments = expression.arguments
        if operands(expression, "if"):
            tests = (arguments[0], minus(1.0, arguments[0]))
            return [
                _Way(own, value, slope, (*conditions, test))
                for own, test in zip(arguments[1:], tests, strict=True)
            ]
        if operands(expression, "abs"):
            return [_Way(arguments[0], side * value, slope, conditions) for side in (1, -1) if value >= 0]
        if expression.operation in ("min", "max"):
            margins = [
                minus(own, value) if expression.operation == "min" else minus(value, own) for own in arguments
            ]
            slack = _ROUNDING * abs(value)  # of arguments that are equal, the first one counts
            before = [call(">0", minus(own, slack)) for own in margins]
            after = [call(">=0", minus(own, -slack)) for own in margins]
            return [
                _Way(own, value, slope, (*conditions, *before[:at], *after[at + 1 :]))
                for at, own in enumerate(arguments)
            ]
        if len(numbers := numeric_inputs(expression)) == 1 < len(expression.inputs):
            state = next(each for each in expression.inputs if each not in numbers)
            return [
                _Way(
                    substituted(expression, {state: at}),
                    value,
                    slope,
                    (*conditions, call("==0", minus(state, at))),
                )
                for at in map(float, range(self._program.sizes[state]))
            ]
        varying = [at for at, own in enumerate(arguments) if not isinstance(own, float)]
        at = varying[0]
        inner = len(varying) == 1 and undone(expression, at, arguments[:at] + arguments[at + 1 :], value)
        if not inner:
            return None
        assert isinstance(inner.value, float)
        assert isinstance(inner.slope, float)
        return [_Way(arguments[at], inner.value, slope * abs(inner.slope), conditions)]

    def program(self) -> Program:
        before = self._program
        program = replace(before, steps=[], sizes=dict(before.sizes), weights=dict(before.weights))
        program.add_table(self._choice.variable, (), np.ones(len(self._ways)))
        program.weights[self._choice] = np.array([way.slope for way in self._ways])
        steps = {step.output: step for step in before.steps if step is not self._finding}
        findings = []
        needing = defaultdict(set)
        for at, way in enumerate(self._ways):
            expression = way.expression
            if self._is_draw(way):
                assert isinstance(expression, Input)
                present = steps[expression]
                assert isinstance(present, Step)
                steps[expression] = replace(present, expression=self._if({at}, way.value, present.expression))
                expression = self._steps[expression].expression
            density = self._if({at}, expression, call(NORMAL, way.value, _UNIT_SCALE))
            findings.append(
                Step(Input(Part(self._choice, at)), density, self._finding.owner, False, way.value)
            )
            for condition in way.conditions:
                needing[condition].add(at)
        program.steps += [*steps.values(), *findings]
        needing.pop(1.0, None)
        for serial, (condition, ways) in enumerate(needing.items()):
            holds = Input(Part(self._choice, -1 - serial), True)
            program.sizes[holds] = 2
            program.weights[holds] = np.array([0.0, 1.0])
            program.steps.append(Step(holds, self._if(ways, condition, 1.0), self._finding.owner, True))
        return program

    def _if(self, ways: set[int], then: Expression, otherwise: Expression) -> Expression:
        flags = (float(at in ways) for at in range(len(self._ways)))
        return call("if", call("pick", self._choice, *flags), then, otherwise)
