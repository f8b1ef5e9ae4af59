"""A family's score as the difference of two sets' scores, which are cached."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Floats3, Ints, Ints2, Words
from diffbayes.kernels.jit import Function, deferred_kernel, subroutine
from diffbayes.kernels.learning.bitsets import SetCounter, count_set
from diffbayes.kernels.learning.switches import CACHE_ENTRY, switching_gain
from diffbayes.kernels.learning.trends import CATEGORY, NUMBER, ORDERED, UNREAD, Trends, trend_gain

MAX_PARENTS = 62
TIE = 2.0**-20
"""A smaller gain is none."""

_SPARSE, _QNML, _BIC, _BDEU = range(4)
_EMPTY_KEY = np.uint64(0x9E3779B97F4A7C15)


class Scoring(NamedTuple):
    """What kernels need to score families."""

    counter: SetCounter
    kind: int
    views: Ints  # for each variable: which rows it is scored on, as the counter numbers them
    rows: Floats  # how many those are
    unit: float  # how many rows a weight of 1 stands for
    prior: float
    arc_cost: float
    grains: float  # in a nat: a power of two. Every term is a whole number of them
    terms: Floats  # x log x
    keys: Words  # a set's key is the XOR of its members'
    cache: Annotated[np.ndarray, CACHE_ENTRY, 1]
    trends: Trends
    alone: Floats  # each variable's score without parents, if it has trends
    factors: Floats3  # scratch
    members: Ints2  # scratch, of three lines


def _search_cost(scoring: Scoring, *_: object) -> float:
    """The nanoseconds that Python would need for the whole search that a call is part of."""
    return 1e5 * len(scoring.keys) ** 2 * (len(scoring.counter.weights) + 100)


def search_kernel(function: Function) -> Function:
    return deferred_kernel(_search_cost, compile_cost=5e9)(function)


@search_kernel
def one_family_score(scoring: Scoring, family: Ints) -> float:
    return family_score(scoring, family)


@search_kernel
def additions(scoring: Scoring, family: Ints, allowed: Flags) -> np.ndarray:
    gains = np.full(len(allowed), -np.inf)
    present = family_score(scoring, family[:-1])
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
    trends = scoring.trends
    v = family[0]
    rows = scoring.rows[v]
    if rows == 0:
        return -1.0 * len(family)
    cells = 1.0
    has_number = has_trend = False
    for member in family:
        cells *= scoring.counter.sizes[member]
        has_number |= trends.kinds[member] == NUMBER
        has_trend |= trends.kinds[member] > CATEGORY
    has_trend &= len(family) > 1 and trends.is_child[v]
    fits = cells <= len(scoring.counter.table)
    is_tried = fits and not (has_trend and has_number and cells > rows)  # or its cells would be empty
    for u in family[1 : len(family) if has_trend and has_number else 1]:
        is_tried &= trends.tables[v, u] > 0 or (trends.kinds[v] != NUMBER and trends.kinds[u] != NUMBER)
    total = _table_score(scoring, family) if is_tried else -np.inf
    if has_trend and (fits or has_number):  # among states alone, a regression is kept as a table
        total = max(total, _trend_score(scoring, family))
    return total - scoring.arc_cost * (len(family) - 1)


@subroutine
def _trend_score(scoring: Scoring, family: np.ndarray) -> float:
    trends = scoring.trends
    v = family[0]
    start = scoring.alone[v]
    counted_twice = 0.0
    if trends.kinds[v] == CATEGORY:
        categories = scoring.members[0]
        size = 0
        cells = 1.0
        for member in family:
            if trends.kinds[member] == CATEGORY or trends.kinds[member] == UNREAD:
                categories[size] = member
                cells *= scoring.counter.sizes[member]
                size += 1
        if cells > len(scoring.counter.table):
            return -np.inf
        start = _table_score(scoring, categories[:size])
        if size > 1 and len(trends.switches.weights):
            counted_twice = _counted_twice(scoring, family, size)
    gained = start - scoring.alone[v]
    gain = trend_gain(
        trends, family, scoring.rows[v], scoring.arc_cost, gained, scoring.factors, scoring.members[1]
    )
    if trends.kinds[v] == NUMBER and len(trends.switches.weights):
        gain = max(gain, _switching(scoring, family, CATEGORY), _switching(scoring, family, ORDERED))
    return start + _rounded(gain - counted_twice, scoring.grains)


@subroutine
def _counted_twice(scoring: Scoring, family: np.ndarray, size: int) -> float:
    """What a category's numbers gain by switching on its other parents only because it is left out.

    Its own gain takes them not to switch, so a graph could have that twice. It and those parents are the
    first `size` of the scratch.
    """
    trends = scoring.trends
    members = scoring.members[2]
    for at in range(size):
        members[size - at] = scoring.members[0, at]
    total = 0.0
    for u in family[1:]:
        if trends.kinds[u] == NUMBER:
            members[0] = u
            without = _gain_by_switching(scoring, members[:size])
            within = _gain_by_switching(scoring, members[: size + 1]) if without > 0 else 0.0
            total += max(without - within, 0.0)
    return total


@subroutine
def _gain_by_switching(scoring: Scoring, family: np.ndarray) -> float:
    rows = scoring.rows[family[0]]
    plain = trend_gain(
        scoring.trends, family, rows, scoring.arc_cost, 0.0, scoring.factors, scoring.members[1]
    )
    return max(_switching(scoring, family, CATEGORY) - plain, 0.0) if plain > -np.inf else 0.0


@subroutine
def _switching(scoring: Scoring, family: np.ndarray, kind: int) -> float:
    """With the parents of this kind, and of those below it, as switches."""
    trends = scoring.trends
    v = family[0]
    members = scoring.members[0]
    count = 0
    lines = len(family) - 1
    members[lines] = v
    has_kind = False
    scarcity = 0.0
    for u in family[1:]:
        has_kind |= trends.kinds[u] == kind
        scarcity += trends.scarcities[v, u] - 1
        if trends.kinds[u] > kind:
            lines -= 1
            members[lines] = u
            continue
        at = count  # in rising order, so that the same switches share their sums
        while at and members[at - 1] > u:
            members[at] = members[at - 1]
            at -= 1
        members[at] = u
        count += 1
    if not has_kind:
        return -np.inf
    gain = switching_gain(trends.switches, members[: len(family)], count, trends.views[v], scoring.rows[v])
    cost = scarcity * (scoring.arc_cost + 2 * math.log(max(scoring.rows[v], 8.0)))
    return gain - cost + trends.discount * (len(family) - 1)


@subroutine
def _table_score(scoring: Scoring, family: np.ndarray) -> float:
    key = _EMPTY_KEY + np.uint64(scoring.views[family[0]])
    cells = 1.0
    for at in range(1, len(family)):
        key ^= scoring.keys[family[at]]
        cells *= scoring.counter.sizes[family[at]]
    total = 0.0
    mask = np.uint64(len(scoring.cache) - 1)
    for slot in range(2):  # the parents, and then the whole family
        entry = scoring.cache[key & mask]
        if entry.key != key:
            entry.key = key
            entry.score = _set_score(scoring, family[0], family[1 - slot :], key, cells, slot)
        total += entry.score if slot else -entry.score
        key ^= scoring.keys[family[0]]
        cells *= scoring.counter.sizes[family[0]]
    return total


@subroutine
def _set_score(
    scoring: Scoring, v: int, members: np.ndarray, key: np.uint64, cells: float, slot: int
) -> float:
    found = scoring.counter.found
    used = 1
    total = 0.0
    unit = scoring.unit
    grains = scoring.grains
    if len(members):
        base_key = key ^ scoring.keys[members[-1]]
        used = count_set(scoring.counter, scoring.views[v], members[:-1], members[-1], slot, base_key)
    else:
        found[0] = scoring.rows[v] / unit
    if scoring.kind == _BDEU:
        prior = scoring.prior / cells
        for at in range(used):
            total += _rounded(math.lgamma(found[at] * unit + prior), grains)
        return total - used * _rounded(math.lgamma(prior), grains)
    for at in range(used):
        count = found[at]
        is_listed = count < len(scoring.terms) and count == int(count)
        total += scoring.terms[int(count)] if is_listed else _rounded(count * math.log(count), grains)
    return _rounded(
        total * unit - _cost(scoring.kind, scoring.rows[v], len(members), cells, float(used)), grains
    )


@subroutine
def _rounded(nats: float, grains: float) -> float:
    return np.rint(nats * grains) / grains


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
    if kind == _SPARSE:
        # qNML lets noise into a thin table, and rewards it once most rows are alone in theirs. Such a set
        # pays for each member at least what that member would have paid alone.
        thinness = 2 * used * used / rows
        cost += thinness + ((rows + thinness) * max(members - 1, 0) if used > rows / 2 else 0.0)
    return cost


@deferred_kernel(lambda kind, rows, members, cells, used: 1e4 * len(cells))
def costs(kind: int, rows: float, members: int, cells: Floats, used: Floats) -> np.ndarray:
    result = np.empty(len(cells))
    for at in range(len(cells)):
        result[at] = _cost(kind, rows, members, cells[at], used[at])
    return result
