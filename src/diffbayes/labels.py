"""Finding a variable or a state from the way a user, pandas or a spreadsheet spelled it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from diffbayes.errors import NetworkError, UnknownLabelError, listed

Label = Any
"""The name of a variable or of a state: anything hashable."""

_NO_AND_YES = [
    ("no", "yes"),
    ("false", "true"),
    ("absent", "present"),
    ("off", "on"),
    ("negative", "positive"),
    ("n", "y"),
    ("f", "t"),
    (0, 1),
]
_NUMPY_SCALARS = (np.number, np.bool_, np.str_)


def plain(label: Label) -> Label:
    """The label as a Python value, if it is a NumPy number, boolean or string."""
    return label.item() if isinstance(label, _NUMPY_SCALARS) else label


def is_missing(value: object) -> bool:
    """Whether it is None, NaN, or pandas's NA or NaT."""
    try:
        return value is None or (isinstance(value, Hashable) and bool(value != value))
    except TypeError:  # NA is neither equal nor unequal to itself
        return True


def distinct_labels(labels: Iterable[Label], what: str, variable: Label = None) -> tuple[Label, ...]:
    """`labels` as a tuple, refused if they have no order or one comes twice."""
    if type(labels) not in (tuple, list):  # the usual case is quick, since loading a file is mostly checks
        unordered = isinstance(labels, Set) and not isinstance(labels, type({}.keys())) and len(labels) > 1
        if unordered or isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise NetworkError(f"the {what} must be a list, not {labels!r}", variable)
    result = tuple(map(plain, labels))
    if len(set(result)) < len(result):
        repeated = Counter(result).most_common(1)[0][0]
        raise NetworkError(f"the {what} have a duplicate: {repeated!r}", variable)
    return result


def meaning(label: Label) -> Hashable:
    """What is left of a label without its type, letter case, padding, and number or date format."""
    text = unicodedata.normalize("NFC", str(label)).strip().casefold()
    if text[:1].isalpha():  # far quicker than failing to read a number
        return text
    try:
        if text[4:5] == text[7:8] == "-":
            return datetime.fromisoformat(text.upper())
        number = Decimal(text)
    except (InvalidOperation, ValueError):
        return text
    return number if number.is_finite() and "_" not in text else text


def false_position(states: Sequence[Label]) -> int | None:
    """Of two states such as yes and no, in any order and letter case: which is the negative one."""
    words = [meaning(state) for state in states]
    return next((words.index(no) for no, yes in _NO_AND_YES if words in ([no, yes], [yes, no])), None)


class Immutable:
    """A base for objects that set their attributes once, through `vars`."""

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; build a new one")


class Labels:
    """The positions of some labels. `kind` and `owner` word the errors: "state", "of 'BP'"."""

    def __init__(self, labels: Iterable[Label], kind: str, owner: str = "") -> None:
        self.labels = tuple(labels)
        self.positions = {label: position for position, label in enumerate(self.labels)}
        self.kind = kind
        self.owner = owner and f" {owner}"

    @cached_property
    def by_meaning(self) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for position, label in enumerate(self.labels):
            groups[meaning(label)].append(position)
        return dict(groups)

    def find(self, value: Label, *, loose: bool = False) -> int | None:
        """The position of `value`, or None. Raises if it could be several labels.

        A value of another type matches (True is "TRUE", 1.0 is "1"). Text matches other text only exactly,
        unless `loose`, which is for cells and command lines: then case, padding and number format may differ.
        """
        try:
            return self.positions[value]
        except KeyError:
            pass
        except TypeError:
            return None
        matches = self.by_meaning.get(meaning(value), [])
        if (
            not matches
            and isinstance(value, float)
            and abs(value) < 2**23
            and float(np.float32(value)) == value
        ):
            matches = self.by_meaning.get(meaning(np.float32(value)), [])  # pandas widens float32's 0.7
        if isinstance(value, str):
            if not loose:
                matches = [at for at in matches if not isinstance(self.labels[at], str)]
            matches = [at for at in matches if str(self.labels[at]) == value.strip()] or matches
        if len(matches) > 1:
            options = " or ".join(repr(self.labels[at]) for at in matches)
            raise UnknownLabelError(f"{plain(value)!r} could be the {self.kind} {options}{self.owner}")
        return matches[0] if matches else None

    def index(self, value: Label, *, loose: bool = False) -> int:
        """As `find`, but an unknown value is an error that suggests the nearest label."""
        position = self.find(value, loose=loose)
        if position is not None:
            return position
        choices = f"The choices are {listed(self.labels)}."
        raise UnknownLabelError(
            f"unknown {self.kind} {plain(value)!r}{self.owner}.{self.hint(value)} {choices}"
        )

    def spelled(self, value: Label, *, loose: bool = False) -> Label:
        """The label that `value` spells."""
        return self.labels[self.index(value, loose=loose)]

    def named(self, names: Iterable[Label] | Label) -> list[Label]:
        """The label that each of `names` spells. One name alone need not be in a list."""
        single = isinstance(names, str) or not isinstance(names, Iterable)
        if single or (isinstance(names, tuple) and names in self.positions):
            names = [names]
        return [self.spelled(name) for name in names]

    def refuse_others(self, names: Iterable[Label], lead: str, variable: Label = None) -> None:
        """Raise NetworkError, starting with `lead`, unless each of `names` is exactly one of the labels."""
        for name in names:
            if name not in self.positions:
                fault = self.hint(name) if self.find(name) is None else " Its type differs."
                raise NetworkError(f"{lead} unknown {self.kind} {name!r}.{fault}", variable)

    def hint(self, value: Label) -> str:
        """A sentence, after a space, that suggests the label nearest to `value`, if any is near."""
        nearest = self.nearest(value)
        return "" if nearest is None else f" Did you mean {self.labels[nearest]!r}?"

    def nearest(self, value: Label, likeness: float = 0.5) -> int | None:
        """The position of the label spelled most like `value`, if any is at least that alike (0 to 1)."""
        spellings = {str(label).casefold(): position for position, label in enumerate(self.labels)}
        import difflib

        close = difflib.get_close_matches(str(value).casefold()[:200], spellings, n=1, cutoff=likeness)
        return spellings[close[0]] if close else None
