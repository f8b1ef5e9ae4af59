"""States that stand for numbers: Netica's `levels`, Hugin's `state_values`, and intervals in a note."""

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.common.text import parse_numbers
from diffbayes.network import Intervals, Label
from diffbayes.network.variable import Variable


def intervals_between(edges: Sequence[float]) -> Intervals:
    """Each holds its lower edge. An interval of no width holds its one value, as it does in both tools."""
    if len(edges) < 2 or not all(low <= high for low, high in pairwise(edges)):
        raise FormatError("its intervals need two or more bounds, in order")
    bounds = [edges[0], *(math.nextafter(b, math.inf) if a == b else b for a, b in pairwise(edges))]
    first, last = (None if math.isinf(end) else end for end in (bounds[0], bounds[-1]))
    return Intervals(bounds[1:-1], first, last)


def edges_of(intervals: Intervals) -> list[float]:
    """For tools whose intervals hold their lower edge. A right-closed cut moves up to the next number."""
    low, *cuts, high = intervals.edges.tolist()
    if intervals.right_closed:
        cuts = [cut + max(math.ulp(cut), sys.float_info.min) for cut in cuts]  # some tools refuse a subnormal
    bounds = [low, *cuts, max([high, *cuts])]
    return [low, *(a if math.nextafter(a, math.inf) == b else b for a, b in pairwise(bounds))]


def have_same_edges(one: Intervals, other: Intervals) -> bool:
    """But for the step by which `edges_of` moves a cut, which another tool may have rounded away."""
    return len(one) == len(other) and np.allclose(one.edges, other.edges, rtol=1e-14, atol=1e-300)


def levels_of(own: Variable) -> list[float]:
    """The edges of its intervals, or else the values of its states, if it has either."""
    return edges_of(own.intervals) if own.intervals else list(own.annotation.state_values.values())


def as_edges(intervals: Intervals) -> Intervals | None:
    """What is left of the intervals once they are written as edges and read again, if they can be."""
    try:
        return intervals_between(edges_of(intervals))
    except ValueError:
        return None


def without_quantiles(intervals: Intervals) -> Intervals:
    return replace(intervals, quantiles=None, means=None)


def intervals_text(intervals: Intervals) -> str:
    ends = [None if end is None else float(end) for end in (intervals.low, intervals.high)]
    flags = [bool(intervals.whole), bool(intervals.right_closed), intervals.open_ends]
    return json.dumps([intervals.cuts.tolist(), *ends, intervals.kind, *flags], separators=(",", ":"))


def intervals_in(text: str) -> Intervals:
    """The reverse of `intervals_text`. Raises ValueError."""
    try:
        cuts, low, high, kind, whole, right_closed, *more = json.loads(text)
        low, high = (None if end is None else float(end) for end in (low, high))
        # A note without this part is from a release in which no end refused a number.
        (open_ends,) = more or ["neither" if low is high is None else "both"]
        return Intervals(cuts, low, high, kind, bool(whole), bool(right_closed), open_ends=open_ends)
    except (TypeError, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from None


def state_numbers(words: Sequence[str]) -> list[float]:
    """Whole numbers come as integers."""
    numbers = parse_numbers(" ".join(words))
    if len(numbers) != len(words) or not all(map(math.isfinite, numbers)):
        raise FormatError("the values of its states must be finite numbers")
    return [int(number) if number.is_integer() and abs(number) < 2**53 else number for number in numbers]


def are_numbers(states: Sequence[Label]) -> bool:
    """Whether a list of float64 holds these states. Hugin needs them to rise."""
    plain = all(type(state) in (int, float) and abs(state) < 2**53 for state in states)
    return plain and all(low < high for low, high in pairwise(states))


def number_text(number: float, infinity: str) -> str:
    return repr(float(number)).removesuffix(".0").replace("inf", infinity)
