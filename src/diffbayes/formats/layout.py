"""Where a graphical editor should put the nodes, which it would otherwise draw on top of each other."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from diffbayes.network import DAG, Annotations, BayesNet, Label
from diffbayes.network.annotations import Position

_LEFT, _TOP, _WIDTH, _HEIGHT = 70, 40, 140, 100


def placed(net: BayesNet, *, negative: bool = False) -> tuple[dict[Label, Position], list[Position]]:
    """The centres of the variables and of the notes. Those that have none go in rows below the rest.

    SamIam and Weka have `negative` coordinates. For editors that cannot scroll to those, all are moved.
    """
    return placed_by(net.dag, net.annotations, negative=negative)


def placed_by(
    dag: DAG, about: Annotations, *, negative: bool
) -> tuple[dict[Label, Position], list[Position]]:
    known = [each.position for each in (*about.variables.values(), *about.notes) if each.position]
    top = max((y + _HEIGHT for _, y in known), default=_TOP)
    rows: dict[Label, int] = {}
    positions, filled = {}, Counter[int]()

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
    if negative:
        return positions, notes
    left, high = (min(axis) for axis in zip(*positions.values(), *notes, strict=True))
    dx, dy = _LEFT - left if left < 0 else 0, _TOP - high if high < 0 else 0
    return {v: (x + dx, y + dy) for v, (x, y) in positions.items()}, [(x + dx, y + dy) for x, y in notes]


def is_made_up(positions: Mapping[str, Position], parents: Mapping[str, Sequence[str]]) -> bool:
    """Whether this is what `placed` makes of a network without positions, and so nobody's layout."""
    if len(positions) < len(parents) or len(set(positions.values())) < len(positions):
        return False
    filled = Counter(y for _, y in positions.values())
    return all(
        y == max([positions[parent][1] + _HEIGHT for parent in parents[v]], default=_TOP)
        and (x - _LEFT) % _WIDTH == 0
        and 0 <= x - _LEFT < _WIDTH * filled[y]
        for v, (x, y) in positions.items()
    )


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


def position_property(text: str) -> Position | None:
    """The position, if this free-text property of BIF or XMLBIF is one."""
    key, _, value = text.partition("=")
    return position_in(value) if key.strip() == "position" else None


def position_text(position: Position) -> str:
    """In whole pixels, since the editors read no others."""
    return f"({round(position[0])}, {round(position[1])})"
