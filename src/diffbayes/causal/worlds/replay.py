"""The other world by draws: from the actual one's posterior, to the noise behind each, and forwards again.

What is the same in every draw has one entry, and is exact. NumPy's warnings are the caller's to silence.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from diffbayes.causal.worlds.coupling import coupled
from diffbayes.causal.worlds.mechanisms import Mechanisms
from diffbayes.formulas.distributions import SOFTMAX, Distribution
from diffbayes.formulas.expression import (
    OPERATIONS,
    Call,
    Expression,
    Input,
    evaluate,
    is_random,
    operands,
)
from diffbayes.graph.walks import reachable
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.numeric.answer import Estimate, Marginal, averaged, exact, replicated
from diffbayes.inference.numeric.shapes import Histogram
from diffbayes.network import Label
from diffbayes.network.nodes.node import Node
from diffbayes.network.numeric.steps import undefined

Values = dict[Input, np.ndarray]

_BLOCKS = 16
_VALUES = 2**21  # draws times variables
_DRAWS = (2**13, 2**17)  # the fewest and the most
_LEARNED_DRAWS = 2**14  # the rows of a learned network leave more doubt than these do
_LEVELS = (np.arange(4096) + 0.5) / 4096  # at which a number's place within its interval is looked up


class Replay:
    def __init__(
        self, mechanisms: Mechanisms, engine: Engine, case: Evidence, setting: Evidence, seed: int
    ) -> None:
        """The `engine` and the `case` are of the mechanisms' network."""
        self._mechanisms = mechanisms
        self._net = net = mechanisms.net
        self._rng = np.random.default_rng(seed)
        count = 2 ** int(math.log2(np.clip(_VALUES / len(net.variables), *_DRAWS)))
        self._count = min(count, _LEARNED_DRAWS) if net.regressions else count
        self._told = {*case.variables, *reachable(case.variables, net.parents)}
        self._intervened = set(setting.do)
        self._read = {each for v in mechanisms.changed for each in net._nodes[v].inputs}
        self._actual = self._abduced(engine, case)
        self._other = dict(self._actual)
        self._chances: dict[Label, np.ndarray] = {}
        for v in setting.do:
            self._set(v, setting)
        for v in mechanisms.changed:
            self._advance(v)

    def _abduced(self, engine: Engine, case: Evidence) -> Values:
        net = self._net
        known = {Input(v): np.array([number]) for v, number in case.numbers.items()}
        for v in case.observed:
            is_number = v in case.numbers
            at = (
                net.intervals[v].positions(known[Input(v)])
                if is_number
                else net.states[v].index(case.observed[v])
            )
            known[Input(v, True)] = np.atleast_1d(at)
        for v in self._mechanisms.changed:
            node = net._nodes[v]
            own = Input(v, v not in net._numeric)
            if (
                node.expression is not None
                and not is_random(node.expression)
                and known.keys() >= {*node.inputs}
            ):
                value = np.atleast_1d(evaluate(node.expression, known))
                state = value.astype(np.intp) if own.is_state else net.intervals[v].positions(value)
                known = {own: value} | {Input(v, True): state} | known
        needed = self._read | {Input(v, v not in net._numeric) for v in self._mechanisms.changed}
        if needed <= known.keys():
            return known
        positions, numbers = engine._draws(case, self._count, self._rng)
        values = {Input(v, True): own for v, own in zip(net.variables, positions.T, strict=True)}
        return values | {Input(v): own for v, own in numbers.items()} | known

    def _levels(self) -> np.ndarray:
        """Uniform draws, which each block spreads evenly."""
        size = self._count // _BLOCKS
        steps = self._rng.permuted(np.tile(np.arange(size), (_BLOCKS, 1)), axis=1)
        return ((steps + self._rng.uniform(1e-9, 1 - 1e-9, steps.shape)) / size).ravel()

    def _chosen(self, chances: np.ndarray) -> np.ndarray:
        if (chances.max(axis=0) == 1).all():
            return chances.argmax(axis=0)
        below = chances.cumsum(axis=0)
        return (below[:-1] <= self._levels() * below[-1]).sum(axis=0)

    def _set(self, v: Label, setting: Evidence) -> None:
        self._other.pop(Input(v), None)
        if v in setting.numbers:
            self._note_number(v, np.array([setting.numbers[v]]))
            return
        self._other[Input(v, True)] = states = self._chosen(setting.weights[setting.net._spans[v], None])
        if Input(v) in self._read:
            self._other[Input(v)] = self._net.intervals[v].value(states, self._levels())

    def _note_number(self, v: Label, numbers: np.ndarray) -> None:
        self._other[Input(v)] = numbers
        self._other[Input(v, True)] = self._net.intervals[v].positions(numbers)

    def _advance(self, v: Label) -> None:
        node = self._net._nodes[v]
        is_same = np.ones(1, bool)
        for each in node.inputs:
            is_same = is_same & (self._actual[each] == self._other[each])
        own = Input(v, v not in self._net._numeric)
        value = self._actual[own]
        if len(is_same) == 1 and is_same[0]:
            return
        if own.is_state and (actual := _probabilities(node, self._actual)) is not None:
            self._advance_state(v, actual, np.asarray(_probabilities(node, self._other)))
            return
        assert node.expression is not None
        value = np.where(is_same, value, self._carried(node.expression, value, value))
        if share := (~np.isfinite(value)).mean():
            raise undefined(v, share)
        if own.is_state:
            self._other[own] = value.astype(np.intp)
        else:
            self._note_number(v, value)

    def _advance_state(self, v: Label, actual: np.ndarray, other: np.ndarray) -> None:
        if share := np.isnan(other).any(axis=0).mean():
            raise undefined(v, share)
        state = self._actual[Input(v, True)]
        if (number := self._actual.get(Input(v))) is None or not self._net.intervals[v]._has_values:
            self._chances[v] = chances = coupled(actual, other, state, self._mechanisms.orders.get(v))
            self._other[Input(v, True)] = states = self._chosen(chances)
            if number is not None:
                self._other.pop(Input(v))
            if number is not None and Input(v) in self._read:
                anew = self._net.intervals[v].value(states, self._levels())
                self._other[Input(v)] = np.where(states == state, number, anew)
            return
        # The number tells the case's place within its interval too.
        intervals = self._net.intervals[v]
        values = intervals.value(np.arange(len(intervals))[:, None], _LEVELS).ravel()
        low, high = (np.searchsorted(values, number, side) for side in ("left", "right"))
        place = np.interp(number, values, np.arange(len(values)) + 0.5)
        if (is_tied := high > low + 1).any():
            place = np.where(is_tied, low + (high - low) * self._levels(), place)
        within = (place / len(_LEVELS) - state).clip(1e-9, 1 - 1e-9)
        level = _picked(actual.cumsum(axis=0), state) - (1 - within) * _picked(actual, state)
        below = other.cumsum(axis=0)
        states = (below[:-1] / below[-1] <= level.clip(max=1 - 1e-15)).sum(axis=0)
        within = (1 - (_picked(below, states) - level) / _picked(other, states)).clip(0, 1)
        is_same = (actual == other).all(axis=0)
        self._other[Input(v, True)] = np.where(is_same, state, states)
        self._other[Input(v)] = np.where(is_same, number, intervals.value(states, within))

    def _carried(self, expression: Expression, low: Any, high: Any) -> Any:
        """Its value in the other world, given that in the actual one it lies from `low` to `high`."""
        if not isinstance(expression, Call) or not expression.is_random:
            return evaluate(expression, self._other)
        operation = expression.operation
        arguments = expression.arguments
        actual = [None if is_random(each) else evaluate(each, self._actual) for each in arguments]
        if isinstance(operation, Distribution):
            score = self._score(operation, actual, low, high)
            return operation.quantile(score, *(evaluate(each, self._other) for each in arguments))
        other = []
        for at, argument in enumerate(arguments):
            ends = _undone(operation, at, actual, low, high) if is_random(argument) else (low, high)
            other.append(self._carried(argument, *ends))
        return OPERATIONS[operation](*other)

    def _score(self, distribution: Distribution, arguments: list[Any], low: Any, high: Any) -> np.ndarray:
        """The standard normal noise behind a draw that lies from `low` to `high`."""
        if distribution.whole:  # an operation that was undone may have left a rounding error
            low = np.ceil(low - 1e-6) - 1
            high = np.floor(high + 1e-6)
        first, last = (
            np.where(np.isinf(end), end, distribution.score(end, *arguments)) for end in (low, high)
        )
        first = np.where(np.isnan(first), -np.inf, first)
        last = np.where(np.isnan(last), np.inf, last)
        if (first == last).all():
            return first
        side = np.where(first > 0, -1, 1)  # the one with more digits
        levels = self._levels()
        drawn = side * ndtri(ndtr(side * first) * (1 - levels) + ndtr(side * last) * levels)
        nearest = np.where(first > 0, first, last)
        return np.where(first == last, first, np.where(np.isinf(drawn), nearest, drawn))

    # The answers.

    def is_exact(self, v: Label) -> bool:
        drawn = self._chances.get(v, self._other[Input(v, True)])
        return drawn.shape[-1] == 1 and len(self._other.get(Input(v), [0])) == 1

    def probabilities(self, v: Label) -> Estimate:
        states = self._other[Input(v, True)]
        chances = (
            self._chances[v] if v in self._chances else np.arange(len(self._net.states[v]))[:, None] == states
        )
        return self._mean(chances.astype(float))

    def _mean(self, draws: np.ndarray) -> Estimate:
        """Of probabilities, along the last axis."""
        if draws.shape[-1] == 1:
            return exact(np.moveaxis(draws, -1, 0))
        blocks = np.moveaxis(draws.reshape(*draws.shape[:-1], _BLOCKS, -1).mean(axis=-1), -1, 0)
        value, error = averaged(blocks)
        return Estimate(value, error + 5 / self._count)

    def marginal(self, v: Label) -> Marginal | None:
        """Of its number, if it has one."""
        if (numbers := self._other.get(Input(v))) is None:
            return None
        if len(numbers) == 1:
            return Marginal.known(float(numbers[0]))
        whole = self._net.intervals[v].whole and bool((numbers == numbers.round()).all())
        parts = [numbers, *numbers.reshape(_BLOCKS, -1)]
        versions = [Histogram.of_values(own, np.ones(len(own)), whole) for own in parts]
        return Marginal(versions, replicated, 5 / self._count, is_rough=True)

    def bounds(self, target: Label) -> np.ndarray:
        """As `Twin.bounds`, if the evidence bears on no plain table but the target's own; else 0 and 1."""
        net = self._net
        above = reachable([target], net.parents, self._intervened)
        told = [v for v in self._mechanisms.free if v in self._told and (v == target or v in above)]
        if not told:
            return np.tile(self.probabilities(target).value, (2, 1))
        if told != [target]:
            return np.tile([[0.0], [1.0]], len(net.states[target]))
        node = net._nodes[target]
        actual, other = (np.asarray(_probabilities(node, own)) for own in (self._actual, self._other))
        state = self._actual[Input(target, True)]
        chance = _picked(actual, state)
        ends = np.clip([(chance + other - 1) / chance, other / chance], 0, 1)
        is_same = math.prod(self._actual[each] == self._other[each] for each in node.inputs)
        return np.where(is_same, np.arange(len(other))[:, None] == state, ends).mean(axis=-1)


