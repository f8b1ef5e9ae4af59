"""Adding the effect of a drawn parent to a predictor, for many points of many rows."""

from typing import Annotated

import numpy as np

from diffbayes.kernels.arrays import Floats, Floats2, Ints
from diffbayes.kernels.jit import kernel


@kernel
def add_curve(
    totals: Floats2,
    places: Ints,
    values: Annotated[np.ndarray, (np.int64, np.float64), 2],
    rows: Ints,
    factors: Floats,
    knots: Floats,
    points: Floats,
    heights: Floats,
) -> None:
    """Add to each of the `places` its factor times the curve at its row of `values`.

    The points are evenly spaced between each two knots, so a value's piece needs no search.
    """
    count = totals.shape[1]
    slopes = np.empty(len(points) - 1)
    for piece in range(len(slopes)):
        slopes[piece] = (heights[piece + 1] - heights[piece]) / (points[piece + 1] - points[piece])
    outer = 1 if points[0] < knots[0] else 0
    pieces = (len(slopes) - 2 * outer) // (len(knots) - 1)
    positions = np.empty(count)
    for at in range(len(places)):
        total = totals[places[at]]
        own = values[rows[at]]
        factor = factors[at]
        if len(slopes) == 1:
            for point in range(count):
                total[point] += factor * (slopes[0] * (own[point] - points[0]) + heights[0])
            continue
        for point in range(count):
            positions[point] = outer if own[point] >= knots[0] else 0
        for knot in range(len(knots) - 1):
            start = knots[knot]
            scale = pieces / (knots[knot + 1] - start)
            for point in range(count):
                share = (own[point] - start) * scale
                share = share if share > 0 else 0.0
                positions[point] += share if share < pieces else pieces
        for point in range(count):
            value = min(max(own[point], points[0]), points[-1])
            piece = min(int(positions[point]), len(slopes) - 1)
            total[point] += factor * (slopes[piece] * (value - points[piece]) + heights[piece])
