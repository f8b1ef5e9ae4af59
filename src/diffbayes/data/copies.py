"""Telling rows that were copied, as by a join or a double export, from rows that repeat by chance.

Copies are one observation. Counted as several, they would vouch for whatever accidents their original has.
"""

import warnings
from itertools import islice

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

from diffbayes.data.frames import kind_of
from diffbayes.data.identifiers import is_id, is_time_stamp
from diffbayes.data.numbers import as_numbers
from diffbayes.data.weights import lists_combinations
from diffbayes.errors import counted

_MIN_PATTERNS = 16  # all their counts are even in one table of 65,536
_UNLIKELY = 0.2  # the times that a row is expected, up to which its repeats say something
# Samples of the published networks in the benchmarks, which have no copies, stay below these three.
_EXCESS_SHARE = 0.05
_MIN_EXCESS = 8
_JUDGED_SHARE = 0.25
_MOST_OVER_EXPECTED = 20  # room for the relations that the estimate misses
_MOST_PARTNERS = 64  # this and the next bound the time
_MOST_STATES = 32
_MIN_PAIRS = 3
_MOST_PAIRS = 12
_MIN_FREEDOM = 15
_MIN_DISPERSION = 1.4  # chance takes one such statistic above it once in seven times, and seldom all
# With these, `_by_rare_rows` errs on one in a hundred tables of nearly fixed relations among four columns.
_MIN_REPEATED = 4
_NEARLY_AS_MUCH = 0.6
_SINGLE_SHARE = 0.75
_MOST_TIMES = 8  # on average; with more, a slight relation between all columns would pass for copies


def without_copies(frame: pd.DataFrame, counts: np.ndarray, tolerated: float = 0.0) -> np.ndarray:
    """How many observations each row is, of the `counts` that it claims. A warning says if any are copies.

    Copies that differ in nothing but ids are `tolerated` up to that share of the rows.
    """
    columns = dict(frame.items())
    ids = [name for name, cells in columns.items() if is_id(cells)]
    stamps = [name for name, cells in columns.items() if name not in ids and is_time_stamp(cells)]
    described = frame.drop(columns=ids) if ids else frame
    kept = _once_for_each_id(frame[ids], described.drop(columns=stamps), counts) if ids else None
    if kept is None:
        kept = _beyond_chance(described, counts, described)
    if kept is not None and kept.sum() > (1 - tolerated) * counts.sum():
        kept = None
    if kept is None and stamps:
        kept = _beyond_chance(described.drop(columns=stamps), counts, described)
    return counts if kept is None else _noted(kept, counts)


