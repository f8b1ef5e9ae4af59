"""What can be worked out for all rows at once: the parts of each step that nothing unknown enters."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from diffbayes.inference.chains import NO_LIKELIHOODS, Tape
from diffbayes.labels import Label
from diffbayes.network.numeric.spread import Spread
from diffbayes.temporal.numeric.rules import Cell, Model, Rule


def findings(states: np.ndarray, numbers: Mapping[int, np.ndarray | float] = {}) -> np.ndarray:
    """Rows as the rules read them, from (rows, variables) positions of states and some variables' numbers."""
    size = states.shape[1]
    rows = np.full((len(states), 4 * size), np.nan)
    np.copyto(rows[:, :size], states, where=states >= 0)
    for at, own in numbers.items():
        rows[:, size + at] = own
    return rows


class Sheet:
    """The rows of a tape. If it `is_ahead`, each is taken as unobserved, after the earlier ones as they are.

    The arrays of flags have a row for each row, and a column for each channel.
    """

    def __init__(self, model: Model, tape: Tape, targets: Sequence[Label], is_ahead: bool = False) -> None:
        self.model = model
        self.tape = tape._replace(likelihoods=NO_LIKELIHOODS) if is_ahead else tape
        self.now = tape.states[tape.places]
        if is_ahead:
            self.now[:] = np.nan
        self.stages = np.searchsorted(model.starts, tape.steps, "right") - 1
        self._rows = np.arange(len(self.stages))
        self._carried = [] if is_ahead else sorted({channel for channel, _ in model.carried})
        self._fill()
        self.is_known = ~np.isnan(self.now[:, : 2 * model.size])
        self.has_past = np.ones(len(self._rows), bool)
        for cell in model.carried:
            self.has_past &= ~np.isnan(self.column(cell, self._rows))
        self.log_evidence = np.zeros(len(self._rows))
        """Of the findings whose inputs are known too."""
        is_open = self._settle()
        self.is_weighed = self._weigh()
        """Unknown, but with a range or a likelihood."""
        wanted = self.is_known | self.is_weighed
        wanted[:, self._carried] = True
        self.is_core = self._with_inputs(wanted, is_open)
        """What the evidence and later steps need."""
        self.asked = [model.channel(v) for v in targets]
        wanted[:, self.asked] = True
        self.is_active = self._with_inputs(wanted, is_open)
        """And what the targets need."""

    def column(self, cell: Cell, rows: np.ndarray | int) -> np.ndarray:
        if cell.lag:
            return self.tape.states[self.tape.places[rows] - cell.lag, cell.channel]
        return self.now[rows, cell.channel]

    def known(self, row: int) -> dict[Cell, float]:
        cells = (*self.model.carried, *map(Cell, np.flatnonzero(self.is_known[row]).tolist()))
        values = ((cell, self.column(cell, row)) for cell in cells)
        return {cell: value for cell, value in values if value == value}  # type: ignore[misc]

    def active(self, row: int, flags: np.ndarray | None = None) -> list[Rule]:
        own = (self.is_active if flags is None else flags)[row].tolist()
        return [rule for rule in self.model.stages[self.stages[row]] if own[rule.cell.channel]]

    def log_weights(self, row: int, rule: Rule, values: np.ndarray) -> np.ndarray:
        """Of these values of a channel that `is_weighed`."""
        first = self.model.net.first
        channel = rule.cell.channel
        size = self.model.size
        if rule.output.is_state:
            return np.log(self.tape.likelihoods[row, first._spans[rule.owner]])[values.astype(np.intp)]
        low, high = self.now[row, channel + size :: size].tolist()
        logs = np.where((values >= low) & (values <= high), 0, -np.inf)
        if rule.is_implied:  # the likelihood of its state has the range's share already
            intervals = first.intervals[rule.owner]
            logs -= np.log(Spread(intervals, (low, high)).shares.clip(1e-300))[intervals.positions(values)]
        return logs

    def rules(self, rows: np.ndarray | None = None) -> Iterator[tuple[Rule, np.ndarray]]:
        """Parents first, each with the rows that it serves."""
        for stage, own in self._groups if rows is None else self._grouped(rows):
            yield from ((rule, own) for rule in self.model.stages[stage])

    @cached_property
    def _groups(self) -> list[tuple[int, np.ndarray]]:
        return self._grouped(self._rows)

    def _grouped(self, rows: np.ndarray) -> list[tuple[int, np.ndarray]]:
        stages = self.stages[rows]
        return [(stage, rows[stages == stage]) for stage in np.flatnonzero(np.bincount(stages)).tolist()]

    def _given(self, cells: Sequence[Cell], rows: np.ndarray) -> tuple[np.ndarray, dict[Cell, np.ndarray]]:
        """The rows that know all these cells, and the cells' values there."""
        given = {cell: self.column(cell, rows) for cell in cells}
        is_kept = np.ones(len(rows), bool)
        for values in given.values():
            is_kept &= values == values
        return (rows, given) if is_kept.all() else (rows[is_kept], {c: x[is_kept] for c, x in given.items()})

    def _fill(self) -> None:
        """What has no noise is as good as observed once its inputs are."""
        rows = self._rows
        while len(rows):
            filled = [rows[:0]]
            for rule, own in (pair for pair in self.rules(rows) if pair[0].is_fixed):
                channel = rule.cell.channel
                own, given = self._given(rule.cells, own[np.isnan(self.now[own, channel])])
                if len(own):
                    self.now[own, channel] = rule.checked(rule.values(rule.expression, given))
                    if channel in self._carried:
                        self.tape.states[self.tape.places[own], channel] = self.now[own, channel]
                        filled.append(own)
            rows = np.unique(np.concatenate(filled)[:, None] + np.arange(1, self.model.lags + 1))
            rows = rows[rows < len(self._rows)]

    def _settle(self) -> np.ndarray:
        is_open = np.zeros(self.is_known.shape, bool)
        for rule, rows in self.rules():
            channel = rule.cell.channel
            is_open[rows, channel] = True
            rows = rows[self.is_known[rows, channel]]
            if len(rows) and rule.has_density:
                rows, given = self._given([rule.cell, *rule.cells], rows)
                if len(rows):
                    logs = np.broadcast_to(rule.log_density(given, len(rows)), len(rows))
                    # A normal draw of scale zero has no density, and is left to the Kalman filter.
                    is_settled = (logs > -np.inf) | rule.is_fixed | rule.output.is_state
                    self.log_evidence[rows[is_settled]] += logs[is_settled]
                    is_open[rows[is_settled], channel] = False
        return is_open

    def _weigh(self) -> np.ndarray:
        size = self.model.size
        first = self.model.net.first
        _, numbers, lows, highs = np.split(self.now, 4, axis=1)
        self.log_evidence[((numbers < lows) | (numbers > highs)).any(axis=1)] = -np.inf
        is_weighed = np.hstack([np.zeros((len(lows), size), bool), ~np.isnan(lows)])
        for at, v in enumerate(first.variables if len(self.tape.likelihoods) else ()):
            weights = self.tape.likelihoods[:, first._spans[v]]
            is_weighed[:, at] = (weights != 1).any(axis=1)
            rows = np.flatnonzero(self.is_known[:, at])
            self.log_evidence[rows] += np.log(weights[rows, self.now[rows, at].astype(np.intp)])
        return is_weighed & ~self.is_known

    def _with_inputs(self, wanted: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        flags = wanted & is_open
        for rule, rows in reversed(list(self.rules(np.flatnonzero(flags.any(axis=1))))):
            rows = rows[flags[rows, rule.cell.channel]]
            for channel in (channel for channel, lag in rule.cells if not lag and len(rows)):
                flags[rows, channel] |= is_open[rows, channel]
        return flags
