"""Expectation maximisation on flat table entries."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.factor_graph import FactorGraph
from diffbayes.contraction.problem import Problem
from diffbayes.learning.parameters.counts import expected_counts, incomplete_cases, seen_counts
from diffbayes.runtime.partitions import Partitions

_RESTARTS_IF_HIDDEN = 5


@dataclass(frozen=True)
class EmOptions:
    """How long EM looks; see `fit_tables`."""

    restarts: int | None = None
    max_iterations: int = 500
    tolerance: float = 1e-7
    seed: int | None = 0
    progress: Callable[[float, float], None] | None = None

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


def learn_entries(
    problem: Problem, cases: Partitions, prior: np.ndarray, search: EmOptions
) -> tuple[np.ndarray, list[Iteration]]:
    """The entries with the best objective found, and every iteration on the way."""
    graph, columns = problem.graph, _column_numbers(problem.graph)

    def normalised(counts: np.ndarray) -> np.ndarray:
        counts = np.where(np.bincount(columns, counts)[columns] > 0, counts, 1.0)  # never seen: uniform
        return counts / np.bincount(columns, counts)[columns]

    complete, partial = np.sum(cases.gather(seen_counts, graph), axis=0)
    incomplete = cases.map(incomplete_cases, graph)
    if not any(incomplete.gather(lambda part: len(part.weights))):
        entries = normalised(complete + prior)
        return entries, [_scored(0, 0, entries, complete, prior, 0.0)]

    problem = problem.with_entries(problem.entries)  # plans here, once
    shipped, rng = incomplete.shared(problem), np.random.default_rng(search.seed)
    hidden = (np.add.reduceat(complete + partial, graph.entry_starts[:-1])[: len(graph.sizes)] == 0).any()
    restarts = search.restarts or (_RESTARTS_IF_HIDDEN if hidden else 1)
    history: list[Iteration] = []
    best = -np.inf, False, problem.entries
    for restart in range(restarts):
        # The noise breaks the symmetry of hidden states, and leaves no zero that would rule a row out.
        entries = normalised(rng.exponential(size=len(prior)) + (0 if restart else complete + partial))
        for iteration in range(search.max_iterations + 1):
            counts, log_likelihoods = zip(*incomplete.gather(expected_counts, shipped, entries), strict=True)
            history.append(_scored(restart, iteration, entries, complete, prior, sum(log_likelihoods)))
            objective = history[-1].objective
            settled = iteration > 0 and objective - history[-2].objective <= search.tolerance * abs(objective)
            if search.progress:
                search.progress(restart + (1 if settled else iteration / search.max_iterations), restarts)
            if settled or iteration == search.max_iterations:
                break
            entries = normalised(sum(counts) + complete + prior)
        if objective > best[0]:
            best = objective, settled, entries
    _, settled, entries = best
    if not settled and search.tolerance:
        warnings.warn(f"EM was still improving after {search.max_iterations} iterations", stacklevel=3)
    return entries, history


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


def _column_numbers(graph: FactorGraph) -> np.ndarray:
    """For each entry, a number that it shares with the rest of its column."""
    starts, states = graph.entry_starts.tolist(), graph.sizes.tolist()
    tables = zip(starts, starts[1:], states, strict=False)
    numbers = [
        np.tile(np.arange(start, start + (end - start) // count), count) for start, end, count in tables
    ]
    return np.concatenate([*numbers, np.arange(starts[len(states)], starts[-1])])
