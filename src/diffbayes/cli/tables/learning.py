"""A table as cases to learn a network's tables from."""

from collections.abc import Callable, Sequence

import numpy as np

from diffbayes.datafiles import Chunk, Match, TableFile, match_columns, state_indices
from diffbayes.datafiles.cells import read_numbers
from diffbayes.errors import FormatError
from diffbayes.learning.parameters.counts import Cases
from diffbayes.learning.parameters.fitting import make_cases
from diffbayes.network import BayesNet


def read_cases(
    table: TableFile,
    net: BayesNet,
    weights: str | None,
    unread: Sequence[str],
    progress: Callable[[float, float | None], None] | None = None,
) -> tuple[Match, list[Cases]]:
    """One partition for each chunk. `weights` names a column. An empty column counts as absent."""
    weights = None if weights is None else table.column(weights)
    match = match_columns(table, net.variables, keep=[*unread, *([weights] if weights else [])])
    cases = [
        make_cases(net, match.columns, state_indices(chunk, net, match.columns), _row_weights(chunk, weights))
        for chunk in table.chunks(progress)
    ]
    if not any(len(part.weights) for part in cases):
        raise FormatError("the table has a header but no rows", table.path)
    filled = np.any([(part.indices >= 0).any(axis=0) for part in cases], axis=0)
    empty = [variable for variable, is_filled in zip(match.columns, filled, strict=True) if not is_filled]
    others = [name for name in match.others if name != weights]
    return Match(match.columns, others, match.absent + empty), cases


def _row_weights(chunk: Chunk, column: str | None) -> np.ndarray | None:
    if column is None:
        return None
    weights = read_numbers(chunk, column, None)[0]
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ValueError(f"{chunk.place(int(wrong.argmax()))}: the weight in {column!r} must be 0 or more")
    return weights
