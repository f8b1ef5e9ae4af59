"""Particle filters, for the steps that have no closed form. Independent ones run side by side, and how far
they differ is the error.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.answer import Estimate, averaged
from diffbayes.inference.weights import effective_size, resampled
from diffbayes.network.numeric.steps import Step
from diffbayes.temporal.numeric.kalman import Gaussian
from diffbayes.temporal.numeric.rules import Cell, Rule, Weighing, seen, standardised
from diffbayes.temporal.numeric.sheet import Sheet
from diffbayes.temporal.numeric.summing import Joint

FILTERS = 16
PARTICLES = FILTERS * 1024
FEW = 20  # effective particles in a filter; with fewer, its bias nears the error that the filters show
_WANTED = PARTICLES / 8  # effective draws of a step
_MOST_ROUNDS = 32
_MOVES = 2  # of each history at each step, in smoothing
SHARED = 64  # draws for each filter, where all rows can use the same
_ROWS_AT_ONCE = 128

Values = dict[Cell, np.ndarray]


class Particles(NamedTuple):
    """The unknown cells of the past in equally likely histories, one filter's after another's."""

    values: Values
    is_reliable: bool = True

    def draws(self, count: int, rng: np.random.Generator) -> Values:
        return self.values


Belief = Gaussian | Joint | Particles


class Moved(NamedTuple):
    values: Values
    """Of the step and of its past."""
    ancestors: np.ndarray
    log_evidence: Estimate
    belief: Particles


def is_diverse(values: np.ndarray) -> np.ndarray:
    """Whether the filters agree as well as if each had more than `FEW` draws. Its last axes are theirs."""
    means = values.mean(axis=-1)
    rounding = (1e-12 * means.mean(axis=-1)) ** 2
    return FEW * means.var(axis=-1) <= values.var(axis=(-2, -1)) + rounding


@lru_cache(maxsize=256)
def _weighing(rules: tuple[Rule, ...], known: frozenset[Cell]) -> Weighing:
    own = (rule for rule in rules if not (rule.is_direct and rule.cell in known))
    return Weighing([rule.step(set(known)) for rule in own])


def moved(sheet: Sheet, row: int, belief: Belief, seed: int) -> Moved | None:
    """None if no history agrees with the row. The draws are seeded by the step."""
    rng = np.random.default_rng([seed, int(sheet.tape.steps[row])])
    rules = sheet.active(row)
    known = sheet.known(row)
    rounds: list[tuple[Values, np.ndarray]] = []
    wanted = 1
    while len(rounds) < wanted:  # a sharp finding needs more tries from the same past
        while len(rounds) < wanted:
            rounds.append(_proposed(sheet, row, rules, known, belief.draws(PARTICLES, rng), rng))
        logs = _by_filter([logs for _, logs in rounds])
        shortfall = _WANTED / max(float(effective_size(np.exp(logs - logs.max()).ravel())), 1)
        wanted = min(math.ceil(len(rounds) * shortfall), _MOST_ROUNDS)
    tops = logs.max(axis=1)
    if not (is_alive := tops > -np.inf).any():
        return None
    # A filter that has died out goes on as a copy of another.
    heirs = np.where(is_alive, np.arange(FILTERS), np.resize(np.flatnonzero(is_alive), FILTERS))
    weights = np.nan_to_num(np.exp(logs - tops[:, None])[heirs], nan=1)
    own = np.log(weights.mean(axis=1)) + tops[heirs]
    total = own.max() + np.log(np.mean(np.exp(own - own.max()) * is_alive))
    each = PARTICLES // FILTERS
    filters = heirs[:, None]
    places = resampled(weights, each, rng.random((FILTERS, 1)))
    values = {
        cell: _by_filter([drawn[cell] for drawn, _ in rounds])[filters, places].ravel()
        for cell in rounds[0][0]
    }
    is_reliable = bool(is_alive.all())
    if isinstance(belief, Particles):
        weights = weights.reshape(FILTERS, -1, each).sum(axis=1)  # tries from one past are one history
        is_reliable &= belief.is_reliable
    later = ((Cell(channel, lag + 1), x) for (channel, lag), x in values.items())
    kept = {cell: x for cell, x in later if cell in sheet.model.carried}
    is_reliable &= effective_size(weights).mean() >= FEW
    is_reliable &= all(is_diverse(x.reshape(FILTERS, -1)) for x in kept.values())
    error = averaged(own).error
    ancestors = (each * filters + places % each).ravel()
    return Moved(values, ancestors, Estimate(total, error), Particles(kept, bool(is_reliable)))


def _by_filter(rounds: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([own.reshape(FILTERS, -1) for own in rounds])


def _proposed(
    sheet: Sheet,
    row: int,
    rules: list[Rule],
    known: dict[Cell, float],
    past: Values,
    rng: np.random.Generator,
) -> tuple[Values, np.ndarray]:
    """The step's unknown cells drawn from their parents, and the log likelihood of its findings."""
    given: dict[Input, np.ndarray] = {seen(cell): np.array(x) for cell, x in known.items()}
    given |= {sheet.model.input(cell): x for cell, x in past.items()}
    used = frozenset(cell for rule in rules for cell in (rule.cell, *rule.cells) if cell in known)
    weighing = _weighing(tuple(rules), used)
    run = weighing.run(PARTICLES, lambda _: rng.standard_normal(PARTICLES), given)
    drawn = {
        rule.cell: np.asarray(run.values[rule.output], float) for rule in rules if rule.cell not in known
    }
    values = past | drawn
    logs = run.log_weights
    for rule in rules:
        if rule.cell in drawn:
            rule.checked(drawn[rule.cell][logs > -np.inf] if weighing.solves else drawn[rule.cell])
        elif rule.is_direct:
            logs = logs + rule.log_density({**known, **values}, PARTICLES)
        if sheet.is_weighed[row, rule.cell.channel]:
            logs = logs + sheet.log_weights(row, rule, values[rule.cell])
    return values, logs


