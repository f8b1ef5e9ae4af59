import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from tests.helpers import enumerate_joint, marginal, naive_bayes, random_network

PAIR = {"a": [], "b": ["a"]}
ROWS = pd.DataFrame({"a": ["x", "x", "x", "y"], "b": [2, 2, 1, 1]})


def with_gaps(net, rows, seed, share=0.3):
    cases = db.Engine(net).sample(rows, seed=seed)
    return cases.mask(np.random.default_rng(seed).random(cases.shape) < share)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_complete_rows_are_counted(kind):
    net = db.fit_tables(PAIR, kind(ROWS), prior=0)
    assert dict(net.states) == {"a": ("x", "y"), "b": (1, 2)}
    np.testing.assert_allclose(net.tables["b"], [[1 / 3, 1], [2 / 3, 0]])


def test_priors_add_to_the_counts_and_an_unseen_column_is_uniform():
    net = db.fit_tables(PAIR, ROWS, {"a": ["x", "y", "z"]}, prior={"a": [1, 2, 3], "b": 0})
    np.testing.assert_allclose(net.tables["a"], [0.4, 0.3, 0.3])
    np.testing.assert_allclose(net.tables["b"][:, 2], [0.5, 0.5])


@pytest.mark.parametrize("by_name", [False, True])
def test_weights_act_as_repeated_rows(by_name):
    net, times = db.examples.sprinkler(), np.arange(60) % 3
    cases = with_gaps(net, 60, 0)
    frame, weights = (cases.assign(n=times), "n") if by_name else (cases, times)
    weighted = db.fit_tables(net.parents, frame, weights=weights)
    repeated = db.fit_tables(net.parents, cases.loc[cases.index.repeat(times)])
    for v in net.variables:
        np.testing.assert_allclose(weighted.tables[v], repeated.tables[v])


@settings(max_examples=25)
@given(st.integers(0, 100_000), st.sampled_from([0, 0.5]))
def test_an_em_step_uses_the_counts_expected_from_every_row(seed, prior):
    true = random_network(seed, 4)
    cases = with_gaps(true, 25, seed).drop(columns="v1")
    options = {"prior": prior, "tolerance": 0, "restarts": 1, "return_history": True}
    before, history = db.fit_tables(true.parents, cases, true.states, max_iterations=1, **options)
    after, _ = db.fit_tables(true.parents, cases, true.states, max_iterations=2, **options)
    joints = [enumerate_joint(before, row.dropna().to_dict()) for _, row in cases.iterrows()]
    assert history["log_likelihood"].iloc[-1] == pytest.approx(sum(math.log(j.sum()) for j in joints))
    for v in true.variables:
        counts = prior + marginal(true, sum(j / j.sum() for j in joints), v, *true.parents[v])
        np.testing.assert_allclose(after.tables[v] * counts.sum(axis=0), counts, atol=1e-9)


@pytest.mark.filterwarnings("ignore:EM was still improving")
@settings(max_examples=15)
@given(st.integers(0, 100_000), st.sampled_from([0, 1, "backoff"]))
def test_the_objective_never_falls(seed, prior):
    net = random_network(seed)
    cases = with_gaps(net, 100, seed).drop(columns="v0")
    _, history = db.fit_tables(
        net.parents, cases, net.states, prior=prior, max_iterations=25, return_history=True
    )
    assert history["restart"].nunique() == 5
    assert history.groupby("restart")["objective"].diff().min() > -1e-9


def test_a_hidden_class_is_recovered_the_same_for_the_same_seed():
    net, reports = naive_bayes(6), []
    cases = db.Engine(net).sample(4000, seed=0).drop(columns="c")
    learned = db.fit_tables(
        net.parents, cases, {"c": [0, 1]}, progress=lambda *report: reports.append(report)
    )
    assert sorted(learned.tables["c"]) == pytest.approx([0.3, 0.7], abs=0.03)
    assert learned == db.fit_tables(net.parents, cases, {"c": [0, 1]})
    assert reports[-1] == (5, 5)


def test_alarm_is_learned_from_rows_with_gaps(data):
    net = db.load(data / "networks" / "alarm.bif.gz")
    learned = db.fit_tables(net.parents, with_gaps(net, 20_000, 0, 0.2))
    held_out = db.Engine(net).sample(20_000, seed=1)
    ours, true = (db.Engine(n).query_batch(held_out, []).log_evidence.mean() for n in (learned, net))
    assert ours == pytest.approx(true, rel=0.01)


