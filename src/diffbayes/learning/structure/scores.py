"""Scores of a variable given its parents: sparse qNML, qNML, BIC and BDeu, in nats.

Each is F(parents and variable) - F(parents) for a function F of sets. So equivalent graphs score alike, and
one cache of sets serves all families. Terms are rounded to a grid on which floats add exactly. So no
result depends on the order in which cells were counted, and no search goes round in circles on rounding.
"""

import copy
import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from diffbayes.data.rows import intervened, views
from diffbayes.kernels.information import X_LOG_X
from diffbayes.kernels.learning.bitsets import SetCounter
from diffbayes.kernels.learning.scores import Scoring, additions, costs, one_family_score
from diffbayes.kernels.learning.switches import CACHE_ENTRY, MAX_LINES, MAX_STATES, SUMS, Switches
from diffbayes.kernels.learning.trends import MAX_COLUMNS, UNREAD, Trends
from diffbayes.kernels.rows import CodedRows
from diffbayes.runtime.threads import thread_map

SCORES = ("sparse", "qnml", "bic", "bdeu")
MAX_TABLE_ENTRIES = 1 << 19
"""A search gives no variable a larger table, unless required arcs do."""
_FINEST_GRID = 24  # bits after the point
_FEW_ROWS = 100  # see `Score.arc_cost`
_FEW_ROWS_COST = 0.75
_WORTH_THREADS = 1 << 26  # cells that a scan reads


def largest_table(rows: float) -> int:
    """Most of a larger one would come from the prior, and trying it would take most of a search's time."""
    return int(np.clip(4 * rows, 1 << 14, MAX_TABLE_ENTRIES))


def tabled(parents: Sequence[Sequence[int]], sizes: Sequence[int], most: float) -> list[list[int]]:
    """The graph without the parents of the families whose tables would have over `most` entries."""
    cells = (math.prod(sizes[u] for u in (v, *own)) for v, own in enumerate(parents))
    return [list(own) if count <= most else [] for own, count in zip(parents, cells, strict=True)]


def switches_of(
    lines: np.ndarray, states: np.ndarray, sizes: np.ndarray, weights: np.ndarray, doubts: np.ndarray
) -> Switches:
    """With an empty cache. Each thread needs one of its own."""
    keys = np.random.default_rng(0).integers(1 << 64, size=len(lines), dtype=np.uint64)
    entries = 1 << min((32 * len(lines) ** 2 * len(weights)).bit_length(), 16)
    caches = np.zeros(entries, SUMS), np.zeros(4 * entries, CACHE_ENTRY)
    joint = np.full(lines.shape[1] + 1, -1)
    products = np.empty((MAX_LINES**2, MAX_STATES))
    return Switches(lines, states, sizes, weights, doubts, keys, *caches, joint, products)


def _no_trends(count: int) -> Trends:
    kinds = np.full(count, UNREAD)
    none = np.zeros((0, 0))
    flags = none.astype(np.int8)
    return Trends(
        kinds,
        kinds > UNREAD,
        kinds,
        none[None],
        kinds,
        none.ravel(),
        none,
        flags,
        flags,
        0.0,
        switches_of(none, none.astype(np.int32), kinds, none, none.ravel()),
    )


@cache
def _terms(grains: float) -> np.ndarray:
    return np.rint(X_LOG_X * grains) / grains


@dataclass(frozen=True)
class Score:
    """`name` is one of `SCORES`.

    qNML (Silander, Leppä-aho, Jääsaari and Roos, 2018) charges a set the regret of all its joint states. With
    "sparse" it may instead say which of them occur, and pay for only those; and each arc has a cost.
    """

    name: str = "sparse"
    equivalent_sample_size: float = 1.0  # of BDeu

    def __post_init__(self) -> None:
        if self.name not in SCORES:
            raise ValueError(f"the score must be one of {', '.join(SCORES)}, not {self.name!r}")
        if not 0 < self.equivalent_sample_size < math.inf:
            raise ValueError(
                f"the equivalent sample size must be positive, not {self.equivalent_sample_size}"
            )

    def arc_cost(self, variables: int, rows: float) -> float:
        """Under "sparse", the nats that it takes to name the parent, and more where the rows are very few.

        Chance alone makes some pairs agree in a handful of rows, and the regret is too small to outweigh
        that. The extra cost falls as 1/n, like AICc's correction. At this size, over four in five tables of
        noise with up to 30 rows get no arc (`benchmarks.structure noise`).
        """
        extra = _FEW_ROWS_COST * max(_FEW_ROWS / rows - 1, 0)
        return math.log(variables) + extra if self.name == "sparse" else 0.0

    def costs(self, rows: float, members: int, cells: np.ndarray, used: np.ndarray) -> np.ndarray:
        """What sets pay beside their log-likelihood, if `used` of their `cells` occur.

        For BDeu it is BIC's.
        """
        return costs(SCORES.index(self.name), float(rows), members, cells.astype(float), used.astype(float))


