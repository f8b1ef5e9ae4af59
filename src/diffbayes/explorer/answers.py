"""Posteriors and policies, for one case or for many."""

import heapq
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from diffbayes.errors import ImpossibleEvidenceError, TooLargeError
from diffbayes.explorer.cases import Case
from diffbayes.explorer.collecting import collected_warnings
from diffbayes.explorer.outline import Message
from diffbayes.explorer.session import Session, Version
from diffbayes.inference import Posterior
from diffbayes.network import InfluenceDiagram, Label
from diffbayes.runtime.cancelling import checkpoint

if TYPE_CHECKING:
    from diffbayes.decisions import Solution

MAX_BATCH_NUMBERS = 1_000_000
_MAX_POLICY_ROWS = 200


@dataclass(kw_only=True)
class Question(Case):
    revision: int | None = None
    """If given, the question is refused once the model has been edited further."""


@dataclass(kw_only=True)
class Query(Question):
    targets: list[str] | None = None
    """The variables to answer. The default is all."""
    numbers: list[str] | None = None
    """The targets that get a mean and a histogram too. The default is those that a formula gives a number."""


@dataclass
class Batch(Message):
    cases: list[Case]
    targets: list[str] | None = None
    numbers: list[str] | None = None


@dataclass
class Figures(Message):
    """Of a number. Dates are seconds since 1970. A figure that is not known, or may not exist, is null."""

    mean: float | None
    mean_error: float | None
    low: float | None
    median: float | None
    high: float | None
    """With `low`, it bounds the middle 90%."""
    edges: list[float]
    masses: list[float]
    """The probability between each two edges."""
    points: list[tuple[float, float]]
    """The values that have much probability of their own, with that probability."""
    below: float
    above: float
    """The probability beyond the edges."""
    settled: bool


@dataclass
class PolicyRow(Message):
    given: list[str]
    choice: str
    probability: float
    utilities: list[float]
    """The expected total of each option."""


@dataclass
class Rule(Message):
    decision: str
    sees: list[str]
    rows: list[PolicyRow]
    left_out: int
    """How many less likely rows there are."""


@dataclass
class Policy(Message):
    expected_utility: float
    error: float | None
    """How far off that may be, where formulas have no closed form."""
    utilities: dict[str, float]
    """Each utility node's part of it."""
    rules: list[Rule]


@dataclass
class Answer(Message):
    log_evidence: float | None
    """The natural logarithm of P(evidence). Null for an impossible case of a batch."""
    marginals: dict[str, dict[str, float]]
    exact: bool = True
    errors: dict[str, dict[str, float]] = field(default_factory=dict)
    """Unless exact: half the width of a 95% interval around each probability."""
    numbers: dict[str, Figures] = field(default_factory=dict)
    policy: Policy | None = None
    """Of an influence diagram: the best one, under which the marginals hold."""
    warnings: list[str] = field(default_factory=list)


@dataclass
class Answers(Message):
    answers: list[Answer]


def query(session: Session, asked: Query) -> Answer:
    """The posteriors of one case."""
    return _answer(session.version(asked.revision), asked, asked.targets, asked.numbers)


def batch(session: Session, asked: Batch) -> Answers:
    """The posteriors of many cases. One that is impossible spoils no other."""
    version = session.version(None)
    answers = []
    size = 0
    for at, case in enumerate(asked.cases):
        checkpoint()
        try:
            answers.append(_answer(version, case, asked.targets, asked.numbers))
        except ImpossibleEvidenceError as error:
            answers.append(Answer(None, {}, warnings=[str(error)]))
        except ValueError as error:
            raise ValueError(f"cases[{at}]: {error}") from None
        size += 1 + sum(map(len, answers[-1].marginals.values()))
        if size / (at + 1) * len(asked.cases) > MAX_BATCH_NUMBERS:
            raise TooLargeError(
                f"the answers would have over {MAX_BATCH_NUMBERS:,} numbers",
                "Send fewer cases, or name targets.",
            )
    return Answers(answers)


def _answer(version: Version, case: Case, targets: list[str] | None, numbers: list[str] | None) -> Answer:
    engine = version.engine(case.steps)
    model = version.model
    policy = None
    evidence = case.about(engine.net)
    with collected_warnings() as said:
        if isinstance(model, InfluenceDiagram) and model.utilities:
            from diffbayes.decisions import decide

            best = decide(model, evidence, **version.limits)
            posterior = best.posterior(targets)
            policy = policy_of(best)
        else:
            if isinstance(model, InfluenceDiagram):
                warnings.warn("there is no utility node yet, so decisions are made at random", stacklevel=1)
            posterior = engine.query(evidence, targets)
        answer = Answer(posterior.log_evidence, _marginals(posterior), posterior.exact, policy=policy)
        if isinstance(model, InfluenceDiagram) and not model._is_tabled:
            answer.exact = False  # the marginals under a policy are those of the discretized diagram
        if not posterior.exact:
            answer.errors = {str(v): {str(s): e for s, e in posterior.error(v).items()} for v in posterior}
        net = engine.net
        for v in [v for v in net._numeric if v in posterior] if numbers is None else net._named(numbers):
            answer.numbers[str(v)] = _figures(posterior, v)
    answer.warnings = said
    return answer


def _marginals(posterior: Posterior) -> dict[str, dict[str, float]]:
    states = posterior.net.states
    flat = posterior._values.tolist()  # quicker than an array for each
    return {
        str(v): dict(zip(map(str, states[v]), flat[span] if flat else posterior.array(v).tolist()))  # noqa: B905
        for v, span in posterior._spans.items()
    }


def _figures(posterior: Posterior, v: Label) -> Figures:
    from diffbayes.inference.numeric.histogram import histogram  # loads SciPy

    checkpoint()
    if v not in posterior.net.intervals:
        raise ValueError(f"{v!r} is no number, so it has no histogram")
    bars = histogram(posterior, v)
    figures = (bars.mean.value, bars.mean.error, bars.low.value, bars.median.value, bars.high.value)
    mean, error, low, median, high = map(float, figures)
    return Figures(
        *(mean, error, low, median, high),
        edges=bars.edges.tolist(),
        masses=bars.masses.tolist(),
        points=list(bars.points.items()),
        below=bars.below,
        above=bars.above,
        settled=bool(bars.settled),
    )


def policy_of(best: "Solution") -> Policy:
    rules = []
    for d in best.decisions:
        rows = list(best.rows(d))
        left_out = max(0, len(rows) - _MAX_POLICY_ROWS)
        if left_out:
            rows = heapq.nlargest(_MAX_POLICY_ROWS, rows, key=lambda row: row.probability)
        shown = [
            PolicyRow(list(map(str, given.values())), str(choice), probability, list(options.values()))
            for given, choice, probability, options in rows
        ]
        rules.append(Rule(str(d), list(map(str, rows[0].given)), shown, left_out))
    return Policy(
        best.expected_utility, best.error, {str(u): part for u, part in best.utilities.items()}, rules
    )
