"""`diffbayes learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.options import SchedulerOption, load_network, scheduler_client
from diffbayes.cli.table_options import TableArgument, reads_table
from diffbayes.cli.terminal import compile_notice, note, progress_bar
from diffbayes.cli.weights import takes_weights
from diffbayes.network import BayesNet


@reads_table
@takes_weights
def learn(
    network: Annotated[
        str,
        typer.Argument(
            help="A network file or example, for its arcs and states. Only --update uses its tables."
        ),
    ],
    data: TableArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The network file to write, in any format.")],
    prior: Annotated[
        float | None, typer.Option(help="The pseudo-count of every entry. Default: shrink to fewer parents.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option("--ignore", "--keep", metavar="COLUMN", help="Leave this column unread. Repeatable."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Add the rows to what the tables already hold.")
    ] = False,
    fixed: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="With --update: leave its table alone. Repeatable."),
    ] = None,
    experience: Annotated[
        float | None,
        typer.Option(metavar="ROWS", help="With --update: what each column is worth. Default: as learned."),
    ] = None,
    restarts: Annotated[
        int | None, typer.Option(help="Of EM. Default: 5 with hidden variables, else 1.")
    ] = None,
    max_iterations: Annotated[int, typer.Option(help="Of each restart.")] = 500,
    tolerance: Annotated[float, typer.Option(help="EM stops at this relative gain.")] = 1e-7,
    seed: Annotated[int, typer.Option(min=0, help="For EM's starting points.")] = 0,
    scheduler: SchedulerOption = None,
    *,
    weighting: dict[str, Any],
    reading: Any,
) -> None:
    """Learn a network's tables from cases: by counting, or by EM where cells or whole columns are missing."""
    from diffbayes.data.schema import Schema
    from diffbayes.data.weights import as_learned
    from diffbayes.datafiles import open_table
    from diffbayes.errors import counted
    from diffbayes.formats.files import format_of
    from diffbayes.learning.parameters.em import EmOptions
    from diffbayes.learning.parameters.fitting import fit_rows
    from diffbayes.learning.parameters.updating import updated
    from diffbayes.learning.record import with_weights
    from diffbayes.runtime.overwrite import refuse_overwrite
    from diffbayes.runtime.partitions import Partitions
    from diffbayes.storage import save
    from diffbayes.streaming.examples import read_cases

    if (prior is not None or restarts) if update else (fixed or experience is not None):
        raise ValueError("--fixed and --experience are for --update, and --prior and --restarts are not")
    format_of(output, None)
    refuse_overwrite(output, [network, data])
    structure = load_network(network)
    if not isinstance(structure, BayesNet):
        raise ValueError(f"{network} is a Markov network; only a Bayesian network's tables can be learned")
    with open_table(data, reading) as table, progress_bar(data) as report:
        weights, are_counts = as_learned(structure, table.names if update else (), **weighting)
        if are_counts is None and prior == 0:
            are_counts = True  # without a prior, the scale of the weights changes no table
        schema = Schema.of_network(structure)
        cases, are_counts = read_cases(table, schema, ignore or [], report, weights, are_counts)
    with scheduler_client(scheduler) as client, compile_notice(), progress_bar("EM") as report:
        kept = [structure.variable(name, loose=True) for name in fixed or ()] if update else None
        search = EmOptions(restarts, max_iterations, tolerance, seed, report, kept)
        parts = Partitions.holding(cases, on_dask=client is not None)
        if update:
            net, history = updated(structure, parts, experience, search)
        else:
            net, history = fit_rows(structure, parts, "backoff" if prior is None else prior, search)
    save(with_weights(net, weights, None if prior == 0 else are_counts), output)
    best = max(history, key=lambda iteration: iteration.objective)
    method = f"EM in {counted(best.iteration, 'iteration')}" if len(history) > 1 else "counting"
    rows = counted(sum(map(len, cases)), "row")
    note(f"Learned from {rows} by {method}; log-likelihood {best.log_likelihood:.8g}. Wrote {output}.")
