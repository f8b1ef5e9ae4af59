"""From a raw table to a network: cuts and structure, chosen together, and then tables."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product, takewhile
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.bins import Bins
from diffbayes.data.frames import Frame, as_pandas
from diffbayes.data.rows import Rows, intervened, with_regime
from diffbayes.data.table import Table
from diffbayes.errors import counted, listed
from diffbayes.graph.equivalence import Arc, equivalence_class
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discretization.blanket import Binning
from diffbayes.learning.discretization.rounds import Rounds, Step
from diffbayes.learning.parameters.em import EmOptions
from diffbayes.learning.parameters.fitting import fit_rows, refuse_large_tables, uniform_network
from diffbayes.learning.readings import Reading
from diffbayes.learning.record import search_record, with_interventions, with_weights
from diffbayes.learning.regression.fitting import fit_forms
from diffbayes.learning.regression.sample import sample_of, search_order
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Knowledge, Parents, Tiers
from diffbayes.learning.structure.scales import without_codes
from diffbayes.learning.structure.scores import Score
from diffbayes.learning.structure.search import METHODS, Found, Search, refuse_hopeless
from diffbayes.learning.structure.trends import find_trends
from diffbayes.network import DAG, BayesNet, Label, Labels, Structure
from diffbayes.runtime.partitions import Partitions
from diffbayes.runtime.progress import Stage

TABLE_OPTIONS = ("bins", "keep", "as_is", "keep_repeats", "weights", "frequency_weights", "interventions")
"""The `Options` that are those of `Table.of`."""
TIME_LIMIT = 3600

_ROUNDS = Rounds(iterative=True, max_iterations=8, convergence="score", tolerance=1.0)
_ALPHA = 0.01
_FEWEST_EXPERIMENTS = 10  # rows; the direction that fewer suggest is little better than a guess
_SHARE_OF_A_ROUND = 0.35  # of the progress that is left
_EM_ITERATIONS = 30
_EM_TOLERANCE = 1e-4


class Options(TypedDict, total=False):
    """See `learn_network`."""

    require: Iterable[Arc]
    forbid: Iterable[Arc]
    allow: Iterable[Arc] | None
    tiers: Tiers
    max_parents: int | None
    start: "Structure | None"
    bins: Bins
    keep: Iterable[Label] | Label
    as_is: Iterable[Label] | Label
    keep_repeats: bool | None
    weights: ArrayLike | None
    frequency_weights: bool | None
    interventions: str | None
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
    "as_is": (),
    "method": "orders",
    "equivalent_sample_size": 1.0,
    "max_cost": 1e8,
    "time_limit": TIME_LIMIT,
    "seed": 0,
}


class Discovered(NamedTuple):
    found: Found
    starts: dict[int, np.ndarray]  # the atoms at which the learned bins start
    rows: CodedRows  # in those bins


@dataclass(frozen=True)
class Discovery:
    """A table, and how to search it."""

    table: Table
    names: list[
        Label
    ]  # in the order of the search; last the column of experiments, if they have side effects
    rows: CodedRows  # distinct, with the variables in that order
    record: dict[str, Any]
    search: Search
    readings: list[Reading]  # if families may be regressions
    rng: np.random.Generator
    stage: Stage

    @classmethod
    def of(
        cls, frame: Frame, options: Options, searches: int = 1, deadline: Deadline | None = None
    ) -> "Discovery":
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {min(unknown)!r}")
        frame = as_pandas(frame)
        o: dict[str, Any] = _DEFAULTS | dict(options)
        score = Score((o["score"] or "sparse").lower(), o["equivalent_sample_size"])
        if o["method"] not in METHODS:
            raise ValueError(f"the method must be one of {', '.join(METHODS)}, not {o['method']!r}")
        if o["method"] != "pc" and (o["alpha"] is not None or o["test"]):
            raise ValueError("`alpha` and `test` are for `method=pc`")
        if o["method"] == "pc" and o["interventions"] is not None:
            raise ValueError("the tests of `method=pc` do not hold across experiments; take another method")
        if not (o["max_cost"] > 0 and (o["alpha"] is None or 0 < o["alpha"] < 1)):
            raise ValueError("`max_cost` must be positive, and `alpha` between 0 and 1")
        deadline = deadline or Deadline(o["time_limit"])
        refuse_hopeless(frame.shape[1], len(frame), searches, o["time_limit"])

        table = Table.of(frame, **{name: o[name] for name in TABLE_OPTIONS})
        names = search_order(table.columns)
        for key in ("require", "forbid"):  # read twice, and perhaps iterators
            o[key] = list(o[key] or ())
        o["allow"] = None if o["allow"] is None else list(o["allow"])
        known = o["require"], o["forbid"], o["tiers"] or (), o["max_parents"], o["start"], o["allow"]
        level = o["alpha"] or (None if o["score"] else _ALPHA)
        test = partial(_named_test, o["test"], names) if o["test"] else level
        knowledge = Knowledge.of(names, table.unused, *known)
        o["as_is"] = Labels(frame.columns, "column").named(o["as_is"])
        for part in table.joined:
            _keep_to_own_arcs(knowledge, names, part, o, deadline)
        search = Search(knowledge, o["method"], score, test, o["max_cost"], o["threads"], deadline)
        rng = np.random.default_rng(o["seed"])
        record = search_record(o, table)
        order = [*map(Labels(table.columns, "column").index, names)]
        rows: CodedRows
        readings = []
        if score.name == "sparse" and (table.numbers or table.ordered):
            rows = sample_of(table.rows, order)[0]
            readings = without_codes(rows, Reading.all_of(table, names, rows))
            search = replace(search, trends=find_trends(rows, readings))
        else:
            rows = _distinct_rows(table, np.array(order))
        discovery = cls(table, names, rows, record, search, readings, rng, Stage(o["progress"]))
        return discovery._with_side_effects(o["interventions"]) if intervened(rows) else discovery

    def _with_side_effects(self, name: str) -> "Discovery":
        """With the experiment as one more variable, the last, if it betters a family of the plain graph.

        Experiments that shift what they did not set are a common cause, which would otherwise pass for arcs
        (Eaton and Murphy, 2007). Until the rows show that, a shift is the effect of what was set.
        """
        rows = with_regime(self.rows)
        if rows.sizes[-1] < 2:
            return self
        plain = replace(self, rng=deepcopy(self.rng))
        found, _, in_bins = plain.run(self.stage.part(0, 0))
        readings = self.readings and [*self.readings, Reading(name, int(rows.sizes[-1]), None, (), False)]
        known = self.search.knowledge
        assert isinstance(rows, Rows)
        search = replace(self.search, knowledge=known.with_root(), trends=find_trends(rows, readings))
        fixed = replace(known, required=found.parents, start=found.parents, allowed=known.allowed & False)
        trial = replace(search, knowledge=fixed.with_root(), max_cost=math.inf)
        found = trial.run(with_regime(in_bins), plain.rng, self.stage.part(0, 0))
        if not any(len(self.names) in own for own in found.parents):
            return self
        return replace(self, names=[*self.names, name], rows=rows, search=search, readings=readings)

    @property
    def free(self) -> list[int]:
        """The variables whose cuts are to be learned."""
        free = set(self.table.free)
        return [at for at, name in enumerate(self.names) if name in free]

    def run(self, stage: Stage) -> Discovered:
        """Search, cut again, and so on while the score rises."""
        binning = Binning(self.rows, self.free)
        steps = list[Step[Discovered]]()
        self._refuse_large_required(binning.rows)
        if not binning.starts:
            return Discovered(self.search.run(binning.rows, self.rng, stage), {}, binning.rows)
        is_late = self.search.deadline.is_past

        def recut(parents: Parents, variables: Iterable[int]) -> None:
            parents = binning.worth_tables(parents) if self.search.trends else parents
            binning.recut(parents, self.search.score, takewhile(lambda _: not is_late(), variables))

        def step() -> Step[Discovered]:
            last = steps[-1].model().found if steps else None
            if last:
                if is_late() or not last.depends_on_cuts:
                    return steps[-1]  # which gains nothing, and so ends the rounds
                recut(last.parents, binning.starts)
                if is_late():
                    return steps[-1]
            done, then = (1 - (1 - _SHARE_OF_A_ROUND) ** (len(steps) + more) for more in (0, 1))
            found = self.search.run(binning.rows, self.rng, stage.part(done, then), last)
            edges = {(u, v) for v, own in enumerate(found.parents) for u in own}
            if steps:
                recut(found.parents, binning.starts.keys() - {v for arc in edges for v in arc})
            result = Discovered(found, dict(binning.starts), binning.rows)
            steps.append(Step(edges, [*binning.starts.values()], found.gain - binning.cost, lambda: result))
            return steps[-1]

        # Cuts matter less beside regressions, and each round adapts the score a little.
        rounds = replace(_ROUNDS, tolerance=len(binning.starts)) if self.search.trends else _ROUNDS
        return rounds.run(list(binning.starts.values()), step).best

    def dag(self, found: Found) -> DAG:
        """In the order of the frame's columns. Warns if the limit on time or on cost has had a say."""
        names = self.names
        if self.search.deadline.was_reached:
            warnings.warn(
                "the search stopped at `time_limit`, with the best graph so far; raise that to search on",
                stacklevel=3,
            )
        if found.removed:
            some = ", ".join(f"{names[u]!r} -> {names[v]!r}" for u, v in found.removed[:3])
            warnings.warn(
                f"removed {counted(len(found.removed), 'arc')}, such as {some}, so that the network can be "
                f"queried; raise `max_cost` from {self.search.max_cost:g} to keep more",
                stacklevel=3,
            )
        count = len(self.table.columns)
        if shifted := [names[v] for v, own in enumerate(found.parents) if count in own]:
            warnings.warn(
                f"the experiments also shift {listed(shifted)} where they do not set them. The graph allows "
                "for that, but a network's tables and regressions mix the rows of all experiments",
                stacklevel=3,
            )
        parents = {
            v: [names[u] for u in own if u < count] for v, own in zip(names, found.parents, strict=True)
        }
        undecided = [(names[u], names[v]) for u, v in self.undecided(found.parents)]
        return DAG({name: parents[name] for name in self.table.columns}, undecided=undecided)

    def undecided(self, parents: Parents) -> list[tuple[int, int]]:
        """The arcs that neither the data, the experiments nor the knowledge give a direction."""
        directed = self.search.knowledge.directed(parents)
        if flags := intervened(self.rows):
            # An experiment that sets just one end of an arc shows its direction (Hauser and Bühlmann, 2012).
            arcs = ((u, v) for v, own in enumerate(parents) for u in own if u in flags or v in flags)
            for u, v in arcs:
                if self.rows.weights @ (flags.get(u, False) != flags.get(v, False)) >= _FEWEST_EXPERIMENTS:
                    directed.append((u, v))
        edges = equivalence_class(dict(enumerate(parents)), directed).edges
        return [(u, v) for v, own in enumerate(parents) for u in own if frozenset((u, v)) in edges]

    def _refuse_large_required(self, rows: CodedRows) -> None:
        names = self.names
        required = self.search.tables(self.search.knowledge.required)
        sizes = dict(zip(names, rows.sizes.tolist(), strict=True))
        refuse_large_tables(
            {v: [sizes[v], *(sizes[names[u]] for u in own)] for v, own in zip(names, required, strict=True)}
        )


