"""GeNIe's noisymax node, whose states run from the highest level to the lowest.

Its `parameters` hold a distribution for each state of each parent, in the order of `strengths`, and then the
leak's. The last that a parent lists is its off state.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.common.builder import Reading, shaped
from diffbayes.formats.common.text import number_rows, parse_numbers
from diffbayes.formats.common.xmltree import Element
from diffbayes.network import COLUMN_TOLERANCE, Label
from diffbayes.network.nodes.node import Node, States
from diffbayes.network.nodes.noisy import Cause, NoisyNode
from diffbayes.network.nodes.table import TableNode

ORDER_KEY = "diffbayes_states"
"""The property that lists the states in the network's order, where that is not GeNIe's."""


def read(element: Element, states: Sequence[Label], parents: States, reading: Reading) -> Node:
    node = _node(element, tuple(states), parents, reading)
    if any(cause.table[:-1, cause.states.index(cause.off)].any() for cause in node.causes.values()):
        reading.budget.spend(node.shape)  # a parent has no off state, so it can only be a plain table
        return TableNode(node.variable, tuple(parents), node.expanded())
    return node


def _node(node: Element, states: tuple[Label, ...], parents: States, reading: Reading) -> NoisyNode:
    name = node.attribute("id")
    text = node.one("parameters").text
    counts = list(map(len, parents.values()))
    reading.budget.spend((len(states), sum(counts) + 1))
    table = shaped(parse_numbers(text), (len(states), sum(counts) + 1), child_fastest=True)
    table = reading.rows.mended(name, table, text)
    if not (0 <= table.min() <= table.max() <= 1 + COLUMN_TOLERANCE) or (
        np.abs(table.sum(axis=0) - 1).max() > COLUMN_TOLERANCE
    ):
        raise FormatError("its noisy-MAX parameters are not distributions that sum to 1")
    sums = table.sum(axis=0)
    table = table / np.where(np.abs(sums - 1) > 1e-14, sums, 1)  # rows that are right keep every bit
    listed = node.optional("strengths")
    strengths = list(parse_numbers(listed.text)) if listed else [at for n in counts for at in range(n)]
    if len(strengths) != sum(counts):
        raise FormatError(f"it has {len(strengths):,} strengths, but its parents have {sum(counts):,} states")
    causes = {}
    start = 0
    for parent, labels in parents.items():
        count = len(labels)
        order = strengths[start : start + count]
        if sorted(order) != list(range(count)):
            raise FormatError("its strengths must list each state of each parent once")
        causes[parent] = Cause(tuple(labels), labels[int(order[-1])], table[:, start + np.argsort(order)])
        start += count
    return NoisyNode(name, states, states[::-1], table[:, -1], causes)


def parameter_lines(node: NoisyNode) -> Iterator[str]:
    """For a node whose states fall."""
    strengths = []
    columns = []
    for cause in node.causes.values():
        off = cause.states.index(cause.off)
        strengths += (order := [*(at for at in range(len(cause.states)) if at != off), off])
        columns += list(cause.table.T[order])
    if strengths:
        yield f"      <strengths>{' '.join(map(str, strengths))}</strengths>\n"
    yield f"      <parameters>{' '.join(number_rows(np.array([*columns, node.leak])))}</parameters>\n"