def without_repeated_ids(ids: pd.DataFrame, cells: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
    """The part of `without_copies` that needs the `ids`, for a caller who is about to drop them."""
    kept = _once_for_each_id(ids, cells, counts)
    return counts if kept is None else _noted(kept, counts)


def _noted(kept: np.ndarray, counts: np.ndarray) -> np.ndarray:
    warnings.warn(
        "rows repeat more often than chance allows, as after a join or a double export, so "
        f"{counted(round(counts.sum()), 'row')} count as {kept.sum():,.0f}; `keep_repeats` counts them all",
        stacklevel=4,
    )
    return kept


def _once_for_each_id(ids: pd.DataFrame, cells: pd.DataFrame, counts: np.ndarray) -> np.ndarray | None:
    """Where an id comes back with the same cells, and seldom with others, its rows are one case."""
    for _, column in ids.items():
        if cells.shape[1] and not column.hasnans and not column.is_unique:
            is_first = ~pd.Index(row_keys(cells) + _hashes(column)).duplicated()
            if is_first.sum() < 1.1 * column.nunique() and not is_first.all():
                return counts * is_first
    return None


def _beyond_chance(cells: pd.DataFrame, counts: np.ndarray, whole: pd.DataFrame) -> np.ndarray | None:
    """None if no rows are copies in these `cells`. The `whole` rows decide which of several stays."""
    measured = (own for _, own in cells.items() if own.dtype.kind == "f")
    if counts.max(initial=0) < 2 and any(own.is_unique for own in islice(measured, 3)):
        return None
    keys = row_keys(cells)
    groups, distinct = pd.factorize(keys)
    times = np.bincount(groups, counts)
    if len(distinct) < _MIN_PATTERNS or times.max() < 2:
        return None
    first = np.unique(groups, return_index=True)[1]
    by_name = sorted(range(cells.shape[1]), key=lambda at: repr(cells.columns[at]))
    if (seen := _observations(cells.iloc[first, by_name], distinct, times, counts.max() == 1)) is None:
        return None
    order = np.lexsort((hash_array(row_keys(whole)), groups))
    before = np.empty(len(counts))
    before[order] = counts[order].cumsum() - counts[order] - (times.cumsum() - times)[groups[order]]
    return np.clip(seen[groups] - before, 0, counts)


def _observations(
    patterns: pd.DataFrame, keys: np.ndarray, times: np.ndarray, are_rows: bool
) -> np.ndarray | None:
    """How many observations the distinct rows stand for, which came so many `times`; None if all."""
    factor = np.gcd.reduce(times.astype(np.int64)) if are_rows else 1
    if factor > 1 and not (times.max() == factor and lists_combinations(patterns, times)):  # a design
        seen = _observations(patterns, keys, times / factor, are_rows=False)
        return times / factor if seen is None else seen
    codes = []
    has_neighbour = np.zeros(len(times), bool)
    has_derived_column = False
    for _, column in patterns.items():
        hashes = _hashes(column)
        codes.append(pd.factorize(hashes)[0].astype(np.int32))
        differs_here = pd.Index(keys - hashes).duplicated(keep=False)
        has_neighbour |= differs_here
        has_derived_column |= codes[-1].any() and not differs_here.any()
    seen = _by_lone_rows(codes, times, ~has_neighbour & ~_is_plain(patterns))
    # A column that follows from the others relates every pair of them.
    is_testable = not has_derived_column and has_neighbour.mean() > 0.5 and times.mean() <= _MOST_TIMES
    if seen is None and is_testable and _dispersion(patterns, keys, times) > _MIN_DISPERSION:
        # No common scale allows for a few huge groups, so those are cut down first.
        expected = _expected_times(codes, times, _MOST_PARTNERS, 1)
        seen = np.minimum(times, np.maximum(np.quantile(times, 0.9), 2 * expected))
        return seen / max(_dispersion(patterns, keys, seen), 1)
    return _by_rare_rows(patterns, keys, codes, times) if seen is None and not has_derived_column else seen


def _by_rare_rows(
    patterns: pd.DataFrame, keys: np.ndarray, codes: list[np.ndarray], times: np.ndarray
) -> np.ndarray | None:
    """For a table that is neither sparse nor dense.

    Relations between columns repeat rows that are common, and that lie within one cell of each other.
    Copying repeats the other rows as much. Which are rare is judged by the distinct rows, so that the copies
    have no say.
    """
    if (times - 2).clip(0).sum() < _EXCESS_SHARE * times.sum():
        return None
    expected = _expected_times(codes, np.ones(len(times)), _MOST_PARTNERS, 1) * times.mean()
    excess = (times - 2 - 2 * expected).clip(0)
    # Where a few rows stand high above single ones, those single ones are no neighbours.
    are_spikes = np.mean(times == 1) > _SINGLE_SHARE and np.mean(times[times > 2] > _MOST_TIMES) > 0.5
    counts_as_neighbour = excess > 0 if are_spikes else np.ones(len(times), bool)
    is_beside = np.zeros(len(times), bool)
    for _, column in patterns.items():
        rest = pd.factorize(keys - _hashes(column))[0]
        is_beside |= np.bincount(rest, counts_as_neighbour)[rest] > counts_as_neighbour
    for own in (excess[~is_beside], excess[expected <= np.median(expected)]):
        if np.count_nonzero(own) < _MIN_REPEATED or own.mean() < _NEARLY_AS_MUCH * excess.mean():
            return None
    return np.minimum(times, np.maximum(expected, 1)) if excess.sum() > _EXCESS_SHARE * times.sum() else None


def _is_plain(patterns: pd.DataFrame) -> np.ndarray:
    """A row of zeros, or of one answer throughout, is a kind of case."""
    numbers = patterns.select_dtypes("number", exclude="timedelta").astype(float)
    return (numbers.shape[1] > 1) & ~(numbers.max(axis=1) > numbers.min(axis=1)).to_numpy()


def _by_lone_rows(codes: list[np.ndarray], times: np.ndarray, is_lone: np.ndarray) -> np.ndarray | None:
    """An unlikely row that no other comes within one cell of hardly repeats by chance.

    Such rows show whether a sparse table has copies, and at what rate. The others are scaled down by that.
    """
    is_measured = is_lone & (np.sum([np.bincount(own)[own] == 1 for own in codes], axis=0) > 1)
    for partners in (0, _MOST_PARTNERS):  # the quick look clears most tables
        expected = _expected_times(codes, times, partners, times)
        # Related columns make common rows likelier than they seem. Copying takes the rarest rows as well.
        commonness = _expected_times(codes, times, partners, 1)
        is_rare = commonness <= np.quantile(commonness, 0.25) * (1 + 1e-9)
        is_judged = is_lone & (expected < _UNLIKELY)
        is_sure = is_judged & (is_measured | is_rare)
        excess = np.sum((times - 1 - expected)[is_sure])
        if excess < max(_EXCESS_SHARE * is_sure.sum(), _MIN_EXCESS):
            return None
        if times[is_judged].sum() < _JUDGED_SHARE * times.sum():
            return None
    judged = times[is_judged]
    rate = judged.clip(1, np.quantile(judged, 0.99, method="lower")).mean()  # one huge group sets no rate
    scaled = np.minimum(times / rate, np.maximum(_MOST_OVER_EXPECTED * expected, 2))
    return np.where(is_judged | is_measured, times.clip(max=1), scaled)


def _dispersion(patterns: pd.DataFrame, keys: np.ndarray, times: np.ndarray) -> float:
    """How many times as much the counts of a dense table vary as those of separate cases would.

    It is Pearson's statistic for two columns given all others, over its mean. Copies raise that for every
    pair, and a true relation only for some, so the least counts.
    """
    hashes = [_hashes(column) for _, column in patterns.iloc[:, :_MOST_PAIRS].items()]
    ratios = []
    for one, other in zip(hashes, np.roll(hashes, 1, axis=0), strict=True):
        context, line, column = (pd.factorize(keys - part)[0] for part in (one + other, one, other))
        totals = np.bincount(context, times)
        margins = np.bincount(line, times)[line] * np.bincount(column, times)[column]
        statistic = totals @ (np.bincount(context, times**2 / margins) - 1)
        lines, columns = (np.bincount(context, 1 / np.bincount(each)[each]) for each in (line, column))
        mean = np.sum((lines - 1) * (columns - 1) * totals / (totals - 1).clip(1))
        if mean >= _MIN_FREEDOM:
            ratios.append(statistic / mean)
    return min(ratios) if len(ratios) >= _MIN_PAIRS else 1.0


def _expected_times(
    codes: list[np.ndarray], times: np.ndarray, partners: int, own_times: np.ndarray | int
) -> np.ndarray:
    """How often each distinct row would come by chance, at a generous estimate.

    A cell is as likely as its column makes it, or as the other rows make it beside one earlier cell. So many
    `partners` are tried for that, among the columns of few values. A row counts `own_times` in its column.
    """
    expected = np.full(len(times), times.sum())
    earlier = list[tuple[np.ndarray, np.ndarray]]()
    for own in codes:
        sharing = np.bincount(own, times)[own]
        size = own.max() + 1
        chances = (sharing - times + own_times) / times.sum()
        if partners and size <= _MOST_STATES:
            for other, others_sharing in earlier[-partners:]:
                pairs = other * size + own
                both = np.bincount(pairs, times)[pairs]
                chances = np.maximum(chances, (both - times) / (others_sharing - times + 1))
            earlier.append((own, sharing))
        expected *= chances
    return expected


def _hashes(cells: pd.Series) -> np.ndarray:
    """Of each cell together with its column's name."""
    name = hash_array(np.array([repr(cells.name)], object), categorize=False)
    if isinstance(cells.dtype, pd.CategoricalDtype):  # several times as quick
        states = hash_array(np.asarray(cells.dtype.categories), categorize=False)
        return hash_array(np.append(states, ~np.uint64(0)) + name)[cells.array.codes]
    values = cells.astype(str) if cells.dtype == object else cells
    if cells.dtype.kind in "mM":  # or their unit would choose the copy that stays
        values = pd.Series(as_numbers(cells, cells.name, kind_of(cells)))
    return hash_array(hash_pandas_object(values, index=False).to_numpy() + name)


def row_keys(frame: pd.DataFrame) -> np.ndarray:
    """Of each row. They are sums, so that a column can be taken out again."""
    return sum((_hashes(cells) for _, cells in frame.items()), np.zeros(len(frame), np.uint64))
