"""Whether a classifier's probabilities come true as often as they claim, as far as some rows can tell.

A verdict is "sound", "vague" (too few rows), "high" or "low" (the probabilities are), or "uneven" (both).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from diffbayes.network import Label
from diffbayes.plot.quality import Reliability, bands_of

_CLOSE_ENOUGH = 0.03  # between claimed and found shares
_TOO_VAGUE = 0.25  # the width of a share's interval, or an error as a share of a class's rows
_CLOSE_FOR_A_CLASS = 0.1  # of its rows
_FALSE_ALARMS = 0.05  # shared among the classes


class ClassCalibration(NamedTuple):
    label: Label
    rows: int
    expected: float  # the sum of its probabilities
    verdict: str


def overall_verdict(bands: Reliability) -> str:
    """On the probability of the predicted class. A rare class hardly moves it."""
    beyond_chance = np.maximum(bands.claimed - bands.high, bands.low - bands.claimed).clip(0)
    if np.average(beyond_chance, weights=bands.rows) <= _CLOSE_ENOUGH:
        return "vague" if np.average(bands.high - bands.low, weights=bands.rows) > _TOO_VAGUE else "sound"
    excess = np.average(bands.claimed - bands.right, weights=bands.rows)
    return "uneven" if abs(excess) < _CLOSE_ENOUGH else "high" if excess > 0 else "low"


def judge_class(
    label: Label, chances: np.ndarray, is_member: np.ndarray, classes: int, counts: np.ndarray | int = 1
) -> ClassCalibration:
    """The class's probabilities against its rows: in all, and then in each band of probability."""
    rows = float(np.sum(counts * is_member))
    expected = float(np.sum(counts * chances))
    errors = partial(_errors_beyond_chance, chances, is_member, counts, _FALSE_ALARMS / classes)
    allowed = _CLOSE_FOR_A_CLASS * max(rows, 1)
    if errors(np.zeros(len(chances), int)) > allowed:
        verdict = "high" if expected > rows else "low"
    elif errors(bands_of(chances)) > allowed:
        verdict = "uneven"
    else:
        verdict = "vague" if abs(expected - rows) > max(_TOO_VAGUE * rows, 0.5) else "sound"
    return ClassCalibration(label, round(rows), expected, verdict)


def _errors_beyond_chance(
    chances: np.ndarray, hits: np.ndarray, counts: np.ndarray | int, level: float, groups: np.ndarray
) -> float:
    """By how many rows the probabilities miss, over the groups where they miss by more than chance would.

    Unlikely rows that hit and likely rows that miss are each about a Poisson count, so their difference has
    Skellam's distribution. Unlike a normal one, that holds for a class of a few rows too.
    """
    from scipy.stats import skellam  # slow to load, and a case does not need it

    is_likely = chances > 0.5
    surplus = np.round(np.bincount(groups, counts * hits) - np.bincount(groups, counts * is_likely))
    gains = np.where(is_likely, 0, chances)
    losses = np.where(is_likely, 1 - chances, 0)
    # SciPy refuses a mean of 0.
    means = [np.bincount(groups, counts * each) + 1e-9 for each in (gains, losses)]
    tails = np.minimum(skellam.cdf(surplus, *means), skellam.sf(surplus - 1, *means))
    is_beyond = 2 * tails < level / np.count_nonzero(np.bincount(groups))
    return float(np.abs(np.bincount(groups, counts * (hits - chances)))[is_beyond].sum())
