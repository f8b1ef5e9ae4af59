"""The terms of a regression: how each parent acts, which two act together, and what changes the noise.

Around a fit, the likelihood is nearly that of weighted least squares, in which any set of terms is judged
at the cost of one small solve. A term must gain more than BIC charges for it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from diffbayes.learning.readings import Reading, moments
from diffbayes.learning.regression.estimation import (
    curvatures,
    estimated,
    prior_sds,
    term_precision,
    with_plain_noise,
)
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Law, Multinomial, Numeric, Ordinal
from diffbayes.network.regression.likelihood import Family
from diffbayes.network.regression.predictors import Feature, Predictor, Term

_MOST_PRODUCTS = 120  # columns; they are those of the first parents
_WIDEST_IN_A_PRODUCT = 12
_WORK = 3e8  # rows times squared columns, of the sums of products of all terms on offer
_FEWEST_ROWS = 500
_ONE_SIDED = 0.5  # the law's skew, from which one of its tails is short
_TELLING_ABSENCE = 3.0  # rows expected where there is none, which is chance one time in 20
_NEGATIVE_SHARE = 0.001  # of the draws, which a table of few rows cannot rule out by itself
_HOPELESS = 0.35  # nats a row, by which a scale is behind the other after a first fit

Slot = list[Term | None]
"""Terms of which one is chosen, the default first. None is no term."""


def best_regression(
    child: Reading, parents: Sequence[Reading], family: Family, laws: Sequence[Law]
) -> Regression:
    """Every parent has an effect in it, however weak."""
    names = tuple(parent.name for parent in parents)
    rows = float(family.weights.sum())
    starts = [Regression(child.name, names, *_without_parents(law, child, family), rows) for law in laws]
    effects = [_effects(parents, law) for law in laws]
    columns = sum(term.feature.width for slot in effects[0] for term in slot if term) + 1
    widest = max(len(node.predictors) for node in starts)
    some = family.take(slice(max(int(_WORK / widest / columns**2), _FEWEST_ROWS)))
    simplest = [_Choice([slot[:1] for slot in own], some) for own in effects]
    firsts = [_improved(node, choice, some) for node, choice in zip(starts, simplest, strict=True)]
    least = max(_score(node, some) for node in firsts) - _HOPELESS * some.weights.sum()
    spreads = _Choice([[None, *map(_term, each.for_spread)] for each in parents if child.is_number], some)
    found = []
    for node, own in zip(firsts, effects, strict=True):
        if not _score(node, some) < least:
            means = _Choice(own, some)
            node = _improved(node, means, some)
            found.append(_with_noise(node, means, spreads, some) if child.is_number else node)
    node = max(found, key=lambda node: _score(node, some) + _score_of_mean(node, some))
    return node if len(some) == len(family) else estimated(node, family)


def plain_regression(child: Reading, parents: Sequence[Reading], family: Family, law: Law) -> Regression:
    """With each parent's default term, and nothing chosen."""
    terms = tuple(_term(each.features_for(law)[0]) for each in parents if each.features)
    law, (mean, *others) = _without_parents(law, child, family)
    others = [own._replace(terms=terms) for own in others] if isinstance(law, Multinomial) else others
    names = tuple(parent.name for parent in parents)
    mean = mean._replace(terms=terms)
    node = Regression(child.name, names, law, (mean, *others), float(family.weights.sum()))
    if not isinstance(law, Numeric):
        return estimated(node, family)
    roots = np.sqrt(family.weights)
    design = mean.design(family.values, len(family)) * roots[:, None]
    child_values = law.log.of(family.child) if law.log else family.child
    fitted = np.linalg.lstsq(design, roots * child_values, rcond=None)[0]
    return with_plain_noise(replace(node, predictors=(mean.with_coefficients(fitted), *others)), family)


def coefficient_cost(rows: float) -> float:
    return math.log(max(rows, 8)) / 2


def _score(node: Regression, family: Family) -> float:
    count = len(node.coefficients) + bool(getattr(node.law, "log", None))
    return family.log_likelihood(node) - count * coefficient_cost(family.weights.sum())


def _score_of_mean(node: Regression, family: Family) -> float:
    """People read means. A logarithm may fit the many small values better, and yet miss the large ones."""
    if not isinstance(node.law, Numeric):
        return 0.0
    means = node.law.moments(*family.predicted(node))[0]
    return -family.weights.sum() * math.log(
        math.hypot(*moments(means - family.child, family.weights)) + 1e-300
    )


def _term(feature: Feature, times: Feature | None = None) -> Term:
    return Term(feature, (0.0,) * feature.width, times)


def _effects(parents: Sequence[Reading], law: Law) -> list[Slot]:
    slots: list[Slot] = [[*map(_term, each.features_for(law))] for each in parents if each.features]
    left = _MOST_PRODUCTS
    for pair in sorted(combinations(range(len(parents)), 2), key=max):
        one, other = sorted((parents[at] for at in pair), key=lambda parent: parent.factor is not None)
        if other.factor and one.features:
            feature = one.factor or one.features[0]
            if feature.width <= min(left, _WIDEST_IN_A_PRODUCT):
                slots.append([None, _term(feature, other.factor)])
                left -= feature.width
    return slots


