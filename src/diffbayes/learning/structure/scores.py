"""Scores of a variable given its parents: sparse qNML, qNML, BIC and BDeu, in nats.

Each is F(parents and variable) - F(parents) for a function F of sets. So equivalent graphs score alike, and
one cache of sets serves all families. Terms are rounded to multiples of 2^-24, which floats add exactly: no
result depends on the order in which cells were counted.
"""

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diffbayes.data.bitsets import SetCounter, count_set
from diffbayes.data.information import X_LOG_X
from diffbayes.data.rows import CodedRows
from diffbayes.learning.structure.trends import MAX_MEMBERS, Trends, trend_gain
from diffbayes.runtime.jit import kernel, subroutine
from diffbayes.runtime.threads import thread_map

SCORES = ("sparse", "qnml", "bic", "bdeu")
MAX_TABLE_ENTRIES = 1 << 19
"""A search gives no variable a larger table, unless required arcs do."""
MAX_PARENTS = 62
TIE = 2.0**-20
"""A smaller gain is none."""

_SPARSE, _QNML, _BIC, _BDEU = range(4)
_GRAIN = 2.0**24
_TERMS = np.rint(X_LOG_X * _GRAIN) / _GRAIN
_EMPTY_KEY = np.uint64(0x9E3779B97F4A7C15)
_CACHE_ENTRY = np.dtype([("key", "u8"), ("score", "f8")])
_WORTH_THREADS = 1 << 26  # cells that a scan reads


def largest_table(rows: float) -> int:
    """Most of a larger one would come from the prior, and trying it would take most of a search's time."""
    return int(np.clip(4 * rows, 1 << 14, MAX_TABLE_ENTRIES))


