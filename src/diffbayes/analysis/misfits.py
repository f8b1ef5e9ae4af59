"""Where a network's conditionals differ most from a table's own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from diffbayes.inference import Engine, Evidence
from diffbayes.inference.cells import Cells
from diffbayes.network import Label

_WORK = 2e8  # rows times pairs of variables
_MOST_DRAWS = 100_000
_FEWEST_ROWS = 2000
_FEWEST_IN_A_GROUP = 20
_FEWEST_EXPECTED = 5  # of the rows with a state, and without it, for the test to hold
_LEVEL = 0.05  # shared among all comparisons


class Group(NamedTuple):
    state: Label
    rows: int
    in_table: float
    in_network: float


class Misfit(NamedTuple):
    """The probability of the `variable`'s `state`, or without one its mean, for states of `given`."""

    variable: Label
    state: Label
    is_mean: bool
    given: Label
    groups: tuple[Group, Group]
    """Those in which the table is furthest above the network, and furthest below."""
    size: float
    """The share of the figure's variance that those differences between the groups make up."""
    is_beyond_chance: bool


class _Rows(NamedTuple):
    states: dict[Label, np.ndarray]
    numbers: dict[Label, np.ndarray]
    weights: np.ndarray

    def groups(self, sizes: dict[Label, int]) -> sparse.csr_array:
        """(all states, rows), with each row's weight at its states."""
        states = np.array([self.states[v] for v in sizes])
        variable, row = np.nonzero(states >= 0)
        starts = np.cumsum([0, *sizes.values()])
        places = starts[variable] + states[variable, row], row
        return sparse.csr_array((self.weights[row], places), (starts[-1], len(self.weights)))

    def figures(self, v: Label, size: int) -> tuple[np.ndarray, np.ndarray]:
        """(rows, figures), which are 0 in a gap; and the rows without one."""
        if v in self.numbers:
            return np.nan_to_num(self.numbers[v])[:, None], ~np.isnan(self.numbers[v])
        return self.states[v][:, None] == np.arange(size == 2, size), self.states[v] >= 0


def misfits(engine: Engine, cells: Cells, weights: np.ndarray, are_counts: bool, most: int) -> list[Misfit]:
    """The largest, one for a pair of variables; those beyond chance come first.

    A difference that all groups share is left out, since it says nothing of the pair.
    """
    net = engine.net
    sizes = {v: len(net.states[v]) for v in cells.columns}
    count = max(int(_WORK / len(sizes) ** 2), _FEWEST_ROWS)
    rng = np.random.default_rng(0)
    kept = rng.permutation(len(weights))[:count]
    at = net._variable_labels.positions
    means = [
        v for v in sizes if v in net.intervals and (v in net._numeric or net.intervals[v].means is not None)
    ]
    numbers = {v: cells._values[at[v]][kept] for v in means if at[v] in cells._values}
    table = _Rows({v: cells._states[at[v], kept] for v in sizes}, numbers, weights[kept])
    states, values = engine._draws(Evidence(net), min(count, _MOST_DRAWS), rng)
    for v in numbers:
        if v not in values:
            values[v] = net.intervals[v].value(states[:, at[v]], rng.random(len(states)))
    values = {v: values[v] for v in numbers}
    drawn = _Rows({v: states[:, at[v]] for v in sizes}, values, np.ones(len(states)))
    with np.errstate(all="ignore"):
        found = list(_compared(engine, sizes, table, drawn, are_counts))
    # Of a pair's two directions, a mean by categories reads better than a chance by intervals.
    found.sort(key=lambda each: (each.is_beyond_chance, each.given not in net.intervals, each.size))
    best = {frozenset((each.variable, each.given)): each for each in found}
    return sorted(best.values(), key=lambda each: (not each.is_beyond_chance, -each.size))[:most]


def _compared(
    engine: Engine, sizes: dict[Label, int], table: _Rows, drawn: _Rows, are_counts: bool
) -> Iterator[Misfit]:
    states = engine.net.states
    names = list(sizes)
    starts = np.cumsum([0, *sizes.values()])
    owners = np.repeat(np.arange(len(names)), list(sizes.values()))
    groups = table.groups(sizes)
    drawn_groups = drawn.groups(sizes)
    draws = drawn_groups.sum(axis=1)[:, None]
    tests = len(names) * sum(1 if v in table.numbers else size - (size == 2) for v, size in sizes.items())

    def summed(by_group: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_group, starts[:-1])

    for v, size in sizes.items():
        figures, is_seen = table.figures(v, size)
        simulated, _ = drawn.figures(v, size)
        totals = (groups @ is_seen)[:, None]
        rows = totals if are_counts else (groups @ (is_seen / table.weights.clip(1e-300)))[:, None].round()
        worth = totals if are_counts else totals**2 / (groups @ (is_seen * table.weights))[:, None]
        in_table = groups @ figures / totals
        in_network = drawn_groups @ simulated / draws
        centre = simulated.mean(axis=0)
        filled = np.where(is_seen[:, None], figures, centre)
        variance = np.maximum(
            groups @ (filled - centre) ** 2 / totals - (in_table - centre) ** 2,
            drawn_groups @ (simulated - centre) ** 2 / draws - (in_network - centre) ** 2,
        )
        noise = variance * (1 / worth + 1 / draws)
        least = 0 if v in table.numbers else _FEWEST_EXPECTED
        is_used = (np.minimum(worth, draws) >= _FEWEST_IN_A_GROUP) & (noise > 0)
        is_used &= variance * worth >= least
        precisions = np.where(is_used, 1 / noise, 0)
        differences = np.where(is_used, in_table - in_network, 0)
        differences -= np.nan_to_num(summed(precisions * differences) / summed(precisions))[owners]
        freedoms = summed(is_used.astype(int)) - 1
        chances = chdtrc(freedoms.clip(1), summed(precisions * differences**2))
        shares = np.where(is_used, totals, 0)
        excess = summed(shares * (differences**2 - np.where(is_used, noise, 0))) / summed(shares)
        excess = np.where(
            freedoms > 0, excess / np.maximum(simulated.var(axis=0), figures[is_seen].var(axis=0)), np.nan
        )
        scores = differences * np.sqrt(precisions)
        for u, given in enumerate(names):
            if given != v and np.isfinite(excess[u]).any():
                is_beyond = chances[u] * tests < _LEVEL
                figure = np.lexsort((np.nan_to_num(excess[u], nan=-np.inf), is_beyond))[-1]
                own = starts[u] + np.flatnonzero(is_used[starts[u] : starts[u + 1], figure])
                high, low = (
                    Group(
                        states[given][g - starts[u]],
                        int(rows[g, 0]),
                        in_table[g, figure],
                        in_network[g, figure],
                    )
                    for g in own[np.argsort(scores[own, figure])[[-1, 0]]]
                )
                is_mean = v in table.numbers
                state = None if is_mean else states[v][figure + (size == 2)]
                yield Misfit(
                    v, state, is_mean, given, (high, low), excess[u, figure], bool(is_beyond[figure])
                )
