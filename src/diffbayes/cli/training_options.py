"""The options that say how to learn from a table: what its columns hold, and how its rows count."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.options import option_group
from diffbayes.cli.table_options import reads_table
from diffbayes.cli.terminal import progress_bar

if TYPE_CHECKING:
    from diffbayes.datafiles import ReadOptions
    from diffbayes.streaming.examples import Examples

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


@dataclass(frozen=True)
class TrainingOptions:
    reading: "ReadOptions"
    weighting: dict[str, Any]
    choices: dict[str, Any]
    """These and the `weighting` are keyword arguments of `read_examples`."""

    def examples(self, path: str, target: str | None = None, **changes: Any) -> "Examples":
        from diffbayes.datafiles import open_table
        from diffbayes.streaming.examples import read_examples

        with open_table(path, self.reading) as table, progress_bar(f"Reading {path}") as report:
            return read_examples(table, target, progress=report, **(self.weighting | self.choices | changes))


@reads_table
@takes_weights
def _training(
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out. Repeatable.")
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Read as categories. Repeatable.")
    ] = None,
    numeric: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Read as numbers. Repeatable.")
    ] = None,
    as_is: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="It is no tick box, and its far values are real. Repeatable."),
    ] = None,
    keep_repeats: Annotated[
        bool, typer.Option("--keep-repeats", help="Count every row, even where rows look like copies.")
    ] = False,
    *,
    weighting: dict[str, Any],
    reading: "ReadOptions",
) -> TrainingOptions:
    columns = {"ignore": ignore, "categorical": categorical, "numeric": numeric, "as_is": as_is}
    choices: dict[str, Any] = {option: names or [] for option, names in columns.items()}
    return TrainingOptions(reading, weighting, choices | {"keep_repeats": keep_repeats})


learns_from_table = option_group("training", _training)
"""Gives a command --ignore, --weights and their kin, as `TrainingOptions` in its parameter `training`."""
