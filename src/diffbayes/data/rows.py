"""Coded rows that keep the numbers behind their intervals, and which of their cells were set."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from diffbayes.kernels.rows import CodedRows

_Rows = TypeVar("_Rows", bound=CodedRows)


@dataclass(frozen=True)
class Rows(CodedRows):
    numbers: Mapping[int, np.ndarray]
    """By the position of each interval variable whose cells held numbers: those, with NaN if missing."""
    intervened: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By the position of each variable that an experiment has set: whether it did so in each row."""

    def reweighted(self, weights: np.ndarray) -> Self:
        return replace(super().reweighted(weights), **self._taken(weights > 0))

    def take(self, rows: Any) -> Self:
        states = np.ascontiguousarray(self.states[:, rows])
        return replace(self, states=states, weights=self.weights[rows], **self._taken(rows))

    def _taken(self, rows: Any) -> dict[str, Any]:
        return {name: {at: own[rows] for at, own in getattr(self, name).items()} for name in _BY_VARIABLE}

    def only(self, flags: np.ndarray) -> Self:
        """With no weight on the other rows."""
        return replace(self, weights=self.weights * flags)

    def reordered(self, order: Sequence[int]) -> Self:
        """With these variables."""
        parts: dict[str, Any] = {name: getattr(self, name) for name in _BY_VARIABLE}
        parts = {name: {at: own[v] for at, v in enumerate(order) if v in own} for name, own in parts.items()}
        return replace(self, states=self.states[order], sizes=self.sizes[order], **parts)

    def distinct(self, order: Iterable[int]) -> Self:
        """Without the numbers, in which rows of the same states differ."""
        if not self.intervened:
            return replace(super().distinct(order), numbers={})
        order = list(order)
        count = len(self.sizes)
        flags = {v: self.intervened[v] for v in order if v in self.intervened}
        sizes = np.append(self.sizes, [2] * len(flags))
        wide = CodedRows(np.vstack([self.states, *flags.values()]), sizes, self.weights)
        wide = wide.distinct([*order, *range(count, len(sizes))])
        flags = dict(zip(flags, wide.states[count:] > 0, strict=True))
        return replace(self, states=wide.states[:count], weights=wide.weights, numbers={}, intervened=flags)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        by_variable = (
            {v: np.concatenate([getattr(own, name)[v] for own in parts]) for v in getattr(parts[0], name)}
            for name in _BY_VARIABLE
        )
        weights = np.concatenate([own.weights for own in parts])
        return cls(np.hstack([own.states for own in parts]), parts[0].sizes, weights, *by_variable)


_BY_VARIABLE = ("numbers", "intervened")


def intervened(rows: CodedRows) -> Mapping[int, np.ndarray]:
    return rows.intervened if isinstance(rows, Rows) else {}


def natural(rows: _Rows, variable: int) -> _Rows:
    """The rows that teach a variable's distribution. Those in which it was set get no weight."""
    flags = intervened(rows).get(variable)
    return rows if flags is None else replace(rows, weights=rows.weights * ~flags)


def views(rows: CodedRows) -> np.ndarray:
    """For each variable, a number for its `natural` rows: 0 for all, and from 1 if it was ever set."""
    numbers = np.zeros(len(rows.sizes), np.int64)
    numbers[sorted(intervened(rows))] = 1 + np.arange(len(intervened(rows)))
    return numbers


def regimes(rows: CodedRows) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each group of variables that were set together, perhaps an empty one, with the flags of its rows."""
    if not (flags := intervened(rows)):
        yield [], np.ones(len(rows), bool)
        return
    keys = np.ascontiguousarray(np.packbits(list(flags.values()), axis=0).T)
    _, firsts, places = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), True, True)
    for at, first in enumerate(firsts):
        yield [v for v, own in flags.items() if own[first]], places == at


def with_regime(rows: _Rows) -> _Rows:
    """With one more variable, the last, whose states are the `regimes`."""
    states = np.zeros(len(rows), rows.states.dtype)
    for at, (_, flags) in enumerate(regimes(rows)):
        states[flags] = at
    return replace(
        rows, states=np.vstack([rows.states, states]), sizes=np.append(rows.sizes, states.max() + 1)
    )
