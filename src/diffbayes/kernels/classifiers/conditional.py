"""Gradient descent on the conditional likelihood."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Bytes2, Codes, Floats, Floats2, Ints, Ints2, Singles2, Words
from diffbayes.kernels.classifiers.families import MIN_PROBABILITY
from diffbayes.kernels.classifiers.splitting import uniform
from diffbayes.kernels.jit import kernel, subroutine


class Design(NamedTuple):
    """For each state of the usable features, the line of coefficients that it uses and the factor on that."""

    starts: Ints  # of each feature's states
    lines: Ints
    factors: Annotated[np.ndarray, np.float32, 1]
    frequencies: Floats


class Schedule(NamedTuple):
    rows: Ints2  # (steps, batch)
    rate: float
    decay: float  # the prior's precision, for one row


@kernel
def descend(
    coefficients: Singles2,
    states: Bytes2,
    labels: Codes,
    design: Design,
    schedule: Schedule,
    seed: Words,
) -> None:
    """Adam, at a rate that falls to zero. The last line of `coefficients` has the groups' constants."""
    lines, groups = coefficients.shape
    steps, batch = schedule.rows.shape
    count = states.shape[1]
    each = groups // (labels.max() + 1)
    gradient = np.zeros_like(coefficients)
    means = np.zeros(lines * groups, np.float32)
    squares = np.zeros(lines * groups, np.float32)
    used = np.full(count + 1, lines - 1, np.uint32)
    factors = np.ones(count + 1, np.float32)
    scores = np.empty(groups, np.float32)
    flat = coefficients.ravel()
    flat_gradient = gradient.ravel()
    for step in range(steps):
        for row in schedule.rows[step]:
            for feature in range(count):
                state = design.starts[feature] + states[row, feature]
                if (
                    states[row, feature] < 0
                ):  # a fixed stand-in would let the classes be told by what is missing
                    state = _draw_state(design, feature, seed)
                used[feature] = design.lines[np.uint64(state)]
                factors[feature] = design.factors[np.uint64(state)]
            for group in range(groups):
                scores[group] = 0
            for at in range(count + 1):
                line = used[at]
                factor = factors[at]
                for group in range(groups):
                    scores[group] += factor * coefficients[line, group]
            _to_slopes(scores, labels[row] * each, each)
            for at in range(count + 1):
                line = used[at]
                factor = factors[at]
                for group in range(groups):
                    gradient[line, group] += factor * scores[group]
        decay = np.float32(schedule.decay * batch)
        for at in range((lines - 1) * groups):
            flat_gradient[at] += decay * flat[at]
        unbiased = math.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        rate = np.float32(schedule.rate * (1 - step / steps) * unbiased)
        for at in range(len(flat)):
            slope = flat_gradient[at] + np.float32(1e-12)
            flat_gradient[at] = 0
            means[at] += np.float32(0.1) * (slope - means[at])
            squares[at] += np.float32(0.01) * (slope * slope - squares[at])
            flat[at] -= rate * means[at] / (np.sqrt(squares[at]) + np.float32(0.1))


@subroutine
def _draw_state(design: Design, feature: int, seed: np.ndarray) -> int:
    state = design.starts[feature]
    left = uniform(seed)
    while state + 1 < design.starts[feature + 1] and left > design.frequencies[state]:
        left -= design.frequencies[state]
        state += 1
    return state


@subroutine
def _to_slopes(scores: np.ndarray, first: int, count: int) -> None:
    """From the groups' scores to the log loss's derivatives by them. The true class's start at `first`."""
    top = scores[0]
    total = np.float32(0)
    own = np.float32(0)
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
def as_tables(coefficients: Floats2, design: Design, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """The tables (states, groups) and the groups' log-probabilities, of a network with that posterior.

    Many networks have it, since a factor on a state cancels if all groups share it. They differ once a value
    is missing, so proportional fitting looks for the one whose features are as frequent as in the rows.
    """
    groups = coefficients.shape[1]
    starts = design.starts
    tables = np.empty((len(design.lines), groups))
    logs = coefficients[-1].copy()
    for state in range(len(tables)):
        for group in range(groups):
            tilt = design.factors[state] * coefficients[design.lines[state], group]
            tables[state, group] = design.frequencies[state] * math.exp(min(max(tilt, -40.0), 40.0))
    shares = np.empty(groups)
    sums = np.empty(groups)
    for sweep in range(sweeps + 1):
        for feature in range(len(starts) - 1):
            top = logs.max()
            for group in range(groups):
                shares[group] = math.exp(logs[group] - top)
                sums[group] = 0.0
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
