"""GeNIe's temporal plate: the `dynamic` attribute of an XDSL node, and the <dynamic> section.

A table of order k serves from step k on. Its axes are the node's plain parents, and then those that
orders 1 to k list.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from diffbayes.errors import FormatError, brief, listed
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


def is_temporal(root: Element) -> bool:
    return bool(root.all("dynamic")) or any(
        "dynamic" in node.attributes for node in root.one("nodes").children
    )


def read(root: Element, about: Annotations, builder: FileBuilder) -> Slices:
    """The network whose first slice `builder` holds, inside its `with` block."""
    builder.state_orders.clear()  # later tables have their states in the file's order
    if not isinstance(first := builder.model(about), BayesNet) or root.one("nodes").all("mau"):
        raise FormatError("temporal networks with decision or utility nodes are not supported")
    names, kinds = dict(zip(builder.variables, first.variables, strict=True)), {}
    for node in root.one("nodes").children:
        builder.at(node.line, node.attribute("id"))
        kind = kinds[names[node.attribute("id")]] = node.attributes.get("dynamic")
        if kind not in (None, PLATE, *_ANCHORS, _TERMINAL):
            raise FormatError(f"the temporal type {brief(kind)} is not supported")

    def named(name: str) -> Label:
        if name not in names or kinds[names[name]] != PLATE:
            raise FormatError(f"{brief(name)} has a temporal arc, but is not a node in the temporal plate")
        return names[name]

    entries = []
    for node in (node for section in root.all("dynamic") for node in section.children):
        builder.at(node.line, node.attributes.get("id"))
        text = node.attribute("order").strip()
        if not (re.fullmatch("[0-9]{1,4}", text) and 1 <= int(text) <= MAX_LAG):
            raise FormatError(f"its order must be a whole number from 1 to {MAX_LAG:,}, not {brief(text)}")
        entries.append((int(text), node))
    transitions: list[dict[Label, Any]] = [{} for _ in range(max((order for order, _ in entries), default=1))]
    so_far: dict[Label, list[Lagged]] = {}
    for order, node in sorted(entries, key=lambda entry: entry[0]):
        builder.at(node.line, name := node.attribute("id"))
        if (v := named(name)) in transitions[order - 1]:
            raise FormatError(f"it has two tables of order {order}")
        parents = so_far.setdefault(v, [(u, 0) for u in first.parents[v] if kinds[u] not in _ANCHORS])
        parents += [(named(u), order) for u in node.words("parents")]
        if node.tag not in ("cpt", "deterministic"):
            raise FormatError(f"{node.tag} nodes with temporal arcs are not supported")
        given = {spelled(parent): first.states[parent[0]] for parent in parents}
        table = tables.read(node, builder.variables[name].states, given, builder).expanded()
        transitions[order - 1][v] = list(map(spelled, parents)), table
    builder.at(None)

    for v in (v for v in first.variables if kinds[v] == PLATE and v not in transitions[0]):
        if any(kinds[u] in _ANCHORS for u in first.parents[v]):
            raise FormatError("it has an initial condition as a parent, but no table of order 1", variable=v)
    _warn_of_several_orders(so_far)
    # A terminal node is a leaf of every slice here, so at the last step it is as in GeNIe.
    return Slices(first, transitions, static=[v for v in kinds if kinds[v] not in (PLATE, _TERMINAL)])


def lines(net: Slices, shown: Mapping[Label, Variable]) -> Iterator[str]:
    """The <dynamic> section. `shown` has each variable as the file spells it."""
    if held := [v for v in net.static if set(net.first.parents[v]) - set(net.static)]:
        raise FormatError(
            "XDSL cannot hold a static variable whose parent changes; save as .json", variable=held[0]
        )
    yield f'  <dynamic numslices="{max(_SLICES_SHOWN, net.order + 1)}">\n'
    so_far = {v: [(u, 0) for u in net.first.parents[v]] for v in net.variables}
    for tied in (tied for tied in net._tied if tied.start and tied.variable not in net.static):
        added, parents = [u for u, lag in tied.parents if lag == tied.start], so_far[tied.variable]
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
    _warn_of_several_orders(so_far)


def _warn_of_several_orders(parents: dict[Label, list[Lagged]]) -> None:
    if variables := [v for v, own in parents.items() if len({lag for _, lag in own} - {0}) > 1]:
        warnings.warn(
            f"the tables of {listed(variables)} have parents of several temporal orders, which are taken to "
            "rise from first to last; compare one such table with what GeNIe shows",
            stacklevel=2,
        )
