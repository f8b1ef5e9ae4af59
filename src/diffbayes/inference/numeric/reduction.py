"""Integrating out the linear Gaussian part of a program that has no closed form as a whole.

What is left of that part is the few numbers that other steps read, each given those before it and the
findings; and the targets, each given those few.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.formulas.distributions import NORMAL
from diffbayes.formulas.expression import Call, Expression, Input, call, inputs, is_random
from diffbayes.formulas.linear import linear
from diffbayes.inference.numeric.answer import Answer, Estimate, Marginal
from diffbayes.inference.numeric.gaussian import Gaussian
from diffbayes.inference.numeric.normal import DEPENDENT, projected
from diffbayes.inference.numeric.shapes import Histogram, Mixture
from diffbayes.labels import Label
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Part, Step, Tabled

_MOST_READ = 50  # numbers, whose dependence may be dense
_FEW_TARGETS = 10  # which get grids of their own
_LEAST_NOISE = 0.5  # of a follower, over what its source adds, so that the source's groups do not show
_GROUP = 0.1  # the width of a group of the source's values, in its standard deviations before the rest


class _Line(NamedTuple):
    intercept: float
    slopes: dict[Input, float]
    std: float

    def expression(self) -> Expression:
        terms = (call("*", slope, v) for v, slope in self.slopes.items())
        return call(NORMAL, call("+", self.intercept, *terms), self.std)


class Reduced(NamedTuple):
    program: Program
    log_evidence: float = 0.0
    """Of the findings that it no longer has."""
    followers: Mapping[Label, _Line] = MappingProxyType({})
    """The targets that it no longer has: each is a line of one number at most, its source."""
    sources: Mapping[Label, float] = MappingProxyType({})
    """With the widths of their groups."""

    def completed(self, answer: Answer) -> Answer:
        """From the answer to the program, which has the sources."""
        numbers = dict(answer.numbers)
        groups = {
            v: [own.grouped(width) for own in numbers[v].versions if isinstance(own, Histogram)]
            for v, width in self.sources.items()
        }
        for v, (intercept, slopes, std) in self.followers.items():
            numbers[v] = Marginal([Mixture(np.ones(1), np.array([intercept]), np.array([std]))])
            for (name, _), slope in slopes.items():
                source = answer.numbers[name]
                versions = [own.blurred(intercept, slope, std) for own in groups[name]]
                numbers[v] = replace(source, versions=versions, resolution=0.0, source=source)
        value, error = answer.log_evidence
        numbers = {v: own for v, own in numbers.items() if not isinstance(v, Part)}
        return answer._replace(log_evidence=Estimate(value + self.log_evidence, error), numbers=numbers)


def reduced(program: Program, targets: Collection[Label], limits: Limits) -> Reduced | None:
    """None if that would integrate nothing out, or leave too much."""
    gaussian: dict[Input, Step] = {}
    others = []
    for step in program.steps:
        is_linked = (
            isinstance(step, Step) and not step.output.is_state and (step.observed is None or step.inputs)
        )
        if isinstance(step, Step) and is_linked and _is_gaussian(step.expression, gaussian):
            gaussian[step.output] = step
        else:
            others.append(step)
    count = len(gaussian)
    others = [_with_sums_named(step, gaussian) for step in others]
    read = {each for step in others for each in step.inputs if each in gaussian}
    if len(read) >= count or len(read) > _MOST_READ or not limits.holds(16 * len(gaussian) ** 2):
        return None
    told = read & Program(others, weights=program.weights).told()
    hidden = [v for v, step in gaussian.items() if step.observed is None]
    asked = [v for v in hidden if v.variable in targets and v not in read]
    outputs = [*sorted(filter(read.__contains__, hidden), key=lambda v: v not in told), *asked]
    if (found := _conditioned(gaussian, outputs, limits)) is None:
        return None
    log_evidence, means, root = found
    stds = dict(zip(outputs, np.linalg.norm(root, axis=1).tolist(), strict=True))
    # A target's posterior depends on the other steps only through the numbers that their findings tell of.
    lines = _regressions(outputs[: len(read)], means[: len(read)], root[: len(read)], len(read))
    lines |= {v: own for v, own in _regressions(outputs, means, root, len(told)).items() if v not in read}
    followers = {}
    for v in asked if len(asked) > _FEW_TARGETS else ():
        slopes = lines[v].slopes
        std = lines[v].std
        if len(slopes) < 2 and all(std >= _LEAST_NOISE * abs(b) * stds[u] for u, b in slopes.items()):
            followers[v.variable] = lines.pop(v)
    rest = replace(program, steps=[], constants=dict(program.constants), whole=set(program.whole))
    for v, line in lines.items():
        rest.add(v, line.expression(), gaussian[v].owner)
    for step in others:
        if isinstance(step, Tabled):
            rest.steps.append(step)
        else:
            rest.add(step.output, step.expression, step.owner, step.observed)
    sources = {u.variable: _GROUP * stds[u] for line in followers.values() for u in line.slopes}
    return Reduced(rest, log_evidence, followers, sources)


def _conditioned(
    steps: dict[Input, Step], outputs: list[Input], limits: Limits
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The findings' log density, and the means and a root of the covariance of the outputs.

    None if a step is undefined or the findings are impossible, for the other methods to report.
    """
    gaussian = Gaussian.of(Program(list(steps.values())), limits)
    if not (whole := gaussian and gaussian.whole_system()):
        return None
    order, system = whole
    if not all(np.isfinite(each).all() for each in (system.intercepts, system.stds, system.slopes)):
        return None
    positions = {v: at for at, v in enumerate(order)}
    rows = np.array([*system.seen, *(positions[v] for v in outputs)], int)
    means, root = (each[rows] for each in system.unrolled())
    seen = len(system.seen)
    found = projected(means, root, np.arange(seen), system.values)
    if found.log_density[0] == -np.inf:
        return None
    return float(found.log_density[0]), means[seen:, 0], root[seen:, :, 0] * (found.stds[seen:] > 0)


