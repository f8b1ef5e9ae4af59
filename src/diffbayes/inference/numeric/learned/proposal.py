"""Where to put the points: a Gaussian for the noise of each part, fitted to its evidence.

The evidence's residuals are regressed on the noise, and that is repeated under the result (iterated posterior
linearisation: García-Fernández and others, 2015). Two wider Gaussians keep the weights bounded.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from diffbayes.inference.numeric.learned.forwards import Forwards

BLOCKS = 8
"""Of the points. Each is an estimate by itself, so that their spread shows the error."""

_POWERS = (1.0, 0.15, 0.0)  # of the evidence, in each of the three Gaussians
_EIGHTHS = (6, 1, 1)  # of the points


class Points(NamedTuple):
    scores: np.ndarray
    """(dimensions, points), those of each Gaussian together."""
    log_weights: np.ndarray
    blocks: np.ndarray


@lru_cache(64)
def points(dimensions: int, count: int, seed: int) -> Points:
    """Sobol's, spread wider than they should be and weighted for that, so that they reach the tails."""
    if not dimensions:
        return Points(np.zeros((0, 1)), np.zeros(1), np.zeros(1, np.intp))
    levels = _sobol(dimensions + 1, count, seed)
    order = np.argsort(levels[0])
    stretch = 1 + 1 / dimensions
    found = []
    for own in np.split(order, np.cumsum(_EIGHTHS[:-1]) * count // 8):
        ranks = levels[1:, own].argsort(axis=1).argsort(axis=1)
        scores = ndtri((ranks + 0.5) / len(own))
        weights = np.exp((1 - stretch**2) / 2 * (np.square(scores).sum(axis=0) - dimensions))
        weights *= len(own) / count / weights.sum()
        found.append((stretch * scores, np.log(weights), own * BLOCKS // count))
    return Points(*map(np.hstack, zip(*found, strict=True)))


@lru_cache(64)
def _whitened(dimensions: int, count: int) -> np.ndarray:
    """With a mean of exactly 0 and a covariance of exactly 1, so that a regression on them is a product."""
    half = ndtri(_sobol(dimensions, count // 2, 0))
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.hstack([half, -half])


def _sobol(dimensions: int, count: int, seed: int) -> np.ndarray:
    return qmc.Sobol(dimensions, seed=seed).random(count).T.clip(1e-9, 1 - 1e-9)


@dataclass(frozen=True)
class Proposal:
    """For each part, the prior times exp(`pull` x - x `curvature` x / 2)."""

    curvature: np.ndarray
    pull: np.ndarray
    _gaussians: dict[float, tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def fitted(cls, forwards: Forwards, parts: int, dimensions: int, count: int, rounds: int) -> "Proposal":
        proposal = cls(np.zeros((parts, dimensions, dimensions)), np.zeros((parts, dimensions, 1)))
        if not (dimensions and forwards.has_evidence):
            return proposal
        scores = _whitened(dimensions, count)
        for _ in range(rounds):
            mean, root, factor = proposal.gaussian(1.0)
            residuals = forwards.run(mean + root @ scores, for_residuals=True).residuals
            middles = residuals.mean(axis=2, keepdims=True)
            residuals -= middles
            slopes = (residuals.reshape(-1, count) @ scores.T / count).reshape(parts, -1, dimensions)
            unexplained = np.einsum("pfn,pfn->pf", residuals, residuals) / count - np.square(slopes).sum(
                axis=2
            )
            slopes = slopes @ factor.mT
            weighted = (slopes / (1 + unexplained.clip(0))[..., None]).mT
            proposal = cls(weighted @ slopes, weighted @ (slopes @ mean - middles))
        return proposal

    def gaussian(self, power: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its mean; a root of its covariance; and Cholesky's factor of its precision."""
        if power in self._gaussians:
            return self._gaussians[power]
        precision = power * self.curvature
        diagonal = np.einsum("pii->pi", precision)
        diagonal += 1 + 1e-12 * np.abs(diagonal).sum(axis=1, keepdims=True)  # more than rounding takes away
        factor = np.sqrt(precision) if precision.shape[1] == 1 else np.linalg.cholesky(precision)
        root = 1 / factor if precision.shape[1] == 1 else np.linalg.inv(factor).mT
        return self._gaussians.setdefault(power, (root @ (root.mT @ (power * self.pull)), root, factor))

    def noise(self, given: Points) -> tuple[np.ndarray, np.ndarray]:
        """(parts, dimensions, points), and (parts, points) log weights under the prior."""
        dimensions, count = given.scores.shape
        noise = np.empty((len(self.pull), dimensions, count))
        noise[:] = given.scores
        if not self.curvature.any():
            return noise, np.broadcast_to(given.log_weights, noise.shape[::2])
        start = 0
        for power, eighths in zip(_POWERS[:-1], _EIGHTHS, strict=False):
            mean, root, _ = self.gaussian(power)
            own = slice(start, start + eighths * count // 8)
            noise[:, :, own] = mean + root @ given.scores[:, own]
            start = own.stop
        return noise, given.log_weights - self.log_ratios(noise)[0]

    def log_ratios(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over the prior: of the mixture of the three Gaussians, and of the fitted one with its share."""
        tilt = np.einsum("pdn,pdn->pn", noise, self.pull - self.curvature @ noise / 2)
        logs = []
        for power, eighths in zip(_POWERS[:-1], _EIGHTHS, strict=False):
            mean, _, factor = self.gaussian(power)
            log_size = np.log(np.einsum("pii->pi", factor)).sum(axis=1, keepdims=True)
            logs.append(
                power * (tilt - (mean * self.pull).sum(axis=1) / 2) + (math.log(eighths / 8) + log_size)
            )
        fitted, wider = logs
        most = np.maximum(np.maximum(fitted, wider), 0)
        total = np.exp(fitted - most) + np.exp(wider - most) + _EIGHTHS[-1] / 8 * np.exp(-most)
        return most + np.log(total), fitted
