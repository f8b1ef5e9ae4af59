"""A network, with each variable's probabilities as bars in its box, or a number's as a histogram."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from diffbayes.analysis.hypotheses import as_engine
from diffbayes.errors import counted
from diffbayes.graph.equivalence import Arc
from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, Targets
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.network import BayesNet, InfluenceDiagram, Label, Network
from diffbayes.network.display import likeliest
from diffbayes.plot.histograms import AXIS_HEIGHT, UNSETTLED, Frame, Number, is_number
from diffbayes.plot.layout import Layout, Line, arrange, neighbourhood
from diffbayes.plot.picture import Picture
from diffbayes.plot.quantities import given_text
from diffbayes.plot.style import BLUE, GREY, INK, ORANGE, PALE_BLUE, PALE_GREY, PALE_ORANGE, house_style
from diffbayes.plot.text_layout import fitted, text_width
from diffbayes.plot.wording import chances, estimated_percent, fine_percent, percent

if TYPE_CHECKING:
    from diffbayes.analysis.dependence import Dependence

_MAX_DRAWN_WHOLE = 40
_NEIGHBOURHOOD = 20
_MAX_STATES = 5
_MAX_STATES_OF_TARGET = 10
_SIZE = 9
_ROW = 13
_PAD = 5
_MARGIN = 8
_NARROWEST = 78
_WIDEST_NAME = 140
_WIDEST_STATE = 96
_BARS_WIDTH = 124
_BARS_HEIGHT = 30
_SIGNS = {1: ("+", BLUE), -1: ("\N{MINUS SIGN}", "#b45f06"), 0: ("", GREY)}  # an orange that can be read
_OF_EFFECTS = (
    "on an arc: its effect, in standard deviations; + raises, \N{MINUS SIGN} lowers, no sign: neither"
)
_LABEL_PLACES = (0.5, 0.35, 0.65, 0.2, 0.8, 0.1, 0.9)  # along a line, in the order in which they are tried


class _Look(NamedTuple):
    meaning: str
    head: str
    name: str
    body: str
    border: str
    border_width: float


_PLAIN = _Look("", PALE_GREY, INK, "white", GREY, 0.7)
_TARGET = _Look("target", BLUE, "white", "white", BLUE, 2)
_FINDING = _Look("finding", ORANGE, "black", PALE_ORANGE, INK, 1.2)
_INTERVENTION = _Look("intervention", INK, "white", PALE_GREY, INK, 1.2)


class Stroke(NamedTuple):
    width: float
    is_dashed: bool
    colour: str = GREY
    opacity: float = 1.0
    label: str = ""


class _Row(NamedTuple):
    text: str  # centred, if it has no figure
    figure: str = ""
    bar: float | None = None
    ends: str = ""  # of the figure's interval


@dataclass(frozen=True)
class _Box:
    name: list[str]  # in lines
    look: _Look
    given: list[_Row]
    number: Number | None
    rows: list[_Row]
    footnotes: list[str]

    @property
    def histogram_height(self) -> float:
        return 4 + _BARS_HEIGHT + AXIS_HEIGHT if self.number and self.number.span else 0

    @property
    def head_height(self) -> float:
        return _ROW * len(self.name) + 3

    @property
    def size(self) -> tuple[float, float]:
        widths = [text_width(line, _SIZE, bold=True) for line in self.name]
        widths += [
            text_width(f"{row.text}   {row.figure} {row.ends}".rstrip(), _SIZE)
            for row in self.given + self.rows
        ]
        widths += [text_width(line, _SIZE - 1) for line in self.footnotes]
        rows = len(self.given) + len(self.rows) + len(self.footnotes)
        width = max(_BARS_WIDTH if self.histogram_height else _NARROWEST, max(widths) + 2 * _PAD)
        return width, self.head_height + self.histogram_height + (_ROW * rows + 4 if rows else 0)


@house_style()
def network(
    net: Network | Engine | Posterior,
    evidence: Findings = None,
    targets: Targets = None,
    *,
    likelihoods: Likelihoods = None,
    do: Interventions = None,
    most: int | None = None,
    bars: bool = True,
    strengths: pd.DataFrame | None = None,
) -> Picture:
    """The network with each variable's posterior as bars, and the findings and `targets` marked.

    A number is a histogram, with its mean and its middle 90%.

    Give a network or an engine and the `evidence`, or else a posterior. Without `bars` nothing is computed.
    The arcs that `do` cuts are left out. The network's titles and positions are used where it has them.
    An arc whose direction is undecided is dashed. With the `strengths` of `arc_strength`, weak arcs are thin.
    Of a network with regressions, each arc shows the sign and the size of its effect, and a weak one is pale.

    Up to 40 variables are drawn whole. Of more, 20 are shown: the targets, their neighbours, and the paths to
    the findings that come first in `evidence`. `most` takes the place of both numbers.

    >>> import diffbayes as db
    >>> network(db.examples.asia(), {"smoke": "yes", "xray": "yes"}, "lung")
    <Picture: A network of 8 variables, 2 of them observed>
    """
    source = net
    net = net.net if isinstance(net, Engine | Posterior) else net
    if isinstance(net, InfluenceDiagram):
        raise TypeError("an influence diagram is drawn by plot.diagram")
    if not isinstance(net, Network):
        raise TypeError(f"only a network, an engine or a posterior can be drawn, not {type(net).__name__}")
    if isinstance(source, Posterior) and (evidence is not None or likelihoods or do):
        raise ValueError("a posterior has its own evidence; name the targets with targets=")
    if not net.variables:
        raise ValueError("the network has no variables to draw")
    if most is not None and most < 1:
        raise ValueError(f"`most` must be at least 1, not {most}")
    if isinstance(evidence, str | list):
        raise TypeError("`evidence` must map variables to states; name the targets with targets=")
    case = Evidence(net, source.evidence if isinstance(source, Posterior) else evidence, likelihoods, do)
    if isinstance(source, Posterior):
        case.numbers |= source._numbers
        case.ranges |= source._ranges or {}
    findings = dict.fromkeys(case.variables)
    marked = [] if targets is None else net._named(targets)
    if isinstance(source, Posterior) and not marked and len(source) < len(net.variables):
        marked = list(source)

    neighbours = net.neighbours
    shown = set(net.variables)
    if len(shown) > (most or _MAX_DRAWN_WHOLE):
        centres = marked or list(findings)[:1] or [max(net.variables, key=lambda v: len(neighbours[v]))]
        shown = neighbourhood(neighbours, centres, list(findings), most or _NEIGHBOURHOOD)
    places = {v: at for at, v in enumerate(filter(shown.__contains__, net.variables))}

    posterior = source if bars and isinstance(source, Posterior) else None
    if bars and not isinstance(source, Posterior):
        posterior = as_engine(source).query(case, list(places))
    unsettled = posterior.unsettled_variables() if isinstance(posterior, NumericPosterior) else []
    boxes = [
        _box(v, case, posterior, v in marked, sum(u not in shown for u in neighbours[v]), v not in unsettled)
        for v in places
    ]
    drawn = [link for link in net.links if {*link} <= shown and link[1] not in case.intervened]
    links = [(places[one], places[other]) for one, other in drawn]
    effects = _effects(net, drawn)
    strokes = _strokes(drawn, net.undecided if isinstance(net, BayesNet) else (), strengths, effects)
    positions = [net.annotations[v].position for v in places] if len(shown) == len(net.variables) else []
    layout = arrange(
        [box.size for box in boxes], links, isinstance(net, BayesNet), positions, has_labels=bool(effects)
    )

    total = len(net.variables)
    hidden_findings = len(findings.keys() - shown)
    caption = f"{len(shown):,} of {total:,} variables" if len(shown) < total else ""
    if hidden_findings:
        caption += f"; {hidden_findings:,} of the {len(findings):,} findings lie outside"
    description = f"A network of {total:,} variables, {len(findings):,} of them observed"
    if caption:
        description += f". Shown: {caption}"
    keys = ["dashed: direction undecided"] if any(stroke.is_dashed for stroke in strokes) else []
    keys += [] if strengths is None else [f"{'pale' if effects else 'thin'}: seldom found in resamples"]
    if any(row.ends for box in boxes for row in box.rows):
        keys += ["in brackets: 95% interval, given the graph"]
    if posterior is not None and not posterior.exact:
        keys += [f"approximate: {_accuracy(posterior, [v for v in places if v in posterior])}"]
    captions = ["; ".join(filter(None, [caption, *keys])), *([_OF_EFFECTS] if effects else [])]
    return Picture(_draw(boxes, layout, strokes, captions), description)


def _accuracy(posterior: Posterior, variables: list[Label]) -> str:
    if not posterior.reliable:
        return "too poor to trust"
    if isinstance(posterior, NumericPosterior):
        return "± marks an error that reaches the digits shown"
    return f"errors up to {max((max(posterior.error(v).values()) for v in variables), default=0.0):.2g}"


def _effects(net: Network, links: Sequence[Arc]) -> dict[Arc, "Dependence"]:
    if not getattr(net, "regressions", None):
        return {}
    from diffbayes.analysis.dependence import Dependences  # which loads SciPy

    return {link: found(*link) for link in links} if (found := Dependences.of(net)) else {}


def _strokes(
    links: Sequence[Arc],
    undecided: Collection[Arc],
    strengths: pd.DataFrame | None,
    effects: Mapping[Arc, "Dependence"],
) -> list[Stroke]:
    found = {}
    if strengths is not None:
        found = {(u, v): s for u, v, s in strengths[["parent", "child", "strength"]].itertuples(index=False)}
    strokes = []
    for link in links:
        strength = 1.0 if strengths is None else found.get(link, 0.0) ** 2
        if effect := effects.get(link):
            sign, colour = _SIGNS[effect.sign]
            width = 0.5 + 2.5 * min(effect.size, 1)
            strokes.append(
                Stroke(width, link in undecided, colour, 0.25 + 0.75 * strength, f"{sign}{effect.size:.2f}")
            )
        else:
            strokes.append(Stroke(0.9 if strengths is None else 0.25 + 1.35 * strength, link in undecided))
    return strokes


def _box(
    variable: Label,
    case: Evidence,
    posterior: Posterior | None,
    is_target: bool,
    hidden: int,
    is_settled: bool,
) -> _Box:
    look = _TARGET if is_target else _PLAIN
    about = case.net.annotations
    if variable in case.variables:
        look = _INTERVENTION if variable in case.intervened else _FINDING
    text = given_text(case, variable)
    if variable in case.observed:
        text = f"= {text or about.shown_state(variable, case.observed[variable])}"
    lines = 2 if variable in case.ranges else 1
    given = [_Row(line) for line in fitted(text, _WIDEST_NAME, _SIZE, lines).split("\n")] if text else []
    number = None
    rows = list[_Row]()
    footnotes = list[str]()
    if posterior is not None and variable in posterior and variable not in case.observed:
        most = _MAX_STATES_OF_TARGET if is_target else _MAX_STATES
        if is_number(case.net, variable, most):
            number = Number.of(posterior, variable)
            rows = [_Row(*row) for row in number.rows()]
            has_mean = is_target and rows and rows[0].text == "mean"
            if has_mean and (ends := posterior._shown_intervals(variable, of_mean=True)):
                mean, low, high = map(number.quantities.text, (number.bars.mean.value, *ends["mean"]))
                rows[0] = _Row("mean", mean, ends=f"({low} to {high})")
        else:
            rows = _state_rows(posterior, variable, most, is_target)
        footnotes += [] if is_settled else [UNSETTLED]
    footnotes += [f"+ {counted(hidden, 'neighbouring variable')}"] if hidden else []
    name = fitted(about.shown(variable), _WIDEST_NAME, _SIZE, lines=2, bold=True).split("\n")
    return _Box(name, look, given, number, rows, footnotes)


def _state_rows(posterior: Posterior, variable: Label, most: int, is_target: bool) -> list[_Row]:
    """With the digits of a rare event, where such an event may be the point."""
    net = posterior.net
    own = chances(posterior[variable])
    errors = posterior.error(variable)
    named, rest = likeliest(posterior[variable], most)
    intervals = posterior._shown_intervals(variable) if is_target else {}
    rows = []
    for state, p in named.items():
        figure = fine_percent(*own[state]) if is_target else percent(p)
        if isinstance(posterior, NumericPosterior) and not intervals:
            figure = estimated_percent(own[state], errors[state])
        ends = f"({' to '.join(map(percent, intervals[state]))})" if intervals else ""
        name = fitted(net.annotations.shown_state(variable, state), _WIDEST_STATE, _SIZE)
        rows.append(_Row(name, figure, p, ends))
    return [*rows, _Row(f"({len(rest):,} others)", percent(sum(rest)), sum(rest))] if rest else rows


def _draw(boxes: Sequence[_Box], layout: Layout, strokes: Sequence[Stroke], captions: list[str]) -> Figure:
    caption, *below = captions
    key = [look for look in (_TARGET, _FINDING, _INTERVENTION) if any(box.look is look for box in boxes)]
    key_widths = [text_width(look.meaning, _SIZE) + 30 for look in key]
    width = max(
        layout.width, sum(key_widths) + text_width(caption, _SIZE), *(text_width(x, _SIZE) for x in below)
    )
    left = (layout.width - width) / 2
    bottom = -24 if key or caption else -10 if below else 0
    figure, axes = canvas(layout, strokes, width, bottom - (_ROW + 1) * len(below))
    _label_lines(axes, layout.lines, strokes)
    for at, line in enumerate(below):
        _write(axes, left, bottom - 2 - (_ROW + 1) * at, line)
    for box, centre in zip(boxes, layout.centres, strict=True):
        _draw_box(axes, box, centre)
    for look, room in zip(key, key_widths, strict=True):
        _fill(axes, left, bottom + 11, 11, 11, look.head)
        _write(axes, left + 16, bottom + 12, look.meaning)
        left += room
    _write(axes, left, bottom + 12, caption)
    return figure


def canvas(layout: Layout, strokes: Sequence[Stroke], width: float, bottom: float) -> tuple[Figure, Axes]:
    """A figure with the layout's lines, centred in this `width`, and with room down to `bottom`."""
    left = (layout.width - width) / 2
    figure = Figure(((width + 2 * _MARGIN) / 72, (layout.height - bottom + 2 * _MARGIN) / 72))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set(xlim=(left - _MARGIN, left + width + _MARGIN), ylim=(bottom - _MARGIN, layout.height + _MARGIN))
    for line, stroke in zip(layout.lines, strokes, strict=True):
        _draw_line(axes, line, stroke)
    return figure, axes


