"""The recommended classifier: many networks of several kinds, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from diffbayes.classifiers.base import Classifier, Learned, Progress
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.classifiers.training.binned import BinnedData
from diffbayes.classifiers.training.cross_validation import CrossValidation
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.pooling import fit_pool
from diffbayes.classifiers.training.roster import (
    Fitted,
    Job,
    Roster,
    exponents_within_kind,
    fit_members,
    score,
)
from diffbayes.classifiers.training.sample import LabelledRows, Sample
from diffbayes.data.copies import without_copies
from diffbayes.data.joins import once_for_each_class

# Equal rows stay in one fold anyway, and where a table has only some, new rows tend to repeat them too.
_TOLERATED_COPIES = 0.25


@dataclass(eq=False, repr=False)
class BayesNetClassifier(Classifier):
    """Bayesian networks that together are as accurate as gradient boosting, and need no tuning.

    The `n_estimators` members are ordinary networks (`networks_`); with 1 there is a single `network_` to
    read. `predict_proba` is proportional to

        prior * product of (member's posterior / prior) ** (its entry of weights_ / temperature_)
              * exp(the sum of the known features' rows of intercepts_).

    `random_state` fixes the members, whatever `n_jobs` is. `categorical_features` lists the nominal columns
    by name or position, or is "all"; by default they are a frame's text, boolean and categorical columns.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> BayesNetClassifier().fit(X, y).predict([[5.1, np.nan, 1.4, np.nan]])
    array([0])
    """

    n_estimators: int = 150
    random_state: int | np.random.RandomState | None = 0
    keep_repeats: bool = False
    """Whether rows count even where they repeat far more often than chance allows."""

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
        """(features, classes): the log-odds that a known feature adds, to match the classes' counts."""
        check_is_fitted(self)
        return self.ensemble_.intercepts + np.zeros((self.n_features_in_, len(self.classes_)))

    @property
    def _exponents(self) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(self.ensemble_.exponents)

    def _observations(self, rows: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
        if self.keep_repeats:
            return counts
        seen = without_copies(rows, counts, _TOLERATED_COPIES)
        return once_for_each_class(rows, rows.columns[-1], counts) if seen is counts else seen

    def _learn(self, sample: Sample, names: Sequence[str], progress: Progress) -> Learned:
        fine = FineData.of(sample, self.keep_repeats)
        seed = check_random_state(self.random_state).randint(2**31)
        binned = BinnedData.of(fine, self._threads)
        roster = Roster.of(self.n_estimators)
        validation = CrossValidation(fine.data, fine.observations)
        trial = roster.for_trial()
        total = roster.jobs + validation.folds * trial.jobs
        done = 0

        def run(jobs: Sequence[Job]) -> list[list[Fitted]]:
            nonlocal done
            found = self._map(lambda job: job(), jobs, lambda count, _: progress(done + count, total))
            done += len(jobs)
            return found

        members = fit_members(fine.with_rows(fine.data), binned, roster, [seed, 0], run)
        importances = _importances(members)
        # What each known feature carries of an intercept: on average the rows have 1.
        shares = np.ones(len(names)) if importances is None else importances.copy()
        coverage = [fine.data.weights[states >= 0].sum() for states in fine.data.states[:-1]]
        shares /= (shares * coverage).sum() / fine.data.weights.sum() or 1

        def judge(others: LabelledRows, states: np.ndarray, known: np.ndarray) -> np.ndarray:
            part = binned.with_rows(others, self._threads)
            tried = fit_members(fine.with_rows(others), part, trial, [seed, done], run)
            return np.array([score(each, part, states) + known[:, None] * each.offsets for each in tried])

        # Members of a kind share one weight: fitting one for each member follows the noise.
        held_out = validation.run(judge, shares, with_blanks=roster.conditional > 0)
        of_kinds, intercepts = fit_pool(held_out, fine.class_shares)
        kinds = sorted({each.kind for each in members})
        exponents = []
        for each in members:
            weight = of_kinds[kinds.index(each.kind)]
            exponents.append(weight * exponents_within_kind(each, members))
            intercepts += weight * each.offsets / sum(other.kind == each.kind for other in members)
        trees = [each.members for each in members if isinstance(each.members, PackedTrees)]
        return Learned(
            [each.members for each in members if isinstance(each.members, PackedNetwork)],
            binned.bins,
            np.concatenate(exponents),
            np.outer(shares, intercepts),
            PackedTrees.join(trees) if trees else None,
            importances,
        )


def _importances(members: Sequence[Fitted]) -> np.ndarray | None:
    """The features' shares of what the boosted trees' splits gain, which come last."""
    gains = members[-1].gains
    return gains / gains.sum() if gains is not None and gains.any() else None
