"""Simulated sequences."""

import operator

import numpy as np
import pandas as pd

from diffbayes.data.frames import as_column, state_frame
from diffbayes.errors import TooLargeError, bytes_text
from diffbayes.kernels.ancestral import Draws, draw_rows
from diffbayes.network.slices import Slices
from diffbayes.runtime.memory import machine_memory

_ID = "sequence"


def sample(
    net: Slices, steps: int, sequences: int | None, rng: np.random.Generator, numbers: bool
) -> pd.DataFrame:
    count = 1 if sequences is None else operator.index(sequences)
    if min(operator.index(steps), count) < 0:
        raise ValueError(f"the numbers of steps and sequences cannot be negative: {steps} and {count}")
    if sequences is not None and _ID in net.states:
        raise ValueError(
            f"a variable is called {_ID!r}, as the column of ids would be; draw one sequence at a time"
        )
    frame = drawn_steps(net, steps, count, rng, numbers)
    if sequences is not None:
        frame.insert(0, _ID, np.repeat(np.arange(count), steps))
    return frame


def drawn_steps(net: Slices, steps: int, count: int, rng: np.random.Generator, numbers: bool) -> pd.DataFrame:
    """So many sequences, one after another."""
    bytes_a_step = (56 if net._has_expressions else 24) * len(net.variables) + 16
    if (needed := bytes_a_step * steps * count) > machine_memory():
        raise TooLargeError(f"{steps * count:,} steps need {bytes_text(needed)} of memory")
    states = np.empty((steps * count, len(net.variables)), np.int32)
    values = None
    if net._has_expressions:
        from diffbayes.temporal.numeric.sampling import simulated  # which loads SciPy

        positions, values = simulated(net, steps, count, rng)
        states[:] = np.nan_to_num(positions)
    else:
        draw_rows(_draws(net), np.tile(np.arange(steps), count), rng.random(states.shape), states)
    frame = state_frame(net.states, states)
    for v, intervals in net.first.intervals.items():
        at = net.variables.index(v)
        if numbers or v in net.first._numeric:
            if values is not None and not np.isnan(values[:, at]).any():
                own = values[:, at]
            else:
                own = intervals.value(states[:, at], rng.random(len(states)))
            frame.isetitem(at, as_column(own, intervals))
    return frame


def _draws(net: Slices) -> Draws:
    positions = net.first._variable_labels.positions
    sums = [np.moveaxis(tied.table, 0, -1).cumsum(axis=-1) for tied in net._tied]
    stages = ((net._serving(step), net._within(step).order) for step in range(net.order + 1))
    return Draws(
        order=np.array([[serving[v] for v in order] for serving, order in stages]),
        starts=np.cumsum([0, *(len(tied.family) for tied in net._tied)]),
        members=np.array([(positions[v], lag) for tied in net._tied for v, lag in tied.family]),
        entry_starts=np.cumsum([0, *(table.size for table in sums)]),
        cumulative=np.concatenate([(table / table[..., -1:]).ravel() for table in sums]),
        sizes=np.array([len(states) for states in net.states.values()]),
    )
