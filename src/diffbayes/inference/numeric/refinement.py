"""Dynamic discretization: grids that are cut again until the answer settles (Neil and others, 2007).

One sweep gives each family's posterior. A target's posterior says where its own cells belong, and each
family carries that wish back to its parents: a rare event asks for cells where it happens.
"""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.formulas.expression import Input, operands
from diffbayes.inference.numeric.answer import Answer, Marginal, extrapolated, probabilities
from diffbayes.inference.numeric.inversion import is_exact_finding
from diffbayes.inference.numeric.lattices import Lattice, lattices
from diffbayes.inference.numeric.shapes import Histogram, Smears
from diffbayes.inference.numeric.sweep import Grids, Sweep, Sweeper
from diffbayes.labels import Label
from diffbayes.network.numeric.cutting import LEAST_TAIL, OVERFLOW, TAIL, Cutting
from diffbayes.network.numeric.grid import NARROWEST, Grid
from diffbayes.network.numeric.program import Program
from diffbayes.network.numeric.steps import Step

_FIRST_COUNTS = (28, 20, 14, 11, 8)  # cells of the coarsest grid; the finest has four times as many
_MOST_COUNT = 512
_ROUNDS = 14
_AIM = 0.2  # of the tolerated error; the grids grow until then, while that is cheap
_EFFORT = 1.2e7
_CHEAP_EFFORT = 2e6
_EFFORT_OF_A_STEP = 4e5  # so that a long model may take as much longer
_DOUBT = 0.3  # over the count squared: a relative error, stated in case the grids agree by chance
_WISHED_OVERFLOW = 1e-3


