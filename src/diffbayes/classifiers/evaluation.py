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

from diffbayes.classifiers.metrics import Difference, paired_difference, ranking
from diffbayes.errors import counted, listed


class Folds(NamedTuple):
    parts: int
    repeats: int  # each with another shuffle
    seed: int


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
    confusion: list[list[int]]
    """[true class][predicted class], in the order of the categories of `classes`, over all repeats."""
    by_fold: dict[str, list[float]]
    """Accuracy, log loss and, if every fold has the rows for it, ROC AUC."""


def cross_validate(
    models: Mapping[str, Any],
    features: pd.DataFrame,
    classes: pd.Series,
    folds: Folds,
    focus: int | None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> dict[str, Evaluation]:
    """Stratified and shuffled. `classes` is categorical. Cuts and structure are learned inside each fold.

    ROC AUC and average precision are for the class at `focus`, or the mean over the classes.
    """
    labels, truth = classes.cat.categories, classes.cat.codes.to_numpy().astype(np.intp)
    splits = _splits(truth, labels, folds)
    results: dict[str, Evaluation] = {}
    for title, model in models.items():
        held_out, start = [], time.perf_counter()
        for fold, (train, test) in enumerate(splits):
            progress(len(results) * len(splits) + fold, len(models) * len(splits))
            fitted = clone(model).fit(features.iloc[train], classes.iloc[train])
            probabilities = np.zeros((len(test), len(labels)))
            probabilities[:, labels.get_indexer(fitted.classes_)] = fitted.predict_proba(features.iloc[test])
            held_out.append((truth[test], probabilities))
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


def _evaluation(
    held_out: list[tuple[np.ndarray, np.ndarray]], focus: int | None, seconds: float
) -> Evaluation:
    truth, probabilities = map(np.concatenate, zip(*held_out, strict=True))
    classes, ends = probabilities.shape[1], np.cumsum([len(own) for own, _ in held_out])[:-1]
    predicted = probabilities.argmax(axis=1)
    confusion = np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, -1)
    # A class that a fold never saw has probability 0. The floor is scikit-learn's.
    losses = -np.log(probabilities[np.arange(len(truth)), truth].clip(min=np.finfo(float).eps))
    by_fold = {
        measure: [float(part.mean()) for part in np.split(values, ends)]
        for measure, values in {"accuracy": predicted == truth, "log_loss": losses}.items()
    }
    rankings = [found for fold in held_out if (found := ranking(*fold, focus))]
    if len(rankings) == len(held_out):
        by_fold["roc_auc"] = [found.roc_auc for found in rankings]
    roc_auc, average_precision = ranking(truth, probabilities, focus) or (None, None)
    return Evaluation(
        accuracy=float(np.mean(predicted == truth)),
        accuracy_sd=float(np.std(by_fold["accuracy"], ddof=1)),
        log_loss=float(losses.mean()),
        balanced_accuracy=float(np.mean(confusion.diagonal() / confusion.sum(axis=1))),
        roc_auc=roc_auc,
        average_precision=average_precision,
        seconds=seconds,
        confusion=confusion.tolist(),
        by_fold=by_fold,
    )


def _splits(truth: np.ndarray, labels: pd.Index, folds: Folds) -> list[tuple[np.ndarray, np.ndarray]]:
    counts = np.bincount(truth)
    if counts.max() < folds.parts:
        largest = counted(int(counts.max()), "row")
        raise ValueError(f"the largest class has {largest}, too few for {folds.parts} folds; see `folds`")
    if rare := labels[counts < folds.parts].tolist():
        warnings.warn(f"some classes have fewer rows than there are folds: {listed(rare)}.", stacklevel=2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = RepeatedStratifiedKFold(
            n_splits=folds.parts, n_repeats=folds.repeats, random_state=folds.seed
        )
        return list(splitter.split(truth, truth))
