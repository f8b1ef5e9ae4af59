"""Members whose tables are trained on the conditional likelihood, P(class | features).

The network is naive Bayes within latent classes. Each table is a common one, tilted by a slope on the
feature's value or by a factor for each category. With one latent class a class that is logistic regression,
and with more its boundaries bend. Features that repeat each other share one say.
"""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.families import MIN_PROBABILITY
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.splitting import uniform
from diffbayes.network import DAG
from diffbayes.runtime.jit import kernel, subroutine

_LATENT_CLASSES, _MAX_GROUPS = 8, 40
_BATCH = 32
_EPOCHS, _STEPS = 24, (240, 5000)  # half as many without latent classes
_LEARNING_RATE = 0.08
_PRECISION = 1.0  # of the prior on the slope of a feature of typical relevance
_FIRST_SPREAD = 0.5
_MARGINAL_SWEEPS = 10


class _Design(NamedTuple):
    """For each state of the usable features, the line of coefficients that it uses and the factor on that."""

    starts: np.ndarray  # of each feature's states
    lines: np.ndarray
    factors: np.ndarray
    frequencies: np.ndarray


class _Schedule(NamedTuple):
    rows: np.ndarray  # (steps, batch)
    rate: float
    decay: float  # the prior's precision, for one row


def fit_conditional(
    fine: FineData, relevance: np.ndarray, rng: np.random.Generator, latent: bool
) -> tuple[PackedNetwork, np.ndarray]:
    """The member, and the log-odds that it loses by taking the common prior.

    The less a feature's `relevance`, the more its tables are held together.
    """
    data, design = fine.data, _design(fine, relevance)
    each = int(np.clip(_MAX_GROUPS // data.classes, 2, _LATENT_CLASSES)) if latent else 1
    owners, lines = np.repeat(np.arange(data.classes), each), design.lines.max(initial=-1) + 2
    spread = _FIRST_SPREAD / math.sqrt(max(len(fine.usable), 1)) if latent else 0.0
    coefficients = rng.normal(0, spread, (lines, len(owners))).astype(np.float32)
    coefficients[-1] = np.log(fine.class_shares[owners])

    steps = int(np.clip(_EPOCHS * len(data) / _BATCH, *_STEPS)) // (1 if latent else 2)
    running = np.cumsum(data.weights)
    picks = np.searchsorted(running, (np.arange(steps * _BATCH) + 0.5) * running[-1] / (steps * _BATCH))
    schedule = _Schedule(rng.permutation(picks).reshape(steps, -1), _LEARNING_RATE, _PRECISION / running[-1])
    seed = rng.integers(2**63, size=1, dtype=np.uint64)
    _descend(coefficients, np.ascontiguousarray(fine.states.T), data.labels, design, schedule, seed)

    tilted, logs = _as_tables(coefficients.astype(np.float64), design, _MARGINAL_SWEEPS)
    logs = logs.reshape(data.classes, each)
    of_classes = np.logaddexp.reduce(logs, axis=1)
    prior = (np.exp(logs - of_classes[:, None]) * fine.prior[:, None]).ravel().clip(MIN_PROBABILITY)
    tables = dict(zip(fine.usable.tolist(), np.split(tilted, design.starts[1:-1]), strict=False))
    for at in set(range(len(fine.nominal))) - set(tables):
        tables[at] = fine.frequencies[fine.span(at)].repeat(
            data.classes if fine.isolated[at] else len(owners)
        )
    structure = DAG(dict.fromkeys(range(len(tables)), ()))
    member = PackedNetwork.pack(fine.bins, structure, tables, fine.isolated, owners, prior)
    return member, of_classes - np.log(fine.class_shares)


def _design(fine: FineData, relevance: np.ndarray) -> _Design:
    sizes, nominal = fine.bins.sizes[fine.usable], fine.nominal[fine.usable]
    is_kept = np.isin(np.arange(len(fine.nominal)), fine.usable).repeat(fine.bins.sizes)
    reach = np.sqrt(relevance[fine.usable] + 0.01 * relevance.mean() + 1e-12)
    reach /= np.sqrt((reach**2).sum() / max(len(reach), 1))
    starts, is_category = np.cumsum([0, *sizes]), nominal.repeat(sizes)
    is_new = is_category.copy()
    is_new[starts[:-1]] = True
    factors = np.where(is_category, 1.0, fine.places[is_kept]) * reach.repeat(sizes)
    return _Design(starts, np.cumsum(is_new) - 1, factors.astype(np.float32), fine.frequencies[is_kept])


@kernel
def _descend(
    coefficients: np.ndarray,
    states: np.ndarray,
    labels: np.ndarray,
    design: _Design,
    schedule: _Schedule,
    seed: np.ndarray,
) -> None:
    """Adam, at a rate that falls to zero. The last line of `coefficients` has the groups' constants."""
    (lines, groups), (steps, batch), count = coefficients.shape, schedule.rows.shape, states.shape[1]
    each, gradient = groups // (labels.max() + 1), np.zeros_like(coefficients)
    means, squares = np.zeros(lines * groups, np.float32), np.zeros(lines * groups, np.float32)
    used, factors = np.full(count + 1, lines - 1, np.uint32), np.ones(count + 1, np.float32)
    scores, flat, flat_gradient = np.empty(groups, np.float32), coefficients.ravel(), gradient.ravel()
    for step in range(steps):
        for row in schedule.rows[step]:
            for feature in range(count):
                state = design.starts[feature] + states[row, feature]
                if (
                    states[row, feature] < 0
                ):  # a fixed stand-in would let the classes be told by what is missing
                    state = _draw_state(design, feature, seed)
                used[feature], factors[feature] = (
                    design.lines[np.uint64(state)],
                    design.factors[np.uint64(state)],
                )
            for group in range(groups):
                scores[group] = 0
            for at in range(count + 1):
                line, factor = used[at], factors[at]
                for group in range(groups):
                    scores[group] += factor * coefficients[line, group]
            _to_slopes(scores, labels[row] * each, each)
            for at in range(count + 1):
                line, factor = used[at], factors[at]
                for group in range(groups):
                    gradient[line, group] += factor * scores[group]
        decay = np.float32(schedule.decay * batch)
        for at in range((lines - 1) * groups):
            flat_gradient[at] += decay * flat[at]
        unbiased = math.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        rate = np.float32(schedule.rate * (1 - step / steps) * unbiased)
        for at in range(len(flat)):
            slope, flat_gradient[at] = flat_gradient[at] + np.float32(1e-12), 0
            means[at] += np.float32(0.1) * (slope - means[at])
            squares[at] += np.float32(0.01) * (slope * slope - squares[at])
            flat[at] -= rate * means[at] / (np.sqrt(squares[at]) + np.float32(0.1))


@subroutine
def _draw_state(design: _Design, feature: int, seed: np.ndarray) -> int:
    state, left = design.starts[feature], uniform(seed)
    while state + 1 < design.starts[feature + 1] and left > design.frequencies[state]:
        state, left = state + 1, left - design.frequencies[state]
    return state


@subroutine
def _to_slopes(scores: np.ndarray, first: int, count: int) -> None:
    """From the groups' scores to the log loss's derivatives by them. The true class's start at `first`."""
    top, total, own = scores[0], np.float32(0), np.float32(0)
    for group in range(len(scores)):
        top = max(top, scores[group])
    for group in range(len(scores)):
        scores[group] = np.exp(max(scores[group] - top, np.float32(-25)))
        total += scores[group]
    for group in range(first, first + count):
        own += scores[group]
    for group in range(len(scores)):
        scores[group] *= np.float32(1) / total - np.float32(first <= group < first + count) / own


@kernel
def _as_tables(coefficients: np.ndarray, design: _Design, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """The tables (states, groups) and the groups' log-probabilities, of a network with that posterior.

    Many networks have it, since a factor on a state cancels if all groups share it. They differ once a value
    is missing, so proportional fitting looks for the one whose features are as frequent as in the rows.
    """
    groups, starts = coefficients.shape[1], design.starts
    tables, logs = np.empty((len(design.lines), groups)), coefficients[-1].copy()
    for state in range(len(tables)):
        for group in range(groups):
            tilt = design.factors[state] * coefficients[design.lines[state], group]
            tables[state, group] = design.frequencies[state] * math.exp(min(max(tilt, -40.0), 40.0))
    shares, sums = np.empty(groups), np.empty(groups)
    for sweep in range(sweeps + 1):
        for feature in range(len(starts) - 1):
            top = logs.max()
            for group in range(groups):
                shares[group], sums[group] = math.exp(logs[group] - top), 0.0
            total = shares.sum()
            for state in range(starts[feature], starts[feature + 1]):
                found = 0.0
                for group in range(groups):
                    found += shares[group] * tables[state, group]
                scale = design.frequencies[state] * total / found if sweep else 1.0
                for group in range(groups):
                    tables[state, group] *= scale
                    sums[group] += tables[state, group]
            for group in range(groups):
                logs[group] += math.log(sums[group])
            for state in range(starts[feature], starts[feature + 1]):
                for group in range(groups):
                    tables[state, group] = max(tables[state, group] / sums[group], MIN_PROBABILITY)
    return tables, logs
