"""Text, quoted strings and lists of numbers, as several formats spell them."""

import re
from array import array
from collections.abc import Iterator
from itertools import product

import numpy as np

from diffbayes.errors import EncodingError, FormatError, brief
from diffbayes.network.variable import Variable

_STRING = r'"(?P<content>[^"\\]*+(?:\\.[^"\\]*+)*+)(?P<closed>"?)'
_SPACE = re.compile(r"\s|\Z")
_FOUND = re.compile(r"\s*+(\S{0,30})")
_PIECE = 2**20
_WORD = re.compile(r'(?:(?<=[^\s,])\([^()"]*+\)|[^\s,])++')
_NAMES = r"(?:[^()|]++|\([^()|]*+\))*+"
_ESCAPE = re.compile(r'\\(?:\n[ \t]*+(?:\\\|)?+|([nrt"\\]))')
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", None: ""}

C_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"

FAMILY = re.compile(rf"\s*+\(({_NAMES})\|?+({_NAMES})\)\s*+")
"""(CHILD | PARENTS). A name may hold brackets, as likes(ann,bob) does in a ground relational model."""


def decode(content: bytes, encoding: str | None) -> str:
    """The text of a file, with "\\n" for every line end."""
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise FormatError(f"{encoding!r} is not the name of a text encoding") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise EncodingError(f"this is not {encoding or 'UTF-8'} text", line=line) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


def split_names(text: str) -> list[str]:
    """The words between white space and commas, but for those within a name's brackets."""
    return _WORD.findall(text) if "(" in text else text.replace(",", " ").split()


def parse_numbers(text: str) -> "array[float]":
    """The numbers in `text`, which white space separates."""
    numbers = array("d")
    for piece in _pieces(text) if len(text) > _PIECE else (text,):
        words = piece.split()
        try:
            if "_" in piece:  # float() would read 1_0 as 10
                raise ValueError
            numbers.fromlist(list(map(float, words)))
        except ValueError:
            word = next(word for word in words if not is_number(word))
            raise FormatError(f"expected a number, found {brief(word)}") from None
    return numbers


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return "_" not in word


def _pieces(text: str) -> Iterator[str]:
    """`text` cut between words: a list of all its words would take several times its memory."""
    start = 0
    while start < len(text):
        gap = _SPACE.search(text, start + _PIECE)
        end = gap.end() if gap else len(text)
        yield text[start:end]
        start = end


def number_rows(table: np.ndarray, separator: str = " ") -> Iterator[str]:
    """The table's last axis as text, row by row in C order. That keeps every bit of a float64."""
    for row in table.reshape(-1, table.shape[-1] if table.ndim else 1):
        yield separator.join(map(str, row.tolist()))


def table_rows(own: Variable) -> np.ndarray:
    """Its numbers in the order of most formats: axes (P1, ..., Pk, C), of which a utility lacks the last."""
    assert own.node
    table = own.node.expanded()
    return np.atleast_1d(table[0]) if own.kind == "utility" else child_last(table)


def resulting_states(own: Variable) -> np.ndarray | None:
    """The position of the certain state in each row, if it came as a deterministic node and still is one."""
    if own.annotation.form != "deterministic" or own.kind != "chance" or not (own.node and own.node.is_table):
        return None
    table = own.node.expanded()
    return np.atleast_1d(table.argmax(axis=0)) if np.count_nonzero(table) == table[0].size else None


def assignment(name: str, table: np.ndarray, comma: str = "") -> Iterator[str]:
    """`name = table;` with a pair of parentheses for each axis, and a row on a line."""
    counts = table.shape[:-1]
    lead = f"{name} ="
    rows = number_rows(table, f"{comma} ")
    for index, row in zip(product(*map(range, counts)), rows, strict=True):
        opened = closed = 1
        while opened <= len(index) and index[-opened] == 0:
            opened += 1
        while closed <= len(index) and index[-closed] == counts[-closed] - 1:
            closed += 1
        yield f"{lead}\n    {'(' * opened:>{len(counts) + 1}}{row}{')' * closed}"
        lead = comma
    yield ";\n"


def child_last(table: np.ndarray) -> np.ndarray:
    """A conditional table with axes (P1, ..., Pk, C), the order of most formats."""
    return np.moveaxis(table, 0, -1)


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class MaskedText:
    """A file without its comments, and with each quoted string replaced by a short word that starts with `"`.

    So the grammar can be matched without regard to either. Lines keep their numbers. `comment` is a regular
    expression, and every comment holds the character `comment_sign`.
    """

    def __init__(self, text: str, comment: str, comment_sign: str) -> None:
        self._strings: dict[str, str] = {}
        self._with_escapes: dict[str, str] = {}
        self._suspect: int | None = None
        if '"' in text or comment_sign in text:
            text = re.sub(f"{_STRING}|{comment}", self._mask, text, flags=re.DOTALL)
        self.text = text

    def _mask(self, match: re.Match[str]) -> str:
        line_ends = "\n" * match[0].count("\n")
        if match["content"] is None:
            return " " + line_ends
        # One missing quotation mark turns all later strings inside out; the first to span lines shows where.
        if self._suspect is None and (line_ends or not match["closed"]):
            self._suspect = match.start()
        if not match["closed"]:
            line = match.string.count("\n", 0, self._suspect) + 1
            raise FormatError("a quotation mark is never closed", line=line)
        word = f'"{len(self._strings)}'
        content = match["content"]
        if "\\" in content:
            self._with_escapes[word] = content
            content = re.sub(r'\\(["\\])', r"\1", content)
        self._strings[word] = content
        return f" {word} {line_ends}"

    def unmask(self, words: list[str]) -> list[str]:
        """The words, with the content of the quoted ones back in place."""
        return list(map(self._strings.get, words, words)) if self._strings else words

    def prose(self, value: str) -> str:
        """The text of a title or a comment, whose escapes may also stand for new lines or join two."""
        if not self._with_escapes:
            return " ".join(self.unmask(value.split()))
        return " ".join(
            [
                _ESCAPE.sub(lambda found: _ESCAPED[found[1]], self._with_escapes[word])
                if word in self._with_escapes
                else self._strings.get(word, word)
                for word in value.split()
            ]
        )

    def line(self, offset: int) -> int:
        """The line of the first word at or after `offset`."""
        return self.text.count("\n", 0, self._next_word(offset).start(1)) + 1

    def unexpected(self, expected: str, offset: int, variable: str | None = None) -> FormatError:
        word = self._next_word(offset)[1]
        found = brief(self.unmask([word])[0]) if word else "the end of the file: is it cut short?"
        return FormatError(f"expected {expected}, found {found}", line=self.line(offset), variable=variable)

    def _next_word(self, offset: int) -> re.Match[str]:
        match = _FOUND.match(self.text, offset)
        assert match  # the pattern matches the empty string
        return match
