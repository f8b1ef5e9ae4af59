"""Networks and labels as JSON values. Nothing in a document is ever run."""

import json
import math
from array import array
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from diffbayes.errors import FormatError, NetworkError, brief
from diffbayes.formats.builder import shaped
from diffbayes.formats.limits import MAX_NESTING, EntryBudget
from diffbayes.formats.rows import RowMender
from diffbayes.formats.text import decode
from diffbayes.labels import distinct_labels, plain
from diffbayes.network import Annotation, Annotations, BayesNet, Intervals, Label, MarkovNet, Network
from diffbayes.network.annotations import BLANK
from diffbayes.network.nodes.noisy import Cause, NoisyNode


def encode_label(label: Label, _depth: int = 0) -> Any:
    """A strict JSON value from which `decode_label` gets the label back, with its type.

    >>> encode_label(("age", 1, 1.0, True, None, float("inf")))
    ['age', 1, 1.0, True, None, {'float': 'inf'}]
    """
    label = plain(label)
    if isinstance(label, tuple) and _depth < MAX_NESTING:
        return [encode_label(part, _depth + 1) for part in label]
    if isinstance(label, float) and not math.isfinite(label):
        return {"float": repr(label)}
    if label is None or isinstance(label, str | int | float):
        return label
    raise FormatError(f"the label {brief(label)} is not text, a number, a boolean, None or a tuple of these")


def decode_label(value: Any, _depth: int = 0) -> Label:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        if _depth >= MAX_NESTING:
            raise FormatError(f"a label is nested past the limit of {MAX_NESTING} levels")
        return tuple(decode_label(part, _depth + 1) for part in value)
    if value in ({"float": "inf"}, {"float": "-inf"}, {"float": "nan"}):
        return math.nan if value["float"] == "nan" else float(value["float"])  # NaN matches only by identity
    raise FormatError("a label must be text, a number, true, false, null or a list of these")


