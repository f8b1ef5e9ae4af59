"""The target's posterior without each finding in turn, by one query for each."""

import math
from typing import Any, NamedTuple

from diffbayes.analysis.numeric.queries import Queries
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.numeric.cells import chance_of
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.network import Label


class Retracted(NamedTuple):
    with_all: NumericPosterior | None
    without: list[Any]
    """For each of `case.findings()`. None is impossible, which it can only be if `with_all` is too."""
    surprise: list[float]


def retracted(engine: Engine, target: Label, case: Evidence) -> Retracted:
    findings = case.findings()
    with Queries(engine) as queries:
        with_all = queries.ask(case, [target])
        without = [queries.ask(case.without(v), list(dict.fromkeys([target, v]))) for v in findings]
    if with_all is None:
        return Retracted(None, without, [])
    surprise = [_surprise(case, v, with_all, rest) for v, rest in zip(findings, without, strict=True)]
    return Retracted(with_all, without, surprise)


def _surprise(case: Evidence, v: Label, with_all: NumericPosterior, rest: NumericPosterior) -> float:
    if v in case.net._numeric and v in case.ranges:
        return max(rest.log_evidence - with_all.log_evidence, 0)
    if v in case.net._numeric and v in case.numbers:
        chance = chance_of(rest, v, case.observed[v])
    else:
        weights = case.weights[case.net._spans[v]] / (case.distributions.get(v, 1.0) + 1e-300)
        chance = rest.array(v) @ weights / case.largest_likelihood(v)
    return max(-math.log(chance), 0) if chance > 0 else math.inf
