"""Conditional linear Gaussian programs, in closed form (Lauritzen and Jensen, 2001).

Given the evidence, the numbers fall into connected parts. Integrating one out leaves a factor on its
discrete parents. That factor's share of the contraction is the weight of each Gaussian in the posterior.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.formulas.expression import Expression, Input, evaluate, is_random, numeric_inputs
from diffbayes.formulas.linear import Linear, linear
from diffbayes.graph.walks import reachable
from diffbayes.inference.numeric.answer import Answer, Estimate, Marginal
from diffbayes.inference.numeric.factors import Factors, Means
from diffbayes.inference.numeric.normal import Conditioned, System, by_precision, dense
from diffbayes.inference.numeric.shapes import Mixture
from diffbayes.labels import Label
from diffbayes.network.numeric.grid import Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step, Tabled, undefined
from diffbayes.network.numeric.tables import log_likelihood, table_of

_MOST_STATES = 2**16  # of the discrete parents of one part or step
_MOST_ENTRIES = 2**25  # of the roots of one part's covariances
LARGE = 200  # numbers, from which a sparse factorisation is quicker
_PER_RANK = 2000  # nats by which a value that has a probability outweighs a density
_MOST_ROOTS = 32


class _Part(NamedTuple):
    steps: list[Step]
    forms: list[Linear]
    states: tuple[Input, ...]


class Gaussian:
    """For one answer, or one sample."""

    def __init__(
        self, program: Program, tabled: list[Step | Tabled], parts: list[_Part], limits: Limits
    ) -> None:
        self._program = program
        self._tabled = tabled
        self._parts = parts
        self._limits = limits
        # By the place of a factor: the entries that are undefined, and their ranks above the least.
        self._undefined: list[tuple[int, np.ndarray, Label]] = []
        self._ranks: list[tuple[int, np.ndarray]] = []

    @classmethod
    def of(cls, program: Program, limits: Limits) -> Self | None:
        """None if the program has no closed form, or one with too many Gaussians."""
        tabled: list[Step | Tabled] = []
        forms = {}
        for step in program.steps:
            if isinstance(step, Tabled) or _has_exact_table(step, program):
                tabled.append(step)
            elif step.output.is_state or (form := linear(step.expression)) is None:
                return None
            else:
                forms[step] = form
        parts = list(_parts(forms))
        for part in parts:
            count = math.prod(program.sizes[each] for each in part.states)
            if count > _MOST_STATES or (count > 16 and count * len(part.steps) ** 2 > _MOST_ENTRIES):
                return None
        return cls(program, tabled, parts, limits)

    def system(self, part: _Part) -> System:
        shape = [self._program.sizes[each] for each in part.states]
        count = math.prod(shape)
        given = dict(zip(part.states, np.indices(shape).reshape(len(shape), count), strict=True))
        positions = {step.output: at for at, step in enumerate(part.steps)}

        def values(expressions: Sequence[Expression]) -> np.ndarray:
            if not given:
                return np.array(expressions, float).reshape(-1, 1)
            return np.array([np.broadcast_to(evaluate(e, given), count) for e in expressions]).reshape(
                -1, count
            )

        arcs = [(at, positions[parent]) for at, form in enumerate(part.forms) for parent in form.slopes]
        seen = [at for at, step in enumerate(part.steps) if step.observed is not None]
        children, parents = np.array(arcs, int).reshape(-1, 2).T
        return System(
            values([form.intercept for form in part.forms]),
            np.sqrt(values([form.variance for form in part.forms])),
            children,
            parents,
            values([slope for form in part.forms for slope in form.slopes.values()]),
            np.array(seen, int),
            np.array([part.steps[at].observed for at in seen], float),
        )

    def whole_system(self) -> tuple[list[Input], System] | None:
        """Of a program that has nothing but Gaussian numbers."""
        if self._tabled:
            return None
        steps = [step for part in self._parts for step in part.steps]
        whole = _Part(steps, [form for part in self._parts for form in part.forms], ())
        return [step.output for step in steps], self.system(whole)

    def _conditioned(self, part: _Part, needs_root: bool) -> Conditioned:
        system = self.system(part)
        is_undefined = ~np.isfinite(system.intercepts + system.stds)
        np.logical_or.at(is_undefined, system.children, ~np.isfinite(system.slopes))
        for at in np.flatnonzero(is_undefined.all(axis=1)):
            raise undefined(part.steps[at].owner, 1)
        count, states = system.stds.shape
        if count > LARGE and not needs_root:
            found = [by_precision(system, state) for state in range(states)]
            if all(found):
                return Conditioned(
                    *(np.concatenate(each, axis=-1) for each in list(zip(*found, strict=True))[:4])
                )
        self._limits.check_memory(f"the covariance of {count:,} numbers", 16 * states * count**2)
        return dense(system)

    def _factors(self, needs_roots: bool) -> tuple[Factors, list[tuple[int, Conditioned]]]:
        program = self._program
        factors = Factors(program.sizes, program.weights)
        grids = {v: Grid(atoms=np.arange(size, dtype=float)) for v, size in program.sizes.items()}
        for step in self._tabled:
            if isinstance(step, Tabled):
                factors.add((step.output, *step.inputs), step.table)
            elif step.observed is None:
                table, is_undefined = table_of(step, grids)
                place = factors.add((step.output, *step.inputs), table)
                self._undefined.append((place, np.tile(is_undefined, len(table)), step.owner))
            else:
                points = log_likelihood(step, grids)
                densities = log_likelihood(step, grids, as_density=True)
                ranks = (points == -np.inf) & (densities > -np.inf)
                self._add(factors, step.inputs, np.where(ranks, densities, points), ranks, step.owner)
        found = []
        for part in self._parts:
            own = self._conditioned(part, needs_roots)
            logs = np.where(np.isfinite(own.means + own.stds).all(axis=0), own.log_density, np.nan)
            found.append((self._add(factors, part.states, logs, own.rank, part.steps[-1].owner), own))
        return factors, found

    def _add(
        self, factors: Factors, scope: tuple[Input, ...], logs: np.ndarray, ranks: np.ndarray, owner: Label
    ) -> int:
        """A joint state that leaves a formula undefined stays in, so that its probability shows."""
        is_undefined = np.isnan(logs.ravel())
        excess = ranks.ravel() - float(ranks.min())
        logs = np.where(is_undefined, 0, logs.ravel() - _PER_RANK * excess)
        place = factors.add_logs(scope, logs.reshape([self._program.sizes[v] for v in scope]), _MOST_ROOTS)
        self._undefined.append((place, is_undefined, owner))
        self._ranks.append((place, excess))
        return place

    def answer(self, targets: Iterable[Label]) -> Answer | None:
        """None if the evidence is impossible."""
        factors, found = self._factors(needs_roots=False)
        if (shares := factors.shares(self._limits, [place for place, _, _ in self._undefined])) is None:
            return None
        for place, is_undefined, owner in self._undefined:
            if share := shares.families[place].ravel() @ is_undefined:
                raise undefined(owner, share)
        log_evidence = shares.log_total
        log_evidence += _PER_RANK * sum(
            round(shares.families[at].ravel() @ excess) for at, excess in self._ranks
        )
        targets = set(targets)
        numbers = {}
        for part, (place, own) in zip(self._parts, found, strict=True):
            weights = shares.families[place].ravel()
            kept = np.flatnonzero(weights)
            rows = zip(part.steps, own.means[:, kept], own.stds[:, kept], strict=True)
            weights = weights[kept] / weights.sum()
            for step, means, stds in rows:
                if step.owner in targets and step.observed is None:
                    numbers[step.owner] = Marginal([Mixture(weights, means, stds)])
        states = {
            v.variable: Estimate(own, 0 * own) for v, own in shares.marginals.items() if v.variable in targets
        }
        return Answer(Estimate(log_evidence, 0.0), states, numbers, is_exact=True)

    def means(self, variables: Collection[Label]) -> tuple[Factors, Means]:
        """The factors, and these numbers' means given the evidence and the states that they depend on."""
        factors, found = self._factors(needs_roots=False)
        means = {}
        for part, (_, own) in zip(self._parts, found, strict=True):
            shape = [self._program.sizes[each] for each in part.states]
            inputs = {step.output: step.inputs for step in part.steps} | dict.fromkeys(part.states, ())
            seen = [step.output for step in part.steps if step.observed is not None]
            for step, row in zip(part.steps, own.means, strict=True):
                if step.owner in variables:
                    above = reachable([step.output, *seen], inputs)
                    index = tuple(slice(None) if each in above else 0 for each in part.states)
                    scope = tuple(filter(above.__contains__, part.states))
                    means[step.owner] = scope, row.reshape(shape)[*index, ...]
        return factors, means

    def draws(self, count: int, rng: np.random.Generator) -> dict[Input, np.ndarray] | None:
        factors, found = self._factors(needs_roots=True)
        if (values := factors.draws(self._limits, count, rng)) is None:
            return None
        for part, (_, own) in zip(self._parts, found, strict=True):
            assert own.root is not None
            shape = [self._program.sizes[each] for each in part.states]
            states = np.broadcast_to(
                np.ravel_multi_index([values[each] for each in part.states], shape), count
            )
            drawn = rng.standard_normal((len(part.steps), count))
            for state in np.unique(states):
                rows = states == state
                drawn[:, rows] = own.means[:, [state]] + own.root[:, :, state] @ drawn[:, rows]
            values |= {step.output: row for step, row in zip(part.steps, drawn, strict=True)}
        return values


