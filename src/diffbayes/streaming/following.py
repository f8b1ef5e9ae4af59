"""Filtering the sequences of a table, chunk by chunk."""

import json
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.errors import FormatError, brief, counted
from diffbayes.network import Label
from diffbayes.runtime.atomic import atomic_write
from diffbayes.streaming.reader import TableReader, row_index
from diffbayes.streaming.steps import id_texts, read_times
from diffbayes.streaming.tasks import Task
from diffbayes.streaming.trace import Trace
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.beliefs import lengthened
from diffbayes.temporal.queries import largest_error
from diffbayes.temporal.sequences import (
    refuse_long_gaps,
    refuse_newest_first,
    twin_ids,
    warn_of_twins,
    whole_times,
)

_ROWS_FOR_ORDER = 10_000


class Follower(Task):
    """Keeps a belief for each id, so sequences may be interleaved. Chunks must come in order."""

    def __init__(
        self,
        net: DynamicNet,
        reader: TableReader,
        targets: Sequence[Label],
        keys: tuple[str | None, str | None],
        options: Mapping[str, Any],
        trace: Trace | None,
        levels: Sequence[float],
    ) -> None:
        self._targets = targets
        self._trace = trace
        self._levels = levels
        self._estimated = 0
        self._largest_error = 0.0
        self._id, self._time = keys
        self._beliefs = net.filter(**options)._beliefs
        self._beliefs.resume([])
        nothing = self._beliefs.advance(np.zeros(0, np.int64), self._beliefs.blank(0), targets)
        self._types = [(name, column.dtype) for name, column in self._columns(nothing, slice(None))]
        super().__init__(reader, [name for name, _ in self._types])
        self._numbers: dict[str, int] = {}  # of the ids, those of the saved state first
        self._saved = 0
        self._spellings: dict[Hashable, str] = {}
        self._times = np.zeros(0, np.int64)  # of each sequence's last row
        self._traced: int | None = None

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        indices = self._findings(self.reader.frame(chunk), unseen)
        out = [np.empty(len(chunk), dtype) for _, dtype in self._types]
        if len(chunk):
            owners = self._owners(chunk)
            times = None
            if self._time is None and self._traced is None:  # in the first chunk
                refuse_newest_first(chunk.cells[:_ROWS_FOR_ORDER].to_pandas(), self._id)
            self._traced = int(owners[0]) if self._traced is None else self._traced
            if self._time is not None:
                numbers = read_times(chunk, self._time)
                times = whole_times(pd.Series(numbers, row_index(chunk), name=self._time))
            # NumPy sorts the shortest integers in linear time.
            order = np.argsort(owners.astype(np.min_scalar_type(len(self._numbers))), kind="stable")
            self._follow(chunk, order, owners, indices, times, out)
        return out

    def _findings(self, frame: pd.DataFrame, unseen: Unseen) -> np.ndarray:
        return self.reader.schema.rows(frame, {v: v for v in self.reader.columns}, None, unseen).states.T

    def _columns(self, answers: Any, rows: np.ndarray | slice) -> Iterable[tuple[str, np.ndarray]]:
        logs, marginals, estimates = answers.part(rows)
        self._estimated += len(estimates)
        self._largest_error = max(self._largest_error, largest_error(estimates))
        names = [f"{v}={state}" for v in self._targets for state in self._beliefs.net.states[v]]
        return [*zip(names, marginals.T, strict=True), ("log_evidence", logs)]

    def _traced_values(self, answers: Any, rows: np.ndarray) -> np.ndarray:
        return answers.marginals[rows]

    def _owners(self, chunk: Chunk) -> np.ndarray:
        """The number of each row's sequence."""
        codes = np.zeros(len(chunk), np.int64)
        ids = [""]
        if self._id is not None:
            coded = id_texts(chunk, self._id).dictionary_encode()
            codes = coded.indices.to_numpy()
            ids = pc.utf8_trim_whitespace(coded.dictionary).to_numpy(zero_copy_only=False).tolist()
            if "" in ids:
                place = chunk.place(int(np.argmax(codes == ids.index(""))))
                raise ValueError(f"{place} has no id in the column {self._id!r}")
        if new := [key for key in dict.fromkeys(ids) if key not in self._numbers]:
            self._numbers.update(zip(new, count(len(self._numbers))))
            self._beliefs.add(len(new))
            self._times = lengthened(self._times, len(new))
            twins = [] if chunk.options.exact_case else twin_ids(new, self._spellings)
            if of_saved := [twin for twin in twins if self._numbers[twin[0]] < self._saved]:
                old, key = of_saved[0]
                raise chunk.error(
                    int(np.argmax(codes == ids.index(key))),
                    str(self._id),
                    f"the id {brief(key)} is spelled {brief(old)} in the saved state. Write it so to go "
                    "on with that sequence; with `exact_case` it starts one of its own",
                )
            warn_of_twins(twins, self._id)
        return np.array([self._numbers[key] for key in ids], np.int64)[codes]

    def _follow(
        self,
        chunk: Chunk,
        rows: np.ndarray,
        owners: np.ndarray,
        indices: np.ndarray,
        times: np.ndarray | None,
        out: list[np.ndarray],
    ) -> None:
        """Answer these `rows` of the chunk, in which each sequence's are together."""
        own = owners[rows]
        firsts = np.flatnonzero(np.diff(own, prepend=-1))
        sequences = own[firsts]
        gaps = np.ones(len(rows), np.int64)
        has_begun = self._beliefs.steps[sequences] > 0

        def place(flags: np.ndarray) -> str:
            return chunk.place(rows.repeat(gaps)[flags].min())

        if times is None:
            starts = np.where(has_begun, self._times[sequences] + 1, 0)
            now = np.arange(len(rows)) + np.repeat(starts - firsts, np.diff(firsts, append=len(rows)))
        else:
            now = times[rows]
            gaps = np.diff(now, prepend=0)
            gaps[firsts] = np.where(has_begun, now[firsts] - self._times[sequences], 1)
            if (gaps <= 0).any():
                raise ValueError(
                    f"{chunk.place(rows[gaps <= 0].min())}: the time in {self._time!r} does not rise "
                    "within its sequence; sort the rows, or name the column of the sequences as `id`"
                )
            skipped = np.add.reduceat(gaps - 1.0, firsts)
            refuse_long_gaps(skipped.max())
            if skipped.sum() > self.max_rows and len(firsts) > 1:  # the skipped steps take memory too
                for half in np.split(rows, [firsts[len(firsts) // 2]]):
                    self._follow(chunk, half, owners, indices, times, out)
                return
        steps = indices[rows]
        places = np.cumsum(gaps) - 1
        if has_skips := places[-1] >= len(rows):
            steps = self._beliefs.blank(places[-1] + 1)
            steps[places] = indices[rows]
        answers = self._beliefs.follow(own.repeat(gaps) if has_skips else own, steps, self._targets, place)
        columns = self._columns(answers, places if has_skips else slice(None))
        for line, (_, column) in zip(out, columns, strict=True):
            line[rows] = column
        self._times[sequences] = now[np.append(firsts[1:], len(rows)) - 1]
        if self._trace is not None and (is_traced := own == self._traced).any():
            self._trace.add(now[is_traced], self._traced_values(answers, places[is_traced]))

    def warn_of_estimates(self) -> None:
        if self._estimated:
            warnings.warn(
                f"too many variables were unobserved for exact answers in {counted(self._estimated, 'row')}; "
                f"their probabilities are estimates, with errors up to {self._largest_error:.2g}.",
                stacklevel=2,
            )

    def resume(self, path: Path) -> None:
        try:
            saved = json.loads(path.read_bytes())
            keys = saved["keys"]
            sequences = saved["sequences"]
            self._times = np.array([int(each["time"]) for each in sequences.values()], np.int64)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError):
            raise FormatError("this is not a state that `diffbayes filter` wrote", path) from None
        if keys != [self._id, self._time]:
            raise FormatError("the state was written with another `id` or `time`", path)
        try:
            self._beliefs.resume(list(sequences.values()))
        except ValueError as error:
            raise FormatError(str(error), path) from None
        self._numbers = dict(zip(sequences, count()))
        self._saved = len(sequences)
        twin_ids(sequences, self._spellings)

    def save(self, path: Path) -> None:
        parts = zip(self._numbers, self._beliefs.states(), self._times.tolist(), strict=True)
        sequences = {key: state | {"time": time} for key, state, time in parts}
        with atomic_write(path) as stream:
            stream.write(json.dumps({"keys": [self._id, self._time], "sequences": sequences}).encode())
