"""Loading and saving networks and fitted classifiers."""

import os
import warnings
from typing import TYPE_CHECKING, Any, TypeAlias

from diffbayes.errors import FormatError, brief
from diffbayes.formats import diagram_json, json, slices_json
from diffbayes.formats.files import FilePath, format_of, naming_errors, read_bytes, write_text
from diffbayes.formats.limits import EntryBudget
from diffbayes.formats.networks import READERS, diagram_text, network_text, slices_text
from diffbayes.network import BayesNet, InfluenceDiagram, Network
from diffbayes.network.slices import Slices
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier

Model: TypeAlias = "Network | InfluenceDiagram | DynamicNet | Classifier"

VERSION = 2
"""Of the JSON format. Files of every earlier version must go on loading."""


def load(path: FilePath, *, format: str | None = None, encoding: str | None = None) -> Model:
    """The network, dynamic network, influence diagram or fitted classifier in a file, which may be gzipped.

    The extension gives the format, unless `format` does: "bif", "xmlbif", "net", "xdsl", "dne", "uai" or
    "json". Text is UTF-8, and XML in the encoding it declares, unless `encoding` names another.
    Raises FormatError, with the file, line and variable, for a file that is broken or not supported.
    """
    os.stat(path)  # a mistyped name is a missing file, not an unknown format
    with naming_errors(path):
        format = format_of(path, format)
        if format == "json":
            return _from_document(json.parse(read_bytes(path), encoding))
        model = READERS[format](read_bytes(path), encoding)
        return _dynamic(model) if isinstance(model, Slices) else model


def _dynamic(slices: Slices) -> DynamicNet:
    return DynamicNet(slices.first, slices.transitions, static=list(slices.static))


def save(model: Model, path: FilePath, *, format: str | None = None) -> None:
    """Write any model that `load` reads, keeping every bit of its numbers. All or nothing is written.

    The extension gives the format, unless `format` does; .gz compresses. JSON holds everything.
    The other formats hold a classifier's network alone, and a warning says what else they lose.
    """
    if not isinstance(model, Network | InfluenceDiagram | DynamicNet):
        from diffbayes.classifiers.base import Classifier  # loads scikit-learn

        if not isinstance(model, Classifier):
            raise TypeError(
                f"save(model, path) needs a network or one of diffbayes's classifiers, not {brief(model)}"
            )
    with naming_errors(path):
        format = format_of(path, format)
        if format == "json":
            write_text(path, json.render(_to_document(model)))
        elif isinstance(model, DynamicNet):
            write_text(path, slices_text(_loadable_slices(model), format))
        elif isinstance(model, InfluenceDiagram):
            write_text(path, diagram_text(_loadable_diagram(model, format), format))
        else:
            net = model if isinstance(model, Network) else _network_of(model)
            write_text(path, network_text(_loadable(net, format), format))


def _loadable_diagram(diagram: InfluenceDiagram, format: str) -> InfluenceDiagram:
    budget = EntryBudget()
    for table in diagram.utilities.values():
        budget.spend(table.shape)
    _loadable(diagram._at_random, format, budget)
    return diagram


def _loadable_slices(net: Slices) -> Slices:
    budget = EntryBudget()
    for tied in net._tied:
        budget.spend(tied.table.shape)
    return net


def _loadable(net: Network, format: str, budget: EntryBudget | None = None) -> Network:
    budget = budget or EntryBudget()
    expanded = net.noisy if isinstance(net, BayesNet) and format not in ("json", "xdsl") else {}
    for scope, table in net.parameters:
        if not (scope and scope[0] in expanded):
            budget.spend(table.shape)
    for v, node in expanded.items():
        try:
            budget.spend(node.shape)
        except FormatError as error:
            reason = f"the {format} format has no noisy nodes, and {error.reason}; save as .xdsl or .json"
            raise FormatError(reason, variable=v) from None
    return net


def _network_of(classifier: "Classifier") -> Network:
    if (count := len(classifier.networks_)) > 1:
        raise FormatError(
            f"this {type(classifier).__name__} combines {count} networks, and only .json holds them all. "
            f"To export one of its networks_, choose a `member` from 0 to {count - 1}"
        )
    if classifier.ensemble_.exponents is not None:
        warnings.warn(
            "a network cannot hold the classifier's temperature and intercepts, so its posteriors are not "
            "the "
            "classifier's predictions, and are usually more extreme",
            stacklevel=3,
        )
    return classifier.networks_[0]


def _to_document(model: Model) -> dict[str, Any]:
    if isinstance(model, Network):
        kind = "bayesnet" if isinstance(model, BayesNet) else "markovnet"
        content = json.network_to_document(_loadable(model, "json"))
    elif isinstance(model, DynamicNet):
        kind, content = "dynamicnet", slices_json.to_document(_loadable_slices(model))
    elif isinstance(model, InfluenceDiagram):
        kind, content = "diagram", diagram_json.to_document(_loadable_diagram(model, "json"))
    else:
        from diffbayes.classifiers.serialization import to_document  # loads scikit-learn

        kind, content = "classifier", to_document(model)
    return {"format": "diffbayes", "version": VERSION, "kind": kind, "model": content}


def _from_document(document: object) -> Model:
    if not isinstance(document, dict) or document.get("format") != "diffbayes":
        raise FormatError('this JSON was not saved by diffbayes: it lacks "format": "diffbayes"')
    version, kind, content = (document.get(key) for key in ("version", "kind", "model"))
    if type(version) is not int or version < 1:
        raise FormatError('"version" must be a whole number from 1 up')
    if version > VERSION:
        raise FormatError(
            f"the file is of version {version}, but this diffbayes reads up to {VERSION}; upgrade"
        )
    if not isinstance(content, dict):
        raise FormatError('"model" must be an object')
    if kind in ("bayesnet", "markovnet"):
        return json.network_from_document(content, directed=kind == "bayesnet")
    if kind == "diagram":
        return diagram_json.from_document(content)
    if kind == "dynamicnet":
        return _dynamic(slices_json.from_document(content))
    if kind != "classifier":
        raise FormatError('"kind" must be "bayesnet", "markovnet", "diagram", "dynamicnet" or "classifier"')
    from diffbayes.classifiers.serialization import from_document  # loads scikit-learn

    return from_document(content, version)
