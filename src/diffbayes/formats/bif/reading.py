"""Reading BIF: bnlearn's bare words, and JavaBayes 0.15's quoted names."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from diffbayes.errors import FormatError, brief
from diffbayes.formats.bif.properties import UNNAMED, read_properties
from diffbayes.formats.common.builder import FileBuilder, shaped
from diffbayes.formats.common.text import C_COMMENT, FAMILY, MaskedText, decode, parse_numbers, split_names
from diffbayes.network import Annotations, BayesNet, InfluenceDiagram

_BLOCK = re.compile(r"[\s;]*+(network|variable|probability)\b([^{};]*+)\{", re.IGNORECASE)
_BETWEEN_COMMAS = re.compile(r'(?:(?<=[^\s,])\([^()"]*+\)|[^,])++')
# A property that lacks its semicolon ends where the next statement starts, so it cannot swallow a row.
_PROPERTY = r"property\b(?P<property>(?:[^;\n]++|\n(?![ \t]*+(?:(?:property|type|table|default)\b|\()))*+);?"
_DECLARATION = re.compile(
    rf"[\s;]*+(?:type\s++discrete\s*+\[\s*+(?P<count>\d{{1,18}})\s*+\]\s*+\{{(?P<states>[^{{}};]*+)\}}"
    rf"|{_PROPERTY}|(?P<end>\Z))",
    re.IGNORECASE,
)
_ENTRY = re.compile(
    r"[\s;]*+(?:(?:\((?P<key>(?:[^()]++|\([^()]*+\))*+)\)|(?P<word>table|default)\b)(?P<numbers>[^;()]*+);"
    rf"|{_PROPERTY}|(?P<end>\Z))",
    re.IGNORECASE,
)
_PLAIN_ROW = re.compile(r"\s*+\(([^)]*+)\)([^;]*+);|.+", re.DOTALL)

Key = tuple[str, ...]


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram:
    source = MaskedText(decode(content, encoding), C_COMMENT, "/")
    with FileBuilder(source.line) as builder:
        reader = _Reader(source, builder)
        blocks = list(reader.blocks())
        for kind, header, start, end in blocks:
            if kind == "variable":
                reader.variable(header, start, end)
        for kind, header, start, end in blocks:
            if kind == "probability":
                reader.probability(header, start, end)
        names = (" ".join(reader.key(header[2])) for kind, header, *_ in blocks if kind == "network")
        return builder.model(Annotations(name=next((name for name in names if name != UNNAMED), "")))


class _Reader:
    """Places are offsets into the masked text; `start` and `end` bound the inside of a block's braces."""

    def __init__(self, source: MaskedText, builder: FileBuilder) -> None:
        self.source = source
        self.text = source.text
        self.builder = builder
        # Large networks repeat the same keys and rows many times over.
        self.key = lru_cache(4096)(lambda text: tuple(source.unmask(split_names(text))))
        self.row = lru_cache(4096)(lambda text: parse_numbers(text.replace(",", " ")))

    def blocks(self) -> Iterator[tuple[str, re.Match[str], int, int]]:
        text = self.text
        offset = 0
        networks = 0
        while header := _BLOCK.match(text, offset):
            inner = start = header.end()
            while (end := text.find("}", inner)) >= 0 and text.find("{", inner, end) >= 0:
                inner = end + 1
            kind = header[1].lower()
            networks += kind == "network"
            if end < 0 or networks > 1:
                names = self.key(re.sub(r"[()|]", " ", header[2])) if kind != "network" else ()
                self.builder.at(header.start(1), names[0] if names else None)
                unclosed = f"this {kind} block is never closed: is the file cut short?"
                raise FormatError(unclosed if end < 0 else "the file holds a second network")
            if kind == "network":
                self.skip_properties(start, end)
            yield kind, header, start, end
            offset = end + 1
        if text[offset:].replace(";", "").strip():
            raise self.source.unexpected("a whole network, variable or probability block", offset)

    def skip_properties(self, start: int, end: int) -> None:
        for statement in self.statements(_DECLARATION, start, end, "a property"):
            if statement["property"] is None:
                raise self.source.unexpected("a property", statement.start())
            read_properties([" ".join(self.key(statement["property"]))], self.builder)

    def statements(
        self, pattern: re.Pattern[str], start: int, end: int, expected: str
    ) -> Iterator[re.Match[str]]:
        while statement := pattern.match(self.text, start, end):
            if statement["end"] is not None:
                return
            yield statement
            start = statement.end()
        rest = self.text[start:end]
        raise self.source.unexpected(expected, end - len(rest.lstrip("; \t\n")))

    def names(self, text: str, count: int) -> Key:
        """Commas are white space, unless only they give `count` names: pgmpy leaves spaces in bare names."""
        names = self.key(text)
        if len(names) > count and '"' not in text and len(pieces := _BETWEEN_COMMAS.findall(text)) == count:
            return tuple(" ".join(self.key(piece)) for piece in pieces)
        return names

    def variables(self, text: str) -> Key:
        """The variables that `text` lists: between its commas if those are declared names, else its words."""
        between_commas = self.names(text, len(_BETWEEN_COMMAS.findall(text)))
        return (
            between_commas
            if all(map(self.builder.variables.__contains__, between_commas))
            else self.key(text)
        )

    def states_of(self, parents: list[str]) -> list[Key]:
        return [self.builder.variables[parent].states for parent in parents]

    def variable(self, header: re.Match[str], start: int, end: int) -> None:
        place = header.start(1)
        words = self.names(header[2], 1)
        self.builder.at(place, words[0] if words else None)
        if len(words) != 1:
            raise FormatError("a variable needs exactly one name")
        states = None
        properties = []
        if kind := re.match(r"\s*type\s+(continuous|decision|utility)", self.text[start : start + 80]):
            raise FormatError(f"{kind[1]} variables are not supported")
        for statement in self.statements(
            _DECLARATION, start, end, "'type discrete [n] {...};' or a property"
        ):
            if statement["property"] is not None:
                properties.append(" ".join(self.key(statement["property"])))
            elif states is not None:
                raise FormatError("its states are listed twice")
            else:
                count = int(statement["count"])
                states = self.names(statement["states"], count)
                if len(states) != count:
                    raise FormatError(f"{count:,} states are declared, but {len(states):,} are listed")
        self.builder.declare(words[0], states or (), place, *read_properties(properties, self.builder))

    def probability(self, header: re.Match[str], start: int, end: int) -> None:
        self.builder.at(header.start(1))
        family = FAMILY.fullmatch(header[2])
        if not family or not self.key(family[1]):
            raise FormatError("expected 'probability ( child | parent, parent )'")
        child, *parents = self.variables(family[1]) + self.variables(family[2])
        shape = self.builder.open_table(child, parents, header.start(1))
        table = self.plain_table(parents, shape, start, end) if parents else None
        if table is None:
            table = self.any_table(child, parents, shape, start, end)
        self.builder.set_table(child, table, self.text[start:end])

    def plain_table(
        self, parents: list[str], shape: Sequence[int], start: int, end: int
    ) -> np.ndarray | None:
        """The table, if the block is just one sound row for each key: the usual case, made fast."""
        entries = _PLAIN_ROW.findall(self.text[start:end].rstrip())
        if len(entries) != math.prod(shape[1:]):
            return None
        keys, numbers = zip(*entries, strict=True)
        given = dict(zip(map(self.key, keys), numbers, strict=True))
        try:
            in_order = map(given.__getitem__, product(*self.states_of(parents)))
            rows = list(map(self.row, in_order))
        except (KeyError, FormatError):
            return None
        if set(map(len, rows)) != {shape[0]}:
            return None
        return np.frombuffer(b"".join(rows)).reshape(-1, shape[0]).T.reshape(shape)

    def any_table(
        self, child: str, parents: list[str], shape: Sequence[int], start: int, end: int
    ) -> np.ndarray:
        rows: dict[tuple[int, ...], Sequence[float]] = {}
        whole: dict[str, np.ndarray] = {}
        positions: list[dict[str, int]] = []
        function = None
        for entry in self.statements(_ENTRY, start, end, "a row, 'table' or 'default' that ends in ';'"):
            if entry["property"] is not None:
                read_properties([text := " ".join(self.key(entry["property"]))], self.builder)
                words = text.replace("=", " ").lower().split()
                function = " ".join(words[1:]) if words[:1] == ["function"] else function
                continue
            self.builder.at(entry.start("numbers"), child)
            numbers = self.row(entry["numbers"])
            word = (entry["word"] or "").lower()
            if word in whole:
                raise FormatError(f"'{word}' comes twice")
            if word != "table" and len(numbers) != shape[0]:
                raise FormatError(f"the row has {len(numbers):,} numbers, but there are {shape[0]:,} states")
            if word:
                whole[word] = shaped(numbers, shape if word == "table" else shape[:1], child_fastest=False)
                continue
            positions = positions or [{s: at for at, s in enumerate(own)} for own in self.states_of(parents)]
            key = self.names(entry["key"], len(parents))
            if (index := _row_index(key, parents, positions)) in rows:
                raise FormatError(f"the row ({', '.join(key)}) comes twice")
            rows[index] = numbers

        self.builder.at(start - 1, child)
        if "table" in whole:
            table = whole["table"].copy() if rows else whole["table"]
        elif len(rows) == math.prod(shape[1:]):
            table = np.empty(shape)
        elif function is not None:
            # Nothing says whether the rows of such a noisy-MAX include its leak, and the answers differ.
            raise FormatError(f"{brief('property function ' + function)} is not supported: list every row")
        elif "default" in whole:
            table = np.repeat(whole["default"], math.prod(shape[1:])).reshape(shape)
        else:
            index = next(index for index in product(*map(range, shape[1:])) if index not in rows)
            key = tuple(own[at] for own, at in zip(self.states_of(parents), index, strict=True))
            raise FormatError(f"the row ({', '.join(key)}) is missing" if parents else "its table is empty")
        for index, row in rows.items():
            table.T[index[::-1]] = row
        return table


def _row_index(key: Key, parents: list[str], positions: list[dict[str, int]]) -> tuple[int, ...]:
    if len(key) != len(parents):
        raise FormatError(f"the row names {len(key):,} states, but there are {len(parents)} parents")
    for state, parent, known in zip(key, parents, positions, strict=True):
        if state not in known:
            raise FormatError(f"{brief(state)} is not a state of its parent {parent!r}")
    return tuple(known[state] for state, known in zip(key, positions, strict=True))
