"""The progress of a job that has parts."""

from collections.abc import Callable
from typing import NamedTuple


class Stage(NamedTuple):
    """A stretch of a job. Call it with the share of the stretch that is done."""

    report: Callable[[float, float], None] | None = None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, share: float) -> None:
        if self.report:
            self.report(self.part(share, 1).start, 1)

    def part(self, start: float, end: float) -> "Stage":
        length = self.end - self.start
        return Stage(self.report, self.start + start * length, self.start + end * length)