class Scorer:
    """A score on complete rows, each of which is `copies` times among them.

    A variable that experiments have set is scored on the other rows (Cooper and Yoo, 1999).
    """

    def __init__(
        self,
        rows: CodedRows,
        score: Score,
        copies: int = 1,
        max_entries: int = 0,
        trends: Trends | None = None,
    ) -> None:
        count = len(rows.sizes)
        total = float(rows.weights.sum())
        largest_sum = (count + copies) * total * math.log(total + 2)
        grains = 2.0 ** min(_FINEST_GRID, 52 - math.frexp(largest_sum)[1])
        flags = [np.zeros(len(rows), bool), *(own for _, own in sorted(intervened(rows).items()))]
        totals = np.array([(rows.weights * ~own).sum() for own in flags])
        most_cells = max(max_entries, largest_table(total / copies), int(rows.sizes.max()))
        self.rows = rows
        self.copies = copies
        self.scoring = Scoring(
            SetCounter.of(rows, np.array(flags, np.int8), most_cells),
            SCORES.index(score.name),
            views(rows),
            totals[views(rows)] / copies,
            1 / copies,
            float(score.equivalent_sample_size),
            round(score.arc_cost(count, total / copies) * grains) / grains,
            grains,
            _terms(grains),
            np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64),
            np.zeros(1 << min((2048 * count).bit_length(), 21), CACHE_ENTRY),
            trends or _no_trends(count),
            np.zeros(count),
            np.empty((2, MAX_COLUMNS, MAX_COLUMNS + 1)),
            np.zeros((3, MAX_COLUMNS + 1), np.int64),
        )
        if trends:
            self.scoring.alone[:] = [self.family(v, ()) for v in range(count)]

    def family(self, variable: int, parents: Iterable[int]) -> float:
        """Minus infinity if the table would be too large."""
        return one_family_score(self.scoring, np.array([variable, *parents], np.int64))

    def gain(self, parents: Sequence[Iterable[int]]) -> float:
        """How much better the graph scores than one without arcs."""
        return sum(self.family(v, own) - self.family(v, ()) for v, own in enumerate(parents))

    def with_trends(self, trends: Trends) -> "Scorer":
        """Of the same variables. It shares the cache."""
        other = copy.copy(self)
        other.scoring = self.scoring._replace(trends=trends)
        return other

    def losses(self, variable: int, parents: Sequence[int]) -> list[float]:
        """What the score loses without each parent."""
        whole = self.family(variable, parents)
        return [whole - self.family(variable, (u for u in parents if u != parent)) for parent in parents]

    def additions(self, variable: int, parents: Sequence[int], allowed: np.ndarray) -> np.ndarray:
        """What the score gains with each other parent; minus infinity for those not flagged as `allowed`."""
        return additions(self.scoring, np.array([variable, *parents, 0], np.int64), allowed)

    def scan(self, parents: Sequence[Sequence[int]], allowed: np.ndarray, threads: int | None) -> np.ndarray:
        """`additions` for every variable, on threads. Line `v` of `allowed` flags the parents of `v`."""
        own = threading.local()
        gains = np.full(allowed.shape, -np.inf)

        is_large = allowed.size * len(self.rows) > _WORTH_THREADS
        trends = self.scoring.trends
        if not is_large:
            own.scoring = self.scoring

        def fill(v: int) -> None:
            if not hasattr(own, "scoring"):  # a cache of its own, or sets seen once would push out the rest
                own.scoring = self.scoring._replace(
                    counter=self.scoring.counter.for_thread(),
                    cache=np.zeros(1 << 16, CACHE_ENTRY),
                    trends=trends._replace(switches=switches_of(*trends.switches[:5])),
                    factors=self.scoring.factors.copy(),
                    members=self.scoring.members.copy(),
                )
            gains[v] = additions(own.scoring, np.array([v, *parents[v], 0], np.int64), allowed[v])

        thread_map(fill, np.flatnonzero(allowed.any(axis=1)).tolist(), threads if is_large else 1)
        return gains
