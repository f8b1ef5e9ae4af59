"""`diffbayes decide`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.evidence import EvidenceOptions, parse_costs, takes_evidence
from diffbayes.cli.options import (
    CandidateOption,
    EncodingOption,
    ForgetOption,
    JsonOption,
    OrderOption,
    ParameterOption,
    TopOption,
    load_model,
    spelled_nodes,
    uses_engine,
)
from diffbayes.cli.posteriors import print_posterior
from diffbayes.cli.terminal import json_values, print_frame, print_json, print_table, printable
from diffbayes.errors import counted, listed
from diffbayes.network import InfluenceDiagram, Labels

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.decisions import Solution


@uses_engine
@takes_evidence
def decide(
    diagram: Annotated[str, typer.Argument(help="An influence diagram's file, or the example: oil.")],
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target", "-t", metavar="VAR", help="Give its posterior under the policy. Repeatable."
        ),
    ] = None,
    information: Annotated[
        bool, typer.Option("--information", help="Give what each observation would be worth.")
    ] = False,
    candidate: CandidateOption = None,
    cost: Annotated[
        list[str] | None, typer.Option(metavar="VAR=NUMBER", help="Of observing it. Repeatable. Default: 0.")
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="DECISION", help="When it is seen. Default: as early as it can be.")
    ] = None,
    sensitivity: Annotated[
        bool, typer.Option("--sensitivity", help="Give how far each number can move before a choice changes.")
    ] = False,
    variables: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="A node or a parameter to move. Repeatable. Default: all."),
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW..HIGH", help="How far to move a parameter. Repeatable."),
    ] = None,
    forget: ForgetOption = False,
    order: OrderOption = None,
    top: TopOption = 20,
    as_json: JsonOption = False,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Give the best policy of an influence diagram, and each option's expected utility.

    A decision that is made already is given as a finding.
    """
    from diffbayes import decisions

    if not isinstance(model := load_model(diagram, encoding, parameters=parameter), InfluenceDiagram):
        raise ValueError(f"{diagram} has no decision or utility nodes, so there is nothing to decide")
    net = model._at_random
    asked = {
        "evidence": given.about(net),
        "remember": not forget,
        "order": spelled_nodes(model, order),
        **limits,
    }
    frames: dict[str, pd.DataFrame] = {}
    best = decisions.decide(model, **asked)
    posterior = best.posterior([net.variable(name, loose=True) for name in target]) if target else None
    if information or candidate or cost or before:
        frames["information"] = decisions.value_of_information(
            model,
            candidates=spelled_nodes(model, candidate),
            costs=parse_costs(net, cost),
            before=None if before is None else net.variable(before, loose=True),
            **asked,
        ).reset_index()
    if sensitivity or variables or search:
        known = Labels([*model.variables, *model.named_parameters], "variable")
        moved = [known.spelled(name, loose=True) for name in variables] if variables else None
        limited = dict(map(_parsed_range, search or ()))
        ranges = decisions.decision_sensitivity(model, variables=moved, ranges=limited, **asked)
        frames["sensitivity"] = ranges
    if as_json:
        document = _document(best) | {name: frame.to_dict("records") for name, frame in frames.items()}
        if "sensitivity" in frames:
            document["searched"] = ranges.attrs["searched"]
        print_json(json_values(document | ({"marginals": dict(posterior)} if posterior else {})))
        return
    _print_solution(best, top)
    if posterior:
        print()
        print_posterior(posterior, as_json=False)
    if (worth := frames.get("information")) is not None:
        shown = worth.drop(columns="proven") if worth["proven"].all() else worth
        print_frame(shown, "\nWhat seeing one more variable would be worth:", top, as_json=False)
    if "sensitivity" in frames:
        ranges["state"] = ["" if state is None else str(state) for state in ranges["state"]]
        headline = "\nThe policy stays best while any one number stays between low and high:"
        print_frame(ranges.drop(columns="margin"), headline, top, as_json=False)
        if searched := ranges.attrs["searched"]:
            ends = (f"{name} from {low:.6g} to {high:.6g}" for name, (low, high) in searched.items())
            print(printable(f"Searched: {', '.join(ends)}; see --range"))


def _parsed_range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.split(".."))
    except ValueError:
        raise ValueError(f"--range must be NAME=LOW..HIGH, such as rate=0..0.2, not {text!r}") from None
    return name.strip(), (low, high)


def _document(best: "Solution") -> dict[str, Any]:
    policy = {d: [row._asdict() for row in best.rows(d)] for d in best.decisions}
    facts: dict[str, Any] = {
        "expected_utility": best.expected_utility,
        "proven": best.proven,
        "exact": best.exact,
    }
    if not best.exact:
        close = [call._asdict() for call in best.too_close]
        facts |= {"error": best.error, "settled": best.settled, "too_close": close}
    return {**facts, "utilities": best.utilities, "policy": policy}


def _print_solution(best: "Solution", top: int) -> None:
    doubt = "" if best.proven else " (the best found, but not proven best)"
    error = "" if best.exact else f" +/- {best.error:.2g}"
    print(f"Expected utility: {best.expected_utility:.7g}{error}{doubt}")
    close = best.too_close
    for d in best.decisions:
        rows = list(best.rows(d))
        shown = sorted(rows, key=lambda row: -row.probability)[:top] if 0 < top < len(rows) else rows
        print(printable(f"\nDecision {d}, with each option's expected utility:"))
        header = [*rows[0].given, "choice", "probability", *(f"{d}={option}" for option in rows[0].options)]
        lines = [
            [*map(str, (*row.given.values(), row.choice)), row.probability, *row.options.values()]
            for row in shown
        ]
        print_table(header, lines, digits=7)
        if len(shown) < len(rows):
            print(f"... and {len(rows) - len(shown):,} more, less likely; see --top")
        if numbers := best._numbers_seen(d):
            print(
                printable(f"The policy is over intervals of {listed(numbers)}, cut where the choice changes.")
            )
        if own := [call for call in close if call.decision == d]:
            rivals = ", ".join(dict.fromkeys(f"{d}={option}" for call in own for option in call.rivals))
            where = f" in {counted(len(own), 'case')}" if own[0].given else ""
            print(printable(f"Too close to call{where}: within the error, {rivals} may be as good."))
