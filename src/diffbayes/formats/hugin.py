"""Hugin's NET language, which SamIam, GeNIe and bnlearn also write."""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from diffbayes.errors import FormatError, brief
from diffbayes.formats.builder import FileBuilder, shaped
from diffbayes.formats.layout import grid_positions
from diffbayes.formats.limits import MAX_NESTING
from diffbayes.formats.names import NOTE_KEY, Node, spell
from diffbayes.formats.text import (
    FAMILY,
    MaskedText,
    child_last,
    decode,
    number_rows,
    parse_numbers,
    split_names,
)
from diffbayes.network import BayesNet

_HEADER = re.compile(r"\s*+([A-Za-z]++)([^{}=]*+)\{")
_ATTRIBUTE = re.compile(r"[\s;]*+([^\s=;{}]++)\s*+=([^;{}]*+);")
_LIST = re.compile(r"\s*+\([^()]*+\)\s*+")
_NOT_PARENTHESES = bytes(set(range(256)) - set(b"()"))
_CLOSE = re.compile(r"[\s;]*+\}")
_UNSUPPORTED = {
    "continuous": "continuous nodes",
    "decision": "decision nodes",
    "utility": "utility nodes",
    "function": "function nodes",
    "instance": "instances of classes (object-oriented networks)",
    "temporal": "temporal networks",
}
_OTHER_ATTRIBUTES = {"experience", "fading", "model_nodes", "model_data", "samples_per_interval"}
_KEYWORDS = "|".join([*_UNSUPPORTED, "net|class|node|discrete|potential|states|data|experience"])
_NAME = re.compile(rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_]*")
# bnlearn looks for braces and keywords without regard to quotes.
_UNSAFE = re.compile(r'["\\{}]|node\s|(?:potential|states)[\s=]*+\(')


class _Value(NamedTuple):
    text: str
    place: int


class _Block(NamedTuple):
    kind: str
    names: list[str]
    attributes: dict[str, _Value]
    place: int


def read(content: bytes, encoding: str | None) -> BayesNet:
    source = MaskedText(decode(content, encoding), r"%[^\n]*", "%")
    with FileBuilder(source.line) as builder:
        blocks = list(_blocks(source, builder))
        for kind, names, attributes, place in blocks:
            if kind == "node":
                builder.at(place, names[0])
                note = " ".join(_words(source, attributes.get(NOTE_KEY)))
                builder.declare(names[0], _states(source, attributes), place, note)
        for kind, names, attributes, place in blocks:
            if kind == "potential":
                shape = builder.open_table(names[0], names[1:], place)
                if _words(source, attributes.get("model_data")):
                    # Hugin generates the table from the expressions, and any `data` may be out of date.
                    raise FormatError("tables given by expressions (model_data) are not supported")
                if "data" not in attributes:
                    if strangers := sorted(attributes.keys() - _OTHER_ATTRIBUTES):
                        raise FormatError(f"it has no 'data', but has {brief(strangers[0])}: a misspelling?")
                    builder.set_table(names[0], builder.rows.uniform(names[0], shape))
                    continue
                builder.at(attributes["data"].place, names[0])
                numbers = parse_numbers(_flattened(attributes["data"].text))
                # Hugin takes a row as weights, such as (10 90), and normalises it.
                builder.set_table(names[0], shaped(numbers, shape, child_fastest=True), weights=True)
        return builder.network()


def _blocks(source: MaskedText, builder: FileBuilder) -> Iterator[_Block]:
    """The node and potential blocks, at the top level or inside one `class`."""
    text, offset, in_class, classes = source.text, 0, False, 0
    while True:
        if header := _HEADER.match(text, offset):
            builder.at(header.start(1))
            kind, names = _read_header(source, header)
            builder.at(header.start(1), names[0] if names else None)
            if kind == "class":
                if classes:
                    raise FormatError("several classes (object-oriented networks) are not supported")
                offset, in_class, classes = header.end(), True, 1
                continue
            attributes, offset = _read_attributes(source, header.end())
            if kind != "net":
                yield _Block(kind, names, attributes, header.start(1))
        elif in_class and (attribute := _ATTRIBUTE.match(text, offset)):
            offset = attribute.end()
        elif in_class and (close := _CLOSE.match(text, offset)):
            offset, in_class = close.end(), False
        elif in_class or text[offset:].strip():
            builder.at(offset)
            if (word := "".join(text[offset:].split(maxsplit=1)[:1])) in _UNSUPPORTED:
                raise FormatError(f"{_UNSUPPORTED[word]} are not supported")
            raise source.unexpected("a whole net, node or potential block", offset)
        else:
            return


def _read_header(source: MaskedText, header: re.Match[str]) -> tuple[str, list[str]]:
    kind, words = header[1].lower(), split_names(header[2])
    if kind == "discrete" and words:
        kind = words.pop(0).lower()
    if kind in _UNSUPPORTED:
        name = words[-1] if words and kind != "instance" else None
        raise FormatError(f"{_UNSUPPORTED[kind]} are not supported", variable=name)
    if kind in ("net", "class"):
        return kind, []
    if kind == "node" and len(words) == 1:
        return kind, source.unmask(words)
    if kind == "potential" and (family := FAMILY.fullmatch(header[2])) and len(split_names(family[1])) == 1:
        return kind, source.unmask(split_names(f"{family[1]} {family[2]}"))
    raise source.unexpected("'net', 'node NAME' or 'potential (CHILD | PARENTS)'", header.start())


