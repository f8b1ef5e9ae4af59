"""Charts of why an answer holds and of what it depends on."""

import math
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffbayes.analysis.hypotheses import as_engine
from diffbayes.analysis.tornado import ParameterBar, Tornado, TornadoBar, tornado_bars
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import Annotations, Intervals, Label, Network
from diffbayes.plot.picture import Picture
from diffbayes.plot.quantities import Quantities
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
from diffbayes.plot.wording import NEGLIGIBLE_WEIGHT, cell_text, fine_percent, odds_factor, significant

_LABEL_WIDTH = 250
_MIN_BARS_WIDTH = 320
_END_LABEL_WIDTH = 72


@house_style()
def weights(explanation: pd.DataFrame, *, most: int = 12) -> Picture:
    """The weight of evidence of the `most` weightiest findings, from the frame that `db.explain` gives.

    For a number, the bars are what each finding adds to its mean.
    """
    if "mean" in getattr(explanation, "attrs", {}) and "shift" in explanation:
        shifts = explanation["shift"].head(most)
        is_time = shifts.dtype.kind == "m"
        shifts = shifts.dt.total_seconds() if is_time else shifts
        quantities = Quantities(Intervals([], kind="duration" if is_time else "number"), shifts.abs().max())
        findings = ((name, cell_text(value)) for name, value in explanation["value"].head(most).items())
        bars = list(zip(findings, shifts, strict=True))
        return draw_shifts(explanation.attrs["target"], bars, len(explanation), quantities)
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
        drawn = axes.barh(range(len(shown)), lengths, 0.6, color=np.where(exact > 0, BLUE, ORANGE))
        for at, (bar, weight) in enumerate(zip(drawn, exact, strict=True)):
            label_beside(axes, (lengths[at], at), odds_factor(weight), to_right=weight > -NEGLIGIBLE_WEIGHT)
            if math.isinf(weight):
                bar.set(hatch="///", edgecolor="white", linewidth=0)
        _span(axes, 0, low := min(lengths.min(), 0), max(lengths.max(), low + longest, 0))
        for text, to_right in (("← against", False), ("for →", True)):
            label_beside(axes, (0, -0.85), text, to_right, color=GREY)
        axes.set_ylim(top=-1.2)
    return Picture(figure, title)


@house_style()
def draw_shifts(
    target: Label, bars: Sequence[tuple[tuple[Label, Label], float]], count: int, quantities: Quantities
) -> Picture:
    """`bars` has some of `count` findings, each with its shift."""
    title = f"What each finding adds to the mean of {target}"
    if len(bars) < count:
        title += f" ({len(bars)} of {count:,} findings)"
    figure, axes = _bar_chart(
        title, [_label(_setting(*each), 2) for each, _ in bars], "There are no findings."
    )
    if bars:
        shifts = np.array([shift for _, shift in bars])
        axes.barh(range(len(bars)), shifts, 0.6, color=np.where(shifts > 0, BLUE, ORANGE))
        for at, shift in enumerate(shifts):
            label_beside(axes, (shift, at), quantities.shift(shift), to_right=shift >= 0)
        _span(axes, 0, min(shifts.min(), 0), max(shifts.max(), 0) if shifts.any() else 1)
    return Picture(figure, title)


def tornado(
    engine: Engine | Network,
    target: Label,
    state: Label = None,
    evidence: Findings = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    factor: float = 2,
    most: int = 10,
) -> Picture:
    """The `most` table entries and named parameters that P(target = state | evidence) depends on most.

    Each bar spans the exact answers with that entry's odds divided and multiplied by `factor`, while the rest
    of its column keeps its proportions. Entries of 0 and 1 stay as they are. A named parameter is moved by a
    tenth of itself. For a number, `state` is a range from `between`, or None for its mean.
    """
    engine = as_engine(engine)
    found = tornado_bars(engine, target, state, Evidence(engine.net, evidence, likelihoods, do), factor, most)
    return draw_tornado(with_titles(found, engine.net.annotations), answer_wording(found, engine.net), most)


def answer_wording(found: Tornado, net: Network) -> Callable[[float], str]:
    """For its answers: as probabilities, or as means with the digits that show how they move."""
    if found.state is not None or None in net.states[found.target]:
        return fine_percent
    ends = [end for bar in _widest(found) for end in (bar.lowered, bar.raised)]
    return Quantities(net.intervals.get(found.target, Intervals([])), np.ptp([found.answer, *ends])).text


def _widest(found: Tornado) -> list[ParameterBar | TornadoBar]:
    bars: list[ParameterBar | TornadoBar] = [*found.parameters, *found.widest]
    return sorted(bars, key=lambda bar: -np.ptp([bar.lowered, found.answer, bar.raised]))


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
def draw_tornado(found: Tornado, text: Callable[[float], str], most: int | None = None) -> Picture:
    subject = f"{text(found.answer)} for {found.target} = {found.state}"
    if text is not fine_percent:
        subject = f"mean of {found.target}, {text(found.answer)},"
    title = f"What the {subject} depends on"
    bars = _widest(found)[:most]
    labels = [_parameter_label(bar) if isinstance(bar, ParameterBar) else _entry_label(bar) for bar in bars]
    figure, axes = _bar_chart(title, labels, "No entry between 0 and 1 has any effect on it.", extra=36)
    if bars:
        ends = np.array([[bar.lowered, bar.raised] for bar in bars])
        for column, verb, moved, colour in (
            (0, "divided", "lowered", ORANGE),
            (1, "multiplied", "raised", BLUE),
        ):
            name = f"with the entry's odds {verb} by {found.factor:g}"
            if found.parameters:
                name = f"{moved} (an entry's odds {verb} by {found.factor:g})" if found.widest else moved
            lengths = ends[:, column] - found.answer
            axes.barh(range(len(ends)), lengths, 0.5, found.answer, color=colour, label=name)
        for at, (low, high) in enumerate(np.sort(ends)):
            label_beside(axes, (min(low, found.answer), at), text(low), to_right=False)
            label_beside(axes, (max(high, found.answer), at), text(high), to_right=True)
        _span(axes, found.answer, min(ends.min(), found.answer), max(ends.max(), found.answer))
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


def _parameter_label(bar: ParameterBar) -> str:
    value, low, high = (significant(each, bar.digits) for each in (bar.value, bar.low, bar.high))
    return f"{_label(_setting(bar.name, value), 2)}\nfrom {low} to {high}"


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
