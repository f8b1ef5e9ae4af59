"""A regression in words and numbers."""

import math
from collections.abc import Sequence

import numpy as np

from diffbayes.formulas.meaning import Scope
from diffbayes.labels import Label
from diffbayes.network.regression.laws import Law, Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Predictor, Term

_DAY = 86400


def equation(variable: Label, law: Law, predictors: Sequence[Predictor], scope: Scope) -> str:
    """A line for each predictor, to three digits."""
    states = scope.states.get(variable, ())
    if isinstance(law, Numeric):
        return _of_number(variable, law, predictors, scope)
    if not isinstance(law, Ordinal):
        sums = (_sum(each, scope) for each in predictors)
        return "\n".join(f"log odds({variable} = {s}) = {own}" for s, own in zip(states, sums, strict=True))
    if not law.gaps:
        return f"log odds({variable} = {states[1]}) = {_sum(predictors[0], scope)}"
    thresholds = _by_state(states[:-1], law.thresholds[1:-1])
    return f"log odds({variable} is above k) = {_sum(predictors[0], scope)} - {thresholds}[k]"


def _of_number(variable: Label, law: Numeric, predictors: Sequence[Predictor], scope: Scope) -> str:
    mean, log_sd = predictors
    shapes = ["heavy tails"] if law.tail and abs(law.skew) < 0.3 else []
    shapes += [f"a long {'upper' if law.skew > 0 else 'lower'} tail"] if law.tail and not shapes else []
    spread = f"exp({_sum(log_sd, scope)})" if log_sd.terms else _number(math.exp(log_sd.intercept))
    lines = [
        f"{f'log({variable})' if law.log else variable} = {_sum(mean, scope)} + noise",
        f"noise has {''.join(f'{each} and ' for each in shapes)}an SD of {spread}",
    ]
    limits = [f"at least {law.low:g}"] * (law.low > -math.inf) + [f"at most {law.high:g}"] * (
        law.high < math.inf
    )
    return "\n".join([*lines, f"{variable} is {' and '.join(limits)}"] if limits else lines)


def _sum(predictor: Predictor, scope: Scope) -> str:
    intercept = predictor.intercept
    parts = []
    for term in predictor.terms:
        factor, text, offset = _term(term, scope)
        intercept += offset
        size = "" if factor is None else f"{_number(abs(factor))} "
        parts.append(f" {'-' if factor is not None and factor < 0 else '+'} {size}{text}")
    return _number(intercept) + "".join(parts)


def _term(term: Term, scope: Scope) -> tuple[float | None, str, float]:
    """A factor, if it has one; what that multiplies; and what it adds to the intercept."""
    feature = term.feature
    if feature.width == 1:
        slope, name, origin = _line(feature, scope)
        slope *= term.heights[0]
        if term.times is None:
            return slope, name, -slope * origin
        factor: float | None = slope
        text = _shifted(name, origin)
    elif feature.scores:
        effects = feature.effect(np.array(term.heights), np.arange(len(feature.scores)))
        factor, text = None, f"{_by_state(scope.states[feature.parent], effects)}[{feature.parent}]"
    else:
        factor, text = None, f"curve({feature.parent})"
    if term.times is not None:
        slope, name, origin = _line(term.times, scope)
        factor, text = (1.0 if factor is None else factor) * slope, f"{text} {_shifted(name, origin)}"
    return factor, text, 0.0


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
    if v in scope.intervals and scope.intervals[v].kind != "number":
        return _DAY / (other - origin), f"days({v})", origin / _DAY
    return 1 / (other - origin), str(v), origin


def _shifted(name: str, origin: float) -> str:
    return f"({name} {'-' if origin > 0 else '+'} {_number(abs(origin))})" if origin else name


def _by_state(states: Sequence[Label], values: np.ndarray) -> str:
    pairs = zip(states, values.round(9).tolist(), strict=True)
    return "{" + ", ".join(f"{state}: {_number(value)}" for state, value in pairs) + "}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"
