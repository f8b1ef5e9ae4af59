"""The search for a cheap contraction tree.

Effort is counted in the same estimated nanoseconds as a tree's cost, never read from a clock, so the same
problem always gets the same tree.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from diffbayes.contraction.paths import MOVE_COST, SWEEP, memory_of, search_cost
from diffbayes.errors import bytes_text
from diffbayes.kernels.contraction.annealing import anneal
from diffbayes.kernels.contraction.elimination import Heuristic, greedy_pairs
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.tree import MAX_AXES, Tree, priced_tree

_HEURISTICS = (
    Heuristic(edge_power=1.0, size_share=0.01, noise=0.0),  # weighted min-fill
    Heuristic(edge_power=0.0, size_share=0.5, noise=0.0),  # min-fill, leaning to small tensors
    Heuristic(edge_power=0.5, size_share=0.1, noise=0.0),
    Heuristic(edge_power=1.0, size_share=10.0, noise=0.0),  # min-size
)
_NOISE = 0.7
# Search effort, as a multiple of the cost that it could save, and as a ceiling.
_WHOLE_PATIENCE = 10.0
_WHOLE_EFFORT = 1.5e8
_CASE_PATIENCE = 0.3
_CASE_EFFORT = 2e9
_PLANNING_SHARE = 0.05  # of the time limit
_MAX_SEARCH_GAIN = 1e4  # no longer search is expected to divide a greedy tree's cost by more
# On a graph this wide, a greedy order takes many times the effort that is counted for it.
_WIDE_COST = 1e11
_MOST_WIDE_ORDERS = 48
_MOVES_TO_SETTLE = 20_000  # for each step of the tree; longer annealing finds nothing more


@dataclass(frozen=True)
class Plan:
    """What a sweep over a whole network takes. All infinite if a tensor would have more than 64 axes."""

    width: float
    """The most variables in one intermediate tensor."""
    multiply_adds: float
    """In the forward sweep; the reverse sweep takes up to twice as many."""
    memory: float
    """An upper bound on the working memory of both sweeps, in bytes."""

    @classmethod
    def of(cls, tree: Tree | None) -> "Plan":
        if tree is None:
            return cls(math.inf, math.inf, math.inf)
        return cls(int(tree.widths[-len(tree.pairs) :].max()), int(tree.multiplies.sum()), memory_of(tree))

    def __str__(self) -> str:
        if self.width == math.inf:
            return f"width over {MAX_AXES}, over 1e19 multiply-adds, memory {bytes_text(math.inf)}"
        return f"width {self.width}, {self.multiply_adds:,} multiply-adds, memory {bytes_text(self.memory)}"


def restrict(graph: FactorGraph, pairs: np.ndarray, counts: np.ndarray, active: np.ndarray) -> Tree:
    """The tree that `pairs` gives for the `active` leaves, when variable `v` has `counts[v]` states."""
    return priced_tree(graph, pairs, counts, active, SWEEP)


def plan_whole(graph: FactorGraph, ranks: np.ndarray | None = None) -> Tree | None:
    """The tree for all leaves and states, which many cases will share."""
    active = np.ones(len(graph.starts) - 1, bool)
    return search(graph, graph.sizes, active, _WHOLE_PATIENCE, _WHOLE_EFFORT, ranks=ranks)


def plan_in_order(graph: FactorGraph) -> Tree:
    """The tree that takes the factors from last to first. For a small sum, any search would cost more."""
    starts = graph.starts.tolist()
    members = graph.members.tolist()
    factors = len(graph.entry_starts) - 1
    leaves: dict[int, None] = {}
    for factor in reversed(range(factors)):
        leaves[factor] = None
        for v in members[starts[factor] : starts[factor + 1]]:
            leaves[factors + v] = None
    first, *others = leaves
    pairs = np.array([[first, *range(len(leaves), 2 * len(leaves) - 2)], others]).T.copy()
    return restrict(graph, pairs, graph.sizes, np.ones(len(leaves), bool))


def plan_case(
    graph: FactorGraph,
    counts: np.ndarray,
    active: np.ndarray,
    whole: Tree | None,
    late: np.ndarray | None,
    seconds: float,
    ranks: np.ndarray | None = None,
) -> Tree | None:
    """The tree for one case: cut from the `whole`, and searched anew only where that is likely to pay.

    A tree that no search would bring within `seconds` is given as it is, so that it can be refused at once.
    """
    hopeless = 1e9 * seconds * _MAX_SEARCH_GAIN
    effort = min(_CASE_EFFORT, max(1e9 * seconds * _PLANNING_SHARE, _WHOLE_EFFORT))
    if whole is None:
        return search(graph, counts, active, _CASE_PATIENCE, effort, None, late, hopeless, ranks)
    tree = restrict(graph, whole.pairs, counts, active)
    # The less a case differs from the whole, the likelier it is that the long search for that still serves.
    saving = tree.reducible
    differs = 1 if _CASE_PATIENCE * saving > _WHOLE_EFFORT else (1 - min(1, tree.cost / whole.cost)) ** 0.5
    patience = _CASE_PATIENCE * differs
    if patience * saving <= search_cost(len(active)):
        return tree
    return search(graph, counts, active, patience, effort, tree, None, hopeless, ranks)


def worth_searching(active: np.ndarray) -> float:
    """The `reducible` cost up to which `plan_case` keeps the tree that it cut from the whole."""
    return search_cost(len(active)) / _CASE_PATIENCE


def search(
    graph: FactorGraph,
    counts: np.ndarray,
    active: np.ndarray,
    patience: float,
    most_effort: float,
    best: Tree | None = None,
    late: np.ndarray | None = None,
    hopeless: float = math.inf,
    ranks: np.ndarray | None = None,
) -> Tree | None:
    """A cheap tree over the `active` leaves, or None if every tree found is beyond any memory.

    Spends about `patience` times the part of the tree's cost that a better order could save, and at most
    `most_effort`: first on greedy orders, then on annealing the cheapest. `best` is a tree to beat. Variables
    marked `late` are summed out after all others.
    It gives up if every heuristic's tree costs over `hopeless`. `ranks` suggest one more order to try.
    """

    def budget() -> float:
        return min(most_effort, patience * best.reducible) if best else most_effort

    def after_greedy(heuristic: Heuristic, seed: int, order: np.ndarray | None) -> Tree | None:
        pairs = greedy_pairs(graph, counts, active, heuristic, seed, late, order)
        return best if pairs is None else _cheaper(best, restrict(graph, pairs, counts, active))

    greedy_effort = search_cost(len(active), int(np.count_nonzero(counts > 1)))
    spent = 0.0
    for attempt in itertools.count():
        if best is None:
            if attempt == len(_HEURISTICS):
                return None
        elif attempt == len(_HEURISTICS) and best.cost > hopeless:
            return best
        elif spent + greedy_effort > budget() * (0.4 if attempt else 1):
            break
        elif attempt >= _MOST_WIDE_ORDERS and best.cost > _WIDE_COST:
            spent = 0.6 * budget()
            break
        heuristic = _HEURISTICS[attempt % len(_HEURISTICS)]
        if attempt >= len(_HEURISTICS):
            heuristic = heuristic._replace(noise=_NOISE)
        best = after_greedy(heuristic, attempt, None)
        spent = spent + greedy_effort
        if ranks is not None and attempt == 0 and (best is None or best.cost > 10 * greedy_effort):
            best = after_greedy(heuristic, attempt, ranks)

    assert best is not None
    if late is not None:  # a rotation could move a late variable forward
        return best
    moves = (budget() - spent) / MOVE_COST
    # A quick descent first: it often lowers the cost, and so the effort that the rest deserves.
    if moves > 1e5:
        best = improve(graph, best, counts, active, int(moves / 10))
        moves = (budget() - spent) / MOVE_COST - moves / 10
    return (
        improve(graph, best, counts, active, int(moves))
        if moves * MOVE_COST > search_cost(len(active))
        else best
    )


def improve(graph: FactorGraph, tree: Tree, counts: np.ndarray, active: np.ndarray, moves: int) -> Tree:
    """The tree after annealing, if that made it cheaper. More moves reach hotter, and to smaller steps."""
    moves = min(moves, _MOVES_TO_SETTLE * len(tree.pairs))
    trial = restrict(graph, tree.pairs, counts, active)
    anneal(trial, counts, moves, min(0.6, 0.1 * (moves / 1e3) ** 0.3), min(1e-2, 20 / moves), moves, SWEEP)
    return _cheaper(tree, restrict(graph, trial.pairs, counts, active)) or tree


def _cheaper(best: Tree | None, other: Tree) -> Tree | None:
    return other if other.cost < (best.cost if best else math.inf) else best
