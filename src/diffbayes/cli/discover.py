"""`diffbayes discover`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from diffbayes.cli.knowledge import KnowledgeOptions, takes_knowledge
from diffbayes.cli.options import ThreadsOption
from diffbayes.cli.outputs import check_output
from diffbayes.cli.table_options import TableArgument
from diffbayes.cli.terminal import note, print_table, printable, progress_bar
from diffbayes.cli.training_options import InterventionsOption, TrainingOptions, learns_from_table
from diffbayes.errors import counted
from diffbayes.labels import Labels
from diffbayes.network.slices import MAX_LAG


@learns_from_table
@takes_knowledge
def discover(
    data: TableArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The network file to write. Only .json keeps everything.")
    ],
    method: Annotated[str, typer.Option(metavar="NAME", help="orders, tabu or pc.")] = "orders",
    score: Annotated[
        str | None, typer.Option(metavar="NAME", help="sparse, which is the default, qnml, bic or bdeu.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The level of pc's tests. Default: 0.01.")] = None,
    max_cost: Annotated[float, typer.Option(metavar="N", help="Of a query, in multiply-adds.")] = 1e8,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop the search then, or refuse it by its estimate.")
    ] = 3600,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For every random choice.")] = 0,
    threads: ThreadsOption = None,
    interventions: InterventionsOption = None,
    lags: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_LAG, metavar="N", help="Rows are steps, with parents up to N steps back."
        ),
    ] = None,
    id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="With --lags: tells sequences apart.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="With --lags: numbers the steps.")
    ] = None,
    *,
    known: KnowledgeOptions,
    training: TrainingOptions,
) -> None:
    """Learn a network from a table: its arcs, and an equation or a table for each column.

    It prints each variable's parents. A parent in brackets could as well be a child: the data do not tell.
    With --lags the network is dynamic, and an arc may start at an earlier step, as in 'x[-1] -> y'.
    """
    from diffbayes.data.experiments import only_naming
    from diffbayes.formats.files import format_of
    from diffbayes.learning import learn_network
    from diffbayes.learning.record import with_weights
    from diffbayes.storage import save
    from diffbayes.temporal import DynamicNet

    misplaced = interventions if lags else (id or time)
    if misplaced:
        raise ValueError("--id and --time go with --lags, and --interventions does not")
    if format_of(output, None) not in ("json", "xdsl") and lags:
        raise ValueError(f"{output}: a dynamic network is saved as .json, or as .xdsl if it has only tables")
    check_output(output, data, known.path, known.start)
    categorical = training.choices["categorical"] + ([] if interventions is None else [interventions])
    examples = training.examples(data, categorical=categorical, steps=(id, time) if lags else None)
    frame = examples.frame
    left_out = examples.notation["left_out"]
    if interventions is not None:
        interventions = Labels(frame.columns, "column").spelled(interventions, loose=True)
        frame = frame.assign(**{interventions: only_naming(frame[interventions], frame.columns, left_out)})
    options = known.about([name for name in frame.columns if name != interventions], left_out, lags or 0)
    options |= examples.settled
    options |= {"interventions": interventions, "keep": list(examples.frame.columns)}
    options |= {"method": method.lower(), "score": score, "alpha": alpha, "seed": seed}
    options |= {"threads": threads, "max_cost": max_cost, "time_limit": time_limit}
    if lags:
        keys = Labels(examples.ids.columns, "column")
        options |= {
            "lags": lags,
            "id": id and keys.spelled(id, loose=True),
            "time": time and keys.spelled(time, loose=True),
        }
    with progress_bar("Searching") as report:
        report(0, 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "left out .* like ids")  # as was said on reading them
            net = learn_network(frame.assign(**examples.ids), progress=report, **options)
    first = net.first if isinstance(net, DynamicNet) else net
    first = with_weights(first, training.weighting["weights"], examples.frequency_weights)
    first = first.replace(notation=examples.notation)
    if isinstance(net, DynamicNet):
        save(net._with_first(first), output)
        print(printable(net))
        return note(f"Wrote {output}.")
    save(first, output)
    parents = {v: [f"[{u}]" if (u, v) in net.undecided else u for u in net.parents[v]] for v in net.variables}
    lines = [[v, len(net.states[v]), ", ".join(own)] for v, own in parents.items()]
    print_table(["variable", "states", "parents"], lines)
    arcs = f"{counted(len(net.dag.arcs), 'arc')}, {len(net.undecided):,} of them [undecided]"
    note(f"Wrote {output}: {counted(len(net.variables), 'variable')} and {arcs}.")
