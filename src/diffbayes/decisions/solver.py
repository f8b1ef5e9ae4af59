"""The best policies: by backward induction where the graph allows it, and by search where it does not."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.decisions.outlooks import Outlooks
from diffbayes.decisions.relevance import Relevance, Stage
from diffbayes.decisions.situation import Number, Rule, Situation
from diffbayes.errors import TooLargeError
from diffbayes.inference.expectation import Expectation
from diffbayes.network import Label
from diffbayes.network.base import Factor

if TYPE_CHECKING:
    from diffbayes.network.numeric.grid import Grid

ROUNDING = 1e-12
"""Expected utilities that differ by less than this share of their magnitudes are equal."""
MAX_ENUMERATED = 1024
"""The most joint policies that are all tried, where induction is stuck."""
_RESTARTS = 8


class Strategy(NamedTuple):
    """A rule for each open decision, and what they are worth together."""

    rules: dict[Label, Rule]
    outcome: Expectation
    proven: bool

    @property
    def value(self) -> float:
        return float(self.outcome.value)


@dataclass(frozen=True, eq=False)
class Version:
    """A situation with its best strategy, and the `grids` of the numbers that its decisions see."""

    situation: Situation
    strategy: Strategy
    grids: Mapping[Number, "Grid"] = field(default_factory=dict)

    @cached_property
    def outlooks(self) -> Outlooks:
        rules = self.strategy.rules
        needed = {d: rules[d].parents for d in self.situation.known}
        return Outlooks(replace(self.situation, known=needed), rules)


def _exactly(figures: np.ndarray) -> tuple[Any, Any]:
    return figures[0], np.zeros_like(figures[0])


class Solved(NamedTuple):
    """One exact version of a question, or several from which the `rule` gets each figure and its error."""

    versions: Sequence[Version]
    rule: Callable[[np.ndarray], tuple[Any, Any]] = _exactly
    tolerance: float = 0.0
    """The error of an expected utility that has settled."""
    is_reliable: bool = True
    best: int = -1
    """The position of the most accurate version."""

    @property
    def is_exact(self) -> bool:
        return len(self.versions) == 1

    @property
    def finest(self) -> Version:
        return self.versions[self.best]

    def value(self, figures: ArrayLike) -> Any:
        """From what each version gives, on axis 0."""
        return self.rule(np.asarray(figures))[0]

    def error(self, figures: ArrayLike) -> Any:
        return self.rule(np.asarray(figures))[1] + (0 if self.is_reliable else math.inf)


def gain(better: Expectation, worse: Expectation) -> float:
    """How far one total exceeds another; zero if rounding could have made the difference."""
    difference = float(better.value - worse.value)
    return difference if abs(difference) > ROUNDING * (better.magnitude + worse.magnitude) else 0.0


def solve(situation: Situation, *, in_every_row: bool = True) -> Strategy:
    """Without `in_every_row`, a rule may be arbitrary in the rows that the others keep it from reaching."""
    rules = dict[Label, Rule]()
    while True:
        situation = _induction(situation, rules)
        if not situation.known:
            return Strategy(rules, situation.expect_all(), True)
        # A decision that loses a needless parent may free another.
        relevance = Relevance(situation)
        known = {d: relevance.stage(d, situation.utilities).parents for d in situation.known}
        if known == situation.known:
            rest = _search(situation)
            if in_every_row:
                needed = replace(situation, known={d: rest.rules[d].parents for d in known})
                rest = _updated(needed, rest.rules)._replace(proven=rest.proven)
            return rest._replace(rules=rules | rest.rules)
        situation = replace(situation, known=known)


def _induction(situation: Situation, rules: dict[Label, Rule]) -> Situation:
    """Add the rule of each decision that is best whatever the others do. Gives the situation that is left.

    The utilities that such a decision affects give way to one: their expectation under its rule.
    """
    relevance = Relevance(situation)
    utilities = dict(situation.utilities)
    known = dict(situation.known)
    while known:
        stages = (relevance.stage(d, utilities) for d in reversed(known))
        if (stage := next((s for s in stages if known.keys().isdisjoint(s.nodes)), None)) is None:
            break
        try:
            found = _option_values(situation, stage, [utilities.pop(u) for u in stage.utilities])
        except TooLargeError as error:
            hint = "Without memory, `remember=False`, it may need less." if situation.remembers else ""
            size = f"the policy of {stage.decision!r} depends on {len(stage.parents):,} variables"
            raise TooLargeError(f"{size}, and {error.reason}", hint) from None
        rules[stage.decision] = Rule(stage.parents, np.asarray(are_best(found).argmax(axis=-1)))
        utilities[stage.decision] = stage.parents, np.asarray(found.value.max(axis=-1))
        del known[stage.decision]
        relevance.discard(stage.affected)
    return replace(situation, utilities=utilities, known=known)


def _option_values(situation: Situation, stage: Stage, utilities: list[Factor]) -> Expectation:
    """By the stage's parents and then the option."""
    if not utilities:
        return Expectation(0.0, *np.zeros((3, situation.sizes[stage.decision])))
    return situation.expect(stage.nodes, utilities, (*stage.parents, stage.decision))


