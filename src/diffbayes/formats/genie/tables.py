"""The numbers of one XDSL node, in the first slice or in a later one."""

import math
from collections.abc import Iterator, Sequence

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.builder import Reading, certain, shaped
from diffbayes.formats.common.text import number_rows, parse_numbers, resulting_states, table_rows
from diffbayes.formats.common.xmltree import Element
from diffbayes.formats.genie import noisy_max
from diffbayes.network import Label
from diffbayes.network.nodes.node import Node, States
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.nodes.table import TableNode
from diffbayes.network.variable import Variable

TAGS = ("cpt", "deterministic", "noisymax")


def read(element: Element, states: Sequence[Label], parents: States, reading: Reading) -> Node:
    """Of a chance node."""
    if element.tag == "noisymax":
        return noisy_max.read(element, states, parents, reading)
    name = element.attribute("id")
    shape = [len(states), *map(len, parents.values())]
    reading.budget.spend(shape)
    if element.tag == "deterministic":
        table = certain(_results(element, states, math.prod(shape[1:])), shape)
    else:
        text = element.one("probabilities").text
        table = reading.rows.mended(name, shaped(parse_numbers(text), shape, child_fastest=True), text)
    return TableNode(name, tuple(parents), table)


def _results(element: Element, states: Sequence[Label], rows: int) -> list[int]:
    results = element.one("resultingstates").text.split()
    if len(results) != rows:
        raise FormatError(f"it has {len(results):,} resulting states, but needs {rows:,}")
    position = {state: at for at, state in enumerate(states)}
    for result in results:
        if result not in position:
            raise FormatError(f"the resulting state {brief(result)} is not one of its states")
    return [position[result] for result in results]


def tag_of(own: Variable) -> str:
    if own.kind != "chance":
        return own.kind
    if isinstance(own.node, NoisyNode):
        return "noisymax"
    return "cpt" if resulting_states(own) is None else "deterministic"


def lines(own: Variable, parents: Sequence[str]) -> Iterator[str]:
    """The `parents` that its element lists, and its numbers."""
    if parents:
        yield f"      <parents>{' '.join(parents)}</parents>\n"
    if isinstance(own.node, NoisyNode):
        yield from noisy_max.parameter_lines(own.node)
    elif (positions := resulting_states(own)) is not None:
        results = " ".join(own.states[at] for at in positions.flat)
        yield f"      <resultingstates>{results}</resultingstates>\n"
    elif own.node:
        tag = "utilities" if own.kind == "utility" else "probabilities"
        yield f"      <{tag}>{' '.join(number_rows(table_rows(own)))}</{tag}>\n"
