"""How far a named parameter can move before a choice changes.

An option's advantage over the choice is no straight line in a parameter: it may rise above zero and fall
back. So each stretch of the range is cleared as a whole, by Chebyshev interpolation of every advantage, with
a margin for what that misses. A stretch that cannot be cleared is halved, and the nearer half comes first.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from diffbayes.decisions.policy import Policy
from diffbayes.decisions.situation import Question
from diffbayes.decisions.solution import Solution
from diffbayes.errors import ImpossibleEvidenceError, NetworkError
from diffbayes.network import Label

_REACH = 10  # how far a parameter is moved by default, in multiples of its size
_NODES = chebyshev.chebpts1(10)
_FIT = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_DENSE = chebyshev.chebvander(chebyshev.chebpts2(400), len(_NODES) - 1)
_RESOLUTION = 1e-9  # of a turning point, as a share of the range
_SHORTEST = 1e4  # resolutions: a stretch that is not halved again, so that a jump can be passed
_SLACK = 1e-6  # an advantage of this share of its largest size in a stretch may go unnoticed there
_MOST_SOLUTIONS = 600  # on each side; past that, the range ends where it was last cleared


class End(NamedTuple):
    """Of a range, with the first decision that changes beyond it; without one, of what was searched."""

    value: float
    change: str = ""
    opens_a_case: bool = False  # the change is only in a case that the present value rules out


class _Advantages(NamedTuple):
    """Flat, for each option in each case of each decision."""

    values: np.ndarray
    """Zero for the choice itself, in a tie, and in a case that cannot occur."""
    errors: np.ndarray


class Turns:
    """Of the choices in the cases that the best policy meets. Those that need a number are left out."""

    def __init__(self, best: Solution) -> None:
        self._question = best._question
        self._diagram = best.diagram
        policies = ((d, best._of(d)) for d in best.decisions)
        self._policies = {d: policy for d, policy in policies if not policy.partitions}
        if best.decisions and not self._policies:
            raise ValueError(
                "every decision depends on a number that it sees, so any change moves the ends of its "
                "intervals; give that number as evidence"
            )
        self._changes = [
            f"{d}={option}" + " if " * bool(given) + ", ".join(f"{v}={s}" for v, s in given.items())
            for d, policy in self._policies.items()
            for given, probability in zip(best._cases(d), policy.probability.flat, strict=True)
            if probability > 0
            for option in best.diagram.states[d]
        ]
        self._found: dict[tuple[str, float], _Advantages | None] = {}

    def searched(self, name: str, given: tuple[float, float] | None) -> tuple[float, float]:
        """The `given` range or the default one, as far as the diagram allows it."""
        value = self._diagram.named_parameters[name]
        reach = _REACH * (abs(value) or 1)
        low, high = given or (value - reach, max(value + reach, 1.0 if value >= 0 else -math.inf))
        return self._allowed_towards(name, low), self._allowed_towards(name, high)

    def _allowed_towards(self, name: str, limit: float) -> float:
        def is_allowed(value: float) -> bool:
            try:
                moved = self._diagram.with_parameters(**{name: value})
                return bool(not moved.formulas or moved._with_utilities)
            except NetworkError:
                return False

        good = value = self._diagram.named_parameters[name]
        if is_allowed(limit):
            return limit
        step = _RESOLUTION * abs(limit - value)
        for usual in (end for end in (0.0, 1.0) if min(value, limit) <= end <= max(value, limit)):
            if is_allowed(usual) and not is_allowed(usual + math.copysign(step, limit - value)):
                return usual
        while abs(limit - good) > step:
            middle = (good + limit) / 2
            good, limit = (middle, limit) if is_allowed(middle) else (good, middle)
        rounded = round(good, -math.floor(math.log10(step)) - 2)
        return rounded if is_allowed(rounded) else good

    def end(self, name: str, limit: float) -> End:
        start = self._diagram.named_parameters[name]
        end = End(limit)
        resolution = _RESOLUTION * abs(limit - start)
        stops = [limit]  # of the stretches that are still to be cleared, the nearest last
        self._found = {}
        while stops and self._changes and len(self._found) < _MOST_SOLUTIONS:
            if abs(stops[-1] - start) <= 2 * resolution + 4 * math.ulp(start):
                start = stops.pop()
                continue
            points = (start + (stops[-1] - start) * (_NODES + 1) / 2).tolist()
            at = next((at for at, x in enumerate(points) if not self._lead(x, name) <= 0), None)
            if at is None:
                is_short = abs(stops[-1] - start) < _SHORTEST * resolution
                if is_short or self._is_clear([self._advantages(x, name) for x in points]):
                    start = stops.pop()
                else:
                    stops.append((start + stops[-1]) / 2)
                continue
            good, bad = [start, *points][at : at + 2]
            end = self._turn(name, good, bad, resolution)
            stops = [end.value]
        return End(start) if stops and self._changes else end

    def _turn(self, name: str, good: float, bad: float, resolution: float) -> End:
        """Where the best rival at `bad` draws level. Another may do so sooner."""
        from scipy.optimize import brentq

        def advantage(value: float) -> float:
            found = self._advantages(value, name)
            return math.inf if found is None else found.values[rival] or -math.ulp(0)

        if (there := self._advantages(bad, name)) is None:
            return End(good)
        rival = there.values.argmax()
        if advantage(good) < 0:
            good = brentq(advantage, good, bad, xtol=resolution, disp=False)
        return End(good, self._changes[rival])

    def _is_clear(self, found: list[_Advantages | None]) -> bool:
        values, errors = (np.array(each) for each in zip(*filter(None, found), strict=True))
        coefficients = _FIT @ values
        missed = 2 * np.abs(coefficients[-2:]).sum(axis=0)
        allowed = _SLACK * np.abs(values).max(axis=0) + 4 * errors.max(axis=0)
        return bool(((_DENSE @ coefficients).max(axis=0) + missed <= allowed).all())

    def _lead(self, value: float, name: str) -> float:
        """Of the best rival. NaN if there is no solution."""
        found = self._advantages(value, name)
        return math.nan if found is None else float(found.values.max())

    def _advantages(self, value: float, name: str) -> _Advantages | None:
        if (name, value) not in self._found:
            try:
                self._found[name, value] = self._against(Solution(self._moved({name: value})))
            except (NetworkError, ImpossibleEvidenceError):
                self._found[name, value] = None
        return self._found[name, value]

    def _moved(self, values: Mapping[str, float]) -> Question:
        diagram = self._diagram.with_parameters(**values)
        return self._question._replace(diagram=diagram, case=self._question.case.on(diagram._at_random))

    def _against(self, other: Solution) -> _Advantages | None:
        if not other.proven or other.error == math.inf:
            return None
        found = [_compared(policy, other._of(d)) for d, policy in self._policies.items()]
        return _Advantages(*(np.concatenate(each) for each in zip(*found, strict=True)))


def _compared(ours: Policy, theirs: Policy) -> _Advantages:
    """Where theirs needs more than ours, the largest advantage counts."""
    extra = tuple(v for v in theirs.parents if v not in ours.parents)
    scope: tuple[Label, ...] = (*ours.parents, *extra)

    def spread(table: np.ndarray) -> np.ndarray:
        order = [theirs.parents.index(v) for v in scope if v in theirs.parents]
        absent = [at for at, v in enumerate(scope) if v not in theirs.parents]
        table = np.expand_dims(table.transpose(*order, -1), absent)
        return np.broadcast_to(table, (*ours.choices.shape, *table.shape[len(ours.parents) :]))

    chosen = ours.choices.reshape(*ours.choices.shape, *[1] * (len(extra) + 1))
    values, errors, rounding = map(spread, (theirs.values, theirs.errors, theirs.rounding))
    advantages = values - np.take_along_axis(values, chosen, -1)
    is_apart = np.abs(advantages) > rounding + np.take_along_axis(rounding, chosen, -1)
    advantages = np.where(is_apart, advantages, 0)
    errors = errors + rounding
    axes = tuple(range(len(ours.parents), len(scope)))
    return _Advantages(*(each.max(axis=axes)[ours.probability > 0].ravel() for each in (advantages, errors)))
