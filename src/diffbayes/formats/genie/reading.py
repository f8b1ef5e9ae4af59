"""Reading XDSL files."""

import re
from dataclasses import replace

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.formats.common.text import parse_numbers
from diffbayes.formats.common.xmltree import Element, parse_xml
from diffbayes.formats.genie import mau, plate, tables
from diffbayes.formats.genie.extensions import read_annotations
from diffbayes.formats.genie.noisy_max import ORDER_KEY
from diffbayes.network import Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.slices import Slices
from diffbayes.network.variable import Kind

_NO_TITLE = re.compile(r"(F\d+)?")  # GeNIe numbers the states of faults by itself
_KINDS = {"equation": "continuous (equation)"}
_ROLES: dict[str, Kind] = {"decision": "decision", "utility": "utility"}


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram | Slices:
    root = parse_xml(content, encoding)
    if root.tag != "smile":
        raise FormatError(f"expected <smile>, found <{root.tag}>", line=root.line)
    nodes, about = [node for node in root.one("nodes").children if node.tag != "mau"], read_annotations(root)
    with FileBuilder() as builder:
        for node in _in_saved_order(nodes, root):
            _declare(node, builder, about)
        for node in nodes:
            name = node.attribute("id")
            builder.at(node.line, name)
            parents = node.words("parents")
            builder.open_table(name, parents, node.line, dense=node.tag == "utility")
            if node.tag == "utility":
                builder.set_numbers(name, parse_numbers(node.one("utilities").text))
            elif node.tag != "decision":
                given = {parent: builder.variables[parent].states for parent in parents}
                builder.set_node(tables.read(node, builder.variables[name].states, given, builder))
        mau.read(root.one("nodes").all("mau"), builder)
        if plate.is_temporal(root):
            return plate.read(root, about, builder)
        return builder.model(about)


def _in_saved_order(nodes: list[Element], root: Element) -> list[Element]:
    """<nodes> must list parents first, so `write` keeps the network's own order in the layout."""
    for section in root.all("extensions"):
        for layout in section.all("genie"):
            if layout.attributes.get("app") == "diffbayes":
                position = {shape.attributes.get("id"): at for at, shape in enumerate(layout.children)}
                return sorted(nodes, key=lambda node: position.get(node.attributes.get("id"), len(position)))
    return nodes


def _declare(node: Element, builder: FileBuilder, about: Annotations) -> None:
    builder.at(node.line, node.attributes.get("id"))
    if node.tag not in ("cpt", "deterministic", "noisymax", *_ROLES):
        raise FormatError(f"{_KINDS.get(node.tag, node.tag)} nodes are not supported")
    properties = {item.attributes.get("id"): item.text for item in node.all("property")}
    listed = node.all("state")
    states = [state.attribute("id") for state in listed]
    annotation = about[name := node.attribute("id")]
    labels = {s.attribute("id"): s.attributes["label"] for s in listed if "label" in s.attributes}
    if titles := {state: label for state, label in labels.items() if not _NO_TITLE.fullmatch(label)}:
        annotation = replace(annotation, state_titles=titles)
    kind = _ROLES.get(node.tag, "chance")
    builder.declare(name, states, node.line, properties.get(NOTE_KEY), annotation, kind=kind)
    # Another tool may have changed the states since their order was noted.
    if states and sorted(order := properties.get(ORDER_KEY, "").split()) == sorted(states):
        builder.state_orders[name] = tuple(order)
