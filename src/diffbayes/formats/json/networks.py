"""Bayesian networks, influence diagrams and Markov networks as JSON documents."""

from typing import Any, get_args

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import Reading
from diffbayes.formats.common.limits import EntryBudget
from diffbayes.formats.json import values
from diffbayes.formats.json.annotations import (
    annotation_from_document,
    annotation_to_document,
    annotations_from_document,
    annotations_to_document,
)
from diffbayes.formats.json.nodes import node_from_document, node_to_document
from diffbayes.formats.json.values import (
    decode_label,
    encode_label,
    field_in,
    labels_in,
    list_in,
    object_in,
    table_in,
)
from diffbayes.formulas.meaning import Scope, checked_parameter
from diffbayes.labels import distinct_labels
from diffbayes.network import BayesNet, InfluenceDiagram, Label, MarkovNet
from diffbayes.network.assembly import assembled, variables_of
from diffbayes.network.base import checked_states
from diffbayes.network.utility import COLUMN
from diffbayes.network.variable import Kind, Variable


def to_document(model: BayesNet | InfluenceDiagram) -> dict[str, Any]:
    entries = {v: _variable_to_document(own) for v, own in variables_of(model, written=True).items()}
    extras = annotations_to_document(model.annotations)
    if isinstance(model, BayesNet):
        for v, rows in model.experience.items():
            entries[v]["experience"] = {"table": rows.ravel().tolist()}
        for v, rows in model.support.items():
            entries[v]["support"] = {"table": rows.ravel().tolist()}
        extras["undecided"] = encode_label(tuple(filter(model.undecided.__contains__, model.dag.arcs)))
        extras["notation"] = model.notation
        extras["learning"] = {key: values.encode_data(part) for key, part in (model.learning or {}).items()}
    extras["parameters"] = dict(model.named_parameters)
    return {"variables": list(entries.values())} | {key: part for key, part in extras.items() if part}


def _variable_to_document(own: Variable) -> dict[str, Any]:
    entry = {"name": encode_label(own.name), "states": encode_label(own.states)}
    entry["parents"] = encode_label(own.parents)
    if own.kind != "chance":
        entry["kind"] = own.kind
    if own.node:
        entry |= node_to_document(own.node)
    if own.kind == "utility":
        entry["weight"] = own.weight
    if own.kind == "utility" or not own.states:
        del entry["states"]
    if own.intervals:
        entry["intervals"] = values.intervals_to_document(own.intervals)
    return entry | annotation_to_document(own.annotation, own.states)


def from_document(document: Any) -> BayesNet | InfluenceDiagram:
    with Reading() as reading:
        states = _states(document, reading)
        parameters = object_in(document, "parameters")
        parameters = {name: checked_parameter(name, value, states) for name, value in parameters.items()}
        entries = dict(zip(states, document["variables"], strict=True))
        numbers = {v for v, entry in entries.items() if "intervals" in entry or not states[v]}
        scope = Scope({v: own for v, own in states.items() if own}, numbers, parameters)
        variables = []
        experience = {}
        support = {}
        for v, entry in entries.items():
            reading.at(None, v)
            if (kind := entry.get("kind", "chance")) not in get_args(Kind):
                raise FormatError('a node\'s "kind" must be "chance", "decision" or "utility"')
            intervals = values.intervals_from_document(entry["intervals"]) if "intervals" in entry else None
            annotation = annotation_from_document(entry, states[v])
            parents = labels_in(entry, "parents")
            own = Variable(v, states[v], parents, None, intervals, annotation, kind, entry.get("weight", 1.0))
            if kind != "decision":
                own = own._replace(node=node_from_document(entry, own, scope, reading))
            if "experience" in entry:
                experience[v] = table_in(entry["experience"], parents, states, EntryBudget())
            if "support" in entry:
                columns = parents if own.node and own.node.is_table else ()
                support[v] = table_in(entry["support"], columns, states, EntryBudget())
            variables.append(own)
        reading.at(None)
        learning = {key: values.decode_data(part) for key, part in object_in(document, "learning").items()}
        return assembled(
            variables,
            annotations_from_document(document),
            parameters,
            undecided=labels_in({"undecided": []} | document, "undecided"),
            experience=experience,
            support=support,
            notation=document.get("notation"),
            learning=learning or None,
        )


def markov_to_document(net: MarkovNet) -> dict[str, Any]:
    variables = [{"name": encode_label(v), "states": encode_label(net.states[v])} for v in net.variables]
    factors = [{"scope": encode_label(s), "table": table.ravel().tolist()} for s, table in net.factors]
    return {"variables": variables, "factors": factors}


def markov_from_document(document: Any) -> MarkovNet:
    with Reading() as reading:
        states = _states(document, reading)
        factors = []
        for entry in list_in(document, "factors"):
            scope = labels_in(entry, "scope")
            factors.append((scope, table_in(entry, scope, states, reading.budget)))
        return MarkovNet(states, factors)


def _states(document: Any, reading: Reading) -> dict[Label, tuple[Label, ...]]:
    entries = list_in(document, "variables")
    names = distinct_labels([decode_label(field_in(entry, "name")) for entry in entries], "variables")
    states: dict[Label, tuple[Label, ...]] = {}
    for v, entry in zip(names, entries, strict=True):
        reading.at(None, v)
        if entry.get("kind") == "utility":
            states[v] = (COLUMN,)
        elif "states" in entry or entry.keys() & {"table", "noisy", "kind"} or "parents" not in entry:
            states[v] = checked_states(labels_in(entry, "states"), v)
        else:
            states[v] = ()  # a number
    reading.at(None)
    return states
