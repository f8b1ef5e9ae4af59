"""The Markov network."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError
from diffbayes.labels import Label, distinct_labels
from diffbayes.network.base import Network, checked_states, checked_table, frozen


class MarkovNet(Network):
    """A product of non-negative factors, kept unnormalised. Immutable.

    `states` maps every variable to its labels. Each factor is a scope and a table with those axes.

    >>> MarkovNet({"a": [0, 1], "b": [0, 1]}, [(["a", "b"], [[3, 1], [1, 3]])])
    <MarkovNet: 2 variables, 1 factors, 4 table entries>
    """

    def __init__(
        self, states: Mapping[Label, Iterable[Label]], factors: Iterable[tuple[Iterable[Label], ArrayLike]]
    ) -> None:
        labels = {v: checked_states(states[v], v) for v in distinct_labels(states, "variables")}
        checked = []
        for number, (variables, values) in enumerate(factors):
            scope = distinct_labels(variables, f"variables of factor {number}")
            for v in scope:
                if v not in labels:
                    raise NetworkError(f"factor {number} has an unknown variable {v!r}", v)
            table = checked_table(values, f"factor {number}")
            shape = tuple(len(labels[v]) for v in scope)
            if table.shape != shape:
                raise NetworkError(f"factor {number} has shape {table.shape}, but {scope} need shape {shape}")
            checked.append((scope, frozen(table)))
        super().__init__(labels, checked)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self.states), self.factors)

    def __repr__(self) -> str:
        entries = sum(table.size for _, table in self.factors)
        return (
            f"<MarkovNet: {len(self.variables):,} variables, {len(self.factors):,} factors, "
            f"{entries:,} table entries>"
        )