def _without_parents(law: Law, child: Reading, family: Family) -> tuple[Law, tuple[Predictor, ...]]:
    if isinstance(law, Numeric):
        mean, sd = moments(law.log.of(family.child) if law.log else family.child, family.weights)
        return law, (Predictor(mean), Predictor(math.log(sd or 1)))
    counts = np.bincount(family.child, family.weights, child.size) + 0.5
    if isinstance(law, Multinomial):
        return law, tuple(map(Predictor, (np.log(counts) - np.log(counts).mean()).tolist()))
    below = counts.cumsum()[:-1]
    thresholds = np.log(below / (counts.sum() - below))
    return Ordinal(tuple(np.diff(thresholds).clip(1e-5).tolist())), (Predictor(-float(thresholds[0])),)


def _improved(node: Regression, choice: "_Choice", family: Family) -> Regression:
    """With its mean, or its odds, chosen again until that changes nothing."""
    is_numeric = isinstance(node.law, Numeric)
    for _ in range(3):
        chosen = choice.best(node, range(1 if is_numeric else len(node.predictors)))
        if _same_terms(chosen, node) and len(choice.slots):
            break
        if isinstance(law := node.law, Numeric) and not (law.tail or node.predictors[1].terms):
            chosen = with_plain_noise(chosen, family)
            chosen = estimated(chosen, family) if law.is_bounded else chosen
        else:
            chosen = estimated(chosen, family)
        if node.predictors[0].terms and _score(chosen, family) <= _score(node, family):
            break
        node = chosen
        if choice.is_fixed:
            break
    return node


def _same_terms(one: Regression, other: Regression) -> bool:
    return list(one.features()) == list(other.features())


def _with_noise(node: Regression, means: "_Choice", spreads: "_Choice", family: Family) -> Regression:
    """With noise whose size follows the parents, or that is skewed or heavy-tailed, if that pays."""
    for _ in range(2):
        before = node
        if not _same_terms(varying := spreads.best(node, [1]), node):
            node = max(node, estimated(varying, family), key=lambda each: _score(each, family))
        law = node.law
        assert isinstance(law, Numeric)
        if not law.tail and (shaped := _with_tails(node, law, family)):
            node = max(node, estimated(shaped, family), key=lambda each: _score(each, family))
        node = _with_floor(node, spreads, family)
        if node is before:
            break
        node = _improved(node, means, family)
    return _not_above_all(_not_negative(node, family), family)


def _with_floor(node: Regression, spreads: "_Choice", family: Family) -> Regression:
    """Skewed noise ends at a floor. If that stays put, a parent moves the mean and the spread together.

    Neither change pays alone, and the parent would seem to do nothing. So both are tried at once.
    """
    assert isinstance(node.law, Numeric)
    mean, spread = node.predictors
    lines = tuple(slot[1] for slot in spreads.slots if len(slot) > 1 and slot[1])
    if abs(node.law.skew) < _ONE_SIDED or spread.terms or not lines:
        return node
    both = estimated(replace(node, predictors=(mean, spread._replace(terms=lines))), family)
    if family.log_likelihood(both) - family.log_likelihood(node) < coefficient_cost(family.weights.sum()):
        return node
    fewer = spreads.best(both, [1])
    both = both if _same_terms(fewer, both) else estimated(fewer, family)
    return max(node, both, key=lambda each: _score(each, family))


def _with_tails(node: Regression, law: Numeric, family: Family) -> Regression | None:
    """To start from; None if the residuals are too near normal for that to pay (Jarque and Bera)."""
    is_inside = (family.child > law.low) & (family.child < law.high)
    residuals = law.residual(family.child, *family.predicted(node))[is_inside]
    weights = family.weights[is_inside]
    if weights.sum() < 20:
        return None
    skewness, kurtosis = (np.average(residuals**power, weights=weights) for power in (3, 4))
    if weights.sum() * (skewness**2 / 12 + max(kurtosis - 3, 0) ** 2 / 48) < coefficient_cost(weights.sum()):
        return None
    return replace(node, law=replace(law, tail=0.5, skew=float(np.clip(skewness / 2, -1, 1))))


def _not_negative(node: Regression, family: Family) -> Regression:
    """A number that was never negative, though the regression expects some rows to be, stops at 0."""
    law = node.law
    assert isinstance(law, Numeric)
    if law.low > -math.inf or family.child.min() < 0:
        return node
    below = law.masses(np.array([[-np.inf], [law.borders_of(0.0, 0.0)[0]]]), *family.predicted(node))[0]
    rows = min(family.weights.sum() * _NEGATIVE_SHARE, 0.5)
    is_bound = below[0] @ family.weights > rows or family.child.min() == 0 or law.log
    # Drawn parents reach further than these rows. The bound is free where the closed form is lost anyway.
    is_within_reach = law.tail and family.child.min() < np.ptp(family.child)
    return replace(node, law=replace(law, low=0.0)) if is_bound or is_within_reach else node


