"""How much each member's opinion counts."""

import numpy as np
from scipy.optimize import minimize

EVENNESS = 1.0  # nats that it costs to give one of two kinds all the weight


def fit_exponents(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """The exponents on the likelihoods `scores` (kinds, rows, classes) that best predict `labels`.

    Two weak penalties decide where few rows do not: towards equal exponents, and towards a sum of 1.
    """
    kinds, rows, _ = scores.shape
    if not rows:
        return np.full(kinds, 1 / kinds)
    scores = (scores - scores.max(axis=2, keepdims=True)).transpose(0, 2, 1).copy()
    own = (scores[:, labels, np.arange(rows)] * weights).sum(axis=1)
    log_prior, total = np.log(prior)[:, None], weights.sum()

    def loss(exponents: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.einsum("k,kcr->cr", exponents, scores) + log_prior
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        sums = odds.sum(axis=0)
        whole, squares = exponents.sum(), exponents @ exponents
        value = ((top + np.log(sums)) * weights).sum() - own @ exponents
        value += EVENNESS * kinds * squares / whole**2 + whole - np.log(whole)
        slope = np.einsum("kcr,cr->k", scores, odds * (weights / sums)) - own
        slope += 2 * EVENNESS * kinds * (exponents - squares / whole) / whole**2 + 1 - 1 / whole
        return value / total, slope / total

    start = np.full(kinds, 0.5 / kinds)
    return minimize(loss, start, jac=True, method="SLSQP", bounds=[(1e-6, None)] * kinds, tol=1e-7).x
