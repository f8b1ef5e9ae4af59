"""Drawing one variable after another for many particles at once."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Floats, Floats2, Ints, Ints2
from diffbayes.kernels.jit import inlined, kernel

_BLOCK = 256
_LEAST_WEIGHT = 1e-100

States = Annotated[np.ndarray, (np.uint8, np.int32), 2]


class Table(NamedTuple):
    """In C order from `offset` on. Each axis belongs to the variable in one row of the particles."""

    offset: int
    rows: list[int]
    shape: list[int]


class Steps(NamedTuple):
    """Each step draws one row, in proportion to the product of its tables given the rows before it."""

    rows: Ints
    sizes: Ints
    table_starts: Ints  # (steps + 1,)
    tables: Ints2  # (tables, 2) the offset in `values`, and the stride of the step's own variable
    axis_starts: Ints  # (tables + 1,)
    axes: Ints2  # (axes, 2) the row and the stride of each other variable
    values: Floats


class Particles(NamedTuple):
    states: States  # (rows, particles)
    weights: Floats
    sums: Floats  # the weight on each state of each row
    sum_starts: Ints  # (rows + 1,)


def make_steps(rows: Sequence[int], steps: Sequence[Sequence[Table]], values: np.ndarray) -> Steps:
    sizes = list[int]()
    table_starts = [0]
    axis_starts = [0]
    tables = list[tuple[int, int]]()
    axes = list[tuple[int, int]]()
    for row, step in zip(rows, steps, strict=True):
        for table in step:
            stride = 1
            for other, size in zip(table.rows[::-1], table.shape[::-1], strict=True):
                if other == row:
                    tables.append((table.offset, stride))
                else:
                    axes.append((other, stride))
                stride *= size
            axis_starts.append(len(axes))
        sizes.append(step[0].shape[step[0].rows.index(row)])
        table_starts.append(len(tables))
    return Steps(
        rows=np.array(rows, np.int64),
        sizes=np.array(sizes, np.int64),
        table_starts=np.array(table_starts, np.int64),
        tables=np.array(tables, np.int64).reshape(-1, 2),
        axis_starts=np.array(axis_starts, np.int64),
        axes=np.array(axes, np.int64).reshape(-1, 2),
        values=values,
    )


@kernel
def extend(
    steps: Steps, first: int, last: int, particles: Particles, weighted: bool, rng: "np.random.Generator"
) -> int:
    """Take the steps from `first` up to `last`, and return the number of the next.

    If `weighted`, each multiplies the weights by the sum that it draws from, and this stops early when they
    call for resampling. Otherwise those sums are 1, and each step adds its distributions to `particles.sums`.
    """
    states = particles.states
    weights = particles.weights
    sums = particles.sums
    values = steps.values
    for step in range(first, last):
        row = steps.rows[step]
        size = steps.sizes[step]
        start = steps.table_starts[step]
        tables = steps.table_starts[step + 1] - start
        sum_start = particles.sum_starts[row]
        places = np.empty((tables, _BLOCK), np.int64)
        shares = np.empty(size)
        strides = steps.tables[start : start + tables, 1]
        total_weight = 0.0
        squares = 0.0
        for block in range(0, len(weights), _BLOCK):
            count = min(_BLOCK, len(weights) - block)
            _find_lines(steps, start, states, block, count, places[:tables])
            for at in range(count):
                total = 0.0
                weight = weights[block + at]
                for state in range(size):
                    share = values[places[0, at] + state * strides[0]]
                    for table in range(1, tables):
                        share *= values[places[table, at] + state * strides[table]]
                    total += share
                    shares[state] = total
                    if not weighted:
                        sums[sum_start + state] += weight * share
                point = rng.random() * total
                drawn = 0
                for state in range(size - 1):
                    drawn += shares[state] <= point
                states[row, block + at] = drawn
                if weighted:
                    weight = weights[block + at] = weight * total
                    total_weight += weight
                    squares = squares + weight * weight
        if weighted and (total_weight < _LEAST_WEIGHT or 2 * total_weight**2 < len(weights) * squares):
            return step + 1
    return last


@inlined
def _find_lines(
    steps: Steps, start: int, states: np.ndarray, first: int, count: int, places: np.ndarray
) -> None:
    """Where the tables from `start` on have the entries for `count` particles from the `first` on."""
    for table in range(len(places)):
        own = places[table]
        offset = steps.tables[start + table, 0]
        for at in range(count):
            own[at] = offset
        for axis in range(steps.axis_starts[start + table], steps.axis_starts[start + table + 1]):
            given = states[steps.axes[axis, 0], first : first + count]
            stride = steps.axes[axis, 1]
            for at in range(count):
                own[at] += stride * given[at]


@kernel
def redraw(
    steps: Steps,
    turns: int,
    states: States,
    sums: Floats2,
    sum_starts: Ints,
    rng: "np.random.Generator",
) -> None:
    """Take all steps so many times, and add each one's distribution to `sums`, (states, particles)."""
    count = states.shape[1]
    values = steps.values
    most_tables = largest = 1
    for step in range(len(steps.rows)):
        most_tables = max(most_tables, steps.table_starts[step + 1] - steps.table_starts[step])
        largest = max(largest, steps.sizes[step])
    places = np.empty((most_tables, count), np.int64)
    shares = np.empty((largest, count))
    totals = np.empty(count)
    for turn in range(turns * len(steps.rows)):
        step = turn % len(steps.rows)
        row = steps.rows[step]
        size = steps.sizes[step]
        start = steps.table_starts[step]
        tables = steps.table_starts[step + 1] - start
        _find_lines(steps, start, states, 0, count, places[:tables])
        for state in range(size):
            for table in range(tables):
                shift = state * steps.tables[start + table, 1]
                for at in range(count):
                    shares[state, at] = values[np.uint64(places[table, at] + shift)] * (
                        shares[state, at] if table else 1.0
                    )
            for at in range(count):
                totals[at] = shares[state, at] + (totals[at] if state else 0.0)
        for state in range(sum_starts[row + 1] - sum_starts[row]):
            for at in range(count):
                sums[sum_starts[row] + state, at] += shares[state, at] / totals[at]
        for at in range(count):
            point = rng.random() * totals[at]
            reached = 0.0
            drawn = 0
            for state in range(size - 1):
                reached += shares[state, at]
                drawn += reached <= point
            states[row, at] = drawn


