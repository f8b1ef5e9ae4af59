"""Gaps in what is adjusted for, filled several times over by chained regressions.

A marker for "missing" would not do: it leaves those rows unadjusted. Each of a variable's columns is drawn as
if it were a variable itself, which keeps its curved relations (von Hippel, 2009).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from diffbayes.causal.basis import Block
from diffbayes.causal.regression import Units

_FEWEST, _MOST = 5, 20  # fillings; between these, one for each percent of the rows that have a gap
_BURN_IN = 3
_TELLING_BENDS = 4
_MOST_PRODUCTS = 50


def fillings(
    cause: Block, outcome: Block, others: Sequence[Block], weights: np.ndarray, units: Units
) -> Iterator[list[Block]]:
    """The `others` without gaps. The rows must be in an order that their values decide."""
    has_gap = ~np.all([block.known for block in others], axis=0) if others else np.zeros(1, bool)
    if not has_gap.any():
        yield list(others)
        return
    rng = np.random.default_rng(0)
    blocks = [cause, outcome, *others]
    gappy = [at for at, block in enumerate(blocks) if not block.known.all()]
    count = int(np.clip(100 * np.average(has_gap, weights=weights), _FEWEST, _MOST))
    for sweep in range(-_BURN_IN if len(gappy) > 1 else 0, count):
        # Rubin's Bayesian bootstrap, so that the regressions vary as much as they are in doubt.
        resampled = weights * (rng.gamma(units.counts) / units.counts)[units.clusters]
        for at in gappy:
            blocks[at] = _drawn(blocks[at], _predictors(blocks, at), resampled, rng)
        if sweep >= 0:
            yield blocks[2:]


def _predictors(blocks: Sequence[Block], left_out: int) -> np.ndarray:
    """The other variables, and their lines times those of the cause and the outcome."""
    rest = [block for at, block in enumerate(blocks) if at != left_out]
    parts = [np.ones((1, len(blocks[0].known)))]
    for block in rest:
        is_used = block.bends <= _TELLING_BENDS
        parts.append(block.columns[is_used] / (1 + block.bends[is_used, None]))
    lines = [block.columns[block.bends == 0] for block in rest]
    for at in (0, 1) if left_out > 1 else ():
        if later := lines[at + 1 :]:
            parts += [one * np.vstack(later)[: _MOST_PRODUCTS // len(lines[at])] / 2 for one in lines[at]]
    return np.vstack(parts)


def _drawn(block: Block, predictors: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Block:
    """Each gap gets its prediction, plus the residuals of some row without a gap."""
    weights = weights * block.known
    scaled = predictors * np.sqrt(weights)
    moments = predictors @ (block.columns * weights).T
    predicted = np.linalg.solve(scaled @ scaled.T + np.eye(len(scaled)), moments).T @ predictors
    donors = rng.choice(len(weights), np.count_nonzero(~block.known), p=weights / weights.sum())
    columns = block.columns.copy()
    columns[:, ~block.known] = predicted[:, ~block.known] + (block.columns - predicted)[:, donors]
    return block._replace(columns=columns)
