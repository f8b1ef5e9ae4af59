"""Rows that were copied are no new evidence, and rows that repeat by chance still are."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import diffbayes as db
from benchmarks.structure import published_networks
from diffbayes.classifiers import BayesNetClassifier
from diffbayes.data.copies import without_copies
from diffbayes.data.joins import joins
from tests.helpers import random_network, run_cli


def noise(rows, columns, levels=0, seed=0):
    rng, shape = np.random.default_rng(seed), (rows, columns)
    return pd.DataFrame(rng.integers(levels, size=shape) if levels else rng.normal(size=shape)).add_prefix(
        "c"
    )


def joined(frame):
    return frame.loc[frame.index.repeat(np.random.default_rng(1).integers(1, 6, len(frame)))]


def evidence(frame):
    return without_copies(frame, np.ones(len(frame))).sum()


REPEATS = {
    "twice": lambda frame: pd.concat([frame, frame]),
    "a third again": lambda frame: pd.concat([frame, frame[::3]]),
    "joined": joined,
}
STAMPS = {
    "none": lambda count: {},
    "id": lambda count: {"id": np.arange(count)},
    "text": lambda count: {"ref": [f"r{at}" for at in range(count)]},
    "date": lambda count: {"saved": pd.date_range("2024-01-01", periods=count, freq="7s")},
    "seconds": lambda count: {"saved": 1.7e9 + np.random.default_rng(2).uniform(0, 1e6, count)},
}


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
@pytest.mark.parametrize("repeat", REPEATS.values(), ids=REPEATS)
@pytest.mark.parametrize("levels", [0, 5])
def test_copies_give_noise_no_arcs(levels, repeat, stamp):
    frame = repeat(noise(200, 8, levels)).sample(frac=1, random_state=0)
    frame = frame.assign(**stamp(len(frame)))
    assert evidence(frame) == pytest.approx(200, abs=3)
    assert not db.learn_structure(frame).arcs


@pytest.mark.parametrize(("columns", "levels"), [(6, 4), (10, 2)])
def test_a_join_shows_in_a_table_whose_rows_also_repeat_by_chance(columns, levels):
    frame = joined(noise(500, columns, levels))
    assert 300 < evidence(frame) < 600
    assert not db.learn_structure(frame).arcs


def test_a_few_huge_groups_give_noise_no_arcs():
    frame = noise(1000, 6, 4).map("abcd".__getitem__)
    sizes = np.random.default_rng(0).zipf(2, 1000).clip(max=200)
    assert not db.learn_structure(frame.loc[frame.index.repeat(sizes)]).arcs


def test_a_double_export_gives_the_network_of_one_and_says_so():
    for frame in (db.Engine(db.examples.asia()).sample(1000, seed=0), noise(100, 3).cumsum(axis=1)):
        twice = pd.concat([frame, frame])
        with pytest.warns(
            UserWarning, match=f"{2 * len(frame):,} rows count as {len(frame):,}; `keep_repeats`"
        ):
            assert db.learn_network(twice) == db.learn_network(frame)
        assert db.learn_network(twice, keep_repeats=True) == db.learn_network(
            frame, weights=np.full(len(frame), 2), frequency_weights=True
        )


def test_an_id_shows_the_copies_among_rows_of_few_states(tmp_path):
    frame = noise(300, 3, 2)
    orders = joined(frame.assign(customer_id=np.arange(300))).assign(order_id=lambda rows: range(len(rows)))
    assert db.learn_network(orders) == db.learn_network(frame)
    orders.to_csv(tmp_path / "t.csv", index=False)
    for options, rows in (([], frame), (["--keep-repeats"], joined(frame))):
        result = run_cli("discover", tmp_path / "t.csv", "-o", tmp_path / "net.json", *options)
        assert ("--keep-repeats counts them all" in result.err) == (not options)
        assert db.load(tmp_path / "net.json") == db.learn_network(rows, keep_repeats=True)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 14), st.sampled_from([100, 1000, 5000]))
def test_a_sample_of_a_network_has_no_copies(seed, variables, rows):
    assert evidence(db.Engine(random_network(seed, variables)).sample(rows, seed=seed)) == rows


def test_kinds_of_case_that_are_common_keep_their_share():
    zeros = noise(600, 6).abs()
    zeros[:200] = 0.0
    design = pd.MultiIndex.from_product([range(3)] * 3).to_frame(index=False).add_prefix("c")
    votes = noise(1500, 8, 2).assign(won=lambda rows: rows.sum(axis=1) > 4)
    for frame in (zeros, pd.concat([design] * 10), votes):
        assert evidence(frame) == len(frame)


def test_the_order_of_rows_and_columns_does_not_choose_the_copy_that_stays():
    frame = joined(noise(100, 4).cumsum(axis=1))
    frame = frame.assign(**STAMPS["seconds"](len(frame)))
    one, other = db.learn_network(frame), db.learn_network(frame.iloc[::-1, ::-1])
    assert (one.dag, one.intervals) == (other.dag, other.intervals)


@pytest.mark.parametrize("levels", [0, 4])
def test_resampling_finds_no_strong_arc_in_noise(levels):
    strengths = db.arc_strength(pd.concat([noise(300, 8, levels)] * 2), 10)
    assert not db.averaged_structure(strengths).arcs


@pytest.mark.parametrize("stamp", ["id", "date"])
def test_copies_do_not_make_a_classifier_sure_of_noise(stamp):
    frame = joined(noise(150, 6).assign(y=np.arange(150) % 2))
    X, new = (
        each.assign(**STAMPS[stamp](len(each))) for each in (frame.drop(columns="y"), noise(500, 6, seed=1))
    )
    model = BayesNetClassifier(20).fit(X, frame["y"])
    assert log_loss(np.arange(500) % 2, model.predict_proba(new)) < 0.75


def test_oversampling_still_moves_a_classifiers_prior():
    frame = noise(200, 4).assign(y=np.arange(200) < 40)
    frame = pd.concat([frame, *[frame[:40]] * 3])
    model = BayesNetClassifier(1).fit(frame.drop(columns="y"), frame["y"])
    assert model.predict_proba(noise(1, 4) * np.nan)[0] == pytest.approx([0.5, 0.5])


def test_samples_of_published_networks_have_no_copies(data):
    for name, net in published_networks():
        assert evidence(db.Engine(net).sample(500, seed=0)) == 500, name


@pytest.mark.parametrize("is_spiky", [False, True])
def test_a_join_shows_in_a_table_that_is_neither_sparse_nor_dense(is_spiky):
    frame, rng = noise(150, 6, 4), np.random.default_rng(3)
    sizes = np.where(np.arange(150) < 12, 20, 1) if is_spiky else rng.geometric(0.15, 150)
    assert pairs(db.learn_structure(frame.loc[frame.index.repeat(sizes)])) <= pairs(db.learn_structure(frame))


def orders_of(customers):
    """Each customer's columns beside those of several orders. `paid` follows `c0`."""
    rows = joined(customers).reset_index(drop=True)
    rng = np.random.default_rng(4)
    return rows.assign(weight=rng.normal(size=len(rows)), paid=rows["c0"] + rng.normal(0, 0.5, len(rows)))


