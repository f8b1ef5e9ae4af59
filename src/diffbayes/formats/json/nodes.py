"""Each kind of node as the keys that it adds to its variable's entry."""

from typing import Any

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import Reading
from diffbayes.formats.json.values import decode_label, encode_label, field_in, labels_in, list_in, table_in
from diffbayes.network.nodes.node import Node, States
from diffbayes.network.nodes.noisy import Cause, NoisyNode
from diffbayes.network.nodes.table import TableNode
from diffbayes.network.variable import Variable


def node_to_document(node: Node) -> dict[str, Any]:
    """Tables are flat lists in C order, with the axes that they have in the network."""
    first, *others = ({"table": table.ravel().tolist()} for _, table in node.parameters)
    if isinstance(node, NoisyNode):
        pairs = zip(node.causes.values(), others, strict=True)
        causes = [{"off": encode_label(cause.off)} | table for cause, table in pairs]
        return {"noisy": {"levels": encode_label(node.levels), "leak": first, "causes": causes}}
    return first


def node_from_document(entry: Any, own: Variable, states: States, reading: Reading) -> Node:
    v = own.name
    if "noisy" not in entry or own.kind == "utility":
        table = table_in(entry, (v, *own.parents), states, reading.budget)
        return TableNode(v, own.parents, table if own.kind == "utility" else reading.rows.mended(v, table))
    document = entry["noisy"]
    if len(list_in(document, "causes")) != len(own.parents):
        raise FormatError("'causes' must have an entry for each parent")
    causes = {}
    for parent, cause in zip(own.parents, document["causes"], strict=True):
        table = table_in(cause, (v, parent), states, reading.budget)
        causes[parent] = Cause(tuple(states[parent]), decode_label(field_in(cause, "off")), table)
    leak = table_in(field_in(document, "leak"), (v,), states, reading.budget)
    return NoisyNode(v, own.states, labels_in(document, "levels"), leak, causes)
