"""A prior that leaves each parent its main effect, however strongly the rest of a table is smoothed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from diffbayes.network import Intervals

_RIDGE = 1.0  # the precision of one effect in log odds, which a few rows outweigh
_DEGREE = 3  # of the curve along which a parent that is a number acts


def with_main_effects(
    prior: np.ndarray, counts: np.ndarray, strength: float, family: Sequence[Intervals | None]
) -> np.ndarray:
    """The `prior` table times a factor for each parent, fitted to the `counts` as a logistic regression.

    Each column of counts has the weight that smoothing with this `strength` takes from it. So the smoothed
    table has the rows' own margin with each parent; for a child that is a number, their mean.
    """
    size, *sizes = counts.shape
    totals = counts.sum(axis=0)
    seen: Any = np.nonzero(totals)
    if size < 2 or not len(seen[0]):
        return prior
    taken = (counts[:, *seen] * strength / (totals[seen] + strength)).T
    weights = taken.sum(axis=1, keepdims=True)
    offsets = np.log(prior[:, *seen].T)
    of_child = _child_basis(family[0], counts.reshape(size, -1).sum(axis=1))
    bases = list(map(_parent_basis, family[1:], sizes))
    design = sparse.hstack([basis[states] for basis, states in zip(bases, seen, strict=True)], "csr")
    transposed = design.T.tocsr()
    # The more effects a parent has, the less room each gets, or their noise would add up.
    widths = np.array([basis.shape[1] for basis in bases])
    freedoms = (widths - 1).clip(1) * max(len(of_child) - 1, 1)
    ridges = (_RIDGE * np.sqrt(freedoms)).repeat(widths)[:, None]
    shares = np.exp(offsets)
    spreads = shares @ of_child.T**2 - (shares @ of_child.T) ** 2
    scales = (transposed.power(2) @ (weights * spreads) + ridges) ** -0.5

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        effects = scales * steps.reshape(scales.shape)
        logs = offsets + design @ effects @ of_child
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        slopes = transposed @ (weights * np.exp(logs) - taken) @ of_child.T + ridges * effects
        return np.sum(ridges * effects**2) / 2 - np.sum(taken * (logs - offsets)), (scales * slopes).ravel()

    steps = minimize(loss, np.zeros(scales.size), jac=True, method="L-BFGS-B", options={"gtol": 1e-3}).x
    effects = np.split(scales * steps.reshape(scales.shape) @ of_child, widths.cumsum()[:-1])
    logs = np.log(prior)
    for axis, (basis, own) in enumerate(zip(bases, effects, strict=True)):
        logs += np.expand_dims((basis @ own).T, [1 + at for at in range(len(sizes)) if at != axis])
    return np.exp(log_softmax(logs, axis=0))


def _child_basis(intervals: Intervals | None, counts: np.ndarray) -> np.ndarray:
    """(effects, states)."""
    if intervals is None or len(counts) == 2:
        return np.eye(len(counts))
    values = np.arange(len(counts)) if intervals.means is None else intervals.means
    values = values / (np.abs(values).max() or 1)  # whose squares could overflow
    offsets = values - np.average(values, weights=counts)
    return offsets[None] / (np.sqrt(np.average(offsets**2, weights=counts + 1)) or 1)


def _parent_basis(intervals: Intervals | None, size: int) -> sparse.csr_array:
    """(states, effects)."""
    if intervals is None or size <= _DEGREE + 1:
        return sparse.eye_array(size, format="csr")
    return sparse.csr_array(np.polynomial.legendre.legvander(np.linspace(-1, 1, size), _DEGREE))
