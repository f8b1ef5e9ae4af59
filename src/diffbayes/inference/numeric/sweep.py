"""One contraction of a program's tables over some grids, and what that takes."""

import math
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.formulas.expression import Input, is_random, numeric_inputs
from diffbayes.inference.cost import multiply_adds
from diffbayes.inference.numeric.factors import Factors, Means
from diffbayes.inference.numeric.folding import Conditional, Folding
from diffbayes.labels import Label
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled, undefined
from diffbayes.network.numeric.tables import box_means, log_likelihood, matrix_of
from diffbayes.runtime.cancelling import checkpoint

# Effort is counted, not timed, so that answers repeat. Its unit is one entry of a table in the contraction.
_DRAW_EFFORT = 6  # for each entry and Gauss point
_BOX_EFFORT = 12
_FOLD_EFFORT = 0.7  # for each box and context
_MULTIPLY_EFFORT = 0.03
_BYTES = 3  # that a sweep holds for each unit, as measured on long sums
_MOST_ENTRIES = 2**25  # of the formulas' tables together, of which a sweep holds several copies
_MOST_UNDEFINED = 1e-4

Grids = dict[Input, Grid]


class Sweep(NamedTuple):
    grids: Grids
    log_total: float
    marginals: dict[Input, np.ndarray]
    families: dict[Input, np.ndarray]
    """Of a sweep that is kept: each variable's posterior together with its context."""
    conditionals: dict[Input, Conditional]


class Sweeper:
    def __init__(self, program: Program, limits: Limits, folds: bool) -> None:
        self._program = program
        self._limits = limits
        self.findings = program.findings
        self.variables = program.variables
        self.as_density = False
        """Whether the findings are densities, even where they could have a probability."""
        self._folding = Folding(program, self.variables, folds)
        self._kept: dict[Input, tuple[list[Grid], tuple[Any, np.ndarray]]] = {}

    def effort(self, sizes: Mapping[Input, int]) -> float:
        checkpoint()
        folding = self._folding
        positions = {v: at for at, v in enumerate(v for v in sizes if v not in folding.hidden)}
        scopes = []
        effort = entries = 0.0
        for step in self._program.steps:
            context = folding.contexts.get(step.output, step.inputs)
            cells = sizes.get(step.output, 1)
            boxes, contexts = (math.prod(float(sizes[v]) for v in own) for own in (step.inputs, context))
            effort += cells * contexts + _BOX_EFFORT * boxes
            entries += cells * contexts * isinstance(step, Step)
            if step.output in folding.inner:
                effort += _FOLD_EFFORT * boxes * contexts
            if isinstance(step, Step) and is_random(step.expression):
                effort += _DRAW_EFFORT * 2 ** len(numeric_inputs(step.expression)) * cells * boxes
            if step.output not in folding.hidden:
                scopes.append([positions[v] for v in (step.output, *context) if v in positions])
        if entries > _MOST_ENTRIES or not self._limits.holds(_BYTES * effort):
            return math.inf
        return effort + _MULTIPLY_EFFORT * multiply_adds([sizes[v] for v in positions], scopes)

    def _matrix(self, step: Step | Tabled, grids: Grids, is_kept: bool) -> Any:
        if not is_kept:
            return matrix_of(step, grids)[0]
        own = [grids[v] for v in (step.output, *step.inputs)]
        if step.output not in self._kept or self._kept[step.output][0] != own:
            self._kept[step.output] = (own, matrix_of(step, grids))
        return self._kept[step.output][1][0]

    def factors(self, grids: Grids, is_kept: bool = False) -> tuple[Factors, dict[Input, Conditional]]:
        """The first factors are the conditionals that are not folded into others."""
        sizes = {v: len(grid) for v, grid in grids.items()}
        hidden = self._folding.hidden
        factors = Factors({v: size for v, size in sizes.items() if v not in hidden}, self._program.weights)
        conditionals: dict[Input, Conditional] = {}
        for step in self.variables:
            matrix = partial(self._matrix, step, grids, is_kept)
            own = conditionals[step.output] = Conditional(step, matrix, sizes, self._folding, conditionals)
            if step.output not in hidden:
                factors.add((step.output, *own.context), own.table)
        logs: dict[tuple[Input, ...], Any] = {}  # together, since findings far apart would underflow
        for finding in self.findings:
            found = log_likelihood(finding, grids, as_density=self.as_density)
            if np.isnan(found).all():
                raise undefined(finding.owner, 1)
            logs[finding.inputs] = logs.get(finding.inputs, 0) + np.where(np.isnan(found), -np.inf, found)
        for scope, summed in logs.items():
            factors.add_logs(scope, np.asarray(summed))
        return factors, conditionals

    def means(self, grids: Grids, variables: Collection[Label]) -> tuple[Factors, Means]:
        """The factors, and the means of these numbers, which no step reads, given their contexts."""
        factors, conditionals = self.factors(grids)
        means = {}
        for step in self.variables:
            if isinstance(step, Step) and step.output.variable in variables:
                sizes = {**{v: len(grid) for v, grid in grids.items()}, step.output: 1}
                row = box_means(step, grids)[None]
                own = Conditional(step, row.view, sizes, self._folding, conditionals)
                means[step.owner] = own.context, own.table[0, ...]
        return factors, means

    def sweep(self, grids: Grids, is_kept: bool = False) -> Sweep | None:
        """None if the evidence is impossible on these grids. One that `is_kept` serves to cut them anew."""
        folding = self._folding
        factors, conditionals = self.factors(grids, is_kept)
        outer = enumerate(v for v in conditionals if v not in folding.hidden)
        wanted = {at: v for at, v in outer if is_kept or v in folding.inner}
        if (shares := factors.shares(self._limits, wanted)) is None:
            return None
        families = {v: shares.families[at] for at, v in wanted.items()}
        for step in reversed(self.variables):
            if (v := step.output) in folding.hidden:
                shares.marginals[v] = families[v].reshape(len(families[v]), -1).sum(axis=1)
            if v in folding.inner:
                families |= conditionals[v].inner_families(conditionals[v].boxes(families[v]))
            if is_kept and isinstance(step, Step) and v.variable == step.owner:
                self._refuse_undefined(step, conditionals[v], families[v])
        kept = (families, conditionals) if is_kept else ({}, {})
        return Sweep(dict(grids), shares.log_total, shares.marginals, *kept)

    def _refuse_undefined(self, step: Step, conditional: Conditional, family: np.ndarray) -> None:
        _, (_, is_undefined) = self._kept[step.output]
        if is_undefined.any():
            share = conditional.boxes(family).reshape(len(is_undefined), -1)[is_undefined].sum()
            if share > _MOST_UNDEFINED:
                raise undefined(step.owner, share)
