"""XMLBIF 0.3, as Weka, SamIam and JavaBayes write it, and 0.2 for reading."""

from collections.abc import Iterator
from html import escape

from diffbayes.errors import FormatError, brief
from diffbayes.formats.bif.properties import UNNAMED, properties_of, read_properties
from diffbayes.formats.common.builder import SAVED_POLICIES, FileBuilder, shaped
from diffbayes.formats.common.names import Dialect, network_name, spell
from diffbayes.formats.common.text import number_rows, parse_numbers, table_rows
from diffbayes.formats.common.xmltree import DECLARATION, Element, parse_xml, unknown_parts
from diffbayes.network import Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.variable import Kind

_ROLES: dict[str, Kind] = {"decision": "decision", "utility": "utility"}
_PARTS = {
    "bif": "version network",
    "network": "name property variable definition probability",
    "variable": "type name outcome value property",
    **dict.fromkeys(["definition", "probability"], "for given table property"),
}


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
        for element in (network, *network.all("definition", "probability")):
            read_properties(_properties(element), builder)
        builder.unread += unknown_parts(root, _PARTS)
        name = "".join(text for element in network.all("name") for text in element.pieces).strip()
        return builder.model(Annotations(name="" if name == UNNAMED else name))


def _properties(element: Element) -> list[str]:
    return ["".join(item.pieces) for item in element.all("property")]


def _read_variable(element: Element, builder: FileBuilder) -> None:
    name = element.one("name").text
    builder.at(element.line, name)
    role: Kind = "chance"
    for kind in (element.attributes.get("type", "nature"), *(kind.text for kind in element.all("type"))):
        role = _ROLES.get(kind.lower(), role)
        if kind.lower() not in ("nature", "chance", "discrete", *_ROLES):
            raise FormatError(f"{kind} variables are not supported")
    note, annotation = read_properties(_properties(element), builder)
    states = [state.text for state in element.all("outcome", "value")]
    builder.declare(name, states, element.line, note.replace(":", "="), annotation, kind=role)


def _read_table(element: Element, version: str, builder: FileBuilder) -> None:
    builder.at(element.line)
    child = element.one("for").text
    shape = builder.open_table(child, [parent.text for parent in element.all("given")], element.line)
    for part in element.children:
        if part.tag not in ("for", "given", "table", "property"):
            raise FormatError(f"<{part.tag}> is not supported here; give the whole <TABLE>", line=part.line)
    if (kind := builder.variables[child].kind) == "decision":  # any table is a policy that some tool found
        builder.unread += [SAVED_POLICIES] if element.all("table") else []
        return
    # The two versions order a table differently, so a file that mixes them could mean either.
    if element.tag == "probability" and version not in ("0.1", "0.2") and len(shape) > 1:
        raise FormatError(f"<PROBABILITY> belongs to XMLBIF 0.2, but the file declares {brief(version)}")
    table = element.one("table")
    builder.at(table.line, child)
    numbers = parse_numbers(table.text.replace(",", " "))
    if element.tag == "definition" or kind == "utility":
        builder.set_numbers(child, numbers, table.text)
    else:
        builder.set_table(child, shaped(numbers, shape, child_fastest=False), table.text)


def _holds(name: str) -> bool:
    """Readers strip the white space round a name, and XML has no way to write most control characters."""
    return bool(name) and name == name.strip() and name.isprintable()


def write(model: BayesNet | InfluenceDiagram) -> Iterator[str]:
    spelled = spell(model, dialect := Dialect("XMLBIF", _holds, _holds))
    name = escape(network_name(model, dialect) or UNNAMED)
    yield f'{DECLARATION}<BIF VERSION="0.3">\n<NETWORK>\n<NAME>{name}</NAME>\n'
    for own, note in spelled:
        yield f'<VARIABLE TYPE="{_ROLES.get(own.kind, "nature")}">\n  <NAME>{escape(own.name)}</NAME>\n'
        for state in ["0"] if own.kind == "utility" else own.states:
            yield f"  <OUTCOME>{escape(state)}</OUTCOME>\n"
        # pgmpy takes only one "=" in a property, and a note has no ":" of its own.
        for key, value in properties_of(own.annotation, note.replace("=", ":")):
            yield f"  <PROPERTY>{key} = {escape(value)}</PROPERTY>\n"
        yield "</VARIABLE>\n"
    for own, _ in spelled:
        yield f"<DEFINITION>\n  <FOR>{escape(own.name)}</FOR>\n"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>\n" for parent in own.parents)
        if own.node:
            yield "  <TABLE>\n"
            yield from (f"    {row}\n" for row in number_rows(table_rows(own)))
            yield "  </TABLE>\n"
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
