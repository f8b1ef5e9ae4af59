"""Fitting and updating a network whose tables already say something."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import diffbayes as db
from tests.helpers import naive_bayes, random_network
from tests.temporal.models import hmm, random_dynamic, series, with_gaps

pytestmark = pytest.mark.filterwarnings("error:some rows contradict", "error:sequences end")

WEAR = np.array([[0.9, 0.1, 0], [0, 0.75, 0.25], [0, 0, 1]]).T
SIGNS = np.array([[0.8, 0.15, 0.05], [0.2, 0.6, 0.2], [0.05, 0.15, 0.8]]).T
GUESS = hmm([1, 0, 0], np.array([[0.6, 0.4, 0], [0, 0.5, 0.5], [0, 0, 1]]).T, 0.2 + 0.4 * np.eye(3))


def until_failure(dbn, seed=0):
    logs = dbn.sample(200, 300, seed=seed)
    return logs[(logs["h"] == 1).groupby(logs["sequence"]).cumsum() <= 1].drop(columns="y")


@pytest.mark.filterwarnings("ignore:EM was still", "ignore:most of the table")
@settings(max_examples=25)
@given(st.integers(0, 100_000), st.sampled_from(["backoff", 0, 1]), st.sampled_from([0, 0.3]))
def test_rows_of_the_network_itself_leave_its_zeros_and_unreached_columns(seed, prior, share):
    net = random_network(seed, 4)
    rows = db.Engine(net).sample(12, seed=seed)
    fitted, history = db.fit_tables(
        net, with_gaps(rows, seed, [share]), prior=prior, max_iterations=5, return_history=True
    )
    for v, table in net.tables.items():
        assert not fitted.tables[v][table == 0].any()
        if table.min() < table.max() and not share:
            reached = np.zeros(table.shape, bool)
            reached[:, *(rows[u].map(net.states[u].index).to_numpy(int) for u in net.parents[v])] = True
            assert_allclose(fitted.tables[v][~reached], table[~reached])
    assert (history.groupby("restart")["objective"].diff().dropna() > -1e-9).all()


@pytest.mark.parametrize("flip", [1, -1])
def test_em_starts_from_the_tables_so_hidden_states_keep_their_meaning(flip):
    truth = naive_bayes(6)
    rows = db.Engine(truth).sample(4000, seed=0).drop(columns="c")
    guesses = {v: (0.25 + table / 2)[..., ::flip] for v, table in truth.tables.items()}
    start = truth.replace(tables=guesses)
    fitted, history = db.fit_tables(start, rows, return_history=True)
    assert history["log_likelihood"][0] == pytest.approx(
        db.Engine(start).query_batch(rows).log_evidence.sum()
    )
    assert_allclose(fitted.tables["c"], truth.tables["c"][::flip], atol=0.03)


def test_placeholders_for_the_children_of_a_hidden_variable_are_still_told_apart():
    truth = hmm([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.2], [0.1, 0.8]])
    start = hmm([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], np.full((2, 2), 0.5))
    fitted = db.fit_tables(start, truth.sample(5000, seed=0)[["y"]])
    assert_allclose(np.sort(fitted.first.tables["y"][0]), [0.2, 0.9], atol=0.05)


def test_a_left_to_right_model_takes_the_steps_of_hmmlearn_and_keeps_its_zeros():
    frame = hmm([1, 0, 0], WEAR, SIGNS).sample(25, 400, seed=0).drop(columns="h")
    peer = CategoricalHMM(3, n_features=3, n_iter=4, tol=0, init_params="")
    peer.startprob_, peer.transmat_ = np.array([1.0, 0, 0]), GUESS.table("h").to_numpy()
    peer.emissionprob_ = GUESS.first.tables["y"].T
    peer.fit(frame[["y"]].to_numpy(), [25] * 400)
    early = db.fit_tables(GUESS, frame, id="sequence", prior=0, max_iterations=4, tolerance=0)
    assert_allclose(early.table("h"), peer.transmat_, atol=1e-9)
    fitted = db.fit_tables(GUESS, frame, id="sequence")
    assert_array_equal(fitted.table("h") == 0, WEAR.T == 0)
    assert_allclose(fitted.table("h"), WEAR.T, atol=0.04)
    assert_allclose(fitted.table("y"), SIGNS.T, atol=0.05)


def test_only_the_zeros_that_rows_contradict_are_learned():
    net = db.BayesNet({"a": [], "b": ["a"]}, {"a": [0.5, 0.5, 0], "b": [[1, 0, 0], [0, 1, 0], [0, 0, 1]]})
    with pytest.warns(UserWarning, match="learned too: b=1 when a=0$"):
        fitted = db.fit_tables(net, pd.DataFrame({"a": [0, 0, 0, 0], "b": [0, 0, 0, 1]}), prior=0)
    assert fitted.tables["b"].tolist() == [[0.75, 0, 0], [0.25, 1, 0], [0, 0, 1]]
    with pytest.warns(UserWarning, match="learned too: a=2$"):
        fitted = db.fit_tables(net, pd.DataFrame({"b": [0, 0, 1, 2]}), prior=0, fixed="b")
    assert_allclose(fitted.tables["a"], [0.5, 0.25, 0.25])


def test_a_sequence_that_no_hidden_path_explains_opens_a_way():
    frame = pd.DataFrame({"y": [0, 0, 1, 1, 0, 0, 1, 2, 2]})
    with pytest.warns(UserWarning, match=r"learned too: h=0 when h\[t-1\]=1$"):
        fitted = db.fit_tables(hmm([1, 0, 0], WEAR, np.eye(3)), frame, fixed="y", prior=0)
    assert_allclose(fitted.table("h"), [[0.5, 0.5, 0], [1 / 3, 1 / 3, 1 / 3], [0, 0, 1]])
    with pytest.raises(
        db.ImpossibleEvidenceError, match="row 4 is impossible under the tables that are fixed"
    ):
        db.fit_tables(hmm([1, 0, 0], WEAR, np.eye(3)), frame, fixed=["h", "y"])


def test_a_leak_of_zero_opens_for_an_effect_without_a_cause():
    net = db.BayesNet({"a": [], "y": ["a"]}, {"a": [0.5, 0.5], "y": db.noisy_or({"a": 0.5})})
    with pytest.warns(UserWarning, match="y=1 from other causes"):
        fitted = db.fit_tables(net, pd.DataFrame({"a": [0] * 4, "y": [0, 0, 0, 1]}), prior=0)
    assert_allclose(fitted.noisy["y"].leak, [0.75, 0.25])
    assert_allclose(fitted.noisy["y"].causes["a"].table, net.noisy["y"].causes["a"].table)


def test_states_in_another_order_keep_their_numbers():
    net = db.examples.asia()
    fitted = db.fit_tables(net, db.Engine(net).sample(50, seed=0), {"lung": net.states["lung"][::-1]})
    assert_array_equal(fitted.tables["either"], net.tables["either"][:, ::-1])
    with pytest.raises(ValueError, match="'either' is `fixed`, so"):
        db.fit_tables(net, pd.DataFrame({"lung": ["no"]}), {"lung": ["no", "yes", "?"]}, fixed="either")
    with pytest.raises(ValueError, match="a mere structure has none"):
        db.fit_tables({"lung": []}, pd.DataFrame({"lung": ["no"]}), fixed="lung")


@pytest.mark.parametrize("route", ["network", "structure", "search"])
def test_machines_that_were_logged_until_they_failed_stay_failed(route):
    truth = hmm([1, 0], [[0.95, 0], [0.05, 1]], np.eye(2))
    logs = until_failure(truth)
    if route == "network":
        fitted = db.fit_tables(truth, logs, id="sequence")
    else:
        with pytest.warns(UserWarning, match="sequences end at h=1 and never go on"):
            fitted = (
                db.fit_tables({"h": [("h", -1)]}, logs, id="sequence")
                if route == "structure"
                else db.learn_network(logs, lags=1, id="sequence")
            )
    watch = fitted.filter()
    watch.update({"h": 0})
    assert fitted.table("h").to_numpy()[1].tolist() == [0, 1]
    assert watch.predict(60).array("h")[-1, 1] == pytest.approx(1 - 0.95**60, abs=0.02)


def test_a_state_that_happens_to_come_last_is_not_final():
    fitted = db.fit_tables({"x": [("x", -1)]}, pd.DataFrame({"x": [0, 1] * 10_000 + [2]}))
    assert fitted.table("x").to_numpy()[2, 2] < 0.5


def test_priors_and_fixed_name_the_tables_of_a_dynamic_network():
    dbn, frame = (
        hmm([0.3, 0.7], [[0.6, 0.2], [0.4, 0.8]], np.eye(2)),
        pd.DataFrame({"h": [0, 0, 1], "y": [0, 0, 1]}),
    )
    fitted = db.fit_tables(dbn, frame, prior={"h": [[5, 1], [1, 3]], ("h", 0): [1, 2]})
    assert_allclose(fitted.table("h"), [[0.75, 0.25], [0.25, 0.75]])
    assert_allclose(fitted.first.tables["h"], [0.5, 0.5])
    fitted = db.fit_tables(dbn, frame, prior=0, fixed=("h", 0))
    assert fitted.first.tables["h"].tolist() == [0.3, 0.7]
    assert_allclose(fitted.table("h"), [[0.5, 0.5], [0.2, 0.8]])
    assert db.fit_tables(dbn, frame, fixed=("h", "y")) == dbn
    with pytest.raises(ValueError, match=r"prior of 'h' must be a number or have shape \(2, 2\)"):
        db.fit_tables(dbn, frame, prior={"h": [1, 2, 3]})
    with pytest.raises(ValueError, match=r"tables of 'h' at step 0.* give `experience`"):
        db.update_tables(dbn, frame)
    updated = db.update_tables(dbn, frame, experience={"h": 8}, fixed="y")
    assert_allclose(updated.table("h"), [[0.58, 0.42], [0.2, 0.8]])


@pytest.mark.parametrize("seed", range(10))
def test_updating_a_dynamic_network_equals_learning_from_all_sequences(seed, tmp_path):
    dbn = random_dynamic(seed)
    frame, options = dbn.sample(8, 400, seed=seed), {"id": "sequence"}
    prior = {tied[:2]: np.ones(tied.table.shape) for tied in dbn._tied}
    db.save(db.fit_tables(dbn, frame[:800], prior=prior, **options), tmp_path / "net.json")
    updated = db.update_tables(
        pickle.loads(pickle.dumps(db.load(tmp_path / "net.json"))), frame[800:], **options
    )
    for ours, whole in zip(
        updated._tied, db.fit_tables(dbn, frame, prior=prior, **options)._tied, strict=True
    ):
        assert_allclose(ours.table, whole.table)


def test_many_series_with_gaps_are_counted():
    frame = with_gaps(series(25, 0).sample(3000, seed=0), 0, [0.05])
    with pytest.warns(UserWarning, match="too many variables have gaps for EM"):
        fitted = db.fit_tables(series(25, 0, seed=1), frame)
    assert_allclose(fitted.table("x0"), series(25, 0).table("x0"), atol=0.1)
