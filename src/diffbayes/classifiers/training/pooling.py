"""How much each member's opinion counts, and how the pool is calibrated for each class."""

import numpy as np
from scipy.optimize import minimize

from diffbayes.classifiers.training.cross_validation import HeldOut

EVENNESS = 1.0  # nats that it costs to give one of two kinds all the weight
_SLACK = 0.5  # rows by which a class's probabilities may miss its count before it gets an intercept


def fit_pool(held_out: HeldOut, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The exponents on the kinds' likelihoods, and the classes' intercepts for each known feature.

    The tables of a rare class are the noisier, so each known feature tells a little against it. The
    intercepts undo that. They are fitted as constants and then spread over the features, and the exponents
    are fitted beside a term for the number of known features, which is then dropped. So neither learns from
    what is missing.
    """
    kinds, rows, classes = held_out.scores.shape
    if not rows:
        return np.full(kinds, 1 / kinds), np.zeros(classes)
    typical, constant = np.average(held_out.known, weights=held_out.weights), np.ones((1, rows))
    exponents = None
    if spread := np.ptp(held_out.known):
        exponents, _ = _minimise(
            held_out, prior, np.vstack([constant, (held_out.known - typical) / spread]), None
        )
    exponents, (intercepts,) = _minimise(held_out, prior, constant, exponents)
    return exponents, intercepts / max(typical, 1)


def _minimise(
    held_out: HeldOut, prior: np.ndarray, covariates: np.ndarray, fixed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The exponents, unless `fixed`, and each covariate's coefficient by class, of least log loss.

    Weak penalties decide where few rows do not: towards equal exponents, a sum of 1, and no coefficients.
    """
    scores, labels, weights, _ = held_out
    (kinds, rows, classes), total = scores.shape, weights.sum()
    scores = (scores - scores.max(axis=2, keepdims=True)).transpose(0, 2, 1).copy()
    truth = (labels == np.arange(classes)[:, None]) * weights

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        # A coefficient is its positive part less its negative part, which makes the penalty on it smooth.
        exponents, (up, down) = parameters[:kinds], parameters[kinds:].reshape(2, -1, classes)
        logits = np.einsum("k,kcr->cr", exponents, scores) + np.einsum("vc,vr->cr", up - down, covariates)
        logits += np.log(prior)[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        sums, whole, squares = odds.sum(axis=0), exponents.sum(), exponents @ exponents
        value = ((np.log(sums) - logits[labels, np.arange(rows)]) * weights).sum() + _SLACK * (
            up + down
        ).sum()
        value += EVENNESS * kinds * squares / whole**2 + whole - np.log(whole)
        excess = odds * (weights / sums) - truth
        slope, pull = (
            np.einsum("kcr,cr->k", scores, excess),
            np.einsum("vr,cr->vc", covariates, excess).ravel(),
        )
        slope += 2 * EVENNESS * kinds * (exponents - squares / whole) / whole**2 + 1 - 1 / whole
        return value / total, np.concatenate([slope, _SLACK + pull, _SLACK - pull]) / total

    bounds = [(1e-6, np.inf)] * kinds if fixed is None else list(zip(fixed, fixed, strict=True))
    bounds += [(0, np.inf if is_judged else 0) for is_judged in truth.any(axis=1)] * 2 * len(covariates)
    start = np.zeros(len(bounds))
    start[:kinds] = 0.5 / kinds if fixed is None else fixed
    best = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-9, "gtol": 1e-6}
    ).x
    return best[:kinds], np.subtract(*best[kinds:].reshape(2, -1, classes))
