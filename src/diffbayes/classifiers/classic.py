"""Naive Bayes, TAN, KDB, SPODE and AODE, and their forms with local discretization."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from diffbayes.classifiers.base import Classifier, Learned, Progress
from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training import structure
from diffbayes.classifiers.training.discretization_state import DiscretizationState
from diffbayes.classifiers.training.local import LocalDiscretizer, merge_histories
from diffbayes.classifiers.training.sample import Sample
from diffbayes.classifiers.training.structure import Learner
from diffbayes.discretizers.estimator import column_position
from diffbayes.learning.discretization.mdlp import mdlp_cuts
from diffbayes.learning.discretization.rounds import Rounds
from diffbayes.learning.discretization.unsupervised import quantile_cuts, uniform_cuts

_DEFAULT_BINS = 5


@dataclass(eq=False, repr=False, kw_only=True)
class _Classic(Classifier):
    """Cuts numeric columns against the class, then fits one network for each of `_learners`."""

    smoothing: float | str = "backoff"

    def _learn(self, sample: Sample, names: Sequence[str], progress: Progress) -> Learned:
        def first_cuts(feature: int) -> np.ndarray:
            return sample.cuts(lambda at: self._cut(sample, at, sample.labels), feature)

        learners = self._learners(sample, names)
        total = len(names) * 2  # the cuts are the first half of the work
        cuts = self._map(first_cuts, sample.features, lambda done, _: progress(done, total))
        current = DiscretizationState.of(sample, self.smoothing, cuts)
        bins = Bins.of(cuts)
        members = self._members(
            current, bins, learners, lambda done, of: progress(total * (of + done) // (2 * of), total)
        )
        return Learned(members, bins)

    def _learners(self, sample: Sample, names: Sequence[str]) -> list[Learner]:
        raise NotImplementedError

    def _cut(self, sample: Sample, feature: int, labels: np.ndarray) -> np.ndarray:
        return mdlp_cuts(sample.column(feature), labels)

    def _members(
        self, current: DiscretizationState, bins: Bins, learners: list[Learner], progress: Progress
    ) -> list[PackedNetwork]:
        def fit(learner: Learner) -> PackedNetwork:
            dag = structure.learn(learner, current.data, current.sample.isolated, len(learners))
            return current.member(dag, current.fit(dag, dag), bins)

        return self._map(fit, learners, progress)


@dataclass(eq=False, repr=False, kw_only=True)
class _Local(_Classic):
    """Adds local discretization to any of the classic classifiers."""

    ld_algorithm: str = "MDLP"
    ld_proposed_cuts: float | None = None
    mdlp_min_length: int = 3
    mdlp_max_depth: int | None = None
    guard: bool = True
    iterative: bool = False
    max_iterations: int = 10
    convergence: str = "cuts"
    tolerance: float = 1e-6

    def _cut(self, sample: Sample, feature: int, labels: np.ndarray) -> np.ndarray:
        column = sample.column(feature)
        if self.ld_algorithm == "MDLP":
            return mdlp_cuts(column, labels, self.ld_proposed_cuts, self.mdlp_min_length, self.mdlp_max_depth)
        bins = self.ld_proposed_cuts or _DEFAULT_BINS
        if bins < 2:
            raise ValueError(
                f"with {self.ld_algorithm}, ld_proposed_cuts is a number of bins from 2 up, not {bins}"
            )
        return (quantile_cuts if self.ld_algorithm == "BINQ" else uniform_cuts)(column, int(bins))

    def _members(
        self, current: DiscretizationState, bins: Bins, learners: list[Learner], progress: Progress
    ) -> list[PackedNetwork]:
        cut = partial(self._cut, current.sample)
        # Cuts that only look better by chance harm a single network. In an ensemble they add variety.
        margin = None if not self.guard else 1.0 if len(learners) == 1 else 0.0
        rounds = Rounds(self.iterative, self.max_iterations, self.convergence, self.tolerance)
        search = LocalDiscretizer(cut, margin, rounds)
        outcomes = self._map(partial(search.run, current, len(learners)), learners, progress)
        self.history_ = merge_histories([outcome.history for outcome in outcomes])
        self.n_iter_ = len(self.history_)
        self.stop_reason_ = max(outcomes, key=lambda outcome: len(outcome.history)).stop_reason
        return [outcome.best for outcome in outcomes]


def _root_position(root: int | str | None, sample: Sample, names: Sequence[str]) -> int | None:
    if root is None:
        return None
    at = column_position(root, names, "root")
    if sample.isolated[at]:
        raise ValueError(f"{names[at]!r} has {sample.categories[at]} categories, too many to be the root")
    return at


class NaiveBayes(_Classic):
    """Each feature depends on the class alone.

    `smoothing` is "backoff" or a pseudo-count. `categorical_features` lists the nominal columns by name or
    position, or is "all"; by default they are a frame's text, boolean and categorical columns.

    >>> NaiveBayes().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).network_.states["x0"]
    ('<5', '>=5')
    """

    def _learners(self, sample: Sample, names: Sequence[str]) -> list[Learner]:
        return [structure.naive]


@dataclass(eq=False, repr=False)
class TAN(_Classic):
    """Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt).

    The features form the maximum spanning tree on I(Xi; Xj | C). `root` is a column's name or position, by
    default that with the highest I(X; C). The other options are `NaiveBayes`'s.
    """

    root: int | str | None = None

    def _learners(self, sample: Sample, names: Sequence[str]) -> list[Learner]:
        root = _root_position(self.root, sample, names)
        return [partial(structure.spanning_tree, root=root, threads=self._threads)]


@dataclass(eq=False, repr=False)
class KDB(_Classic):
    """The k-dependence Bayesian classifier (Sahami).

    Features go by falling I(X; C). Each takes as parents up to `k` earlier ones whose I(Xi; Xj | C) is above
    `theta` nats. The other options are `NaiveBayes`'s.
    """

    k: int = 2
    theta: float = 0.03

    def _learners(self, sample: Sample, names: Sequence[str]) -> list[Learner]:
        return [partial(structure.k_dependence, k=self.k, theta=self.theta, threads=self._threads)]


@dataclass(eq=False, repr=False)
class SPODE(_Classic):
    """Every feature depends on the class and on one super-parent.

    `root` is that column's name or position, by default the one with the highest I(X; C). The other options
    are `NaiveBayes`'s.
    """

    root: int | str | None = None

    def _learners(self, sample: Sample, names: Sequence[str]) -> list[Learner]:
        return [partial(structure.star, root=_root_position(self.root, sample, names))]


class AODE(_Classic):
    """The mean of the posteriors of one `SPODE` for each feature (after Webb, Boughton and Wang).

    The options are `NaiveBayes`'s.
    """

    def _learners(self, sample: Sample, names: Sequence[str]) -> list[Learner]:
        roots = np.flatnonzero(~sample.isolated).tolist()
        return [partial(structure.star, root=root) for root in roots] or [structure.naive]


@dataclass(eq=False, repr=False)
class TANLd(_Local, TAN):
    """`TAN`, with each numeric feature cut again against the class and its parent together.

    `ld_algorithm` is "MDLP", "BINQ" (quantiles) or "BINU" (equal widths). `ld_proposed_cuts` caps MDLP's
    cuts, as a count or a fraction of the rows; for the others it is the number of bins (5). `mdlp_min_length`
    and `mdlp_max_depth` limit the splitting. With `guard`, new cuts are kept only if they predict left-out
    rows' classes better.

    `iterative` repeats structure and cuts, at most `max_iterations` times, until by `convergence` the "cuts"
    or the "edges" stay the same or the "score" gains no more than `tolerance`. The best round is kept; see
    `n_iter_`, `stop_reason_` and `history_`.
    """


@dataclass(eq=False, repr=False)
class KDBLd(_Local, KDB):
    """`KDB` with local discretization, whose options are `TANLd`'s."""


@dataclass(eq=False, repr=False)
class SPODELd(_Local, SPODE):
    """`SPODE` with local discretization, whose options are `TANLd`'s."""


@dataclass(eq=False, repr=False)
class AODELd(_Local, AODE):
    """`AODE` with local discretization, whose options are `TANLd`'s. Each member has its own cuts."""
