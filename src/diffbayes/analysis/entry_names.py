"""What table entries are called: their variable, their state and their parents' states."""

import numpy as np
import pandas as pd
import pyarrow as pa

from diffbayes.data.frames import labelled
from diffbayes.kernels.analysis.texts import Settings, join, take_texts
from diffbayes.network import BayesNet, Label


class EntryNames:
    """Of a network's flat entries. The text of a table's column is made once, and copied for its entries."""

    def __init__(self, net: BayesNet) -> None:
        heights, widths = np.array([(len(table), table.size // len(table)) for _, table in net.parameters]).T
        tables, places = _runs(heights * widths)
        states, columns = np.divmod(places, widths.astype(np.int32)[tables])
        owners = [scope[0] for scope, _ in net.parameters]
        states += np.array([net._spans[v].start for v in owners])[tables]
        variables = np.array([net._variable_labels.positions[v] for v in owners], np.int32)[tables]
        codes: dict[Label, int] = {}
        shared = [codes.setdefault(s, len(codes)) for own in net.states.values() for s in own]
        self._variables = labelled(variables, net.variables)
        self._states = labelled(np.array(shared, np.int32)[states], codes)
        self._columns = columns + (widths.cumsum() - widths).astype(np.int32)[tables]
        self._given = join(_settings(net), *_runs(widths))

    def of(self, entries: np.ndarray) -> dict[str, object]:
        """The columns `variable`, `state` and `given` for these positions."""
        # Python's strings would take several times the memory of the finished column.
        buffers = map(pa.py_buffer, take_texts(*self._given, self._columns.take(entries)))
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


def _settings(net: BayesNet) -> Settings:
    texts = [f"{v}={s}" for v, own in net.states.items() for s in own]
    texts += [*(f"{text} alone" for text in texts), "leak"] if net.noisy else []
    encoded, axes = [f"{text}, ".encode(errors="replace") for text in texts], []
    for (v, *parents), _ in net.parameters:
        shift = net._state_count if v in net.noisy else 0
        own = [(shift + net._spans[p].start, len(net.states[p])) for p in parents]
        axes.append([(len(texts) - 1, 1)] if v in net.noisy and not parents else own)
    return Settings(
        np.frombuffer(bytearray().join(encoded), np.uint8),
        np.cumsum([0, *map(len, encoded)]),
        np.cumsum([0, *map(len, axes)]),
        np.array([axis for own in axes for axis in own], np.int64).reshape(-1, 2),
    )
