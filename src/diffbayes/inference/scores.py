"""A batch's answers as the flat columns of a table."""

from collections.abc import Iterator, Sequence

import numpy as np

from diffbayes.inference.figures import LEVELS, has_figures, usual_figures
from diffbayes.inference.results import BatchPosterior


def score_columns(
    batch: BatchPosterior, with_errors: bool, levels: Sequence[float] = LEVELS
) -> Iterator[tuple[str, np.ndarray]]:
    """Each target's states and figures; if wanted, their errors; and last the log evidence.

    The names depend on the network alone, so that all parts of a table get the same.
    """
    net = batch.net
    errors: list[tuple[str, np.ndarray]] = []
    for v in batch.targets:
        if v not in net._self_cut:
            names = [f"{v}={state}" for state in net.states[v]]
            yield from zip(names, batch.array(v).T, strict=True)
            errors += zip(names, batch.error(v).T, strict=True) if with_errors else ()
    for v in (v for v in batch.targets if has_figures(net, v)):
        for name, figure in usual_figures(levels).items():
            values, own = batch._estimates(v, figure)
            yield f"{v} {name}", figure.typed(net.intervals[v], values)
            is_timed = net.intervals[v].kind != "number"  # which has no infinity
            own = np.where(own == np.inf, np.nan, own) if is_timed else own
            errors.append((f"{v} {name}", figure.typed(net.intervals[v], own, is_error=True)))
    if with_errors:
        yield from ((f"{name} error", column) for name, column in errors)
        yield "exact", batch.exact
        yield "reliable", batch.reliable
        if batch._is_numeric:
            yield "settled", batch.settled
        yield from zip(["log_evidence_lower", "log_evidence_upper"], batch.log_evidence_bounds.T, strict=True)
    yield "log_evidence", batch.log_evidence
