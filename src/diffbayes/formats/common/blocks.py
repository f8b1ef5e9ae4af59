"""The syntax that Hugin's NET and Netica's DNET share: nested blocks of `name = value;`."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.limits import MAX_NESTING
from diffbayes.formats.common.text import MaskedText

_STATEMENT = re.compile(
    r"[\s;]*+(?:(?P<close>\})|(?P<end>\Z)|(?P<name>[^\s=;{}]++)\s*+=(?P<value>[^;{}]*+)(?:;|(?=\}))"
    r"|(?P<kind>\w++)\s*+(?P<header>=[^;{}=]*+|[^;{}=(]*+(?:\([^{}]*+)?+)\{)"
)
_UNENDED = re.compile(r"[\s;]*+(\w++)\s*+=[^;{}=]*+=")
_LIST = re.compile(r"\s*+\([^()]*+\)\s*+")
_DECISIVE = {"kind", "states", "levels", "parents", "probs", "functable", "data"}


@dataclass
class Block:
    """`kind NAME { ... }`. Kinds and the names of fields are in lower case; places are offsets."""

    kind: str
    header: str
    place: int
    fields: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    places: dict[str, int] = field(default_factory=dict)
    blocks: list["Block"] = field(default_factory=list)

    def all(self, kind: str) -> list["Block"]:
        return [block for block in self.blocks if block.kind == kind]

    def word(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def entries(self, name: str) -> list[str]:
        """The items of a list, however it is nested. An empty one keeps its place."""
        text = self.fields.get(name, "").replace("(", " ").replace(")", " ")
        return [entry.strip() for entry in text.split(",")] if text.strip() else []

    def others(self, known: Container[str]) -> list[str]:
        """The names, as the file spells them, of the fields that are not `known` and hold anything."""
        return [
            self.spellings[n] for n, text in self.fields.items() if n not in known and text.strip("() \t\n")
        ]

    def inner(self, kind: str, name: str) -> str:
        """A field of the first block of this kind that has it."""
        return next((block.fields[name] for block in self.all(kind) if name in block.fields), "")


def parse_blocks(source: MaskedText, variable_of: Callable[[Block], str | None]) -> Block:
    """A block that holds those of the file. For errors, `variable_of` tells what a block is about."""
    path = [Block("", "", 0)]
    offset = 0

    def variable() -> str | None:
        return next(filter(None, map(variable_of, path[1:])), None)

    def fault(reason: str, place: int) -> FormatError:
        return FormatError(reason, line=source.line(place), variable=variable())

    while statement := _STATEMENT.match(source.text, offset):
        block = path[-1]
        place = max(statement.start("name"), statement.start("kind"))
        if statement["end"] is not None:
            if len(path) > 1:
                raise fault("this block is never closed: is the file cut short?", block.place)
            return block
        if statement["close"]:
            if len(path) == 1:
                raise fault("this '}' closes nothing", statement.start("close"))
            path.pop()
        elif (value := statement["value"]) is not None:
            if (name := statement["name"].lower()) in block.fields and name in _DECISIVE:
                raise fault(f"{brief(name)} comes twice", place)
            # Without its semicolon a value would swallow the next, which may be the table.
            if "=" in value and name != "model_data" and not _LIST.fullmatch(value):
                raise fault(f"{brief(name)} lacks its ';'", place)
            block.fields[name] = value
            block.places[name] = place
            block.spellings[name] = statement["name"]
        elif len(path) > MAX_NESTING:
            raise fault(f"blocks are nested past the limit of {MAX_NESTING} levels", place)
        else:
            path.append(Block(statement["kind"].lower(), statement["header"].strip(), place))
            block.blocks.append(path[-1])
        offset = statement.end()
    if unended := _UNENDED.match(source.text, offset):
        raise fault(f"{brief(unended[1])} lacks its ';'", unended.start(1))
    if source.text.find("}", offset) < 0 and len(path) > 1:
        raise fault("this block is never closed: is the file cut short?", path[-1].place)
    raise source.unexpected("'name = value;' or a block", offset, variable())
