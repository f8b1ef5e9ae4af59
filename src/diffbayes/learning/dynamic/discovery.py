"""Arcs within and between slices: the plain search, on each step with its earlier steps beside it."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.schema import Schema
from diffbayes.data.table import Table
from diffbayes.learning.discovery import TIME_LIMIT, Discovery, learn_static
from diffbayes.learning.dynamic.endings import final_states
from diffbayes.learning.dynamic.fitting import fit_tied
from diffbayes.learning.dynamic.windows import (
    at_all_lags,
    blank_network,
    slice_columns,
    weighed_steps,
    window_frame,
)
from diffbayes.learning.record import with_weights
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.network import DAG, Label, Labels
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

    deadline = Deadline(options.get("time_limit", TIME_LIMIT))
    counted: dict[str, Any] = {"weights": weights, "frequency_weights": True, "keep_repeats": True}
    counted["as_is"] = options.get("as_is", ())
    table = Table.of(sequences.frame, bins=options.get("bins"), keep=options.get("keep", ()), **counted)
    columns = table.finished({})
    names, variables = {v: v for v in columns}, Labels(columns, "column")
    members = [(v, lag) for lag in range(lags + 1) for v in columns]
    present, past = list(columns), [spelled(member) for member in members[len(columns) :]]
    search: Any = {
        **options,
        **counted,
        "keep": [*present, *past],
        "as_is": [*present, *past],
        "tiers": [past, *(options.get("tiers") or [...])],
        "forbid": [*(options.get("forbid") or ()), *((u, v) for v in past for u in (*present, *past))],
    }

    def parents_in(dag: DAG) -> dict[Label, list[Lagged]]:
        return {v: [lagged(name, variables, v) for name in dag.parents.get(v, ())] for v in present}

    if table.free:
        # A first search cuts each lag by itself. Its arcs then choose one set of cuts for all lags.
        bins = at_all_lags(options.get("bins"), Labels(sequences.frame.columns, "column"), members)
        whole = window_frame(sequences, names, members)
        first = learn_static(whole, search | {"bins": bins, "progress": None}, Deadline(deadline.left / 2))
        cuts = {v: first.cuts[v] for v in table.free}
        tied = slice_columns(parents_in(first.dag), sequences, names, None, None, weights)
        cuts |= {v: intervals.typed(intervals.cuts) for v in cuts if (intervals := tied[v].intervals)}
        given = {v: column.intervals for v, column in columns.items() if v in table.numeric}
        columns = Table.of(sequences.frame[present], bins=given | cuts, keep=present, **counted).finished({})

    indices = sequences.encoded(Schema(tuple(columns.values())), names)
    usable, coded = sequences.steps >= lags, dict[Label, pd.Categorical]()
    for at, (v, lag) in enumerate(members):
        codes = sequences.earlier(indices[:, variables.positions[v]], lag)[usable]
        coded[at] = pd.Categorical.from_codes(
            codes, [f"s{state}" for state in range(len(columns[v].categories))]
        )
    window = pd.DataFrame(coded).set_axis(pd.Index([*present, *past], tupleize_cols=False), axis=1)
    of_steps = np.zeros(len(indices))
    of_steps[sequences.places] = weights
    discovery = Discovery.of(window, search | {"bins": None, "weights": of_steps[usable]}, deadline=deadline)
    parents = parents_in(discovery.dag(discovery.run(discovery.stage).found))
    for v, cells in zip(present, indices.T, strict=True):
        # No row shows that a final state lasts, so no search finds the arc that says so.
        if len(final_states(sequences, cells)) and _may_add_past(v, parents[v], options):
            parents[v].append((v, 1))
    net = blank_network(parents, columns)
    first = with_weights(net.first, options.get("weights"), options.get("frequency_weights"))
    return fit_tied(net._with_first(first), sequences, indices, weights, "backoff", None)[0]


def _may_add_past(v: Label, parents: list[Lagged], options: Mapping[str, Any]) -> bool:
    most = options.get("max_parents")
    is_forbidden = ((v, -1), v) in map(tuple, options.get("forbid") or ())
    return not is_forbidden and (v, 1) not in parents and (most is None or len(parents) < most)
