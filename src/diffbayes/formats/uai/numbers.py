"""A UAI file as a stream of numbers."""

import re
from itertools import islice

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import Reading
from diffbayes.formats.common.rows import without_tiny_negatives
from diffbayes.formats.common.text import is_number, parse_numbers

WORD = re.compile(r"\S+")


class Numbers(Reading):
    """The numbers of a file from `offset` on, taken in order. A place is the position of a number."""

    def __init__(self, text: str, offset: int = 0) -> None:
        super().__init__(self._line)
        self._text = text
        self._offset = offset
        self.taken = 0
        try:
            self._values = parse_numbers(text[offset:])
        except FormatError as error:
            word = next(word for word in WORD.finditer(text, offset) if not is_number(word[0]))
            error.line = text.count("\n", 0, word.start()) + 1
            raise

    def __len__(self) -> int:
        return len(self._values) - self.taken

    def _line(self, place: int) -> int:
        word = next(islice(WORD.finditer(self._text, self._offset), max(place, 0), None), None)
        return self._text.count("\n", 0, word.start() if word else self._offset) + 1

    def integer(self, what: str, variable: int | None = None, least: int = 0, most: int = 2**53) -> int:
        self.at(min(self.taken, len(self._values) - 1), variable)
        if not len(self):
            raise FormatError(f"the file ends before {what}: is it cut short?")
        value = self._values[self.taken]
        self.taken += 1
        if not (value.is_integer() and least <= value <= most):
            span = f"from {least:,} to {most:,}" if most < 2**53 else f"of at least {least}"
            raise FormatError(f"{what} must be a whole number {span}, not {value:.15g}")
        return int(value)

    def entries(self, count: int, what: str, variable: int | None) -> np.ndarray:
        values = np.frombuffer(self._values)[self.taken : self.taken + count]
        self.taken += len(values)
        if len(values) < count:
            self.at(self.taken - 1, variable)
            raise FormatError(f"the file ends inside {what}: is it cut short?")
        if values.min() < 0:
            values = without_tiny_negatives(values, axis=None)
        if not (values.min() >= 0 and values.max() < np.inf):
            at = int(np.argmin(np.isfinite(values) & (values >= 0)))
            self.at(self.taken - count + at, variable)
            raise FormatError(f"{what} has the entry {values[at]}, negative or not finite")
        return values


def without_comments(text: str) -> str:
    return re.sub(r"#[^\n]*", "", text)
