"""A smooth regression on a basis, linear or logistic, which chooses its own terms and penalties.

Families of terms share a prior variance, which the marginal likelihood sets (MacKay, 1992). Nothing is drawn
at random.
"""

from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.special import expit

from diffbayes.causal.basis import Basis

_VAGUE = 25.0  # a variance of a coefficient, for a target of variance 1 or for log odds
_FIRST_VARIANCE = 0.3
_LEAST_VARIANCE = 1e-8
_DECAY = 2.5  # of the bends' prior variances: between that of a function with steps, 2, and with corners, 4
_ITERATIONS = 6
_ROUNDS = 4
_NEW_TERMS = 12
_MOST_PAIRS = 70  # these three bound the time
_MOST_INTERACTIONS = 300
_MOST_SEARCHED = 400
_INTERACTING_BENDS = 6
_SEARCHED_BENDS = 3
_LOGISTIC_NOISE = np.pi**2 / 3
_DOUBT = 0.1
"""The share of the noise's variance that a family may explain without the rows showing it."""


class Units(NamedTuple):
    """What was sampled independently: clusters of rows, or the `copies` that each row stands for."""

    clusters: np.ndarray  # of each row, from 0
    copies: np.ndarray  # all 1, unless each row is its own cluster

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(lines, clusters) from (lines, rows)."""
        return np.array([np.bincount(self.clusters, line) for line in values])

    @property
    def counts(self) -> np.ndarray:
        """How many units each cluster is."""
        return np.bincount(self.clusters, self.copies) / np.bincount(self.clusters).clip(1)

    def crowding(self, lines: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each line, how many other rows of its cluster a row's value repeats, in effect."""
        if self.clusters.max() + 1 == len(self.clusters):
            return np.zeros(len(lines))
        weighed = lines * weights
        together = (self.totals(weighed) ** 2).sum(axis=1) - (weighed**2).sum(axis=1)
        return (together / (weighed * lines).sum(axis=1).clip(1e-300)).clip(0)


class Terms(NamedTuple):
    factors: np.ndarray  # (terms, 3) columns of a basis
    families: np.ndarray  # 0 is not smoothed, and 1 has the lines and indicators
    shapes: np.ndarray  # each term's share of its family's prior variance

    @classmethod
    def of(cls, basis: Basis, families: list[list[tuple[int, ...]]]) -> "Terms":
        factors = np.array([(*term, 0, 0)[:3] for family in families for term in family])
        numbers = np.repeat(np.arange(len(families)), list(map(len, families)))
        shapes = (basis.bends.clip(1)[factors] ** -_DECAY).prod(axis=1)
        return cls(factors, numbers, shapes / np.bincount(numbers, shapes)[numbers])


def first_families(basis: Basis, has_cause: bool, scores: int = 0) -> list[list[tuple[int, ...]]]:
    """Each variable alone, and the products that are few enough to take unasked.

    The cause, if there is one, is the first block. The last blocks are `scores`.
    """
    owners = basis.owners
    is_line = basis.bends == 0
    is_smooth = basis.bends <= _INTERACTING_BENDS
    is_cause = (owners == 0) & has_cause
    is_score = owners > owners.max() - scores
    is_other = (owners >= 0) & ~is_cause & ~is_score

    def products(*masks: np.ndarray) -> list[tuple[int, ...]]:
        return list(product(*(np.flatnonzero(mask).tolist() for mask in masks)))

    families = [[(0,), *products(is_cause & is_line)], products(is_other & is_line)]
    families += [
        products((owners == owner) & ~is_line)
        for owner in np.unique(owners[~is_line & (is_cause | is_other)])
    ]
    families.append(products(is_score))
    for masks in (
        (is_cause & is_line, is_other & is_line),
        (is_cause & is_line, is_other & ~is_line & is_smooth),
        (is_cause & is_line, is_score & is_smooth),
        (is_cause & ~is_line & is_smooth, (is_other | is_score) & is_line),
    ):
        if masks[0].sum() * masks[1].sum() <= _MOST_INTERACTIONS:
            families.append(products(*masks))
    lines = np.flatnonzero(is_other & is_line).tolist()
    pairs = [pair for pair in combinations(lines[:_MOST_SEARCHED], 2) if owners[pair[0]] != owners[pair[1]]]
    return [*families, list(pairs)] if len(pairs) <= _MOST_PAIRS else families


