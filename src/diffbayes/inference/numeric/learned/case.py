"""The answer for one case."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.inference.numeric.answer import Answer, Estimate, Marginal, replicated, unknown
from diffbayes.inference.numeric.learned.cases import Cases
from diffbayes.inference.numeric.learned.integration import ONE_CASE, Weighed, integrated
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.inference.numeric.learned.proposal import BLOCKS
from diffbayes.inference.numeric.learned.summaries import state_estimates
from diffbayes.inference.numeric.shapes import Histogram
from diffbayes.labels import Label
from diffbayes.network.numeric.program import Known
from diffbayes.network.on_demand import OnDemand
from diffbayes.network.regression.laws import Numeric

_LEAST_EFFECTIVE = 60  # points, for errors that can be trusted


def answer_of(members: Members, known: Known, targets: Sequence[Label], seed: int) -> Answer | None:
    """None if the evidence is impossible."""
    cases = Cases.of_known(members, known)
    for v, (low, high) in cases.ranges.items():
        if isinstance(law := cases.members.each[v].law, Numeric) and (low > law.high or high < law.low):
            return None
    asked = {members.positions[v] for v in targets}
    wanted = np.zeros(cases.states.shape, bool)
    wanted[list(asked)] = True
    split = cases.split(wanted)
    log_evidence = float(split.known_factors().sum())
    last: dict[int, tuple[Weighed, int]] = {}
    for found in integrated(cases, split.parts(), ONE_CASE, asked, seed):
        last |= {place: (found, at) for at, place in enumerate(found.places.tolist())}
    states = {}
    makers: dict[Label, Callable[[], Marginal]] = {}
    variance = 0.0
    is_reliable = True
    for found, at in last.values():
        log_evidence += float(found.log_totals[at])
        if found.log_totals[at] == -np.inf and not found.is_exact:
            raise TooLargeError("no point agreed with the evidence, which may be impossible")
        is_sound = found.is_exact or found.effective[at] >= _LEAST_EFFECTIVE
        is_reliable &= bool(is_sound)
        variance += found.log_errors[at] ** 2
        for v in (v for v in found.variables if v in asked and at in found.having(v)):
            member = members.each[v]
            place = np.searchsorted(found.having(v), at)
            if member.intervals is None:
                values, errors = state_estimates(found, v)
                states[member.name] = Estimate(values[place], errors[place].clip(not is_sound))
            else:
                own = found.numbers(v)[place]
                whole = member.intervals.whole and getattr(member.law, "whole", True)
                makers[member.name] = partial(
                    _marginal, own, found.weights[at], found.blocks, whole, found.effective[at]
                )
    if not log_evidence > -math.inf:
        return None
    for v in (v for v in asked if cases.is_known[v, 0]):
        member = members.each[v]
        states[member.name] = Estimate(np.eye(1, member.size, cases.states[v, 0])[0], np.zeros(member.size))
        if not np.isnan(number := cases.numbers[v, 0]):
            makers[member.name] = partial(Marginal.known, float(number))
    is_exact = all(found.is_exact for found, _ in last.values())
    is_good = all(found.effective[at] >= ONE_CASE.effective for found, at in last.values())
    evidence = Estimate(log_evidence, math.sqrt(variance) if is_reliable else math.inf)
    numbers = OnDemand(makers, {}, partial(_made, makers))
    return Answer(evidence, states, numbers, is_exact, is_reliable, is_rough=is_good)


def _made(makers: Mapping[Label, Callable[[], Marginal]], variable: Label) -> Marginal:
    """No lambda, so that a posterior can be pickled."""
    return makers[variable]()


def _marginal(
    values: np.ndarray, weights: np.ndarray, blocks: np.ndarray, whole: bool, effective: float
) -> Marginal:
    values = values.round() if whole else values
    versions = [Histogram.of_values(values, weights, whole)]
    if effective < _LEAST_EFFECTIVE or not np.bincount(blocks, weights).all():
        return Marginal(versions, unknown, 1.0)
    versions += [
        Histogram.of_values(values[blocks == at], weights[blocks == at], whole) for at in range(BLOCKS)
    ]
    return Marginal(versions, replicated, 1 / effective, is_rough=effective >= ONE_CASE.effective)