def smoothed(sheet: Sheet, start: int, steps: Sequence[Moved], seed: int) -> Iterator[tuple[int, Values]]:
    """Each row's cells given all rows, last first, by backward simulation with Metropolis moves.

    Followed back, the histories of a filter would soon merge into one. So at each step, each is offered the
    past of another. Where the next steps have no density, the histories stay as they are.
    """
    rng = np.random.default_rng([seed, int(sheet.tape.steps[start]), 1])
    chosen = np.arange(PARTICLES)
    later: list[Values] = []  # the next rows, nearest first
    each = PARTICLES // FILTERS
    for row, step in reversed(list(enumerate(steps, start))):
        if terms := _terms(sheet, row, step.values, later):
            fit = partial(_fit, terms, step.values)
            logs = fit(chosen)
            for _ in range(_MOVES):
                offered = rng.integers(each, size=PARTICLES) + np.arange(PARTICLES) // each * each
                others = fit(offered)
                is_taken = others - logs > -rng.standard_exponential(PARTICLES)
                chosen = np.where(is_taken, offered, chosen)
                logs = np.where(is_taken, others, logs)
        own = {cell: x[chosen] for cell, x in step.values.items() if not cell.lag}
        yield row, own
        later = [own, *later][: sheet.model.lags]
        chosen = step.ancestors[chosen]


_Term = tuple[Rule, dict[Cell, np.ndarray | float], dict[Cell, Cell]]
"""A later rule, the values that it keeps, and the cells that it reads of the history."""


def _terms(sheet: Sheet, row: int, history: Values, later: Sequence[Values]) -> list[_Term]:
    terms: list[_Term] = []
    for ahead in range(1, len(later) + 1):
        given: dict[Cell, np.ndarray | float] = {**sheet.known(row + ahead)}
        for lag, values in enumerate(reversed(later[:ahead])):
            given |= {Cell(channel, lag): x for (channel, _), x in values.items()}
        for rule in sheet.active(row + ahead):
            read = {cell: Cell(cell.channel, cell.lag - ahead) for cell in rule.cells if cell not in given}
            if read:
                step = None if rule.is_direct else rule.step(set())
                if not rule.has_density or (isinstance(step, Step) and step.has_atoms):
                    return []
                terms.append((rule, given, read))
    return terms


def _fit(terms: Sequence[_Term], history: Values, chosen: np.ndarray) -> np.ndarray:
    logs = np.zeros(PARTICLES)
    for rule, given, read in terms:
        logs += rule.log_density(
            given | {cell: history[own][chosen] for cell, own in read.items()}, PARTICLES
        )
    return logs


def side_by_side(sheet: Sheet, rows: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, Values]]:
    """(rows, draws) for rows whose past is known, and whose findings say nothing of the rest.

    They share one Latin hypercube of noise for each filter.
    """

    @lru_cache
    def noise(channel: int, place: int) -> np.ndarray:
        rng = np.random.default_rng([seed, channel, place])
        levels = np.arange(SHARED) + (rng.permutation(FILTERS)[:, None] + 0.5) / FILTERS
        return ndtri(rng.permuted(levels, axis=1).ravel() / SHARED)

    for stage in np.unique(sheet.stages[rows]).tolist():
        rules = {rule: standardised(rule.expression) for rule in sheet.model.stages[stage]}
        staged = rows[sheet.stages[rows] == stage]
        for own in np.split(staged, range(_ROWS_AT_ONCE, len(staged), _ROWS_AT_ONCE)):
            drawn: Values = {}
            for rule, expression in rules.items():
                channel = rule.cell.channel
                if (is_active := sheet.is_active[own, channel]).any():
                    given = {c: drawn[c] if c in drawn else sheet.column(c, own)[:, None] for c in rule.cells}
                    values = rule.values(expression, given, partial(noise, channel))
                    values = np.broadcast_to(values, (len(own), FILTERS * SHARED))
                    if not is_active.all():
                        values = np.where(is_active[:, None], values, sheet.now[own, channel, None])
                    rule.checked(values[is_active])
                    drawn[rule.cell] = values
            yield own, drawn
