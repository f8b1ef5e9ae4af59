"""Drawing the unknowns of some parts from standard normal noise, parents first, and weighing the knowns."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.learned.cases import Cases, Parts, known_likelihood
from diffbayes.inference.numeric.learned.members import Drawn, Member
from diffbayes.network.regression.laws import Numeric
from diffbayes.network.regression.predictors import Predictor

_FARTHEST = 1e6  # of a residual


class _Sum(NamedTuple):
    """A predictor in some parts: what its known terms add up to, and each other with the places it is in."""

    known: np.ndarray
    open_terms: list[tuple[Any, np.ndarray | slice, np.ndarray]]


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
        positions = self._cases.members.positions
        found = _Sum(np.full((len(at), 1), predictor.intercept), [])
        for term in predictor.terms:
            if self._ever_unknown.isdisjoint(positions[each.variable] for each in term.inputs):
                found.known[:] += term({each: self._known(each, at) for each in term.inputs})
                continue
            is_open = self._parts.unknown[positions[term.inputs[0].variable], at]
            for each in term.inputs[1:]:
                is_open = is_open | self._parts.unknown[positions[each.variable], at]
            if (count := np.count_nonzero(is_open)) == len(at):
                found.open_terms.append((term, slice(None), at))
                continue
            closed = np.flatnonzero(~is_open) if count else slice(None)
            found.known[closed] += term({each: self._known(each, at[closed]) for each in term.inputs})
            if count:
                found.open_terms.append((term, np.flatnonzero(is_open), at[is_open]))
        return found

    def _known(self, each: Input, at: np.ndarray) -> np.ndarray:
        v = self._cases.members.positions[each.variable]
        if each.is_state:
            return self._parts.states[v, at][:, None]
        return self._cases.numbers[v, self._parts.rows[at]][:, None]

    def _read(self, each: Input, at: np.ndarray, drawn: dict[int, Drawn], is_open: bool) -> np.ndarray:
        v = self._cases.members.positions[each.variable]
        if v not in drawn:
            return self._known(each, at)
        own = drawn[v]
        if each.is_state and own.states is None:
            own = drawn[v] = with_states(self._cases.members.each[v], own)
        values: Any = own.states if each.is_state else own.numbers
        if is_open:
            return values if len(at) == len(values) else values[self._places[v, at]]
        return np.where(self._parts.unknown[v, at, None], values[self._places[v, at]], self._known(each, at))

    def _arguments(self, step: _Step, drawn: dict[int, Drawn], points: int) -> list[np.ndarray]:
        arguments = []
        for known, open_terms in step.sums:
            total = known.repeat(points, axis=1) if open_terms else known
            for term, places, at in open_terms:
                is_open = len(term.inputs) == 1
                total[places] += term({each: self._read(each, at, drawn, is_open) for each in term.inputs})
            arguments.append(total)
        return arguments

    def run(self, noise: np.ndarray, *, for_residuals: bool = False) -> Pass:
        """On (parts, dimensions, points) noise."""
        cases = self._cases
        count, _, points = noise.shape
        factors = self._factors.max(initial=-1) + 1 if for_residuals else 0
        found = Pass({}, np.zeros((count, points)), np.zeros((count, factors, points)))
        for step in self._steps:
            v, at = step.v, step.parts
            member = cases.members.each[v]
            rows = self._parts.rows[at]
            arguments = self._arguments(step, found.drawn, points)
            if step.is_drawn:
                likelihood = cases.likelihoods[v][:, rows, None] if v in cases.likelihoods else None
                own = member.drawn(
                    noise[at, self._dimensions[v, at]], arguments, likelihood, cases.ranges.get(v)
                )
                found.drawn[v] = own if v in self._kept else own._replace(chances=None)
                if (logs := own.log_likelihood) is None:
                    continue
            elif for_residuals and isinstance(member.law, Numeric):
                number = cases.numbers[v, rows][:, None]
                found.residuals[at, self._factors[v, at]] = member.law.misfit(number, *arguments)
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