class Refinement:
    """NumPy's warnings are the caller's to silence."""

    def __init__(
        self,
        program: Program,
        targets: Collection[Label],
        limits: Limits,
        focus: tuple[Label, float] | None = None,
        *,
        folds: bool = True,
    ) -> None:
        """With a `focus`, a variable and a value, the tail beyond that is wanted too."""
        self.program = program
        self._targets = set(targets)
        self._focus = {} if focus is None else {Input(focus[0]): [focus[1]]}
        self.sweeper = Sweeper(program, limits, folds)
        self._variables = self.sweeper.variables
        self._has_exact_findings = any(map(is_exact_finding, program.findings))
        self._scales: dict[Input, float] = {}
        self.finest: Grids = {}
        self.is_cramped = False
        """Whether the effort of wide tables kept the grids coarse."""
        self._halves: dict[Input, tuple[Grid, Grid]] = {}
        self._least_effort = self.sweeper.effort({step.output: 1 for step in self._variables} | program.sizes)
        self._budget = max(_EFFORT, _EFFORT_OF_A_STEP * len(self._numbers())) + 10 * self._least_effort

    def _numbers(self) -> list[Step]:
        return [step for step in self._variables if isinstance(step, Step) and not step.output.is_state]

    @cached_property
    def _lattices(self) -> dict[Input, Lattice]:
        return lattices(self.program, self._targets)

    def first_count(self) -> int | None:
        """None if even the coarsest grids would be too wide, or if they would blur a remainder unnoticed."""
        if any(operands(step.expression, "%") for step in self.program.computed):
            return None
        for count in _FIRST_COUNTS:
            if self.effort(count) <= self._budget < math.inf:
                return count
        return None

    def effort(self, count: int = _FIRST_COUNTS[0]) -> float:
        """Of the finest sweep, if the coarsest grids have `count` cells."""
        finest = {step.output: 4 * count + 2 for step in self._numbers()}
        return self.sweeper.effort(finest | self.program.sizes)

    @property
    def coarsest(self) -> Grids:
        """Once answered: the grids that give the `finest` when halved twice."""
        return dict(self._cutting.grids)

    def answer(self, count: int, most: int = _MOST_COUNT) -> Answer | None:
        """None if the evidence is impossible. The count of cells may grow up to `most`."""
        if (middle := self._first_sweep(count)) is None:
            return None
        self._scales = {v: grid.scale for v, grid in self._cutting.grids.items()}
        best: tuple[float, Answer] | None = None
        while True:
            middle = self._adapted(middle, count)
            self.finest = {v: grid.divided(2) for v, grid in middle.grids.items()}
            sweeps = [self.sweeper.sweep(self._cutting.grids), middle, self.sweeper.sweep(self.finest)]
            answer = self._extrapolated([sweep or middle for sweep in sweeps], count, all(sweeps))
            miss = max(self._misses(answer))
            if best is None or miss <= 3 * best[0]:  # a finer grid may only show what the last could not
                best = (miss, answer)
            if miss <= _AIM or not 0 < (count := self._next_count(count, middle.grids, miss)) <= most:
                return best[1]
            self._recut(middle, count, is_forced=True)
            middle = self._middle_sweep() or middle

    def _misses(self, answer: Answer) -> list[float]:
        misses = [
            0.0 if answer.is_reliable else math.inf,
            answer.log_evidence.error / 0.02,
            *answer.misses().values(),
            # Not required, but worth a cheap grid: a skewed number's short tail is tiny beside its spread.
            *(min(own.miss_of_levels().max() / 2, 1) for own in answer.numbers.values()),
        ]
        for (v, _), (value,) in self._focus.items():
            sides, error = answer.numbers[v].sides(np.array(value))
            misses.append(error / (0.02 * max(sides.min(), 1e-12)))
        return misses

    def _next_count(self, count: int, middle: Grids, miss: float) -> int:
        """0 if no finer grid is worth its effort."""
        budget = self._budget if miss > 1 else _CHEAP_EFFORT + 10 * self._least_effort
        for factor in (2, 1.4):
            sizes = {
                v: len(grid) + round(grid.can_split().sum() * (2 * factor - 1)) for v, grid in middle.items()
            }
            if factor * count <= _MOST_COUNT and self.sweeper.effort(sizes) <= budget:
                return round(factor * count)
        self.is_cramped = 2 * count <= _MOST_COUNT
        return 0

    def _first_sweep(self, count: int) -> Sweep | None:
        """Evidence that seems impossible may lie beyond the grids."""
        tail = TAIL
        # Just above the value, which may have a probability of its own.
        breaks = {v: [value + NARROWEST * abs(value)] for v, (value,) in self._focus.items()}
        while tail >= LEAST_TAIL / 2:
            self._cutting = Cutting(self.program, count, tail, breaks)
            for as_density in (False, True) if self.sweeper.findings else (False,):
                self.sweeper.as_density = as_density
                if sweep := self._middle_sweep():
                    return sweep
            tail **= 4
        return None

    def _adapted(self, sweep: Sweep, count: int) -> Sweep:
        for _ in range(_ROUNDS):
            before = dict(self._cutting.grids)
            if not self._recut(sweep, count):
                break
            if (better := self._middle_sweep()) is None:
                self._cutting.grids = before
                break
            sweep = better
        return sweep

    def _middle_sweep(self) -> Sweep | None:
        for v, grid in self._cutting.grids.items():
            if v not in self._halves or self._halves[v][0] is not grid:
                self._halves[v] = (grid, grid.divided(2))
        return self.sweeper.sweep({v: halved for v, (_, halved) in self._halves.items()}, is_kept=True)

    def _recut(self, sweep: Sweep, count: int, is_forced: bool = False) -> bool:
        """Returns whether any grid has changed."""
        cutting = self._cutting
        needs = self._needs(sweep)
        extended: set[Input] = set()
        has_changed = False
        for step in self._variables:
            v = step.output
            if not isinstance(step, Step) or v.is_state:
                cutting.masses[v] = np.mean(needs[v], axis=0)
                continue
            posterior, *wishes = (max(each[0], each[sweep.grids[v].intervals - 1]) for each in needs[v])
            overflows = posterior > OVERFLOW or max(wishes, default=0) > _WISHED_OVERFLOW
            if (overflows and cutting.deepen(v)) or not extended.isdisjoint(step.inputs):
                extended.add(v)
            has_changed |= cutting.recut(
                step, sweep.grids[v], needs[v], count, extend=v in extended, is_forced=is_forced
            )
        return has_changed

    def _needs(self, sweep: Sweep) -> dict[Input, list[np.ndarray]]:
        """For each variable, some distributions that its cells should follow: first the posterior."""
        pulled: dict[Input, np.ndarray] = {}
        needs = {}
        for step in reversed(self._variables):
            v = step.output
            posterior = sweep.marginals[v]
            own = self._own_needs(v, sweep.grids[v], posterior) if v.variable in self._targets else []
            wishes = [_wish(sweep.grids[v], posterior, need) for need in own]
            needs[v] = [posterior, *own[1:]]
            if v in pulled and pulled[v].any():
                wishes = [np.mean(wishes, axis=0)] if wishes else []
                wishes.append(pulled[v] / pulled[v].sum())
                needs[v].append(wishes[-1])
            if wishes and step.inputs:
                ratios = np.mean(wishes, axis=0) / np.where(posterior > 1e-290, posterior, np.inf)
                wished = sweep.conditionals[v].boxes((sweep.families[v].T * ratios).T)
                for axis, parent in enumerate(step.inputs):
                    others = tuple(other for other in range(wished.ndim) if other != axis)
                    pulled[parent] = pulled.get(parent, 0) + wished.sum(axis=others)
        return needs

    def _own_needs(self, v: Input, grid: Grid, posterior: np.ndarray) -> list[np.ndarray]:
        """A target's posterior, where its variance comes from, and the tail that is in focus."""
        if v.is_state:
            return [posterior]
        middles = np.nan_to_num(grid.middles)
        inside = posterior.copy()
        inside[[0, grid.intervals - 1]] = 0
        found = [posterior, inside * (middles - inside @ middles) ** 2]
        for value in self._focus.get(v, ()):
            found.append(min(posterior * (middles <= value), posterior * (middles > value), key=np.sum))
        return [each / (each.sum() or 1) for each in found]

    def _extrapolated(self, sweeps: list[Sweep], count: int, is_reliable: bool) -> Answer:
        grids = sweeps[-1].grids
        floor = 10 * TAIL
        for step in self._numbers():
            masses = sweeps[-1].marginals[step.output]
            floor += masses[0] + masses[grids[step.output].intervals - 1]
            if step.output.variable == step.owner and np.isnan(grids[step.output].atoms).any():
                floor += masses[-1]
        doubt = _DOUBT / count**2
        states = {}
        numbers = {}
        for v in (v for v in grids if v.variable in self._targets):
            if v.is_state:
                found = extrapolated(np.array([sweep.marginals[v] for sweep in sweeps]))
                states[v.variable] = probabilities(found, floor, doubt)
            else:
                numbers[v.variable] = self._marginal(v, sweeps, floor, doubt)
        log_evidence = extrapolated(np.array([sweep.log_total for sweep in sweeps]))
        return Answer(
            log_evidence._replace(error=log_evidence.error + floor), states, numbers, False, is_reliable
        )

    def _marginal(self, v: Input, sweeps: list[Sweep], floor: float, doubt: float) -> Marginal:
        coarse, _, fine = cells = [(sweep.grids[v], sweep.marginals[v]) for sweep in sweeps]
        versions = [Histogram.of_grid(*own) for own in cells]
        resolution = NARROWEST * abs(versions[-1].quantile(0.5)) + 1e-13 * self._scales[v]
        gaps = self._lattices[v].gaps(*fine) if v in self._lattices else None
        smears = Smears.of(*coarse, *fine) if self._has_exact_findings and not fine[0].whole else None
        return Marginal(versions, extrapolated, floor, doubt, resolution, gaps=gaps, smears=smears)


def _wish(grid: Grid, posterior: np.ndarray, need: np.ndarray) -> np.ndarray:
    """How much each cell of a target matters: each state as much as any other, however rare it is."""
    if not grid.intervals:
        return (posterior > 0) / np.count_nonzero(posterior)
    lengths = np.diff(grid.stretched(grid.edges))
    wish = np.cbrt(need * np.append(lengths, np.full(len(grid.atoms), np.median(lengths))) ** 2)
    wish[[0, grid.intervals - 1]] = 0
    return wish / (wish.sum() or 1)
