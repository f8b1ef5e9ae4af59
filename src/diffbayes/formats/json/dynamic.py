"""A dynamic network as a JSON document."""

from typing import Any

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import Reading
from diffbayes.formats.common.limits import EntryBudget
from diffbayes.formats.json import networks
from diffbayes.formats.json.nodes import node_from_document, node_to_document
from diffbayes.formats.json.values import decode_label, encode_label, field_in, labels_in, list_in, table_in
from diffbayes.network import BayesNet, Label
from diffbayes.network.slices import MAX_LAG, Slices, family_scope, lagged, spelled
from diffbayes.network.variable import Variable


def to_document(net: Slices) -> dict[str, Any]:
    """That of the first slice, and each later table with the step at which it starts."""
    later = []
    for v, start, parents, node in net._tied:
        if start and v not in net.static:
            entry = {"name": encode_label(v), "start": start}
            entry["parents"] = encode_label(tuple(map(spelled, parents)))
            entry |= node_to_document(node.written or node)
            if (v, start) in net.experience:
                entry["experience"] = {"table": net.experience[v, start].ravel().tolist()}
            later.append(entry)
    static = {"static": encode_label(net.static)} if net.static else {}
    return networks.to_document(net.first) | {"transition": later} | static


def from_document(document: Any) -> Slices:
    if not isinstance(first := networks.from_document(document), BayesNet):
        raise FormatError("a dynamic network cannot have decisions or utilities")
    transitions: list[dict[Label, Any]] = []
    experience = {}
    with Reading() as reading:
        for entry in list_in(document, "transition"):
            reading.at(None, v := decode_label(field_in(entry, "name")))
            if type(start := entry.get("start", 1)) is not int or not 1 <= start <= MAX_LAG:
                raise FormatError(f"'start' must be a whole number from 1 to {MAX_LAG:,}")
            transitions += [{} for _ in range(start - len(transitions))]
            if v in transitions[start - 1]:
                raise FormatError(f"it has two tables that start at step {start}")
            parents = labels_in(entry, "parents")
            family = [(first.variable(v), 0), *(lagged(name, first._variable_labels, v) for name in parents)]
            scope = family_scope(first, family)
            own = Variable(v, tuple(scope.states.get(v, ())), parents)
            transitions[start - 1][v] = parents, node_from_document(entry, own, scope, reading).definition
            if "experience" in entry:
                experience[v, start] = table_in(entry["experience"], parents, scope.states, EntryBudget())
        reading.at(None)
        static = list(labels_in(document, "static")) if "static" in document else []
        return Slices(first, transitions, static=static, experience=experience)
