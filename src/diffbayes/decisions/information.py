"""The value of information: what seeing one more variable would add to the expected utility."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

from diffbayes.decisions.situation import Number, Question, Situation
from diffbayes.decisions.solution import solved
from diffbayes.decisions.solver import Solved, gain, solve
from diffbayes.errors import brief, listed
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, entries_of
from diffbayes.inference.expectation import checked_limits
from diffbayes.network import InfluenceDiagram, Label, Labels

if TYPE_CHECKING:
    import pandas as pd


def value_of_information(
    diagram: InfluenceDiagram,
    evidence: Findings = None,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    *,
    candidates: Iterable[Label] | None = None,
    costs: Mapping[Label, float] | None = None,
    before: Label = None,
    remember: bool = True,
    order: Iterable[Label] | None = None,
    memory_limit: float | None = None,
    time_limit: float = 600,
    threads: int | None = None,
) -> "pd.DataFrame":
    """What it is worth to see each candidate alone, in the utility's units; the best `net_value` first.

    The columns are `value`, `cost` (0 unless given), `net_value`, the decision `before` which it is seen, and
    whether both policies are `proven` best. A candidate is seen as early as it can be, unless `before` names
    a decision. The default candidates are the chance nodes that could be seen by then, and would not be
    anyway. `attrs["expected_utility"]` is that without any of them. The other arguments are `decide`'s.
    A diagram with formulas or regressions also gets the `error` of each value.

    >>> from diffbayes.examples import oil_wildcatter
    >>> float(value_of_information(oil_wildcatter()).loc["oil", "value"].round(6))
    32.5
    """
    import pandas as pd

    limits = checked_limits(memory_limit, time_limit, threads)
    question = Question.of(diagram, evidence, likelihoods, do, remember, order, limits)
    situation = question.situation()
    net = diagram._at_random
    if not situation.known:
        raise ValueError("no decision is left to make, so no observation is worth anything")
    if before is not None:
        before = Labels(situation.known, "open decision").spelled(before)
    prices = {net.variable(v): _price(v, cost) for v, cost in entries_of(costs or {}, "costs")}
    base = solved(question)
    rows = {}
    for v in net.variables if candidates is None else net._named(candidates):
        moment, obstacle = _moment(question, v, before)
        if obstacle and candidates is not None:
            raise ValueError(f"the candidate {v!r} {obstacle}")
        if obstacle or (candidates is None and v in situation.known[moment]):
            continue
        informed = solved(question, {moment: v})
        value, error = _rise(base, informed, v, situation)
        cost = prices.get(v, 0.0)
        is_proven = base.finest.strategy.proven and informed.finest.strategy.proven
        rows[v] = value, cost, value - cost, moment, is_proven, error
    index = pd.Index(list(rows), dtype=object, name="variable", tupleize_cols=False)
    columns = ["value", "cost", "net_value", "before", "proven", *([] if diagram._is_tabled else ["error"])]
    frame = pd.DataFrame([row[: len(columns)] for row in rows.values()], index, columns)
    frame = frame.sort_values("net_value", ascending=False, kind="stable")
    frame.attrs["expected_utility"] = float(base.value([version.strategy.value for version in base.versions]))
    return frame


def _rise(base: Solved, informed: Solved, v: Label, before: Situation) -> tuple[float, float]:
    """With its error. Both policies are found on the same grids, so that most of their errors cancel."""
    gains = []
    for version in informed.versions:
        blind = base.finest.strategy
        if not (base.is_exact and informed.is_exact):
            known = {
                d: tuple(each for each in seen if v in before.known[d] or each not in (v, Number(v)))
                for d, seen in version.situation.known.items()
            }
            blind = solve(replace(version.situation, known=known), in_every_row=False)
        gains.append(gain(version.strategy.outcome, blind.outcome))
    # A search that is not proven may miss that the information can be ignored.
    return max(float(informed.value(gains)), 0.0), float(informed.error(gains))


def _moment(question: Question, v: Label, before: Label) -> tuple[Label, str]:
    """The decision before which the variable is seen, or else why it cannot be."""
    if question.diagram.kinds[v] == "decision":
        return None, "is a decision, not something to observe"
    if v in question.case.numbers or (v in question.case.observed and v not in question.diagram._numbers):
        return None, "is known already"
    decisions = question.open
    above = question.diagram._decisions_above[v]
    earliest = max((at + 1 for at, d in enumerate(decisions) if d in above), default=0)
    at = min(earliest, len(decisions) - 1) if before is None else decisions.index(before)
    if at < earliest:
        causes = [d for d in decisions[at:] if d in above]
        return None, f"cannot be seen before {decisions[at]!r}: it comes after {listed(causes)}"
    return decisions[at], ""


def _price(variable: Label, cost: object) -> float:
    if not (isinstance(cost, Real) and 0 <= float(cost) < math.inf):
        raise ValueError(f"the cost of {variable!r} must be a finite number from 0 up, not {brief(cost)}")
    return float(cost)
