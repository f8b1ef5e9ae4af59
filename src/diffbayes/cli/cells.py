"""`diffbayes impute` and `diffbayes surprise`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.options import NetworkArgument, SchedulerOption, load_network, uses_engine
from diffbayes.cli.table_options import (
    AllColumnsOption,
    KeepOption,
    OutputOption,
    TableArgument,
    VerbatimOption,
    reads_table,
)
from diffbayes.cli.terminal import compile_notice

if TYPE_CHECKING:
    from diffbayes.cli.tables.reader import TableReader
    from diffbayes.datafiles import TableFile
    from diffbayes.inference import Engine

_EmptyRowsOption = Annotated[
    bool, typer.Option("--keep-empty-rows", help="Answer a row of empty cells too, and do not pass over it.")
]


@reads_table
@uses_engine
def impute(
    network: NetworkArgument,
    cases: TableArgument,
    output: OutputOption = None,
    keep: KeepOption = None,
    keep_empty: _EmptyRowsOption = False,
    verbatim: VerbatimOption = False,
    scheduler: SchedulerOption = None,
    *,
    limits: dict[str, Any],
    reading: Any,
) -> None:
    """Fill each empty cell of a table from the rest of its row: the likeliest state, or a number's mean."""
    from diffbayes.cli.tables.cellwise import Imputer
    from diffbayes.cli.tables.rowwise import answer_rows

    with _opened(network, cases, keep, limits, reading) as (engine, table, reader):
        task = Imputer(engine, reader, table.names)
        answer_rows(table, task, network, output, keep_empty, verbatim, scheduler)


@reads_table
@uses_engine
def surprise(
    network: NetworkArgument,
    cases: TableArgument,
    output: OutputOption = None,
    keep: KeepOption = None,
    all_columns: AllColumnsOption = False,
    keep_empty: _EmptyRowsOption = False,
    verbatim: VerbatimOption = False,
    scheduler: SchedulerOption = None,
    *,
    limits: dict[str, Any],
    reading: Any,
) -> None:
    """Say how unexpected each cell of a table is, given the rest of its row.

    The output has the columns that are not variables; -log P(cell | rest of the row) for each variable; the
    name of the strangest; and the row's mean, which does not favour rows with empty cells.
    """
    from diffbayes.cli.tables.cellwise import Doubter
    from diffbayes.cli.tables.rowwise import answer_rows

    with _opened(network, cases, keep, limits, reading) as (engine, table, reader):
        task = Doubter(engine, reader, table.names if all_columns else reader.others)
        answer_rows(table, task, network, output, keep_empty, verbatim, scheduler)


@contextmanager
def _opened(
    network: str, cases: str, keep: list[str] | None, limits: dict[str, Any], reading: Any
) -> Iterator[tuple["Engine", "TableFile", "TableReader"]]:
    from diffbayes.cli.tables.reader import TableReader
    from diffbayes.data.schema import Schema
    from diffbayes.datafiles import open_table
    from diffbayes.inference import Engine

    net = load_network(network)
    with open_table(cases, reading) as table, compile_notice():
        reader = TableReader(Schema.of_network(net), table, "variable", keep or ())
        yield Engine(net, **limits), table, reader
