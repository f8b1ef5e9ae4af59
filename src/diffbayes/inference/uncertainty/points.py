"""The same for a network with regressions, from the weighted points that stand for a posterior."""

from collections.abc import Hashable

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.formulas.expression import Input
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.numeric.case import known_of
from diffbayes.inference.numeric.learned.cases import Cases
from diffbayes.inference.numeric.learned.integration import ONE_CASE, integrated
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.inference.uncertainty.changes import Linearisation, Linearised
from diffbayes.inference.uncertainty.parameters import Values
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
    """As `by_sweeps`; or without `values`, the mean of the number itself.

    With its states' `chances`, each state gets as many points, so that a rare one has an interval too.
    """
    net, parameters = shared.net, shared.parameters
    assert shared.members
    if chances is not None:
        chances = chances.clip(_RAREST)
        case = case.within(target, chances.min() / chances)
    weights, points, active = _points(shared.members, case, target)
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


def _points(members: Members, case: Evidence, target: Label) -> tuple[np.ndarray, Values, list[Label]]:
    """Of the target's part: the points' weights and values, and the variables whose distributions matter."""
    cases = Cases.of_known(members, known_of(case))
    wanted = np.zeros(cases.states.shape, bool)
    wanted[at := members.positions[target]] = True
    part = cases.split(wanted).parts(wanted)
    *_, found = integrated(cases, part, _EFFORT, [at], 0)
    if not len(kept := np.flatnonzero(found.weights[0] > 0)):
        raise TooLargeError("no point agreed with the evidence, which may be impossible")
    active = np.flatnonzero(part.active).tolist()
    net = members.net
    points = {}
    for name in {u for v in active for u in (net.variables[v], *net.parents[net.variables[v]])}:
        v = members.positions[name]
        is_drawn = part.unknown[v, 0]
        states = found.states(v)[0, kept] if is_drawn else np.full(len(kept), cases.states[v, 0])
        points[Input(name, True)] = states
        if members.has_number[v]:
            numbers = found.numbers(v)[0, kept] if is_drawn else np.full(len(kept), cases.numbers[v, 0])
            points[Input(name)] = numbers
    return (
        found.weights[0, kept],
        points,
        [net.variables[v] for v in active if net.variables[v] not in case.do],
    )


def _sums(cells: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(cells, own, count) for own in weights])
