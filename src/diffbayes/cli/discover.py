"""`diffbayes discover`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.knowledge import KnowledgeOptions, takes_knowledge
from diffbayes.cli.table_options import TableArgument, chooses_columns, reads_table
from diffbayes.cli.terminal import compile_notice, note, print_table, progress_bar
from diffbayes.errors import counted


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
    from diffbayes.datafiles import open_table
    from diffbayes.formats.files import format_of
    from diffbayes.learning import learn_network
    from diffbayes.runtime.overwrite import refuse_overwrite
    from diffbayes.storage import save
    from diffbayes.streaming.examples import read_examples

    format_of(output, None)
    refuse_overwrite(output, filter(None, [data, known.path, known.start]))
    output.parent.stat()  # before the work, not after it
    with open_table(data, reading) as table, progress_bar(f"Reading {data}") as report:
        frame, _, shares, notation = read_examples(table, None, weights, progress=report, **columns)
    options = known.about(list(frame.columns), notation["left_out"])
    options |= {"weights": shares, "frequency_weights": frequency_weights}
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
