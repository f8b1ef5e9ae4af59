"""GeNIe's multi-attribute utility nodes, which are weighted sums of utilities and of each other."""

from collections.abc import Iterator, Sequence

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.text import parse_numbers
from diffbayes.formats.common.xmltree import Element
from diffbayes.network.variable import Variable

TAGS = ("mau", "maux")


def read(nodes: Sequence[Element], builder: FileBuilder) -> None:
    """Give each utility its weight in the total, which is the sum of those nodes that are in no other sum."""
    utilities = [v for v, own in builder.variables.items() if own.kind == "utility"]
    weights, sums = dict.fromkeys(utilities, 1.0), dict[str, list[tuple[str, float]]]()
    for node in nodes:
        builder.at(node.line, name := node.attribute("id"))
        if name in sums or name in builder.variables:
            raise FormatError("it is declared twice")
        if node.all("expression"):
            raise FormatError("multi-attribute utility (mau) nodes with an expression are not supported")
        parents = node.words("parents")
        for parent in parents:
            if parent not in weights:
                raise FormatError(f"its parent {brief(parent)} is not a utility or an earlier mau node")
        factors = parse_numbers(node.one("weights").text)
        if len(factors) != len(parents):
            raise FormatError(f"it has {len(factors):,} weights, but {len(parents):,} parents")
        sums[name] = list(zip(parents, factors, strict=True))
        weights[name] = 1.0
    weights |= {parent: 0.0 for terms in sums.values() for parent, _ in terms}
    for name, terms in reversed(sums.items()):
        for parent, factor in terms:
            weights[parent] += weights[name] * factor
    for u in utilities:
        builder.variables[u] = builder.variables[u]._replace(weight=weights[u])


def lines(variables: Sequence[Variable]) -> Iterator[str]:
    """The node for the total, if any utility has a weight other than 1."""
    weights = {own.name: own.weight for own in variables if own.kind == "utility"}
    if any(weight != 1 for weight in weights.values()):
        name, taken = "Total", {own.name.lower() for own in variables}
        while name.lower() in taken:
            name += "_"
        yield f'    <mau id="{name}">\n      <parents>{" ".join(weights)}</parents>\n'
        yield f"      <weights>{' '.join(map(repr, weights.values()))}</weights>\n    </mau>\n"
