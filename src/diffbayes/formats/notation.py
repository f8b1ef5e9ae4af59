"""How the file that a model was learned from spelled its values. The model keeps this as a mapping."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Self

from diffbayes.errors import FormatError

_SPELLINGS = {"number": (None, ".", ","), "date": (None, "day-first", "month-first", "year-first")}
_FIELD = re.compile(r"%(-?)([YybBmdHIMSfpP])")
MOST_DECIMALS = 6
"""A column with more was not rounded by anyone."""


@dataclass(frozen=True)
class Style:
    """How one column writes its numbers, clock times or dates."""

    before: str = ""
    after: str = ""
    """With `before`, the unit: a percent or currency sign, and its space."""
    mark: str = "."
    group: str = ""
    pattern: str = ""
    """Of a time or a date, as for `strftime`. A minus drops a leading zero, and %P is am or pm."""
    decimals: int | None = None

    @property
    def unit(self) -> str:
        return (self.before + self.after).strip()

    @property
    def is_plain(self) -> bool:
        """Whether it writes numbers as programs do."""
        return not (self.unit or self.group or self.pattern) and (self.mark == "." or self.decimals == 0)

    def write(self, value: float | datetime | timedelta) -> str:
        if isinstance(value, timedelta):
            return str(value)
        if isinstance(value, datetime):
            return self._moment(value, value.hour) or str(value).removesuffix(" 00:00:00")
        if self.pattern:
            step = 1 if "%S" in self.pattern else 60
            seconds = round(abs(value) * 3600 / step) * step
            text = self._moment(datetime.min + timedelta(seconds=seconds % 86400), seconds // 3600)
        else:
            number = abs(Decimal(repr(value)).scaleb(2 if self.unit == "%" else 0).normalize())
            digits = format(number, ",f" if self.decimals is None else f",.{int(self.decimals)}f")
            text = self.before + digits.translate({ord(","): self.group, ord("."): self.mark}) + self.after
        return f"-{text}" if value < 0 and re.search("[1-9]", text) else text

    def _moment(self, moment: datetime, hours: int) -> str:
        def part(found: re.Match[str]) -> str:
            if found[2] == "P":
                return moment.strftime("%p").lower()
            text = f"{hours:02}" if found[2] == "H" else moment.strftime(f"%{found[2]}")
            return text.removeprefix("0") if found[1] else text

        return _FIELD.sub(part, self.pattern)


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
    styles: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The fields of each such column's `Style`."""

    @classmethod
    def of(cls, record: Mapping[str, Any] | None) -> Self:
        """A model that was fitted in Python has no record; one from a file may have anything."""
        try:
            own = cls(**{f.name: record[f.name] for f in fields(cls) if record and f.name in record})
            words = [*own.missing + own.not_missing + own.left_out, *own.fractions.keys()]
            styles = [Style(**style) for style in own.styles.values()]
            words += [
                text for style in styles for text in (style.before, style.after, style.group, style.pattern)
            ]
            if (
                isinstance(own.century, int | None)
                and all(style.mark in (".", ",") for style in styles)
                and all(style.decimals in (None, *range(MOST_DECIMALS + 1)) for style in styles)
                and all(isinstance(word, str) for word in [*words, own.separator or ""])
                and all(spelling in _SPELLINGS[kind] for kind, spelling in own.columns.values())
            ):
                return own
        except (TypeError, KeyError, ValueError, AttributeError):
            pass
        raise FormatError("the model's record of how its table was read is damaged")

    def spelling(self, column: Any) -> str | None:
        return self.columns.get(column, (None, None))[1]

    def style(self, column: Any) -> Style:
        """As much as is known of it. Files of version 2 have only the mark and the percent sign."""
        if column in self.styles:
            return Style(**self.styles[column])
        mark = "," if self.spelling(column) == "," else "."
        return Style(after="%" if self.fractions.get(column) else "", mark=mark)
