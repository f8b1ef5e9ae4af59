"""`diffbayes learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.options import SchedulerOption, load_model, scheduler_client, variables_named
from diffbayes.cli.outputs import check_output
from diffbayes.cli.table_options import TableArgument, reads_table
from diffbayes.cli.terminal import note, progress_bar
from diffbayes.cli.training_options import InterventionsOption, takes_weights
from diffbayes.errors import counted
from diffbayes.network import BayesNet


@reads_table
@takes_weights
def learn(
    network: Annotated[
        str,
        typer.Argument(help="A network file or example, whose tables are the start."),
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
        typer.Option(metavar="VAR", help="Leave its table alone. Repeatable."),
    ] = None,
    experience: Annotated[
        float | None,
        typer.Option(metavar="ROWS", help="With --update: what each column is worth. Default: as learned."),
    ] = None,
    id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For a dynamic network: tells sequences apart.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For a dynamic network: numbers the steps.")
    ] = None,
    restarts: Annotated[
        int | None, typer.Option(help="Of EM. Default: 1; 5 if no table tells hidden states apart.")
    ] = None,
    max_iterations: Annotated[int, typer.Option(help="Of each restart.")] = 500,
    tolerance: Annotated[float, typer.Option(help="EM stops at this relative gain.")] = 1e-7,
    seed: Annotated[int, typer.Option(min=0, help="For EM's starting points.")] = 0,
    scheduler: SchedulerOption = None,
    interventions: InterventionsOption = None,
    *,
    weighting: dict[str, Any],
    reading: Any,
) -> None:
    """Learn a network's tables from cases: by counting, or by EM where cells or whole columns are missing."""
    from diffbayes.data.experiments import learned_column
    from diffbayes.data.schema import Schema
    from diffbayes.data.weights import as_learned
    from diffbayes.datafiles import open_table
    from diffbayes.formats.files import format_of
    from diffbayes.learning.dynamic.fitting import fit_dynamic, update_dynamic
    from diffbayes.learning.parameters.em import EmOptions
    from diffbayes.learning.parameters.fitting import fit_rows, update_rows
    from diffbayes.learning.record import with_interventions, with_weights
    from diffbayes.learning.regression import fitting as regressions
    from diffbayes.runtime.partitions import Partitions
    from diffbayes.storage import save
    from diffbayes.streaming.examples import read_cases
    from diffbayes.streaming.steps import read_sequences
    from diffbayes.temporal import DynamicNet

    misplaced = (prior is not None or restarts) if update else experience is not None
    if misplaced:
        raise ValueError("--experience is for --update, and --prior and --restarts are not")
    format_of(output, None)
    check_output(output, network, data)
    model = load_model(network, takes=["network", "dynamic network"])
    is_dynamic = isinstance(model, DynamicNet)
    first = model.first if is_dynamic else model
    if not isinstance(first, BayesNet):
        raise ValueError(f"{network} is a Markov network; only a Bayesian network's tables can be learned")
    if (is_dynamic and (scheduler or interventions)) or (not is_dynamic and (id or time)):
        raise ValueError(
            "--id and --time are for a dynamic network, and --scheduler and --interventions are not"
        )
    kept = variables_named(first, fixed) or []
    smoothing: Any = "backoff" if prior is None else prior
    with open_table(data, reading) as table, progress_bar(data) as report:
        weights, are_counts = as_learned(first, table.names if update else (), **weighting)
        if are_counts is None and prior == 0:
            are_counts = True  # without a prior, the scale of the weights changes no table
        schema = Schema.of_network(first)
        if is_dynamic:
            weights = weights and table.column(weights)
            sequences = read_sequences(table, schema, ignore or [], report, id, time, weights)
            count = len(sequences.frame)
        else:
            interventions = learned_column(first, table.names, interventions and table.column(interventions))
            cases, are_counts = read_cases(
                table, schema, ignore or [], report, weights, are_counts, interventions
            )
            count = sum(map(len, cases))
    with scheduler_client(scheduler) as client, progress_bar("EM") as report:
        search = EmOptions(restarts, max_iterations, tolerance, seed, report, kept)
        weighed = {"weights": weights, "frequency_weights": are_counts}
        if is_dynamic and update:
            model, history = update_dynamic(model, sequences, experience, kept, search, weights, are_counts)
        elif is_dynamic:
            model, history = fit_dynamic(model, sequences, None, None, smoothing, kept, search, **weighed)
        else:
            parts = Partitions.holding(cases, on_dask=client is not None)
            if update:
                continued = regressions.update if model.regressions else update_rows
                model, history = continued(model, parts, experience, search)
            else:
                fitted = regressions.refit if model.regressions else fit_rows
                model, history = fitted(model, parts, smoothing, search)
            model = with_interventions(model, interventions)
            model = with_weights(model, weights, None if prior == 0 else are_counts)
    save(model, output)
    rows = counted(count, "row")
    if model.regressions:  # of which the history says nothing
        return note(f"Learned the regressions and tables from {rows}. Wrote {output}.")
    best = max(history, key=lambda iteration: iteration.objective)
    method = f"EM in {counted(best.iteration, 'iteration')}" if len(history) > 1 else "counting"
    note(f"Learned from {rows} by {method}; log-likelihood {best.log_likelihood:.8g}. Wrote {output}.")
