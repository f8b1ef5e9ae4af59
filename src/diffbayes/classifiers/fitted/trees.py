"""Members whose hidden variable is the leaf of a decision tree.

The leaf depends on the class, and each feature on the leaf alone: its table is its overall frequencies, cut
down to the states that the leaf allows. A complete row has one possible leaf, and an incomplete one several.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.kernels.classifiers.leaves import Walk, add_scores, allowed_states, measure
from diffbayes.kernels.classifiers.splitting import CHILD, FEATURE


@dataclass(frozen=True)
class PackedTrees:
    """Several such members, end to end."""

    bins: Bins
    frequencies: np.ndarray  # of each state of each feature
    nodes: np.ndarray  # (nodes, 4) as `grow_tree` gives them; children are counted from their tree's root
    starts: np.ndarray  # tree i has the nodes from starts[i] to starts[i + 1]
    masses: np.ndarray  # (leaves, classes) float32, in proportion to P(leaf | class)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        nodes = np.vstack([part.nodes for part in parts])
        masses = np.vstack([part.masses for part in parts])
        return cls(parts[0].bins, parts[0].frequencies, nodes, np.cumsum(sizes), masses)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.bins, self.frequencies, self.nodes, self.starts, self.masses)

    @cached_property
    def leaf_starts(self) -> np.ndarray:
        return (self.starts + np.arange(len(self.starts))) // 2

    @cached_property
    def walk(self) -> Walk:
        totals = np.add.reduceat(self.masses, self.leaf_starts[:-1], dtype=np.float64)
        likelihoods = self.masses / totals.repeat(np.diff(self.leaf_starts), axis=0)
        shares, volumes, depths = measure(self.nodes, self.starts, self.frequencies, self.bins.starts)
        numbers = np.cumsum(self.nodes[:, CHILD] == 0) - 1
        return Walk(
            self.nodes, self.starts, depths, numbers, shares, volumes, likelihoods, np.log(likelihoods)
        )

    def scores(self, states: np.ndarray, exponents: np.ndarray) -> np.ndarray:
        """(rows, classes): each tree's log P(known features | class) times its exponent, added up.

        A term that all classes share is left out. `states` are (rows, features), and -1 if missing.
        """
        scores = np.zeros((len(states), self.masses.shape[1]))
        add_scores(states, self.walk, exponents, scores)
        return scores

    def leaf_table(self, tree: int) -> np.ndarray:
        """P(leaf | class)."""
        return self.walk.likelihoods[self.leaf_starts[tree] : self.leaf_starts[tree + 1]]

    def feature_table(self, tree: int, feature: int) -> np.ndarray:
        """P(state | leaf), or P(state) if the tree never asks for the feature."""
        nodes = self.nodes[self.starts[tree] : self.starts[tree + 1]]
        frequencies = self.frequencies[self.bins.starts[feature] : self.bins.starts[feature + 1]]
        is_leaf = nodes[:, CHILD] == 0
        if feature not in nodes[~is_leaf, FEATURE]:
            return frequencies
        table = allowed_states(nodes, feature, len(frequencies))[is_leaf].T * frequencies[:, None]
        return table / table.sum(axis=0)
