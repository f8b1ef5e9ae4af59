"""How an answer follows a named parameter, found by asking again with other values of it."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import Any

from scipy.special import logit

from diffbayes.analysis.numeric.queries import Queries
from diffbayes.analysis.quantity import Quantity
from diffbayes.errors import NetworkError
from diffbayes.inference import Evidence, Posterior
from diffbayes.inference.figures import Figure
from diffbayes.network import Label

# Of a step, and of its effect on the score: far above the answers' errors, yet too short for much of a bend.
_EXACT_STEP = 1e-5
_SHORT_STEP = 0.04
_LONG_STEP = 0.2
_ERRORS_A_STEP = 10
_SHORTENINGS = 5
_SECANTS = 20


class NamedParameters:
    """Differences are taken of a score: a probability's log odds, or a mean in standard deviations."""

    digits = 6
    """With which a value is shown."""

    def __init__(self, queries: Queries, case: Evidence, quantity: Quantity, posterior: Posterior) -> None:
        self.values: dict[Any, float] = dict(getattr(case.net, "named_parameters", {}))
        self._queries = queries
        self._case = case
        self._quantity = quantity
        answer, self._error = quantity.estimate(posterior)
        self._answer = answer
        self._is_odds = not quantity.is_mean and 0 < answer < 1
        self._unit = answer * (1 - answer) if self._is_odds else 1.0
        if quantity.is_mean:
            std, _ = posterior._estimate(quantity.target, Figure("std"), is_quiet=True)
            self._unit = std or abs(answer) or 1
        clear = _ERRORS_A_STEP * self._error / self._unit
        self._step = _EXACT_STEP if posterior.exact else min(max(clear, _SHORT_STEP), _LONG_STEP)
        self._tolerance = self._step**2 if posterior.exact else max(self._error / self._unit, _SHORT_STEP**2)

    def described(self, name: Any) -> tuple[Label, Label, str]:
        """Its `variable`, `state` and `given` in the frame of `sensitivity`."""
        return name, "", "parameter"

    def size(self, name: Any) -> float:
        """What a change in it is measured against."""
        return abs(self.values[name])

    def answer(self, name: Any, value: float) -> float:
        """NaN if the network does not allow that value, or if the evidence is then impossible."""
        with suppress(NetworkError):
            changed = self.values | {name: value}
            posterior = self._queries.ask(self._case, [self._quantity.target], named_parameters=changed)
            return math.nan if posterior is None else self._quantity.read(posterior)
        return math.nan

    def _gain(self, answer: float) -> float:
        if self._is_odds:
            return float(logit(min(answer, 1)) - logit(self._answer))
        return (answer - self._answer) / self._unit

    def _changes(self, name: Any, step: float, measure: Callable[[float], float]) -> list[float]:
        """From a step below, and to a step above. A value that is not allowed has none."""
        changes = (sign * measure(self.answer(name, self.values[name] + sign * step)) for sign in (-1, 1))
        return [change for change in changes if not math.isnan(change)]

    def derivative(self, name: Any) -> float:
        """NaN where the answer jumps; but for a whole value that acts in steps, the mean change for one."""
        slope = self._slope(name)
        if abs(slope) > 0 or not float(self.values[name]).is_integer():
            return slope
        changes = self._changes(name, 1, lambda answer: answer - self._answer)
        return fmean(changes) + 0.0 if changes else math.nan

    def _slope(self, name: Any) -> float:
        step = self._step * (abs(self.values[name]) or 1)
        for _ in range(_SHORTENINGS):
            gains = self._changes(name, step, self._gain)
            largest = max(map(abs, gains), default=math.inf)
            if largest <= 4 * self._step:
                slope = self._unit * fmean(gains) / step + 0.0
                if 0 < abs(slope) < (error := self._error / step):
                    message = f"the derivative by {name!r} is lost in its error of {error:.2g}"
                    warnings.warn(message, RuntimeWarning, stacklevel=2)
                return slope
            step *= self._step / largest if largest < math.inf else 0.01
        return math.nan

    def reaching(self, name: Any, goal: float, derivative: float) -> float:
        """A value that gives the `goal`, by secants from the present one. NaN if they find none."""
        value = self.values[name]
        wanted = self._gain(goal)
        gain = 0.0
        slope = derivative / self._unit
        step = wanted / slope if slope else math.nan
        for _ in range(_SECANTS):
            if abs(gain - wanted) <= self._tolerance:
                return value
            if not math.isfinite(step):
                break
            found = self._gain(self.answer(name, value + step))
            if not abs(found - wanted) < abs(gain - wanted):
                step = step / 2 if found != gain else math.nan
                continue
            value += step
            step *= (wanted - found) / (found - gain)
            gain = found
        return math.nan
