"""Gibbs sampling, for cases too far from any proposal for importance weights.

It is only used where every joint state is possible, so that chains can start anywhere and reach anything.
Whether they do is checked: a chain must forget, in the second half of its run, where it was in the first.
"""

import math
import threading
from typing import NamedTuple, Self

import numpy as np

from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.layout import Layout
from diffbayes.contraction.approximate.tally import UNSEEN, t_quantile
from diffbayes.contraction.paths import particle_seconds
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.kernels.contraction.particles import Steps, redraw
from diffbayes.runtime.threads import thread_count, thread_map

_CHAINS = 32  # for each thread
_SUM_BYTES = 48  # for each state and chain: two halves, and room to compare them
_TURN_SECONDS = 1e-3
_BURN_IN = 0.2  # of the time
_FEWEST_TURNS = 8  # in each half
_SIGNIFICANT = 3.5  # standard errors
_MOST_STUCK = 0.1  # of the states


class Averages(NamedTuple):
    marginals: np.ndarray
    errors: np.ndarray


class _Half(NamedTuple):
    means: np.ndarray  # (states, chains)
    turns: int


class Chains:
    """Half of them start at random, and half at some of the given `draws`, (variables, count)."""

    def __init__(
        self, steps: Steps, layout: Layout, draws: np.ndarray, threads: int, seed: list[int]
    ) -> None:
        self._steps = steps
        self._layout = layout
        self._rngs = [np.random.default_rng([*seed, thread]) for thread in range(threads)]
        self._states = [self._start(draws, rng) for rng in self._rngs]
        # The barren variables are drawn once a turn, and should take no more than half of it.
        self._sweeps = math.ceil(
            max(particle_seconds(layout.barren), _TURN_SECONDS / _CHAINS) / particle_seconds(steps)
        )

    @classmethod
    def of(
        cls, steps: Steps, layout: Layout, limits: Limits, draws: np.ndarray, seed: list[int]
    ) -> Self | None:
        """None if memory is short."""
        each = _CHAINS * (_SUM_BYTES * len(layout.places) + layout.rows * layout.dtype.itemsize)
        threads = int(min(thread_count(limits.threads), 0.75 * limits.memory / each))
        return cls(steps, layout, draws, threads, seed) if threads else None

    def _start(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        states = self._layout.particles(_CHAINS).states
        count = len(draws)
        states[:count, ::2] = rng.integers(self._steps.sizes[:, None], size=(count, _CHAINS // 2))
        states[:count, 1::2] = rng.choice(draws, _CHAINS // 2, axis=1)
        return states

    def run(self, clock: Clock) -> Averages | None:
        """Go on until the clock ends. None if the chains have not mixed in that time."""
        stopped = threading.Event()

        def halves(thread: int) -> list[_Half]:
            return [self._advance(thread, clock.until(share), stopped) for share in (_BURN_IN, 0.5, 1.0)][1:]

        parts = thread_map(halves, range(len(self._rngs)), len(self._rngs), stopped)
        if min(half.turns for part in parts for half in part) < _FEWEST_TURNS:
            return None
        first, second = (np.hstack([part[at].means for part in parts]) for at in range(2))
        draws = _CHAINS * sum(half.turns for part in parts for half in part)
        means, errors, is_stuck = _compare(first, second)
        if is_stuck[: self._layout.sum_starts[len(self._steps.rows)]].mean() > _MOST_STUCK:
            return None
        spread = np.zeros(len(self._layout.uncertain))
        spread[self._layout.places] = np.minimum(errors + UNSEEN / draws, np.maximum(means, 1 - means))
        return Averages(self._layout.marginals(means), spread * self._layout.uncertain)

    def _advance(self, thread: int, clock: Clock, stopped: threading.Event) -> _Half:
        layout = self._layout
        states = self._states[thread]
        rng = self._rngs[thread]
        sums = np.zeros((len(layout.places), _CHAINS))
        turns = 0
        took = 0.0
        while (left := clock.left) > took and not stopped.is_set():
            redraw(self._steps, self._sweeps, states, sums, layout.sum_starts, rng)
            own = states.copy() if layout.renumbered else states
            for row, kept in layout.renumbered:
                own[row] = kept[own[row]]
            redraw(layout.barren, 1, own, sums, layout.sum_starts, rng)
            turns = turns + 1
            took = left - clock.left
            if not thread:
                clock.report()
        sums[: layout.sum_starts[len(self._steps.rows)]] /= self._sweeps
        sums /= max(turns, 1)
        return _Half(sums, turns)


def _compare(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the halves' means by state and chain: the estimates, their errors, and where chains are stuck.

    What a chain's halves have in common is its own bias. That does not average out, so it adds to the error.
    """
    chains = first.shape[1]
    means = (first.mean(axis=1) + second.mean(axis=1)) / 2
    first = first - means[:, None]
    second = second - means[:, None]
    lasting = np.einsum("sc,sc->s", first, second) / chains
    variance = (np.einsum("sc,sc->s", first, first) + np.einsum("sc,sc->s", second, second)) / (2 * chains)
    is_stuck = lasting > variance * math.tanh(_SIGNIFICANT / math.sqrt(chains)) + 1e-12  # Fisher's z
    deviation = np.sqrt(np.maximum(variance + lasting, 0) / 2 / (chains - 1))
    errors = t_quantile(chains - 1) * deviation + 2 * np.sqrt(np.where(is_stuck, lasting, 0.0))
    return np.minimum(means, 1.0), errors, is_stuck
