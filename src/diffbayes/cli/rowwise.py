"""What `score` and `predict` share: each row in gives one row out."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diffbayes.cli.options import scheduler_client
from diffbayes.cli.terminal import note, progress_bar
from diffbayes.runtime.partitions import map_in_order

if TYPE_CHECKING:
    from diffbayes.cli.tables.rowwise import Task
    from diffbayes.datafiles import TableFile

AllColumnsOption = Annotated[
    bool,
    typer.Option("--all-columns", help="Copy every input column to the output, also those that were read."),
]
EmptyRowsOption = Annotated[
    bool | None,
    typer.Option(
        "--keep-empty-rows/--skip-empty-rows",
        help="Whether a row of empty cells is answered. Default: only if no column is passed through.",
    ),
]
VerbatimOption = Annotated[
    bool, typer.Option("--verbatim", help="In CSV, put no ' before text that a spreadsheet would run.")
]


def answer_rows(
    table: "TableFile",
    task: "Task",
    source: str,
    output: Path | None,
    keep_empty: bool | None,
    verbatim: bool,
    scheduler: str | None,
) -> None:
    """Stream `table` through `task`. `source` is the file of the network or model."""
    from diffbayes.cli.tables.rowwise import chunks_to_answer, write_answers
    from diffbayes.datafiles import write_table
    from diffbayes.errors import counted, listed

    with (
        scheduler_client(scheduler) as client,
        write_table(output, [source, table.path], verbatim) as write,
        progress_bar(table.path) as report,
    ):
        if task.match.others:
            note(f"Passing through, unread: {listed(task.match.others, most=100)}.")
        # Rows that scroll past on the terminal would tear the bar.
        shown = None if output is None and sys.stdout.isatty() else report
        chunks = chunks_to_answer(table, task, keep_empty, shown)
        rows = write_answers(
            map(task, chunks) if client is None else map_in_order(client, task, chunks), write
        )
    if output is not None:
        note(f"Wrote {counted(rows, 'row')} to {output}.")
