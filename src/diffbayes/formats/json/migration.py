"""Documents of earlier versions, brought up to the present one. The classifiers add a step of their own."""

from typing import Any


def migrate(content: dict[str, Any], version: int) -> None:
    """In place. Whatever is damaged is left for the readers to name."""
    if version < 3:
        _open_all_ends(content)


def _open_all_ends(content: dict[str, Any]) -> None:
    """Up to version 2, the first and the last interval took any number beyond `low` and `high`."""
    for entries, key in ((content.get("variables"), "intervals"), (content.get("columns"), "range")):
        for entry in entries if isinstance(entries, list) else ():
            intervals = entry.get(key) if isinstance(entry, dict) else None
            if isinstance(intervals, dict) and intervals.keys() & {"low", "high"}:
                intervals["open_ends"] = "both"
