"""Joining and taking many short texts in Arrow's layout."""

from typing import NamedTuple

import numpy as np

from diffbayes.kernels.jit import kernel


class Settings(NamedTuple):
    """Every "variable=state, " as UTF-8, and which of them the columns of each table run through."""

    text: np.ndarray
    starts: np.ndarray  # in `text`, by the state's place in `net.spans`
    parent_starts: np.ndarray  # in `parents`, by table
    parents: np.ndarray  # (arcs, 2): the place of each parent's first state, and how many it has


@kernel
def join(settings: Settings, tables: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
def take_texts(starts: np.ndarray, text: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
