"""What one question needs of a network with numbers: its steps in order, with the evidence in them."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Self

import numpy as np

from diffbayes.formulas.expression import (
    Call,
    Expression,
    Input,
    call,
    calls,
    distribution_of,
    is_random,
    is_whole,
    minus,
    numeric_inputs,
    operands,
    shifted,
    substituted,
)
from diffbayes.graph.walks import reachable
from diffbayes.labels import Label
from diffbayes.network.intervals import Intervals
from diffbayes.network.numeric.spread import Spread
from diffbayes.network.numeric.steps import Part, Splitter, Step, Tabled, undefined
from diffbayes.network.numeric.ties import Ties

if TYPE_CHECKING:
    from diffbayes.network.bayes import BayesNet

_SHORT = 50  # operations


@dataclass(frozen=True)
class Known:
    numbers: Mapping[Label, float] = field(default_factory=dict)
    ranges: Mapping[Label, tuple[float, float]] = field(default_factory=dict)
    weights: Mapping[Label, np.ndarray] = field(default_factory=dict)
    """Of states."""
    intervened: Collection[Label] = ()

    @property
    def variables(self) -> list[Label]:
        return list({**self.numbers, **self.ranges, **self.weights})


@dataclass
class Program:
    steps: list[Step | Tabled] = field(default_factory=list)
    """Each after those that give its inputs."""
    sizes: dict[Input, int] = field(default_factory=dict)
    """Of the outputs that are states."""
    weights: dict[Input, np.ndarray] = field(default_factory=dict)
    constants: dict[Input, float] = field(default_factory=dict)
    whole: set[Input] = field(default_factory=set)
    kept: set[Input] = field(default_factory=set)
    """The outputs that a contraction must have as variables, even if only one step reads them."""

    @property
    def computed(self) -> list[Step]:
        """The steps that have an expression, and not a table."""
        return [step for step in self.steps if isinstance(step, Step)]

    @property
    def findings(self) -> list[Step]:
        """The steps of the numbers that were observed."""
        return [step for step in self.computed if step.observed is not None]

    @property
    def variables(self) -> list[Step | Tabled]:
        """All steps but the `findings`."""
        return [step for step in self.steps if isinstance(step, Tabled) or step.observed is None]

    def split(self, as_written: Container[Label] = ()) -> Self:
        """With steps that fit in tables. Those that are not left `as_written` may read other numbers."""
        other = replace(self, steps=[], sizes=dict(self.sizes), whole=set(self.whole))
        meanings: dict[Input, Expression] = {}
        for step in self.steps:
            if isinstance(step, Step):
                if step.owner not in as_written:
                    step = replace(step, expression=_with_shared_numbers(step.expression, meanings))
                _note_meaning(step, meanings)
                other.steps += Splitter(step, other.sizes, other.whole).steps
            else:
                other.steps.append(step)
        return other

    def told(self) -> set[Input]:
        """The outputs that have findings, and all that those depend on."""
        found = {step.output for step in self.findings}
        found.update(self.weights)
        parents = defaultdict(tuple, {step.output: step.inputs for step in self.steps})
        return found | reachable(found, parents)

    def add(self, output: Input, expression: Expression, owner: Label, observed: float | None = None) -> None:
        expression = substituted(expression, self.constants)
        if isinstance(expression, float) and not math.isfinite(expression):
            raise undefined(owner, 1)
        if whole := is_whole(expression, self.whole):
            self.whole.add(output)
        if observed is not None:
            self.constants[output] = observed
        elif isinstance(expression, float):
            self.constants[output] = expression
            if not output.is_state:
                return
        self.steps.append(Step(output, expression, owner, whole, observed))

    def add_table(self, variable: Label, parents: Iterable[Label], table: np.ndarray) -> None:
        self.sizes[Input(variable, True)] = len(table)
        self.steps.append(Tabled(Input(variable, True), tuple(Input(p, True) for p in parents), table))


def _note_meaning(step: Step, meanings: dict[Input, Expression]) -> None:
    """Of a number that is a short function of one or two others."""
    if not (step.output.is_state or is_random(step.expression)):
        for meaning in (substituted(step.expression, meanings), step.expression):
            if len(numeric_inputs(meaning)) <= 2 and len(list(islice(calls(meaning), _SHORT))) < _SHORT:
                meanings[step.output] = meaning
                return


def _with_shared_numbers(expression: Expression, meanings: Mapping[Input, Expression]) -> Expression:
    """With inputs spelled out where they rest on the same number: cells would lose how they go together."""
    bases = {each: numeric_inputs(meanings.get(each, each)) for each in numeric_inputs(expression)}
    uses = Counter(base for own in bases.values() for base in own)
    shared = {
        each: meanings[each]
        for each, own in bases.items()
        if each in meanings and any(uses[base] > 1 for base in own)
    }
    spelled = substituted(expression, shared)
    return spelled if len(numeric_inputs(spelled)) <= len(bases) else expression


def program_of(
    net: "BayesNet", known: Known, targets: Iterable[Label], *, keeps_arcs: bool = False
) -> Program:
    """For the targets, the evidence and their ancestors. Unless it `keeps_arcs`, ties are made exact."""
    parents = {**net.parents, **dict.fromkeys(known.intervened, ())} if known.intervened else net.parents
    needed = {*targets, *known.variables}
    needed |= reachable(needed, parents)
    read = {each for v in needed if v not in known.intervened for each in net._nodes[v].inputs}
    program = Program()
    ties = Ties(program.whole)
    observed = {*known.numbers, *reachable(known.numbers, parents)}  # first, so that `ties` knows of them
    for v in sorted((v for v in net.dag.order if v in needed), key=lambda v: v not in observed):
        state = Input(v, True)
        expression = None if v in known.intervened else net._nodes[v].expression
        if expression is not None and v in net._by_expression and not keeps_arcs:
            expression = _with_named_draw(program, v, expression)
            expression = ties.rewritten(Input(v, v not in net._numeric), expression, known.numbers.get(v))
        if v in net._numeric and (v not in known.intervened or v in known.numbers):
            _add_number(program, net, known, v, expression, state in read or v in known.weights)
            if v in known.ranges:
                _add_range(program, ties, v, *known.ranges[v])
        else:
            _add_state(program, net, known, v, expression)
            if v in known.numbers:
                program.constants[Input(v)] = known.numbers[v]
            elif Input(v) in read or v in net._numeric:
                spread = Spread(net.intervals[v], known.ranges.get(v))
                program.add(Input(v), call(spread, state), v)
        if v in known.weights:
            program.weights[state] = known.weights[v]
    return program


def _add_state(
    program: Program, net: "BayesNet", known: Known, v: Label, expression: Expression | None
) -> None:
    size = len(net.states[v])
    if v in known.intervened:
        program.add_table(v, (), np.ones(size))
    elif expression is None:
        chain = net._nodes[v].decomposed(net._variable_labels.positions)
        for (variable, *parents), table in (*chain.parameters, *chain.gates):
            program.add_table(variable, parents, table)
    else:
        program.sizes[Input(v, True)] = size
        program.add(Input(v, True), expression, v)
    if v in known.weights and len(allowed := np.flatnonzero(known.weights[v])) == 1:
        program.constants[Input(v, True)] = float(allowed[0])


def _add_number(
    program: Program,
    net: "BayesNet",
    known: Known,
    v: Label,
    expression: Expression | None,
    needs_state: bool,
) -> None:
    number = Input(v)
    if expression is None:
        program.constants[number] = known.numbers[v]
    else:
        program.add(number, expression, v, known.numbers.get(v))
    if needs_state:
        program.sizes[Input(v, True)] = len(net.intervals[v])
        intervals = net.intervals[v]
        if v not in known.numbers and v not in net._by_expression:
            intervals = Intervals(intervals.borders[1:-1])
        program.add(Input(v, True), position_among(intervals, number), v)


def _with_named_draw(program: Program, v: Label, expression: Expression) -> Expression:
    """In a sum such as `start + exponential(5)`, so that a later difference can be that draw alone."""
    terms = operands(expression, "+")
    draws = [term for term in terms if is_random(term)]
    rest = [term for term in terms if not is_random(term)]
    if len(draws) != 1 or not numeric_inputs(*rest) or not distribution_of(draw := draws[0]):
        return expression
    if isinstance(draw, Call) and shifted(draw, 0.0):  # which needs no grid of its own
        return expression
    program.add(part := Input(Part(v, -2)), draw, v)
    return call("+", *rest, part)


def _add_range(program: Program, ties: Ties, v: Label, low: float, high: float) -> None:
    is_within = Input(Part(v, -1), True)
    program.sizes[is_within] = 2
    program.weights[is_within] = np.array([0.0, 1.0])
    from_low = call(">=0", minus(Input(v), low)) if low > -math.inf else 1.0
    to_high = call(">=0", minus(high, Input(v))) if high < math.inf else 1.0
    program.add(is_within, ties.rewritten(is_within, call("if", from_low, to_high, 0.0)), v)


def position_among(intervals: Intervals, number: Input) -> Expression:
    is_past = ">0" if intervals.right_closed else ">=0"
    return call("+", 0.0, *(call(is_past, minus(number, cut)) for cut in intervals.cuts.tolist()))
