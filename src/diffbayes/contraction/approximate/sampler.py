"""One run of sequential Monte Carlo on a cutset, with the mini-buckets as its proposal."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.approximate.barren import Barren, ranges
from diffbayes.contraction.approximate.bound import WeightedMiniBuckets
from diffbayes.contraction.approximate.particles import Particles, count_states, extend
from diffbayes.contraction.approximate.reduced import Reduced
from diffbayes.contraction.problem import Problem

_ROWS_AT_ONCE = 64
# Rough nanoseconds for one particle.
_STEP_COST, _ENTRY_COST, _AXIS_COST = 10.0, 3.0, 0.5


class Run(NamedTuple):
    log_total: float  # of an unbiased estimate of the sum; -inf if no particle was left
    marginals: np.ndarray  # laid out as the problem's weights
    squares: float  # of the shares of the weight that the descendants of each first particle have, summed


class Sampler:
    """Draws the cutset, then the rest of the `case` from its exact conditionals, then what is `barren`."""

    def __init__(self, problem: Problem, case: Reduced, bound: WeightedMiniBuckets, barren: Barren) -> None:
        graph, self._log_bound, self._cutset = problem.graph, bound.log_bound, len(bound.cutset)
        order, self._steps = bound.proposal()
        given, state_starts = barren.given.tolist(), graph.state_starts
        inner = order + [v for v in given if len(case.states[v]) == 1]
        variables, rows = np.append(np.array(inner, np.int64), barren.variables), np.zeros_like(graph.sizes)
        rows[variables] = np.arange(len(variables))
        self._barren = barren.steps(rows)
        # The barren tables have every state, and those of the mini-buckets only the kept ones.
        self._renumbered = [(rows[v], case.states[v]) for v in given if len(case.states[v]) < graph.sizes[v]]

        places = [state_starts[v] + case.states[v] for v in inner]
        self._sum_starts = np.cumsum([0, *map(len, places), *self._barren.sizes.tolist()])
        self._places = np.concatenate([*places, ranges(state_starts[barren.variables], self._barren.sizes)])
        fixed = [state_starts[v] + kept[0] for v, kept in case.states.items() if len(kept) == 1]
        self._certain = np.array(fixed, np.int64)
        self._dtype = np.dtype(np.uint8 if graph.sizes.max(initial=0) <= 256 else np.int32)
        self.uncertain = np.zeros(state_starts[-1], bool)
        """Flags the states whose probability is not known to be 0 or 1."""
        self.uncertain[self._places] = np.repeat(np.diff(self._sum_starts) > 1, np.diff(self._sum_starts))
        self.particle_bytes = (len(variables) + _ROWS_AT_ONCE) * self._dtype.itemsize + 64
        self.particle_seconds = 1e-9 * sum(
            _STEP_COST * (len(steps.rows) + 1)
            + _ENTRY_COST * float(steps.sizes @ np.diff(steps.table_starts))
            + _AXIS_COST * len(steps.axes)
            for steps in (self._steps, self._barren)
        )

    def run(self, count: int, rng: np.random.Generator) -> Run:
        states, weights = np.zeros((len(self._sum_starts) - 1, count), self._dtype), np.ones(count)
        particles = Particles(states, weights, np.zeros(len(self._places)), self._sum_starts)
        marginals, founders = np.zeros(len(self.uncertain)), np.arange(count)
        log_total, done = self._log_bound, 0
        while done < self._cutset:
            done = extend(self._steps, done, self._cutset, particles, True, rng)
            if not (total := weights.sum()) > 0:
                return Run(-math.inf, marginals, 0.0)
            log_total += math.log(total) - math.log(count)
            weights /= total
            if done < self._cutset:
                chosen = _systematic(weights, rng)
                for start in range(0, done, _ROWS_AT_ONCE):
                    rows = slice(start, min(start + _ROWS_AT_ONCE, done))
                    states[rows] = states[rows].take(chosen, axis=1)
                founders, weights[:] = founders[chosen], 1.0
        weights /= weights.sum()
        count_states(particles, self._cutset)
        extend(self._steps, self._cutset, len(self._steps.rows), particles, False, rng)
        for row, kept in self._renumbered:
            states[row] = kept[states[row]]
        extend(self._barren, 0, len(self._barren.rows), particles, False, rng)
        marginals[self._places] = particles.sums
        marginals[self._certain] = 1.0
        return Run(log_total, marginals, float((np.bincount(founders, weights) ** 2).sum()))


def _systematic(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many particles as there are, each in proportion to its weight."""
    ends = weights.cumsum()
    points = (np.arange(len(ends)) + 1 - rng.random()) / len(ends)
    return np.searchsorted(ends / ends[-1], points)
