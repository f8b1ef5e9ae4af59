"""GeNIe's multi-attribute utility nodes: weighted sums or expressions of utilities and of each other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.text import parse_numbers
from diffbayes.formats.common.xmltree import Element
from diffbayes.formats.genie.expressions import formula_of
from diffbayes.formulas.expression import Input, evaluate, is_random
from diffbayes.formulas.meaning import Reading, Scope
from diffbayes.formulas.syntax import Syntax
from diffbayes.network import Annotations
from diffbayes.network.variable import Variable

TAGS = ("mau", "maux")
_TOTAL = "Total"

Sum = dict[str, float]
"""The weight of each utility."""


def read(nodes: Sequence[Element], builder: FileBuilder, about: Annotations) -> None:
    """Give each utility its weight in the total, which is the sum of those nodes that are in no other."""
    sums = {v: {v: 1.0} for v, own in builder.variables.items() if own.kind == "utility"}
    used: set[str] = set()
    for node in nodes:
        builder.at(node.line, name := node.attribute("id"))
        if name in sums or name in builder.variables:
            raise FormatError("it is declared twice")
        used.update(parents := node.words("parents"))
        for parent in parents:
            if parent not in sums:
                raise FormatError(f"its parent {brief(parent)} is not a utility or an earlier mau node")
        if expression := node.optional("expression"):
            builder.declare(name, (), node.line, annotation=about[name], kind="utility")
            _tabulate(name, expression, {parent: sums[parent] for parent in parents}, builder)
            builder.unread.append("the expressions of mau nodes (their tables are saved)")
            sums[name] = {name: 1.0}
            continue
        factors = parse_numbers(node.one("weights").text)
        if len(factors) != len(parents):
            raise FormatError(f"it has {len(factors):,} weights, but {len(parents):,} parents")
        sums[name] = _added(zip(factors, map(sums.__getitem__, parents), strict=True))
        if len(nodes) > 1 or name.rstrip("_") != _TOTAL or about[name].description:
            builder.unread.append("the names and the nesting of mau nodes (their weights are saved)")
    total = _added((1.0, terms) for name, terms in sums.items() if name not in used)
    for u in sums.keys() & builder.variables.keys():
        builder.variables[u] = builder.variables[u]._replace(weight=total.get(u, 0.0))


def _added(parts: Iterable[tuple[float, Sum]]) -> Sum:
    total: Sum = {}
    for factor, terms in parts:
        for u, weight in terms.items():
            total[u] = total.get(u, 0.0) + factor * weight
    return total


def _tabulate(name: str, expression: Element, parents: Mapping[str, Sum], builder: FileBuilder) -> None:
    """Give the utility `name` a table over all that its parents depend on."""
    utilities = [builder.variables[u] for terms in parents.values() for u in terms]
    scope = list(dict.fromkeys(v for own in utilities for v in own.parents))
    shape = builder.open_table(name, scope, expression.line)
    grid = dict(zip(scope, np.indices(shape[1:], sparse=True), strict=True))
    tables = {own.name: own.node.expanded()[0, *map(grid.get, own.parents)] for own in utilities if own.node}
    syntax = Syntax(formula_of(expression.text, name, dict.fromkeys(parents, ())), name)
    if is_random(total := Reading(syntax, Scope({}, parents)).number(syntax.tree)):
        raise FormatError("a distribution in its expression is not supported")
    with np.errstate(all="ignore"):
        values = {
            Input(p): np.asarray(sum(w * tables[u] for u, w in terms.items()), float)
            for p, terms in parents.items()
        }
        builder.set_table(name, np.broadcast_to(evaluate(total, values), shape))


def lines(variables: Sequence[Variable]) -> Iterator[str]:
    """The node for the total, if any utility has a weight other than 1."""
    weights = {own.name: own.weight for own in variables if own.kind == "utility"}
    if any(weight != 1 for weight in weights.values()):
        name = _TOTAL
        taken = {own.name.lower() for own in variables}
        while name.lower() in taken:
            name += "_"
        yield f'    <mau id="{name}">\n      <parents>{" ".join(weights)}</parents>\n'
        yield f"      <weights>{' '.join(map(repr, weights.values()))}</weights>\n    </mau>\n"
