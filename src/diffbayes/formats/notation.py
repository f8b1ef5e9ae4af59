"""How the file that a model was learned from spelled its values. The model keeps this as a mapping."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from diffbayes.errors import FormatError

_SPELLINGS = {"number": (None, ".", ","), "date": (None, "day-first", "month-first", "year-first")}


@dataclass(frozen=True)
class Notation:
    separator: str | None = None
    century: int | None = None
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    columns: dict[str, list[Any]] = field(default_factory=dict)
    """The kind of each column of numbers or dates, and its decimal mark or its order of day and month."""
    fractions: dict[str, bool] = field(default_factory=dict)
    """Whether each was in percent, for the columns that were or whose numbers are fractions."""
    left_out: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, record: Mapping[str, Any] | None) -> Self:
        """A model that was fitted in Python has no record; one from a file may have anything."""
        try:
            own = cls(**{f.name: record[f.name] for f in fields(cls) if record and f.name in record})
            words = [*own.missing + own.not_missing + own.left_out, *own.fractions.keys()]
            if (
                isinstance(own.century, int | None)
                and all(isinstance(word, str) for word in [*words, own.separator or ""])
                and all(spelling in _SPELLINGS[kind] for kind, spelling in own.columns.values())
            ):
                return own
        except (TypeError, KeyError, ValueError, AttributeError):
            pass
        raise FormatError("the model's record of how its table was read is damaged")

    def spelling(self, column: Any) -> str | None:
        return self.columns.get(column, (None, None))[1]
