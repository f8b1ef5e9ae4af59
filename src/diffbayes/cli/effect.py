"""`diffbayes effect`."""

import dataclasses
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.knowledge import arc_ends
from diffbayes.cli.options import JsonOption, load_network
from diffbayes.cli.outputs import PAGE_SUFFIXES, check_output, source_name, write_page
from diffbayes.cli.table_options import TableArgument
from diffbayes.cli.terminal import print_json, printable, progress_bar
from diffbayes.cli.training_options import TrainingOptions, learns_from_table
from diffbayes.network import DAG, BayesNet, Labels

if TYPE_CHECKING:
    from diffbayes.causal import Effect


@learns_from_table
def effect(
    data: TableArgument,
    cause: Annotated[str, typer.Option(metavar="COLUMN", help="What could be changed.")],
    outcome: Annotated[str, typer.Option(metavar="COLUMN", help="What it may change.")],
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Columns in the order of time. '*' is all others. Repeatable."),
    ] = None,
    adjust: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Adjust for just these.")] = None,
    randomized: Annotated[bool, typer.Option("--randomized", help="Adjust for nothing.")] = False,
    graph: Annotated[str | None, typer.Option(metavar="NETWORK", help="Go by this network's arcs.")] = None,
    arc: Annotated[
        list[str] | None, typer.Option(metavar="'A->B'", help="Go by a graph of these arcs. Repeatable.")
    ] = None,
    hidden: Annotated[
        list[str] | None, typer.Option(metavar="VAR", help="It was not measured. Repeatable.")
    ] = None,
    values: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="Of the cause, the baseline first. Or repeat it.")
    ] = None,
    state: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the outcome, whose probability is meant.")
    ] = None,
    clusters: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="It groups the rows that are not independent.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help='A .html report. Needs the extra "plot".')
    ] = None,
    unit: Annotated[str, typer.Option(metavar="NAME", help="Of the outcome, for the report.")] = "",
    as_json: JsonOption = False,
    *,
    training: TrainingOptions,
) -> None:
    """Estimate how much a cause changes an outcome, with a 95% interval.

    One of --tier, --graph, --arc, --adjust and --randomized says what to adjust for. A cause that is in no
    tier comes after them all.
    """
    from diffbayes import causal
    from diffbayes.data.weights import as_learned
    from diffbayes.datafiles import open_table
    from diffbayes.streaming.examples import read_examples

    if sum(map(bool, (tier, adjust, randomized, graph, arc))) != 1:
        raise ValueError(
            "the rows alone cannot tell what to adjust for. Give exactly one of --tier (the columns that "
            "come before the cause), --graph, --arc, --adjust and --randomized"
        )
    if output is not None:
        from diffbayes.report import effect_report

        if output.suffix.lower() not in PAGE_SUFFIXES:
            raise ValueError(f"{output}: a report is saved as .html")
        check_output(output, data, graph)
    elif unit:
        raise ValueError("--unit is for the report; give --output too")
    net = load_network(graph) if graph else None
    if net is not None and not isinstance(net, BayesNet):
        raise ValueError(f"{graph} is a Markov network, and has no arcs to go by")

    weighting = training.weighting
    with open_table(data, training.reading) as table, progress_bar(f"Reading {data}") as progress:
        if net is not None:
            weighting = dict(zip(weighting, as_learned(net, table.names, **weighting), strict=True))
        cause = table.column(cause)
        outcome = table.column(outcome)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "left out the column .* like an id")  # `effect` sees to ids
            examples = read_examples(table, progress=progress, **weighting, **training.choices)
    frame = examples.frame.join(examples.ids)
    hidden = [name.strip() for name in hidden or ()]
    known = Labels(dict.fromkeys([*frame.columns, *hidden]), "column")

    def column(name: str) -> str:
        return known.spelled(name.strip(), loose=True)

    def names(text: str) -> list[str]:
        is_one = known.find(text, loose=True) is not None
        return list(map(column, [text] if is_one else text.split(",")))

    if values and len(values) == 1:
        values = [part.strip() for part in values[0].split(",")]
    found = causal.effect(
        frame,
        cause,
        outcome,
        tiers=[... if text == "*" else names(text) for text in tier] if tier else None,
        graph=DAG.from_arcs(arc_ends(text, column) for text in arc) if arc else net,
        adjust=[name for text in adjust or () for name in names(text)] if adjust or randomized else None,
        hidden=hidden,
        values=values or None,
        state=state,
        clusters=clusters and known.spelled(clusters, loose=True),
        **examples.settled,
    )
    if output is not None:
        write_page(output, effect_report(found, unit=unit, source=source_name(data)))
    if as_json:
        print_json(_document(found))
    else:
        print(printable(found))


def _document(found: "Effect") -> dict[str, Any]:
    return {field.name: getattr(found, field.name) for field in dataclasses.fields(found)} | {
        "arms": [{"value": value, **arm._asdict()} for value, arm in found.arms.items()],
        "strongest": found.strongest and found.strongest._asdict(),
        "answers": list(map(_document, found.answers)),
    }
