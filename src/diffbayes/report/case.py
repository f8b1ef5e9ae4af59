"""The report on one case: the answer, why, what to observe next, and what it depends on."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from diffbayes import plot
from diffbayes.analysis import explain, rank_observations
from diffbayes.analysis.tornado import TornadoBar, tornado_bars
from diffbayes.errors import counted
from diffbayes.inference import Engine
from diffbayes.inference.engine import Targets
from diffbayes.inference.evidence import Findings
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.display import likeliest
from diffbayes.plot.reasons import draw_tornado
from diffbayes.plot.wording import fine_percent, percent
from diffbayes.report.page import (
    Html,
    figure,
    folded,
    joined,
    name,
    page,
    say,
    series,
    setting,
    share,
    table,
    tag,
    words,
)
from diffbayes.report.reasons import HOW_TO_READ, reasons

_MAX_ROWS = 8
_MAX_BARS = 12
_SURPRISING = 0.1  # of the chance that a finding would have if its variable's states were equally likely
_ROUNDING = 1e-9
_MIN_SHARE = 1e-4  # of the uncertainty, for an observation to be worth listing


@dataclass(frozen=True)
class _Question:
    """How probable is `target` = `state`? `why` is the frame of `explain`."""

    engine: Engine
    findings: Findings
    target: Label
    state: Label
    why: pd.DataFrame

    @property
    def posterior(self) -> dict[Label, float]:
        return self.why.attrs["posterior"]

    @property
    def claim(self) -> Html:
        return setting(self.target, self.state)


def case_report(
    engine: Engine | Network,
    targets: Targets,
    evidence: Findings | None = None,
    *,
    states: Mapping[Label, Label] | None = None,
    source: str = "",
) -> str:
    """A page on what the `evidence` says about each of the `targets`.

    It is about each target's most probable state, unless `states` has another. `source` names the network.
    """
    engine = Engine(engine) if isinstance(engine, Network) else engine
    net, questions = engine.net, []
    states = {net.variable(variable): state for variable, state in (states or {}).items()}
    for target in engine.model.variables([] if targets is None else targets):
        why = explain(engine, target, evidence, state=states.get(target))
        findings = engine.query(evidence, [target]).evidence
        questions.append(_Question(engine, findings, target, why.attrs["state"], why))
    if not questions:
        raise ValueError("a report needs at least one target")

    names = [question.target for question in questions]
    found = series([setting(*finding) for finding in findings.items()]) if findings else "none"
    parts = [
        tag("h1", words("What the findings say about {}", series(list(map(name, names))))),
        say("Findings: {}.", found if len(findings) <= _MAX_ROWS else f"{len(findings):,}, listed under Why"),
        *(part for question in questions for part in _answer(question)),
        *_doubts(net, questions[0].why),
    ]
    for question in questions:
        lead = words("{}: ", name(question.target)) if len(questions) > 1 else ""
        parts += [tag("h2", lead, "Why"), *_why(question)]
        parts += [tag("h2", lead, "What to observe next"), *_next(question)]
        parts += [tag("h2", lead, "What the answer depends on"), *_dependence(question)]
    parts += [tag("h2", "The network"), *_network(questions, source)]
    return page(f"What the findings say about {', '.join(map(str, names))}", parts)


def _answer(question: _Question) -> Iterator[Html]:
    now, before = question.posterior, question.engine.query(None, [question.target])[question.target]
    state, best = question.state, max(now, key=now.__getitem__)
    chance = tag("strong", _percent_of(state, now))
    sentences = [words("The probability of {} is {}.", question.claim, chance)]
    if question.findings:
        sentences.append(words("Before the findings it was {}.", _percent_of(state, before)))
    if now[best] > now[state]:
        sentences.append(words("The most probable is {}, at {}.", name(best), _percent_of(best, now)))
    yield tag("p", joined(sentences, " "), kind="answer")
    named, rest = likeliest(now, _MAX_BARS)
    rows = [[name(s), *(share(each[s], rest=_rest(s, each)) for each in (now, before))] for s in named]
    if rest:
        others = sum(p for s, p in before.items() if s not in named)
        rows.append([words("({} others)", f"{len(rest):,}"), share(sum(rest)), share(others)])
    header = [
        name(question.target),
        *(["With the findings", "Before"] if question.findings else ["Probability"]),
    ]
    yield table(header, (row[: len(header)] for row in rows))


def _percent_of(state: Label, distribution: dict[Label, float]) -> str:
    return fine_percent(distribution[state], _rest(state, distribution))


def _rest(state: Label, distribution: dict[Label, float]) -> float:
    return sum(p for other, p in distribution.items() if other != state)


def _doubts(net: Network, why: pd.DataFrame) -> Iterator[Html]:
    """The findings that the others make very unlikely."""
    ranked = why.sort_values("surprise", ascending=False, kind="stable")
    doubtful = [
        words("{} ({} likely)", setting(variable, value), percent(max(math.exp(-surprise), math.ulp(0))))
        for variable, value, surprise in ranked[["value", "surprise"]].itertuples()
        if math.exp(-surprise) * len(net.states[variable]) < _SURPRISING
    ]
    if doubtful:
        yield say(
            "Worth checking: given all else that is known, the network hardly expected {}. Rare things "
            "happen, but so do recording mistakes.",
            series(doubtful, 5),
            kind="caution",
        )


def _why(question: _Question) -> Iterator[Html]:
    if not question.findings:
        yield say("Nothing has been observed, so the answer comes from the network's own numbers alone.")
        return
    yield from reasons(question.why, _MAX_BARS)
    yield say(HOW_TO_READ, kind="aside")


def _next(question: _Question) -> Iterator[Html]:
    engine, target = question.engine, question.target
    ranking = rank_observations(engine, target, question.findings)
    shares = ranking["share"][ranking["share"] >= _MIN_SHARE].head(_MAX_ROWS)
    if shares.empty:
        yield say("No other single observation would tell anything more about {}.", name(target))
        return
    rows = [[name(v), share(value), *_telling_results(question, v)] for v, value in shares.items()]
    yield say(
        "Observing {} would tell the most: on average it would remove {} of the uncertainty left about {}.",
        name(shares.index[0]),
        percent(shares.iloc[0]),
        name(target),
    )
    yield table(["Observe", "Uncertainty removed", "The answer would fall", "It would rise"], rows)
    yield say(
        "The last two columns give the probability of {} after the most telling result in each direction. "
        "The network does not know what can be observed in practice, or at what cost: take the first "
        "that can.",
        question.claim,
        kind="aside",
    )


def _telling_results(question: _Question, variable: Label) -> Iterator[Html]:
    """The states of `variable` that lower and raise the answer most, each weighed by its chance."""
    net = question.engine.net
    joint = question.engine.joint([variable, question.target], question.findings)
    column = net.states[question.target].index(question.state)
    yes, no = joint[:, column], np.delete(joint, column, axis=1).sum(axis=1)
    moves = yes * no.sum() - no * yes.sum()
    for at in (moves.argmin(), moves.argmax()):
        if abs(moves[at]) <= _ROUNDING * yes.sum() * no.sum():
            yield words("no")
            continue
        chance = yes[at] + no[at]
        answer = tag("strong", percent(yes[at] / chance, no[at] / chance))
        note = tag("span", f"({percent(chance)} likely)", kind="aside")
        yield words("to {} if {} {}", answer, name(net.states[variable][at]), note)


def _dependence(question: _Question) -> Iterator[Html]:
    if not isinstance(question.engine.net, BayesNet):
        yield say(
            "This is a Markov network. Its numbers are not probabilities that could be varied one by one."
        )
        return
    found = tornado_bars(question.engine, question.target, question.state, question.findings, 2, _MAX_ROWS)
    if not found.widest:
        yield say(
            "Halving or doubling the odds of any one probability in the network leaves the answer as it is."
        )
        return
    first = found.widest[0]
    yield say(
        "The answer rests on the probabilities written into the network, and most of all on the {} for {}. "
        "With the odds of that halved the answer would be {}, and with them doubled {}.",
        fine_percent(first.value),
        _entry(first),
        fine_percent(first.lowered),
        fine_percent(first.raised),
    )
    yield figure(draw_tornado(found))
    rows = [[_entry(bar), *map(fine_percent, (bar.value, bar.lowered, bar.raised))] for bar in found.widest]
    yield folded(
        "As a table", table(["Entry", "In the network", "Answer, odds halved", "Odds doubled"], rows)
    )
    yield say(
        "Each bar changes one entry and leaves the network's other rules alone. Entries of 0% and 100% are "
        "taken as certain. The longer a bar, the more it matters that this entry is right.",
        kind="aside",
    )


def _entry(bar: TornadoBar) -> Html:
    entry = setting(bar.variable, bar.state)
    given = [setting(*pair) for pair in bar.given.items()]
    return words("{} when {}", entry, series(given, len(given))) if given else entry


def _network(questions: list[_Question], source: str) -> Iterator[Html]:
    engine, findings = questions[0].engine, questions[0].findings
    net = engine.net
    weights = [(abs(w), v) for question in questions for v, w in question.why["weight"].items()]
    # The drawing of a large network makes room for the findings in the order given.
    ranked = {v: findings[v] for _, v in sorted(weights, key=lambda pair: -pair[0])}
    links = (
        "An arrow points to what is directly influenced."
        if isinstance(net, BayesNet)
        else "A line joins two that are directly related."
    )
    yield say(
        "{} has {}. Each box is one of them, with its probabilities given the findings. {}",
        name(source) if source else "The network",
        counted(len(net.variables), "variable"),
        links,
    )
    yield figure(plot.network(engine, ranked, [question.target for question in questions]))
    yield say(
        "Every figure here is worked out exactly from the network, and is only as good as it.", kind="aside"
    )
