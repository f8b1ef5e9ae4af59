"""The facts for the report on one case: the answer, why, what to observe next, and what it depends on."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import pandas as pd

from diffbayes import plot
from diffbayes.analysis.explanation import explain, explain_mean
from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.analysis.quantity import Quantity
from diffbayes.analysis.tornado import Tornado, tornado_bars
from diffbayes.errors import ImpossibleEvidenceError, TooLargeError
from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, Targets
from diffbayes.inference.figures import Figure
from diffbayes.inference.numeric.answer import LEAST_PROBABILITY
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.display import likeliest
from diffbayes.network.numeric.spread import Between
from diffbayes.plot.histograms import Number, is_number
from diffbayes.plot.layout import neighbourhood
from diffbayes.plot.quantities import shown_finding
from diffbayes.plot.reasons import answer_wording, draw_tornado, with_titles
from diffbayes.plot.wording import Chance, chances, fine_percent, percent
from diffbayes.report.observations import Observation, best_observations
from diffbayes.report.page import render
from diffbayes.report.reasons import Reasons, Shifts

_MAX_ROWS = 8
_MAX_ESTIMATED_ROWS = 5  # each takes a few queries
_MAX_BARS = 12
_NEAREST = 100  # candidates for an observation, in a network with numbers, where each takes long to weigh
_SURPRISING = 0.1  # of the chance that a finding would have if its variable's states were equally likely
_ROUNDING = 1e-9
_RARE = 1e-3  # a probability that needs more digits


def case_report(
    engine: Engine | Network,
    targets: Targets,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    states: Mapping[Label, Label] | None = None,
    source: str = "",
    candidates: Targets = None,
) -> str:
    """A page on what the `evidence` says about each of the `targets`.

    It is about a number's mean, and about the state of any other target whose probability rose most, or the
    most probable if none rose. `states` may name another state, or a range from `between`. `source` names the
    network. Only the `candidates` (default: all variables) are advised as observations.
    """
    engine = as_engine(engine)
    net = engine.net
    states = {net.variable(variable): state for variable, state in (states or {}).items()}
    asked = net._named([] if targets is None else targets)
    case = Evidence(net, evidence, likelihoods, do)
    if not asked:
        raise ValueError("a report needs at least one target")
    observable = None if candidates is None else net._named(candidates)
    questions = [_question(engine, target, case, states.get(target), observable) for target in asked]
    findings = [shown_finding(case, *each) for each in case.findings().items()]
    set_to = [shown_finding(case, *each) for each in case.interventions().items()]
    described = [v for v in dict.fromkeys([*asked, *case.variables]) if net.annotations[v].description]
    # The drawing of a large network makes room for the findings in the order given.
    weights = [pair for question in questions for pair in question.importance.items()]
    ranked = [v for v, _ in sorted(weights, key=lambda pair: -pair[1]) if v in case.observed]
    case.observed = dict.fromkeys(ranked) | case.observed
    try:
        drawing = plot.network(engine.exact_only(), case, asked)
        has_bars = True
    except TooLargeError:
        drawing = plot.network(engine, case, asked, bars=False)
        has_bars = False
    facts = {"questions": questions, "drawing": drawing, "has_bars": has_bars, "described": described}
    facts |= {"net": net, "about": net.annotations, "has_numbers": engine._numeric is not None}
    facts["is_learned"] = bool(engine._numeric and engine._numeric.solver.members)
    return render("case.html", source=source, findings=findings, set_to=set_to, **facts)


def _question(
    engine: Engine, target: Label, case: Evidence, state: Label, candidates: list[Label] | None
) -> "_Question":
    open_question(engine, target, case, None, None)
    try:
        posterior = engine.query(case, [target])
    except ImpossibleEvidenceError:
        with suppress(TooLargeError):
            explain(engine, target, case)  # whose error names the findings at fault
        raise
    prior = engine.query(None, [target], do=case.do) if case.findings() else posterior
    question = _Question(engine, target, case, posterior, prior)
    question.choose(state)
    question.has_candidates = candidates is not None
    if engine._numeric and candidates is None and len(engine.net.variables) > _NEAREST:
        near = neighbourhood(engine.net.neighbours, [target], [], _NEAREST).difference(
            [target], case.observed
        )
        candidates = question.nearest = [v for v in engine.net.variables if v in near]
    if (posterior.exact or engine._numeric) and not question.lacks_mean:
        with question.section("why"):
            question.explain()
        with question.section("observations"):
            most = _MAX_ROWS if posterior.exact else _MAX_ESTIMATED_ROWS
            question.observations = best_observations(engine, question.quantity, case, candidates, most)
        with question.section("tornado"):
            question.vary()
    return question


class _Question:
    """What is a `quantity` of the target now, and what was it before the findings?"""

    def __init__(
        self, engine: Engine, target: Label, case: Evidence, posterior: Posterior, prior: Posterior
    ) -> None:
        self.engine = engine
        self.target = target
        self.case = case
        self.posterior = posterior
        self.prior = prior
        self.is_directed = isinstance(engine.net, BayesNet)
        self.has_candidates = False
        self.nearest: list[Label] = []
        self.numbers: list[Number] = []
        """Now and before, if the target is a number."""
        self.why: pd.DataFrame | None = None
        self.importance: dict[Label, float] = {}
        self.observations: list[Observation] | None = None
        self.tornado: Tornado | None = None
        self.rough: set[str] = set()
        """The sections that rest on answers which did not settle."""

    def choose(self, state: Label) -> None:
        """Settle on a state, a range or the mean."""
        net = self.engine.net
        target = self.target
        answers = (self.posterior, self.prior)
        if is_number(net, target, _MAX_BARS):
            self.numbers = [Number.of(answer, target) for answer in answers]
        self.lacks_mean = state is None and any(math.isnan(each.bars.mean.value) for each in self.numbers)
        if self.lacks_mean and target not in net._numeric:  # its intervals are open, but they are states too
            self.numbers = []
            self.lacks_mean = False
        now, before = (answer[target] for answer in answers)
        if state is None and not self.numbers:
            rises = {s: p - before[s] for s, p in now.items() if p > before[s] * (1 + _ROUNDING)}
            state = max(rises or now, key=(rises or now).__getitem__)
        self.quantity = Quantity.of(self.case, target, state)
        self.state = self.quantity.state
        if isinstance(self.state, Between):
            self.state = str(self.state)
            now, before = ({self.state: p, "otherwise": 1 - p} for p in map(self.quantity.read, answers))
        self.now = chances(now)
        self.before = chances(before)
        self.most_probable = self.state if self.numbers else max(now, key=now.__getitem__)
        shown = (now[self.state], before[self.state]) if not self.quantity.is_mean else ()
        self.is_rare = any(0 < min(p, 1 - p) < _RARE for p in shown)
        self.claim = net.annotations.shown_setting((target, self.state))

    @contextmanager
    def section(self, name: str) -> Iterator[None]:
        """It needs more than the answer does, and stays None if that is out of reach."""
        with warnings.catch_warnings(record=True, action="always") as caught, suppress(TooLargeError):
            yield
        for each in caught:  # the page's reader does not see warnings
            self.rough |= {name} if each.category is RuntimeWarning and self.engine._numeric else set()
            warnings.warn(each.message, stacklevel=5)

    def text(self, answer: Chance) -> str:
        """A mean, or a probability with no more digits than mean anything."""
        if self.quantity.is_mean:
            return self.numbers[0].quantities.text(answer.share)
        if not self.is_rare:
            return percent(*answer)
        is_noise = not self.posterior.exact and 0 < answer.share < LEAST_PROBABILITY
        return f"<{fine_percent(LEAST_PROBABILITY)}" if is_noise else fine_percent(*answer)

    def interval(self) -> list[str]:
        """The two ends for the answer of a learned network. A range has none."""
        is_mean = self.quantity.is_mean
        ends = self.posterior._shown_intervals(self.target, of_mean=is_mean).get(
            "mean" if is_mean else self.state
        )
        return [] if ends is None or self.lacks_mean else [self.text(Chance(end)) for end in ends]

    def error(self, answer: Posterior) -> float:
        """Of the probability."""
        if not isinstance(state := self.quantity.state, Between):
            return answer.error(self.target)[state]
        ends = (Figure("cdf", end) for end in (state.low, state.high) if end is not None)
        return sum(answer._estimate(self.target, figure, is_quiet=True)[1] for figure in ends)

    def explain(self) -> None:
        self.reasons: Reasons | Shifts
        if self.quantity.is_mean:
            self.why = explain_mean(self.engine, self.target, self.case)
            self.reasons = Shifts(self.why, _MAX_BARS, self.case, self.posterior)
            self.importance = self.reasons.importance
        else:
            self.why = explain(self.engine, self.target, self.case, state=self.quantity.state)
            self.reasons = Reasons(self.why, _MAX_BARS, self.case)
            self.importance = self.why["weight"].abs().to_dict()

    def vary(self) -> None:
        if self.is_directed:
            net = self.engine.net
            found = tornado_bars(self.engine, self.target, self.quantity.state, self.case, 2, _MAX_ROWS)
            self.tornado = titled = with_titles(found, net.annotations)
            self.varied = answer_wording(found, net)
            self.tornado_chart = draw_tornado(titled, self.varied)

    def states(self) -> Iterator[tuple[list[Label], Chance, Chance]]:
        """Each state now and before. The least probable of many come last, together."""
        named, _ = likeliest({state: chance.share for state, chance in self.now.items()}, _MAX_BARS)
        yield from (([state], self.now[state], self.before[state]) for state in named)
        if others := [state for state in self.now if state not in named]:
            now, before = (sum(each[state].share for state in others) for each in (self.now, self.before))
            yield others, Chance(now), Chance(before)

    def doubts(self) -> Iterator[tuple[tuple[Label, Label], float]]:
        """The findings that the others make very unlikely, each with its chance."""
        if self.why is None:
            return
        ranked = self.why.sort_values("surprise", ascending=False, kind="stable")
        for variable, value, surprise in ranked[["value", "surprise"]].itertuples():
            if math.exp(-surprise) * len(self.engine.net.states[variable]) < _SURPRISING:
                yield shown_finding(self.case, variable, value), max(math.exp(-surprise), math.ulp(0))
