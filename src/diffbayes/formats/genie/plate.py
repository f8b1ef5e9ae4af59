"""GeNIe's temporal plate: the `dynamic` attribute of an XDSL node, and the <dynamic> section.

A table of order k serves from step k on. Its axes are the node's plain parents, and then those that
orders 1 to k list.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from diffbayes.errors import FormatError, brief, counted, listed
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.xmltree import Element
from diffbayes.formats.genie import tables
from diffbayes.network import Annotations, BayesNet, Label
from diffbayes.network.slices import MAX_LAG, Lagged, Slices, spelled
from diffbayes.network.variable import Variable

PLATE = "plate"
_ANCHORS = ("anchor", "init")
_TERMINAL = "terminal"
_SLICES_SHOWN = 10  # GeNIe's own default
_MAX_UNROLLED = 100_000  # nodes; one number in a short file asks for any count of them

Later = dict[int, Element]
"""A node's elements in the <dynamic> section, by their order."""


def is_temporal(root: Element) -> bool:
    return bool(root.all("dynamic")) or any(
        "dynamic" in node.attributes for node in root.one("nodes").children
    )


def _later_elements(root: Element, builder: FileBuilder) -> tuple[dict[str, str | None], dict[str, Later]]:
    """The temporal type of each node, and its elements in the <dynamic> section."""
    kinds = {}
    for node in root.one("nodes").children:
        builder.at(node.line, name := node.attribute("id"))
        kinds[name] = node.attributes.get("dynamic")
        if kinds[name] not in (None, PLATE, *_ANCHORS, _TERMINAL):
            raise FormatError(f"the temporal type {brief(kinds[name])} is not supported")
    later: dict[str, Later] = {name: {} for name in kinds}
    for node in (node for section in root.all("dynamic") for node in section.children):
        builder.at(node.line, name := node.attribute("id"))
        order = _whole_number(node.attribute("order"), "its order", MAX_LAG)
        for member in (name, *node.words("parents")):
            if kinds.get(member) != PLATE:
                raise FormatError(
                    f"{brief(member)} has a temporal arc, but is not a node in the temporal plate"
                )
        if later[name].setdefault(order, node) is not node:
            raise FormatError(f"it has two tables of order {order}")
    for node in root.one("nodes").children:
        builder.at(node.line, name := node.attribute("id"))
        is_anchored = any(kinds.get(parent) in _ANCHORS for parent in node.words("parents"))
        if is_anchored and kinds[name] == PLATE and 1 not in later[name] and node.tag != "decision":
            raise FormatError("it has an initial condition as a parent, but no table of order 1")
    _warn_of_several_orders([name for name, elements in later.items() if len(elements) > 1])
    return kinds, {name: dict(sorted(elements.items())) for name, elements in later.items()}


def _whole_number(text: str, what: str, most: int) -> int:
    if not (re.fullmatch("[0-9]{1,9}", text := text.strip()) and 1 <= int(text) <= most):
        raise FormatError(f"{what} must be a whole number from 1 to {most:,}, not {brief(text)}")
    return int(text)


def _parents(node: Element, later: Later, step: int, kinds: Mapping[str, str | None]) -> list[Lagged]:
    """Of a node in the plate, in the order of its table's axes."""
    plain = [(u, 0) for u in node.words("parents") if not (step and kinds.get(u) in _ANCHORS)]
    return plain + [(u, order) for order in later if order <= step for u in later[order].words("parents")]


def read(root: Element, about: Annotations, builder: FileBuilder) -> Slices:
    """The network whose first slice `builder` holds, inside its `with` block."""
    builder.state_orders.clear()  # later tables have their states in the file's order
    kinds, later = _later_elements(root, builder)
    found = []
    for node in root.one("nodes").children:
        own = builder.variables[name := node.attribute("id")]
        builder.at(node.line, name)
        if own.node and not own.node.is_table:
            builder.budget.spend(own.node.shape)
        if {"noisymax", "deterministic"} & (
            {e.tag for e in (node, *later[name].values())} - {own.annotation.form}
        ):
            builder.unread.append("the form of noisy or deterministic nodes (they become plain tables)")
        for order, element in later[name].items():
            builder.at(element.line, name)
            if element.tag not in tables.TAGS:
                raise FormatError(f"{element.tag} nodes with temporal arcs are not supported")
            parents = _parents(node, later[name], order, kinds)
            given = {parent: builder.variables[parent[0]].states for parent in parents}
            table = tables.read(element, own.states, given, builder)
            if not table.is_table:
                builder.budget.spend(table.shape)
            found.append((name, order, parents, table.expanded()))
    if not {*kinds.values()} <= {None, PLATE}:
        builder.unread.append("the marks of initial and terminal conditions")
    first = builder.model(about)
    assert isinstance(first, BayesNet)
    names = dict(zip(builder.variables, first.variables, strict=True))
    transitions: list[dict[Label, Any]] = [{} for _ in range(max((each[1] for each in found), default=1))]
    for name, order, parents, numbers in found:
        transitions[order - 1][names[name]] = [spelled((names[u], lag)) for u, lag in parents], numbers
    # A terminal node is a leaf of every slice here, so at the last step it is as in GeNIe.
    return Slices(first, transitions, static=[names[v] for v in kinds if kinds[v] not in (PLATE, _TERMINAL)])


