"""What a page tells of the frame of `explain`, for a network's case and for a classifier's row alike."""

from typing import NamedTuple

import pandas as pd

from diffbayes import plot
from diffbayes.network import Label
from diffbayes.plot.wording import NEGLIGIBLE_WEIGHT, Chance, cell_text


class Reason(NamedTuple):
    finding: tuple[Label, str]
    weight: float
    without: Chance


class Reasons:
    """`every` finding, the `weightiest` on each side, and a `chart` of up to `most` if any has weight."""

    def __init__(self, why: pd.DataFrame, most: int) -> None:
        column = f"without:{why.attrs['state']}"
        rests = why.filter(regex="^without:").drop(columns=column).sum(axis=1)
        findings = [(variable, cell_text(value)) for variable, value in why["value"].items()]
        self.every = list(map(Reason, findings, why["weight"], map(Chance, why[column], rests)))
        telling = [reason for reason in self.every if abs(reason.weight) >= NEGLIGIBLE_WEIGHT]
        opposed = [reason for reason in telling if (reason.weight > 0) != (telling[0].weight > 0)]
        self.weightiest = telling[:1] + opposed[:1]
        bars = most if len(why) <= most else min(most, len(telling))
        self.chart = plot.weights(why, most=bars) if telling else None
