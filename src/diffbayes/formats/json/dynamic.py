"""A dynamic network as a JSON document."""

from typing import Any

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import Reading
from diffbayes.formats.common.limits import EntryBudget
from diffbayes.formats.json import networks
from diffbayes.formats.json.values import decode_label, encode_label, field_in, labels_in, list_in, table_in
from diffbayes.network import BayesNet, Label
from diffbayes.network.slices import MAX_LAG, Slices, lagged


def to_document(net: Slices) -> dict[str, Any]:
    """That of the first slice, and each later table with the step at which it starts."""
    later = []
    for start, transition in enumerate(net.transitions, 1):
        for v, (parents, table) in transition.items():
            entry = {"name": encode_label(v), "start": start, "parents": encode_label(parents)}
            entry["table"] = table.ravel().tolist()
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
            family = (v, *(lagged(name, first._variable_labels, v)[0] for name in parents))
            transitions[start - 1][v] = list(parents), table_in(entry, family, first.states, reading.budget)
            if "experience" in entry:
                experience[v, start] = table_in(entry["experience"], family[1:], first.states, EntryBudget())
        reading.at(None)
        static = list(labels_in(document, "static")) if "static" in document else []
        return Slices(first, transitions, static=static, experience=experience)
