"""`diffbayes query` and `diffbayes info`."""

import math
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.diagram_info import print_diagram
from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import (
    ApproximateOption,
    EncodingOption,
    JsonOption,
    NetworkArgument,
    TargetsOption,
    load_model,
    load_network,
    running_engine,
    uses_engine,
    variables_named,
)
from diffbayes.cli.terminal import bar, note, print_json, print_table, printable
from diffbayes.cli.variable import print_variable
from diffbayes.network import BayesNet, InfluenceDiagram, Label
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.inference import Assignment, Posterior


class UaiTask(StrEnum):
    MAR = "MAR"
    PR = "PR"


@uses_engine
@takes_evidence
def query(
    network: NetworkArgument,
    target: TargetsOption = None,
    mpe: Annotated[
        bool, typer.Option("--mpe", help="Give the most probable joint state of the targets instead.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="With --mpe: give the K most probable, best first.")
    ] = None,
    as_json: JsonOption = False,
    uai: Annotated[
        UaiTask | None, typer.Option(case_sensitive=False, help="Print the UAI competition's output.")
    ] = None,
    encoding: EncodingOption = None,
    approximate: ApproximateOption = False,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Give the posteriors of a network's variables, given findings."""
    if uai and (target or mpe or as_json):
        raise ValueError("--uai cannot be combined with --target, --mpe or --json")
    if top and not mpe:
        raise ValueError("--top needs --mpe")
    net = load_network(network, encoding)
    case, targets = given.about(net), variables_named(net, target)
    with running_engine(net, limits | {"approximate": approximate}) as engine:
        if top:
            ranked = engine.map(targets, case, k=top) if targets else engine.mpe(case, k=top)
        elif mpe:
            best = engine.map(targets, case) if targets else engine.mpe(case)
        else:
            posterior = engine.query(case, [] if uai is UaiTask.PR else targets)
    if top:
        _print_ranked(ranked, case.observed, as_json)
    elif mpe:
        _print_assignment(best, case.observed, as_json, approximate)
    elif uai:
        from diffbayes.formats.uai import mar_text, pr_text

        if not posterior.exact:
            note("This answer is approximate. The UAI format has no place for its errors; --json has.")
        marginals = [posterior.array(v) for v in posterior]
        print(mar_text(marginals) if uai is UaiTask.MAR else pr_text(posterior.log_evidence), end="")
    else:
        print_posterior(posterior, as_json, approximate)


def _log_text(name: str, logarithm: float) -> str:
    plain = f"{name} = {math.exp(logarithm):.7g}, " if abs(logarithm) < 700 else ""
    return f"{plain}log {name} = {round(logarithm, 12) + 0.0:.7g}"


def print_posterior(posterior: "Posterior", as_json: bool, with_accuracy: bool = False) -> None:
    if as_json:
        marginals = {str(v): {str(s): p for s, p in posterior[v].items()} for v in posterior}
        accuracy = _accuracy_values(posterior) if with_accuracy else {}
        print_json({"log_evidence": posterior.log_evidence, "marginals": marginals} | accuracy)
        return
    rows: list[tuple[object, ...]] = []
    for v in posterior:
        if v in posterior.evidence:
            rows.append((v, str(posterior.evidence[v]), "given", ""))
        elif not posterior.exact:
            errors = posterior.error(v)
            rows += [
                ("" if at else v, str(s), f"{p:.4g} +/- {errors[s]:.2g}", bar(p))
                for at, (s, p) in enumerate(posterior[v].items())
            ]
        else:
            rows += [
                ("" if at else v, str(s), f"{p:.7g}", bar(p))
                for at, (s, p) in enumerate(posterior[v].items())
            ]
    print_table(["variable", "state", "probability", ""], rows)
    print(_log_text("P(evidence)" if isinstance(posterior.net, BayesNet) else "Z", posterior.log_evidence))
    if not posterior.exact:
        lower, upper = posterior.log_evidence_bounds
        errors_text = "The errors are at 95%" if posterior.reliable else "The sample is too poor to trust"
        print(f"Approximate. {errors_text}, and the logarithm lies between {lower:.7g} and {upper:.7g}.")
    elif with_accuracy:
        print("Exact.")


def _accuracy_values(posterior: "Posterior") -> dict[str, object]:
    return {
        "exact": posterior.exact,
        "reliable": posterior.reliable,
        "log_evidence_bounds": [b if math.isfinite(b) else None for b in posterior.log_evidence_bounds],
        "errors": {str(v): {str(s): e for s, e in posterior.error(v).items()} for v in posterior},
    }


def _assignment_values(best: "Assignment") -> dict[str, object]:
    assignment = {str(v): state for v, state in best.assignment.items()}
    return {"log_probability": best.log_probability, "assignment": assignment}


def _print_ranked(ranked: list["Assignment"], findings: dict[Label, Label], as_json: bool) -> None:
    """The best in full, and of each other one what differs from it."""
    if as_json:
        print_json({"assignments": list(map(_assignment_values, ranked))})
        return
    best, rows = ranked[0], []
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
    print(_log_text("P(these states, evidence)", best.log_probability))
    if not best.exact:
        print(
            f"Approximate. The best joint state's logarithm is at most {best.log_probability + best.gap:.7g}."
        )
    elif with_accuracy:
        print("Proven to be the most probable.")


def info(
    network: NetworkArgument,
    variable: Annotated[str | None, typer.Argument(help="A variable whose table to print instead.")] = None,
    as_json: JsonOption = False,
    encoding: EncodingOption = None,
) -> None:
    """List a network's variables, states and parents, and what a query costs; or print one table."""
    model = load_model(
        network, encoding, ["network", "influence diagram", *([] if as_json else ["dynamic network"])]
    )
    if isinstance(model, InfluenceDiagram):
        print_diagram(model, variable, as_json)
        return
    if isinstance(model, DynamicNet) and not as_json:
        text = (
            str(model)
            if variable is None
            else model.table(model.first.variable(variable, loose=True)).to_string()
        )
        print("\n".join(map(printable, text.split("\n"))))
        return
    net = model
    if variable is not None:
        print_variable(net, net.variable(variable, loose=True), as_json)
        return
    with running_engine(net, {}) as engine:
        plan = engine.plan
    parents = net.parents if isinstance(net, BayesNet) else dict.fromkeys(net.variables, ())
    if as_json:
        print_json(
            {
                "kind": type(net).__name__,
                "table_entries": sum(table.size for _, table in net.parameters),
                "plan": asdict(plan) if math.isfinite(plan.width) else None,
                "variables": {
                    str(v): {"states": net.states[v], "parents": parents[v]} for v in net.variables
                },
            }
        )
        return
    about = net.annotations
    for text in filter(None, (about.title, about.description)):
        print(printable(text))
    print(f"{repr(net)[1:-1]}\nPlan: {plan}\n")
    rows = [
        (str(v), *(", ".join(map(str, part[v])) for part in (net.states, parents))) for v in net.variables
    ]
    header = ["variable", "states", "parents"]
    if any(about[v].title for v in about):
        titles = (" ".join(about[v].title.split()) for v in net.variables)
        header, rows = [*header, "title"], [(*row, title) for row, title in zip(rows, titles, strict=True)]
    print_table(header, rows)
