"""How often each table entry was used by some cases: seen, or expected where cells are missing."""

from typing import NamedTuple

import numpy as np

from diffbayes.contraction.batch import Batch
from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.contraction.problem import Problem


class Cases(NamedTuple):
    """Rows of one partition."""

    observed: np.ndarray  # the number of each column's variable
    indices: np.ndarray  # (rows, columns) state positions; -1 is a missing value
    weights: np.ndarray

    def where(self, rows: np.ndarray) -> "Cases":
        return self if rows.all() else Cases(self.observed, self.indices[rows], self.weights[rows])


def complete_rows(cases: Cases, graph: FactorGraph) -> np.ndarray:
    return np.count_nonzero(cases.indices >= 0, axis=1) == len(graph.sizes)


def incomplete_cases(cases: Cases, graph: FactorGraph) -> Cases:
    return cases.where(~complete_rows(cases, graph) & (cases.weights > 0))


def seen_counts(cases: Cases, graph: FactorGraph) -> np.ndarray:
    """(2, entries): counts from the complete rows, and from other rows that have the entry's family."""
    counts = np.zeros((2, graph.entry_starts[-1]))
    columns = dict(zip(cases.observed.tolist(), cases.indices.T, strict=True))
    incomplete = ~complete_rows(cases, graph)
    for v in range(len(graph.sizes)):
        family = graph.members[graph.starts[v] : graph.starts[v + 1]].tolist()
        if all(member in columns for member in family):
            entry, whole = incomplete.astype(np.int64), np.ones(len(incomplete), bool)
            for member in family:
                entry = entry * graph.sizes[member] + columns[member]
                whole &= columns[member] >= 0
            table = counts[:, graph.entry_starts[v] : graph.entry_starts[v + 1]]
            table[:] = np.bincount(entry[whole], cases.weights[whole], table.size).reshape(table.shape)
    return counts


def expected_counts(cases: Cases, problem: Problem, entries: np.ndarray) -> tuple[np.ndarray, float]:
    """The counts expected under the tables `entries`, from the reverse sweep, and the log-likelihood."""
    wanted = problem.leaves(True, False)
    rows = Batch(
        problem.with_entries(entries), cases.observed, cases.indices, wanted, lambda _: None, cases.weights
    )
    sums = rows.sums()
    return sums.entries, float(np.sum(sums.log_totals * cases.weights))
