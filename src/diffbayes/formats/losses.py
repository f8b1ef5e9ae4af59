"""What a network has that a format cannot hold, and what its file had that it does not."""

import warnings
from collections.abc import Sequence

from diffbayes.network import Annotations, BayesNet, InfluenceDiagram

_MOST_NAMED = 40
_CAPTIONED = ("xdsl", "net", "oobn", "dne")
_ALL_BUT_UAI = (*_CAPTIONED, "bif", "bif-quoted", "xmlbif")
_NUMERIC = ("net", "oobn", "dne")
_XDSL = ("xdsl",)


def warn_of_losses(model: BayesNet | InfluenceDiagram, format: str, obstacle: str = "") -> None:
    """`obstacle` says why the file has the discretized network, if it has."""
    net = model if isinstance(model, BayesNet) else model._at_random
    about = model.annotations
    said = {name for each in about.variables.values() for name, part in vars(each).items() if part}
    forms = {each.form for each in about.variables.values()}
    spreads = any(each.quantiles is not None or each.means is not None for each in net.intervals.values())
    are_hugins = all(about[v].form == "counted" for v in net.experience)
    counters = () if obstacle else _NUMERIC if are_hugins else ("dne",)
    are_cut = not obstacle and net._numeric - net._self_cut
    parts = [  # each with whether the model has it, and the formats that hold it
        ("titles", about.title or "title" in said, _CAPTIONED),
        ("descriptions", about.description or "description" in said, _CAPTIONED),
        ("titles of states", "state_titles" in said, _CAPTIONED),
        ("values of states", "state_values" in said, _NUMERIC),
        ("positions", "position" in said, _ALL_BUT_UAI),
        ("notes", about.notes, ("xdsl", "dne")),
        ("Netica equations (their tables are written)", "equation" in said, ("dne",)),
        ("diagnostic roles and costs", "diagnosis" in said, _XDSL),
        ("saved cases", about.cases, _XDSL),
        ("properties", about.properties or "properties" in said, _XDSL),
        ("deterministic nodes (they become plain tables)", "deterministic" in forms, ("xdsl", "dne")),
        ("disconnected links (they become uniform parents)", "disconnected" in forms, ("dne",)),
        ("intervals", net.intervals, _ALL_BUT_UAI),
        ("quantiles of intervals", spreads, ()),
        ("marks on undecided arcs", net.undecided, ()),
        ("counts of the rows behind the tables", net.experience, counters),
        ("named parameters (their values are written)", model.named_parameters, ()),
        ("intervals of continuous nodes", are_cut, _XDSL),
        ("noisy nodes (they become plain tables)", net.noisy, _XDSL),
        ("regressions (they become plain tables)", net._is_tabled and net.regressions, ()),
        ("record of how the data file spelled its values", net.notation, ()),
        ("record of how it was learned", net.learning, ()),
    ]
    if lost := [part for part, is_present, holders in parts if is_present and format not in holders]:
        warnings.warn(
            f"the {format} format loses the network's {_series(lost)}; .json keeps everything", stacklevel=2
        )
    if obstacle:
        nodes = "formulas" if model.formulas else "regressions"
        warnings.warn(
            f"the {format} format loses the network's {nodes} ({obstacle}), so the file has the discretized "
            "network, whose answers are approximate; .json keeps everything",
            stacklevel=2,
        )
    if format != "xdsl" and isinstance(model, InfluenceDiagram) and set(model.weights.values()) - {1}:
        warnings.warn(
            f"the {format} format has no weights, so each utility is written times its own", stacklevel=2
        )


def warn_of_unread(about: Annotations) -> None:
    if about.unread:
        warnings.warn(
            f"these parts of the network's original file are not saved: {_series(about.unread)}", stacklevel=3
        )


def _series(parts: Sequence[str]) -> str:
    if len(parts) > _MOST_NAMED:
        parts = [*parts[:_MOST_NAMED], f"{len(parts) - _MOST_NAMED:,} more"]
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
