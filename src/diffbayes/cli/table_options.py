"""The options of every command that reads or writes a table."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from diffbayes.cli.options import SchedulerOption, option_group, scheduler_client
from diffbayes.cli.terminal import progress_bar
from diffbayes.errors import UnseenValueWarning

TableArgument = Annotated[
    str,
    typer.Argument(
        help="CSV, TSV or ARFF (also .gz), xlsx, Parquet, a folder of Parquet files, or - for standard input."
    ),
]
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        help="A .csv or .tsv (also .gz), .parquet or .xlsx file. Default: CSV on standard output.",
    ),
]
KeepOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Pass this column through unread, whatever its name. Repeatable."),
]
VerbatimOption = Annotated[
    bool, typer.Option("--verbatim", help="In CSV, put no ' before text that a spreadsheet would run.")
]
_Decimal = Literal["point", "comma"]
_Dates = Literal["day-first", "month-first", "year-first"]


def _read_options(
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of a text file, such as cp1252.")] = "utf-8",
    separator: Annotated[
        str | None, typer.Option(metavar="CHAR", help="Between cells. Default: comma, semicolon, tab or bar.")
    ] = None,
    header_row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The row with the column names, counted from 1.")
    ] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="The table has no names: call them 'column 1' and so on.")
    ] = False,
    skip_rows: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Pass over N rows below the header, such as units.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the first sheet.")] = None,
    decimal: Annotated[_Decimal | None, typer.Option(help="The decimal mark, for cells like 1,234.")] = None,
    dates: Annotated[_Dates | None, typer.Option(help="The order in dates like 01/02/2024.")] = None,
    century: Annotated[
        int | None,
        typer.Option(min=1000, max=9000, metavar="YEAR", help="The earliest year that two digits stand for."),
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Marks a missing value, as ? and NA do. Repeatable."),
    ] = None,
    not_missing: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Is a value and not missing, such as NA. Repeatable."),
    ] = None,
    exact_case: Annotated[
        bool, typer.Option("--exact-case", help="Keep Yes and yes apart, in new categories and in ids.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop at a value that the model does not know.")
    ] = False,
) -> Any:
    from diffbayes.datafiles import ReadOptions

    if strict:
        warnings.simplefilter("error", UnseenValueWarning)
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise ValueError(f"--separator takes one ASCII character or the word tab, not {separator!r}")
    return ReadOptions(
        encoding=encoding,
        separator=separator,
        header_row=header_row,
        no_header=no_header,
        skip_rows=skip_rows,
        sheet=sheet,
        century=century,
        decimal=decimal,
        dates=dates,
        missing=tuple(missing or ()),
        not_missing=tuple(not_missing or ()),
        exact_case=exact_case,
    )


reads_table = option_group("reading", _read_options)
"""Gives a command --encoding and its kin, as `ReadOptions` in its parameter `reading`."""


@reads_table
@contextmanager
def _stream(
    table: TableArgument,
    output: OutputOption = None,
    keep: KeepOption = None,
    all_columns: Annotated[
        bool, typer.Option("--all-columns", help="Copy the columns that were read to the output too.")
    ] = False,
    keep_empty: Annotated[
        bool | None,
        typer.Option("--keep-empty-rows/--skip-empty-rows", help="Whether a row of empty cells is answered."),
    ] = None,
    verbatim: VerbatimOption = False,
    scheduler: SchedulerOption = None,
    *,
    reading: Any,
) -> Iterator[Any]:
    from diffbayes.streaming import TableStream

    with scheduler_client(scheduler) as client, progress_bar(table) as report:
        yield TableStream(
            table,
            output,
            reading,
            keep=keep or (),
            all_columns=all_columns,
            keep_empty=keep_empty,
            verbatim=verbatim,
            client=client,
            # Rows that scroll past on the terminal would tear the bar.
            progress=None if output is None and sys.stdout.isatty() else report,
        )


streams_table = partial(option_group, "stream", _stream)
"""Gives a command a table, -o and their kin, as a `TableStream` in its parameter `stream`."""


def model_encoding(table: str | None, reading: Any) -> str | None:
    """With a table, --encoding is the table's. A network's default is whatever its format declares."""
    return None if table or reading.encoding == "utf-8" else reading.encoding
