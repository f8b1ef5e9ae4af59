"""A frame as the rows of a given structure's variables."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.frames import Frame, as_pandas, variable_columns
from diffbayes.data.schema import Column, Schema
from diffbayes.data.unseen import Unseen
from diffbayes.errors import NetworkError
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.columns import Variables
from diffbayes.learning.discretization.blanket import Binning
from diffbayes.learning.discretization.numeric import Bins, NumericColumn
from diffbayes.learning.structure.scores import Score
from diffbayes.network import DAG, BayesNet, Label, Labels, Structure
from diffbayes.network.base import checked_states
from diffbayes.runtime.partitions import Partitions, is_partitioned

States = Mapping[Label, Iterable[Label]]

_MAX_VALUES = 32  # a numeric column with more is cut into intervals
_CUTTING_PASSES = 3


def coded_rows(
    parents: Structure, frame: Frame, states: States | None, bins: Bins, weights: ArrayLike | None
) -> tuple[dict[Label, Column], Partitions]:
    """The variables, and partitions of `CodedRows` in their order.

    The arguments are those of `fit_tables`.
    """
    dag = DAG(parents)
    frame = frame if is_partitioned(frame) else as_pandas(frame)
    variables, parts, names = Labels(dag, "variable"), Partitions.of(frame), list(frame.columns)
    if isinstance(weights, str):
        weights = names.pop(Labels(names, "column").index(weights))
    elif weights is not None and is_partitioned(frame):
        raise ValueError("for a Dask frame, `weights` must be the name of a column")
    columns = variable_columns(variables, names)

    known = dict(Schema.of_network(parents).by_name) if isinstance(parents, BayesNet) else {}
    for v in variables.named(list(bins)) if isinstance(bins, Mapping) else ():
        known.pop(v, None)
    for name, labels in (states or {}).items():
        v = variables.spelled(name)
        known[v] = Column(v, "category", checked_states(labels, v))
    undeclared = {v: name for v, name in columns.items() if v not in known}
    found = Variables.of(frame, undeclared, weights, bins, _is_continuous)
    for v, column in found.columns.items():
        if not column.categories:
            raise NetworkError(f"the column of {v!r} is empty; if it is hidden, give its states", v)
    for v in (v for v in dag if v not in known and v not in columns):
        raise NetworkError(f"{v!r} has no column; if it is hidden, give its states", v)

    schema = Schema(tuple(known.get(v) or found.columns[v] for v in dag))
    encoded = parts.map(_encoded, parts.shared(schema), columns, weights)
    sum(encoded.gather(lambda part: part[1]), Unseen()).report()
    rows, starts = encoded.map(lambda part: part[0]), {}
    if found.free:
        binning = _cut_along(dag, rows, found.free)
        rows = rows.map(CodedRows.recoded, {at: binning.codes(at) for at in binning.starts})
        starts = {dag.variables[at]: own for at, own in binning.starts.items()}
    return known | found.finished(starts), rows


def _is_continuous(column: NumericColumn) -> bool:
    """Whole numbers that run from 0 or 1 with few gaps may be codes, which must not be merged."""
    values = column.values
    if len(values) <= _MAX_VALUES:
        return False
    are_codes = column.kind == "number" and values[0] in (0, 1) and values[-1] < 1.25 * len(values)
    return not are_codes or bool((values % 1).any())


def _cut_along(dag: DAG, atoms: Partitions, free: list[Label]) -> Binning:
    numbers, parts = Labels(dag, "variable").positions, atoms.gather(CodedRows.distinct, range(len(dag)))
    states, weights = np.hstack([part.states for part in parts]), np.hstack([part.weights for part in parts])
    binning = Binning(CodedRows(states, parts[0].sizes, weights), [numbers[v] for v in sorted(free, key=str)])
    for _ in range(_CUTTING_PASSES):
        binning.recut([[numbers[u] for u in dag.parents[v]] for v in dag], Score())
    return binning


def _encoded(
    frame: pd.DataFrame, schema: Schema, columns: Mapping[Label, Label], weights: ArrayLike | None
) -> tuple[CodedRows, Unseen]:
    unseen = Unseen()
    return schema.rows(frame, columns, weights, unseen), unseen
