"""Values that a model does not know: counted over all parts of a table, then reported once."""

import warnings
from dataclasses import dataclass, field
from typing import NamedTuple

from diffbayes.errors import UnknownLabelError, UnseenValueWarning, counted
from diffbayes.network import Label

_TOO_UNLIKELY = 1e-3


class Finding(NamedTuple):
    rows: int
    first: str  # the first such value, its place, and what may have been meant
    novelty: float  # the chance that a row of the right column has a new value


@dataclass
class Unseen:
    """By column. It pickles, so that workers can each fill one."""

    findings: dict[Label, Finding] = field(default_factory=dict)
    recognised: set[Label] = field(default_factory=set)  # the columns that have a known value

    def add(self, column: Label, finding: Finding) -> None:
        before = self.findings.get(column, finding._replace(rows=0))
        self.findings[column] = before._replace(rows=before.rows + finding.rows)

    def __add__(self, other: "Unseen") -> "Unseen":
        both = Unseen(dict(self.findings), self.recognised | other.recognised)
        for column, finding in other.findings.items():
            both.add(column, finding)
        return both

    def report(self) -> None:
        """Warn of each column.

        One with no known value is an error, unless chance explains that, as for ids.
        """
        for column, (rows, first, novelty) in self.findings.items():
            if column not in self.recognised and rows > 1 and novelty**rows < _TOO_UNLIKELY:
                raise UnknownLabelError(
                    f"the model knows no value of column {column!r}. The first is {first}"
                )
        for column, (rows, first, _) in self.findings.items():
            message = f"column {column!r} has a value that the model has never seen in {counted(rows, 'row')}"
            warnings.warn(
                f"{message}; the first is {first} Unknown values count as missing.",
                UnseenValueWarning,
                stacklevel=3,
            )