def are_best(found: Expectation) -> np.ndarray:
    """Flags the options that are best but for rounding, so that ties fall alike.

    In a row that cannot occur, they are those that do best over all the other rows.
    """
    _, probability, values, magnitudes = found
    if not probability.all():
        rows = tuple(range(values.ndim - 1))
        values = np.where(probability > 0, values, (probability * values).sum(axis=rows))
        magnitudes = np.where(probability > 0, magnitudes, (probability * magnitudes).sum(axis=rows))
    slack = ROUNDING * magnitudes
    return values + slack >= (values - slack).max(axis=-1, keepdims=True)


def _search(situation: Situation) -> Strategy:
    """Each of these decisions depends on the policy of another."""
    sizes = situation.sizes
    shapes = {d: tuple(sizes[v] for v in seen) for d, seen in situation.known.items()}
    bits = {d: math.prod(shape) * math.log2(sizes[d]) for d, shape in shapes.items()}
    *enumerated, _ = sorted(bits, key=bits.__getitem__)  # induction finds the last
    if sum(map(bits.__getitem__, enumerated)) <= math.log2(MAX_ENUMERATED):
        candidates = _each_policy(situation, enumerated[0], shapes[enumerated[0]])
    else:
        candidates = _local_optima(situation, shapes)
    best = next(candidates)
    for other in candidates:
        winner = other if gain(other.outcome, best.outcome) > 0 else best
        best = winner._replace(proven=best.proven and other.proven)
    return best


def _each_policy(situation: Situation, decision: Label, shape: tuple[int, ...]) -> Iterator[Strategy]:
    for choices in product(range(situation.sizes[decision]), repeat=math.prod(shape)):
        rule = {decision: Rule(situation.known[decision], np.reshape(choices, shape))}
        rest = solve(situation.following(rule), in_every_row=False)
        yield rest._replace(rules=rest.rules | rule)


def _local_optima(situation: Situation, shapes: Mapping[Label, tuple[int, ...]]) -> Iterator[Strategy]:
    """Single policy updating, from decisions made blindly and then from random rules."""
    yield _updated(situation, {})
    rng = np.random.default_rng(0)
    for _ in range(_RESTARTS):
        drawn = {d: np.asarray(rng.integers(situation.sizes[d], size=shape)) for d, shape in shapes.items()}
        yield _updated(situation, {d: Rule(situation.known[d], choices) for d, choices in drawn.items()})


def _updated(situation: Situation, rules: dict[Label, Rule]) -> Strategy:
    """Give each decision in turn its best rule beside the others', until two rounds gain nothing.

    The second of those changes no row that is reached, so that it settles the other rows for good.
    """
    before = situation.following(rules).expect_all()
    is_settled = False
    while True:
        for d, (reach, found) in Outlooks(situation, rules).backwards():
            flags = are_best(found)
            choices = np.asarray(flags.argmax(axis=-1))
            if is_settled:
                present = rules[d].choices
                stays = np.take_along_axis(flags & (reach > 0), present[..., None], axis=-1)[..., 0]
                choices = np.where(stays, present, choices)
            rules[d] = Rule(situation.known[d], choices)
        outcome = situation.following(rules).expect_all()
        has_gained = gain(outcome, before) > 0
        if is_settled and not has_gained:
            return Strategy(rules, outcome, False)
        is_settled = not has_gained
        before = outcome
