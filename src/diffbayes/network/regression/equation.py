"""A regression in words and numbers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.formulas.meaning import Scope
from diffbayes.labels import Label
from diffbayes.network.regression.laws import Law, Multinomial, Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Predictor, Term

_DAY = 86400
_SKEWED = 0.3
_UNITS = {"date": "seconds since 1970 began", "duration": "seconds"}


class Worded(NamedTuple):
    """A term as it is printed: `factor` times `text`. It adds an `offset` to the intercept."""

    factor: float
    text: str
    offset: float = 0.0
    note: str = ""


def equation(variable: Label, law: Law, predictors: Sequence[Predictor], scope: Scope) -> str:
    """To three digits. Below each line, indented, is what its curves and its noise are."""
    states = scope.states.get(variable, ())
    if isinstance(law, Numeric):
        lines = list(_of_number(variable, law, predictors, scope))
    elif isinstance(law, Multinomial):
        lines = []
        for state, own in zip(states[1:], against_first(predictors)[1:], strict=True):
            lines += _lines(f"log odds({variable} = {state}, against {states[0]}) = ", own, "", scope)
    elif not law.gaps:
        lines = _lines(f"log odds({variable} = {states[1]}) = ", predictors[0], "", scope)
    else:
        assert isinstance(law, Ordinal)
        lines = _lines(f"log odds({variable} is above k) = ", predictors[0], " - threshold[k]", scope)
        lines.append(f"  threshold = {_by_state(states[:-1], law.thresholds[1:-1])}")
    return "\n".join(lines)


def against_first(predictors: Sequence[Predictor]) -> list[Predictor]:
    """Those of a multinomial law, which have the same terms, less the first one. The law stays the same."""
    return [own.with_coefficients(own.coefficients - predictors[0].coefficients) for own in predictors]


def _of_number(variable: Label, law: Numeric, predictors: Sequence[Predictor], scope: Scope) -> Iterator[str]:
    mean, log_sd = predictors
    yield from _lines(f"log({variable}) = " if law.log else f"{variable} = ", mean, " + noise", scope)
    shape = "heavy tails and " if law.tail else ""
    if law.tail and abs(law.skew) >= _SKEWED:
        shape = f"a long {'upper' if law.skew > 0 else 'lower'} tail and "
    if log_sd.terms:
        yield from (f"  {line}" for line in _lines(f"noise has {shape}an SD of exp(", log_sd, ")", scope))
    else:
        yield f"  noise has {shape}an SD of {_number(math.exp(log_sd.intercept))}"
    limits = [f"at least {law.low:g}"] if law.low > -math.inf and not (law.log and law.low <= 0) else []
    limits += [f"at most {law.high:g}"] if law.high < math.inf else []
    if limits:
        yield f"  {variable} is {' and '.join(limits)}"
    if variable in scope.intervals and (unit := _UNITS.get(scope.intervals[variable].kind)):
        yield f"  {variable} is in {unit}"


def _lines(start: str, predictor: Predictor, end: str, scope: Scope) -> list[str]:
    terms = [worded(term, scope) for term in predictor.terms]
    text = _number(predictor.intercept + sum(term.offset for term in terms))
    for term in terms:
        size = _number(abs(term.factor))
        text += f" {'-' if term.factor < 0 else '+'} {'' if size == '1' else f'{size} '}{term.text}"
    return [start + text + end, *(f"  {term.note}" for term in terms if term.note)]


def worded(term: Term, scope: Scope) -> Worded:
    feature = term.feature
    heights = np.array(term.heights, float)
    times = ""
    if term.times is not None:
        slope, name, origin = _line(term.times, scope)
        heights *= slope
        times = f" {_shifted(name, origin)}"
    if feature.width == 1:
        slope, name, origin = _line(feature, scope)
        slope *= float(heights[0])
        if times:
            return Worded(slope, _shifted(name, origin) + times)
        if feature.is_flat and not feature.scores:
            ends = " to ".join(_knots(feature, scope))
            return Worded(slope, name, -slope * origin, f"here {feature.parent} counts only from {ends}")
        return Worded(slope, name, -slope * origin)
    if feature.scores:
        effects = feature.curve(heights)(np.arange(len(feature.scores)))
        name = f"{'slope' if times else 'effect'}[{feature.parent}]"
        return Worded(1.0, name + times, note=f"{name} = {_by_state(scope.states[feature.parent], effects)}")
    name = f"{'slope' if times else 'curve'}({feature.parent})"
    points = _by_state(_knots(feature, scope), np.append(0, heights))
    return Worded(1.0, name + times, note=f"{name} passes through {points}")


def _knots(feature: Feature, scope: Scope) -> list[str]:
    knots = feature.log.inverse(np.array(feature.knots)) if feature.log else np.array(feature.knots)
    if (intervals := scope.intervals.get(feature.parent)) and intervals.kind != "number":
        unit = _DAY if np.diff(knots).min() > 10 * _DAY else 1
        times = intervals.typed((knots / unit).round() * unit).tolist()
        return [str(each).removesuffix(" 00:00:00").removesuffix(", 0:00:00") for each in times]
    digits = 3 + max(int(math.log10(np.abs(knots).max() / np.ptp(knots))), 0)  # as for years
    return [f"{knot:.{digits}g}" if digits > 3 else _number(knot) for knot in knots.tolist()]


def _line(feature: Feature, scope: Scope) -> tuple[float, str, float]:
    """A feature of two knots as a slope, a name, and the value at which it is 0."""
    v = feature.parent
    origin, other = feature.knots
    if feature.scores and set(feature.scores) == {origin, other} and feature.scores.count(other) == 1:
        return 1.0, f"[{v} = {scope.states[v][feature.scores.index(other)]}]", 0.0
    if feature.scores and feature.scores != tuple(scope.states[v]):
        return 1 / (other - origin), f"position({v})", origin
    if feature.log:
        return 1 / (other - origin), f"log({v})", origin
    if v in scope.intervals and scope.intervals[v].kind == "date":
        day = math.floor(origin / _DAY)
        return _DAY / (other - origin), f"days({v} - {np.datetime64(day, 'D')})", origin / _DAY - day
    if v in scope.intervals and scope.intervals[v].kind == "duration":
        return _DAY / (other - origin), f"days({v})", origin / _DAY
    return 1 / (other - origin), str(v), origin


def _shifted(name: str, origin: float) -> str:
    return f"({name} {'-' if origin > 0 else '+'} {_number(abs(origin))})" if origin else name


def _by_state(states: Sequence[Label], values: np.ndarray) -> str:
    values = np.where(np.abs(values) > 1e-9 * np.abs(values).max(), values, 0)
    pairs = zip(states, values.tolist(), strict=True)
    return "{" + ", ".join(f"{state}: {_number(value)}" for state, value in pairs) + "}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 999.5 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
