"""`diffbayes query`."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from diffbayes.cli.evidence import EvidenceOptions, parse_targets, takes_evidence
from diffbayes.cli.options import (
    ApproximateOption,
    EncodingOption,
    JsonOption,
    NetworkArgument,
    ParameterOption,
    QuantileOption,
    load_network,
    running_engine,
    uses_engine,
)
from diffbayes.cli.posteriors import log_text, print_posterior
from diffbayes.cli.terminal import note, print_json, print_table, printable
from diffbayes.network import BayesNet, Label

if TYPE_CHECKING:
    from diffbayes.inference import Assignment


@uses_engine
@takes_evidence
def query(
    network: NetworkArgument,
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            metavar="VAR",
            help="A variable to answer, or a range of one. Repeatable. Default: all.",
        ),
    ] = None,
    quantile: QuantileOption = None,
    mpe: Annotated[
        bool, typer.Option("--mpe", help="Give the most probable joint state of the targets instead.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="With --mpe: give the K most probable, best first.")
    ] = None,
    counterfactual: Annotated[
        bool,
        typer.Option(
            "--counterfactual",
            help="Say what would have been under --do in the case that the findings describe.",
        ),
    ] = False,
    as_json: JsonOption = False,
    uai: Annotated[
        Literal["MAR", "PR"] | None,
        typer.Option(case_sensitive=False, help="Print the UAI competition's output."),
    ] = None,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
    approximate: ApproximateOption = False,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Give the posteriors of a network's variables, given findings.

    A number gets its mean, its standard deviation and some quantiles. As a target, 'VAR>=X' also gives the
    probability of that range.
    """
    if uai and (target or mpe or as_json):
        raise ValueError("--uai cannot be combined with --target, --mpe or --json")
    if top and not mpe:
        raise ValueError("--top needs --mpe")
    if counterfactual and (mpe or uai or approximate or not given.do):
        raise ValueError(
            "--counterfactual needs --do, and cannot be combined with --mpe, --uai or --approximate"
        )
    net = load_network(network, encoding, parameter)
    named, ranges = parse_targets(net, target or [], with_states=False)
    if counterfactual:
        _print_counterfactual(net, given, named, as_json, quantile, ranges)
        return
    case = given.about(net)
    if mpe and (ranges or quantile):
        raise ValueError("--mpe gives states, so it takes neither --quantile nor a range as a target")
    targets = named or None
    with running_engine(net, limits | {"approximate": approximate}) as engine:
        if mpe:
            best: Any = engine.map(targets, case, k=top) if targets else engine.mpe(case, k=top)
        else:
            posterior = engine.query(case, [] if uai == "PR" else targets)
    if top:
        _print_ranked(best, case.observed, as_json)
    elif mpe:
        _print_assignment(best, case.observed, as_json, approximate)
    elif uai:
        from diffbayes.formats.uai.queries import mar_text, pr_text

        if not posterior.exact:
            note("This answer is approximate. The UAI format has no place for its errors; --json has.")
        marginals = [posterior.array(v) for v in posterior]
        print(mar_text(marginals) if uai == "MAR" else pr_text(posterior.log_evidence), end="")
    else:
        print_posterior(posterior, as_json, approximate, quantile, ranges)


def _print_counterfactual(
    net: Any,
    given: EvidenceOptions,
    targets: list[Label],
    as_json: bool,
    levels: list[float] | None,
    ranges: dict[Label, Label],
) -> None:
    from diffbayes.causal import counterfactual

    if not isinstance(net, BayesNet):
        raise ValueError("--counterfactual needs a Bayesian network: a Markov network has no arcs to cut")
    do = EvidenceOptions(do=given.do).about(net).do
    found = counterfactual(net, given._replace(do=None).about(net), do, targets or None)
    bounds = {v: found.bounds(v) for v in found if v not in net._numeric}
    spelled = {str(v): {str(state): ends for state, ends in own.items()} for v, own in bounds.items()}
    extra = {"bounds": spelled, "assumptions": found.assumptions}
    print_posterior(found, as_json, False, levels, ranges, extra=extra)
    if as_json:
        return
    rows = [
        ("" if at else v, str(state), f"{low:.4g}", f"{high:.4g}")
        for v, own in bounds.items()
        if any(high - low > 1e-9 for low, high in own.values())
        for at, (state, (low, high)) in enumerate(own.items())
    ]
    if rows:
        print()
        print_table(["bounds of", "state", "at least", "at most"], rows)
    for sentence in found.assumptions:
        print(printable(sentence))


def _assignment_values(best: "Assignment") -> dict[str, object]:
    assignment = {str(v): state for v, state in best.assignment.items()}
    return {"log_probability": best.log_probability, "assignment": assignment}


def _print_ranked(ranked: list["Assignment"], findings: dict[Label, Label], as_json: bool) -> None:
    """The best in full, and of each other one what differs from it."""
    if as_json:
        print_json({"assignments": list(map(_assignment_values, ranked))})
        return
    best = ranked[0]
    rows = []
    _print_assignment(best, findings, as_json)
    for rank, other in enumerate(ranked[1:], start=2):
        changes = (f"{v}={state}" for v, state in other.assignment.items() if state != best.assignment[v])
        ratio = math.exp(other.log_probability - best.log_probability)
        rows.append((str(rank), f"{other.log_probability:.7g}", f"{ratio:.4g}", ", ".join(changes)))
    if rows:
        print()
        print_table(["rank", "log P", "P / best", "differs from the best in"], rows)


def _print_assignment(
    best: "Assignment", findings: dict[Label, Label], as_json: bool, with_accuracy: bool = False
) -> None:
    if as_json:
        print_json(
            _assignment_values(best) | ({"exact": best.exact, "gap": best.gap} if with_accuracy else {})
        )
        return
    rows = [(str(v), str(state), "given" if v in findings else "") for v, state in best.assignment.items()]
    print_table(["variable", "state", ""], rows)
    print(log_text("P(these states, evidence)", best.log_probability))
    if not best.exact:
        print(
            f"Approximate. The best joint state's logarithm is at most {best.log_probability + best.gap:.7g}."
        )
    elif with_accuracy:
        print("Proven to be the most probable.")
