"""The plain data that the kernels run.

A step computes `out[o, i] = sum over k of left[o, k, i] * right[o, k, i]`, where an operand may lack some
of the outer axes `o`. Every tensor is read by one step only, so that step chooses its axis order, with `i`
contiguous.

The outer axes are run in `high` tiles of `low` rows. A tile is a few dense matrix products, its panels, and
fits the cache. It is computed in a buffer, and copied from there into the order that its reader wants.
"""

from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Codes2, Ints, record

# Kinds of node. Leaves copy the entries that the domains keep. Steps differ in what the vectors run along.
FACTOR = 0
INDICATOR = 1
ALONG_LEFT = 2  # inner axes that only the left operand has
ALONG_BOTH = 3  # inner axes that both have
ALONG_SUM = 4  # no inner axis: each output is a dot product

MAX_TILE = 1 << 14
"""Entries, unless one row has more."""

# What a sweep notes for each node: bounds on its non-zero entries, and what each lane was scaled by.
LOWER, UPPER, RESCALED, SCALES = range(4)

NODE = record(
    [
        (name, np.int64)
        for name in (
            "kind",
            "id",  # in the tree
            "left",  # positions in the program
            "right",
            "size",
            "lanes",  # cases side by side, as the fastest axis
            "wanted",  # whether its derivative is needed
            "value",  # offsets in the workspace
            "adjoint",
            "stack",  # which of the two its derivative is on
            "notes",
            "source",  # a leaf's offset in the entries or the weights
            "inner",
            "inner_axes",
            "summed",
            "summed_axes",
            "rights",  # a tile's rows run over so many that only the right operand tells apart,
            "lefts",  # then those of the left alone,
            "panels",  # and then those of both
            "run",  # how many entries on end lie in the output as they do in the buffer
            "in_place",  # whether the whole tile does, and so needs no buffer
            "low",
            "high",
            "offsets",  # where the node's tables start in `Program.offsets`
            "readings",  # where its readings start, which end at its tables
        )
    ]
)
Nodes = Annotated[np.ndarray, NODE, 1]


class Program(NamedTuple):
    nodes: Nodes  # children before parents, the root last
    # A leaf has `low`, then `high` offsets into its source. A step has `inner` and then `low`
    # offsets into its output, then `high` offsets for each of left, right and output.
    # A reading takes a variable's marginal off a node. It has that axis' stride, its length, and the places
    # of its states among the weights.
    offsets: Ints
    axes: Codes2  # by tree node, fastest first
    widths: Ints
    workspace: int  # float64s; it starts with the buffer, which has room for one tile of any step
