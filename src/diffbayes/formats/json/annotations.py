"""Annotations as the keys that they add to a variable's entry, or to the model."""

from dataclasses import fields
from typing import Any

from diffbayes.errors import FormatError
from diffbayes.formats.json.values import decode_data, encode_data, list_in, object_in
from diffbayes.network import Annotation, Annotations, Label
from diffbayes.network.annotations import BLANK, Diagnosis

_PLAIN = ("title", "description", "position", "properties", "form", "equation", "equation_seal")
_OF_STATES = ("state_titles", "state_values")
_OF_MODEL = ("name", "title", "description", "properties")


def annotation_to_document(annotation: Annotation, states: tuple[Label, ...] = ()) -> dict[str, Any]:
    """What is said of states goes in lists beside them, since the keys of an object could only be text."""
    entry: dict[str, Any] = {}
    for name, part in vars(annotation).items():
        if part and name in _OF_STATES:
            entry[name] = [part.get(state) for state in states]
        elif part and name in _PLAIN:
            entry[name] = part
        elif part:
            pairs = vars(part).items() if name == "diagnosis" else part.items()
            entry[name] = {key: encode_data(value) for key, value in pairs}
    return entry


def annotation_from_document(entry: Any, states: tuple[Label, ...] = ()) -> Annotation:
    if not isinstance(entry, dict):
        raise FormatError("a note or a case must be an object")
    parts = {name: entry[name] for name in _PLAIN if name in entry}
    for name in entry.keys() & _OF_STATES:
        if len(list_in(entry, name)) != len(states):
            raise FormatError(f"{name!r} must have an entry for each state")
        parts[name] = {s: part for s, part in zip(states, entry[name], strict=True) if part is not None}
    for name in entry.keys() & {"findings", "diagnosis"}:
        parts[name] = {key: decode_data(value) for key, value in object_in(entry, name).items()}
    if "diagnosis" in parts:
        if unknown := parts["diagnosis"].keys() - {each.name for each in fields(Diagnosis)}:
            raise FormatError(f"'diagnosis' has the unknown key {min(unknown)!r}")
        parts["diagnosis"] = Diagnosis(**parts["diagnosis"])
    return Annotation(**parts) if parts else BLANK


def annotations_to_document(about: Annotations) -> dict[str, Any]:
    """All but what is said of the variables."""
    return {name: vars(about)[name] for name in _OF_MODEL} | {
        "notes": list(map(annotation_to_document, about.notes)),
        "cases": {name: annotation_to_document(case) for name, case in about.cases.items()},
    }


def annotations_from_document(document: dict[str, Any]) -> Annotations:
    return Annotations(
        notes=tuple(map(annotation_from_document, list_in({"notes": []} | document, "notes"))),
        cases={name: annotation_from_document(case) for name, case in object_in(document, "cases").items()},
        **{name: document[name] for name in _OF_MODEL if name in document},
    )
