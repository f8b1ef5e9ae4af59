"""The commands that answer each row of a table: `score`, `predict`, `impute` and `surprise`."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import (
    ApproximateOption,
    NetworkArgument,
    ParameterOption,
    QuantileOption,
    TargetsOption,
    load_model,
    load_network,
    uses_engine,
    variables_named,
)
from diffbayes.cli.table_options import streams_table
from diffbayes.errors import EncodingError
from diffbayes.network import Label, Labels
from diffbayes.runtime.overwrite import refuse_overwrite

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier
    from diffbayes.inference import Engine
    from diffbayes.streaming import TableStream

_NetworkEncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of the network file; --encoding is the table's.")
]


def _engine(
    network: str, encoding: str | None, parameters: list[str] | None, stream: "TableStream", **options: Any
) -> "Engine":
    from diffbayes.inference import Engine

    refuse_overwrite(stream.output, [network])
    try:
        return Engine(load_network(network, encoding, parameters), **options)
    except EncodingError as error:
        error.advice = "Name the file's encoding, such as cp1252 or utf-16, with --network-encoding."
        raise


@uses_engine
@takes_evidence
@streams_table()
def score(
    network: NetworkArgument,
    target: TargetsOption = None,
    quantile: QuantileOption = None,
    parameter: ParameterOption = None,
    network_encoding: _NetworkEncodingOption = None,
    approximate: ApproximateOption = False,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
    stream: "TableStream",
) -> None:
    """Give the posteriors for each row of a table of cases.

    A column named after a variable holds findings, and an empty cell is unobserved. The output has the other
    columns, one column for each state of each target, and the natural log of the findings' probability.
    A number gets its mean, its standard deviation and some quantiles. Evidence that is given in options holds
    for every row.
    """
    engine = _engine(network, network_encoding, parameter, stream, **limits, approximate=approximate)
    levels: dict[str, Any] = {"quantiles": quantile} if quantile else {}
    stream.score(engine, variables_named(engine.net, target), given.about(engine.net), **levels)


@uses_engine
@streams_table(without="all_columns")
def impute(
    network: NetworkArgument,
    parameter: ParameterOption = None,
    network_encoding: _NetworkEncodingOption = None,
    *,
    limits: dict[str, Any],
    stream: "TableStream",
) -> None:
    """Fill each empty cell of a table from the rest of its row: the likeliest state, or a number's mean."""
    stream.impute(_engine(network, network_encoding, parameter, stream, **limits))


@uses_engine
@streams_table()
def surprise(
    network: NetworkArgument,
    parameter: ParameterOption = None,
    network_encoding: _NetworkEncodingOption = None,
    *,
    limits: dict[str, Any],
    stream: "TableStream",
) -> None:
    """Say how unexpected each cell of a table is, given the rest of its row.

    The output has the columns that are not variables; -log P(cell | rest of the row) for each variable; the
    name of the strangest; the row's mean; and `anomaly_score`, by which to rank the rows.
    """
    stream.surprise(_engine(network, network_encoding, parameter, stream, **limits))


@streams_table()
def predict(
    model: Annotated[str, typer.Argument(help="A classifier saved by `diffbayes fit` or by db.save.")],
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
    *,
    stream: "TableStream",
) -> None:
    """Give the most probable class, and each class's probability, for each row of a table.

    Columns are found by name and read as they were when fitting. Missing values are summed out.
    Columns that are not features are passed through.
    """
    refuse_overwrite(stream.output, [model])
    classifier = load_model(model, takes=["classifier"])
    least = [] if threshold is None else [_setting(classifier, threshold, "--threshold", "CLASS=PROBABILITY")]
    costs = [_setting(classifier, text, "--cost", "CLASS=COST or TRUE:PREDICTED=COST") for text in cost or ()]
    stream.predict(classifier, threshold=dict(least) or None, costs=dict(costs) or None)


def _setting(model: "Classifier", text: str, option: str, form: str) -> tuple[Label, float]:
    """The class, or the pair of classes, and the number."""
    names = Labels(model.ensemble_.class_labels, "class")
    name, _, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        name = ""
    if not name:
        raise ValueError(f"{option} takes {form}, not {text!r}")
    if option == "--cost" and names.find(name, loose=True) is None:
        for colon in re.finditer(":", name):  # a class may have a colon in its name
            pair = name[: colon.start()], name[colon.end() :]
            if names.find(pair[0], loose=True) is not None:
                return tuple(model.classes_[names.index(each, loose=True)] for each in pair), value
    return model.classes_.tolist()[names.index(name, loose=True)], value
