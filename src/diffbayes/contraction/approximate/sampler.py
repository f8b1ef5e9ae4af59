"""One run of sequential Monte Carlo on a cutset, with the mini-buckets as its proposal."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.approximate.barren import Barren
from diffbayes.contraction.approximate.bound import WeightedMiniBuckets
from diffbayes.contraction.approximate.layout import Layout
from diffbayes.contraction.approximate.reduced import Reduced
from diffbayes.contraction.paths import particle_seconds
from diffbayes.contraction.problem import Problem
from diffbayes.kernels.contraction.particles import Particles, count_states, extend, systematic

_ROWS_AT_ONCE = 64


class Run(NamedTuple):
    log_total: float  # of an unbiased estimate of the sum; -inf if no particle was left
    marginals: np.ndarray  # laid out as the problem's weights
    squares: float  # of the shares of the weight that the descendants of each first particle have, summed

    @classmethod
    def of(cls, log_total: float, marginals: np.ndarray, founders: np.ndarray, weights: np.ndarray) -> "Run":
        return cls(log_total, marginals, float((np.bincount(founders, weights) ** 2).sum()))


class Sampler:
    """Draws the cutset, then the rest of the `case` from its exact conditionals, then what is `barren`."""

    def __init__(self, problem: Problem, case: Reduced, bound: WeightedMiniBuckets, barren: Barren) -> None:
        self._log_bound = bound.log_bound
        self._cutset = len(bound.cutset)
        order, self._steps = bound.proposal()
        self.cutset = bound.cutset
        self._rows = {v: row for row, v in enumerate(order)}
        layout = self._layout = Layout(problem.graph, case, order, barren)
        self.uncertain = layout.uncertain
        self.dtype = layout.dtype
        self.particle_bytes = (layout.rows + _ROWS_AT_ONCE) * layout.dtype.itemsize + 64
        self.particle_seconds = particle_seconds(self._steps) + particle_seconds(layout.barren)

    def run(self, count: int, rng: np.random.Generator) -> Run:
        particles = self._layout.particles(count)
        log_total, founders = self._draw_cutset(particles, rng)
        if log_total == -math.inf:
            return Run(log_total, np.zeros(len(self.uncertain)), 0.0)
        return Run.of(log_total, self._complete(particles, rng), founders, particles.weights)

    def draw(self, variables: list[int], count: int, rng: np.random.Generator) -> np.ndarray:
        """(variables, count) joint states from one run, as positions among the kept states."""
        particles = self._layout.particles(count)
        if self._draw_cutset(particles, rng)[0] == -math.inf:
            return particles.states[: len(variables)]
        extend(self._steps, self._cutset, len(self._steps.rows), particles, False, rng)
        return particles.states[[self._rows[v] for v in variables]][:, systematic(particles.weights, rng)]

    def marginals_given(
        self, cutset: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """From another method's states of the `cutset`, whose `weights` add up to 1."""
        particles = self._layout.particles(len(weights))._replace(weights=weights)
        particles.states[: self._cutset] = cutset
        return self._complete(particles, rng)

    def _draw_cutset(self, particles: Particles, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """The logarithm of an estimate of the sum, and the first particle from which each descends."""
        count = len(particles.weights)
        founders = np.arange(count)
        states = particles.states
        weights = particles.weights
        log_total = self._log_bound
        done = 0
        while done < self._cutset:
            done = extend(self._steps, done, self._cutset, particles, True, rng)
            if not (total := weights.sum()) > 0:
                return -math.inf, founders
            log_total += math.log(total) - math.log(count)
            weights /= total
            if done < self._cutset:
                chosen = systematic(weights, rng)
                for start in range(0, done, _ROWS_AT_ONCE):
                    rows = slice(start, min(start + _ROWS_AT_ONCE, done))
                    states[rows] = states[rows].take(chosen, axis=1)
                founders = founders[chosen]
                weights[:] = 1.0
        weights /= weights.sum()
        return log_total, founders

    def _complete(self, particles: Particles, rng: np.random.Generator) -> np.ndarray:
        count_states(particles, self._cutset)
        extend(self._steps, self._cutset, len(self._steps.rows), particles, False, rng)
        for row, kept in self._layout.renumbered:
            particles.states[row] = kept[particles.states[row]]
        extend(self._layout.barren, 0, len(self._layout.barren.rows), particles, False, rng)
        return self._layout.marginals(particles.sums)
