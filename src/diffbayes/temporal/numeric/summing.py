"""Exact sums, for steps in which only a few states are unknown, as in a hidden Markov model of numbers."""

import math
from typing import NamedTuple

import numpy as np

from diffbayes.temporal.numeric.rules import Cell
from diffbayes.temporal.numeric.sheet import Sheet

_MOST_STATES = 1 << 14  # joint ones, which then cost what as many particles do


class Joint(NamedTuple):
    """Of some states, in logarithms, with an axis for each."""

    cells: tuple[Cell, ...] = ()
    logs: np.ndarray = np.zeros(())

    def draws(self, count: int, rng: np.random.Generator) -> dict[Cell, np.ndarray]:
        chances = np.exp(self.logs).ravel()
        drawn = rng.choice(len(chances), count, p=chances / chances.sum())
        return dict(zip(self.cells, np.unravel_index(drawn, self.logs.shape or 1), strict=False))

    def of(self, cells: list[Cell]) -> np.ndarray:
        """With their axes in this order."""
        logs = np.moveaxis(self.logs, [self.cells.index(cell) for cell in cells], range(len(cells)))
        return np.logaddexp.reduce(logs.reshape(*logs.shape[: len(cells)], -1), axis=-1)


class Sums:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        model = sheet.model
        self._sizes = [len(own) for own in model.net.states.values()]
        self.is_summed = np.zeros(sheet.is_active.shape, bool)
        """Of the active channels."""
        for rule, rows in sheet.rules(np.flatnonzero(sheet.is_active.any(axis=1))):
            channel = rule.cell.channel
            flags = sheet.is_active[rows, channel] & (rule.output.is_state | sheet.is_known[rows, channel])
            if flags.any() and rule.has_density:
                for each in rule.inputs:
                    own, lag = each.variable
                    is_state = each.is_state and (lag > 0 or self.is_summed[rows, own])
                    flags &= is_state | ~np.isnan(sheet.column(each.variable, rows))
                self.is_summed[rows, channel] = flags
        self.log_sizes = (self.is_summed & ~sheet.is_known)[:, : model.size] @ np.log(self._sizes)
        for cell in model.carried:
            size = self._sizes[cell.channel] if cell.channel < model.size else math.inf
            self.log_sizes[np.isnan(sheet.column(cell, np.arange(len(sheet.now))))] += math.log(size)
        is_small = self.log_sizes <= math.log(_MOST_STATES)
        self.is_finite = is_small & ~(sheet.is_core & ~self.is_summed).any(axis=1)
        """Whether a row can be summed, after a past that was."""

    def advanced(self, row: int, past: Joint) -> tuple[Joint, float]:
        """Of the step and its past, with the log density of the findings."""
        sheet = self.sheet
        rules = sheet.active(row, self.is_summed)
        known = sheet.known(row)
        cells = (*past.cells, *(rule.cell for rule in rules if rule.cell not in known))
        shape = [self._sizes[channel] for channel, _ in cells]
        count = math.prod(shape)
        given = known | dict(zip(cells, np.indices(shape, float).reshape(-1, count), strict=True))
        logs = past.logs.repeat(count // past.logs.size)
        for rule in rules:
            logs += rule.log_density({cell: given[cell] for cell in (rule.cell, *rule.cells)}, count)
            if sheet.is_weighed[row, rule.cell.channel]:
                logs += sheet.log_weights(row, rule, np.asarray(given[rule.cell]))
        total = np.logaddexp.reduce(logs)
        return Joint(cells, (logs - total).reshape(shape)), total

    def belief(self, step: Joint) -> Joint:
        kept = self._kept(step)
        return Joint(tuple(Cell(channel, lag + 1) for channel, lag in kept), step.of(kept))

    def _kept(self, step: Joint) -> list[Cell]:
        return sorted(cell for cell in step.cells if (cell.channel, cell.lag + 1) in self.sheet.model.carried)

    def smoothed(self, step: Joint, later: Joint) -> Joint:
        """From the next step's, which is smoothed."""
        kept = self._kept(step)
        belief = self.belief(step)
        ratios = np.where(belief.logs > -np.inf, later.of(list(belief.cells)) - belief.logs, 0)
        ratios = ratios.reshape(*ratios.shape, *[1] * (len(step.cells) - len(kept)))
        axes = [step.cells.index(cell) for cell in kept]
        return Joint(step.cells, step.logs + np.moveaxis(ratios, range(len(kept)), axes))
