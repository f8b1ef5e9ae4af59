"""Charts of why an answer holds and of what it depends on."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffbayes.analysis.hypotheses import as_engine
from diffbayes.analysis.tornado import Tornado, TornadoBar, tornado_bars
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Annotations, Label, Network
from diffbayes.plot.picture import Picture
from diffbayes.plot.style import (
    BLUE,
    GREY,
    INK,
    LABEL_SIZE,
    ORANGE,
    PALE_GREY,
    chart,
    house_style,
    label_beside,
)
from diffbayes.plot.text_layout import fitted
from diffbayes.plot.wording import NEGLIGIBLE_WEIGHT, cell_text, fine_percent, odds_factor

_LABEL_WIDTH = 250
_MIN_BARS_WIDTH = 320
_END_LABEL_WIDTH = 72


@house_style()
def weights(explanation: pd.DataFrame, *, most: int = 12) -> Picture:
    """The weight of evidence of the `most` weightiest findings, from the frame that `db.explain` gives."""
    if not {"target", "state"} <= getattr(explanation, "attrs", {}).keys() or "weight" not in explanation:
        raise TypeError("weights takes the frame that db.explain gives")
    shown = explanation.head(most)
    claim = f"{explanation.attrs['target']} = {explanation.attrs['state']}"
    labels = [_label(_setting(name, cell_text(value)), 2) for name, value in shown["value"].items()]
    title = f"What each finding does to the odds of {claim}"
    if len(shown) < len(explanation):
        title += f" ({len(shown)} of {len(explanation):,} findings)"
    figure, axes = _bar_chart(title, labels, "There are no findings.")
    if len(shown):
        exact = shown["weight"].to_numpy()
        longest = max(np.abs(exact[np.isfinite(exact)]).max(initial=0), math.log(1.5))
        lengths = exact.clip(-1.2 * longest, 1.2 * longest)
        bars = axes.barh(range(len(shown)), lengths, 0.6, color=np.where(exact > 0, BLUE, ORANGE))
        for at, (bar, weight) in enumerate(zip(bars, exact, strict=True)):
            label_beside(axes, (lengths[at], at), odds_factor(weight), to_right=weight > -NEGLIGIBLE_WEIGHT)
            if math.isinf(weight):
                bar.set(hatch="///", edgecolor="white", linewidth=0)
        _span(axes, 0, low := min(lengths.min(), 0), max(lengths.max(), low + longest, 0))
        for text, to_right in (("← against", False), ("for →", True)):
            label_beside(axes, (0, -0.85), text, to_right, color=GREY)
        axes.set_ylim(top=-1.2)
    return Picture(figure, title)


def tornado(
    engine: Engine | Network,
    target: Label,
    state: Label,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    factor: float = 2,
    most: int = 10,
) -> Picture:
    """The `most` table entries that P(target = state | evidence) depends on most.

    Each bar spans the exact answers with that entry's odds divided and multiplied by `factor`, while the rest
    of its column keeps its proportions. Entries of 0 and 1 stay as they are.
    """
    engine = as_engine(engine)
    found = tornado_bars(engine, target, state, Evidence(engine.net, evidence, likelihoods, do), factor, most)
    return draw_tornado(with_titles(found, engine.net.annotations))


def with_titles(found: Tornado, about: Annotations) -> Tornado:
    bars = [
        bar._replace(
            variable=about.shown(bar.variable),
            state=about.shown_state(bar.variable, bar.state),
            given=dict(map(about.shown_setting, bar.given.items())),
        )
        for bar in found.widest
    ]
    target, state = about.shown_setting((found.target, found.state))
    return found._replace(target=target, state=state, widest=bars)


@house_style()
def draw_tornado(found: Tornado) -> Picture:
    title = f"What the {fine_percent(found.answer)} for {found.target} = {found.state} depends on"
    labels = list(map(_entry_label, found.widest))
    figure, axes = _bar_chart(title, labels, "No entry between 0 and 1 has any effect on it.", extra=36)
    if found.widest:
        ends = np.array([[bar.lowered, bar.raised] for bar in found.widest])
        for column, verb, colour in ((0, "divided", ORANGE), (1, "multiplied", BLUE)):
            name = f"with the entry's odds {verb} by {found.factor:g}"
            lengths = ends[:, column] - found.answer
            axes.barh(range(len(ends)), lengths, 0.5, found.answer, color=colour, label=name)
        for at, (low, high) in enumerate(np.sort(ends)):
            label_beside(axes, (low, at), fine_percent(low), to_right=False)
            label_beside(axes, (high, at), fine_percent(high), to_right=True)
        _span(axes, found.answer, ends.min(), ends.max())
        figure.legend(loc="outside lower right", ncols=2, fontsize=LABEL_SIZE)
    return Picture(figure, title)


def _setting(variable: Label, state: Label) -> str:
    return f"{_isolated(variable)}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{_isolated(state)}"


def _isolated(name: Label) -> str:
    """A name that reads right to left would otherwise turn the figures after it round."""
    is_leftward = any(unicodedata.bidirectional(character) in ("R", "AL") for character in str(name))
    return f"{name}\N{LEFT-TO-RIGHT MARK}" if is_leftward else str(name)


def _label(text: str, lines: int) -> str:
    return fitted(text, _LABEL_WIDTH, LABEL_SIZE, lines)


def _entry_label(bar: TornadoBar) -> str:
    entry = _label(f"{fine_percent(bar.value)} for {_setting(bar.variable, bar.state)}", 2)
    given = ", ".join(_setting(*pair) for pair in bar.given.items())
    return f"{entry}\n{_label(bar.phrase.format(given), 3)}" if bar.phrase else entry


def _bar_chart(title: str, labels: Sequence[str], if_empty: str, extra: float = 30) -> tuple[Figure, Axes]:
    """Axes with one labelled row for each bar, the first on top."""
    row = 21 + 11.5 * max((label.count("\n") for label in labels), default=0)
    figure = chart(title, row * len(labels) + extra)
    axes = figure.add_subplot()
    if not labels:
        axes.set_axis_off()
        axes.text(0, 0.5, if_empty, va="center")
        return figure, axes
    axes.set_yticks(range(len(labels)), labels, size=LABEL_SIZE)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.set_xticks([])  # each bar has its own figures
    axes.spines[:].set_visible(False)
    for row_below in range(1, len(labels)):
        axes.axhline(row_below - 0.5, color=PALE_GREY, linewidth=0.6, zorder=0)
    return figure, axes


def _span(axes: Axes, origin: float, low: float, high: float) -> None:
    """Show the line that the bars start from, their ends from `low` to `high`, and the labels beyond."""
    axes.axvline(origin, color=INK, linewidth=0.9)
    margin = (high - low) * _END_LABEL_WIDTH / (_MIN_BARS_WIDTH - 2 * _END_LABEL_WIDTH)
    axes.set_xlim(low - margin, high + margin)