def unrolled(root: Element, about: Annotations, builder: FileBuilder) -> tuple[list[Element], Annotations]:
    """The nodes of the plain model that has NAME_0, NAME_1, ... for each node in the plate."""
    kinds, later = _later_elements(root, builder)
    nodes = root.one("nodes").children
    section = root.optional("dynamic") or root
    builder.at(section.line)
    slices = section.attributes.get("numslices", str(_SLICES_SHOWN))
    steps = _whole_number(slices, "the number of slices", max(_MAX_UNROLLED // len(nodes), 1))
    decisions = [
        n.attribute("id") for n in nodes if n.tag == "decision" and kinds[n.attribute("id")] == PLATE
    ]
    builder.unread.append(f"the temporal plate (its {counted(steps, 'slice')} are unrolled)")
    said = {}

    def named(name: str, step: int) -> str:
        return f"{name}_{step}" if kinds.get(name) == PLATE else name

    def copy(node: Element, step: int) -> Element:
        name = node.attribute("id")
        is_in_plate = kinds[name] == PLATE
        source = [node, *(element for order, element in later[name].items() if order <= step)][-1]
        parents = _parents(node, later[name], step if is_in_plate else 0, kinds)
        if name in decisions and step:  # time puts the decisions in order
            parents += [(earlier, 1) for earlier in decisions if (earlier, 1) not in parents]
        arcs = Element("parents", {}, source.line, [], [" ".join(named(u, step - lag) for u, lag in parents)])
        children = [arcs, *node.all("state", "property")]
        for child in source.children:
            if child.tag == "expression":
                text = re.sub(r"\w+", lambda word: named(word[0], step), child.text)
                children.append(replace(child, pieces=[text]))
            elif child.tag not in ("parents", "state", "property"):
                children.append(child)
        said[named(name, step)] = replace(about[name], position=None)
        return Element(source.tag, node.attributes | {"id": named(name, step)}, source.line, children)

    for node in nodes:
        builder.at(node.line, name := node.attribute("id"))
        if kinds[name] not in (PLATE, _TERMINAL) and PLATE in map(kinds.get, node.words("parents")):
            raise FormatError("it has a parent in the temporal plate, so it must be in it too, or terminal")
    before = [copy(node, 0) for node in nodes if kinds[node.attribute("id")] not in (PLATE, _TERMINAL)]
    within = [
        copy(node, step) for step in range(steps) for node in nodes if kinds[node.attribute("id")] == PLATE
    ]
    after = [copy(node, steps - 1) for node in nodes if kinds[node.attribute("id")] == _TERMINAL]
    return before + within + after, replace(about, variables=said)


def lines(net: Slices, shown: Mapping[Label, Variable]) -> Iterator[str]:
    """The <dynamic> section. `shown` has each variable as the file spells it."""
    if held := [v for v in net.static if set(net.first.parents[v]) - set(net.static)]:
        raise FormatError(
            "XDSL cannot hold a static variable whose parent changes; save as .json", variable=held[0]
        )
    yield f'  <dynamic numslices="{max(_SLICES_SHOWN, net.order + 1)}">\n'
    so_far = {v: [(u, 0) for u in net.first.parents[v]] for v in net.variables}
    for tied in (tied for tied in net._tied if tied.start and tied.variable not in net.static):
        added = [u for u, lag in tied.parents if lag == tied.start]
        parents = so_far[tied.variable]
        parents += [(u, tied.start) for u in added]
        if not added or set(tied.parents) != set(parents) or set(added) & set(net.static):
            raise FormatError(
                f"in XDSL, the table that starts at step {tied.start} must have the parents of the one "
                "before, and add changing ones from that many steps back; save as .json",
                variable=tied.variable,
            )
        table = tied.table.transpose([0, *(1 + tied.parents.index(parent) for parent in parents)])
        own = shown[tied.variable].with_table(table)
        yield f'    <{tables.tag_of(own)} id="{own.name}" order="{tied.start}">\n'
        yield from tables.lines(own, [shown[u].name for u in added])
        yield f"    </{tables.tag_of(own)}>\n"
    yield "  </dynamic>\n"
    _warn_of_several_orders([v for v, own in so_far.items() if len({lag for _, lag in own} - {0}) > 1])


def _warn_of_several_orders(variables: list[Label]) -> None:
    if variables:
        warnings.warn(
            f"the tables of {listed(variables)} have parents of several temporal orders, which are taken to "
            "rise from first to last; compare one such table with what GeNIe shows",
            stacklevel=2,
        )
