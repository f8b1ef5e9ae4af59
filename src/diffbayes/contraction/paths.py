"""The ways to run a sum: what each costs, and the choice among them.

Costs are rough nanoseconds on one core, which `python -m benchmarks.costs` measures. They are never read from
a clock, so the same program always takes the same paths, and gets the same last digits.

A process's first cases run in NumPy, until that has cost as much as the kernels would. From then on
one case runs as a circuit if it has one, else by the whole plan if that is quick, else in groups of targets
if it needs those, and else by a plan that is cut down to it. Rows run side by side in the vector lanes of a
circuit or of a plan, or one by one.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.kernels.contraction.annealing import anneal
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.program import MAX_TILE
from diffbayes.kernels.contraction.simd import WIDTH
from diffbayes.kernels.contraction.sweep import sweep
from diffbayes.kernels.contraction.terms import CEILING, FLOOR, OUT, Circuit, evaluate, unroll
from diffbayes.kernels.contraction.tree import Prices, Tree, priced_tree
from diffbayes.runtime import warmup

if TYPE_CHECKING:
    from diffbayes.contraction.planning.buckets import Step
    from diffbayes.kernels.contraction.particles import Steps

SWEEP = Prices(multiply=0.3, entry=4.0, step=600.0)  # of a forward and a reverse sweep together
PLAIN_SWEEP = Prices(multiply=1.0, entry=20.0, step=2.5e4)  # the same in NumPy
PLAIN_LOG_MULTIPLY_COST = 40.0
PLAIN_DRAW_COST = 20.0  # for each state of each variable in each row
LANE_SWEEP = Prices(multiply=0.5, entry=1.5, step=10.0)  # a row's share, where every vector is full
UNCACHED_LANE_ENTRY_COST = 6.0
LOG_SLOWNESS = 3.0  # of a forward sweep on logarithms, beside both sweeps on plain numbers
TERM_COST = 4.0  # of a circuit
LANE_TERM_COST = 0.5
FRESH_BYTE_COST = 0.25  # of memory that is touched for the first time
MOVE_COST = 110.0  # of the planner's annealing
DRAW_COST = 10.0  # of one variable for one particle, and then for each entry and each axis of its tables
DRAWN_ENTRY_COST = 3.0
DRAWN_AXIS_COST = 0.5

# What it takes to set a piece of work up, apart from its steps.
PLAIN_CASE_COST = 1e5
PLAIN_ORDER_COST = 1e4  # for each leaf
PLAIN_PICK_COST = 2e4  # for each variable, to choose its states
JOB_COST = 4e4  # cutting a plan down to one case
ROW_COST = 2e4  # the same for a row of a batch
SLICE_COST = 1e5  # one slice of a job
PART_COST = 3e5  # one more job for derivatives, with the logarithms of its results
CHOICE_COST = 1e5  # comparing the paths of a batch
SEARCH_COST = 1e5  # a greedy order
THREAD_COST = 1e6  # threads for a batch, or the slices for them
GROUP_COST = 1e7  # one more group of targets in a network of thousands of noisy nodes

MIN_SHARED_COST = 4 * THREAD_COST  # below this, starting threads takes most of what they save
MAX_KEPT_COST = 5 * SEARCH_COST  # of a small sum's plan that is run as it stands, for lack of a gain
WIDE_COST = 10 * GROUP_COST  # from which on groups, or cutting the plan down, can pay in any network
COMPILE_COST = 5e9  # half of what the kernels of a query take, since later processes gain by them too
MAX_PLAIN_DRAW_COST = 2e8  # of a sample that is drawn in NumPy whether or not the kernels are loaded
UNWATCHED_COST = 2e8  # the most work between two looks at Ctrl-C and at the progress

_CACHE_BYTES = 1 << 20
_MAX_LANE_BYTES = 1 << 28
_MAX_UNROLLED = 1 << 19  # multiplications; unrolling this many takes a few milliseconds
_CIRCUIT_MOVES = 10_000  # of annealing, which take about as long
_UNROLL_BYTES = 36  # for each multiplication, at most
_CHUNK_CELLS = 1 << 17  # weights made at once, so that they are still in cache when swept
_CHUNKS_A_THREAD = 6  # where rows differ in cost
_MANY_ROWS = 100  # that repay a look at three of them

allowance = warmup.Allowance(COMPILE_COST, lambda: sweep.is_on_disk() or evaluate.is_on_disk())  # type: ignore[attr-defined]


def runs_plainly(cost: float, foreseen: float = 0.0) -> bool:
    """Whether work of this cost in NumPy is done there. If not, no later work is either."""
    if warmup.is_over or not allowance.covers(cost + foreseen):
        warmup.end()
        return False
    allowance.spent += cost
    return True


def plain_cost(steps: "list[Step]", in_logs: bool) -> float:
    multiply, entry, step = PLAIN_SWEEP
    multiply = PLAIN_LOG_MULTIPLY_COST if in_logs else multiply
    return sum(multiply * each.multiplies + entry * each.entries + step for each in steps)


def plain_memory(steps: "list[Step]", leaf_entries: int, in_logs: bool) -> float:
    """Bytes for every value and derivative, and for the copies that the largest step makes."""
    largest = max((each.multiplies if in_logs else each.entries for each in steps), default=0)
    return 16 * (leaf_entries + sum(each.entries for each in steps)) + 24 * largest + 2048 * len(steps)


def memory_of(tree: Tree, lanes: int = 1) -> int:
    """Bytes for every value, as many derivatives, one tile, and each node's notes, padding and offsets."""
    entries = lanes * float(tree.entries.sum())
    return int(16 * entries + 8 * min(entries / 2, MAX_TILE) + (1024 + 16 * lanes) * len(tree.pairs))


