"""What a network holds beside its numbers: titles, notes, the places of its nodes, and diagnostic roles."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Literal, get_args

from diffbayes.errors import NetworkError, brief, listed
from diffbayes.labels import Label, Labels

Position = tuple[float, float]
Role = Literal["auxiliary", "fault", "observation"]
Form = Literal["", "deterministic", "disconnected", "counted"]
Setting = tuple[tuple[Label, Label], ...]
"""Some variables, each with a state."""


@dataclass(frozen=True)
class Diagnosis:
    """A variable's part in diagnosis, as GeNIe keeps it. GeNIe calls a fault a target."""

    role: Role = "auxiliary"
    fault_states: tuple[Label, ...] = ()
    default_state: Label = None
    """Of an observation: what is assumed until it is made."""
    ranked: bool = False
    mandatory: bool = False
    cost: float | None = None
    """Of observing it."""
    cost_given: Mapping[Setting, float] = field(default_factory=dict)
    """In place of `cost`, where that depends on other variables: for each of their joint states."""

    def __post_init__(self) -> None:
        _refuse_all_but(get_args(Role), self.role, "a role")
        if not (isinstance(self.fault_states, tuple | list) and isinstance(self.cost_given, Mapping)):
            raise NetworkError("`fault_states` must be a list of states, and `cost_given` a mapping")
        for setting in self.cost_given:
            if not (
                type(setting) is tuple and all(type(pair) is tuple and len(pair) == 2 for pair in setting)
            ):
                raise NetworkError(f"a cost must be given for (variable, state) pairs, not {brief(setting)}")
        vars(self).update(
            fault_states=tuple(self.fault_states),
            cost=None if self.cost is None else _finite([self.cost], "costs")[0],
            cost_given=dict(zip(self.cost_given, _finite(self.cost_given.values(), "costs"), strict=True)),
        )

    def __bool__(self) -> bool:
        return self is not _NO_DIAGNOSIS and self != _NO_DIAGNOSIS


@dataclass(frozen=True)
class Annotation:
    """What is said of one variable, or in one note. No probability depends on it."""

    title: str = ""
    description: str = ""
    position: Position | None = None
    """Of its centre, in pixels to the right and downwards."""
    state_titles: Mapping[Label, str] = field(default_factory=dict)
    state_values: Mapping[Label, float] = field(default_factory=dict)
    """The number that each named state stands for, in a mean or a quantile."""
    diagnosis: Diagnosis = field(default_factory=lambda: _NO_DIAGNOSIS)
    findings: Mapping[str, Label] = field(default_factory=dict)
    """Its state in each of the network's saved cases that has one for it."""
    properties: Mapping[str, str] = field(default_factory=dict)
    """The user's own keys and texts."""
    form: Form = ""
    """How its file gave the table. It is written so again, as long as the table allows.

    A counted one came with Hugin's experience, which other tables go without: bnlearn cannot read it.
    """
    equation: str = ""
    """The text from which Netica made the table."""
    equation_seal: str = ""
    """A checksum of the table and the names that the equation goes with."""

    def __post_init__(self) -> None:
        _refuse_all_but_text((self.title, self.description, self.equation, self.equation_seal))
        _refuse_all_but(get_args(Form), self.form, "a form")
        if not isinstance(self.diagnosis, Diagnosis):
            raise NetworkError(f"`diagnosis` must be a Diagnosis, not {brief(self.diagnosis)}")
        if self.position is not None:
            if len(numbers := _finite(self.position, "a position")) != 2:
                raise NetworkError(f"a position is two numbers, not {brief(self.position)}")
            vars(self)["position"] = numbers
        if self.state_titles == self.state_values == self.findings == self.properties == {}:
            return
        _refuse_all_but_mappings(self, "state_titles", "state_values", "findings", "properties")
        _refuse_all_but_text([*self.state_titles.values(), *self.findings])
        _refuse_all_but_text([*self.properties, *self.properties.values()])
        values = _finite(self.state_values.values(), "the values of states")
        vars(self).update(
            state_titles={state: title for state, title in self.state_titles.items() if title},
            state_values=dict(zip(self.state_values, values, strict=True)),
        )

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def _states(self) -> list[Label]:
        """All that it names."""
        default = [] if self.diagnosis.default_state is None else [self.diagnosis.default_state]
        named = (self.state_titles, self.state_values, self.findings.values(), self.diagnosis.fault_states)
        return list(chain(*named, default))

    def for_states(self, names: Mapping[Label, Label]) -> "Annotation":
        """With each state under its new name, and without those that have none."""
        if not self._states:
            return self
        if diagnosis := self.diagnosis:
            faults = tuple(names[s] for s in diagnosis.fault_states if s in names)
            default = None if diagnosis.default_state is None else names.get(diagnosis.default_state)
            diagnosis = replace(diagnosis, fault_states=faults, default_state=default)
        return replace(
            self,
            state_titles={names[s]: title for s, title in self.state_titles.items() if s in names},
            state_values={names[s]: value for s, value in self.state_values.items() if s in names},
            findings={case: names[s] for case, s in self.findings.items() if s in names},
            diagnosis=diagnosis,
        )

    def _for_others(
        self, variables: Mapping[Label, Label], states: Mapping[Label, Mapping[Label, Label]]
    ) -> "Annotation":
        """With new names for the variables and states that its cost depends on."""
        if not self.diagnosis.cost_given:
            return self
        costs = {
            tuple((variables.get(v, v), states.get(v, {}).get(s, s)) for v, s in setting): cost
            for setting, cost in self.diagnosis.cost_given.items()
        }
        return replace(self, diagnosis=replace(self.diagnosis, cost_given=costs))


