"""`diffbayes discover`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.knowledge import KnowledgeOptions, takes_knowledge
from diffbayes.cli.table_options import TableArgument, chooses_columns, reads_table
from diffbayes.cli.terminal import compile_notice, note, print_table, progress_bar
from diffbayes.errors import FormatError, counted


@reads_table
@chooses_columns
@takes_knowledge
def discover(
    data: TableArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The network file to write. Only .json keeps everything.")
    ],
    weights: Annotated[str | None, typer.Option(metavar="COLUMN", help="How much each row counts.")] = None,
    frequency_weights: Annotated[
        bool | None,
        typer.Option(
            "--frequency-weights/--relative-weights",
            help="Whether weights are counts. Default: if all are whole.",
        ),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="orders, tabu or pc.")] = "orders",
    score: Annotated[
        str | None, typer.Option(metavar="NAME", help="sparse, which is the default, qnml, bic or bdeu.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The level of pc's tests. Default: 0.01.")] = None,
    max_cost: Annotated[float, typer.Option(metavar="N", help="Of a query, in multiply-adds.")] = 1e8,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Refuse a search that is estimated to take longer.")
    ] = 3600,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For every random choice.")] = 0,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")] = None,
    *,
    known: KnowledgeOptions,
    columns: dict[str, list[str]],
    reading: Any,
) -> None:
    """Learn a network from a table: cuts for its numbers and dates, arcs, and tables.

    It prints each variable's parents. A parent in brackets could as well be a child: the data do not tell.
    """
    from diffbayes.cli.tables.cases import row_weights
    from diffbayes.cli.tables.columns import chosen_columns, describe_columns, learned_columns
    from diffbayes.cli.tables.totals import without_totals
    from diffbayes.datafiles import open_table
    from diffbayes.formats.files import format_of
    from diffbayes.learning import learn_network
    from diffbayes.runtime.overwrite import refuse_overwrite
    from diffbayes.storage import save

    format_of(output, None)
    refuse_overwrite(output, filter(None, [data, known.path, known.start]))
    output.parent.stat()  # before the work, not after it
    with open_table(data, reading) as table, progress_bar(f"Reading {data}") as report:
        ignore, categorical, numeric = chosen_columns(table, **columns)
        weights = None if weights is None else table.column(weights)
        (chunk,) = without_totals(table, [table.whole(report)])
    if not len(chunk):
        raise FormatError("the table has a header but no rows", table.path)
    names = [name for name in table.names if name != weights and name not in ignore]
    frame, notation, missing_words = learned_columns(chunk, names, categorical, numeric)
    if frame.columns.empty:
        raise FormatError("there is no column to learn from", table.path)
    note(f"{counted(len(frame), 'row')}, {counted(int(frame.isna().sum().sum()), 'missing value')}.")
    describe_columns(frame, missing_words)

    options = known.about(list(frame.columns), notation["left_out"])
    options |= {"weights": row_weights(chunk, weights), "frequency_weights": frequency_weights}
    options |= {"method": method.lower(), "score": score, "alpha": alpha, "seed": seed, "threads": threads}
    with compile_notice(), progress_bar("Searching") as report:
        report(0, 1)
        net = learn_network(
            frame,
            keep=list(frame.columns),
            max_cost=max_cost,
            time_limit=time_limit,
            progress=report,
            **options,
        )
    save(net.replace(notation=notation), output)
    print_table(
        ["variable", "states", "parents"],
        [
            [
                v,
                len(net.states[v]),
                ", ".join(f"[{u}]" if (u, v) in net.undecided else u for u in net.parents[v]),
            ]
            for v in net.variables
        ],
    )
    arcs = f"{counted(len(net.dag.arcs), 'arc')}, {len(net.undecided):,} of them [undecided]"
    note(f"Wrote {output}: {counted(len(net.variables), 'variable')} and {arcs}.")
