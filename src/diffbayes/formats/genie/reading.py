"""Reading XDSL files."""

import re
from dataclasses import replace

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.formats.common.text import parse_numbers
from diffbayes.formats.common.xmltree import Element, parse_xml, unknown_parts
from diffbayes.formats.genie import diagnosis, equations, mau, plate, tables
from diffbayes.formats.genie.extensions import UNTITLED, read_annotations
from diffbayes.formats.genie.noisy_max import ORDER_KEY
from diffbayes.network import Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.slices import Slices
from diffbayes.network.variable import Kind

_FAULT_NUMBER = re.compile(r"F\d+")  # GeNIe numbers the states of faults by itself
_ROLES: dict[str, Kind] = {"decision": "decision", "utility": "utility"}
_AGRUM_COMMENT = re.compile(rb"<!--[^>]*created by (?:py)?agrum", re.IGNORECASE)
_NODE = "id dynamic order diagtype ranked mandatory state parents property"
_SHAPE = "id name interior outline font position comment"
_PARTS = {
    "smile": "version id numsamples=10000 discsamples=10000 "
    "properties nodes dynamic observationcost cases extensions",
    **dict.fromkeys(
        ["nodes", "dynamic"], "numslices=10 cpt deterministic noisymax decision utility mau maux equation"
    ),
    "cpt": f"{_NODE} probabilities",
    "deterministic": f"{_NODE} resultingstates",
    "noisymax": f"{_NODE} strengths parameters",
    "equation": "id parents property definition discretization",
    "definition": "lower upper",
    "discretization": "interval",
    "interval": "label upper",
    "decision": _NODE,
    "utility": f"{_NODE} utilities",
    **dict.fromkeys(["mau", "maux"], "id dynamic parents weights expression"),
    "state": "id label fault default",
    "properties": "property",
    "property": "id",
    "observationcost": "node",
    "node": f"{_SHAPE} parents cost",
    "extensions": "genie",
    "genie": "version app name comment node submodel textbox",
    "submodel": f"{_SHAPE} window node submodel textbox",
    "textbox": "caption font position",
    "interior": "color=e5f6f7",
    "outline": "color=000080",
    "font": "color=000000 name=Arial size=8",
    "cases": "case",
    "case": "* evidence comment",
    "evidence": "node state",
}
"""What is read of each element, or else written as it was."""


def read(content: bytes, encoding: str | None) -> BayesNet | InfluenceDiagram | Slices:
    root = parse_xml(content, encoding)
    if root.tag != "smile":
        raise FormatError(f"expected <smile>, found <{root.tag}>", line=root.line)
    apps = [genie.attributes.get("app", "") for part in root.all("extensions") for genie in part.all("genie")]
    by_agrum = any("agrum" in app.lower() for app in apps) if apps else _AGRUM_COMMENT.search(content[:1000])
    with FileBuilder() as builder:
        about = read_annotations(root, builder)
        builder.unread += unknown_parts(root, _PARTS)
        elements = root.one("nodes").children
        is_dynamic = plate.is_temporal(root)
        for node in root.one("nodes").all(equations.TAG) if is_dynamic else ():
            builder.at(node.line, node.attributes.get("id"))
            raise FormatError("equation nodes in a temporal network are not supported")
        equations.warn_of_rejection(root)
        if is_dynamic and any(node.tag in (*_ROLES, *mau.TAGS) for node in elements):
            elements, about = plate.unrolled(root, about, builder)
            is_dynamic = False
        nodes = [node for node in elements if node.tag not in mau.TAGS]
        for node in _in_saved_order(nodes, root):
            _declare(node, builder, about)
        _refuse_unknown_values(nodes, builder)
        for node in nodes:
            if node.tag == equations.TAG:
                equations.read_formula(node, builder)
            else:
                _read_table(node, builder, first_parent_fastest=bool(by_agrum))
        mau.read([node for node in elements if node.tag in mau.TAGS], builder, about)
        diagnosis.read_costs(root, builder)
        name = root.attributes.get("id", UNTITLED)
        about = replace(
            about,
            name="" if name == UNTITLED else name,
            properties=_properties(*root.all("properties")),
            cases=diagnosis.read_cases(root, builder),
        )
        return plate.read(root, about, builder) if is_dynamic else builder.model(about)


def _properties(*owners: Element) -> dict[str, str]:
    return {item.attribute("id"): "".join(item.pieces) for owner in owners for item in owner.all("property")}


def _refuse_unknown_values(nodes: list[Element], builder: FileBuilder) -> None:
    """GeNIe can give numbers to a discrete node's states, which an equation takes in place of positions."""
    read = {parent for node in nodes if node.tag == equations.TAG for parent in node.words("parents")}
    for node in (node for node in nodes if node.tag in tables.TAGS and node.attribute("id") in read):
        builder.at(node.line, node.attribute("id"))
        if unknown := [child.tag for child in node.children if child.tag not in _PARTS[node.tag].split()]:
            raise FormatError(f"<{unknown[0]}> in a discrete parent of an equation is not supported")


def _read_table(node: Element, builder: FileBuilder, first_parent_fastest: bool) -> None:
    builder.at(node.line, name := node.attribute("id"))
    parents = node.words("parents")
    builder.open_table(name, parents, node.line, dense=node.tag == "utility")
    if node.tag == "utility":
        builder.set_numbers(name, parse_numbers(node.one("utilities").text))
    elif node.tag != "decision":
        turned = first_parent_fastest and node.tag == "cpt"
        given = {parent: builder.variables[parent].states for parent in parents[:: -1 if turned else 1]}
        found = tables.read(node, builder.variables[name].states, given, builder)
        if turned:
            builder.set_table(name, np.moveaxis(found.expanded().T, -1, 0))
        else:
            builder.set_node(found)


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
    if node.tag not in (*tables.TAGS, *_ROLES, equations.TAG):
        raise FormatError(f"{node.tag} nodes are not supported")
    name = node.attribute("id")
    properties = _properties(node)
    note = properties.pop(NOTE_KEY, "").strip()
    order = properties.pop(ORDER_KEY, "").split()
    if node.tag == equations.TAG:
        named, intervals = equations.read_states(node, builder)
        builder.declare(name, named, node.line, note, replace(about[name], properties=properties), intervals)
        return
    listed = node.all("state")
    states = [state.attribute("id") for state in listed]
    labels = {s.attribute("id"): s.attributes["label"] for s in listed if "label" in s.attributes}
    titles = {state: label for state, label in labels.items() if not _FAULT_NUMBER.fullmatch(label)}
    if len(titles) < len(labels):
        builder.unread.append("the labels of states that only number faults (F1, F2, ...)")
    parts = {
        "state_titles": titles,
        "diagnosis": diagnosis.read_roles(node),
        "properties": properties,
        "form": "deterministic" if node.tag == "deterministic" else "",
    }
    kind = _ROLES.get(node.tag, "chance")
    builder.declare(name, states, node.line, note, about[name], kind=kind)
    if any(parts.values()):
        builder.annotate(name, **parts)
    # Another tool may have changed the states since their order was noted.
    if states and sorted(order) == sorted(states):
        builder.state_orders[name] = tuple(order)
