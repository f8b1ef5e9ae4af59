"""What is believed of the unobserved cells of one sequence, where one table of them would be too large.

A belief is a product of small factors for as long as that can be summed, and is a weighted sample after that.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from diffbayes.errors import ImpossibleEvidenceError, TooLargeError
from diffbayes.inference import Engine
from diffbayes.inference.cost import multiply_adds
from diffbayes.inference.weights import effective_size, resampled
from diffbayes.network import MarkovNet
from diffbayes.network.nodes.table import drawn

Cell: TypeAlias = tuple[int, int]
"""The position of a variable, and a step."""
Family: TypeAlias = tuple[tuple[Cell, ...], np.ndarray]
"""A cell, then its parents; and its table."""

RUNS = 20
PARTICLES = 2048
"""Independent runs, whose spread gives the errors. This many draws put a probability within about 0.005."""
_STUDENT = 2.093  # the 97.5% point of Student's t, for the mean of 20 runs
_FEWEST_EFFECTIVE = 10  # draws in a run; the bias of a run falls with this number
_MAX_PRODUCT = 1 << 14  # entries; multiplying out more takes longer than planning a contraction
_MAX_MULTIPLY_ADDS = 2e8  # of an exact step, which then takes a few times as long as a simulated one


class LogFactor(NamedTuple):
    cells: tuple[Cell, ...]
    logs: np.ndarray


class Step(NamedTuple):
    """One row's part of the model."""

    families: list[Family]  # parents first
    known: Mapping[Cell, int]  # the observed states of the cells in those
    likelihoods: Mapping[Cell, np.ndarray]
    asked: list[Cell]
    needed: Collection[Cell]  # the unobserved cells that later steps depend on

    def sizes(self) -> dict[Cell, int]:
        return {cells[0]: len(table) for cells, table in self.families}


class Answer(NamedTuple):
    log_evidence: float
    marginals: list[np.ndarray]  # of the cells asked for
    errors: list[np.ndarray] | None = None
    reliable: bool = True


class Factors(NamedTuple):
    """An exact belief: factors whose product sums to 1. Beside the needed cells, they may have older ones."""

    factors: Sequence[LogFactor] = ()

    @property
    def sizes(self) -> dict[Cell, int]:
        return {cell: n for cells, logs in self.factors for cell, n in zip(cells, logs.shape, strict=True)}

    def after(self, step: Step) -> "tuple[Answer, Factors] | None":
        """None if the sum is out of reach."""
        sizes = step.sizes()
        factors = list(self.factors)
        with np.errstate(divide="ignore"):
            for cells, table in (*step.families, *(((cell,), w) for cell, w in step.likelihoods.items())):
                part = table[tuple(step.known.get(cell, slice(None)) for cell in cells)]
                factors.append(LogFactor(tuple(c for c in cells if c not in step.known), np.log(part)))
        joint = Factors(factors).keeping({*step.needed, *sizes})
        if (found := joint._marginals([cell for cell in step.asked if cell not in step.known])) is None:
            return None
        total, marginals = found
        if total == -math.inf:
            return Answer(total, []), Factors()
        for cell in step.known.keys() & step.asked:
            marginals[cell] = np.arange(sizes[cell]) == step.known[cell]
        rest = [*joint.factors, LogFactor((), np.array(-total))] if step.needed else []
        return Answer(total, [marginals[cell] for cell in step.asked]), Factors(rest)

    def keeping(self, kept: Collection[Cell]) -> "Factors":
        """With other cells summed out, oldest first, unless that would leave a large factor."""
        factors = list(self.factors)
        for cell in sorted(self.sizes.keys() - kept, key=lambda cell: cell[::-1]):
            touched = Factors([factor for factor in factors if cell in factor.cells])
            if math.prod(touched.sizes.values()) <= _MAX_PRODUCT:
                others = tuple(other for other in touched.sizes if other != cell)
                factors = [factor for factor in factors if cell not in factor.cells]
                factors.append(LogFactor(others, np.logaddexp.reduce(touched._product([cell, *others]))))
        constant = LogFactor((), np.array(sum(float(logs) for cells, logs in factors if not cells)))
        return Factors([*(factor for factor in factors if factor.cells), constant])

    def log_table(self, cells: Sequence[Cell]) -> np.ndarray:
        """The joint distribution of the needed cells."""
        if (fewer := self.keeping(cells)).sizes.keys() <= set(cells):
            return fewer._product(cells)
        with np.errstate(divide="ignore"):
            return np.log(fewer._engine().joint(list(cells)))

    def is_distribution_of(self, cells: Collection[Cell]) -> bool:
        found = self._marginals([])
        return self.sizes.keys() >= set(cells) and (found is None or abs(found[0]) < 1e-6)

    def sampled(self, rng: np.random.Generator) -> "Sample":
        if not self.sizes:
            return Sample({})
        draws = self._engine().sample(RUNS * PARTICLES, seed=rng)
        return Sample(dict(zip(self.sizes, draws.to_numpy(np.int32).T, strict=True)))

    def _product(self, cells: Sequence[Cell]) -> np.ndarray:
        product = np.zeros([1] * len(cells))
        for own, logs in self.factors:
            axes = [cells.index(cell) for cell in own]
            absent = [axis for axis in range(len(cells)) if axis not in axes]
            product = product + np.expand_dims(logs.transpose(np.argsort(axes)), absent)
        return product

    def _engine(self) -> Engine:
        tables = [(cells, np.exp(logs - logs.max())) for cells, logs in self.factors if cells]
        return Engine(MarkovNet({cell: range(n) for cell, n in self.sizes.items()}, tables), threads=1)

    def _marginals(self, asked: list[Cell]) -> tuple[float, dict[Cell, np.ndarray]] | None:
        """After the logarithm of the product's sum."""
        sizes = self.sizes
        cells = list(sizes)
        if (scale := sum(logs.max() for _, logs in self.factors)) == -math.inf:
            return scale, {}
        if math.prod(sizes.values()) <= _MAX_PRODUCT:
            logs = self._product(cells)
            if (scale := logs.max()) == -math.inf:
                return scale, {}
            table = np.exp(logs - scale)
            sums = {cell: np.einsum(table, range(len(cells)), [cells.index(cell)]) for cell in asked}
            return scale + math.log(table.sum()), {cell: own / own.sum() for cell, own in sums.items()}
        numbers = {cell: at for at, cell in enumerate(cells)}
        scopes = [[numbers[cell] for cell in own] for own, _ in self.factors if own]
        if multiply_adds(list(sizes.values()), scopes) > _MAX_MULTIPLY_ADDS:
            return None
        try:
            found = self._engine().query(targets=asked)
        except ImpossibleEvidenceError:
            return -math.inf, {}
        return scale + found.log_evidence, {cell: found.array(cell) for cell in asked}


