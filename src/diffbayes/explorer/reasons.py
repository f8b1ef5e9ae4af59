"""Why an answer holds, what it depends on, and what to observe next. These load pandas."""

from dataclasses import dataclass
from typing import Any

from diffbayes.explorer.answers import Question
from diffbayes.explorer.cases import Range
from diffbayes.explorer.collecting import collected_warnings
from diffbayes.explorer.outline import Message
from diffbayes.explorer.session import Session
from diffbayes.inference import Engine, Evidence
from diffbayes.network import InfluenceDiagram, between

_FACTOR = 2.0
_MOST_BARS = 12


@dataclass(kw_only=True)
class Target(Question):
    target: str


@dataclass(kw_only=True)
class About(Target):
    state: str | Range | None = None
    """The answer is the probability of this. Without it, the answer is the mean of a number."""


@dataclass(kw_only=True)
class Search(Question):
    targets: list[str] | None = None
    """What to learn about. The default is the model's faults. In an influence diagram it is the decisions."""


@dataclass
class Bounds(Message):
    """At 95%, with the graph taken as given."""

    states: dict[str, tuple[float, float]]
    mean: tuple[float, float] | None
    """Of a number, in place of its states. Dates are seconds since 1970."""
    warnings: list[str]


@dataclass
class Reason(Message):
    finding: str
    without: float | None
    """The answer if this finding were retracted."""
    surprise: float | None
    """Minus the natural logarithm of its probability, given the other findings."""


@dataclass
class Reasons(Message):
    answer: float | None
    reasons: list[Reason]
    warnings: list[str]


@dataclass
class Swing(Message):
    """A table's entry has its odds halved and doubled, and a named parameter is moved by a tenth."""

    variable: str
    """Or the name of a parameter."""
    state: str | None
    """Null for a parameter."""
    given: str
    """In words: the parents' states, or the two values of a parameter."""
    value: float
    lowered: float
    raised: float
    """The answer then."""


@dataclass
class Swings(Message):
    answer: float
    swings: list[Swing]
    warnings: list[str]


@dataclass
class Test(Message):
    variable: str
    value: float | None
    """In bits, where null is infinite. In an influence diagram, in the units of its utilities."""
    error: float
    cost: float | None


@dataclass
class Tests(Message):
    tests: list[Test]
    """The best for its cost first."""
    warnings: list[str]


def interval(session: Session, asked: Target) -> Bounds:
    """How far the rows behind a learned network leave a target's posterior open."""
    engine = session.version(asked.revision).engine(asked.steps)
    v = engine.net.variable(asked.target)
    with collected_warnings() as said:
        posterior = engine.query(asked.about(engine.net), [v])
        if v not in engine.net._numeric:
            return Bounds({str(state): ends for state, ends in posterior.interval(v).items()}, None, said)
        low, high = map(engine.net.intervals[v].number, posterior.mean_interval(v))
    return Bounds({}, None if low is None or high is None else (low, high), said)


def why(session: Session, asked: About) -> Reasons:
    """What each finding does to an answer, weightiest first."""
    from diffbayes.analysis.explanation import explain, explain_mean

    engine, case, state = _understood(session, asked)
    with collected_warnings() as said:
        if state is None:
            frame = explain_mean(engine, engine.net.variable(asked.target), case)
            answer = frame.attrs["mean"]
            without = frame["without:mean"]
        else:
            frame = explain(engine, asked.target, case, state=state)
            state = frame.attrs["state"]
            answer = frame.attrs["posterior"][state]
            without = frame[f"without:{state}"]
    rows = map(Reason, map(str, frame.index), without.tolist(), frame["surprise"].tolist())
    return Reasons(answer, list(rows), said)


def sensitivity(session: Session, asked: About) -> Swings:
    """The model's numbers that move an answer most."""
    from diffbayes.analysis.tornado import tornado_bars

    engine, case, state = _understood(session, asked)
    with collected_warnings() as said:
        found = tornado_bars(engine, asked.target, state, case, _FACTOR, _MOST_BARS)
    swings = [
        Swing(p.name, None, f"from {p.low:.4g} to {p.high:.4g}", p.value, p.lowered, p.raised)
        for p in found.parameters
    ]
    for bar in found.widest:
        given = bar.phrase.format(", ".join(f"{v} = {state}" for v, state in bar.given.items()))
        swings.append(Swing(str(bar.variable), str(bar.state), given, bar.value, bar.lowered, bar.raised))
    return Swings(found.answer, swings, said)


def next_observation(session: Session, asked: Search) -> Tests:
    """What is most worth observing, with the costs that are stored in the model."""
    from diffbayes.analysis import rank_observations
    from diffbayes.decisions import value_of_information

    version = session.version(asked.revision)
    engine = version.engine(asked.steps)
    model = version.model
    case = asked.about(engine.net)
    with collected_warnings() as said:
        if isinstance(model, InfluenceDiagram):
            costs = {
                v: cost for v in model.states if (cost := model.annotations[v].diagnosis.cost) is not None
            }
            frame = value_of_information(model, case, costs=costs, **version.limits)
            frame["cost"] = frame.index.map(costs.get)
        else:
            frame = rank_observations(engine, asked.targets, case).rename(columns={"bits": "value"})
    rows = zip(frame.index, frame.to_dict("records"), strict=True)
    return Tests(
        [Test(str(v), row["value"], row.get("error", 0.0), row.get("cost")) for v, row in rows], said
    )


def _understood(session: Session, asked: About) -> tuple[Engine, Evidence, Any]:
    version = session.version(asked.revision)
    state = asked.state
    if isinstance(version.model, InfluenceDiagram):
        raise ValueError("this needs a network: a diagram's policy changes with the findings and the tables")
    engine = version.engine(asked.steps)
    return (
        engine,
        asked.about(engine.net),
        between(state.low, state.high) if isinstance(state, Range) else state,
    )
