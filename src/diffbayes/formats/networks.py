"""Reading and writing a network in any of the formats that other tools use."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from diffbayes.errors import FormatError, NetworkError
from diffbayes.formats.common.formulas import UnwritableError
from diffbayes.formats.common.limits import EntryBudget
from diffbayes.formats.common.rows import RowMender
from diffbayes.formats.files import EXTENSIONS, FilePath, extension_of, naming_errors, read_bytes
from diffbayes.formats.losses import warn_of_losses
from diffbayes.network import BayesNet, InfluenceDiagram, Label, MarkovNet, Network
from diffbayes.network.assembly import variables_of
from diffbayes.network.slices import Slices

AnyNetwork = BayesNet | MarkovNet | InfluenceDiagram | Slices

# The module that reads each, and the function that writes it. Only those that are used get imported.
_LANGUAGES = {
    "bif": ("bif.reading", "bif.writing:write"),
    "bif-quoted": ("bif.reading", "bif.writing:write_quoted"),
    "xmlbif": ("bif.xmlbif", "bif.xmlbif:write"),
    "net": ("hugin.reading", "hugin.writing:write"),
    "oobn": ("hugin.reading", "hugin.writing:write_class"),
    "xdsl": ("genie.reading", "genie.writing:write"),
    "dne": ("netica.reading", "netica.writing:write"),
    "uai": ("uai.networks", "uai.networks:write"),
}


def _module(name: str) -> ModuleType:
    return import_module(f"diffbayes.formats.{name}")


def _writer(format: str) -> Callable[[Any], Iterator[str]]:
    module, function = _LANGUAGES[format][1].split(":")
    return getattr(_module(module), function)


def read_network(content: bytes, format: str, encoding: str | None) -> AnyNetwork:
    return _module(_LANGUAGES[format][0]).read(content, encoding)


def network_text(model: AnyNetwork, format: str) -> Iterator[str]:
    """The text of the file, in pieces."""
    if not model.variables:
        raise FormatError("a network with no variables can only be saved as .json")
    if isinstance(model, Slices) and model._has_expressions:
        raise FormatError(
            "only .json holds a dynamic network with formulas or regressions; for others, unroll some `steps`"
        )
    if isinstance(model, Slices) and format != "xdsl":
        advice = "save as .json or .xdsl, or unroll some `steps` first"
        raise FormatError(f"the {format} format has no dynamic networks; {advice}")
    if isinstance(model, InfluenceDiagram) and format in ("bif", "bif-quoted", "uai"):
        raise FormatError(
            f"the {format} format has no decisions or utilities; save as .json, .xdsl, .net, .xml or .dne"
        )
    refuse_unloadable(model, format)
    if isinstance(model, Slices):
        warn_of_losses(model.first, format)
    elif isinstance(model, MarkovNet):
        model = model if format == "uai" else _directed(model, format)
    else:
        obstacle = _obstacle(model, format)
        warn_of_losses(model, format, obstacle)
        if obstacle:
            model = model.discretized()
            refuse_unloadable(model, format)
    write = _writer(format)
    return write(model)


def _obstacle(model: BayesNet | InfluenceDiagram, format: str) -> str:
    """Why the format cannot hold the model's formulas, if it has any and cannot."""
    if all(own.node is None or own.node.expression is None for own in variables_of(model).values()):
        return ""
    if format not in ("net", "oobn", "xdsl"):
        return "it has only tables"
    if isinstance(model, InfluenceDiagram):
        return "it has only tables beside decisions"
    write = _writer(format)
    try:
        with warnings.catch_warnings(action="ignore"):
            deque(write(model), maxlen=0)
    except UnwritableError as error:
        return f"it cannot hold {error.variable!r}: {error.reason}"
    return ""


def refuse_unloadable(model: AnyNetwork, format: str) -> None:
    """Raise if its file would be past the limit on entries."""
    budget = EntryBudget()
    if isinstance(model, Slices):
        tables = [table for tied in model._tied for _, table in tied.node.parameters]
    elif isinstance(model, MarkovNet):
        tables = [table for _, table in model.factors]
    else:
        tables = []
        for node in (own.node for own in variables_of(model).values() if own.node):
            if node.is_table or node.expression is not None or format in ("json", "xdsl"):
                tables += [table for _, table in node.parameters]
                continue
            try:
                budget.spend(node.shape)
            except FormatError as error:
                reason = f"the {format} format has no noisy nodes, and {error.reason}; save as .xdsl or .json"
                raise FormatError(reason, variable=node.variable) from None
    for table in tables:
        budget.spend(table.shape)


def _directed(net: Network, format: str) -> BayesNet:
    """A Markov network whose factors are conditional tables, as those of a rounded UAI BAYES file are."""
    try:
        directed = _module("uai.networks").as_bayes_net(
            net.states, [(s, _rounding_undone(t)) for s, t in net.factors]
        )
    except NetworkError as error:
        raise FormatError(
            f"the {format} format holds only conditional tables, and this Markov network's factors are not "
            f"({error}); save it as .uai or .json"
        ) from None
    warnings.warn(
        "the Markov network is written as a Bayesian one: its rows, which sum to 1 but for rounding, are "
        "normalised",
        stacklevel=2,
    )
    return directed


def _rounding_undone(table: np.ndarray) -> np.ndarray:
    if not table.ndim or not table.any(axis=-1).all():  # here a row of zeros rules its states out
        return table
    return RowMender().mended(None, table.T).T


def load_evidence(path: FilePath, *, encoding: str | None = None) -> dict[Label, Label]:
    """The findings of a UAI evidence file, or those stored in a Netica file, as {variable: state}.

    In UAI both are positions, counted from 0.
    """
    language = _module("netica.reading" if EXTENSIONS.get(extension_of(path)) == "dne" else "uai.queries")
    with naming_errors(path):
        return language.read_evidence(read_bytes(path), encoding)