@kernel
def log_terms(steps: Steps, logs: Floats, states: States) -> np.ndarray:
    """Each particle's sum of the tables' `logs`. A table comes in the step of each of its variables."""
    count = states.shape[1]
    totals = np.zeros(count)
    places = np.empty((1, count), np.int64)
    for step in range(len(steps.rows)):
        own = states[steps.rows[step]]
        for table in range(steps.table_starts[step], steps.table_starts[step + 1]):
            is_first = True
            for axis in range(steps.axis_starts[table], steps.axis_starts[table + 1]):
                is_first &= steps.axes[axis, 0] > steps.rows[step]
            if not is_first:
                continue
            _find_lines(steps, table, states, 0, count, places)
            for at in range(count):
                totals[at] += logs[np.uint64(places[0, at] + steps.tables[table, 1] * own[at])]
    return totals


def systematic(weights: np.ndarray, rng: "np.random.Generator") -> np.ndarray:
    """As many particles as there are, each in proportion to its weight."""
    ends = weights.cumsum()
    points = (np.arange(len(ends)) + 1 - rng.random()) / len(ends)
    return np.searchsorted(ends / ends[-1], points)


@kernel
def count_states(particles: Particles, rows: int) -> None:
    """Add each particle's weight to the sums of its states in the first `rows`."""
    for row in range(rows):
        start = particles.sum_starts[row]
        for at in range(len(particles.weights)):
            particles.sums[start + particles.states[row, at]] += particles.weights[at]
