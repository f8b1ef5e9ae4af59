"""Where grids would be too wide: importance sampling of the noise, from a proposal that is fitted to it.

The proposal moves to the evidence in stages, as in the cross-entropy method (Rubinstein, 1997).
"""

import math
from collections.abc import Container, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from diffbayes.errors import TooLargeError
from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.answer import (
    Answer,
    Estimate,
    Marginal,
    averaged,
    miss_of_probabilities,
    probabilities,
    replicated,
    unknown,
)
from diffbayes.inference.numeric.shapes import Histogram
from diffbayes.inference.numeric.simulation import Run, Simulation
from diffbayes.inference.weights import effective_size
from diffbayes.labels import Label
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import undefined

_PARTS = 16
_VALUES = 2**22  # in all parts together
_GROWTH = 8  # of a second sample, which keeps only a few targets and so needs no more memory
_STAGES = 40
_KEPT = 0.25  # of a stage's rows, in effect
_FULL_COVARIANCE = 200  # dimensions at most
_LEAST_EFFECTIVE = 200  # rows, for errors that can be trusted
_RARE_EVENTS = 3  # that get a sample of their own
_SHARES = (14, 1, 1)  # of the rows: the fitted Gaussian, a wider one, and a widened prior


class _Proposal(NamedTuple):
    """Two wider Gaussians beside the fitted one keep the weights bounded, and show a mode that it missed."""

    mean: np.ndarray
    axes: np.ndarray | None
    stds: np.ndarray

    def noise(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (dimensions, rows) standard normal scores; with the logarithm of prior over proposal."""
        centre = self.mean if self.axes is None else self.axes.T @ self.mean
        wide = math.sqrt(1 + centre @ centre / max(len(centre), 1))
        means = np.column_stack([centre, centre, 0 * centre])
        stds = np.column_stack([self.stds, np.maximum(self.stds, 1), wide + 0 * centre])
        chosen = np.repeat([0, 1, 2], np.array(_SHARES) * scores.shape[1] // sum(_SHARES))
        noise = means[:, chosen] + stds[:, chosen] * scores
        logs = [
            math.log(share / sum(_SHARES))
            - np.log(std).sum()
            - np.square((noise.T - mean) / std).sum(axis=1) / 2
            for share, mean, std in zip(_SHARES, means.T, stds.T, strict=True)
        ]
        log_ratios = -np.square(noise).sum(axis=0) / 2 - logsumexp(logs, axis=0)
        return noise if self.axes is None else self.axes @ noise, log_ratios

    @classmethod
    def fitted(cls, noise: np.ndarray, weights: np.ndarray) -> "_Proposal":
        mean = noise @ weights
        offsets = (noise - mean[:, None]) * np.sqrt(weights)
        widening = 1 + 1 / math.sqrt(len(noise))
        if len(noise) > _FULL_COVARIANCE:
            return cls(mean, None, np.sqrt(widening * np.square(offsets).sum(axis=1)).clip(1e-9))
        variances, axes = np.linalg.eigh(offsets @ offsets.T)
        return cls(mean, axes, np.sqrt(widening * variances.clip(1e-18)))


class Sampler:
    """Of a program that is split. NumPy's warnings are the caller's to silence."""

    def __init__(self, program: Program, seed: int) -> None:
        self._program = program
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._simulation = simulation = Simulation(program)
        told = program.told()
        self._told = [v for v in simulation.noisy if v in told]
        self._order = [*self._told, *(v for v in simulation.noisy if v not in told)]
        self._proposal = _Proposal(np.zeros(len(self._told)), None, np.ones(len(self._told)))
        if self._told:
            self._adapt()

    def _run(self, scores: np.ndarray) -> tuple[Run, np.ndarray, np.ndarray]:
        """With the noise that the evidence depends on, and the logarithm of prior over proposal."""
        noise, log_ratios = self._proposal.noise(scores[: len(self._told)])
        rows = dict(zip(self._order, [*noise, *scores[len(noise) :]], strict=True))
        return self._simulation.run(scores.shape[1], rows.__getitem__), noise, log_ratios

    def _adapt(self) -> None:
        count = 16 * max(256, 4 * min(len(self._told), _FULL_COVARIANCE))
        power = 0.0
        arrivals = 0
        for _ in range(_STAGES):
            run, noise, log_ratios = self._run(self._rng.standard_normal((len(self._order), count)))
            is_possible = (run.log_likelihoods > -np.inf) & (run.violations < np.inf)
            if not is_possible.any():
                return
            allowed = np.quantile(run.violations[is_possible], _KEPT, method="lower")
            kept = is_possible & (run.violations <= allowed)
            power = _next_power(log_ratios[kept], run.log_likelihoods[kept], power)
            weights = _weights(log_ratios[kept] + power * run.log_likelihoods[kept])
            if _effective(weights) > 2 * min(len(noise), _FULL_COVARIANCE):
                self._proposal = _Proposal.fitted(noise[:, kept], weights)
            arrivals += power == 1 and allowed == 0
            if arrivals == 2:
                return

    def runs(self, kept: Container[Label] | None = None, growth: int = 1) -> tuple[list[Run], np.ndarray]:
        """Independent parts, each of Sobol's points with a random shift; and (parts, rows) log weights."""
        count = 2 ** min(max(int(math.log2(growth * _VALUES / _PARTS / len(self._program.steps))), 9), 15)
        dimensions = min(max(len(self._order), 1), qmc.Sobol.MAXDIM)
        points = np.resize(qmc.Sobol(dimensions, seed=self._rng).random(count).T, (len(self._order), count))
        points[dimensions:] = self._rng.permuted(points[dimensions:], axis=1)
        runs = []
        logs = []
        for _ in range(_PARTS):
            run, _, log_ratios = self._run(
                ndtri((points + self._rng.random((len(points), 1))) % 1).clip(-9, 9)
            )
            values = {v: own for v, own in run.values.items() if kept is None or v.variable in kept}
            runs.append(run._replace(values=values))
            logs.append(run.log_weights + log_ratios)
        return runs, np.array(logs)

    def answer(self, targets: Set[Label]) -> Answer:
        """From a second and larger sample, if that is likely to settle what the first does not."""
        answer = self._answer(targets, 1)
        misses = answer.misses().values()
        if answer.is_reliable and len(misses) < _GROWTH and any(1 < miss < _GROWTH / 2 for miss in misses):
            return self._answer(targets, _GROWTH)
        return answer

    def _answer(self, targets: Set[Label], growth: int) -> Answer:
        runs, logs = self._agreeing_runs(targets, growth)
        weights = _weights(logs)
        is_reliable = _effective(weights) >= _LEAST_EFFECTIVE and bool(weights.any(axis=1).all())
        floor = 5 / _effective(weights) if is_reliable else 1.0
        parts = [slice(None), *(range(_PARTS) if is_reliable else [slice(None)] * 2)]
        states = {}
        numbers = {}
        for v in runs[0].values:
            values = np.array([run.values[v] for run in runs])
            if share := weights[~np.isfinite(values)].sum():
                raise undefined(v.variable, share)
            values = np.nan_to_num(values)
            if v.is_state:
                size = self._program.sizes[v]
                counts = [
                    np.bincount(values[at].astype(int).ravel(), weights[at].ravel(), size) for at in parts
                ]
                states[v.variable] = probabilities(
                    replicated(np.array([own / own.sum() for own in counts])), floor
                )
            else:
                whole = v in self._program.whole
                versions = [
                    Histogram.of_values(values[at].ravel(), weights[at].ravel(), whole) for at in parts
                ]
                numbers[v.variable] = Marginal(versions, replicated if is_reliable else unknown, floor)
        log_evidence = _log_mean(logs) if is_reliable else Estimate(_log_mean(logs).value, math.inf)
        return Answer(
            log_evidence, states | self._rare_events(states, log_evidence), numbers, False, is_reliable
        )

    def _rare_events(self, states: dict[Label, Estimate], log_evidence: Estimate) -> dict[Label, Estimate]:
        """The probability of a condition that few rows meet is that of the evidence with it, over without."""
        rare = []
        for step in self._program.computed:
            v = step.output
            is_open_condition = v.is_state and v.variable in states and v not in self._program.weights
            if (
                is_open_condition
                and self._program.sizes[v] == 2
                and miss_of_probabilities(states[v.variable]) > 0.5
            ):
                rare.append(v)
        found = {}
        for v in rare[:_RARE_EVENTS]:
            is_rare = np.arange(2) == states[v.variable].value.argmin()
            held = replace(self._program, weights=self._program.weights | {v: is_rare.astype(float)})
            _, logs = Sampler(held, self._seed + 1).runs(kept=())
            if (logs > -np.inf).any() and _effective(_weights(logs)) >= _LEAST_EFFECTIVE:
                joint = _log_mean(logs)
                value = min(math.exp(joint.value - log_evidence.value), 1.0)
                error = value * math.hypot(joint.error, log_evidence.error)
                before = states[v.variable]
                if (
                    error < before.error.max()
                    and abs(value - before.value.min()) <= error + before.error.max()
                ):
                    found[v.variable] = Estimate(np.where(is_rare, value, 1 - value), np.full(2, error))
        return found

    def resampled(self, count: int, rng: np.random.Generator) -> tuple[dict[Input, np.ndarray], float]:
        """Rows without weights, and how many independent ones the sample that they come from is worth."""
        runs, logs = self._agreeing_runs()
        rows = rng.choice(logs.size, count, p=_weights(logs).ravel())
        values = {v: np.concatenate([run.values[v] for run in runs])[rows] for v in runs[0].values}
        return values, _effective(_weights(logs))

    def _agreeing_runs(
        self, kept: Container[Label] | None = None, growth: int = 1
    ) -> tuple[list[Run], np.ndarray]:
        runs, logs = self.runs(kept, growth)
        for step in self._program.computed:
            if all(step.output in run.undefined for run in runs):
                raise undefined(step.owner, 1)
        if not (logs > -np.inf).any():
            raise TooLargeError(
                "this is too wide for grids, and no sample agreed with the evidence, which may be impossible"
            )
        return runs, logs


def _weights(logs: np.ndarray) -> np.ndarray:
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def _effective(weights: np.ndarray) -> float:
    """Of all parts together."""
    return float(effective_size(weights.ravel()))


def _log_mean(logs: np.ndarray) -> Estimate:
    value, error = averaged(np.exp(logs - logs.max()).mean(axis=1))
    return Estimate(float(logs.max() + np.log(value)), float(error / value))


def _next_power(log_ratios: np.ndarray, log_likelihoods: np.ndarray, power: float) -> float:
    """As much more of the likelihood as leaves enough of the rows in effect."""
    least = _KEPT * _effective(_weights(log_ratios + power * log_likelihoods))
    step = 1 - power
    while step > 1e-300 and _effective(_weights(log_ratios + (power + step) * log_likelihoods)) < least:
        step /= 2
    return 1.0 if step == 1 - power else power + step
