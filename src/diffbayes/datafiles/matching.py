"""Matching a table's columns and cells to a network's variables and states."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from diffbayes.datafiles.cells import label_positions
from diffbayes.datafiles.chunks import Chunk
from diffbayes.datafiles.columns import has_id_name
from diffbayes.datafiles.reading import TableFile
from diffbayes.errors import FormatError, UnknownLabelError, listed
from diffbayes.network.base import Network
from diffbayes.network.labels import Label, Labels


@dataclass(frozen=True)
class Match:
    """Which column holds what."""

    columns: Mapping[Label, str]
    """The column of each wanted name that has one."""
    others: list[str]
    """Columns that hold none of them."""
    absent: list[Label]


def match_columns(
    table: TableFile,
    wanted: Iterable[Label],
    what: str = "variable",
    keep: Iterable[str] = (),
    expected: Iterable[Label] = (),
) -> Match:
    """Find `wanted` among the columns by name, in any letter case.

    A column that is spelled nearly like an absent name is an error, unless it is an `expected` stranger.
    Columns in `keep` count as others whatever their names.
    """
    labels, kept = Labels(wanted, what), {table.column(name) for name in keep}
    names = [name for name in table.names if name not in kept]
    try:
        columns = {label: names[at] for label, at in labels.columns_among(names).items()}
    except UnknownLabelError as error:
        raise FormatError(f"{error}; rename one, or pass it through with --keep", table.path) from None
    used, harmless = set(columns.values()), kept | {str(name) for name in expected}
    others = [name for name in table.names if name not in used]
    absent = Labels([label for label in labels.labels if label not in columns], what)
    if slip := absent.misspelled(name for name in others if not (name in harmless or has_id_name(name))):
        raise FormatError(
            f"the column {slip[0]!r} is not a {what}. Did you mean {slip[1]!r}? "
            f"Rename it, or pass it through with --keep {slip[0]!r}.",
            table.path,
        )
    if not columns:
        raise FormatError(
            f"no column is a {what}. The columns are {listed(table.names)}; "
            f"the {what}s are {listed(labels.labels)}. See also --header-row and --separator.",
            table.path,
        )
    return Match(columns, others, list(absent.labels))


def state_indices(chunk: Chunk, net: Network, columns: Mapping[Label, str]) -> np.ndarray:
    """(rows, len(columns)) positions of states, with -1 for a gap. An unknown state is an error."""
    indices = np.empty((len(chunk), len(columns)), dtype=np.int32, order="F")
    for at, (variable, name) in enumerate(columns.items()):
        indices[:, at] = label_positions(chunk, name, net.state_labels(variable))
    return indices
