"""Drawing the unknowns of some parts from standard normal noise, parents first, and weighing the knowns."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.learned.cases import Cases, Parts, known_likelihood
from diffbayes.inference.numeric.learned.members import Drawn, Member
from diffbayes.kernels.analysis.curves import add_curve
from diffbayes.network.regression.laws import Numeric
from diffbayes.network.regression.predictors import Curve, Log, Predictor
from diffbayes.runtime import warmup

_FARTHEST = 1e6  # of a residual
_COST = 6  # nanoseconds that the kernel saves for each point of a term

_Read = dict[tuple[Input, Log | None], np.ndarray]
_allowance = warmup.Allowance(1e9, add_curve.is_on_disk)  # type: ignore[attr-defined]


class _Open(NamedTuple):
    """A term at the `places` where the input of its `curve` is drawn, and so has these `rows` of draws."""

    curve: Curve
    places: np.ndarray
    rows: np.ndarray
    factors: np.ndarray
    """What the term's other input gives there."""
    times: "_Open | None" = None
    """If that is drawn too."""


class _Sum(NamedTuple):
    """A predictor in some parts."""

    known: np.ndarray
    open_terms: list[_Open]


class _Step(NamedTuple):
    v: int
    parts: np.ndarray
    is_drawn: bool
    sums: list[_Sum]


class Pass(NamedTuple):
    drawn: dict[int, Drawn]
    """Each is for the parts in which its variable is unknown."""
    log_likelihoods: np.ndarray
    """(parts, points)."""
    residuals: np.ndarray
    """(parts, factors, points), if asked for. The likelihood is roughly that of standard normal ones."""


