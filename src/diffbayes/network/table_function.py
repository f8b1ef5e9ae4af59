"""Calling a function that gives a table's rows: which argument is which parent, and what intervals are."""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn, Self

from diffbayes.errors import NetworkError, listed
from diffbayes.labels import Label, Labels, meaning
from diffbayes.network.intervals import IntervalLabels

_End = tuple[float, int]
"""A number, and -1, 0 or 1 for just below it, itself or just above it."""


class IntervalName(str):
    """The name of an interval. It is ordered as its numbers are, and never as text."""

    _ends: tuple[_End, _End]
    _labels: IntervalLabels

    @classmethod
    def at(cls, labels: IntervalLabels, position: int) -> Self:
        intervals = labels.intervals
        edges = [-math.inf, *intervals.cuts.tolist(), math.inf]
        low = (edges[position], int(intervals.right_closed))
        high = (edges[position + 1], int(intervals.right_closed) - 1)
        if intervals.whole and position > 0:
            low = (math.floor(low[0]) + 1 if low[1] else math.ceil(low[0]), 0)
        if intervals.whole and position < len(intervals) - 1:
            high = (math.ceil(high[0]) - 1 if high[1] else math.floor(high[0]), 0)
        name = cls(labels.labels[position])
        name._ends = (low, high)
        name._labels = labels
        return name

    def _compare(self, holds: Callable[[Any, Any], bool], other: object) -> bool:
        if isinstance(other, IntervalName):
            ends = other._ends
        elif isinstance(other, str) and other in self._labels.positions:  # a step on its own scale
            return holds(self._labels.positions[self], self._labels.positions[other])
        elif (number := self._labels.intervals.number(other)) is not None:
            ends = ((number, 0), (number, 0))
        else:
            raise TypeError(f"the interval {self!r} cannot be compared with {other!r}")
        outcomes = {holds(own, theirs) for own in self._ends for theirs in ends}
        if len(outcomes) > 1:
            raise ValueError(
                f"the interval {self!r} overlaps {other!r}, so their order depends on the values in it; "
                "add a cut there, or give the variable a `formula`"
            )
        return outcomes.pop()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Real):  # true of an interval that holds this one value
            return self >= other and self <= other
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other if isinstance(other, Real) else str.__ne__(self, other)

    __hash__ = str.__hash__

    def __lt__(self, other: object) -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: object) -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: object) -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: object) -> bool:
        return self._compare(operator.ge, other)

    def _refuse_arithmetic(self, other: object) -> NoReturn:
        raise TypeError(
            f"{self!r} is an interval, not a number; for arithmetic, give the variable a `formula`"
        )

    def __add__(self, other: object) -> str:
        return str(self) + other if type(other) is str else self._refuse_arithmetic(other)

    __mul__ = __rmul__ = _refuse_arithmetic


def arguments(labels: Labels) -> Sequence[Label]:
    """What a function gets for each state."""
    if isinstance(labels, IntervalLabels):
        return [IntervalName.at(labels, at) for at in range(len(labels.labels))]
    return labels.labels


def in_order(function: Callable[..., Any], parents: Sequence[Label], variable: Label) -> Callable[..., Any]:
    """As a function of the parents in their order. Its arguments are bound by name where they name them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a built-in without a signature
        return function
    names = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    spelled = {meaning(name): name for name in names}
    own = [p if p in names else spelled.get(meaning(str(p).replace(" ", "_"))) for p in parents]
    if None in own or len(set(own)) < len(own):
        if misplaced := [name for at, name in enumerate(own) if name and names.index(name) != at]:
            raise NetworkError(
                f"the function for {variable!r} has {listed(misplaced)} in another place than among the "
                f"parents {tuple(parents)}; name every argument as its parent, or give them in that order",
                variable,
            )
        return function
    positional = [each.name for each in parameters if each.kind == each.POSITIONAL_ONLY and each.name in own]

    def by_name(*states: Label) -> Any:
        given = dict(zip(map(str, own), states, strict=True))
        return function(*[given.pop(name) for name in positional], **given)

    return by_name
