"""Values that are costly to make, and seldom read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from diffbayes.labels import Label

_Value = TypeVar("_Value")


class OnDemand(Mapping[Label, _Value]):
    """A value for each of `variables`. One that is not `ready` is made when it is first read."""

    def __init__(
        self, variables: Iterable[Label], ready: Mapping[Label, _Value], make: Callable[[Label], _Value]
    ) -> None:
        self._values = {v: ready.get(v) for v in variables}
        self._make = make

    def __getitem__(self, variable: Label) -> _Value:
        if (value := self._values[variable]) is None:
            value = self._values[variable] = self._make(variable)
        return value

    def __contains__(self, variable: object) -> bool:
        return variable in self._values

    def __iter__(self) -> Iterator[Label]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
