"""From a raw table to a network: cuts and structure, chosen together, and then tables."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.frames import Frame, as_pandas
from diffbayes.errors import counted
from diffbayes.graph.equivalence import Arc, equivalence_class
from diffbayes.kernels.learning.trends import Trends
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discretization.blanket import Binning
from diffbayes.learning.discretization.numeric import Bins
from diffbayes.learning.discretization.rounds import Rounds, Step
from diffbayes.learning.parameters.em import EmOptions
from diffbayes.learning.parameters.fitting import fit_rows, refuse_large_tables, uniform_network
from diffbayes.learning.raw_table import RawTable
from diffbayes.learning.structure.knowledge import Knowledge, Parents, Tiers
from diffbayes.learning.structure.scores import Score
from diffbayes.learning.structure.search import METHODS, Found, Search, refuse_hopeless
from diffbayes.network import DAG, BayesNet, Label, Structure
from diffbayes.runtime.partitions import Partitions
from diffbayes.runtime.progress import Stage
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences

_ROUNDS = Rounds(iterative=True, max_iterations=8, convergence="score", tolerance=1.0)
_ALPHA = 0.01
_SHARE_OF_A_ROUND = 0.35  # of the progress that is left
_EM_ITERATIONS, _EM_TOLERANCE = 30, 1e-4


class Options(TypedDict, total=False):
    """See `learn_network`."""

    require: Iterable[Arc]
    forbid: Iterable[Arc]
    tiers: Tiers
    max_parents: int | None
    start: "Structure | None"
    bins: Bins
    keep: Iterable[Label] | Label
    weights: ArrayLike | None
    frequency_weights: bool | None
    method: str
    score: str | None
    equivalent_sample_size: float
    alpha: float | None
    test: Callable[[Label, Label, Sequence[Label]], bool] | None
    max_cost: float
    time_limit: float
    seed: int | None
    threads: int | None
    progress: Callable[[float, float], None] | None


_DEFAULTS: dict[str, Any] = dict.fromkeys(Options.__annotations__) | {
    "keep": (),
    "method": "orders",
    "equivalent_sample_size": 1.0,
    "max_cost": 1e8,
    "time_limit": 3600,
    "seed": 0,
}


class Discovered(NamedTuple):
    found: Found
    starts: dict[int, np.ndarray]  # the atoms at which the learned bins start
    rows: CodedRows  # in those bins


@dataclass(frozen=True)
class Discovery:
    """A table, and how to search it."""

    table: RawTable
    search: Search
    rng: np.random.Generator
    stage: Stage

    @classmethod
    def of(cls, frame: Frame, options: Options, searches: int = 1) -> "Discovery":
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {min(unknown)!r}")
        frame = as_pandas(frame)
        o: dict[str, Any] = _DEFAULTS | dict(options)
        score = Score((o["score"] or "sparse").lower(), o["equivalent_sample_size"])
        if o["method"] not in METHODS:
            raise ValueError(f"the method must be one of {', '.join(METHODS)}, not {o['method']!r}")
        if o["method"] != "pc" and (o["alpha"] is not None or o["test"]):
            raise ValueError("`alpha` and `test` are for `method=pc`")
        if not (o["max_cost"] > 0 and (o["alpha"] is None or 0 < o["alpha"] < 1)):
            raise ValueError("`max_cost` must be positive, and `alpha` between 0 and 1")
        refuse_hopeless(frame.shape[1], len(frame), searches, o["time_limit"])

        table = RawTable.of(frame, o["bins"], o["weights"], o["frequency_weights"], o["keep"])
        known = o["require"] or (), o["forbid"] or (), o["tiers"] or (), o["max_parents"], o["start"]
        level = o["alpha"] or (None if o["score"] else _ALPHA)
        test = partial(_named_test, o["test"], table.names) if o["test"] else level
        knowledge = Knowledge.of(table.names, table.unused, *known)
        search = Search(knowledge, o["method"], score, test, o["max_cost"], o["threads"])
        return cls(table, search, np.random.default_rng(o["seed"]), Stage(o["progress"]))

    def run(self, stage: Stage) -> Discovered:
        """Search, cut again, and so on while the score rises."""
        binning, graphs = Binning(self.table.rows, self.table.free), list[Parents]()
        self._refuse_large_required(binning.rows)
        if not binning.starts:
            return Discovered(self.search.run(binning.rows, self.rng, stage), {}, binning.rows)

        def step() -> Step[Discovered]:
            if graphs:
                binning.recut(graphs[-1], self.search.score)
            done, then = (1 - (1 - _SHARE_OF_A_ROUND) ** (len(graphs) + more) for more in (0, 1))
            found = self.search.run(binning.rows, self.rng, stage.part(done, then), *graphs[-1:])
            graphs.append(found.parents)
            edges = {(u, v) for v, own in enumerate(found.parents) for u in own}
            binning.recut(
                found.parents, self.search.score, binning.starts.keys() - {v for arc in edges for v in arc}
            )
            result = Discovered(found, dict(binning.starts), binning.rows)
            return Step(edges, list(binning.starts.values()), found.gain - binning.cost, lambda: result)

        best = _ROUNDS.run(list(binning.starts.values()), step).best
        if (search := self.with_trends()).trends:
            return best._replace(
                found=search.run(best.rows, self.rng, stage.part(0.95, 1), best.found.parents)
            )
        return best

    def with_trends(self) -> Search:
        """The search for when the cuts are settled. Only the default score lets a trend stand for a table."""
        trends = Trends.of(self.table.rows, self.table.free if self.search.score.name == "sparse" else [])
        return replace(self.search, trends=trends if len(trends.correlations) > 1 else None)

    def dag(self, found: Found) -> DAG:
        """In the order of the frame's columns. Warns of the arcs that the bound on the cost removed."""
        names = self.table.names
        if found.removed:
            some = ", ".join(f"{names[u]!r} -> {names[v]!r}" for u, v in found.removed[:3])
            warnings.warn(
                f"removed {counted(len(found.removed), 'arc')}, such as {some}, so that the network can be "
                f"queried; raise `max_cost` from {self.search.max_cost:g} to keep more",
                stacklevel=3,
            )
        parents = {name: [names[u] for u in own] for name, own in zip(names, found.parents, strict=True)}
        return DAG({name: parents[name] for name in self.table.variables.columns})

    def undecided(self, parents: Parents) -> list[tuple[int, int]]:
        """The arcs that neither the data nor the knowledge give a direction."""
        edges = equivalence_class(dict(enumerate(parents)), self.search.knowledge.directed(parents)).edges
        return [(u, v) for v, own in enumerate(parents) for u in own if frozenset((u, v)) in edges]

    def _refuse_large_required(self, rows: CodedRows) -> None:
        names, required = self.table.names, self.search.knowledge.required
        sizes = dict(zip(names, rows.sizes.tolist(), strict=True))
        refuse_large_tables(
            {v: [sizes[v], *(sizes[names[u]] for u in own)] for v, own in zip(names, required, strict=True)}
        )


