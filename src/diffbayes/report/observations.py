"""What to observe next in a case, and how far each result would move the answer."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from diffbayes.analysis import rank_observations
from diffbayes.analysis.numeric.queries import Queries
from diffbayes.analysis.quantity import Quantity
from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.figures import Figure
from diffbayes.inference.numeric.histogram import histogram
from diffbayes.network import Label
from diffbayes.network.numeric.spread import Spread
from diffbayes.plot.histograms import is_number
from diffbayes.plot.quantities import Quantities
from diffbayes.plot.wording import Chance

_MIN_SHARE = 1e-4  # of the uncertainty, for an observation to be worth listing
_ROUNDING = 1e-9
_TAIL = 0.05  # beyond each end of the middle 90%
_MAX_ASKED_STATES = 6  # the likeliest, where each takes a query


class Result(NamedTuple):
    seen: Label
    chance: float
    answer: Chance
    """The probability after it, or the mean in its place."""
    side: str = ""
    """Of a single number: on which side of it the `chance` lies."""


class Observation(NamedTuple):
    variable: Label
    share: float
    """Of the uncertainty, which it would remove."""
    results: list[Result | None]
    """Those that lower and raise the answer most, each weighed by its chance."""


def best_observations(
    engine: Engine, quantity: Quantity, case: Evidence, candidates: list[Label] | None, most: int
) -> list[Observation]:
    ranked = rank_observations(engine, quantity.target, case, candidates=candidates)
    best = ranked["share"][ranked["share"] >= _MIN_SHARE].head(most)
    found = []
    with Queries(engine) as queries:
        for v, share in best.items():
            is_asked = engine._numeric or is_number(engine.net, v, _MAX_ASKED_STATES)
            results = _asked(queries, quantity, case, v) if is_asked else _joint(engine, quantity, case, v)
            found.append(Observation(v, share, results))
    return found


def _joint(engine: Engine, quantity: Quantity, case: Evidence, variable: Label) -> list[Result | None]:
    joint = np.asarray(engine.joint([variable, quantity.target], case))
    values = quantity.by_state(case)
    yes = joint @ values
    no = joint @ (1 - values)
    chances = joint.sum(axis=1)
    # The second form keeps its digits where the answer is all but certain.
    moves = yes - chances * yes.sum() if quantity.is_mean else yes * no.sum() - no * yes.sum()
    least = _ROUNDING * (np.ptp(values) if quantity.is_mean else yes.sum() * no.sum())
    states = [engine.net.annotations.shown_state(variable, state) for state in engine.net.states[variable]]
    return [
        Result(states[at], chances[at], Chance(yes[at] / chances[at], no[at] / chances[at]))
        if abs(moves[at]) > least
        else None
        for at in (moves.argmin(), moves.argmax())
    ]


def _asked(queries: Queries, quantity: Quantity, case: Evidence, variable: Label) -> list[Result | None]:
    now = queries.answer(case, [quantity.target, variable])
    answer = quantity.read(now)
    results = []
    for seen, held, side in _outcomes(now, case, variable):
        if (after := queries.ask(held, [quantity.target])) is not None:
            chance = _TAIL if side else min(math.exp(after.log_evidence - now.log_evidence), 1)
            # A mean that is all but zero would be called unsettled, though that is of no matter here.
            mean = quantity.is_mean and after._estimate(quantity.target, Figure("mean"), is_quiet=True)
            results.append(Result(seen, chance, Chance(mean[0] if mean else quantity.read(after)), side))
    results.sort(key=lambda result: result.chance * (result.answer.share - answer))
    if not results:
        return [None, None]
    return [
        result if sign * (result.answer.share - answer) > _ROUNDING * abs(answer) else None
        for sign, result in ((-1, results[0]), (1, results[-1]))
    ]


def _outcomes(now: Posterior, case: Evidence, variable: Label) -> Iterator[tuple[Label, Evidence, str]]:
    """A number's two tails beyond its middle 90%; or else the likeliest states."""
    net = case.net
    bars = histogram(now, variable) if is_number(net, variable, _MAX_ASKED_STATES) else None
    if bars is None or math.isnan(bars.low.value + bars.high.value):
        chances = now.array(variable)
        for at in np.argsort(-chances, kind="stable")[:_MAX_ASKED_STATES]:
            seen = net.annotations.shown_state(variable, net.states[variable][at])
            yield seen, case.within(variable, np.arange(len(chances)) == at), ""
        return
    intervals = net.intervals[variable]
    text = Quantities.of(intervals, bars).text
    start, stop = case.ranges.get(variable, (-math.inf, math.inf))
    low = bars.low.value
    high = bars.high.value
    if now.exact and variable in net._numeric and not bars.points:  # a range would leave the closed form
        for value, side in ((low, "lower"), (high, "higher")):
            held = case.without(variable)
            held.observed[variable] = held.numbers[variable] = value
            yield text(value), held, side
        return
    tails = {f"at most {text(low)}": (start, low), f"at least {text(high)}": (high, stop)}
    if low == high:
        tails = {f"below {text(low)}": (start, math.nextafter(low, -math.inf))}
        tails |= {f"above {text(high)}": (math.nextafter(high, math.inf), stop), text(low): (low, high)}
    for seen, ends in tails.items():
        if ends[0] > ends[1]:
            continue
        held = Evidence(net, case)
        if variable not in net._numeric:
            before = Spread(intervals, (start, stop)).shares
            held = case.within(variable, Spread(intervals, ends).shares / np.where(before > 0, before, 1))
        held.ranges[variable] = ends
        yield seen, held, ""
