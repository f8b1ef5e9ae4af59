"""A dynamic network as a JSON document."""

from typing import Any

from diffbayes.errors import FormatError, NetworkError, UnknownLabelError
from diffbayes.formats.json import (
    _field,
    _list,
    _table,
    decode_label,
    encode_label,
    network_from_document,
    network_to_document,
)
from diffbayes.formats.limits import EntryBudget
from diffbayes.network import BayesNet, Label
from diffbayes.network.slices import MAX_LAG, Slices, lagged


def to_document(net: Slices) -> dict[str, Any]:
    """That of the first slice, and each later table with the step at which it starts."""
    later = [
        {
            "name": encode_label(v),
            "start": at + 1,
            "parents": encode_label(parents),
            "table": table.ravel().tolist(),
        }
        for at, transition in enumerate(net.transitions)
        for v, (parents, table) in transition.items()
    ]
    return (
        network_to_document(net.first)
        | {"transition": later}
        | ({"static": encode_label(net.static)} if net.static else {})
    )


def from_document(document: Any) -> Slices:
    first, budget, v = network_from_document(document, directed=True), EntryBudget(), None
    assert isinstance(first, BayesNet)
    transitions: list[dict[Label, Any]] = []
    try:
        for entry in _list(document, "transition"):
            v, start = decode_label(_field(entry, "name")), entry.get("start", 1)
            if type(start) is not int or not 1 <= start <= MAX_LAG:
                raise FormatError(f"'start' must be a whole number from 1 to {MAX_LAG:,}")
            transitions += [{} for _ in range(start - len(transitions))]
            if v in transitions[start - 1]:
                raise FormatError(f"it has two tables that start at step {start}")
            parents = decode_label(_list(entry, "parents"))
            family = (v, *(lagged(name, first._variable_labels, v)[0] for name in parents))
            transitions[start - 1][v] = list(parents), _table(entry, family, dict(first.states), budget)
        v = None
        static = list(decode_label(_list(document, "static"))) if "static" in document else []
        return Slices(first, transitions, static=static)
    except (NetworkError, UnknownLabelError) as error:
        raise FormatError(
            str(error), variable=error.variable if isinstance(error, NetworkError) else v
        ) from None
    except FormatError as error:
        error.variable = v
        raise