class Forwards:
    """What does not depend on the noise is worked out once. NumPy's warnings are the caller's to silence."""

    def __init__(self, cases: Cases, parts: Parts, kept: Collection[int]) -> None:
        """The variables that are `kept` get the chances of their states too."""
        members = cases.members
        self._cases = cases
        self._parts = parts
        self._kept = kept
        self._ever_unknown = set(members.in_order(parts.unknown))
        self._places = parts.unknown.cumsum(axis=1) - 1
        self._dimensions = np.empty(parts.unknown.shape, np.intp)
        self._dimensions[members.order] = parts.unknown[members.order].cumsum(axis=0) - 1
        is_weighed = parts.active & ~parts.unknown
        soft = [*cases.likelihoods, *cases.ranges]
        is_weighed[soft] = parts.active[soft]
        self._factors = is_weighed.cumsum(axis=0) - 1
        self.has_evidence = bool(is_weighed.any())
        self._steps = []
        for v in members.in_order(parts.active):
            for is_drawn in (True, False):
                if len(at := np.flatnonzero(parts.active[v] & (parts.unknown[v] == is_drawn))):
                    sums = [self._sum(each, at) for each in members.each[v].predictors]
                    self._steps.append(_Step(v, at, is_drawn, sums))

    def _sum(self, predictor: Predictor, at: np.ndarray) -> _Sum:
        found = _Sum(np.full(len(at), predictor.intercept), [])
        for term in predictor.terms:
            (effect, is_open), *others = (self._known(curve, at) for curve in term.curves)
            times, is_other_open = others[0] if others else (np.ones(len(at)), False)
            if is_open is False and is_other_open is False:
                found.known[:] += effect * times
                continue
            found.known[:] += np.where(is_open | is_other_open, 0, effect * times)
            curve = term.curves[0]
            other = term.curves[-1]
            if len(places := np.flatnonzero(is_open > is_other_open)):
                found.open_terms.append(self._open(curve, at, places, times))
            if others and len(places := np.flatnonzero(is_other_open > is_open)):
                found.open_terms.append(self._open(other, at, places, effect))
            if others and len(places := np.flatnonzero(is_open & is_other_open)):
                both = [self._open(each, at, places, np.ones(len(at))) for each in term.curves]
                found.open_terms.append(both[0]._replace(times=both[1]))
        return found

    def _known(self, curve: Curve, at: np.ndarray) -> tuple[np.ndarray, Any]:
        """Its effect in these parts; and where that means nothing, since its input is unknown."""
        v = self._cases.members.positions[curve.input.variable]
        values = (
            self._parts.states[v, at]
            if curve.input.is_state
            else self._cases.numbers[v, self._parts.rows[at]]
        )
        return curve(values), v in self._ever_unknown and self._parts.unknown[v, at]

    def _open(self, curve: Curve, at: np.ndarray, places: np.ndarray, factors: np.ndarray) -> _Open:
        v = self._cases.members.positions[curve.input.variable]
        return _Open(curve, places, self._places[v, at[places]], factors[places])

    def _read(self, curve: Curve, drawn: dict[int, Drawn], read: _Read) -> np.ndarray:
        """The draws of its input, after its `log`."""
        if (key := (curve.input, curve.log)) not in read:
            v = self._cases.members.positions[curve.input.variable]
            if curve.input.is_state:
                drawn[v] = with_states(self._cases.members.each[v], drawn[v])
            values: Any = drawn[v].states if curve.input.is_state else drawn[v].numbers
            read[key] = curve.log.of(values) if curve.log else values
        return read[key]

    def _argument(
        self, own: _Sum, drawn: dict[int, Drawn], read: _Read, points: int, is_compiled: bool
    ) -> np.ndarray:
        if not own.open_terms:
            return own.known[:, None]
        total = own.known[:, None].repeat(points, axis=1)
        for curve, places, rows, factors, times in own.open_terms:
            values = self._read(curve, drawn, read)
            if is_compiled and not times:
                add_curve(total, places, values, rows, factors, curve.knots, curve.points, curve.heights)
                continue
            other = (
                times.curve.at(self._read(times.curve, drawn, read)[times.rows])
                if times
                else factors[:, None]
            )
            total[places if len(places) < len(total) else slice(None)] += curve.at(values[rows]) * other
        return total

    def _runs_compiled(self, points: int) -> bool:
        """Only for tables, so that a question about one case never waits for the kernel."""
        if len(self._cases) == 1:
            return False
        cost = (
            _COST
            * points
            * sum(len(term.rows) for step in self._steps for own in step.sums for term in own.open_terms)
        )
        is_covered = _allowance.covers(cost)
        _allowance.spent += cost if is_covered else np.inf
        return not is_covered

    def run(self, noise: np.ndarray, *, for_residuals: bool = False) -> Pass:
        """On (parts, dimensions, points) noise."""
        cases = self._cases
        count, _, points = noise.shape
        factors = self._factors.max(initial=-1) + 1 if for_residuals else 0
        found = Pass({}, np.zeros((count, points)), np.zeros((count, factors, points)))
        read: _Read = {}
        is_compiled = self._runs_compiled(points)
        for step in self._steps:
            v = step.v
            at = step.parts
            member = cases.members.each[v]
            rows = self._parts.rows[at]
            arguments = [self._argument(own, found.drawn, read, points, is_compiled) for own in step.sums]
            if step.is_drawn:
                likelihood = cases.likelihoods[v][:, rows, None] if v in cases.likelihoods else None
                own = member.drawn(
                    noise[at, self._dimensions[v, at]],
                    arguments,
                    likelihood,
                    cases.ranges.get(v),
                    v in self._kept,
                )
                found.drawn[v] = own if v in self._kept else own._replace(chances=None)
                if (logs := own.log_likelihood) is None:
                    continue
            elif for_residuals and isinstance(member.law, Numeric):
                number = cases.numbers[v, rows][:, None]
                # In SDs near the points' usual one, or those with the widest noise would seem to fit best.
                usual = arguments[1].mean(axis=1, keepdims=True)
                log_sd = arguments[1].clip(usual - 0.2, usual + 0.2)
                found.residuals[at, self._factors[v, at]] = member.law.misfit(number, arguments[0], log_sd)
                continue
            else:
                states = self._parts.states[v, at][:, None]
                logs = member.log_density(states, cases.numbers[v, rows][:, None], *arguments)
                if v in cases.likelihoods:
                    logs = logs + known_likelihood(cases, v, states, rows[:, None])
            if for_residuals:
                found.residuals[at, self._factors[v, at]] = np.sqrt(-2 * logs.clip(-50, 0))
            else:
                found.log_likelihoods[at if len(at) < count else slice(None)] += logs
        np.nan_to_num(found.residuals, copy=False).clip(-_FARTHEST, _FARTHEST, out=found.residuals)
        found.log_likelihoods[np.isnan(found.log_likelihoods)] = -np.inf
        return found


def with_states(member: Member, drawn: Drawn) -> Drawn:
    """Those of a number are found only if something reads them."""
    if drawn.states is not None:
        return drawn
    assert member.intervals is not None
    assert drawn.numbers is not None
    return drawn._replace(states=np.searchsorted(member.intervals.borders[1:-1], drawn.numbers, "right"))
