"""The report on a network and a table: its arcs, its equations, its misfits, and the strangest rows."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.analysis.dependence import Dependences
from diffbayes.analysis.misfits import Misfit, misfits
from diffbayes.analysis.validation import cell_scores
from diffbayes.data.experiments import learned_column, only_naming, with_plain_cells
from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.weights import WEIGHT, as_learned, in_rows, weighed
from diffbayes.errors import TooLargeError
from diffbayes.graph.equivalence import Arc
from diffbayes.inference import Engine
from diffbayes.inference.cells import Cells
from diffbayes.inference.figures import Figure
from diffbayes.learning import arc_strength
from diffbayes.learning.record import search_options
from diffbayes.network import BayesNet, Label
from diffbayes.plot import Picture
from diffbayes.plot.dependence import draw_curves
from diffbayes.plot.histograms import Number
from diffbayes.plot.wording import percent
from diffbayes.report.page import render

_STRANGE_ROWS = 10
_STRANGE_CELLS = 3
_STRANGE_NUMBER = 4.0  # nats of surprise; an ordinary number has 1 to 3
_MOST_MISFITS = 60
_FEWEST_MISFITS = 4  # shown even if chance explains them
_MOST_CURVES = 150  # panels, which take most of the time beside the resamples
_WORTH_A_LOOK = 0.5  # the strength at which an arc that the network lacks is named


class _Cell(NamedTuple):
    variable: Label
    value: object
    probability: float
    expected: Label
    of_expected: float | None
    """None for the mean of a number."""
    surprise: float


def network_report(
    net: BayesNet | Engine,
    frame: Frame,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: bool | None = None,
    interventions: str | None = None,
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
    columns of `weights` and `interventions`.
    """
    engine = (net if isinstance(net, Engine) else Engine(net)).exact_only()
    if not isinstance(engine.net, BayesNet):
        raise ValueError("the report on a table needs a Bayesian network, not a Markov network")
    net = engine.net
    frame = as_pandas(frame)
    weights, frequency_weights = as_learned(net, frame.columns, weights, frequency_weights)
    frame = weighed(frame, weights)
    if (interventions := learned_column(net, frame.columns, interventions)) is not None:
        frame, interventions = with_plain_cells(frame, interventions)
    judged = frame if interventions is None else _without_experiments(frame, interventions, net)
    cells = engine._cells(judged.drop(columns=WEIGHT))
    shares = judged[WEIGHT].to_numpy()
    scores = cell_scores(cells, shares, frequency_weights).query("rows > 0")
    if scores.empty:
        raise ValueError("the table has no value of any variable")
    with np.errstate(divide="ignore", invalid="ignore"):
        scores["explained"] = (1 - scores["log_loss"] / scores["marginal_log_loss"]).fillna(0).clip(0, 1)

    strengths = None
    names = list(scores.index)
    with suppress(ValueError):  # the weights could be either, which only the resamples need to know
        frequency_weights = in_rows(frame, list(cells.columns.values()), frequency_weights)[1]
    if resamples and len(names) > 1:
        table = frame[[cells.columns[v] for v in names]].set_axis(scores.index, axis=1)
        are_counts = in_rows(frame, list(cells.columns.values()), frequency_weights)[1]
        options = search_options(net, names)
        options |= {"weights": frame[WEIGHT].to_numpy(), "frequency_weights": are_counts}
        options |= {"threads": engine.limits.threads, "progress": progress, "keep": names}
        if interventions is not None:
            table[interventions] = only_naming(frame[interventions], names, [*net.variables, *frame.columns])
            options["interventions"] = interventions
        try:
            strengths = arc_strength(table, resamples, client=client, **options)
        except TooLargeError as error:
            warnings.warn(f"the arcs' strengths are left out: {error.reason}", stacklevel=2)
    arcs, absent = ({}, []) if strengths is None else _judged_arcs(net, strengths, names)
    marginals = engine.query(targets=list(net.intervals))
    numbers = {v: Number.of(marginals, v) for v in net.intervals}
    curves = _curves(net)
    worst = misfits(engine, cells, shares, bool(frequency_weights), _MOST_MISFITS)
    shown = max(sum(each.is_beyond_chance for each in worst), _FEWEST_MISFITS)
    learning = net.learning or {}
    return render(
        "network.html",
        engine=engine,
        net=net,
        source=source,
        rows=len(frame),
        row_word=row_word,
        experiments=len(frame) - len(judged),
        is_weighted=weights is not None,
        numbers=numbers,
        cuts={v: own.cut_texts for v, own in net.intervals.items() if v not in net._numeric},
        scores=scores,
        strengths=strengths,
        arcs=arcs,
        absent=absent,
        resamples=resamples,
        has_knowledge=any(learning.get(key) for key in ("require", "forbid", "allow", "tiers")),
        curves=curves,
        misfits=[(each, _wording(each, numbers)) for each in worst[:shown]],
        strange=list(_strangest_rows(engine, cells, numbers)),
    )