@dataclass(frozen=True)
class Score:
    """`name` is one of `SCORES`.

    qNML (Silander, Leppä-aho, Jääsaari and Roos, 2018) charges a set the regret of all its joint states. With
    "sparse" it may instead say which of them occur, and pay for only those; and each arc costs the logarithm
    of the number of variables.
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

    def costs(self, rows: float, members: int, cells: np.ndarray, used: np.ndarray) -> np.ndarray:
        """What sets pay beside their log-likelihood, if `used` of their `cells` occur.

        For BDeu it is BIC's.
        """
        return _costs(SCORES.index(self.name), float(rows), members, cells.astype(float), used.astype(float))


class Scoring(NamedTuple):
    """What kernels need to score families."""

    counter: SetCounter
    kind: int
    rows: float
    unit: float  # how many rows a weight of 1 stands for
    prior: float
    arc_cost: float
    terms: np.ndarray  # x log x
    keys: np.ndarray  # a set's key is the XOR of its members'
    cache: np.ndarray
    trends: Trends
    alone: np.ndarray  # each variable's score without parents, if it has trends
    factor: np.ndarray  # scratch


class Scorer:
    """A score on complete rows, each of which is `copies` times among them."""

    def __init__(
        self,
        rows: CodedRows,
        score: Score,
        copies: int = 1,
        max_entries: int = 0,
        trends: Trends | None = None,
    ) -> None:
        count = len(rows.sizes)
        self.rows, self.copies, self.score = rows, copies, score
        self.scoring = Scoring(
            SetCounter.of(
                rows, max(max_entries, largest_table(rows.weights.sum() / copies), int(rows.sizes.max()))
            ),
            SCORES.index(score.name),
            float(rows.weights.sum() / copies),
            1 / copies,
            float(score.equivalent_sample_size),
            round(math.log(count) * _GRAIN) / _GRAIN if score.name == "sparse" else 0.0,
            _TERMS,
            np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64),
            np.zeros(1 << min((2048 * count).bit_length(), 21), _CACHE_ENTRY),
            trends or Trends(np.full(count, -1), np.empty((0, 0)), 0.0),
            np.zeros(count),
            np.empty((MAX_MEMBERS, MAX_MEMBERS)),
        )
        if trends:
            self.scoring.alone[:] = [self.family(v, ()) for v in range(count)]

    def family(self, variable: int, parents: Iterable[int]) -> float:
        """Minus infinity if the table would be too large."""
        return _family_score(self.scoring, np.array([variable, *parents], np.int64))

    def gain(self, parents: Sequence[Iterable[int]]) -> float:
        """How much better the graph scores than one without arcs."""
        return sum(self.family(v, own) - self.family(v, ()) for v, own in enumerate(parents))

    def losses(self, variable: int, parents: Sequence[int]) -> list[float]:
        """What the score loses without each parent."""
        whole = self.family(variable, parents)
        return [whole - self.family(variable, (u for u in parents if u != parent)) for parent in parents]

    def additions(self, variable: int, parents: Sequence[int], allowed: np.ndarray) -> np.ndarray:
        """What the score gains with each other parent; minus infinity for those not flagged as `allowed`."""
        return _additions(self.scoring, np.array([variable, *parents, 0], np.int64), allowed)

    def scan(self, parents: Sequence[Sequence[int]], allowed: np.ndarray, threads: int | None) -> np.ndarray:
        """`additions` for every variable, on threads. Line `v` of `allowed` flags the parents of `v`."""
        own, gains = threading.local(), np.full(allowed.shape, -np.inf)

        def fill(v: int) -> None:
            if not hasattr(own, "scoring"):  # a cache of its own, or sets seen once would push out the rest
                own.scoring = self.scoring._replace(
                    counter=self.scoring.counter.for_thread(),
                    cache=np.zeros(1 << 16, _CACHE_ENTRY),
                    factor=self.scoring.factor.copy(),
                )
            gains[v] = _additions(own.scoring, np.array([v, *parents[v], 0], np.int64), allowed[v])

        is_large = allowed.size * len(self.rows) > _WORTH_THREADS
        thread_map(fill, np.flatnonzero(allowed.any(axis=1)).tolist(), threads if is_large else 1)
        return gains


@kernel
def _family_score(scoring: Scoring, family: np.ndarray) -> float:
    return family_score(scoring, family)


@kernel
def _additions(scoring: Scoring, family: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    gains, present = np.full(len(allowed), -np.inf), family_score(scoring, family[:-1])
    for other in range(len(allowed)):
        is_new = allowed[other]
        for member in family[:-1]:
            is_new &= member != other
        if is_new:
            family[-1] = other
            gains[other] = family_score(scoring, family) - present
    return gains


@subroutine
def family_score(scoring: Scoring, family: np.ndarray) -> float:
    """Of a variable followed by its parents. It is quickest when only the last parent changes."""
    key, cells = _EMPTY_KEY, 1.0
    for at in range(1, len(family)):
        key, cells = key ^ scoring.keys[family[at]], cells * scoring.counter.sizes[family[at]]
    if cells * scoring.counter.sizes[family[0]] > len(scoring.counter.table):
        return -np.inf
    # A trend must not speak for a table that the rows cannot fill.
    has_trend = len(family) > 1 and cells * scoring.counter.sizes[family[0]] <= 2 * scoring.trends.rows
    total, mask = 0.0, np.uint64(len(scoring.cache) - 1)
    for slot in range(2):  # the parents, and then the whole family
        entry = scoring.cache[key & mask]
        if entry.key != key:
            entry.key, entry.score = key, _set_score(scoring, family[1 - slot :], key, cells, slot)
        total += entry.score if slot else -entry.score
        key, cells = key ^ scoring.keys[family[0]], cells * scoring.counter.sizes[family[0]]
    if has_trend:
        total = max(
            total, scoring.alone[family[0]] + _rounded(trend_gain(scoring.trends, family, scoring.factor))
        )
    return total - scoring.arc_cost * (len(family) - 1)


@subroutine
def _set_score(scoring: Scoring, members: np.ndarray, key: np.uint64, cells: float, slot: int) -> float:
    found, used, total, unit = scoring.counter.found, 1, 0.0, scoring.unit
    if len(members):
        used = count_set(scoring.counter, members[:-1], members[-1], slot, key ^ scoring.keys[members[-1]])
    else:
        found[0] = scoring.rows / unit
    if scoring.kind == _BDEU:
        prior = scoring.prior / cells
        for at in range(used):
            total += _rounded(math.lgamma(found[at] * unit + prior))
        return total - used * _rounded(math.lgamma(prior))
    for at in range(used):
        count = found[at]
        is_listed = count < len(scoring.terms) and count == int(count)
        total += scoring.terms[int(count)] if is_listed else _rounded(count * math.log(count))
    return _rounded(total * unit - _cost(scoring.kind, scoring.rows, len(members), cells, float(used)))


@subroutine
def _rounded(nats: float) -> float:
    return np.rint(nats * _GRAIN) / _GRAIN


@subroutine
def _complexity(kind: int, rows: float, cells: float) -> float:
    """BIC's, or the multinomial regret as Szpankowski and Weinberger (2012) approximate it."""
    if kind >= _BIC or cells == 1:
        return (cells - 1) / 2 * math.log(max(rows, 1.0))
    ratio = cells / rows
    c = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    return rows * (math.log(ratio) + (ratio + 2) * math.log(c) - 1 / c) - 0.5 * math.log(c + 2 / ratio)


@subroutine
def _cost(kind: int, rows: float, members: int, cells: float, used: float) -> float:
    cost = _complexity(kind, rows, cells)
    if kind == _SPARSE and 0 < used < cells:
        which = math.lgamma(cells + 1) - math.lgamma(used + 1) - math.lgamma(cells - used + 1)
        cost = min(cost, which + _complexity(kind, rows, used))
    if (
        kind == _SPARSE
    ):  # qNML lets noise into a thin table, and rewards it once most rows are alone in theirs
        cost += 2 * used * used / rows + (rows * max(members - 1, 0) if used > rows / 2 else 0.0)
    return cost


@kernel
def _costs(kind: int, rows: float, members: int, cells: np.ndarray, used: np.ndarray) -> np.ndarray:
    result = np.empty(len(cells))
    for at in range(len(cells)):
        result[at] = _cost(kind, rows, members, cells[at], used[at])
    return result
