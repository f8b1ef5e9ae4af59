"""GeNIe's XDSL: cpt, deterministic and noisymax nodes."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from diffbayes.errors import FormatError, brief
from diffbayes.formats.builder import FileBuilder, shaped
from diffbayes.formats.genie import attribute, extensions, read_annotations
from diffbayes.formats.names import NOTE_KEY, spell
from diffbayes.formats.rows import RowMender
from diffbayes.formats.text import child_last, number_rows, parse_numbers
from diffbayes.formats.xmltree import DECLARATION, Element, escape, parse_xml
from diffbayes.network import COLUMN_TOLERANCE, DAG, Annotations, BayesNet
from diffbayes.network.display import showable

_ID = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_NO_TITLE = re.compile(r"(F\d+)?")  # GeNIe numbers the states of faults by itself
_KINDS = {"equation": "continuous (equation)", "mau": "multi-attribute utility (mau)"}


def read(content: bytes, encoding: str | None) -> BayesNet:
    root = parse_xml(content, encoding)
    if root.tag != "smile":
        raise FormatError(f"expected <smile>, found <{root.tag}>", line=root.line)
    for section in root.all("dynamic"):
        raise FormatError("temporal (dynamic) networks are not supported", line=section.line)
    nodes, about = root.one("nodes").children, read_annotations(root)
    with FileBuilder() as builder:
        for node in _in_saved_order(nodes, root):
            _declare(node, builder, about)
        for node in nodes:
            name = node.attribute("id")
            builder.at(node.line, name)
            parents = node.optional("parents")
            shape = builder.open_table(name, parents.text.split() if parents else [], node.line)
            if node.tag == "cpt":
                text = node.one("probabilities").text
                builder.set_table(name, shaped(parse_numbers(text), shape, child_fastest=True), text)
            elif node.tag == "deterministic":
                builder.set_table(name, _deterministic(node, builder.states[name], shape))
            else:
                builder.set_table(name, _noisy_max(node, shape, builder.rows))
        return builder.network(about)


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
    if node.tag not in ("cpt", "deterministic", "noisymax"):
        raise FormatError(f"{_KINDS.get(node.tag, node.tag)} nodes are not supported")
    if "dynamic" in node.attributes:
        raise FormatError("temporal (dynamic) networks are not supported")
    notes = (item.text for item in node.all("property") if item.attributes.get("id") == NOTE_KEY)
    states = [state.attribute("id") for state in node.all("state")]
    annotation = about[name := node.attribute("id")]
    labels = {state.attribute("id"): state.attributes.get("label", "") for state in node.all("state")}
    if titles := {state: label for state, label in labels.items() if not _NO_TITLE.fullmatch(label)}:
        annotation = replace(annotation, state_titles=titles)
    builder.declare(name, states, node.line, next(notes, None), annotation)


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


def _noisy_max(node: Element, shape: Sequence[int], rows: RowMender) -> np.ndarray:
    """`parameters` holds a distribution for each state of each parent, in the order of `strengths`, then the
    leak's. The child's last state is its lowest level."""
    counts, text = shape[1:], node.one("parameters").text
    parameters = shaped(parse_numbers(text), (shape[0], sum(counts) + 1), child_fastest=True)
    parameters = rows.mended(node.attribute("id"), parameters, text)
    if not (0 <= parameters.min() <= parameters.max() <= 1 + COLUMN_TOLERANCE) or (
        np.abs(parameters.sum(axis=0) - 1).max() > COLUMN_TOLERANCE
    ):
        raise FormatError("its noisy-MAX parameters are not distributions that sum to 1")
    at_most = np.cumsum(parameters[::-1], axis=0)
    at_most /= at_most[-1].copy()

    listed = node.optional("strengths")
    strengths = list(parse_numbers(listed.text)) if listed else [at for n in counts for at in range(n)]
    if len(strengths) != sum(counts):
        raise FormatError(f"it has {len(strengths):,} strengths, but its parents have {sum(counts):,} states")
    # The child is the highest of independent levels, so P(child <= y) is the product of theirs.
    product, start = at_most[:, -1], 0
    for count in counts:
        order = strengths[start : start + count]
        if sorted(order) != list(range(count)):
            raise FormatError("its strengths must list each state of each parent once")
        cause = at_most[:, start + np.argsort(order)]
        product = product[..., None] * cause.reshape(shape[0], *[1] * (product.ndim - 1), count)
        start += count
    return np.diff(product, axis=0, prepend=0)[::-1]


def write(net: BayesNet) -> Iterator[str]:
    nodes = spell(net, "XDSL", _ID.fullmatch, _ID.fullmatch, showable=showable)
    by_name, parents = {node.name: node for node in nodes}, {node.name: node.parents for node in nodes}
    yield f'{DECLARATION}<smile version="1.0" id="Network">\n  <nodes>\n'
    for node in map(by_name.__getitem__, DAG(parents).order):
        yield f'    <cpt id="{node.name}">\n'
        for state, title in node.annotation.state_titles.items():
            label = "" if title == state else f' label="{attribute(title)}"'
            yield f'      <state id="{state}"{label} />\n'
        if node.parents:
            yield f"      <parents>{' '.join(node.parents)}</parents>\n"
        yield f"      <probabilities>{' '.join(number_rows(child_last(node.table)))}</probabilities>\n"
        if node.note:
            yield f'      <property id="{NOTE_KEY}">{escape(node.note)}</property>\n'
        yield "    </cpt>\n"
    yield "  </nodes>\n"
    yield from extensions(net, nodes)
    yield "</smile>\n"