def _judged_arcs(
    net: BayesNet, strengths: pd.DataFrame, names: list[Label]
) -> tuple[dict[Arc, float], list[Arc]]:
    """The strength of each of its arcs among these variables, and the strong arcs that it lacks."""
    found = {(u, v): s for u, v, s, _ in strengths.itertuples(index=False)}
    own = {arc: found.get(arc, 0.0) for arc in net.dag.arcs if {*arc} <= {*names}}
    joined = set(map(frozenset, net.dag.arcs))
    strong = {frozenset(arc): arc for arc in found if found[arc] >= _WORTH_A_LOOK}
    return own, [arc for ends, arc in strong.items() if ends not in joined]


def _without_experiments(frame: pd.DataFrame, column: str, net: BayesNet) -> pd.DataFrame:
    """The network describes the rows in which nothing was set, and is judged on those, if there are any."""
    is_observed = only_naming(frame[column], net.variables, frame.columns) == ""
    return (frame[is_observed] if is_observed.any() else frame).drop(columns=column)


def _curves(net: BayesNet) -> dict[Label, Picture]:
    """Where not all fit, those that the equation itself shows least of."""
    if not (dependences := Dependences.of(net)):
        return {}
    bends = {
        v: sum(each.width > 1 and not each.scores for each in own.features())
        for v, own in net.regressions.items()
    }
    ranked = sorted(filter(net.parents.__getitem__, bends), key=lambda v: -bends[v])
    panels = np.cumsum([len(net.parents[v]) for v in ranked])
    return {v: draw_curves(net, dependences, v) for v in compress(ranked, panels <= _MOST_CURVES)}


def _wording(misfit: Misfit, numbers: dict[Label, Number]) -> Callable[[float], str]:
    return numbers[misfit.variable].quantities.text if misfit.is_mean else percent


def _strangest_rows(
    engine: Engine, cells: Cells, numbers: dict[Label, Number]
) -> Iterator[tuple[Label, list[_Cell]]]:
    """Each row's label, and its strangest cells."""
    nats = cells.surprise_with_strays()
    scores = engine._anomaly_scores(cells, nats).reset_index(drop=True)
    rows = scores.nlargest(_STRANGE_ROWS).dropna().index.to_numpy()
    few = cells.some(rows)
    states = cells.net.states
    found: list[list[_Cell]] = [[] for _ in rows]
    for v, name in cells.columns.items():
        own = nats[name].to_numpy()[rows]
        values = few.frame[name]
        means = np.full(len(rows), np.nan)
        if v in numbers and numbers[v].span and (is_odd := own > _STRANGE_NUMBER).any():
            rest = few.frame.loc[is_odd, list(cells.columns.values())].set_axis(list(cells.columns), axis=1)
            with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # an interval without an end
                without = engine.query_batch(rest.drop(columns=[v]), [v])
                means[is_odd] = without._estimates(v, Figure("mean"))[0]
        predicted = few.predictions(v)
        for at in np.setdiff1d(np.flatnonzero(own > 0), predicted[0]):  # beyond a short scale
            usual = f"{min(states[v])} to {max(states[v])}"
            found[at].append(_Cell(v, _shown(values.iloc[at]), 0.0, usual, None, own[at]))
        for at, state, probabilities in zip(*predicted, strict=True):
            best = int(probabilities.argmax())
            value = _shown(values.iloc[at])
            chance = np.exp(-own[at])
            if not np.isnan(means[at]):
                found[at].append(
                    _Cell(v, value, chance, numbers[v].quantities.text(means[at]), None, own[at])
                )
            elif v not in cells.net._numeric and probabilities[best] > probabilities[state]:
                found[at].append(
                    _Cell(v, value, probabilities[state], states[v][best], probabilities[best], own[at])
                )
    for label, listed in zip(few.frame.index, found, strict=True):
        if listed:
            yield label, sorted(listed, key=lambda cell: -cell.surprise)[:_STRANGE_CELLS]


def _shown(value: object) -> object:
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return f"{value:.10g}" if isinstance(value, float) else value
