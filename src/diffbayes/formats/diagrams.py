"""Influence diagrams in files. Names, captions and layout are read and written as those of a network are.

For that a diagram has a skeleton: a network of all its nodes, in which each decision and utility is a
placeholder without parents.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.layout import placed_by
from diffbayes.formats.names import Node
from diffbayes.network import BayesNet, InfluenceDiagram, Label
from diffbayes.network.variable import Kind

PLACEHOLDER_STATES = ("low", "high")
"""Of a utility in the skeleton. A lone state would be padded in some formats."""


class Role(NamedTuple):
    """What the skeleton lacks of a decision or a utility."""

    kind: Kind
    parents: Sequence[Label] = ()
    utilities: np.ndarray | None = None
    weight: float = 1.0


def uniform(states: Sequence[Label]) -> np.ndarray:
    return np.ones(len(states)) / max(len(states), 1)


def skeleton(diagram: InfluenceDiagram, *, lay_out: bool = True) -> BayesNet:
    """With `lay_out`, every node has a position, since the skeleton lacks the arcs to find one by."""
    net, about = diagram._at_random, diagram.annotations
    if lay_out:
        positions, _ = placed_by(diagram.graph, about, negative=True)
        about = replace(about, variables={v: replace(about[v], position=at) for v, at in positions.items()})
    return BayesNet(
        {v: net.parents.get(v, ()) for v in diagram.variables},
        net.definitions | dict.fromkeys(diagram.utilities, uniform(PLACEHOLDER_STATES)),
        {**net.states, **dict.fromkeys(diagram.utilities, PLACEHOLDER_STATES)},
        net.intervals,
        annotations=about,
    )


def from_skeleton(net: BayesNet, roles: Mapping[Label, Role]) -> InfluenceDiagram:
    utilities = {v: role.utilities for v, role in roles.items() if role.utilities is not None}
    return InfluenceDiagram(
        {v: roles[v].parents if v in roles else net.parents[v] for v in net.variables},
        {v: table for v, table in net.definitions.items() if v not in roles},
        {v: states for v, states in net.states.items() if v not in utilities},
        net.intervals,
        decisions=[v for v in roles if v not in utilities],
        utilities=utilities,
        weights={v: roles[v].weight for v in utilities},
        annotations=net.annotations,
    )


def with_roles(nodes: list[Node], diagram: InfluenceDiagram | None, *, weighted: bool = True) -> list[Node]:
    """The spelled nodes of a skeleton as the diagram's own. A utility's table has an axis for each parent."""
    if diagram is None:
        return nodes
    spelled = dict(zip(diagram.variables, nodes, strict=True))
    for v, kind in diagram.kinds.items():
        node, parents = spelled[v], [spelled[parent] for parent in diagram.parents[v]]
        spelled[v] = node = node._replace(kind=kind, parents=[parent.name for parent in parents])
        if kind == "utility":
            table = diagram.utilities[v] * (diagram.weights[v] if weighted else 1)
            spelled[v] = node._replace(
                states=[],
                table=np.broadcast_to(table, [len(parent.states) for parent in parents]),  # some are padded
                annotation=replace(node.annotation, state_titles={}),
            )
        elif kind == "decision" and len(node.states) > len(diagram.states[v]):
            raise FormatError(
                "a decision with one option would gain a second in this format; save as .json", variable=v
            )
    return list(spelled.values())


def shaped_utilities(numbers: Sequence[float], shape: Sequence[int]) -> np.ndarray:
    """A flat list, in which the last parent runs fastest."""
    if len(numbers) != math.prod(shape):
        raise FormatError(f"it has {len(numbers):,} utilities, but needs {math.prod(shape):,}")
    return np.reshape(numbers, shape)


def as_rows(utilities: np.ndarray) -> np.ndarray:
    """With the last parent in the place of a conditional table's child, for the writers of rows."""
    return np.moveaxis(np.atleast_1d(utilities), -1, 0)
