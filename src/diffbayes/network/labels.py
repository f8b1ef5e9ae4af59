"""Finding a variable or a state from the way a user, pandas or a spreadsheet spelled it."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

from diffbayes.errors import UnknownLabelError

Label = Any
"""The name of a variable or of a state: anything hashable."""

_MAX_LISTED = 12
_MISSPELLING_LIKENESS = 0.75


def plain(label: Label) -> Label:
    """The label as a Python value, if it is a NumPy number, boolean or string."""
    return label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label


def _meaning(label: Label) -> Hashable:
    """What is left of a label without its type, letter case, padding and number format."""
    text = unicodedata.normalize("NFC", str(label)).strip().casefold()
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() and "_" not in text else text


class Labels:
    """The positions of some labels. `kind` and `owner` word the errors: "state", "of 'BP'"."""

    def __init__(self, labels: Iterable[Label], kind: str, owner: str = "") -> None:
        self.labels = tuple(labels)
        self.positions = {label: position for position, label in enumerate(self.labels)}
        self._kind, self._owner = kind, owner and f" {owner}"

    @cached_property
    def _by_meaning(self) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for position, label in enumerate(self.labels):
            groups[_meaning(label)].append(position)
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
        matches = self._by_meaning.get(_meaning(value), [])
        if isinstance(value, str):
            if not loose:
                matches = [at for at in matches if not isinstance(self.labels[at], str)]
            matches = [at for at in matches if str(self.labels[at]) == value.strip()] or matches
        if len(matches) > 1:
            options = " or ".join(repr(self.labels[at]) for at in matches)
            raise UnknownLabelError(f"{plain(value)!r} could be the {self._kind} {options}{self._owner}")
        return matches[0] if matches else None

    def index(self, value: Label, *, loose: bool = False) -> int:
        """As `find`, but an unknown value is an error that suggests the nearest label."""
        position = self.find(value, loose=loose)
        if position is not None:
            return position
        message = f"unknown {self._kind} {plain(value)!r}{self._owner}."
        if (nearest := self.nearest(value)) is not None:
            message += f" Did you mean {self.labels[nearest]!r}?"
        listed = ", ".join(map(repr, self.labels[:_MAX_LISTED]))
        more = f" and {len(self.labels) - _MAX_LISTED} more" if len(self.labels) > _MAX_LISTED else ""
        raise UnknownLabelError(f"{message} The choices are {listed}{more}.")

    def columns_among(self, names: Sequence[Label]) -> dict[Label, int]:
        """For each label that one of the columns `names` spells, that column's position."""
        columns: dict[Label, int] = {}
        for at, name in enumerate(names):
            if (position := self.find(name, loose=True)) is not None:
                label = self.labels[position]
                if (first := columns.setdefault(label, at)) != at:
                    raise UnknownLabelError(
                        f"the columns {names[first]!r} and {name!r} are both the {self._kind} {label!r}"
                    )
        return columns

    def misspelled(self, names: Iterable[Label]) -> tuple[Label, Label] | None:
        """The first of `names` that is nearly one of the labels, and that label."""
        for name in names:
            if (nearest := self.nearest(name, _MISSPELLING_LIKENESS)) is not None:
                return name, self.labels[nearest]
        return None

    def nearest(self, value: Label, likeness: float = 0.5) -> int | None:
        """The position of the label spelled most like `value`, if any is at least that alike (0 to 1)."""
        spellings = {str(label).casefold(): position for position, label in enumerate(self.labels)}
        close = difflib.get_close_matches(str(value).casefold()[:200], spellings, n=1, cutoff=likeness)
        return spellings[close[0]] if close else None
