"""Where a graphical editor should put the nodes, which it would otherwise draw on top of each other."""

from collections import Counter
from collections.abc import Mapping, Sequence

from diffbayes.network import DAG


def grid_positions(parents: Mapping[str, Sequence[str]]) -> dict[str, tuple[int, int]]:
    """(x, y) in pixels, with every node in a row below its parents."""
    rows: dict[str, int] = {}
    positions, filled = {}, Counter[int]()
    for name in DAG(parents).order:
        row = rows[name] = max((rows[parent] + 1 for parent in parents[name]), default=0)
        positions[name] = (20 + 140 * filled[row], 20 + 100 * row)
        filled[row] += 1
    return positions