def search_cost(leaves: int, variables: int = 0) -> float:
    """Of a greedy order over so many variables. Any search passes over the whole tree several times."""
    return SEARCH_COST + 2e3 * variables + SWEEP.step / 2 * leaves


def particle_seconds(steps: "Steps") -> float:
    entries = float(steps.sizes @ np.diff(steps.table_starts))
    draws = len(steps.rows) + 1
    return 1e-9 * (DRAW_COST * draws + DRAWN_ENTRY_COST * entries + DRAWN_AXIS_COST * len(steps.axes))


def circuit_of(graph: FactorGraph, tree: Tree | None, entries: np.ndarray, memory: float) -> Circuit | None:
    """The tree as a flat circuit, if float64 holds it and it beats the sweeps."""
    if tree is None or (multiplies := tree.multiplies.sum()) > _MAX_UNROLLED:
        return None
    if memory_of(tree) + _UNROLL_BYTES * multiplies > memory:
        return None
    circuit = unroll(graph, _with_fewer_terms(graph, tree), entries)
    fixed = SWEEP.step * len(tree.pairs)
    # Cutting the plan down to a case takes time for each step, and leaves a part of the arithmetic.
    rival = min(tree.cost, JOB_COST + 2 * fixed + (tree.cost - fixed) / 4)
    if circuit.least <= FLOOR or circuit.most >= CEILING or TERM_COST * len(circuit.terms) > rival:
        return None
    return circuit._replace(terms=circuit.terms.copy(), coefficients=circuit.coefficients.copy())


def _with_fewer_terms(graph: FactorGraph, tree: Tree) -> Tree:
    """A circuit pays for multiplications alone, so some rotations gain that would cost a sweep more."""
    prices = Prices(1.0, 0.0, 0.0)
    leaves = np.ones(len(graph.starts) - 1, bool)
    trial = priced_tree(graph, tree.pairs, graph.sizes, leaves, prices)
    anneal(trial, graph.sizes, int(min(2 * trial.cost, _CIRCUIT_MOVES)), 0.3, 1e-4, 0, prices)
    trial = priced_tree(graph, trial.pairs, graph.sizes, leaves, prices)
    return trial if trial.cost < tree.multiplies.sum() else tree


def is_quick(tree: Tree | None, memory: float) -> bool:
    """Whether running the whole plan as it stands is quicker than cutting it down for a case."""
    if tree is None or memory_of(tree) > memory:
        return False
    fixed = SWEEP.step * len(tree.pairs)
    return bool(tree.cost - fixed < JOB_COST + fixed < WIDE_COST)


def is_wide(tree: Tree | None) -> bool:
    """Whether it may pay to answer the targets in groups."""
    return tree is None or tree.cost > WIDE_COST


