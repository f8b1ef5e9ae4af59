"""The rows of one long frame as sequences, end to end."""

import re
import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, as_pandas, is_blank, place_of
from diffbayes.errors import TooLargeError, brief
from diffbayes.labels import distinct_labels, is_missing, meaning
from diffbayes.network import Label, Labels

MAX_SKIPPED = 10_000_000
"""Of the steps that have no row, in all."""
_FEWEST_FALLS = 8  # in a row, which dates in no order hardly ever do


@dataclass(frozen=True)
class Sequences:
    frame: pd.DataFrame  # without the id and the time
    keys: pd.DataFrame  # those
    steps: np.ndarray  # the place of each step in its sequence; also of those that have no row
    places: np.ndarray | slice  # of the frame's rows among the steps

    @classmethod
    def of(cls, frame: Frame, id: Label = None, time: Label = None) -> "Sequences":
        """Without `time`, a sequence's rows are its steps, in the order of the frame."""
        frame = as_pandas(frame)
        names = Labels(distinct_labels(frame.columns, "columns"), "column")
        id, time = (None if name is None else names.spelled(name) for name in (id, time))
        if time is None:
            refuse_newest_first(frame, id)
        if id is None and time is None:
            return cls(frame, frame.iloc[:, :0], np.arange(len(frame)), slice(None))
        if id == time:
            raise ValueError(f"the column {id!r} cannot be both `id` and `time`")
        groups = np.zeros(len(frame), np.int64) if id is None else _sequence_numbers(frame[id])
        times = np.zeros(len(frame), np.int64) if time is None else whole_times(frame[time])
        order = np.lexsort((times, groups))
        is_first = np.diff(groups[order], prepend=-1) != 0
        gaps = np.where(is_first | (time is None), 1, np.diff(times[order], prepend=0))
        if not gaps.all():
            row = int(order[gaps.argmin()])
            advice = "; if there are several sequences, name their column as `id`" if id is None else ""
            raise ValueError(
                f"{place_of(frame[time], row)} repeats the time {times[row]} of its sequence{advice}"
            )
        refuse_long_gaps(gaps.sum(dtype=float) - len(gaps))
        ends = np.cumsum(gaps) - 1
        places = np.empty(len(frame), np.int64)
        places[order] = ends
        count = int(gaps.sum())
        steps = np.arange(count) - np.repeat(ends[is_first], np.diff(ends[is_first], append=count))
        is_key = np.array([name is not None and name in (id, time) for name in frame.columns])
        return cls(frame.loc[:, ~is_key], frame.loc[:, is_key], steps, places)

    def earlier(self, values: np.ndarray, lag: int) -> np.ndarray:
        """For each step, the one of `values` that is `lag` steps back, or ahead; -1 outside its sequence."""
        return np.where(np.roll(self.steps, lag) == self.steps - lag, np.roll(values, lag), -1).astype(
            values.dtype
        )

    def place(self, flags: np.ndarray) -> str:
        """The first row of the frame whose step is flagged, as its owner knows it."""
        return place_of(self.frame.index.to_series(), int(flags[self.places].argmax()))


def refuse_newest_first(frame: pd.DataFrame, id: Label) -> None:
    """Many exports begin with the latest day. Taken as they come, they would forecast the past."""
    for name, cell in frame.iloc[0].items() if len(frame) > _FEWEST_FALLS else ():
        if re.match(r"\d{4}-\d\d-\d\d", str(cell)):
            ranks = pd.Series(pd.factorize(frame[name], sort=True)[0])
            moves = (ranks if id is None else ranks.groupby(pd.factorize(frame[id])[0])).diff().dropna()
            if len(moves) >= _FEWEST_FALLS and (moves < 0).all():
                raise ValueError(
                    f"the dates in {name!r} fall from row to row, but each row must be the next step; sort "
                    "the table with the oldest first"
                )


def _sequence_numbers(ids: pd.Series) -> np.ndarray:
    """Each row's sequence, numbered in the order of their first rows."""
    codes, found = pd.factorize(ids)
    values = found.tolist()
    if (empty := np.array([*map(is_blank, values), True])[codes]).any():
        raise ValueError(f"{place_of(ids, int(empty.argmax()))} has no id in the column {ids.name!r}")
    warn_of_twins(twin_ids([value for value in values if isinstance(value, str)], {}), ids.name)
    return codes


def twin_ids(ids: Iterable[str], spellings: dict[Hashable, str]) -> list[tuple[str, str]]:
    """Those that differ from an earlier one only in how they are written. `spellings` gains the others."""
    pairs = ((spellings.setdefault(meaning(text), text), text) for text in ids)
    return [(first, text) for first, text in pairs if first != text]


def warn_of_twins(twins: list[tuple[str, str]], column: Label) -> None:
    for first, second in twins[:1]:
        warnings.warn(
            f"the ids {brief(first)} and {brief(second)} in the column {column!r} differ only in spelling, "
            "but are taken as separate sequences",
            stacklevel=3,
        )


def whole_times(cells: pd.Series) -> np.ndarray:
    is_number = cells.dtype.kind in "iuf" or not len(cells)
    numbers = cells.to_numpy(float, na_value=np.nan) if is_number else np.full(len(cells), np.nan)
    if (wrong := ~((np.abs(numbers) < 2**53) & (np.floor(numbers) == numbers))).any():
        row = int(wrong.argmax())
        cell = cells.iloc[row : row + 1].tolist()[0]
        raise ValueError(
            f"the `time` column {cells.name!r} must count steps in whole numbers, but {place_of(cells, row)} "
            f"has {'none' if is_missing(cell) else brief(cell)}. Without `time`, each row is the next step"
        )
    return numbers.astype(np.int64)


def refuse_long_gaps(skipped: float) -> None:
    if skipped > MAX_SKIPPED:
        raise TooLargeError(
            f"the `time` column skips {skipped:,.0f} steps, and the limit is {MAX_SKIPPED:,}; it must go up "
            "by 1 for each step"
        )
