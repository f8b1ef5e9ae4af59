"""The coefficients of a regression whose terms are given: the mode of their posterior."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import minimize

from diffbayes.learning.readings import moments
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Numeric, Ordinal
from diffbayes.network.regression.likelihood import Family, information, row_slopes
from diffbayes.network.regression.predictors import Predictor, Term

_TAILS = (0.02, 1.2)  # beyond that, a few rows would decide the mean
_MOST_SKEW = 3.0
_LOG_GAPS = (-12.0, 4.0)
# The prior's standard deviation of an effect: in log odds, in log SDs, and in SDs of the variable.
_OF_ODDS = 2.5
_OF_SPREAD = 0.7
_OF_MEAN = 3.0
_VAGUE = 1e-2  # the precision of an intercept, relative to that of an effect
_NATS_FOR_MEANS = 2.5  # for each coefficient and each thousand rows, that true means may cost
_SPENT = (0.05, 0.95)  # shares of the rows: one that is too small to matter, and one that leaves some
_LEAST_NOISE = 1e-5  # of the variable's own SD
_CALMEST = math.log(100)  # times less noise in some rows than the residuals have overall
_FIRMNESS = 100.0  # nats, for an SD that is e times its limit
_LEAST_WHOLE_NOISE = 0.3  # below which a density stands badly for the probability of a whole number


class Prior(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def weak(cls, node: Regression, family: Family) -> Self:
        """It tells only where the rows do not: of a rare state, or where a line parts two classes."""
        mean = np.zeros(len(node.coefficients))
        blocks = []
        for predictor, sd in zip(node.predictors, prior_sds(node, family), strict=True):
            is_free = isinstance(node.law, Numeric)
            blocks += [
                [[0.0 if is_free else _VAGUE / sd**2]],
                *(term_precision(t, sd) for t in predictor.terms),
            ]
        is_ordinal = isinstance(node.law, Ordinal)
        return cls(mean, block_diag(*blocks, np.eye(len(node.law.shape)) * (0.2 if is_ordinal else 0.5)))


def prior_sds(node: Regression, family: Family) -> list[float]:
    if isinstance(node.law, Numeric):
        return [_OF_MEAN * _spread(node.law, family), _OF_SPREAD]
    return [_OF_ODDS] * len(node.predictors)


def _spread(law: Numeric, family: Family) -> float:
    return moments(law.log.of(family.child) if law.log else family.child, family.weights)[1] or 1.0


def term_precision(term: Term, sd: float) -> np.ndarray:
    """The heights at all knots, the first too, vary alike about their mean."""
    width = term.feature.width
    return (np.eye(width) - 1 / (width + 1)) / sd**2


def curvatures(
    node: Regression, family: Family, predicted: list[np.ndarray], slopes: list[np.ndarray]
) -> list:
    """For each predictor, Fisher's information in each row."""
    if isinstance(law := node.law, Numeric):
        sds = np.exp(predicted[1])
        of_mean, of_spread = (np.average(x**2, weights=family.weights) for x in (slopes[0] * sds, slopes[1]))
        return [max(of_mean, 0.05) / sds**2, np.full(len(family), max(of_spread, 0.5))]
    chances = law.probabilities(*predicted)
    if isinstance(law, Ordinal):
        return [(1 - (chances**3).sum(axis=0)) / 3 + 1e-6]
    return list(chances * (1 - chances) + 1e-6)


