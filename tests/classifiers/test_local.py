from itertools import cycle

import numpy as np
import pytest
from sklearn.datasets import load_wine

from diffbayes.classifiers import KDB, TAN, AODELd, KDBLd, SPODELd, TANLd
from diffbayes.classifiers.training.discretization_state import DiscretizationState
from diffbayes.classifiers.training.local import LocalDiscretizer, joint_labels
from diffbayes.classifiers.training.sample import Sample
from diffbayes.discretizers import MDLPDiscretizer, QuantileDiscretizer, UniformDiscretizer
from diffbayes.learning.discretization.rounds import Rounds

X, y = load_wine(return_X_y=True)


def crossed(rows=600):
    """The second column tells the class only together with the first."""
    rng = np.random.default_rng(0)
    switch, level = rng.integers(0, 2, rows), rng.normal(size=rows)
    return np.column_stack([switch, level]), switch ^ (level > 0)


def wine_state():
    sample = Sample(X, [None] * 13, y.astype(np.int32), 3, np.ones(len(y)))
    return DiscretizationState.of(sample, "backoff", MDLPDiscretizer().fit(X, y).cuts_)


def test_unguarded_cuts_are_mdlp_against_class_and_parents():
    model = KDBLd(guard=False).fit(X, y)
    np.testing.assert_equal(model.class_cuts_, MDLPDiscretizer().fit(X, y).cuts_)
    assert model.network_.parents == KDB().fit(X, y).network_.parents
    for at, cuts in enumerate(model.cuts_):
        parents = [int(name[1:]) for name in model.network_.parents[f"x{at}"][1:]]
        keys = np.column_stack([y, *(np.digitize(X[:, p], model.cuts_[p]) for p in parents)])
        labels = np.unique(keys, axis=0, return_inverse=True)[1]
        np.testing.assert_equal(cuts, MDLPDiscretizer().fit(X[:, [at]], labels).cuts_[0])
    assert model.history_[0]["cuts_changed"] > 0


def test_the_guard_lets_useful_cuts_through():
    X, y = crossed()
    assert TAN(0, categorical_features=[0]).fit(X, y).score(X, y) < 0.6
    model = TANLd(0, categorical_features=[0]).fit(X, y)
    assert model.score(X, y) == 1
    assert len(model.class_cuts_[1]) == 0
    assert model.cuts_[1] == pytest.approx([0], abs=0.02)


def test_the_guard_prevents_over_discretization():
    """With many classes, the joint labels are so many that MDLP can no longer pay for a cut."""
    rng = np.random.default_rng(0)
    y = np.arange(4000) % 20
    X = rng.normal(size=(20, 8))[y] + rng.normal(size=(4000, 8)) * 0.6 + rng.normal(size=(4000, 1)) * 0.3
    base, guarded, unguarded = (
        model.set_params(smoothing=1, theta=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for model in (KDB(), KDBLd(), KDBLd(guard=False))
    )
    assert guarded > base - 0.015
    assert guarded > unguarded + 0.02


def test_joint_labels_differ_just_where_class_or_parents_do():
    current, parents = wine_state(), list(range(13))
    labels = joint_labels(current, parents)
    rows = current.data.states.T
    assert np.array_equal(labels[:, None] == labels, (rows[:, None] == rows).all(axis=2))


def test_each_member_of_aodeld_has_its_own_cuts():
    model = AODELd(guard=False).fit(X, y)
    for root in (0, 6):
        np.testing.assert_equal(model.member_cuts_[root], SPODELd(root, guard=False).fit(X, y).cuts_)
    assert model.networks_[0].states != model.networks_[6].states


@pytest.mark.parametrize(
    ("options", "discretizer"),
    [
        ({"ld_algorithm": "BINQ"}, QuantileDiscretizer(5)),
        ({"ld_algorithm": "BINU", "ld_proposed_cuts": 3}, UniformDiscretizer(3)),
        ({"ld_proposed_cuts": 1}, MDLPDiscretizer(max_cuts=1)),
        ({"ld_proposed_cuts": 0.012}, MDLPDiscretizer(max_cuts=2)),
        ({"mdlp_min_length": 90}, MDLPDiscretizer(min_length=90)),
        ({"mdlp_max_depth": 1}, MDLPDiscretizer(max_depth=1)),
    ],
)
def test_the_options_reach_the_discretizer(options, discretizer):
    np.testing.assert_equal(TANLd(**options).fit(X, y).class_cuts_, discretizer.fit(X, y).cuts_)


def test_a_fraction_is_no_number_of_bins():
    with pytest.raises(ValueError, match="number of bins"):
        TANLd(ld_algorithm="BINQ", ld_proposed_cuts=0.5).fit(X, y)


@pytest.mark.parametrize(
    ("options", "reason", "rounds"),
    [
        ({"iterative": False}, "two_phases", 1),
        ({"convergence": "cuts"}, "same_cuts", 2),
        ({"convergence": "edges"}, "same_edges", 2),
        ({"convergence": "score"}, "no_gain", 2),
        ({"max_iterations": 1}, "max_iterations", 1),
    ],
)
def test_iteration_says_why_it_stopped(options, reason, rounds):
    model = TANLd(0, categorical_features=[0], **{"iterative": True} | options).fit(*crossed())
    assert (model.stop_reason_, model.n_iter_, len(model.history_)) == (reason, rounds, rounds)
    assert [(each["edges_changed"], each["cuts_changed"]) for each in model.history_] == [(1, 1), (0, 0)][
        :rounds
    ]


def search_with(cuts, structures):
    """A search on wine in which feature 6 is given these cuts, and these parents, in turn."""
    cuts, structures = cycle(cuts), cycle(structures)
    search = LocalDiscretizer(lambda *_: np.array(next(cuts)), None, Rounds(True, 10, "cuts", 1e-6))
    return search.run(wine_state(), 1, lambda *_: dict.fromkeys(range(13), ()) | {6: next(structures)})


def test_a_cycle_is_noticed_and_the_best_round_kept():
    options = [[0.4], [1.5], [4.5]]  # as many cuts each time, but elsewhere
    outcome = search_with(options, [(0,)])
    scores = [each["score"] for each in outcome.history]
    assert (outcome.stop_reason, len(scores), np.argmax(scores)) == ("cycle", 4, 1)
    assert outcome.best.bins.cuts[6].tolist() == options[1]


def test_a_feature_that_loses_its_parents_returns_to_its_class_cuts():
    outcome = search_with([[4.5]], [(0,), ()])
    assert outcome.history[1]["cuts_changed"] == 1
    assert outcome.best.parents_of(6) == []
    np.testing.assert_equal(outcome.best.bins.cuts[6], wine_state().cuts[6])