def pairs(dag):
    return {frozenset(arc) for arc in dag.arcs}


def test_a_join_shows_in_several_coarse_numbers_together():
    rng = np.random.default_rng(0)
    customers = pd.DataFrame(rng.integers(0, [60, 40, 30, 5, 3], (600, 5))).add_prefix("c")
    with pytest.warns(UserWarning, match="repeat together, as after a join"):
        found = pairs(db.learn_structure(orders_of(customers)))
    assert found == {frozenset(["c0", "paid"])}


@pytest.mark.parametrize(("levels", "has_id"), [(0, False), (0, True), (4, True)])
def test_columns_that_a_join_has_copied_keep_only_their_true_arcs(levels, has_id, tmp_path):
    customers = noise(150, 6, levels)
    customers["c1"] = customers["c1"].where(np.arange(150) % 5 == 0, customers["c2"])
    frame = orders_of(customers.assign(customer_id=np.arange(150)) if has_id else customers)
    true = {frozenset(["c0", "paid"]), frozenset(["c1", "c2"])}
    with pytest.warns(UserWarning, match="repeat together, as after a join, so they count as 150 rows"):
        found = pairs(db.learn_structure(frame))
    assert true <= found <= true | pairs(db.learn_structure(customers))
    assert len(db.learn_structure(frame, keep_repeats=True).arcs) > 2
    assert ("c3", "c4") in db.learn_structure(frame, require=[("c3", "c4")]).arcs
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert (
        run_cli("discover", tmp_path / "t.csv", "-o", tmp_path / "net.json").err.count("left out") == has_id
    )
    assert pairs(db.load(tmp_path / "net.json").dag) == found