def parse(content: bytes, encoding: str | None) -> Any:
    """Strict JSON: no NaN or Infinity, and no key twice in an object."""
    text = decode(content, encoding)
    try:
        return json.loads(text, object_pairs_hook=_object, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        hint = ": is the file cut short?" if error.pos >= len(text.rstrip()) else ""
        raise FormatError(
            f"not valid JSON ({error.msg}, column {error.colno}){hint}", line=error.lineno
        ) from None
    except RecursionError:
        raise FormatError(f"the JSON is nested past the limit of {MAX_NESTING} levels") from None
    except ValueError as error:
        raise FormatError(str(error)) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        distinct_labels([key for key, _ in pairs], "keys of an object")
    return result


def _refuse_constant(word: str) -> None:
    raise FormatError(f"{word} is not valid JSON")


def render(value: Any, depth: int = 0) -> Iterator[str]:
    """JSON text with a line for each of the outer keys and for each variable, so that files compare well."""
    if depth < 2 and isinstance(value, dict) and value:
        brackets, items = "{}", [(f"{json.dumps(key)}: ", item) for key, item in value.items()]
    elif depth == 2 and isinstance(value, list) and value and isinstance(value[0], dict):
        brackets, items = "[]", [("", item) for item in value]
    else:
        yield json.dumps(value, allow_nan=False)
        return
    for at, (key, item) in enumerate(items):
        yield f"{',' if at else brackets[0]}\n{'  ' * (depth + 1)}{key}"
        yield from render(item, depth + 1)
    yield f"\n{'  ' * depth}{brackets[1]}" + ("" if depth else "\n")


def network_to_document(net: Network) -> dict[str, Any]:
    """Tables are flat lists in C order, with the axes that they have in the network."""
    variables = [{"name": encode_label(v), "states": encode_label(net.states[v])} for v in net.variables]
    if isinstance(net, BayesNet):
        for entry, v in zip(variables, net.variables, strict=True):
            entry["parents"] = encode_label(net.parents[v])
            if v in net.noisy:
                entry["noisy"] = _noisy_to_document(net.noisy[v])
            else:
                entry["table"] = net.tables[v].ravel().tolist()
            if v in net.experience:
                entry["experience"] = {"table": net.experience[v].ravel().tolist()}
            if v in net.intervals:
                entry["intervals"] = intervals_to_document(net.intervals[v])
            entry.update(_annotation_to_document(net.annotations[v], net.states[v]))
        extras = {
            "title": net.annotations.title,
            "description": net.annotations.description,
            "notes": [_annotation_to_document(note) for note in net.annotations.notes],
            "undecided": encode_label(tuple(filter(net.undecided.__contains__, net.dag.arcs))),
            "notation": net.notation,
        }
        return {"variables": variables} | {key: value for key, value in extras.items() if value}
    factors = [
        {"scope": encode_label(scope), "table": table.ravel().tolist()} for scope, table in net.factors
    ]
    return {"variables": variables, "factors": factors}


def network_from_document(document: Any, *, directed: bool) -> Network:
    entries, budget, variable = _list(document, "variables"), EntryBudget(), None
    try:
        names = distinct_labels([decode_label(_field(entry, "name")) for entry in entries], "variables")
        states, parents, tables, factors = {}, {}, {}, []
        for variable, entry in zip(names, entries, strict=True):
            states[variable] = decode_label(_list(entry, "states"))
        if directed:
            rows, cuts, experience = RowMender(), {}, {}
            for variable, entry in zip(names, entries, strict=True):
                parents[variable] = decode_label(_list(entry, "parents"))
                family = (variable, *parents[variable])
                tables[variable] = (
                    _noisy_from_document(entry["noisy"], family, states, budget)
                    if "noisy" in entry
                    else rows.mended(variable, _table(entry, family, states, budget))
                )
                if "experience" in entry:
                    experience[variable] = _table(entry["experience"], family[1:], states, EntryBudget())
                if "intervals" in entry:
                    cuts[variable] = intervals_from_document(entry["intervals"])
            undecided = decode_label(_list(document, "undecided")) if "undecided" in document else ()
            variable, about = None, _annotations_from_document(document, states)
            notation = document.get("notation")
            net = BayesNet(
                parents,
                tables,
                states,
                cuts,
                undecided=undecided,
                experience=experience,
                notation=notation,
                annotations=about,
            )
            rows.warn()
            return net
        variable = None
        for entry in _list(document, "factors"):
            scope = decode_label(_list(entry, "scope"))
            factors.append((scope, _table(entry, scope, states, budget)))
        return MarkovNet(states, factors)
    except NetworkError as error:
        raise FormatError(str(error), variable=error.variable) from None
    except FormatError as error:
        error.variable = variable
        raise


def _noisy_to_document(node: NoisyNode) -> dict[str, Any]:
    causes = [{"off": encode_label(c.off), "table": c.table.ravel().tolist()} for c in node.causes.values()]
    return {"levels": encode_label(node.levels), "leak": {"table": node.leak.tolist()}, "causes": causes}


def _noisy_from_document(
    document: Any, family: tuple[Label, ...], states: dict[Label, Any], budget: EntryBudget
) -> NoisyNode:
    (v, *parents), causes = family, {}
    if len(_list(document, "causes")) != len(parents):
        raise FormatError("'causes' must have an entry for each parent")
    for parent, entry in zip(parents, document["causes"], strict=True):
        table = _table(entry, (v, parent), states, budget)
        causes[parent] = Cause(states[parent], decode_label(_field(entry, "off")), table)
    leak = _table(_field(document, "leak"), (v,), states, budget)
    return NoisyNode(v, states[v], decode_label(_list(document, "levels")), leak, causes)


def _annotation_to_document(annotation: Annotation, states: tuple[Label, ...] = ()) -> dict[str, Any]:
    """What is said of states goes in lists beside them, since the keys of an object could only be text."""
    return {
        name: [part.get(state) for state in states] if isinstance(part, dict) else part
        for name, part in vars(annotation).items()
        if part
    }


def _annotation_from_document(entry: Any, states: tuple[Label, ...] = ()) -> Annotation:
    if not isinstance(entry, dict):
        raise FormatError("a note must be an object")
    parts = {name: entry[name] for name in ("title", "description", "position") if name in entry}
    for name in entry.keys() & {"state_titles", "state_values"}:
        if len(_list(entry, name)) != len(states):
            raise FormatError(f"{name!r} must have an entry for each state")
        parts[name] = {s: part for s, part in zip(states, entry[name], strict=True) if part is not None}
    return Annotation(**parts) if parts else BLANK


def _annotations_from_document(document: dict[str, Any], states: dict[Label, Any]) -> Annotations:
    variables = {}
    for (v, labels), entry in zip(states.items(), document["variables"], strict=True):
        try:
            variables[v] = _annotation_from_document(entry, labels)
        except (FormatError, NetworkError) as error:
            raise NetworkError(str(error), v) from None
    notes = tuple(map(_annotation_from_document, _list(document, "notes") if "notes" in document else []))
    return Annotations(document.get("title", ""), document.get("description", ""), variables, notes)


def intervals_to_document(intervals: Intervals) -> dict[str, Any]:
    parts = {field.name: getattr(intervals, field.name) for field in fields(intervals)}
    return {name: np.asarray(part).tolist() for name, part in parts.items() if part is not None}


def intervals_from_document(document: Any) -> Intervals:
    try:
        return Intervals(**document)
    except (TypeError, NetworkError) as error:
        raise FormatError(f"its intervals are damaged: {error}") from None


def _field(document: Any, key: str) -> Any:
    if not isinstance(document, dict) or key not in document:
        raise FormatError(f"expected an object with the key {key!r}")
    return document[key]


def _list(document: Any, key: str) -> list[Any]:
    if not isinstance(_field(document, key), list):
        raise FormatError(f"{key!r} must be a list")
    return document[key]


def _table(entry: Any, scope: tuple[Label, ...], states: dict[Label, Any], budget: EntryBudget) -> np.ndarray:
    for name in scope:
        if name not in states:
            raise FormatError(f"the table is over {brief(name)}, which is not declared")
    shape = [len(states[name]) for name in scope]
    budget.spend(shape)
    values = _list(entry, "table")
    try:
        numbers = array("d", values)
    except (TypeError, OverflowError):
        raise FormatError("'table' must be a flat list of numbers") from None
    return shaped(numbers, shape, child_fastest=False)