@dataclass(frozen=True)
class Regression:
    terms: Terms
    design: np.ndarray  # (terms, rows)
    target: np.ndarray  # of variance 1, or else 0 and 1
    weights: np.ndarray  # 0 for a row that is only to be predicted
    is_logistic: bool
    coefficients: np.ndarray
    variances: np.ndarray  # the coefficients' prior ones
    units: Units
    crowding: np.ndarray  # of each term
    noise: float = 1.0
    correlation: float = 0.5  # of the noise within a cluster

    @classmethod
    def fitted(
        cls,
        basis: Basis,
        families: list[list[tuple[int, ...]]],
        target: np.ndarray,
        weights: np.ndarray,
        is_logistic: bool,
        units: Units,
    ) -> Self:
        """With the products that the residuals ask for, beyond the `families`."""
        coefficients = variances = np.zeros(0)
        for _ in range(_ROUNDS):
            terms = Terms.of(basis, families)
            coefficients = np.pad(coefficients, (0, len(terms.shapes) - len(coefficients)))
            first = np.where(terms.families == 0, _VAGUE, _FIRST_VARIANCE * terms.shapes)
            variances = np.concatenate([variances, first[len(variances) :]])
            design = basis.design(terms.factors)
            crowding = units.crowding(design, weights)
            fit = cls(terms, design, target, weights, is_logistic, coefficients, variances, units, crowding)
            fit = fit.tuned()
            coefficients = fit.coefficients
            variances = fit.variances
            if not (wanted := fit._wanted_products(basis)):
                break
            families = [*families, wanted]
        return fit

    def refitted(self, basis: Basis, weights: np.ndarray) -> Self:
        """With the same terms and penalties, for rows that have changed a little."""
        fit = replace(self, design=basis.design(self.terms.factors), weights=weights)
        return fit._stepped(fit.root(fit.gram(), fit.variances))

    @property
    def noises(self) -> np.ndarray:
        """As each term meets the noise. One that a cluster's rows share has fewer cases to go by."""
        return self.noise * (1 + self.correlation * self.crowding)

    @property
    def left_over(self) -> float:
        """The variance that it leaves of the target."""
        if self.is_logistic:
            return float(np.average((self.target - self.mean(self.design)) ** 2, weights=self.weights))
        return self.noise

    def mean(self, design: np.ndarray) -> np.ndarray:
        linear = self.coefficients @ design
        return expit(linear) if self.is_logistic else linear

    def slope(self, mean: np.ndarray) -> np.ndarray:
        """Of the mean, by the linear predictor."""
        return (mean * (1 - mean)).clip(1e-6) if self.is_logistic else np.ones(len(mean))

    def gram(self) -> np.ndarray:
        scaled = self.design * np.sqrt(self.weights * self.slope(self.mean(self.design)))
        return scaled @ scaled.T

    def root(self, gram: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """R such that R.T @ R is the inverse of the penalized `gram`."""
        penalties = self.noises / variances + 1e-12 * np.diag(gram)
        return dtrtri(cholesky(gram + np.diag(penalties), lower=True, check_finite=False), lower=True)[0]

    def doubted_variances(self) -> np.ndarray:
        """Prior variances under which a term that the rows hardly show may still confound."""
        noise = _LOGISTIC_NOISE if self.is_logistic else self.noise
        return self.variances + np.where(self.terms.families == 1, noise, _DOUBT * noise * self.terms.shapes)

    def tuned(self) -> Self:
        fit = self
        gram = self.gram()
        families = self.terms.families
        shapes = self.terms.shapes
        for _ in range(_ITERATIONS):
            root = fit.root(gram, fit.variances)
            fit = fit._stepped(root)
            used = (1 - fit.noises * (root**2).sum(axis=0) / fit.variances).clip(_LEAST_VARIANCE)
            sizes = np.bincount(families, fit.coefficients**2 / shapes)[families]
            learned = (sizes / np.bincount(families, used)[families]).clip(_LEAST_VARIANCE, _VAGUE) * shapes
            fit = replace(fit, variances=np.where(families == 0, _VAGUE, learned))
            if fit.crowding.any():
                fit = replace(fit, correlation=fit._correlation(used))
            if fit.is_logistic:
                gram = fit.gram()
            else:
                squares = fit.weights @ (fit.target - fit.mean(fit.design)) ** 2
                noise = squares / max(fit.weights.sum() - used.sum(), 1)
                fit = replace(fit, noise=max(noise, _LEAST_VARIANCE))
        return fit._stepped(fit.root(gram, fit.variances))

    def _correlation(self, used: np.ndarray) -> float:
        """Of the residuals, with room for the clusters' means that the terms have `used` up."""
        residuals = self.target - self.mean(self.design)
        shown = self.units.crowding(residuals[None], self.weights)[0] / self.crowding[0]
        left = 1 - used @ self.crowding / self.crowding[0] / len(self.units.counts)
        return min(shown / max(left, 0.1), 1.0)

    def _stepped(self, root: np.ndarray) -> Self:
        """One step of Newton's method, halved until it helps."""
        gradient = self.design @ (self.weights * (self.target - self.mean(self.design)))
        step = root.T @ (root @ (gradient - self.noises * self.coefficients / self.variances))
        if self.is_logistic:
            before = self._loss(self.coefficients) + 1e-6
            while self._loss(self.coefficients + step) > before:
                step /= 2
        return replace(self, coefficients=self.coefficients + step)

    def _loss(self, coefficients: np.ndarray) -> float:
        odds = coefficients @ self.design
        penalty = coefficients**2 @ (0.5 * self.noises / self.variances)
        return self.weights @ (np.logaddexp(0, odds) - self.target * odds) + penalty

    def _wanted_products(self, basis: Basis) -> list[tuple[int, ...]]:
        """The products of a term and a column that follow the residuals more than the best would by luck."""
        singles = np.flatnonzero((basis.owners >= 0) & (basis.bends <= _SEARCHED_BENDS))
        singles = singles[np.argsort(basis.bends[singles], kind="stable")[:_MOST_SEARCHED]]
        factors = self.terms.factors
        pairs = np.flatnonzero((factors[:, 1] > 0) & (factors[:, 2] == 0))
        pairs = pairs[np.argsort(-np.abs(self.coefficients[pairs]), kind="stable")[:_NEW_TERMS]]
        parents = np.vstack([np.pad(singles[:, None], ((0, 0), (0, 2))), factors[pairs]])
        is_new = (basis.owners[parents][:, :, None] != basis.owners[singles]).all(axis=1)
        is_new[: len(singles)] &= np.tri(len(singles), dtype=bool)
        if not is_new.any():
            return []
        left = basis.design(parents)
        right = basis.columns[singles]
        crowding = np.minimum.outer(*(self.units.crowding(lines, self.weights) for lines in (left, right)))
        left *= self.weights * (self.target - self.mean(self.design))
        variances = (left**2 / self.units.copies) @ (right**2).T * (1 + self.correlation * crowding)
        evidence = is_new * (left @ right.T) ** 2 / (variances + _LEAST_VARIANCE)
        best = np.argsort(-evidence, axis=None, kind="stable")[:_NEW_TERMS]
        best = best[evidence.flat[best] > 2 * np.log(10 * is_new.sum())]
        chosen = zip(*np.unravel_index(best, evidence.shape), strict=True)
        return sorted({tuple(sorted([*filter(None, parents[i]), singles[j]])) for i, j in chosen})
