"""How much to trust each arc: the search on resamples of the rows (Friedman, Goldszmidt and Wyner, 1999).

Where rows differ, none is drawn twice. A copy would vouch for the accidents of its original, and give
noise strong arcs.
"""

import math
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from itertools import takewhile
from numbers import Integral
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame
from diffbayes.data.rows import Rows
from diffbayes.errors import TooLargeError, counted
from diffbayes.kernels.learning.trends import NUMBER
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discovery import Discovery, Options
from diffbayes.learning.readings import Reading
from diffbayes.learning.regression.sample import search_order
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.learning.structure.pc import extension
from diffbayes.learning.structure.search import Search
from diffbayes.learning.structure.trends import find_trends
from diffbayes.learning.structure.width import within_cost
from diffbayes.network import DAG
from diffbayes.runtime.partitions import map_in_order
from diffbayes.runtime.progress import Stage
from diffbayes.runtime.threads import thread_map

_SHARE = 0.8  # of the rows; an arc that has just enough evidence then comes back about as in a bootstrap
_MANY_CASES = 10  # of each distinct row, among which a copy does not stand out
_DECIDED = 2 / 3  # a direction in fewer resamples than this is left to the rest of the graph


@dataclass(frozen=True)
class _Resampler:
    rows: CodedRows
    readings: list[Reading]
    search: Search

    def __call__(self, seed: int, check: Callable[[float, float], None] | None = None) -> Parents | None:
        """None if the time is up before its search ends."""
        if self.search.deadline.is_past():
            return None
        rng = np.random.default_rng(seed)
        counts = _resampled(self.rows.weights, rng)
        if (search := self.search).trends:
            assert isinstance(self.rows, Rows)
            search = replace(search, trends=find_trends(self.rows.reweighted(counts), self.readings))
        found = search.run(self.rows.reweighted(counts), rng, Stage(check))
        return None if search.deadline.was_reached else found.parents


