"""Draws from the posterior of a network with formulas or regressions. Every formula holds in every row."""

import warnings
from collections.abc import Callable

import numpy as np

from diffbayes.errors import TooLargeError
from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.gaussian import Gaussian
from diffbayes.inference.numeric.importance import Sampler
from diffbayes.inference.numeric.pinning import pinned
from diffbayes.inference.numeric.refinement import Refinement
from diffbayes.inference.numeric.simulation import Simulation
from diffbayes.inference.numeric.solver import Solver
from diffbayes.network.numeric.program import Known, Program, program_of
from diffbayes.network.numeric.steps import undefined
from diffbayes.runtime.cancelling import limited

Values = dict[Input, np.ndarray]
Noise = Callable[[Input], np.ndarray]

_TRIES_IN_A_BOX = 8
_MOST_TRIES = 200


def draws(
    solver: Solver, known: Known, count: int, rng: np.random.Generator, noise: Noise | None = None
) -> Values | None:
    """The number or the state of every variable. None if the evidence is impossible.

    What the evidence does not depend on is made from `noise`, which is standard normal unless given.
    """
    noise = noise or (lambda _: rng.standard_normal(count))
    net = solver.net
    whole = program_of(net, known, net.variables)
    told = program_of(net, known, [])
    with np.errstate(all="ignore"), limited(solver.limits.seconds):
        if known.variables and all(v in known.intervened and v in known.numbers for v in known.variables):
            told = Program()
        if gaussian := Gaussian.of(told, solver.limits):
            given = gaussian.draws(count, rng)
        else:
            given = _estimated(solver, pinned(told.split()), count, rng)
            whole = whole.split()
        if given is None:
            return None
        values = _forwards(whole, given, count, noise)
    values |= {v: np.full(count, value) for v, value in whole.constants.items()}
    for v in net.variables:
        if share := np.isnan(values[Input(v, v not in net._numeric)]).sum() / max(count, 1):
            raise undefined(v, share)
    return values


def _forwards(program: Program, given: Values, count: int, noise: Noise) -> Values:
    """With what the evidence does not depend on drawn from its parents."""
    steps = [
        step for step in program.steps if step.output not in given and getattr(step, "observed", None) is None
    ]
    rest = Program(steps, program.sizes, {}, program.constants, program.whole).split()
    return Simulation(rest).run(count, noise, given).values


def _estimated(solver: Solver, told: Program, count: int, rng: np.random.Generator) -> Values | None:
    targets = [step.owner for step in told.computed]
    refinement = Refinement(told, targets, solver.limits, folds=False)
    if (cells := refinement.first_count()) is None:
        given, effective = Sampler(told, int(rng.integers(2**62))).resampled(count, rng)
        if effective < count:
            warnings.warn(
                f"the evidence is too wide for grids, so rows repeat: they are worth about {effective:,.0f}",
                RuntimeWarning,
                stacklevel=4,
            )
        return given
    return None if refinement.answer(cells) is None else _from_grids(refinement, solver, count, rng)


def _from_grids(refinement: Refinement, solver: Solver, count: int, rng: np.random.Generator) -> Values:
    """Each draw lies anywhere in its cell. A row that then misses the evidence tries again."""
    simulation = Simulation(refinement.program)
    factors, _ = refinement.sweeper.factors(refinement.finest)
    found: Values = {}
    pending = np.arange(count)
    for attempt in range(_MOST_TRIES):
        if attempt % _TRIES_IN_A_BOX == 0:
            cells = factors.draws(solver.limits, len(pending), rng) or {}
        given = {v: refinement.finest[v].within(cells[v], rng.random(len(pending))) for v in simulation.noisy}
        run = simulation.run(len(pending), np.zeros_like, given)
        is_kept = run.log_weights > -np.inf
        for v, values in run.values.items():
            found.setdefault(v, np.empty(count))[pending[is_kept]] = values[is_kept]
        pending = pending[~is_kept]
        cells = {v: own[~is_kept] for v, own in cells.items()}
        if not len(pending):
            return found
    raise TooLargeError(
        "too few draws agree with this evidence; give its exact findings as ranges, with `between`"
    )
