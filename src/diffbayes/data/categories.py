"""The categories that a column of training rows shows."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffbayes.data.frames import factorize, in_order, is_blank
from diffbayes.data.schema import UNTICKED
from diffbayes.errors import listed
from diffbayes.labels import Label, plain
from diffbayes.runtime.partitions import Partitions, is_partitioned


class _Tally(NamedTuple):
    """The values of a column, or of one partition of it, with the number of rows that hold each."""

    counts: dict[Label, int]
    declared: bool  # whether the column's type lists them, in an order of its own
    rows: int  # with the empty ones


def tallies(
    frame: Any, sources: Mapping[Label, Label], as_is: Collection[Label]
) -> dict[Label, dict[Label, int]]:
    """For each variable, the categories of its column in a pandas or Dask frame, and how many rows hold each.

    They are in the order that the column declares, or else sorted. A column of one word and blanks is a
    tick box, unless it is to be taken `as_is`.
    """
    by_part = Partitions.of(frame).gather(lambda part: [_tally(part[name]) for name in sources.values()])
    found = {}
    for (v, name), *parts in zip(sources.items(), *by_part, strict=True):
        if is_partitioned(frame):
            parts = [_before_dask(frame, name, part) for part in parts]
        counts: Counter[Label] = Counter()
        for part in parts:
            counts.update(part.counts)
        is_declared = all(part.declared and list(part.counts) == list(counts) for part in parts)
        found[v] = {label: counts[label] for label in (counts if is_declared else in_order(counts))}
        if (
            (blanks := sum(part.rows for part in parts) - counts.total())
            and v not in as_is
            and _is_tick(counts)
        ):
            found[v] = {UNTICKED: blanks} | found[v]
    if boxes := [v for v, own in found.items() if len(own) == 2 and UNTICKED in own]:
        warnings.warn(
            f"took {listed(boxes, most=100)} for tick boxes, in which an empty cell is the state "
            f"{UNTICKED!r}; `as_is` makes a column's empty cells missing",
            stacklevel=4,
        )
    return found


def _is_tick(counts: Mapping[Label, int]) -> bool:
    """Nobody ticks "no": such a column has missing values, and has not shown its other state."""
    if len(counts) != 1 or not any(counts.values()):
        return False
    (label,) = counts
    return label == 1 or (
        isinstance(label, str) and label.strip().lower() not in ("no", "false", "0", UNTICKED)
    )


def _tally(cells: pd.Series) -> _Tally:
    codes, values = factorize(cells)
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(values) + 1)[1:].tolist()
    found = {plain(value): count for value, count in zip(values, counts, strict=True) if not is_blank(value)}
    return _Tally(found, isinstance(cells.dtype, pd.CategoricalDtype), len(cells))


def _before_dask(frame: Any, name: Label, found: _Tally) -> _Tally:
    """The values as pandas has them.

    Dask turns every column of objects into text, booleans and integers too.
    """
    from dask.dataframe.dask_expr.io import FromPandas

    if not isinstance(frame.dtypes[name], pd.StringDtype):
        return found
    sources = [source.frame for source in frame.expr.find_operations(FromPandas) if source.frame.ndim == 2]
    values = [value for source in sources if name in source.columns for value in source.get(name).unique()]
    # In a file, pandas takes these two words for booleans.
    originals = {str(value): plain(value) for value in values or (False, True)}
    if not originals.keys() >= found.counts.keys():
        return found
    return found._replace(counts={originals[text]: count for text, count in found.counts.items()})