def _draw_line(axes: Axes, line: Line, stroke: Stroke) -> None:
    path = Path(line.curve, [Path.MOVETO] + [Path.CURVE4] * (len(line.curve) - 1))
    style: dict[str, Any] = {
        "color": stroke.colour,
        "alpha": None if stroke.opacity == 1 else stroke.opacity,
        "clip_on": False,
    }
    patch = PathPatch(path, fill=False, linewidth=stroke.width, **style)
    dashes = tuple(np.array([4, 2.5]) / max(stroke.width, 1))  # Matplotlib multiplies them by the width
    axes.add_artist(patch).set(linestyle=(0, dashes) if stroke.is_dashed else "solid")
    if line.tip is not None:
        base = line.curve[-1]
        wing = (line.tip - base)[::-1] * [0.36, -0.36] * max(stroke.width / 1.8, 1)
        head = [line.tip, base + wing, base - wing]
        axes.add_artist(Polygon(head, linewidth=0.5, **style))


def _label_lines(axes: Axes, lines: Sequence[Line], strokes: Sequence[Stroke]) -> None:
    """The widest first, each where it covers no other label. One without room is left out."""
    taken = np.empty((0, 2))
    for line, stroke in sorted(zip(lines, strokes, strict=True), key=lambda pair: -pair[1].width):
        points = line.along(_LABEL_PLACES) if stroke.label else ()
        for point in points:
            if (np.abs(taken - point) > (24, 10)).any(axis=1).all():
                taken = np.vstack([taken, point])
                ground = {"facecolor": "white", "linewidth": 0, "pad": 0.4}
                axes.text(
                    point[0],
                    point[1],
                    stroke.label,
                    size=7.5,
                    color=stroke.colour,
                    ha="center",
                    va="center",
                    bbox=ground,
                )
                break


