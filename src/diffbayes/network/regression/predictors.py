"""Sums of the effects of parents. An effect is a natural cubic spline, given by its heights at some knots.

With two knots that is a line, and with a knot for each state it is a free number for each.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from diffbayes.formulas.expression import Expression, Input, call, log_between
from diffbayes.labels import Label

Values = Mapping[Input, Any]

_PIECES = 16  # straight ones between two knots, which stand for the spline
_FAR = 1e6  # times the knots' range


class Log(NamedTuple):
    """The logarithm from `low` to `high`, and its tangents beyond, so that any number has one."""

    low: float
    high: float

    def of(self, values: Any) -> np.ndarray:
        return log_between(values, self.low, self.high)

    def inverse(self, logs: Any) -> np.ndarray:
        inner = np.clip(logs, math.log(self.low), math.log(self.high))
        return np.exp(inner) * (1 + logs - inner)

    def log_slope(self, values: Any) -> np.ndarray:
        return -np.log(np.clip(values, self.low, self.high))


class Curve(NamedTuple):
    """The effect of one input: straight between its `points`, and flat beyond. With two it is a line."""

    input: Input
    log: Log | None
    knots: np.ndarray
    """The points are evenly spaced between each two of these."""
    points: np.ndarray
    heights: np.ndarray

    def __call__(self, values: Any) -> np.ndarray:
        return self.at(self.log.of(values) if self.log else values)

    def at(self, values: Any) -> np.ndarray:
        """For values whose `log` is taken."""
        _, _, _, points, heights = self
        if len(points) == 2:
            return (values - points[0]) * ((heights[1] - heights[0]) / (points[1] - points[0])) + heights[0]
        return heights.take(values) if self.input.is_state else np.interp(values, points, heights)


@dataclass(frozen=True)
class Feature:
    """How a parent is read. Its effect is 0 at the first knot, and has a free height at each other."""

    parent: Label
    knots: tuple[float, ...]
    scores: tuple[float, ...] = ()
    """If the parent's state is read: the number that each stands for."""
    log: Log | None = None
    is_flat: bool = False
    """Beyond the knots. Otherwise the effect goes straight on."""

    @cached_property
    def input(self) -> Input:
        return Input(self.parent, bool(self.scores))

    @property
    def width(self) -> int:
        return len(self.knots) - 1

    @cached_property
    def is_line(self) -> bool:
        return self.width == 1 and not (self.is_flat or self.scores)

    @cached_property
    def _basis(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising points, and (points, width) splines that are each 1 at one knot and 0 at the others."""
        points, basis = _natural_splines(np.array(self.knots))
        if not self.is_flat:
            reach = _FAR * (points[-1] - points[0])
            first, last = (np.diff(basis, axis=0) / np.diff(points)[:, None])[[0, -1]]
            points = np.concatenate([points[:1] - reach, points, points[-1:] + reach])
            basis = np.vstack([basis[0] - reach * first, basis, basis[-1] + reach * last])
        if self.scores:
            return np.arange(len(self.scores)), _interpolated(np.array(self.scores), points, basis)
        return points, basis

    def columns(self, values: np.ndarray) -> np.ndarray:
        """(rows, width): the effect is these times its heights."""
        points, basis = self._basis
        if self.scores:
            return basis[values]
        if self.is_line:
            return self.curve(np.ones(1))(values)[:, None]
        return _interpolated(self.log.of(values) if self.log else values, points, basis)

    def curve(self, heights: np.ndarray) -> Curve:
        knots = np.array(self.knots, float)
        if self.is_line:
            return Curve(self.input, self.log, knots, knots, np.array([0, heights[0]], float))
        points, basis = self._basis
        if self.scores:
            points = np.arange(max(len(points), 2), dtype=float)
            knots = points[[0, -1]]
        return Curve(self.input, self.log, knots, points, np.resize(basis @ heights, len(points)))

    def expression(self, heights: np.ndarray) -> Expression:
        value = call("log_between", self.input, *self.log) if self.log else self.input
        if self.is_line:
            slope = float(heights[0] / (self.knots[1] - self.knots[0]))
            return call("*", slope, call("+", value, -self.knots[0]))
        points, basis = self._basis
        if self.scores:
            return call("pick", value, *(basis @ heights).tolist())
        return call("interp", value, *points.tolist(), *(basis @ heights).tolist())


@dataclass(frozen=True)
class Term:
    feature: Feature
    heights: tuple[float, ...]
    times: Feature | None = None
    """A feature of two knots by which the effect is multiplied: 0 at its first, and 1 at its second."""

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return (self.feature.input, self.times.input) if self.times else (self.feature.input,)

    @cached_property
    def curves(self) -> tuple[Curve, ...]:
        """Its effect is their product."""
        curve = self.feature.curve(np.array(self.heights))
        return (curve, self.times.curve(np.ones(1))) if self.times else (curve,)

    def columns(self, values: Values) -> np.ndarray:
        columns = self.feature.columns(values[self.feature.input])
        return columns * self.times.columns(values[self.times.input]) if self.times else columns

    def __call__(self, values: Values) -> np.ndarray:
        curve, *times = self.curves
        effect = curve(values[curve.input])
        return effect * times[0](values[times[0].input]) if times else effect

    @property
    def expression(self) -> Expression:
        effect = self.feature.expression(np.array(self.heights))
        return call("*", effect, self.times.expression(np.ones(1))) if self.times else effect


class Predictor(NamedTuple):
    intercept: float
    terms: tuple[Term, ...] = ()

    def __call__(self, values: Values) -> Any:
        return sum((term(values) for term in self.terms), self.intercept)

    @property
    def expression(self) -> Expression:
        return call("+", self.intercept, *(term.expression for term in self.terms))

    @property
    def coefficients(self) -> np.ndarray:
        return np.array([self.intercept, *(height for term in self.terms for height in term.heights)])

    def with_coefficients(self, coefficients: np.ndarray) -> "Predictor":
        left = iter(coefficients.tolist())
        intercept = next(left)
        terms = (Term(t.feature, tuple(next(left) for _ in t.heights), t.times) for t in self.terms)
        return Predictor(intercept, tuple(terms))

    def design(self, values: Values, rows: int) -> np.ndarray:
        """(rows, coefficients)."""
        return np.hstack([np.ones((rows, 1)), *(term.columns(values) for term in self.terms)])


def _natural_splines(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    widths = np.diff(knots)
    heights = np.eye(len(knots))[:, 1:]
    # The second derivatives that make the slopes meet (Green and Silverman, 1994).
    bands = np.diag(2 * (widths[:-1] + widths[1:]))
    inner = np.arange(len(bands) - 1)
    bands[inner, inner + 1] = bands[inner + 1, inner] = widths[1:-1]
    bends = np.zeros_like(heights)
    bends[1:-1] = np.linalg.solve(bands, 6 * np.diff(np.diff(heights, axis=0) / widths[:, None], axis=0))
    after = (np.arange(_PIECES) / _PIECES)[:, None, None]
    before = 1 - after
    curved = (before**3 - before) * bends[:-1] + (after**3 - after) * bends[1:]
    inside = before * heights[:-1] + after * heights[1:] + curved * widths[:, None] ** 2 / 6
    points = np.append((knots[:-1] + after[:, 0] * widths).T, knots[-1])
    return points, np.vstack([*inside.transpose(1, 0, 2), heights[-1]])


def _interpolated(values: np.ndarray, points: np.ndarray, basis: np.ndarray) -> np.ndarray:
    at = np.searchsorted(points[1:-1], values, "right")
    share = ((values - points[at]) / np.diff(points)[at]).clip(0, 1)
    return basis[at] + share[:, None] * np.diff(basis, axis=0)[at]
