"""A network, with each variable's probabilities as bars in its box."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from diffbayes.network import BayesNet, InfluenceDiagram, Label, Network
from diffbayes.network.display import likeliest
from diffbayes.plot.layout import Layout, Line, arrange, neighbourhood
from diffbayes.plot.picture import Picture
from diffbayes.plot.style import BLUE, GREY, INK, ORANGE, PALE_BLUE, PALE_GREY, PALE_ORANGE, house_style
from diffbayes.plot.text_layout import fitted, text_width
from diffbayes.plot.wording import percent

_Marginals = Mapping[Label, Mapping[Label, float]]

_MAX_DRAWN_WHOLE = 40
_NEIGHBOURHOOD = 20
_MAX_STATES, _MAX_STATES_OF_TARGET = 5, 10
_SIZE, _ROW, _PAD, _MARGIN = 9, 13, 5, 8
_NARROWEST, _WIDEST_NAME, _WIDEST_STATE = 78, 140, 96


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


@dataclass(frozen=True)
class _Box:
    name: list[str]  # in lines
    look: _Look
    rows: list[tuple[str, float | None]]  # a text, and the probability that goes with it if any
    footnote: str

    @property
    def head_height(self) -> float:
        return _ROW * len(self.name) + 3

    @property
    def size(self) -> tuple[float, float]:
        widths = [text_width(line, _SIZE, bold=True) for line in self.name]
        widths += [
            text_width(text if p is None else f"{text}   {percent(p)}", _SIZE) for text, p in self.rows
        ]
        rows = len(self.rows) + 1 if self.footnote else len(self.rows)
        width = max(_NARROWEST, max(*widths, text_width(self.footnote, _SIZE - 1)) + 2 * _PAD)
        return width, self.head_height + (_ROW * rows + 4 if rows else 0)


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

    Give a network or an engine and the `evidence`, or else a posterior. Without `bars` nothing is computed.
    The arcs that `do` cuts are left out. The network's titles and positions are used where it has them.
    An arc whose direction is undecided is dashed. With the `strengths` of `arc_strength`, weak arcs are thin.

    Up to 40 variables are drawn whole. Of more, 20 are shown: the targets, their neighbours, and the paths to
    the findings that come first in `evidence`. `most` takes the place of both numbers.

    >>> import diffbayes as db
    >>> network(db.examples.asia(), {"smoke": "yes", "xray": "yes"}, "lung")
    <Picture: A network of 8 variables, 2 of them observed>
    """
    source, net = net, net.net if isinstance(net, Engine | Posterior) else net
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
    findings, marked = dict.fromkeys(case.variables), [] if targets is None else net._named(targets)
    if isinstance(source, Posterior) and not marked and len(source) < len(net.variables):
        marked = list(source)

    neighbours = net.neighbours
    shown = set(net.variables)
    if len(shown) > (most or _MAX_DRAWN_WHOLE):
        centres = marked or list(findings)[:1] or [max(net.variables, key=lambda v: len(neighbours[v]))]
        shown = neighbourhood(neighbours, centres, list(findings), most or _NEIGHBOURHOOD)
    places = {v: at for at, v in enumerate(filter(shown.__contains__, net.variables))}

    posterior: _Marginals = source if bars and isinstance(source, Posterior) else {}
    if bars and not isinstance(source, Posterior):
        posterior = as_engine(source).query(case, list(places))
    boxes = [
        _box(v, case, posterior, v in marked, sum(u not in shown for u in neighbours[v])) for v in places
    ]
    drawn = [link for link in net.links if {*link} <= shown and link[1] not in case.intervened]
    links = [(places[one], places[other]) for one, other in drawn]
    strokes = _strokes(drawn, net.undecided if isinstance(net, BayesNet) else (), strengths)
    positions = [net.annotations[v].position for v in places] if len(shown) == len(net.variables) else []
    layout = arrange([box.size for box in boxes], links, isinstance(net, BayesNet), positions)

    total, hidden_findings = len(net.variables), len(findings.keys() - shown)
    caption = f"{len(shown):,} of {total:,} variables" if len(shown) < total else ""
    if hidden_findings:
        caption += f"; {hidden_findings:,} of the {len(findings):,} findings lie outside"
    description = f"A network of {total:,} variables, {len(findings):,} of them observed"
    if caption:
        description += f". Shown: {caption}"
    keys = ["dashed: direction undecided"] if any(stroke.is_dashed for stroke in strokes) else []
    keys += [] if strengths is None else ["thin: seldom found in resamples"]
    if isinstance(posterior, Posterior) and not posterior.exact:
        worst = max((max(posterior.error(v).values()) for v in places if v in posterior), default=0.0)
        keys += [f"approximate: {f'errors up to {worst:.2g}' if posterior.reliable else 'too poor to trust'}"]
    return Picture(_draw(boxes, layout, strokes, "; ".join(filter(None, [caption, *keys]))), description)


