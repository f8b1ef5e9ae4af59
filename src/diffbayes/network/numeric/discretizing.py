"""A network with formulas or regressions, as one with tables alone."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from diffbayes.errors import NetworkError, TooLargeError
from diffbayes.formulas.expression import Input
from diffbayes.labels import Label
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.table import refuse_huge
from diffbayes.network.numeric.counting import counted_tables, tied_steps
from diffbayes.network.numeric.cutting import TAIL, Cutting
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Known, Program, program_of
from diffbayes.network.numeric.steps import Part, Step
from diffbayes.network.numeric.tables import table_of

if TYPE_CHECKING:
    from diffbayes.network.bayes import BayesNet

# Beside the cuts, to tell how the values lie within each interval; by the most numbers in one table.
_CELLS = {1: 400, 2: 300, 3: 48}
_OUTER = 1e-6  # the probability beyond the bounds of the intervals


def discretized_parts(net: "BayesNet", bins: int | None) -> dict[str, Any]:
    """The arguments of a `BayesNet`. A row is the prior's average over its parents' values."""
    plain = program_of(net, Known(), net.variables, keeps_arcs=True)
    tied = tied_steps(net, plain)
    program = plain.split(as_written=net.states.keys() - {step.owner for step in tied})
    widest = _widest(program)
    with np.errstate(all="ignore"):
        intervals = dict(net.intervals) | ({} if bins is None else _finer(net, program, bins))
        cuts = {Input(v): own.cuts for v, own in intervals.items()}
        cutting = Cutting(program, _CELLS.get(widest, 24), breaks=cuts)
        return _Tabulation(net, cutting, intervals).parts(tied)


def _widest(program: Program) -> int:
    """The most numbers in one table. Raises if a table would be too large."""
    widest = 1
    for step in program.computed:
        family = (step.output, *step.inputs)
        refuse_huge(step.owner, [program.sizes.get(each, 64) for each in family])
        widest = max(widest, sum(not each.is_state for each in family))
    return widest


def other_values(net: "BayesNet", usual: Mapping[Label, float], count: int) -> dict[Label, np.ndarray]:
    """Roughly, `count` even quantiles of each of these numbers when it is not at its `usual` value."""
    try:
        program = program_of(net, Known(), usual).split()
        with np.errstate(all="ignore"):
            cutting = Cutting(program, 48 if _widest(program) < 3 else 24)
    except (NetworkError, TooLargeError):  # for a query to raise, if it needs these numbers
        return {}
    found = {}
    for v in (v for v in usual if Input(v) in cutting.grids):
        grid = cutting.grids[Input(v)]
        is_usual = (grid.widths < 1e-9 * abs(usual[v]) + 1e-99) & np.isclose(grid.lows, usual[v], 1e-9, 1e-99)
        masses = np.where(is_usual | np.isnan(grid.lows), 0, cutting.masses[Input(v)])
        if (total := masses.sum()) > 10 * TAIL:
            levels = (np.arange(count) + 0.5) / count * total
            cells = np.searchsorted(masses.cumsum(), levels)
            shares = 1 - (masses.cumsum()[cells] - levels) / masses[cells]
            found[v] = grid.within(cells, shares)
    return found


def _finer(net: "BayesNet", program: Program, bins: int) -> dict[Label, Intervals]:
    grids = Cutting(program, bins).grids
    found = {}
    for v in (v for v in net._numeric if Input(v) in grids):
        grid = grids[Input(v)]
        own = net.intervals[v]
        cuts = [grid.inner[1:-1] + grid.whole / 2, grid.atoms[~np.isnan(grid.atoms)]]
        cuts.append(own.cuts[:0] if v in net._self_cut else own.cuts)
        found[v] = Intervals(np.unique(np.concatenate(cuts)), whole=own.whole, right_closed=own.right_closed)
    return found


class _Tabulation:
    def __init__(self, net: "BayesNet", cutting: Cutting, intervals: Mapping[Label, Intervals]) -> None:
        self._net = net
        self._cutting = cutting
        self._intervals = dict(intervals)
        self._names: dict[Label, Label] = {}
        self._parents: dict[Label, tuple[Label, ...]] = {}
        self._tables: dict[Label, Any] = {}
        self._within: dict[Input, np.ndarray] = {}
        """(a variable's states, an input's cells): how the cells share each state."""

    def parts(self, tied: list[Step]) -> dict[str, Any]:
        net = self._net
        program = self._cutting.program
        for v in net._numeric:
            positions = net.intervals[v].positions(_middles(self._intervals[v]))
            self._within[Input(v, True)] = np.eye(len(net.states[v]))[positions]
            if Input(v) in program.constants:
                position = self._intervals[v].positions(np.array(program.constants[Input(v)]))
                self._tables[v] = np.eye(len(self._intervals[v]))[position]
                self._parents[v] = ()
        for step in program.computed:
            self._add(step)
        for v in net.variables:
            if v not in self._tables:
                self._keep(v)
        for v, parents, table in counted_tables(net, tied, self._intervals):
            self._parents[v] = parents
            self._tables[v] = table
            for part in [each for each in self._names if isinstance(each, Part) and each.owner.variable == v]:
                del self._tables[self._names.pop(part)]
        is_same = {v: len(self._intervals[v]) == len(net.states[v]) for v in net.intervals}
        return {
            "parents": {v: self._parents[v] for v in (*net.variables, *self._names.values())},
            "tables": self._tables,
            "states": {v: own for v, own in net.states.items() if is_same.get(v, True)},
            "cuts": self._intervals,
        }

    def _keep(self, v: Label) -> None:
        net = self._net
        self._parents[v] = net.parents[v]
        self._tables[v] = net._nodes[v].fixed.definition
        if not net._numeric.isdisjoint(net.parents[v]):
            family = tuple(Input(parent, True) for parent in net.parents[v])
            self._set_table(v, net.tables[v], family)

    def _add(self, step: Step) -> None:
        net = self._net
        cutting = self._cutting
        v = step.output.variable
        if step.output.is_state and v in net._numeric:
            return
        table = table_of(step, cutting.grids)[0]
        masses = cutting.masses[step.output] = cutting.forward(step)
        grid = cutting.grids[step.output]
        if step.output.is_state:
            self._set_table(v, table, step.inputs)
            return
        middles = grid.middles
        if v in self._intervals:
            members = np.eye(len(self._intervals[v]))[:, self._intervals[v].positions(middles).clip(0)]
        else:
            members = _own_states(grid)
        shares = members * (masses + 1e-300)
        shares[~members.any(axis=1), masses.argmax()] = 1  # an interval that no value reaches
        self._within[step.output] = shares / shares.sum(axis=1, keepdims=True)
        if v in net._numeric:
            self._intervals[v] = _described(self._intervals[v], grid, masses, self._within[step.output])
        if v in net._numeric or isinstance(v, Part):
            self._set_table(v, np.tensordot(members, table, 1), step.inputs)

    def _set_table(self, v: Label, table: np.ndarray, family: tuple[Input, ...]) -> None:
        parents = list(dict.fromkeys(each.variable for each in family))
        operands: list[Any] = [table, list(range(len(family) + 1))]
        for axis, each in enumerate(family, 1):
            within = self._within.get(each, np.eye(table.shape[axis]))
            operands += [within, [len(family) + 1 + parents.index(each.variable), axis]]
        kept = [0, *range(len(family) + 1, len(family) + 1 + len(parents))]
        table = np.einsum(*operands, kept, optimize=True)
        self._tables[self._name(v)] = table / table.sum(axis=0)
        self._parents[self._name(v)] = tuple(map(self._name, parents))

    def _name(self, v: Label) -> Label:
        if isinstance(v, Part) and v not in self._names:
            name = f"{v.owner.variable} part {v.serial + 1}"
            while name in self._net.states:
                name += "'"
            self._names[v] = name
        return self._names.get(v, v)


def _middles(intervals: Intervals) -> np.ndarray:
    """A value inside each interval."""
    cuts = intervals.cuts
    if not len(cuts):
        return np.zeros(1)
    return np.concatenate(
        [[cuts[0] - abs(cuts[0]) - 1], (cuts[:-1] + cuts[1:]) / 2, [cuts[-1] + abs(cuts[-1]) + 1]]
    )


def _own_states(grid: Grid) -> np.ndarray:
    """(states, cells) for a part: a state for each inner interval and each atom; the guards join the ends."""
    inner = grid.intervals - 2
    positions = np.append(
        (np.arange(grid.intervals) - 1).clip(0, inner - 1), inner + np.arange(len(grid.atoms))
    )
    return np.eye(inner + len(grid.atoms))[:, positions]


def _described(intervals: Intervals, grid: Grid, masses: np.ndarray, within: np.ndarray) -> Intervals:
    """With the mean of each interval, and with bounds if it has none."""
    middles = np.nan_to_num(grid.middles)
    likely = masses > _OUTER / len(masses)
    low = min(np.nanmin(grid.lows[likely]), intervals.cuts.min(initial=math.inf))
    high = max(np.nanmax((grid.lows + grid.widths)[likely]), intervals.cuts.max(initial=-math.inf))
    if intervals.low is None and intervals.high is None:
        intervals = replace(intervals, low=float(low), high=float(high), open_ends="both")
    edges = np.array([-math.inf, *intervals.cuts, math.inf])
    return replace(intervals, means=(within @ middles).clip(edges[:-1], edges[1:]))
