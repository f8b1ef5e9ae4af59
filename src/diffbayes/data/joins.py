"""Columns that a join has copied into many rows, as a customer's are copied into each of their orders.

The rows differ, so none is a copy. But those columns were observed once for each customer.
"""

import warnings
from collections.abc import Iterator
from functools import reduce
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from diffbayes.data.copies import row_keys
from diffbayes.data.frames import factorize
from diffbayes.data.identifiers import is_id
from diffbayes.errors import counted, listed
from diffbayes.labels import Label

_MIN_ROWS_A_GROUP = 1.1
_MIN_MEASURED = 100  # fewer values that come back are levels, such as doses, which new rows have too
_MIN_PARTLY_MEASURED = 20  # values of a number that tells the rows apart together with others
_MOST_TRIED = 6  # of those numbers, the finest first
_REPEATED = 1 / 3  # of the rows, in such numbers
_BEYOND_CHANCE = 3  # times as many repeats
_SPARSE = 10  # times as many whole numbers in a measurement's range as it has taken
_MOST_DIFFERING = 0.1  # of the pairs that differ by chance; two customers may have the same income
_PAIRS_TO_JUDGE = 500
_GROUPS_A_CATEGORY = 5
_TURNS = 1 / 3  # in the order of another column, noise turns at two values in three, and a curve at few


class Join(NamedTuple):
    names: list[Label]  # the columns that were copied
    groups: np.ndarray  # for each row: the number of the row that they came from

    def firsts(self, frame: pd.DataFrame) -> np.ndarray:
        """Flags one row of each group, whatever the order of the rows."""
        order = np.argsort(row_keys(frame), kind="stable")
        flags = np.zeros(len(frame), bool)
        flags[order[np.unique(self.groups[order], return_index=True)[1]]] = True
        return flags

    def announce(self) -> None:
        rows = counted(int(self.groups.max()) + 1, "row")
        warnings.warn(
            f"{listed(self.names)} repeat together, as after a join, so they count as {rows} for what they "
            "say of each other; `keep_repeats` counts them all",
            stacklevel=2,
        )


def joins(frame: pd.DataFrame) -> list[Join]:
    """Each set of columns that come back with an id, or with a measurement that chance would not repeat."""
    frame = frame[[name for name, cells in frame.items() if _count_distinct(cells) < len(cells)]]
    ids = [name for name, cells in frame.items() if is_id(cells)]
    found: dict[frozenset[Label], Join] = {}
    codes = None
    for key, *others in chain(zip(_keys(frame, ids)), _joint_keys(frame, ids)):
        if key not in ids and any(key in names for names in found):
            continue
        if codes is None:
            codes = np.array([factorize(cells)[0] for _, cells in frame.items()], np.int32)
        follows = _follow(codes, reduce(_joint, (codes[frame.columns.get_loc(v)] for v in (key, *others))))
        names = [name for name in frame.columns[follows] if name not in ids]
        if others and len(set(names) - {key, *others}) < 2:  # one more column may be computed from them
            continue
        if names and (key in ids or any(_is_second_measurement(frame[v], frame[key]) for v in names)):
            groups = pd.factorize(row_keys(frame[list({key, *names})]))[0]
            names = [name for name in names if not _names_things(frame[name], groups.max() + 1)]
            if len(names) > 1 and len(frame) >= _MIN_ROWS_A_GROUP * (groups.max() + 1):
                found.setdefault(frozenset(names), Join(names, groups))
    return list(found.values())


def once_for_each_class(frame: pd.DataFrame, target: Label, counts: np.ndarray) -> np.ndarray:
    """The `counts`; but where a join has copied the class with some features, for one row of each group."""
    found = [join for join in joins(frame) if target in join.names]
    if not found:
        return counts
    join = min(found, key=lambda each: each.groups.max())
    join.announce()
    return counts.clip(max=1) * join.firsts(frame)


def subjects(ids: pd.DataFrame, classes: pd.Series) -> np.ndarray | None:
    """For each row, the number of its subject, if an id comes back and nearly always with the same class."""
    labels = factorize(classes)[0]
    groupings = []
    for key in _keys(ids, list(ids.columns)):
        own = factorize(ids[key])[0]
        if _follow(labels[None], own)[0]:
            groupings.append(pd.factorize(np.where(own < 0, -1 - np.arange(len(own)), own))[0])
    return min(groupings, key=np.max, default=None)