def _picked(by_state: np.ndarray, states: np.ndarray) -> np.ndarray:
    by_state, places = np.broadcast_arrays(by_state, states[None])
    return np.take_along_axis(by_state, places[:1], 0)[0]


def _probabilities(node: Node, values: Values) -> np.ndarray | None:
    """(states, draws). None if a formula decides the state."""
    if node.expression is None:
        index: list[Any] = [slice(None), *(values[each] for each in node.inputs)]
        return node.expanded()[tuple(index)]
    if regression := node.regression:
        predictors = (np.atleast_1d(each(values)) for each in regression.predictors)
        return regression.law.probabilities(*predictors)  # type: ignore[union-attr]
    if scores := operands(node.expression, SOFTMAX):
        return np.exp(SOFTMAX.log_probabilities(*(np.atleast_1d(evaluate(each, values)) for each in scores)))
    return None


def _undone(operation: str, at: int, arguments: Sequence[Any], low: Any, high: Any) -> tuple[Any, Any]:
    """Where the argument `at` lies, given the others, and that the result lies from `low` to `high`."""
    others = [each for each in arguments if each is not None]
    ends = np.array(np.broadcast_arrays(low, high, *others)[:2], float)
    is_told = np.isfinite(ends).any(axis=0)
    match operation:
        case "if":
            is_told = is_told & ((arguments[0] != 0) == (at == 1))
        case "+":
            ends = ends - sum(others)
        case "-":
            ends = -ends
        case "*":
            ends = ends / math.prod(others)
            is_told = is_told & (math.prod(others) != 0)
        case "/" if at == 0:
            ends = ends * others[0]
        case "/":
            is_told = is_told & (others[0] != 0)
            ends = others[0] / ends
        case "exp":
            ends = np.log(ends.clip(0))
        case "log":
            ends = np.exp(ends)
        case "sqrt":
            ends = np.square(ends.clip(0))
        case "max":
            ends[0] = np.where(ends[0] <= OPERATIONS["max"](*others), -np.inf, ends[0])
        case "min":
            ends[1] = np.where(ends[1] >= OPERATIONS["min"](*others), np.inf, ends[1])
    return np.where(is_told, ends.min(axis=0), -np.inf), np.where(is_told, ends.max(axis=0), np.inf)
