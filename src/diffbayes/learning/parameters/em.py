"""Expectation maximisation on flat table entries."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.rows import CodedRows
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.partitions import Partitions

_RESTARTS_IF_HIDDEN = 5
_NOT_RULED_OUT = 1e-6


@dataclass(frozen=True)
class EmOptions:
    """How long EM looks; see `fit_tables`."""

    restarts: int | None = None
    max_iterations: int = 500
    tolerance: float = 1e-7
    seed: int | None = 0
    progress: Callable[[float, float], None] | None = None
    fixed: Collection[Label] | None = None  # given, EM starts from the prior, and leaves these tables alone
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


def learn_entries(
    net: BayesNet, cases: Partitions, prior: np.ndarray, options: EmOptions
) -> tuple[np.ndarray, np.ndarray, list[Iteration]]:
    """From partitions of `CodedRows`: the best entries, the counts that they expect, and every iteration."""
    adjustable = net._adjustable()
    complete, partial = np.sum(cases.gather(_seen_counts, cases.shared(net)), axis=0)
    for (scope, table), seen, flags in zip(
        net.parameters, net._by_factor(complete + partial), net._by_factor(adjustable), strict=True
    ):
        if scope[0] in (options.fixed or ()):
            flags[...] = False
            if net._nodes[scope[0]].is_table and seen[table == 0].any():
                raise ImpossibleEvidenceError(
                    f"some rows are impossible under the fixed table of {scope[0]!r}"
                )
    if not net._is_plain:  # no row shows what each parameter did, so the counts only give EM its start
        complete, partial = np.zeros(len(complete)), complete + partial
    incomplete = cases.map(_incomplete_rows if net._is_plain else _distinct_rows)
    if not any(incomplete.gather(len)):
        return maximise(net, adjustable, (complete, partial), None, prior, options)
    shipped = incomplete.shared(Engine(net))

    def expected(entries: np.ndarray) -> tuple[np.ndarray, float]:
        counts, log_likelihoods = zip(*incomplete.gather(_expected_counts, shipped, entries), strict=True)
        return np.sum(counts, axis=0), sum(log_likelihoods)

    return maximise(net, adjustable, (complete, partial), expected, prior, options)


def maximise(
    net: BayesNet,
    adjustable: np.ndarray,
    seen: tuple[np.ndarray, np.ndarray],
    expect: Callable[[np.ndarray], tuple[np.ndarray, float]] | None,
    prior: np.ndarray,
    options: EmOptions,
) -> tuple[np.ndarray, np.ndarray, list[Iteration]]:
    """As `learn_entries`, from the counts `seen` in complete rows and in the others.

    For any entries, `expect` gives the expected counts and the log-likelihood of those others, if there are
    any.
    """
    columns, (complete, partial) = _column_numbers(net), seen
    fixed = np.concatenate([table.ravel() for _, table in net.parameters])

    def normalised(counts: np.ndarray) -> np.ndarray:
        counts = np.where(np.bincount(columns, counts)[columns] > 0, counts, 1.0)  # never seen: uniform
        return np.where(adjustable, counts / np.bincount(columns, counts)[columns], fixed)

    if expect is None:
        entries = normalised(complete + prior)
        return entries, complete, [_scored(0, 0, entries, complete, prior, 0.0)]

    rng = np.random.default_rng(options.seed)
    hidden = not all(counts.any() for counts in net._by_factor(complete + partial))
    restarts = options.restarts or (_RESTARTS_IF_HIDDEN if hidden else 1)
    history: list[Iteration] = []
    best = -np.inf, False, prior, complete
    for restart in range(restarts):
        # The noise breaks the symmetry of hidden states, and leaves no zero that would rule a row out.
        entries = normalised(rng.exponential(size=len(prior)) + (0 if restart else complete + partial))
        if options.fixed is not None:
            entries = normalised(fixed + _NOT_RULED_OUT)
        for iteration in range(options.max_iterations + 1):
            counts, log_likelihood = expect(entries)
            history.append(_scored(restart, iteration, entries, complete, prior, log_likelihood))
            if (objective := history[-1].objective) == -np.inf:
                raise ImpossibleEvidenceError("some rows are impossible under the tables that are fixed")
            settled = iteration > 0 and objective - history[-2].objective <= options.tolerance * abs(
                objective
            )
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
    return entries, expected, history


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


def _incomplete_rows(rows: CodedRows) -> CodedRows:
    return rows.reweighted(rows.weights * (rows.states < 0).any(axis=0))


def _distinct_rows(rows: CodedRows) -> CodedRows:
    return rows.reweighted(rows.weights).distinct(range(len(rows.sizes)))


def _seen_counts(rows: CodedRows, net: BayesNet) -> np.ndarray:
    """(2, entries): counts from the complete rows, and from other rows that have the entry's family."""
    complete = replace(rows, weights=rows.weights * (rows.states >= 0).all(axis=0))
    families = [[net._variable_labels.positions[v] for v in scope] for scope, _ in net.parameters]
    parts = (complete, _incomplete_rows(rows))
    return np.array(
        [np.concatenate([family_counts(part, family).ravel() for family in families]) for part in parts]
    )


def _expected_counts(rows: CodedRows, engine: Engine, entries: np.ndarray) -> tuple[np.ndarray, float]:
    return engine._expected_counts(rows, entries)


def _column_numbers(net: BayesNet) -> np.ndarray:
    """For each entry, a number that it shares with the rest of its column."""
    numbers = np.arange(sum(table.size for _, table in net.parameters))
    for table in net._by_factor(numbers):
        table[1:] = table[:1]
    return numbers
