"""Averages of a regression's predictions, freed of the bias that smoothing leaves, and their errors.

The correction is a weighted sum of the residuals that each unit has when it is left out of the fit. The
weights balance the terms between the rows at hand and those predicted for (Hirshberg and Wager, 2021).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.causal.regression import Regression, Units

_LEAST_FREEDOM = 0.02  # of a unit's residual, when the fit all but passes through it
_FEW_EVENTS = 5


class Corrected(NamedTuple):
    """Each has a line for each average."""

    shifts: np.ndarray  # to add to the averages
    weights: np.ndarray  # the derivatives by each row's target
    influences: np.ndarray  # of each row's noise
    doubts: np.ndarray  # the variance of the bias that is left, from terms that could not be balanced


class Estimates(NamedTuple):
    values: np.ndarray
    variances: np.ndarray
    freedoms: np.ndarray  # the degrees of freedom of the variances


def corrected(fit: Regression, gradients: np.ndarray) -> Corrected:
    """For averages with these (averages, terms) derivatives by the coefficients."""
    mean = fit.mean(fit.design)
    gram = fit.gram()
    doubted = fit.doubted_variances()
    slopes = fit.slope(mean)
    scales = np.sqrt(fit.weights * slopes)
    residuals = scales / slopes * (fit.target - mean)
    root = fit.root(gram, fit.variances)
    wide = fit.root(gram, doubted)
    whitened = root @ fit.design * scales
    balancing = gradients @ wide.T @ wide @ fit.design * scales
    balancing, rescaled = _left_out(whitened, fit.units, balancing, residuals)
    weights = balancing + (gradients @ root.T - balancing @ whitened.T) @ whitened
    imbalances = gradients - (weights * scales) @ fit.design.T
    return Corrected(
        balancing @ residuals, weights * scales / slopes, weights * rescaled, imbalances**2 @ doubted
    )


def _left_out(
    whitened: np.ndarray, units: Units, lines: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With H the hat matrix within clusters: `lines` over I - H, and `residuals` over its root.

    The first is what leaving a cluster out does to its residuals. The second gives them the variance of the
    noise (Bell and McCaffrey, 2002).
    """
    lines = lines.copy()
    residuals = residuals.copy()
    sizes = np.bincount(units.clusters)[units.clusters]
    order = np.argsort(units.clusters, kind="stable")
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        if size == 1:
            axes = np.ones((len(rows), 1, 1))
            leverages = (np.einsum("ij,ij->j", whitened, whitened) / units.copies)[rows]
        else:
            axes, roots, _ = np.linalg.svd(whitened.T[rows], full_matrices=False)
            leverages = roots**2
        free = (1 - leverages).clip(_LEAST_FREEDOM)
        for values, power in ((lines, 1), (residuals[None], 0.5)):
            along = np.einsum("cra,lcr->lca", axes, values[:, rows]) * (free**-power - 1)
            values[:, rows] += np.einsum("cra,lca->lcr", axes, along)
    return lines, residuals


def with_errors(
    values: np.ndarray, influences: np.ndarray, parts: Sequence[Corrected], units: Units
) -> Estimates:
    """`influences` are those of sampling the cases, to which each of the `parts` adds that of its noise.

    Where a few units carry the weight, they alone show the noise, and it has few degrees of freedom.
    """
    counts = units.counts
    sampled = units.totals(influences + sum(part.influences for part in parts)) ** 2 @ (1 / counts)
    variances = sampled + sum(part.doubts for part in parts)
    freedoms = np.full(len(values), counts.sum() - 1)
    for part in parts:
        loads = (units.totals(part.weights**2) + units.totals(part.weights) ** 2) / counts
        carrying = loads.sum(axis=1) ** 2 / (loads**2 @ (1 / counts)).clip(np.finfo(float).tiny)
        freedoms = np.minimum(
            freedoms, (carrying - 1).clip(1) * (variances / sampled.clip(1e-300)).clip(1, 1e3) ** 2
        )
    return Estimates(values, variances, freedoms)


def of_chances(chances: np.ndarray, margins: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The arms' chances and their differences from the first, with Wilson's and Newcombe's intervals.

    `margins` are half the plain intervals of both. An arm with hardly an event shows no noise, so there its
    number of `rows` decides.
    """
    chances = chances.clip(0, 1)
    own = margins[: len(chances)]
    of_differences = margins[len(chances) :]
    noise = (chances * (1 - chances)).clip(1e-12)
    spread = np.maximum(own**2 / noise, np.where(rows * noise < _FEW_EVENTS, 1.96**2 / rows, 0))
    half = np.sqrt(spread * noise + spread**2 / 4)
    ends = ((chances + spread / 2 + [[-1], [1]] * half) / (1 + spread)).clip(0, 1)
    correlations = (own[0] ** 2 + own[1:] ** 2 - of_differences**2) / (2 * own[0] * own[1:]).clip(1e-300)
    later = np.abs(ends - chances)[:, 1:]
    first = np.abs(ends - chances)[::-1, :1]
    reach = np.sqrt((later**2 + first**2 - 2 * correlations.clip(-1, 1) * later * first).clip(0))
    differences = chances[1:] - chances[0]
    return np.append(chances, differences), np.hstack(
        [ends, (differences + [[-1], [1]] * reach).clip(-1, 1)]
    ).T


def pooled(each: Sequence[Estimates]) -> Estimates:
    """Over several fillings of the gaps, by Rubin's rules."""
    if len(each) == 1:
        return each[0]
    values, variances, freedoms = np.array(each).transpose(1, 0, 2)
    within = variances.mean(axis=0)
    between = (1 + 1 / len(each)) * values.var(axis=0, ddof=1)
    share = between / (within + between)
    freedom = 1 / (share**2 / (len(each) - 1) + (1 - share) ** 2 / freedoms.mean(axis=0))
    return Estimates(values.mean(axis=0), within + between, freedom)
