"""Which members a `BayesNetClassifier` has, and fitting them all on some rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from diffbayes.classifiers.fitted.lookup import look_up
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.classifiers.training.binned import BinnedData, coarse_states
from diffbayes.classifiers.training.conditional import fit_conditional
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.members import MemberSpec, fit_random_member
from diffbayes.classifiers.training.trees import fit_boosted, fit_forest

MEMBER_SPECS = (MemberSpec(parents=2), MemberSpec(parents=0, latent_density=1.0))
"""The generative members take these in turn."""

LINEAR, LATENT, FOREST, BOOSTED = range(len(MEMBER_SPECS), len(MEMBER_SPECS) + 4)
"""The further kinds of member."""

_TRIAL_FOREST = 10
_TRIAL_BOOSTED = 50


class Roster(NamedTuple):
    """How many members there are of each sort."""

    generative: int
    conditional: int
    forest: int
    boosted: int

    @classmethod
    def of(cls, members: int) -> Self:
        generative = min(members, max(6, members // 25))
        conditional = min(members - generative, max(3, members // 50))
        trees = members - generative - conditional
        return cls(generative, conditional, trees // 4, trees - trees // 4)

    def for_trial(self) -> "Roster":
        """Just enough of each kind to judge it in a fold."""
        return Roster(*map(min, self, (len(MEMBER_SPECS), 2, _TRIAL_FOREST, _TRIAL_BOOSTED)))

    @property
    def jobs(self) -> int:
        return self.generative + 2


class Fitted(NamedTuple):
    """Members of one kind: a network, or many trees."""

    kind: int
    members: PackedNetwork | PackedTrees
    offsets: np.ndarray  # by class: the log-odds that they lose, together, by having the common prior
    gains: np.ndarray | None = None  # of the trees' splits, by feature


Job = Callable[[], list[Fitted]]


def fit_members(
    fine: FineData,
    binned: BinnedData,
    roster: Roster,
    seed: Sequence[int],
    run: Callable[[Sequence[Job]], list[list[Fitted]]],
) -> list[Fitted]:
    """The networks, and then the trees. `run` does the jobs, each of which has its own random numbers."""
    nothing = np.zeros(fine.data.classes)

    def generative(at: int) -> list[Fitted]:
        kind = at % len(MEMBER_SPECS)
        rng = np.random.default_rng([*seed, 0, at]) if at else None
        return [Fitted(kind, fit_random_member(binned, MEMBER_SPECS[kind], rng), nothing)]

    def forest() -> list[Fitted]:
        rng = np.random.default_rng([*seed, 1])
        return [Fitted(FOREST, *fit_forest(fine, roster.forest, rng))] if roster.forest else []

    def boosted_and_conditional() -> list[Fitted]:
        rng = np.random.default_rng([*seed, 2])
        relevance = binned.mutual_information
        found = []
        if roster.boosted:
            trees = fit_boosted(fine, roster.boosted, rng)
            relevance = trees.gains
            found = [Fitted(BOOSTED, *trees)]
        for at in range(roster.conditional):
            found.append(Fitted(LATENT if at else LINEAR, *fit_conditional(fine, relevance, rng, at > 0)))
        return found

    jobs: list[Job] = [boosted_and_conditional, forest]
    jobs += [partial(generative, at) for at in range(roster.generative)]
    return sorted(
        (each for found in run(jobs) for each in found), key=lambda each: max(each.kind, LINEAR - 1)
    )


def exponents_within_kind(fitted: Fitted, everyone: Sequence[Fitted]) -> np.ndarray:
    """For each of its members. Boosted trees add up to one opinion; members of other kinds are averaged."""
    if isinstance(fitted.members, PackedTrees):
        return np.full(len(fitted.members), 1.0 if fitted.kind == BOOSTED else 1 / len(fitted.members))
    return np.array([1 / sum(other.kind == fitted.kind for other in everyone)])


def score(fitted: Fitted, binned: BinnedData, states: np.ndarray) -> np.ndarray:
    """(rows, classes): the kind's log P(features | class), for fine `states` (features, rows)."""
    member = fitted.members
    if isinstance(member, PackedTrees):
        return member.scores(np.ascontiguousarray(states.T), exponents_within_kind(fitted, ()))
    if member.bins is binned.bins:
        states = coarse_states(states, {at: binned.maps[at] for at in range(len(states))})
    return look_up(member, np.ascontiguousarray(states.T)) - np.log(member.class_prior)
