"""A number's histogram, with its mean and its middle 90% marked below it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from diffbayes.inference import Posterior
from diffbayes.inference.numeric.histogram import Bars
from diffbayes.inference.numeric.histogram import histogram as bars_of
from diffbayes.network import Label, Network
from diffbayes.plot.picture import Picture
from diffbayes.plot.quantities import Quantities
from diffbayes.plot.style import BLUE, CHART_WIDTH, GREY, INK, LABEL_SIZE, PALE_BLUE, TEXT_SIZE, house_style
from diffbayes.plot.text_layout import fitted, text_width
from diffbayes.plot.wording import fine_percent

UNSETTLED = "did not settle"
AXIS_HEIGHT = 19
_NAMED_TAIL = 0.01
_MAX_NAMED_POINTS = 3
_LEAST_HEIGHT = 0.4  # of the bars, beside a point that has far more probability
_SHARED_AXIS = 8  # times as wide as a histogram, at most
_CHART_BARS = 60
_CHART_HEIGHT = 90
_ROW = 15
_MARGIN = 10


def is_number(net: Network, variable: Label, most_states: int) -> bool:
    """Whether a histogram suits it. A few intervals, within which nothing is known, say more as states."""
    if (intervals := net.intervals.get(variable)) is None:
        return False
    return variable in net._numeric or intervals.quantiles is not None or len(intervals) > most_states


class Frame(NamedTuple):
    left: float
    bottom: float
    width: float
    height: float
    """Of the bars. The axis takes `AXIS_HEIGHT` below them."""


@dataclass(frozen=True)
class Number:
    """What is shown of one variable."""

    bars: Bars
    quantities: Quantities

    @classmethod
    def of(cls, posterior: Posterior, variable: Label, most: int = 30) -> "Number":
        bars = bars_of(posterior, variable, most)
        return cls(bars, Quantities.of(posterior.net.intervals[variable], bars))

    @property
    def is_lost(self) -> bool:
        """Whether its errors have no bound, so that its bars mean nothing."""
        return not self.bars.settled and math.isnan(self.bars.median.value)

    @property
    def span(self) -> tuple[float, float] | None:
        """Of the axis. None if there is only one value, or none that is known."""
        values = [*self.bars.edges, *self.bars.points]
        return (min(values), max(values)) if len(values) > 1 and not self.is_lost else None

    def figure(self, name: str) -> str:
        """The "mean", the "median", or the "low" or "high" end of the middle 90%."""
        return self.quantities.estimate(getattr(self.bars, name))

    def rows(self, longest: float = 18) -> list[tuple[str, str]]:
        """Its figures, and the probabilities that the bars do not show. A longer interval takes two rows."""
        bars = self.bars
        text = self.quantities.text
        estimate = self.quantities.estimate
        in_full = replace(self.quantities, least_digits=6).text
        if self.is_lost:
            return [("mean", "?")]
        if self.span is None and bars.points:
            return [("always", in_full(*bars.points))]
        is_skewed = math.isnan(bars.mean.value) or max(bars.below, bars.above) >= _NAMED_TAIL
        figures = {"mean": bars.mean} | ({"median": bars.median} if is_skewed else {})
        rows = [(name, estimate(found)) for name, found in figures.items() if not math.isnan(found.value)]
        low, high = map(estimate, (bars.low, bars.high))
        if not math.isnan(bars.low.value + bars.high.value) and low != high:
            is_short = len(low + high) <= longest
            rows += [("90%", f"{low} to {high}")] if is_short else [("90% from", low), ("to", high)]
        likeliest = sorted(bars.points, key=bars.points.__getitem__)[-_MAX_NAMED_POINTS:]
        rows += [(f"exactly {in_full(x)}", fine_percent(bars.points[x])) for x in sorted(likeliest)]
        for side, mass, end in (("below", bars.below, 0), ("above", bars.above, -1)):
            if mass >= _NAMED_TAIL and len(bars.edges):
                # Whole numbers end half a unit from the edge of their bar.
                edge = bars.edges[end] + (end + 0.5) * self.quantities.intervals.whole
                rows.append((f"{side} {text(edge)}", fine_percent(mass)))
        return rows

    def draw(self, axes: Axes, frame: Frame, size: float, span: tuple[float, float] | None = None) -> None:
        """On axes that count in points. `size` is that of the labels."""
        if (span := span or self.span) is None:
            return
        bars = self.bars
        low, high = span

        def place(values: object) -> np.ndarray:
            return frame.left + frame.width * ((np.array(values) - low) / (high - low)).clip(0, 1)

        def line(xs: object, ys: object, colour: str, width: float, **style: object) -> None:
            style = {"color": colour, "linewidth": width, "solid_capstyle": "butt", "clip_on": False, **style}
            axes.add_artist(Line2D(place(xs), frame.bottom + np.array(ys))).set(**style)

        heaviest = max([*bars.masses, *bars.points.values()])
        if bars.masses.any():
            densities = bars.masses / np.diff(bars.edges)
            tallest = frame.height * max(bars.masses.max() / heaviest, _LEAST_HEIGHT)
            heights = np.array([0, *(tallest * densities / densities.max()).repeat(2), 0])
            outline = np.column_stack([place(bars.edges.repeat(2)), frame.bottom + heights])
            axes.add_artist(
                Polygon(outline, facecolor=PALE_BLUE, edgecolor=BLUE, linewidth=0.5, clip_on=False)
            )
        for value, mass in bars.points.items():
            line(
                [value] * 2, [0, frame.height * mass / heaviest], BLUE, 1.4, marker="o", markevery=[1], ms=2.5
            )
        line(span, [0, 0], GREY, 0.6)
        if not math.isnan(bars.low.value + bars.high.value):
            line([bars.low.value, bars.high.value], [-4.5, -4.5], INK, 1.2)
        if low <= bars.mean.value <= high:
            line([bars.mean.value], [-4.5], INK, 0, marker="o", ms=4)
        for value, (middle, label) in self._labels(frame.width, span, size).items():
            line([value] * 2, [0, -2], GREY, 0.6)
            axes.text(frame.left + middle, frame.bottom - 8 - size, label, size=size, color=GREY, ha="center")

    def _labels(self, width: float, span: tuple[float, float], size: float) -> dict[float, tuple[float, str]]:
        """Round values, as many as have room, each with its label and the place of that."""
        fitting = {}
        for most in range(2, 9):
            ticks = self.quantities.ticks(*span, most)
            halves = np.array([text_width(label, size) / 2 for label in ticks.values()])
            middles = (width * (np.array([*ticks]) - span[0]) / (span[1] - span[0])).clip(
                halves - 2, width - halves + 2
            )
            labels = list(zip(ticks, zip(middles.tolist(), ticks.values(), strict=True), strict=True))
            if (np.diff(middles) - halves[1:] - halves[:-1] >= 1.5 * size).all():
                fitting = dict(labels)
            elif len(fitting) < 2 and middles[-1] - middles[0] - halves[0] - halves[-1] >= size:
                fitting = dict([labels[0], labels[-1]])
        return fitting

    @house_style()
    def thumbnail(self) -> Picture:
        """For a table's cell."""
        frame = Frame(0, 0, 130, 24)
        figure, axes = _sheet()
        self.draw(axes, frame, 7.5)
        _trim(figure, axes, -5, frame.width + 5, -AXIS_HEIGHT, frame.height + 3)
        return Picture(figure, f"A histogram: {_in_words(self)}")


