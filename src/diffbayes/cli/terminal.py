"""What commands print. Results go to standard output; notes and progress to standard error."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from diffbayes.network.numeric.spread import Between

if TYPE_CHECKING:
    import pandas as pd

_BAR_WIDTH = 24
_WIDEST_COLUMN = 60


def printable(value: object) -> str:
    """The value as text, with escapes for what could steer the terminal and for what its encoding lacks."""
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]], digits: int = 4) -> None:
    """Aligned columns; floats get significant `digits`. One very long cell does not widen its column."""
    rows = list(rows)
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in range(len(header))]
    lines = [
        [
            f"{cell:.{digits}g}" if isinstance(cell, float) else printable(cell).replace("\n", "\\n")
            for cell in row
        ]
        for row in (header, *rows)
    ]
    widths = [min(_WIDEST_COLUMN, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = zip(line, pads, numeric, strict=True)
        print("  ".join(pad + cell if right else cell + pad for cell, pad, right in cells).rstrip())


def bar(share: float) -> str:
    """A share between 0 and 1 as a bar, to an eighth of a character where the output can show that."""
    whole, eighths = divmod(round(share * _BAR_WIDTH * 8), 8)
    if not (sys.stdout.encoding or "utf").lower().startswith("utf"):
        return "#" * whole
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float | None], None]]:
    """Gives `report(done, total)`. The bar appears at the first report, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = display.add_task(printable(description), total=None)

    def report(done: float, total: float | None) -> None:
        display.start()
        display.update(task, completed=done, total=total)

    try:
        yield report
    finally:
        display.stop()


def print_frame(frame: "pd.DataFrame", headline: str, top: int, as_json: bool) -> None:
    shown = frame.head(top or len(frame))
    if as_json:
        print_json(json_values({**frame.attrs, "rows": shown.to_dict("records")}))
        return
    print(printable(headline))
    print_table(list(shown.columns), shown.itertuples(index=False))
    if len(shown) < len(frame):
        print(f"... and {len(frame) - len(shown):,} more; see --top")


def json_values(value: Any) -> Any:
    """JSON has no infinity, which is the weight of a finding that settles the matter: it becomes text."""
    if isinstance(value, dict):
        return {str(key): json_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [json_values(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    is_text = isinstance(value, Between | date | timedelta)
    return str(value) if is_text or (isinstance(value, float) and not math.isfinite(value)) else value