def _count_distinct(cells: pd.Series) -> int:
    if cells.dtype == float:  # which sort several times as fast as they hash
        return int(np.count_nonzero(~np.isnan(np.unique(cells.to_numpy()))))
    return factorize(cells)[0].max() + 1


def _keys(frame: pd.DataFrame, ids: list[Label]) -> Iterator[Label]:
    """The columns that could tell the joined rows apart, ids first."""
    numeric = (name for name, cells in frame.items() if cells.dtype.kind in "iuf" and name not in ids)
    for name in (*ids, *sorted(numeric, key=repr)):
        times = frame[name].value_counts(sort=False)
        if not len(times) or times.sum() < _MIN_ROWS_A_GROUP * len(times):
            continue
        if name in ids or (_is_measurement(times)):
            yield name


def _joint_keys(frame: pd.DataFrame, ids: list[Label]) -> Iterator[tuple[Label, ...]]:
    """Two or three coarser numbers, such as age and height, that come back together far beyond chance."""
    numeric = (name for name, cells in frame.items() if cells.dtype.kind in "iuf" and name not in ids)
    codes = {name: factorize(frame[name])[0] for name in sorted(numeric, key=repr)}
    most = (1 - _REPEATED) * len(frame)
    names = [v for v, own in codes.items() if _MIN_PARTLY_MEASURED <= own.max() + 1 < most]
    names = sorted(names, key=lambda v: -codes[v].max())[:_MOST_TRIED]
    shuffled = {v: np.random.default_rng(at).permutation(codes[v]) for at, v in enumerate(names)}
    for key in (*combinations(names, 2), *combinations(names, 3)):
        repeats = _repeats(reduce(_joint, (codes[v] for v in key)))
        mixed = (shuffled[v] for v in key)
        if repeats > _REPEATED * len(frame) and repeats > _BEYOND_CHANCE * _repeats(reduce(_joint, mixed)):
            yield key


def _joint(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where((codes < 0) | (others < 0), -1, codes.astype(np.int64) * (others.max() + 1) + others)


def _repeats(codes: np.ndarray) -> int:
    known = codes[codes >= 0]
    return len(known) - len(pd.unique(known))


def _is_measurement(times: pd.Series) -> bool:
    """From how many `times` each value comes."""
    values = times.index.to_numpy(float)
    if len(values) < _MIN_MEASURED or (times > 1).sum() < _MIN_MEASURED / 2:
        return False
    return bool((values != values.round()).any() or values.max() - values.min() > _SPARSE * len(values))


def _is_second_measurement(cells: pd.Series, key: pd.Series) -> bool:
    """Whether a column that follows the `key` is as fine, and yet is not plainly computed from it."""
    if cells.dtype.kind not in "iuf" or 2 * cells.nunique() < key.nunique():
        return False
    steps = np.sign(cells.groupby(key.to_numpy()).first().dropna().astype(float).diff())
    return bool((steps * steps.shift() < 0).mean() > _TURNS)


def _follow(codes: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Flags the columns that vary, but hardly between two rows of the same `key`.

    Each value of the key has one say, so that a common one such as zero decides nothing.
    """
    order = np.argsort(key, kind="stable")
    values, starts, sizes = np.unique(key[order], return_index=True, return_counts=True)
    tied = np.flatnonzero((sizes > 1) & (values >= 0))
    tied = tied[:: len(tied) // _PAIRS_TO_JUDGE + 1]
    first = codes[:, order[starts[tied]]]
    last = codes[:, order[starts[tied] + sizes[tied] - 1]]
    by_chance = first != first[:, np.random.default_rng(0).permutation(len(tied))]
    return (first != last).sum(axis=1) < _MOST_DIFFERING * by_chance.sum(axis=1)


def _names_things(cells: pd.Series, groups: int) -> bool:
    """So many categories, such as towns, are a table of their own, and fix what comes with them."""
    return cells.dtype.kind not in "iufmM" and cells.nunique() * _GROUPS_A_CATEGORY > groups