def _has_exact_table(step: Step, program: Program) -> bool:
    """Of a state or a finding that depends on a few states alone, through one draw at most."""
    if not (step.output.is_state or step.observed is not None) or numeric_inputs(step.expression):
        return False
    arguments = (getattr(leaf, "arguments", ()) for _, leaf in step.cases)
    is_nested = any(is_random(each) for own in arguments for each in own)
    is_nested |= any(is_random(condition) for condition, _ in step.cases)
    return not is_nested and math.prod(program.sizes[each] for each in step.inputs) <= _MOST_STATES


def _parts(forms: dict[Step, Linear]) -> Iterator[_Part]:
    """Those without discrete parents or exact relations go together, to be solved in one go."""
    positions = {step.output: at for at, step in enumerate(forms)}
    arcs = [(at, positions[parent]) for at, form in enumerate(forms.values()) for parent in form.slopes]
    links = sparse.coo_array((np.ones(len(arcs)), np.array(arcs, int).reshape(-1, 2).T), (len(forms),) * 2)
    labels = connected_components(links, directed=False)[1].tolist()
    pairs = list(zip(labels, forms, strict=True))
    apart = {
        label
        for label, step in pairs
        if len(step.inputs) > len(forms[step].slopes) or not forms[step].variance
    }
    groups: dict[int, list[Step]] = {}
    for label, step in pairs:
        groups.setdefault(label if label in apart else -1, []).append(step)
    for steps in groups.values():
        states = dict.fromkeys(each for step in steps for each in step.inputs if each.is_state)
        yield _Part(steps, [forms[step] for step in steps], tuple(states))
