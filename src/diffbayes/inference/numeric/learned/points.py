"""Weighted points that stand for the posterior of some variables, and of all that bears on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.formulas.expression import Input
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.numeric.known import known_of
from diffbayes.inference.numeric.learned.cases import Cases, Parts
from diffbayes.inference.numeric.learned.integration import ONE_CASE, Effort, integrated
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.labels import Label

_MANY = ONE_CASE._replace(points=(2**13, 2**14), effective=2000)


class Points(NamedTuple):
    weights: np.ndarray
    values: dict[Input, np.ndarray]
    active: list[Label]
    """The variables whose own distributions matter."""


@np.errstate(all="ignore")
def points_of(members: Members, case: Evidence, targets: Sequence[Label], effort: Effort = _MANY) -> Points:
    net = members.net
    cases = Cases.of_known(members, known_of(case))
    wanted = np.zeros(cases.states.shape, bool)
    wanted[asked := [members.positions[v] for v in targets]] = True
    parts = cases.split(wanted).parts(wanted)
    is_active, is_unknown = (
        np.asarray(flags.any(axis=1, keepdims=True)) for flags in (parts.active, parts.unknown)
    )
    *_, found = integrated(
        cases, Parts(np.zeros(1, int), is_active, is_unknown, cases.states), effort, asked, 0
    )
    if not len(kept := np.flatnonzero(found.weights[0] > 0)):
        raise TooLargeError("no point agreed with the evidence, which may be impossible")
    active = [net.variables[v] for v in np.flatnonzero(is_active)]
    values = {}
    for name in {*targets, *active, *(parent for v in active for parent in net.parents[v])}:
        v = members.positions[name]
        is_drawn = is_unknown[v, 0]
        states = found.states(v)[0, kept] if is_drawn else np.full(len(kept), cases.states[v, 0])
        values[Input(name, True)] = states
        if members.has_number[v]:
            numbers = found.numbers(v)[0, kept] if is_drawn else np.full(len(kept), cases.numbers[v, 0])
            values[Input(name)] = numbers
    return Points(found.weights[0, kept], values, [v for v in active if v not in case.do])
