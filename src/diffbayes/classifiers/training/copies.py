"""Rows that fall in the same bins: whether they are separate observations, which folds may split.

`data.copies` has taken out the exact copies of a table that has many. Near copies would vouch for each other
just the same.
"""

from dataclasses import replace

import numpy as np

from diffbayes.classifiers.training.sample import LabelledRows
from diffbayes.kernels.counts import family_counts

_LARGE_SHARE = 0.2  # of a class: a fold that held all of such a row out would miss a whole kind of row


def observations(data: LabelledRows, keep_repeats: bool) -> np.ndarray:
    """How many independent observations each of the distinct rows stands for."""
    found = np.ones(len(data), np.int64)
    if not len(repeated := np.flatnonzero(data.weights >= 1.5)):
        return found
    labels = data.labels[repeated]
    weights = data.weights[repeated]
    totals = np.bincount(data.labels, data.weights)[labels]
    log_expected = np.log(
        totals
    )  # how often the row would come if the features were independent in its class
    for feature in range(data.class_at):
        counts = family_counts(data, [data.class_at, feature])
        states = data.states[feature, repeated]
        log_expected += np.log(np.where(states < 0, totals, counts[labels, states]) / totals)
    # Features that come with more than one class were observed more than once.
    patterns = np.unique(data.states[:-1, repeated], axis=1, return_inverse=True)[1].ravel()
    by_chance = (
        (log_expected >= 0) | (np.bincount(patterns)[patterns] > 1) | (weights >= _LARGE_SHARE * totals)
    )
    by_chance |= keep_repeats
    found[repeated[by_chance]] = np.round(weights[by_chance]).clip(max=1e6)
    return found


def per_observation(data: LabelledRows, counts: np.ndarray) -> LabelledRows:
    """Each class scaled down so that its typical observation weighs 1. `counts` are the `observations`."""
    weights = data.weights.copy()
    for rows in np.split(np.arange(len(data)), np.flatnonzero(np.diff(data.labels)) + 1):
        each = np.where(counts[rows] > 1, 1.0, weights[rows])
        weights[rows] /= max(1, np.quantile(each, 0.5, weights=counts[rows], method="inverted_cdf"))
    return data.reweighted(weights)


def unmerged(data: LabelledRows, most: np.ndarray | int) -> LabelledRows:
    """Each heavy row as up to `most` lighter ones, so that a random draw need not treat them all alike."""
    copies = np.round(data.weights).clip(1, most).astype(int)
    if copies.max(initial=1) == 1:
        return data
    return replace(data, states=data.states.repeat(copies, 1), weights=(data.weights / copies).repeat(copies))
