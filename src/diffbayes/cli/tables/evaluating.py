"""Cross-validation of several classifiers on the same folds."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from diffbayes.errors import counted, listed


@dataclass(frozen=True)
class Evaluation:
    """Of one model, over the predictions for each row when it was held out."""

    accuracy: float
    accuracy_sd: float
    """The standard deviation between folds."""
    log_loss: float
    seconds: float
    confusion: list[list[int]]
    """[true class][predicted class], in the order of the categories of `classes`."""


def cross_validate(
    models: Mapping[str, Any],
    features: pd.DataFrame,
    classes: pd.Series,
    folds: int,
    seed: int,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> dict[str, Evaluation]:
    """Stratified and shuffled. `classes` is categorical. Cuts and structure are learned inside each fold."""
    labels, truth = classes.cat.categories, classes.cat.codes.to_numpy().astype(np.intp)
    splits = _splits(truth, labels, folds, seed)
    results: dict[str, Evaluation] = {}
    for title, model in models.items():
        probabilities, start = np.zeros((len(truth), len(labels))), time.perf_counter()
        for fold, (train, test) in enumerate(splits):
            progress(len(results) * folds + fold, len(models) * folds)
            fitted = clone(model).fit(features.iloc[train], classes.iloc[train])
            seen = labels.get_indexer(fitted.classes_)
            probabilities[np.ix_(test, seen)] = fitted.predict_proba(features.iloc[test])
        predicted = probabilities.argmax(axis=1)
        of_truth = probabilities[np.arange(len(truth)), truth]
        confusion = np.bincount(truth * len(labels) + predicted, minlength=len(labels) ** 2)
        results[title] = Evaluation(
            accuracy=float(np.mean(predicted == truth)),
            accuracy_sd=float(
                np.std([np.mean(predicted[test] == truth[test]) for _, test in splits], ddof=1)
            ),
            # A class that a fold never saw has probability 0. The floor is scikit-learn's.
            log_loss=float(-np.log(of_truth.clip(min=np.finfo(float).eps)).mean()),
            seconds=time.perf_counter() - start,
            confusion=confusion.reshape(len(labels), -1).tolist(),
        )
    return results


def _splits(
    truth: np.ndarray, labels: pd.Index, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    counts = np.bincount(truth)
    if counts.max() < folds:
        largest = counted(int(counts.max()), "row")
        raise ValueError(f"the largest class has {largest}, too few for {folds} folds; see --folds")
    if rare := labels[counts < folds].tolist():
        warnings.warn(f"some classes have fewer rows than there are folds: {listed(rare)}.", stacklevel=2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(truth, truth))
