"""The report on a network and a table: its arcs, its cuts, how well it predicts, and the strangest rows."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.analysis.validation import cell_scores
from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.weights import WEIGHT, as_learned, in_rows, weighed
from diffbayes.errors import TooLargeError
from diffbayes.inference import Engine
from diffbayes.inference.cells import Cells
from diffbayes.learning import arc_strength
from diffbayes.learning.record import search_options
from diffbayes.network import BayesNet, Label
from diffbayes.plot.histograms import Number
from diffbayes.report.page import render

_STRANGE_ROWS, _STRANGE_CELLS = 10, 3
_WORTH_A_LOOK = 0.5  # the strength at which an arc that the network lacks is named


class _Cell(NamedTuple):
    variable: Label
    value: object
    probability: float
    expected: Label
    of_expected: float


def network_report(
    net: BayesNet | Engine,
    frame: Frame,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    resamples: int = 50,
    source: str = "",
    row_word: str = "row",
    client: Any = None,
    progress: Callable[[float, float], None] | None = None,
) -> str:
    """A page on how a network fits a table, which may be the one that it was learned from.

    The arcs' strengths come from `arc_strength` on so many `resamples`, perhaps on a Dask `client`; 0 leaves
    them out. Rows are called by `row_word` and their label in the index. `source` names the table.
    The resamples are searched with the knowledge that the network was learned with, and by default with its
    column of `weights`.
    """
    engine = (net if isinstance(net, Engine) else Engine(net)).exact_only()
    if not isinstance(engine.net, BayesNet):
        raise ValueError("the report on a table needs a Bayesian network, not a Markov network")
    net = engine.net
    frame = as_pandas(frame)
    weights, frequency_weights = as_learned(net, frame.columns, weights, frequency_weights)
    frame = weighed(frame, weights)
    cells, shares = engine._cells(frame.drop(columns=WEIGHT)), frame[WEIGHT].to_numpy()
    scores = cell_scores(cells, shares, frequency_weights).query("rows > 0")
    if scores.empty:
        raise ValueError("the table has no value of any variable")
    with np.errstate(divide="ignore", invalid="ignore"):
        scores["explained"] = (1 - scores["log_loss"] / scores["marginal_log_loss"]).fillna(0).clip(0, 1)

    strengths, names = None, list(scores.index)
    if resamples and len(names) > 1:
        table = cells.frame[[cells.columns[v] for v in names]].set_axis(scores.index, axis=1)
        are_counts = in_rows(frame, list(cells.columns.values()), frequency_weights)[1]
        options = search_options(net, names)
        options |= {"weights": shares, "frequency_weights": are_counts}
        options |= {"threads": engine.limits.threads, "progress": progress, "keep": names}
        try:
            strengths = arc_strength(table, resamples, client=client, **options)
        except TooLargeError as error:
            warnings.warn(f"the arcs' strengths are left out: {error.reason}", stacklevel=2)
    found = {} if strengths is None else {(u, v): s for u, v, s, _ in strengths.itertuples(index=False)}
    arcs = {arc: found.get(arc, 0.0) for arc in net.dag.arcs if strengths is not None and {*arc} <= {*names}}
    joined = set(map(frozenset, net.dag.arcs))
    absent = {
        frozenset(arc): arc for arc in found if found[arc] >= _WORTH_A_LOOK and frozenset(arc) not in joined
    }
    marginals = engine.query(targets=list(net.intervals))
    facts = {
        "engine": engine,
        "net": net,
        "numbers": {v: Number.of(marginals, v) for v in net.intervals},
        "cuts": {v: own.cut_texts for v, own in net.intervals.items() if v not in net._numeric},
        "scores": scores,
    }
    facts |= {"strengths": strengths, "arcs": arcs, "absent": list(absent.values()), "resamples": resamples}
    facts["has_knowledge"] = any((net.learning or {}).get(key) for key in ("require", "forbid", "tiers"))
    strange = list(_strangest_rows(cells))
    return render(
        "network.html", rows=len(cells.frame), source=source, row_word=row_word, strange=strange, **facts
    )


def _strangest_rows(cells: Cells) -> Iterator[tuple[Label, list[_Cell]]]:
    """Each row's label, and its strangest cells."""
    nats = cells.surprise().reset_index(drop=True)
    rows = nats.mean(axis=1).nlargest(_STRANGE_ROWS).dropna().index
    few, states = cells.some(rows.to_numpy()), cells.net.states
    found: list[list[_Cell]] = [[] for _ in rows]
    for v, name in cells.columns.items():
        for at, state, probabilities in zip(*few.predictions(v), strict=True):
            best, value = int(probabilities.argmax()), few.frame[name].iloc[at]
            if best != state and probabilities[best] > probabilities[state]:
                found[at].append(
                    _Cell(v, _shown(value), probabilities[state], states[v][best], probabilities[best])
                )
    for label, own in zip(few.frame.index, found, strict=True):
        if own:
            yield label, sorted(own, key=lambda cell: cell.probability)[:_STRANGE_CELLS]


def _shown(value: object) -> object:
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return f"{value:.10g}" if isinstance(value, float) else value
