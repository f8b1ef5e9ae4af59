"""`diffbayes filter`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.options import (
    ParameterOption,
    QuantileOption,
    TargetsOption,
    load_model,
    parse_size,
    variables_named,
)
from diffbayes.cli.table_options import streams_table
from diffbayes.runtime.overwrite import refuse_overwrite


@streams_table(without="scheduler")
def filter_steps(
    network: Annotated[str, typer.Argument(help="A dynamic network, as JSON or GeNIe's XDSL.")],
    target: TargetsOption = None,
    quantile: QuantileOption = None,
    parameter: ParameterOption = None,
    id: Annotated[str | None, typer.Option(metavar="COLUMN", help="Tells sequences apart.")] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Numbers the steps, rising. Those it skips are unobserved."),
    ] = None,
    complete: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="Must have a value at every step. Repeatable."),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Go on from this JSON file if it exists, and write it at the end."),
    ] = None,
    chart: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the first sequence's posteriors, as .svg or .png."),
    ] = None,
    memory_limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Working memory, such as 2GB.")
    ] = None,
    *,
    stream: Any,
) -> None:
    """Follow a dynamic network through a table, in which each row is the next step.

    The output has the columns that are not variables, each target's posterior given the rows so far, and the
    natural log of the probability of the row's findings given the earlier ones. A formula's number gets its
    mean, its standard deviation and some quantiles.
    """
    for path in (stream.output, state, chart):
        refuse_overwrite(path, [network])
    net = load_model(network, takes=["dynamic network"], parameters=parameter)
    options: dict[str, Any] = {"complete": variables_named(net.first, complete) or []}
    if quantile:
        options["quantiles"] = quantile
    if memory_limit is not None:
        options["memory_limit"] = parse_size(memory_limit)
    stream.filter(
        net, variables_named(net.first, target), id=id, time=time, state=state, chart=chart, **options
    )
