"""From probabilities to one class: the most probable, by a threshold, or at the least expected cost."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from diffbayes.network import Label, Labels

Threshold: TypeAlias = float | Mapping[Label, float] | None
Costs: TypeAlias = Mapping[Label, float] | None


class DecisionRule(NamedTuple):
    threshold: tuple[int, float] | None = None  # a class, and the probability from which it is chosen
    costs: np.ndarray | None = None  # (true class, chosen class)

    @classmethod
    def of(cls, classes: np.ndarray, threshold: Threshold, costs: Costs) -> Self:
        labels = Labels(classes.tolist(), "class")
        if threshold is not None and costs is not None:
            raise ValueError("give a threshold or costs, not both")
        if threshold is not None:
            return cls(threshold=_checked_threshold(labels, threshold))
        return cls(costs=None if costs is None else _cost_matrix(labels, costs))

    def choose(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Each row's class, as a position; the first if several tie."""
        if self.costs is not None:
            return (np.exp(log_probabilities) @ self.costs).argmin(axis=1)
        if self.threshold is None:
            return log_probabilities.argmax(axis=1)
        chosen, least = self.threshold
        others = log_probabilities.copy()
        others[:, chosen] = -np.inf
        return np.where(np.exp(log_probabilities[:, chosen]) >= least, chosen, others.argmax(axis=1))


def _checked_threshold(classes: Labels, threshold: float | Mapping[Label, float]) -> tuple[int, float]:
    if not isinstance(threshold, Mapping):
        if len(classes.labels) != 2:
            raise ValueError(
                f"with {len(classes.labels)} classes, give the threshold as {{class: probability}}"
            )
        threshold = {classes.labels[1]: threshold}
    if len(threshold) != 1:
        raise ValueError(f"a threshold is for one class, not {len(threshold)}; for several, give costs")
    ((label, least),) = threshold.items()
    if not (isinstance(least, Real) and 0 <= float(least) <= 1):
        raise ValueError(f"the threshold of {label!r} must be a probability from 0 to 1, not {least!r}")
    return classes.index(label), float(least)


def _cost_matrix(classes: Labels, costs: Mapping[Label, float]) -> np.ndarray:
    if not isinstance(costs, Mapping):
        raise TypeError(f"costs must map a class or a (true, predicted) pair to a number, not be {costs!r}")
    matrix = 1 - np.eye(len(classes.labels))
    for key, cost in sorted(costs.items(), key=lambda item: isinstance(item[0], tuple)):  # pairs overrule
        if not (isinstance(cost, Real) and math.isfinite(cost)):
            raise ValueError(f"the cost of {key!r} must be a finite number, not {cost!r}")
        if isinstance(key, tuple) and len(key) == 2:
            matrix[classes.index(key[0]), classes.index(key[1])] = cost
        elif cost < 0:
            raise ValueError(f"the cost of missing {key!r} must not be negative, but is {cost!r}")
        else:
            matrix[classes.index(key)] *= cost
    return matrix
