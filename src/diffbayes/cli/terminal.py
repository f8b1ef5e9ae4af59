"""What commands print. Results go to standard output; notes and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text


def printable(value: object) -> str:
    """The value as text, with control characters spelled out so that they cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns; floats get four significant digits. Cells are text, never Rich markup."""
    rows = list(rows)
    table = Table(box=None, pad_edge=False)
    for at, title in enumerate(header):
        numeric = any(isinstance(row[at], int | float) for row in rows)
        table.add_column(Text(printable(title)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:.4g}" if isinstance(cell, float) else printable(cell)) for cell in row))
    # Only a terminal has a width worth wrapping to.
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float | None], None]]:
    """Gives `report(done, total)`. The bar appears at the first report, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(printable(description), total=None)

    def report(done: float, total: float | None) -> None:
        bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield report
    finally:
        bar.stop()
