"""How much memory this process can count on."""

from functools import cache

import proclimits
import psutil


@cache
def machine_memory() -> int:
    """The machine's memory in bytes, or the limit of the process's container or cgroup if that is less."""
    budget = proclimits.get_memory_budget()
    return int(psutil.virtual_memory().total) if budget is None else budget.limit
