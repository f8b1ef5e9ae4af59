"""`diffbayes score`."""

from typing import Annotated, Any

import typer

from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import (
    ApproximateOption,
    NetworkArgument,
    SchedulerOption,
    load_network,
    uses_engine,
)
from diffbayes.cli.table_options import (
    AllColumnsOption,
    EmptyRowsOption,
    KeepOption,
    OutputOption,
    TableArgument,
    VerbatimOption,
    reads_table,
)
from diffbayes.cli.terminal import compile_notice, note
from diffbayes.errors import FormatError


@reads_table
@uses_engine
@takes_evidence
def score(
    network: NetworkArgument,
    cases: TableArgument,
    target: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", metavar="VAR", help="A variable to answer. Repeatable. Default: all."),
    ] = None,
    output: OutputOption = None,
    keep: KeepOption = None,
    all_columns: AllColumnsOption = False,
    keep_empty: EmptyRowsOption = None,
    verbatim: VerbatimOption = False,
    network_encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the network file; --encoding is the table's.")
    ] = None,
    scheduler: SchedulerOption = None,
    approximate: ApproximateOption = False,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
    reading: Any,
) -> None:
    """Give the posteriors for each row of a table of cases.

    A column named after a variable holds findings, and an empty cell is unobserved. The output has the other
    columns, one column for each state of each target, and the natural log of the findings' probability.
    Evidence that is given in options holds for every row.
    """
    from diffbayes.cli.tables.reader import TableReader
    from diffbayes.cli.tables.rowwise import answer_rows
    from diffbayes.cli.tables.scoring import Scorer
    from diffbayes.data.schema import Schema
    from diffbayes.datafiles import open_table
    from diffbayes.inference import Engine

    try:
        net = load_network(network, network_encoding)
    except FormatError as error:
        error.reason = error.reason.replace("`encoding`", "`network_encoding`")
        raise
    targets = [net.variable(name, loose=True) for name in target or ()]
    with open_table(cases, reading) as table, compile_notice():
        reader = TableReader(Schema.of_network(net), table, "variable", keep or ())
        for name in (reader.columns[v] for v in targets if v in reader.columns):
            note(f"The column {name!r} counts as findings on that target; --keep {name!r} leaves it unread.")
        kept = table.names if all_columns else reader.others
        engine = Engine(net, **limits, approximate=approximate)
        scorer = Scorer(engine, reader, targets or net.variables, kept, given.parsed(net))
        answer_rows(table, scorer, network, output, keep_empty, verbatim, scheduler)