class Sample(NamedTuple):
    """An estimated belief: the particles of a bootstrap filter, run after run, all of one weight."""

    draws: Mapping[Cell, np.ndarray]

    def fits(self, sizes: np.ndarray) -> bool:
        """Whether every particle has a state of each of its variables, which have these `sizes`."""
        return all(
            own.shape == (RUNS * PARTICLES,) and 0 <= own.min() <= own.max() < sizes[v]
            for (v, _), own in self.draws.items()
        )

    def after(self, step: Step, rng: np.random.Generator) -> "tuple[Answer, Sample | Factors]":
        count = RUNS * PARTICLES
        sizes = step.sizes()
        states = {**self.draws, **{cell: np.full(count, state) for cell, state in step.known.items()}}
        logs = np.zeros(count)
        with np.errstate(divide="ignore"):
            for (cell, *parents), table in step.families:
                given = [states[parent] for parent in parents]
                if cell in step.known:
                    logs += np.log(table[states[cell], *given])
                else:
                    states[cell] = drawn(table, given, rng.random(count))
                if cell in step.likelihoods:
                    logs += np.log(step.likelihoods[cell][states[cell]])
        if (peaks := logs.reshape(RUNS, -1).max(axis=1)).min() == -math.inf:
            raise TooLargeError("too few simulated pasts agree with these findings, which may be impossible")
        weights = np.exp(logs.reshape(RUNS, -1) - peaks[:, None])
        shares = np.exp(peaks - peaks.max()) * weights.mean(axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        effective = effective_size(weights)
        reliable = bool(np.median(effective) >= _FEWEST_EFFECTIVE)
        marginals = []
        errors = []
        for cell in step.asked:
            runs = _by_run(states[cell], weights, sizes[cell])
            marginals.append(shares @ runs / (shares @ runs).sum())
            # No spread shows a state that was never drawn; the rule of three bounds that.
            spread = _STUDENT * runs.std(axis=0, ddof=1) / RUNS**0.5 + 3 / effective.sum()
            errors.append((spread if reliable else np.ones(sizes[cell])) * (cell not in step.known))
        answer = Answer(peaks.max() + math.log(shares.mean()), marginals, errors, reliable)
        if not step.needed:
            return answer, Factors()
        chosen: np.ndarray | slice = slice(None)
        if logs.any():
            places = resampled(weights, PARTICLES, 1 - rng.random((RUNS, 1)))
            chosen = (places + PARTICLES * np.arange(RUNS)[:, None]).ravel()
        return answer, Sample({cell: states[cell][chosen] for cell in step.needed})


def _by_run(states: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    keys = states.reshape(RUNS, -1) + size * np.arange(RUNS)[:, None]
    return np.bincount(keys.ravel(), weights.ravel(), RUNS * size).reshape(RUNS, size)
