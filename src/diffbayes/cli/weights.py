"""The options that say how rows count: their weights, and what was set in them."""

from typing import Annotated, Any

import typer

from diffbayes.cli.options import option_group

InterventionsOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Names the variables that an experiment set in each row, if any."),
]


def _weighting(
    weights: Annotated[str | None, typer.Option(metavar="COLUMN", help="How much each row counts.")] = None,
    frequency_weights: Annotated[
        bool | None,
        typer.Option(
            "--frequency-weights/--relative-weights",
            help="Whether the weights are counts, or only say how rows compare. Default: as the table shows.",
        ),
    ] = None,
) -> dict[str, Any]:
    return {"weights": weights, "frequency_weights": frequency_weights}


takes_weights = option_group("weighting", _weighting)
"""Gives a command --weights and its kin, as keyword arguments in its parameter `weighting`."""