def _keep_to_own_arcs(
    knowledge: Knowledge, names: list[Label], part: Frame, options: dict[str, Any], deadline: Deadline
) -> None:
    """Forbid the pairs of a joined table's columns that its own rows, each counted once, do not join.

    Their arcs with other columns point away from them. As children they would be scored on every copy, and
    any column that follows one of them would stand in for it.
    """
    own = list(part.columns)
    shared = {key: options[key] for key in ("score", "equivalent_sample_size", "seed", "threads")}
    shared |= {"keep": own, "as_is": [v for v in options["as_is"] if v in own]}
    with warnings.catch_warnings(action="ignore"):  # they were given for the whole table
        discovery = Discovery.of(part, shared, deadline=deadline)  # type: ignore[arg-type]
        found = discovery.dag(discovery.run(discovery.stage).found)
    for u, v in combinations(map(names.index, own), 2):
        is_given = u in knowledge.start[v] or v in knowledge.start[u]
        if not (is_given or names[u] in found.parents[names[v]] or names[v] in found.parents[names[u]]):
            knowledge.allowed[u, v] = knowledge.allowed[v, u] = False
    for v, u in product(map(names.index, own), (at for at, name in enumerate(names) if name not in own)):
        knowledge.allowed[v, u] &= u in knowledge.start[v] or not knowledge.allowed[u, v]


