"""What table entries are called: their variable, their state and their parents' states."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.frames import labelled
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.jit import kernel


class _Settings(NamedTuple):
    """Every "variable=state, " as UTF-8, and which of them the columns of each table run through."""

    text: np.ndarray
    starts: np.ndarray  # in `text`, by the state's place in `net.spans`
    parent_starts: np.ndarray  # in `parents`, by table
    parents: np.ndarray  # (arcs, 2): the place of each parent's first state, and how many it has


class EntryNames:
    """Of a network's flat entries. The text of a table's column is made once, and copied for its entries."""

    def __init__(self, net: BayesNet) -> None:
        heights, widths = np.array([(len(table), table.size // len(table)) for _, table in net.parameters]).T
        tables, places = _runs(heights * widths)
        states, columns = np.divmod(places, widths.astype(np.int32)[tables])
        owners = [scope[0] for scope, _ in net.parameters]
        states += np.array([net.spans[v].start for v in owners])[tables]
        variables = np.array([net.variable_labels.positions[v] for v in owners], np.int32)[tables]
        codes: dict[Label, int] = {}
        shared = [codes.setdefault(s, len(codes)) for own in net.states.values() for s in own]
        self._variables = labelled(variables, net.variables)
        self._states = labelled(np.array(shared, np.int32)[states], codes)
        self._columns = columns + (widths.cumsum() - widths).astype(np.int32)[tables]
        self._given = _join(_settings(net), *_runs(widths))

    def of(self, entries: np.ndarray) -> dict[str, object]:
        """The columns `variable`, `state` and `given` for these positions."""
        # Python's strings would take several times the memory of the finished column.
        buffers = map(pa.py_buffer, _take_texts(*self._given, self._columns.take(entries)))
        given = pa.chunked_array([pa.LargeStringArray.from_buffers(len(entries), *buffers)])
        return {
            "variable": self._variables.take(entries),
            "state": self._states.take(entries),
            "given": pd.arrays.ArrowStringArray(given),
        }


def _runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths, end to end: each item's run, and its place in that."""
    runs = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return runs, (np.arange(len(runs)) - (lengths.cumsum() - lengths)[runs]).astype(np.int32)


def _settings(net: BayesNet) -> _Settings:
    texts = [f"{v}={s}" for v, own in net.states.items() for s in own]
    texts += [*(f"{text} alone" for text in texts), "leak"] if net.noisy else []
    encoded, axes = [f"{text}, ".encode(errors="replace") for text in texts], []
    for (v, *parents), _ in net.parameters:
        shift = net.state_count if v in net.noisy else 0
        own = [(shift + net.spans[p].start, len(net.states[p])) for p in parents]
        axes.append([(len(texts) - 1, 1)] if v in net.noisy and not parents else own)
    return _Settings(
        np.frombuffer(bytearray().join(encoded), np.uint8),
        np.cumsum([0, *map(len, encoded)]),
        np.cumsum([0, *map(len, axes)]),
        np.array([axis for own in axes for axis in own], np.int64).reshape(-1, 2),
    )


@kernel
def _join(settings: _Settings, tables: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Arrow's offsets and bytes for the parents' states of each column. The first pass only measures."""
    offsets, joined = np.zeros(len(columns) + 1, np.int64), np.empty(0, np.uint8)
    for writing in (False, True):
        for row in range(len(columns)):
            first, last = (
                settings.parent_starts[tables[row]],
                settings.parent_starts[tables[row] + 1] - 1,
            )
            column, length = columns[row], 0
            for at in range(last, first - 1, -1):
                state = settings.parents[at, 0] + column % settings.parents[at, 1]
                column //= settings.parents[at, 1]
                start, stop = settings.starts[state], settings.starts[state + 1] - (2 if at == last else 0)
                length += stop - start
                for byte in range(stop - start if writing else 0):
                    joined[offsets[row + 1] - length + byte] = settings.text[start + byte]
            offsets[row + 1] = offsets[row] + length
        joined = joined if writing else np.empty(offsets[-1], np.uint8)
    return offsets, joined


@kernel
def _take_texts(starts: np.ndarray, text: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Arrow's offsets and bytes for these rows of such strings. Arrow's own `take` is slower."""
    offsets = np.zeros(len(rows) + 1, np.int64)
    for at in range(len(rows)):
        offsets[at + 1] = offsets[at] + starts[rows[at] + 1] - starts[rows[at]]
    taken = np.empty(offsets[-1], np.uint8)
    for at in range(len(rows)):
        source, to = np.uint64(starts[rows[at]]), np.uint64(offsets[at])
        for byte in range(np.uint64(offsets[at + 1] - offsets[at])):
            taken[to + np.uint64(byte)] = text[source + np.uint64(byte)]
    return offsets, taken