def test_integers_stay_integers_beside_gaps():
    states = db.fit_tables({"a": []}, pd.DataFrame({"a": [3, None, 1]})).states["a"]
    assert repr(states) == "(1, 3)"


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (ROWS[["a"]], {}, "'b' has no column"),
        (ROWS.assign(b=np.nan), {}, "column of 'b' is empty"),
        (ROWS, {"states": {"b": [3, 4]}}, "no value of column 'b'"),
        (ROWS, {"prior": -1}, "negative"),
        (ROWS, {"prior": {"b": [1, 2]}}, "shape"),
        (ROWS, {"weights": [1, 1]}, "one weight for each"),
        (ROWS, {"weights": [1, 1, np.nan, 1]}, "non-finite"),
        (ROWS, {"restarts": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused(frame, options, message):
    with pytest.raises(ValueError, match=message):
        db.fit_tables(PAIR, frame, **options)


def test_a_table_too_large_to_hold_is_refused_by_name():
    parents = {**{at: [] for at in range(50)}, "child": range(50)}
    with pytest.raises(db.TooLargeError, match="'child'"):
        db.fit_tables(parents, pd.DataFrame({v: [0, 1] for v in parents}))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_thin_table_keeps_a_rare_outcome_rare_and_says_that_it_is_thin(missing):
    rng, structure = (
        np.random.default_rng(0),
        {"age": [], "region": [], "sex": [], "ill": ["region", "age", "sex"]},
    )
    rows = pd.DataFrame(rng.integers(0, [12, 40, 2], (500, 3)), columns=["age", "region", "sex"])
    rows["region"] = rows["region"].astype("category")
    rows["ill"] = rng.random(500) < np.where(rows["age"] > 8, 0.25, 0.02)
    rate, rows = rows["ill"].mean(), rows.mask(rng.random(rows.shape) < missing)
    with pytest.warns(UserWarning, match="most of the table of 'ill' has no data"):
        engine = db.Engine(db.fit_tables(structure, rows))
    assert engine.query()["ill"][True] == pytest.approx(rate, abs=0.015)
    assert engine.query({"age": 10})["ill"][True] > 3 * engine.query({"age": 2})["ill"][True]


def test_the_default_prior_leaves_a_well_filled_table_alone_whatever_the_order_of_parents(recwarn):
    true = db.examples.student()
    cases = db.Engine(true).sample(20_000, seed=0)
    net, turned = (db.fit_tables({v: ps[::way] for v, ps in true.parents.items()}, cases) for way in (1, -1))
    np.testing.assert_allclose(net.tables["grade"], true.tables["grade"], atol=0.02)
    np.testing.assert_allclose(net.tables["grade"], turned.tables["grade"].swapaxes(1, 2))
    assert not recwarn


def test_updating_equals_learning_from_all_rows_also_after_saving(tmp_path):
    truth = db.examples.asia()
    rows = db.Engine(truth).sample(600, seed=0)
    db.save(db.fit_tables(truth, rows[:200], prior=1), tmp_path / "net.json")
    updated = db.update_tables(db.update_tables(db.load(tmp_path / "net.json"), rows[200:500]), rows[500:])
    whole = db.fit_tables(truth, rows, prior=1)
    for v in truth.variables:
        np.testing.assert_allclose(updated.tables[v], whole.tables[v])
        np.testing.assert_allclose(updated.experience[v], whole.experience[v])
    edited = whole.edit()
    edited.add("new", ["a", "b"], table=[0.5, 0.5])
    assert set(edited.build().experience) == set(truth.variables)


def test_fixed_tables_stay_and_tell_what_is_hidden():
    sensor = {"ill": [0.5, 0.5], "test": [[0.9, 0.2], [0.1, 0.8]]}
    net = db.BayesNet({"ill": [], "test": ["ill"]}, sensor)
    rows = pd.DataFrame({"test": [0, 1]})
    updated = db.update_tables(net, rows, fixed="test", experience=1e-3, weights=[7600, 2400])
    np.testing.assert_array_equal(updated.tables["test"], net.tables["test"])
    assert updated.tables["ill"][1] == pytest.approx((0.24 - 0.1) / (0.8 - 0.1), abs=2e-3)


def test_an_update_says_what_it_cannot_do():
    net, rows = db.examples.asia(), pd.DataFrame({"lung": ["yes"], "either": "no", "tub": "no"})
    with pytest.raises(ValueError, match=r"how many rows the tables of 'asia'.*give `experience`"):
        db.update_tables(net, rows)
    with pytest.raises(db.ImpossibleEvidenceError, match="fixed table of 'either'"):
        db.update_tables(net, rows, fixed=["either"], experience=10)
    with pytest.raises(db.ImpossibleEvidenceError, match="tables that are fixed"):
        db.update_tables(net, rows.drop(columns="tub"), fixed=["either"], experience=10)
    with pytest.warns(UserWarning, match="contradict zeros .* either=no when lung=yes, tub=no"):
        assert db.update_tables(net, rows, experience=9).tables["either"][:, 0, 1] == pytest.approx(
            [0.9, 0.1]
        )
