"""What a network has that a format cannot hold."""

import warnings

from diffbayes.network import BayesNet, InfluenceDiagram

_TITLES, _DESCRIPTIONS, _POSITIONS, _NOTES = "titles", "descriptions", "positions", "notes"
_STATE_TITLES, _STATE_VALUES, _INTERVALS = "titles of states", "values of states", "intervals"

_NOISY = "noisy nodes (they become plain tables)"
_PLAIN = {_POSITIONS, _INTERVALS}
_CAPTIONED = _PLAIN | {_TITLES, _DESCRIPTIONS, _STATE_TITLES}
_HELD = {
    **dict.fromkeys(["bif", "bif-quoted", "xmlbif"], _PLAIN),
    **dict.fromkeys(["net", "oobn"], _CAPTIONED | {_STATE_VALUES}),
    "xdsl": _CAPTIONED | {_NOTES, _NOISY},
    "dne": _CAPTIONED | {_NOTES, _STATE_VALUES},
    "uai": set(),
}


def warn_of_losses(model: BayesNet | InfluenceDiagram, format: str) -> None:
    net = model if isinstance(model, BayesNet) else model._at_random
    about = model.annotations
    variables = about.variables.values()
    present = {
        _TITLES: about.title or any(each.title for each in variables),
        _DESCRIPTIONS: about.description or any(each.description for each in variables),
        _STATE_TITLES: any(each.state_titles for each in variables),
        _STATE_VALUES: any(each.state_values for each in variables),
        _POSITIONS: any(each.position for each in variables),
        _NOTES: about.notes,
        _INTERVALS: net.intervals,
        "quantiles of intervals": any(
            each.quantiles is not None or each.means is not None for each in net.intervals.values()
        ),
        "marks on undecided arcs": net.undecided,
        "counts of the rows behind the tables": net.experience,
        _NOISY: net.noisy,
        "record of how the data file spelled its values": net.notation,
        "record of how it was learned": net.learning,
    }
    if lost := [part for part, found in present.items() if found and part not in _HELD[format]]:
        parts = lost[0] if len(lost) == 1 else f"{', '.join(lost[:-1])} and {lost[-1]}"
        warnings.warn(
            f"the {format} format loses the network's {parts}; .json keeps everything", stacklevel=2
        )
    if format != "xdsl" and isinstance(model, InfluenceDiagram) and set(model.weights.values()) - {1}:
        warnings.warn(
            f"the {format} format has no weights, so each utility is written times its own", stacklevel=2
        )
