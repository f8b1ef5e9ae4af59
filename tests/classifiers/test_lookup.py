import numpy as np
import pytest
from scipy.special import logsumexp

import diffbayes as db
from diffbayes.classifiers import KDB, SPODE, TAN, BayesNetClassifier, NaiveBayes
from diffbayes.classifiers.fitted.lookup import look_up
from tests.helpers import enumerate_joint, marginal


def tangled(seed, rows=600, features=6):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, rows)
    X = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, features)) + rng.normal(size=(rows, features)) / 2
    return X + rng.normal(size=(3, features))[y], y


def blanked(X, share):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("model", [TAN(), KDB(2, 0), KDB(3, 0)], ids=str)
def test_gaps_are_summed_out_as_by_enumeration(model):
    X, y = tangled(0)
    X = np.digitize(X, [-1, 1])
    net = model.set_params(categorical_features="all").fit(X, y).network_
    rows = np.where(np.arange(64)[:, None] >> np.arange(6) & 1, np.nan, X[:64])  # every pattern of gaps
    for row, found in zip(rows, model.predict_proba(rows), strict=True):
        expected = marginal(net, enumerate_joint(net, model.evidence(row)[0]), "class")
        np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-11)


@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_every_members_look_up_equals_the_engine_on_its_network(share):
    X, y = tangled(1, features=14)
    model = BayesNetClassifier(9).fit(X, y)
    for member, net in zip(model.ensemble_.members, model.networks_, strict=True):
        states = member.bins.states(blanked(X[:40], share))
        batch = db.Engine(net).query_indices([f"x{at}" for at in range(14)], states, ["class"])
        expected = np.log(batch.array("class")) + batch.log_evidence[:, None]
        np.testing.assert_allclose(look_up(member, states), expected, rtol=1e-11)


def test_rows_that_do_not_nest_reach_the_engine():
    X, y = tangled(1, features=14)
    model, rows = KDB(2, 0).fit(X, y), blanked(X[:40], 0.5)
    (member,) = model.ensemble_.members
    assert np.isnan(look_up(member, member.bins.states(rows))).any()
    engine = db.Engine(model.network_)
    expected = [engine.query(model.evidence(row)[0]).array("class") for row in rows]
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=1e-10)


@pytest.mark.parametrize("model", [NaiveBayes(), SPODE(0), SPODE(0, smoothing=1e-80)], ids=str)
def test_thousands_of_conflicting_findings_do_not_underflow(model):
    y = np.arange(80) % 2
    root = np.arange(80) // 2 % 2
    X = np.column_stack([root, *[y] * 600, *[root] * 600]).astype(float)
    net = model.set_params(categorical_features="all").fit(X, y).network_
    half = np.repeat([0, 1], 300)
    rows = np.array([[0, *half, *half], [np.nan, *half, *half], [np.nan, *half, *X[0, 601:]], X[0]])
    for row, found in zip(rows, model.predict_log_proba(rows), strict=True):
        logs = np.log(net.tables["x0"].T * net.tables["class"][:, None])  # (class, root)
        for at, value in enumerate(row[1:].astype(int), 1):
            logs += np.log(net.tables[f"x{at}"][value]).reshape(2, -1)
        logs = logsumexp(logs, axis=1) if np.isnan(row[0]) else logs[:, 0]
        np.testing.assert_allclose(found, logs - logsumexp(logs), rtol=1e-9, atol=1e-8)
