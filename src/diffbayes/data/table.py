"""From a table to variables: which columns count, what kind each is, and how much each row weighs."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins, NumericColumn, bins_by_name, of_pandas_cut
from diffbayes.data.categories import tallies
from diffbayes.data.frames import Frame, Kind, as_pandas, is_empty, kind_of, variable_columns
from diffbayes.data.identifiers import id_columns
from diffbayes.data.rows import Rows
from diffbayes.data.schema import Column, Schema
from diffbayes.data.unseen import Unseen
from diffbayes.data.weights import WEIGHT, in_rows, weighed
from diffbayes.errors import NetworkError, listed
from diffbayes.labels import Label, Labels, distinct_labels
from diffbayes.runtime.partitions import Partitions, is_partitioned


@dataclass(frozen=True)
class Table:
    """`columns` has the numeric ones in fine bins, their atoms. Those of `free` ones are to be merged."""

    columns: dict[Label, Column]
    numeric: dict[Label, NumericColumn]
    free: list[Label]
    unused: list[Label]  # the empty columns and the ids
    rows: Partitions  # of `Rows`, with the variables in the order of `columns`
    frequency_weights: bool

    @classmethod
    def of(
        cls,
        frame: Frame,
        variables: Mapping[Label, Column | None] | None = None,
        *,
        bins: Bins = None,
        keep: Iterable[Label] | Label = (),
        weights: ArrayLike | None = None,
        frequency_weights: bool | None = None,
        scale_matters: bool = True,
    ) -> "Table":
        """`variables` are those of a given structure, each with its states if it has any.

        Without them, every column is a variable, unless it is empty or an id that is not to be kept.
        """
        frame = frame if variables is not None and is_partitioned(frame) else as_pandas(frame)
        labels = Labels(distinct_labels(frame.columns, "columns"), "column")
        frame = weighed(frame, weights)
        names = [name for name in frame.columns if name != WEIGHT]
        count, named = bins_by_name(bins, labels if variables is None else Labels(variables, "variable"))
        unused = []
        if variables is None:
            unused = _unused_columns(frame[names], {*labels.named(keep), *named})
            sources = {name: name for name in names if name not in unused}
            variables = dict.fromkeys(sources)
        else:
            sources = variable_columns(Labels(variables, "variable"), names)
        frame, frequency_weights = in_rows(frame, list(sources.values()), frequency_weights, scale_matters)

        known = {v: column for v, column in variables.items() if column is not None}
        for v in (v for v in variables if v not in known and v not in sources):
            raise NetworkError(f"{v!r} has no column; if it is hidden, give its states", v)
        unknown = {v: name for v, name in sources.items() if v not in known}
        kinds = column_kinds(frame, unknown)
        kinds |= {v: "number" for v in named if kinds.get(v) == "category"}
        numeric = {
            v: numbers
            for v, numbers in _numeric_columns(frame, unknown, kinds).items()
            if len(numbers.values) and (v in named or not numbers.are_states(count))
        }
        known |= {v: numbers.atoms(v, named.get(v, count)) for v, numbers in numeric.items()}
        for v, counts in tallies(frame, {v: name for v, name in unknown.items() if v not in known}).items():
            if not counts:
                raise NetworkError(f"the column of {v!r} is empty; if it is hidden, give its states", v)
            known[v] = of_pandas_cut(v, tuple(counts)) or Column(v, "category", tuple(counts))

        schema = Schema(tuple(known[v] for v in variables))
        parts = Partitions.of(frame)
        encoded = parts.map(_encoded, parts.shared(schema), sources)
        sum(encoded.gather(lambda part: part[1]), Unseen()).report()
        free = [v for v, numbers in numeric.items() if not (count or v in named or numbers.are_levels)]
        return cls(schema.by_name, numeric, free, unused, encoded.map(lambda p: p[0]), frequency_weights)

    def finished(self, starts: Mapping[Label, np.ndarray]) -> dict[Label, Column]:
        """`columns` with the bins of the free ones starting at these atoms."""
        cut = {v: numbers.described(self.columns[v], starts.get(v)) for v, numbers in self.numeric.items()}
        return self.columns | cut


def column_kinds(frame: Any, sources: Mapping[Label, Label]) -> dict[Label, Kind]:
    """What each variable's column holds, in a pandas or Dask frame."""
    by_part = Partitions.of(frame).gather(lambda part: [kind_of(part[name]) for name in sources.values()])
    # A partition without values passes for one of numbers.
    return {
        v: next((kind for kind in kinds if kind != "number"), "number")
        for v, *kinds in zip(sources, *by_part, strict=True)
    }


def _unused_columns(frame: pd.DataFrame, kept: set[Label]) -> list[Label]:
    if not len(frame):
        raise ValueError("the table has no rows")
    if empty := [name for name, cells in frame.items() if is_empty(cells)]:
        warnings.warn(f"left out the empty columns {listed(empty, most=100)}", stacklevel=5)
    if len(empty) == frame.shape[1]:
        raise ValueError("the table has no column to learn from")
    return [*id_columns(frame.drop(columns=empty), kept), *empty]


def _numeric_columns(
    frame: Any, sources: Mapping[Label, Label], kinds: Mapping[Label, Kind]
) -> dict[Label, NumericColumn]:
    scales = {v: kind for v, kind in kinds.items() if kind != "category"}

    def of_part(part: pd.DataFrame) -> list[NumericColumn]:
        weights = part[WEIGHT].to_numpy()
        return [NumericColumn.of(part[sources[v]], weights, kind) for v, kind in scales.items()]

    by_part = Partitions.of(frame).gather(of_part)
    return {v: NumericColumn.merged(pieces) for v, *pieces in zip(scales, *by_part, strict=True)}


def _encoded(part: pd.DataFrame, schema: Schema, sources: Mapping[Label, Label]) -> tuple[Rows, Unseen]:
    unseen = Unseen()
    return schema.rows(part, sources, part[WEIGHT].to_numpy(), unseen), unseen
