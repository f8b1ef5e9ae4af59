"""What a page tells of the frame of `explain`, for a network's case and for a classifier's row alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from diffbayes import plot
from diffbayes.inference import Evidence, Posterior
from diffbayes.inference.figures import Figure
from diffbayes.network import Label
from diffbayes.plot.quantities import Quantities, shown_finding
from diffbayes.plot.reasons import draw_shifts
from diffbayes.plot.wording import NEGLIGIBLE_WEIGHT, Chance, cell_text

_NEGLIGIBLE_SHIFT = 0.005  # in standard deviations


class Reason(NamedTuple):
    finding: tuple[Label, str]
    weight: float
    without: Chance


class Reasons:
    """`every` finding, the `weightiest` on each side, and a `chart` of up to `most` if any has weight."""

    def __init__(self, why: pd.DataFrame, most: int, case: Evidence | None = None) -> None:
        column = f"without:{why.attrs['state']}"
        rests = why.filter(regex="^without:").drop(columns=column).sum(axis=1)
        why = why if case is None else _with_titles(why, case)
        findings = [(variable, cell_text(value)) for variable, value in why["value"].items()]
        self.every = list(map(Reason, findings, why["weight"], map(Chance, why[column], rests)))
        telling = [reason for reason in self.every if abs(reason.weight) >= NEGLIGIBLE_WEIGHT]
        opposed = [reason for reason in telling if (reason.weight > 0) != (telling[0].weight > 0)]
        self.weightiest = telling[:1] + opposed[:1]
        bars = most if len(why) <= most else min(most, len(telling))
        self.chart = plot.weights(why, most=bars) if telling else None


class Shift(NamedTuple):
    finding: tuple[Label, Label]
    shift: float
    without: float


class Shifts:
    """As `Reasons`, for what the findings do to the mean of a number."""

    def __init__(self, why: pd.DataFrame, most: int, case: Evidence, posterior: Posterior) -> None:
        target = why.attrs["target"]
        mean, std = (posterior._estimate(target, Figure(kind), is_quiet=True)[0] for kind in ("mean", "std"))
        intervals = case.net.intervals[target]
        means = [intervals.number(each) for each in why["without:mean"]]
        self.every = [
            Shift(shown_finding(case, *finding), mean - without, without)
            for finding, without in zip(why["value"].items(), np.array(means, float).tolist(), strict=True)
        ]
        self.importance = {
            v: abs(each.shift) / (std or 1) for v, each in zip(why.index, self.every, strict=True)
        }
        least = _NEGLIGIBLE_SHIFT * min(std, abs(mean))  # a rare loss has a mean far below its spread
        telling = [each for each in self.every if abs(each.shift) > max(least, 1e-9 * std)]
        opposed = [each for each in telling if (each.shift > 0) != (telling[0].shift > 0)]
        self.weightiest = telling[:1] + opposed[:1]
        self.quantities = Quantities(intervals, abs(telling[0].shift) if telling else std)
        name = case.net.annotations.shown(target)
        bars = [(each.finding, each.shift) for each in telling[:most]]
        self.chart = draw_shifts(name, bars, len(why), self.quantities) if telling else None


def _with_titles(why: pd.DataFrame, case: Evidence) -> pd.DataFrame:
    shown = [shown_finding(case, *finding) for finding in why["value"].items()]
    titled = why.set_axis(pd.Index([name for name, _ in shown], dtype=object, tupleize_cols=False))
    titled["value"] = pd.Series([value for _, value in shown], titled.index, dtype=object)
    target, state = case.net.annotations.shown_setting((why.attrs["target"], why.attrs["state"]))
    titled.attrs = {**why.attrs, "target": target, "state": state}
    return titled
