"""How much memory this process can count on."""

from functools import cache
from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def machine_memory() -> int:
    """The machine's memory in bytes, or the container's if that is less."""
    total = int(psutil.virtual_memory().total)
    try:
        return min(total, int(_CONTAINER_LIMIT.read_text()))
    except (OSError, ValueError):  # not in a container, or its limit is "max"
        return total
