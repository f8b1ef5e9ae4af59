"""The training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from diffbayes.kernels.classifiers.binning import find_states
from diffbayes.kernels.classifiers.families import MIN_PROBABILITY
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discretization.column import SortedColumn

MAX_LINKED_CATEGORIES = 100
_MAX_CELLS_KEPT_SORTED = 1 << 23


class LabelledRows(CodedRows):
    """Coded features, and the class as the last variable."""

    @property
    def class_at(self) -> int:
        return len(self.sizes) - 1

    @property
    def labels(self) -> np.ndarray:
        return self.states[-1]

    @property
    def classes(self) -> int:
        return int(self.sizes[-1])


@dataclass(frozen=True)
class Sample:
    """Rows to learn from. All have weight."""

    values: np.ndarray  # (rows, features), as `Schema.values` gives them
    categories: Sequence[int | None]  # how many each feature has; None if it is numeric
    labels: np.ndarray
    classes: int
    weights: np.ndarray
    class_factors: np.ndarray | float = 1.0  # on the prior alone
    _sorted: dict[int, SortedColumn] = field(default_factory=dict)

    @property
    def features(self) -> range:
        return range(len(self.categories))

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    def prior(self, pseudo_count: float = 1.0) -> np.ndarray:
        """P(class), as the weights and the factors have it."""
        counts = np.bincount(self.labels, self.weights)
        weighted = counts * self.class_factors
        weighted = weighted * (self.total / weighted.sum()) + pseudo_count * (self.class_factors > 0)
        return (weighted / weighted.sum()).clip(MIN_PROBABILITY)

    @cached_property
    def isolated(self) -> np.ndarray:
        """Which features have so many categories that they may depend on the class alone."""
        most = min(MAX_LINKED_CATEGORIES, max(32, self.total / 5))
        return np.array([count is not None and count > most for count in self.categories])

    def column(self, feature: int) -> SortedColumn:
        column = self._sorted.get(feature) or SortedColumn.of(self.values[:, feature], self.weights)
        if self.values.size <= _MAX_CELLS_KEPT_SORTED:
            self._sorted[feature] = column
        return column

    def cuts(self, cut: Callable[[int], np.ndarray], feature: int) -> np.ndarray:
        """`cut(feature)` if the feature is numeric, else the cuts that give each category a state."""
        count = self.categories[feature]
        return cut(feature) if count is None else np.arange(1, count) - 0.5

    def states(self, feature: int, cuts: np.ndarray) -> np.ndarray:
        """The state of `feature` in each row; -1 if missing."""
        if column := self._sorted.get(feature):
            return column.states(cuts, len(self.values))
        states = np.empty((len(self.values), 1), np.int32)
        values = np.array(self.values[:, feature, None])
        find_states(values, np.append(cuts, np.inf), np.array([0, len(cuts) + 1]), states)
        return states[:, 0]

    def coded(self, cuts: Sequence[np.ndarray]) -> LabelledRows:
        states = np.empty((len(cuts) + 1, len(self.labels)), np.int32)
        for feature in self.features:
            states[feature] = self.states(feature, cuts[feature])
        states[-1] = self.labels
        return LabelledRows(states, np.array([*(len(each) + 1 for each in cuts), self.classes]), self.weights)
