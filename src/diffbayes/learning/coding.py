"""A frame as the rows of a given structure's variables, with numbers cut against their neighbours."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from diffbayes.data.bins import Bins
from diffbayes.data.frames import Frame
from diffbayes.data.rows import Rows
from diffbayes.data.schema import Column, Schema
from diffbayes.data.table import Table
from diffbayes.learning.discretization.blanket import Binning
from diffbayes.learning.structure.scores import Score
from diffbayes.network import DAG, BayesNet, Label, Labels, Structure
from diffbayes.network.base import checked_states

States = Mapping[Label, Iterable[Label]]

_CUTTING_PASSES = 3


def coded_table(
    parents: Structure,
    frame: Frame,
    states: States | None = None,
    bins: Bins = None,
    *,
    regressions: bool = False,
    **options: Any,
) -> Table:
    """With its cuts settled. The arguments are those of `fit_tables`, and the `options` go to `Table.of`.

    If there may be `regressions`, a family that is too wide for a table has no say in the cuts.
    """
    table = uncut_table(parents, frame, states, bins, **options)
    return table.cut(learned_starts(DAG(parents), table, regressions))


def uncut_table(parents: Structure, frame: Frame, states: States | None, bins: Bins, **options: Any) -> Table:
    dag = DAG(parents)
    variables = Labels(dag, "variable")
    known: dict[Label, Column | None] = dict.fromkeys(dag)
    if isinstance(parents, BayesNet):
        known |= Schema.of_network(parents).by_name
    known |= dict.fromkeys(variables.named(list(bins)) if isinstance(bins, Mapping) else ())
    for name, labels in (states or {}).items():
        v = variables.spelled(name)
        known[v] = Column(v, "category", checked_states(labels, v))
    return Table.of(frame, known, bins=bins, **options)


def learned_starts(dag: DAG, table: Table, regressions: bool) -> dict[Label, np.ndarray]:
    """The atoms at which the bins of each free variable start."""
    if not table.free:
        return {}
    numbers = Labels(dag, "variable").positions
    parts = table.rows.gather(lambda rows: rows.distinct(range(len(rows.sizes))))
    binning = Binning(Rows.joined(parts), [numbers[v] for v in sorted(table.free, key=str)])
    graph = [[numbers[u] for u in dag.parents[v]] for v in dag]
    for _ in range(_CUTTING_PASSES):
        binning.recut(binning.worth_tables(graph) if regressions else graph, Score())
    return {v: binning.starts[numbers[v]] for v in table.free}