def _resampled(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """New weights for distinct rows: a bootstrap's if rows repeat anyway, and else most cases, once each."""
    if weights.mean() >= _MANY_CASES:
        return rng.multinomial(round(weights.sum()), weights / weights.sum()).astype(np.float64)
    cases = np.ceil(weights - 1e-9).clip(1)
    drawn = rng.binomial(cases.astype(np.int64), _SHARE) * (weights / cases)
    return drawn if drawn.any() else weights


def arc_strength(
    frame: Frame, resamples: int = 200, *, client: Any = None, **options: Unpack[Options]
) -> pd.DataFrame:
    """How often each arc is found in resamples of the rows, on threads or on a Dask `client`.

    `strength` is the share of the graphs that join `parent` and `child`, and `direction` the share of those
    in which the arc points that way. An arc whose direction is undecided counts half. Each pair that was ever
    joined has two rows, and the strongest come first.

    The options are those of `learn_network`. Cuts are learned once, from all rows. At `time_limit`, the
    resamples that are finished count.
    """
    if not (isinstance(resamples, Integral) and resamples >= 1):
        raise ValueError(f"`resamples` must be a whole number from 1, not {resamples!r}")
    discovery = Discovery.of(frame, options, searches=1 if client else resamples)
    rows = discovery.run(Stage()).rows if discovery.free else discovery.rows
    resampler = _Resampler(rows, discovery.readings, discovery.search)
    seeds = discovery.rng.integers(2**63, size=resamples).tolist()
    graphs = list[Parents]()
    stopped = threading.Event()

    def check(*_: float) -> None:
        if stopped.is_set():
            raise CancelledError

    def note(graph: Parents | None) -> None:
        if graph is not None:
            graphs.append(graph)
        discovery.stage(len(graphs) / resamples)

    if client is None:
        thread_map(lambda seed: note(resampler(seed, check)), seeds, discovery.search.threads, stopped)
    else:
        in_time = takewhile(lambda _: not discovery.search.deadline.is_past(), seeds)
        for graph in map_in_order(client, resampler, in_time):
            note(graph)
    if not graphs:
        raise TooLargeError(
            "no resample's search ended within `time_limit`", "Raise that, or take fewer columns."
        )
    if len(graphs) < resamples:
        warnings.warn(
            f"only {len(graphs):,} of the {resamples:,} resamples were searched within `time_limit`",
            stacklevel=2,
        )

    halves: Counter[tuple[int, int]] = Counter()
    for graph in graphs:
        undecided = set(discovery.undecided(graph))
        for arc in ((u, v) for v, own in enumerate(graph) for u in own if u < len(discovery.table.columns)):
            halves.update({arc: 1, arc[::-1]: 1} if arc in undecided else {arc: 2, arc[::-1]: 0})
    names = discovery.names
    joined = {arc: count + halves[arc[::-1]] for arc, count in halves.items()}
    ranked = sorted(halves, key=lambda arc: (-joined[arc], sorted(arc), -halves[arc], arc))
    result = pd.DataFrame(
        [
            (names[u], names[v], joined[u, v] / (2 * len(graphs)), halves[u, v] / joined[u, v])
            for u, v in ranked
        ],
        columns=["parent", "child", "strength", "direction"],
    ).astype({"strength": float, "direction": float})
    result.attrs["variables"] = list(discovery.table.columns)
    result.attrs["limits"] = _Limits.of(discovery.search, rows)._asdict()
    return result


class _Limits(NamedTuple):
    """What each resample's graph has kept to, as plain data. The variables are in the search's order."""

    max_cost: float
    max_parents: int
    required: Parents
    sizes: list[int]
    is_number: list[bool]
    may_regress: list[bool]

    @classmethod
    def of(cls, search: Search, rows: CodedRows) -> "_Limits":
        flags = [[False] * len(rows.sizes)] * 2
        if trends := search.trends:
            flags = [(trends.kinds == NUMBER).tolist(), trends.is_child.tolist()]
        known = search.knowledge
        return cls(search.max_cost, known.max_parents, known.required, rows.sizes.tolist(), *flags)

    def kept(self, graph: Parents, strengths: Mapping[tuple[int, int], float]) -> Parents:
        """Without the weakest arcs that go beyond them."""

        def losses(v: int, parents: Sequence[int]) -> list[float]:
            return [math.inf if u in self.required[v] else strengths.get((u, v), 0.0) for u in parents]

        graph = [
            sorted(
                u for _, u in sorted(zip(losses(v, own), own, strict=True), reverse=True)[: self.max_parents]
            )
            for v, own in enumerate(graph)
        ]
        is_table = [
            not (self.may_regress[v] and any(self.is_number[u] for u in (v, *own)))
            for v, own in enumerate(graph)
        ]
        tables = [own if flag else [] for own, flag in zip(graph, is_table, strict=True)]
        required = [[u for u in own if u in self.required[v]] for v, own in enumerate(tables)]
        tables = within_cost(tables, required, self.sizes, losses, self.max_cost, Deadline(math.inf))
        return [tables[v] if is_table[v] else own for v, own in enumerate(graph)]


def _estimated_threshold(strengths: np.ndarray) -> float:
    """The least strength that counts, by the estimator of Scutari and Nagarajan (2013).

    Ideal strengths are 0 or 1, so their distribution function is level in between. The level that is nearest
    in the L1 norm is the real function's median over that range, which is its value at one half.
    """
    return float(strengths[strengths > 0.5].min(initial=1))


def averaged_structure(strengths: pd.DataFrame, threshold: float | None = None) -> DAG:
    """The graph of the arcs in the result of `arc_strength` that are at least so strong.

    By default the threshold is estimated as bnlearn does it, which keeps the arcs of most resamples. The
    weakest go, with a warning, if the graph would exceed the `max_cost` or the `max_parents` of the searches.

    The strongest get their usual direction first. An arc is never given a direction that it had in no
    resample. It is `undecided` unless two thirds of the resamples that have it give it this direction.
    """
    if threshold is None:
        threshold = _estimated_threshold(strengths["strength"].to_numpy(float))
    if not 0 <= threshold <= 1:
        raise ValueError(f"the threshold must be from 0 to 1, not {threshold}")
    names = list(
        dict.fromkeys([*strengths.attrs.get("variables", ()), *strengths["parent"], *strengths["child"]])
    )
    labels = search_order(names)
    numbers = {name: at for at, name in enumerate(labels)}
    strong = strengths[strengths["strength"] >= threshold].sort_values(
        ["strength", "direction"], ascending=False, kind="stable"
    )
    pairs = [(numbers[u], numbers[v]) for u, v in strong[["parent", "child"]].itertuples(index=False)]
    directions = dict(zip(pairs, strong["direction"], strict=True))
    adjacent: list[set[int]] = [set() for _ in names]
    for u, v in directions:
        adjacent[u].add(v)
        adjacent[v].add(u)
    graph = extension(adjacent, [arc for arc in directions if directions[arc] >= _DECIDED])
    graph = kept = [[u for u in own if directions.get((v, u), 0) < 1] for v, own in enumerate(graph)]
    if (limits := strengths.attrs.get("limits")) and names == strengths.attrs.get("variables"):
        kept = _Limits(**limits).kept(graph, dict(zip(pairs, strong["strength"], strict=True)))
    if lost := [
        f"{labels[u]!r} -> {labels[v]!r}" for v, own in enumerate(graph) for u in own if u not in kept[v]
    ]:
        warnings.warn(
            f"removed {counted(len(lost), 'arc')}, such as {', '.join(lost[:3])}, to keep to the "
            "`max_cost` and `max_parents` of `arc_strength`",
            stacklevel=2,
        )
    arcs = [(u, v) for v, own in enumerate(kept) for u in own]
    undecided = [(u, v) for u, v in arcs if directions.get((u, v), 0) < _DECIDED]
    dag = DAG.from_arcs([(labels[u], labels[v]) for u, v in arcs], names)
    return DAG(dag, undecided=[(labels[u], labels[v]) for u, v in undecided])
