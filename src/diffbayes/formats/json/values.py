"""Strict JSON text, and labels, tables and intervals as JSON values."""

import json
import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from diffbayes.errors import FormatError, NetworkError, brief
from diffbayes.formats.common.builder import shaped
from diffbayes.formats.common.limits import MAX_NESTING, EntryBudget
from diffbayes.formats.common.text import decode
from diffbayes.formulas.terms import terms_in, with_terms
from diffbayes.labels import distinct_labels, plain
from diffbayes.network import Intervals, Label
from diffbayes.network.nodes.node import States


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


def encode_data(value: Any) -> Any:
    """As `encode_label`, for labels that may be within lists and mappings."""
    if isinstance(value, Mapping):
        return {"mapping": [[encode_label(key), encode_data(part)] for key, part in value.items()]}
    return {"list": list(map(encode_data, value))} if isinstance(value, list) else encode_label(value)


def decode_data(value: Any, _depth: int = 0) -> Any:
    match value if _depth < MAX_NESTING else None:
        case {"mapping": list(pairs)} if all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            return {decode_label(key): decode_data(part, _depth + 1) for key, part in pairs}
        case {"list": list(parts)}:
            return [decode_data(part, _depth + 1) for part in parts]
    return decode_label(value)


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
        brackets = "{}"
        items = [(f"{json.dumps(key)}: ", item) for key, item in value.items()]
    elif depth == 2 and isinstance(value, list) and value and isinstance(value[0], dict):
        brackets = "[]"
        items = [("", item) for item in value]
    else:
        yield json.dumps(value, allow_nan=False)
        return
    for at, (key, item) in enumerate(items):
        yield f"{',' if at else brackets[0]}\n{'  ' * (depth + 1)}{key}"
        yield from render(item, depth + 1)
    yield f"\n{'  ' * depth}{brackets[1]}" + ("" if depth else "\n")


def intervals_to_document(intervals: Intervals) -> dict[str, Any]:
    parts = {field.name: getattr(intervals, field.name) for field in fields(intervals)}
    return {name: np.asarray(part).tolist() for name, part in parts.items() if part is not None}


def intervals_from_document(document: Any) -> Intervals:
    try:
        if not {document.get("whole", False), document.get("right_closed", False)} <= {True, False}:
            raise TypeError("'whole' and 'right_closed' must be true or false")
        return Intervals(**document)
    except (TypeError, AttributeError, NetworkError) as error:
        raise FormatError(f"its intervals are damaged: {error}") from None


def field_in(document: Any, key: str) -> Any:
    if not isinstance(document, dict) or key not in document:
        raise FormatError(f"expected an object with the key {key!r}")
    return document[key]


def list_in(document: Any, key: str) -> list[Any]:
    if not isinstance(field_in(document, key), list):
        raise FormatError(f"{key!r} must be a list")
    return document[key]


def object_in(document: dict[str, Any], key: str) -> dict[str, Any]:
    """Empty if there is none."""
    if not isinstance(found := document.get(key, {}), dict):
        raise FormatError(f"{key!r} must be an object")
    return found


def labels_in(document: Any, key: str) -> tuple[Label, ...]:
    return decode_label(list_in(document, key))


def table_in(
    entry: Any, scope: tuple[Label, ...], states: States, budget: EntryBudget, *, terms: bool = False
) -> np.ndarray:
    """With `terms`, an entry may be text that uses named parameters, which makes it an array of objects."""
    for name in scope:
        if name not in states:
            raise FormatError(f"the table is over {brief(name)}, which is not declared")
    shape = [len(states[name]) for name in scope]
    budget.spend(shape)
    values = list_in(entry, "table")
    try:
        numbers = array("d", values)
    except (TypeError, OverflowError):
        written = with_terms(values) if terms and set(map(type, values)) <= {str, int, float} else None
        if written is not None and terms_in(written):
            return shaped(written, shape, child_fastest=False)
        raise FormatError("'table' must be a flat list of numbers") from None
    return shaped(numbers, shape, child_fastest=False)
