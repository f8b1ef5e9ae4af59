"""XMLBIF 0.3, as Weka, SamIam and JavaBayes write it, and 0.2 for reading."""

from collections.abc import Iterator

from diffbayes.errors import FormatError, brief
from diffbayes.formats.builder import FileBuilder, shaped
from diffbayes.formats.diagrams import with_roles
from diffbayes.formats.layout import position_property, position_text
from diffbayes.formats.names import NOTE_KEY, note_in, spell
from diffbayes.formats.text import child_last, number_rows, parse_numbers
from diffbayes.formats.xmltree import DECLARATION, Element, escape, parse_xml
from diffbayes.network import Annotation, BayesNet, InfluenceDiagram
from diffbayes.network.annotations import BLANK
from diffbayes.network.variable import Kind

_ROLES: dict[str, Kind] = {"decision": "decision", "utility": "utility"}


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram:
    root = parse_xml(content, encoding)
    if root.tag != "bif":
        hint = "; it looks like XDSL, so name it .xdsl" if root.tag == "smile" else ""
        raise FormatError(f"expected <BIF>, found <{root.tag}>{hint}", line=root.line)
    network = root.one("network")
    with FileBuilder() as builder:
        for element in network.children:
            builder.at(element.line)
            if element.tag == "variable":
                _read_variable(element, builder)
            elif element.tag not in ("name", "property", "definition", "probability") and element.children:
                raise FormatError(f"<{element.tag}> is not part of XMLBIF")
        for element in network.all("definition", "probability"):
            _read_table(element, root.attributes.get("version", "0.2").strip(), builder)
        return builder.model()


def _read_variable(element: Element, builder: FileBuilder) -> None:
    name = element.one("name").text
    builder.at(element.line, name)
    role: Kind = "chance"
    for kind in (element.attributes.get("type", "nature"), *(kind.text for kind in element.all("type"))):
        role = _ROLES.get(kind.lower(), role)
        if kind.lower() not in ("nature", "chance", "discrete", *_ROLES):
            raise FormatError(f"{kind} variables are not supported")
    note, annotation = "", BLANK
    for text in ("".join(item.pieces) for item in element.all("property")):
        note = note or (note_in(text) or "").replace(":", "=")
        if position := position_property(text):
            annotation = Annotation(position=position)
    states = [state.text for state in element.all("outcome", "value")]
    builder.declare(name, states, element.line, note, annotation, kind=role)


def _read_table(element: Element, version: str, builder: FileBuilder) -> None:
    builder.at(element.line)
    child = element.one("for").text
    shape = builder.open_table(child, [parent.text for parent in element.all("given")], element.line)
    for part in element.children:
        if part.tag not in ("for", "given", "table", "property"):
            raise FormatError(f"<{part.tag}> is not supported here; give the whole <TABLE>", line=part.line)
    if builder.kind(child) == "decision":  # any table is a policy that some tool found
        return
    if builder.kind(child) == "utility":
        builder.set_utilities(child, parse_numbers(element.one("table").text.replace(",", " ")))
        return
    # The two versions order a table differently, so a file that mixes them could mean either.
    if element.tag == "probability" and version not in ("0.1", "0.2") and len(shape) > 1:
        raise FormatError(f"<PROBABILITY> belongs to XMLBIF 0.2, but the file declares {brief(version)}")
    table = element.one("table")
    builder.at(table.line, child)
    numbers = parse_numbers(table.text.replace(",", " "))
    builder.set_table(child, shaped(numbers, shape, child_fastest=element.tag == "definition"), table.text)


def _holds(name: str) -> bool:
    """Readers strip the white space round a name, and XML has no way to write most control characters."""
    return bool(name) and name == name.strip() and name.isprintable()


def write(net: BayesNet, diagram: InfluenceDiagram | None = None) -> Iterator[str]:
    nodes = with_roles(spell(net, "XMLBIF", _holds, _holds), diagram)
    yield f'{DECLARATION}<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>\n'
    for node in nodes:
        yield f'<VARIABLE TYPE="{_ROLES.get(node.kind, "nature")}">\n  <NAME>{escape(node.name)}</NAME>\n'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>\n" for state in node.states or ["0"])
        if node.annotation.position:
            yield f"  <PROPERTY>position = {position_text(node.annotation.position)}</PROPERTY>\n"
        if node.note:  # pgmpy takes only one "=" in a property, and a note has no ":" of its own
            yield f"  <PROPERTY>{NOTE_KEY} = {escape(node.note.replace('=', ':'))}</PROPERTY>\n"
        yield "</VARIABLE>\n"
    for node in nodes:
        yield f"<DEFINITION>\n  <FOR>{escape(node.name)}</FOR>\n"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>\n" for parent in node.parents)
        if node.kind != "decision":
            rows = number_rows(node.table if node.kind == "utility" else child_last(node.table))
            yield "  <TABLE>\n"
            yield from (f"    {row}\n" for row in rows)
            yield "  </TABLE>\n"
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
