"""For each family, a table or a regression: whichever would better predict a row that was left out."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from diffbayes.data.bins import quantile_positions
from diffbayes.formulas.expression import Input
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.parameters.priors import left_out_likelihood
from diffbayes.learning.readings import Reading
from diffbayes.learning.regression.selection import best_regression, plain_regression
from diffbayes.learning.structure.scores import largest_table
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Multinomial, Numeric, Ordinal
from diffbayes.network.regression.likelihood import Family

MOST_STATES = 256
"""Of a regression's parent."""
_MOST_ODDS = 1000  # coefficients of a multinomial regression, with each parent at its simplest
_ROWS_TO_CHOOSE_ON = 20_000
_FEWEST_ROWS = 8
_OPTIMISM = 1.25  # nats by which a coefficient flatters its own rows: Akaike's 1, and more for being chosen
_OPTIMISM_OF_A_CUT = 2.0
_PREFERENCE = 3.0  # nats, for a regression where there is a number, and else for a table
_MOST_ATOMS = 128
_COARSE_BINS = 10
_ROWS_FOR_HEAPING = 1000


def chosen_regression(
    child: Reading, parents: Sequence[Reading], family: Family, is_late: bool = False
) -> Regression | None:
    """None if a table is better. If it `is_late`, a number gets lines, and a category a table if one fits."""
    family = family.take(slice(_ROWS_TO_CHOOSE_ON))
    simplest = 1 + sum(parent.features[0].width for parent in parents if parent.features)
    laws = [
        law for law in child.laws if not isinstance(law, Multinomial) or child.size * simplest <= _MOST_ODDS
    ]
    is_offered = laws and (child.is_number or parents) and all(each.size <= MOST_STATES for each in parents)
    if not is_offered or family.weights.sum() < _FEWEST_ROWS or family.child.min() == family.child.max():
        return None
    entries = math.prod(each.size for each in (child, *parents))
    is_table_offered = child.may_be_table and entries <= largest_table(family.weights.sum())
    if is_late and is_table_offered and not child.is_number:
        return None
    with np.errstate(all="ignore"):
        node = (
            plain_regression(child, parents, family, laws[0])
            if is_late
            else best_regression(child, parents, family, laws)
        )
        if not np.isfinite(node.coefficients).all():
            return None
        if is_late or not is_table_offered:
            return node
        if not parents and node.law.shape:  # its own values show an odd shape better, and keep to their range
            return None
        return node if _advantage(node, [child, *parents], family) > 0 else None


def _advantage(node: Regression, members: list[Reading], family: Family) -> float:
    """In nats over the table. Both are asked for a number's fine bin, whatever intervals the table has."""
    states = np.array([family.values[Input(each.name, True)] for each in members], np.int32)
    sizes = np.array([each.size for each in members])
    of_table = left_out_likelihood(CodedRows(states, sizes, family.weights))
    optimism = _OPTIMISM * (
        len(node.coefficients) - isinstance(node.law, Multinomial) * len(node.predictors[0].coefficients)
    )
    if len(members) > 1:  # the cuts were chosen on these same rows
        of_table -= _OPTIMISM_OF_A_CUT * sum(each.size - 1 for each in members if each.is_number)
    if isinstance(node.law, Ordinal) and node.law.gaps:
        # Thresholds cost what the states' shares cost a table. In few rows a table's prior makes those cheap,
        # which says nothing of how well it shows the parents' effects.
        counts = np.bincount(states[0], family.weights)
        alone = left_out_likelihood(CodedRows(states[:1], sizes[:1], family.weights))
        of_shares = xlogy(counts, counts / counts.sum()).sum() - alone
        optimism += min(of_shares - _OPTIMISM * (sizes[0] - 1), 0)
    if not isinstance(node.law, Numeric):
        is_tabled = not any(each.is_number for each in members)
        return family.log_likelihood(node) - optimism - of_table + _PREFERENCE * (-1 if is_tabled else 1)
    borders, atoms = _atoms(family.child, states[0], family.weights)
    masses = node.law.masses(borders[[atoms, atoms + 1]], *family.predicted(node))[0][0]
    counts = np.bincount(atoms, family.weights)
    intervals = np.zeros(len(counts), np.intp)
    intervals[atoms] = states[0]
    kept = (counts - 1).clip(0) + 0.5
    within = counts @ np.log(kept / (np.bincount(intervals, counts + 0.5)[intervals] - counts.clip(max=1)))
    of_regression = family.weights @ np.log(masses.clip(1e-12)) + _heaping(node, family, borders, counts)
    return of_regression - optimism - of_table - within + _PREFERENCE


def _heaping(node: Regression, family: Family, borders: np.ndarray, counts: np.ndarray) -> float:
    """What it would gain by knowing which of some neighbouring values people round to. That is no merit."""
    assert isinstance(node.law, Numeric)
    some = family.take(slice(_ROWS_FOR_HEAPING))
    expected = node.law.masses(borders[:, None], *some.predicted(node))[0] @ some.weights + 1e-9
    coarse = np.searchsorted(quantile_positions(counts, _COARSE_BINS), np.arange(len(counts)), "right")
    ratios = counts / expected * (np.bincount(coarse, expected) / np.bincount(coarse, counts))[coarse]
    return max(counts @ np.log(ratios) - (len(counts) - coarse[-1] - 1), 0.0)


def _atoms(numbers: np.ndarray, states: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The borders of fine bins, each within one state; and each row's bin."""
    values, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    count = int(np.clip(2 * math.sqrt(weights.sum()), 2, _MOST_ATOMS))
    starts = np.union1d(
        quantile_positions(np.bincount(places, weights), count), 1 + np.flatnonzero(np.diff(states[firsts]))
    )
    inner = values[starts - 1] / 2 + values[starts] / 2
    # The outer bins end a step beyond their values, so that a regression pays for what it puts further out.
    steps = np.diff(values)
    borders = np.concatenate([[values[0] - steps[:3].max()], inner, [values[-1] + steps[-3:].max()]])
    return borders, np.searchsorted(starts, places, "right")
