"""A noisy node as a chain of small tables over auxiliary variables (Heckerman, 1993).

Each cause has a variable for the level that it brings about, and a chain of gates keeps the highest so far.
Nothing is negative, so nothing cancels, as it does with unlikely findings in decompositions that subtract.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.network.base import Factor, frozen
from diffbayes.network.labels import Label
from diffbayes.network.noisy import MAX_EXPANDED, NoisyNode


class Decomposition(NamedTuple):
    """Conditional tables, each of the first variable in its scope. All such have the node's states."""

    parameters: list[Factor]  # the tables of `node.parameters`, in their order
    gates: list[Factor]


def decomposed(node: NoisyNode, positions: Mapping[Label, int]) -> Decomposition:
    """Chains take parents in the order of `positions`: those that share parents then run side by side."""
    if len(node.causes) * len(node.states) ** 3 > MAX_EXPANDED:
        raise TooLargeError(
            f"the noisy node {node.variable!r} has too many states ({len(node.states):,}) for inference in "
            "that form; give it a plain table"
        )
    highest = object() if node.causes else node.variable
    parameters: list[Factor] = [((highest,), node.leak)]
    levels = {parent: object() for parent in node.causes}
    parameters += [((levels[parent], parent), cause.table) for parent, cause in node.causes.items()]
    gates: list[Factor] = []
    rising = tuple(node.rising)
    for parent in sorted(levels, key=positions.__getitem__):
        before, highest = highest, object() if len(gates) < len(levels) - 1 else node.variable
        gates.append(((highest, before, levels[parent]), _gate(rising)))
    return Decomposition(parameters, gates)


@lru_cache(maxsize=16)
def _gate(rising: tuple[int, ...]) -> np.ndarray:
    """1 where the first state is the higher of the other two."""
    ranks = np.argsort(rising)
    return frozen(np.equal.outer(ranks, np.maximum.outer(ranks, ranks)).astype(float))
