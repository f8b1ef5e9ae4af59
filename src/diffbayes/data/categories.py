"""The categories that a column of training rows shows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from diffbayes.data.frames import factorize, is_blank
from diffbayes.labels import Label, plain


class Tally(NamedTuple):
    """The values of a column, or of one partition of it, with the number of rows that hold each."""

    counts: dict[Label, int]
    declared: bool  # whether the column's type lists them, in an order of its own


def tally(cells: pd.Series) -> Tally:
    codes, values = factorize(cells)
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(values) + 1)[1:].tolist()
    found = {plain(value): count for value, count in zip(values, counts, strict=True) if not is_blank(value)}
    return Tally(found, isinstance(cells.dtype, pd.CategoricalDtype))


def merged(tallies: Sequence[Tally]) -> dict[Label, int]:
    """The counts of all partitions, in the order that they all declare, or else sorted."""
    counts: Counter[Label] = Counter()
    for part in tallies:
        counts.update(part.counts)
    if all(part.declared and list(part.counts) == list(counts) for part in tallies):
        return dict(counts)
    return {label: counts[label] for label in in_order(counts)}


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Numbers by size, then the rest as text."""
    labels = list(labels)
    if all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = list(map(int, labels))  # pandas turns integers into floats to make room for NaN
    return sorted(labels, key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))


def before_dask(frame: "pd.DataFrame", name: Label, found: Tally) -> Tally:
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
