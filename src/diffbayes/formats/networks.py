"""Reading and writing a network in any of the formats that other tools use."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

from diffbayes.errors import FormatError, NetworkError
from diffbayes.formats import bif, hugin, netica, plate, uai, xdsl, xmlbif
from diffbayes.formats.diagrams import skeleton
from diffbayes.formats.files import EXTENSIONS, FilePath, extension_of, naming_errors, read_bytes
from diffbayes.formats.losses import warn_of_losses
from diffbayes.formats.rows import RowMender
from diffbayes.network import BayesNet, InfluenceDiagram, Label, Network
from diffbayes.network.slices import Slices

READERS: dict[str, Callable[[bytes, str | None], Network | InfluenceDiagram | Slices]] = {
    "bif": bif.read,
    "bif-quoted": bif.read,
    "xmlbif": xmlbif.read,
    "net": hugin.read,
    "oobn": hugin.read,
    "xdsl": xdsl.read,
    "dne": netica.read,
    "uai": uai.read,
}
_DIAGRAM_WRITERS = {
    "xmlbif": xmlbif.write,
    "net": hugin.write,
    "oobn": hugin.write_class,
    "xdsl": xdsl.write,
    "dne": netica.write,
}
_BAYES_WRITERS: dict[str, Callable[[BayesNet], Iterator[str]]] = {
    "bif": bif.write,
    "bif-quoted": bif.write_quoted,
    **_DIAGRAM_WRITERS,
}


def network_text(net: Network, format: str) -> Iterator[str]:
    """The text of the file, in pieces."""
    if not net.variables:
        raise FormatError("a network with no variables can only be saved as .json")
    if isinstance(net, BayesNet):
        warn_of_losses(net, format)
    if format == "uai":
        return uai.write(net)
    return _BAYES_WRITERS[format](net if isinstance(net, BayesNet) else _directed(net, format))


def diagram_text(diagram: InfluenceDiagram, format: str) -> Iterator[str]:
    if format not in _DIAGRAM_WRITERS:
        raise FormatError(
            f"the {format} format has no decisions or utilities; save as .json, .xdsl, .net, .xml or .dne"
        )
    warn_of_losses(net := skeleton(diagram), format)
    if format != "xdsl" and any(weight != 1 for weight in diagram.weights.values()):
        warnings.warn(
            f"the {format} format has no weights, so each utility is written times its own", stacklevel=2
        )
    return _DIAGRAM_WRITERS[format](net, diagram)


def slices_text(net: Slices, format: str) -> Iterator[str]:
    if format != "xdsl":
        raise FormatError(
            f"the {format} format has no dynamic networks; save as .json or .xdsl, or unroll some `steps` "
            "first"
        )
    return plate.write(net, network_text(net.first, format))


def _directed(net: Network, format: str) -> BayesNet:
    """A Markov network whose factors are conditional tables, as those of a rounded UAI BAYES file are."""
    try:
        directed = uai.as_bayes_net(net.states, [(s, _rounding_undone(t)) for s, t in net.factors])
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
    language = netica if EXTENSIONS.get(extension_of(path)) == "dne" else uai
    with naming_errors(path):
        return language.read_evidence(read_bytes(path), encoding)
