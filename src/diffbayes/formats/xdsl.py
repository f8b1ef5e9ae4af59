"""GeNIe's XDSL: cpt, deterministic, noisymax, decision, utility and mau nodes."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from diffbayes.errors import FormatError, brief
from diffbayes.formats import mau, noisy_max, plate
from diffbayes.formats.builder import FileBuilder, shaped
from diffbayes.formats.diagrams import with_roles
from diffbayes.formats.genie import attribute, extensions, read_annotations
from diffbayes.formats.names import NOTE_KEY, spell
from diffbayes.formats.state_order import reordered, reordered_tables
from diffbayes.formats.text import child_last, number_rows, parse_numbers
from diffbayes.formats.xmltree import DECLARATION, Element, escape, parse_xml
from diffbayes.network import DAG, Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.display import showable
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.slices import Slices
from diffbayes.network.variable import Kind

_ID = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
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
            parents = listed.text.split() if (listed := node.optional("parents")) else []
            shape = builder.open_table(name, parents, node.line, noisy=node.tag == "noisymax")
            if node.tag == "cpt":
                text = node.one("probabilities").text
                builder.set_table(name, shaped(parse_numbers(text), shape, child_fastest=True), text)
            elif node.tag == "deterministic":
                builder.set_table(name, _deterministic(node, builder.states[name], shape))
            elif node.tag == "utility":
                builder.set_utilities(name, parse_numbers(node.one("utilities").text))
            elif node.tag == "noisymax":
                noisy_max.read(node, parents, builder)
        mau.read(root.one("nodes").all("mau"), builder)
        if plate.is_temporal(root):
            return plate.read(root, about, builder, _deterministic)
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
    notes = (item.text for item in node.all("property") if item.attributes.get("id") == NOTE_KEY)
    listed = node.all("state")
    states = [state.attribute("id") for state in listed]
    annotation = about[name := node.attribute("id")]
    labels = {s.attribute("id"): s.attributes["label"] for s in listed if "label" in s.attributes}
    if titles := {state: label for state, label in labels.items() if not _NO_TITLE.fullmatch(label)}:
        annotation = replace(annotation, state_titles=titles)
    builder.declare(
        name, states, node.line, next(notes, None), annotation, kind=_ROLES.get(node.tag, "chance")
    )


def _deterministic(node: Element, states: Sequence[str], shape: Sequence[int]) -> np.ndarray:
    results, rows = node.one("resultingstates").text.split(), math.prod(shape[1:])
    if len(results) != rows:
        raise FormatError(f"it has {len(results):,} resulting states, but needs {rows:,}")
    position = {state: at for at, state in enumerate(states)}
    for result in results:
        if result not in position:
            raise FormatError(f"the resulting state {brief(result)} is not one of its states")
    table = np.zeros((len(states), rows))
    table[[position[result] for result in results], np.arange(rows)] = 1
    return table.reshape(shape)


def write(net: BayesNet, diagram: InfluenceDiagram | None = None) -> Iterator[str]:
    nodes = spell(net, "XDSL", _ID.fullmatch, _ID.fullmatch, showable=showable, expand=False)
    nodes = with_roles(nodes, diagram, weighted=False)
    orders = {v: n.levels[::-1] for v, n in net.noisy.items() if n.levels[::-1] != n.states}
    tables = reordered_tables(net, orders)
    by_name = {node.name: (v, node) for v, node in zip(net.variables, nodes, strict=True)}
    parents = {node.name: node.parents for node in nodes}
    yield f'{DECLARATION}<smile version="1.0" id="Network">\n  <nodes>\n'
    for v, node in map(by_name.__getitem__, DAG(parents).order):
        table, tag = tables[v], "noisymax" if v in net.noisy else _ROLES.get(node.kind, "cpt")
        states = [node.states[at] for at in net.noisy[v].rising[::-1]] if v in net.noisy else node.states
        yield f'    <{tag} id="{node.name}">\n'
        for state in states:
            title = node.annotation.state_titles[state]
            label = "" if title == state else f' label="{attribute(title)}"'
            yield f'      <state id="{state}"{label} />\n'
        if node.parents:
            yield f"      <parents>{' '.join(node.parents)}</parents>\n"
        if isinstance(table, NoisyNode):
            yield from noisy_max.parameter_lines(table)
        elif diagram and tag == "utility":
            utilities = reordered(node.table, diagram.parents[v], net.states, orders)
            yield f"      <utilities>{' '.join(number_rows(utilities))}</utilities>\n"
        elif tag == "cpt":
            yield f"      <probabilities>{' '.join(number_rows(child_last(table)))}</probabilities>\n"
        if states != node.states:
            yield f'      <property id="{noisy_max.ORDER_KEY}">{" ".join(node.states)}</property>\n'
        if node.note:
            yield f'      <property id="{NOTE_KEY}">{escape(node.note)}</property>\n'
        yield f"    </{tag}>\n"
    yield from mau.lines(nodes, list(diagram.weights.values()) if diagram else [])
    yield "  </nodes>\n"
    yield from extensions(net, nodes)
    yield "</smile>\n"
