"""Marginals for weights that change a little at a time. Only the steps above a change are run again."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.kernels.layout import lay_out
from diffbayes.contraction.kernels.program import INDICATOR, Program
from diffbayes.contraction.kernels.sweep import PROGRESS
from diffbayes.contraction.planning.slicing import Job
from diffbayes.contraction.planning.tree import MULTIPLY_COST, STEP_COST
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import LONG_COST, Workspaces, new_control
from diffbayes.contraction.sums import ContractionResult, linear_sweep, one_case
from diffbayes.errors import TooLargeError
from diffbayes.runtime.jit import in_place_kernel

_OPEN_COST = 2.0  # how much dearer a job may get by keeping all states of the variables that have changed
_RETRY_SHARE = 0.9  # of the states of a case that was too costly to hold


class _Held(NamedTuple):
    job: Job
    program: Program
    work: np.ndarray
    positions: np.ndarray  # of each variable's indicator in the program; -1 if it has one state left
    excluded: np.ndarray  # the weights that must be zero for the program to serve


class Incremental:
    """Keeps the forward sweep of one job, which is cut down to the case but for the variables that change."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._variable_of = np.repeat(np.arange(len(problem.graph.sizes)), problem.graph.sizes)
        self._held: _Held | None = None
        self._weights: np.ndarray | None = None  # of the last call
        self._is_swept = False  # whether the workspace has every value for those
        self._changing: dict[int, None] = {}  # variables, the latest last
        self._plan_below = math.inf  # a new plan may pay once fewer states than this have a weight
        self._last_cost = 0.0  # of the last sweep
        self._narrow_cost = 0.0  # of the last job with no variable kept open

    def marginals(self, weights: np.ndarray, targets: np.ndarray) -> ContractionResult | None:
        """Of the variables numbered in `targets`. None if this case has to be answered afresh."""
        is_swept, self._is_swept = self._is_swept, False
        before, self._weights = weights if self._weights is None else self._weights, weights
        changed = self._variable_of[weights != before]
        for v in changed.tolist():
            self._changing[v] = self._changing.pop(v, None)
        earlier, held = self._held, self._serving(weights)
        if held is None:
            return None
        _mark_paths(held.program.nodes, held.positions, is_swept and held is earlier, changed, targets)
        (inputs, out), control = one_case(self.problem, weights, False), new_control()
        if (logs := linear_sweep(held.program, inputs, False, held.work, out, control)) is None:
            return None
        self._is_swept, self._last_cost = True, MULTIPLY_COST * control[PROGRESS]
        settled = weights[held.job.settled]
        out.states[held.job.settled] = 1.0
        log_total = logs[0] + held.job.log_scale + np.log(settled).sum() if settled.all() else -math.inf
        return ContractionResult(float(log_total), out.states, out.entries)

    def _serving(self, weights: np.ndarray) -> _Held | None:
        """The held job if it still serves, unless new findings allow a far cheaper one."""
        held, states = self._held, int(np.count_nonzero(weights))
        if held is not None and weights[held.excluded].any():
            held, self._held, self._plan_below = None, None, math.inf
        is_cheap = held is not None and self._last_cost < STEP_COST * len(held.job.tree.pairs)
        if is_cheap or states >= self._plan_below:
            return held
        try:
            job, allowed = self._plan(weights != 0)
        except TooLargeError:
            self._plan_below = _RETRY_SHARE * states
            return held
        if job is None:  # the case is impossible, which the next change may mend
            return held
        if job.halved or job.tree.cost > LONG_COST:
            self._plan_below = _RETRY_SHARE * states
            return held
        if held is None or job.tree.cost < held.job.tree.cost / 2:
            self._held = self._hold(job, allowed)
        self._plan_below = states
        return self._held

    def _plan(self, allowed: np.ndarray) -> tuple[Job | None, np.ndarray]:
        """A job that also allows every state of the latest variables to change, as many as cost little."""
        latest = list(self._changing)
        # After a revised finding, the last measure of the case's own cost is near enough to start with.
        if latest and self._held is None and (found := self._opened(allowed, latest)):
            return found
        if (narrow := self._job(allowed)) is None:
            return None, allowed
        self._narrow_cost = narrow.tree.cost
        while latest:
            if found := self._opened(allowed, latest):
                return found
            latest = latest[(len(latest) + 1) // 2 :]
            self._changing = dict.fromkeys(latest)
        return narrow, allowed

    def _opened(self, allowed: np.ndarray, variables: list[int]) -> tuple[Job, np.ndarray] | None:
        flags = np.zeros(len(self.problem.graph.sizes), bool)
        flags[variables] = True
        try:
            job = self._job(wider := allowed | flags[self._variable_of])
        except TooLargeError:
            return None
        is_cheap = job is not None and not job.halved and job.tree.cost <= _OPEN_COST * self._narrow_cost
        return (job, wider) if job and is_cheap else None

    def _job(self, allowed: np.ndarray) -> Job | None:
        return self.problem.job(1.0 * allowed, threaded=False, foldable=self.problem.all_leaves)

    def _hold(self, job: Job, allowed: np.ndarray) -> _Held:
        problem = self.problem
        program = lay_out(
            problem.graph, job.tree, job.domains, problem.leaves(False, True), problem.no_leaves, 1
        )
        positions = np.full(len(problem.graph.sizes), -1)
        indicators = np.flatnonzero(program.nodes["kind"] == INDICATOR)
        positions[program.nodes["id"][indicators] - problem.factors] = indicators
        return _Held(job, program, Workspaces().take(program.workspace), positions, np.flatnonzero(~allowed))


@in_place_kernel
def _mark_paths(
    nodes: np.ndarray, positions: np.ndarray, is_swept: bool, changed: np.ndarray, targets: np.ndarray
) -> None:
    """Have the next sweep go up from the `changed` variables alone, and come down to the `targets`."""
    for at in range(len(nodes)):
        nodes[at].kept, nodes[at].wanted = is_swept, False
    for v in changed:
        at = positions[v]
        while at >= 0 and nodes[at].kept:
            nodes[at].kept, at = False, nodes[at].parent
    for v in targets:
        at = positions[v]
        while at >= 0 and not nodes[at].wanted:
            nodes[at].wanted, at = True, nodes[at].parent
