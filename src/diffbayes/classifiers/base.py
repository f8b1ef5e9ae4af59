"""What every classifier shares: reading its input, predicting, and showing its networks."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from diffbayes.classifiers.choosing import Costs, DecisionRule, Threshold
from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.ensemble import FittedEnsemble
from diffbayes.classifiers.fitted.importance import information_shares
from diffbayes.classifiers.fitted.networks import Networks, unused_name
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.retraction import retract
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.classifiers.training.columns import chosen_columns, feature_columns
from diffbayes.classifiers.training.sample import Sample
from diffbayes.classifiers.training.weights import class_factors, split_weights
from diffbayes.data.frames import Frame
from diffbayes.data.identifiers import id_columns
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.data.weights import lists_combinations
from diffbayes.discretizers.estimator import TableEstimator, as_table, has_names
from diffbayes.discretizers.targets import checked_weights, class_order, encode_classes
from diffbayes.network import BayesNet, Label, Labels
from diffbayes.runtime.threads import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], object]


class Learned(NamedTuple):
    """What a kind of classifier makes of a sample."""

    members: Sequence[PackedNetwork]
    first_bins: Bins  # before any feature was cut again
    exponents: np.ndarray | None = None
    intercepts: np.ndarray | float = 0.0
    trees: PackedTrees | None = None
    importances: np.ndarray | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, TableEstimator):
    """The base of the classifiers. Each is a dataclass, so that its options are inherited."""

    categorical_features: Iterable[Label] | None = None
    class_weight: Mapping[Label, float] | str | None = None
    """A factor on the prior of each class, or "balanced" for equal priors."""
    frequency_weights: bool | None = None
    """Whether `sample_weight` counts repeats of a row. By default it does in a table of counts alone."""
    keep: Iterable[Label] = ()
    """The columns that are features even if they look like ids."""
    as_is: Iterable[Label] = ()
    """The columns of which nothing is assumed: no numbers in text, no tick box, and no code or slip."""
    n_jobs: int | None = None

    def fit(
        self,
        X: Frame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        progress: Progress | None = None,
        notation: Mapping[str, Any] | None = None,
    ) -> Self:
        """Learn from a frame or array with numbers, categories and missing values.

        `progress(done, total)` is called as the work advances. `notation` is for readers of files: a record
        of how this table's was spelled, which the model keeps in its schema.
        """
        table = self._start_fit(X)
        weights = checked_weights(sample_weight, len(table))
        classes, labels = encode_classes(y, weights)
        if not weights.all():
            table = table[weights > 0]
            labels = labels[weights > 0]
            weights = weights[weights > 0]
        are_counts = self.frequency_weights
        if are_counts is None:  # scikit-learn's weights are relative, so doubt is no error here
            is_whole = weights.max() > 1 and not (weights % 1).any()
            are_counts = is_whole and lists_combinations(_with_labels(table, labels), weights)
        totals = np.bincount(labels, weights)
        kept = self._chosen("keep", table) | self._chosen("categorical_features", table)
        ids = id_columns(table, kept) if has_names(X) else []  # an array's maker has left them out
        counts = weights if are_counts else np.ones(len(weights))
        if (seen := self._observations(_with_labels(table, labels), counts)) is not counts:
            weights = seen if are_counts else seen * weights
            table = table[seen > 0]
            labels = labels[seen > 0]
            weights = weights[seen > 0]
            ids += id_columns(table.drop(columns=ids), kept) if has_names(X) else []
            are_counts = are_counts or (seen[seen > 0] == weights).all()
        copied = totals / np.bincount(labels, weights)  # oversampling is meant to move the prior
        weights, factors = split_weights(weights, labels, are_counts)
        factors *= copied
        factors *= class_factors(self.class_weight, classes.tolist(), factors * np.bincount(labels, weights))
        schema, values = self._features(table, weights, ids, len(classes), notation)
        sizes = [len(column.categories) if column.kind == "category" else None for column in schema.columns]
        sample = Sample(values, sizes, labels, len(classes), weights, factors)
        learned = self._learn(sample, schema.names, progress or (lambda done, total: None))

        name = getattr(y, "name", None)
        target = unused_name("class" if name in (None, "") else str(name), schema.names)
        self._finish_fit(X, schema)
        self._adopt(
            FittedEnsemble(
                schema,
                target,
                classes,
                tuple(learned.members),
                learned.exponents,
                learned.intercepts,
                learned.trees,
                learned.importances,
                class_order(y, classes),
            ),
            learned.first_bins,
        )
        return self

    def predict_log_proba(self, X: Frame) -> np.ndarray:
        """The log of `predict_proba`, exact also where that rounds to 0."""
        values = self._encode(X)
        return self.ensemble_.log_posteriors(values, self._threads)

    def predict_proba(self, X: Frame) -> np.ndarray:
        """P(class | row) in the order of `classes_`. Missing values and unknown categories are summed out."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Frame, *, threshold: Threshold = None, costs: Costs = None) -> np.ndarray:
        """The most probable class of each row; the first in `classes_` if several tie.

        With `threshold={class: p}`, that class wherever its probability is p or more, and elsewhere the most
        probable other one. For the second of two classes, a plain number will do.

        With `costs`, the class of least expected cost. They map a class to the cost of missing it, or a pair
        (true, predicted) to the cost of that outcome. Other mistakes cost 1.
        """
        logs = self.predict_log_proba(X)
        return self.classes_[DecisionRule.of(self.classes_, threshold, costs).choose(logs)]

    def evidence(self, row: Frame) -> list[dict[str, Label]]:
        """One row as findings for each of `networks_`: column name to state, without the missing values.

        `row` is a table of one row, a Series, a dict or a list. A column that it does not name is missing.
        """
        values = self._encode_row(row)
        return self.ensemble_.evidence(values)

    def retractions(self, row: Frame) -> tuple[dict[str, Label], np.ndarray, np.ndarray]:
        """One row's findings, and what the model says of it whole and then without each finding in turn.

        Gives the findings by column name, the class log-probabilities (1 + findings, classes), and the
        members' mean log P(known features) (1 + findings). `row` is as for `evidence`.
        """
        values = self._encode_row(row)[None]
        pairs = zip(self.schema_.names, self.ensemble_.findings(values)[0], strict=True)
        findings = {name: state for name, state in pairs if state is not None}
        return findings, *retract(self.ensemble_, values, self._threads)

    def retractions_by_row(self, X: Frame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """`retractions` for a table. The findings are a frame of states, with None for a missing value.

        The two arrays have an entry for each row whole, and then for each finding, row by row.
        """
        check_is_fitted(self)
        index = X.index if isinstance(X, pd.DataFrame) else None
        values = self._encode_loosely(as_table(X), has_names(X))
        findings = pd.DataFrame(self.ensemble_.findings(values), index, list(self.schema_.names), object)
        return findings, *retract(self.ensemble_, values, self._threads)

    def score(self, X: Frame, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows whose class is predicted."""
        check_is_fitted(self)
        if isinstance(self.classes_[0], pd.Interval):  # which scikit-learn's metrics refuse
            is_right = self.predict(X) == np.asarray(y, object)
            return float(np.average(is_right, weights=checked_weights(sample_weight, len(is_right))))
        return float(super().score(X, y, sample_weight))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of what the boosted trees' splits gain.

        In a classifier without trees, its share of the columns' mutual information with the class.
        """
        check_is_fitted(self)
        measured = self.ensemble_.importances
        return information_shares(self.ensemble_) if measured is None else measured.copy()

    @property
    def ordered_classes_(self) -> np.ndarray | None:
        """The classes from lowest to highest if the target was ordered, else None. `classes_` is sorted."""
        check_is_fitted(self)
        order = self.ensemble_.class_order
        return None if order is None else self.classes_[list(order)]

    @property
    def networks_(self) -> Sequence[BayesNet]:
        """Every member as an ordinary network, built when it is asked for."""
        check_is_fitted(self)
        return Networks(self.ensemble_.network, len(self.ensemble_.member_bins))

    @property
    def network_(self) -> BayesNet:
        """The network of a classifier that has just one."""
        check_is_fitted(self)
        if (count := len(self.networks_)) > 1:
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
        return [self._numeric_cuts(bins) for bins in self.ensemble_.member_bins]

    def _chosen(self, option: str, table: pd.DataFrame) -> set[str]:
        given = getattr(self, option)
        return set() if given is None else chosen_columns(given, list(table.columns), option)

    def _observations(self, rows: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
        """How many observations each row is. The textbook classifiers count every one."""
        return counts

    def _features(
        self,
        table: pd.DataFrame,
        weights: np.ndarray,
        ids: list[str],
        classes: int,
        notation: Mapping[str, Any] | None,
    ) -> tuple[Schema, np.ndarray]:
        """The columns and their values, in which an id is a constant."""
        nominal = None if self.categorical_features is None else self._chosen("categorical_features", table)
        schema = Schema(
            feature_columns(table, weights, nominal, ids, self._chosen("as_is", table), classes), notation
        )
        values = schema.values(table, Unseen())
        if numeric_ids := [name for name in ids if schema.by_name[name].kind != "category"]:
            values = np.where(table.columns.isin(numeric_ids), 0.0, values)
        return schema, values

    def _learn(self, sample: Sample, names: Sequence[str], progress: Progress) -> Learned:
        raise NotImplementedError

    def _adopt(self, fitted: FittedEnsemble, first_bins: Bins) -> None:
        self.ensemble_ = fitted
        self.schema_ = fitted.schema
        self._first_bins = first_bins
        self.classes_ = fitted.classes
        self.target_name_ = fitted.target
        self.categories_ = [c.categories if c.kind == "category" else None for c in fitted.schema.columns]

    def _encode_row(self, row: Frame) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(row, dict):
            row = pd.Series(row, dtype=object)
        given = (
            row.to_frame().T
            if isinstance(row, pd.Series)
            else as_table([list(row)] if np.ndim(row) == 1 else row)
        )
        if len(given) != 1:
            raise ValueError(f"expected one row, not {len(given)}")
        if isinstance(row, pd.Series):
            given = self._by_name(given)
        return self._encode_loosely(given, has_names(row))[0]

    def _encode_loosely(self, table: pd.DataFrame, is_named: bool) -> np.ndarray:
        """As `_encode`, but named columns may come in any order, be left out, or include the target."""
        names = self.schema_.names
        unseen = Unseen()
        if is_named and self._was_named:
            table = self._by_name(table)
        elif table.shape[1] != len(names):
            raise ValueError(f"the row has {table.shape[1]} values for {len(names)} columns")
        values = self.schema_.values(table, unseen)
        unseen.report()
        return values

    def _by_name(self, table: pd.DataFrame) -> pd.DataFrame:
        known = Labels([*self.schema_.names, self.target_name_], "column")
        table = table.rename(columns=lambda name: known.spelled(str(name)))
        return self.schema_.completed(table)

    def _numeric_cuts(self, bins: Bins) -> list[np.ndarray]:
        pairs = zip(bins.cuts, self.categories_, strict=True)
        return [cuts.copy() if categories is None else np.empty(0) for cuts, categories in pairs]

    @property
    def _threads(self) -> int:
        return effective_n_jobs(self.n_jobs)

    def _map(self, work: Callable[[Item], Result], items: Sequence[Item], progress: Progress) -> list[Result]:
        """`work` on each item over `n_jobs` threads, counting them off."""
        lock = threading.Lock()
        done = iter(range(1, len(items) + 1))

        def counted(item: Item) -> Result:
            result = work(item)
            with lock:
                progress(next(done), len(items))
            return result

        return thread_map(counted, items, self._threads)


def _with_labels(table: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    return table.assign(**{unused_name("class", table.columns): pd.Categorical(labels)})
