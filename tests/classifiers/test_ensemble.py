import numpy as np
import pytest
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict

from diffbayes.classifiers import KDB, BayesNetClassifier
from diffbayes.classifiers.training.cross_validation import HeldOut
from diffbayes.classifiers.training.pooling import fit_pool


def test_random_state_fixes_the_model_whatever_the_threads(mixed):
    X, y = mixed
    one, two, other = (
        BayesNetClassifier(random_state=seed, n_jobs=jobs).fit(X, y).predict_proba(X)
        for seed, jobs in ((5, 1), (5, 3), (6, 1))
    )
    assert np.array_equal(one, two)
    assert not np.allclose(one, other)


def test_a_single_network_has_no_hidden_cause_and_its_coarse_cuts_are_fine_ones(mixed):
    net = BayesNetClassifier(1).fit(*mixed).network_
    helpers = set(net.variables) - {"fruit", *mixed[0].columns}
    assert helpers
    for name in helpers:
        (fine,) = net.parents[name]
        assert name == f"{fine} (coarse)"
        assert set(np.unique(net.tables[name])) == {0, 1}
        first_of_last = net.tables[name][-1].argmax()
        assert net.states[name][-1].removeprefix(">=") in net.states[fine][first_of_last]


def test_it_beats_the_classic_classifier_on_digits():
    X, y = load_digits(return_X_y=True)
    ours, classic = (model.fit(X[::2], y[::2]) for model in (BayesNetClassifier(), KDB()))
    assert ours.score(X[1::2], y[1::2]) > max(0.95, classic.score(X[1::2], y[1::2]))
    assert log_loss(y[1::2], ours.predict_proba(X[1::2])) < 0.15


def test_it_follows_a_curved_boundary():
    X, y = make_moons(1000, noise=0.15, random_state=0)
    assert BayesNetClassifier().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.96


def test_the_temperature_undoes_repeated_evidence():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 4000)
    x = y + rng.normal(size=4000)
    X = np.tile(x[:, None], 30)
    found = BayesNetClassifier().fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]
    assert np.abs(found - 1 / (1 + np.exp(0.5 - x[2000:]))).mean() < 0.05


@pytest.mark.parametrize("signal", [0, 2])
def test_more_columns_than_rows_give_confidence_only_where_it_is_earned(signal):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(260, 600)), np.arange(260) % 2
    X[:, :20] += signal * y[:, None]
    loss = log_loss(y[60:], BayesNetClassifier().fit(X[:60], y[:60]).predict_proba(X[60:]))
    assert loss < (0.15 if signal else 0.8)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(200, 60, 2), (200, 200, 5), (1000, 100, 2)])
@pytest.mark.parametrize("members", [1, 150])
def test_pure_noise_gets_the_prior(rows, columns, classes, members):
    X, y = np.random.default_rng(0).normal(size=(2 * rows, columns)), np.arange(2 * rows) % classes
    found = BayesNetClassifier(members).fit(X[:rows], y[:rows]).predict_proba(X[rows:])
    assert log_loss(y[rows:], found) < np.log(classes) + 0.04


def test_few_distinct_rows_many_times_over_give_their_frequencies():
    counts = [900, 100, 300, 700]
    X, y = np.repeat([["a"], ["a"], ["b"], ["b"]], counts, axis=0), np.repeat([0, 1, 0, 1], counts)
    found = BayesNetClassifier().fit(X, y).predict_proba([["a"], ["b"]])
    np.testing.assert_allclose(found[:, 1], [0.1, 0.7], atol=0.01)


def test_a_rare_class_among_many_rows_is_calibrated():
    rng = np.random.default_rng(0)
    y = rng.random(60_000) < 0.003
    X = rng.normal(size=(60_000, 4)) + 1.5 * y[:, None]
    found = BayesNetClassifier().fit(X[:30_000], y[:30_000]).predict_proba(X[30_000:])[:, 1]
    best = 1 / (1 + 0.997 / 0.003 * np.exp(4.5 - 1.5 * X[30_000:].sum(axis=1)))
    assert log_loss(y[30_000:], found) < 1.3 * log_loss(y[30_000:], best)


