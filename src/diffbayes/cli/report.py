"""`diffbayes report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.evidence import EvidenceOptions, parse_targets, takes_evidence
from diffbayes.cli.options import (
    ApproximateOption,
    CandidateOption,
    ForgetOption,
    OrderOption,
    ParameterOption,
    SchedulerOption,
    load_model,
    running_engine,
    scheduler_client,
    spelled_nodes,
    uses_engine,
    variables_named,
)
from diffbayes.cli.outputs import PAGE_SUFFIXES, check_output, source_name, write_page
from diffbayes.cli.table_options import KeepOption, model_encoding, reads_table
from diffbayes.cli.terminal import note, progress_bar
from diffbayes.cli.training_options import InterventionsOption, takes_weights
from diffbayes.network import InfluenceDiagram, Network

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier
    from diffbayes.inference import Engine
    from diffbayes.plot import Picture

_PICTURES = (".svg", ".png")


@reads_table
@uses_engine
@takes_evidence
@takes_weights
def report(
    model: Annotated[str, typer.Argument(help="A network file, an example's name, or a saved classifier.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .html page, or the network's drawing as .svg or .png.")
    ],
    data: Annotated[
        str | None, typer.Argument(help="A table of cases; for a classifier, with or without the classes.")
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            metavar="VAR[=STATE]",
            help="What to report on. Repeatable. For a classifier: the column of classes, if it was renamed.",
        ),
    ] = None,
    most: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Variables in a .svg or .png. Default: all of up to 40, else 20."
        ),
    ] = None,
    line: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="Explain the table's row on this line of the file. Repeatable."),
    ] = None,
    focus: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that matters most.")] = None,
    keep: KeepOption = None,
    resamples: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Of a table, for the arcs' strengths. Default: 50.")
    ] = None,
    scheduler: SchedulerOption = None,
    candidate: CandidateOption = None,
    forget: ForgetOption = False,
    order: OrderOption = None,
    approximate: ApproximateOption = False,
    parameter: ParameterOption = None,
    interventions: InterventionsOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
    weighting: dict[str, Any],
    reading: Any,
) -> None:
    """Write one offline page that explains a network's answer, or a classifier on a table.

    For a network: the answer, why, what to observe next and what it depends on. With a table: its arcs, its
    cuts, how well it predicts, and the strangest rows. For a classifier: how good it is, which features
    matter, and some rows explained, as in `diffbayes report model.json test.csv -o report.html`. For an
    influence diagram: what to do, and how firm that is. Needs the extra "plot".
    """
    from diffbayes import plot
    from diffbayes.decisions import decide
    from diffbayes.inference import Engine
    from diffbayes.report import case_report, decision_report

    if output.suffix.lower() not in PAGE_SUFFIXES + _PICTURES:
        raise ValueError(f"{output}: a report is saved as .html, and a drawing as .svg or .png")
    is_picture = output.suffix.lower() in _PICTURES
    check_output(output, model, data, given.evidence_file)
    encoding = model_encoding(data, reading)
    loaded = load_model(model, encoding, ["network", "influence diagram", "classifier"], parameter)

    is_diagram = isinstance(loaded, InfluenceDiagram)
    is_network = isinstance(loaded, Network)
    is_classifier = not (is_diagram or is_network or is_picture)
    is_fit = is_network and data is not None and not is_picture
    of_table = {"a table": data, "--line": line, "--keep": keep, "--weights": weighting["weights"]}
    of_fit = {"--resamples": resamples, "--scheduler": scheduler, "--interventions": interventions}
    of_case = {"--evidence": any(given), "--target": target, "--line": line}
    of_network = {"--evidence": any(given), "--candidate": candidate}
    for applies, options, reason in (
        (not is_picture, {"--most": most}, "for a drawing, saved as .svg or .png"),
        (is_picture, {"--candidate": candidate}, "for the .html report on a network"),
        (data or not is_network, {"--approximate": approximate}, "for the report on one case of a network"),
        (not is_classifier, {"--focus": focus}, "for the .html report on a classifier"),
        (is_diagram, of_table | of_fit, "not for an influence diagram"),
        (is_diagram and is_picture, {"--target": target}, "not for the drawing of an influence diagram"),
        (not is_diagram, {"--forget": forget, "--order": order}, "for an influence diagram"),
        (is_fit, of_case, "not for the report on a network and a table"),
        (not is_fit, of_fit, "for the report on a network and a table"),
        (is_classifier, of_network, f"for a network, but {model} holds a classifier"),
        (not (is_fit or is_classifier), of_table, "for an .html report on a table"),
    ):
        if applies and (flag := next(filter(options.get, options), None)):
            raise ValueError(f"{flag} is {reason}")

    source = source_name(model)
    made: str | Picture
    if isinstance(loaded, InfluenceDiagram):
        solving = {"remember": not forget, "order": spelled_nodes(loaded, order), **limits}
        findings = given.about(loaded._at_random)
        if is_picture:
            best = decide(loaded, findings, **solving) if loaded.utilities or any(given) else loaded
            made = plot.diagram(best, most=most)
        else:
            targets = parse_targets(loaded._at_random, target or [])[0]
            solving["candidates"] = spelled_nodes(loaded, candidate)
            made = decision_report(loaded, findings, targets=targets, source=source, **solving)
    elif isinstance(loaded, Network) and data is not None:
        with scheduler_client(scheduler) as client:
            engine = Engine(loaded, **limits)
            made = _table_page(engine, data, keep or [], reading, resamples, client, weighting, interventions)
    elif not isinstance(loaded, Network) and not is_picture:
        if data is None:
            raise ValueError(f"{model} holds a classifier; name a table after it to report on")
        made = _classifier_page(loaded, data, target or [], line, keep or [], focus, reading, **weighting)
    else:
        net = loaded if isinstance(loaded, Network) else _only_network(loaded, model)
        findings = given.about(net)
        targets, states = parse_targets(net, target or [])
        if not (targets or is_picture):
            raise ValueError(
                "a report needs a --target; to draw the network without one, save as .svg or .png"
            )
        with running_engine(net, limits | {"approximate": approximate}) as engine:
            if is_picture:
                made = plot.network(engine, findings, targets, most=most)
            else:
                among = variables_named(net, candidate)
                made = case_report(engine, targets, findings, states=states, source=source, candidates=among)
    if isinstance(made, str):
        write_page(output, made)
    else:
        made.save(output)
        note(f"Wrote {output}.")


def _only_network(classifier: "Classifier", path: str) -> Network:
    if (count := len(classifier.networks_)) > 1:
        raise ValueError(
            f"{path} pools {count} networks; in Python, diffbayes.plot.network draws any of its networks_"
        )
    return classifier.network_


def _table_page(
    engine: "Engine",
    data: str,
    keep: list[str],
    reading: Any,
    resamples: int | None,
    client: Any,
    weighting: dict[str, Any],
    interventions: str | None,
) -> str:
    from diffbayes.data.experiments import learned_column
    from diffbayes.data.schema import Schema
    from diffbayes.data.weights import as_learned
    from diffbayes.datafiles import open_table
    from diffbayes.datafiles.cells import read_weights
    from diffbayes.report import network_report
    from diffbayes.streaming.examples import read_interventions
    from diffbayes.streaming.reader import TableReader, whole_cases

    with open_table(data, reading) as table, progress_bar(f"Reading {data}") as progress:
        weights, frequency_weights = table.weighting(*as_learned(engine.net, table.names, **weighting))
        interventions = learned_column(engine.net, table.names, interventions and table.column(interventions))
        unread = [*keep, *filter(None, [weights, interventions])]
        reader = TableReader(Schema.of_network(engine.net), table, "variable", unread)
        chunk = whole_cases(table, progress)
    frame = reader.frame(chunk)
    if interventions is not None:
        frame[interventions] = read_interventions(chunk, interventions, engine.net.variables, table)
    with progress_bar("Resampling") as progress:
        return network_report(
            engine,
            frame,
            interventions=interventions,
            weights=read_weights(chunk, weights),
            frequency_weights=frequency_weights,
            resamples=50 if resamples is None else resamples,
            source=source_name(data),
            row_word=chunk.unit,
            client=client,
            progress=progress,
        )


def _classifier_page(
    classifier: "Classifier",
    data: str,
    targets: list[str],
    lines: list[int] | None,
    keep: list[str],
    focus: str | None,
    reading: Any,
    weights: str | None,
    frequency_weights: bool | None,
) -> str:
    from diffbayes.datafiles import open_table
    from diffbayes.datafiles.cells import read_weights
    from diffbayes.report import classifier_report
    from diffbayes.streaming.judging import position_of_line, read_labelled

    if len(targets) > 1:
        raise ValueError("a classifier has one --target, the column of classes")
    with open_table(data, reading) as table, progress_bar(f"Reading {data}") as progress:
        weights, frequency_weights = table.weighting(weights, frequency_weights)
        unread = keep if weights is None else [*keep, weights]
        chunk, features, truth = read_labelled(
            classifier, table, targets[0] if targets else None, unread, progress
        )
    if truth is None:
        note(f"{data} has no column {classifier.target_name_!r}, so nothing is scored; see --target.")
    with progress_bar("Weighing the features") as progress:
        progress(0, None)
        return classifier_report(
            classifier,
            features,
            truth,
            weights=read_weights(chunk, weights),
            frequency_weights=frequency_weights,
            rows=None if lines is None else [position_of_line(chunk, line) for line in lines],
            focus=focus,
            source=source_name(data),
            row_word=chunk.unit,
        )
