"""The best policies: by backward induction where the graph allows it, and by search where it does not."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from diffbayes.decisions.relevance import Relevance, Stage
from diffbayes.decisions.situation import Rule, Situation
from diffbayes.errors import TooLargeError
from diffbayes.inference.expectation import Expectation
from diffbayes.network import Label
from diffbayes.network.base import Factor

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


def gain(better: Expectation, worse: Expectation) -> float:
    """How far one total exceeds another; zero if rounding could have made the difference."""
    difference = float(better.value - worse.value)
    return difference if abs(difference) > ROUNDING * (better.magnitude + worse.magnitude) else 0.0


def solve(situation: Situation) -> Strategy:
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
            return rest._replace(rules=rules | rest.rules)
        situation = replace(situation, known=known)


def _induction(situation: Situation, rules: dict[Label, Rule]) -> Situation:
    """Add the rule of each decision that is best whatever the others do. Gives the situation that is left.

    The utilities that such a decision affects give way to one: their expectation under its rule.
    """
    relevance, utilities, known = Relevance(situation), dict(situation.utilities), dict(situation.known)
    while known:
        stages = (relevance.stage(d, utilities) for d in reversed(known))
        if (stage := next((s for s in stages if known.keys().isdisjoint(s.nodes)), None)) is None:
            break
        try:
            values, magnitudes = _option_values(situation, stage, [utilities.pop(u) for u in stage.utilities])
        except TooLargeError as error:
            hint = "Without memory, `remember=False`, it may need less." if situation.remembers else ""
            size = f"the policy of {stage.decision!r} depends on {len(stage.parents):,} variables"
            raise TooLargeError(f"{size}, and {error.reason}", hint) from None
        choices, best = _best(values, magnitudes)
        rules[stage.decision], utilities[stage.decision] = Rule(stage.parents, choices), (stage.parents, best)
        del known[stage.decision]
        relevance.discard(stage.affected)
    return replace(situation, utilities=utilities, known=known)


def _option_values(situation: Situation, stage: Stage, utilities: list[Factor]) -> tuple[np.ndarray, ...]:
    """The expected utilities and their magnitudes, by the stage's parents and then the option."""
    if not utilities:
        return tuple(np.zeros((2, situation.sizes[stage.decision])))
    return situation.expect(stage.nodes, utilities, (*stage.parents, stage.decision))[2:]


def _best(values: np.ndarray, magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first option that is best but for rounding, so that ties fall alike, and the best value."""
    slack = ROUNDING * magnitudes
    is_best = values + slack >= (values - slack).max(axis=-1, keepdims=True)
    return np.asarray(is_best.argmax(axis=-1)), np.asarray(values.max(axis=-1))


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
        best = (other if gain(other.outcome, best.outcome) > 0 else best)._replace(
            proven=best.proven and other.proven
        )
    return best


def _each_policy(situation: Situation, decision: Label, shape: tuple[int, ...]) -> Iterator[Strategy]:
    for choices in product(range(situation.sizes[decision]), repeat=math.prod(shape)):
        rule = {decision: Rule(situation.known[decision], np.reshape(choices, shape))}
        rest = solve(situation.following(rule))
        yield rest._replace(rules=rest.rules | rule)


def _local_optima(situation: Situation, shapes: Mapping[Label, tuple[int, ...]]) -> Iterator[Strategy]:
    """Single policy updating, from decisions made blindly and then from random rules."""
    yield _updated(situation, {})
    rng = np.random.default_rng(0)
    for _ in range(_RESTARTS):
        drawn = {d: np.asarray(rng.integers(situation.sizes[d], size=shape)) for d, shape in shapes.items()}
        yield _updated(situation, {d: Rule(situation.known[d], choices) for d, choices in drawn.items()})


def _updated(situation: Situation, rules: dict[Label, Rule]) -> Strategy:
    """Give each decision in turn its best rule beside the others', until a whole round gains nothing."""
    before = None
    while True:
        for d, seen in reversed(list(situation.known.items())):
            others = situation.following({e: rule for e, rule in rules.items() if e != d})
            found = others.expect_all((*seen, d))
            choices, _ = _best(found.value, found.magnitude)
            if d in rules:  # a row that is not reached now may be after another decision changes
                choices = np.where(found.probability[..., 0] > 0, choices, rules[d].choices)
            rules[d] = Rule(seen, choices)
        outcome = situation.following(rules).expect_all()
        if before is not None and gain(outcome, before) <= 0:
            return Strategy(rules, outcome, False)
        before = outcome
