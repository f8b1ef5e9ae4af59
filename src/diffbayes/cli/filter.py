"""`diffbayes filter`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.options import load_any, parse_size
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
def filter_steps(
    network: Annotated[str, typer.Argument(help="A dynamic network, as JSON or GeNIe's XDSL.")],
    steps: TableArgument,
    target: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", metavar="VAR", help="A variable to follow. Repeatable. Default: all."),
    ] = None,
    id: Annotated[str | None, typer.Option(metavar="COLUMN", help="Tells sequences apart.")] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Numbers the steps, rising. Those it skips are unobserved."),
    ] = None,
    complete: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VAR", help="Has a value at every step, which saves time and memory. Repeatable."
        ),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Go on from this JSON file if it exists, and write it at the end."),
    ] = None,
    chart: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the first sequence's posteriors, as .svg or .png."),
    ] = None,
    output: OutputOption = None,
    keep: KeepOption = None,
    all_columns: AllColumnsOption = False,
    keep_empty: EmptyRowsOption = None,
    verbatim: VerbatimOption = False,
    memory_limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Working memory, such as 2GB.")
    ] = None,
    *,
    reading: Any,
) -> None:
    """Follow a dynamic network through a table, in which each row is the next step.

    The output has the columns that are not variables, each target's posterior given the rows so far, and the
    natural log of the probability of the row's findings given the earlier ones.
    """
    from diffbayes.cli.tables.following import Follower, Trace
    from diffbayes.cli.tables.reader import TableReader
    from diffbayes.cli.tables.rowwise import answer_rows
    from diffbayes.data.schema import Schema
    from diffbayes.datafiles import open_table
    from diffbayes.runtime.overwrite import refuse_overwrite
    from diffbayes.temporal import DynamicNet

    if not isinstance(net := load_any(network), DynamicNet):
        raise ValueError(f"{network} holds no dynamic network; `score` answers rows that are independent")
    targets = (
        list(dict.fromkeys(net.first.variable(name, loose=True) for name in target or ())) or net.variables
    )
    options: dict[str, Any] = {"complete": [net.first.variable(name, loose=True) for name in complete or ()]}
    if memory_limit is not None:
        options["memory_limit"] = parse_size(memory_limit)
    written = [path for path in (output, state, chart) if path is not None]
    if len({path.resolve() for path in written}) < len(written):
        raise ValueError("--output, --state and --chart must be different files")
    for path in (path for path in (state, chart) if path is not None):
        refuse_overwrite(path, [network, steps])
        if not path.resolve().parent.is_dir():
            raise ValueError(f"{path.parent}: No such folder")
    trace = None if chart is None else Trace(chart, net, targets)
    with open_table(steps, reading) as table, compile_notice():
        id, time = (None if name is None else table.column(name) for name in (id, time))
        unread = [*(keep or ()), *(name for name in (id, time) if name is not None)]
        reader = TableReader(Schema.of_network(net.first), table, "variable", unread)
        follower = Follower(
            net, reader, targets, table.names if all_columns else reader.others, (id, time), options, trace
        )
        if state is not None and state.exists():
            follower.resume(state)
        answer_rows(table, follower, network, output, keep_empty, verbatim, None)
    if trace is not None:
        trace.save()
    if state is not None:
        follower.save(state)
