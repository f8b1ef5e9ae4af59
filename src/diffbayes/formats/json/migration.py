"""Documents of earlier versions, brought up to the present one. The classifiers add a step of their own."""

from contextlib import suppress
from typing import Any


def migrate(content: dict[str, Any], version: int) -> None:
    """In place. Whatever is damaged is left for the readers to name."""
    if version < 3:
        _open_all_ends(content)
        with suppress(TypeError, KeyError, ValueError, ZeroDivisionError, OverflowError):
            _add_support(content["variables"])


def _add_support(entries: list[dict[str, Any]]) -> None:
    """Each table had the same rows, so what one has beyond the least is its prior's, alike in all columns."""
    tables = [(entry, entry["experience"]["table"]) for entry in entries if "experience" in entry]
    rows = min(sum(table) for _, table in tables)
    for entry, table in tables:
        prior = min((sum(table) - rows) / len(table), *table)
        entry["support"] = {"table": [count - prior for count in table]}


def _open_all_ends(content: dict[str, Any]) -> None:
    """Up to version 2, the first and the last interval took any number beyond `low` and `high`."""
    for entries, key in ((content.get("variables"), "intervals"), (content.get("columns"), "range")):
        for entry in entries if isinstance(entries, list) else ():
            intervals = entry.get(key) if isinstance(entry, dict) else None
            if isinstance(intervals, dict) and intervals.keys() & {"low", "high"}:
                intervals["open_ends"] = "both"
