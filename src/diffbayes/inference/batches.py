"""One query for each row of coded findings."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.contraction.batch import Batch
from diffbayes.errors import TooLargeError
from diffbayes.inference import groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence, Interventions, Likelihoods, entries_of, likelihood_weights
from diffbayes.inference.results import Accuracy, BatchPosterior
from diffbayes.inference.wide import Fallback
from diffbayes.labels import is_missing
from diffbayes.network import Label

if TYPE_CHECKING:
    import pandas as pd


def query_rows(
    compiled: CompiledNetwork,
    variables: list[Label],
    indices: np.ndarray,
    targets: Iterable[Label] | None,
    likelihoods: Likelihoods,
    do: Interventions,
    fallback: Fallback,
    index: "pd.Index | None" = None,
) -> BatchPosterior:
    """`indices` is (rows, variables) positions of states, with -1 for unobserved."""
    net, sizes = compiled.net, compiled.problem.graph.sizes
    observed = np.array([net._variable_labels.positions[v] for v in variables], np.int64)
    if indices.shape[1:] != observed.shape or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError(
            f"need integers of shape (rows, {len(observed)}), not {indices.dtype} {indices.shape}"
        )
    if indices.size and (indices.min() < -1 or np.count_nonzero(indices.max(axis=0) >= sizes[observed])):
        wrong = (indices.min(axis=0) < -1) | (indices.max(axis=0) >= sizes[observed])
        raise ValueError(f"the column of {variables[wrong.argmax()]!r} has a position that is no state")

    shared = Evidence(net, do=do)
    given = [(v, shared.weights[net._spans[v]]) for v in shared.variables]
    for name, likelihood in entries_of({} if likelihoods is None else likelihoods, "likelihoods"):
        if not is_missing(likelihood):
            _refuse_other_index(name, likelihood, index)
            given.append(
                (net.variable(name), likelihood_weights(net, net.variable(name), likelihood, len(indices)))
            )
    weights = [
        (net._variable_labels.positions[v], np.broadcast_to(vector, (len(indices), vector.shape[-1])))
        for v, vector in given
    ]

    asked = list(net.variables) if targets is None else net._named(targets)
    if shared.intervened:
        compiled = compiled.under(shared, [*asked, *variables, *(v for v, _ in given)])
    flags = compiled.flags(asked)
    batch = Batch(
        compiled.problem,
        observed,
        indices,
        wanted=compiled.problem.leaves(False, flags),
        active_for=None if targets is None else lambda seen: compiled.relevant(seen | flags),
        likelihoods=weights,
        circuit=compiled.circuit,
    )
    result, accuracies = None, list[Accuracy | None]()
    if not (
        compiled.is_grouped
        and len(indices)
        and groups.needs_several(compiled, groups.Case(*batch.known(0)), asked)
    ):
        with suppress(TooLargeError):
            result = batch.sums()
    if result is None:
        result, accuracies = fallback.rows(compiled, batch, asked)
    spans = net._spans
    if targets is not None:
        ends = dict(zip(net.variables, np.cumsum(flags * sizes).tolist(), strict=False))
        spans = {v: slice(ends[v] - len(net.states[v]), ends[v]) for v in asked}
    return BatchPosterior(net, spans, result.states, result.log_totals, index, accuracies)


def _refuse_other_index(name: Label, likelihood: object, index: "pd.Index | None") -> None:
    """Rows are paired by position, which a pandas user would not expect of frames in different orders."""
    if index is not None:
        import pandas as pd

        if isinstance(likelihood, pd.DataFrame) and not index.equals(likelihood.index):
            raise ValueError(f"the likelihoods of {name!r} have another index than the cases; align them")