def _strokes(
    links: Sequence[Arc], undecided: Collection[Arc], strengths: pd.DataFrame | None
) -> list[Stroke]:
    if strengths is None:
        return [Stroke(0.9, link in undecided) for link in links]
    found = {(u, v): s for u, v, s in strengths[["parent", "child", "strength"]].itertuples(index=False)}
    return [Stroke(0.25 + 1.35 * found.get(link, 0.0) ** 2, link in undecided) for link in links]


def _box(variable: Label, case: Evidence, posterior: _Marginals, is_target: bool, hidden: int) -> _Box:
    look, rows = _TARGET if is_target else _PLAIN, list[tuple[str, float | None]]()
    about = case.net.annotations
    if variable in case.variables:
        look = _INTERVENTION if variable in case.intervened else _FINDING
    if variable in case.observed:
        rows = [
            (fitted(f"= {about.shown_state(variable, case.observed[variable])}", _WIDEST_NAME, _SIZE), None)
        ]
    elif variable in posterior:
        named, rest = likeliest(posterior[variable], _MAX_STATES_OF_TARGET if is_target else _MAX_STATES)
        rows = [
            (fitted(about.shown_state(variable, state), _WIDEST_STATE, _SIZE), p)
            for state, p in named.items()
        ]
        if rest:
            rows.append((f"({len(rest):,} others)", sum(rest)))
    name = fitted(about.shown(variable), _WIDEST_NAME, _SIZE, lines=2, bold=True).split("\n")
    return _Box(name, look, rows, f"+ {counted(hidden, 'neighbouring variable')}" if hidden else "")


def _draw(boxes: Sequence[_Box], layout: Layout, strokes: Sequence[Stroke], caption: str) -> Figure:
    key = [look for look in (_TARGET, _FINDING, _INTERVENTION) if any(box.look is look for box in boxes)]
    key_widths = [text_width(look.meaning, _SIZE) + 30 for look in key]
    width = max(layout.width, sum(key_widths) + text_width(caption, _SIZE))
    left = (layout.width - width) / 2
    bottom = -24 if key or caption else 0
    figure, axes = canvas(layout, strokes, width, bottom)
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
    patch = PathPatch(path, fill=False, color=GREY, linewidth=stroke.width, clip_on=False)
    axes.add_artist(patch).set(linestyle=(0, (4, 2.5)) if stroke.is_dashed else "solid")
    if line.tip is not None:
        base = line.curve[-1]
        wing = (line.tip - base)[::-1] * [0.36, -0.36]
        head = [line.tip, base + wing, base - wing]
        axes.add_artist(Polygon(head, color=GREY, linewidth=0.5, clip_on=False))


def _draw_box(axes: Axes, box: _Box, centre: np.ndarray) -> None:
    (width, height), look = box.size, box.look
    left, top = centre[0] - width / 2, centre[1] + height / 2
    _fill(axes, left, top, width, height, look.body)
    _fill(axes, left, top, width, box.head_height, look.head)
    for at, line in enumerate(box.name):
        _write(axes, centre[0], top - 1.5 - _ROW * at, line, ha="center", weight="bold", color=look.name)
    y = top - box.head_height - 2
    for text, probability in box.rows:
        if probability is None:
            _write(axes, centre[0], y, text, ha="center")
        else:
            _fill(axes, left + 2, y - 0.75, (width - 4) * probability, _ROW - 1.5, PALE_BLUE)
            _write(axes, left + _PAD, y, text)
            _write(axes, left + width - _PAD, y, percent(probability), ha="right")
        y -= _ROW
    _write(axes, centre[0], y, box.footnote, ha="center", size=_SIZE - 1, color=GREY, style="italic")
    border = Rectangle((left, top), width, -height, fill=False, color=look.border, clip_on=False)
    axes.add_artist(border).set(linewidth=look.border_width)


def _fill(axes: Axes, left: float, top: float, width: float, height: float, colour: str) -> None:
    axes.add_artist(Rectangle((left, top), width, -height, facecolor=colour, linewidth=0, clip_on=False))


def _write(axes: Axes, x: float, top: float, text: str, size: float = _SIZE, **style: Any) -> None:
    """One line of text in the row below `top`."""
    if text:
        axes.text(x, top - 0.75 * _ROW, text, size=size, **style)
