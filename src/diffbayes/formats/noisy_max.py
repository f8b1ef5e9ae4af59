"""GeNIe's noisymax node, whose states run from the highest level to the lowest.

Its `parameters` hold a distribution for each state of each parent, in the order of `strengths`, and then the
leak's. The last that a parent lists is its off state.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.builder import FileBuilder, shaped
from diffbayes.formats.text import number_rows, parse_numbers
from diffbayes.formats.xmltree import Element
from diffbayes.network import COLUMN_TOLERANCE
from diffbayes.network.nodes.noisy import Cause, NoisyNode

ORDER_KEY = "diffbayes_states"
"""The property that lists the states in the network's order, where that is not GeNIe's."""


def read(node: Element, parents: Sequence[str], builder: FileBuilder) -> None:
    found = _node(node, parents, builder)
    if any(cause.table[:-1, cause.states.index(cause.off)].any() for cause in found.causes.values()):
        builder.budget.spend(found.shape)  # a parent has no off state, so it can only be a plain table
        builder.set_table(found.variable, found.expanded())
    else:
        builder.set_node(found)
    for item in node.all("property"):
        # Another tool may have changed the states since.
        if item.attributes.get("id") == ORDER_KEY and sorted(item.text.split()) == sorted(found.states):
            builder.state_orders[found.variable] = item.text.split()


def _node(node: Element, parents: Sequence[str], builder: FileBuilder) -> NoisyNode:
    name, text = node.attribute("id"), node.one("parameters").text
    states, counts = builder.states[name], [len(builder.states[parent]) for parent in parents]
    table = shaped(parse_numbers(text), (len(states), sum(counts) + 1), child_fastest=True)
    table = builder.rows.mended(name, table, text)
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
    causes, start = {}, 0
    for parent, count in zip(parents, counts, strict=True):
        order, labels = strengths[start : start + count], builder.states[parent]
        if sorted(order) != list(range(count)):
            raise FormatError("its strengths must list each state of each parent once")
        causes[parent] = Cause(labels, labels[int(order[-1])], table[:, start + np.argsort(order)])
        start += count
    return NoisyNode(name, states, states[::-1], table[:, -1], causes)


def parameter_lines(node: NoisyNode) -> Iterator[str]:
    """For a node whose states fall."""
    strengths, columns = [], []
    for cause in node.causes.values():
        off = cause.states.index(cause.off)
        strengths += (order := [*(at for at in range(len(cause.states)) if at != off), off])
        columns += list(cause.table.T[order])
    if strengths:
        yield f"      <strengths>{' '.join(map(str, strengths))}</strengths>\n"
    yield f"      <parameters>{' '.join(number_rows(np.array([*columns, node.leak])))}</parameters>\n"