def _read_attributes(source: MaskedText, offset: int) -> tuple[dict[str, _Value], int]:
    """The `name = value;` pairs up to the closing brace, and the offset after it."""
    attributes = {}
    while attribute := _ATTRIBUTE.match(source.text, offset):
        name = attribute[1].lower()
        repeated = name in attributes and name in ("states", "data")
        # Without its semicolon a value would swallow the next attribute, which may be the table.
        if repeated or ("=" in attribute[2] and name != "model_data" and not _LIST.fullmatch(attribute[2])):
            fault = "comes twice" if repeated else "lacks its ';'"
            raise FormatError(f"'{name}' {fault}", line=source.line(attribute.start(1)))
        attributes[name], offset = _Value(attribute[2], attribute.start(1)), attribute.end()
    if not (close := _CLOSE.match(source.text, offset)):
        if source.text.find("}", offset) < 0:
            raise FormatError("this block is never closed: is the file cut short?")
        raise source.unexpected("'name = value;' or '}'", offset)
    return attributes, close.end()


def _flattened(text: str) -> str:
    """A value without its parentheses, which only group."""
    signs = np.frombuffer(text.encode(errors="replace").translate(None, _NOT_PARENTHESES), dtype=np.uint8)
    if len(signs):
        depths = np.cumsum(np.where(signs == ord("("), 1, -1))
        if depths.max() > MAX_NESTING:
            raise FormatError(f"parentheses are nested past the limit of {MAX_NESTING} levels")
        if depths.min() < 0 or depths[-1]:
            raise FormatError("the parentheses do not match")
    return text.replace("(", " ").replace(")", " ").replace(",", " ")


def _words(source: MaskedText, value: _Value | None) -> list[str]:
    return source.unmask(_flattened(value.text).split()) if value else []


def _states(source: MaskedText, attributes: dict[str, _Value]) -> list[str]:
    """The labels. Numbered, interval and boolean nodes may leave them empty, as may a node just drawn."""
    labels = _words(source, attributes.get("states"))
    if any(labels):
        return labels
    subtype, values = (
        _words(source, attributes.get("subtype")),
        _words(source, attributes.get("state_values")),
    )
    if subtype == ["interval"]:
        values = [f"{low} - {high}" for low, high in pairwise(values)]
    elif subtype == ["boolean"]:
        values = ["false", "true"]
    if labels and values and len(labels) != len(values):
        raise FormatError(f"it has {len(labels):,} states, but values for {len(values):,}")
    return values or [str(at) for at in range(len(labels))]


def _holds_label(text: str) -> bool:
    """Tools disagree about escapes, so none are written. An empty label means an unnamed state."""
    return bool(text.strip()) and text.isprintable() and not _UNSAFE.search(text)


def _holds_state(text: str) -> bool:
    """bnlearn ends the line at % and the list of states at ), even within quotes."""
    return _holds_label(text) and "%" not in text and ")" not in text


def write(net: BayesNet) -> Iterator[str]:
    yield "net\n{\n  node_size = (100 40);\n}\n"
    yield from _nodes_and_potentials(net)


def write_class(net: BayesNet) -> Iterator[str]:
    """What Hugin keeps in an .oobn file."""
    yield "class Network\n{\n  inputs = ();\n  outputs = ();\n  node_size = (100 40);\n"
    yield from _nodes_and_potentials(net)
    yield "}\n"


def _nodes_and_potentials(net: BayesNet) -> Iterator[str]:
    nodes = spell(net, "Hugin NET", _NAME.fullmatch, _holds_state, two_states=True)
    positions = grid_positions({node.name: node.parents for node in nodes})
    top = max(y for _, y in positions.values())
    for node in nodes:
        x, y = positions[node.name]
        states = " ".join(f'"{state}"' for state in node.states)
        yield f"\nnode {node.name}\n{{\n  states = ({states});\n"
        yield f'  label = "{node.label if _holds_label(node.label) else node.name}";\n'
        yield f"  position = ({x} {top - y});\n"  # Hugin's y axis points up
        yield f'  {NOTE_KEY} = "{node.note}";\n}}\n' if node.note else "}\n"
    for node in nodes:
        given = f" | {' '.join(node.parents)}" if node.parents else ""
        yield f"\npotential ({node.name}{given})\n{{\n  data ="
        yield from _nested_rows(node)
        yield ";\n}\n"


def _nested_rows(node: Node) -> Iterator[str]:
    """One pair of parentheses for each parent and for the row, as Hugin itself writes them."""
    counts = node.table.shape[1:]
    for index, row in zip(product(*map(range, counts)), number_rows(child_last(node.table)), strict=True):
        opened = closed = 1
        while opened <= len(index) and index[-opened] == 0:
            opened += 1
        while closed <= len(index) and index[-closed] == counts[-closed] - 1:
            closed += 1
        yield f"\n    {'(' * opened:>{len(counts) + 1}}{row}{')' * closed}"
