"""Tables that are costly to make, and seldom read."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from diffbayes.labels import Label


class TablesOnDemand(Mapping[Label, np.ndarray]):
    """A table for each of `variables`. One that is not `ready` is made when it is first read."""

    def __init__(
        self,
        variables: Iterable[Label],
        ready: Mapping[Label, np.ndarray],
        make: Callable[[Label], np.ndarray],
    ) -> None:
        self._tables = {v: ready.get(v) for v in variables}
        self._make = make

    def __getitem__(self, variable: Label) -> np.ndarray:
        if (table := self._tables[variable]) is None:
            table = self._tables[variable] = self._make(variable)
        return table

    def __contains__(self, variable: object) -> bool:
        return variable in self._tables

    def __iter__(self) -> Iterator[Label]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)
