"""The report on an influence diagram: what to do, what is worth finding out, and how firm the advice is."""

from collections.abc import Iterable
from typing import Any

from diffbayes.decisions import decide, decision_sensitivity, value_of_information
from diffbayes.errors import TooLargeError
from diffbayes.inference.evidence import Evidence, Findings, Interventions, Likelihoods
from diffbayes.network import InfluenceDiagram, Label
from diffbayes.plot.wording import amount
from diffbayes.report.page import render

_POLICY_ROWS = 100
_RANGES = 15


def decision_report(
    diagram: InfluenceDiagram,
    evidence: Findings = None,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    *,
    targets: Iterable[Label] = (),
    candidates: Iterable[Label] | None = None,
    source: str = "",
    **options: Any,
) -> str:
    """A page on the best policy, the value of observing each of the `candidates`, and the closest calls.

    It has the posteriors of the `targets` under that policy. `source` names the diagram, and the other
    `options` are `decide`'s.
    """
    best = decide(diagram, evidence, likelihoods, do, **options)
    case = Evidence(diagram._at_random, evidence, likelihoods, do)
    options["order"] = best.order  # any doubt about it has been told
    rows = {d: [row for row in best.rows(d) if row.probability > 0] for d in best.decisions}
    policy = {
        d: own if len(own) <= _POLICY_ROWS else sorted(own, key=lambda row: -row.probability)[:_POLICY_ROWS]
        for d, own in rows.items()
    }
    worth = []
    ranges = []
    obstacles = {}
    searched = {}
    if best.decisions:
        try:
            frame = value_of_information(diagram, case, candidates=candidates, **options)
            worth = list(frame.query("value > 0").itertuples())
        except TooLargeError as error:
            obstacles["worth"] = str(error)
    if best.decisions and best.proven:
        try:
            frame = decision_sensitivity(diagram, case, **options).query("below != '' or above != ''")
            searched = frame.attrs["searched"]
            # Of two states, either one tells all.
            binary = [v for v, states in diagram.states.items() if len(states) == 2]
            is_twin = frame.duplicated(["variable", "given"]) & frame["variable"].map(binary.__contains__)
            ranges = list(frame[~is_twin.astype(bool)].head(_RANGES).itertuples())
        except TooLargeError as error:
            obstacles["ranges"] = error.reason
        except ValueError as error:
            # Without memory, no policy may be provably best; and formulas need parameters.
            obstacles["ranges"] = str(error)
    about = diagram.annotations
    asked = diagram._at_random._named(targets)
    return render(
        "decision.html",
        best=best,
        about=about,
        source=source,
        amount=amount,
        findings=list(map(about.shown_setting, case.findings().items())),
        set_to=list(map(about.shown_setting, case.interventions().items())),
        policy=policy,
        reached={d: len(own) for d, own in rows.items()},
        posterior=best.posterior(asked) if asked else {},
        worth=worth,
        ranges=ranges,
        searched=searched,
        doubted={call.decision for call in best.too_close},
        obstacles=obstacles,
    )