def _is_gaussian(expression: Expression, gaussian: Collection[Input]) -> bool:
    return all(each in gaussian for each in inputs(expression)) and bool(linear(expression))


def _with_sums_named(step: Step | Tabled, gaussian: dict[Input, Step]) -> Step | Tabled:
    """Each sum of several Gaussian numbers in it is one more such number, so that it reads only that."""
    if isinstance(step, Tabled):
        return step

    def named(expression: Expression) -> Expression:
        if not isinstance(expression, Call) or gaussian.keys().isdisjoint(expression.inputs):
            return expression
        terms: list[Expression] = []
        others: list[Expression] = []
        for each in expression.arguments:
            is_term = expression.operation == "+" and not is_random(each) and _is_gaussian(each, gaussian)
            (terms if is_term and inputs(each) else others).append(each)
        if terms and len(inputs(total := call("+", *terms))) > 1:
            output = Input(Part(total, 0))  # the same sum has the same name, wherever it stands
            gaussian.setdefault(output, Step(output, total, step.owner, whole=False))
            terms = [output]
        return call(expression.operation, *terms, *map(named, others), place=expression.place)

    return replace(step, expression=named(step.expression))


def _regressions(outputs: list[Input], means: np.ndarray, root: np.ndarray, first: int) -> dict[Input, _Line]:
    """Each of the `first` numbers given those before it, and each other one given all of those."""
    sizes = np.linalg.norm(root, axis=1)
    free = []
    loadings = []
    stds = np.zeros(len(root))
    for at in range(first):
        if (spread := np.linalg.norm(root[at])) > DEPENDENT * sizes[at]:
            direction = root[at] / spread
            loadings.append(root @ direction)
            root = root - np.outer(loadings[-1], direction)
            free.append(at)
            stds[at] = spread
    stds[first:] = np.linalg.norm(root[first:], axis=1)
    stds[stds <= DEPENDENT * sizes] = 0
    upper = np.reshape(loadings, (len(free), len(root)))
    slopes = (
        solve_triangular(upper[:, free], upper * np.less.outer(free, range(len(root)))) if free else upper
    )
    slopes[np.abs(slopes) * sizes[free, None] <= DEPENDENT * sizes] = 0
    rows = zip(
        outputs, (means - means[free] @ slopes).tolist(), slopes.T.tolist(), stds.tolist(), strict=True
    )
    return {
        v: _Line(intercept, {outputs[at]: b for at, b in zip(free, own, strict=True) if b}, std)
        for v, intercept, own, std in rows
    }
