"""The mean, the spread and the quantiles of a variable whose states are intervals or numbers."""

import math
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from diffbayes.errors import brief
from diffbayes.labels import meaning
from diffbayes.network import Intervals, Label, Network
from diffbayes.network.intervals import LEVELS as _LEARNED_LEVELS
from diffbayes.network.numeric.spread import Between, Spread

if TYPE_CHECKING:
    from diffbayes.inference.results import Posterior

LEVELS = (0.05, 0.5, 0.95)
"""Of the quantiles that are given by default."""
_EVEN_LEVELS = (np.arange(512) + 0.5) / 512


class Figure(NamedTuple):
    kind: Literal["mean", "std", "quantile", "cdf"]
    at: Any = None
    """A quantile's level, or the value up to which a probability is wanted."""

    def checked(self, intervals: Intervals) -> "Figure":
        """With a value on the scale of the cuts."""
        if self.kind == "quantile" and not 0 <= self.at <= 1:
            raise ValueError(f"a quantile's level must be from 0 to 1, not {self.at}")
        if self.kind != "cdf" or self.at in (np.inf, -np.inf):
            return self
        if (number := intervals.number(self.at)) is None:
            raise ValueError(f"{brief(self.at)} is no {intervals.kind}")
        return self._replace(at=number)

    def typed(self, intervals: Intervals, numbers: np.ndarray, *, is_error: bool = False) -> np.ndarray:
        """As dates or durations, if that is what the variable holds."""
        if self.kind == "cdf" or intervals.kind == "number":
            return numbers
        is_difference = is_error or self.kind == "std"
        return (replace(intervals, kind="duration") if is_difference else intervals).typed(numbers)

    def __str__(self) -> str:
        return self.kind if self.at is None else f"{self.kind} {self.at}"


def usual_figures(levels: Iterable[float]) -> dict[str, Figure]:
    """By the names that they have in tables."""
    quantiles = {f"{100 * level:.10g}%": Figure("quantile", level) for level in levels}
    return {"mean": Figure("mean"), "std": Figure("std"), **quantiles}


def has_figures(net: Network, variable: Label) -> bool:
    """Whether it is a number that has them under any evidence, which an interval without an end prevents."""
    intervals = net.intervals.get(variable)
    return intervals is not None and (variable in net._numeric or intervals._has_values)


def shares_between(
    net: Network, variable: Label, given: Between, within: tuple[float, float] | None = None
) -> np.ndarray:
    """The share of each state that is in a range, if the variable is known to lie `within` another."""
    intervals, places = as_intervals(net, variable)
    low, high = given.ends(intervals)
    if places is not None:
        return ((low <= intervals.means) & (intervals.means <= high))[places].astype(float)
    if within is None:
        return Spread(intervals, (low, high)).shares
    known = Spread(intervals, within).shares
    both = Spread(intervals, (max(low, within[0]), min(high, within[1]))).shares.clip(0)
    return both / np.where(known > 0, known, 1)


def probability_between(posterior: "Posterior", variable: Label, given: Between) -> tuple[float, float]:
    """With its error."""
    net = posterior.net
    if variable not in posterior._numbers and not (posterior._is_numeric and variable in net.intervals):
        shares = shares_between(net, variable, given, (posterior._ranges or {}).get(variable))
        return float(shares @ posterior.array(variable)), float(shares @ posterior._errors(variable))
    intervals = net.intervals[variable]
    low, high = given.ends(intervals)
    (below, first), (up_to, second) = (
        (float(end > 0), 0.0)
        if math.isinf(end)
        else posterior._estimate(variable, Figure("cdf", intervals._plain(end)))
        for end in (np.nextafter(low, -math.inf), high)
    )
    return max(up_to - below, 0.0), first + second


def figure_of(
    net: Network,
    variable: Label,
    figure: Figure,
    probabilities: np.ndarray,
    known: float | np.ndarray = np.nan,
    ends: tuple[float, float] | None = None,
) -> np.ndarray:
    """Under (..., states) probabilities, within `ends`. A case whose value is `known` has that."""
    intervals, places = as_intervals(net, variable)
    figure = figure.checked(intervals)
    if places is not None:
        of_states = probabilities
        probabilities = np.zeros((*of_states.shape[:-1], len(intervals)))
        np.add.at(probabilities.T, places, of_states.T)  # several states may have one value
    is_possible = ~np.isnan(probabilities[..., 0])
    found = np.where(is_possible, known, np.nan)
    is_open = is_possible & np.isnan(found)
    if figure.kind in ("std", "cdf"):
        found = np.where(np.isnan(found), np.nan, found <= figure.at if figure.kind == "cdf" else 0.0)
    if is_open.any():
        intervals = intervals if ends is None else Spread(intervals, ends).as_intervals()
        found[is_open] = _of_intervals(intervals, figure, probabilities[is_open])
    return found


def as_intervals(net: Network, variable: Label) -> tuple[Intervals, np.ndarray | None]:
    """Its own; or one for each value of its states, and which of those each state has."""
    if variable in net.intervals:
        return net.intervals[variable], None
    valued = net.annotations[variable].state_values
    values = [meaning(valued.get(state, state)) for state in net.states[variable]]
    if not all(isinstance(value, Decimal) for value in values):
        raise ValueError(f"the states of {variable!r} are neither intervals nor numbers")
    points, places = np.unique(np.array(values, float), return_inverse=True)
    quantiles = np.repeat(points[:, None], len(_LEARNED_LEVELS), axis=1)
    return Intervals(points[1:], points[0], points[-1], quantiles=quantiles, means=points), places


def _of_intervals(intervals: Intervals, figure: Figure, probabilities: np.ndarray) -> np.ndarray:
    if figure.kind == "quantile":
        return intervals.quantile(probabilities, figure.at)
    if figure.kind == "cdf":
        return probabilities @ Spread(intervals).below(figure.at, np.arange(len(intervals)))
    means = intervals.mean(probabilities)
    if figure.kind == "mean":
        return means
    used = np.flatnonzero(probabilities.any(axis=0))
    values = intervals.value(used[:, None], _EVEN_LEVELS)
    own_means = intervals.mean(np.eye(len(intervals))[used])
    squares = values.var(axis=1) + (own_means - means[:, None]) ** 2
    return np.sqrt((probabilities[:, used] * squares).sum(axis=1))


def figure_with_error(
    net: Network,
    variable: Label,
    figure: Figure,
    probabilities: np.ndarray,
    errors: np.ndarray,
    known: float | np.ndarray = np.nan,
    ends: tuple[float, float] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`figure_of` (rows, states) probabilities, and how far their `errors` can move it in each row."""
    known = np.broadcast_to(known, len(probabilities))
    values = figure_of(net, variable, figure, probabilities, known, ends)
    reach = np.zeros(len(values))
    if errors.any() and len(rows := np.flatnonzero(errors.any(axis=1) & ~np.isnan(values))):
        leaning = figure_of(
            net, variable, figure, tilted(probabilities[rows], errors[rows]), known[rows], ends
        )
        reach[rows] = np.abs(leaning - values[rows]).max(axis=0)
    return values, reach


def tilted(probabilities: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The two distributions that the errors allow which lean furthest down and up."""
    leaning = np.where(probabilities.cumsum(axis=-1) - probabilities / 2 > 0.5, errors, -errors)
    both = np.array([probabilities - leaning, probabilities + leaning]).clip(1e-300 * (probabilities > 0))
    return both / both.sum(axis=-1, keepdims=True)
