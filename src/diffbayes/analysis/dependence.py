"""What each parent does to its child in a learned network: partial dependence (Friedman, 2001).

The parent is set to each of some values, in rows that are drawn from the network. The child's other parents
keep their values.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.learned.draws import simulated
from diffbayes.inference.numeric.learned.members import Member, Members
from diffbayes.network import BayesNet, Label
from diffbayes.network.regression.laws import Numeric, Ordinal

_ROWS = 128
_LEVELS = (np.arange(40) + 0.5) / 40
_SCORES = (0, -1.645, 1.645)  # the median, and the ends of the middle 90%
_ONE_WAY = 4  # times as much rise as fall, or the reverse, for an arc to have a sign


class Dependence(NamedTuple):
    values: np.ndarray
    """Of the parent: rising numbers, or else the positions of its states."""
    is_by_state: bool
    heights: np.ndarray
    """(lines, values): a number's median and middle 90%; if it has a table, its mean; or each chance."""
    size: float
    """The standard deviation of the change that the parent makes, over that of the child."""
    sign: int
    """0 if the child rises and falls, or if either has no order."""


class Dependences:
    def __init__(self, members: Members) -> None:
        self._members = members
        self._rows = simulated(members)

    @classmethod
    def of(cls, net: object) -> "Dependences | None":
        """None unless the network has regressions, and only tables beside them."""
        members = Members.of(net) if isinstance(net, BayesNet) and net.regressions else None
        return cls(members) if members else None

    def __call__(self, parent: Label, child: Label) -> Dependence:
        members = self._members
        rows = self._rows
        u = members.positions[parent]
        v = members.positions[child]
        member = members.each[v]
        given: dict[Input, np.ndarray] = {}
        for at in member.parents:
            given[Input(members.each[at].name)] = rows.numbers[at, :_ROWS, None]
            given[Input(members.each[at].name, True)] = rows.states[at, :_ROWS, None]
        is_by_state = Input(parent) not in members.net._nodes[child].inputs
        if is_by_state:
            values = given[Input(parent, True)] = np.arange(members.each[u].size)
            shares = np.bincount(rows.states[u], minlength=len(values)) / len(rows)
        else:
            values = given[Input(parent)] = np.quantile(rows.numbers[u], _LEVELS)
            given[Input(parent, True)] = members.net.intervals[parent].positions(values)
            shares = np.full(len(values), 1 / len(values))
        arguments = [np.broadcast_to(each(given), (_ROWS, len(values))) for each in member.predictors]
        with np.errstate(all="ignore"):
            heights, expected, variance = self._response(member, v, arguments)
            changes = expected - (expected @ shares)[..., None]
            size = np.sqrt((changes**2 @ shares).mean(axis=1).sum() / variance) if variance else 0.0
        steps = np.diff(expected[0])
        rise = steps.clip(0).sum()
        fall = -steps.clip(max=0).sum()
        sign = int(rise > _ONE_WAY * fall) - int(fall > _ONE_WAY * rise)
        has_order = self._is_ordered(parent) and self._is_ordered(child)
        return Dependence(values, is_by_state, heights, float(np.nan_to_num(size)), sign * has_order)

    def _response(
        self, member: Member, v: int, arguments: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The heights; the (figures, rows, values) expectations of some figures of it; and their variance."""
        if isinstance(law := member.law, Numeric):
            typical = [each.mean(axis=0) for each in arguments]
            numbers = self._rows.numbers[v]
            means = arguments[0] if law.log else arguments[0].clip(law.low, law.high)
            heights = np.array([replace(law, whole=False).quantile(score, *typical) for score in _SCORES])
            return heights, means[None], float(np.var(law.log.of(numbers) if law.log else numbers))
        heights = (chances := law.probabilities(*arguments)).mean(axis=1)
        figures: np.ndarray = np.eye(member.size)
        if (intervals := self._members.net.intervals.get(member.name)) and intervals.means is not None:
            figures = intervals.means[None]
            heights = figures @ heights
        elif self._is_ordered(member.name):
            figures = np.arange(member.size)[None]
        variance = figures[:, self._rows.states[v]].var(axis=1).sum()
        return heights, np.tensordot(figures, chances, 1), variance

    def _is_ordered(self, v: Label) -> bool:
        net = self._members.net
        states = net.states[v]
        if v in net.intervals or len(states) == 2:
            return True
        if v in net.regressions and isinstance(net.regressions[v].law, Ordinal):
            return True
        readers = (net.regressions[child] for child in net.dag.children[v] if child in net.regressions)
        features = (each for node in readers for each in node.features() if each.parent == v)
        return any(len(each.knots) < len(states) for each in features)
