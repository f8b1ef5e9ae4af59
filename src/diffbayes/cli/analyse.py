"""`diffbayes explain`, `sensitivity` and `next`."""

import math
from typing import Annotated, Any

import typer

from diffbayes.cli.evidence import EvidenceOptions, parse_costs, parse_targets, takes_evidence
from diffbayes.cli.options import (
    CandidateOption,
    EncodingOption,
    JsonOption,
    NetworkArgument,
    ParameterOption,
    TopOption,
    load_model,
    load_network,
    running_engine,
    uses_engine,
    variables_named,
)
from diffbayes.cli.table_options import model_encoding, reads_table
from diffbayes.cli.terminal import print_frame
from diffbayes.network import Label, Labels, Network
from diffbayes.network.numeric.spread import Between


@uses_engine
@takes_evidence
@reads_table
def explain(
    network: Annotated[str, typer.Argument(help="A network file or example, or a fitted classifier.")],
    data: Annotated[
        str | None, typer.Argument(help="For a classifier: the table that holds the row.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="VAR[=STATE]", help="For a network: what to explain."),
    ] = None,
    row: Annotated[int, typer.Option(min=1, metavar="N", help="Of the table, from 1 below the header.")] = 1,
    state: Annotated[
        str | None, typer.Option(help="The state to weigh the findings for. Default: the most probable.")
    ] = None,
    top: TopOption = 0,
    as_json: JsonOption = False,
    parameter: ParameterOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
    reading: Any,
) -> None:
    """Show what each finding contributes to the answer, and how surprising it is.

    A network takes findings with -e. A classifier takes one row of a table.
    """
    from diffbayes import analysis

    model = load_model(network, model_encoding(data, reading), ["network", "classifier"], parameter)
    if not isinstance(model, Network):
        from diffbayes.streaming.judging import read_row

        if data is None or any(given):
            raise ValueError("a classifier takes its findings from a table: explain MODEL DATA --row N")
        chosen = _spelled(Labels(model.classes_.tolist(), "class"), state)
        frame = analysis.explain(model, target, read_row(model, data, row, reading), state=chosen)
    elif data or target is None:
        raise ValueError("a network needs --target, and takes its findings as -e VAR=STATE, not from a table")
    else:
        (variable,), states = parse_targets(model, [target])
        if states and state is not None:
            raise ValueError("give the state in --target or in --state, not in both")
        chosen = states.get(variable, _spelled(model._state_labels(variable), state))
        with running_engine(model, limits) as engine:
            frame = analysis.explain(engine, variable, given.about(model), state=chosen)
    about = frame.attrs
    doubt = "A large surprise marks a finding that the others made unlikely."
    if "mean" in about:
        headline = (
            f"The mean of {about['target']} is {_figure(about['mean'])}, with a standard deviation of "
            f"{_figure(about['std'])}.\nA shift is what a finding adds to the mean. {doubt}\n"
            "The last columns give the two figures without that one finding."
        )
    else:
        event = _event(about["target"], about["state"] if chosen is None else chosen)
        headline = (
            f"P({event} | evidence) = {about['posterior'][about['state']]:.4g}.\n"
            f"A weight above 0 speaks for that. {doubt}\n"
            "The last columns give the probabilities without that one finding."
        )
    print_frame(frame.reset_index(), headline, top, as_json)


def _figure(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _event(variable: Label, state: Label) -> str:
    return f"{variable} {state}" if isinstance(state, Between) else f"{variable}={state}"


def _spelled(labels: Labels, text: str | None) -> Label:
    return None if text is None else labels.spelled(text, loose=True)


@uses_engine
@takes_evidence
def sensitivity(
    network: NetworkArgument,
    target: Annotated[
        str,
        typer.Option(
            "--target", "-t", metavar="VAR[=STATE]", help="The answer to study: a state, a range or a mean."
        ),
    ],
    goal: Annotated[
        float | None, typer.Option(help="List the smallest single changes that give this answer.")
    ] = None,
    top: TopOption = 20,
    as_json: JsonOption = False,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Show which named parameters, coefficients and table entries an answer depends on most."""
    from diffbayes import analysis

    net = load_network(network, encoding, parameter)
    (variable,), states = parse_targets(net, [target])
    state = states.get(variable)
    with running_engine(net, limits) as engine:
        frame = analysis.sensitivity(engine, variable, state, given.about(net), goal=goal)
    if "mean" in frame.attrs:
        headline = f"The mean of {variable} is {_figure(frame.attrs['mean'])}"
        units = {"date": " seconds after 1970 began.", "duration": " seconds."}
        headline += units.get(net.intervals[variable].kind, ".") if variable in net.intervals else "."
    else:
        headline = f"P({_event(variable, state)} | evidence) = {frame.attrs['probability']:.4g}."
    if goal is not None:
        frame = frame.dropna(subset="change")
        headline += f" {'Any one of these changes' if len(frame) else 'No single change'} makes it {goal:g}."
    print_frame(frame, headline, top, as_json)


@uses_engine
@takes_evidence
def next_observation(
    network: NetworkArgument,
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target", "-t", metavar="VAR", help="To learn about. Repeatable. Default: the faults."
        ),
    ] = None,
    candidate: CandidateOption = None,
    cost: Annotated[
        list[str] | None, typer.Option(metavar="VAR=NUMBER", help="Of observing it. Repeatable.")
    ] = None,
    top: TopOption = 20,
    as_json: JsonOption = False,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Rank the unobserved variables by what they would tell about the targets together."""
    from diffbayes import analysis

    net = load_network(network, encoding, parameter)
    costs = parse_costs(net, cost)
    candidates = variables_named(net, candidate)
    with running_engine(net, limits) as engine:
        frame = analysis.rank_observations(
            engine, variables_named(net, target), given.about(net), costs=costs or None, candidates=candidates
        )
    targets = net._named(frame.attrs["target"])
    names = ", ".join(map(str, targets)) if len(targets) <= 8 else f"the {len(targets):,} targets"
    headline = f"{frame.attrs['entropy']:.4g} bits of uncertainty are left in {names}."
    if frame.attrs["entropy"] == math.inf:
        headline = f"A share is about the part of the variance of {targets[0]} that the observation explains."
    print_frame(frame.reset_index(), headline, top, as_json)
