"""Each variable as a law and its predictors. For a table, the one predictor is the place of a column."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from diffbayes.formulas.distributions import NORMAL
from diffbayes.formulas.expression import Input
from diffbayes.network import BayesNet, Intervals, Label
from diffbayes.network.intervals import LEVELS
from diffbayes.network.numeric.spread import Spread
from diffbayes.network.regression.laws import Multinomial, Numeric, Ordinal
from diffbayes.network.regression.predictors import Curve, Predictor, Values

_MOST_ENTRIES = 2**22  # of a noisy node that is expanded for this
_TINY = 1e-300
_UNDERFLOW = 1e-250


class _Columns(NamedTuple):
    """The law of a (states, columns) table."""

    table: np.ndarray

    def probabilities(self, column: Any) -> np.ndarray:
        return self.table.take(np.asarray(column, np.intp), axis=1)

    def log_density(self, state: Any, column: Any) -> np.ndarray:
        return np.log(self.table.take(state * self.table.shape[1] + np.asarray(column, np.intp)))


class _Stride(NamedTuple):
    inputs: tuple[Input]
    stride: float

    @property
    def curves(self) -> tuple[Curve]:
        ends = np.array([0.0, 1.0])
        return (Curve(self.inputs[0], None, ends, ends, self.stride * ends),)

    def __call__(self, values: Values) -> np.ndarray:
        return self.stride * values[self.inputs[0]]


class Drawn(NamedTuple):
    states: np.ndarray | None
    numbers: np.ndarray | None
    chances: np.ndarray | None
    """Of each state, on a first axis, if a state was drawn."""
    log_likelihood: np.ndarray | None
    """Of its soft evidence, if it has any."""


@dataclass(frozen=True)
class Member:
    """NumPy's warnings are the caller's to silence."""

    name: Label
    law: Numeric | Ordinal | Multinomial | _Columns
    predictors: tuple[Predictor, ...]
    parents: tuple[int, ...]
    size: int
    intervals: Intervals | None
    """If its number matters, and not only its state."""

    @property
    def bounds(self) -> tuple[float, float]:
        """Of its number."""
        assert self.intervals is not None
        low, high = (
            (self.law.low, self.law.high) if isinstance(self.law, Numeric) else self.intervals.edges[[0, -1]]
        )
        return low, high

    def log_density(self, states: Any, numbers: Any, *arguments: Any) -> np.ndarray:
        return self.law.log_density(numbers if isinstance(self.law, Numeric) else states, *arguments)

    def drawn(
        self,
        noise: np.ndarray,
        arguments: list[np.ndarray],
        likelihood: np.ndarray | None,
        ends: tuple[float, float] | None,
        with_chances: bool,
    ) -> Drawn:
        """From standard normal noise. `likelihood` is (states, cases, 1), and the number is within `ends`."""
        law = self.law
        if isinstance(law, Numeric) and likelihood is None and ends is None:
            return Drawn(None, law.quantile(noise, *arguments), None, None)
        if isinstance(law, _Columns) and likelihood is None and ends is None and not with_chances:
            states, within = self._from_table(ndtr(noise).clip(_TINY, 1 - 1e-15), *arguments)
            return Drawn(
                states, None if self.intervals is None else self._number(states, within, None), None, None
            )
        if isinstance(law, Numeric):
            assert self.intervals is not None
            borders = self.intervals.borders.clip(*law.borders_of(*(ends or (-math.inf, math.inf))))
            chances, scores = law.masses(borders[:, None, None], *arguments)
        else:
            chances = law.probabilities(*arguments)
        chances = chances if likelihood is None else chances * likelihood
        below = chances.copy()
        for state in range(1, len(below)):  # several times as fast as `cumsum` along the first axis
            below[state] += below[state - 1]
        total = below[-1]
        level = ndtr(noise).clip(max=1 - 1e-15) * total
        states = (below[:-1] <= level).sum(axis=0)
        log_likelihood = None if likelihood is None and ends is None else np.log(total)
        numbers = None
        if self.intervals is not None:
            within = 1 - (_chosen(below, states) - level) / (_chosen(chances, states) + _TINY)
            within = within.clip(1e-12, 1 - 1e-12)
            if isinstance(law, Numeric):
                score = _between(_chosen(scores, states), _chosen(scores, states + 1), within)
                if log_likelihood is not None and (is_far := total < _UNDERFLOW).any():
                    nearest, far_score, far_log = _far_tail(scores, likelihood, ndtr(noise))
                    states = np.where(is_far, nearest, states)
                    score = np.where(is_far, far_score, score)
                    log_likelihood = np.where(is_far, far_log, log_likelihood)
                    chances = np.where(is_far, np.arange(self.size)[:, None, None] == nearest, chances)
                    total = np.where(is_far, 1.0, total)
                numbers = law.quantile(score, *arguments)
            else:
                numbers = self._number(states, within, ends)
        return Drawn(states, numbers, chances / (total + _TINY), log_likelihood)

    def _from_table(self, levels: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states, by bisection, and the levels within them."""
        below = self._below
        starts = columns.astype(np.intp) * below.shape[1]
        places = np.broadcast_to(starts, levels.shape).copy()
        for step in 1 << np.arange((self.size - 1).bit_length())[::-1]:
            places += step * (below.take(places + step) <= levels)
        low = below.take(places)
        return places - starts, (levels - low) / (below.take(places + 1) - low)

    @cached_property
    def _below(self) -> np.ndarray:
        """For each column of its table, the probability below each state; then ones, past a power of two."""
        assert isinstance(self.law, _Columns)
        sums = self.law.table.cumsum(axis=0)
        below = np.ones((sums.shape[1], 1 + 2 ** (self.size - 1).bit_length()))
        below[:, 0] = 0
        below[:, 1 : self.size + 1] = (sums / sums[-1]).T
        return below

    def _number(self, states: np.ndarray, levels: np.ndarray, ends: tuple[float, float] | None) -> np.ndarray:
        assert self.intervals is not None
        if ends is not None or self.intervals.quantiles is None:
            return Spread(self.intervals, ends).value(states, levels)
        pieces = (np.arccos(1 - 2 * levels) * ((len(LEVELS) - 1) / math.pi)).astype(np.intp)  # with no search
        places = states * (len(LEVELS) - 1) + pieces.clip(0, len(LEVELS) - 2)
        intercepts, slopes = self._lines
        return intercepts.take(places) + slopes.take(places) * levels

    @cached_property
    def _lines(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the quantiles of each state, between each two of the `LEVELS`."""
        assert self.intervals is not None
        assert self.intervals.quantiles is not None
        slopes = np.diff(self.intervals.quantiles) / np.diff(LEVELS)
        return self.intervals.quantiles[:, :-1] - slopes * LEVELS[:-1], slopes

    def intervened(self) -> Self:
        """Without parents, and with the weights of its states left to the evidence."""
        return replace(self, law=_Columns(np.ones((self.size, 1))), predictors=(Predictor(0.0),), parents=())


def _chosen(by_state: np.ndarray, states: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.broadcast_to(by_state, (len(by_state), *states.shape)), states[None], 0)[0]


def _far_tail(
    scores: np.ndarray, likelihood: np.ndarray | None, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest allowed state, a normal score just within it, and the logarithm of its probability.

    That probability underflows, as for a total that its parts all but fix. Its logarithm still shows which
    points are nearer to the evidence. So far out, a normal tail is an exponential one.
    """
    distances = np.maximum(scores[:-1], -scores[1:]).clip(1)
    logs = np.where(scores[1:] > scores[:-1], NORMAL.log_density(distances, 0.0, 1.0), -np.inf)
    logs = logs - np.log(distances) + (0.0 if likelihood is None else np.log(likelihood))
    states: np.ndarray = np.broadcast_to(logs.argmax(axis=0), level.shape)
    low = _chosen(scores, states)
    high = _chosen(scores, states + 1)
    depth = -np.log(level.clip(1e-12)) / _chosen(distances, states)
    return states, np.where(low > 0, low + depth, high - depth).clip(low, high), _chosen(logs, states)


def _between(low: np.ndarray, high: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The normal score at a level between two others, from the side that has more digits."""
    side = np.where(low > 0, -1, 1)
    return side * ndtri(ndtr(side * low) * (1 - level) + ndtr(side * high) * level)


class Members:
    """Of a network, by the positions of its variables."""

    def __init__(self, net: BayesNet, each: list[Member]) -> None:
        self.net = net
        self.each = each
        self.positions = net._variable_labels.positions
        self.order = [self.positions[v] for v in net.dag.order]
        self.children: list[list[int]] = [[] for _ in each]
        for v, member in enumerate(each):
            for parent in member.parents:
                self.children[parent].append(v)
        self.has_number = np.array([member.intervals is not None for member in each])
        self.terms = sum(len(own.terms) + 4 for member in each for own in member.predictors)
        """A measure of the work for one point."""

    @classmethod
    def of(cls, net: BayesNet) -> Self | None:
        """None if a node is neither a regression nor a table of moderate size."""
        nodes = net._nodes
        if net._by_expression or any(
            n.is_tabled and math.prod(n.shape) > _MOST_ENTRIES for n in nodes.values()
        ):
            return None
        read = {each.variable for node in nodes.values() for each in node.inputs if not each.is_state}
        return cls(net, [_member(net, v, v in read or v in net._numeric) for v in net.variables])

    def under(self, intervened: Collection[Label]) -> "Members":
        if not intervened:
            return self
        return Members(self.net, [own.intervened() if own.name in intervened else own for own in self.each])

    def in_order(self, flags: np.ndarray) -> list[int]:
        """The variables that have any of their (variables, rows) flags, parents first."""
        return np.compress(np.asarray(flags.any(axis=1))[self.order], self.order).tolist()

    def with_ancestors(self, flags: np.ndarray) -> np.ndarray:
        """For (variables, rows) flags."""
        flags = flags.copy()
        for v in reversed(self.order):
            if self.children[v]:
                flags[v] |= flags[self.children[v]].any(axis=0)
        return flags


def _member(net: BayesNet, v: Label, has_number: bool) -> Member:
    node = net._nodes[v]
    law: Numeric | Ordinal | Multinomial | _Columns
    if node.regression and not node.is_tabled:
        law = node.regression.law
        predictors = node.regression.predictors
    else:
        table = node.expanded()
        strides: Any = [
            _Stride((Input(parent, True),), float(math.prod(table.shape[at + 2 :])))
            for at, parent in enumerate(net.parents[v])
        ]
        law = _Columns(table.reshape(len(table), -1))
        predictors = (Predictor(0.0, tuple(strides)),)
    parents = tuple(dict.fromkeys(net._variable_labels.positions[each.variable] for each in node.inputs))
    return Member(v, law, predictors, parents, len(net.states[v]), net.intervals[v] if has_number else None)
