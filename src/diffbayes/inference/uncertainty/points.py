"""The same for a network with regressions, from the weighted points that stand for a posterior."""

from collections.abc import Hashable

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.numeric.learned.integration import ONE_CASE
from diffbayes.inference.numeric.learned.points import points_of
from diffbayes.inference.uncertainty.changes import Linearisation, Linearised
from diffbayes.network import Label

_EFFORT = ONE_CASE._replace(points=(2048, 2048, 4096))
_RAREST = 1e-9


def by_points(
    shared: Linearisation,
    case: Evidence,
    target: Label,
    values: np.ndarray | None,
    chances: np.ndarray | None,
) -> Linearised:
    """As `by_tables`; or without `values`, the mean of the number itself.

    With its states' `chances`, each state gets as many points, so that a rare one has an interval too.
    """
    net = shared.net
    parameters = shared.parameters
    assert shared.members
    if chances is not None:
        chances = chances.clip(_RAREST)
        case = case.within(target, chances.min() / chances)
    weights, points, active = points_of(shared.members, case, [target], _EFFORT)
    states = points[Input(target, True)]
    weights = weights if chances is None else weights * chances[states]
    weights /= weights.sum()
    figures = points[Input(target)][None] if values is None else values[:, states]
    centres = figures @ weights
    signed = (figures - centres[:, None]) * weights
    covariances = np.zeros((len(figures), len(parameters.entries)))
    changes: dict[Hashable, np.ndarray] = {}
    for v in active:
        node = net._nodes[v]
        if not node.is_tabled:
            changes["regression", v] = parameters.of_regression(v, points, signed)
            continue
        index = [points[Input(u, True)] for u in (v, *net.parents[v])]
        own = parameters.owners == net._variable_labels.positions[v]
        if node.is_table:
            covariances[:, own] = _sums(np.ravel_multi_index(index, node.shape), signed, own.sum())
        else:
            covariances[:, own] = signed @ net.noisy[v].shares(index)
        if Input(v) in points and v not in case.numbers and (means := net.intervals[v].means) is not None:
            offsets = _sums(index[0], signed * (points[Input(v)] - means[index[0]]), len(means))
            spreads = parameters.spreads(v)
            slopes = np.divide(offsets, spreads**2, out=np.zeros(offsets.shape), where=spreads > 0)
            changes["within", v] = parameters.of_interval_means(v, slopes)
    return shared.gathered(centres, covariances, changes)


def _sums(cells: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(cells, own, count) for own in weights])
