"""Marginals for weights that change a little at a time. Only the steps above a change are run again."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.planning.slicing import Job
from diffbayes.contraction.problem import Problem
from diffbayes.contraction.running import LONG_COST, Workspaces, new_control
from diffbayes.contraction.sums import ContractionResult, linear_sweep, one_case
from diffbayes.errors import TooLargeError
from diffbayes.kernels.contraction.layout import lay_out
from diffbayes.kernels.contraction.paths import are_single, mark_paths, move_slices, settle
from diffbayes.kernels.contraction.program import INDICATOR, Program
from diffbayes.kernels.contraction.sweep import PROGRESS
from diffbayes.kernels.contraction.tree import MULTIPLY_COST, STEP_COST

_OPEN_COST = 2.0  # how much dearer a job may get by keeping states for later changes
_RETRY_SHARE = 0.9  # of the states of a case that was too costly to hold


class _Held(NamedTuple):
    job: Job
    program: Program
    work: np.ndarray
    positions: np.ndarray  # of each variable's indicator in the program; -1 if it has one state left
    excluded: np.ndarray  # the weights that must be zero for the program to serve
    slices: np.ndarray | None  # the one state of each sliced variable, or -1; None if these cannot change


class Incremental:
    """Keeps the forward sweep of one job, which is cut down to the case but for the variables that change."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._variable_of = np.repeat(np.arange(len(problem.graph.sizes)), problem.graph.sizes)
        self._held: _Held | None = None
        self._weights: np.ndarray | None = None  # of the last call
        self._is_swept = False  # whether the workspace has every value for those
        self._changing: dict[int, None] = {}  # variables that have gained a state, the latest last
        self._plan_below = math.inf  # a new plan may pay once fewer states than this have a weight
        self._last_cost = 0.0  # of the last sweep
        self._narrow_cost = 0.0  # of the last job with no variable kept open
        self._is_movable: bool | None = None  # whether jobs let findings be revised; None before the first is

    def marginals(self, weights: np.ndarray, targets: np.ndarray) -> ContractionResult | None:
        """Of the variables numbered in `targets`. None if this case has to be answered afresh."""
        is_swept, self._is_swept = self._is_swept, False
        before, self._weights = weights if self._weights is None else self._weights, weights
        places = (weights != before).nonzero()[0]
        earlier, changed = self._held, self._variable_of[places]
        if earlier is not None and not self._fits(earlier, weights):
            if self._is_movable is None and weights[earlier.job.settled].min(initial=1) == 0:
                self._is_movable = self._moving_pays(weights != 0)
            self._held, self._plan_below = None, math.inf
        widened = set(changed[before[places] == 0].tolist())
        # Most findings are revised once only, and a job that is used once costs more than a fresh answer.
        is_one_off = self._held is None and not (self._is_movable or widened <= self._changing.keys())
        for v in widened if self._held is None or not self._is_movable else ():
            self._changing[v] = self._changing.pop(v, None)
        held = None if is_one_off else self._serving(weights)
        if held is None:
            return None
        mark_paths(held.program.nodes, held.positions, is_swept and held is earlier, changed, targets)
        if held.slices is not None:
            move_slices(self.problem.graph, held.program.nodes, weights, held.slices)
        (inputs, out), control = one_case(self.problem, weights, False), new_control()
        if (logs := linear_sweep(held.program, inputs, False, held.work, out, control)) is None:
            return None
        self._is_swept, self._last_cost = True, MULTIPLY_COST * control[PROGRESS]
        log_total = logs[0] + held.job.log_scale + settle(held.job.settled, weights, out.states)
        return ContractionResult(log_total, out.states, out.entries)

    def _serving(self, weights: np.ndarray) -> _Held | None:
        """The held job, unless there is none or new findings allow a far cheaper one."""
        held = self._held
        is_cheap = held is not None and self._last_cost < STEP_COST * len(held.job.tree.pairs)
        if is_cheap or (states := int(np.count_nonzero(weights))) >= self._plan_below:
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

    def _fits(self, held: _Held, weights: np.ndarray) -> bool:
        if np.count_nonzero(weights[held.excluded]):
            return False
        return held.slices is None or are_single(self.problem.graph.state_starts, held.slices, weights)

    def _moving_pays(self, allowed: np.ndarray) -> bool:
        """A job that no zero has cut down has the same shape whichever states the findings have."""
        if self.problem.constants.any():
            return False
        try:
            job = self.problem.job(1.0 * allowed, keep_zeros=True, threaded=False)
        except TooLargeError:
            return False
        if job is None or job.halved or job.tree.cost > min(_OPEN_COST * self._narrow_cost, LONG_COST):
            return False
        self._changing.clear()
        return True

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
        if self._is_movable:
            return self.problem.job(1.0 * allowed, keep_zeros=True, threaded=False)
        return self.problem.job(1.0 * allowed, threaded=False, foldable=self.problem.all_leaves)

    def _hold(self, job: Job, allowed: np.ndarray) -> _Held:
        problem = self.problem
        program = lay_out(
            problem.graph, job.tree, job.domains, problem.leaves(False, True), problem.no_leaves, 1
        )
        positions = np.full(len(problem.graph.sizes), -1)
        indicators = np.flatnonzero(program.nodes["kind"] == INDICATOR)
        positions[program.nodes["id"][indicators] - problem.factors] = indicators
        slices, (counts, states) = None, job.domains
        if self._is_movable:
            slices = np.where(counts == 1, states[problem.graph.state_starts[:-1]], -1)
            allowed = allowed | (counts == 1)[self._variable_of]
        work = Workspaces().take(program.workspace)
        return _Held(job, program, work, positions, np.flatnonzero(~allowed), slices)
