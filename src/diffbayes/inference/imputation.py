"""Guesses for the gaps of a row, revised where they do not go together.

Each gap's own best guess is the most often right, but the likeliest city need not lie in the likeliest
country. So the guesses get a bonus, and the row's most probable state under that decides.
"""

from contextlib import suppress

import numpy as np

from diffbayes.contraction.assignments import largest_terms
from diffbayes.errors import TooLargeError
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.batches import batch_of, query_rows
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.wide import Fallback

# A guess gives way if the others make it this many times less likely. The bonuses of tied cells multiply, so
# a larger one would outweigh the little that a table from few rows leaves to a pair that never occurs.
_BONUS = 2.0
# With its bonus, a guess that depends on no other has over 2/3. Of two that exclude each other, one has 1/2
# at most.
_DOUBTED = 0.6


def reconciled(
    compiled: CompiledNetwork, states: np.ndarray, filled: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """`filled`, which is the `states` with guesses in some gaps, after the revision.

    All are (variables, rows). `chances` has each guess's probability given its row, which is above zero.
    """
    net = compiled.net
    is_guess = filled != states
    rows = np.flatnonzero(np.count_nonzero(is_guess, axis=0) > 1)
    guessed = np.flatnonzero(is_guess[:, rows].any(axis=1)).tolist()
    likelihoods = {}
    for at in guessed:
        is_other = filled[at, rows, None] != np.arange(len(net.states[net.variables[at]]))
        shares = chances[at, rows, None] / _BONUS
        likelihoods[net.variables[at]] = np.where(is_other & is_guess[at, rows, None], shares, 1.0)
    cases = BatchEvidence.of_states(net, states[:, rows], likelihoods)
    batch = batch_of(compiled, cases, [])
    result = filled.copy()
    best: dict[bytes, np.ndarray] = {}
    for at in np.flatnonzero(_are_doubted(compiled, cases, filled[:, rows])).tolist():
        row = rows[at]
        if (key := states[:, row].tobytes() + filled[:, row].tobytes()) not in best:
            weights, known = batch.known(at)
            ((_, found),) = largest_terms(compiled.problem, weights, compiled.relevant(known), None, 1)
            best[key] = np.where(is_guess[:, row], found[: len(states)], states[:, row])
        result[:, row] = best[key]
    return result


def _are_doubted(compiled: CompiledNetwork, favoured: BatchEvidence, filled: np.ndarray) -> np.ndarray:
    """The rows that may need a revision, by two batches. A most probable state takes far longer."""
    cases = BatchEvidence.of_states(compiled.net, filled)
    doubted = query_rows(compiled, cases, [], Fallback()).log_evidence == -np.inf
    targets = list(dict(favoured.weights))
    # In a network that needs groups, the gaps together are out of reach. Only what is impossible is revised.
    with suppress(TooLargeError):
        if targets and not compiled.is_grouped:
            batch = query_rows(compiled, favoured, targets, Fallback())
            for v in targets:
                own = filled[compiled.net._variable_labels.positions[v]]
                doubted |= (own >= 0) & (batch.array(v)[np.arange(len(own)), own] < _DOUBTED)
    return doubted
