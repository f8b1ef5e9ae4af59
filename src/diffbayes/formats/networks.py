"""Reading and writing a network in any of the formats that other tools use."""

from collections.abc import Callable, Iterator

from diffbayes.errors import FormatError
from diffbayes.formats import bif, hugin, uai, xdsl, xmlbif
from diffbayes.formats.files import FilePath, naming_errors, read_bytes
from diffbayes.network import BayesNet, Network

READERS: dict[str, Callable[[bytes, str | None], Network]] = {
    "bif": bif.read,
    "bif-quoted": bif.read,
    "xmlbif": xmlbif.read,
    "net": hugin.read,
    "xdsl": xdsl.read,
    "uai": uai.read,
}
_BAYES_WRITERS = {
    "bif": bif.write,
    "bif-quoted": bif.write_quoted,
    "xmlbif": xmlbif.write,
    "net": hugin.write,
    "xdsl": xdsl.write,
}


def network_text(net: Network, format: str) -> Iterator[str]:
    """The text of the file, in pieces."""
    if not net.variables:
        raise FormatError("a network with no variables can only be saved as .json")
    if format == "uai":
        return uai.write(net)
    if not isinstance(net, BayesNet):
        raise FormatError(
            f"the {format} format holds only conditional tables, and this is a Markov network; "
            "save it as .uai or .json"
        )
    return _BAYES_WRITERS[format](net)


def load_evidence(path: FilePath, *, encoding: str | None = None) -> dict[int, int]:
    """The findings of a UAI evidence file, as {variable: state}. Both are positions, counted from 0."""
    with naming_errors(path):
        return uai.read_evidence(read_bytes(path), encoding)
