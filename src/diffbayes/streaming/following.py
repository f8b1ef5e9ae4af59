"""Filtering the sequences of a table, chunk by chunk."""

import json
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk
from diffbayes.datafiles.cells import read_numbers
from diffbayes.errors import FormatError
from diffbayes.network import Label
from diffbayes.runtime.atomic import atomic_write
from diffbayes.streaming.reader import TableReader, row_index
from diffbayes.streaming.tasks import Task
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.filtering import Filter
from diffbayes.temporal.sequences import refuse_long_gaps, sequence_numbers, whole_times

_MAX_KEPT = 1000


class Trace:
    """The posteriors of one sequence for a chart, in bounded memory: sums over runs of rows that double."""

    def __init__(self, path: Path, net: DynamicNet, targets: Sequence[Label]) -> None:
        from diffbayes.plot.over_time import MAX_PANELS

        if path.suffix.lower() not in (".svg", ".png"):
            raise ValueError(f"{path}: a picture is saved as .svg or .png")
        if len(targets) > MAX_PANELS:
            raise ValueError(f"a chart shows at most {MAX_PANELS} variables; choose them with `target`")
        self._path, self._columns = path, [(v, state) for v in targets for state in net.states[v]]
        self._sums, self._rows, self._run = np.zeros((_MAX_KEPT, 2 + len(self._columns))), 0, 1

    def add(self, times: np.ndarray, marginals: np.ndarray) -> None:
        while self._rows + len(times) > self._run * _MAX_KEPT:
            halved = self._sums[::2] + self._sums[1::2]
            self._sums, self._run = np.vstack([halved, 0 * halved]), 2 * self._run
        runs = (self._rows + np.arange(len(times))) // self._run
        np.add.at(self._sums, runs, np.column_stack([np.ones(len(times)), times, marginals]))
        self._rows += len(times)

    def save(self) -> None:
        from diffbayes.plot import timeline

        sums = self._sums[self._sums[:, 0] > 0]
        means = sums[:, 1:] / sums[:, :1]
        name = "step" if self._run == 1 else f"step (means of {self._run:,} rows)"
        index = pd.Index(means[:, 0].round().astype(np.int64), name=name)
        timeline(pd.DataFrame(means[:, 1:], index, pd.MultiIndex.from_tuples(self._columns))).save(self._path)


class Follower(Task):
    """Keeps a filter for each id, so sequences may be interleaved. Chunks must come in order."""

    def __init__(
        self,
        net: DynamicNet,
        reader: TableReader,
        targets: Sequence[Label],
        keys: tuple[str | None, str | None],
        options: Mapping[str, Any],
        trace: Trace | None,
    ) -> None:
        super().__init__(reader, [*(f"{v}={s}" for v in targets for s in net.states[v]), "log_evidence"])
        self._net, self._targets, (self._id, self._time) = net, targets, keys
        self._options, self._trace, self._traced = options, trace, ""
        self._filters: dict[str, Filter] = {}
        self._spellings: dict[Hashable, str] = {}
        self._times: dict[str, int] = {}  # of each sequence's last row
        net.filter(**options)  # a network that is too wide is refused before any output

    def answer(self, chunk: Chunk, unseen: Unseen) -> list[np.ndarray]:
        reader, index, times = self.reader, row_index(chunk), None
        indices = reader.schema.rows(
            reader.frame(chunk), {v: v for v in reader.columns}, None, unseen
        ).states.T
        numbers, ids = np.zeros(len(chunk), np.int64), [""][: len(chunk)]
        if self._id is not None:
            texts = pc.utf8_trim_whitespace(chunk.cells[self._id].cast(pa.string()))
            numbers, ids = sequence_numbers(
                pd.Series(texts.to_numpy(), index, name=self._id), self._spellings
            )
        if self._time is not None:
            times = whole_times(pd.Series(read_numbers(chunk, self._time, None)[0], index, name=self._time))
        out, order = np.empty((len(chunk), len(self.names))), np.argsort(numbers, kind="stable")
        for key, rows in zip(ids, np.split(order, np.cumsum(np.bincount(numbers))), strict=False):
            out[rows] = self._follow(key, indices[rows], index[rows], None if times is None else times[rows])
        return list(out.T)

    def _follow(self, key: str, indices: np.ndarray, index: pd.Index, times: np.ndarray | None) -> np.ndarray:
        if key not in self._filters:
            self._filters[key] = self._net.filter(**self._options)
        own = self._filters[key]
        times = self._times.get(key, -1) + 1 + np.arange(len(index)) if times is None else times
        gaps = np.diff(times, prepend=self._times.get(key, times[0] - 1))
        if (gaps <= 0).any():
            raise ValueError(
                f"{index.name} {index[(gaps <= 0).argmax()]}: the time in {self._time!r} does not rise "
                "within "
                "its sequence; sort the rows, or name the column of the sequences as `id`"
            )
        refuse_long_gaps(gaps.sum(dtype=float) - len(gaps))
        places, steps = np.cumsum(gaps) - 1, np.full((gaps.sum(), indices.shape[1]), -1, np.int32)
        steps[places] = indices
        logs, marginals = own._advance(steps, self._targets, index.repeat(gaps))
        self._times[key], self._traced = int(times[-1]), self._traced or key
        if self._trace is not None and key == self._traced:
            self._trace.add(times, marginals[places])
        return np.column_stack([marginals[places], logs[places]])

    def resume(self, path: Path) -> None:
        try:
            saved = json.loads(path.read_bytes())
            if saved["keys"] != [self._id, self._time]:
                raise FormatError("the state was written with another `id` or `time`", path)
            for key, each in saved["sequences"].items():
                self._filters[key], self._times[key] = (
                    self._net.filter(state=each, **self._options),
                    int(each["time"]),
                )
        except FormatError:
            raise
        except (
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            OverflowError,
            UnicodeError,
            json.JSONDecodeError,
        ):
            raise FormatError("this is not a state that `diffbayes filter` wrote", path) from None
        except ValueError as error:
            raise FormatError(str(error), path) from None

    def save(self, path: Path) -> None:
        sequences = {key: own.state() | {"time": self._times[key]} for key, own in self._filters.items()}
        with atomic_write(path) as stream:
            stream.write(json.dumps({"keys": [self._id, self._time], "sequences": sequences}).encode())
