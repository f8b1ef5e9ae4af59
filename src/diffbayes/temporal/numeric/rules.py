"""A dynamic network as rules, each of which gives one number or one state of a step.

A row of findings has four columns for each variable: its state, its number, and the two ends of a range.
NaN is unknown. The first two are the channels that rules read and write.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from diffbayes.errors import TooLargeError
from diffbayes.formulas.distributions import Distribution
from diffbayes.formulas.expression import (
    Call,
    Expression,
    Input,
    call,
    distribution_of,
    evaluate,
    inputs,
    is_random,
    is_whole,
    substituted,
)
from diffbayes.inference.numeric.simulation import Run, Simulation
from diffbayes.labels import Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.nodes.table import drawn
from diffbayes.network.numeric.program import Program, position_among
from diffbayes.network.numeric.spread import Spread
from diffbayes.network.numeric.steps import Step, Tabled, undefined
from diffbayes.network.slices import Slices, Tied, spelled

AGREEMENT = 1e-9  # of the numbers involved, between a finding and what other findings make of it


class Cell(NamedTuple):
    channel: int
    lag: int = 0


class Seen(NamedTuple):
    cell: Cell


def seen(cell: Cell) -> Input:
    """A value that is known. It counts as a state, since a formula may then be linear in all the others."""
    return Input(Seen(cell), True)


@dataclass(frozen=True, eq=False)
class Rule:
    owner: Label
    output: Input
    inputs: tuple[Input, ...]
    """Their variables are cells."""
    expression: Expression = 0.0
    table: np.ndarray | None = None
    is_implied: bool = False
    """Whether it links a variable's number and its interval, so that finding both tells nothing more."""
    whole: bool = False
    regression: Regression | None = None
    """Which the expression stands for. Its variables are cells too."""

    @property
    def is_direct(self) -> bool:
        """Whether its density needs no `Weighing`."""
        return self.table is not None or self.regression is not None

    @property
    def cell(self) -> Cell:
        return self.output.variable

    @cached_property
    def cells(self) -> list[Cell]:
        return [each.variable for each in self.inputs]

    @cached_property
    def is_fixed(self) -> bool:
        """By its inputs."""
        return (
            not is_random(self.expression) if self.table is None else bool(np.isin(self.table, (0, 1)).all())
        )

    def step(self, known: set[Cell]) -> Step | Tabled:
        """For a `Weighing`, in which the known cells are `seen`."""
        names: dict[Input, Any] = {
            each: seen(each.variable) for each in self.inputs if each.variable in known
        }
        if self.table is not None:
            return Tabled(self.output, tuple(names.get(each, each) for each in self.inputs), self.table)
        observed: Any = seen(self.cell) if self.cell in known else None
        return Step(self.output, substituted(self.sampled, names), self.owner, self.whole, observed)

    @cached_property
    def sampled(self) -> Expression:
        """For independent draws, whose noise is only a seed."""
        return _sampled(self.expression)

    def values(self, expression: Expression, given: Mapping[Cell, Any], noise: Any = None) -> np.ndarray:
        """By a form of its `expression`, on arrays that broadcast. `noise(place)` is standard normal."""
        if self.table is None:
            return evaluate(expression, {each: given[each.variable] for each in self.inputs}, noise)
        parents = [np.nan_to_num(given[cell]).astype(np.intp) for cell in self.cells]
        chances = ndtr(noise(0)).clip(max=1 - 1e-16) if noise else 0.5
        chances, *parents = np.broadcast_arrays(chances, *parents)
        return drawn(self.table, [each.ravel() for each in parents], chances.ravel()).reshape(chances.shape)

    def checked(self, values: Any) -> Any:
        if not (is_finite := np.isfinite(values)).all():
            raise undefined(self.owner, 1 - float(is_finite.mean()))
        return values

    @cached_property
    def _weighing(self) -> "Weighing | None":
        try:
            weighing = Weighing([self.step({self.cell, *self.cells})])
        except TooLargeError:
            return None
        return None if weighing.noisy else weighing

    @property
    def has_density(self) -> bool:
        """Given its inputs, and with no draw left to sum over."""
        return self.is_direct or self.is_fixed or self.is_implied or self._weighing is not None

    def log_density(self, given: Mapping[Cell, Any], count: int) -> Any:
        """Of its own cell, which is `given` with its inputs."""
        own = given[self.cell]
        if self.is_implied:
            return 0.0
        if self.table is not None:
            family = (np.asarray(given[cell]).astype(np.intp) for cell in (self.cell, *self.cells))
            return np.log(self.table[tuple(family)])
        if self.regression is not None:
            values = {
                each: np.asarray(given[each.variable], np.intp if each.is_state else float)
                for each in (self.output, *self.inputs)
            }
            own = np.broadcast_to(values[self.output], count)
            return self.regression.law.log_density(
                own, *(each(values) for each in self.regression.predictors)
            )
        if self.is_fixed:
            size = abs(own) + sum(abs(given[each.variable]) for each in self.inputs if not each.is_state)
            tolerance = 0 if self.whole else AGREEMENT * size
            return np.where(abs(self.values(self.expression, given) - own) <= tolerance, 0.0, -np.inf)
        assert self._weighing is not None
        return self._weighing.run(count, np.zeros_like, {seen(c): x for c, x in given.items()}).log_weights


