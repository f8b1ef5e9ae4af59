"""How strong a hidden cause would have to be, and how strong the measured ones are."""

import math
from collections.abc import Mapping

import numpy as np

from diffbayes.causal.basis import Basis, Block
from diffbayes.causal.result import Strength
from diffbayes.labels import Label

_COMPARED_BENDS = 2


def robustness(bias: float, exposure: float) -> float:
    """The share r for which exposure * r / sqrt(1 - r) is the `bias` (Cinelli and Hazlett, 2020)."""
    return 2 / (1 + math.sqrt(1 + 4 * (exposure / bias) ** 2)) if bias > 0 else 0.0


def strongest(
    cause: np.ndarray, outcome: np.ndarray, others: Mapping[Label, Block], weights: np.ndarray
) -> Strength | None:
    """Of the `others`, the one with the largest product of its two partial R², in additive regressions."""
    known = ~np.isnan(cause + outcome)
    basis = Basis.of(list(others.values()), len(weights))
    is_used = basis.bends <= _COMPARED_BENDS
    if not others or known.sum() < 2 * is_used.sum():
        return None
    owners = basis.owners[is_used]
    roots = np.sqrt(weights[known])
    design = basis.columns[is_used][:, known] * roots
    cause, outcome = (
        (line[known] - line[known].mean()) / line[known].std() * roots for line in (cause, outcome)
    )
    of_cause = _partial_shares(design, cause, owners, len(others))
    of_outcome = _partial_shares(np.vstack([design, cause]), outcome, np.append(owners, -1), len(others))
    best = int(np.argmax(of_cause * of_outcome))
    return Strength(list(others)[best], float(of_cause[best]), float(of_outcome[best]))


def _partial_shares(design: np.ndarray, target: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    gram = design @ design.T
    inverse = np.linalg.inv(gram + 1e-9 * gram[0, 0] * np.eye(len(gram)))  # a category's columns add up to 0
    coefficients = inverse @ (design @ target)
    masks = owners == np.arange(count)[:, None]
    gains = np.array(
        [coefficients[own] @ np.linalg.solve(inverse[own][:, own], coefficients[own]) for own in masks]
    )
    return gains / (gains + np.sum((target - coefficients @ design) ** 2))
