"""A product of factors, planned once, and the jobs that each case makes of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.paths import LOG_SLOWNESS, MIN_SHARED_COST, SWEEP, memory_of, search_cost
from diffbayes.contraction.planning.planner import plan_case, plan_whole, restrict, search, worth_searching
from diffbayes.contraction.planning.slicing import Job, Limits, fit_limits, slice_domains
from diffbayes.contraction.planning.width_bound import is_too_wide
from diffbayes.contraction.running import Progress, Result, Workspaces, fold_slices
from diffbayes.kernels.contraction.cases import Planned
from diffbayes.kernels.contraction.domains import (
    Domains,
    Supports,
    drop_unsupported,
    fold_scalars,
    pack_supports,
    weighted_states,
)
from diffbayes.kernels.contraction.factor_graph import (
    UNIT_FACTORS,
    FactorGraph,
    flat_entries,
    make_graph,
    subgraph,
)
from diffbayes.kernels.contraction.layout import lay_out
from diffbayes.kernels.contraction.program import Program
from diffbayes.kernels.contraction.tree import Tree
from diffbayes.runtime.threads import thread_count

_MANY_VARIABLES = 4000
_KEPT_PROGRAMS = 16
_MAX_CHEAP_BYTES = 1 << 24  # a case that needs more takes far longer than Python's part in it


class Part(NamedTuple):
    """A problem made of some leaves of another, and where that has its leaves, weights and entries."""

    problem: "Problem"
    leaves: np.ndarray
    states: np.ndarray
    entries: np.ndarray


class Sweep(NamedTuple):
    """One slice of a job, laid out, with the memory to run it in."""

    program: Program
    domains: Domains
    work: np.ndarray
    control: np.ndarray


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
        self.limits = limits
        self.progress = progress
        self.workspaces = Workspaces()
        self._set_graph(make_graph(sizes, scopes))
        self._set_entries(flat_entries(self.graph, tables))

    def _set_graph(self, graph: FactorGraph) -> None:
        self.graph = graph
        self.factors = len(graph.entry_starts) - 1
        self.all_leaves = np.ones(self.factors + len(graph.sizes), bool)
        self.no_leaves = ~self.all_leaves
        self.programs: dict[object, Program] = {}
        self.constants = np.zeros(self.factors, bool)
        """The factors by which no derivative is taken, so that their zeros always rule states out."""
        self.ranks: np.ndarray | None = None
        """An order of elimination that the caller knows to be worth trying: lowest first."""

    def part(self, active: np.ndarray | None) -> Part:
        """The `active` leaves alone, with no plan. Cases that need few of very many are quicker in it."""
        active = self.with_units(active)
        other = Problem.__new__(Problem)
        factors = active[: self.factors]
        variables = active[self.factors :]
        entries = np.flatnonzero(np.repeat(factors, np.diff(self.graph.entry_starts)))
        vars(other).update(vars(self), tree=None)
        other._set_graph(subgraph(self.graph, active))
        other._set_entries(self.entries[entries])
        other.constants = self.constants[factors]
        other.ranks = None if self.ranks is None else self.ranks[variables]
        return Part(other, active, np.flatnonzero(np.repeat(variables, self.graph.sizes)), entries)

    def with_entries(self, entries: np.ndarray) -> "Problem":
        """The same plan, programs and workspaces on other numbers for the caller's factors."""
        other = Problem.__new__(Problem)
        vars(other).update(vars(self), tree=self.tree)
        other._set_entries(np.concatenate([entries, self.entries[len(entries) :]]))
        return other

    def with_ones(self, replaced: Mapping[int, int]) -> "Problem":
        """The same plan, with each factor in `replaced` turned into ones over the one variable given."""
        graph = self.graph
        entries = self.entries.copy()
        kept = np.ones(len(self.graph.members), bool)
        for factor, variable in replaced.items():
            scope = slice(graph.starts[factor], graph.starts[factor + 1])
            kept[scope] = graph.members[scope] == variable
            entries[graph.entry_starts[factor] : graph.entry_starts[factor + 1]] = 1.0
        other = self.with_entries(entries)
        other.graph = graph._replace(
            starts=np.append(0, kept.cumsum())[graph.starts], members=graph.members[kept]
        )
        other.programs = {}
        if self.tree is not None:
            other.tree = restrict(other.graph, self.tree.pairs, graph.sizes, self.all_leaves)
        return other

    def _set_entries(self, entries: np.ndarray) -> None:
        self.entries = entries
        vars(self).pop("supports", None)
        vars(self).pop("cheap_cases", None)

    @cached_property
    def supports(self) -> Supports:
        has_zeros = np.minimum.reduceat(self.entries, self.graph.entry_starts[:-1]) == 0
        if has_zeros.any():
            return pack_supports(self.graph, self.entries, has_zeros)
        return Supports(
            np.zeros(0, np.int64), np.zeros(self.factors + 1, np.int64), np.full(self.factors, -1)
        )

    @cached_property
    def cheap_cases(self) -> tuple[Planned, int]:
        """What a kernel needs to cut the whole tree down by itself, and the size of its workspace."""
        assert self.tree is not None
        least = search_cost(len(self.all_leaves))
        most = min(max(worth_searching(self.all_leaves), MIN_SHARED_COST), 1e9 * self.limits.seconds)
        room = min(memory_of(self.tree), self.limits.memory, _MAX_CHEAP_BYTES)
        return Planned(self.graph, self.entries, self.supports, self.tree.pairs, SWEEP, least, most), int(
            room // 8
        )

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "workspaces": Workspaces(), "programs": {}, "progress": None}

    @cached_property
    def tree(self) -> Tree | None:
        """The tree for the whole product, from which each case's is cut. Without one, cases plan alone."""
        return (
            None
            if self._is_hopeless(self.graph.sizes, self.all_leaves)
            else plan_whole(self.graph, self.ranks)
        )

    def plan(self, counts: np.ndarray, active: np.ndarray, late: np.ndarray | None = None) -> Tree | None:
        """The tree for the `active` leaves with so many states a variable, or None if none is found."""
        whole = self.tree if late is None else None
        if whole is None and self._is_hopeless(counts, active):
            return None
        return plan_case(self.graph, counts, active, whole, late, self.limits.seconds, self.ranks)

    def _is_hopeless(self, counts: np.ndarray, active: np.ndarray) -> bool:
        """Long chains of constants hide a graph's width from a greedy order until it is nearly done."""
        return bool(
            self.constants.any()
            and np.count_nonzero(counts[active[self.factors :]] > 1) > _MANY_VARIABLES
            and is_too_wide(self.graph, counts, active, self.leaves(self.constants, False))
        )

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
        threaded: bool = True,
        foldable: np.ndarray | None = None,
        in_logs: bool = False,
    ) -> Job | None:
        """The work for one case, or None if its sum is plainly zero.

        States of zero weight are sliced out and, unless `keep_zeros`, so are states that zeros in the tables
        then rule out; those of the `constants` always do. Variables marked `late` go last. The
        `foldable` leaves that are down to one number are multiplied beforehand, and take no step.
        """
        graph = self.graph
        active = self.with_units(active)
        if (domains := self.domains(weights, active, keep_zeros)) is None:
            return None
        folded: tuple[float, np.ndarray] | None = None
        if foldable is not None:
            active = active.copy()
            folded = fold_scalars(graph, (self.entries, weights), domains, foldable, active)
            if folded[0] == -math.inf:
                return None
        tree = self.plan(domains.counts, active, late)
        if tree is None:
            raise self.limits.too_large("this query", math.inf, "Add findings or ask for fewer targets.")
        job = Job(tree, domains, active, slowness=LOG_SLOWNESS if in_logs else 1.0)
        if folded:
            job = job._replace(log_scale=folded[0], settled=folded[1])
        threads = thread_count(self.limits.threads) if threaded and tree.cost >= MIN_SHARED_COST else 1
        return fit_limits(graph, job, self.limits._replace(threads=threads), late)

    def rough_cost(self, weights: np.ndarray, *, keep_zeros: bool) -> float:
        """Of the job for all leaves, by the first greedy order that is found. Infinite without one."""
        if (domains := self.domains(weights, self.all_leaves, keep_zeros)) is None:
            return 0.0
        if self._is_hopeless(domains.counts, self.all_leaves):
            return math.inf
        tree = search(self.graph, domains.counts, self.all_leaves, 0, 0, ranks=self.ranks)
        return math.inf if tree is None else tree.cost

    def cut_cost(self, weights: np.ndarray, active: np.ndarray | None) -> tuple[float, float]:
        """The cost, and its reducible part, of the whole tree when it is cut down to a case."""
        assert self.tree is not None
        if (domains := self.domains(weights, active := self.with_units(active), False)) is None:
            return 0.0, 0.0
        tree = restrict(self.graph, self.tree.pairs, domains.counts, active)
        return tree.cost, tree.reducible

    def domains(self, weights: np.ndarray, active: np.ndarray, keep_zeros: bool) -> Domains | None:
        """The states that can still contribute, or None if the sum is plainly zero."""
        domains = weighted_states(self.graph, weights)
        checked = active[: self.factors] & self.constants if keep_zeros else active[: self.factors]
        if not domains.counts.all():
            return None
        if (keep_zeros and not checked.any()) or not len(self.supports.bits):
            return domains
        return domains if drop_unsupported(self.graph, self.supports, checked, domains) else None

    def fold(
        self,
        job: Job | None,
        wanted: np.ndarray,
        run: Callable[[Sweep], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result | None:
        """Merge what `run` gives for each slice of the job. None if there is no job or no slice."""
        if job is None:
            return None

        def run_slice(number: int, control: np.ndarray) -> Result | None:
            domains = slice_domains(self.graph, job, number) if job.halved else job.domains
            if domains is None:
                return None
            tree = (
                restrict(self.graph, job.tree.pairs, domains.counts, job.active) if job.halved else job.tree
            )
            program = lay_out(self.graph, tree, domains, wanted, self.no_leaves, 1)
            with self.workspaces.borrowed(program.workspace) as work:
                return run(Sweep(program, domains, work, control))

        return fold_slices(job, run_slice, merge, self.progress)

    def whole_program(self, tree: Tree, wanted: np.ndarray, varying: np.ndarray, lanes: int) -> Program:
        """For all states of the tree's leaves. It is kept for later cases."""
        key = (lanes, wanted.tobytes(), varying.tobytes(), (tree.entries > 0).tobytes())
        if (program := self.programs.get(key)) is None:
            if len(self.programs) >= _KEPT_PROGRAMS:
                self.programs.clear()
            program = self.programs[key] = lay_out(
                self.graph, tree, self.all_states(), wanted, varying, lanes
            )
        return program

    def all_states(self) -> Domains:
        return weighted_states(self.graph, np.ones(self.graph.state_starts[-1]))
