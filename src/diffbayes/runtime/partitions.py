"""Data in parts, in this process or on Dask: the same calls serve both."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from diffbayes.runtime.threads import single_threaded

Item = TypeVar("Item")
Result = TypeVar("Result")


def is_partitioned(frame: object) -> bool:
    return hasattr(type(frame), "to_delayed")


def as_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` without threads of its own: Dask already runs one task for each core."""
    with single_threaded():
        return function(*arguments)


class _Constant:
    """Hides a value from Dask, which would otherwise walk through it in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def constant(value: Any) -> Any:
    """A Dask task that returns `value`. Unlike scattered data, it outlives the loss of its worker."""
    import dask

    return dask.delayed(_Constant(value))()


class Partitions:
    """Parts of a data set. On Dask they are tasks, which are run again if a worker is lost."""

    def __init__(self, parts: Iterable[Any], on_dask: bool = False) -> None:
        self._parts = list(parts)
        self._on_dask = on_dask

    @classmethod
    def of(cls, frame: Any) -> "Partitions":
        return cls(frame.to_delayed(), on_dask=True) if is_partitioned(frame) else cls([frame])

    @classmethod
    def holding(cls, parts: Iterable[Any], on_dask: bool) -> "Partitions":
        """Parts that are at hand here, sent to Dask's workers if `on_dask`."""
        empty = cls([], on_dask)
        return cls(map(empty.shared, parts), on_dask)

    def shared(self, value: Any) -> Any:
        """`value` as an argument for `map` and `gather` that each worker fetches once."""
        return constant(value).persist() if self._on_dask else value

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

        held = [a if dask.is_dask_collection(a) else constant(a) for a in arguments]
        return [dask.delayed(as_worker)(function, part, *held) for part in self._parts]


def map_in_order(client: Any, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a Dask client's workers, with few enough items under way that memory stays bounded."""
    shipped = client.submit(_Constant(function), pure=False)
    under_way: deque[Any] = deque()
    most = 2 * sum(client.nthreads().values()) + 1
    for item in items:
        under_way.append(client.submit(_apply, shipped, _Constant(item), pure=False))
        if len(under_way) >= most:
            yield under_way.popleft().result()
    while under_way:
        yield under_way.popleft().result()


def _apply(function: Callable[[Item], Result], item: _Constant) -> Result:
    return as_worker(function, item())


def workers_see(client: Any, paths: Sequence[Path]) -> bool:
    """Whether every worker finds at these absolute paths what this process does."""
    own = _fingerprints(paths)
    return None not in own and all(found == own for found in client.run(_fingerprints, paths).values())


def _fingerprints(paths: Sequence[Path]) -> list[tuple[int, int] | None]:
    """An older copy on a worker's own disk must not pass for the file."""

    def fingerprint(path: Path) -> tuple[int, int] | None:
        if not os.access(path, os.R_OK | os.W_OK if os.path.isdir(path) else os.R_OK):
            return None
        return path.stat().st_size, path.stat().st_mtime_ns

    return list(map(fingerprint, paths))
