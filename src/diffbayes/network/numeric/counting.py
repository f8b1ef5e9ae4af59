"""Tables from draws, for formulas whose numbers go together more closely than intervals can show."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.formulas.expression import Input, evaluate, numeric_inputs
from diffbayes.labels import Label
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.table import drawn, refuse_huge
from diffbayes.network.numeric.program import Known, Program, program_of
from diffbayes.network.numeric.steps import Step, Tabled

if TYPE_CHECKING:
    from diffbayes.network.bayes import BayesNet

_DRAWS = 2**16
_DRAWS_IN_A_ROW = 16  # with its numbers independent, for what is rare or only an intervention reaches
_PRIOR = 0.1  # what those count for together
_MOST_ROWS = 2**16


def tied_steps(net: "BayesNet", plain: Program) -> list[Step]:
    """Those that no longer read all their numbers once a query rewrites them, if their tables are small."""
    exact = program_of(net, Known(), net.variables).split()
    reads = {(step.owner, each) for step in exact.computed for each in step.inputs}
    return [
        step
        for step in plain.computed
        if len(numbers := numeric_inputs(step.expression)) > 1
        and any((step.owner, each) not in reads for each in numbers)
        and not any(each.is_state and each.variable in net._numeric for each in step.inputs)
        and math.prod(len(net.states[each.variable]) for each in step.inputs) <= _MOST_ROWS
    ]


def counted_tables(
    net: "BayesNet", tied: list[Step], intervals: Mapping[Label, Intervals]
) -> Iterator[tuple[Label, tuple[Label, ...], np.ndarray]]:
    """Each variable with its parents and its table. NumPy's warnings are the caller's to silence."""
    sizes = {v: len(intervals.get(v) or net.states[v]) for v in net.variables}
    rng = np.random.default_rng(0)
    values = _draws(program_of(net, Known(), [step.owner for step in tied], keeps_arcs=True), rng)

    def states(v: Label, own: Mapping[Input, np.ndarray]) -> np.ndarray:
        found = intervals[v].positions(own[Input(v)]) if v in intervals else own[Input(v, True)]
        return np.nan_to_num(found).astype(np.intp).clip(0)

    for step in tied:
        parents = tuple(each.variable for each in step.inputs)
        refuse_huge(step.owner, [sizes[v] for v in (step.owner, *parents)])
        table = np.zeros([sizes[v] for v in (step.owner, *parents)])
        np.add.at(table, tuple(states(v, values) for v in (step.owner, *parents)), 1)
        rows = np.indices(table.shape[1:]).reshape(len(parents), -1).repeat(_DRAWS_IN_A_ROW, axis=1)
        given = {
            each: row if each.is_state else intervals[each.variable].value(row, rng.random(len(row)))
            for each, row in zip(step.inputs, rows, strict=True)
        }
        own = {step.output: _value(step, given, rows.shape[1], rng)}
        np.add.at(table, (states(step.owner, own), *rows), _PRIOR / _DRAWS_IN_A_ROW)
        yield step.owner, parents, table / table.sum(axis=0)


def _draws(program: Program, rng: np.random.Generator) -> dict[Input, np.ndarray]:
    values: dict[Input, np.ndarray] = {}
    for step in program.steps:
        if isinstance(step, Tabled):
            parents = tuple(values[each].astype(np.intp) for each in step.inputs)
            values[step.output] = drawn(step.table, parents, rng.random(_DRAWS))
        else:
            values[step.output] = _value(step, values, _DRAWS, rng)
    return values


def _value(
    step: Step, values: Mapping[Input, np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    noise: dict[int, np.ndarray] = defaultdict(lambda: rng.standard_normal(count))
    return np.broadcast_to(evaluate(step.expression, values, noise.__getitem__), count)
