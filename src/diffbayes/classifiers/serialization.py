"""Fitted classifiers as JSON values. Arrays are stored bit for bit, in base64; nothing is ever run."""

import base64
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from diffbayes.classifiers import classic, ensemble
from diffbayes.classifiers.base import Classifier
from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.ensemble import FittedEnsemble
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.classifiers.fitted.validation import check_ensemble, require
from diffbayes.data.schema import Column, Schema
from diffbayes.discretizers.options import check_options
from diffbayes.errors import FormatError
from diffbayes.formats.json.values import (
    decode_label,
    encode_label,
    intervals_from_document,
    intervals_to_document,
)
from diffbayes.network import Label

_TYPES: dict[str, type[Classifier]] = {
    kind.__name__: kind
    for kind in (
        *(classic.NaiveBayes, classic.TAN, classic.KDB, classic.SPODE, classic.AODE),
        *(classic.TANLd, classic.KDBLd, classic.SPODELd, classic.AODELd, ensemble.BayesNetClassifier),
    )
}
_NOTES = {"n_iter_": int, "stop_reason_": str, "history_": list}
_MEMBER_ARRAYS = {  # the dtypes that each may have
    "coarse": ["<i4"],
    "order": ["<i8"],
    "parents": ["<i8"],
    "isolated": ["|b1"],
    "group_classes": ["<i8"],
    "prior": ["<f8"],
    "tables": ["<f8", "<u2"],
    "isolated_tables": ["<f8"],
}
_TREE_ARRAYS = {"frequencies": ["<f8"], "nodes": ["<i4"], "starts": ["<i8"], "masses": ["<f4"]}


def to_document(model: Classifier) -> dict[str, Any]:
    """Everything that a fitted classifier holds, as strict JSON values."""
    if type(model) not in _TYPES.values():
        raise FormatError(f"only diffbayes's own classifiers can be saved, not a {type(model).__name__}")
    check_is_fitted(model)
    fitted = model.ensemble_
    schema = model.ensemble_.schema
    all_bins = {id(bins): bins for bins in (model._first_bins, *fitted.member_bins)}
    bins_numbers = {key: number for number, key in enumerate(all_bins)}
    return {
        "type": type(model).__name__,
        "options": {name: _option(value) for name, value in model.get_params().items()},
        "target": fitted.target,
        "classes": encode_label(tuple(map(_class_label, fitted.classes.tolist()))),
        "class_order": None if fitted.class_order is None else list(fitted.class_order),
        "class_dtype": fitted.classes.dtype.str,
        "named_columns": hasattr(model, "feature_names_in_"),
        "columns": [
            {"name": c.name, "kind": c.kind, "categories": encode_label(c.categories), "novelty": c.novelty}
            | ({} if c.intervals is None else {"range": intervals_to_document(c.intervals)})
            | ({"missing": list(c.missing)} if c.missing else {})
            for c in schema.columns
        ],
        "notation": schema.notation,
        "notes": {name: getattr(model, name) for name in _NOTES if hasattr(model, name)},
        "exponents": None if fitted.exponents is None else fitted.exponents.tolist(),
        "intercepts": np.asarray(fitted.intercepts).tolist(),
        "bins": [{"limits": _packed(b.limits), "starts": _packed(b.starts)} for b in all_bins.values()],
        "members": [
            {"bins": bins_numbers[id(member.bins)]}
            | {name: _packed(getattr(member, name)) for name in _MEMBER_ARRAYS}
            for member in fitted.members
        ],
        "trees": None
        if fitted.trees is None
        else {"bins": bins_numbers[id(fitted.trees.bins)]}
        | {name: _packed(getattr(fitted.trees, name)) for name in _TREE_ARRAYS},
        "importances": None if fitted.importances is None else fitted.importances.tolist(),
    }


