"""What every classifier shares: reading its input, predicting, and showing its networks."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from diffbayes.classifiers.columns import Schema, Table, as_table
from diffbayes.classifiers.fitted.ensemble import FittedEnsemble
from diffbayes.classifiers.fitted.networks import unused_name
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.sample import Bins, Sample
from diffbayes.discretizers.targets import checked_weights, encode_classes
from diffbayes.network import BayesNet, Label
from diffbayes.network.labels import Labels
from diffbayes.runtime.threads import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], object]


class Learned(NamedTuple):
    """What a kind of classifier makes of a sample."""

    members: Sequence[PackedNetwork]
    first_bins: Bins  # before any feature was cut again
    exponents: np.ndarray | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, BaseEstimator):
    """The base of the classifiers. Each is a dataclass, so that its options are inherited."""

    categorical_features: Any = None
    n_jobs: int | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "categorical_features": ["array-like", str, None],
        "n_jobs": [Integral, None],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, progress: Progress | None = None) -> Self:
        """Learn from a frame or array with numbers, categories and missing values.

        `progress(done, total)` is called as the work advances.
        """
        self._validate_params()
        table = as_table(X)
        weights = checked_weights(sample_weight, len(table))
        classes, labels = encode_classes(y, weights)
        schema = Schema.of(table, self.categorical_features, weights, len(classes))
        values = schema.encode(table)
        if not weights.all():
            values, labels, weights = values[weights > 0], labels[weights > 0], weights[weights > 0]
        counts = [None if found is None else len(found) for found in schema.categories]
        sample = Sample(values, counts, labels, len(classes), weights)
        learned = self._learn(sample, schema.names, progress or (lambda done, total: None))

        self._check_columns(X, table, reset=True)
        name = getattr(y, "name", None)
        target = unused_name("class" if name in (None, "") else str(name), schema.names)
        self.__dict__.pop("notation_", None)  # how the command line read the last table
        self._adopt(
            FittedEnsemble(schema, target, classes, tuple(learned.members), learned.exponents),
            learned.first_bins,
        )
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, exact also where that rounds to 0."""
        values = self._encode(X)
        return self.ensemble_.log_posteriors(values, self._threads)

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(class | row) in the order of `classes_`. Missing values and unknown categories are summed out."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row; the first in `classes_` if several tie."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def evidence(self, row: Any) -> list[dict[str, Label]]:
        """One row as findings for each of `networks_`: column name to state, without the missing values.

        `row` is a table of one row, a Series, a dict or a list. A column that it does not name is missing.
        """
        values = self._encode_row(row)
        return self.ensemble_.evidence(values)

    def retractions(self, row: Any) -> tuple[dict[str, Label], np.ndarray, np.ndarray]:
        """One row's findings, and what the model says of it whole and then without each finding in turn.

        Gives the findings by column name, the class log-probabilities (1 + findings, classes), and the
        members' mean log P(known features) (1 + findings). `row` is as for `evidence`.
        """
        values = self._encode_row(row)
        fitted = self.ensemble_
        findings = fitted.findings(values)
        rows = np.tile(values, (1 + len(findings), 1))
        rows[np.arange(1, len(rows)), list(findings)] = np.nan
        named = {fitted.schema.names[at]: state for at, state in findings.items()}
        return named, fitted.log_posteriors(rows, self._threads), fitted.log_evidence(rows)

    @property
    def networks_(self) -> list[BayesNet]:
        """Every member as an ordinary network, built on first use."""
        check_is_fitted(self)
        return [self.ensemble_.network(at) for at in range(len(self.ensemble_.members))]

    @property
    def network_(self) -> BayesNet:
        """The network of a classifier that has just one."""
        check_is_fitted(self)
        if (count := len(self.ensemble_.members)) > 1:
            raise AttributeError(f"this {type(self).__name__} has {count} networks; take one of networks_")
        return self.ensemble_.network(0)

    @property
    def cuts_(self) -> list[np.ndarray]:
        """Each column's cuts; none for a nominal one. If the members' differ, `class_cuts_`."""
        check_is_fitted(self)
        members = self.ensemble_.members
        return self._numeric_cuts(members[0].bins if len(members) == 1 else self._first_bins)

    @property
    def class_cuts_(self) -> list[np.ndarray]:
        """Each column's cuts before local discretization."""
        check_is_fitted(self)
        return self._numeric_cuts(self._first_bins)

    @property
    def member_cuts_(self) -> list[list[np.ndarray]]:
        """The cuts of each of `networks_`."""
        check_is_fitted(self)
        return [self._numeric_cuts(member.bins) for member in self.ensemble_.members]

    def _learn(self, sample: Sample, names: Sequence[str], progress: Progress) -> Learned:
        raise NotImplementedError

    def _adopt(self, fitted: FittedEnsemble, first_bins: Bins) -> None:
        self.ensemble_, self._first_bins = fitted, first_bins
        self.classes_, self.target_name_ = fitted.classes, fitted.target
        self.categories_, self.dated_ = list(fitted.schema.categories), list(fitted.schema.dated)

    def _encode(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = as_table(X)
        self._check_columns(X, table, reset=False)
        return self.ensemble_.schema.encode(table)

    def _check_columns(self, X: Any, table: Table, reset: bool) -> None:
        # Older scikit-learn sees no names in a polars frame, and would let its columns come in any order.
        validate_data(self, table if hasattr(X, "columns") else X, reset=reset, skip_check_array=True)

    def _encode_row(self, row: Any) -> np.ndarray:
        check_is_fitted(self)
        schema = self.ensemble_.schema
        if not isinstance(row, pd.Series | dict):
            table = as_table([list(row)] if np.ndim(row) == 1 else row)
            if len(table) != 1:
                raise ValueError(f"expected one row, not {len(table)}")
            if not (hasattr(row, "columns") and hasattr(self, "feature_names_in_")):
                if table.shape[1] != len(schema.names):
                    raise ValueError(f"the row has {table.shape[1]} values for {len(schema.names)} columns")
                return schema.encode(table)[0]
            row = pd.DataFrame(table).astype(object).iloc[0]
        known = Labels([*schema.names, self.target_name_], "column")
        cells = {known.index(str(name)): cell for name, cell in row.items()}
        return schema.encode(pd.DataFrame([[cells.get(at) for at in range(len(schema.names))]]))[0]

    def _numeric_cuts(self, bins: Bins) -> list[np.ndarray]:
        pairs = zip(bins.cuts, self.categories_, strict=True)
        return [cuts.copy() if categories is None else np.empty(0) for cuts, categories in pairs]

    @property
    def _threads(self) -> int:
        return effective_n_jobs(self.n_jobs)

    def _map(self, work: Callable[[Item], Result], items: Sequence[Item], progress: Progress) -> list[Result]:
        """`work` on each item over `n_jobs` threads, counting them off."""
        lock, done = threading.Lock(), iter(range(1, len(items) + 1))

        def counted(item: Item) -> Result:
            result = work(item)
            with lock:
                progress(next(done), len(items))
            return result

        return thread_map(counted, items, self._threads)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
