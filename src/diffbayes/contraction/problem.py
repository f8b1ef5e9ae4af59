"""A product of factors, planned once, and the jobs that each case makes of it."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from diffbayes.contraction.domains import Domains, drop_unsupported, weighted_states
from diffbayes.contraction.graph import UNIT_FACTORS, Graph, flat_entries, make_graph
from diffbayes.contraction.planner import bytes_text, search
from diffbayes.contraction.program import Program, lay_out
from diffbayes.contraction.running import Progress, Workspaces
from diffbayes.contraction.slicing import Job, Limits, fit_limits, slice_domains
from diffbayes.contraction.tree import STEP_COST, Tree, restrict
from diffbayes.errors import TooLargeError
from diffbayes.runtime.threads import thread_count

# Search effort, as a multiple of the cost that it could save and as a ceiling, in estimated nanoseconds.
_PLAN_PATIENCE, _PLAN_EFFORT = 10.0, 1.5e8
_CASE_PATIENCE, _CASE_EFFORT = 0.3, 2e9


class Problem:
    """The sum, over all states of the variables, of a product of tables and of one weight vector a variable.

    Cases differ in their weights, and in which leaves are `active`. A variable that has several states of
    non-zero weight must be in an active factor exactly if its indicator is active.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        scopes: Sequence[Sequence[int]],
        tables: Sequence[np.ndarray],
        limits: Limits,
        progress: Progress | None = None,
    ) -> None:
        self.graph: Graph = make_graph(sizes, scopes)
        self.limits, self.progress = limits, progress
        self.factors = len(self.graph.entry_starts) - 1
        self.all_leaves = np.ones(self.factors + len(sizes), bool)
        self.no_leaves = ~self.all_leaves
        self.workspaces = Workspaces()
        self.programs: dict[object, Program] = {}
        self.set_tables(tables)

    def set_tables(self, tables: Sequence[np.ndarray]) -> None:
        self.entries = flat_entries(self.graph, tables)
        self._has_zeros = np.minimum.reduceat(self.entries, self.graph.entry_starts[:-1]) == 0
        self._checking_cost = np.diff(self.graph.entry_starts)[self._has_zeros].sum()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "workspaces": Workspaces(), "programs": {}, "progress": None}

    @cached_property
    def tree(self) -> Tree | None:
        """The tree for the whole product, from which each case's is cut."""
        return search(self.graph, self.graph.sizes, self.all_leaves, _PLAN_PATIENCE, _PLAN_EFFORT)

    def leaves(self, factors: np.ndarray | bool, variables: np.ndarray | bool) -> np.ndarray:
        """One flag a leaf, from flags for the caller's factors and for the variables' indicators."""
        mask = self.no_leaves.copy()
        mask[: len(factors) if isinstance(factors, np.ndarray) else self.factors - UNIT_FACTORS] = factors
        mask[self.factors :] = variables
        return mask

    def with_units(self, active: np.ndarray | None) -> np.ndarray:
        """The `active` leaves (None is all of them) and the constant ones that every tree has."""
        if active is None:
            return self.all_leaves
        active = active.copy()
        active[self.factors - UNIT_FACTORS : self.factors] = True
        return active

    def job(
        self,
        weights: np.ndarray,
        active: np.ndarray | None = None,
        *,
        keep_zeros: bool = False,
        late: np.ndarray | None = None,
        reuse: bool = True,
        threaded: bool = True,
    ) -> Job | None:
        """The work for one case, or None if its sum is plainly zero.

        States of zero weight are sliced out and, unless `keep_zeros`, so are states that zeros in the tables
        then rule out. Variables marked `late` go last. Without `reuse`, the whole product is never planned.
        """
        graph, domains = self.graph, weighted_states(self.graph, weights)
        active = self.with_units(active)
        if not keep_zeros and self._checking_cost:
            checked = self._has_zeros & active[: self.factors]
            if not drop_unsupported(graph, self.entries, checked, domains):
                return None

        whole = self.tree if reuse and late is None else None
        tree = None if whole is None else restrict(graph, whole.pairs, domains.counts, active)
        if whole is None or tree is None:
            tree = search(graph, domains.counts, active, _CASE_PATIENCE, _CASE_EFFORT, late=late)
        elif _deserves_search(tree, whole):
            tree = search(graph, domains.counts, active, _CASE_PATIENCE, _CASE_EFFORT, tree)
        if tree is None:
            raise TooLargeError(
                f"this query needs {bytes_text(math.inf)} of memory (memory_limit is "
                f"{bytes_text(self.limits.memory)}). Add findings or ask for fewer targets."
            )
        limits = self.limits._replace(threads=thread_count(self.limits.threads) if threaded else 1)
        return fit_limits(graph, Job(tree, domains, active), limits, late)

    def program(self, job: Job, number: int, wanted: np.ndarray) -> tuple[Program, Domains] | None:
        """The program for one slice of a job, or None if the slice is empty."""
        tree, domains = job.tree, slice_domains(self.graph, job, number) if job.halved else job.domains
        if domains is None:
            return None
        if job.halved:
            tree = restrict(self.graph, tree.pairs, domains.counts, job.active)
        return lay_out(self.graph, tree, domains, wanted, self.no_leaves, 1), domains

    def all_states(self) -> Domains:
        return weighted_states(self.graph, np.ones(self.graph.state_starts[-1]))


def _deserves_search(tree: Tree, whole: Tree) -> bool:
    """Whether the case differs enough from the whole, or costs more than the search for that could reflect."""
    saving = _CASE_PATIENCE * (tree.cost - STEP_COST * len(tree.pairs))
    return saving > _PLAN_EFFORT or (saving > 1e5 and tree.cost < 0.5 * whole.cost)
