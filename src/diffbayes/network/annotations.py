"""What a network holds for people alone: titles, descriptions, notes and the places of its nodes."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real

from diffbayes.errors import NetworkError, brief
from diffbayes.labels import Label, Labels

Position = tuple[float, float]


@dataclass(frozen=True)
class Annotation:
    """What is said of one variable, or in one note. No answer depends on it."""

    title: str = ""
    description: str = ""
    position: Position | None = None
    """Of its centre, in pixels to the right and downwards."""
    state_titles: Mapping[Label, str] = field(default_factory=dict)
    state_values: Mapping[Label, float] = field(default_factory=dict)
    """The number that each named state stands for, as Netica and Hugin keep it."""

    def __post_init__(self) -> None:
        _refuse_all_but_text((self.title, self.description))
        if self.position is not None:
            if len(numbers := _finite(self.position, "a position")) != 2:
                raise NetworkError(f"a position is two numbers, not {brief(self.position)}")
            vars(self)["position"] = numbers
        if self.state_titles == self.state_values == {}:
            return
        if not (isinstance(self.state_titles, Mapping) and isinstance(self.state_values, Mapping)):
            raise NetworkError("`state_titles` and `state_values` must be mappings with states as keys")
        _refuse_all_but_text(self.state_titles.values())
        values = _finite(self.state_values.values(), "the values of states")
        vars(self).update(
            state_titles={state: title for state, title in self.state_titles.items() if title},
            state_values=dict(zip(self.state_values, values, strict=True)),
        )

    def __bool__(self) -> bool:
        return self.position is not None or self.has_captions

    @property
    def has_captions(self) -> bool:
        """Whether it has anything but a position."""
        return bool(self.title or self.description or self.state_titles or self.state_values)

    def for_states(self, names: Mapping[Label, Label]) -> "Annotation":
        """With each state under its new name, and without those that have none."""
        if not (self.state_titles or self.state_values):
            return self
        return replace(
            self,
            state_titles={names[s]: title for s, title in self.state_titles.items() if s in names},
            state_values={names[s]: value for s, value in self.state_values.items() if s in names},
        )


@dataclass(frozen=True)
class Annotations:
    """A network's title and description, the `Annotation` of each variable, and free-standing `notes`.

    `annotations[variable]` is blank if nothing is said of it.
    """

    title: str = ""
    description: str = ""
    variables: Mapping[Label, Annotation] = field(default_factory=dict)
    notes: tuple[Annotation, ...] = ()

    def __post_init__(self) -> None:
        _refuse_all_but_text([self.title, self.description])
        said = {v: annotation for v, annotation in self.variables.items() if annotation}
        vars(self).update(variables=said, notes=tuple(self.notes))

    def __getitem__(self, variable: Label) -> Annotation:
        return self.variables.get(variable, BLANK)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.variables)

    def check(self, states: Mapping[Label, tuple[Label, ...]]) -> None:
        """Raise unless all that is annotated is among these variables and their states."""
        Labels(states, "variable").refuse_others(self.variables, "there is an annotation for an")
        for v, annotation in self.variables.items():
            if named := [*annotation.state_titles, *annotation.state_values]:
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


def _refuse_all_but_text(texts: Iterable[object]) -> None:
    for text in texts:
        if not isinstance(text, str):
            raise NetworkError(f"a title or a description must be text, not {brief(text)}")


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


BLANK = Annotation()
