"""A dynamic network with numbers, as one with tables alone. All steps share a number's intervals."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.formulas.distributions import masses_between
from diffbayes.formulas.expression import Input, distribution_of, evaluate, operands
from diffbayes.labels import Label
from diffbayes.network import BayesNet, Intervals
from diffbayes.network.numeric.preview import round_intervals
from diffbayes.network.numeric.steps import Step
from diffbayes.network.slices import Slices, Tied, spelled
from diffbayes.temporal.numeric.rules import Cell, Model, Weighing, model_of

_Net = TypeVar("_Net", bound=Slices)

_MOST_ENTRIES = 1_000_000
_ROUNDS = 16
_ENTRIES_A_ROUND = 200_000


def discretized(net: _Net, values: Mapping[Label, np.ndarray]) -> _Net:
    """With intervals that suit these `values` of each number, unless it has cuts of its own."""
    first = net.first
    model = model_of(net)
    intervals = dict(first.intervals)
    for v in first._numeric:
        own = intervals[v]
        if v in first._self_cut:
            intervals[v] = round_intervals(values[v], model.channel(v) in model.whole)
        elif own.low is None or own.high is None:
            ends = np.append(values[v], own.cuts)
            low = float(ends.min()) if own.low is None else own.low
            high = float(ends.max()) if own.high is None else own.high
            intervals[v] = replace(own, low=low, high=high, open_ends="both")
    states = {v: intervals[v].labels if v in first._self_cut else own for v, own in first.states.items()}
    sizes = {v: len(own) for v, own in states.items()}
    steps: list[dict[Label, Any]] = [{} for _ in range(net.order + 1)]
    for tied in net._tied:
        if not (tied.start and tied.variable in net.static):
            has_table = tied.node.is_tabled or tied.node.regression
            with np.errstate(all="ignore"):
                table = tied.table if has_table else _table(model, tied, intervals, sizes)
            steps[tied.start][tied.variable] = list(map(spelled, tied.parents)), table
    tables = {v: table for v, (_, table) in steps[0].items()}
    plain = BayesNet(first.dag, tables, states, intervals, notation=first.notation)
    return type(net)(plain, steps[1:], static=list(net.static))


def _table(
    model: Model, tied: Tied, intervals: Mapping[Label, Intervals], sizes: Mapping[Label, int]
) -> np.ndarray:
    """A column is an average over draws of the parents' numbers within their intervals."""
    v = tied.variable
    shape = [sizes[member] for member, _ in tied.family]
    if (entries := math.prod(shape)) > _MOST_ENTRIES:
        raise TooLargeError(
            f"a table for {v!r} would have {entries:,} entries, and the limit is {_MOST_ENTRIES:,}; give it "
            "and its parents fewer `cuts`"
        )
    rule = model.rule_of(tied)
    simulation = Weighing([rule.step(set())])
    last = next(step for step in simulation.steps if step.output == rule.output)
    assert isinstance(last, Step)
    each = int(np.clip(_ENTRIES_A_ROUND // entries, 2, 256))
    count = entries // shape[0] * each
    parents = np.indices([*shape[1:], each]).reshape(-1, count)
    rng = np.random.default_rng(0)
    table = np.full((shape[0], count // each), 1e-300)  # so that a column without any value is uniform
    for _ in range(_ROUNDS):
        given: dict[Input, np.ndarray] = {}
        for (u, lag), positions in zip(tied.parents, parents, strict=False):
            given[model.input(Cell(model.channel(u, True), lag))] = positions
            if (number := model.input(Cell(model.channel(u, False), lag))) in rule.inputs:
                given[number] = intervals[u].value(positions, rng.random(count))
        values = simulation.run(count, lambda _: rng.standard_normal(count), given).values
        masses = _masses(last, values, None if rule.output.is_state else intervals[v], shape[0])
        table += np.nan_to_num(masses).reshape(shape[0], -1, each).sum(axis=2)
    return (table / table.sum(axis=0)).reshape(shape)


def _masses(step: Step, values: Mapping[Input, np.ndarray], intervals: Intervals | None, size: int) -> Any:
    """(states, draws). The last draw is integrated, since its far tails would never be hit."""
    own = values[step.output]
    states = np.arange(size)[:, None]
    masses = ((own if intervals is None else intervals.positions(own)) == states).astype(float)
    for condition, leaf in step.cases:
        if (distribution := distribution_of(leaf)) is None:
            continue
        arguments = [evaluate(each, values) for each in operands(leaf, distribution)]
        if intervals is None:
            found = np.exp(distribution.log_density(states, *arguments))
        else:
            cuts = intervals.cuts if intervals.right_closed else np.nextafter(intervals.cuts, -np.inf)
            ends = np.array([-np.inf, *cuts, np.inf])[:, None]
            below = distribution.below(ends, *arguments)
            above = distribution.above(ends, *arguments)
            found = masses_between(below, above)
        masses = np.where(evaluate(condition, values) == 1, found, masses)
    return masses
