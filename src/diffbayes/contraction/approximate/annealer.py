"""Population annealing (Hukushima and Iba, 2003), for strong ties that stop Gibbs sampling from mixing.

Particles start at random, and the tables are raised to a power that goes from 0 to 1. At each power the
particles are weighted, resampled if need be, and drawn again one variable at a time.
"""

import math
from typing import Self

import numpy as np

from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.conditionals import Conditionals
from diffbayes.contraction.approximate.sampler import Run, Sampler
from diffbayes.contraction.paths import particle_seconds
from diffbayes.kernels.contraction.particles import log_terms, redraw, systematic

_PILOT_PARTICLES = 32
_PILOT_STEP = 1.0  # the spread of the log weights that one rise in the power may cause
_SWEEP_SECONDS = 3e-5  # Python's part
_RUNS = 40  # that are meant to fit in the time


class Annealer:
    """Only the `sampler`'s cutset is taken from the particles. It draws the rest exactly, given that."""

    def __init__(self, conditionals: Conditionals, sampler: Sampler, powers: np.ndarray) -> None:
        self._conditionals = conditionals
        self._sampler = sampler
        self._powers = powers
        self.uncertain = sampler.uncertain
        steps = conditionals.steps
        rows = {v: row for row, v in enumerate(conditionals.order)}
        self._no_sums = np.zeros(len(rows) + 1, np.int64)
        self._cutset = [rows[v] for v in sampler.cutset]
        scratch = np.diff(steps.table_starts).max() + steps.sizes.max()
        self.particle_bytes = sampler.particle_bytes + len(rows) * sampler.dtype.itemsize + 8 * int(scratch)
        self.particle_seconds = len(powers) * particle_seconds(steps) / 2 + sampler.particle_seconds

    @classmethod
    def of(cls, conditionals: Conditionals, sampler: Sampler, clock: Clock, seed: list[int]) -> Self | None:
        """A pilot run spaces the powers. None if the time allows too few of them."""
        if not set(sampler.cutset) <= set(conditionals.order):
            return None
        pilot = cls(conditionals, sampler, np.ones(1))
        powers = [0.0]
        rng = np.random.default_rng(seed)
        sweeps = clock.left / _RUNS / particle_seconds(conditionals.steps)
        # As many powers as particles, unless Python's part would then take most of the time.
        count = int(min(math.sqrt(max(sweeps, 0)), clock.left / _RUNS / _SWEEP_SECONDS / 4))
        states = pilot._at_random(_PILOT_PARTICLES, rng)
        while powers[-1] < 1:
            if len(powers) > count:
                return None
            logs = log_terms(conditionals.steps, conditionals.logs, states)
            powers.append(min(powers[-1] + _PILOT_STEP / (logs.std() + 1e-9), 1.0))
            states = states.take(
                systematic(np.exp((powers[-1] - powers[-2]) * (logs - logs.max())), rng), axis=1
            )
            pilot._sweep(states, powers[-1], rng)
        spaced = np.interp(np.linspace(0, 1, count + 1), np.linspace(0, 1, len(powers)), powers)
        return cls(conditionals, sampler, spaced[1:])

    def _at_random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        sizes = self._conditionals.steps.sizes[:, None]
        return rng.integers(sizes, size=(len(sizes), count), dtype=self._sampler.dtype)

    def _sweep(self, states: np.ndarray, power: float, rng: np.random.Generator) -> None:
        steps = self._conditionals.steps._replace(values=np.exp(power * self._conditionals.logs))
        redraw(steps, 1, states, np.empty((0, 0)), self._no_sums, rng)

    def run(self, count: int, rng: np.random.Generator) -> Run:
        _, steps, table_logs, log_scale = self._conditionals
        states = self._at_random(count, rng)
        founders = np.arange(count)
        weights = np.full(count, 1 / count)
        before = 0.0
        log_total = log_scale + float(np.log(steps.sizes).sum())
        for power in self._powers.tolist():
            logs = (power - before) * log_terms(steps, table_logs, states) + np.log(weights)
            top = logs.max()
            before = power
            total = np.exp(logs - top, out=weights).sum()
            log_total += top + math.log(total)
            weights /= total
            if count * (weights * weights).sum() > 2 or not weights.all():
                chosen = systematic(weights, rng)
                states[:] = states.take(chosen, axis=1)
                founders = founders[chosen]
                weights[:] = 1 / count
            self._sweep(states, power, rng)
        return Run.of(
            log_total, self._sampler.marginals_given(states[self._cutset], weights, rng), founders, weights
        )
