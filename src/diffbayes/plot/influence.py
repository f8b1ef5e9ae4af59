"""An influence diagram in its usual shapes: ovals for chance, boxes for decisions, diamonds for utilities."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, Patch, Polygon

from diffbayes.decisions import Solution
from diffbayes.errors import counted
from diffbayes.network import InfluenceDiagram, Label
from diffbayes.plot.drawing import Stroke, canvas
from diffbayes.plot.layout import arrange, neighbourhood
from diffbayes.plot.picture import Picture
from diffbayes.plot.style import GREY, INK, PALE_BLUE, PALE_GREY, PALE_ORANGE, house_style
from diffbayes.plot.text_layout import fitted, text_width
from diffbayes.plot.wording import amount

_MAX_DRAWN = 60
_SIZE = 9
_ROW = 12
_WIDEST = 110


class _Shape(NamedTuple):
    name: str  # Graphviz's
    room: float  # its sides, to those of the text that it holds
    colour: str


_SHAPES = {
    "chance": _Shape("ellipse", 2**0.5, PALE_GREY),
    "decision": _Shape("box", 1, PALE_BLUE),
    "utility": _Shape("diamond", 1.8, "white"),
}


class _Node(NamedTuple):
    shape: _Shape
    name: list[str]  # in lines
    remark: str
    is_given: bool

    @property
    def size(self) -> tuple[float, float]:
        width = max(
            text_width(self.remark, _SIZE), *(text_width(line, _SIZE, bold=True) for line in self.name)
        )
        height = _ROW * (len(self.name) + (1 if self.remark else 0))
        return max(width * self.shape.room + 14, 54), height * self.shape.room + 12


@house_style()
def diagram(model: InfluenceDiagram | Solution, *, most: int | None = None) -> Picture:
    """An influence diagram; or for the result of `decide`, with its findings, choices and expected utilities.

    Arcs into decisions are dashed. Of more than `most` nodes (default 60), the decisions and their nearest
    neighbours are shown.

    >>> import diffbayes as db
    >>> diagram(db.examples.oil_wildcatter())
    <Picture: An influence diagram of 6 nodes, with 2 decisions>
    """
    best, model = (model, model.diagram) if isinstance(model, Solution) else (None, model)
    if not isinstance(model, InfluenceDiagram):
        raise TypeError(f"this draws an InfluenceDiagram or a Solution, not a {type(model).__name__}")
    if (most := _MAX_DRAWN if most is None else most) < 1:
        raise ValueError(f"`most` must be at least 1, not {most}")
    graph = model.graph
    shown = set(model.variables)
    if is_part := len(shown) > most:
        neighbours = {v: [*graph.parents[v], *graph.children[v]] for v in graph}
        centres = (model.decisions or model.variables)[: max(most // 3, 1)]
        shown = neighbourhood(neighbours, centres, list(model.utilities), most)
    places = {v: at for at, v in enumerate(filter(shown.__contains__, graph))}
    nodes = [_node(model, v, best) for v in places]
    arcs = [arc for arc in graph.arcs if {*arc} <= shown]
    layout = arrange(
        [node.size for node in nodes],
        [(places[parent], places[child]) for parent, child in arcs],
        True,
        [] if is_part else [model.annotations[v].position for v in places],
        [node.shape.name for node in nodes],
    )
    caption = f"{len(shown):,} of {len(graph):,} nodes" if is_part else ""
    bottom = -20 if caption else 0
    strokes = [Stroke(0.9, model.kinds[child] == "decision") for _, child in arcs]
    figure, axes = canvas(layout, strokes, max(layout.width, text_width(caption, _SIZE)), bottom)
    for node, centre in zip(nodes, layout.centres, strict=True):
        _draw_node(axes, node, centre)
    axes.text(layout.width / 2, bottom, caption, size=_SIZE, ha="center")
    description = (
        f"An influence diagram of {len(graph):,} nodes, with {counted(len(model.decisions), 'decision')}"
    )
    return Picture(figure, f"{description}. Shown: {caption}" if caption else description)


def _node(model: InfluenceDiagram, v: Label, best: Solution | None) -> _Node:
    about = model.annotations
    remark = ""
    if best and v in best.evidence:
        remark = f"= {about.shown_state(v, best.evidence[v])}"
    elif best and v in best.choices:
        remark = f"best: {about.shown_state(v, best.choices[v])}"
    elif best and v in model.utilities:
        remark = amount(best.utilities[v])
    name = fitted(about.shown(v), _WIDEST, _SIZE, lines=2, bold=True).split("\n")
    return _Node(
        _SHAPES[model.kinds[v]], name, fitted(remark, _WIDEST, _SIZE), bool(best and v in best.evidence)
    )


def _draw_node(axes: Axes, node: _Node, centre: np.ndarray) -> None:
    width, height = node.size
    x, y = centre
    patch: Patch = Ellipse((x, y), width, height)
    if node.shape.name == "box":
        patch = Polygon(centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * node.size / 2)
    elif node.shape.name == "diamond":
        patch = Polygon(centre + np.array([[-1, 0], [0, -1], [1, 0], [0, 1]]) * node.size / 2)
    colours = {"facecolor": PALE_ORANGE, "edgecolor": INK} if node.is_given else {}
    axes.add_artist(patch).set(**{"facecolor": node.shape.colour, "edgecolor": GREY} | colours, clip_on=False)
    lines = [(line, "bold") for line in node.name] + ([(node.remark, "normal")] if node.remark else [])
    for at, (text, weight) in enumerate(lines):
        axes.text(x, y + _ROW * (len(lines) / 2 - at - 0.75), text, size=_SIZE, ha="center", weight=weight)
