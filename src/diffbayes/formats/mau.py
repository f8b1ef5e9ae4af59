"""GeNIe's multi-attribute utility nodes, which are weighted sums of utilities and of each other."""

from collections.abc import Iterator, Sequence

from diffbayes.errors import FormatError, brief
from diffbayes.formats.builder import FileBuilder
from diffbayes.formats.names import Node
from diffbayes.formats.text import parse_numbers
from diffbayes.formats.xmltree import Element


def read(nodes: Sequence[Element], builder: FileBuilder) -> None:
    """Give each utility its weight in the total, which is the sum of those nodes that are in no other sum."""
    utilities = [v for v, role in builder.roles.items() if role.kind == "utility"]
    weights, sums = dict.fromkeys(utilities, 1.0), dict[str, list[tuple[str, float]]]()
    for node in nodes:
        builder.at(node.line, name := node.attributes.get("id"))
        if node.attribute("id") in sums or name in builder.states:
            raise FormatError("it is declared twice")
        if node.all("expression"):
            raise FormatError("multi-attribute utility (mau) nodes with an expression are not supported")
        parents = listed.text.split() if (listed := node.optional("parents")) else []
        for parent in parents:
            if parent not in weights:
                raise FormatError(f"its parent {brief(parent)} is not a utility or an earlier mau node")
        factors = parse_numbers(node.one("weights").text)
        if len(factors) != len(parents):
            raise FormatError(f"it has {len(factors):,} weights, but {len(parents):,} parents")
        sums[node.attribute("id")], weights[node.attribute("id")] = (
            list(zip(parents, factors, strict=True)),
            1.0,
        )
    weights |= {parent: 0.0 for terms in sums.values() for parent, _ in terms}
    for name, terms in reversed(sums.items()):
        for parent, factor in terms:
            weights[parent] += weights[name] * factor
    for u in utilities:
        builder.roles[u] = builder.roles[u]._replace(weight=weights[u])


def lines(nodes: Sequence[Node], weights: Sequence[float]) -> Iterator[str]:
    """The node for the total, if the utilities among `nodes` have `weights` other than 1."""
    if any(weight != 1 for weight in weights):
        name, taken = "Total", {node.name.lower() for node in nodes}
        while name.lower() in taken:
            name += "_"
        parents = " ".join(node.name for node in nodes if node.kind == "utility")
        yield f'    <mau id="{name}">\n      <parents>{parents}</parents>\n'
        yield f"      <weights>{' '.join(map(repr, weights))}</weights>\n    </mau>\n"
