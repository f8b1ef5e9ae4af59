"""Local discretization: cutting each feature again, against the class and its parents together."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.discretization_state import DiscretizationState
from diffbayes.classifiers.training.structure import (
    MAX_TABLE_ENTRIES,
    Learner,
    learn,
    table_entries,
)
from diffbayes.kernels.classifiers.families import Family
from diffbayes.kernels.classifiers.guard import squared_errors
from diffbayes.learning.discretization.rounds import MIN_GAIN, Outcome, Round, Rounds, Step
from diffbayes.network import DAG

Cutter = Callable[[int, np.ndarray], np.ndarray]
"""From a feature and a label for each row, to the feature's cuts."""


@dataclass(frozen=True)
class LocalDiscretizer:
    """Rounds of learning a structure and then cutting along it."""

    cut: Cutter
    margin: float | None  # the standard errors by which new cuts must do better; None takes them all
    rounds: Rounds

    def run(self, first: DiscretizationState, networks: int, learner: Learner) -> Outcome[PackedNetwork]:
        """The member of the best round, one of `networks`.

        `first` has the class-only cuts, and is not changed.
        """
        current = first.copy()

        def step() -> Step[PackedNetwork]:
            structure = learn(learner, current.data, current.sample.isolated, networks)
            families, score = self._recut(current, structure, first.cuts)
            member = partial(current.member, structure, families)
            return Step(set(structure.arcs), list(current.cuts), score, lambda: member(Bins.of(current.cuts)))

        return self.rounds.run(first.cuts, step)

    def _recut(
        self, current: DiscretizationState, structure: DAG, class_cuts: list[np.ndarray]
    ) -> tuple[dict[int, Family], float]:
        """One pass over the features, parents first. Gives the new tables and their score."""
        for feature, parents in structure.parents.items():
            if not parents:
                current.set_cuts(feature, class_cuts[feature])
        guard = _Guard(current, structure) if self.margin is not None else None
        for feature, parents in structure.parents.items():
            if parents and current.sample.categories[feature] is None:
                cuts = self.cut(feature, joint_labels(current, parents))
                sizes = current.data.sizes.tolist()
                touched = [feature, *structure.children[feature]]
                sizes[feature] = len(cuts) + 1
                entries = (table_entries(sizes, at, structure.parents[at]) for at in touched)
                if np.array_equal(cuts, current.cuts[feature]) or max(entries) > MAX_TABLE_ENTRIES:
                    continue
                if guard:
                    guard.offer(feature, cuts, touched, self.margin or 0.0)
                else:
                    current.set_cuts(feature, cuts)
        result = guard or _Guard(current, structure)
        return result.families, result.score


class _Guard:
    """The present tables and their leave-one-out score, which it lets only rise.

    The score is minus the Brier score of the class. Log loss would reward dropping information, merely to
    curb overconfidence. The probabilities are softened first: as they are, most lie so near 0 or 1 that the
    score would only count the rows that change sides, and follow chance.
    """

    def __init__(self, current: DiscretizationState, structure: DAG) -> None:
        self.current = current
        self.structure = structure
        self.families = current.fit(structure, structure)
        self.scores = current.left_out_scores(self.families)
        self.errors = squared_errors(self.scores, current.sample.labels)

    @property
    def score(self) -> float:
        return -float(np.average(self.errors, weights=self.current.sample.weights))

    def offer(self, feature: int, cuts: np.ndarray, touched: list[int], margin: float) -> None:
        """Take cuts that gain over `margin` standard errors. `touched`: the feature and its children."""
        current = self.current
        scores = self.scores.copy()
        old_cuts = current.cuts[feature]
        old_states = current.data.states[feature].copy()
        current.add_scores(scores, {at: self.families[at] for at in touched}, sign=-1.0)
        current.set_cuts(feature, cuts)
        families = current.fit(self.structure, touched)
        current.add_scores(scores, families)
        errors = squared_errors(scores, current.sample.labels)
        gains = (self.errors - errors) * current.sample.weights
        if (
            gains.sum()
            > margin * math.sqrt((gains * (self.errors - errors)).sum()) + MIN_GAIN * current.sample.total
        ):
            self.families.update(families)
            self.scores = scores
            self.errors = errors
        else:
            current.set_cuts(feature, old_cuts, old_states)


def joint_labels(current: DiscretizationState, parents: Sequence[int]) -> np.ndarray:
    """One integer for each row's class and parent states together. Missing counts as a state here."""
    labels = current.sample.labels.astype(np.int64)
    for parent in parents:
        labels = labels * (current.data.sizes[parent] + 1) + current.data.states[parent] + 1
        if labels.max() >= len(labels):
            labels = np.unique(labels, return_inverse=True)[1]
    return labels


def merge_histories(histories: Sequence[list[Round]]) -> list[Round]:
    """The members' rounds as one: changes and seconds added up, scores averaged."""
    merged = []
    for at in range(max(map(len, histories))):
        running = [history[at] for history in histories if at < len(history)]
        merged.append(
            Round(
                round=at + 1,
                edges_changed=sum(each["edges_changed"] for each in running),
                cuts_changed=sum(each["cuts_changed"] for each in running),
                score=float(np.mean([history[: at + 1][-1]["score"] for history in histories])),
                seconds=sum(each["seconds"] for each in running),
            )
        )
    return merged
