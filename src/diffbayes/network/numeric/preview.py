"""A quick simulation of a new network. It finds undefined formulas, and names intervals for each number."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from functools import cache

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.formulas.expression import Input, evaluate, is_whole
from diffbayes.graph.dag import DAG
from diffbayes.graph.walks import reachable
from diffbayes.labels import Label
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.node import Node
from diffbayes.network.numeric.steps import undefined

_DRAWS = 2000
_INTERVALS = 24  # at most
_SKEWED = 8  # the range over the range between the quartiles; a normal distribution's is 4


def previewed(
    dag: DAG, nodes: Mapping[Label, Node], intervals: Mapping[Label, Intervals], numeric: Container[Label]
) -> dict[Label, Intervals]:
    """Intervals for the numeric variables that have none. The same network always gets the same."""
    needed = {v for v, node in nodes.items() if node.expression is not None}
    needed |= reachable(needed, dag.parents)
    read = {each for v in needed for each in nodes[v].inputs}
    whole = {Input(v) for v, own in intervals.items() if own.whole and v not in numeric}
    rng = np.random.default_rng(0)
    values: dict[Input, np.ndarray] = {}
    found = {}
    for v in (v for v in dag.order if v in needed):
        node = nodes[v]
        if node.expression is None:
            parents = [values[each].astype(np.intp) for each in node.inputs]
            values[Input(v, True)] = node.draw(parents, _DRAWS, rng)
            if Input(v) in read:
                values[Input(v)] = _within(intervals[v], values[Input(v, True)], rng, v)
            continue
        noise: dict[int, np.ndarray] = defaultdict(lambda: rng.permutation(_scores()))
        with np.errstate(all="ignore"):
            drawn = evaluate(node.expression, values, noise.__getitem__)
        values[Input(v, v not in numeric)] = drawn = np.broadcast_to(drawn, _DRAWS)
        if share := (~np.isfinite(drawn)).mean():
            raise undefined(v, share)
        if v in numeric and is_whole(node.expression, whole):
            whole.add(Input(v))
        if v in numeric and v in intervals:
            values[Input(v, True)] = intervals[v].positions(drawn)
        elif v in numeric:
            found[v] = round_intervals(drawn, Input(v) in whole)
    return found


def _within(
    intervals: Intervals, positions: np.ndarray, rng: "np.random.Generator", variable: Label
) -> np.ndarray:
    try:
        return intervals.value(positions, rng.random(_DRAWS))
    except ValueError as error:
        raise NetworkError(f"a formula needs the values of {variable!r}, but {error}", variable) from None


@cache
def _scores() -> np.ndarray:
    from statistics import NormalDist

    return np.array([NormalDist().inv_cdf((at + 0.5) / _DRAWS) for at in range(_DRAWS)])


def round_intervals(draws: np.ndarray, whole: bool) -> Intervals:
    """Round cuts: evenly spaced, or for a skewed number ever wider."""
    draws = np.sort(draws)
    low, first, third, high = (draws[int(level * len(draws))] for level in (0.002, 0.25, 0.75, 0.998))
    if low == high:
        low, high = draws[0], draws[-1]
    if low == high:
        cuts = np.array([low + 1] if whole else [])
    elif high - low > _SKEWED * (third - first) and not (whole and high - low <= _INTERVALS):
        middle = (first + third) / 2
        scale = (third - first) / 2 or np.abs(draws[draws != middle] - middle).min()
        ends = np.arcsinh((np.array([low, high]) - middle) / scale)
        points = middle + scale * np.sinh(np.linspace(ends[0], ends[1], _INTERVALS))
        units = 10.0 ** np.floor(np.log10(np.maximum(np.gradient(points), whole or 1e-300)))
        cuts = np.round(points / units) * units
    else:
        power = 10.0 ** math.floor(math.log10((high - low) / _INTERVALS))
        step = max(next(m * power for m in (1, 2, 5, 10) if m * power * _INTERVALS >= high - low), whole)
        cuts = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    cuts = np.unique([float(f"{cut:.14g}") for cut in cuts])
    cuts = cuts[cuts > draws[0]]
    return Intervals(
        cuts, float(draws[0]), float(max(draws[-1], *cuts[-1:], draws[0])), whole=whole, open_ends="both"
    )
