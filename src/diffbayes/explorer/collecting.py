"""Handing the library's warnings to whoever made the request, in place of the terminal."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_OURS = r"diffbayes\."
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class _Collector:
    def __init__(self, show: Any) -> None:
        self._show = show

    def __call__(self, message: Warning | str, *details: Any, **named: Any) -> None:
        if (found := _collected.get()) is None:
            self._show(message, *details, **named)
        elif str(message) not in found:
            found.append(str(message))


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Those of this thread alone. `warnings.catch_warnings` would mix up requests that run side by side."""
    if not isinstance(warnings.showwarning, _Collector):
        warnings.showwarning = _Collector(warnings.showwarning)
    if not warnings.filters or getattr(warnings.filters[0][3], "pattern", None) != _OURS:
        warnings.filterwarnings("always", module=_OURS)  # the second asker needs a warning as well
    found: list[str] = []
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)
