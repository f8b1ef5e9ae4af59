"""The options that overrule what learning assumes of a table."""

from typing import Annotated, Any

import typer

from diffbayes.cli.options import option_group


def _overruled(
    as_is: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="It is no tick box, and its far values are real. Repeatable."),
    ] = None,
    keep_repeats: Annotated[
        bool, typer.Option("--keep-repeats", help="Count every row, even where rows look like copies.")
    ] = False,
) -> dict[str, Any]:
    return {"as_is": as_is or [], "keep_repeats": keep_repeats}


overrules = option_group("overruled", _overruled)
"""Gives a command --as-is and --keep-repeats, as keyword arguments in its parameter `overruled`."""
