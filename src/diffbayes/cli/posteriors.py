"""One posterior, as tables or as JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from diffbayes.cli.terminal import bar, print_json, print_table, printable
from diffbayes.errors import listed
from diffbayes.network import BayesNet, Label

if TYPE_CHECKING:
    from diffbayes.inference import Posterior

Figures = dict[Label, dict[str, tuple[Any, Any]]]
"""By variable and by name: a value and its error."""
Ends = dict[Label, dict[Label, Any]]
"""By variable, and by state or "mean": the two ends of an interval."""

_MOST_INTERVALS = 20  # variables, since each of their states takes about as long as the query


def print_posterior(
    posterior: "Posterior",
    as_json: bool,
    with_accuracy: bool = False,
    levels: Sequence[float] | None = None,
    ranges: Mapping[Label, Any] | None = None,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """With the quantiles of numbers at `levels`, the probabilities of `ranges`, and `extra` JSON."""
    from diffbayes.inference.figures import probability_between

    figures = _figures(posterior, levels)
    chances = {v: {str(own): probability_between(posterior, v, own)} for v, own in (ranges or {}).items()}
    is_few = len(posterior) - sum(v in posterior.evidence for v in posterior) <= _MOST_INTERVALS
    of_states, of_means = _intervals(posterior, figures) if is_few else ({}, {})
    if as_json:
        marginals = {str(v): {str(s): p for s, p in posterior[v].items()} for v in posterior}
        document = {"log_evidence": posterior.log_evidence, "marginals": marginals}
        document |= _json_figures(figures, chances, of_errors=False)
        if with_accuracy or posterior._is_numeric:
            document |= _accuracy_values(posterior) | _json_figures(figures, chances, of_errors=True)
        if of_states:
            document["intervals"] = {str(v): {str(s): own[s] for s in own} for v, own in of_states.items()}
        if of_means:
            document["mean_intervals"] = {
                str(v): [end if isinstance(end, float) else str(end) for end in own["mean"]]
                for v, own in of_means.items()
            }
        print_json({**document, **(extra or {})})
        return
    if (rows := _state_rows(posterior, chances, of_states)) or not figures:
        print_table(["variable", "state", "probability", *["95% interval"] * bool(of_states), ""], rows)
    if figures:
        if rows:
            print()
        lines = [[v, *(_text(*pair, posterior.exact) for pair in own.values())] for v, own in figures.items()]
        header = ["variable", *next(iter(figures.values()))]
        if of_means:
            header.insert(2, "its 95% interval")
            for line in lines:
                line.insert(2, _ends_text(of_means.get(line[0], {}).get("mean")))
        print_table(header, lines)
    _print_evidence(posterior, with_accuracy)
    if of_states or of_means:
        print("The intervals come from the rows that the network learned from, and take its graph as given.")
    elif posterior.net._has_intervals and not is_few:
        print(f"For intervals, name up to {_MOST_INTERVALS} variables with --target.")


def _intervals(posterior: "Posterior", figures: Figures) -> tuple[Ends, Ends]:
    """Of the states that are shown, and of the means."""
    net = posterior.net
    of_states: Ends = {}
    of_means: Ends = {}
    for v in posterior:
        if v not in net._numeric and (own := posterior._shown_intervals(v)):
            of_states[v] = own
    for v in figures:
        if own := posterior._shown_intervals(v, of_mean=True):
            of_means[v] = {"mean": net.intervals[v].typed(np.array(own["mean"])).tolist()}
    return of_states, of_means


def _ends_text(ends: Sequence[Any] | None) -> str:
    """With two digits of the distance between them."""
    if ends is None:
        return ""
    low, high = ends
    if not isinstance(low, float):
        return f"{low} to {high}"
    size = max(abs(low), abs(high))
    digits = min(2 + math.ceil(math.log10(size / (high - low))), 9) if high > low else 7
    return " to ".join(f"{float(f'{end:.{digits}g}'):.9g}" for end in ends)


def _figures(posterior: "Posterior", levels: Sequence[float] | None) -> Figures:
    from diffbayes.inference.figures import LEVELS, has_figures, usual_figures

    found: Figures = {}
    for v in (v for v in posterior if has_figures(posterior.net, v) and v not in posterior.evidence):
        intervals = posterior.net.intervals[v]
        found[v] = {}
        for name, figure in usual_figures(levels or LEVELS).items():
            value, error = map(np.array, posterior._estimate(v, figure))
            typed = error if error == math.inf else figure.typed(intervals, error, is_error=True)
            found[v][name] = (figure.typed(intervals, value).item(), typed.item())
    return found


def _state_rows(posterior: "Posterior", chances: Figures, ends: Ends) -> list[tuple[object, ...]]:
    net = posterior.net
    rows: list[tuple[object, ...]] = []
    for v in posterior:
        if v in posterior.evidence:
            rows.append((v, str(posterior.evidence[v]), "given", *[""] * bool(ends), ""))
            continue
        own = chances.get(v, {})
        has_chosen_cuts = v in net.formulas and v not in net._self_cut
        if not own and (has_chosen_cuts or v not in net._numeric):
            errors = posterior.error(v)
            own = {s: (p, errors[s]) for s, p in posterior[v].items()}
        for at, (s, (p, error)) in enumerate(own.items()):
            interval = [_ends_text(ends.get(v, {}).get(s))] if ends else []
            rows.append(("" if at else v, str(s), _text(p, error, posterior.exact), *interval, bar(p)))
    return rows


def _text(value: Any, error: Any, is_exact: bool) -> str:
    if error == math.inf:
        return "unknown"
    if not isinstance(value, float):
        return str(value) if is_exact else f"{value} +/- {error}"
    if is_exact:
        return f"{value:.7g}"
    # As far as the error reaches.
    digits = math.ceil(math.log10(abs(value) / error)) if error and value else 4
    return f"{value:.{min(max(digits, 4), 9)}g} +/- {error:.2g}"


def log_text(name: str, logarithm: float) -> str:
    plain = f"{name} = {math.exp(logarithm):.7g}, " if abs(logarithm) < 700 else ""
    return f"{plain}log {name} = {round(logarithm, 12) + 0.0:.7g}"


def _print_evidence(posterior: "Posterior", with_accuracy: bool) -> None:
    net = posterior.net
    name = "P(evidence)" if isinstance(net, BayesNet) else "Z"
    has_density = any(v in net._numeric and not net.intervals[v].whole for v in posterior._numbers)
    print(log_text("likelihood" if has_density else name, posterior.log_evidence))
    lower, upper = posterior.log_evidence_bounds
    if posterior.exact:
        if with_accuracy:
            print("Exact.")
    elif not posterior._is_numeric:
        errors_text = "The errors are at 95%" if posterior.reliable else "The sample is too poor to trust"
        print(f"Approximate. {errors_text}, and the logarithm lies between {lower:.7g} and {upper:.7g}.")
    elif posterior.settled:
        print(f"Approximate, within the errors shown. That of the logarithm is {(upper - lower) / 2:.2g}.")
    else:
        names = listed(posterior.unsettled_variables() or list(posterior), 5)  # type: ignore[attr-defined]
        print(printable(f"Approximate. The answer for {names} did not settle; mind its errors."))


def _json_figures(figures: Figures, chances: Figures, *, of_errors: bool) -> dict[str, object]:
    """What is not known is null."""

    def plain(value: Any, error: Any) -> Any:
        if error == math.inf:
            return None
        shown = error if of_errors else value
        return shown if isinstance(shown, float) else str(shown)

    keys = ("number_errors", "range_errors") if of_errors else ("numbers", "ranges")
    return {
        key: {str(v): {name: plain(*pair) for name, pair in own.items()} for v, own in found.items()}
        for key, found in zip(keys, (figures, chances), strict=True)
        if found
    }


def _accuracy_values(posterior: "Posterior") -> dict[str, object]:
    return {
        "exact": posterior.exact,
        "reliable": posterior.reliable,
        **({"settled": posterior.settled} if posterior._is_numeric else {}),
        "log_evidence_bounds": [b if math.isfinite(b) else None for b in posterior.log_evidence_bounds],
        "errors": {str(v): {str(s): e for s, e in posterior.error(v).items()} for v in posterior},
    }
