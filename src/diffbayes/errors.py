"""The errors that callers may want to tell apart, and the wording that messages share."""

import math
import warnings
from collections.abc import Sequence
from os import PathLike


def brief(value: object) -> str:
    """A piece of a file for a message: quoted, and cut short if it is long."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: Sequence[object], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(brief, names[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def warn_of_rows(count: int, what: str, first_place: str) -> None:
    warnings.warn(f"{counted(count, 'row')} with {what}. The first is {first_place}.", stacklevel=2)


def bytes_text(count: float) -> str:
    if count == math.inf:
        return f"over {bytes_text(8.0 * 2**64)}"  # a tensor has at most 64 axes
    units = ("bytes", "kB", "MB", "GB", "TB", "PB", "EB")
    power = min(int(math.log10(max(count, 1) * 1.0005)) // 3, len(units) - 1)
    return f"{count / 1000**power:.3g} {units[power]}"


class ImpossibleEvidenceError(ValueError):
    """The findings have probability zero, so no posterior exists."""


class TooLargeError(MemoryError):
    """The job needs more memory or time than it is allowed. Raised before the memory is allocated.

    `reason` says what it would take. `advice`, which may be empty, says in sentences what to do.
    """

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.reason}. {self.advice}" if self.advice else self.reason


class UnidentifiedError(ValueError):
    """No formula gives an effect from what was measured. `hidden` has the variables that are in the way."""

    def __init__(self, message: str, hidden: Sequence[object] = ()) -> None:
        super().__init__(message)
        self.hidden = tuple(hidden)


class UnknownLabelError(KeyError, ValueError):
    """A variable or state that the network does not have."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the whole sentence in quotes


class UnseenValueWarning(UserWarning, ValueError):
    """A column has values that the model does not know. They were summed out, as missing values are."""


class NetworkError(ValueError):
    """The parts given do not make a network. `variable` is the one at fault, if there is one."""

    def __init__(self, message: str, variable: object = None) -> None:
        super().__init__(message)
        self.variable = variable


class CycleError(NetworkError):
    """Arcs that form a `cycle`: a list of variables that ends with its first."""

    def __init__(self, cycle: Sequence[object], arcs: str = "the arcs") -> None:
        ValueError.__init__(self, cycle, arcs)  # the arguments with which pickle makes it again
        self.cycle = cycle
        self.variable = cycle[0]

    def __str__(self) -> str:
        shown = " -> ".join(map(repr, self.cycle[:20])) + (" -> ..." if len(self.cycle) > 20 else "")
        return f"{self.args[1]} form a cycle: {shown}"


class FormatError(ValueError):
    """A file that cannot be read, or a model that a format cannot hold.

    `reason` says what is wrong at `path`, `line` and `variable`. `advice`, if any, says what to do.
    """

    advice = ""

    def __init__(
        self,
        reason: str,
        path: str | PathLike[str] | None = None,
        line: int | None = None,
        variable: object = None,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path
        self.line = line
        self.variable = variable

    def __str__(self) -> str:
        place = [
            "" if self.path is None else str(self.path),
            "" if self.line is None else f"line {self.line}",
            "" if self.variable is None else f"variable {self.variable!r}",
        ]
        where = ", ".join(filter(None, place))
        text = f"{self.reason}. {self.advice}" if self.advice else self.reason
        return f"{where}: {text}" if where else text


class EncodingError(FormatError):
    """A network's file that is not in the encoding that it was read with."""

    advice = "Name the file's encoding, such as cp1252 or utf-16, with `encoding`."
