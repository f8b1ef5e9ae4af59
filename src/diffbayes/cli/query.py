"""`diffbayes query`."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import (
    ApproximateOption,
    EncodingOption,
    JsonOption,
    NetworkArgument,
    TargetsOption,
    load_network,
    running_engine,
    uses_engine,
    variables_named,
)
from diffbayes.cli.terminal import bar, note, print_json, print_table
from diffbayes.network import BayesNet, Label

if TYPE_CHECKING:
    from diffbayes.inference import Assignment, Posterior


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
        Literal["MAR", "PR"] | None,
        typer.Option(case_sensitive=False, help="Print the UAI competition's output."),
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
            continue
        errors = posterior.error(v)
        for at, (s, p) in enumerate(posterior[v].items()):
            text = f"{p:.7g}" if posterior.exact else f"{p:.4g} +/- {errors[s]:.2g}"
            rows.append(("" if at else v, str(s), text, bar(p)))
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
