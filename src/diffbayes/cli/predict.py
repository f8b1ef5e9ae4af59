"""`diffbayes predict`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.options import SchedulerOption, load_model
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
from diffbayes.network import Network

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier


def load_classifier(path: str) -> "Classifier":
    model = load_model(path)
    if isinstance(model, Network):
        raise ValueError(
            f"{path} is a network, not a fitted classifier; `diffbayes score` answers for networks"
        )
    return model


@reads_table
def predict(
    model: Annotated[str, typer.Argument(help="A classifier saved by `diffbayes fit` or by db.save.")],
    data: TableArgument,
    output: OutputOption = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="CLASS=P", help="Predict this class from this probability up.")
    ] = None,
    cost: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TRUE[:PREDICTED]=COST",
            help="Predict at the least expected cost. Other mistakes cost 1. Repeatable.",
        ),
    ] = None,
    keep: KeepOption = None,
    all_columns: AllColumnsOption = False,
    keep_empty: EmptyRowsOption = None,
    verbatim: VerbatimOption = False,
    scheduler: SchedulerOption = None,
    *,
    reading: Any,
) -> None:
    """Give the most probable class, and each class's probability, for each row of a table.

    Columns are found by name and read as they were when fitting. Missing values are summed out.
    Columns that are not features are passed through.
    """
    from diffbayes.cli.tables.predicting import Predictor, decision_rule
    from diffbayes.cli.tables.reader import feature_reader
    from diffbayes.cli.tables.rowwise import answer_rows
    from diffbayes.datafiles import open_table

    classifier = load_classifier(model)
    rule = decision_rule(classifier, threshold, cost or ())
    with open_table(data, reading) as table, compile_notice():
        reader = feature_reader(classifier, table, keep or ())
        predictor = Predictor(classifier, reader, table.names if all_columns else reader.others, rule)
        answer_rows(table, predictor, model, output, keep_empty, verbatim, scheduler)
