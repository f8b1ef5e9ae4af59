"""Expectation maximisation on flat table entries."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diffbayes.learning.parameters.training import Training
from diffbayes.learning.parameters.zeros import reopened
from diffbayes.network import Label

_RESTARTS_IF_HIDDEN = 5


@dataclass(frozen=True)
class EmOptions:
    """How long EM looks; see `fit_tables`."""

    restarts: int | None = None
    max_iterations: int = 500
    tolerance: float = 1e-7
    seed: int | None = 0
    progress: Callable[[float, float], None] | None = None
    fixed: Collection[Label] = ()
    is_late: Callable[[], bool] = lambda: False  # asked after each iteration, to end early
    is_quiet: bool = False  # for callers who chose the structure and these limits themselves

    def __post_init__(self) -> None:
        if (self.restarts is not None and self.restarts < 1) or self.max_iterations < 1:
            raise ValueError("restarts and max_iterations must be at least 1")
        if not self.tolerance >= 0:
            raise ValueError(f"the tolerance must be 0 or more, not {self.tolerance}")


class Iteration(NamedTuple):
    restart: int
    iteration: int
    objective: float  # the log-likelihood plus the sum of pseudo-count times log entry; never falls
    log_likelihood: float


def maximise(
    training: Training, prior: np.ndarray, options: EmOptions
) -> tuple[np.ndarray, np.ndarray, list[Iteration]]:
    """The best entries; the counts that they expect, with the prior's; and every iteration."""
    given = training.given
    complete = training.complete
    expect = training.expect
    adjustable = training.net._adjustable() & ~training.flags(set(options.fixed).__contains__)
    start = reopened(training, adjustable)
    prior = prior * (adjustable & (start > 0))

    def normalised(counts: np.ndarray) -> np.ndarray:
        totals = training.totals(counts)
        return np.divide(counts, totals, out=given.copy(), where=adjustable & (totals > 0))

    if expect is None:
        entries = normalised(complete + prior)
        return entries, complete + prior, [_scored(0, 0, entries, complete, prior, 0.0)]

    rng = np.random.default_rng(options.seed)
    is_blank = not (adjustable & ~training.flags(training.blank.__contains__)).any()
    vague = training.flags(_vague_tables(training).__contains__) & adjustable
    restarts = options.restarts or (
        _RESTARTS_IF_HIDDEN if vague.any() or (is_blank and training.hidden()) else 1
    )
    history: list[Iteration] = []
    best = -np.inf, False, prior, complete
    for restart in range(restarts):
        # The noise breaks the symmetry of hidden states.
        noise = rng.exponential(size=len(prior))
        if is_blank:
            entries = normalised(noise + (0 if restart else training.seen))
        else:
            entries = normalised(start * np.where(vague if vague.any() else restart > 0, noise, 1))
        for iteration in range(options.max_iterations + 1):
            counts, log_likelihood = expect(entries)
            history.append(_scored(restart, iteration, entries, complete, prior, log_likelihood))
            objective = history[-1].objective
            gain = objective - history[-2].objective if iteration else np.inf
            settled = gain <= options.tolerance * abs(objective)
            if options.progress:
                options.progress(restart + (1 if settled else iteration / options.max_iterations), restarts)
            if settled or iteration == options.max_iterations or (iteration and options.is_late()):
                break
            entries = normalised(counts + complete + prior)
        if objective > best[0]:
            best = objective, settled, entries, counts + complete
    _, settled, entries, expected = best
    if not settled and options.tolerance and not options.is_quiet:
        warnings.warn(f"EM was still improving after {options.max_iterations} iterations", stacklevel=4)
    return entries, expected + prior, history


def _vague_tables(training: Training) -> set[Label]:
    """The children of each hidden variable whose states no table tells apart. Its own future is no help."""
    net = training.net
    origin = training.origin
    arcs: dict[Label, list[tuple[Label, Label]]] = {}
    for u in training.hidden():
        arcs.setdefault(origin(u), []).extend((u, v) for v in net.dag.children[u] if origin(v) != origin(u))
    vague = (own for own in arcs.values() if not any(net._nodes[v].depends_on(u) for u, v in own))
    return {v for own in vague for _, v in own}


def _scored(
    restart: int,
    iteration: int,
    entries: np.ndarray,
    complete: np.ndarray,
    prior: np.ndarray,
    of_incomplete: float,
) -> Iteration:
    logs = np.log(entries, out=np.zeros(len(entries)), where=entries > 0)
    log_likelihood = of_incomplete + float(np.sum(complete * logs))
    return Iteration(restart, iteration, log_likelihood + float(np.sum(prior * logs)), log_likelihood)
