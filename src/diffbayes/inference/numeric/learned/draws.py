"""Draws from posteriors: by resampling where the evidence depends on them, and else from their parents."""

import warnings
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.inference.numeric.learned.cases import Cases, Parts
from diffbayes.inference.numeric.learned.forwards import Forwards, with_states
from diffbayes.inference.numeric.learned.integration import EACH_CELL, ONE_CASE, Weighed, integrated
from diffbayes.inference.numeric.learned.members import Members

_SIMULATED_ROWS = 8192
_POOL = ONE_CASE._replace(points=(2**14,))
_MOST_POOLS = 64  # for one part, and as many more as the rows would need if all points counted


def completed(cases: Cases, rng: np.random.Generator) -> Cases:
    """With one draw for the unknowns of each row."""
    filled = _to_fill(cases)
    with np.errstate(all="ignore"):
        for start, block in cases.blocks():
            for found in integrated(block, block.split().parts(), EACH_CELL, (), int(rng.integers(4))):
                below = found.weights.cumsum(axis=1)
                points = (below[:, :-1] < rng.random((len(below), 1))).sum(axis=1)
                for v in found.variables:
                    having = found.having(v)
                    _copy(
                        found, v, (np.arange(len(having)), points[having]), filled, start + found.rows[having]
                    )
        return _forwards(filled, rng)


@lru_cache(1)
def simulated(members: Members) -> Cases:
    """Some thousands of rows without evidence, always the same."""
    nothing = Cases.of(members, np.full((len(members.each), _SIMULATED_ROWS), -1), {})
    return completed(nothing, np.random.default_rng(0))


def sample_of(case: Cases, count: int, rng: np.random.Generator) -> Cases | None:
    """So many draws for one row. None if its evidence is impossible."""
    filled = _to_fill(case.take(np.zeros(count, np.intp)))
    split = case.split()
    parts = split.parts()
    with np.errstate(all="ignore"):
        if not split.known_factors().sum() > -np.inf:
            return None
        for at in range(len(parts.rows)):
            if not _resample(case, parts.take(np.array([at])), filled, rng):
                return None
        return _forwards(filled, rng)


def _resample(case: Cases, part: Parts, filled: Cases, rng: np.random.Generator) -> bool:
    """From pool after pool of points, so that few rows repeat. Says whether the part is possible."""
    left = len(filled)
    pools = _MOST_POOLS + 4 * left // _POOL.points[0]
    least = -(-left // pools)
    while left:
        *_, found = integrated(case, part, _POOL, (), int(rng.integers(2**31)))
        if found.log_totals[0] == -np.inf:
            if found.is_exact:
                return False
            raise TooLargeError("no point agreed with the evidence, which may be impossible")
        if least > found.effective[0]:
            message = "this evidence is hard to draw from, so many rows repeat"
            warnings.warn(message, RuntimeWarning, stacklevel=5)
            least = left
        count = int(min(max(found.effective[0] / 4, least), left))
        points = rng.choice(found.weights.shape[1], count, p=found.weights[0])
        for v in found.variables:
            _copy(found, v, (0, points), filled, np.arange(left - count, left))
        left -= count
    return True


def _to_fill(cases: Cases) -> Cases:
    return replace(cases, states=cases.states.copy(), numbers=cases.numbers.copy(), likelihoods={}, ranges={})


def _copy(found: Weighed, v: int, points: tuple[Any, np.ndarray], filled: Cases, rows: np.ndarray) -> None:
    filled.states[v, rows] = found.states(v)[points]
    if filled.members.has_number[v]:
        filled.numbers[v, rows] = found.numbers(v)[points]


def _forwards(cases: Cases, rng: np.random.Generator) -> Cases:
    """Fills, in place, the unknowns that nothing known depends on."""
    for _, block in cases.blocks():
        unknown = ~block.is_known
        parts = Parts(np.arange(len(block)), unknown, unknown, block.states)
        noise = rng.standard_normal((len(block), unknown.sum(axis=0).max(initial=0), 1))
        for v, drawn in Forwards(block, parts, ()).run(noise).drawn.items():
            block.states[v, unknown[v]] = np.asarray(with_states(cases.members.each[v], drawn).states).ravel()
            if drawn.numbers is not None:
                block.numbers[v, unknown[v]] = drawn.numbers.ravel()
    return replace(cases)
