"""How much memory this process can count on."""

from functools import cache

_UNKNOWN_MEMORY = 4 << 30  # that of a small machine, for a system that does not tell


@cache
def machine_memory() -> int:
    """The machine's memory in bytes, or the limit of the process's container or cgroup if that is less."""
    import proclimits

    if budget := proclimits.get_memory_budget():
        return budget.limit
    return proclimits.get_machine_memory_bytes() or _UNKNOWN_MEMORY