def _not_above_all(node: Regression, family: Family) -> Regression:
    """Likewise a share stops at 1, and a percentage at 100. That needs more rows, for it may be neither."""
    law = node.law
    assert isinstance(law, Numeric)
    everything = 1.0 if family.child.max() <= 1 else 100.0
    if law.high < math.inf or family.child.min() < 0 or family.child.max() > everything:
        return node
    borders = np.array([[law.borders_of(everything, everything)[1]], [np.inf]])
    above = law.masses(borders, *family.predicted(node))[0][0] @ family.weights
    return replace(node, law=replace(law, high=everything)) if above > _TELLING_ABSENCE else node


class _Choice:
    """Among some slots, on the rows of one family."""

    def __init__(self, slots: list[Slot], family: Family) -> None:
        self.slots = slots
        self.is_fixed = all(len(slot) == 1 for slot in slots)
        self._family = family
        self._terms = [term for slot in slots for term in slot if term]
        self._design = Predictor(0.0, tuple(self._terms)).design(family.values, len(family))
        ends = np.cumsum([1, *(term.feature.width for term in self._terms)]).tolist()
        spans = iter(map(range, ends, ends[1:]))
        self._columns = [[list(next(spans)) if term else [] for term in slot] for slot in slots]
        self._precision = block_diag([[1e-4]], *(term_precision(term, 1.0) for term in self._terms))
        optional = sum(slot[0] is None for slot in slots)
        self._naming = math.log(max(optional, 1)) + 1  # one of so many

    def best(self, node: Regression, which: Sequence[int]) -> Regression:
        """With the same new terms in these of its predictors, and their heights after one Newton step."""
        family = self._family
        predicted = family.predicted(node)
        slopes = node.law.slopes(family.child, *predicted)
        each = curvatures(node, family, predicted, slopes)
        sds = prior_sds(node, family)
        centres = [np.average(predicted[at], weights=family.weights) for at in which]
        products = []
        sums = []
        for at, centre in zip(which, centres, strict=True):
            scaled = self._design * np.sqrt(family.weights * each[at])[:, None]
            products.append(scaled.T @ scaled + self._precision / sds[at] ** 2)
            sums.append((family.weights * (each[at] * (predicted[at] - centre) + slopes[at])) @ self._design)
        system = np.array(products), np.array(sums)
        np.einsum("jii->ji", system[0])[:] *= 1 + 1e-13
        picks = self._picks(system, coefficient_cost(family.weights.sum()) * max(len(which) - 1, 1))
        terms = tuple(term for slot, pick in zip(self.slots, picks, strict=True) if (term := slot[pick]))
        predictors = list(node.predictors)
        for at, centre, heights in zip(which, centres, self._solved(system, picks)[0], strict=True):
            heights[0] += centre
            predictors[at] = Predictor(0.0, terms).with_coefficients(heights)
        return replace(node, predictors=tuple(predictors))

    def _solved(self, system: tuple[np.ndarray, np.ndarray], picks: list[int]) -> tuple[np.ndarray, float]:
        """The coefficients of each predictor, and what they gain."""
        columns = np.array(
            [0, *(at for own, pick in zip(self._columns, picks, strict=True) for at in own[pick])]
        )
        sums = system[1][:, columns]
        heights = np.linalg.solve(system[0][:, columns[:, None], columns], sums[..., None])[..., 0]
        return heights, float((heights * sums).sum()) / 2

    def _picks(self, system: tuple[np.ndarray, np.ndarray], cost: float) -> list[int]:
        """The best change of one slot, again and again."""
        rows = self._family.weights.sum()

        def score(picks: list[int]) -> float:
            heights, gain = self._solved(system, picks)
            others = sum(
                self._naming if slot[0] is None else math.log(len(slot))
                for slot, pick in zip(self.slots, picks, strict=True)
                if pick
            )
            # With few rows to spare, each coefficient flatters them more (Hurvich and Tsai, 1989).
            count = heights.shape[1]
            return gain - cost * count * rows / max(rows - count, 1) - others

        picks = [0] * len(self.slots)
        best = score(picks)
        changes = [
            (at, pick) for at, slot in enumerate(self.slots) if len(slot) > 1 for pick in range(len(slot))
        ]
        for _ in range(3):
            gains = {
                (at, pick): score([*picks[:at], pick, *picks[at + 1 :]]) - best
                for at, pick in changes
                if pick != picks[at]
            }
            helpful = sorted(
                (change for change in gains if gains[change] > 1e-6), key=lambda change: -gains[change]
            )
            for at, pick in helpful:
                trial = [*picks[:at], pick, *picks[at + 1 :]]
                if (found := score(trial)) > best + 1e-6:
                    picks = trial
                    best = found
            if not helpful:
                break
        return picks
