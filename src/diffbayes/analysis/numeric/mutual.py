"""Mutual information, where the target or the observations are numbers.

Each observation's posterior given a value of the target is set against its posterior without. A number is cut
into cells that suit those two, and not into its own intervals.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, rel_entr

from diffbayes.analysis.numeric.queries import Queries, requisite
from diffbayes.inference import Evidence
from diffbayes.inference.numeric.answer import Marginal
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.network import Label

_CUT_LEVELS = ndtr(np.arange(-4.0, 5.0))
_PIECES = 12  # between two of those quantiles; the cells then lose under a thousandth of the information
_REACH = 3.75  # of the target's values that are tried, in normal scores
_VALUES = {True: 31, False: 11}  # how many, by whether the queries are exact, and so quick
_CERTAIN = 25  # nats; only a value that is known exactly gains as much


def _marginal(posterior: NumericPosterior, v: Label) -> Marginal | None:
    """None if only its state counts."""
    return posterior._marginal(v) if v in posterior._answer.numbers else None


def _cuts(marginals: Sequence[Marginal]) -> np.ndarray:
    """A value that has a probability of its own gets a cell to itself."""
    cuts = []
    for marginal in marginals:
        shape = marginal.versions[-1]
        ends = np.array([shape.quantile(level) for level in _CUT_LEVELS], float)
        between = np.interp(np.arange(0, len(ends), 1 / _PIECES), np.arange(len(ends)), ends)
        cuts += [np.floor(between) + 0.5] if shape.whole else [between]
        cuts.append(np.nextafter(ends[1:][np.diff(ends) == 0], math.inf))
    return np.unique(np.concatenate(cuts))


def in_common_cells(posteriors: Sequence[NumericPosterior], v: Label) -> np.ndarray:
    """(posteriors, states or cells)."""
    marginals = [own._marginal(v) for own in posteriors if v in own._answer.numbers]
    if len(marginals) < len(posteriors):
        return np.array([posterior.array(v) for posterior in posteriors])
    cuts = _cuts(marginals)
    return np.array([each.binned(cuts, right_closed=False).value for each in marginals])


def bits_about_number(queries: Queries, case: Evidence, target: Label, variables: list[Label]) -> np.ndarray:
    """By the trapezoid rule over the target's normal scores, with a query at each value."""
    related = requisite(case, [target]).visited
    asked = [v for v in variables if v in related]
    prior = queries.answer(case, [target, *asked])
    weights = []
    given = []
    for value, weight in zip(*_values(prior, target), strict=True):
        held = case.without(target)
        held.observed[target] = held.numbers[target] = value
        if (posterior := queries.ask(held, asked)) is not None:
            weights.append(weight)
            given.append(posterior)
    if len(given) < 2:
        return np.zeros(len(variables))
    shares = np.array(weights) / sum(weights)
    return np.array([_nats(prior, given, shares, v) if v in related else 0 for v in variables]) / math.log(2)


def _values(prior: NumericPosterior, target: Label) -> tuple[list[float], np.ndarray]:
    """Some values of the target, and the weight of each."""
    marginal = prior._marginal(target)
    scores = np.linspace(-_REACH, _REACH, _VALUES[prior.exact])
    values, places = np.unique([float(marginal.quantile(p).value) for p in ndtr(scores)], return_inverse=True)
    if marginal.versions[-1].whole and values[-1] - values[0] < 3 * len(scores):
        values = np.arange(values[0], values[-1] + 1)
        return values.tolist(), marginal.binned((values[1:] + values[:-1]) / 2, right_closed=False).value
    return values.tolist(), np.bincount(places, np.exp(-(scores**2) / 2))


def _nats(prior: NumericPosterior, given: list[NumericPosterior], shares: np.ndarray, v: Label) -> float:
    if (marginal := _marginal(prior, v)) is None:
        # Weighed by each state's own probability, since few values miss where a state sharply begins.
        overall = prior.array(v)
        after = np.array([posterior.array(v) for posterior in given])
        reached = shares @ after
        is_used = (reached > 0) & (overall > 0)
        terms = shares @ rel_entr(after[:, is_used], overall[is_used])
        return max(terms @ (overall[is_used] / reached[is_used]), 0)
    divergences = []
    for posterior in given:
        before, after = in_common_cells([prior, posterior], v)
        divergences.append(rel_entr(after, np.maximum(before, max(marginal.floor, 1e-30))).sum())
    nats = shares @ divergences
    return math.inf if nats > _CERTAIN else max(nats, 0)
