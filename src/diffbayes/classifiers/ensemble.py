"""The recommended classifier: several smoothed networks, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from diffbayes.classifiers.base import Classifier, Learned, Progress
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.binned import BinnedData
from diffbayes.classifiers.training.cross_validation import CrossValidation
from diffbayes.classifiers.training.members import MemberSpec, fit_random_member
from diffbayes.classifiers.training.pooling import fit_pool
from diffbayes.classifiers.training.sample import Sample

MEMBER_SPECS = (
    MemberSpec(parents=2),
    MemberSpec(parents=0, latent_density=1.0),
    MemberSpec(parents=1, latent_density=0.35, coarse_bins=3),
)
"""The members take these in turn."""


@dataclass(eq=False, repr=False)
class BayesNetClassifier(Classifier):
    """Bayesian networks that together are as accurate as a random forest, and need no tuning.

    The `n_estimators` members are ordinary networks (`networks_`); with 1 there is a single `network_` to
    read. `predict_proba` is proportional to

        prior * product of (member's posterior / prior) ** (its entry of weights_ / temperature_)
              * exp(intercepts_ * the number of known features).

    `random_state` fixes the members, whatever `n_jobs` is. `categorical_features` lists the nominal columns
    by name or position, or is "all"; by default they are a frame's text, boolean and categorical columns.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> BayesNetClassifier().fit(X, y).predict([[5.1, np.nan, 1.4, np.nan]])
    array([0])
    """

    n_estimators: int = 9
    random_state: int | np.random.RandomState | None = 0

    @property
    def temperature_(self) -> float:
        """Above 1 where the members are more confident than held-out rows bear out."""
        return float(1 / self._exponents.sum())

    @property
    def weights_(self) -> np.ndarray:
        """Each member's share of the say; they add up to 1."""
        return self._exponents * self.temperature_

    @property
    def intercepts_(self) -> np.ndarray:
        """The log-odds that each known feature adds to each class, to match the classes' counts."""
        check_is_fitted(self)
        return self.ensemble_.intercepts + np.zeros(len(self.classes_))

    @property
    def _exponents(self) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(self.ensemble_.exponents)

    def _learn(self, sample: Sample, names: Sequence[str], progress: Progress) -> Learned:
        binned, seed = (
            BinnedData.of(sample, self._threads),
            check_random_state(self.random_state).randint(2**31),
        )
        kinds, validation = (
            np.arange(self.n_estimators) % len(MEMBER_SPECS),
            CrossValidation(binned.data, binned.observations),
        )
        first_of_kinds = range(kinds.max() + 1)
        total, done = self.n_estimators + validation.folds * len(first_of_kinds), 0

        def fit_members(rows: BinnedData, numbers: range) -> list[PackedNetwork]:
            nonlocal done
            members = self._map(
                lambda at: fit_random_member(
                    rows, MEMBER_SPECS[kinds[at]], np.random.default_rng([seed, at]) if at else None
                ),
                numbers,
                lambda count, _: progress(done + count, total),
            )
            done += len(members)
            return members

        # Members of a kind share one weight: fitting one for each member follows the noise.
        held_out = validation.run(
            lambda rows: fit_members(binned.with_rows(rows, self._threads), first_of_kinds)
        )
        counts = np.bincount(binned.data.labels, binned.data.weights) + 1
        exponents, intercepts = fit_pool(held_out, counts / counts.sum())
        exponents /= np.bincount(kinds)
        return Learned(
            fit_members(binned, range(self.n_estimators)), binned.bins, exponents[kinds], intercepts
        )
