"""Summing out, before the contraction, each variable that only one step reads.

The table of a sum of two numbers has a few entries for each pair of cells, and zeros elsewhere. The usual
contraction would take it whole, at the cube of the grids' size. Folded, a long sum costs their square.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled

_MOST_STATES = 64  # of a context, beside one number


class Folding:
    """Which inputs each step takes into itself, and the `contexts` that each then depends on."""

    def __init__(self, program: Program, variables: Sequence[Step | Tabled], is_wanted: bool) -> None:
        readers = Counter(each for step in program.steps for each in step.inputs)
        kept = {*program.weights, *program.kept}
        self.inner: dict[Input, list[Input]] = {}
        self.contexts = {step.output: step.inputs for step in variables}
        for step in (step for step in variables if is_wanted and isinstance(step, Step)):
            inner = [each for each in step.inputs if readers[each] == 1 and each not in kept]
            outer = [each for each in step.inputs if each not in inner]
            context = tuple(dict.fromkeys([*outer, *(v for each in inner for v in self.contexts[each])]))
            is_small = math.prod(program.sizes.get(v, 1) for v in context) <= _MOST_STATES
            is_small &= sum(not v.is_state for v in context) <= 1 and all(v.is_state for v in outer)
            if inner and is_small:
                self.inner[step.output] = inner
                self.contexts[step.output] = context
        self.hidden = {each for inner in self.inner.values() for each in inner}


class Conditional:
    """A variable's `table` given its context, from its step's dense or sparse (cells, boxes) matrix."""

    def __init__(
        self,
        step: Step | Tabled,
        make_matrix: Callable[[], Any],
        sizes: Mapping[Input, int],
        folding: Folding,
        earlier: Mapping[Input, "Conditional"],
    ) -> None:
        self._inputs = step.inputs
        matrix = make_matrix()
        # A sparse one is quick to make again, and those of a long sum would fill the memory.
        self._matrix = matrix.view if isinstance(matrix, np.ndarray) else make_matrix
        self._inner = {v: earlier[v] for v in folding.inner.get(step.output, ())}
        self.context = folding.contexts[step.output]
        self._shape = [sizes[v] for v in (*step.inputs, *self.context)]
        if self._inner:
            matrix = matrix @ self._joint()
        elif not isinstance(matrix, np.ndarray):
            matrix = matrix.toarray()
        self.table: np.ndarray = matrix.reshape([sizes[v] for v in (step.output, *self.context)])

    def _axes(self, position: int) -> list[int]:
        """Of an input and of its own context, among the inputs followed by the context."""
        v = self._inputs[position]
        context = self._inner[v].context if v in self._inner else (v,)
        return [position, *(len(self._inputs) + self.context.index(each) for each in context)]

    def _joint(self) -> np.ndarray:
        """(boxes, contexts): the distribution of the inputs."""
        operands: list[Any] = []
        for at, v in enumerate(self._inputs):
            operands += [
                self._inner[v].table if v in self._inner else np.eye(self._shape[at]),
                self._axes(at),
            ]
        return np.einsum(*operands, list(range(len(self._shape)))).reshape(
            math.prod(self._shape[: len(self._inputs)]), -1
        )

    def boxes(self, family: np.ndarray) -> np.ndarray:
        """From weights on its cells and its context, those on its inputs; and on its context, if it folds."""
        if not self._inner:
            return family.sum(axis=0)
        ratios = (family / np.where(self.table > 1e-300, self.table, np.inf)).reshape(len(family), -1)
        return ((self._matrix().T @ ratios) * self._joint()).reshape(self._shape)

    def inner_families(self, boxes: np.ndarray) -> dict[Input, np.ndarray]:
        every = list(range(boxes.ndim))
        return {v: np.einsum(boxes, every, self._axes(self._inputs.index(v))) for v in self._inner}