class RowPath(NamedTuple):
    """How the rows of a batch run."""

    runs: Circuit | Tree | None  # None is one row at a time
    lanes: int
    row_cost: float
    memory: float  # of a thread

    def threads(self, rows: int, most: int, memory: float) -> int:
        return max(1, int(min(most, memory / self.memory, rows * self.row_cost / THREAD_COST)))

    def chunk(self, share: float, states: int, is_queued: bool) -> int:
        """How many rows of a thread's `share` run in one call."""
        most = min(_CHUNK_CELLS / (1 + states), UNWATCHED_COST / 4 / self.row_cost)
        share /= _CHUNKS_A_THREAD if is_queued else 1
        return self.lanes * max(1, int(min(most, share + self.lanes - 1) // self.lanes))


def plain_rows(count: int, active: np.ndarray) -> RowPath | None:
    """One by one in NumPy, unless the rows' steps alone would repay the kernels."""
    cost = PLAIN_CASE_COST + (PLAIN_ORDER_COST + PLAIN_SWEEP.step) * np.count_nonzero(active)
    # Each row may take all the memory, so there is one thread. More would only wait for each other.
    return RowPath(None, 1, cost, math.inf) if runs_plainly(0.0, count * cost) else None


def for_rows(
    count: int,
    memory: float,
    circuit: Circuit | None,
    needs_all: bool,
    shared_tree: Callable[[], Tree | None],
    own_path: Callable[[int], RowPath],
) -> RowPath:
    """`shared_tree` plans what any row needs, and `own_path` one row. Each is called only if that may pay."""
    paths = []
    if circuit and (needed := 16 * WIDTH * (int(circuit.terms[-1, OUT]) + 1)) <= memory:
        cost = LANE_TERM_COST * len(circuit.terms) + int(circuit.state_starts[-1])
        paths.append(RowPath(circuit, WIDTH, cost, needed))
        # Sweeps can only win by leaving out what the targets do not need.
        if needs_all or cost * count < CHOICE_COST:
            return paths[0]
    tree = shared_tree()
    if tree is not None and (lanes := in_lanes(tree, count, memory)):
        paths.append(lanes)
    least = min((path.row_cost for path in paths), default=math.inf)
    if tree is None or least > _least_row_cost(tree):
        probes = [own_path(row) for row in ((0, count // 2, count - 1) if count > _MANY_ROWS else (0,))]
        cost = ROW_COST + sum(path.row_cost for path in probes) / len(probes)
        paths.append(RowPath(None, 1, cost, max(path.memory for path in probes)))
    return min(paths, key=lambda path: path.row_cost)


def in_lanes(tree: Tree, count: int, memory: float) -> RowPath | None:
    """So many rows side by side, if the memory holds them."""
    if memory_of(tree, WIDTH) > min(memory, _MAX_LANE_BYTES):
        return None
    lanes = WIDTH
    while lanes < min(4 * WIDTH, count) and memory_of(tree, 2 * lanes) <= min(_CACHE_BYTES, memory):
        lanes *= 2
    # A few rows pay for the empty lanes of the last block, and for the workspace.
    cost = _lane_cost(tree) * (count + -count % WIDTH) + FRESH_BYTE_COST * memory_of(tree, WIDTH)
    return RowPath(tree, lanes, cost / count, memory_of(tree, lanes))


def retracts_together(tree: Tree | None, rows: int, findings: int, memory: float) -> bool:
    """Whether the derivatives by so many findings beat a query without each, which slices the others out."""
    if tree is None or memory_of(tree) > memory:
        return False
    together = path.row_cost if (path := in_lanes(tree, rows, memory)) else tree.cost + PART_COST
    return rows * together < findings * _least_row_cost(tree)


def _least_row_cost(tree: Tree) -> float:
    """Of a row that is cut down by itself."""
    return ROW_COST + SWEEP.step * len(tree.pairs) / 2


def _lane_cost(tree: Tree) -> float:
    multiply, entry, step = LANE_SWEEP
    entries = tree.entries.sum()
    if 8 * WIDTH * entries >= 4 * _CACHE_BYTES:
        entry = UNCACHED_LANE_ENTRY_COST
    return float(multiply * tree.multiplies.sum() + entry * entries + step * len(tree.pairs))
