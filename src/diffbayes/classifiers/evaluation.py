"""Cross-validation of several classifiers on the same folds."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold

from diffbayes.classifiers.metrics import Difference, Ranking, paired_difference, ranking
from diffbayes.errors import counted, listed


class Folds(NamedTuple):
    parts: int
    repeats: int  # each with another shuffle
    seed: int
    subjects: np.ndarray | None = None  # a number for each row; rows of one number stay in one fold


@dataclass(frozen=True)
class Evaluation:
    """Of one model, over the predictions for each row when it was held out."""

    accuracy: float
    accuracy_sd: float
    """The standard deviation between folds."""
    log_loss: float
    balanced_accuracy: float
    roc_auc: float | None
    average_precision: float | None
    seconds: float
    confusion: list[list[Any]]
    """[true class][predicted class], in the order of the categories of `classes`, over all repeats."""
    by_fold: dict[str, list[float]]
    """Accuracy, log loss and, if every fold has the rows for it, ROC AUC."""


def cross_validate(
    models: Mapping[str, Any],
    features: pd.DataFrame,
    classes: pd.Series,
    weights: np.ndarray,
    are_counts: bool,
    folds: Folds,
    focus: int | None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> dict[str, Evaluation]:
    """Stratified and shuffled. `classes` is categorical. Cuts and structure are learned inside each fold.

    ROC AUC and average precision are for the class at `focus`, or the mean over the classes.
    """
    labels = classes.cat.categories
    truth = classes.cat.codes.to_numpy().astype(np.intp)
    splits = _held_out_weights(truth, labels, weights, are_counts, folds)
    results: dict[str, Evaluation] = {}
    for title, model in models.items():
        held_out = []
        start = time.perf_counter()
        for fold, own in enumerate(splits):
            progress(len(results) * len(splits) + fold, len(models) * len(splits))
            fitted = clone(model).fit(features, classes, weights - own)
            test = own > 0
            probabilities = np.zeros((test.sum(), len(labels)))
            probabilities[:, labels.get_indexer(fitted.classes_)] = fitted.predict_proba(features[test])
            held_out.append(_HeldOut(truth[test], probabilities, own[test]))
        results[title] = _evaluation(held_out, focus, time.perf_counter() - start)
    return results


def compare(results: Mapping[str, Evaluation], folds: Folds) -> dict[str, dict[str, Difference]]:
    """Each further model less the first, fold by fold, for each measure."""
    (_, first), *others = results.items()
    return {
        title: {
            measure: paired_difference(np.subtract(values, first.by_fold[measure]), folds.parts)
            for measure, values in result.by_fold.items()
        }
        for title, result in others
    }


class _HeldOut(NamedTuple):
    truth: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray

    def accuracy(self) -> float:
        return float(np.average(self.probabilities.argmax(axis=1) == self.truth, weights=self.weights))

    def log_loss(self) -> float:
        """A class that a fold never saw has probability 0. The floor is scikit-learn's."""
        own = self.probabilities[np.arange(len(self.truth)), self.truth].clip(min=np.finfo(float).eps)
        return float(np.average(-np.log(own), weights=self.weights))

    def ranking(self, focus: int | None) -> Ranking | None:
        return ranking(self.truth, self.probabilities, focus, self.weights)


def _evaluation(held_out: list[_HeldOut], focus: int | None, seconds: float) -> Evaluation:
    whole = _HeldOut(*map(np.concatenate, zip(*held_out, strict=True)))
    classes = whole.probabilities.shape[1]
    outcomes = whole.truth * classes + whole.probabilities.argmax(axis=1)
    confusion = np.bincount(outcomes, whole.weights, classes**2).reshape(classes, -1)
    by_fold = {
        "accuracy": [*map(_HeldOut.accuracy, held_out)],
        "log_loss": [*map(_HeldOut.log_loss, held_out)],
    }
    rankings = [found for fold in held_out if (found := fold.ranking(focus))]
    if len(rankings) == len(held_out):
        by_fold["roc_auc"] = [found.roc_auc for found in rankings]
    roc_auc, average_precision = whole.ranking(focus) or (None, None)
    return Evaluation(
        accuracy=whole.accuracy(),
        accuracy_sd=float(np.std(by_fold["accuracy"], ddof=1)),
        log_loss=whole.log_loss(),
        balanced_accuracy=float(np.mean(confusion.diagonal() / confusion.sum(axis=1))),
        roc_auc=roc_auc,
        average_precision=average_precision,
        seconds=seconds,
        confusion=(confusion if (confusion % 1).any() else confusion.astype(int)).tolist(),
        by_fold=by_fold,
    )


def _held_out_weights(
    truth: np.ndarray, labels: pd.Index, weights: np.ndarray, are_counts: bool, folds: Folds
) -> list[np.ndarray]:
    """For each fold, how much of each row it holds. The cases that a row counts are dealt one by one."""
    cases = np.ceil(weights).astype(np.int64) if are_counts else np.ones(len(weights), np.int64)
    counts = np.bincount(truth, cases)
    if counts.max() < folds.parts:
        largest = counted(int(counts.max()), "row")
        raise ValueError(f"the largest class has {largest}, too few for {folds.parts} folds; see `folds`")
    if rare := labels[counts < folds.parts].tolist():
        warnings.warn(f"some classes have fewer rows than there are folds: {listed(rare)}.", stacklevel=2)
    if folds.subjects is not None:
        return _by_subject(truth, weights, folds.subjects, folds)
    if cases.max() > 1:
        rng = np.random.default_rng(folds.seed)
        even = np.full(folds.parts, 1 / folds.parts)
        dealt = [own for _ in range(folds.repeats) for own in rng.multinomial(cases, even).T]
        return [weights * (own / cases) if (weights % 1).any() else own * 1.0 for own in dealt if own.any()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = RepeatedStratifiedKFold(
            n_splits=folds.parts, n_repeats=folds.repeats, random_state=folds.seed
        )
        return [weights * np.bincount(test, minlength=len(truth)) for _, test in splitter.split(truth, truth)]


def _by_subject(
    truth: np.ndarray, weights: np.ndarray, subjects: np.ndarray, folds: Folds
) -> list[np.ndarray]:
    """The subjects are dealt as rows are, each with the class of its first row."""
    classes = truth[np.unique(subjects, return_index=True)[1]]
    labels = pd.RangeIndex(truth.max() + 1)
    single = np.ones(len(classes))
    with warnings.catch_warnings(action="ignore"):  # of rare classes, by their numbers
        dealt = _held_out_weights(classes, labels, single, False, folds._replace(subjects=None))
    return [weights * own[subjects] for own in dealt]
