"""For parts that their proposal fits badly: sequential Monte Carlo from that to the posterior.

Each stage takes in a little more of the weights, resamples, and moves the points by Crank and Nicolson's
steps (Del Moral, Doucet and Jasra, 2006; Cotter and others, 2013). The blocks of points never meet.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from diffbayes.inference.numeric.learned.forwards import Forwards
from diffbayes.inference.numeric.learned.proposal import BLOCKS, Points, Proposal
from diffbayes.inference.weights import effective_size, resampled

_MOVES = 3  # in a stage
_KEPT = 0.5  # of the points, in effect, by a stage's weights
_ACCEPTED = 0.3  # of the moves, at which their length aims
_STEPS = 0.5 ** np.arange(0, 24, 0.75)  # of what is left of the weights, among which a stage chooses


class Annealed(NamedTuple):
    noise: np.ndarray
    """(parts, dimensions, points), block after block, all of one weight."""
    log_totals: np.ndarray
    """(parts, blocks)."""
    has_arrived: np.ndarray
    """Whether the part's last stage was no leap."""


def annealed(forwards: Forwards, proposal: Proposal, count: int, passes: int, seed: int) -> Annealed:
    """All parts get the same random numbers, so that none depends on the others."""
    rng = np.random.default_rng(seed)
    parts, dimensions, _ = proposal.pull.shape
    order = np.argsort(np.arange(count) % BLOCKS, kind="stable")
    start = Points(rng.standard_normal((dimensions, count)), np.zeros(count), order)
    mean, root, _ = proposal.gaussian(1.0)

    def judged(noise: np.ndarray) -> np.ndarray:
        """The logarithms of the posterior over the proposal, and of that over its fitted Gaussian."""
        mixture, fitted = proposal.log_ratios(noise)
        return np.array([(forwards.run(noise).log_likelihoods - mixture).clip(-1e200), mixture - fitted])

    noise = proposal.noise(start)[0][:, :, order]
    logs = judged(noise)
    power = np.zeros((parts, 1))
    length = np.full((parts, 1, 1), 0.5)
    log_totals = np.zeros((parts, BLOCKS))
    for left in reversed(range(passes // _MOVES)):
        step = _next_step(logs[0], 1 - power)
        has_arrived = step == 1 - power
        step = step if left else 1 - power
        power = np.where(step == 1 - power, 1, power + step)
        by_block = (step * logs[0]).reshape(parts, BLOCKS, -1)
        sums = logsumexp(by_block, axis=2, keepdims=True)
        log_totals += sums[..., 0] - np.log(count / BLOCKS)
        places = resampled(np.exp(by_block - sums), count // BLOCKS, rng.random((BLOCKS, 1)))
        chosen = (places + count // BLOCKS * np.arange(BLOCKS)[:, None]).reshape(parts, 1, count)
        noise = np.take_along_axis(noise, chosen, 2)
        logs = np.take_along_axis(logs, chosen.swapaxes(0, 1), 2)
        for _ in range(_MOVES):
            fresh = root @ rng.standard_normal((dimensions, count))
            moved = mean + np.sqrt(1 - length**2) * (noise - mean) + length * fresh
            new = judged(moved)
            is_taken = np.log(rng.random(count)) < power * (new[0] - logs[0]) + new[1] - logs[1]
            noise = np.where(is_taken[:, None], moved, noise)
            logs = np.where(is_taken, new, logs)
            length = (length * np.exp(2 * (is_taken.mean(axis=1) - _ACCEPTED))[:, None, None]).clip(max=1)
    return Annealed(noise, log_totals, has_arrived[:, 0])


def _next_step(logs: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The largest that keeps enough of the possible points in effect."""
    logs = logs - logs.max(axis=1, keepdims=True)
    enough = _KEPT * np.sum(logs > -1e100, axis=1, keepdims=True)
    low = np.zeros(left.shape, int)  # by bisection: the steps before this one are too large
    for reach in (16, 8, 4, 2, 1):
        weights = np.exp(left * _STEPS[low + reach - 1] * logs)
        low += reach * (effective_size(weights)[:, None] < enough)
    return left * _STEPS[low]
