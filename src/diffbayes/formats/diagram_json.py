"""An influence diagram as a JSON value: that of a network, with a `kind` on its decisions and utilities."""

from typing import Any

from diffbayes.errors import FormatError, NetworkError
from diffbayes.formats import json
from diffbayes.formats.diagrams import PLACEHOLDER_STATES, Role, from_skeleton, skeleton, uniform
from diffbayes.formats.json import _list, _table
from diffbayes.formats.limits import EntryBudget
from diffbayes.network import BayesNet, InfluenceDiagram


def to_document(diagram: InfluenceDiagram) -> dict[str, Any]:
    document = json.network_to_document(skeleton(diagram, lay_out=False))
    for entry, (v, kind) in zip(document["variables"], diagram.kinds.items(), strict=True):
        if kind != "chance":
            entry.update(kind=kind, parents=json.encode_label(diagram.parents[v]))
            del entry["table"]
        if kind == "utility":
            entry.update(table=diagram.utilities[v].ravel().tolist(), weight=diagram.weights[v])
            del entry["states"]
    return document


def from_document(document: Any) -> InfluenceDiagram:
    entries, budget = _list(document, "variables"), EntryBudget()
    net = json.network_from_document(
        document | {"variables": list(map(_placeholder, entries))}, directed=True
    )
    assert isinstance(net, BayesNet)
    for _, table in net.parameters:
        budget.spend(table.shape)
    roles, states, v = {}, dict(net.states), None
    try:
        for v, entry in zip(net.variables, entries, strict=True):
            if (kind := entry.get("kind", "chance")) != "chance":
                parents = json.decode_label(_list(entry, "parents"))
                utilities = _table(entry, parents, states, budget) if kind == "utility" else None
                roles[v] = Role(kind, parents, utilities, entry.get("weight", 1.0))
        return from_skeleton(net, roles)
    except NetworkError as error:
        raise FormatError(str(error), variable=error.variable) from None
    except FormatError as error:
        error.variable = v
        raise


def _placeholder(entry: Any) -> Any:
    if not isinstance(entry, dict) or (kind := entry.get("kind", "chance")) == "chance":
        return entry
    if kind not in ("decision", "utility"):
        raise FormatError('a node\'s "kind" must be "chance", "decision" or "utility"')
    states = list(PLACEHOLDER_STATES) if kind == "utility" else _list(entry, "states")
    kept = {key: part for key, part in entry.items() if key != "noisy"}
    return kept | {"states": states, "parents": [], "table": uniform(states).tolist()}
