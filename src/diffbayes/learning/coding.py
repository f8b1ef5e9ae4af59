"""A frame as the rows of a given structure's variables, with numbers cut against their neighbours."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from diffbayes.data.bins import Bins
from diffbayes.data.frames import Frame
from diffbayes.data.schema import Column, Schema
from diffbayes.data.table import Table
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discretization.blanket import Binning
from diffbayes.learning.structure.scores import Score
from diffbayes.network import DAG, BayesNet, Label, Labels, Structure
from diffbayes.network.base import checked_states

States = Mapping[Label, Iterable[Label]]

_CUTTING_PASSES = 3


def coded_table(
    parents: Structure, frame: Frame, states: States | None = None, bins: Bins = None, **options: Any
) -> Table:
    """With its cuts settled. The arguments are those of `fit_tables`, and the `options` go to `Table.of`."""
    dag = DAG(parents)
    variables = Labels(dag, "variable")
    known: dict[Label, Column | None] = dict.fromkeys(dag)
    if isinstance(parents, BayesNet):
        known |= Schema.of_network(parents).by_name
    known |= dict.fromkeys(variables.named(list(bins)) if isinstance(bins, Mapping) else ())
    for name, labels in (states or {}).items():
        v = variables.spelled(name)
        known[v] = Column(v, "category", checked_states(labels, v))
    table = Table.of(frame, known, bins=bins, **options)
    if not table.free:
        return replace(table, columns=table.finished({}))

    numbers = variables.positions
    parts = table.rows.gather(lambda rows: rows.distinct(range(len(rows.sizes))))
    weights = np.hstack([part.weights for part in parts])
    atoms = CodedRows(np.hstack([part.states for part in parts]), parts[0].sizes, weights)
    binning = Binning(atoms, [numbers[v] for v in sorted(table.free, key=str)])
    for _ in range(_CUTTING_PASSES):
        binning.recut([[numbers[u] for u in dag.parents[v]] for v in dag], Score())
    rows = table.rows.map(CodedRows.recoded, {at: binning.codes(at) for at in binning.starts})
    columns = table.finished({v: binning.starts[numbers[v]] for v in table.free})
    return replace(table, columns=columns, rows=rows, free=[])
