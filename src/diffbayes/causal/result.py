"""An estimated effect, and how it reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from diffbayes.errors import counted, listed
from diffbayes.graph.equivalence import Arc
from diffbayes.labels import Label

POOR_OVERLAP = 0.05
"""The share of unmatched cases from which it is pointed out."""
NOTABLE_MISFIT = 0.1


class Arm(NamedTuple):
    """The average outcome if every case had one value of the cause, and its difference from the baseline."""

    mean: float
    interval: tuple[float, float]
    difference: float
    difference_interval: tuple[float, float]
    rows: int | None  # that have this state and an outcome; None for a numeric cause
    observed: float | None  # their plain average


class Strength(NamedTuple):
    """The shares that a variable explains of what the other variables leave of the cause and the outcome."""

    variable: Label
    of_cause: float
    of_outcome: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Effect:
    """What `effect` found. Printing it gives a summary."""

    cause: Label
    outcome: Label
    estimate: float
    """The mean outcome in the last of the `arms`, less that in the first; per unit if there is a `step`."""
    interval: tuple[float, float]
    """The 95% confidence interval. If there are several `answers`, it spans all of theirs."""
    standard_error: float
    method: str
    """It is "back-door" or "front-door"; or "reversed", in one of the `answers` with the outcome first."""
    adjusted_for: tuple[Label, ...] = ()
    mediators: tuple[Label, ...] = ()
    """Those of the front door."""
    arms: Mapping[Label, Arm] = field(default_factory=dict)
    """By the cause's value, the baseline first. With a `step`, by what is added to each case's own value."""
    step: float | None = None
    """For the slope of a numeric cause: the distance over which it is taken, around each case's own value."""
    state: Label = None
    """If the outcome is a probability: the state that it is of."""
    unmatched: float = 0.0
    """The share of the cases that have few like them in one of the two arms."""
    misfit: float = 0.0
    """The share of what the regression leaves of the outcome that is a pattern, and no noise."""
    robustness: float | None = None
    """A hidden cause explains the estimate away only if it explains this share of what is left of the cause's
    variance, or of the outcome's. None for the front door."""
    interval_robustness: float | None = None
    """The same, for moving the interval as far as 0."""
    strongest: Strength | None = None
    """The measured confounder to compare those shares with."""
    answers: tuple["Effect", ...] = ()
    """If undecided arcs leave several answers: each, with its `assuming`. The rest is of the first."""
    assuming: tuple[Arc, ...] = ()
    rows: int = 0
    incomplete: Mapping[Label, int] = field(default_factory=dict)
    """The number of rows with a gap, for each variable that has any."""
    clusters: Label = None
    """The column whose groups of rows were taken as the independent units."""
    is_weighted: bool = False
    """Whether the rows had relative weights, so that the averages are those of a population."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each of the `arms`: its mean and its difference from the baseline, with intervals."""
        rows = [(a.mean, *a.interval, a.difference, *a.difference_interval) for a in self.arms.values()]
        columns = ["mean", "low", "high", "difference", "difference_low", "difference_high"]
        return pd.DataFrame(rows, pd.Index(list(self.arms), name=self.cause), columns)

    def shown(self, value: float, sign: str = "", percent: bool = False) -> str:
        """A number of this result as text, to the digits that its error allows."""
        factor = 100 if percent else 1
        value = factor * value
        error = factor * self.standard_error * min(self.step or 1, 1)
        if not 1e-9 < error < 1e12:
            return f"{value:{sign}.4g}"
        digits = 1 - math.floor(math.log10(error))
        return f"{round(value, digits) + 0.0:{sign},.{max(digits, 0)}f}"

    def __repr__(self) -> str:
        what = (
            repr(self.outcome)
            if self.state is None
            else f"the probability of {self.outcome!r} = {self.state!r}"
        )
        lines = [f"The effect of {self.cause!r} on {what}: {self._figures(self.estimate, self.interval)}"]
        if self.step:
            lines.append(f"It is per unit, over a step of {self.step:g} around each case's own value.")
        elif self.arms:
            first, *_, last = self.arms
            lines.append(f"It compares {last!r} with {first!r}, in {counted(self.rows, 'row')}.")
            for value, arm in self.arms.items():
                lines.append(f"  if all had {value!r}: {self._figures(arm.mean, arm.interval)}")
        if self.mediators:
            lines.append(f"It is found by the front door, through {listed(self.mediators)}.")
        if self.method != "reversed":
            lines.append(f"Adjusted for {listed(self.adjusted_for, most=30) or 'nothing'}.")
        if self.clusters is not None:
            lines.append(f"The rows are clustered by {self.clusters!r}.")
        if self.incomplete:
            gaps = ", ".join(f"{count:,} in {name!r}" for name, count in self.incomplete.items())
            lines.append(f"Gaps, which are taken to be missing at random: {gaps}.")
        if self.robustness and self.interval_robustness:
            lines.append(
                f"To explain it away, a hidden cause must explain {self.robustness:.1%} of what is left of "
                "both cause and outcome."
            )
            if self.strongest:
                name, of_cause, of_outcome = self.strongest
                lines.append(
                    f"The strongest measured one, {name!r}, explains {of_cause:.1%} and {of_outcome:.1%}."
                )
        if self.unmatched > POOR_OVERLAP:
            lines.append(f"Overlap is poor: for {self.unmatched:.0%} of the cases, an arm is extrapolated.")
        if self.misfit > NOTABLE_MISFIT:
            lines.append("The regression misses a pattern in the outcome. The interval is wider for that.")
        if self.answers:
            lines.append("The answer depends on what comes first. The interval above spans these:")
        for answer in self.answers:
            arcs = ", ".join(f"{parent!r} -> {child!r}" for parent, child in answer.assuming)
            figures = "0" if answer.method == "reversed" else self._figures(answer.estimate, answer.interval)
            lines.append(f"  {f'if {arcs}' if arcs else 'otherwise'}: {figures}")
        return "\n".join(lines)

    def _figures(self, value: float, interval: tuple[float, float]) -> str:
        return f"{self.shown(value)} (95% interval {self.shown(interval[0])} to {self.shown(interval[1])})"