def _distinct_rows(table: Table, order: np.ndarray) -> CodedRows:
    """The distinct rows, in an order that depends on that of neither the frame's columns nor its rows."""
    (rows,) = table.rows.gather(lambda part: part.distinct(order))
    # Counting is slower when neighbouring rows are alike.
    shuffled = np.random.default_rng(0).permutation(len(rows))
    return rows.reordered(order.tolist()).take(shuffled)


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


def learn_static(frame: Frame, options: Options, deadline: Deadline | None = None) -> BayesNet:
    """`learn_network` without `lags`."""
    discovery = Discovery.of(frame, options, deadline=deadline)
    found, starts, rows = discovery.run(discovery.stage.part(0, 0.9))
    dag = discovery.dag(found)
    names = discovery.names[: len(dag.variables)]
    rows = replace(rows, states=rows.states[: len(names)], sizes=rows.sizes[: len(names)])
    cuts = {names[v]: starts[v] for v in starts}
    stage = discovery.stage.part(0.9, 1)
    with discovery.search.deadline.for_the_fit() as deadline:
        em = EmOptions(
            restarts=1,
            max_iterations=_EM_ITERATIONS,
            tolerance=_EM_TOLERANCE,
            progress=lambda done, total: stage(done / total),
            is_late=deadline.is_past,
            is_quiet=True,
        )
        if discovery.readings:
            table = discovery.table.cut(cuts)
            fitted = fit_forms(dag, table, em)
            rows = (
                rows if fitted else _distinct_rows(table, np.array([*map(list(table.columns).index, names)]))
            )
        if not (discovery.readings and fitted):
            # In the search's order, so that not even rounding depends on the frame's.
            blank = uniform_network(DAG({v: dag.parents[v] for v in names}), discovery.table.finished(cuts))
            fitted = fit_rows(blank, Partitions([rows]), "backoff", em)
    net = fitted[0]
    stage(1)
    net = net.replace(
        parents=dag, undecided=dag.undecided, learning={**(net.learning or {}), **discovery.record}
    )
    net = with_interventions(net, options.get("interventions"))
    return with_weights(net, options.get("weights"), discovery.table.frequency_weights)
