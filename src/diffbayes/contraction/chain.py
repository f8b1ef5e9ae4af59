"""A product that repeats one slice of factors, with a message from each slice to the next."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from diffbayes.contraction.paths import UNWATCHED_COST
from diffbayes.contraction.planned_slice import NO_TARGETS, PlannedSlice, part_of
from diffbayes.contraction.repeats import best_by_kind, smooth_by_kind, transfers_of
from diffbayes.errors import TooLargeError
from diffbayes.kernels.contraction import recursion
from diffbayes.kernels.contraction.recursion import Answers, Messages, Rows
from diffbayes.kernels.contraction.transfer import Transfers, transfer_forward


class Chain(PlannedSlice):
    """Runs a slice over sequences, in blocks of rows."""

    def filter(self, rows: Rows, targets: np.ndarray, carried: Messages) -> Answers:
        """Each row's marginals given the rows up to it. `carried` moves on with the rows."""
        out = self.answers(len(rows.steps), targets)
        transfers = transfers_of(self, rows, targets)
        for block in self._blocks(rows):
            self._forward(rows, block, carried, self.message(0), out, transfers)
        return out

    def smooth(self, rows: Rows, targets: np.ndarray, tables: bool = False) -> Answers:
        """Each row's marginals given its whole sequence and, with `tables`, those of the tables added up."""
        out = self.answers(len(rows.steps), targets, tables)
        totals = self.answers(len(rows.steps), NO_TARGETS)._replace(log_totals=out.log_totals)
        transfers = transfers_of(self, rows, NO_TARGETS)
        if transfers and smooth_by_kind(self, rows, transfers, out):
            return out
        carried = self.message()
        forward = partial(self._forward, rows, out=totals, transfers=transfers)
        for block, kept in self._backwards(rows, forward):
            self.run(recursion.backward, out, False, part_of(rows, block), carried, kept, _some(out, block))
        return out

    def best(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Numbers that add up to the logarithm of each sequence's largest term, and that term's states."""
        out = self.answers(len(rows.steps), NO_TARGETS)
        states = np.empty_like(rows.indices)

        def forward(block: slice, carried: Messages, kept: Messages) -> None:
            part = part_of(rows, block)
            self.run(recursion.forward, out, True, part, carried, kept, _some(out, block), maximising=True)

        if not best_by_kind(self, rows, out.log_totals, states):
            following = np.full(1, -1)
            for block, kept in self._backwards(rows, forward):
                self.trace_back(part_of(rows, block), kept, following, states[block])
        return out.log_totals, states

    def _blocks(self, rows: Rows) -> list[slice]:
        count = len(rows.steps)
        if (seconds := 1e-9 * self.cost * count) > self.limits.seconds:
            raise TooLargeError(
                f"these {count:,} steps would take about {seconds:,.0f} s (time_limit is "
                f"{self.limits.seconds:g})"
            )
        length = max(1, int(min(UNWATCHED_COST / self.cost, self.kept_rows)))
        return [slice(start, min(start + length, count)) for start in range(0, count, length)]

    def _backwards(
        self, rows: Rows, forward: Callable[[slice, Messages, Messages], None]
    ) -> Iterator[tuple[slice, Messages]]:
        """The blocks from last to first, each with the messages that enter its rows."""
        blocks = self._blocks(rows)
        carried = self.message()
        saved = []
        keeps_all = len(rows.steps) <= self.kept_rows
        self.limits.check_memory(f"going back over {len(rows.steps):,} steps", 8 * self.size * len(blocks))
        for block in blocks:
            kept = self.message(block.stop - block.start if keeps_all else 0)
            saved.append(kept if keeps_all else copy.deepcopy(carried))
            forward(block, carried, kept)
        for block in reversed(blocks):
            kept = saved.pop()
            if not keeps_all:
                forward(block, kept, kept := self.message(block.stop - block.start))
            yield block, kept

    def _forward(
        self,
        rows: Rows,
        block: slice,
        carried: Messages,
        kept: Messages,
        out: Answers,
        transfers: Transfers | None,
    ) -> None:
        done = 0
        if transfers and not carried.in_logs.any():
            own = transfers._replace(kinds=transfers.kinds[block])
            done = transfer_forward(own, part_of(rows, block), carried.values, kept.values, _some(out, block))
        if (rest := slice(block.start + done, block.stop)).start < block.stop:
            kept = Messages(kept.values[done:], kept.in_logs[done:])
            self.run(recursion.forward, out, True, part_of(rows, rest), carried, kept, _some(out, rest))


def _some(out: Answers, block: slice) -> Answers:
    return out._replace(log_totals=out.log_totals[block], marginals=out.marginals[block])
