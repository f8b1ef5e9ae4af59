"""`diffbayes query` and `diffbayes info`."""

import math
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.options import (
    EncodingOption,
    EvidenceFileOption,
    EvidenceOption,
    JsonOption,
    NetworkArgument,
    load_network,
    parse_findings,
    running_engine,
    split_list,
    split_setting,
    uses_engine,
)
from diffbayes.cli.terminal import bar, print_json, print_table
from diffbayes.network import BayesNet, Label, Network

if TYPE_CHECKING:
    from diffbayes.inference import Assignment, Posterior


class UaiTask(StrEnum):
    MAR = "MAR"
    PR = "PR"


@uses_engine
def query(
    network: NetworkArgument,
    evidence: EvidenceOption = None,
    target: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", metavar="VAR", help="A variable to answer. Repeatable. Default: all."),
    ] = None,
    likelihood: Annotated[
        list[str] | None,
        typer.Option("--likelihood", "-l", metavar="VAR=W1,W2", help="A weight for each state. Repeatable."),
    ] = None,
    one_of: Annotated[
        list[str] | None, typer.Option(metavar="VAR=S1,S2", help="The states still possible. Repeatable.")
    ] = None,
    do: Annotated[
        list[str] | None, typer.Option(metavar="VAR=STATE", help="Set by intervention. Repeatable.")
    ] = None,
    evidence_file: EvidenceFileOption = None,
    mpe: Annotated[
        bool, typer.Option("--mpe", help="Give the most probable joint state of the targets instead.")
    ] = False,
    as_json: JsonOption = False,
    uai: Annotated[
        UaiTask | None, typer.Option(case_sensitive=False, help="Print the UAI competition's output.")
    ] = None,
    encoding: EncodingOption = None,
    *,
    limits: dict[str, Any],
) -> None:
    """Give the posteriors of a network's variables, given findings."""
    if uai and (target or mpe or as_json):
        raise ValueError("--uai cannot be combined with --target, --mpe or --json")
    if mpe and do:
        raise ValueError("--mpe cannot be combined with --do")
    net = load_network(network, encoding)
    findings, set_to = parse_findings(net, evidence, evidence_file), parse_findings(net, do, option="--do")
    likelihoods = _parse_likelihoods(net, likelihood or [], one_of or [])
    targets = [net.variable(name, loose=True) for name in target] if target else None
    with running_engine(net, limits) as engine:
        if mpe:
            best = (
                engine.map(targets, findings, likelihoods) if targets else engine.mpe(findings, likelihoods)
            )
        else:
            posterior = engine.query(findings, [] if uai is UaiTask.PR else targets, likelihoods, set_to)
    if mpe:
        _print_assignment(best, findings, as_json)
    elif uai:
        from diffbayes.formats.uai import mar_text, pr_text

        marginals = [posterior.array(v) for v in posterior]
        print(mar_text(marginals) if uai is UaiTask.MAR else pr_text(posterior.log_evidence), end="")
    else:
        _print_posterior(posterior, as_json)


def _parse_likelihoods(net: Network, weighted: list[str], allowed: list[str]) -> dict[Label, Any]:
    likelihoods: dict[Label, Any] = {}
    for option, text in [*(("--likelihood", t) for t in weighted), *(("--one-of", t) for t in allowed)]:
        variable, values = split_setting(net, text, option)
        if variable in likelihoods:
            raise ValueError(f"{variable!r} has two likelihoods")
        if option == "--one-of":
            labels = net.state_labels(variable)
            likelihoods[variable] = {labels.labels[labels.index(s, loose=True)] for s in split_list(values)}
            continue
        try:
            likelihoods[variable] = [float(weight) for weight in split_list(values)]
        except ValueError:
            raise ValueError(f"--likelihood needs numbers between commas, not {text!r}") from None
    return likelihoods


def _log_text(name: str, logarithm: float) -> str:
    plain = f"{name} = {math.exp(logarithm):.7g}, " if abs(logarithm) < 700 else ""
    return f"{plain}log {name} = {round(logarithm, 12) + 0.0:.7g}"


def _print_posterior(posterior: "Posterior", as_json: bool) -> None:
    if as_json:
        marginals = {str(v): {str(s): p for s, p in posterior[v].items()} for v in posterior}
        print_json({"log_evidence": posterior.log_evidence, "marginals": marginals})
        return
    rows: list[tuple[object, ...]] = []
    for v in posterior:
        if v in posterior.evidence:
            rows.append((v, str(posterior.evidence[v]), "given", ""))
        else:
            rows += [
                ("" if at else v, str(s), f"{p:.7g}", bar(p))
                for at, (s, p) in enumerate(posterior[v].items())
            ]
    print_table(["variable", "state", "probability", ""], rows)
    print(_log_text("P(evidence)" if isinstance(posterior.net, BayesNet) else "Z", posterior.log_evidence))


def _print_assignment(best: "Assignment", findings: dict[Label, Label], as_json: bool) -> None:
    if as_json:
        assignment = {str(v): state for v, state in best.assignment.items()}
        print_json({"log_probability": best.log_probability, "assignment": assignment})
        return
    rows = [(str(v), str(state), "given" * (v in findings)) for v, state in best.assignment.items()]
    print_table(["variable", "state", ""], rows)
    print(_log_text("P(these states, evidence)", best.log_probability))


def info(network: NetworkArgument, as_json: JsonOption = False, encoding: EncodingOption = None) -> None:
    """List a network's variables, states and parents, and what a query costs."""
    net = load_network(network, encoding)
    with running_engine(net, {}) as engine:
        plan = engine.plan
    parents = net.parents if isinstance(net, BayesNet) else dict.fromkeys(net.variables, ())
    if as_json:
        print_json(
            {
                "kind": type(net).__name__,
                "table_entries": sum(table.size for _, table in net.factors),
                "plan": asdict(plan) if math.isfinite(plan.width) else None,
                "variables": {
                    str(v): {"states": net.states[v], "parents": parents[v]} for v in net.variables
                },
            }
        )
        return
    print(f"{repr(net)[1:-1]}\nPlan: {plan}\n")
    rows = [
        (str(v), *(", ".join(map(str, part[v])) for part in (net.states, parents))) for v in net.variables
    ]
    print_table(["variable", "states", "parents"], rows)
