"""Data in parts, in this process or on Dask: the same calls serve both."""

from collections.abc import Callable, Iterable
from typing import Any

from diffbayes.runtime.threads import single_threaded


def is_partitioned(frame: object) -> bool:
    return hasattr(frame, "to_delayed")


def as_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` without threads of its own: Dask already runs one task for each core."""
    with single_threaded():
        return function(*arguments)


class Partitions:
    """Parts of a data set. On Dask they are tasks, which are run again if a worker is lost."""

    def __init__(self, parts: Iterable[Any], on_dask: bool = False) -> None:
        self._parts, self._on_dask = list(parts), on_dask

    @classmethod
    def of(cls, frame: Any) -> "Partitions":
        return cls(frame.to_delayed(), on_dask=True) if is_partitioned(frame) else cls([frame])

    @classmethod
    def holding(cls, parts: Iterable[Any], on_dask: bool) -> "Partitions":
        """Parts that are at hand here, sent to Dask's workers if `on_dask`."""
        empty = cls([], on_dask)
        return cls(map(empty.shared, parts), on_dask)

    def shared(self, value: Any) -> Any:
        """`value` as an argument for `map` and `gather` that is sent to each worker once, however often used."""
        if not self._on_dask:
            return value
        import dask

        # A task that returns it, unlike scattered data, outlives the loss of its worker.
        return dask.delayed(_Constant(value))().persist()

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Partitions":
        """`function(part, *arguments)` for each part, kept where it is computed."""
        if not self._on_dask:
            return Partitions(function(part, *arguments) for part in self._parts)
        import dask

        return Partitions(dask.persist(*self._tasks(function, arguments)), on_dask=True)

    def gather(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`function(part, *arguments)` for each part, brought here."""
        if not self._on_dask:
            return [function(part, *arguments) for part in self._parts]
        import dask

        return list(dask.compute(*self._tasks(function, arguments)))

    def _tasks(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        import dask

        held = [a if dask.is_dask_collection(a) else dask.delayed(_Constant(a))() for a in arguments]
        return [dask.delayed(as_worker)(function, part, *held) for part in self._parts]


class _Constant:
    """Hides a value from Dask, which would otherwise walk through it in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value
