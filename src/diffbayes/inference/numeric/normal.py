"""Conditioning a linear Gaussian system, x = intercepts + slopes x + stds z, on some of its numbers."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from diffbayes.runtime.cancelling import checkpoint

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
DEPENDENT = 1e-12  # what is left of a number's spread, when earlier findings fix it
_CANCELLED = 1e-7  # a pivot this much smaller than its diagonal has lost too many digits


class System(NamedTuple):
    """Each number comes after its parents. The last axis is that of the joint states of discrete parents."""

    intercepts: np.ndarray
    stds: np.ndarray
    children: np.ndarray  # of each arc, rising
    parents: np.ndarray
    slopes: np.ndarray
    seen: np.ndarray
    values: np.ndarray  # of those that are seen

    def unrolled(self) -> tuple[np.ndarray, np.ndarray]:
        """The means, and a root of the covariance: (numbers, noises, states)."""
        count = len(self.stds)
        means = self.intercepts.copy()
        root = np.zeros((count, count, means.shape[1]))
        root[np.arange(count), np.arange(count)] = self.stds
        for child, parent, slope in zip(
            self.children.tolist(), self.parents.tolist(), self.slopes, strict=True
        ):
            means[child] += slope * means[parent]
            root[child, : parent + 1] += slope * root[parent, : parent + 1]
        return means, root


class Conditioned(NamedTuple):
    log_density: np.ndarray
    rank: np.ndarray
    """How many of the findings were not fixed by the others, so how many dimensions the density has."""
    means: np.ndarray
    stds: np.ndarray
    root: np.ndarray | None = None


def dense(system: System) -> Conditioned:
    return projected(*system.unrolled(), system.seen, system.values)


def projected(means: np.ndarray, root: np.ndarray, seen: np.ndarray, values: np.ndarray) -> Conditioned:
    """The noise is projected in place, finding by finding. No covariance is formed, so none loses digits."""
    sizes = _lengths(root)
    magnitudes = np.abs(means) + sizes
    log_density, rank = np.zeros((2, means.shape[1]))
    for at, value in zip(seen.tolist(), values.tolist(), strict=True):
        checkpoint()
        spread = _lengths(root[at])
        is_free = spread > DEPENDENT * sizes[at]
        spread = np.where(is_free, spread, np.inf)
        surprise = value - means[at]
        agrees = np.abs(surprise) <= 1e-9 * (abs(value) + magnitudes[at])
        own = -0.5 * (surprise / spread) ** 2 - np.log(spread) - LOG_ROOT_TWO_PI
        log_density += np.where(is_free, own, np.where(agrees, 0, -np.inf))
        rank += is_free
        direction = root[at] / spread
        loadings = np.einsum("ijs,js->is", root, direction)
        means += loadings * (surprise / spread)
        root -= loadings[:, None] * direction
    stds = _lengths(root)
    return Conditioned(log_density, rank, means, np.where(stds > DEPENDENT * sizes, stds, 0), root)


def _lengths(root: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...js,...js->...s", root, root))


def by_precision(system: System, state: int) -> Conditioned | None:
    """For one joint state of a large system, by a sparse factorisation. None if that would not be accurate.

    The numbers that are seen must have no children.
    """
    count = len(system.stds)
    stds = system.stds[:, state]
    is_hidden = ~np.isin(np.arange(count), system.seen)
    if not (stds > 0).all() or not is_hidden.any():
        return None
    arcs = sparse.csc_array((system.slopes[:, state], (system.children, system.parents)), (count, count))
    whitening = (sparse.diags_array(1 / stds) @ (sparse.eye_array(count) - arcs)).tocsc()
    wanted = system.intercepts[:, state] / stds - whitening[:, system.seen] @ system.values
    whitening = whitening[:, np.flatnonzero(is_hidden)]
    precision = (whitening.T @ whitening).tocsc()
    try:
        factors = splu(precision, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # singular to rounding
        return None
    pivots = factors.U.diagonal()
    order = factors.perm_c
    if not (
        np.array_equal(factors.perm_r, order) and (pivots[order] > _CANCELLED * precision.diagonal()).all()
    ):
        return None
    hidden = factors.solve(whitening.T @ wanted)
    hidden += factors.solve(whitening.T @ (wanted - whitening @ hidden))
    misfit = np.square(wanted - whitening @ hidden).sum()
    log_density = (
        -0.5 * (misfit + np.log(pivots).sum()) - np.log(stds).sum() - len(system.seen) * LOG_ROOT_TWO_PI
    )
    means, variances = np.zeros((2, count, 1))
    means[is_hidden, 0] = hidden
    variances[is_hidden, 0] = _inverse_diagonal(factors.L, pivots)[order]
    return Conditioned(np.array([log_density]), np.array([len(system.seen)]), means, np.sqrt(variances))


def _inverse_diagonal(lower: sparse.csc_array, pivots: np.ndarray) -> np.ndarray:
    """Of L D L^T, by Takahashi's recursion from the root of the elimination tree down."""
    count = len(pivots)
    lower = sparse.tril(lower, -1, "csc")
    lower.sort_indices()
    own = np.split(lower.indices, lower.indptr[1:-1])
    below = list(own)  # with the entries that happened to be zero
    children: list[list[int]] = [[] for _ in pivots]
    for column in range(count):
        if children[column]:
            rows = [own[column], *(below[child][1:] for child in children[column])]
            below[column] = np.unique(np.concatenate(rows))
        if len(below[column]):
            children[below[column][0]].append(column)
    # The last columns are nearly full, and LAPACK inverts those far faster.
    start = next(column for column in range(count) if 2 * len(below[column]) >= count - column - 1)
    core = np.linalg.inv(lower[start:, start:].toarray() + np.eye(count - start))
    core = core.T @ (core / pivots[start:, None])
    diagonal = np.append(np.empty(start), core.diagonal())
    members = np.arange(start, count)
    tops = (column for column in range(start) if not len(below[column]) or below[column][0] >= start)
    pending = [(column, members, core) for column in tops]
    while pending:
        column, members, inverse = pending.pop()
        places = np.searchsorted(members, below[column])
        slopes = np.zeros(len(places))
        slopes[np.searchsorted(below[column], own[column])] = lower.data[
            slice(*lower.indptr[column : column + 2])
        ]
        front = np.empty((len(places) + 1,) * 2)
        front[1:, 1:] = inverse[places[:, None], places]
        front[0, 1:] = front[1:, 0] = -front[1:, 1:] @ slopes
        front[0, 0] = diagonal[column] = 1 / pivots[column] - slopes @ front[0, 1:]
        pending += [(child, np.append(column, below[column]), front) for child in children[column]]
    return diagonal