def _draw_box(axes: Axes, box: _Box, centre: np.ndarray) -> None:
    width, height = box.size
    look = box.look
    left = centre[0] - width / 2
    top = centre[1] + height / 2
    _fill(axes, left, top, width, height, look.body)
    _fill(axes, left, top, width, box.head_height, look.head)
    for at, line in enumerate(box.name):
        _write(axes, centre[0], top - 1.5 - _ROW * at, line, ha="center", weight="bold", color=look.name)
    y = top - box.head_height - 2
    y = _draw_rows(axes, box.given, left, y, width)
    if box.number:
        frame = Frame(left + _PAD + 1, y - 4 - _BARS_HEIGHT, width - 2 * _PAD - 2, _BARS_HEIGHT)
        box.number.draw(axes, frame, _SIZE - 2)
    y = _draw_rows(axes, box.rows, left, y - box.histogram_height, width)
    for at, line in enumerate(box.footnotes):
        style = {"color": INK, "weight": "bold"} if line == UNSETTLED else {"color": GREY}
        _write(axes, centre[0], y - _ROW * at, line, _SIZE - 1, ha="center", style="italic", **style)
    border = Rectangle((left, top), width, -height, fill=False, color=look.border, clip_on=False)
    axes.add_artist(border).set(linewidth=look.border_width)


def _draw_rows(axes: Axes, rows: Sequence[_Row], left: float, top: float, width: float) -> float:
    """Gives the height at which they end."""
    for text, figure, bar, ends in rows:
        if bar is not None:
            _fill(axes, left + 2, top - 0.75, (width - 4) * bar, _ROW - 1.5, PALE_BLUE)
        if figure:
            _write(axes, left + _PAD, top, text)
            _write(axes, left + width - _PAD, top, f"{figure} {ends}".rstrip(), ha="right")
        else:
            _write(axes, left + width / 2, top, text, ha="center")
        top -= _ROW
    return top


def _fill(axes: Axes, left: float, top: float, width: float, height: float, colour: str) -> None:
    axes.add_artist(Rectangle((left, top), width, -height, facecolor=colour, linewidth=0, clip_on=False))


def _write(axes: Axes, x: float, top: float, text: str, size: float = _SIZE, **style: Any) -> None:
    """One line of text in the row below `top`."""
    if text:
        axes.text(x, top - 0.75 * _ROW, text, size=size, **style)