class Weighing(Simulation):
    """The findings are among the values that are given, so that one serves for many steps."""

    def __init__(self, steps: Sequence[Step | Tabled]) -> None:
        super().__init__(Program(list(steps)).split())
        self.solves = bool(self._solved)
        """Whether a finding fixes a draw, which may then have a value that it could never take."""

    def _weigh(self, step: Step, value: Any, run: Run) -> None:
        super()._weigh(step, evaluate(value, run.values), run)


class _Sampled(Distribution):
    """SciPy draws up to fifty times as fast as it inverts a distribution function."""

    def quantile(self, score: Any, *arguments: Any) -> np.ndarray:
        from scipy import stats

        rng = np.random.default_rng(np.ravel(score)[:2].view(np.uint64))
        try:
            family = getattr(stats, self.family)
            given = self.for_scipy(*arguments)
            if self.family in ("binom", "nbinom"):
                given = (np.asarray(given[0]).astype(np.int64 if self.family == "binom" else float), given[1])
            return np.asarray(family.rvs(*given, size=np.shape(score), random_state=rng), float)
        except ValueError:  # an argument is out of range, perhaps only in a branch that is not taken
            return super().quantile(score, *arguments)


def _sampled(expression: Expression) -> Expression:
    if not (isinstance(expression, Call) and expression.is_random):
        return expression
    operation = expression.operation
    if type(operation) is Distribution:
        operation = _Sampled(**vars(operation))
    return Call(operation, tuple(map(_sampled, expression.arguments)), expression.place)


def standardised(expression: Expression) -> Expression:
    """With each draw's location and scale outside it, so that rows can share the draw."""
    if not (isinstance(expression, Call) and expression.is_random):
        return expression
    arguments = list(map(standardised, expression.arguments))
    own = distribution_of(expression)
    if own is None or own.bounds or not {"loc", "scale"} <= set(own.arguments):
        return replace(expression, arguments=tuple(arguments))
    at = own.arguments.index("loc")
    by = own.arguments.index("scale")
    loc = arguments[at]
    scale = arguments[by]
    arguments[at] = 0.0
    arguments[by] = 1.0
    scale = call("if", call(">=0", scale), scale, np.nan)
    return call("+", loc, call("*", scale, replace(expression, arguments=tuple(arguments))))


class Model:
    """The rules of each stage, parents first. A stage lasts while no variable gets another node."""

    def __init__(self, net: Slices) -> None:
        self.net = net
        self.size = len(net.variables)
        own = [self.rule_of(tied) for tied in net._tied]
        read = {cell for rule in own for cell in rule.cells}
        longest = dict(sorted(read))
        self.carried = [Cell(c, lag + 1) for c, most in longest.items() for lag in range(most)]
        """All that the steps from now on need of the past."""
        self.lags = max((lag for _, lag in self.carried), default=0)
        self.whole = _whole_channels(own)
        own = [replace(rule, whole=rule.cell.channel in self.whole) for rule in own]
        links = {v: [self._link(v)] for v in net.first.intervals}
        links = {
            v: link for v, link in links.items() if v in net.first._numeric or link[0].cell[0] in longest
        }
        self.starts = sorted({tied.start for tied in net._tied})
        self.stages: list[list[Rule]] = []
        for start in self.starts:
            serving = net._serving(start)
            order = net._within(start).order
            self.stages.append([rule for v in order for rule in (own[serving[v]], *links.get(v, ()))])

    def channel(self, v: Label, is_state: bool | None = None) -> int:
        """By default, the one that the variable's node gives."""
        first = self.net.first
        is_number = v in first._numeric if is_state is None else not is_state
        return first._variable_labels.positions[v] + self.size * is_number

    def input(self, cell: Cell) -> Input:
        return Input(cell, cell.channel < self.size)

    def rule_of(self, tied: Tied) -> Rule:
        v = tied.variable
        node = tied.node
        parents = {spelled(parent): parent for parent in tied.parents}
        names: dict[Input, Any] = {}
        for each in node.inputs:
            parent, lag = parents[each.variable]
            names[each] = self.input(Cell(self.channel(parent, each.is_state), lag))
        output = self.input(Cell(self.channel(v)))
        if node.expression is None:
            return Rule(v, output, tuple(names.values()), table=tied.table)
        expression = substituted(node.expression, names)
        if node.regression is None:
            return Rule(v, output, inputs(expression), expression)
        regression = node.regression.renamed({old.variable: new.variable for old, new in names.items()}, {})
        return Rule(v, output, tuple(names.values()), expression, regression=regression)

    def _link(self, v: Label) -> Rule:
        """The interval of a formula's number, or a number within a table's interval."""
        state, number = (self.input(Cell(self.channel(v, is_state))) for is_state in (True, False))
        intervals = self.net.first.intervals[v]
        if v in self.net.first._numeric:
            return Rule(v, state, (number,), position_among(intervals, number), is_implied=True, whole=True)
        return Rule(v, number, (state,), call(Spread(intervals), state), None, True, intervals.whole)


def _whole_channels(rules: Sequence[Rule]) -> set[int]:
    whole = {rule.cell.channel for rule in rules}
    while broken := {
        rule.cell.channel
        for rule in rules
        if rule.cell.channel in whole
        and not is_whole(rule.expression, {each for each in rule.inputs if each.variable.channel in whole})
    }:
        whole -= broken
    return whole


def model_of(net: Slices) -> Model:
    """Kept with the network itself, since an equal one may have other cuts."""
    if "_model" not in vars(net):
        vars(net)["_model"] = Model(net)
    return vars(net)["_model"]
