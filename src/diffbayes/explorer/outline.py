"""A model as the page and other programs see it: its nodes, with every name as text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from diffbayes.errors import TooLargeError
from diffbayes.network import BayesNet, InfluenceDiagram, Intervals, Label, MarkovNet, Network
from diffbayes.network.annotations import Role
from diffbayes.network.intervals import Scale
from diffbayes.network.slices import is_earlier
from diffbayes.network.variable import Kind
from diffbayes.temporal import DynamicNet

Model: TypeAlias = BayesNet | MarkovNet | InfluenceDiagram | DynamicNet

DEFAULT_STEPS = 10
MAX_STEPS = 200
_MAX_UNROLLED = 20_000  # variables, which take seconds to build


class Message:
    """The base of what travels as JSON. The docstrings of the fields go into the OpenAPI description."""

    __pydantic_config__ = {"extra": "forbid", "use_attribute_docstrings": True}  # noqa: RUF012


@dataclass
class Arc(Message):
    parent: str
    lag: int
    """How many steps earlier the parent is."""
    undecided: bool = False
    """Of a learned network: whether the data could not tell its direction."""


@dataclass
class Numeric(Message):
    scale: Scale
    whole: bool
    formula: bool
    """Whether a formula gives the number, so that its states only serve to show it."""
    even: bool
    """Whether its values are spread evenly within each interval."""


@dataclass
class Variable(Message):
    name: str
    title: str
    description: str
    kind: Kind
    states: list[str]
    state_titles: list[str]
    arcs: list[Arc]
    """From its parents. In a Markov network, from its neighbours that come earlier."""
    position: tuple[float, float] | None
    number: Numeric | None
    """Of a variable that takes numbers and ranges as findings."""
    static: bool
    """In a dynamic network: whether it keeps its state of step 0."""
    role: Role
    fault_states: list[str]
    cost: float | None


@dataclass
class Outline(Message):
    kind: Literal["network", "markov", "diagram", "dynamic"]
    title: str
    description: str
    variables: list[Variable]
    parameters: list[tuple[str, float]]
    cases: list[tuple[str, dict[str, str]]]
    """The findings that are saved with the model, by name."""
    has_intervals: bool
    """Whether it was learned from rows, which give its answers intervals."""


def outline(model: Model) -> Outline:
    net = network_of(model)
    about = net.annotations if isinstance(model, DynamicNet) else model.annotations
    kinds = model.kinds if isinstance(model, InfluenceDiagram) else {}
    arcs = _arcs(model)

    def described(v: Label, name: str) -> Variable:
        said = about[v]
        states = net.states.get(v, ())
        intervals = net.intervals.get(v)
        return Variable(
            name=name,
            title=said.title,
            description=said.description,
            kind=kinds.get(v, "chance"),
            states=_texts(states, f"states of {v!r}"),
            state_titles=[str(about.shown_state(v, state)) for state in states],
            arcs=arcs[v],
            position=said.position,
            number=None if intervals is None else _numeric(intervals, v in net._numeric),
            static=isinstance(model, DynamicNet) and v in model.static,
            role=said.diagnosis.role,
            fault_states=list(map(str, said.diagnosis.fault_states)),
            cost=said.diagnosis.cost,
        )

    kind: Literal["network", "markov", "diagram", "dynamic"]
    if isinstance(model, Network):
        kind = "network" if isinstance(model, BayesNet) else "markov"
    else:
        kind = "diagram" if isinstance(model, InfluenceDiagram) else "dynamic"
    return Outline(
        kind,
        about.title,
        about.description,
        list(map(described, model.variables, _texts(model.variables, "variables"))),
        list(net.named_parameters.items()) if isinstance(net, BayesNet) else [],
        [(case, {str(v): str(s) for v, s in about.evidence(case).items()}) for case in about.cases],
        isinstance(model, BayesNet) and model._has_intervals,
    )


def _numeric(intervals: Intervals, is_formula: bool) -> Numeric:
    return Numeric(
        intervals.kind, intervals.whole, is_formula, not is_formula and intervals.quantiles is None
    )


def network_of(model: Model) -> Network:
    """The one that has its states and intervals."""
    if isinstance(model, InfluenceDiagram):
        return model._at_random
    if isinstance(model, DynamicNet):
        return model.first
    if not isinstance(model, Network):
        raise TypeError(
            f"the explorer takes a network, an influence diagram or a dynamic network, "
            f"not {type(model).__name__}"
        )
    return model


def asked_network(model: Model, steps: int = DEFAULT_STEPS) -> Network:
    """The one that findings are about. That of a dynamic network has the variables NAME[0], NAME[1], ..."""
    if not isinstance(model, DynamicNet):
        return network_of(model)
    if steps > (most := max(DEFAULT_STEPS, min(MAX_STEPS, _MAX_UNROLLED // len(model.variables)))):
        raise TooLargeError(
            f"{steps:,} steps are past the limit of {most:,} for this model",
            "The command diffbayes filter follows sequences of any length.",
        )
    return model.unroll(steps, "{}[{}]")


def _arcs(model: Model) -> dict[Label, list[Arc]]:
    if isinstance(model, MarkovNet):
        found: dict[Label, list[Arc]] = {v: [] for v in model.variables}
        for one, other in model.links:
            found[other].append(Arc(str(one), 0))
        return found

    undecided = model.undecided if isinstance(model, BayesNet) else frozenset()

    def arc(parent: Label, child: Label) -> Arc:
        if parent not in model.parents and is_earlier(parent):
            return Arc(str(parent[0]), -parent[1])
        return Arc(str(parent), 0, (parent, child) in undecided)

    static = model.static if isinstance(model, DynamicNet) else ()  # each merely copies itself
    return {v: [] if v in static else [arc(p, v) for p in own] for v, own in model.parents.items()}


def _texts(labels: Iterable[Label], what: str) -> list[str]:
    texts = list(map(str, labels))
    if len(set(texts)) < len(texts):
        twice = Counter(texts).most_common(1)[0][0]
        raise ValueError(f"two {what} are both written {twice}; rename one")
    return texts