def from_document(document: dict[str, Any], version: int) -> Classifier:
    """The classifier that `to_document` described. Raises FormatError for anything else."""
    try:
        return _read(_from_version_1(document) if version == 1 else document)
    except FormatError:
        raise
    except KeyError as error:
        raise FormatError(f"the saved classifier lacks the key {error}") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise FormatError(f"the saved classifier is damaged: {error}") from None


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept durations as numbers, and never refused a column for its unseen categories."""
    columns = [
        column | {"kind": "date" if column["dated"] is True else None, "categories": [], "novelty": 0}
        if column["categories"] is None
        else column | {"kind": "category", "novelty": 1}
        for column in document["columns"]
    ]
    notes = dict(document["notes"])
    return document | {
        "columns": columns,
        "notation": notes.pop("notation_", None),
        "notes": notes,
        "intercepts": 0,
        "trees": None,
        "importances": None,
        "class_order": None,
    }


def _read(document: dict[str, Any]) -> Classifier:
    require(document["type"] in _TYPES, f"its type must be one of {', '.join(_TYPES)}")
    options: dict[str, Any] = {
        name: dict(decode_label(value["pairs"])) if isinstance(value, dict) else value
        for name, value in document["options"].items()
    }
    check_options(document["type"], options)
    model = _TYPES[document["type"]](**options)
    columns = (
        Column(
            c["name"],
            c["kind"],
            decode_label(c["categories"]),
            c["novelty"],
            intervals_from_document(c["range"]) if "range" in c else None,
            tuple(map(float, c.get("missing", ()))),
        )
        for c in document["columns"]
    )
    schema = Schema(tuple(columns), document["notation"])
    all_bins = [
        Bins(_unpacked(b["limits"], ["<f8"]), _unpacked(b["starts"], ["<i8"])) for b in document["bins"]
    ]
    members = tuple(
        PackedNetwork(
            all_bins[each["bins"]],
            **{name: _unpacked(each[name], kinds) for name, kinds in _MEMBER_ARRAYS.items()},
        )
        for each in document["members"]
    )
    exponents = None if document["exponents"] is None else np.array(document["exponents"], np.float64)
    require(
        (exponents is None) != isinstance(model, ensemble.BayesNetClassifier),
        "its exponents do not fit its type",
    )
    trees = document["trees"]
    importances = document["importances"]
    order = document["class_order"]
    if trees is not None:
        arrays = {name: _unpacked(trees[name], kinds) for name, kinds in _TREE_ARRAYS.items()}
        trees = PackedTrees(all_bins[trees["bins"]], **arrays)
    fitted = FittedEnsemble(
        schema,
        document["target"],
        _classes(document),
        members,
        exponents,
        np.array(document["intercepts"], np.float64),
        trees,
        None if importances is None else np.array(importances, np.float64),
        None if order is None else tuple(order),
    )
    check_ensemble(fitted, all_bins)

    model._adopt(fitted, all_bins[0])
    model.n_features_in_ = len(schema.names)
    if document["named_columns"]:
        model.feature_names_in_ = np.array(schema.names, dtype=object)
    for name, value in document["notes"].items():
        require(type(value) is _NOTES.get(name), f"it cannot have this note {name!r}")
        setattr(model, name, value)
    return model


def _class_label(label: Label) -> Label:
    """An interval is kept as its ends, in text since they may be infinite, and which of them it includes."""
    if not isinstance(label, pd.Interval):
        return label
    if not isinstance(label.left, Real):
        raise FormatError(f"classes that are intervals can be saved only if they are of numbers, not {label}")
    return str(label.left), str(label.right), label.closed


def _interval(left: str, right: str, closed: Any) -> pd.Interval:
    ends = [int(end) if end.lstrip("-").isdigit() else float(end) for end in (left, right)]
    return pd.Interval(ends[0], ends[1], closed)


def _classes(document: dict[str, Any]) -> np.ndarray:
    labels = [
        _interval(*each) if isinstance(each, tuple) else each for each in decode_label(document["classes"])
    ]
    dtype = np.dtype(document["class_dtype"])
    require(dtype.kind in "biufUO", "its classes must be text or numbers")
    classes = np.array(labels, str if dtype.kind == "U" else dtype)
    require(classes.ndim == 1 and classes.tolist() == labels, "its classes are not of their stated type")
    return classes


def _option(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None  # fitting has moved it on, so it would not give this model again
    if isinstance(value, Mapping):
        return {"pairs": encode_label(tuple(value.items()))}  # JSON's keys are text only
    return encode_label(tuple(value) if np.ndim(value) else value)


def _packed(array: np.ndarray) -> dict[str, Any]:
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return {
        "dtype": array.dtype.str,
        "shape": list(array.shape),
        "base64": base64.b64encode(array.tobytes()).decode(),
    }


def _unpacked(entry: dict[str, Any], dtypes: list[str]) -> np.ndarray:
    require(entry["dtype"] in dtypes, f"an array's dtype must be {' or '.join(dtypes)}")
    array = np.frombuffer(base64.b64decode(entry["base64"], validate=True), entry["dtype"])
    return array.reshape(entry["shape"]).astype(array.dtype.newbyteorder("="))
