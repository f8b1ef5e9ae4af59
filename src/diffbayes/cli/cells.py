"""`diffbayes impute` and `diffbayes surprise`."""

from typing import Any

from diffbayes.cli.options import NetworkArgument, SchedulerOption, load_network, uses_engine
from diffbayes.cli.table_options import (
    AllColumnsOption,
    EmptyRowsOption,
    KeepOption,
    OutputOption,
    TableArgument,
    VerbatimOption,
    reads_table,
)
from diffbayes.cli.terminal import compile_notice


@reads_table
@uses_engine
def impute(
    network: NetworkArgument,
    cases: TableArgument,
    output: OutputOption = None,
    keep: KeepOption = None,
    keep_empty: EmptyRowsOption = None,
    verbatim: VerbatimOption = False,
    scheduler: SchedulerOption = None,
    *,
    limits: dict[str, Any],
    reading: Any,
) -> None:
    """Fill each empty cell of a table from the rest of its row: the likeliest state, or a number's mean."""
    from diffbayes.cli.tables.cellwise import Imputer
    from diffbayes.cli.tables.reader import TableReader
    from diffbayes.cli.tables.rowwise import answer_rows
    from diffbayes.data.schema import Schema
    from diffbayes.datafiles import open_table
    from diffbayes.inference import Engine

    net = load_network(network)
    with open_table(cases, reading) as table, compile_notice():
        reader = TableReader(Schema.of_network(net), table, "variable", keep or ())
        task = Imputer(Engine(net, **limits), reader, table.names)
        answer_rows(table, task, network, output, keep_empty, verbatim, scheduler)


@reads_table
@uses_engine
def surprise(
    network: NetworkArgument,
    cases: TableArgument,
    output: OutputOption = None,
    keep: KeepOption = None,
    all_columns: AllColumnsOption = False,
    keep_empty: EmptyRowsOption = None,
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
    from diffbayes.cli.tables.reader import TableReader
    from diffbayes.cli.tables.rowwise import answer_rows
    from diffbayes.data.schema import Schema
    from diffbayes.datafiles import open_table
    from diffbayes.inference import Engine

    net = load_network(network)
    with open_table(cases, reading) as table, compile_notice():
        reader = TableReader(Schema.of_network(net), table, "variable", keep or ())
        task = Doubter(Engine(net, **limits), reader, table.names if all_columns else reader.others)
        answer_rows(table, task, network, output, keep_empty, verbatim, scheduler)
