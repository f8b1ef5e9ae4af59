"""How much each member's opinion counts, and how the pool is calibrated for each class."""

import numpy as np

from diffbayes.classifiers.training.cross_validation import HeldOut

EVENNESS = 0.5  # the shape of each exponent's gamma prior, less 1: as strong as so many rows
_INTERCEPT_PRECISION = 1.0
_MAX_STEPS = 50
_CLOSE_ENOUGH = 1e-3  # nats, over all rows


def fit_pool(held_out: HeldOut, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The exponents on the kinds' likelihoods, and the classes' intercepts for a typical row.

    The tables of a rare class are the noisier, so each known feature tells a little against it. The
    intercepts undo that. They are fitted as constants, and the exponents are fitted beside terms for how
    much is known, which are then dropped. So neither learns from what is missing.
    """
    kinds, rows, classes = held_out.scores.shape
    if not rows:
        return np.full(kinds, 1 / kinds), np.zeros(classes)
    exponents = None
    is_real = ~held_out.is_blanked
    terms = [
        term / np.ptp(term)
        for term in (held_out.known + held_out.lost - 1, held_out.lost)
        if np.ptp(term) > 1e-9
    ]
    if terms:
        exponents, _ = _minimise(held_out, prior, np.vstack([np.ones(rows), *terms]), None)
    real = HeldOut(held_out.scores[:, is_real], *(each[is_real] for each in held_out[1:5]))
    exponents, (intercepts,) = _minimise(real, prior, np.ones((1, is_real.sum())), exponents)
    return exponents, intercepts


def _minimise(
    held_out: HeldOut, prior: np.ndarray, covariates: np.ndarray, fixed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The exponents, unless `fixed`, and each covariate's coefficient by class, by Newton's method.

    Weak priors decide where few rows do not: towards equal exponents with a sum of 1, and no coefficients.
    """
    scores, labels, weights = held_out[:3]
    kinds, rows, classes = scores.shape
    scores = (scores - scores.max(axis=2, keepdims=True)).transpose(0, 2, 1).copy()
    truth = (labels == np.arange(classes)[:, None]) * weights
    is_free = np.r_[np.full(kinds, fixed is None), np.tile(truth.any(axis=1), len(covariates))]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        exponents = parameters[:kinds]
        slopes = parameters[kinds:]
        logits = np.einsum("k,kcr->cr", exponents, scores) + np.log(prior)[:, None]
        logits += np.einsum("vc,vr->cr", slopes.reshape(-1, classes), covariates)
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        sums = odds.sum(axis=0)
        value = ((np.log(sums) - logits[labels, np.arange(rows)]) * weights).sum()
        value += EVENNESS * (kinds * exponents - np.log(exponents)).sum()
        return value + _INTERCEPT_PRECISION / 2 * (slopes**2).sum(), odds / sums

    def newton_step(parameters: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, float]:
        exponents = parameters[:kinds]
        slopes = parameters[kinds:]
        excess = chances * weights - truth
        gradient = np.r_[
            np.einsum("kcr,cr->k", scores, excess) + EVENNESS * (kinds - 1 / exponents),
            np.einsum("vr,cr->vc", covariates, excess).ravel() + _INTERCEPT_PRECISION * slopes,
        ]
        hessian = _curvature(scores, covariates, chances, weights)
        hessian += np.diag(np.r_[EVENNESS / exponents**2, np.full(len(slopes), _INTERCEPT_PRECISION)])
        step = np.zeros(len(parameters))
        step[is_free] = -np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
        return step, -gradient @ step

    best = np.zeros(len(is_free))
    best[:kinds] = 1 / (kinds * (2 - scores.mean(axis=(1, 2)))) if fixed is None else fixed
    least, chances = loss(best)
    for _ in range(_MAX_STEPS):
        step, promised = newton_step(best, chances)
        if promised < _CLOSE_ENOUGH:
            break
        step /= max(1, (-step[:kinds] / best[:kinds]).max() / 0.9)  # the exponents stay above zero
        while (trial := loss(best + step))[0] > least:
            step /= 2
        best = best + step
        least, chances = trial
    return best[:kinds], best[kinds:].reshape(-1, classes)


def _curvature(
    scores: np.ndarray, covariates: np.ndarray, chances: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The Hessian of the log loss. `einsum` and not BLAS, whose threads cost more than they save here."""
    centred = scores - np.einsum("kcr,cr->kr", scores, chances)[:, None]
    weighted = centred * (chances * weights)
    across = np.einsum("kcr,vr->kvc", weighted, covariates).reshape(len(scores), -1)
    spread = (covariates[:, None] * chances).reshape(-1, len(weights))
    own = np.einsum("vr,wr,cr->vcw", covariates * weights, covariates, chances)
    among = (own[..., None] * np.eye(len(chances))[:, None]).reshape(len(spread), -1)
    among -= np.einsum("ar,br->ab", spread * weights, spread)
    return np.block([[np.einsum("kcr,lcr->kl", weighted, centred), across], [across.T, among]])
