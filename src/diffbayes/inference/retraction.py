"""Findings of many rows, each given the rest of its row."""

import numpy as np

from diffbayes.contraction import paths
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.batches import batch_of, query_rows
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.wide import Fallback


def retracted(compiled: CompiledNetwork, states: np.ndarray, asked: np.ndarray) -> dict[int, np.ndarray]:
    """By variable, its distribution in each row in which it is `asked`; NaN if the rest is impossible.

    `states` and `asked` are (variables, rows). One sweep's derivatives serve all cells of a row. But that
    cannot slice those findings out, so a wide network takes a query for each cell.
    """
    variables = np.flatnonzero(asked.any(axis=1)).tolist()
    if not variables:
        return {}
    net = compiled.net
    problem = compiled.problem
    rows = np.flatnonzero(asked.any(axis=0))
    if not paths.retracts_together(problem.tree, len(rows), int(asked.sum()), problem.limits.memory):
        return {v: _alone(compiled, states[:, asked[v]], v) for v in variables}
    cases = BatchEvidence.of_states(net, states[:, rows])
    batch = batch_of(compiled, cases, [net.variables[v] for v in variables])
    batch.retracts = True
    parts = np.split(batch.sums().states, problem.graph.sizes[variables].cumsum()[:-1])
    odds = ((v, part.T[asked[v, rows]]) for v, part in zip(variables, parts, strict=True))
    with np.errstate(invalid="ignore"):
        return {v: own / own.sum(axis=1, keepdims=True) for v, own in odds}


def _alone(compiled: CompiledNetwork, states: np.ndarray, variable: int) -> np.ndarray:
    states[variable] = -1
    target = compiled.net.variables[variable]
    cases = BatchEvidence.of_states(compiled.net, states)
    return query_rows(compiled, cases, [target], Fallback()).array(target)
