"""Hugin's NET language, which SamIam, GeNIe and bnlearn also write."""

import re
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urlencode

from diffbayes.errors import FormatError, brief
from diffbayes.formats.builder import FileBuilder, shaped
from diffbayes.formats.captions import Captioner, true_text
from diffbayes.formats.diagrams import as_rows, with_roles
from diffbayes.formats.layout import placed, position_in, upside_down
from diffbayes.formats.levels import are_numbers, intervals_between, number_text, state_numbers
from diffbayes.formats.limits import MAX_NESTING
from diffbayes.formats.names import NOTE_KEY, Node, facts_in, spell
from diffbayes.formats.text import (
    FAMILY,
    MaskedText,
    decode,
    is_number,
    nested_rows,
    parse_numbers,
    split_names,
)
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram, Label
from diffbayes.network.annotations import Position
from diffbayes.network.display import showable
from diffbayes.network.variable import Kind

_HEADER = re.compile(r"\s*+([A-Za-z]++)([^{}=]*+)\{")
_ATTRIBUTE = re.compile(r"[\s;]*+([^\s=;{}]++)\s*+=([^;{}]*+);")
_LIST = re.compile(r"\s*+\([^()]*+\)\s*+")
_NOT_PARENTHESES = bytes(set(range(256)) - set(b"()"))
_CLOSE = re.compile(r"[\s;]*+\}")
_UNSUPPORTED = {
    "continuous": "continuous nodes",
    "function": "function nodes",
    "instance": "instances of classes (object-oriented networks)",
    "temporal": "temporal networks",
}
_NODES: dict[str, Kind] = {"node": "chance", "decision": "decision", "utility": "utility"}
_OTHER_ATTRIBUTES = {"experience", "fading", "model_nodes", "model_data", "samples_per_interval"}
_KEYWORDS = "|".join([*_UNSUPPORTED, *_NODES, "net|class|discrete|potential|states|data|experience"])
_NAME = re.compile(rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_]*")
# bnlearn looks for braces and keywords without regard to quotes.
_UNSAFE = re.compile(r'["\\{}]|node\s|(?:potential|states)[\s=]*+\(')
_MILD_SIGNS = str.maketrans('"\\{}', "'/[]")


class _Value(NamedTuple):
    text: str
    place: int


class _Block(NamedTuple):
    kind: str
    names: list[str]
    attributes: dict[str, _Value]
    place: int


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram:
    source = MaskedText(decode(content, encoding), r"%[^\n]*", "%")
    with FileBuilder(source.line) as builder:
        blocks = list(_blocks(source, builder))
        nodes = [block for block in blocks if block.kind in _NODES]
        found = {node.place: position_in(_text(node.attributes, "position")) for node in nodes}
        positions = upside_down({place: point for place, point in found.items() if point})  # y points up
        for node in nodes:
            _declare(source, builder, node, positions.get(node.place))
        for kind, names, attributes, place in blocks:
            if kind == "potential":
                shape = builder.open_table(names[0], names[1:], place)
                if builder.kind(names[0]) == "decision":  # any data are a policy that Hugin found
                    continue
                if _words(source, attributes.get("model_data")):
                    # Hugin generates the table from the expressions, and any `data` may be out of date.
                    raise FormatError("tables given by expressions (model_data) are not supported")
                if "data" not in attributes:
                    if builder.kind(names[0]) == "utility":
                        raise FormatError("it has no 'data', so its utilities are unknown")
                    if strangers := sorted(attributes.keys() - _OTHER_ATTRIBUTES):
                        raise FormatError(f"it has no 'data', but has {brief(strangers[0])}: a misspelling?")
                    builder.set_table(names[0], builder.rows.uniform(names[0], shape))
                    continue
                builder.at(attributes["data"].place, names[0])
                numbers = parse_numbers(_flattened(attributes["data"].text))
                if builder.kind(names[0]) == "utility":
                    builder.set_utilities(names[0], numbers)
                    continue
                # Hugin takes a row as weights, such as (10 90), and normalises it.
                builder.set_table(names[0], shaped(numbers, shape, child_fastest=True), weights=True)
        about = {name: value for b in blocks if b.kind == "net" for name, value in b.attributes.items()}
        builder.at(None)
        title, description, note = _captions(source, about)
        facts = facts_in(note)
        return builder.model(
            Annotations(true_text(facts, "title", title), true_text(facts, "description", description))
        )


def _blocks(source: MaskedText, builder: FileBuilder) -> Iterator[_Block]:
    """The blocks at the top level or inside one `class`, whose own attributes come as net blocks."""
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
            yield _Block(kind, names, attributes, header.start(1))
        elif in_class and (attribute := _ATTRIBUTE.match(text, offset)):
            yield _Block("net", [], {attribute[1].lower(): _Value(attribute[2], offset)}, offset)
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
    if kind in _NODES and len(words) == 1:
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
    signs, depth = text.encode(errors="replace").translate(None, _NOT_PARENTHESES), 0
    while b"()" in signs and depth < MAX_NESTING:
        signs, depth = signs.replace(b"()", b""), depth + 1
    if b"()" in signs:
        raise FormatError(f"parentheses are nested past the limit of {MAX_NESTING} levels")
    if signs:
        raise FormatError("the parentheses do not match")
    return text.replace("(", " ").replace(")", " ").replace(",", " ")


def _words(source: MaskedText, value: _Value | None) -> list[str]:
    return source.unmask(_flattened(value.text).split()) if value else []


def _text(attributes: dict[str, _Value], name: str) -> str:
    return attributes[name].text if name in attributes else ""


