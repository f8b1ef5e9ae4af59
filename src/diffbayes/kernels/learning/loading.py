"""The time that this process has spent on compiling and loading kernels, which is no part of a search's."""

from numba.core import event

_timer = event.TimingListener()
event.register("numba:compiler_lock", _timer)


def loading_seconds() -> float:
    return _timer.duration if _timer.done else 0.0
