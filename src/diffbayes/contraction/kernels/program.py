"""The plain data that the kernels run.

A step computes `out[o, i] = sum over k of left[o, k, i] * right[o, k, i]`, where an operand may lack some
of the outer axes `o`. Every tensor is read by one step only, so that step chooses its axis order, with `i`
contiguous; the step that writes it follows a table of offsets.
"""

from typing import NamedTuple

import numpy as np

# Kinds of node. Leaves copy the entries that the domains keep. Steps differ in what the vectors run along.
FACTOR, INDICATOR = 0, 1
ALONG_LEFT = 2  # inner axes that only the left operand has
ALONG_BOTH = 3  # inner axes that both have
ALONG_SUM = 4  # no inner axis: each output is a dot product

# What a sweep notes for each node: bounds on its non-zero entries, and what each lane was scaled by.
LOWER, UPPER, RESCALED, SCALES = range(4)

NODE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "kind",
            "id",  # in the tree
            "left",  # positions in the program
            "right",
            "parent",  # -1 for the root
            "size",
            "lanes",  # cases side by side, as the fastest axis
            "wanted",  # whether its derivative is needed
            "kept",  # whether the workspace still has its value, from the sweep before
            "value",  # offsets in the workspace
            "adjoint",
            "stack",  # which of the two its derivative is on
            "notes",
            "source",  # a leaf's offset in the entries or the weights
            "inner",
            "inner_axes",
            "summed",
            "summed_axes",
            "contiguous",  # whether the inner axes are also the output's fastest
            "low",  # the outer loop is `high` runs of `low`, so that its offset tables stay short
            "high",
            "offsets",  # where the node's tables start in `Program.offsets`
        )
    ]
)


class Program(NamedTuple):
    nodes: np.ndarray  # children before parents, the root last
    # A leaf has `low`, then `high` offsets into its source. A step has `inner` offsets into its output,
    # then `low` offsets for each of left, right and output, then `high` offsets for each.
    offsets: np.ndarray
    axes: np.ndarray  # by tree node, fastest first
    widths: np.ndarray
    workspace: int  # float64s; it starts with room for one row of any step
