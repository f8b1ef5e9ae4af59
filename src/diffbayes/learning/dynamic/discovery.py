"""Arcs within and between slices: the plain search, on each step with its earlier steps beside it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.identifiers import counts_rows, is_identifier
from diffbayes.data.schema import Schema
from diffbayes.data.table import Table
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discovery import TIME_LIMIT, Discovery
from diffbayes.learning.dynamic.endings import final_states
from diffbayes.learning.dynamic.fitting import fit_parents
from diffbayes.learning.dynamic.windows import Steps, weighed_steps
from diffbayes.learning.parameters.em import EmOptions
from diffbayes.learning.record import with_weights
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.scores import Scorer
from diffbayes.network import Label, Labels
from diffbayes.network.slices import MAX_LAG, Lagged, lagged, spelled
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences

_MAX_COLUMNS = 2000  # of all slices together


def learn_dynamic(sequences: Sequences, lags: int, options: Mapping[str, Any]) -> DynamicNet:
    """`learn_network` with `lags`."""
    if not (isinstance(lags, Integral) and 1 <= lags <= MAX_LAG):
        raise ValueError(f"`lags` must be a whole number from 1 to {MAX_LAG:,}, not {lags!r}")
    sequences, weights = weighed_steps(sequences, options.get("weights"), options.get("frequency_weights"))
    if (count := sequences.frame.shape[1] * (lags + 1)) > _MAX_COLUMNS:
        raise ValueError(
            f"these columns at {lags} `lags` are {count:,} variables; the limit is {_MAX_COLUMNS:,}"
        )
    if sequences.steps.max(initial=0) < lags:
        raise ValueError(
            f"no sequence has more than {lags} steps, so `lags={lags}` has nothing to learn from"
        )

    options = {**options, **{key: list(options.get(key) or ()) for key in ("require", "forbid")}}
    options |= {"allow": None if options.get("allow") is None else list(options["allow"])}
    deadline = Deadline(options.get("time_limit", TIME_LIMIT))
    counted: dict[str, Any] = {"weights": weights, "frequency_weights": True, "keep_repeats": True}
    counted["as_is"] = options.get("as_is", ())
    keep = [
        *Labels(sequences.frame.columns, "column").named(options.get("keep", ())),
        *_totals(sequences.frame),
    ]
    table = Table.of(sequences.frame, bins=options.get("bins"), keep=keep, **counted)
    sequences = replace(sequences, frame=sequences.frame[list(table.columns)])
    steps = Steps.of(sequences, Schema(tuple(table.columns.values())), weights)
    parents = _searched(table, steps, lags, options, deadline)
    for v, own in parents.items():
        # No row shows that a final state lasts, so no search finds the arc that says so.
        is_final = v not in table.numbers and len(final_states(sequences, steps.states(v)))
        if is_final and _may_add_past(v, own, options):
            own.append((v, 1))
    required = {(lagged(u, steps.variables, v), v) for u, v in options["require"]}
    with deadline.for_the_fit() as fitting:
        em = EmOptions(seed=options.get("seed", 0), is_late=fitting.is_past)
        net = fit_parents(
            parents, table, sequences, weights, "backoff", em, lambda arc: arc not in required, by_em=False
        )[0]
    return net._with_first(with_weights(net.first, options.get("weights"), options.get("frequency_weights")))


def _totals(frame: pd.DataFrame) -> list[Label]:
    """The columns that would pass for ids only since they never repeat, as a running total does not."""
    numbers = ((name, cells) for name, cells in frame.items() if cells.dtype.kind in "iuf")
    return [name for name, cells in numbers if not (is_identifier(cells) or counts_rows(cells.sort_values()))]


def _searched(
    table: Table, steps: Steps, lags: int, options: Mapping[str, Any], deadline: Deadline
) -> dict[Label, list[Lagged]]:
    members = [(v, lag) for lag in range(lags + 1) for v in table.columns]
    names = list(map(spelled, members))
    past = names[len(table.columns) :]
    if not len(last := steps.after(lags)):
        raise ValueError(f"no step that follows {lags} others has a value and a weight")
    rows = steps.window(members, last)
    cells: dict[int, Any] = {}
    bins = {}
    for at, (v, _) in enumerate(members):
        states = rows.states[at]
        if v in table.numbers:
            cells[at] = rows.numbers[at]
        elif v in table.plain and (
            table.numbers or table.ordered
        ):  # which must not be scored as a regression
            cells[at] = np.where(states < 0, np.nan, states)
            bins[names[at]] = np.arange(1, rows.sizes[at])
        else:
            labels = [f"s{state}" for state in range(rows.sizes[at])]
            cells[at] = pd.Categorical.from_codes(states, labels, ordered=v in table.ordered)
    search: Any = {
        **options,
        "weights": rows.weights,
        "frequency_weights": True,
        "keep_repeats": True,
        "bins": bins,
        "keep": names,
        "as_is": names,
        "tiers": [past, *(options.get("tiers") or [...])],
        "forbid": [*options["forbid"], *((u, v) for v in past for u in names)],
    }
    window = pd.DataFrame(cells).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    discovery = Discovery.of(window, search, deadline=deadline)
    graph, _, binned = discovery.run(discovery.stage)
    pasts = {v: [(v, -lag) for lag in range(1, lags + 1)] for v in table.numbers}
    dag = discovery.dag(graph._replace(parents=_with_own_past(discovery, graph.parents, binned, pasts)))
    found = {v: [lagged(name, steps.variables, v) for name in dag.parents.get(v, ())] for v in table.columns}
    return {v: sorted(own, key=lambda parent: parent[1]) for v, own in found.items()}


def _with_own_past(
    discovery: Discovery, parents: list[list[int]], rows: CodedRows, pasts: Mapping[Label, list[Label]]
) -> list[list[int]]:
    """A search charges for picking a parent out of many, but a number's own past is the first to suspect."""
    search = discovery.search
    places = {name: at for at, name in enumerate(discovery.names)}
    if search.trends is None or search.method == "pc":
        return parents
    rows = replace(rows, states=rows.states.clip(0))  # a scorer takes no gaps, and lines need no states
    scorer = Scorer(rows, search.score, trends=search.trends)
    cost = math.log(len(places))
    parents = [list(own) for own in parents]
    for v, past in ((places[name], [places[u] for u in own]) for name, own in pasts.items()):
        own = parents[v]
        while len(own) < search.knowledge.max_parents:
            offered = (u for u in past if u not in own and search.knowledge.allowed[v, u])
            gains = {u: scorer.family(v, [*own, u]) - scorer.family(v, own) + cost for u in offered}
            if not max(gains.values(), default=0) > 0:
                break
            own.append(max(gains, key=gains.__getitem__))
    return parents


def _may_add_past(v: Label, parents: list[Lagged], options: Mapping[str, Any]) -> bool:
    most = options.get("max_parents")
    is_forbidden = ((v, -1), v) in map(tuple, options["forbid"])
    is_forbidden |= options["allow"] is not None and ((v, -1), v) not in map(tuple, options["allow"])
    return not is_forbidden and (v, 1) not in parents and (most is None or len(parents) < most)