def estimated(node: Regression, family: Family, prior: Prior | None = None) -> Regression:
    """From its present coefficients, by L-BFGS where the curvature is about 1 in each direction."""
    spent = _spent_share(node, family) if prior is None else 0.0
    least, most = _log_sd_limits(node, family, prior is None)
    prior = Prior.weak(node, family) if prior is None else prior
    designs = family.designs(node)
    start = node.coefficients
    ends = np.cumsum([design.shape[1] for design in designs])
    weights = family.weights

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        *parts, shape = np.split(coefficients, ends)
        predicted = [design @ own for design, own in zip(designs, parts, strict=True)]
        logs, slopes, by_shape = row_slopes(replace(node, law=node.law.with_shape(shape)), family, predicted)
        if least is not None and (too_low := np.maximum(least - predicted[1], 0)).any():
            logs = logs - 5 * too_low**2  # keeps a variable that its parents fix from having no noise
            slopes[1] = slopes[1] + 10 * too_low
        if spent:
            logs = logs + spent * predicted[1]
            slopes[1] = slopes[1] + spent
        pull = prior.precision @ (coefficients - prior.mean)
        gradient = [(weights * own) @ design for design, own in zip(designs, slopes, strict=True)]
        gradient.append(np.array([weights @ own for own in by_shape]))
        value = pull @ (coefficients - prior.mean) / 2 - weights @ logs
        if most is not None:
            corner = _highest_corner(node.predictors[1], parts[1])
            too_high = max(corner @ parts[1] - most, 0)
            value += _FIRMNESS * too_high**2
            gradient[1] -= 2 * _FIRMNESS * too_high * corner
        return value, pull - np.concatenate(gradient)

    predicted = family.predicted(node)
    _, slopes, by_shape = row_slopes(node, family, predicted)
    rows = zip(designs, curvatures(node, family, predicted, slopes), strict=True)
    blocks = [design.T * (weights * own) @ design for design, own in rows]
    shape_curvatures = np.array([weights @ own**2 + 0.02 * weights.sum() for own in by_shape])
    curvature = block_diag(*blocks, np.diag(shape_curvatures))
    free = slice(ends[-1])
    curvature[free, free] += prior.precision[free, free]
    scales = np.sqrt(np.diag(curvature)).clip(1e-150)
    root = np.linalg.cholesky(curvature / np.outer(scales, scales) + 1e-11 * np.eye(len(start)))
    axes = solve_triangular(root, np.diag(1 / scales), lower=True).T
    first = loss(start)[0]

    def stepped(steps: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(start + axes @ steps)
        is_finite = np.isfinite(value) and np.isfinite(gradient).all()
        return (value - first, gradient @ axes) if is_finite else (1e12, steps)

    limits = (np.array(shape_limits(node)).reshape(-1, 2) - start[ends[-1] :, None]) * scales[
        ends[-1] :, None
    ]
    bounds = [(None, None)] * ends[-1] + limits.tolist()
    options = {"gtol": 0.01, "ftol": 1e-9, "maxiter": 60, "maxfun": 90}
    steps = minimize(
        stepped, np.zeros(len(start)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return node.with_coefficients(start + axes @ steps)


def shape_limits(node: Regression) -> list[tuple[float, float]]:
    if isinstance(node.law, Numeric):
        return [_TAILS, (-_MOST_SKEW, _MOST_SKEW)] if node.law.tail else []
    return [_LOG_GAPS] * len(node.law.shape)


def _log_sd_limits(node: Regression, family: Family, has_all_rows: bool) -> tuple[float | None, float | None]:
    """Noise that follows the parents stays near what the residuals show, for any values of those.

    Beside a formula that is all but exact, it would else be a spike in most rows, and boundless in others.
    """
    if not isinstance(node.law, Numeric):
        return None, None
    least = _least_log_sd(node.law, family)
    if not (node.predictors[1].terms and has_all_rows):
        return least, None
    residuals = node.law.residual(family.child, node.predictors[0](family.values), 0.0)
    usual, widest = np.log([math.hypot(*moments(residuals, family.weights)), np.abs(residuals).max()])
    return max(least, usual - _CALMEST), max(least, widest)


def _highest_corner(spread: Predictor, coefficients: np.ndarray) -> np.ndarray:
    """The row of the design that has each term at its highest knot."""
    heights = (term.heights for term in spread.with_coefficients(coefficients).terms)
    return np.concatenate([[1.0], *(np.eye(len(own) + 1)[np.argmax([0, *own]), 1:] for own in heights)])


def _least_log_sd(law: Numeric, family: Family) -> float:
    least = _LEAST_NOISE * _spread(law, family)
    return math.log(max(least, _LEAST_WHOLE_NOISE * law.whole * (law.log is None)))


def _spent_share(node: Regression, family: Family) -> float:
    """Of the rows, on the coefficients of a mean. The residuals' variance is too small by that share."""
    share = len(node.predictors[0].coefficients) / family.weights.sum()
    return min(share, _SPENT[1]) if isinstance(node.law, Numeric) and share > _SPENT[0] else 0.0


def with_plain_noise(node: Regression, family: Family) -> Regression:
    """With normal noise that is as large in all rows, which its mean leaves."""
    law = node.law
    assert isinstance(law, Numeric)
    residuals = law.residual(family.child, node.predictors[0](family.values), 0.0)
    sd = math.hypot(*moments(residuals, family.weights)) / math.sqrt(1 - _spent_share(node, family))
    spread = Predictor(max(math.log(sd) if sd else -math.inf, _least_log_sd(law, family)))
    return replace(node, law=replace(law, tail=0.0, skew=0.0), predictors=(node.predictors[0], spread))


def stepped(node: Regression, some: Family, gradient: np.ndarray, rows: float, prior: Prior) -> Regression:
    """By the `gradient` of the log-likelihood of so many rows, of which these are `some`."""
    start = node.coefficients
    curvature = rows * information(node, some) + prior.precision
    scales = np.sqrt(np.diag(curvature)).clip(1e-150)
    pull = (gradient - prior.precision @ (start - prior.mean)) / scales
    is_free = np.ones(len(start), bool)
    for at, (low, high) in enumerate(shape_limits(node), len(start) - len(node.law.shape)):
        is_free[at] = low + 0.1 < start[at] < high - 0.1
    step = np.zeros(len(start))
    scaled = (curvature / np.outer(scales, scales))[np.ix_(is_free, is_free)]
    step[is_free] = np.linalg.lstsq(scaled, pull[is_free], rcond=1e-10)[0] / scales[is_free]
    # The two fits differ by about half a nat a coefficient. Far more is a step that went wrong.
    moved = node.with_coefficients(start + step)
    is_sound = some.log_likelihood(moved) >= some.log_likelihood(node) - 5 * len(start) or prior.mean.any()
    return moved if is_sound else node


def with_true_means(node: Regression, family: Family) -> Regression:
    """With its mean moved to where the rows' residuals average 0 along each term (quasi-likelihood).

    The likeliest fit discounts a long tail, and so misses the part of an effect that lies there. The move
    stops where the likelihood objects, as it does to a few wild values. Such means are less sure, so the
    result is worth fewer rows.
    """
    own = node.law
    if not isinstance(own, Numeric) or not (own.tail or own.log or own.is_bounded):
        return node
    law = replace(own, whole=False)
    design = node.predictors[0].design(family.values, len(family))
    start, log_sds = family.predicted(node)
    sds = np.exp(log_sds)
    width = design.shape[1]
    prior = Prior.weak(node, family).precision[:width, :width]
    change = np.zeros(width)
    for _ in range(3 if law.log or law.is_bounded else 1):
        means, variances = law.moments(start + design @ change, log_sds)
        slopes = (law.moments(start + design @ change + 0.1 * sds, log_sds)[0] - means) / (0.1 * sds)
        weighted = design.T * (family.weights * slopes / (variances + 0.01 * np.average(variances)))
        precision = weighted * slopes @ design + prior
        change += np.linalg.lstsq(precision, weighted @ (family.child - means) - prior @ change)[0]
    total = family.weights.sum()
    least = family.log_likelihood(node) - _NATS_FOR_MEANS * (width + total / 1000)
    for share in (1.0, 0.7, 0.5, 0.3, 0.15):
        moved = node.with_coefficients(
            node.coefficients + share * np.pad(change, (0, len(node.coefficients) - width))
        )
        if family.log_likelihood(moved) >= least:
            by_mean = own.slopes(family.child, start, log_sds)[0]
            efficiency = np.average(slopes**2 * sds**2 / variances.clip(1e-300), weights=family.weights)
            efficiency /= np.average((by_mean * sds) ** 2, weights=family.weights)
            return replace(moved, rows=node.rows / (1 + share**2 * max(1 / efficiency - 1, 0)))
    return node
