"""Gaps in what is adjusted for, filled several times over.

A marker for "missing" would leave those rows unadjusted, and a plain regression would flatten the curves and
products that the outcome follows. So a gap takes the value of a similar row, chosen by how well that explains
its own row's cause and outcome (Bartlett and others, 2015).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.causal.basis import Basis, Block
from diffbayes.causal.regression import Regression, Units, first_families

_FEWEST = 5  # fillings; up to the most, one for each percent of the rows that have a gap
_MOST = 20
_CANDIDATES = 20
_BLUR = 0.15
_TELLING_BENDS = 3
_SETTLED = 0.02  # each sweep leaves of the start's error about the share that is missing
_MOST_SWEEPS = 24
_NEW_TERMS_EVERY = 4  # sweeps, until the chain has settled


class Witness(NamedTuple):
    """A variable that depends on those with gaps, and so tells of them."""

    target: np.ndarray
    known: np.ndarray
    is_logistic: bool
    is_outcome: bool  # it depends on the cause too
    telling: np.ndarray  # the rows whose likelihood it is part of


def fillings(
    cause: Block, others: Sequence[Block], witnesses: Sequence[Witness], weights: np.ndarray, units: Units
) -> Iterator[list[Block]]:
    """The `others` without gaps. The rows must be in an order that their values decide."""
    blocks = [cause, *others]
    gappy = [at for at, block in enumerate(blocks) if at and len(block.bends) and not block.known.all()]
    if not gappy:
        yield list(others)
        return
    rng = np.random.default_rng(0)
    gaps = np.array([~blocks[at].known for at in gappy])
    count = int(np.clip(100 * np.average(gaps.any(axis=0), weights=weights), _FEWEST, _MOST))
    missing = np.average(gaps, axis=1, weights=weights).max()
    settling = int(np.clip(np.log(_SETTLED) / np.log(missing), _NEW_TERMS_EVERY, _MOST_SWEEPS)) + 1
    spacing = 1 + settling // 5
    basis = Basis.of(blocks, len(weights))
    for at, gap in zip(gappy, gaps, strict=True):
        donors = rng.choice(len(gap), gap.sum(), p=weights * ~gap / (weights @ ~gap))
        basis.columns[np.ix_(basis.owners == at, gap)] = blocks[at].columns[:, donors]
    for sweep in range(-settling, count * spacing):
        if sweep < 0 and (sweep == -settling or sweep % _NEW_TERMS_EVERY == _NEW_TERMS_EVERY - 1):
            fits = [_fitted(basis, witness, weights, units) for witness in witnesses]
        # Rubin's Bayesian bootstrap, so that the regressions vary as much as they are in doubt.
        resampled = weights * (rng.gamma(units.counts) / units.counts)[units.clusters]
        fits = [fit.refitted(basis, resampled * own.known) for fit, own in zip(fits, witnesses, strict=True)]
        for at, gap in zip(gappy, gaps, strict=True):
            own = basis.columns[basis.owners == at]
            donors = _similar_rows(basis, at, gap, resampled, rng)
            odds = rng.gumbel(size=donors.shape)
            for fit, witness in zip(fits, witnesses, strict=True):
                odds += witness.telling[gap] * _log_likelihoods(fit, basis, at, gap, donors)
            chosen = donors[odds.argmax(axis=0), np.arange(gap.sum())]
            basis.columns[np.ix_(basis.owners == at, gap)] = own[:, chosen]
        if sweep >= 0 and sweep % spacing == 0:
            yield [
                block._replace(columns=basis.columns[basis.owners == at])
                for at, block in enumerate(others, 1)
            ]


def _fitted(basis: Basis, witness: Witness, weights: np.ndarray, units: Units) -> Regression:
    if not witness.is_outcome:
        basis = basis.without_first()
    families = first_families(basis, has_cause=witness.is_outcome)
    return Regression.fitted(
        basis, families, witness.target, weights * witness.known, witness.is_logistic, units
    )


def _similar_rows(
    basis: Basis, block: int, gap: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(candidates, gaps): the row itself, and some for which the other covariates predict much the same."""
    is_used = (basis.owners != block) & (basis.owners != 0) & (basis.bends <= _TELLING_BENDS)
    predictors = basis.columns[is_used] / (1 + basis.bends[is_used, None])
    scaled = predictors * np.sqrt(weights)
    lines = basis.columns[(basis.owners == block) & (basis.bends == 0)]
    slopes = np.linalg.solve(scaled @ scaled.T + np.eye(len(scaled)), predictors @ (lines * weights).T)
    predicted = slopes.T @ predictors
    main = np.linalg.eigh(predicted @ predicted.T)[1][:, -1] @ predicted
    # A difference that is small beside what cannot be predicted is no reason to keep rows apart.
    order = np.argsort(main + rng.normal(0, _BLUR * (lines - predicted).std() + 1e-6, len(gap)))
    shares = np.cumsum(weights[order]) / weights.sum()
    places = (shares - weights[order] / weights.sum() / 2)[np.argsort(order)][gap]
    near = places + rng.uniform(-1, 1, (_CANDIDATES, len(places))) / np.sqrt(weights.sum())
    near = 1 - np.abs(1 - np.abs(near))  # reflected at both ends
    return np.vstack([np.flatnonzero(gap), order[np.searchsorted(shares[:-1], near)]])


def _log_likelihoods(
    fit: Regression, basis: Basis, block: int, gap: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """(candidates, gaps). No term has two columns of one block, so the predictor is linear in those."""
    factors = fit.terms.factors
    is_own = basis.owners[factors] == block
    others = Basis(basis.columns[:, gap], basis.owners, basis.bends).design(np.where(is_own, 0, factors))
    by_column = np.where(is_own, factors, 0).sum(axis=1)  # the column of ones, for a term without the block
    columns = np.unique(by_column)
    slopes = ((by_column == columns[:, None]) * fit.coefficients) @ others
    linear = np.array([(slopes * basis.columns[np.ix_(columns, rows)]).sum(axis=0) for rows in donors])
    if fit.is_logistic:
        return fit.target[gap] * linear - np.logaddexp(0, linear)
    return _log_density(fit, fit.target[gap], linear)


def _log_density(fit: Regression, targets: np.ndarray, means: np.ndarray) -> np.ndarray:
    """From the residuals, whose spread may follow the mean. A normal one would blame gaps for long tails."""
    fitted = fit.mean(fit.design)
    weights = fit.weights
    residuals = fit.target - fitted
    moments = np.cov(fitted, np.log(np.abs(residuals) + np.sqrt(fit.noise) / 10), aweights=weights, ddof=0)
    growth = moments[0, 1] / (moments[0, 0] + 1e-6)
    levels = np.linspace(0.0025, 0.9975, 200)
    points = np.quantile(residuals * np.exp(-growth * fitted), levels, weights=weights, method="inverted_cdf")
    width = max(points[150] - points[50], points.std() / 4, 1e-6) * weights.sum() ** -0.2 / 2
    # The kernel is Student's, for its tails. The points draw together by the variance that it adds.
    points = points * np.sqrt(max(1 - 4 / 3 * width**2 / (points.var() + 1e-12), 0))
    grid = np.linspace(points[0] - 20 * width, points[-1] + 20 * width, 400)
    density = ((1 + ((grid[:, None] - points) / width) ** 2 / 8) ** -4.5).sum(axis=1)
    log_scales = growth * means.clip(fitted.min(), fitted.max())
    return np.interp((targets - means) * np.exp(-log_scales), grid, np.log(density)) - log_scales
