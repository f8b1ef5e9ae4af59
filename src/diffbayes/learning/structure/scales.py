"""Telling rating scales from whole numbers that are only codes, for the search."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from diffbayes.data.information import mutual_information
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.readings import Reading

_PARTNERS = 2
_TOLERANCE = 0.15  # of the information


def without_codes(rows: CodedRows, readings: list[Reading]) -> list[Reading]:
    """An ordered variable is taken for a category if a regression misjudges its closest relations.

    A regression's score would otherwise beat a table's in one direction only, and turn arcs. If it finds
    too little for a third of those that can be judged, the table is one of codes, and all are taken so. Too
    much says nothing of the table, since a close tie between two true scales gives that.
    """
    with_states = np.flatnonzero([not reading.is_number for reading in readings])
    ordered = [v for v, reading in enumerate(readings) if reading.scores]
    errors = {}
    for v in ordered:
        others = with_states[with_states != v]
        closest = others[np.argsort(-mutual_information(rows, others, v), kind="stable")[:_PARTNERS]]
        judged = [_error(family_counts(rows, [v, u]), readings[v].scores) for u in closest.tolist()]
        if judged := [each for each in judged if each is not None]:
            errors[v] = judged
    codes = [v for v, own in errors.items() if max(map(abs, own)) > 1]
    unordered = sum(min(own) < -1 for own in errors.values())
    codes = ordered if unordered > 1 and 3 * unordered > len(errors) else codes
    return [replace(own, column=None, scores=()) if v in codes else own for v, own in enumerate(readings)]


def _error(counts: np.ndarray, scores: tuple[float, ...]) -> float | None:
    """A Gaussian's information less the counts', over what is tolerated. None if they show little."""
    total = counts.sum()
    counts = counts[:, counts.any(axis=0)]
    own = counts.sum(axis=1)
    other = counts.sum(axis=0)
    if (freedom := (np.count_nonzero(own) - 1) * (len(other) - 1)) <= 0:
        return None
    nats = xlogy(counts, counts * total / np.outer(own, other).clip(1e-300)).sum() - freedom / 2
    by_chance = 3 * math.sqrt(freedom / 2)
    if nats < 2 * by_chance:
        return None
    offsets = np.subtract(scores, np.average(scores, weights=own))
    explained = ((offsets @ counts) ** 2 / other).sum() / (own @ offsets**2)
    gaussian = -total / 2 * math.log(max(1 - explained, 1e-12)) - (len(other) - 1) / 2
    return (gaussian - nats) / (by_chance + _TOLERANCE * nats)
