"""Running a program forwards on standard normal noise, with a weight for the evidence."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from diffbayes.formulas.expression import (
    Call,
    Expression,
    Input,
    distribution_of,
    evaluate,
    is_random,
    operands,
)
from diffbayes.inference.numeric.inversion import inverted
from diffbayes.network.nodes.table import drawn
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled
from diffbayes.runtime.cancelling import checkpoint


class Run(NamedTuple):
    values: dict[Input, np.ndarray]
    log_likelihoods: np.ndarray
    violations: np.ndarray
    """How far each row is from the ranges and conditions that were found. Above 0, its weight is 0."""
    undefined: set[Input]
    """The findings that have a density in no row."""

    @property
    def log_weights(self) -> np.ndarray:
        return np.where(self.violations > 0, -np.inf, self.log_likelihoods)


class Simulation:
    """Of a program that is split. NumPy's warnings are the caller's to silence."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps, self._solved = inverted(program)
        self.noisy = dict.fromkeys(step.output for step in self.steps if self._needs_noise(step))

    def _needs_noise(self, step: Step | Tabled) -> bool:
        if isinstance(step, Tabled):
            return True
        return is_random(step.expression) and step.observed is None and step.output not in self._solved

    def run(
        self,
        count: int,
        noise: Callable[[Input], np.ndarray],
        given: Mapping[Input, np.ndarray] | None = None,
    ) -> Run:
        """The values that are `given` take the place of draws from the `noise`."""
        given = given or {}
        run = Run(dict(given), np.zeros(count), np.zeros(count), set())
        margins: dict[Input, np.ndarray] = {}
        for step in self.steps:
            checkpoint()
            v = step.output
            if isinstance(step, Tabled):
                run.values[v] = self._from_table(step, run, given.get(v), noise)
            elif step.observed is not None:
                self._weigh(step, step.observed, run)
                if not run.undefined and np.isnan(run.log_likelihoods).all():
                    run.undefined.add(v)
            elif v in self._solved:
                value, slope = (evaluate(each, run.values) for each in self._solved[v])
                run.values[v] = np.broadcast_to(value, count)
                self._weigh(step, value, run)
                run.log_likelihoods[:] += np.log(np.abs(slope))
            else:
                scores = noise(v) if v in self.noisy and v not in given else None
                run.values[v] = _value(step, run.values, scores, given.get(v), count)
                if self.program.sizes.get(v) == 2 and not is_random(step.expression):
                    margins[v] = np.broadcast_to(_margin(step.expression, run.values, margins), count)
                if v in self.program.weights:
                    self._weigh_state(v, run, margins.get(v))
        run.log_likelihoods[np.isnan(run.log_likelihoods)] = -np.inf
        return run

    def _from_table(
        self, step: Tabled, run: Run, given: np.ndarray | None, noise: Callable[[Input], np.ndarray]
    ) -> np.ndarray:
        parents = tuple(np.nan_to_num(run.values[each]).astype(np.intp) for each in step.inputs)
        table = step.table
        if given is not None:
            run.log_likelihoods[table[given.astype(np.intp), *parents] == 0] = -np.inf
            return given
        if (weights := self.program.weights.get(step.output)) is not None:
            table = table * weights.reshape(-1, *[1] * len(parents))
            run.log_likelihoods[:] += np.log(table.sum(axis=0))[parents]
        return drawn(table, parents, ndtr(noise(step.output)).clip(max=1 - 1e-16))

    def _weigh_state(self, v: Input, run: Run, margin: np.ndarray | None) -> None:
        weights = np.append(self.program.weights[v], 0)[np.nan_to_num(run.values[v], nan=-1).astype(np.intp)]
        if margin is None:
            run.log_likelihoods[:] += np.log(weights)
        else:
            run.log_likelihoods[:] += np.log(np.where(weights > 0, weights, self.program.weights[v].max()))
            distances = np.nan_to_num(np.abs(margin), nan=np.inf, posinf=np.inf)
            finite = distances[np.isfinite(distances)]
            scale = finite.std() if len(self.program.weights) > 1 and len(finite) else 1
            run.violations[:] += np.where(weights > 0, 0, distances / (scale if scale > 0 else 1) + 1e-300)

    def _weigh(self, step: Step, value: float | np.ndarray, run: Run) -> None:
        is_hit = np.zeros(len(run.violations), bool)
        for condition, leaf in step.cases:
            is_taken = evaluate(condition, run.values) == 1
            if distribution := distribution_of(leaf):
                arguments = [evaluate(each, run.values) for each in operands(leaf, distribution)]
                run.log_likelihoods[:] += np.where(is_taken, distribution.log_density(value, *arguments), 0)
            else:
                distances = np.abs(evaluate(leaf, run.values) - value)
                is_near = distances <= 1e-12 * np.abs(value)
                run.violations[:] += np.where(is_taken & ~is_near, distances, 0)
                is_hit |= is_taken & is_near
        if step.has_atoms and not np.ndim(value) and is_hit.any():  # a point outweighs any density
            run.log_likelihoods[~is_hit] = -np.inf


def _value(
    step: Step,
    values: dict[Input, np.ndarray],
    scores: np.ndarray | None,
    given: np.ndarray | None,
    count: int,
) -> np.ndarray:
    found = np.full(count, np.nan)
    for condition, leaf in step.cases:
        own = (
            given if given is not None and distribution_of(leaf) else evaluate(leaf, values, lambda _: scores)
        )
        np.copyto(found, own, where=evaluate(condition, values) == 1)
    return found


def _margin(
    expression: Expression, values: dict[Input, np.ndarray], margins: dict[Input, np.ndarray]
) -> np.ndarray:
    """Of an expression that is 0 or 1: above zero where it is 1, and small where it nearly flips."""
    if found := operands(expression, ">0") or operands(expression, ">=0"):
        return evaluate(found[0], values)
    if found := operands(expression, "==0"):
        return -np.abs(evaluate(found[0], values))
    if isinstance(expression, Input) and expression in margins:
        return margins[expression]
    if len(found := operands(expression, "pick")) == 3:
        return _margin(Call("if", (found[0], found[2], found[1])), values, margins)
    if found := operands(expression, "if"):
        condition, if_true, if_false = (_margin(each, values, margins) for each in found)
        return np.maximum(np.minimum(condition, if_true), np.minimum(-condition, if_false))
    return np.where(evaluate(expression, values), np.inf, -np.inf)
