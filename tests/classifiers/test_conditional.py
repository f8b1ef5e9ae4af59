import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from diffbayes.classifiers.fitted.lookup import look_up
from diffbayes.classifiers.training.conditional import fit_conditional
from tests.classifiers.test_trees import fine_data


def fitted(X, y, latent, categories=None):
    fine = fine_data(X, y, categories)
    member, offsets = fit_conditional(fine, np.ones(X.shape[1]), np.random.default_rng(0), latent)
    logs = look_up(member, fine.bins.states(X)) - np.log(fine.prior) + np.log(fine.class_shares)
    return fine, member, softmax(logs + offsets, axis=1)


def test_without_latent_classes_the_posterior_is_logistic_regressions():
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(3000, 3)) + rng.normal(size=(3000, 1)), rng.integers(0, 3, 3000)
    encoded = np.column_stack([numbers, np.eye(3)[codes]])
    y = (encoded @ rng.normal(size=(6, 3)) / 2 + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    _, member, found = fitted(np.column_stack([numbers, codes]), y, False, [None] * 3 + [3])
    assert np.abs(found - LogisticRegression().fit(encoded, y).predict_proba(encoded)).mean() < 0.02
    for feature in range(4):
        np.testing.assert_allclose(member.table(feature).sum(axis=0), 1)


def test_the_features_are_as_frequent_in_the_network_as_in_the_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    fine, member, _ = fitted(X, X.sum(axis=1) + rng.logistic(size=1000) > 0, False)
    np.testing.assert_allclose(member.table(0) @ member.prior, fine.frequencies[fine.span(0)], rtol=0.05)


def test_latent_classes_bend_the_boundary():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = X[:, 0] * (X[:, 1] + X[:, 2]) > 0
    straight, bent = (np.mean(fitted(X, y, latent)[2].argmax(axis=1) == y) for latent in (False, True))
    assert straight < 0.7 < 0.95 < bent
