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


def entry_names(net: BayesNet, entries: np.ndarray) -> dict[str, object]:
    """The columns `variable`, `state` and `given` for these positions among the flat entries."""
    sizes = np.array([(table.size, table.size // len(table)) for _, table in net.parameters])
    ends = sizes[:, 0].cumsum()
    tables = np.repeat(np.arange(len(ends), dtype=np.int32), sizes[:, 0])[entries]
    places = (entries - (ends - sizes[:, 0])[tables]).astype(np.int32)
    states, columns = np.divmod(places, sizes[:, 1].astype(np.int32)[tables])
    owners = [scope[0] for scope, _ in net.parameters]
    states += np.array([net.spans[v].start for v in owners])[tables]
    variables = np.array([net.variable_labels.positions[v] for v in owners], np.int32)[tables]
    codes: dict[Label, int] = {}
    shared = np.array([codes.setdefault(s, len(codes)) for own in net.states.values() for s in own], np.int32)

    # Python's strings would take several times the memory of the finished column.
    given = pa.LargeStringArray.from_buffers(
        len(entries), *map(pa.py_buffer, _join(_settings(net), tables, columns))
    )
    return {
        "variable": labelled(variables, net.variables),
        "state": labelled(shared[states], codes),
        "given": pd.arrays.ArrowStringArray(pa.chunked_array([given])),
    }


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