def _captions(source: MaskedText, attributes: dict[str, _Value]) -> list[str]:
    """The title, the description and the note."""
    keys = "label", "hr_desc", NOTE_KEY
    return [source.prose(attributes[key].text) if key in attributes else "" for key in keys]


def _declare(source: MaskedText, builder: FileBuilder, node: _Block, position: Position | None) -> None:
    kind, (name,), attributes, place = node
    builder.at(place, name)
    labels, subtype = _words(source, attributes.get("states")), source.prose(_text(attributes, "subtype"))
    words = _words(source, attributes.get("state_values"))
    # Numbered, interval and boolean nodes may leave their labels empty, as may a node just drawn.
    unlabelled: list[Label] = []
    intervals, values = None, {}
    if subtype == "interval" and words:
        intervals = intervals_between(parse_numbers(" ".join(words)))
        unlabelled = [f"{low} - {high}" for low, high in pairwise(words)]
    elif subtype == "number" and words:
        unlabelled = state_numbers(words)
    elif not any(labels):
        unlabelled = ["false", "true"] if subtype == "boolean" else words
    if labels and unlabelled and len(labels) != len(unlabelled):
        raise FormatError(f"it has {len(labels):,} states, but values for {len(unlabelled):,}")
    states: list[Label] = labels if any(labels) else unlabelled or [str(at) for at in range(len(labels))]
    if subtype == "number" and words and any(labels):
        if all(map(is_number, labels)) and list(map(float, labels)) == unlabelled:
            states = unlabelled
        else:
            values = dict(zip(labels, unlabelled, strict=True))
    titles = {
        state: source.prose(attributes[key].text)
        for at, state in enumerate(states)
        if (key := f"hr_state_{at}") in attributes
    }
    title, description, note = _captions(source, attributes)
    annotation = Annotation(title, description, position, titles, values)
    builder.declare(name, states, place, note, annotation, intervals, _NODES[kind])


def _holds_label(text: str) -> bool:
    """Tools disagree about escapes, so none are written. An empty label means an unnamed state."""
    return bool(text.strip()) and text.isprintable() and not _UNSAFE.search(text)


def _holds_state(text: str) -> bool:
    """bnlearn ends the line at % and the list of states at ), even within quotes."""
    return _holds_label(text) and "%" not in text and ")" not in text


def _showable(text: str) -> str:
    """With the nearest signs for those that other tools trip over, and their keywords in capitals."""
    text = showable(text).translate(_MILD_SIGNS)
    return _UNSAFE.sub(lambda keyword: keyword[0].capitalize(), text)


def _attribute(name: str, shown: str) -> str:
    escaped = shown.replace("\n", "\\n").replace("\t", "\\t")
    return f'  {name} = "{escaped}";\n' if shown else ""


def write(net: BayesNet, diagram: InfluenceDiagram | None = None) -> Iterator[str]:
    yield f"net\n{{\n{_about(net)}}}\n"
    yield from _nodes_and_potentials(net, diagram)


def write_class(net: BayesNet, diagram: InfluenceDiagram | None = None) -> Iterator[str]:
    """What Hugin keeps in an .oobn file."""
    yield f"class Network\n{{\n  inputs = ();\n  outputs = ();\n{_about(net)}"
    yield from _nodes_and_potentials(net, diagram)
    yield "}\n"


def _about(net: BayesNet) -> str:
    captioner = Captioner(_showable)
    title = _attribute("label", captioner.text("title", net.annotations.title))
    description = _attribute("HR_Desc", captioner.text("description", net.annotations.description))
    note = _attribute(NOTE_KEY, urlencode(captioner.facts, errors="surrogatepass"))
    return f"  node_size = (100 40);\n{title}{description}{note}"


def _nodes_and_potentials(net: BayesNet, diagram: InfluenceDiagram | None) -> Iterator[str]:
    nodes = spell(
        net, "Hugin NET", _NAME.fullmatch, _holds_state, two_states=True, showable=_showable, numeric=True
    )
    nodes, positions = with_roles(nodes, diagram), upside_down(placed(net, negative=True)[0])
    for v, node in zip(net.variables, nodes, strict=True):
        yield from _node(node, positions[v])
    for node in nodes:
        given = f" | {' '.join(node.parents)}" if node.parents else ""
        yield f"\npotential ({node.name}{given})\n{{\n"
        if node.kind != "decision":
            yield "  data ="
            yield from nested_rows(as_rows(node.table) if node.kind == "utility" else node.table)
            yield ";\n"
        yield "}\n"


def _node(node: Node, position: Position) -> Iterator[str]:
    states, shown = " ".join(f'"{state}"' for state in node.states), node.annotation
    yield f"\n{'node' if node.kind == 'chance' else node.kind} {node.name}\n{{\n"
    if node.states:
        yield f"  states = ({states});\n"
    # Hugin refuses numbers that do not rise.
    if levels := node.edges or (node.values if are_numbers(node.values) else []):
        yield f"  subtype = {'interval' if node.edges else 'number'};\n"
        yield f"  state_values = ({' '.join(number_text(level, 'infinity') for level in levels)});\n"
    elif node.values:
        warnings.warn(f"the values of the states of {node.name!r} are lost: Hugin's must rise", stacklevel=2)
    yield _attribute("label", shown.title)
    yield f"  position = ({round(position[0])} {round(position[1])});\n"
    yield _attribute("HR_Desc", shown.description)
    for at, (state, title) in enumerate(shown.state_titles.items()):
        if title != state:
            yield _attribute(f"HR_State_{at}", title)
    yield f"{_attribute(NOTE_KEY, node.note)}}}\n"