def _named_test(
    test: Callable[[Label, Label, Sequence[Label]], bool],
    names: list[Label],
    a: int,
    b: int,
    given: Sequence[int],
) -> bool:
    return test(names[a], names[b], [names[v] for v in given])


def learn_structure(frame: Frame, **options: Unpack[Options]) -> DAG:
    """The graph that `learn_network` finds, with the same options."""
    discovery = Discovery.of(frame, options)
    return discovery.dag(discovery.run(discovery.stage).found)


@overload
def learn_network(frame: Frame, **options: Unpack[Options]) -> BayesNet: ...
@overload
def learn_network(
    frame: Frame, *, lags: int, id: Label = None, time: Label = None, **options: Unpack[Options]
) -> DynamicNet: ...
def learn_network(
    frame: Frame, *, lags: int | None = None, id: Label = None, time: Label = None, **options: Unpack[Options]
) -> BayesNet | DynamicNet:
    """A network from a pandas, polars or Arrow table: cuts for its numbers and dates, arcs, and tables.

    Every row counts, also with empty cells. Columns that are empty or look like ids are left out with a
    warning, unless they are named in `keep`.

    - `require` and `forbid` are (parent, child) pairs. No arc leads from one of the `tiers`, which are lists
      of columns, to an earlier one; `...` is the tier of all other columns. `max_parents` limits each
      variable's parents, and `start` is a structure to search from.
    - `bins` takes the place of learned cuts: a number of quantile bins, or for some columns a number or a
      list of cuts. By default, a column of up to 12 different whole numbers keeps them as its states.
    - `weights` are one for each row, or the name of a column. They are counts if all are whole, and otherwise
      relative; `frequency_weights` says which.
    - `method` is "orders", "tabu" or "pc", and `score` is "sparse", "qnml", "bic" or "bdeu", the last with
    its `equivalent_sample_size`. PC-stable goes by a G-test at the level `alpha` (0.01), by the `score` if
    one is named, or by `test(a, b, given)`, which says whether two variables are independent.
    - `max_cost` bounds a query's multiply-adds (1e8). The weakest arcs beyond it go, with a warning.
    - A search that is estimated to take over `time_limit` seconds (3,600) is refused. It uses `seed` (0) and
      `threads`, and calls `progress(done, total)`.
    - With `lags`, the rows are steps, and the result is a `DynamicNet` whose parents lie up to that many
    steps back. `id` and `time` are as that class describes them, and an arc may start at `(name, -1)`.

    >>> import diffbayes as db
    >>> rows = db.Engine(db.examples.asia()).sample(5000, seed=0)
    >>> sorted(learn_network(rows).parents["either"])
    ['lung', 'tub']
    """
    if lags is not None:
        from diffbayes.learning.dynamic.discovery import learn_dynamic  # which imports this module

        return learn_dynamic(Sequences.of(frame, id, time), lags, options)
    if id is not None or time is not None:
        raise ValueError("`id` and `time` are for sequences; give `lags` too")
    discovery = Discovery.of(frame, options)
    (found, starts, rows), names = discovery.run(discovery.stage.part(0, 0.9)), discovery.table.names
    dag, columns = (
        discovery.dag(found),
        discovery.table.variables.finished({names[v]: starts[v] for v in starts}),
    )
    # In the search's order, so that not even rounding depends on the frame's.
    blank = uniform_network(DAG({v: dag.parents[v] for v in names}), columns)
    stage = discovery.stage.part(0.9, 1)
    em = EmOptions(
        1, _EM_ITERATIONS, _EM_TOLERANCE, 0, lambda done, total: stage(done / total), is_quiet=True
    )
    net = fit_rows(blank, Partitions([rows]), "backoff", em)[0]
    stage(1)
    return net.replace(
        parents=dag, undecided=[(names[u], names[v]) for u, v in discovery.undecided(found.parents)]
    )
