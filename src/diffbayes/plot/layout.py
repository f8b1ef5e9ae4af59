"""Which variables a drawing shows, and where. Graphviz gets numbered boxes, and never a name."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pygraphviz

from diffbayes.network import Label
from diffbayes.network.annotations import Position

Neighbours = Mapping[Label, Sequence[Label]]

_PAGE = (720, 900)  # of the two directions, the one that has to shrink less to fit this is taken
_DENSE = 4  # links for each box
_LONGEST_PATH = 0.4  # of the variables shown
_GAP = 22  # points between two boxes at given positions, for an arrow
_MAX_SPREAD = 12  # the area of such a layout, to that of its boxes with their gaps


class Line(NamedTuple):
    curve: np.ndarray
    """(1 + 3n, 2): the control points of n cubic Bézier curves."""
    tip: np.ndarray | None
    """Of the arrowhead, which starts where the curve ends."""

    def along(self, shares: Sequence[float]) -> np.ndarray:
        """The points at these shares of its length."""
        t = np.linspace(0, 1, 9)[:, None]
        mix = np.array([1, 3, 3, 1]) * t ** np.arange(4) * (1 - t) ** np.arange(3, -1, -1)
        points = np.vstack([mix @ self.curve[at : at + 4] for at in range(0, len(self.curve) - 1, 3)])
        lengths = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
        return np.column_stack(
            [np.interp(np.multiply(shares, lengths[-1]), lengths, own) for own in points.T]
        )


class Layout(NamedTuple):
    """In points, from the lower left corner."""

    width: float
    height: float
    centres: list[np.ndarray]
    lines: list[Line]


def neighbourhood(
    neighbours: Neighbours, centres: Sequence[Label], landmarks: Sequence[Label], most: int
) -> set[Label]:
    """The centres, and up to `most` variables in all.

    The centres' own neighbours first fill a third of the room. Then come the shortest paths to the
    `landmarks`, in their order and where they fit, and then whatever is nearest.
    """
    came_from = {v: v for v in centres}
    queue = deque(centres)
    while queue:
        for neighbour in neighbours[v := queue.popleft()]:
            if neighbour not in came_from:
                came_from[neighbour] = v
                queue.append(neighbour)
    shown = set(centres)
    adjacent = [v for v, origin in came_from.items() if origin in shown and v not in shown]
    shown.update(adjacent[: max(most // 3 - len(shown), 0)])
    for v in filter(came_from.__contains__, landmarks):
        path = list[Label]()
        room = min(most - len(shown), _LONGEST_PATH * most)
        while v not in shown and len(path) <= room:
            path.append(v)
            v = came_from[v]
        if len(path) <= room:
            shown.update(path)
    shown.update([v for v in came_from if v not in shown][: max(most - len(shown), 0)])
    return shown


def arrange(
    sizes: Sequence[tuple[float, float]],
    links: Sequence[tuple[int, int]],
    directed: bool,
    positions: Sequence[Position | None] = (),
    shapes: Sequence[str] = (),
    has_labels: bool = False,
) -> Layout:
    """Boxes of these widths and heights at their `positions`, or else in layers, downwards or to the right.

    Leading very many lines around the boxes takes minutes, so there they run straight, behind the boxes.
    `shapes` has Graphviz's name for the outline of each, if they are not all plain boxes.
    """

    def run(program: str, centres: Sequence[np.ndarray] = (), **options: str) -> Layout:
        graph = pygraphviz.AGraph(
            directed=directed, nodesep=0.18, ranksep=0.5 if has_labels else 0.36, **options
        )
        graph.node_attr.update(shape="box", fixedsize="true", label="")
        graph.edge_attr.update(arrowsize=0.65)
        for at, (width, height) in enumerate(sizes):
            graph.add_node(at, width=width / 72, height=height / 72, shape=shapes[at] if shapes else "box")
        for at, (x, y) in enumerate(centres):
            graph.get_node(at).attr["pos"] = f"{x:f},{y:f}"
        graph.add_edges_from(links)
        graph.layout(program)
        left, bottom, right, top = _numbers(graph.graph_attr["bb"])
        origin = np.array([left, bottom])
        lines = []
        for link in links:
            route = graph.get_edge(*link).attr["pos"]  # "e,TIP POINT POINT ..."
            points = np.array([_numbers(point) for point in route.removeprefix("e,").split()]) - origin
            lines.append(Line(points[1:], points[0]) if directed else Line(points, None))
        centres = [_numbers(graph.get_node(at).attr["pos"]) - origin for at in range(len(sizes))]
        return Layout(right - left, top - bottom, centres, lines)

    is_dense = len(links) > _DENSE * max(len(sizes), 30)
    if centres := _spread(sizes, positions):
        return run("nop", centres, splines="line" if is_dense else "spline")
    if is_dense:
        return run("neato", overlap="false", sep="+14")
    layouts = (run("dot", rankdir=direction) for direction in ("TB", "LR"))
    return min(layouts, key=lambda layout: max(layout.width / _PAGE[0], layout.height / _PAGE[1], 1))


def _spread(sizes: Sequence[tuple[float, float]], positions: Sequence[Position | None]) -> list[np.ndarray]:
    """The positions, scaled until the boxes just keep their distance. Empty if any is missing or crowded."""
    if len(positions) < 2 or None in positions:
        return []
    centres = np.array(positions) * [1, -1]
    room = np.array(sizes) + _GAP
    one, other = np.triu_indices(len(sizes), 1)
    with np.errstate(all="ignore"):
        scale = ((room[one] + room[other]) / 2 / np.abs(centres[one] - centres[other])).min(axis=1).max()
        centres = (centres - centres.min(axis=0)) * scale
        area = (centres.max(axis=0) + room.max(axis=0)).prod()
    return list(centres) if scale > 0 and area <= _MAX_SPREAD * room.prod(axis=1).sum() else []


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(","), dtype=float)
