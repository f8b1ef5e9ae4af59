"""The variables that the columns of a raw table stand for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.categories import Tally, before_dask, merged, tally
from diffbayes.data.schema import Column, row_weights
from diffbayes.learning.discretization.numeric import Bins, NumericColumn, bins_by_name, of_pandas_cut
from diffbayes.network import Label, Labels
from diffbayes.runtime.partitions import Partitions, is_partitioned


@dataclass(frozen=True)
class Variables:
    """`columns` has the numeric ones in atoms. Those of the `free` ones are still to be merged."""

    columns: dict[Label, Column]
    numeric: dict[Label, NumericColumn]
    free: list[Label]

    @classmethod
    def of(
        cls,
        frame: Any,
        names: Mapping[Label, Label],
        weights: ArrayLike | None,
        bins: Bins,
        is_continuous: Callable[[NumericColumn], bool],
    ) -> "Variables":
        """Of a pandas or Dask frame, in which `names` gives each variable's column."""
        (count, named), parts = (
            bins_by_name(bins, Labels(names, "column that can be cut")),
            Partitions.of(frame),
        )
        columns, numeric = dict[Label, Column](), {}
        for v, *pieces in zip(names, *parts.gather(_numeric, names, weights, set(named)), strict=True):
            if None not in pieces:
                whole = pieces[0] if len(pieces) == 1 else NumericColumn.merged(pieces)
                is_cut = v in named or (len(whole.values) > count if count else is_continuous(whole))
                if is_cut and len(whole.values):
                    numeric[v], columns[v] = whole, whole.atoms(v, named.get(v, count))
        others = {v: name for v, name in names.items() if v not in numeric}
        for (v, name), *tallies in zip(others.items(), *parts.gather(_tallies, others), strict=True):
            states = tuple(
                merged([before_dask(frame, name, t) for t in tallies] if is_partitioned(frame) else tallies)
            )
            columns[v] = of_pandas_cut(v, states) or Column(v, "category", states)
        return cls(
            {v: columns[v] for v in names}, numeric, [v for v in numeric if not count and v not in named]
        )

    def finished(self, starts: Mapping[Label, np.ndarray]) -> dict[Label, Column]:
        """`columns` with the bins of the free ones starting at these atoms."""
        cut = {v: numbers.described(self.columns[v], starts.get(v)) for v, numbers in self.numeric.items()}
        return self.columns | cut


def _numeric(
    part: pd.DataFrame, names: Mapping[Label, Label], weights: ArrayLike | None, forced: set[Label]
) -> list[NumericColumn | None]:
    shares, cells = row_weights(part, weights), dict(part.items())
    return [NumericColumn.of(cells[name], shares, forced=v in forced) for v, name in names.items()]


def _tallies(part: pd.DataFrame, names: Mapping[Label, Label]) -> list[Tally]:
    cells = dict(part.items())
    return [tally(cells[name]) for name in names.values()]
