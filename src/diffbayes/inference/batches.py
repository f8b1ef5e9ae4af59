"""One query for each row of coded findings."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.contraction.batch import Batch
from diffbayes.errors import TooLargeError
from diffbayes.inference import groups
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Targets
from diffbayes.inference.results import Accuracy, BatchPosterior
from diffbayes.inference.wide import Fallback
from diffbayes.network import Label

if TYPE_CHECKING:
    from diffbayes.kernels.rows import CodedRows


def batch_of(compiled: CompiledNetwork, cases: BatchEvidence, asked: list[Label] | None) -> Batch:
    """For the `asked` variables; None is all."""
    positions = compiled.net._variable_labels.positions
    count = len(cases.indices)
    flags = compiled.own_variables if asked is None else compiled.flags(asked)
    return Batch(
        compiled.problem,
        np.array([positions[v] for v in cases.variables], np.int64),
        cases.indices,
        wanted=compiled.problem.leaves(False, flags),
        active_for=None if asked is None else lambda seen: compiled.relevant(seen | flags),
        likelihoods=[(positions[v], np.broadcast_to(w, (count, w.shape[-1]))) for v, w in cases.weights],
        circuit=lambda: compiled.circuit,
    )


def query_rows(
    compiled: CompiledNetwork, cases: BatchEvidence, targets: Targets, fallback: Fallback
) -> BatchPosterior:
    net = compiled.net
    asked = list(net.variables) if targets is None else net._named(targets)
    if cases.shared.do:
        compiled = compiled.under(cases.shared, [*asked, *cases.variables, *dict(cases.weights)])
    batch = batch_of(compiled, cases, None if targets is None else asked)
    result = None
    accuracies = list[Accuracy | None]()
    if not (
        compiled.is_grouped
        and len(cases.indices)
        and groups.needs_several(compiled, groups.Case(*batch.known(0)), asked)
    ):
        with suppress(TooLargeError):
            result = batch.sums()
    if result is None:
        result, accuracies = fallback.rows(compiled, batch, asked)
    spans = net._spans
    if targets is not None:
        sizes = compiled.flags(asked) * compiled.problem.graph.sizes
        ends = dict(zip(net.variables, np.cumsum(sizes).tolist(), strict=False))
        spans = {v: slice(ends[v] - len(net.states[v]), ends[v]) for v in asked}
    return BatchPosterior(
        net,
        spans,
        result.states,
        result.log_totals,
        cases.index,
        accuracies,
        cases.numbers,
        cases.shared.ranges,
    )


def expected_counts(
    compiled: CompiledNetwork, rows: "CodedRows", entries: np.ndarray
) -> tuple[np.ndarray, float]:
    """As `Engine._expected_counts`."""
    problem = compiled.problem.with_entries(entries)
    observed = np.flatnonzero(rows.states.max(axis=1, initial=-1) >= 0)
    indices = rows.states if len(observed) == len(rows.states) else rows.states[observed]
    # Leaving out what no finding depends on changes EM's path, but not its objective.
    active_for = compiled.relevant if compiled.is_grouped else None
    wanted = problem.leaves(np.ones(len(compiled.net.parameters), bool), False)
    result = Batch(problem, observed, indices.T, wanted, active_for, rows.weights).sums()
    return result.entries[: len(entries)], float(result.log_totals @ rows.weights)