@pytest.mark.parametrize("seed", range(5))
def test_a_column_of_the_orders_does_not_stand_in_for_the_customers_column_that_it_follows(seed):
    frame = orders_of(noise(40, 6, 4, seed).assign(customer_id=np.arange(40)))
    found = db.learn_structure(frame)
    assert [arc for arc in found.arcs if "paid" in arc] == [("c0", "paid")]
    assert ("c0", "paid") in found.undecided
    assert ("paid", "c0") in db.learn_structure(frame, tiers=[["paid"], ...]).arcs


def test_the_unit_of_dates_does_not_choose_the_copy_that_stays():
    frame = joined(noise(100, 4))
    dates = pd.date_range("2024-01-01", periods=len(frame), freq="7s")
    kept = [without_copies(frame.assign(saved=dates.as_unit(u)), np.ones(len(frame))) for u in ("s", "ns")]
    assert kept[0].sum() == 100
    assert (kept[0] == kept[1]).all()


def test_columns_that_are_computed_from_a_measurement_are_no_join():
    side = noise(2000, 1)["c0"].round(2)
    assert not joins(pd.DataFrame({"side": side, "area": side**2, "volume": side**3, "is_long": side > 1}))


def test_a_class_that_a_join_has_copied_does_not_make_a_classifier_sure_of_noise():
    frame = orders_of(noise(150, 6).assign(y=np.arange(150) % 2))
    model = BayesNetClassifier(20).fit(frame.drop(columns="y"), frame["y"])
    new = orders_of(noise(200, 6, seed=1))
    assert log_loss(np.arange(len(new)) % 2, model.predict_proba(new)) < 0.75


@pytest.mark.parametrize("kind", ["copies", "join", "visits"])
def test_evaluation_finds_no_skill_in_noise_that_repeats(kind, tmp_path):
    cases = noise(200, 6, 8).assign(y=np.arange(200) % 2)
    frame = joined(cases if kind == "copies" else cases.assign(patient_id=np.arange(200)))
    if kind == "join":
        frame = frame.assign(dose=np.arange(len(frame)) % 3)
    if kind == "visits":  # which resemble each other, with no cell copied
        frame.iloc[:, :6] += np.random.default_rng(5).integers(3, size=(len(frame), 6)) // 2
    frame.to_csv(tmp_path / "t.csv", index=False)
    command = ["evaluate", tmp_path / "t.csv", "--target", "y", "-m", "TAN", "--json"]
    command += [word for at in range(6) for word in ("--categorical", f"c{at}")]
    honest, leaky = (
        json.loads(run_cli(*command, *more).out)["models"]["TAN"]["accuracy"]
        for more in ([], ["--keep-repeats"])
    )
    assert honest < 0.6 < leaky


def test_rows_with_a_duration_may_repeat():
    frame = noise(200, 8).assign(took=pd.to_timedelta(np.arange(200) % 50, "h"))
    assert evidence(joined(frame)) == pytest.approx(200, abs=3)
