"""A curve that goes straight on beyond its rows can throw the forecasts of a steady series outwards."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from diffbayes.learning.dynamic.trends import wanders
from diffbayes.learning.dynamic.windows import Steps
from diffbayes.network import Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Numeric
from diffbayes.network.regression.predictors import Term
from diffbayes.network.slices import spelled
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.numeric.sampling import simulated

_STEPS = 100
_RUNS = 400
_FAR = 2  # times the range of the known values, beyond either end


def without_escapes(net: DynamicNet, steps: Steps) -> DynamicNet:
    """If a steady number runs far off in simulations, the effects of all such stop at their known values."""
    nodes = {v: node for v, node in net.regressions.items() if node.gives_number}
    if not any(
        own.width > 1 and not (own.scores or own.is_flat)
        for node in nodes.values()
        for own in node.features()
    ):
        return net
    ranges = {}
    for v, node in nodes.items():
        if isinstance(node.law, Numeric) and not wanders(steps, v, node.law.log):
            ranges[v] = np.array([net.first.intervals[v].low, net.first.intervals[v].high], float)
    length = _STEPS + net.order
    ends = simulated(net, length, _RUNS, np.random.default_rng(0))[1][length - 1 :: length]
    distances = (
        abs(ends[:, steps.variables.positions[v]] - own.mean()) / np.ptp(own) for v, own in ranges.items()
    )
    if not any(own.max() > 0.5 + _FAR for own in distances):
        return net
    transitions = net.transitions
    for v, start, parents, later in net._tied:
        if start and v in nodes and later.regression:
            known = {spelled(parent): ranges[parent[0]] for parent in parents if parent[0] in ranges}
            transitions[start - 1][v] = later.regression.parents, _held(later.regression, known)
    return DynamicNet(net.first, transitions, experience=net.experience)


def _held(node: Regression, ranges: Mapping[Label, np.ndarray]) -> Regression:
    """The same mean within the `ranges` of these parents, and flat beyond."""
    intercept = node.predictors[0].intercept
    terms = []
    for term in node.predictors[0].terms:
        feature = term.feature
        log = term.feature.log
        if feature.parent in ranges and not (feature.scores or term.times):
            ends = log.of(ranges[feature.parent]) if log else ranges[feature.parent]
            knots = ends if feature.is_line else np.union1d(ends, feature.knots)
            heights = term.curves[0].at(knots)
            intercept += float(heights[0])
            flat = replace(feature, knots=tuple(knots.tolist()), is_flat=True)
            term = Term(flat, tuple((heights[1:] - heights[0]).tolist()))
        terms.append(term)
    mean = node.predictors[0]._replace(intercept=intercept, terms=tuple(terms))
    return replace(node, predictors=(mean, *node.predictors[1:]))
