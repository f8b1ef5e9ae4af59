"""The likelihood of rows under a regression, its gradients, and the information in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.labels import Label
from diffbayes.network.regression.laws import Multinomial

if TYPE_CHECKING:
    from diffbayes.data.rows import Rows
    from diffbayes.network.nodes.regression import Regression

_STEP = 1e-6
_ROWS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Family:
    """Rows that have a variable and all its parents."""

    child: np.ndarray
    """Its numbers, or else its states."""
    values: dict[Input, np.ndarray]
    weights: np.ndarray

    @classmethod
    def of(cls, rows: "Rows", positions: dict[Label, int], child: Input, parents: tuple[Label, ...]) -> Self:
        values = {}
        is_kept = rows.weights > 0
        for v in (child.variable, *parents):
            values[Input(v, True)] = states = rows.states[positions[v]]
            is_kept &= states >= 0
            if positions[v] in rows.numbers:
                values[Input(v)] = rows.numbers[positions[v]]
                is_kept &= ~np.isnan(values[Input(v)])
        whole = cls(values[child], values, rows.weights)
        return whole if is_kept.all() else whole.take(is_kept)

    def take(self, rows: Any) -> Self:
        return type(self)(
            self.child[rows], {v: own[rows] for v, own in self.values.items()}, self.weights[rows]
        )

    def blocks(self) -> Iterator[Self]:
        return (self.take(slice(at, at + _ROWS_AT_ONCE)) for at in range(0, len(self), _ROWS_AT_ONCE))

    def __len__(self) -> int:
        return len(self.weights)

    def predicted(self, node: "Regression") -> list[np.ndarray]:
        return [np.broadcast_to(each(self.values), len(self)) for each in node.predictors]

    def log_likelihood(self, node: "Regression") -> float:
        return float(self.weights @ node.law.log_density(self.child, *self.predicted(node)))

    def designs(self, node: "Regression") -> list[np.ndarray]:
        if isinstance(node.law, Multinomial):  # whose predictors have the same terms
            return [node.predictors[0].design(self.values, len(self))] * len(node.predictors)
        return [each.design(self.values, len(self)) for each in node.predictors]


def row_slopes(
    node: "Regression", family: Family, predicted: list[np.ndarray]
) -> tuple[np.ndarray, list, list]:
    """Each row's log density, and its slopes by each predictor and by each number of the law's shape."""
    law = node.law
    logs = law.log_density(family.child, *predicted)
    moved = (law.with_shape(law.shape + step) for step in _STEP * np.eye(len(law.shape)))
    by_shape = [(each.log_density(family.child, *predicted) - logs) / _STEP for each in moved]
    return logs, law.slopes(family.child, *predicted), by_shape


def row_gradients(node: "Regression", family: Family) -> np.ndarray:
    """(rows, coefficients), of each row's log density."""
    _, by_predictor, by_shape = row_slopes(node, family, family.predicted(node))
    parts = (design * own[:, None] for design, own in zip(family.designs(node), by_predictor, strict=True))
    return np.column_stack([*parts, *by_shape])


def information(node: "Regression", family: Family) -> np.ndarray:
    """The precision of the coefficients that one of these rows gives, on average."""
    gradients = row_gradients(node, family) * np.sqrt(family.weights / family.weights.sum())[:, None]
    return gradients.T @ gradients
