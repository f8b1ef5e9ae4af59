"""One network of a classifier, packed into flat arrays for the look-up kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.kernels.classifiers.packing import WHOLE, round_running_sums
from diffbayes.network import DAG


class Layout(NamedTuple):
    """What follows from a member's arrays, for each feature."""

    sizes: np.ndarray  # states as a child
    parent_sizes: np.ndarray  # states as a parent
    contexts: np.ndarray  # joint states of its parents
    entries: np.ndarray
    starts: np.ndarray  # in `tables` or `isolated_tables`


@dataclass(frozen=True)
class PackedNetwork:
    """The class, perhaps a latent class within it, and the features.

    A feature depends on its group (the latent class, else the class) and on its parents' coarse states. An
    isolated feature depends on the class alone.
    """

    bins: Bins
    coarse: np.ndarray  # for each state of each feature, the state that its children see
    order: np.ndarray  # features, parents first
    parents: np.ndarray  # (features, most parents), padded with -1
    isolated: np.ndarray
    group_classes: np.ndarray
    prior: np.ndarray  # P(group)
    tables: np.ndarray  # each (contexts, states, groups), in `unit`s; the first parent changes fastest
    isolated_tables: np.ndarray  # each (states, classes)

    @classmethod
    def pack(
        cls,
        bins: Bins,
        structure: DAG,
        tables: Mapping[int, np.ndarray],
        isolated: np.ndarray,
        group_classes: np.ndarray,
        prior: np.ndarray,
        coarse: np.ndarray | None = None,
    ) -> Self:
        """Without `coarse`, children see their parents' own states."""
        parents = np.full((len(structure), max(map(len, structure.parents.values()))), -1)
        for feature, its_parents in structure.parents.items():
            parents[feature, : len(its_parents)] = its_parents
        if coarse is None:
            coarse = np.arange(bins.starts[-1]) - np.repeat(bins.starts[:-1], bins.sizes)
        flat = [
            np.concatenate([tables[at].ravel() for at in np.flatnonzero(which).tolist()] or [np.empty(0)])
            for which in (~isolated, isolated)
        ]
        order = np.array(list(structure))
        return cls(bins, coarse.astype(np.int32), order, parents, isolated, group_classes, prior, *flat)

    @cached_property
    def layout(self) -> Layout:
        sizes = self.bins.sizes
        isolated = self.isolated
        parent_sizes = np.maximum.reduceat(self.coarse, self.bins.starts[:-1]).astype(np.int64) + 1
        contexts = np.where(self.parents < 0, 1, parent_sizes[self.parents]).prod(axis=1)
        entries = contexts * sizes * np.where(isolated, self.classes, len(self.group_classes))
        ends = np.where(isolated, np.cumsum(entries * isolated), np.cumsum(entries * ~isolated))
        return Layout(sizes, parent_sizes, contexts, entries, ends - entries)

    @cached_property
    def floors(self) -> np.ndarray:
        """The least probability in the table of each feature that is not isolated."""
        floors = np.ones(len(self.order))
        floors[~self.isolated] = (
            np.minimum.reduceat(self.tables, self.layout.starts[~self.isolated]) * self.unit
        )
        return floors

    @property
    def unit(self) -> float:
        return 1 / WHOLE if self.tables.dtype == np.uint16 else 1.0

    @property
    def classes(self) -> int:
        return int(self.group_classes[-1]) + 1

    @property
    def class_prior(self) -> np.ndarray:
        return np.bincount(self.group_classes, self.prior)

    def parents_of(self, feature: int) -> list[int]:
        return [parent for parent in self.parents[feature].tolist() if parent >= 0]

    def coarse_of(self, feature: int) -> np.ndarray:
        return self.coarse[self.bins.starts[feature] : self.bins.starts[feature + 1]]

    def table(self, feature: int) -> np.ndarray:
        """Probabilities with the axes of a `BayesNet`: the feature, its group, its parents in order."""
        sizes, parent_sizes, _, entries, starts = self.layout
        span = slice(starts[feature], starts[feature] + entries[feature])
        flat = self.isolated_tables[span] if self.isolated[feature] else self.tables[span] * self.unit
        return flat.reshape(*parent_sizes[self.parents_of(feature)[::-1]], sizes[feature], -1).T.swapaxes(
            0, 1
        )


def compact(table: np.ndarray) -> np.ndarray:
    """Probabilities (contexts, states, groups) as whole parts of 65,535, none zero, that add up exactly."""
    parts = np.empty(table.shape, np.uint16)
    round_running_sums(table, parts)
    return parts
