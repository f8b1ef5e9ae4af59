"""BayesNetClassifier with parts taken out or put in, for the table of what each part adds."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
from scipy.special import log_softmax

from diffbayes.classifiers import KDB, BayesNetClassifier, ensemble
from diffbayes.classifiers.training import binned, members
from diffbayes.classifiers.training.pooling import fit_exponents
from diffbayes.classifiers.training.smoothing import add_left_out, fit_family
from diffbayes.classifiers.training.structure import k_tree
from diffbayes.data.information import conditional_information

JUDGED_ROWS = 2000


@dataclass(eq=False, repr=False)
class Altered(BayesNetClassifier):
    """Fits with some of the package's names replaced: `changes` lists (module, name, value)."""

    changes: list = field(default_factory=list)

    def fit(self, X, y):
        with ExitStack() as stack:
            for change in self.changes:
                stack.enter_context(mock.patch.object(*change))
            return super().fit(X, y)


def no_temperature(scores, *_):
    return np.full(len(scores), 1 / len(scores))


def one_temperature(scores, *rest):
    return np.repeat(fit_exponents(scores.mean(axis=0)[None], *rest) / len(scores), len(scores))


def with_chosen_cuts(shared, groups, structure, maps, fit_member=members.fit_member):
    """Re-choose the parents' cuts and the structure in turn, while the leave-one-out log loss falls."""
    data = shared.data
    judged = np.unique(np.linspace(0, len(data.labels) - 1, JUDGED_ROWS).astype(int))
    labels, weights, judged_states = data.labels[judged], data.weights[judged], data.states[:, judged].copy()
    maps = {
        at: maps.get(at, binned.coarsen(masses, shared.nominal[at], shared.coarse_bins))
        for at, masses in enumerate(shared.masses)
    }

    def loss(scores):
        logs = log_softmax(exponent * scores + np.log(shared.prior), axis=1)
        return -np.average(logs[np.arange(len(labels)), labels], weights=weights)

    def scores_of(features, structure, maps):
        used = {parent: maps[parent] for at in features for parent in structure[at]}
        coarse, sizes = binned.coarse_states(data.states, used), {at: used[at].max() + 1 for at in used}
        judged_coarse, scores = (
            binned.coarse_states(judged_states, used),
            np.zeros((len(judged), data.classes)),
        )
        for at in features:
            own = data.states[at], data.sizes[at], structure[at]
            family = fit_family(*own, coarse, sizes, groups, kernels=shared.kernels[at])
            add_left_out(scores, family, judged_states[at], judged_coarse, labels)
        return scores

    left_out, before = scores_of(structure, structure, maps), np.inf
    (exponent,) = fit_exponents(left_out[None], labels, weights, shared.prior)
    while loss(left_out) < before - 1e-3:
        before = loss(left_out)
        for parent in structure:
            children = [at for at in structure if parent in structure[at]]
            if not children or shared.nominal[parent]:
                continue
            others = left_out - scores_of(children, structure, maps)
            for change, shift in ((-1, 0.0), (2, 0.0), (0, -0.35), (0, 0.35)):
                bins = max(2, shared.coarse_bins + change)
                trial = maps | {parent: binned.coarsen(shared.masses[parent], False, bins, shift)}
                if loss(scores := others + scores_of(children, structure, trial)) < loss(left_out):
                    left_out, maps = scores, trial
        sizes = np.array([each.max() + 1 for each in maps.values()])
        coarse = data._replace(states=binned.coarse_states(data.states, maps), sizes=sizes)
        order = np.array([at for at in structure if at in shared.linked])
        trial = structure | k_tree(order, conditional_information(coarse, order, 1, less_chance=True), 2)
        if loss(scores := scores_of(trial, trial, maps)) < loss(left_out):
            left_out, structure = scores, trial
    return fit_member(shared, groups, structure, maps)


UNTEMPERED = (ensemble, "fit_exponents", no_temperature)
ONE_KIND = (ensemble, "MEMBER_SPECS", ensemble.MEMBER_SPECS[:1])

INGREDIENTS = {
    "KDB, MDLP cuts, add-one": lambda: KDB(smoothing=1),
    "+ back-off": KDB,
    "+ two resolutions, k-tree": lambda: Altered(
        1, changes=[UNTEMPERED, (binned, "BANDWIDTHS", np.empty(0))]
    ),
    "+ bandwidth": lambda: Altered(1, changes=[UNTEMPERED]),
    "+ temperature (n_estimators=1)": lambda: BayesNetClassifier(1),
    "(+ cuts chosen by the network; not kept)": lambda: Altered(
        1, changes=[(members, "fit_member", with_chosen_cuts)]
    ),
    "+ nine randomised members": lambda: Altered(changes=[ONE_KIND]),
    "+ subtypes in six of them": lambda: Altered(changes=[(ensemble, "fit_exponents", one_temperature)]),
    "+ a weight for each kind (default)": BayesNetClassifier,
}