def test_a_class_of_one_row_keeps_a_chance_and_harms_no_other():
    X, y = make_moons(200, noise=0.1, random_state=0)
    model = BayesNetClassifier().fit(np.vstack([X, [9, 9]]), np.r_[y, 2])
    assert model.score(X, y) > 0.98
    assert model.predict_proba([[9, 9]])[0, 2] > model.predict_proba(X)[:, 2].mean()


def test_a_gap_is_no_evidence_even_where_gaps_gave_the_class_away():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = rng.normal(size=(2000, 2))
    X[(y == 1) & (rng.random(2000) < 0.8), 0] = np.nan
    model = BayesNetClassifier().fit(X, y)
    of_gap, of_mean = (
        model.predict_proba(X * [0, 1] + [first, 0])[y == 0, 1].mean() for first in (np.nan, 0)
    )
    assert of_gap == pytest.approx(0.5, abs=0.02)
    assert of_mean < 0.55  # gaps must not be learned as a common value either


def test_exponents_recover_a_known_temperature_and_ignore_a_useless_kind():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3)) * 2
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = np.array([4 * logits, rng.normal(size=logits.shape) * 5])
    assert fit_pool(HeldOut(scores, labels, *np.ones((2, 4000)), np.zeros(4000, bool)), np.full(3, 1 / 3))[
        0
    ] == pytest.approx([0.25, 0], abs=0.02)


def test_a_rare_class_with_many_features_gets_its_share_of_the_probability():
    rng = np.random.default_rng(0)
    y = rng.random(1500) < 0.07
    X = rng.normal(size=(1500, 40)) + 0.25 * y[:, None] + 0.5 * rng.normal(size=(1500, 1))
    found = cross_val_predict(BayesNetClassifier(), X, y, cv=3, method="predict_proba")
    assert found[:, 1].sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.parametrize("copies", [(3, 3), (1, 12)], ids=["all rows", "oversampled"])
@pytest.mark.parametrize("kind", [float, str])
def test_copied_rows_do_not_vouch_for_each_other(copies, kind):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5, (1300, 12)).astype(kind), (np.arange(1300) % 13 < 12 / copies[1] / 2 + 0.5) * 1
    rows = np.repeat(np.arange(300), np.array(copies)[y[:300]])
    model = BayesNetClassifier().fit(X[rows], y[rows])
    assert np.abs(model.predict_proba(X[300:])[:, 1] - y[rows].mean()).mean() < 0.08


def test_it_finds_a_sharp_threshold_in_a_tail():
    X = np.random.default_rng(0).normal(size=(6000, 3))
    y = X[:, 0] > 2.3
    assert np.mean(BayesNetClassifier().fit(X[:3000], y[:3000]).predict(X[3000:])[y[3000:]]) > 0.8


def test_it_learns_a_rule_among_idle_features():
    X = np.random.default_rng(0).integers(0, 3, (1600, 12))
    y = ((X[:, 0] == X[:, 1]) & (X[:, 2] > 0)) | ((X[:, 3] == 0) & (X[:, 4] == 1))
    assert BayesNetClassifier(categorical_features="all").fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.98


def test_it_sees_the_small_difference_between_features_that_repeat_each_other():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1)) + 0.15 * rng.normal(size=(2000, 6))
    y = X[:, :3].sum(axis=1) > X[:, 3:].sum(axis=1)
    assert BayesNetClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.85


@pytest.mark.parametrize("members", [2, 7, 10, 13, 40])
def test_there_are_as_many_networks_as_were_asked_for(members, mixed):
    model = BayesNetClassifier(members).fit(mixed[0][:60], mixed[1][:60])
    assert len(model.networks_) == len(model.weights_) == len(model.member_cuts_) == members
    assert model.networks_[-2:] == [model.networks_[members - 2], model.networks_[members - 1]]
