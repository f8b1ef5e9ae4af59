"""Filtering where later steps depend on many variables, of which most are usually observed.

A row is looked up if it and its past are known. Only the stretches around gaps need a belief.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.inference.chains import Limits, StepAnswers, Tape, engine_for, interface
from diffbayes.inference.results import Accuracy
from diffbayes.network import Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.abreast import is_small
from diffbayes.temporal.beliefs import (
    Beliefs,
    State,
    TabledBeliefs,
    for_json,
    from_json,
    joint_states,
    stacked,
    stretches,
)
from diffbayes.temporal.unknowns import Answer, Cell, Factors, LogFactor, Sample, Step

_MAX_ALWAYS_TABLED = 256  # joint states; up to here, a row costs about as much as looking for its gaps
_MAX_TABLED = 1 << 14  # joint states, at which a compiled step is as slow as one through `Factors`
_ROWS_TO_PLAN_FOR = 32  # through `Factors`, these take as long as planning a slice
_LOOK_UP_COST = 2e4  # nanoseconds for a row, about
_FACTORS_COST = 1e6
_SECONDS_A_CELL = {Factors: 1e-4, Sample: 2e-3}
# Without findings a sample is always good, and a table beyond this takes tens of times as long for a step.
_FORECAST_BYTES = 1 << 27
_LOG_RANGE = 400.0  # a belief within this of 1 is safe as plain numbers


def is_wide(net: Slices, complete: frozenset[Label], limits: Limits) -> bool:
    if is_small(net):
        return False
    if joint_states(net, complete) > _MAX_ALWAYS_TABLED:
        return True
    return not _is_quick(net, complete, limits, _LOOK_UP_COST)


def beliefs_for(net: Slices, complete: frozenset[Label], limits: Limits) -> Beliefs[StepAnswers]:
    return (WideBeliefs if is_wide(net, complete, limits) else TabledBeliefs)(net, complete, limits)


def _is_quick(net: Slices, complete: frozenset[Label], limits: Limits, nanoseconds: float) -> bool:
    """A compiled slice sums over the states of observed parents too, where a look-up would do."""
    try:
        engine = engine_for(net, complete, limits)
    except TooLargeError:
        return False
    return not engine.lags or engine.cost <= nanoseconds


class WideBeliefs(Beliefs[StepAnswers]):
    """Each is the last rows of its sequence, and what is believed of the empty cells in those."""

    def __init__(self, net: Slices, complete: frozenset[Label], limits: Limits) -> None:
        self._members = interface(net, frozenset())
        super().__init__(net, complete, limits, max((lag for _, lag in self._members), default=0))
        self._carried = sorted(dict(self._members))
        self._joints: dict[int, Factors | Sample] = {}
        self._stages: dict[int, list[tuple[list[tuple[int, int]], np.ndarray]]] = {}

    def _answer(self, tape: Tape, targets: Sequence[Label]) -> StepAnswers:
        tape = tape._replace(states=np.where(self._sizes > 1, tape.states, 0))
        has_past = np.ones(len(tape.steps), bool)
        for v, lag in self._members:
            has_past &= tape.states[tape.places - lag, v] >= 0
        is_seen = (tape.states >= 0)[tape.places]
        is_plain = has_past & is_seen.all(axis=1)
        out = self._blank_answers(len(is_plain), targets)
        self._look_up(tape, np.flatnonzero(is_plain), targets, out)
        # Gaps that no later step depends on need no belief either.
        is_alone = has_past & ~is_plain & is_seen[:, self._carried].all(axis=1)
        everything = frozenset(self.net.variables)
        if is_alone.any() and _is_quick(self.net, everything, self.limits, _FACTORS_COST):
            alone = tape.part(is_alone)._replace(owners=np.zeros(is_alone.sum(), np.int64))
            engine = engine_for(self.net, everything, self.limits)
            found = engine.advance(alone, targets, np.ones((1, 1)), np.zeros(1, bool))
            out.log_evidence[is_alone] = found.log_evidence
            out.marginals[is_alone] = found.marginals
            is_plain |= is_alone
        is_first = np.diff(tape.owners, prepend=-1) != 0
        for start, end in stretches(has_past | is_first, ~is_plain):
            self._stretch(tape.part(slice(start, end)), targets, out, start)
        is_spoiled = tape.spoiled(out.log_evidence)
        out.log_evidence[is_spoiled] = -np.inf
        out.marginals[is_spoiled] = np.nan
        return out

    def _blank_answers(self, count: int, targets: Sequence[Label]) -> StepAnswers:
        states = sum(len(self.net.states[v]) for v in targets)
        what = f"keeping the posteriors of {count:,} steps"
        self.limits.check_memory(what, 8 * count * states, "Ask for fewer targets.")
        return StepAnswers(np.zeros(count), np.zeros((count, states)), {})

    def _look_up(self, tape: Tape, rows: np.ndarray, targets: Sequence[Label], out: StepAnswers) -> None:
        """Answer rows that have every variable, and all their parents."""
        first = self.net.first
        stages = np.minimum(tape.steps[rows], self.net.order)
        with np.errstate(divide="ignore"):
            for stage in np.unique(stages).tolist():
                places = tape.places[own := rows[stages == stage]]
                entries = (
                    table[tuple(tape.states[places - lag, v] for v, lag in family)]
                    for family, table in self._families(stage)
                )
                out.log_evidence[own] = sum(map(np.log, entries))
            states = tape.states[tape.places[rows]]
            if len(tape.likelihoods):
                weights = tape.likelihoods[rows[:, None], states + self._sizes.cumsum() - self._sizes]
                out.log_evidence[rows] += np.log(weights).sum(axis=1)
        asked = [first._variable_labels.positions[v] for v in targets]
        out.marginals[rows[:, None], states[:, asked] + self._sizes[asked].cumsum() - self._sizes[asked]] = 1

    def _families(self, stage: int) -> list[tuple[list[tuple[int, int]], np.ndarray]]:
        """The tables of a step, parents first, each with the positions and lags of its family."""
        if stage not in self._stages:
            positions = self.net.first._variable_labels.positions
            serving = self.net._serving(stage)
            tables = (self.net._tied[serving[v]] for v in self.net._within(stage).order)
            self._stages[stage] = [([(positions[v], lag) for v, lag in t.family], t.table) for t in tables]
        return self._stages[stage]

    def _stretch(self, tape: Tape, targets: Sequence[Label], out: StepAnswers, start: int) -> None:
        """Rows of one sequence, each of which leaves the next some unobserved cell."""
        owner = int(tape.owners[0])
        count = len(tape.steps)
        joint = self._joints.pop(owner, Factors())
        for row in range(count):
            step = self._step(tape, row, targets)
            found: tuple[Answer, Factors | Sample] | None = None
            if isinstance(joint, Factors):
                found = None if row == 0 and self._repays_table(tape, joint) else joint.after(step)
                if found is None:
                    with suppress(TooLargeError):
                        joint = self._by_table(tape.part(slice(row, None)), targets, joint, out, start + row)
                        break
                    found = joint.after(step)
            if found is None:
                rng = np.random.default_rng(tape.steps[row])
                found = (joint.sampled(rng) if isinstance(joint, Factors) else joint).after(step, rng)
            answer, joint = found
            if answer.log_evidence == -math.inf:
                out.log_evidence[start + row : start + count] = -math.inf
                return
            self._refuse_slow(count - row, joint)
            _record(answer, out, start + row, len(tape.likelihoods) > 0)
        if self._unknown(tape, count - 1, after=True):
            self._joints[owner] = joint

    def _refuse_slow(self, rows: int, joint: Factors | Sample) -> None:
        if (seconds := rows * len(self._sizes) * _SECONDS_A_CELL[type(joint)]) > self.limits.seconds:
            raise TooLargeError(
                f"these {rows:,} steps with unobserved variables would take about {seconds:,.0f} s "
                f"(time_limit is {self.limits.seconds:g})"
            )

    def _unknown(self, tape: Tape, row: int, after: bool = False) -> list[Cell]:
        """The empty cells that this row depends on, or else the one after it."""
        place = int(tape.places[row]) + after
        step = int(tape.steps[row]) + after
        return [(v, step - lag) for v, lag in self._members if tape.states[place - lag, v] < 0]

    def _step(self, tape: Tape, row: int, targets: Sequence[Label]) -> Step:
        net = self.net
        positions = self.net.first._variable_labels.positions
        place = int(tape.places[row])
        step = int(tape.steps[row])
        tables = self._families(min(step, net.order))
        families = [(tuple((v, step - lag) for v, lag in own), table) for own, table in tables]
        states = {(v, at): tape.states[place + at - step, v] for cells, _ in families for v, at in cells}
        spans = net.first._spans.values() if len(tape.likelihoods) else ()
        weights = {(v, step): tape.likelihoods[row, span] for v, span in enumerate(spans)}
        return Step(
            families=families,
            known={cell: state for cell, state in states.items() if state >= 0},
            likelihoods={cell: own for cell, own in weights.items() if (own != 1).any()},
            asked=[(positions[v], step) for v in targets],
            needed=self._unknown(tape, row, after=True),
        )

    def _complete_in(self, tape: Tape) -> frozenset[Label]:
        """The variables without a gap in these rows, or in the past that they depend on."""
        gaps = {v for v, _ in self._unknown(tape, 0)}
        gaps.update(np.flatnonzero((tape.states[tape.places] < 0).any(axis=0)).tolist())
        gaps.intersection_update(self._carried)
        return frozenset(v for at, v in enumerate(self.net.variables) if at not in gaps)

    def _repays_table(self, tape: Tape, joint: Factors) -> bool:
        """Whether the stretch is long, or has the same variables hidden as before."""
        if len(tape.steps) < _ROWS_TO_PLAN_FOR:
            hidden = {v for v, _ in self._unknown(tape, 0)}
            is_empty = tape.states[tape.places][:, self._carried] < 0
            if not hidden or (is_empty != [v in hidden for v in self._carried]).any():
                return False
        largest = max([_MAX_TABLED, *(logs.size for _, logs in joint.factors)])
        complete = self._complete_in(tape)
        return joint_states(self.net, complete) <= largest and _is_quick(
            self.net, complete, self.limits, _FACTORS_COST
        )

    def _by_table(
        self, tape: Tape, targets: Sequence[Label], joint: Factors, out: StepAnswers, start: int
    ) -> Factors:
        """In compiled code, with one table of all variables that have a gap."""
        complete = self._complete_in(tape)
        limits = self.limits
        if (tape.states[tape.places][:, self._sizes > 1] < 0).all() and (tape.likelihoods == 1).all():
            limits = limits._replace(memory_limit=min(limits.memory, _FORECAST_BYTES))
        engine = engine_for(self.net, complete, limits)
        members = interface(self.net, complete)

        def unknown_part(place: int) -> tuple[Any, ...]:
            states = (tape.states[place - lag, v] for v, lag in members)
            return tuple(slice(None) if state < 0 else state for state in states)

        table = np.full([self._sizes[v] for v, _ in members], -np.inf)
        table[unknown_part(tape.places[0])] = joint.log_table(self._unknown(tape, 0))
        in_logs = np.array([table.min(where=table > -np.inf, initial=0) < -_LOG_RANGE])
        values = (table if in_logs[0] else np.exp(table)).reshape(1, -1)
        found = engine.advance(tape._replace(owners=0 * tape.owners), targets, values, in_logs)
        out.log_evidence[start : start + len(tape.steps)] = found.log_evidence
        out.marginals[start : start + len(tape.steps)] = found.marginals
        with np.errstate(divide="ignore"):
            table = (values if in_logs[0] else np.log(values)).reshape(table.shape)
        cells = tuple(self._unknown(tape, -1, after=True))
        return Factors([LogFactor(cells, table[unknown_part(tape.places[-1] + 1)])])

    def _saved(self) -> list[dict[str, Any]]:
        saved = [{"last_rows": rows} for rows in self._recent.tolist()]
        for owner, joint in self._joints.items():
            key, parts = (
                ("draws", joint.draws.items()) if isinstance(joint, Sample) else ("factors", joint.factors)
            )
            saved[owner][key] = [[np.array(cells, int).tolist(), for_json(values)] for cells, values in parts]
        return saved

    def _load(self, states: Sequence[State]) -> bool:
        states = [state if "last_rows" in state else self._from_table(state) for state in states]
        self._recent = stacked(states, "last_rows", self._recent)
        self._joints = {}
        for owner in np.flatnonzero((self._recent[..., self._carried] < 0).any(axis=(1, 2))).tolist():
            state = states[owner]
            recent = np.where(self._sizes > 1, self._recent[owner], 0)
            cells = {(v, state["steps"] - lag) for v, lag in self._members if recent[-lag, v] < 0}
            if "draws" in state:
                draws = {(v, at): np.array(own, np.int32) for (v, at), own in state["draws"]}
                sample = self._joints[owner] = Sample(draws)
                if draws.keys() != cells or not sample.fits(self._sizes):
                    return False
            elif cells:
                joint = self._joints[owner] = Factors([self._factor(*each) for each in state["factors"]])
                if not joint.is_distribution_of(cells):
                    return False
        return True

    def _factor(self, cells: list[list[int]], logs: Any) -> LogFactor:
        shape = [self._sizes[v] for v, _ in cells]
        return LogFactor(tuple((v, step) for v, step in cells), from_json(logs).reshape(shape))

    def _from_table(self, state: State) -> State:
        """A state of `TabledBeliefs` as one of this class."""
        rows = np.zeros(self._recent.shape[1:], np.int32)
        members = [(v, lag) for v, lag in interface(self.net, self.complete) if self._sizes[v] > 1]
        if state["steps"]:
            rows[len(rows) - len(state["recent"]) :] = np.reshape(state["recent"], (-1, len(self._sizes)))
            rows[:, [v for v, _ in members]] = -1
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = state["belief"] if state["in_logs"] else np.log(state["belief"])
        cells = [(v, state["steps"] - lag) for v, lag in members]
        return {"steps": state["steps"], "last_rows": rows, "factors": [(cells, logs)]}


def _record(answer: Answer, out: StepAnswers, row: int, has_likelihoods: bool) -> None:
    out.log_evidence[row] = answer.log_evidence
    out.marginals[row] = np.concatenate([[], *answer.marginals])
    if answer.errors is not None:
        # By Markov's inequality, an estimate is over 1,000 times too high in one case of 1,000 at most.
        bounds = answer.log_evidence - math.log(1000), math.inf if has_likelihoods else 0.0
        out.estimates[row] = Accuracy(np.concatenate([[], *answer.errors]), bounds, answer.reliable)