def _sheet() -> tuple[Figure, Axes]:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    return figure, axes


def _trim(figure: Figure, axes: Axes, left: float, right: float, bottom: float, top: float) -> None:
    """To these bounds, so that the axes count in points."""
    axes.set(xlim=(left, right), ylim=(bottom, top))
    figure.set_size_inches((right - left) / 72, (top - bottom) / 72)


@house_style()
def histogram(posterior: Posterior, variable: Label, *, before: Posterior | None = None) -> Picture:
    """The distribution of a number or an interval variable, and below it that in the posterior `before`.

    >>> import diffbayes as db
    >>> histogram(db.Engine(db.BayesNet({"x": []}, {"x": "normal(5, 2)"})).query(), "x")
    <Picture: The distribution of x: mean 5; 90% 1.71 to 8.29>
    """
    if not isinstance(posterior, Posterior) or not isinstance(before, Posterior | None):
        raise TypeError("a histogram is drawn from a posterior, as `engine.query` gives it")
    v = posterior._target(variable)
    if v not in posterior.net.intervals:
        raise ValueError(f"{v!r} has states and no numbers; plot.network draws those")
    answers = {"": posterior} if before is None else {"With the findings: ": posterior, "Before: ": before}
    numbers = {lead: Number.of(answer, v, _CHART_BARS) for lead, answer in answers.items()}
    spans = np.array([number.span for number in numbers.values() if number.span]).reshape(-1, 2)
    is_shared = len(spans) > 1 and np.ptp(spans) <= _SHARED_AXIS * np.diff(spans).min()

    width = CHART_WIDTH - 2 * _MARGIN
    figure, axes = _sheet()
    title = f"The distribution of {posterior.net.annotations.shown(v)}"
    y = -TEXT_SIZE - 6.0
    axes.text(0, y, fitted(title, width, TEXT_SIZE + 1, bold=True), size=TEXT_SIZE + 1, weight="bold")
    for lead, number in numbers.items():
        for text in fitted(lead + _in_words(number), width, LABEL_SIZE, lines=3).split("\n"):
            y = y - _ROW - 3
            axes.text(0, y, text, size=LABEL_SIZE)
        if number.span:
            frame = Frame(0, y - 8 - _CHART_HEIGHT, width, _CHART_HEIGHT)
            number.draw(axes, frame, LABEL_SIZE - 1, (spans.min(), spans.max()) if is_shared else None)
            y = frame.bottom - AXIS_HEIGHT - 4
    key = "The height is the probability density. The dot marks the mean, and the line the middle 90%."
    if any(number.bars.points and len(number.bars.edges) for number in numbers.values()):
        y -= _ROW
        of_pins = "A pin is a single value. The bars beside it are enlarged, if need be."
        axes.text(0, y, of_pins, size=LABEL_SIZE - 1, color=GREY)
    axes.text(0, y - _ROW, key, size=LABEL_SIZE - 1, color=GREY)
    _trim(figure, axes, -_MARGIN, width + _MARGIN, y - _ROW - _MARGIN, 0)
    return Picture(figure, f"{title}: {_in_words(next(iter(numbers.values())))}")


def _in_words(number: Number) -> str:
    parts = [f"{name}{':' if value.endswith('%') else ''} {value}" for name, value in number.rows(math.inf)]
    return "; ".join(parts if number.bars.settled else [*parts, UNSETTLED])
