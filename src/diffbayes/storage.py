"""Loading and saving networks and fitted classifiers."""

import os
import warnings
from typing import TYPE_CHECKING, Any, TypeAlias

from diffbayes.errors import FormatError, brief
from diffbayes.formats.files import FilePath, format_of, naming_errors, read_bytes, write_text
from diffbayes.formats.json import dynamic, networks
from diffbayes.formats.json.migration import migrate
from diffbayes.formats.json.values import parse, render
from diffbayes.formats.losses import warn_of_unread
from diffbayes.formats.networks import AnyNetwork, network_text, read_network, refuse_unloadable
from diffbayes.network import BayesNet, InfluenceDiagram, MarkovNet
from diffbayes.network.slices import Slices
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier

Model: TypeAlias = "BayesNet | MarkovNet | InfluenceDiagram | DynamicNet | Classifier"

VERSION = 3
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
        content = read_bytes(path)
        if format == "json":
            model = _from_document(parse(content, encoding))
        else:
            model = read_network(content, format, encoding)
    if isinstance(model, Slices):
        return DynamicNet(
            model.first, model.transitions, static=list(model.static), experience=model.experience
        )
    return model


def save(model: Model, path: FilePath, *, format: str | None = None) -> None:
    """Write any model that `load` reads, keeping every bit of its numbers. All or nothing is written.

    The extension gives the format, unless `format` does; .gz compresses. JSON holds everything.
    The other formats hold a classifier's network alone, and a warning says what else they lose. Another
    names what the model's original file held and `load` did not read.
    """
    if not isinstance(model, AnyNetwork):
        from diffbayes.classifiers.base import Classifier  # loads scikit-learn

        if not isinstance(model, Classifier):
            raise TypeError(
                f"save(model, path) needs a network or one of diffbayes's classifiers, not {brief(model)}"
            )
    with naming_errors(path):
        format = format_of(path, format)
        if isinstance(model, AnyNetwork):
            warn_of_unread((model.first if isinstance(model, Slices) else model).annotations)
        if format == "json":
            write_text(path, render(_to_document(model)))
        else:
            write_text(
                path, network_text(model if isinstance(model, AnyNetwork) else _network_of(model), format)
            )


def _network_of(classifier: "Classifier") -> BayesNet:
    if (count := len(classifier.networks_)) > 1:
        raise FormatError(
            f"this {type(classifier).__name__} combines {count} networks, and only .json holds them all. "
            f"To export one of its networks_, choose a `member` from 0 to {count - 1}"
        )
    if classifier.ensemble_.exponents is not None:
        warnings.warn(
            "a network cannot hold the classifier's temperature and intercepts, so its posteriors are not "
            "the classifier's predictions, and are usually more extreme",
            stacklevel=3,
        )
    return classifier.networks_[0]


def _to_document(model: Model) -> dict[str, Any]:
    if isinstance(model, AnyNetwork):
        refuse_unloadable(model, "json")
    if isinstance(model, BayesNet | InfluenceDiagram):
        kind = "bayesnet" if isinstance(model, BayesNet) else "diagram"
        content = networks.to_document(model)
    elif isinstance(model, MarkovNet):
        kind = "markovnet"
        content = networks.markov_to_document(model)
    elif isinstance(model, Slices):
        kind = "dynamicnet"
        content = dynamic.to_document(model)
    else:
        from diffbayes.classifiers.serialization import to_document  # loads scikit-learn

        kind = "classifier"
        content = to_document(model)
    return {"format": "diffbayes", "version": VERSION, "kind": kind, "model": content}


def _from_document(document: object) -> "AnyNetwork | Classifier":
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
    migrate(content, version)
    if kind in ("bayesnet", "diagram"):
        return networks.from_document(content)
    if kind == "markovnet":
        return networks.markov_from_document(content)
    if kind == "dynamicnet":
        return dynamic.from_document(content)
    if kind != "classifier":
        raise FormatError('"kind" must be "bayesnet", "markovnet", "diagram", "dynamicnet" or "classifier"')
    from diffbayes.classifiers.serialization import from_document  # loads scikit-learn

    return from_document(content, version)
