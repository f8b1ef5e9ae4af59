"""The facts for the report on one case: the answer, why, what to observe next, and what it depends on."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from diffbayes import plot
from diffbayes.analysis import explain, rank_observations
from diffbayes.analysis.hypotheses import as_engine, open_question
from diffbayes.analysis.tornado import tornado_bars
from diffbayes.errors import ImpossibleEvidenceError, TooLargeError
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, Targets
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.display import likeliest
from diffbayes.plot.reasons import draw_tornado, with_titles
from diffbayes.plot.wording import Chance, chances
from diffbayes.report.page import render
from diffbayes.report.reasons import Reasons

_MAX_ROWS = 8
_MAX_BARS = 12
_SURPRISING = 0.1  # of the chance that a finding would have if its variable's states were equally likely
_ROUNDING = 1e-9
_MIN_SHARE = 1e-4  # of the uncertainty, for an observation to be worth listing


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

    It is about the state of each target whose probability rose most, or the most probable if none rose,
    unless `states` has another. `source` names the network. Only the `candidates` (default: all variables)
    are advised as observations.
    """
    engine = as_engine(engine)
    states = {engine.net.variable(variable): state for variable, state in (states or {}).items()}
    asked = engine.net._named([] if targets is None else targets)
    case = Evidence(engine.net, evidence, likelihoods, do)
    if not asked:
        raise ValueError("a report needs at least one target")
    observable = None if candidates is None else engine.net._named(candidates)
    questions = [_Question(engine, target, case, states.get(target), observable) for target in asked]
    about = engine.net.annotations
    findings = list(map(about.shown_setting, case.findings().items()))
    set_to = list(map(about.shown_setting, case.interventions().items()))
    described = [v for v in dict.fromkeys([*asked, *case.variables]) if about[v].description]
    # The drawing of a large network makes room for the findings in the order given.
    explained = [question.why for question in questions if question.why is not None]
    weights = [(v, abs(weight)) for why in explained for v, weight in why["weight"].items()]
    ranked = [v for v, _ in sorted(weights, key=lambda pair: -pair[1]) if v in case.observed]
    case.observed = dict.fromkeys(ranked) | case.observed
    try:
        drawing, has_bars = plot.network(engine.exact_only(), case, asked), True
    except TooLargeError:
        drawing, has_bars = plot.network(engine, case, asked, bars=False), False
    facts = {"questions": questions, "drawing": drawing, "has_bars": has_bars, "described": described}
    return render("case.html", source=source, about=about, findings=findings, set_to=set_to, **facts)


class _Question:
    """How probable is `target` = `state`, `now` and `before` the findings?"""

    def __init__(
        self, engine: Engine, target: Label, evidence: Evidence, state: Label, candidates: list[Label] | None
    ) -> None:
        open_question(engine, target, evidence, None, None)
        self.engine, self.target, self.evidence, self.candidates = engine, target, evidence, candidates
        try:
            self.posterior = engine.query(evidence, [target])
        except ImpossibleEvidenceError:
            with suppress(TooLargeError):
                explain(engine, target, evidence)  # whose error names the findings at fault
            raise
        self.prior = engine.query(None, [target], do=evidence.do) if evidence.findings() else self.posterior
        posterior, prior = self.posterior[target], self.prior[target]
        self.now, self.before = chances(posterior), chances(prior)
        self.most_probable = max(posterior, key=posterior.__getitem__)
        rises = {s: p - prior[s] for s, p in posterior.items() if p > prior[s] * (1 + _ROUNDING)}
        labels = engine.net._state_labels(target)
        risen = max(rises, key=rises.__getitem__, default=self.most_probable)
        self.state = risen if state is None else labels.labels[labels.index(state)]
        self.claim = engine.net.annotations.shown_setting((target, self.state))
        self.is_directed = isinstance(engine.net, BayesNet)
        # Each section below needs more than the answer does, and is None where that is out of reach.
        self.why, self.observations, self.tornado = None, None, None
        if not self.posterior.exact:
            return
        with suppress(TooLargeError):
            self.why = explain(engine, target, evidence, state=self.state)
            self.reasons = Reasons(self.why, _MAX_BARS, engine.net.annotations)
        with suppress(TooLargeError):
            self.observations = self._observations()
        if self.is_directed:
            with suppress(TooLargeError):
                found = tornado_bars(engine, target, self.state, evidence, 2, _MAX_ROWS)
                self.tornado = with_titles(found, engine.net.annotations)
                self.tornado_chart = draw_tornado(self.tornado)

    def states(self) -> Iterator[tuple[list[Label], Chance, Chance]]:
        """Each state now and before. The least probable of many come last, together."""
        named, _ = likeliest(self.posterior[self.target], _MAX_BARS)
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
                yield (variable, value), max(math.exp(-surprise), math.ulp(0))

    def _observations(self) -> list[tuple[Label, float, list[dict[str, object] | None]]]:
        """The variables worth observing, each with the share of the uncertainty that it would remove."""
        ranked = rank_observations(self.engine, self.target, self.evidence, candidates=self.candidates)
        best = ranked["share"][ranked["share"] >= _MIN_SHARE].head(_MAX_ROWS)
        return [(v, share, list(self._telling_results(v))) for v, share in best.items()]

    def _telling_results(self, variable: Label) -> Iterator[dict[str, object] | None]:
        """The states of `variable` that lower and raise the answer most, each weighed by its chance."""
        states, joint = self.engine.net.states, self.engine.joint([variable, self.target], self.evidence)
        column = states[self.target].index(self.state)
        yes, no = joint[:, column], np.delete(joint, column, axis=1).sum(axis=1)
        moves, chances = yes * no.sum() - no * yes.sum(), yes + no
        for at in (moves.argmin(), moves.argmax()):
            if abs(moves[at]) <= _ROUNDING * yes.sum() * no.sum():
                yield None
            else:
                answer = Chance(yes[at] / chances[at], no[at] / chances[at])
                yield {"state": states[variable][at], "chance": chances[at], "answer": answer}
