"""What a page tells of the frame of `explain`, for a network's case and for a classifier's row alike."""

from typing import NamedTuple

import pandas as pd

from diffbayes import plot
from diffbayes.network import Annotations, Label
from diffbayes.plot.wording import NEGLIGIBLE_WEIGHT, Chance, cell_text


class Reason(NamedTuple):
    finding: tuple[Label, str]
    weight: float
    without: Chance


class Reasons:
    """`every` finding, the `weightiest` on each side, and a `chart` of up to `most` if any has weight."""

    def __init__(self, why: pd.DataFrame, most: int, about: Annotations | None = None) -> None:
        column = f"without:{why.attrs['state']}"
        rests = why.filter(regex="^without:").drop(columns=column).sum(axis=1)
        why = why if about is None else _with_titles(why, about)
        findings = [(variable, cell_text(value)) for variable, value in why["value"].items()]
        self.every = list(map(Reason, findings, why["weight"], map(Chance, why[column], rests)))
        telling = [reason for reason in self.every if abs(reason.weight) >= NEGLIGIBLE_WEIGHT]
        opposed = [reason for reason in telling if (reason.weight > 0) != (telling[0].weight > 0)]
        self.weightiest = telling[:1] + opposed[:1]
        bars = most if len(why) <= most else min(most, len(telling))
        self.chart = plot.weights(why, most=bars) if telling else None


def _with_titles(why: pd.DataFrame, about: Annotations) -> pd.DataFrame:
    titled = why.set_axis(pd.Index(map(about.shown, why.index), dtype=object, tupleize_cols=False))
    values = [about.shown_state(variable, value) for variable, value in why["value"].items()]
    titled["value"] = pd.Series(values, titled.index, dtype=object)
    target, state = about.shown_setting((why.attrs["target"], why.attrs["state"]))
    titled.attrs = {**why.attrs, "target": target, "state": state}
    return titled
