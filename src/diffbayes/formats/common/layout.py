"""Where a graphical editor should put the nodes, which it would otherwise draw on top of each other."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from diffbayes.network import Annotations, BayesNet, InfluenceDiagram, Label
from diffbayes.network.annotations import Position
from diffbayes.network.variable import Variable

_LEFT = 70
_TOP = 40
_WIDTH = 140
_HEIGHT = 100


def placed(model: BayesNet | InfluenceDiagram, *, negative: bool = False) -> Annotations:
    """With a position for each variable and note. Those that have none go in rows below the rest.

    SamIam and Weka have `negative` coordinates. For editors that cannot scroll to those, all are moved.
    """
    about = model.annotations
    dag = model.dag if isinstance(model, BayesNet) else model.graph
    known = [each.position for each in (*about.variables.values(), *about.notes) if each.position]
    top = max((y + _HEIGHT for _, y in known), default=_TOP)
    rows: dict[Label, int] = {}
    positions = {}
    filled = Counter[int]()

    def next_in(row: int) -> Position:
        filled[row] += 1
        return _LEFT + _WIDTH * (filled[row] - 1), top + _HEIGHT * row

    for v in dag.order:
        if (position := about[v].position) is None:
            rows[v] = max((rows[parent] + 1 for parent in dag.parents[v] if parent in rows), default=0)
            position = next_in(rows[v])
        positions[v] = position
    last = len(filled)
    notes = [note.position or next_in(last) for note in about.notes]
    left, high = (0, 0) if negative else map(min, zip(*positions.values(), *notes, strict=True))
    dx = _LEFT - left if left < 0 else 0
    dy = _TOP - high if high < 0 else 0
    return replace(
        about,
        variables={v: replace(about[v], position=(x + dx, y + dy)) for v, (x, y) in positions.items()},
        notes=tuple(
            replace(note, position=(x + dx, y + dy)) for note, (x, y) in zip(about.notes, notes, strict=True)
        ),
    )


def without_made_up_layout(variables: Mapping[Label, Variable]) -> Mapping[Label, Variable]:
    """Without their positions, if those are what `placed` makes of none, and so nobody's layout."""
    positions = {v: own.annotation.position for v, own in variables.items() if own.annotation.position}
    filled = Counter(y for _, y in positions.values())
    if len(set(positions.values())) < len(variables) or not all(
        y == max([positions[parent][1] + _HEIGHT for parent in variables[v].parents], default=_TOP)
        and (x - _LEFT) % _WIDTH == 0
        and 0 <= x - _LEFT < _WIDTH * filled[y]
        for v, (x, y) in positions.items()
    ):
        return variables
    return {
        v: own._replace(annotation=replace(own.annotation, position=None)) for v, own in variables.items()
    }


def upside_down(positions: Mapping[Label, Position]) -> dict[Label, Position]:
    """Mirrored within their own bounds, so that doing it twice changes nothing."""
    heights = [y for _, y in positions.values()]
    middle = min(heights, default=0) / 2 + max(heights, default=0) / 2
    return {v: (x, middle + (middle - y)) for v, (x, y) in positions.items()}


def position_in(text: str) -> Position | None:
    """The point "(x, y)" or the centre of the box "left top right bottom". A damaged one is no error."""
    try:
        numbers = list(map(float, text.replace(",", " ").replace("(", " ").replace(")", " ").split()))
    except ValueError:
        return None
    if len(numbers) not in (2, 4) or not all(map(math.isfinite, numbers)):
        return None
    return numbers[0] / 2 + numbers[-2] / 2, numbers[1] / 2 + numbers[-1] / 2


def position_text(position: Position | None, comma: str = ",") -> str:
    """In whole pixels, since the editors read no others."""
    x, y = position or (0, 0)
    return f"({round(x)}{comma} {round(y)})"