@dataclass(frozen=True)
class Annotations:
    """A network's title and description, the `Annotation` of each variable, and free-standing `notes`.

    `annotations[variable]` is blank if nothing is said of it.
    """

    title: str = ""
    description: str = ""
    variables: Mapping[Label, Annotation] = field(default_factory=dict)
    notes: tuple[Annotation, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    """The user's own keys and texts."""
    cases: Mapping[str, Annotation] = field(default_factory=dict)
    """What is said of each saved case, by its name. `evidence` gives its findings."""
    name: str = field(default="", compare=False)
    """The identifier that the network had in its file."""
    unread: tuple[str, ...] = field(default=(), compare=False)
    """What else that file held. `save` names it in a warning, since it cannot write it."""

    def __post_init__(self) -> None:
        _refuse_all_but_mappings(self, "properties", "cases")
        _refuse_all_but_text([self.title, self.description, self.name, *self.cases])
        _refuse_all_but_text([*self.properties, *self.properties.values()])
        said = {v: annotation for v, annotation in self.variables.items() if annotation}
        vars(self).update(variables=said, notes=tuple(self.notes))

    def __getitem__(self, variable: Label) -> Annotation:
        return self.variables.get(variable, BLANK)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.variables)

    def evidence(self, case: str) -> dict[Label, Label]:
        """The findings of one of the saved `cases`."""
        case = Labels(self.cases, "case").spelled(case)
        return {v: each.findings[case] for v, each in self.variables.items() if case in each.findings}

    def check(self, states: Mapping[Label, tuple[Label, ...]]) -> None:
        """Raise unless all that is annotated is among these variables and their states."""
        Labels(states, "variable").refuse_others(self.variables, "there is an annotation for an")
        for v, annotation in self.variables.items():
            if named := annotation._states:
                Labels(states[v], "state").refuse_others(named, f"{v!r} has an annotation for an", v)

    def within(self, states: Mapping[Label, Iterable[Label]]) -> "Annotations":
        """Without what is said of other variables and states than these."""
        kept = {v: self[v].for_states({state: state for state in states[v]}) for v in self if v in states}
        return replace(self, variables=kept)

    def shown(self, variable: Label) -> Label:
        """Its title on one line, or else its name. Variables that share a title get their names too."""
        title = _one_line(self[variable].title)
        return f"{title} ({variable})" if self._title_counts[title] > 1 else title or variable

    def shown_state(self, variable: Label, state: Label) -> Label:
        """The state's title on one line, or else the state."""
        return _one_line(self[variable].state_titles.get(state, "")) or state

    def shown_setting(self, setting: tuple[Label, Label]) -> tuple[Label, Label]:
        """A variable and one of its states, as they are shown."""
        return self.shown(setting[0]), self.shown_state(*setting)

    @cached_property
    def _title_counts(self) -> Counter[str]:
        return Counter(filter(None, (_one_line(each.title) for each in self.variables.values())))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _refuse_all_but(choices: tuple[str, ...], given: object, what: str) -> None:
    if given not in choices:
        raise NetworkError(f"{what} must be one of {listed(choices)}, not {brief(given)}")


def _refuse_all_but_text(texts: Iterable[object]) -> None:
    for text in texts:
        if not isinstance(text, str):
            raise NetworkError(f"a title, a description or a property must be text, not {brief(text)}")


def _refuse_all_but_mappings(owner: object, *names: str) -> None:
    for name in names:
        if not isinstance(vars(owner)[name], Mapping):
            raise NetworkError(f"`{name}` must be a mapping, not {brief(vars(owner)[name])}")


def _finite(numbers: Iterable[object], what: str) -> tuple[float, ...]:
    try:
        floats = tuple(
            [float(number) if isinstance(number, (float, Real)) else math.nan for number in numbers]
        )
    except (TypeError, OverflowError):
        floats = (math.nan,)
    if not all(map(math.isfinite, floats)):
        raise NetworkError(f"{what} must be finite numbers, not {brief(numbers)}")
    return floats


_NO_DIAGNOSIS: Diagnosis = Diagnosis()
BLANK = Annotation()
